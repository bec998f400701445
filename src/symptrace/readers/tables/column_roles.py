"""Assigns roles to the columns of a table of posts, by their names and, where a name is ambiguous, their values."""

import re

import polars as pl

from symptrace.corpus.options import ReadOptions
from symptrace.exceptions import InputError, Parameter
from symptrace.readers.tables.columns import (
    ColumnRole,
    build_missing_column_error,
    find_candidate_columns,
    format_column_names,
    get_column_option,
    get_column_parameter,
    normalize_column_name,
)
from symptrace.readers.tables.table import ROW_NUMBER_COLUMN, Table, cast_to_joined_text, read_sample
from symptrace.readers.tables.timezones import parse_timezone
from symptrace.utils.formatting import format_value

type ColumnsByRole = dict[ColumnRole, str]

POST_ROLES = (ColumnRole.SUBJECT, ColumnRole.TEXT, ColumnRole.TITLE, ColumnRole.TIME, ColumnRole.LABEL, ColumnRole.ID)
EXCEL_EPOCH_PATTERN = r"^1899-12-3\d "
"""The date that precedes a time of day in a workbook's cell."""
_FULL_TEXT_KEYS = ("extendedtweetfulltext", "notetweettext", "fulltext")
_MESSAGE_KEYS = ("body", "message", "content", "corps", "contenu")
_TOPIC_KEYS = ("subject", "sujet")
"""The names of a subject column that can also mean a title."""
_DATE_KEYS = ("date", "fecha", "data", "datum")
_TIME_OF_DAY_KEYS = ("time", "hora", "horario", "heure", "uhrzeit", "zeit")
_DATE_VALUE_PATTERN = r"^\D{0,20}(?:\d{1,4}[-/.] ?\d\d?[-/.] ?\d|\d\d?\D{3,20}\d{2,4}\b)"
_POST_ID_KEY_PATTERN = re.compile("(?:entry|note|msg|item|toot|response)?(?:id|uuid|guid)")
"""Names such as `thread_id` and `user_id` are excluded, since several posts may share their values."""
_LONG_ID_PATTERN = r"^(?:[0-9]{12,}|[0-9A-Za-z-]{16,})$"
_TWO_WORDS_PATTERN = r"\p{L}\W* \W*\p{L}"
_TITLE_PATTERN = r"^(?i:re|fwd?):|\S \p{Ll}|\S+ \S+ \S+ \S|\w[?!]$"
_CODE_PATTERN = r"^\D{0,12}\d\S*$|^[\w-]*\d[\w-]*$"
_TIMEZONE_SAMPLE_SIZE = 100
_PROFILE_TIMEZONE_NAMES = ("time_zone", "utc_offset")
_PROFILE_KEY_PATTERN = re.compile("(?:user|author)?(?:(?:followers|friends|statuses)count|screenname)")
_PROFILE_TIMEZONE_VALUE_PATTERN = re.compile(r"(?:-?(?:[3-9]|[1-5]\d)\d00|0)(?:\.0)?|[^\W\d]\D+")
"""An offset in seconds, or a name."""
_TIMEZONE_LABEL_PATTERN = re.compile(r"[A-Z][a-z][^/\d]+")


def assign_column_roles(table: Table, options: ReadOptions) -> ColumnsByRole:
    """Return the column name for each role that `table` has a column for.

    `TEXT` is always present, and so is `SUBJECT` unless `options.participant` is set.

    Raises:
        InputError: If a required column, or a column that `options` specifies, is missing or ambiguous.
    """
    resolved_names = {role: resolve_column(table, role, options) for role in (*POST_ROLES, ColumnRole.TIMEZONE)}
    if options.labels is not None:
        del resolved_names[ColumnRole.LABEL]  # `label_column` then refers to the table of labels
    for role, name in resolved_names.items():
        specified_name = get_column_option(options, role)
        if not name and specified_name and specified_name.lower() != "none":
            raise build_missing_column_error(table.column_names, role, options, table.location)
    columns = {role: name for role, name in resolved_names.items() if name is not None}
    if ColumnRole.TEXT not in columns:
        raise _build_missing_text_error(table, options)
    if options.subject_column is None and normalize_column_name(columns.get(ColumnRole.SUBJECT, "")) in _TOPIC_KEYS:
        _reassign_subject_as_title(table, columns, options)
    if ColumnRole.SUBJECT not in columns and options.participant is None:
        columns = {ColumnRole.SUBJECT: _find_subject_id_column(table, options), **columns}
    _assign_time_roles(table, columns, options)
    if ColumnRole.ID not in columns and (id_column := _find_post_id_column(table, columns)) is not None:
        columns[ColumnRole.ID] = id_column
    _assign_attribute_roles(table, columns, options)
    return columns


def is_utc_column(name: str) -> bool:
    """Return whether the name of a time column says that its times are in UTC."""
    return re.search("utc|gmt|unix", normalize_column_name(name)) is not None


def resolve_column(table: Table, role: ColumnRole, options: ReadOptions) -> str | None:
    """Return the best column for `role`, or None if there is no candidate.

    Of columns with the same normalized name, such as `author_id` and `author.id`, the best is the first that has every
    value that the others have.

    Raises:
        InputError: If such columns conflict, or none has every value.
    """
    candidates = find_candidate_columns(table.column_names, role, options)
    if not candidates:
        return None
    best_key = normalize_column_name(candidates[0])
    duplicates = [name for name in candidates if normalize_column_name(name) == best_key]
    if len(duplicates) == 1 or role == ColumnRole.ID:
        return candidates[0]
    complete_names = duplicates
    for frame in table.read_frames(duplicates):
        values = pl.DataFrame([cast_to_joined_text(frame[name], table).replace("", None) for name in duplicates])
        merged_values = values.select(pl.coalesce(pl.all())).to_series()
        has_conflict = values.select(pl.any_horizontal(pl.all() != merged_values)).to_series()
        if has_conflict.any():
            row_number = frame[ROW_NUMBER_COLUMN][has_conflict.arg_true()[0]]
            raise _build_duplicate_columns_error(duplicates, role, table.format_row_location(row_number))
        complete_names = [name for name in complete_names if values[name].equals(merged_values)]
        if not complete_names:
            raise _build_duplicate_columns_error(duplicates, role, table.location)
    return complete_names[0]


def find_text_columns(table: Table, text_column: str, options: ReadOptions) -> list[str]:
    """Return the columns that may hold the text, in order of preference. A row's text is its first non-empty value."""
    if options.text_column:
        return [text_column]
    names_by_key = {normalize_column_name(name): name for name in table.column_names}
    names = [names_by_key[key] for key in _FULL_TEXT_KEYS if key in names_by_key]
    names.append(text_column)
    if normalize_column_name(text_column) == "body" and "selftext" in names_by_key:
        names.append(names_by_key["selftext"])  # Reddit's comments and submissions in one table
    return list(dict.fromkeys(names))


def _build_duplicate_columns_error(duplicates: list[str], role: ColumnRole, location: str) -> InputError:
    first_name, second_name = (name.rstrip() for name in duplicates[:2])
    if first_name == second_name:
        return InputError(
            f"{location}: two columns are called {first_name!r}, and their values differ. Rename or remove one."
        )
    return InputError(
        t"{location}: two columns are called {first_name!r} and {second_name!r}, and their values differ. "
        t"Choose one with {get_column_parameter(role)}."
    )


def _build_missing_text_error(table: Table, options: ReadOptions) -> InputError:
    """Return the error for a missing text column. It says so if no column holds sentences, as no option then helps."""
    error = build_missing_column_error(table.column_names, ColumnRole.TEXT, options, table.location)
    sample = read_sample(table, list(dict.fromkeys(table.column_names)))
    if any(column.str.contains(_TWO_WORDS_PATTERN).any() for column in sample):
        return error
    if "permalink" not in map(normalize_column_name, table.column_names):
        return InputError(t"{error} No column holds sentences, so check first that this is the file with the posts.")
    return InputError(
        f"{table.location}: this holds links to posts but no text ({format_column_names(table.column_names)}), like "
        "the saved posts of Reddit's data request. Give posts.csv, comments.csv or the entire archive."
    )


def _reassign_subject_as_title(table: Table, columns: ColumnsByRole, options: ReadOptions) -> None:
    """Update `columns` if the column named `subject` holds titles, as it does in forums, 4CAT's tables and mail."""
    candidates = find_candidate_columns(table.column_names, ColumnRole.SUBJECT, options)
    author_columns = [name for name in candidates if normalize_column_name(name) not in _TOPIC_KEYS]
    # Prefer `author`, since 4CAT's `author_id` may be empty.
    author_column = min(author_columns, key=lambda name: normalize_column_name(name) != "author", default=None)
    is_message = normalize_column_name(columns[ColumnRole.TEXT]) in _MESSAGE_KEYS
    if not author_column and not is_message:
        return
    if not _is_title_column(table, columns[ColumnRole.SUBJECT], author_column, is_message=is_message):
        return
    title_column = columns.pop(ColumnRole.SUBJECT)
    if options.title_column is None:
        columns.setdefault(ColumnRole.TITLE, title_column)
    if author_column:
        columns[ColumnRole.SUBJECT] = author_column


def _is_title_column(table: Table, name: str, author_column: str | None, *, is_message: bool) -> bool:
    """Return whether the column `name` holds titles rather than subject ids, and raise `InputError` if ambiguous.

    Args:
        table: The table to sample.
        name: The column in question.
        author_column: Another column that could hold the subject ids.
        is_message: Whether the text column is named like the body of a message.
    """
    sample = read_sample(table, [name] if author_column is None else [name, author_column])
    values = sample[name].drop_nulls().unique()
    if values.is_empty():
        return sample.height > 0
    if 2 * values.str.contains(_CODE_PATTERN).sum() > len(values):
        return False
    if 2 * values.str.contains(_TITLE_PATTERN).sum() > len(values):
        return True
    if author_column is None:
        return False
    if "threadid" in map(normalize_column_name, table.column_names):
        return True
    pairs = sample.drop_nulls(author_column).unique()
    authors = pairs[author_column]
    has_several_values_per_author = authors.is_duplicated().any()  # an author has one subject id, but many titles
    if is_message and (has_several_values_per_author or pairs[name].has_nulls()):
        return True
    if has_several_values_per_author and normalize_column_name(author_column) != "account" and authors.n_unique() > 1:
        raise InputError(
            t"{table.location}: the column {name!r} ({format_value(values.min())}) could hold people or titles, and "
            t"{author_column!r} names people too. Give {Parameter('subject_column', author_column)} with "
            t"{Parameter('title_column', name)}, or {Parameter('subject_column', name)}."
        )
    return False


def _find_subject_id_column(table: Table, options: ReadOptions) -> str:
    """Return the column named `id` if its values repeat. Unique values may be post ids, and raise `InputError`."""
    if options.subject_column is not None:
        raise InputError(
            t"{table.location}: {Parameter('subject_column', 'none')} needs {Parameter('participant')}, the id of "
            t"the only writer."
        )
    name = next((name for name in table.column_names if normalize_column_name(name) == "id"), None)
    if name is None or not read_sample(table, [name])[name].drop_nulls().is_duplicated().any():
        error = build_missing_column_error(table.column_names, ColumnRole.SUBJECT, options, table.location)
        raise InputError(
            t"{error} If one person wrote all of it, give {Parameter('participant')}, or "
            t"{Parameter('subject_column', 'filename')}."
        )
    return name


def _find_post_id_column(table: Table, columns: ColumnsByRole) -> str | None:
    """Return an unused column, such as `id` or `entry_id`, whose values are unique and too long to be row numbers."""
    text_column = columns[ColumnRole.TEXT]
    for name in table.column_names:
        key = normalize_column_name(name)
        if name in columns.values() or not _POST_ID_KEY_PATTERN.fullmatch(key):
            continue
        ids = read_sample(table, [name])[name].drop_nulls()
        if not ids.str.contains(_LONG_ID_PATTERN).all():
            continue
        if not ids.is_unique().all():  # a row that was exported twice is not a repeat
            ids = read_sample(table, [name, text_column]).unique()[name].drop_nulls()
        min_count = 2 if key in ("id", "uuid", "guid") else 1  # a single value may be the writer's id
        if len(ids) >= min_count and ids.is_unique().all():
            return name
    return None


def _assign_time_roles(table: Table, columns: ColumnsByRole, options: ReadOptions) -> None:
    """Add Qualtrics' time or a separate time of day to `columns`, and remove a time zone that does not apply."""
    qualtrics_time_columns = list(table.qualtrics_header.timezones)
    if ColumnRole.TIME not in columns and options.time_column is None and qualtrics_time_columns:
        columns[ColumnRole.TIME] = qualtrics_time_columns[0]
    names_by_key = {normalize_column_name(name): name for name in table.column_names}
    time_key = normalize_column_name(columns.get(ColumnRole.TIME, ""))
    date_column = next((names_by_key[key] for key in _DATE_KEYS if key in names_by_key), None)
    if date_column and normalize_column_name(date_column) == "data" and time_key != "data":
        # This is Portuguese for "date", but in English tables it holds anything.
        if date_column in columns.values() or not _holds_dates(table, date_column):
            date_column = None
        elif not time_key and options.time_column is None:
            columns[ColumnRole.TIME] = date_column
            time_key = "data"
    clock_column = next((names_by_key[key] for key in _TIME_OF_DAY_KEYS if key in names_by_key), None)
    if date_column and clock_column and columns.get(ColumnRole.TIME) in (date_column, clock_column):
        first_time = read_sample(table, [clock_column]).to_series().drop_nulls().head(1)
        if first_time.str.contains(rf"^\s*\d\d?(?::| ?h ?)\d\d|{EXCEL_EPOCH_PATTERN}").all():
            columns[ColumnRole.TIME] = date_column
            columns[ColumnRole.TIME_OF_DAY] = clock_column
    timezone_column = columns.get(ColumnRole.TIMEZONE)
    if timezone_column is None or options.timezone_column is not None:
        return
    if not time_key or is_utc_column(time_key) or not _is_post_timezone(table, timezone_column, time_key):
        del columns[ColumnRole.TIMEZONE]


def _holds_dates(table: Table, name: str) -> bool:
    values = read_sample(table, [name]).to_series().drop_nulls()
    return 2 * values.str.contains(_DATE_VALUE_PATTERN).sum() > len(values)


def _assign_attribute_roles(table: Table, columns: ColumnsByRole, options: ReadOptions) -> None:
    """Add the platform, and the pair of kind and conversation with which `convert` marks private messages."""
    unused_names = [name for name in table.column_names if name not in columns.values()]
    for roles in ([ColumnRole.PLATFORM], [ColumnRole.KIND, ColumnRole.CONVERSATION]):
        candidates = [find_candidate_columns(unused_names, role, options) for role in roles]
        if all(candidates):
            columns.update((role, names[0]) for role, names in zip(roles, candidates, strict=True))


def _is_post_timezone(table: Table, name: str, time_key: str) -> bool:
    """Return whether the column `name` holds the time zone of the time column, whose normalized name is `time_key`."""
    is_generic_name = normalize_column_name(name) in ("zone", "offset")  # may also be an area or a position
    has_profile_name = name.lower() in _PROFILE_TIMEZONE_NAMES
    if has_profile_name and any(
        _PROFILE_KEY_PATTERN.fullmatch(normalize_column_name(other)) for other in table.column_names
    ):
        return False
    if not is_generic_name and time_key != "createdat":
        return True
    values = read_sample(table, [name])[name].drop_nulls().unique(maintain_order=True).head(_TIMEZONE_SAMPLE_SIZE)
    if is_generic_name:
        has_ambiguous_value = any(re.fullmatch(r"[\d.]+|west|wet", value, re.IGNORECASE) for value in values)
        return not has_ambiguous_value and all(parse_timezone(value) is not None for value in values)
    # In X's API `created_at` is in UTC, and `time_zone` ("London") and `utc_offset` (3600) are profile settings.
    if has_profile_name and all(map(_PROFILE_TIMEZONE_VALUE_PATTERN.fullmatch, values)):
        return False
    return not any(map(_TIMEZONE_LABEL_PATTERN.fullmatch, values))
