"""Aggregates evidence into profiles: which symptoms a subject shows, and when.

In every function, `posts` has the columns `subject, post, time, assessed`, and `evidence` has the columns
`subject, post, time, symptom, score`. In a study it also has `verdict`, which is null for an unreviewed row.
"""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import bdtrc, gammainc

from symptrace.symptoms.catalogue import PHQ9_GROUPS, SUICIDAL_THOUGHTS_ID, Symptom

BACKGROUND_EVIDENCE_RATE = 0.001
"""The assumed fraction of posts with false evidence of a symptom, in a history without that symptom."""
SIGNIFICANCE_LEVEL = 0.02
RISK_PLAIN_SCORE = 0.85
"""The score from which one sentence makes a risk symptom present, in a history of any length."""
RISK_BACKGROUND_RATE = 0.001
"""The assumed sum of false evidence's scores for each assessed post, in a history without suicidal thoughts."""
RISK_SIGNIFICANCE_LEVEL = 0.1
WINDOW_DURATION = "2w"
PHQ9_IDS = tuple(f"phq9_{item}" for item in PHQ9_GROUPS)
RISK_SYMPTOM_IDS = (SUICIDAL_THOUGHTS_ID, "phq9_9")
_MIN_EVIDENCE_POSTS = 2
_MAX_FILLED_GAP = timedelta(weeks=522)  # ten years


def is_recurrent(evidence_counts: np.ndarray, assessed_counts: np.ndarray) -> np.ndarray:
    """Return whether each subject has each symptom other than a risk symptom, with shape (subjects, symptoms).

    A symptom needs evidence in at least two posts, and in significantly more than `BACKGROUND_EVIDENCE_RATE` of the
    assessed posts by a binomial test.

    Args:
        evidence_counts: The number of posts with evidence, with shape (subjects, symptoms).
        assessed_counts: The number of assessed posts, with shape (subjects,).
    """
    evidence_counts = evidence_counts.astype(np.int64)
    trial_counts = np.maximum(np.asarray(assessed_counts, np.int64)[:, None], evidence_counts)
    p_values = bdtrc(evidence_counts - 1, trial_counts, BACKGROUND_EVIDENCE_RATE)
    return (evidence_counts >= _MIN_EVIDENCE_POSTS) & (p_values < SIGNIFICANCE_LEVEL)


def is_risk_present(
    max_scores: ArrayLike,
    score_sums: ArrayLike,
    assessed_counts: ArrayLike,
    plain_score: float = RISK_PLAIN_SCORE,
    background_rate: float = RISK_BACKGROUND_RATE,
    significance_level: float = RISK_SIGNIFICANCE_LEVEL,
) -> np.ndarray:
    """Return whether each subject's profile has a 1 for suicidal thoughts. Evidence is reviewed whatever this returns.

    One score of `plain_score` is enough. Otherwise, since scores are probabilities, their sum is the expected
    number of true statements. It must significantly exceed a Poisson count with the mean `background_rate` times
    the assessed posts. The regularized gamma function extends that distribution's tail to fractional counts.

    Args:
        max_scores: `risk_score_max` of `compute_risk_scores`, or 0 for a subject with no evidence.
        score_sums: `risk_score_sum`, likewise.
        assessed_counts: The number of assessed posts.
        plain_score: The score that is enough alone.
        background_rate: The sum of false evidence's scores for each assessed post.
        significance_level: The p-value below which the sum is enough.
    """
    p_values = gammainc(np.asarray(score_sums), background_rate * np.asarray(assessed_counts).clip(min=1))
    return (np.asarray(max_scores) >= plain_score) | (p_values < significance_level)


def compute_risk_scores(evidence: pl.DataFrame) -> pl.DataFrame:
    """Return `subject, risk_score_max, risk_score_sum` over the best score of each post with risk evidence.

    A sentence that a reviewer confirmed, added or relabelled to a risk symptom scores 1.
    """
    score = pl.col("score").cast(pl.Float64)
    if "verdict" in evidence.columns:
        score = pl.when(pl.col("verdict").is_null()).then(score).otherwise(1)
    risk_evidence = evidence.filter(pl.col("symptom").is_in(RISK_SYMPTOM_IDS))
    post_scores = risk_evidence.group_by("subject", "post", maintain_order=True).agg(score.max())
    return post_scores.group_by("subject").agg(risk_score_max=pl.max("score"), risk_score_sum=pl.sum("score"))


def compute_presence(totals: pl.DataFrame, symptom_ids: Sequence[str]) -> np.ndarray:
    """Return whether each subject has each symptom, with shape (subjects, symptoms).

    Args:
        totals: For each subject, `assessed`, the columns of `compute_risk_scores`, and each symptom's posts with
            evidence. No value is null.
        symptom_ids: The symptom columns of `totals`.
    """
    max_scores, score_sums, assessed_counts = totals.select("risk_score_max", "risk_score_sum", "assessed")
    has_risk = is_risk_present(max_scores, score_sums, assessed_counts)
    has_symptom = is_recurrent(totals.select(symptom_ids).to_numpy(), assessed_counts.to_numpy())
    return np.where(np.isin(symptom_ids, RISK_SYMPTOM_IDS), has_risk[:, None], has_symptom)


def compute_profiles(
    subjects: pl.Series, posts: pl.DataFrame, evidence: pl.DataFrame, symptom_ids: Sequence[str]
) -> pl.DataFrame:
    """Return a row for each subject: `subject, symptoms`, 0 or 1 for each of `symptom_ids`, and `posts, assessed`.

    For a subject with no assessed post the symptoms are null, except those for which a reviewer marked evidence.
    """
    counts = _count_posts(subjects.to_frame("subject"), posts, evidence, symptom_ids)
    counts = counts.join(compute_risk_scores(evidence), on="subject", how="left", maintain_order="left").fill_null(0)
    presence = compute_presence(counts, symptom_ids)
    indicators = dict(zip(symptom_ids, presence.T.astype(np.int8), strict=True))
    symptoms = pl.DataFrame({"symptoms": presence.sum(axis=1)} | indicators)
    profiles = pl.concat([counts.select("subject"), symptoms, counts.select("posts", "assessed")], how="horizontal")
    is_assessed = pl.col("assessed") > 0
    return profiles.with_columns(
        pl.when(is_assessed).then("symptoms"),
        *(pl.when(is_assessed | (counts[symptom_id] > 0)).then(symptom_id) for symptom_id in symptom_ids),
    )


def compute_windows(posts: pl.DataFrame, evidence: pl.DataFrame, symptom_ids: Sequence[str]) -> pl.DataFrame:
    """Return a row for every two weeks of each history: `subject, window, posts, assessed`, and evidence post counts.

    Windows start on a Monday in UTC and are the same for all subjects. A window without posts has a row with null
    symptoms, except within a gap of more than ten years, so that the number of posts bounds the number of rows.
    """
    window_start = pl.col("time").dt.truncate(WINDOW_DURATION).dt.date()
    posts = posts.drop_nulls("time").with_columns(window=window_start)
    evidence = evidence.drop_nulls("time").with_columns(window=window_start)
    window = pl.col("window")
    active_windows = posts.group_by("subject", maintain_order=True).agg(window.unique().sort()).explode("window")
    next_window = window.shift(-1)
    is_gap_filled = (pl.col("subject") == pl.col("subject").shift(-1)) & (next_window - window <= _MAX_FILLED_GAP)
    range_end = pl.when(is_gap_filled).then(next_window - timedelta(days=1)).otherwise(window)
    window_ranges = active_windows.select("subject", window=pl.date_ranges(window, range_end, WINDOW_DURATION))
    counts = _count_posts(window_ranges.explode("window"), posts, evidence, symptom_ids)
    is_assessed = pl.col("assessed") > 0
    return counts.with_columns(
        pl.when(is_assessed | (pl.col(symptom_id) > 0)).then(symptom_id) for symptom_id in symptom_ids
    )


def compute_sightings(profiles: pl.DataFrame, evidence: pl.DataFrame, symptom_ids: Sequence[str]) -> pl.DataFrame:
    """Return `subject, symptom, present, posts, first_seen, last_seen` for each subject and symptom with evidence."""
    presence = profiles.unpivot(list(symptom_ids), index="subject", variable_name="symptom", value_name="present")
    occurrences = evidence.group_by("subject", "symptom").agg(
        posts=pl.n_unique("post"), first_seen=pl.min("time"), last_seen=pl.max("time")
    )
    catalogue_order = pl.col("symptom").cast(pl.Enum(symptom_ids))
    return presence.join(occurrences, on=["subject", "symptom"]).sort("subject", catalogue_order)


def group_by_phq9(evidence: pl.DataFrame, symptoms: Sequence[Symptom]) -> pl.DataFrame:
    """Return `evidence` with `PHQ9_IDS` as its symptoms, omitting the symptoms that belong to no group."""
    group_ids = {symptom.id: f"phq9_{symptom.phq9}" for symptom in symptoms if symptom.phq9}
    group_id = pl.col("symptom").replace_strict(group_ids, default=None, return_dtype=pl.String)
    return evidence.with_columns(group_id).drop_nulls("symptom")


def _count_posts(
    groups: pl.DataFrame, posts: pl.DataFrame, evidence: pl.DataFrame, symptom_ids: Sequence[str]
) -> pl.DataFrame:
    """Return `groups`, whose columns are the keys, with `posts`, `assessed` and each symptom's posts with evidence."""
    keys = groups.columns
    post_counts = posts.group_by(keys).agg(posts=pl.len(), assessed=pl.sum("assessed"))
    symptom_sums = [(pl.col("symptom") == symptom_id).sum().alias(symptom_id) for symptom_id in symptom_ids]
    evidence_counts = evidence.unique([*keys, "post", "symptom"]).group_by(keys).agg(symptom_sums)
    for counts in (post_counts, evidence_counts):
        groups = groups.join(counts, on=keys, how="left", maintain_order="left")
    return groups.fill_null(0)
