"""Rebuilding a post from the versions that remain after an import is undone."""

from dataclasses import dataclass
from sqlite3 import Connection

import polars as pl

from symptrace.study.edits import Sentence, Span, append_sentences, list_post_sentences, normalize_sentence
from symptrace.study.history import Row
from symptrace.study.import_records import VERSION_COLUMNS
from symptrace.study.post_versions import find_added_sentences


@dataclass(frozen=True)
class RebuiltPost:
    """A post as the remaining imports alone would have stored it.

    Attributes:
        stored: The row of `load_posts` before the change.
        row: `stored` with the rebuilt `VERSION_COLUMNS`, `title` and `text`.
        replaced_digests: The digests of the remaining wordings that a later one replaced.
        sentences: The sentences of all remaining versions.
    """

    stored: Row
    row: Row
    replaced_digests: set[str]
    sentences: list[Sentence]

    @property
    def has_new_wording(self) -> bool:
        """Whether the title or the text changes."""
        return _get_wording(self.row) != _get_wording(self.stored)


def rebuild_posts(versions: pl.DataFrame, stored_posts: pl.DataFrame, undone_import_id: int) -> list[RebuiltPost]:
    """Return the posts that remain after undoing an import, omitting those whose versions are all identical.

    Args:
        versions: The result of `load_versions`.
        stored_posts: The result of `load_posts`.
        undone_import_id: The id of the import whose versions are ignored.
    """
    has_variants = (pl.struct(VERSION_COLUMNS).n_unique() > 1) | pl.col("text").is_not_null().any()
    versions = versions.filter(has_variants.over("post"), pl.col("import") != undone_import_id)
    stored_posts = stored_posts.join(versions, on="post", how="semi")
    versions = versions.join(stored_posts, on="post", suffix="_stored", maintain_order="left").select(
        *versions.drop("title", "text").columns,
        pl.coalesce("title", "title_stored"),
        pl.coalesce("text", "text_stored"),
    )
    versions_by_post: dict[int, list[Row]] = {}
    for version, sentences in zip(versions.iter_rows(named=True), list_post_sentences(versions), strict=True):
        versions_by_post.setdefault(version["post"], []).append(version | {"sentences": sentences})
    return [_replay_versions(stored, versions_by_post[stored["post"]]) for stored in stored_posts.iter_rows(named=True)]


def find_orphaned_spans(db: Connection, posts: list[RebuiltPost]) -> list[tuple[int, Span]]:
    """Return the post id and the span of each review or evidence whose words no remaining version has."""
    query = """SELECT field, start, "end" FROM reviews WHERE post = ?1
        UNION SELECT field, start, "end" FROM evidence WHERE post = ?1"""
    wordings = pl.DataFrame([post.stored for post in posts], {"title": pl.String, "text": pl.String})
    orphaned_spans = []
    for post, stored_sentences in zip(posts, list_post_sentences(wordings), strict=True):
        sentence_spans = {sentence.span for sentence in stored_sentences}
        remaining_keys = {sentence.key for sentence in post.sentences}
        remaining_text = normalize_sentence(" ".join(sentence.text for sentence in post.sentences))
        for span in map(Span._make, db.execute(query, [post.stored["post"]])):
            key = normalize_sentence(post.stored[span.field][span.start : span.end])
            # A span that an earlier preprocessing version split has no equal among today's sentences.
            if key not in (remaining_keys if span in sentence_spans else remaining_text):
                orphaned_spans.append((post.stored["post"], span))
    return orphaned_spans


def _replay_versions(stored: Row, versions: list[Row]) -> RebuiltPost:
    """Apply `versions` in order, repeating each import's decision to replace the wording or to extend it."""
    current = versions[0]
    replaced_digests = set()
    other_sentences: list[list[Sentence]] = []
    for version in versions[1:]:
        if version["digest"] == current["digest"] or _get_wording(version) == _get_wording(current):
            if version["has_stored_time"] and version["time"] != current["time"]:
                current = current | {column: version[column] for column in ("digest", "source_id", "time", "is_date")}
        elif version["has_stored_wording"]:
            replaced_digests.add(current["digest"])
            current = version
            other_sentences = []
        elif version["digest"] not in replaced_digests:
            other_sentences.append(version["sentences"])
    text = current["text"]
    known_sentences = list(current["sentences"])
    for sentences in other_sentences:
        text, _ = append_sentences(text, find_added_sentences(sentences, known_sentences))
        known_sentences += sentences
    platform = next(filter(None, (version["platform"] for version in versions)), None)
    row = stored | {column: current[column] for column in (*VERSION_COLUMNS, "title")}
    return RebuiltPost(
        stored=stored,
        row=row | {"text": text, "platform": platform},
        replaced_digests=replaced_digests,
        sentences=[sentence for version in versions for sentence in version["sentences"]],
    )


def _get_wording(post: Row) -> tuple[str, str]:
    return post["title"], post["text"]
