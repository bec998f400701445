"""Attaching new evidence to existing reviews, since preprocessing versions differ in their sentence boundaries."""

from sqlite3 import Connection

import polars as pl

from symptrace.study.history import EVIDENCE_KEY
from symptrace.study.queries import ColumnTypes, query_frame
from symptrace.symptoms.catalogue import SUICIDAL_THOUGHTS_ID

_MAX_BOUNDARY_SHIFT = 2  # characters, such as a closing punctuation mark
_JOIN_SCHEMA: ColumnTypes = {"post": pl.Int64, "field": pl.String, "symptom": pl.String}


def align_with_reviews(db: Connection, participant_id: int, evidence: pl.DataFrame) -> pl.DataFrame:
    """Give each row of `evidence` the span of the review that covers it. Call this before deleting the old evidence.

    A review covers a sentence that lies within its span or mostly overlaps it. It also covers a sentence that contains
    its span, such as a reviewed clause that is now scored whole, unless the other words were unreviewed evidence. It
    never covers evidence of suicidal thoughts with words outside its span, which the reviewer has not judged.

    Args:
        db: A connection in a write transaction.
        participant_id: The participant who wrote the posts.
        evidence: `EVIDENCE_KEY` and `score`.
    """
    query = """SELECT post, field, symptom, start, "end" FROM reviews WHERE participant = ?
        UNION SELECT post, field, relabel, start, "end" FROM reviews WHERE participant = ? AND relabel NOT NULL"""
    schema = {**_JOIN_SCHEMA, "review_start": pl.Int64, "review_end": pl.Int64}
    reviewed_spans = query_frame(db, query, [participant_id, participant_id], schema)
    if reviewed_spans.is_empty():
        return evidence
    evidence = evidence.cast({"field": pl.String, "start": pl.Int64, "end": pl.Int64}).with_row_index()
    start, end, review_start, review_end = map(pl.col, ("start", "end", "review_start", "review_end"))
    length = end - start
    review_length = review_end - review_start
    overlap_length = pl.min_horizontal(end, review_end) - pl.max_horizontal(start, review_start)
    union_length = pl.max_horizontal(end, review_end) - pl.min_horizontal(start, review_start)
    is_within_review = (length - overlap_length <= _MAX_BOUNDARY_SHIFT) & (2 * overlap_length > length)
    is_mostly_overlapping = 2 * overlap_length > pl.max_horizontal(length, review_length)
    contains_review = (review_length - overlap_length <= _MAX_BOUNDARY_SHIFT) & (2 * overlap_length > review_length)
    was_unreviewed = pl.col("index").is_in(_find_unreviewed_overlaps(db, participant_id, evidence).implode())
    is_same_sentence = (is_mostly_overlapping | contains_review) & ~was_unreviewed
    covering_reviews = (
        evidence.join(reviewed_spans, on=list(_JOIN_SCHEMA))
        .filter(is_within_review | (is_same_sentence & (pl.col("symptom") != SUICIDAL_THOUGHTS_ID)))
        .sort(overlap_length / union_length, "review_start")
        .unique("index", keep="last")
    )
    aligned = evidence.update(covering_reviews.select("index", start=review_start, end=review_end), on="index")
    return aligned.group_by(EVIDENCE_KEY, maintain_order=True).agg(pl.max("score"))


def _find_unreviewed_overlaps(db: Connection, participant_id: int, evidence: pl.DataFrame) -> pl.Series:
    """Return the `index` of each row of `evidence` that overlaps stored evidence of its symptom with no review."""
    query = """SELECT post, field, symptom, start, "end" FROM evidence AS stored
        WHERE post IN (SELECT post FROM reviews WHERE participant = ?) AND NOT EXISTS (
            SELECT 1 FROM reviews
            WHERE (post, field, start, "end") = (stored.post, stored.field, stored.start, stored."end")
            AND stored.symptom IN (symptom, relabel))"""
    schema = {**_JOIN_SCHEMA, "stored_start": pl.Int64, "stored_end": pl.Int64}
    pairs = evidence.join(query_frame(db, query, [participant_id], schema), on=list(_JOIN_SCHEMA))
    return pairs.filter(pl.col("stored_start") < pl.col("end"), pl.col("start") < pl.col("stored_end"))["index"]
