"""Reads the prompts in a ChatGPT data export."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from symptrace.corpus.summary import ReadSummary, SkipReason
from symptrace.readers.context import ReadContext
from symptrace.readers.exports.assistant_chats import (
    CONVERSATIONS_FILE_NAME,
    Turn,
    extract_prompts,
    is_conversations_file,
    iter_conversations,
)
from symptrace.readers.exports.file_names import find_file_root, has_json_signature, reject_private_file
from symptrace.readers.exports.platform import ExportLayout
from symptrace.readers.files.decoding import read_ascii_head
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.records import PostRecord, get_list_items, get_nested_field, get_string_items, get_text_field

PLATFORM_NAME = "ChatGPT"
FORMAT_NAME = "ChatGPT data export"
EXPECTED_FILES = "conversations.json"

_REMEDY = 'Request "Export data" under "Data controls" in ChatGPT\'s settings, and give the whole ZIP file.'
_SIGNATURE = re.compile(r'"mapping"\s*:\s*\{\s*"[^"]*"\s*:\s*\{\s*"(?:id|message|parent|children)"')
_STANDARD_FILE_SIGNATURE = re.compile(r'"mapping"\s*:\s*\{|"(?:current_node|default_model_slug)"\s*:')
"""Less is needed of a conversations.json, which may still be a table of posts."""
_EMPTY_ARRAY = re.compile(r"\A\s*\[\s*\]\s*\Z")
_PRIVATE_FILE_SIGNATURES = {
    "user": r'"chatgpt_plus_user"\s*:',
    "message_feedback|shared_conversations": r'"conversation_id"\s*:',
}
_INNER_ARCHIVE_NAME = re.compile(r"conversations(?:__.*|-\d+)?\.zip", re.IGNORECASE)
_PART_NAME = re.compile(r"(.*?)(?:(?:(?<=-chatgpt)-\d{4}|-part-\d{4})+|\Aconversations-0\d\d)", re.IGNORECASE)
"""Matches <id>-part-0001, the privacy portal's Conversations__<id>-chatgpt-0001, and conversations-000."""
_ROLE_SKIP_REASONS = {
    "assistant": SkipReason.ASSISTANT_TURNS,
    "tool": SkipReason.ASSISTANT_TURNS,
    "system": SkipReason.NOTICES,
    "developer": SkipReason.NOTICES,
}
_HIDDEN_FLAGS = ("is_visually_hidden_from_conversation", "is_user_system_message")


def is_post_file(entry: FileEntry, is_standalone: bool) -> bool:
    """Return whether `entry` holds ChatGPT conversations. See `ExportPlatform`.

    Raises:
        InputError: A standalone file is one of the export's private files.
    """
    if is_conversations_file(entry):
        return has_json_signature(entry, _STANDARD_FILE_SIGNATURE)
    if is_standalone:
        reject_private_file(entry, _PRIVATE_FILE_SIGNATURES, FORMAT_NAME, "Give conversations.json.")
    return is_standalone and _is_renamed_file(entry)


def read_posts(entries: Sequence[FileEntry], subject: str, context: ReadContext) -> Iterator[PostRecord]:
    """Yield the prompts on the current branch of each conversation. See `ExportPlatform`."""
    summary = context.summary
    for index, conversation in enumerate(iter_conversations(entries, "mapping", dict, _REMEDY, summary)):
        template = PostRecord(subject, get_text_field(conversation, "create_time"), "", conversation=str(index))
        turns = _parse_turns(conversation["mapping"], summary)
        yield from extract_prompts(turns, get_text_field(conversation, "current_node"), template, summary)


def _is_renamed_file(entry: FileEntry) -> bool:
    """Also accept an empty conversations.json, so that the account's other files are not read as tables."""
    return has_json_signature(entry, _EMPTY_ARRAY if is_conversations_file(entry) else _SIGNATURE)


def _explain_unreadable(entry: FileEntry) -> str | None:
    if entry.suffix == ".html" and (entry.stem.lower() == "chat" or "chatgpt" in entry.stem.lower()):
        is_export = re.search(r"ChatGPT|var jsonData", read_ascii_head(entry))
        return (
            f"this is an HTML copy of ChatGPT conversations, not conversations.json. {_REMEDY}" if is_export else None
        )
    return None


LAYOUT = ExportLayout(
    find_root=partial(find_file_root, standard_name=CONVERSATIONS_FILE_NAME),
    is_extra_file=is_conversations_file,  # a damaged part lacks the signature, and must not be ignored
    is_renamed_file=_is_renamed_file,
    is_inner_archive=lambda entry: _INNER_ARCHIVE_NAME.fullmatch(entry.name) is not None,
    part_name=_PART_NAME,
    explain_unreadable=_explain_unreadable,
)


def _parse_turns(mapping: dict[str, object], summary: ReadSummary) -> list[Turn]:
    listed_parents = {
        child_id: node_id
        for node_id, node in mapping.items()
        for child_id in get_string_items(get_nested_field(node, "children"))
    }
    turns = []
    for node_id, node in mapping.items():
        message = get_nested_field(node, "message") if isinstance(node, dict) else node
        parent_id = get_text_field(node, "parent") or listed_parents.get(node_id, "")
        content = None if message is None else _parse_content(message, summary)
        turns.append(Turn(node_id, parent_id, get_text_field(message, "create_time"), content))
    return turns


def _parse_content(message: object, summary: ReadSummary) -> str | SkipReason:
    """Return what the person typed or said, or the reason why `message` holds nothing of that."""
    role = get_text_field(get_nested_field(message, "author"), "role")
    if role != "user":
        return _ROLE_SKIP_REASONS.get(role, SkipReason.UNKNOWN_RECORDS)
    content = get_nested_field(message, "content")
    content_type = get_text_field(content, "content_type")
    is_hidden = any(get_nested_field(message, "metadata", flag) for flag in _HIDDEN_FLAGS)
    if is_hidden or content_type == "user_editable_context":  # custom instructions
        return SkipReason.NOTICES
    parts = get_nested_field(content, "parts")
    if parts is None or content_type not in ("text", "multimodal_text", ""):
        return SkipReason.UNKNOWN_RECORDS
    texts = []
    has_media = bool(get_nested_field(message, "metadata", "attachments"))
    for part in get_list_items(parts):
        part_type = get_text_field(part, "content_type")
        if isinstance(part, str):
            texts.append(part)
        elif part_type in ("text", "audio_transcription"):
            texts.append(get_text_field(part, "text"))
        elif part_type.endswith("asset_pointer"):
            has_media = True
        else:
            summary.record_skipped(SkipReason.UNKNOWN_RECORDS)
    text = "\n".join(texts)
    return SkipReason.MEDIA if has_media and not text.strip() else text
