"""Post identity: duplicate and version detection, and post ids that depend only on content."""

import hashlib
from collections import Counter

import polars as pl

from symptrace.corpus.corpus import EPOCH_MICROSECONDS

POST_KEY = ("id", "time")
"""The columns that all versions of a subject's post share. Tables often reuse ids, so `id` alone is not enough."""
MESSAGE_HASH = pl.struct(EPOCH_MICROSECONDS, pl.col("text").str.strip_chars()).hash()
"""Identifies a message within one process. It must not be stored."""
_HASH_ID_LENGTH = 24


def is_same_post(text: pl.Expr, other_text: pl.Expr, is_other_file: pl.Expr) -> pl.Expr:
    """Return whether two rows with equal `POST_KEY` and different texts are versions of one post.

    Within one file the texts must be similar, because a table may have a row for each sentence of a post. Rows
    whose `time` is null are never versions.
    """
    return pl.col("time").is_not_null() & (is_other_file | is_similar_text(text, other_text))


def is_similar_text(text: pl.Expr, other_text: pl.Expr) -> pl.Expr:
    """Return whether the texts share at least half of their distinct words, or `text` is a truncated `other_text`."""
    words = text.str.to_lowercase().str.extract_all(r"\w+")
    other_words = other_text.str.to_lowercase().str.extract_all(r"\w+")
    intersection_size = words.list.set_intersection(other_words).list.len()
    union_size = words.list.set_union(other_words).list.len()
    is_prefix = other_text.str.starts_with(text.str.strip_chars_end("… "))
    return (2 * intersection_size >= union_size) | is_prefix


def detect_duplicate_posts(records: pl.DataFrame) -> pl.Series:
    """Return a mask of the exact copies and the shorter versions of posts.

    The longest version is kept, because exports truncate posts and most edits add words.

    Args:
        records: A frame with the columns `subject_index`, `file`, `id`, `time`, `title` and `text`.
    """
    key = ("subject_index", *POST_KEY)
    full_text = pl.col("full_text")
    longest_text = pl.col("longest_text")
    is_other_file = pl.col("is_other_file")

    records = records.with_row_index().with_columns(full_text=pl.col("title") + " " + pl.col("text"))
    longest_index = pl.col("index").sort_by(full_text.str.len_chars(), "index").last().over(key)
    longest_indices = records.select(longest_index).to_series()
    records = records.with_columns(
        longest_text=records["full_text"][longest_indices],
        is_other_file=records["file"] != records["file"][longest_indices],
    )
    differs_from_longest = (full_text != longest_text) | is_other_file
    is_version = is_same_post(full_text, longest_text, is_other_file) & differs_from_longest
    is_copy = ~pl.struct(*key, "title", "text", is_version.alias("is_version")).is_first_distinct()
    return records.select(is_version | is_copy).to_series()


def compute_post_ids(posts: pl.DataFrame) -> pl.Series:
    """Return each post's `id`, or a hash of its time, title and text where `id` is null.

    Repeated ids within a subject get the suffixes "#2", "#3" and so on. The subject id is not hashed, so an export
    yields the same post ids under any subject id.
    """
    occurrence_counts: Counter[tuple[str, str]] = Counter()
    post_ids = []
    rows = posts.select("subject", "id", EPOCH_MICROSECONDS, "title", "text").iter_rows()
    for subject, source_id, time, title, text in rows:
        post_id = source_id or _hash_post(time, title, text)
        occurrence_counts[subject, post_id] += 1
        occurrence = occurrence_counts[subject, post_id]
        post_ids.append(post_id if occurrence == 1 else f"{post_id}#{occurrence}")
    return pl.Series("id", post_ids, pl.String)


def compute_exported_post_ids(posts: pl.DataFrame, row_indices: pl.Series | None = None) -> pl.Series:
    """Return the `post_id` of output tables: `compute_post_ids`, with a platform's own ids hashed.

    Such an id would lead from a table without text to the public post and its author.

    Args:
        posts: Whole histories in `POST_SCHEMA`.
        row_indices: The rows whose ids are returned. Only they and their possible repeats are hashed. Default: all.
    """
    if row_indices is not None:
        selected_posts = posts[row_indices]
        is_needed = pl.any_horizontal(pl.col(name).is_in(selected_posts[name].implode()) for name in ("id", "text"))
        needed_posts = posts.with_row_index().filter(is_needed)
        return compute_exported_post_ids(needed_posts).gather(needed_posts["index"].search_sorted(row_indices))
    indices = (posts["id"].is_not_null() & posts["platform"].is_not_null()).arg_true()
    hashes = pl.Series([_hash_post(0, "", source_id) for source_id in posts["id"].gather(indices)], dtype=pl.String)
    return compute_post_ids(posts.with_columns(posts["id"].scatter(indices, hashes))).alias("post_id")


def _hash_post(microseconds: int, title: str, text: str) -> str:
    return hashlib.sha256(f"{microseconds} {len(title)} {title}{text}".encode()).hexdigest()[:_HASH_ID_LENGTH]
