"""Reads the private messages and chats of a Reddit data request."""

import re
from collections.abc import Iterator, Sequence

from symptrace.corpus.summary import SkipReason
from symptrace.exceptions import InputError
from symptrace.readers.context import ReadContext
from symptrace.readers.exports.account_messages import SentMessage, select_own_messages
from symptrace.readers.exports.csv_files import open_export_table
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.records import PostRecord, is_removal_placeholder
from symptrace.readers.table_times import create_date_order_resolver
from symptrace.readers.tables.columns import normalize_column_name
from symptrace.readers.tables.table import ROW_NUMBER_COLUMN, Table
from symptrace.readers.times import parse_times

_REMEDY = "Request the data again at reddit.com/settings/data-request, and give the whole ZIP file."
_ACCOUNT_FILE_NAME = "statistics.csv"
_MESSAGE_FILE_NAME = re.compile(r"(?:messages(?:_archive)?|chat_history)(?:_\d+)?\.csv")
_MESSAGE_COLUMNS = ("id", "date", "from", "body", "threadid")
_CHAT_COLUMNS = ("messageid", "createdat", "username", "message", "channelurl")
"""The normalized names of the id, time, sender, text and conversation. A subject line is often the other person's."""


def is_message_file(entry: FileEntry) -> bool:
    """Return whether `entry` is named like a file that holds private messages, or that names their owner."""
    return entry.name == _ACCOUNT_FILE_NAME or _MESSAGE_FILE_NAME.fullmatch(entry.name) is not None


def read_messages(entries: Sequence[FileEntry], subject: str, context: ReadContext) -> list[PostRecord]:
    """Return the owner's messages in `entries`, which `is_message_file` accepts."""
    message_entries = [entry for entry in entries if entry.name != _ACCOUNT_FILE_NAME]
    if not message_entries:
        return []
    owner = next((_read_account_name(entry) for entry in entries if entry.name == _ACCOUNT_FILE_NAME), "")
    messages = (message for entry in message_entries for message in _iter_messages(entry, subject, context))
    return select_own_messages(messages, owner, message_entries, context)


def _open_table(entry: FileEntry, keys: Sequence[str]) -> tuple[Table, list[str]]:
    """Return the table, and its columns for the normalized names `keys`, or no columns if it lacks one."""
    table = open_export_table(entry, lambda names: len(set(keys) & set(map(normalize_column_name, names))), _REMEDY)
    column_by_key = {normalize_column_name(name): name for name in table.column_names}
    return table, [column_by_key[key] for key in keys] if column_by_key.keys() >= set(keys) else []


def _read_account_name(entry: FileEntry) -> str:
    table, column_names = _open_table(entry, ("statistic", "value"))
    frames = table.read_frames(column_names) if column_names else ()
    rows = (row for frame in frames for row in frame.select(column_names).iter_rows())
    return next((value for name, value in rows if normalize_column_name(name) == "accountname"), "")


def _iter_messages(entry: FileEntry, subject: str, context: ReadContext) -> Iterator[SentMessage]:
    table, column_names = _open_table(entry, _CHAT_COLUMNS if entry.name.startswith("chat") else _MESSAGE_COLUMNS)
    if not column_names:
        raise InputError(f"{entry.location}: expected Reddit messages, but the layout is unknown. {_REMEDY}")
    time_column = column_names[1]
    resolve_date_order = create_date_order_resolver(table, time_column, context.options)
    for frame in table.read_frames(column_names):
        times = parse_times(frame[time_column], table.create_row_locator(frame[ROW_NUMBER_COLUMN]), resolve_date_order)
        rows = frame.with_columns(times.dt.to_string("%+").fill_null("").alias(time_column)).select(column_names)
        for message_id, time, sender, text, conversation in rows.iter_rows():
            if is_removal_placeholder(text):
                context.summary.record_skipped(SkipReason.DELETED)
            elif sender or text:
                # The first message of a thread has no thread id.
                thread = conversation.removeprefix("t4_") or message_id
                record = PostRecord(subject, time, text, id=message_id, kind="message", conversation=thread)
                yield re.sub("^/?u/", "", sender), record
