"""Reads the comments, video captions and direct messages in a TikTok export, in JSON or as text files."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import PurePosixPath

from symptrace.corpus.summary import SkipReason
from symptrace.readers.context import ReadContext
from symptrace.readers.exports import tiktok_text
from symptrace.readers.exports.file_names import find_file_root, has_json_signature, normalize_name, parse_names
from symptrace.readers.exports.platform import ExportLayout
from symptrace.readers.exports.tiktok_sections import REMEDY, TikTokSections, add_json_sections
from symptrace.readers.exports.tiktok_text import TextFile
from symptrace.readers.files.decoding import read_ascii_head
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.records import PostRecord
from symptrace.readers.senders import normalize_sender

PLATFORM_NAME = "TikTok"
FORMAT_NAME = "TikTok data export"
EXPECTED_FILES = "user_data_tiktok.json or Comments.txt"

_JSON_FILE_NAME = re.compile(r"user_data(?:_tiktok)?\.json")
_JSON_SIGNATURE = re.compile(
    r'\A\s*\{\s*"(?:(?:your )?activity|ads and data|app settings|comment|direct messages?|income[^"]*|likes and [^"]*'
    r'|location reviews?|post|profile(?: and settings)?|tiktok [^"]*|video)"\s*:\s*\{(?s:.*?)'
    r'"(?:\w+List|ChatHistory|ProfileMap|AdInterestCategories)"\s*:',
    re.IGNORECASE,
)
_PRIVATE_FILE_NAMES = parse_names("login history, watch history, browsing history, like list, searches, search history")
_MEDIA_LINK = re.compile(r"\[https?://\S+\]|https?://[\w.-]*(?:tiktok|tenor|giphy)[\w.-]*/\S+")
_EMPTY_VALUES = ("N/A", "n.v.t.")


def is_post_file(entry: FileEntry, is_standalone: bool) -> bool:
    """Return whether `entry` is the JSON file, or a text file of comments, videos or messages. See `ExportPlatform`."""
    if entry.suffix == ".json":
        stem = entry.stem.lower()
        is_candidate = is_standalone or stem == "user_data"
        return stem == "user_data_tiktok" or (is_candidate and has_json_signature(entry, _JSON_SIGNATURE))
    match tiktok_text.get_file_type(entry):
        case TextFile.COMMENTS | TextFile.POSTS:
            return tiktok_text.starts_with_record(entry)
        case TextFile.MESSAGES:
            return tiktok_text.starts_with_chat(entry)
    if not is_standalone or entry.suffix != ".txt":
        return False
    head = read_ascii_head(entry, 512).lstrip().lower()
    return head.startswith(">>> chat history with") or (tiktok_text.starts_with_record(entry) and "\ncomment:" in head)


def read_posts(entries: Sequence[FileEntry], subject: str, context: ReadContext) -> Iterator[PostRecord]:
    """Yield the comments, the captions and the owner's messages. All times are in UTC. See `ExportPlatform`."""
    sections = TikTokSections()
    for entry in entries:
        add_sections = add_json_sections if entry.suffix == ".json" else tiktok_text.add_text_sections
        add_sections(entry, sections)
    context.summary.record_skipped(SkipReason.UNKNOWN_RECORDS, sections.unknown_count)
    for item in sections.comments:
        yield PostRecord(subject, item.time, _clean_text(item.text), kind="comment")
    for item in sections.captions:
        yield PostRecord(subject, item.time, _clean_text(item.text))
    yield from _iter_own_messages(sections, subject, entries[0].location, context)


def _iter_own_messages(
    sections: TikTokSections, subject: str, location: str, context: ReadContext
) -> Iterator[PostRecord]:
    summary = context.summary
    message_counts = Counter(message.sender for chat in sections.chats for message in chat)
    summary.record_skipped(SkipReason.NOTICES, message_counts.pop("", 0))
    if owner := normalize_sender(_clean_text(sections.owner)):
        own_senders = {sender for sender in message_counts if normalize_sender(sender) == owner}
        own_count = sum(message_counts[sender] for sender in own_senders)
        summary.record_skipped(SkipReason.OTHER_SENDERS, message_counts.total() - own_count)
    else:
        own_senders = context.select_senders(message_counts, location)
    for index, chat in enumerate(sections.chats):
        is_newest_first = bool(chat) and chat[0].time > chat[-1].time
        for time, raw_text, sender in reversed(chat) if is_newest_first else chat:
            if sender not in own_senders:
                continue
            if _MEDIA_LINK.fullmatch(text := _clean_text(raw_text)):
                summary.record_skipped(SkipReason.MEDIA)
            else:
                yield PostRecord(subject, time, text, kind="message", conversation=str(index))


def _clean_text(text: str) -> str:
    text = text.strip()
    return "" if text in _EMPTY_VALUES else text


def _find_root(entry: FileEntry) -> PurePosixPath:
    return find_file_root(entry, _JSON_FILE_NAME) if entry.suffix == ".json" else tiktok_text.find_text_root(entry)


def _is_extra_file(entry: FileEntry) -> bool:
    """Return whether `entry` is the profile, or has the name of a post file and content that must not be ignored."""
    file_type = tiktok_text.get_file_type(entry)
    return file_type is not None and not tiktok_text.is_empty_section(entry)


def _explain_unreadable(entry: FileEntry) -> str | None:
    if entry.suffix not in (".txt", ".html"):
        return None
    is_in_export = any("tiktok" in name.lower() for name in entry.path.parts[-4:])
    if entry.suffix == ".html":
        is_export = is_in_export and entry.stem.lower().startswith("user_data")
        return f"this TikTok export is in HTML. {REMEDY}" if is_export else None
    is_profile = tiktok_text.get_file_type(entry) is TextFile.PROFILE
    is_candidate = is_in_export or normalize_name(entry.stem) in _PRIVATE_FILE_NAMES
    if is_profile or (is_candidate and (tiktok_text.starts_with_record(entry) or tiktok_text.starts_with_chat(entry))):
        return (
            "this file of TikTok's text export is never read, and no file of comments, posts or messages was found "
            f"with it. Give the whole ZIP file. If it has none, or is in an unsupported language: {REMEDY}"
        )
    return None


LAYOUT = ExportLayout(
    is_single_file=lambda entry: entry.suffix == ".json",
    find_root=_find_root,
    get_qualifier=lambda entry: entry.stem if entry.suffix == ".json" else "",
    is_extra_file=_is_extra_file,
    is_renamed_file=partial(has_json_signature, signature=_JSON_SIGNATURE),
    explain_unreadable=_explain_unreadable,
)
