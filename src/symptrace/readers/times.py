"""Parses times, as people and programs write them, to instants in UTC. A time with no zone is taken to be in UTC."""

import re
from collections.abc import Callable
from enum import StrEnum

import polars as pl

from symptrace.corpus.corpus import TIME_DTYPE
from symptrace.exceptions import InputError, MessageLike
from symptrace.readers.time_words import MONTH_NUMBERS, WEEKDAY_PATTERN, normalize_time_text
from symptrace.utils.formatting import format_value

MISSING_VALUES = ["", "na", "n/a", "#n/a", "nan", "nat", "none", "null", "-", "\\n", "unknown"]
UTC_OFFSET_HOURS = (
    {"est": -5, "edt": -4, "cdt": -5, "pst": -8, "pdt": -7, "mst": -7, "mdt": -6, "akst": -9, "akdt": -8, "hst": -10}
    | {"wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "msk": 3, "sast": 2, "brt": -3, "jst": 9}
    | {"kst": 9, "hkt": 8, "sgt": 8, "awst": 8, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13}
)
"""The unambiguous time zone abbreviations. CST, BST and IST each stand for several zones."""

_MICROSECOND_RANGE = -62_135_596_800_000_000, 253_402_300_799_999_999
"""The years 1 to 9999. Times outside them are clipped, and `clear_impossible_times` then sets them to null."""
_SECONDS_PER_DAY = 86_400
_UNIX_EPOCH_SERIAL_DAY = 25_569
_MAX_SERIAL_DAY = 3_000_000  # just past the year 9999
_TYPICAL_SERIAL_DAY_RANGE = 20_000, 60_000  # the years 1954 to 2064
_MIN_TWO_DIGIT_YEAR = 1969
_MAX_INSPECTED_LENGTH = 200

_ISO_FORMATS = {
    r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d$": "%Y-%m-%d %H:%M:%S",
    r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$": "%Y-%m-%dT%H:%M:%SZ",
    r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC$": "%Y-%m-%d %H:%M:%S UTC",
    r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?[+-]\d\d:?\d\d$": "%Y-%m-%dT%H:%M:%S%.f%z",
    r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?[+-]\d\d:?\d\d$": "%Y-%m-%d %H:%M:%S%.f%z",
    r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+Z$": "%Y-%m-%dT%H:%M:%S%.fZ",
}
"""Patterns with their `strptime` formats, which Polars parses many times faster than `_DATETIME_PATTERNS`."""
_TIME_PATTERN = (
    r"(?:(?:t|,? |,? at )(?<hour>\d\d?)[:.](?<minute>\d\d)(?:[:.](?<second>\d\d)(?:[.,](?<fraction>\d+))?)?"
    r" ?(?:(?<meridiem>[ap])\.?m\.?)?)?"
)
_ZONE_PATTERN = (
    rf" ?(?:z|utc|gmt|(?<zone>{'|'.join(UTC_OFFSET_HOURS)}))?"
    r" ?(?:(?<offset_sign>[+-])(?<offset_hours>\d\d?):?(?<offset_minutes>[0-5]\d)?)?(?: utc)?"
)
_DAY_PATTERN = r"(?<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR_PATTERN = r"(?<year>\d{4}|\d\d)"
_AMBIGUOUS_ORDER_PATTERN = rf"(?<day>\d\d?)[-/.] ?(?<month>\d\d?)[-/.] ?{_YEAR_PATTERN}{_TIME_PATTERN}{_ZONE_PATTERN}"
_DATETIME_PATTERNS = [
    rf"(?<year>\d{{4}})[-/.](?<month>\d\d?)[-/.]{_DAY_PATTERN}{_TIME_PATTERN}{_ZONE_PATTERN}",
    rf"(?<month>[a-z]+) {_DAY_PATTERN}{_TIME_PATTERN}{_ZONE_PATTERN} (?<year>\d{{4}})",
    _AMBIGUOUS_ORDER_PATTERN,
    rf"{_DAY_PATTERN}[-/ ]?(?<month>[a-z]+)\.?,?[-/ ]?{_YEAR_PATTERN}{_TIME_PATTERN}{_ZONE_PATTERN}",
    rf"(?<month>[a-z]+)\.? {_DAY_PATTERN},? {_YEAR_PATTERN}{_TIME_PATTERN}{_ZONE_PATTERN}",
    r"(?<year>(?:19|20)\d\d)(?<month>\d\d)(?<day>\d\d)(?:t?(?<hour>\d\d)(?<minute>\d\d)(?<second>\d\d)?)?"
    rf"(?<fraction>)(?<meridiem>){_ZONE_PATTERN}",
]
"""Patterns for normalized text, in order of precedence. All have the same named groups."""
_COMPACT_DATETIME_PATTERN = r"^(19|20)\d{6}(\d{4}|\d{6})?$"
_ZERO_DATE_PATTERN = (
    r"^(?:-1|0{2,4}[-/.]0?0[-/.]0{2,4}(?:[ t][0:.z+]+)?|(?:0?0[-/.]0?1[-/.]1900|1900-01-00|0?1/0?0/1900).*)$"
)
"""The placeholders that programs, MySQL and Excel write for a missing date."""
_UNKNOWN_ZONE_PATTERN = re.compile(
    r"(?P<time>.*\d:\d\d(?: ?[AaPp][Mm]\b)?) ?(?P<zone>[A-Za-z(\[][^\d]*?)(?P<year> \d{4})?"
)


class DateOrder(StrEnum):
    """The order of day and month in a date such as 01/02/2024. The value is that of the `date_order` option."""

    DAY_FIRST = "dmy"
    MONTH_FIRST = "mdy"
    YEAR_FIRST = "ymd"
    """For a two-digit year. A table's dates are never inferred to have this order."""


def parse_times(
    values: pl.Series,
    locate_row: Callable[[int], str],
    resolve_date_order: Callable[[], DateOrder] = lambda: DateOrder.DAY_FIRST,
    error_suffix: MessageLike = "",
) -> pl.Series:
    """Parse `values` to a series of `TIME_DTYPE`, with null for missing values.

    Args:
        values: Dates, datetimes, or strings or numbers in any mixture of the supported formats.
        locate_row: Returns the location of the row at an index, for the error.
        resolve_date_order: Returns the order of day and month. It is called only if a date depends on that order.
        error_suffix: An additional remedy, which is inserted before the error's final period.

    Raises:
        InputError: If a value is neither a time nor a missing value.
    """
    if values.dtype in (pl.Datetime, pl.Date):
        times = values.cast(pl.Datetime("us")) if values.dtype == pl.Date else values.dt.cast_time_unit("us")
        times = times.dt.convert_time_zone("UTC")
        return times.to_physical().clip(*_MICROSECOND_RANGE).cast(TIME_DTYPE)
    values = values.cast(pl.String)
    times = _parse_iso_format(values)
    unparsed_indices = (times.is_null() & values.is_not_null()).arg_true()
    if unparsed_indices.is_empty():
        return times
    text = normalize_time_text(values.gather(unparsed_indices))
    remaining_times = _parse_any_format(text, resolve_date_order)
    invalid_indices = unparsed_indices.filter(remaining_times.is_null() & ~text.is_in(MISSING_VALUES))
    if not invalid_indices.is_empty():
        index = invalid_indices[0]
        raise InputError(t"{locate_row(index)}: {_describe_invalid_time(values[index])}{error_suffix}.")
    return times.scatter(unparsed_indices, remaining_times)


def find_date_order_examples(values: pl.Series) -> dict[DateOrder | None, int]:
    """Find the dates among `values` that depend on the order of day and month.

    Returns:
        For each order, the index of the first date that is valid only in that order. For the key None, the index of
        the first date whose day and month differ. A key is absent if there is no such date.
    """
    pattern = r"^[^0-9]*(?<day>[0-9][0-9]?)[-/.]\s*(?<month>[0-9][0-9]?)[-/.]\s*[0-9]"
    return _find_order_examples(values.cast(pl.String).str.extract_groups(pattern).struct.unnest())


def has_serial_days(numbers: pl.Series) -> bool:
    """Return whether the small `numbers` are a spreadsheet's serial days.

    A few values may lie outside the typical range. Row numbers have many such values.
    """
    small_numbers = numbers.filter(numbers.is_between(0, _MAX_SERIAL_DAY, "none"))
    is_typical = small_numbers.is_between(*_TYPICAL_SERIAL_DAY_RANGE)
    typical_count = int(is_typical.sum())
    max_outlier_count = max(min(typical_count, 3), typical_count // 20)
    return typical_count > 0 and small_numbers.filter(~is_typical).n_unique() <= max_outlier_count


def is_valid_timezone(timezone: str) -> bool:
    """Return whether Polars can convert times to `timezone`."""
    try:
        pl.Series([0], dtype=pl.Datetime("us", "UTC")).dt.convert_time_zone(timezone)
    except pl.exceptions.PolarsError:
        return False
    return True


def check_timezone(timezone: str) -> None:
    """Raise `InputError` if `timezone` is not the name of a time zone."""
    if not is_valid_timezone(timezone):
        raise InputError(f"There is no time zone {timezone!r}. Give an IANA name such as Europe/Madrid.")


def _describe_invalid_time(value: str) -> str:
    """Return the reason why `value` is not a time, and the remedy."""
    if match := _UNKNOWN_ZONE_PATTERN.fullmatch(value.strip()[:_MAX_INSPECTED_LENGTH]):
        text_without_zone = normalize_time_text(pl.Series([match["time"] + (match["year"] or "")]))
        if not _parse_any_format(text_without_zone, lambda: _infer_date_order(value)).has_nulls():
            return (
                f"the time zone {format_value(match['zone'])} in {format_value(value)} is unknown or ambiguous. "
                "Write its offset instead, like +05:30"
            )
    return f"{format_value(value)} is not a date or time. Write it like 2024-03-09 21:14:05"


def _infer_date_order(value: str) -> DateOrder:
    is_month_first = DateOrder.MONTH_FIRST in find_date_order_examples(pl.Series([value]))
    return DateOrder.MONTH_FIRST if is_month_first else DateOrder.DAY_FIRST


def _find_order_examples(components: pl.DataFrame) -> dict[DateOrder | None, int]:
    """Like `find_date_order_examples`, for `components` whose `day` is the first number and `month` the second."""
    first_number = components["day"].cast(pl.Int32)
    second_number = components["month"].cast(pl.Int32)
    masks = {
        DateOrder.DAY_FIRST: (first_number > 12) & (second_number <= 12),
        DateOrder.MONTH_FIRST: (second_number > 12) & (first_number <= 12),
        None: first_number != second_number,
    }
    return {order: is_example.arg_true()[0] for order, is_example in masks.items() if is_example.any()}


def _parse_iso_format(values: pl.Series) -> pl.Series:
    """Parse `values` with the one of `_ISO_FORMATS` that the first value has. Values in other formats become null."""
    first_value = values.drop_nulls().head(1)
    for pattern, time_format in _ISO_FORMATS.items():
        if first_value.str.contains(pattern).any():
            # Polars would parse "24-03-09" as the year 24.
            candidates = values.set(~values.str.contains(r"^[12]\d{3}-"), None)
            return candidates.str.to_datetime(time_format, time_unit="us", time_zone="UTC", strict=False, cache=False)
    return pl.Series(values.name, dtype=TIME_DTYPE).extend_constant(None, len(values))


def _parse_any_format(text: pl.Series, resolve_date_order: Callable[[], DateOrder]) -> pl.Series:
    """Parse each normalized `text` as a number or with the first of `_DATETIME_PATTERNS` that gives a valid time."""
    times = _parse_numbers(text)
    if times.has_nulls():
        times = times.to_physical().set(text.str.contains(_ZERO_DATE_PATTERN), 0).cast(TIME_DTYPE)
    for pattern in _DATETIME_PATTERNS:
        unparsed_indices = (times.is_null() & ~text.is_in(MISSING_VALUES)).arg_true()
        if unparsed_indices.is_empty():
            break
        anchored_pattern = f"^{WEEKDAY_PATTERN}{pattern}$".replace(r"\d", "[0-9]")
        # Filter first, since `contains` is far faster than `extract_groups`.
        matching_indices = unparsed_indices.filter(text.gather(unparsed_indices).str.contains(anchored_pattern))
        if matching_indices.is_empty():
            continue
        components = text.gather(matching_indices).str.extract_groups(anchored_pattern).struct.unnest()
        depends_on_order = pattern == _AMBIGUOUS_ORDER_PATTERN and bool(_find_order_examples(components))
        if depends_on_order and resolve_date_order() == DateOrder.MONTH_FIRST:
            components = components.rename({"day": "month", "month": "day"})
        elif depends_on_order and resolve_date_order() == DateOrder.YEAR_FIRST:
            components = components.rename({"day": "year", "year": "day"})
        times = times.scatter(matching_indices, _combine_components(components))
    return times


def _parse_numbers(text: pl.Series) -> pl.Series:
    """Parse serial days, and Unix times whose unit, from seconds to nanoseconds, follows from their magnitude."""
    number_text = text.set(text.str.contains(_COMPACT_DATETIME_PATTERN), None)
    numbers = number_text.str.replace(r"^(\d{5,}),(\d+)$", "$1.$2").cast(pl.Float64, strict=False)
    value = pl.first()
    magnitude = value.abs()
    microseconds_per_unit = (
        pl.when(magnitude < 1e11).then(1e6).when(magnitude < 1e14).then(1e3).when(magnitude < 1e17).then(1)
    ).otherwise(1e-3)
    microseconds = (value * microseconds_per_unit).round()
    if has_serial_days(numbers):
        serial_seconds = ((value - _UNIX_EPOCH_SERIAL_DAY) * _SECONDS_PER_DAY).round()
        microseconds = pl.when(magnitude < _MAX_SERIAL_DAY).then(serial_seconds * 1e6).otherwise(microseconds)
    is_time = value.is_finite() & ~value.is_between(-_SECONDS_PER_DAY, 0, "none")
    # Clip again after the cast, since the upper bound is rounded up as a float.
    times = pl.when(is_time).then(microseconds).clip(*_MICROSECOND_RANGE).cast(pl.Int64).clip(*_MICROSECOND_RANGE)
    return numbers.to_frame().select(times.cast(TIME_DTYPE)).to_series()


def _combine_components(components: pl.DataFrame) -> pl.Series:
    """Return the times for the named groups of `_DATETIME_PATTERNS`, with null where a component is out of range."""
    hour = _parse_integer("hour").fill_null(0)
    minute = _parse_integer("minute").fill_null(0)
    second = _parse_integer("second").fill_null(0)
    is_valid = (hour < 24) & (minute < 60) & (second <= 60)
    meridiem = pl.col("meridiem")
    hour = pl.when(meridiem == "p").then(hour % 12 + 12).when(meridiem == "a").then(hour % 12).otherwise(hour)
    fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    local_minutes = (_build_date_expression().cast(pl.Int64) * 24 + hour) * 60 + minute
    microseconds = ((local_minutes - _build_offset_expression()) * 60 + second) * 1_000_000 + fraction
    times = pl.when(is_valid).then(microseconds).clip(*_MICROSECOND_RANGE).cast(TIME_DTYPE)
    return components.select(times).to_series()


def _build_date_expression() -> pl.Expr:
    year = _parse_integer("year")
    expanded_year = _MIN_TWO_DIGIT_YEAR + (year + 2000 - _MIN_TWO_DIGIT_YEAR) % 100
    year = pl.when(pl.col("year").str.len_bytes() == 2).then(expanded_year).otherwise(year)
    month = pl.coalesce(_parse_integer("month"), pl.col("month").replace_strict(MONTH_NUMBERS, default=None))
    iso_date = pl.format("{}-{}-{}", year.cast(pl.String).str.zfill(4), month, _parse_integer("day"))
    return iso_date.str.to_date("%Y-%m-%d", strict=False)


def _build_offset_expression() -> pl.Expr:
    """Return the minutes east of UTC. A numeric offset takes precedence over an abbreviation."""
    sign = pl.when(pl.col("offset_sign") == "-").then(-1).otherwise(1)
    numeric_offset = sign * (_parse_integer("offset_hours") * 60 + _parse_integer("offset_minutes").fill_null(0))
    return pl.coalesce(numeric_offset, pl.col("zone").replace_strict(UTC_OFFSET_HOURS, default=0) * 60)


def _parse_integer(column_name: str) -> pl.Expr:
    return pl.col(column_name).cast(pl.Int64, strict=False)
