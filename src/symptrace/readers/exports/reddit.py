"""Reads a Reddit data request. Its `ip` column is never read, and its messages only with `include_messages`."""

import re
from collections.abc import Iterator, Sequence

from symptrace.corpus.options import ReadOptions
from symptrace.exceptions import InputError
from symptrace.readers.context import ReadContext
from symptrace.readers.exports.platform import ExportLayout
from symptrace.readers.exports.reddit_messages import is_message_file, read_messages
from symptrace.readers.files.decoding import read_ascii_head
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.records import PostKind, PostRecord, is_removal_placeholder
from symptrace.readers.table_times import create_date_order_resolver
from symptrace.readers.tables.columns import ColumnRole, find_candidate_columns, normalize_column_name
from symptrace.readers.tables.dispatch import open_table
from symptrace.readers.tables.table import ROW_NUMBER_COLUMN, Table
from symptrace.readers.times import parse_times

PLATFORM_NAME = "Reddit"
FORMAT_NAME = "Reddit data request"
EXPECTED_FILES = "posts.csv or comments.csv"

ID_PREFIXES: dict[PostKind, str] = {"post": "t3_", "comment": "t1_"}
"""Reddit's type prefixes. Without them, a post and a comment can have the same id."""

_POST_COLUMNS = {"id", "permalink", "date", "subreddit", "body"}
_NON_POST_COLUMNS = {
    "private messages": [{"permalink", "from", "to"}, {"channelurl", "message"}],
    "unpublished drafts": [{"body", "kind", "ispubliclink"}, {"body", "kind", "sendreplies", "contentcategory"}],
    "scheduled posts": [{"scheduledpostid", "body"}],
    "votes": [{"id", "permalink", "direction"}],
}
"""Column sets that identify the request's other files, several of which resemble a table of posts."""
_STANDARD_FILE_NAME = re.compile(r"(posts|comments)([ _-]*\(?\d+\)?)?\.csv")
_QUALIFIED_FILE_NAME = re.compile(r"(.*?)(?<![a-z])(?:posts|comments)(?![a-z])(?:[ _-]*\d+)?(.*)\.csv", re.IGNORECASE)
_NON_POST_QUALIFIERS = ("hidden", "saved", "scheduled")  # as in the request's saved_posts.csv
_HEADER_SIGNATURE = re.compile(r"permalink|channel.?url|is.?public.?link|send.?replies|scheduled.?post", re.IGNORECASE)
_HEADER_BYTES = 4096


def is_post_file(entry: FileEntry, is_standalone: bool) -> bool:
    """Return whether `entry` is a posts.csv or comments.csv. See `ExportPlatform`.

    The header is checked too, because a Google Takeout also has a comments.csv.

    Raises:
        InputError: A standalone file is one of the request's private files.
    """
    if entry.suffix != ".csv" or not (is_standalone or _STANDARD_FILE_NAME.fullmatch(entry.name)):
        return False
    if not _HEADER_SIGNATURE.search(read_ascii_head(entry, _HEADER_BYTES)):
        return False
    column_names = _open_export_table(entry).column_names
    if is_standalone and (contents := _identify_non_post_file(column_names)):
        raise InputError(
            f"{entry.location}: this file of a Reddit data request holds {contents}, which are never read "
            "as posts. Give the whole archive, or posts.csv and comments.csv."
        )
    return _is_post_header(column_names)


def read_posts(entries: Sequence[FileEntry], subject: str, context: ReadContext) -> Iterator[PostRecord]:
    """Yield the posts and comments that their author has not deleted, then the messages. See `ExportPlatform`."""
    message_entries = list(filter(is_message_file, entries[1:]))  # the first is a post file, whatever its name
    for entry in entries:
        if entry not in message_entries:
            yield from _read_table_posts(_open_export_table(entry), subject, context)
    yield from read_messages(message_entries, subject, context)


def is_renamed_post_file(entry: FileEntry) -> bool:
    """Return whether `entry` is a posts.csv or comments.csv with a qualifier in its name."""
    if get_name_qualifier(entry) in ("", *_NON_POST_QUALIFIERS):
        return False
    has_permalink = "permalink" in read_ascii_head(entry, _HEADER_BYTES).lower()
    return has_permalink and _is_post_header(_open_export_table(entry).column_names)


def get_name_qualifier(entry: FileEntry) -> str:
    """Return the words added to a standard file name: "ann" for ann_posts.csv, and "1" for posts (1).csv."""
    match = _QUALIFIED_FILE_NAME.fullmatch(entry.name)
    if not match:
        return ""
    prefix, suffix = match.groups()
    return " ".join(re.findall(r"[^\W_]+", f"{prefix} {suffix}"))


LAYOUT = ExportLayout(get_qualifier=get_name_qualifier, is_message_file=is_message_file)


def is_private_table(table: Table) -> bool:
    """Return whether `table` is a request's file of messages, drafts, scheduled posts or votes."""
    return _identify_non_post_file(table.column_names) is not None


def strip_removal_placeholders(title: str, text: str) -> tuple[str, str] | None:
    """Return `title` and `text` with placeholders cleared, or None if the author deleted the post or none is left."""
    placeholders = [value for value in (title, text) if is_removal_placeholder(value)]
    if not placeholders:
        return title, text
    if any(re.match(r"\W*deleted", placeholder, re.IGNORECASE) for placeholder in placeholders):
        return None
    title = "" if title in placeholders else title
    text = "" if text in placeholders else text
    return (title, text) if (title + text).strip() else None


def _read_table_posts(table: Table, subject: str, context: ReadContext) -> Iterator[PostRecord]:
    column_by_key = {normalize_column_name(name): name for name in table.column_names}
    kind: PostKind = "post" if "title" in column_by_key else "comment"
    column_names = [column_by_key[key] for key in ("id", "date", "body", "title") if key in column_by_key]
    resolve_date_order = create_date_order_resolver(table, column_by_key["date"], context.options)
    for frame in table.read_frames(column_names):
        locate_row = table.create_row_locator(frame[ROW_NUMBER_COLUMN])
        times = parse_times(frame[column_by_key["date"]], locate_row, resolve_date_order).dt.to_string("%+")
        titles = frame[column_by_key["title"]] if kind == "post" else [""] * frame.height
        rows = zip(frame[column_by_key["id"]], times, titles, frame[column_by_key["body"]], strict=True)
        for post_id, time, raw_title, raw_text in rows:
            content = strip_removal_placeholders(raw_title, raw_text)
            if content is None:
                context.summary.record_skipped("removed posts")
            elif post_id or raw_text:
                title, text = content
                prefixed_id = ID_PREFIXES[kind] + post_id if post_id else None
                yield PostRecord(subject, time, text, id=prefixed_id, title=title, kind=kind)


def _open_export_table(entry: FileEntry) -> Table:
    return open_table(entry, lambda names: len(_POST_COLUMNS & set(map(normalize_column_name, names))))


def _is_post_header(column_names: Sequence[str]) -> bool:
    has_post_columns = set(map(normalize_column_name, column_names)) >= _POST_COLUMNS
    return has_post_columns and not find_candidate_columns(column_names, ColumnRole.SUBJECT, ReadOptions())


def _identify_non_post_file(column_names: Sequence[str]) -> str | None:
    """Return the key of `_NON_POST_COLUMNS` that matches `column_names`, or None."""
    normalized_names = set(map(normalize_column_name, column_names))
    for contents, column_sets in _NON_POST_COLUMNS.items():
        if any(normalized_names >= column_set for column_set in column_sets):
            return contents
    return None
