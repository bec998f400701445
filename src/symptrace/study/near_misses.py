"""Near misses: sentences that scored just below a symptom's threshold. They are not evidence, and count nowhere."""

from collections.abc import Iterable
from sqlite3 import Connection

import numpy as np
import polars as pl

from symptrace.study.history import EVIDENCE_KEY, EVIDENCE_KEY_SCHEMA, EVIDENCE_KEY_SQL
from symptrace.study.queries import IN_JSON_ARRAY, encode_json_array, query_frame
from symptrace.symptoms.retrievers.bundle import RetrieverBundle
from symptrace.symptoms.retrievers.sentences import SentenceRetriever

NEAR_MISS_FRACTION = 1 / 3
"""The fraction of a symptom's threshold from which a sentence is a near miss."""


class NearMissRetriever(SentenceRetriever):
    """A retriever whose `Findings.evidence` also has the near misses, which `split_near_misses` separates."""

    @property
    def thresholds(self) -> np.ndarray:
        return self.bundle.thresholds * np.float32(NEAR_MISS_FRACTION)


def split_near_misses(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the `rows` whose `score` reaches the installed threshold, and the others with their `threshold`."""
    bundle = RetrieverBundle.load_default()
    threshold = pl.col("symptom").replace_strict(bundle.symptom_ids, bundle.thresholds, return_dtype=pl.Float32)
    is_evidence = pl.col("score") >= threshold
    return rows.filter(is_evidence), rows.filter(~is_evidence).with_columns(threshold=threshold)


def replace_near_misses(db: Connection, post_ids: Iterable[int], near_misses: pl.DataFrame) -> None:
    """Replace the near misses of `post_ids` with `near_misses`, which has `EVIDENCE_KEY`, `score` and `threshold`."""
    db.execute(f"DELETE FROM near_misses WHERE post {IN_JSON_ARRAY}", [encode_json_array(post_ids)])
    rows = near_misses.select(*EVIDENCE_KEY, "score", "threshold")
    db.executemany("INSERT INTO near_misses VALUES (?, ?, ?, ?, ?, ?, ?)", rows.iter_rows())


def load_near_misses(db: Connection, posts: pl.DataFrame, marks: pl.DataFrame) -> pl.DataFrame:
    """Return `EVIDENCE_KEY`, `score`, `threshold` and `is_marked` for the near misses in the assessed `posts`.

    `is_marked` is true if a reviewer has added the sentence under that symptom. A near miss is omitted if any other
    mark with a verdict has put the sentence under the symptom or taken it out.

    Args:
        db: A connection in a transaction.
        posts: Rows of `History.posts`.
        marks: The participant's `History.marks`.
    """
    query = f"SELECT {EVIDENCE_KEY_SQL}, score, threshold FROM near_misses WHERE post {IN_JSON_ARRAY}"
    schema = {**EVIDENCE_KEY_SCHEMA, "score": pl.Float64, "threshold": pl.Float64}
    near_misses = query_frame(db, query, [encode_json_array(posts.filter("assessed")["post"])], schema).with_row_index()
    verdicts = marks.drop_nulls("verdict").select(
        "post", "field", "missed", mark_start="start", mark_end="end", symptom=pl.concat_list("symptom", "relabel")
    )
    overlaps = (
        near_misses.join(verdicts.explode("symptom"), on=["post", "field", "symptom"])
        .filter(pl.col("mark_start") < pl.col("end"), pl.col("start") < pl.col("mark_end"))
        .group_by("index")
        .agg(pl.all("missed"))
    )
    near_misses = near_misses.join(overlaps, on="index", how="left", maintain_order="left")
    return near_misses.filter(pl.col("missed").fill_null(True)).select(
        *schema, is_marked=pl.col("missed").is_not_null()
    )
