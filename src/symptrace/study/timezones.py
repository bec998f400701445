"""A participant's time zone, in which their days are counted. Stored times are always in UTC."""

import re
import unicodedata
from functools import cache
from zoneinfo import available_timezones

import polars as pl

from symptrace.exceptions import InputError, Parameter
from symptrace.readers.tables.timezones import parse_timezone
from symptrace.readers.times import UTC_OFFSET_HOURS, is_valid_timezone
from symptrace.utils.formatting import format_value


def parse_participant_timezone(value: object) -> str | None:
    """Return the IANA name for `value`, or None if it is None or blank.

    Raises:
        InputError: `value` is neither an IANA name, in any letter case, nor an offset in whole hours.
    """
    text = "" if value is None else str(value).strip()
    if not text:
        return None
    # An abbreviation such as EST is rejected, because it does not say whether daylight saving time applies.
    if text.lower() not in UTC_OFFSET_HOURS:
        unaccented_text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))  # America/São_Paulo
        name = _list_timezone_names().get(re.sub(r"\s+", "_", unaccented_text.lower()))
        if name and "/" in name and is_valid_timezone(name):
            return name
        offset_minutes = parse_timezone(text)
        if isinstance(offset_minutes, int) and offset_minutes % 60 == 0:
            name = f"Etc/GMT{-offset_minutes // 60:+}" if offset_minutes else "UTC"  # IANA inverts the sign
            if is_valid_timezone(name):
                return name
    raise InputError(
        t"{Parameter('timezone')} is {format_value(text)}, which is an unknown or ambiguous time zone. "
        t"Give an IANA name such as America/Mexico_City."
    )


def format_timezone(timezone: str | None) -> str:
    """Return the display name of a stored time zone. An offset has its usual sign, as in UTC-6."""
    if match := re.fullmatch(r"Etc/GMT([+-]\d+)", timezone or ""):
        return f"UTC{-int(match[1]):+}"
    return timezone or "UTC"


def to_local_time(timezone: str | None) -> pl.Expr:
    """Return `time` as a naive wall-clock time in `timezone`, where None means UTC.

    A row with `is_date` has a date and no time of day. It is stored as 00:00 UTC, and has that date in every zone.
    """
    naive_time = pl.col("time").dt.replace_time_zone(None)
    if timezone is None:
        return naive_time
    converted_time = pl.col("time").dt.convert_time_zone(timezone).dt.replace_time_zone(None)
    return pl.when("is_date").then(naive_time).otherwise(converted_time).alias("time")


@cache
def _list_timezone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}
