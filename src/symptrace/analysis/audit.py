"""Checks whether scores on a corpus could come from how it was collected, rather than from what its subjects wrote."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from enum import StrEnum

import numpy as np
import polars as pl

from symptrace.analysis.audit_features import MIN_DISTINCTIVE_BYTES, AuditFeatures
from symptrace.analysis.separation import Separation, measure_separation
from symptrace.exceptions import Message, MessageLike, Parameter, format_flag
from symptrace.text.code_switching import detect_foreign_texts
from symptrace.text.language_set import ENGLISH_ONLY
from symptrace.utils.formatting import pluralize
from symptrace.utils.logging import logger

_MIN_SEPARATING_AUC = 0.65
_MIN_AUC_FOR_LANGUAGE_IDENTIFIER = 0.6
_MIN_DIAGNOSIS_RATE = 0.1
_DIAGNOSIS_SIGNIFICANCE_LEVEL = 0.005
_MIN_DUPLICATE_RATE = 0.02
_MIN_COPIED_FRACTION = 0.5
_MIN_COPIED_POSTS = 5
_MAX_AUTHORS_OF_DISTINCTIVE_TEXT = 3  # a text that more training subjects wrote identifies no history
_SECONDS_PER_DAY = 86_400


class CheckKind(StrEnum):
    DATES = "dates"
    VOLUME = "volume"
    LENGTH = "length"
    LANGUAGE = "language"
    DIAGNOSIS = "diagnosis"
    DUPLICATES = "duplicates"
    OVERLAP = "overlap"


_REMEDIES: dict[CheckKind, MessageLike] = {
    CheckKind.DATES: "Collect both classes over the same period, or keep only the period that they share.",
    CheckKind.VOLUME: "Match controls to positives on the number of posts, or cut every history to the same length.",
    CheckKind.LENGTH: (
        "Match controls to positives on post length or forum, and read each method's AUC against this one."
    ),
    CheckKind.LANGUAGE: "Keep one language in both classes, or match controls to positives on language.",
    CheckKind.DIAGNOSIS: t"Add {Parameter('drop_diagnoses', True)}, and report the scores without those posts.",
    CheckKind.DUPLICATES: (
        "Remove reposts, and merge or remove subjects who share a history, before you split the corpus."
    ),
    CheckKind.OVERLAP: "Remove these subjects from the training corpus or from the test corpus.",
}


@dataclass(frozen=True)
class AuditCheck:
    """The result of one check.

    Attributes:
        kind: What was checked.
        is_finding: Whether the corpus has this flaw.
        metric: What `value` measures.
        value: The statistic, with the bounds `low` and `high` if it has an interval.
        summary: The result as a sentence.
    """

    kind: CheckKind
    is_finding: bool
    metric: str
    value: float
    summary: str
    low: float | None = None
    high: float | None = None

    @property
    def remedy(self) -> str:
        """What to do about a finding, for reports, which spell parameters as the command line does."""
        return Message(_REMEDIES[self.kind]).format_parameters(format_flag)


def audit_corpus(corpus: AuditFeatures, test: AuditFeatures | None = None) -> list[AuditCheck]:
    """Run every check that `corpus` allows. With a `test` corpus, the checks of labels take both together.

    A history that is in both counts once: its copy in another fold would make any feature seem to separate the classes.
    """
    if test is None:
        return [*_check_labelled_features(corpus), _check_duplicates(corpus)]
    has_shared_id, has_shared_history = _find_overlap(corpus, test)
    deduplicated_test = replace(
        test,
        subjects=test.subjects.with_columns(label=pl.when(pl.Series(~has_shared_history)).then("label")),
        text_hashes=test.text_hashes.filter(
            ~(has_shared_id & has_shared_history)[test.text_hashes["subject_index"].to_numpy()]
        ),
    )
    combined = AuditFeatures.concatenate([corpus, deduplicated_test])
    overlap = _check_overlap(has_shared_id, has_shared_history)
    return [*_check_labelled_features(combined), _check_duplicates(combined), overlap]


def build_checks_table(checks: Iterable[AuditCheck]) -> pl.DataFrame:
    rows = [
        {
            "kind": check.kind.value,
            "found": check.is_finding,
            "measure": check.metric,
            "figure": check.value,
            "summary": check.summary,
            "low": check.low,
            "high": check.high,
            "remedy": check.remedy if check.is_finding else None,
        }
        for check in checks
    ]
    return pl.DataFrame(rows).cast(dict.fromkeys(("figure", "low", "high"), pl.Float64))


def log_audit_warnings(checks: Iterable[AuditCheck]) -> None:
    for check in checks:
        if check.is_finding:
            logger.warning(Message(t"Audit, {check.kind}: {check.summary} {_REMEDIES[check.kind]}"))


def _check_labelled_features(features: AuditFeatures) -> Iterator[AuditCheck]:
    is_labelled = features.subjects["label"].is_not_null().to_numpy()
    subjects = features.subjects.filter(is_labelled)
    labels = subjects["label"].to_numpy()
    if min(np.sum(labels == 0), np.sum(labels == 1)) < 2:
        return

    def measure_columns(*columns: str) -> Separation:
        return measure_separation(subjects.select(columns).to_numpy(), labels)

    def compute_class_medians(column: str) -> list[float]:
        return [float(np.median(subjects[column].to_numpy()[labels == label])) for label in (0, 1)]

    if subjects["last_time"].is_finite().any():
        separation = measure_columns("first_time", "median_time", "last_time")
        dates = [_format_date(seconds) for seconds in compute_class_medians("median_time")]
        yield _build_separation_check(CheckKind.DATES, "The date of posts", separation, dates)

    post_counts = [f"{median:,}".removesuffix(".0") for median in compute_class_medians("posts")]
    yield _build_separation_check(CheckKind.VOLUME, "The number of posts", measure_columns("posts"), post_counts)

    separation = measure_columns("mean_bytes", "median_bytes")
    byte_counts = zip(compute_class_medians("median_bytes"), compute_class_medians("mean_bytes"), strict=True)
    lengths = [f"{median:,.0f} bytes (mean {mean:,.0f})" for median, mean in byte_counts]
    yield _build_separation_check(CheckKind.LENGTH, "The length of posts", separation, lengths)

    yield _check_language(features, is_labelled, labels)
    yield _check_diagnoses(subjects["diagnosis_count"].to_numpy(), labels)


def _build_separation_check(
    kind: CheckKind, feature_name: str, separation: Separation, typical_values: list[str]
) -> AuditCheck:
    """Return the check of one feature. `typical_values` describe the controls and then the positives."""
    auc, low, high = separation
    is_finding = auc >= _MIN_SEPARATING_AUC and low > 0.5
    if is_finding:
        verdict = "alone separates the classes"
    elif auc >= _MIN_SEPARATING_AUC:
        verdict = "may separate the classes, but there are too few subjects to tell"
    else:
        verdict = "was not found to separate the classes"
    digit_count = 3 if round(low, 2) == 0.5 else 2  # shows on which side of 0.5 the bound lies
    summary = (
        f"{feature_name} {verdict} (AUC {auc:.2f}, {low:.{digit_count}f} to {high:.2f}): "
        f"typically {typical_values[1]} for positives and {typical_values[0]} for controls."
    )
    return AuditCheck(kind, is_finding, "auc", auc, summary, low, high)


def _format_date(epoch_seconds: float) -> str:
    if not np.isfinite(epoch_seconds):
        return "no date"
    return str(date(1970, 1, 1) + timedelta(days=epoch_seconds // _SECONDS_PER_DAY))


def _check_language(features: AuditFeatures, is_labelled: np.ndarray, labels: np.ndarray) -> AuditCheck:
    """Check each subject's rate of foreign posts. The identifier loads slowly, so it only confirms the word test."""

    def compute_rates(posts: pl.DataFrame) -> np.ndarray:
        post_counts = np.bincount(posts["subject_index"].to_numpy(), minlength=len(is_labelled))
        return (post_counts / np.maximum(features.subjects["sample_size"].to_numpy(), 1))[is_labelled]

    candidates = features.foreign_candidates
    rates = compute_rates(candidates)
    separation = measure_separation(rates[:, None], labels)
    description = "possibly not English"
    if separation.auc >= _MIN_AUC_FOR_LANGUAGE_IDENTIFIER:
        rates = compute_rates(candidates.filter(detect_foreign_texts(candidates["text"], ENGLISH_ONLY)))
        separation = measure_separation(rates[:, None], labels)
        description = "not English"
    typical_values = [f"{rates[labels == label].mean():.0%} {description}" for label in (0, 1)]
    return _build_separation_check(CheckKind.LANGUAGE, "Language", separation, typical_values)


def _check_diagnoses(diagnosis_counts: np.ndarray, labels: np.ndarray) -> AuditCheck:
    control_count, positive_count = np.bincount(labels, minlength=2).tolist()
    stating_control_count, stating_positive_count = np.bincount(labels[diagnosis_counts > 0], minlength=2).tolist()
    rate = stating_positive_count / positive_count
    is_finding = False
    if rate >= _MIN_DIAGNOSIS_RATE:
        from scipy.stats import fisher_exact  # slow to import, and few corpora get here

        contingency_table = [
            [stating_positive_count, positive_count - stating_positive_count],
            [stating_control_count, control_count - stating_control_count],
        ]
        is_finding = bool(fisher_exact(contingency_table, "greater").pvalue < _DIAGNOSIS_SIGNIFICANCE_LEVEL)
    summary = (
        f"{stating_positive_count:,} of {positive_count:,} positives and "
        f"{stating_control_count:,} of {control_count:,} controls state a diagnosis, "
        f"in {pluralize(int(diagnosis_counts.sum()), 'post')}{', which gives their label away' if is_finding else ''}."
    )
    return AuditCheck(CheckKind.DIAGNOSIS, is_finding, "share of positives", rate, summary)


def _check_duplicates(features: AuditFeatures) -> AuditCheck:
    hashes = np.sort(features.text_hashes["hash"].to_numpy())
    repeated_hashes = pl.Series(hashes[1:][hashes[1:] == hashes[:-1]])
    repeated_posts = features.text_hashes.filter(pl.col("hash").is_in(repeated_hashes.implode()))
    shared_posts = repeated_posts.filter(pl.col("subject_index").n_unique().over("hash") > 1)
    rate = shared_posts.height / max(len(hashes), 1)
    copy_count = int(_find_copied_histories(shared_posts, features, _MIN_COPIED_POSTS).sum())
    summary = (
        f"{shared_posts.height:,} of {pluralize(len(hashes), 'post')} of {MIN_DISTINCTIVE_BYTES} bytes or more "
        "also stand under another subject"
    )
    summary += f"; for {pluralize(copy_count, 'subject')} that is half of the history or more." if copy_count else "."
    is_finding = rate >= _MIN_DUPLICATE_RATE or copy_count > 0
    return AuditCheck(CheckKind.DUPLICATES, is_finding, "share of posts", rate, summary)


def _find_copied_histories(copied_posts: pl.DataFrame, features: AuditFeatures, min_post_count: int) -> np.ndarray:
    """Return a mask of the subjects for whom `copied_posts` are at least half of their distinctive posts."""
    copied_counts, total_counts = (
        np.bincount(posts["subject_index"].to_numpy(), minlength=features.subjects.height)
        for posts in (copied_posts, features.text_hashes)
    )
    return (copied_counts >= min_post_count) & (copied_counts >= _MIN_COPIED_FRACTION * total_counts)


def _find_overlap(train: AuditFeatures, test: AuditFeatures) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the test subjects who have a training subject's id, and who have one's history."""
    has_shared_id = test.subjects["subject"].is_in(train.subjects["subject"].implode()).to_numpy()
    shared_texts = train.text_hashes.join(test.text_hashes, on="hash", how="semi").unique()
    distinctive_texts = shared_texts.filter(pl.len().over("hash") <= _MAX_AUTHORS_OF_DISTINCTIVE_TEXT)
    best_matches = (
        test.text_hashes.join(distinctive_texts, on="hash", suffix="_in_train")
        .with_columns(shared_count=pl.len().over("subject_index", "subject_index_in_train"))
        .filter(pl.col("shared_count") == pl.max("shared_count").over("subject_index"))
        .filter(pl.col("subject_index_in_train") == pl.min("subject_index_in_train").over("subject_index"))
    )
    has_shared_history = _find_copied_histories(best_matches, test, min_post_count=2)
    large_matches = best_matches.filter(pl.col("shared_count") >= 4 * _MIN_COPIED_POSTS)
    has_shared_history[large_matches["subject_index"].to_numpy()] = True
    return has_shared_id, has_shared_history


def _check_overlap(has_shared_id: np.ndarray, has_shared_history: np.ndarray) -> AuditCheck:
    summary = (
        f"Of {pluralize(len(has_shared_id), 'test subject')}, {has_shared_id.sum():,} have a training subject's id, "
        f"and {has_shared_history.sum():,} have a training subject's history."
    )
    subject_count = int((has_shared_id | has_shared_history).sum())
    return AuditCheck(CheckKind.OVERLAP, subject_count > 0, "test subjects", subject_count, summary)
