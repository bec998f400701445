"""Reads conversations that come without their account: Messenger's encrypted chats, or message_N.json files alone."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from symptrace.readers.context import ReadContext
from symptrace.readers.exports import meta_files
from symptrace.readers.exports.meta_account import report_unknown_records
from symptrace.readers.exports.meta_messages import MessageReader
from symptrace.readers.exports.platform import ExportLayout
from symptrace.readers.files.decoding import read_ascii_head
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.records import PostRecord

PLATFORM_NAME = "Messenger"
FORMAT_NAME = "Messenger or Instagram conversations"
EXPECTED_FILES = "a chat's JSON file"

_CONVERSATION_SIGNATURE = re.compile(r'"(?:threadName|senderName|sender_name|thread_path)"\s*:')
_MEMBER_LIST = re.compile(r'"participants"\s*:\s*\[')
_MESSAGE_LIST = re.compile(r'"messages"\s*:\s*\[')
_INSTAGRAM_ROOT_NAME = re.compile("instagram", re.IGNORECASE)


def _is_conversation(entry: FileEntry) -> bool:
    if entry.suffix != ".json":
        return False
    if meta_files.is_message_file(entry) and meta_files.is_in_mailbox(entry):
        return True
    head = read_ascii_head(entry)
    if not head.lstrip().startswith("{") or not _CONVERSATION_SIGNATURE.search(head):
        return False
    return bool(_MEMBER_LIST.search(head) or (_MESSAGE_LIST.search(head) and meta_files.is_message_file(entry)))


def _find_root(entry: FileEntry) -> PurePosixPath:
    return meta_files.find_root(entry) if meta_files.is_message_file(entry) else entry.path.parent


LAYOUT = ExportLayout(
    find_root=_find_root,
    is_renamed_file=_is_conversation,
    part_name=meta_files.PART_NAME,
    contact_name=re.compile(r"\D{3,}_\d+(?: ?\(\d+\))?|.+_\d{10,}"),  # "Bo Berg_12", "boberg_1234567890123456"
    is_owner_unmarked=True,
)


def is_post_file(entry: FileEntry, is_standalone: bool) -> bool:
    """Return whether `entry` is a standalone conversation. See `ExportPlatform`.

    The files of a directory or archive are tested by `LAYOUT.is_renamed_file`, after the accounts have been found.

    Raises:
        InputError: A standalone file is one of the private files of a Facebook or Instagram export.
    """
    if not is_standalone or entry.suffix != ".json":
        return False
    if _is_conversation(entry):
        return True
    meta_files.check_not_private(entry)
    return False


def read_posts(entries: Sequence[FileEntry], subject: str, context: ReadContext) -> list[PostRecord]:
    """Return the messages of `sender`. See `ExportPlatform`."""
    reader = MessageReader((), context)
    for entry in entries:
        reader.add_file(entry)
    report_unknown_records(reader.unknown_counts, reader.known_count, context)
    is_instagram = _INSTAGRAM_ROOT_NAME.search(_find_root(entries[0]).name)
    return reader.select_records(subject, "Instagram" if is_instagram else None)
