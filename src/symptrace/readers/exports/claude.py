"""Reads the prompts in a Claude data export."""

import re
from collections import Counter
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
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.records import PostRecord, get_list_items, get_nested_field, get_text_field

PLATFORM_NAME = "Claude"
FORMAT_NAME = "Claude data export"
EXPECTED_FILES = "conversations.json"

_REMEDY = 'Request "Export data" under "Privacy" in Claude\'s settings, and give the ZIP file with the conversations.'
_SIGNATURE = re.compile(r'"chat_messages"\s*:\s*\[\s*\{\s*"(?:uuid|sender|attachments)"')
_STANDARD_FILE_SIGNATURE = re.compile(r'"chat_messages"\s*:|"account"\s*:\s*\{\s*"uuid"')
"""Less is needed of a conversations.json, which may still be a table of posts."""
_MANIFEST_SIGNATURE = re.compile(r'"export_url"\s*:')
_PRIVATE_FILE_SIGNATURES = {
    "users": r'"verified_phone_number"\s*:',
    "projects": r'"(?:is_starter_project|prompt_template)"\s*:',
    "memories": r'"conversations_memory"\s*:',
}
_OTHER_CATEGORIES = "projects|memories|light_metadata|frames|feedback|design_chats|claude_code_cloud"
_OTHER_CATEGORY_ARCHIVE = re.compile(rf"/(?:{_OTHER_CATEGORIES})-0\d\d\.zip/", re.IGNORECASE)
_PART_NAME = re.compile(
    rf"((?:data-.+(?=-batch))?)(?:(?:conversations|{_OTHER_CATEGORIES})-0\d\d|-batch-\d{{4}})", re.IGNORECASE
)
"""Matches data-<id>-batch-0000, and conversations-000 with the other categories that are downloaded beside it."""
_MEDIA_BLOCK_TYPES = ("image", "document")
_INJECTED_BLOCK_TYPES = ("injected_prompt_block", "token_budget", "tool_result")


def is_post_file(entry: FileEntry, is_standalone: bool) -> bool:
    """Return whether `entry` holds Claude conversations. See `ExportPlatform`.

    Raises:
        InputError: A standalone file is one of the export's private files.
    """
    if is_conversations_file(entry):
        return has_json_signature(entry, _STANDARD_FILE_SIGNATURE)
    if is_standalone:
        reject_private_file(entry, _PRIVATE_FILE_SIGNATURES, FORMAT_NAME, "Give conversations.json.")
    return is_standalone and has_json_signature(entry, _SIGNATURE)


def read_posts(entries: Sequence[FileEntry], subject: str, context: ReadContext) -> Iterator[PostRecord]:
    """Yield the prompts on the current branch of each conversation. See `ExportPlatform`.

    An organization's export holds several accounts. `sender` must then name the id of one.
    """
    summary = context.summary
    prompts: list[tuple[str, PostRecord]] = []
    for index, conversation in enumerate(iter_conversations(entries, "chat_messages", list, _REMEDY, summary)):
        template = PostRecord(subject, get_text_field(conversation, "created_at"), "", conversation=str(index))
        turns = [_parse_turn(message, summary) for message in conversation["chat_messages"]]
        current_id = get_text_field(conversation, "current_leaf_message_uuid")
        account_id = get_text_field(conversation.get("account"), "uuid")
        prompts += [(account_id, record) for record in extract_prompts(turns, current_id, template, summary)]
    prompt_counts = Counter(account_id for account_id, _ in prompts)
    own_account_ids = set(prompt_counts)
    if len(own_account_ids - {""}) > 1:
        own_account_ids = context.select_senders(prompt_counts, entries[0].location)
    yield from (record for account_id, record in prompts if account_id in own_account_ids)


def _explain_unreadable(entry: FileEntry) -> str | None:
    if entry.name.lower().startswith("manifest") and has_json_signature(entry, _MANIFEST_SIGNATURE):
        return "this only lists the files of a Claude export. Download conversations-000.zip from its link."
    if entry.archive and _OTHER_CATEGORY_ARCHIVE.search(str(entry.path)):
        return "this part of a Claude export holds no conversations. Give conversations-000.zip."
    return None


LAYOUT = ExportLayout(
    find_root=partial(find_file_root, standard_name=CONVERSATIONS_FILE_NAME),
    is_extra_file=is_conversations_file,  # a damaged part lacks the signature, and must not be ignored
    is_renamed_file=partial(has_json_signature, signature=_SIGNATURE),
    part_name=_PART_NAME,
    explain_unreadable=_explain_unreadable,
)


def _parse_turn(message: object, summary: ReadSummary) -> Turn:
    return Turn(
        id=get_text_field(message, "uuid"),
        parent_id=get_text_field(message, "parent_message_uuid"),
        time=get_text_field(message, "created_at"),
        content=_parse_content(message, summary),
    )


def _parse_content(message: object, summary: ReadSummary) -> str | SkipReason:
    """Return what the person typed or said, without pasted attachments, or the reason why there is nothing."""
    sender = get_text_field(message, "sender")
    if sender != "human":
        return SkipReason.ASSISTANT_TURNS if sender == "assistant" else SkipReason.UNKNOWN_RECORDS
    texts = []
    has_media = bool(get_nested_field(message, "attachments") or get_nested_field(message, "files"))
    has_foreign_block = False
    for block in get_list_items(get_nested_field(message, "content")):
        block_type = get_text_field(block, "type")
        if block_type in ("text", "voice_note"):
            texts.append(get_text_field(block, "text"))
        elif block_type in _MEDIA_BLOCK_TYPES:
            has_media = True
        else:
            has_foreign_block = True
            is_injected = block_type in _INJECTED_BLOCK_TYPES
            summary.record_skipped(SkipReason.NOTICES if is_injected else SkipReason.UNKNOWN_RECORDS)
    text = "\n".join(texts)
    if not text.strip() and not has_foreign_block:  # the field `text` may repeat a block that the person did not type
        text = get_text_field(message, "text")
    return SkipReason.MEDIA if has_media and not text.strip() else text
