"""Checks on a corpus after it has been read, which add notes and warnings to its summary."""

import polars as pl

from symptrace.corpus.corpus import SUBJECT_SCHEMA
from symptrace.corpus.labels import format_label_errors, has_label_errors
from symptrace.corpus.summary import ReadSummary, SkipReason
from symptrace.exceptions import InputError, Parameter
from symptrace.utils.formatting import format_truncated_list, pluralize


def check_has_posts(summary: ReadSummary) -> None:
    """Raise `InputError`, with the counts of skipped input, if there are no posts."""
    if summary.post_count:
        return
    skip_counts = t" (skipped {summary.build_skip_counts(summary.skipped)})" if summary.skipped else t""
    remedy = t"Check that this is the right file, and that it is complete."
    if SkipReason.PRIVATE_MESSAGES in summary.skipped:
        remedy = t"Give {Parameter('include_messages', True)} to read the person's own messages, if they consented."
    raise InputError(t"{format_truncated_list(summary.sources, 3)}: found no posts{skip_counts}. {remedy}")


def join_labels(subjects: pl.DataFrame, labels: pl.DataFrame, summary: ReadSummary) -> pl.DataFrame:
    """Return `subjects` in `SUBJECT_SCHEMA`, and report the label counts and mismatches in `summary`.

    The result also has `LABEL_ERROR_COLUMN` if a subject's label is invalid.
    """
    subjects = subjects.join(labels, on="subject", how="left", maintain_order="left")
    summary.positive_count = int((subjects["label"] == 1).sum())
    summary.negative_count = int((subjects["label"] == 0).sum())
    unmatched_ids = labels.join(subjects, on="subject", how="anti")["subject"].sort()
    _add_id_note(summary, unmatched_ids, "label", "with no subject in the posts")
    if has_label_errors(subjects):
        summary.add_warning(
            f"Some labels were not read, which matters only where labels are needed: {format_label_errors(subjects)}"
        )
        return subjects
    if labels.height:
        _add_id_note(summary, subjects.filter(pl.col("label").is_null())["subject"], "subject", "with no label")
    return subjects.select(*SUBJECT_SCHEMA)


def report_subject_anomalies(subjects: pl.DataFrame, summary: ReadSummary) -> None:
    """Report subjects with no posts, and distinct ids that may be spellings of the same id."""
    _add_id_note(summary, subjects.filter(pl.col("posts") == 0)["subject"], "subject", "with no post")
    subject_ids = subjects["subject"]
    normalized_ids = subject_ids.str.normalize("NFKC").str.to_lowercase().str.strip_chars(".,;:@")
    similar_ids = subject_ids.filter(normalized_ids.is_duplicated())
    if len(similar_ids):
        summary.add_warning(
            "These ids differ only in case, width or punctuation, and are different subjects: "
            f"{format_truncated_list(similar_ids)}."
        )


def report_time_anomalies(undated_count: int, summary: ReadSummary) -> None:
    """Report a time column that looks like row numbers, impossible times, and a mix of dated and undated posts."""
    years = {time.year for time in (summary.first_time, summary.last_time) if time}
    if years == {1970}:
        summary.add_warning(
            t"All times lie in 1970. If that column holds row numbers or years, give "
            t"{Parameter('time_column', 'none')}."
        )
    if summary.impossible_time_count:
        summary.add_warning(
            f"{pluralize(summary.impossible_time_count, 'post')} with an impossible time (a placeholder such as "
            "1970-01-01, or a year far from the rest of the history), read as undated."
        )
    if 0 < undated_count < summary.post_count:
        summary.add_note(f"{pluralize(undated_count, 'post')} with no time, placed after the subject's dated posts.")


def report_missing_authors(subjects: pl.DataFrame, authors: dict[str, str], summary: ReadSummary) -> None:
    """Report the names in `authors`, a result of `parse_authors`, that match no subject."""
    lowercase_ids = set(subjects["subject"].str.to_lowercase())
    if missing_names := [name for lowercase_name, name in authors.items() if lowercase_name not in lowercase_ids]:
        summary.add_warning(
            t"Nothing was found by these {Parameter('authors')}: {format_truncated_list(missing_names)}."
        )


def report_unused_sender(summary: ReadSummary) -> None:
    """Report that `sender` selected nobody, if the posts of several subjects were read instead."""
    if summary.subject_count > 1 and not summary.sender_counts:
        summary.add_warning(
            t"{Parameter('sender')} applies only to chat exports, so all {summary.subject_count:,} subjects were read. "
            t"Select a table's writer with {Parameter('authors')}."
        )


def _add_id_note(summary: ReadSummary, subject_ids: pl.Series, noun: str, description: str) -> None:
    """Add a note such as "2 subjects with no post: a, b.", unless `subject_ids` is empty."""
    if len(subject_ids):
        summary.add_note(f"{pluralize(len(subject_ids), noun)} {description}: {format_truncated_list(subject_ids)}.")
