"""Each participant's summary counts. They are stored with every change, so listing participants reads no post."""

import json
from datetime import timedelta
from enum import StrEnum
from sqlite3 import Connection

import numpy as np
import polars as pl
from scipy.special import bdtr, bdtrc

from symptrace.corpus.corpus import TIME_DTYPE
from symptrace.corpus.impossible_times import clear_impossible_times
from symptrace.study.history import EVIDENCE_KEY, History, Verdict
from symptrace.study.limits import MAX_NAME_LENGTH
from symptrace.study.queries import ColumnTypes, query_frame
from symptrace.symptoms.catalogue import SUICIDAL_THOUGHTS_ID, SYMPTOM_IDS
from symptrace.symptoms.profiles import compute_presence, compute_risk_scores


class Trend(StrEnum):
    """How the rate of posts with evidence in the last `RECENT_WEEKS` of a history compares with the earlier rate.

    The values are exported, and participants are sorted in the order of the members.
    """

    TOO_FEW_POSTS = "too few posts"
    LESS_EVIDENCE = "less evidence"
    NO_CLEAR_CHANGE = "no clear change"
    MORE_EVIDENCE = "more evidence"


RECENT_WEEKS = 12
DISMISSED_COLUMNS = ("suicidal_rejected", "suicidal_relabelled")
"""The numbers of sentences that a reviewer removed from suicidal thoughts."""
_MIN_POSTS_FOR_TREND = 10  # in each of the two periods
_SIGNIFICANCE_LEVEL = 0.05
# Zero-pads each run of digits to the maximum length, so that P2 sorts before P10.
_NATURAL_NAME_KEY = (
    pl.col("name")
    .str.to_lowercase()
    .str.replace_all("[0-9]+", "0" * MAX_NAME_LENGTH + "$0")
    .str.replace_all(f"0*([0-9]{{{MAX_NAME_LENGTH}}})", "$1")
)
_SUMMARY_SCHEMA: ColumnTypes = {
    **dict.fromkeys(("name", "weights", "timezone"), pl.String),
    **dict.fromkeys(("consent_date", "period_start", "period_end", "first", "last"), pl.Date),
    **dict.fromkeys(("id", "posts", "assessed", "unreviewed", "unreviewed_suicidal"), pl.Int64),
    **dict.fromkeys(("earlier", "earlier_found", "recent", "recent_found", *DISMISSED_COLUMNS), pl.Int64),
    **dict.fromkeys(("risk_score_max", "risk_score_sum"), pl.Float64),
    "found": pl.Struct(dict.fromkeys(SYMPTOM_IDS, pl.Int64)),  # the number of posts with evidence, by symptom
}


def update_summary(db: Connection, participant_id: int) -> None:
    """Recompute the summary columns of the participant's row."""
    history = History.from_database(db, participant_id)
    post_date = pl.col("time").dt.date()
    is_assessed = pl.col("assessed")
    is_recent = post_date.max() - post_date < timedelta(weeks=RECENT_WEEKS)
    has_evidence = pl.col("post").is_in(history.evidence["post"].implode())
    post_summary = history.posts.select(
        posts=pl.len(),
        assessed=is_assessed.sum(),
        first=post_date.min().cast(pl.String),
        last=post_date.max().cast(pl.String),
        earlier=(is_assessed & ~is_recent).sum(),
        earlier_found=(is_assessed & ~is_recent & has_evidence).sum(),
        recent=(is_assessed & is_recent).sum(),
        recent_found=(is_assessed & is_recent & has_evidence).sum(),
    )
    is_unreviewed = pl.col("verdict").is_null()
    review_summary = history.evidence.select(
        unreviewed=is_unreviewed.sum(),
        unreviewed_suicidal=(is_unreviewed & (pl.col("symptom") == SUICIDAL_THOUGHTS_ID)).sum(),
    )
    post_count_by_symptom = dict(history.evidence.group_by("symptom").agg(pl.n_unique("post")).sort("symptom").rows())
    value_by_column = {
        **post_summary.row(0, named=True),
        **review_summary.row(0, named=True),
        **compute_risk_scores(history.evidence).select(pl.exclude("subject").sum()).row(0, named=True),  # 0 if empty
        "found": json.dumps(post_count_by_symptom),
        **count_dismissed_risk(history),
    }
    assignments = ", ".join(f"{column} = ?" for column in value_by_column)
    db.execute(f"UPDATE participants SET {assignments} WHERE id = ?", [*value_by_column.values(), participant_id])


def count_dismissed_risk(history: History) -> dict[str, int]:
    """Count the sentences rejected under suicidal thoughts, and those relabelled from it, by `DISMISSED_COLUMNS`."""
    rejected = history.labelled_marks.filter(symptom=SUICIDAL_THOUGHTS_ID, verdict=Verdict.REJECTED)
    relabelled = history.marks.filter(pl.col("relabel") != SUICIDAL_THOUGHTS_ID, symptom=SUICIDAL_THOUGHTS_ID)
    return dict(zip(DISMISSED_COLUMNS, (rejected.n_unique(EVIDENCE_KEY), relabelled.height), strict=True))


def refresh_summaries(db: Connection) -> None:
    """Recompute the summaries that differ in version 1: those with reviews, impossible times or risk evidence."""
    query = "SELECT participant, time FROM posts WHERE time IS NOT NULL"
    posts = clear_impossible_times(query_frame(db, query, [], {"subject": pl.Int64, "time": TIME_DTYPE}))
    ids_with_impossible_times = posts.filter(pl.col("time").is_null())["subject"]
    ids_with_reviews = query_frame(db, "SELECT DISTINCT participant FROM reviews", [], {"id": pl.Int64})["id"]
    query = "SELECT DISTINCT participant FROM posts WHERE id IN (SELECT post FROM evidence WHERE symptom = ?)"
    ids_with_risk = query_frame(db, query, [SUICIDAL_THOUGHTS_ID], {"id": pl.Int64})["id"]
    for participant_id in {*ids_with_reviews, *ids_with_impossible_times, *ids_with_risk}:
        update_summary(db, participant_id)


def load_summaries(db: Connection) -> pl.DataFrame:
    """Return a row for each participant, in natural order of `name`.

    The columns are the stored ones, `suicidal_posts`, `is_risk_present`, `trend` (an Enum of `Trend`), and `symptoms`:
    the number of symptoms that are present, or null if no post was assessed.
    """
    query = f"SELECT {', '.join(_SUMMARY_SCHEMA)} FROM participants"
    summaries = query_frame(db, query, [], _SUMMARY_SCHEMA).sort(_NATURAL_NAME_KEY, "name")
    post_counts = summaries["found"].struct.unnest().fill_null(0)
    presence = compute_presence(summaries.hstack(post_counts), SYMPTOM_IDS)
    return summaries.drop("found").with_columns(
        symptoms=pl.when(pl.col("assessed") > 0).then(pl.Series(presence.sum(axis=1))),
        is_risk_present=presence[:, SYMPTOM_IDS.index(SUICIDAL_THOUGHTS_ID)],
        suicidal_posts=post_counts[SUICIDAL_THOUGHTS_ID],
        trend=_classify_trends(summaries),
    )


def _classify_trends(summaries: pl.DataFrame) -> pl.Series:
    """Return each participant's `Trend`, from a one-sided binomial test in each direction.

    The test compares rates per assessed post, so posting less often is not a change.
    """
    counts = summaries.select("earlier", "earlier_found", "recent", "recent_found").to_numpy()
    earlier_count, earlier_evidence_count, recent_count, recent_evidence_count = counts.T
    evidence_count = earlier_evidence_count + recent_evidence_count
    recent_fraction = recent_count / np.maximum(earlier_count + recent_count, 1)
    mask_by_trend = {
        Trend.TOO_FEW_POSTS: np.minimum(earlier_count, recent_count) < _MIN_POSTS_FOR_TREND,
        Trend.LESS_EVIDENCE: bdtr(recent_evidence_count, evidence_count, recent_fraction) < _SIGNIFICANCE_LEVEL,
        Trend.MORE_EVIDENCE: bdtrc(recent_evidence_count - 1, evidence_count, recent_fraction) < _SIGNIFICANCE_LEVEL,
    }
    trends = np.select(list(mask_by_trend.values()), list(mask_by_trend), Trend.NO_CLEAR_CHANGE)
    return pl.Series(trends.tolist(), dtype=pl.Enum(Trend))
