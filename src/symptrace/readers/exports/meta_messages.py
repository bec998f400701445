"""Reads the conversations of Messenger and Instagram, which identify a sender only by display name."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from symptrace.corpus.summary import SkipReason
from symptrace.exceptions import Parameter
from symptrace.readers.context import ReadContext
from symptrace.readers.exports.meta_json import compute_record_id, get_unix_time, read_document, repair_text
from symptrace.readers.exports.meta_notices import is_notice
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.records import PostRecord, get_list_items, get_nested_field, get_text_field
from symptrace.readers.senders import normalize_sender

_ATTACHMENT_KEYS = ("share", "photos", "videos", "audio_files", "gifs", "files", "sticker", "media")
_NOTICE_TYPES = ("call", "subscribe", "unsubscribe", "placeholder")
_METADATA_KEYS = {
    *("sender_name", "senderName", "timestamp_ms", "timestamp", "type", "reactions", "ip"),
    *("is_geoblocked_for_viewer", "is_taken_down", "bumped_message_metadata"),
}
_DELETED_ACCOUNT_NAME = "(no name)"
_AMBIGUOUS_SENDER_REASON = "messages in chats where someone else has the participant's name"


class _Message(NamedTuple):
    time: str
    text: str
    conversation: str


class MessageReader:
    """Collects the messages of one export. The text of a sender who cannot be the participant is never kept.

    Args:
        owner_names: The names in the export's profile, in order of precedence. If none is a member of any
            conversation, `sender` selects the participant.
        context: The read options and the summary.

    Attributes:
        known_count: The number of messages that have a sender.
        unknown_counts: For each file, the number of its records of an unknown shape.
    """

    def __init__(self, owner_names: Sequence[str], context: ReadContext) -> None:
        self.known_count = 0
        self.unknown_counts: Counter[str] = Counter()
        self._owner_names = owner_names
        self._context = context
        self._sender_keys = set(map(normalize_sender, context.options.sender or ()))
        self._locations: list[str] = []
        self._member_names: set[str] = set()
        self._message_counts: Counter[str] = Counter()
        self._messages: defaultdict[str, list[_Message]] = defaultdict(list)
        self._skipped_counts: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add_file(self, entry: FileEntry) -> None:
        """Read a message_N.json, or a chat of Messenger's encrypted download."""
        self._locations.append(entry.location)
        document = read_document(entry)
        messages = get_nested_field(document, "messages")
        if not isinstance(messages, list):
            self.unknown_counts[entry.location] += 1
            return
        member_counts = Counter(
            repair_text(member if isinstance(member, str) else get_text_field(member, "name"))
            for member in get_list_items(get_nested_field(document, "participants"))
        )
        self._member_names.update(member_counts)
        is_encrypted = get_nested_field(document, "threadName") is not None
        # A conversation keeps its directory's name when it moves from the inbox to e2ee_cutover.
        thread_name = get_text_field(document, "thread_path").rpartition("/")[2]
        conversation = str(entry.path) if is_encrypted else thread_name or str(entry.path.parent)

        messages_by_sender: defaultdict[str, list[dict[str, object]]] = defaultdict(list)
        for message in messages if is_encrypted else reversed(messages):
            sender = message.get("sender_name", message.get("senderName")) if isinstance(message, dict) else None
            if isinstance(sender, str):
                messages_by_sender[sender].append(message)
            else:
                self.unknown_counts[entry.location] += 1
        for raw_sender, sender_messages in messages_by_sender.items():
            sender = repair_text(raw_sender) or _DELETED_ACCOUNT_NAME
            self.known_count += len(sender_messages)
            self._message_counts[sender] += len(sender_messages)
            if member_counts[sender] > 1:
                self._skipped_counts[sender][_AMBIGUOUS_SENDER_REASON] += len(sender_messages)
            elif sender in self._owner_names or normalize_sender(sender) in self._sender_keys:
                self._add_messages(sender_messages, sender, conversation)

    def select_records(self, subject: str, platform: str | None = None) -> list[PostRecord]:
        """Return the participant's messages, and count the skipped ones in the summary.

        Raises:
            SenderRequiredError: The profile names no member of a conversation, and `sender` names no sender.
        """
        summary = self._context.summary
        names = self._member_names | self._message_counts.keys()
        if owner := next((name for name in self._owner_names if name in names), None):
            senders = {owner}
            summary.record_skipped(SkipReason.OTHER_SENDERS, self.known_count - self._message_counts[owner])
            other_keys = set(map(normalize_sender, self._message_counts.keys() - senders))
            if normalize_sender(owner) not in self._sender_keys and self._sender_keys & other_keys:
                summary.add_warning(
                    t"{_find_common_location(self._locations)}: {Parameter('sender')} names someone other than the "
                    t"owner of this export, whose messages were read. Check that the export is the participant's."
                )
        else:
            senders = self._context.select_senders(self._message_counts, _find_common_location(self._locations))
        records = []
        for sender in sorted(senders):
            for reason, count in self._skipped_counts[sender].items():
                summary.record_skipped(reason, count, unexpected=reason == _AMBIGUOUS_SENDER_REASON)
            records += [
                PostRecord(
                    subject,
                    time,
                    text,
                    id=compute_record_id(time, text) if time else None,
                    kind="message",
                    conversation=conversation,
                    platform=platform,
                )
                for time, text, conversation in self._messages[sender]
            ]
        return records

    def _add_messages(self, messages: list[dict[str, object]], sender: str, conversation: str) -> None:
        for message in messages:
            text = repair_text(get_text_field(message, "content", "text")).strip()
            if reason := _get_skip_reason(message, text, sender):
                self._skipped_counts[sender][reason] += 1
            else:
                time = get_unix_time(message, "timestamp_ms", "timestamp")
                self._messages[sender].append(_Message(time, text.removesuffix(" (edited)"), conversation))


def _find_common_location(locations: list[str]) -> str:
    """Return the directory or archive that contains all `locations`, or else the first of them."""
    components = zip(*(location.split("/") for location in locations), strict=False)
    shared_components = takewhile(lambda names: len(set(names)) == 1, components)
    return "/".join(names[0] for names in shared_components) or "".join(locations[:1])


def _get_skip_reason(message: dict[str, object], text: str, sender: str) -> str | None:
    if message.get("is_unsent") is True or message.get("isUnsent") is True:
        return SkipReason.DELETED
    if "call_duration" in message or get_text_field(message, "type").lower() in _NOTICE_TYPES:
        return SkipReason.NOTICES
    has_attachment = any(map(message.get, _ATTACHMENT_KEYS))
    if not text:
        if has_attachment:
            return SkipReason.MEDIA
        # Meta keeps the sender and the time of a message whose contents have expired.
        has_other_contents = any(value for key, value in message.items() if key not in _METADATA_KEYS)
        return SkipReason.UNKNOWN_RECORDS if has_other_contents else SkipReason.DELETED
    if share := message.get("share"):
        if text == repair_text(get_text_field(share, "share_text")).strip():
            return SkipReason.FORWARDS
        if text == get_text_field(share, "link"):
            return SkipReason.MEDIA
    if is_notice(text, sender, has_attachment):
        return SkipReason.MEDIA if has_attachment else SkipReason.NOTICES
    return None
