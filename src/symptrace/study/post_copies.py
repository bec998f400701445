"""Recognising copies of stored posts whose times were altered when an export was saved again.

A spreadsheet can drop the seconds, the time of day or the whole time column, and can shift every time by a time zone
offset. Posts are paired one to one, so a wording that was written several times keeps each occurrence.
"""

from typing import NamedTuple

import polars as pl

# Durations in microseconds.
_MILLISECOND = 1000
_SECOND = 1000 * _MILLISECOND
_MINUTE = 60 * _SECOND
_HOUR = 60 * _MINUTE
_DAY = 24 * _HOUR
_OFFSET_STEP = 15 * _MINUTE  # every time zone offset is a multiple of this
_MAX_OFFSET = 14 * _HOUR

_MIN_WORDING_COUNT = 2  # a single wording at another time may have been written again
_MAX_OFFSET_PASSES = 2  # where the winter offset is 0, only the posts of the summer are shifted
_PAIR_SCHEMA = pl.Schema({"index": pl.UInt32, "stored_index": pl.UInt32})


class _Occurrence(NamedTuple):
    """A post, reduced to what pairing needs. `precision` is the largest unit of which `time` is a multiple."""

    row_index: int
    wording_id: int
    time: int
    precision: int


def match_post_copies(posts: pl.DataFrame, stored_posts: pl.DataFrame) -> pl.DataFrame:
    """Pair the posts that have the same wording and, up to lost precision or a common offset, the same time.

    Args:
        posts: `time`, `title` and `text` of the posts of one import, and optionally `conversation` and `is_date`.
        stored_posts: The same columns for one participant's stored posts.

    Returns:
        For each pair, the row `index` in `posts` and the `stored_index` in `stored_posts`. No index occurs twice.
    """
    wording_key = ["title", "text"]
    wordings = posts.select(wording_key).join(stored_posts, on=wording_key, how="semi").unique()
    if wordings.is_empty():
        return _PAIR_SCHEMA.to_frame()
    wordings = wordings.with_row_index("wording_id")
    imported = _to_occurrences(posts, wordings)
    stored = _to_occurrences(stored_posts, wordings)
    pair_frames = []
    for _ in range(_MAX_OFFSET_PASSES):
        offset = _estimate_offset(imported.drop_nulls("time"), stored.drop_nulls("time"))
        # Daylight saving time changes the offset by an hour within one export.
        for trial_offset in dict.fromkeys((offset, offset - _HOUR, offset + _HOUR, 0) if offset else (0,)):
            pairs = _pair_dated(imported.drop_nulls("time"), stored.drop_nulls("time"), trial_offset)
            pair_frames.append(pairs)
            imported = imported.filter(~pl.col("index").is_in(pairs["index"].implode()))
            stored = stored.filter(~pl.col("index").is_in(pairs["stored_index"].implode()))
    is_undated = pl.col("time").is_null()
    for is_selected in (is_undated, ~is_undated):
        max_pair_count = min(posts.filter(is_selected).height, stored_posts.filter(~is_selected).height)
        pair_frames.append(_pair_by_wording(imported.filter(is_selected), stored.filter(~is_selected), max_pair_count))
    return pl.concat(pair_frames)


def infer_time_precision(posts: pl.DataFrame) -> pl.Series:
    """Return the largest of a day, minute, second, millisecond and microsecond that divides `time`, in microseconds.

    A chat message at 00:00 UTC, which is 18:00 in Mexico, has the precision of a minute unless `is_date` is set.
    """
    microseconds = pl.col("time").dt.epoch("us")
    units = (_DAY, _MINUTE, _SECOND, _MILLISECOND, 1)
    precision = pl.coalesce(pl.when(microseconds % unit == 0).then(pl.lit(unit, pl.Int64)) for unit in units)
    if "conversation" in posts:
        has_time_of_day = pl.col("conversation").is_not_null() & ~pl.col("is_date")
        precision = pl.when(has_time_of_day).then(precision.clip(upper_bound=_MINUTE)).otherwise(precision)
    return posts.select(precision=precision).to_series()


def _to_occurrences(posts: pl.DataFrame, wordings: pl.DataFrame) -> pl.DataFrame:
    """Return the fields of `_Occurrence` for the `posts` with one of `wordings`, sorted by wording and time."""
    return (
        posts.select("time", "title", "text", precision=infer_time_precision(posts))
        .with_row_index()
        .join(wordings, on=["title", "text"])
        .select("index", "wording_id", pl.col("time").dt.epoch("us"), "precision")
        .sort("wording_id", "time", "index")
    )


def _estimate_offset(imported: pl.DataFrame, stored: pl.DataFrame) -> int:
    """Return the time zone offset by which most imported times differ from their nearest stored time, or else 0."""
    ranges = _compute_offset_ranges(imported, stored)
    min_offset = pl.col("min_offset")
    max_offset = pl.col("max_offset")

    def count_supporting_wordings(offset: int) -> int:
        return ranges.filter(min_offset <= offset, offset <= max_offset)["wording_id"].n_unique()

    bounds = pl.concat([ranges["min_offset"], ranges["max_offset"]]).clip(-_MAX_OFFSET, _MAX_OFFSET).unique()
    best_offset = max(sorted({0, *bounds}, key=abs), key=count_supporting_wordings)  # the smallest wins a tie
    supporting_ranges = ranges.filter(
        min_offset <= max_offset, min_offset <= best_offset + _HOUR, best_offset - _HOUR <= max_offset
    )
    has_majority = 2 * supporting_ranges.height > ranges.height
    return best_offset if has_majority and count_supporting_wordings(best_offset) >= _MIN_WORDING_COUNT else 0


def _compute_offset_ranges(imported: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """Return the offsets at which each imported post could be a copy of the nearest stored post with its wording.

    The columns are `wording_id`, `min_offset` and `max_offset`. The range is empty if no multiple of `_OFFSET_STEP`
    explains the difference.
    """
    precision = pl.col("precision")
    stored_precision = pl.col("precision_stored")
    columns = {"midpoint": pl.col("time") + precision // 2, "is_unique": pl.col("wording_id").is_unique()}
    neighbours = (
        imported.with_columns(**columns)
        .sort("midpoint")
        .join_asof(
            stored.with_columns(**columns).sort("midpoint"),
            on="midpoint",
            by="wording_id",
            strategy="nearest",
            suffix="_stored",
            check_sortedness=False,
        )
    )
    coarser_precision = pl.max_horizontal(precision, stored_precision)
    has_times_of_day = coarser_precision < _DAY
    # A date alone fits many offsets, so a wording that recurs on other days would support a wrong one.
    is_unique = pl.col("is_unique") & pl.col("is_unique_stored")
    is_informative = has_times_of_day | (is_unique & (precision != stored_precision))
    difference = pl.col("time") - pl.col("time_stored")
    lower_bound = difference - pl.when(has_times_of_day).then(coarser_precision).otherwise(stored_precision)
    upper_bound = difference + pl.when(has_times_of_day).then(coarser_precision).otherwise(precision)
    return neighbours.filter(is_informative, lower_bound < _MAX_OFFSET, upper_bound > -_MAX_OFFSET).select(
        "wording_id",
        min_offset=(lower_bound // _OFFSET_STEP + 1) * _OFFSET_STEP,
        max_offset=(upper_bound - 1) // _OFFSET_STEP * _OFFSET_STEP,
    )


def _pair_dated(imported: pl.DataFrame, stored: pl.DataFrame, offset: int) -> pl.DataFrame:
    """Merge the two sorted frames, pairing equal wordings whose times are equal after subtracting `offset`."""
    imported_rows = map(_Occurrence._make, imported.iter_rows())
    stored_rows = map(_Occurrence._make, stored.iter_rows())
    post = next(imported_rows, None)
    stored_post = next(stored_rows, None)
    pairs = []
    while post and stored_post:
        if post.wording_id == stored_post.wording_id and _is_same_time(post, stored_post, offset):
            pairs.append((post.row_index, stored_post.row_index))
            post = next(imported_rows, None)
            stored_post = next(stored_rows, None)
        elif (post.wording_id, post.time - offset) < (stored_post.wording_id, stored_post.time):
            post = next(imported_rows, None)
        else:
            stored_post = next(stored_rows, None)
    return pl.DataFrame(pairs, _PAIR_SCHEMA, orient="row")


def _is_same_time(post: _Occurrence, stored_post: _Occurrence, offset: int) -> bool:
    if post.precision == stored_post.precision == _DAY:
        return post.time == stored_post.time
    difference = post.time - offset - stored_post.time
    coarser_precision = max(post.precision, stored_post.precision)
    is_rounded = abs(difference) < min(coarser_precision, _MINUTE)  # a time of day is dropped, but never rounded
    is_truncated = -post.precision < difference < stored_post.precision
    return is_rounded or is_truncated


def _pair_by_wording(imported: pl.DataFrame, stored: pl.DataFrame, max_pair_count: int) -> pl.DataFrame:
    """Pair undated with dated posts by wording alone, provided that this gives more than half of `max_pair_count`."""
    columns = ("index", "wording_id", pl.int_range(pl.len()).over("wording_id").alias("rank"))
    pairs = imported.select(columns).join(
        stored.select(columns).rename({"index": "stored_index"}), on=["wording_id", "rank"]
    )
    is_copy = 2 * pairs.height > max_pair_count and pairs["wording_id"].n_unique() >= _MIN_WORDING_COUNT
    return pairs.select(_PAIR_SCHEMA.names()) if is_copy else _PAIR_SCHEMA.to_frame()
