"""Classifying imported posts as new, already stored, or another version of a stored post.

Exports have no creation time, so the order of two wordings is inferred. A wording that may be the older one never
replaces the stored one: its additional sentences are appended to the post, where they are scored too.
"""

import re
from dataclasses import dataclass
from sqlite3 import Connection

import polars as pl

from symptrace.corpus.identity import POST_KEY, compute_post_ids, is_same_post, is_similar_text
from symptrace.corpus.impossible_times import clear_impossible_times
from symptrace.study.edits import Sentence, append_sentences, list_post_sentences, normalize_sentence
from symptrace.study.history import Row
from symptrace.study.post_copies import infer_time_precision, match_post_copies
from symptrace.study.queries import query_frame

HAS_TIME_OF_DAY = (pl.col("time") != pl.col("time").dt.truncate("1d")).fill_null(False)
_MAX_ROWS_PER_KEY = 100  # bounds the join for a table whose rows all have the same id and time
_TRUNCATION_SUFFIX = re.compile(r"… *(?:https?://\S{1,200})?\Z")  # the end of a long post in X's tweets.js
REPLACED_DIGEST_SCHEMA = pl.Schema({"post": pl.Int64, "digest": pl.String})
_EXTENSION_SCHEMA = pl.Schema({"post": pl.Int64, "title": pl.String, "text": pl.String})


@dataclass(frozen=True)
class PostVersions:
    """The changes that an import makes to a participant's posts. `post` is the id of a stored post.

    Attributes:
        new_posts: The imported rows that are not in the study.
        known_posts: The other imported rows, at most one for each `post`. `has_stored_wording` is whether the post has
            that row's wording after the import, apart from appended sentences.
        replacements: `post`, `digest`, `title` and `text` of newer wordings, with `stored_digest`, `stored_title` and
            `stored_text`.
        extensions: `post`, `title` and `text` of stored posts with the sentences of another wording appended.
        time_updates: `post` and the imported row of each copy whose time replaces the stored one.
        ignored_count: The number of other wordings that add no sentence, or that a newer wording has replaced.
    """

    new_posts: pl.DataFrame
    known_posts: pl.DataFrame
    replacements: pl.DataFrame
    extensions: pl.DataFrame
    time_updates: pl.DataFrame
    ignored_count: int

    @property
    def edited_post_ids(self) -> list[int]:
        """The ids of `replacements`, followed by those of `extensions`."""
        return [*self.replacements["post"], *self.extensions["post"]]


def load_replaced_digests(db: Connection, participant_id: int) -> pl.DataFrame:
    """Return the `post` and `digest` of the replaced wordings of the participant's posts."""
    query = "SELECT post, other.digest FROM other_digests AS other JOIN posts ON posts.id = post WHERE participant = ?"
    return query_frame(db, query, [participant_id], REPLACED_DIGEST_SCHEMA)


def classify_post_versions(
    posts: pl.DataFrame, stored_posts: pl.DataFrame, replaced_digests: pl.DataFrame, is_zone_correction: pl.Expr
) -> PostVersions:
    """Compare the posts of one import with the participant's stored posts.

    Args:
        posts: The result of `add_post_digests`.
        stored_posts: The result of `load_posts`, without the posts that this import erases.
        replaced_digests: The result of `load_replaced_digests`.
        is_zone_correction: Whether a copy's `time` replaces its `stored_time`, which was read in a wrong zone.
    """
    imported_posts = posts.drop("post")  # below, `post` is the id in the study
    stored_digests = pl.concat([stored_posts.select("post", "digest"), _compute_undated_digests(stored_posts)])
    replaced_digests = replaced_digests.join(stored_posts, on="post", how="semi")
    posts = imported_posts.with_columns(
        is_stored=pl.col("digest").is_in(stored_digests["digest"].implode()),
        was_replaced=pl.col("digest").is_in(replaced_digests["digest"].implode()),
    )
    posts, time_updates = _resolve_copies(posts, stored_posts, is_zone_correction)
    pairs = _pair_versions(posts, stored_posts)
    is_in_study = pl.col("is_stored") | pl.col("was_replaced") | pl.col("digest").is_in(pairs["digest"].implode())
    time = pl.col("time")
    # An export is newer if it continues past the posts that it shares with the study.
    is_newer_export = bool(posts.select(time.filter(~is_in_study).max() > time.filter(is_in_study).max()).item())
    ends_earlier = bool(posts.select(time.max() < stored_posts.select(time.max()).to_series()).item())
    is_older_export = ends_earlier and not is_newer_export

    pairs = pairs.filter(~pl.col("was_replaced") | is_newer_export)  # in a newer export, an edit was reverted
    imported_sentence_lists = list_post_sentences(pairs.select("title", "text"))
    stored_sentence_lists = list_post_sentences(pairs.select(title="stored_title", text="stored_text"))
    is_replacement = []
    extensions = []
    for pair, sentences, stored_sentences in zip(
        pairs.iter_rows(named=True), imported_sentence_lists, stored_sentence_lists, strict=True
    ):
        may_be_older = (
            is_older_export
            or pair["was_replaced"]
            or _has_lost_text(pair)
            or (not is_newer_export and len(sentences) < len(stored_sentences) and _is_mostly_contained(pair))
        )
        is_replacement.append(pair["is_edit"] and not may_be_older)
        if not is_replacement[-1] and (added_sentences := find_added_sentences(sentences, stored_sentences)):
            extended_text, _ = append_sentences(pair["stored_text"], added_sentences)
            extensions.append((pair["post"], pair["stored_title"], extended_text))

    new_posts = posts.filter(~is_in_study)
    replacements = pairs.filter(pl.Series(is_replacement, dtype=pl.Boolean))
    other_wording_count = posts.filter(~pl.col("is_stored")).height - new_posts.height
    digest_frames = (stored_digests, pairs.select("post", "digest"), replaced_digests)
    post_ids = pl.concat(digest_frames).unique("digest", keep="first")
    matches = posts.join(post_ids, on="digest", how="left", maintain_order="left").select(
        "post", has_stored_wording=pl.col("is_stored") | pl.col("digest").is_in(replacements["digest"].implode())
    )
    known_posts = imported_posts.hstack(matches).drop_nulls("post").sort("has_stored_wording", maintain_order=True)
    return PostVersions(
        new_posts=new_posts,
        known_posts=known_posts.unique("post", keep="last", maintain_order=True),
        replacements=replacements,
        extensions=pl.DataFrame(extensions, _EXTENSION_SCHEMA, orient="row"),
        time_updates=time_updates,
        ignored_count=other_wording_count - replacements.height - len(extensions),
    )


def _compute_undated_digests(stored_posts: pl.DataFrame) -> pl.DataFrame:
    """Return `post` and the `digest` that a post with an impossible time, which schema version 1 stored, has now."""
    cleared_posts = clear_impossible_times(stored_posts.with_columns(subject=pl.lit(""), id=None))
    was_cleared = cleared_posts["time"].is_null() & stored_posts["time"].is_not_null()
    cleared_posts = cleared_posts.filter(was_cleared)
    return cleared_posts.select("post", digest=compute_post_ids(cleared_posts))


def _resolve_copies(
    posts: pl.DataFrame, stored_posts: pl.DataFrame, is_zone_correction: pl.Expr
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give each copy of a stored post that post's digest and time. Return `posts` and `PostVersions.time_updates`."""
    posts = posts.with_row_index("row_index")
    candidates = posts.filter(~pl.col("is_stored"), ~pl.col("was_replaced"))
    stored_candidates = stored_posts.join(posts, on="digest", how="anti", maintain_order="left")
    if not posts["platform"].has_nulls():  # the same words on another platform are another post
        is_same_platform = pl.col("platform").is_in(posts["platform"].unique().implode())
        stored_candidates = stored_candidates.filter(is_same_platform.fill_null(True))
    pairs = match_post_copies(candidates, stored_candidates)
    originals = stored_candidates[pairs["stored_index"]]
    copies = candidates[pairs["index"]].with_columns(
        post=originals["post"], stored_digest=originals["digest"], stored_time=originals["time"]
    )
    stored_precision = infer_time_precision(originals)
    is_more_precise = (infer_time_precision(copies) < stored_precision) | stored_precision.is_null()
    has_time_of_day = pl.col("time").is_not_null() & ~pl.col("is_date")
    time_updates = copies.filter((is_zone_correction & has_time_of_day) | is_more_precise)
    resolved_copies = copies.select("row_index", digest="stored_digest", time="stored_time", is_stored=True)
    return posts.update(resolved_copies, on="row_index").drop("row_index"), time_updates


def _pair_versions(posts: pl.DataFrame, stored_posts: pl.DataFrame) -> pl.DataFrame:
    """Join each post whose digest is not stored with at most one stored version, whose columns start with `stored_`."""
    is_within_limit = pl.col("key_count") <= _MAX_ROWS_PER_KEY
    stored_candidates = (
        _add_key_counts(stored_posts)
        .filter(is_within_limit)
        .join(posts, on="digest", how="anti", maintain_order="left")
        .select(*POST_KEY, "post", pl.col("digest", "title", "text", "key_count").name.prefix("stored_"))
    )
    wording = pl.col("wording")
    stored_wording = pl.col("stored_wording")
    has_unique_key = (pl.col("key_count") == 1) & (pl.col("stored_key_count") == 1)
    return (
        _add_key_counts(posts)
        .filter(~pl.col("is_stored"), is_within_limit)
        .join(stored_candidates, on=POST_KEY, maintain_order="left_right")
        .with_columns(
            wording=pl.col("title") + " " + pl.col("text"),
            stored_wording=pl.col("stored_title") + " " + pl.col("stored_text"),
        )
        .filter(is_same_post(wording, stored_wording, has_unique_key))
        # Two tables that each number their rows from 1 can give different posts of one day the same id.
        .with_columns(is_edit=HAS_TIME_OF_DAY | is_similar_text(wording, stored_wording))
        .filter(pl.col("digest").is_first_distinct())
        .filter(pl.col("post").is_first_distinct())
    )


def _add_key_counts(posts: pl.DataFrame) -> pl.DataFrame:
    """Return the posts that have a complete `POST_KEY`, with the number of posts that share it as `key_count`."""
    return posts.rename({"source_id": "id"}).drop_nulls(POST_KEY).with_columns(key_count=pl.len().over(POST_KEY))


def _has_lost_text(pair: Row) -> bool:
    """Return whether the imported text was removed by a moderator, or truncated by the export."""
    text = pair["text"]
    is_shorter = len(text) < len(pair["stored_text"])
    return is_shorter and (not text or _TRUNCATION_SUFFIX.search(text) is not None)


def _is_mostly_contained(pair: Row) -> bool:
    """Return whether more than half of the distinct words of the imported wording occur in the stored one."""
    words = set(re.findall(r"\w+", pair["wording"].lower()))
    stored_words = set(re.findall(r"\w+", pair["stored_wording"].lower()))
    return 2 * len(words & stored_words) > len(words)


def find_added_sentences(sentences: list[Sentence], stored_sentences: list[Sentence]) -> list[str]:
    """Return the texts of the `sentences` that are neither stored nor a truncated copy of a stored sentence."""
    stored_keys = {sentence.key for sentence in stored_sentences}
    return [
        sentence.text
        for sentence in sentences
        if sentence.key not in stored_keys and not _is_truncated_copy(sentence.text, stored_keys)
    ]


def _is_truncated_copy(sentence: str, stored_keys: set[str]) -> bool:
    prefix, suffix_count = _TRUNCATION_SUFFIX.subn("", sentence)
    prefix_key = normalize_sentence(prefix)
    return suffix_count > 0 and any(key.startswith(prefix_key) for key in stored_keys)
