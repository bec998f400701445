"""Reads subjects' labels from a table, a truth file, label directories or a mapping.

A label record is a row of `subject` and the raw `value` in a source. `resolve_labels` turns records into labels.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Protocol, runtime_checkable

import polars as pl

from symptrace.corpus.labels import LABEL_ERROR_COLUMN, format_label_errors, has_label_errors
from symptrace.corpus.options import ReadOptions
from symptrace.exceptions import InputError, Parameter
from symptrace.readers.erisk.collection import get_directory_label, parse_subject_from_filename
from symptrace.readers.files.archives import is_archive, open_entries
from symptrace.readers.files.decoding import parse_json, read_ascii_head, read_text
from symptrace.readers.files.entries import FileEntry, create_file_entry
from symptrace.readers.tables.column_roles import resolve_column
from symptrace.readers.tables.columns import (
    ColumnRole,
    build_missing_column_error,
    find_candidate_columns,
    normalize_column_name,
)
from symptrace.readers.tables.dispatch import TableSource, is_frame, open_table
from symptrace.readers.tables.table import (
    DELIMITED_SUFFIXES,
    TABLE_SUFFIXES,
    cast_to_joined_text,
    cast_to_text,
    create_text_series,
)

_POSITIVE_VALUES = (
    "1 true t yes y pos positive depressed depression risk atrisk case verdadero verdadeiro wahr vrai si sí sim oui ja "
    "positivo positif positiv"
)
_NEGATIVE_VALUES = (
    "0 false f no n neg negative control controls notdepressed nondepressed nodepression nondepression norisk "
    "notatrisk falso falsch faux não nao non nein negativo négatif negatif negativ"
)
_LABEL_BY_VALUE = dict.fromkeys(_POSITIVE_VALUES.split(), 1) | dict.fromkeys(_NEGATIVE_VALUES.split(), 0)
_MISSING_VALUES = ["", "na", "n/a", "#n/a", "nan", "none", "null", "?"]
_LABEL_RECORD_SCHEMA = {"subject": pl.String, "value": pl.String}
_LABEL_FILE_NAME = re.compile("truth|label", re.IGNORECASE)
_TRUTH_FILE_VALUES = ("0", "1", "0.0", "1.0", "true", "false")
_MAX_TRUTH_FILE_BYTES = 50_000_000
_JSON_MAPPING_START = re.compile(r'\s*\{\s*"([^"]*)"\s*:\s*"?(?:[01]|true|false)"?\s*[,}]')


@runtime_checkable
class _SupportsItems(Protocol):
    """A dict or a pandas Series."""

    def items(self) -> Iterable[tuple[object, object]]: ...


def read_labels(source: object, options: ReadOptions | None = None) -> pl.DataFrame:
    """Read the value of the `labels` option.

    Args:
        source: A frame, a mapping from subject id to label, or the path of a table, truth file, JSON object,
            directory or archive.
        options: The read options, for `subject_column` and `label_column`.

    Returns:
        The columns `subject` and `label`, sorted by subject id. A subject whose label is blank has no row.

    Raises:
        InputError: `source` has another type, has no labels, or has an invalid or conflicting label.
    """
    options = options or ReadOptions()
    location = "the labels"
    if isinstance(source, str | PathLike):
        location = str(source)
        label_records = _read_label_path(Path(source), options)
    elif is_frame(source):
        label_records = _read_label_table(source, options)
    elif isinstance(source, _SupportsItems):
        label_records = _convert_label_mapping(source)
    else:
        raise InputError(
            t"{Parameter('labels')} must be a path, a frame or a dict of subjects, not {type(source).__name__}."
        )
    labels = resolve_labels([label_records])
    if has_label_errors(labels):
        raise InputError(f"{location}: {format_label_errors(labels)}")
    if labels.is_empty():
        raise InputError(f"{location}: found no labels. Give a table with the columns subject and label (1 or 0).")
    return labels.drop(LABEL_ERROR_COLUMN).sort("subject")


def resolve_labels(label_records: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Return `subject`, `label` and `LABEL_ERROR_COLUMN` for each subject that has a non-blank record."""
    value = pl.col("value").str.strip_chars().str.to_lowercase()
    value_without_decimals = value.str.replace(r"^([01])(?:[.,]0+)?(?:e\+?0+)?$", "$1")
    normalized_value = value_without_decimals.str.replace_all(r"([a-z])[\s_-]+", "$1")
    label = pl.col("label")
    invalid_value = pl.col("value").filter(label.is_null()).min()
    conflict_marker = pl.when(label.min() != label.max()).then(pl.lit(""))
    return (
        _concatenate_label_records(label_records)
        .unique()
        .with_columns(pl.col("subject").str.strip_chars().str.normalize("NFC"))
        .filter(~value.is_in(_MISSING_VALUES), pl.col("subject") != "")
        .with_columns(label=normalized_value.replace_strict(_LABEL_BY_VALUE, default=None, return_dtype=pl.Int8))
        .group_by("subject")
        .agg(label.first(), pl.coalesce(invalid_value, conflict_marker).alias(LABEL_ERROR_COLUMN))
        .with_columns(label=pl.when(pl.col(LABEL_ERROR_COLUMN).is_null()).then(label))
    )


def is_label_header(column_names: Sequence[str], options: ReadOptions) -> bool:
    """Return whether `column_names` include a subject column and a label column."""
    return _score_label_header(options, column_names) == 2


def is_truth_file(entry: FileEntry) -> bool:
    """Return whether `entry` has "truth" or "label" in its name, and an id and a label on each line."""
    return _has_label_file_name(entry) and _parse_truth_file(entry) is not None


def read_label_file(entry: FileEntry, options: ReadOptions) -> pl.DataFrame:
    """Return the label records of a truth file or a table."""
    label_records = _parse_truth_file(entry)
    return _read_label_table(entry, options) if label_records is None else label_records


def _read_label_path(path: Path, options: ReadOptions) -> pl.DataFrame:
    if path.is_dir() or is_archive(str(path)):
        return _concatenate_label_records(_read_label_directory(path, options))
    entry = create_file_entry(path)
    if _is_json_mapping(entry):
        mapping = parse_json(read_text(entry), entry.location)
        assert isinstance(mapping, dict)
        return _convert_label_mapping(mapping)
    return read_label_file(entry, options)


def _read_label_directory(path: Path, options: ReadOptions) -> Iterator[pl.DataFrame]:
    """Yield the label records of a directory or archive, from its pos and neg directories and its label files."""
    with open_entries(path) as entries:
        rows = [(parse_subject_from_filename(entry), get_directory_label(entry)) for entry in entries]
        yield pl.DataFrame(rows, _LABEL_RECORD_SCHEMA, orient="row")
        for entry in filter(_has_label_file_name, entries):
            yield read_label_file(entry, options)


def _has_label_file_name(entry: FileEntry) -> bool:
    return entry.suffix in TABLE_SUFFIXES and _LABEL_FILE_NAME.search(entry.name) is not None


def _is_json_mapping(entry: FileEntry) -> bool:
    """Return whether `entry` starts like {"subject12": 1, with a first key that is not a column name."""
    if entry.suffix != ".json":
        return False
    match = _JSON_MAPPING_START.match(read_ascii_head(entry))
    return match is not None and not _score_label_header(ReadOptions(), [match[1]])


def _convert_label_mapping(mapping: _SupportsItems) -> pl.DataFrame:
    subjects = create_text_series("subject", [str(subject) for subject, _ in mapping.items()])
    values = create_text_series("value", [str(value) for _, value in mapping.items()])
    return pl.DataFrame([subjects, values])


def _parse_truth_file(entry: FileEntry) -> pl.DataFrame | None:
    """Return the label records of a headerless file of ids and labels, or None if `entry` has another format."""
    is_other_table_format = entry.suffix in TABLE_SUFFIXES and entry.suffix not in DELIMITED_SUFFIXES
    if is_other_table_format or entry.size > _MAX_TRUTH_FILE_BYTES:
        return None
    rows: list[list[str]] = []
    for line_number, raw_line in enumerate(read_text(entry).splitlines(), 1):
        line = raw_line.strip(" \t,;\x1a\ufeff\xa0")
        has_delimiter = re.search("[,;\t]", line) is not None
        cells = re.split("[,;\t]+", line) if has_delimiter else line.split()
        values = [cell.strip('" ') for cell in cells]
        is_space_separated_header = not has_delimiter and values[1:] == ["label"]
        if not values or line.startswith("#") or is_space_separated_header:
            continue
        if not rows and (len(values) != 2 or values[1].lower() not in _TRUTH_FILE_VALUES):
            return None
        if len(values) != 2:
            raise InputError(
                f"{entry.location}, line {line_number}: expected an id and a label. Write it like 'subject12 1'."
            )
        rows.append(values)
    return pl.DataFrame(rows, _LABEL_RECORD_SCHEMA, orient="row")


def _score_label_header(options: ReadOptions, column_names: Sequence[str]) -> int:
    """Return how many of the subject and label columns are among `column_names`."""
    has_subject = bool(
        find_candidate_columns(column_names, ColumnRole.SUBJECT, options)
        or find_candidate_columns(column_names, ColumnRole.SUBJECT, ReadOptions())
        or _find_id_column(column_names)
    )
    has_label = bool(find_candidate_columns(column_names, ColumnRole.LABEL, options))
    return has_subject + has_label


def _find_id_column(column_names: Sequence[str]) -> str | None:
    return next((name for name in column_names if normalize_column_name(name) == "id"), None)


def _read_label_table(source: TableSource, options: ReadOptions) -> pl.DataFrame:
    table = open_table(source, partial(_score_label_header, options))
    # `options.subject_column` may refer to the table of posts only, so the default names are tried too.
    subject_column = (
        resolve_column(table, ColumnRole.SUBJECT, options)
        or resolve_column(table, ColumnRole.SUBJECT, ReadOptions())
        or _find_id_column(table.column_names)
    )
    if subject_column is None:
        raise build_missing_column_error(table.column_names, ColumnRole.SUBJECT, options, table.location)
    label_column = resolve_column(table, ColumnRole.LABEL, options)
    if label_column is None:
        raise build_missing_column_error(table.column_names, ColumnRole.LABEL, options, table.location)

    frames = []
    for frame in table.read_frames(list(dict.fromkeys([subject_column, label_column]))):
        subjects = cast_to_text(frame[subject_column], table)
        values = cast_to_joined_text(frame[label_column], table)
        frames.append(pl.DataFrame({"subject": subjects, "value": values}).unique())
    is_repeated_header = (pl.col("subject") == subject_column) & (pl.col("value") == label_column)
    return _concatenate_label_records(frames).filter(~is_repeated_header)


def _concatenate_label_records(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([pl.DataFrame(schema=_LABEL_RECORD_SCHEMA), *frames])
