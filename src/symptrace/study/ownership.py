"""Rejecting posts that the study already has under another participant."""

from datetime import timedelta
from sqlite3 import Connection

import polars as pl

from symptrace.corpus.corpus import TIME_DTYPE
from symptrace.exceptions import InputError
from symptrace.study.participants import Participant, get_participant
from symptrace.study.post_copies import match_post_copies
from symptrace.study.post_versions import HAS_TIME_OF_DAY
from symptrace.study.queries import IN_JSON_ARRAY, ColumnTypes, encode_json_array, query_frame
from symptrace.study.timezones import to_local_time
from symptrace.utils.formatting import format_truncated_list, pluralize

# The word counts from which two people do not write the same text by coincidence.
_MIN_WORDS_AT_SAME_INSTANT = 4
_MIN_WORDS_ON_SAME_DAY = 6
_MIN_WORDS_AT_ANY_TIME = 8
_MIN_TOTAL_WORDS = 12

_MIN_LONG_HISTORY_POSTS = 10  # such a history may share one long wording, such as a quotation
_MIN_COPIED_MESSAGES = 5  # friends in one cohort send the same greeting in the same minute
_MIN_COPIED_MESSAGE_FRACTION = 0.01
_WORD_PATTERN = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{1,2}|\w[\w'’]*"  # these scripts have no spaces
_WORD_COUNT = (pl.col("title") + " " + pl.col("text")).str.count_matches(_WORD_PATTERN)
_OWNED_POST_SCHEMA: ColumnTypes = {"post": pl.Int64, "owner": pl.Int64}
_WORDING_KEY = ("title", "text")


def check_ownership(
    db: Connection, posts: pl.DataFrame, participant_id: int | None, source_post_count: int, timezone: str | None
) -> None:
    """Raise `InputError` if another participant has some of `posts`, beyond what coincidence explains.

    Args:
        db: A connection in a transaction.
        posts: `digest`, `time`, `is_date`, `kind`, `title` and `text` of the posts to store.
        participant_id: The participant to store them under, or None for a new one.
        source_post_count: The number of posts in the source, including those that the participant already has.
        timezone: The participant's time zone, for the date in the error.
    """
    if posts.is_empty():
        return
    stored_posts = _load_matching_posts(db, posts, participant_id)
    shared_posts = posts.join(stored_posts, on=_WORDING_KEY, how="semi").with_columns(word_count=_WORD_COUNT)
    # Most participants share only posts such as "ok", and need no separate comparison.
    is_candidate = (_WORD_COUNT.max() >= _MIN_WORDS_AT_SAME_INSTANT) | (_WORD_COUNT.sum() >= _MIN_TOTAL_WORDS)
    candidate_owners = stored_posts.unique(["owner", *_WORDING_KEY]).filter(is_candidate.over("owner"))
    stored_posts = stored_posts.join(candidate_owners, on="owner", how="semi")
    owner_names = []
    rejected_frames = []
    for (owner_id,), owner_posts in sorted(stored_posts.partition_by("owner", as_dict=True).items()):
        common_posts = shared_posts.join(owner_posts, on=_WORDING_KEY, how="semi")
        owner = get_participant(db, owner_id)
        common_posts = _drop_coincidental_messages(common_posts, owner_posts, min(source_post_count, owner.post_count))
        has_distinctive_wordings = _has_distinctive_wordings(common_posts, owner, source_post_count)
        if has_distinctive_wordings or _count_distinctive_copies(common_posts, owner_posts):
            owner_names.append(owner.name)
            rejected_frames.append(common_posts)
    if owner_names:
        rejected_posts = pl.concat(rejected_frames).unique("digest")
        first_date = rejected_posts.select(to_local_time(timezone).dt.date().min()).item()
        date_clause = f", from {first_date} on," if first_date else ""
        raise InputError(
            f"The study already has {pluralize(rejected_posts.height, 'post')} of this source{date_clause} under "
            f"{format_truncated_list(owner_names)}, so nothing was stored. Check that this is the right export and "
            "participant id. If those posts were stored under the wrong id, undo that import first."
        )


def _load_matching_posts(db: Connection, posts: pl.DataFrame, participant_id: int | None) -> pl.DataFrame:
    """Return `post`, `owner`, `time`, `title` and `text` of other participants' posts with a wording of `posts`."""
    query = f"SELECT id, participant, time, title, text FROM posts WHERE participant IS NOT ? AND text {IN_JSON_ARRAY}"
    schema = {**_OWNED_POST_SCHEMA, "time": TIME_DTYPE, "title": pl.String, "text": pl.String}
    same_text_posts = query_frame(db, query, [participant_id, encode_json_array(posts["text"].unique())], schema)
    # After an edit, only a digest identifies a post's imported wording. Each of these queries scans one index.
    query = f"""SELECT id, participant, digest FROM posts WHERE +digest {IN_JSON_ARRAY} UNION ALL
        SELECT id, participant, other.digest FROM other_digests AS other CROSS JOIN posts ON posts.id = post
        WHERE other.digest {IN_JSON_ARRAY}"""
    digest_array = encode_json_array(posts["digest"])
    same_digest_posts = (
        query_frame(db, query, [digest_array, digest_array], {**_OWNED_POST_SCHEMA, "digest": pl.String})
        .filter(pl.col("owner").ne_missing(participant_id))
        .join(posts, on="digest")
        .select(list(schema))
    )
    same_wording_posts = same_text_posts.join(posts, on=_WORDING_KEY, how="semi")
    return pl.concat([same_digest_posts, same_wording_posts]).unique("post", keep="first")


def _has_distinctive_wordings(common_posts: pl.DataFrame, owner: Participant, source_post_count: int) -> bool:
    """Return whether the wordings of `common_posts`, which `owner` has too, are no coincidence at any time."""
    word_counts = common_posts.unique(_WORDING_KEY)["word_count"].sort().to_list()
    if common_posts.height == source_post_count and sum(word_counts) >= _MIN_TOTAL_WORDS:
        return True
    long_word_counts = [word_count for word_count in word_counts if word_count >= _MIN_WORDS_AT_ANY_TIME]
    if not long_word_counts:
        return False
    has_long_history = max(source_post_count, owner.post_count) >= _MIN_LONG_HISTORY_POSTS
    is_small_overlap = 2 * len(word_counts) < min(source_post_count, owner.post_count)
    has_several_long_wordings = sum(long_word_counts[:-1]) >= _MIN_TOTAL_WORDS  # the longest may be a quotation
    return has_several_long_wordings or not (has_long_history and is_small_overlap)


def _drop_coincidental_messages(common_posts: pl.DataFrame, owner_posts: pl.DataFrame, post_count: int) -> pl.DataFrame:
    """Return `common_posts` without its private messages, unless too many of `post_count` posts are shared."""
    is_message = pl.col("kind") == "message"
    messages = common_posts.filter(is_message)
    min_copy_count = max(_MIN_COPIED_MESSAGES, _MIN_COPIED_MESSAGE_FRACTION * post_count)
    is_large_overlap = 2 * messages.n_unique(_WORDING_KEY) >= post_count
    if is_large_overlap or _count_distinctive_copies(messages, owner_posts) >= min_copy_count:
        return common_posts
    return common_posts.filter(~is_message)


def _count_distinctive_copies(common_posts: pl.DataFrame, owner_posts: pl.DataFrame) -> int:
    """Count the `common_posts` that are too long to have the time and wording of an owner's post by chance."""
    candidates = common_posts.filter(pl.col("word_count") >= _MIN_WORDS_AT_SAME_INSTANT).drop_nulls("time")
    if candidates.is_empty():
        return 0
    dated_posts = owner_posts.drop_nulls("time")
    pairs = match_post_copies(candidates, dated_posts)
    copies = candidates[pairs["index"]].with_columns(stored_time=dated_posts["time"][pairs["stored_index"]])
    is_same_instant = HAS_TIME_OF_DAY & ((pl.col("time") - pl.col("stored_time")).abs() < timedelta(minutes=1))
    return copies.filter(is_same_instant | (pl.col("word_count") >= _MIN_WORDS_ON_SAME_DAY)).height
