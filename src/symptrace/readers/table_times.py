"""Reads the times of a table of posts from its time, time of day and time zone columns."""

from collections.abc import Callable
from functools import cache, partial

import polars as pl

from symptrace.corpus.options import ReadOptions
from symptrace.exceptions import InputError, Message, Parameter
from symptrace.readers.context import ReadContext
from symptrace.readers.tables.column_roles import EXCEL_EPOCH_PATTERN, ColumnsByRole, is_utc_column
from symptrace.readers.tables.columns import ColumnRole, find_candidate_columns, normalize_column_name
from symptrace.readers.tables.table import ROW_NUMBER_COLUMN, Table, TableFormat
from symptrace.readers.tables.timezones import detect_local_times, detect_plain_dates, localize_times
from symptrace.readers.times import MISSING_VALUES, DateOrder, find_date_order_examples, parse_times
from symptrace.utils.formatting import format_value


def create_date_order_resolver(table: Table, column: str, options: ReadOptions) -> Callable[[], DateOrder]:
    """Return a function that gives the date order of `column`. It scans the column on its first call only."""
    return cache(partial(_resolve_date_order, table, column, options))


def parse_post_times(
    posts: pl.DataFrame,
    table: Table,
    columns: ColumnsByRole,
    resolve_date_order: Callable[[], DateOrder],
    context: ReadContext,
) -> pl.Series:
    """Return the times of `posts` in UTC. A time's own zone precedes the zone column's, and that `source_timezone`."""
    time_column = columns[ColumnRole.TIME]
    values = posts["time"]
    locate_row = table.create_row_locator(posts["row"])
    if ColumnRole.TIME_OF_DAY in columns:
        dates = values.cast(pl.String).str.replace(r"[ T]00:00:00.*$", "")
        times_of_day = posts[ColumnRole.TIME_OF_DAY.value].str.replace(EXCEL_EPOCH_PATTERN, "")
        values = dates + (" " + times_of_day).fill_null("")
    times = parse_times(values, locate_row, resolve_date_order, _suggest_time_column(table, columns))
    if header_timezone := table.qualtrics_header.timezones.get(time_column):
        posts = posts.with_columns(timezone=pl.lit(header_timezone))
    is_plain_date = detect_plain_dates(values, times, table.format == TableFormat.WORKBOOK)
    context.summary.date_only_count += int(is_plain_date.sum())
    uses_source_timezone = context.source_timezone is not None and not is_utc_column(time_column)
    if "timezone" not in posts and not uses_source_timezone:
        return times
    is_local = detect_local_times(values)
    timezones = (posts["timezone"] if "timezone" in posts else posts["subject"].clear(posts.height)).set(
        ~is_local, None
    )
    if uses_source_timezone:
        has_no_zone = timezones.str.strip_chars().str.to_lowercase().is_in(MISSING_VALUES).fill_null(True)
        times = context.convert_local_times(times).zip_with(is_local & has_no_zone & ~is_plain_date, times)
    return localize_times(times, timezones.alias(columns.get(ColumnRole.TIMEZONE, time_column)), locate_row)


def _suggest_time_column(table: Table, columns: ColumnsByRole) -> Message:
    """Return the suffix of the error about an invalid time."""
    used_names = (columns[ColumnRole.TIME], columns.get(ColumnRole.TIME_OF_DAY))
    candidates = find_candidate_columns(table.column_names, ColumnRole.TIME, ReadOptions())
    alternatives = [name for name in candidates if name not in used_names]
    if not alternatives:
        return Message(t", or choose another column or none with {Parameter('time_column')}")
    # A column named `time` comes last, since it may hold only the time of day.
    suggestion = min(alternatives, key=lambda name: normalize_column_name(name) == "time")
    return Message(t", or choose another column, as in {Parameter('time_column', suggestion)}")


def _resolve_date_order(table: Table, column: str, options: ReadOptions) -> DateOrder:
    """Return `options.date_order`, or the order of an unambiguous date such as 25/03/2024 anywhere in `column`."""
    if options.date_order:
        return DateOrder(options.date_order)
    locations: dict[DateOrder | None, str] = {}
    examples: dict[DateOrder | None, str] = {}
    for frame in table.read_frames([column]):
        for order, index in find_date_order_examples(frame[column]).items():
            locations.setdefault(order, table.format_row_location(frame[ROW_NUMBER_COLUMN][index]))
            examples.setdefault(order, format_value(frame[column][index]))
    match [order for order in DateOrder if order in examples]:
        case [only_order]:
            return only_order
        case [day_first, month_first]:
            raise InputError(
                f"{locations[day_first]}: {examples[day_first]} has the day first, but {examples[month_first]} in "
                f"{locations[month_first]} has the month first. Write all dates in one format, preferably 2024-03-09."
            )
    raise InputError(
        t"{locations[None]}: day and month are ambiguous in {examples[None]}, and in all of the column {column!r}. "
        t"Give {Parameter('date_order', 'dmy')} or {Parameter('date_order', 'mdy')}."
    )
