"""Reads a Discord data package, which holds only its owner's messages. Those sent in a server count as posts."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import PurePosixPath

from symptrace.corpus.summary import ReadSummary, SkipReason
from symptrace.exceptions import InputError
from symptrace.readers.context import ReadContext
from symptrace.readers.exports.csv_files import open_export_table
from symptrace.readers.exports.file_names import has_json_signature, normalize_name, parse_names, reject_private_file
from symptrace.readers.exports.platform import ExportLayout
from symptrace.readers.files.decoding import iter_json_records, parse_json, read_ascii_head, read_text
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.records import PostKind, PostRecord, get_nested_field, get_text_field

PLATFORM_NAME = "Discord"
FORMAT_NAME = "Discord data package"
EXPECTED_FILES = "messages.json"

_REMEDY = 'Request the data again with "Messages" selected, and give the whole ZIP file.'
_REQUIRED_FIELDS = {"id", "timestamp", "contents"}
_FIELDS = {*_REQUIRED_FIELDS, "attachments"}
_HEAD_BYTES = 4096
_CHANNEL_DIRECTORY = re.compile(r"c?(\d+)", re.IGNORECASE)
_MESSAGES_NAMES = parse_names(
    "messages, mensajes, mensagens, Nachrichten, messaggi, berichten, wiadomości, meddelanden, meldinger, beskeder,"
    "viestit, zprávy, üzenetek, mesaje, poruke, žinutės, mesajlar, pesan, tin nhắn, сообщения, повідомлення, съобщения,"
    "μηνύματα, संदेश, ข้อความ, メッセージ, 메시지, 消息, 訊息"
)
_PRIVATE_FILE_SIGNATURES = {
    "user": r'"(?:discriminator|global_name)"\s*:',
    "channel|guild": r'\A\s*\{\s*"id"\s*:\s*"\d{15,20}"',
    "index": r'\A\s*\{\s*"\d{15,20}"\s*:\s*(?:"|null)',
    r"events-\d{4}-\d+-of-\d+": r'"event_type"\s*:',
}
_SERVER_CHANNEL_TYPE = re.compile(r"0|2|5|1[01356]|GUILD_(?!PRIVATE)\w+|(?:PUBLIC|ANNOUNCEMENT)_THREAD", re.IGNORECASE)
_PRIVATE_CHANNEL_TYPE = re.compile(r"1|3|12|(?:GROUP_)?DM|(?:GUILD_)?PRIVATE_THREAD", re.IGNORECASE)
_SNOWFLAKE = re.compile(r"[0-9]{15,19}")
_SNOWFLAKE_EPOCH_MILLISECONDS = 1_420_070_400_000
_SNOWFLAKE_TIME_SHIFT = 22
_MULTILINE_QUOTE = re.compile(r"^>>> ", re.MULTILINE)
_REFERENCE = re.compile(r" ?<(?:@[!&]?|#|a?:\w+:|/[\w -]{1,100}:|t:-?)\d+(?::[A-Za-z])?>")
"""A mention of a user, role, channel or command, a custom emoji, or a formatted time."""
_SPOILER = re.compile(r"\|\|([^|]+)\|\|")
_MEDIA_LINK = re.compile(r"https://(?:\w+\.)?(?:tenor|giphy|discordapp)\.(?:com|net)/\S+")


def is_post_file(entry: FileEntry, is_standalone: bool) -> bool:
    """Return whether `entry` holds a channel's messages. See `ExportPlatform`.

    Raises:
        InputError: A standalone file is one of the package's private files.
    """
    if entry.suffix not in (".json", ".csv"):
        return False
    has_standard_name = normalize_name(entry.stem) in _MESSAGES_NAMES
    if has_standard_name and _is_channel_directory(entry.path.parent):
        return True
    if is_standalone:
        reject_private_file(entry, _PRIVATE_FILE_SIGNATURES, FORMAT_NAME, "Give the whole ZIP file.")
    elif entry.suffix == ".csv" and not _CHANNEL_DIRECTORY.fullmatch(entry.path.parent.name):
        return False  # Reddit's messages.csv is private
    return (has_standard_name or is_standalone) and _has_message_fields(entry)


def read_posts(entries: Sequence[FileEntry], subject: str, context: ReadContext) -> Iterator[PostRecord]:
    """Yield the messages of each channel, without quotations and mentions. See `ExportPlatform`."""
    summary = context.summary
    channel_files = {entry.path.parent: entry for entry in entries if _is_channel_file(entry)}
    for entry in entries:
        if _is_channel_file(entry):
            continue
        channel_file = channel_files.get(entry.path.parent)
        kind: PostKind = "post" if channel_file and _is_server_channel(channel_file) else "message"
        conversation = str(entry.path.parent)
        records = []
        for message in _iter_messages(entry, summary):
            if (text := _extract_text(message, summary)) is not None:
                message_id = get_text_field(message, "id")
                time = _get_time(message, entry.location)
                valid_id = message_id if message_id.isdecimal() else None  # a spreadsheet rounds it to 1.2E+18
                records.append(PostRecord(subject, time, text, valid_id, kind=kind, conversation=conversation))
        # The file lists the newest message first. Times may lack fractions of a second, but ids increase.
        yield from sorted(records, key=lambda record: (record.id or "").zfill(20))


def _is_channel_directory(directory: PurePosixPath) -> bool:
    """Return whether the path alone shows a channel. A name such as c01 may also be a subject's directory."""
    match = _CHANNEL_DIRECTORY.fullmatch(directory.name)
    return bool(match and (_SNOWFLAKE.fullmatch(match[1]) or normalize_name(directory.parent.name) in _MESSAGES_NAMES))


def _is_channel_file(entry: FileEntry) -> bool:
    return entry.name.lower() == "channel.json"


def _find_root(entry: FileEntry) -> PurePosixPath:
    """Return the parent of messages/. Other directories are not skipped, since they may be named after people."""
    directory = entry.path.parent
    if not _CHANNEL_DIRECTORY.fullmatch(directory.name):
        return directory
    directory = directory.parent
    return directory.parent if normalize_name(directory.name) in _MESSAGES_NAMES else directory


def _explain_unreadable(entry: FileEntry) -> str | None:
    if entry.name.lower() == "user.json" and entry.path.parent.name.lower() == "account":
        is_package = has_json_signature(entry, re.compile(_PRIVATE_FILE_SIGNATURES["user"]))
        return f"this Discord data package has no messages. {_REMEDY}" if is_package else None
    if entry.suffix == ".html" and "chatlog__" in read_ascii_head(entry):
        return f"this is an HTML copy of a Discord channel, and not Discord's own data package. {_REMEDY}"
    return None


LAYOUT = ExportLayout(find_root=_find_root, is_extra_file=_is_channel_file, explain_unreadable=_explain_unreadable)


def _has_message_fields(entry: FileEntry) -> bool:
    """Return whether the first record has Discord's fields and no others, such as a subject column."""
    head = read_ascii_head(entry, _HEAD_BYTES).lower()
    if "contents" not in head:
        return False
    if entry.suffix == ".json":
        names = set(re.findall(r'"(\w+)"\s*:', head.partition("}")[0]))
        return _REQUIRED_FIELDS <= names <= _FIELDS
    return any(set(re.findall(r"\w+", line)) == _FIELDS for line in head.splitlines())


def _is_server_channel(channel_file: FileEntry) -> bool:
    """Return whether channel.json describes a server's channel. It lacks `guild` if the owner has left the server."""
    channel = parse_json(read_text(channel_file), channel_file.location, remedy=_REMEDY)
    channel_type = get_text_field(channel, "type")
    if get_nested_field(channel, "recipients") or _PRIVATE_CHANNEL_TYPE.fullmatch(channel_type):
        return False
    return bool(get_nested_field(channel, "guild") or _SERVER_CHANNEL_TYPE.fullmatch(channel_type))


def _iter_messages(entry: FileEntry, summary: ReadSummary) -> Iterator[dict[str, object]]:
    """Yield the messages with lower-case field names, and count the records that are not messages.

    Raises:
        InputError: The file has records, and none of them is a message.
    """
    record_count = 0
    unknown_count = 0
    for record in iter_json_records(entry, _REMEDY) if entry.suffix == ".json" else _iter_csv_records(entry):
        record_count += 1
        message = {name.lower(): value for name, value in record.items()} if isinstance(record, dict) else {}
        if isinstance(message.get("contents", False), str | None):
            yield message
        else:
            unknown_count += 1
    if unknown_count and unknown_count == record_count:
        raise _build_layout_error(entry)
    summary.record_skipped(SkipReason.UNKNOWN_RECORDS, unknown_count)


def _iter_csv_records(entry: FileEntry) -> Iterator[object]:
    table = open_export_table(entry, lambda names: len(_FIELDS.intersection(map(normalize_name, names))), _REMEDY)
    column_names = [name for name in table.column_names if name.lower() in _FIELDS]
    if "contents" not in map(str.lower, column_names):
        raise _build_layout_error(entry)
    for frame in table.read_frames(column_names):
        yield from (row for row in frame.select(column_names).iter_rows(named=True) if any(row.values()))


def _build_layout_error(entry: FileEntry) -> InputError:
    return InputError(
        f"{entry.location}: expected Discord messages with ID, Timestamp and Contents, but the layout is unknown. "
        f"{_REMEDY}"
    )


def _extract_text(message: dict[str, object], summary: ReadSummary) -> str | None:
    """Return the owner's words, or None if the message is only media or only a quotation."""
    contents = get_text_field(message, "contents").strip()
    if _MEDIA_LINK.fullmatch(contents) or (not contents and message.get("attachments")):
        summary.record_skipped(SkipReason.MEDIA)
        return None
    text, *trailing_quotes = _MULTILINE_QUOTE.split(contents, 1)
    summary.record_skipped(SkipReason.QUOTATIONS, len(trailing_quotes))
    if contents and not text.strip():
        return None
    return _SPOILER.sub(r"\1", _REFERENCE.sub("", text)).strip()


def _get_time(message: dict[str, object], location: str) -> str:
    """Return `Timestamp`, which is in UTC if it has no offset, or else the time that the message's id encodes.

    Raises:
        InputError: `Timestamp` is not an ISO 8601 time, and `ID` is not a snowflake.
    """
    timestamp = get_text_field(message, "timestamp").strip()
    try:
        datetime.fromisoformat(timestamp)
    except ValueError:
        if _SNOWFLAKE.fullmatch(message_id := get_text_field(message, "id")):
            return str((int(message_id) >> _SNOWFLAKE_TIME_SHIFT) + _SNOWFLAKE_EPOCH_MILLISECONDS)
        if timestamp:
            raise InputError(
                f"{location}: expected a Timestamp like 2024-03-09 21:14:05, but found {timestamp[:40]!r}. "
                "Give the file as Discord wrote it, without saving it in a spreadsheet."
            ) from None
    return timestamp
