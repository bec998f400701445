"""Converts local times to UTC, where a column or a header holds their time zone or offset."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Literal

import polars as pl

from symptrace.corpus.corpus import TIME_DTYPE
from symptrace.exceptions import InputError, Parameter
from symptrace.readers.tables.columns import normalize_column_name
from symptrace.readers.time_words import normalize_time_text
from symptrace.readers.times import MISSING_VALUES, UTC_OFFSET_HOURS, has_serial_days, is_valid_timezone, parse_times
from symptrace.utils.formatting import format_value

_CLOCK_PATTERN = r"(?:\d.*[ t]\d\d?[:.]\d\d(?:[:.]\d\d)?(?:[.,]\d+)?|^(?:19|20)\d{6}t?\d{4}(?:\d\d)?)"
_LOCAL_TIME_PATTERN = rf"{_CLOCK_PATTERN} ?(?:[ap]\.?m\.?)?(?: \d{{4}})?$"
_ZONED_TIME_PATTERN = r"[:t]\d+(?:[.,]\d+)? ?(?:[ap]\.?m\.?)? ?(?:z\b|[+-]\d|[a-z]{3,4}\b)"
_OFFSET_PATTERN = re.compile(r"(?:utc|gmt)? ?([+-]?)(\d\d?)(?::([0-5]\d)(?::00)?)?|(?:utc|gmt) ?([+-])(\d\d)([0-5]\d)")
_MAX_OFFSET_HOURS = 14
_MAX_LOCAL_SERIAL_DAY = 100_000
_MICROSECONDS_PER_DAY = 86_400_000_000

type Timezone = int | str
"""An offset in minutes east of UTC, or a name from the IANA database."""


def detect_local_times(values: pl.Series) -> pl.Series:
    """Return a mask of the `values` that have a time of day and no time zone. Unix times and dates are not local."""
    if isinstance(values.dtype, pl.Datetime):
        return values.is_not_null() & (values.dtype.time_zone is None)
    text = normalize_time_text(values.cast(pl.String))
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    is_serial_day = numbers.is_between(1, _MAX_LOCAL_SERIAL_DAY) & has_serial_days(numbers)
    is_naive_time = text.str.contains(_LOCAL_TIME_PATTERN) & ~text.str.contains(_ZONED_TIME_PATTERN)
    return is_naive_time.fill_null(False) | is_serial_day.fill_null(False)


def detect_plain_dates(values: pl.Series, times: pl.Series, is_spreadsheet: bool) -> pl.Series:
    """Return a mask of the `values` that are dates with no time of day, given their parsed `times`.

    A spreadsheet or a frame stores such a date as midnight, so there it is recognised if every time is midnight.
    """
    is_midnight = (times.to_physical() % _MICROSECONDS_PER_DAY == 0).fill_null(False)
    if not is_midnight.any():
        return is_midnight
    if (is_spreadsheet or values.dtype == pl.Datetime) and is_midnight.sum() == times.count():
        return is_midnight & (getattr(values.dtype, "time_zone", None) is None)
    midnight_values = values.filter(is_midnight).cast(pl.String)
    distinct_values = midnight_values.unique()
    has_clock = normalize_time_text(distinct_values).str.contains(rf"{_CLOCK_PATTERN}|^\d{{9}}")
    is_plain_date = midnight_values.is_in(distinct_values.filter(~has_clock).implode())
    return is_midnight.scatter(is_midnight.arg_true(), is_plain_date)


def localize_times(times: pl.Series, timezones: pl.Series, locate_row: Callable[[int], str]) -> pl.Series:
    """Convert local times to UTC.

    Args:
        times: Local times that were parsed as if they were in UTC.
        timezones: The time zone of each time as text, under the name of its column. A missing value leaves the time
            unchanged.
        locate_row: Returns the location of the row at an index.

    Raises:
        InputError: If a time zone is unknown or ambiguous.
    """
    rows = pl.DataFrame({"time": times, "timezone": timezones.str.strip_chars()}).with_row_index()
    rows = rows.filter(pl.col("time").is_not_null(), ~pl.col("timezone").str.to_lowercase().is_in(MISSING_VALUES))
    times = times.clone()
    for group in rows.partition_by("timezone"):
        timezone_text = group["timezone"][0]
        if (timezone := parse_timezone(timezone_text, timezones.name)) is None:
            raise InputError(
                t"{locate_row(group['index'][0])}: the time zone {format_value(timezone_text)} in the column "
                t"{timezones.name!r} is unknown or ambiguous. Write it like +05:30 or Asia/Kolkata, or give "
                t"{Parameter('timezone_column', 'none')} if the times are in UTC."
            )
        times = times.scatter(group["index"], convert_to_utc(group["time"], timezone))
    return times


def parse_local_times(values: pl.Series, locate_row: Callable[[int], str], timezone: Timezone | None) -> pl.Series:
    """Like `parse_times`, but a time of day with no zone is in `timezone` unless that is None."""
    times = parse_times(values, locate_row)
    return times if timezone is None else convert_to_utc(times, timezone).zip_with(detect_local_times(values), times)


def parse_source_timezone(text: str | None) -> Timezone | None:
    """Return the time zone that the option `source_timezone` names, or None if it is not set.

    Raises:
        InputError: If the time zone is unknown or ambiguous.
    """
    if text is None:
        return None
    if (timezone := parse_timezone(text.strip())) is None:
        raise InputError(
            t"{Parameter('source_timezone')} is {format_value(text)}, which is an unknown or ambiguous time zone. "
            t"Give an IANA name such as America/Mexico_City, or an offset such as +05:30."
        )
    return timezone


def convert_to_utc(times: pl.Series, timezone: Timezone, is_chronological: bool = False) -> pl.Series:
    """Convert `times`, which are local in `timezone` but were parsed as UTC.

    A time in the hour that daylight saving skips has the offset from before the change. A time in the hour that it
    repeats is read as the first or, if `is_chronological` is set and an earlier row shows the clock going back, as the
    second.
    """
    time = pl.col("time")
    rows = times.to_frame("time")
    if isinstance(timezone, int):
        return rows.select(time - pl.duration(minutes=timezone)).to_series()

    def convert_time(local_time: pl.Expr, ambiguous: Literal["earliest", "latest"] = "earliest") -> pl.Expr:
        return local_time.dt.replace_time_zone(timezone, ambiguous=ambiguous, non_existent="null").cast(TIME_DTYPE)

    hour = pl.duration(hours=1)
    rows = rows.with_columns(first=pl.coalesce(convert_time(time), convert_time(time - hour) + hour))
    if not is_chronological:
        return rows["first"].alias("time")
    rows = rows.with_row_index().with_columns(second=convert_time(time, "latest"))
    has_gone_back = (time < time.shift()).fill_null(False).cum_max().over(time.dt.date())
    repeated_rows = rows.filter(pl.col("first") != pl.col("second")).filter(has_gone_back)
    return rows["first"].scatter(repeated_rows["index"], repeated_rows["second"]).alias("time")


@lru_cache(maxsize=1 << 12)
def parse_timezone(text: str, column_name: str = "") -> Timezone | None:
    """Return the time zone that `text` names, or None if it is unknown or ambiguous.

    `column_name` can determine the unit of a number, as `utc_offset_minutes` does.
    """
    value = text.lower().replace("\N{MINUS SIGN}", "-").removeprefix("'")
    if value in ("z", "utc", "gmt"):
        return 0
    if value in UTC_OFFSET_HOURS:
        return 60 * UTC_OFFSET_HOURS[value]
    if "min" in column_name.lower() and re.fullmatch(r"[+-]?[0-9]{1,3}", value):
        return int(value)
    if match := _OFFSET_PATTERN.fullmatch(value):
        sign, hours, minutes = match.groups()[:3] if match[2] else match.groups()[3:]
        if int(hours) <= _MAX_OFFSET_HOURS:
            return (60 * int(hours) + int(minutes or 0)) * (-1 if sign == "-" else 1)
    if re.fullmatch(r"[+-]?[0-9]{1,5}(?:[.,][0-9]{1,2})?", value):
        return _parse_numeric_offset(value.replace(",", "."), column_name)
    return text if "/" in text and is_valid_timezone(text) else None


def _parse_numeric_offset(value: str, column_name: str) -> int | None:
    """Return the minutes for hours (5.5), HHMM (0530), minutes (330) or seconds (19800), if only one unit is valid."""
    magnitude = abs(float(value))
    candidates = {magnitude * 60, magnitude / 60}
    hours, minutes = divmod(magnitude, 100)
    if hours and minutes in (0, 30, 45):
        candidates.add(60 * hours + minutes)
    if not re.fullmatch("[+-]?0[0-9]{3}", value):  # a leading zero rules out minutes
        candidates.add(magnitude)
    valid_offsets = {offset for offset in candidates if offset % 15 == 0 and offset <= 60 * _MAX_OFFSET_HOURS}
    if magnitude < 1800 and magnitude % 900 == 0:
        valid_offsets.discard(magnitude / 60)  # no time zone is 15 minutes from UTC
    if len(valid_offsets) != 1:
        return None
    (offset,) = valid_offsets
    is_in_minutes = offset == magnitude != 0
    if is_in_minutes and normalize_column_name(column_name) in ("timezoneoffset", "tzoffset"):
        return None  # JavaScript's getTimezoneOffset counts minutes west of UTC, and other programs count east
    return -int(offset) if value.startswith("-") else int(offset)
