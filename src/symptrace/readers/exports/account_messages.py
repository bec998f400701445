"""Selects the owner's private messages in a Reddit data request or an X archive, which also hold the replies."""

from collections import Counter
from collections.abc import Iterable, Sequence

from symptrace.corpus.summary import SkipReason
from symptrace.readers.context import ReadContext
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.records import PostRecord
from symptrace.readers.senders import normalize_sender

type SentMessage = tuple[str, PostRecord]
"""A sender and their message."""


def select_own_messages(
    messages: Iterable[SentMessage], owner: str, entries: Sequence[FileEntry], context: ReadContext
) -> list[PostRecord]:
    """Return the `messages` of `owner` or, if that is "", of `sender`. No other sender's text is kept.

    Args:
        messages: The messages of all senders.
        owner: The account that the export names as its own.
        entries: The files that hold `messages`.
        context: The read options and the summary.

    Raises:
        SenderRequiredError: `owner` is "", and `sender` names no sender.
    """
    own_keys = set(map(normalize_sender, [owner] if owner else context.options.sender or ()))
    message_counts: Counter[str] = Counter()
    candidates = []
    for sender, message in messages:
        message_counts[sender] += 1
        if normalize_sender(sender) in own_keys:
            candidates.append((sender, message))
    if owner:
        context.summary.record_skipped(SkipReason.OTHER_SENDERS, message_counts.total() - len(candidates))
        return [message for _, message in candidates]
    senders = context.select_senders(message_counts, entries[0].location)
    return [message for sender, message in candidates if sender in senders]
