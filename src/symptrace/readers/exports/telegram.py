"""Reads Telegram Desktop's export of a whole account or of one chat. Everything in it is a private message."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import PurePosixPath

import polars as pl

from symptrace.corpus.summary import SkipReason
from symptrace.exceptions import InputError, Parameter
from symptrace.readers.context import ReadContext
from symptrace.readers.exports.platform import ExportLayout
from symptrace.readers.exports.telegram_chats import REMEDY, ResultFile, SenderIndex
from symptrace.readers.files.decoding import read_ascii_head
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.records import PostRecord, build_posts_frame, get_list_items, get_text_field
from symptrace.readers.senders import normalize_sender

PLATFORM_NAME = "Telegram"
FORMAT_NAME = "Telegram export"
EXPECTED_FILES = "result.json"

_RESULT_FILE_NAME = re.compile(r"result(?: ?\(\d+\))?\.json", re.IGNORECASE)
_HTML_FILE_NAME = re.compile(r"(?:export_results|messages\d*)\.html", re.IGNORECASE)
_EXPORT_DIRECTORY_NAME = re.compile(r"(?:Chat|Data)Export_\d", re.IGNORECASE)
_ABOUT_SIGNATURE = re.compile(r'\s*\{\s*"about"\s*:\s*"[^"]*Telegram')
_ACCOUNT_SIGNATURE = re.compile(r'"personal_information"\s*:\s*\{\s*"user_id"|"chats"\s*:\s*\{\s*"(?:about|list)"')
_CHAT_SIGNATURE = re.compile(
    r'"type"\s*:\s*"(?:(?:personal|bot)_chat|saved_messages|(?:private|public)_(?:(?:super)?group|channel))"'
    r'|"(?:from|actor)_id"\s*:\s*"(?:user|channel|chat)\d'
)
_MESSAGE_LIST = re.compile(r'"messages"\s*:\s*\[')
_QUOTATION_TYPES = ("blockquote", "code", "pre")
_BOT_SKIP_REASON = "messages that a bot composed"
_BATCH_SIZE = 100_000


def _explain_unreadable(entry: FileEntry) -> str | None:
    if not _HTML_FILE_NAME.fullmatch(entry.name):
        return None
    if _EXPORT_DIRECTORY_NAME.match(entry.path.parent.name) or "Exported Data" in read_ascii_head(entry):
        return f"this Telegram export is in HTML format, which cannot be read. {REMEDY}"
    return None


def _has_export_contents(entry: FileEntry) -> bool:
    if entry.suffix != ".json":
        return False
    head = read_ascii_head(entry)
    if not head.lstrip().startswith("{"):
        return False
    if _RESULT_FILE_NAME.fullmatch(entry.name) and _ABOUT_SIGNATURE.match(head):
        return True
    return bool(_ACCOUNT_SIGNATURE.search(head) or (_MESSAGE_LIST.search(head) and _CHAT_SIGNATURE.search(head)))


def _find_root(entry: FileEntry) -> PurePosixPath:
    """Return the directory of `entry`. Renamed accounts, such as ann.json and bob.json, are separate exports."""
    is_account = not _RESULT_FILE_NAME.fullmatch(entry.name) and _ACCOUNT_SIGNATURE.search(read_ascii_head(entry))
    return entry.path if is_account else entry.path.parent


LAYOUT = ExportLayout(
    find_root=_find_root,
    is_renamed_file=_has_export_contents,
    part_name=re.compile(r"()ChatExport_[\d_-]+(?: ?\(\d+\))?", re.IGNORECASE),
    explain_unreadable=_explain_unreadable,
)


def is_post_file(entry: FileEntry, is_standalone: bool) -> bool:
    """Return whether `entry` is Telegram's result.json. See `ExportPlatform`."""
    if not _RESULT_FILE_NAME.fullmatch(entry.name):
        return is_standalone and _has_export_contents(entry)
    return _EXPORT_DIRECTORY_NAME.match(entry.path.parent.name) is not None or _has_export_contents(entry)


def read_posts(entries: Sequence[FileEntry], subject: str, context: ReadContext) -> Iterator[pl.DataFrame]:
    """Yield the owner's messages, without forwards and quotations. See `ExportPlatform`."""
    owner_ids, is_selected_by_name = _select_owner_ids(entries, context)
    for entry in entries:
        skipped_counts: Counter[str] = Counter()
        for records in batched(
            _iter_own_messages(entry, owner_ids, subject, skipped_counts), _BATCH_SIZE, strict=False
        ):
            # Exports before 2022 have no Unix time, only the local time of the exporting computer.
            yield build_posts_frame(records, entry.location, context.source_timezone)
        if is_selected_by_name:
            del skipped_counts[SkipReason.OTHER_SENDERS]  # `select_senders` has counted them
        for reason, count in skipped_counts.items():
            context.summary.record_skipped(reason, count)


def _select_owner_ids(entries: Sequence[FileEntry], context: ReadContext) -> tuple[set[str], bool]:
    """Return the participant's values of `from_id`, and whether `sender` selected them.

    `sender` overrides the owner of a single chat, which the participant's contact may have exported.
    """
    index = SenderIndex()
    for entry in entries:
        index.add_file(entry)
    owner_ids = index.get_owner_ids()
    if index.owners and not owner_ids and not index.message_counts:
        raise InputError(f"{entries[0].location}: the exports here are of different accounts. Give one at a time.")

    name_counts = Counter(name for _, name in index.message_counts)
    ids_by_label = {}
    message_counts = {}
    for (sender_id, name), count in index.message_counts.items():
        label = name if name and name_counts[name] == 1 else f"{name or 'Deleted Account'} ({sender_id})"
        ids_by_label[label] = sender_id
        message_counts[label] = count
    sender_keys = set(map(normalize_sender, context.options.sender or ()))
    if owner_ids and sender_keys.isdisjoint(map(normalize_sender, ids_by_label)):
        return owner_ids, False
    location = entries[0].location
    selected_ids = {ids_by_label[label] for label in context.select_senders(message_counts, location)}
    if owner_ids and owner_ids.isdisjoint(selected_ids):
        context.summary.add_warning(
            t"{location}: {Parameter('sender')} names someone other than the account that exported this chat. "
            t"Check that this sender is the participant."
        )
    return selected_ids, True


def _iter_own_messages(
    entry: FileEntry, owner_ids: set[str], subject: str, skipped_counts: Counter[str]
) -> Iterator[PostRecord]:
    """Yield the messages of `owner_ids` that have text of their own, and count the others in `skipped_counts`."""
    message_count = 0
    for chat, message in ResultFile(entry).iter_messages():
        message_count += 1
        if not isinstance(message, dict):
            skipped_counts[SkipReason.UNKNOWN_RECORDS] += 1
            continue
        if reason := _get_skip_reason(message, owner_ids):
            skipped_counts[reason] += 1
            continue
        text, quotation_count = _join_text_parts(message["text"])
        skipped_counts[SkipReason.QUOTATIONS] += quotation_count
        if text:
            time = get_text_field(message, "date_unixtime", "date")
            yield PostRecord(
                subject,
                time,
                text,
                id=f"{get_text_field(message, 'id')}-{time}",  # each supergroup numbers its messages from 1
                kind="message",
                conversation=chat.chat_id or f"chat {chat.index}",
            )
        elif not quotation_count:
            skipped_counts[SkipReason.MEDIA] += 1
    if message_count and skipped_counts[SkipReason.UNKNOWN_RECORDS] == message_count:
        raise InputError(f"{entry.location}: the messages of this Telegram export have an unknown layout. {REMEDY}")


def _get_skip_reason(message: dict[str, object], owner_ids: set[str]) -> str | None:
    message_type = message.get("type")
    if message_type == "service":
        return SkipReason.NOTICES
    sender_id = message.get("from_id")
    if message_type != "message" or not sender_id or not isinstance(sender_id, str):
        return SkipReason.UNKNOWN_RECORDS
    if sender_id not in owner_ids:
        return SkipReason.OTHER_SENDERS
    if "forwarded_from" in message or "saved_from" in message:  # the value is null for a deleted account
        return SkipReason.FORWARDS
    if "via_bot" in message:
        return _BOT_SKIP_REASON
    return None if isinstance(message.get("text"), str | list) else SkipReason.UNKNOWN_RECORDS


def _join_text_parts(parts: object) -> tuple[str, int]:
    """Return a message's text without its quotations and code, and the number of parts that were removed."""
    if isinstance(parts, str):
        return parts.strip(), 0
    texts: list[str] = []
    quotation_count = 0
    needs_separator = False
    for part in get_list_items(parts):
        if get_text_field(part, "type") in _QUOTATION_TYPES:
            quotation_count += 1
            needs_separator = bool(texts) and not texts[-1][-1].isspace()
        elif text := part if isinstance(part, str) else get_text_field(part, "text"):
            texts.append(f"\n{text}" if needs_separator and not text[0].isspace() else text)
            needs_separator = False
    return "".join(texts).strip(), quotation_count
