"""Streams the chats of Telegram Desktop's result.json, and finds the account that exported them."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field

from symptrace.exceptions import InputError
from symptrace.readers.files.decoding import detect_encoding, iter_line_blocks
from symptrace.readers.files.entries import BLOCK_SIZE, FileEntry
from symptrace.readers.files.json_stream import JsonStream
from symptrace.readers.records import get_text_field

REMEDY = 'Export the chats again from Telegram Desktop in the format "Machine-readable JSON", and let it finish.'

_ESCAPED_BACKSLASH_OR_HEX_PREFIX = re.compile(r"\\[\\x]")
_TWO_PARTY_CHAT_TYPES = ("personal_chat", "bot_chat")
_LEGACY_USER_ID_OFFSET = 1 << 32
"""Exports of late 2020 and early 2021 add this to the user ids of senders."""


@dataclass(eq=False)
class Chat:
    """A chat's position in its file, `type` and `id`. The last two are "" until their keys have been read."""

    index: int
    chat_type: str = ""
    chat_id: str = ""


@dataclass
class ResultFile:
    """One result.json.

    Attributes:
        entry: The file.
        user_id: The id of the exporting account, once `iter_messages` has passed `personal_information`.
    """

    entry: FileEntry
    user_id: str = ""
    _chat_count: int = field(default=0, init=False)

    def iter_messages(self) -> Iterator[tuple[Chat, object]]:
        """Yield each message with its chat. Contacts, sessions and the other sections are discarded.

        A chat or a list of messages that has an unknown shape is yielded as one message of None.

        Raises:
            InputError: The file is cut off or damaged, or holds no chats.
        """
        with closing(iter_line_blocks(self.entry, detect_encoding(self.entry), BLOCK_SIZE)) as blocks:
            stream = JsonStream(map(_decode_block, blocks), self.entry.location, REMEDY)
            yield from self._iter_object_messages(stream, is_root=True)
            stream.check_end()
        if not self._chat_count:
            raise InputError(
                f"{self.entry.location}: this Telegram export has no chats, or has an unknown layout. {REMEDY}"
            )

    def _iter_object_messages(self, stream: JsonStream, is_root: bool = False) -> Iterator[tuple[Chat, object]]:
        """Yield the messages of the chat or the account at the cursor."""
        chat = Chat(self._chat_count)
        has_messages = False
        for key in stream.iter_keys():
            if key == "messages" and stream.peek_character() == "[":
                has_messages = True
                self._chat_count += 1
                for _ in stream.iter_items():
                    yield chat, stream.read_value()
            elif is_root and key in ("chats", "left_chats") and stream.peek_character() == "{":
                yield from self._iter_list_messages(stream)
            else:
                member = {key: stream.read_value()}
                chat.chat_type = get_text_field(member, "type") or chat.chat_type
                chat.chat_id = get_text_field(member, "id") or chat.chat_id
                if is_root and key == "personal_information":
                    self.user_id = get_text_field(member[key], "user_id")
        if not is_root and not has_messages:
            yield chat, None

    def _iter_list_messages(self, stream: JsonStream) -> Iterator[tuple[Chat, object]]:
        for key in stream.iter_keys():
            if key != "list" or stream.peek_character() != "[":
                stream.read_value()
                continue
            for _ in stream.iter_items():
                if stream.peek_character() == "{":
                    yield from self._iter_object_messages(stream)
                else:
                    stream.read_value()
                    yield Chat(self._chat_count), None


@dataclass
class SenderIndex:
    """The senders of the files that have been added.

    Attributes:
        message_counts: The number of messages for each `from_id` and name. It is complete only for files that have no
            `personal_information`.
        owners: For each account that exported a file, its possible values of `from_id`.
    """

    message_counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    owners: list[set[str]] = field(default_factory=list)

    def add_file(self, entry: FileEntry) -> None:
        """Read `entry` as far as is needed to identify its owner, and keep no text."""
        result_file = ResultFile(entry)
        sender_ids_by_chat: dict[Chat, set[str]] = {}
        for chat, message in result_file.iter_messages():
            if result_file.user_id:
                break
            if get_text_field(message, "type") == "message" and (sender_id := get_text_field(message, "from_id")):
                self.message_counts[sender_id, get_text_field(message, "from")] += 1
                sender_ids_by_chat.setdefault(chat, set()).add(sender_id)
        if result_file.user_id:
            self.owners.append(_list_sender_ids(result_file.user_id))
            return
        for chat, sender_ids in sender_ids_by_chat.items():
            peer_ids = _list_sender_ids(chat.chat_id)
            if chat.chat_type == "saved_messages" and sender_ids & peer_ids:
                self.owners.append(peer_ids)
            # The id of a chat between two accounts is that of the account which did not export it.
            elif chat.chat_type in _TWO_PARTY_CHAT_TYPES and len(sender_ids) == 2 and len(sender_ids & peer_ids) == 1:
                self.owners.append(sender_ids - peer_ids)

    def get_owner_ids(self) -> set[str]:
        """Return the owner's values of `from_id`. The set is empty if no file marks an owner, or the files disagree."""
        return set.intersection(*self.owners) if self.owners else set()


def _list_sender_ids(user_id: str) -> set[str]:
    """Return the values that `from_id` has had for `user_id` in the versions of the format."""
    if not re.fullmatch(r"[0-9]{1,20}", user_id):
        return {user_id}
    return {f"user{user_id}", user_id, str(int(user_id) + _LEGACY_USER_ID_OFFSET)}


def _decode_block(block: bytes) -> str:
    r"""Decode UTF-8, and rewrite the `\xNN` that older versions write for a control character as valid JSON."""
    text = block.decode()
    if b"\\x" not in block:
        return text
    return _ESCAPED_BACKSLASH_OR_HEX_PREFIX.sub(lambda match: "\\u00" if match[0] == "\\x" else match[0], text)
