"""Reads the YouTube comments in a Google Takeout. Its directory, file and column names are all translated."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

import polars as pl

from symptrace.corpus.options import ReadOptions
from symptrace.corpus.summary import SkipReason
from symptrace.exceptions import InputError
from symptrace.readers.context import ReadContext
from symptrace.readers.exports.csv_files import open_export_table
from symptrace.readers.exports.file_names import COMMENTS_NAMES, normalize_name
from symptrace.readers.exports.platform import ExportLayout
from symptrace.readers.files.decoding import parse_json, read_ascii_head
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.records import get_list_items, get_nested_field, get_text_field
from symptrace.readers.table_times import create_date_order_resolver
from symptrace.readers.tables.columns import ColumnRole, find_candidate_columns
from symptrace.readers.tables.table import ROW_NUMBER_COLUMN, Table, create_text_series, read_sample
from symptrace.readers.times import parse_times

PLATFORM_NAME = "YouTube"
FORMAT_NAME = "YouTube comments"
EXPECTED_FILES = "comments.csv"

_REMEDY = 'Request a new Google Takeout of "YouTube and YouTube Music" with "comments" selected.'
_HEAD_BYTES = 16_384
_SIGNATURE = re.compile(r'(?i:comment.create.timestamp)|\bUC[\w-]*.{0,500}?"\{""(?:text|takeoutSegments)"":')
"""The English header, or a row with a channel id and a text in JSON."""
_PRODUCT_DIRECTORY = re.compile(r"youtube[^/]{1,12}youtube\smusic", re.IGNORECASE)
_PART_NAME = re.compile(r"(takeout-\d{8}T\d{6}Z)(?:-\d+)+", re.IGNORECASE)
_JSON_TEXT = r'^\{\s*"\w+"\s*:'
_ISO_TIME = r"^\d{4}-\d\d-\d\d[T ]\d\d:"
_COMMENT_ID = r"^Ug[\w.-]+$"
_ID_WORD = re.compile(r"(?<![^\W_])ID(?![^\W_])", re.IGNORECASE)
_TEXT_COLUMN = re.compile(r"te(?:x|ks)t|testo")
_TIME_COLUMN = re.compile(r"timestamp|zeitstempel|tijdstempel|marcadetiempo|fecha|horodatage|datahora")


def is_post_file(entry: FileEntry, is_standalone: bool) -> bool:
    """Return whether `entry` is a comments.csv of YouTube, and not of Reddit or Blogger. See `ExportPlatform`."""
    if entry.suffix != ".csv":
        return False
    has_standard_name = _has_comments_name(entry)
    if has_standard_name and _is_in_takeout(entry):
        return True
    return (has_standard_name or is_standalone) and _has_signature(entry)


def read_posts(entries: Sequence[FileEntry], subject: str, context: ReadContext) -> Iterator[pl.DataFrame]:
    """Yield the comments, without the names of the channels that they mention. See `ExportPlatform`."""
    for entry in entries:
        table = _open_comments_table(entry)
        sample = read_sample(table, [name for name in table.column_names if name])
        text_column = _find_column(sample, _JSON_TEXT, _TEXT_COLUMN)
        time_column = _find_column(sample, _ISO_TIME, _TIME_COLUMN)
        if not text_column or not time_column:
            if sample.is_empty():
                continue
            raise InputError(
                f"{entry.location}: expected YouTube's columns Comment Create Timestamp and Comment Text, but the "
                f"layout is unknown. {_REMEDY}"
            )
        id_column = _find_id_column(sample)
        resolve_date_order = create_date_order_resolver(table, time_column, context.options)
        for frame in table.read_frames([name for name in {text_column, time_column, id_column} if name]):
            frame = frame.filter((frame[text_column] != "") | (frame[time_column] != ""))
            texts = create_text_series("text", [_parse_text(cell) for cell in frame[text_column]])
            context.summary.record_skipped(SkipReason.UNKNOWN_RECORDS, texts.null_count())
            times = parse_times(
                frame[time_column], table.create_row_locator(frame[ROW_NUMBER_COLUMN]), resolve_date_order
            )
            ids = frame[id_column].str.strip_chars().replace("", None) if id_column else None
            comments = pl.DataFrame({"time": times, "text": texts}).with_columns(id=ids)
            yield comments.drop_nulls("text").with_columns(subject=pl.lit(subject), kind=pl.lit("comment"))


def _has_comments_name(entry: FileEntry) -> bool:
    return normalize_name(entry.stem).rstrip("0123456789") in COMMENTS_NAMES


def _is_in_takeout(entry: FileEntry) -> bool:
    return _PRODUCT_DIRECTORY.search(str(entry.path)) is not None


def _has_signature(entry: FileEntry) -> bool:
    """Return whether the contents are YouTube's. A table with a subject column holds several people's comments."""
    if not _SIGNATURE.search(read_ascii_head(entry, _HEAD_BYTES)):
        return False
    return not find_candidate_columns(_open_comments_table(entry).column_names, ColumnRole.SUBJECT, ReadOptions())


def _is_renamed_file(entry: FileEntry) -> bool:
    """Return whether `entry` holds comments in a language whose file name is not known. Live chats look the same."""
    is_candidate = entry.suffix == ".csv" and _is_in_takeout(entry) and "chat" not in entry.stem.lower()
    return is_candidate and _has_signature(entry)


def _find_root(entry: FileEntry) -> PurePosixPath:
    """Return the directory above comments/ and YouTube's directory or, in a numbered part of a Takeout, that part."""
    root = entry.path.parent
    if normalize_name(root.name) in {*COMMENTS_NAMES, normalize_name(entry.stem).rstrip("0123456789")}:
        root = root.parent
    if _PRODUCT_DIRECTORY.fullmatch(root.name):
        root = root.parent
    is_in_part = root.name.lower() == "takeout" and _PART_NAME.match(root.parent.name)
    return root.parent if is_in_part else root


def _explain_unreadable(entry: FileEntry) -> str | None:
    if entry.suffix == ".html" and entry.stem.lower() == "my-comments":
        return f"these YouTube comments are in HTML, as older Takeouts have them. {_REMEDY}"
    if _is_in_takeout(entry):
        return f"this Takeout has no comments.csv. Its other files, and comments in HTML, are never read. {_REMEDY}"
    return None


LAYOUT = ExportLayout(
    find_root=_find_root,
    is_renamed_file=_is_renamed_file,
    part_name=_PART_NAME,
    explain_unreadable=_explain_unreadable,
)


def _open_comments_table(entry: FileEntry) -> Table:
    return open_export_table(entry, lambda names: len(list(filter(_ID_WORD.search, names))), _REMEDY)


def _find_column(sample: pl.DataFrame, value_pattern: str, name_pattern: re.Pattern[str]) -> str | None:
    """Return the column in which most values match `value_pattern`, or else the first that `name_pattern` names."""
    for column in sample:
        if 2 * column.str.contains(value_pattern).sum() > sample.height:
            return column.name
    return next((name for name in sample.columns if name_pattern.search(normalize_name(name))), None)


def _find_id_column(sample: pl.DataFrame) -> str | None:
    """Return the column of comment ids. That of the parent comments' ids has blanks or repeated values."""
    for column in sample:
        if normalize_name(column.name) == "commentid":
            return column.name
    id_columns = (column for column in sample if column.str.contains(_COMMENT_ID).sum() == sample.height)
    return next((column.name for column in id_columns if column.is_unique().all()), None)


def _parse_text(cell: str) -> str | None:
    """Return the text of a cell of JSON segments, or None if its shape is unknown. Plain text is returned as it is."""
    cell = cell.strip()
    if not re.match(_JSON_TEXT, cell):
        return cell
    try:
        items = get_list_items(parse_json(f"[{cell}]", location=""))
    except InputError:
        return None
    segments = [
        segment for item in items for segment in get_list_items(get_nested_field(item, "takeoutSegments") or item)
    ]
    if not any(isinstance(segment, dict) and segment.keys() & {"text", "emoji"} for segment in segments):
        return None
    own_segments = (segment for segment in segments if isinstance(segment, dict) and "mention" not in segment)
    return "".join(get_text_field(segment, "text") for segment in own_segments).strip()
