"""Turns records that are sorted by subject into histories: deduplicated, in chronological order, and numbered."""

from typing import NamedTuple

import numpy as np
import polars as pl

from symptrace.corpus.corpus import CHUNK_COUNT, POST_SCHEMA
from symptrace.corpus.identity import POST_KEY, detect_duplicate_posts
from symptrace.corpus.impossible_times import clear_impossible_times


class CleaningCounts(NamedTuple):
    """The number of posts dropped as duplicates, and of posts whose impossible time was set to null."""

    duplicate_count: int
    impossible_time_count: int


def build_histories(
    records: pl.DataFrame, sort_by_time: bool = True
) -> tuple[pl.DataFrame, pl.DataFrame, CleaningCounts]:
    """Build the posts and subjects of a corpus.

    Args:
        records: A frame in `RECORD_SCHEMA`, sorted by subject.
        sort_by_time: Whether to order posts by time. False is faster, and gives the same subjects and counts.

    Returns:
        The posts in `POST_SCHEMA` with a null `preceding_text`, the subjects in `SUBJECT_SCHEMA` without `label`, and
        the cleaning counts.
    """
    records = records.with_columns(subject_index=pl.col("subject").rle_id())
    subject_starts = np.flatnonzero(np.diff(_get_subject_indices(records), prepend=-1))
    subject_ids = records["subject"].gather(subject_starts)
    records, cleaning_counts = _clean_records(_filter_rows(records, records["use"] != "subject"))
    records = _sort_within_subjects(records, ["chunk", "round", "time"] if sort_by_time else ["chunk", "round"])

    subject_indices = _get_subject_indices(records)
    rounds = _fill_nondecreasing(records["round"], _number_within_subjects(subject_indices), subject_indices)
    round_counts = np.zeros(len(subject_ids), np.int64)
    round_counts[subject_indices] = rounds  # for a repeated index, NumPy assigns the last value
    default_chunks = -(-CHUNK_COUNT * rounds // round_counts[subject_indices])  # ceiling division
    chunks = _fill_nondecreasing(records["chunk"], default_chunks, subject_indices)
    records = records.with_columns(round=pl.Series(rounds, dtype=pl.Int32), chunk=pl.Series(chunks, dtype=pl.Int8))

    posts = _filter_rows(records, records["use"] == "post")
    subject_indices = _get_subject_indices(posts)
    posts = posts.with_columns(post=pl.Series(_number_within_subjects(subject_indices), dtype=pl.Int32))
    post_counts = np.bincount(subject_indices, minlength=len(subject_ids))
    subjects = pl.DataFrame(
        {"subject": subject_ids, "posts": post_counts.astype(np.int32), "rounds": round_counts.astype(np.int32)}
    )
    return posts.with_columns(preceding_text=pl.lit(None, pl.String)).select(*POST_SCHEMA), subjects, cleaning_counts


def detect_shared_post_keys(records: pl.DataFrame) -> pl.Series:
    """Return a mask of the posts whose subject, id and time equal another record's.

    Posts without an id are never included, because a subject may really have posted the same text twice.
    """
    has_id = records["id"].is_not_null() & (records["use"] == "post")
    if not has_id.any():
        return has_id
    return has_id & records.select("subject", *POST_KEY).is_duplicated()


def _clean_records(records: pl.DataFrame) -> tuple[pl.DataFrame, CleaningCounts]:
    """Drop duplicate posts, and set impossible times to null."""
    original_count = records.height
    has_shared_key = detect_shared_post_keys(records)
    if has_shared_key.any():
        is_duplicate_candidate = detect_duplicate_posts(records.filter(has_shared_key))
        is_duplicate = has_shared_key.clone().scatter(has_shared_key.arg_true(), is_duplicate_candidate)
        records = records.filter(~is_duplicate)
    undated_count = records["time"].null_count()
    records = clear_impossible_times(records)
    return records, CleaningCounts(
        duplicate_count=original_count - records.height,
        impossible_time_count=records["time"].null_count() - undated_count,
    )


def _get_subject_indices(records: pl.DataFrame) -> np.ndarray:
    return records["subject_index"].to_numpy().astype(np.int64)


def _filter_rows(records: pl.DataFrame, mask: pl.Series) -> pl.DataFrame:
    """Filter by `mask`, without a copy if it is all true."""
    return records if mask.all() else records.filter(mask)


def _sort_within_subjects(records: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    """Sort each subject's records stably by `columns`, with nulls last. A sort that changes nothing is skipped."""
    columns = [name for name in columns if records[name].is_not_null().any()]
    if not columns or (columns == ["time"] and _is_in_time_order(records)):
        return records
    return records.sort("subject_index", *columns, nulls_last=True, maintain_order=True)


def _is_in_time_order(records: pl.DataFrame) -> bool:
    if records["time"].has_nulls():
        return False
    is_same_subject = pl.col("subject_index") == pl.col("subject_index").shift()
    is_earlier = pl.col("time") < pl.col("time").shift()
    return not records.select((is_same_subject & is_earlier).any()).item()


def _number_within_subjects(subject_indices: np.ndarray) -> np.ndarray:
    """Return 1, 2, 3 and so on within each run of the sorted `subject_indices`."""
    row_counts = np.bincount(subject_indices)
    row_offsets = row_counts.cumsum() - row_counts
    return np.arange(1, len(subject_indices) + 1) - np.repeat(row_offsets, row_counts)


def _fill_nondecreasing(values: pl.Series, defaults: np.ndarray, subject_indices: np.ndarray) -> np.ndarray:
    """Fill the nulls in `values` from `defaults`, and return the running maximum within each subject.

    The running maximum matters for a history that is merged from sources with and without their own numbering.
    """
    if values.null_count() == len(values):
        return defaults
    filled_values = np.where(values.is_null().to_numpy(), defaults, values.fill_null(0).to_numpy())
    subject_offsets = subject_indices << 32  # restarts the running maximum at each subject
    return np.maximum.accumulate(filled_values + subject_offsets) - subject_offsets
