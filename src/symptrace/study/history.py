"""Loading participants' posts, and their evidence with the reviews applied."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from functools import cached_property
from sqlite3 import Connection
from typing import Any

import polars as pl

from symptrace.corpus.corpus import TIME_DTYPE
from symptrace.corpus.impossible_times import clear_impossible_times
from symptrace.study.queries import IN_JSON_ARRAY, ColumnTypes, encode_json_array, query_frame
from symptrace.study.timezones import to_local_time


class Verdict(StrEnum):
    """A reviewer's decision on a mark. The values are stored in study files and exported."""

    CONFIRMED = "confirmed"
    REJECTED = "rejected"
    RELABELLED = "relabelled"


type Row = dict[str, Any]
"""A row of a frame, by column name."""

_SPAN_KEY = ("post", "field", "start", "end")
EVIDENCE_KEY = (*_SPAN_KEY, "symptom")
EVIDENCE_KEY_SQL = 'post, field, start, "end", symptom'
IS_COUNTED = (pl.col("verdict") != Verdict.REJECTED).fill_null(pl.col("score").is_not_null())
"""True for a mark with a verdict other than rejected, and for a retrieved mark with no verdict."""
STORED_POST_SCHEMA: ColumnTypes = {
    "post": pl.Int64,
    "time": TIME_DTYPE,
    **dict.fromkeys(("title", "text", "kind", "digest", "source_id", "platform", "conversation"), pl.String),
    "is_date": pl.Boolean,
}

_POST_SCHEMA: ColumnTypes = {
    "subject": pl.Int64,
    "post": pl.Int64,
    "time": TIME_DTYPE,
    "is_date": pl.Boolean,
    "assessed": pl.Boolean,
}
EVIDENCE_KEY_SCHEMA: ColumnTypes = {
    "post": pl.Int64,
    "field": pl.String,
    "start": pl.Int64,
    "end": pl.Int64,
    "symptom": pl.String,
}
_REVIEW_SCHEMA: ColumnTypes = {
    **EVIDENCE_KEY_SCHEMA,
    "review": pl.Int64,
    "verdict": pl.String,
    "relabel": pl.String,
    "missed": pl.Boolean,
    "note": pl.String,
    "reviewed": TIME_DTYPE,
}
_retrieval_cache: dict[object, tuple[pl.DataFrame, pl.DataFrame]] = {}
"""The last result of `_load_retrieval_results`, keyed by its participants' ids, names, revisions and zones."""


@dataclass(frozen=True)
class History:
    """The posts and marks of some participants, without text. `post` is the post's id in the study.

    A mark is a sentence under a symptom that was retrieved, reviewed, or both.

    Attributes:
        posts: `subject`, `post`, `time`, `assessed` (by the retriever, regardless of reviews) and `utc_time`, with each
            subject's posts in chronological order. `time` is the naive wall-clock time in the participant's zone.
        marks: `subject`, `time`, `utc_time`, `EVIDENCE_KEY`, `score`, and the columns of the mark's latest review.
    """

    posts: pl.DataFrame
    marks: pl.DataFrame

    @classmethod
    def from_database(cls, db: Connection, *participant_ids: int) -> History:
        """Return the history of the participants with `participant_ids`."""
        id_array = encode_json_array(participant_ids)
        posts, retrieved_marks = _load_retrieval_results(db, id_array)
        reviews = _apply_latest_verdicts(_load_latest_reviews(db, id_array))
        # Relabelling a sentence to a symptom for which it was also retrieved leaves only the reviewed mark.
        relabel_targets = reviews.select(*_SPAN_KEY, symptom="relabel", is_relabel_target=True).unique()
        marks = (
            retrieved_marks.join(reviews, on=EVIDENCE_KEY, how="full", coalesce=True)
            .join(relabel_targets, on=EVIDENCE_KEY, how="left")
            .filter(pl.col("is_relabel_target").is_null() | pl.col("review").is_not_null())
            .drop("is_relabel_target")
            .join(posts.drop("assessed"), on="post")
            .sort("subject", "utc_time", *EVIDENCE_KEY, nulls_last=True)
        )
        return cls(posts, marks)

    @cached_property
    def labelled_marks(self) -> pl.DataFrame:
        """All marks, including rejected ones, under their current symptoms."""
        return self.marks.with_columns(symptom=pl.coalesce("relabel", "symptom"))

    @cached_property
    def evidence(self) -> pl.DataFrame:
        """The marks that count, under their current symptoms."""
        counted_marks = self.labelled_marks.filter(IS_COUNTED).with_row_index()
        # Two reviews can put a sentence under the same symptom, where it counts once.
        latest_first = counted_marks.sort("verdict_id", descending=True, nulls_last=True)
        return latest_first.unique(["subject", *EVIDENCE_KEY], keep="first").sort("index").drop("index")

    def filter_period(self, start_date: date | None, end_date: date | None) -> History:
        """Return the posts and marks for whose `time` `is_within_period` holds."""
        if start_date is None and end_date is None:
            return self
        is_included = is_within_period(start_date, end_date, pl.col("time"))
        return History(self.posts.filter(is_included), self.marks.filter(is_included))


def is_within_period(start_date: date | None, end_date: date | None, local_time: pl.Expr) -> pl.Expr:
    """Return whether `local_time` lies between the two dates, inclusive. None means no limit.

    A null time matches only if both dates are None.
    """
    is_unlimited = start_date is None and end_date is None
    return local_time.dt.date().is_between(start_date or date.min, end_date or date.max).fill_null(is_unlimited)


def attach_post_texts(db: Connection, rows: pl.DataFrame) -> list[Row]:
    """Return `rows` with the `title` and `text` of their `post`, omitting the rows of deleted posts.

    The rows of one post share its strings, so a long post is not copied.
    """
    query = f"SELECT id, title, text FROM posts WHERE id {IN_JSON_ARRAY}"
    posts = db.execute(query, [encode_json_array(rows["post"].unique())])
    fields_by_post = {post_id: {"title": title, "text": text} for post_id, title, text in posts}
    return [row | fields_by_post[row["post"]] for row in rows.to_dicts() if row["post"] in fields_by_post]


def load_posts(db: Connection, participant_id: int) -> pl.DataFrame:
    """Return the participant's posts in insertion order, with the columns of `STORED_POST_SCHEMA`."""
    query = """SELECT id, time, title, text, kind, digest, source_id, platform, conversation, is_date FROM posts
        WHERE participant = ? ORDER BY id"""
    return query_frame(db, query, [participant_id], STORED_POST_SCHEMA)


def _load_latest_reviews(db: Connection, id_array: str) -> pl.DataFrame:
    query = f"""SELECT {EVIDENCE_KEY_SQL}, max(id), verdict, relabel, missed, note, time FROM reviews
        WHERE participant {IN_JSON_ARRAY} GROUP BY {EVIDENCE_KEY_SQL}"""
    return query_frame(db, query, [id_array], _REVIEW_SCHEMA)


def _apply_latest_verdicts(reviews: pl.DataFrame) -> pl.DataFrame:
    """Give all reviews of one sentence under one current symptom the outcome of their latest verdict.

    Relabelling can put several marks under one symptom. The added column `verdict_id` is the review's id if the mark
    itself has a verdict.
    """
    group_key = [*_SPAN_KEY, pl.coalesce("relabel", "symptom")]
    verdict_id = pl.when(pl.col("verdict").is_not_null()).then("review")
    rejection_id = pl.when(pl.col("verdict") == Verdict.REJECTED).then("review")
    latest_verdict_id = verdict_id.max().over(group_key)
    verdict = (
        pl.when(latest_verdict_id == rejection_id.max().over(group_key))
        .then(pl.lit(Verdict.REJECTED))
        .when(pl.col("relabel").is_not_null())
        .then(pl.lit(Verdict.RELABELLED))
        .when(latest_verdict_id.is_not_null())
        .then(pl.lit(Verdict.CONFIRMED))
    )
    return reviews.with_columns(verdict=verdict, verdict_id=verdict_id)


def _load_retrieval_results(db: Connection, id_array: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the posts and the retrieved marks. The result is cached, because each review requests it again."""
    query = f"SELECT id, name, revision, timezone FROM participants WHERE id {IN_JSON_ARRAY}"
    cache_key = tuple(db.execute(query, [id_array]))
    if cached_results := _retrieval_cache.get(cache_key):
        return cached_results
    name_by_id = {participant_id: name for participant_id, name, _, _ in cache_key}
    ids_by_timezone: dict[str, list[int]] = {}
    for participant_id, _, _, timezone in cache_key:
        if timezone:
            ids_by_timezone.setdefault(timezone, []).append(participant_id)
    local_time = to_local_time(None)
    for timezone, participant_ids in ids_by_timezone.items():
        local_time = (
            pl.when(pl.col("subject").is_in(participant_ids)).then(to_local_time(timezone)).otherwise(local_time)
        )
    from_clause = f"FROM posts WHERE participant {IN_JSON_ARRAY}"
    posts = query_frame(db, f"SELECT participant, id, time, is_date, assessed {from_clause}", [id_array], _POST_SCHEMA)
    posts = (
        clear_impossible_times(posts)  # schema version 1 stored impossible times
        .with_columns(time=local_time, utc_time="time")
        .drop("is_date")
        .with_columns(pl.col("subject").replace_strict(name_by_id, default=None, return_dtype=pl.String))
        .sort("subject", "utc_time", "post", nulls_last=True)
    )
    query = f"SELECT {EVIDENCE_KEY_SQL}, score FROM evidence WHERE post IN (SELECT id {from_clause})"
    retrieved_marks = query_frame(db, query, [id_array], {**EVIDENCE_KEY_SCHEMA, "score": pl.Float64})
    _retrieval_cache.clear()
    return _retrieval_cache.setdefault(cache_key, (posts, retrieved_marks))
