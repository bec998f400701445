"""What ChatGPT's and Claude's exports share: files of conversations, each a tree in which an edit starts a branch."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from symptrace.corpus.summary import ReadSummary, SkipReason
from symptrace.exceptions import InputError
from symptrace.readers.files.decoding import iter_json_records
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.records import PostRecord, get_list_items, get_nested_field

CONVERSATIONS_FILE_NAME = re.compile(r"conversations(?:-(\d{1,6}))?\.json")


class Turn(NamedTuple):
    """A node of a conversation's tree.

    Attributes:
        id: The node's id, or "".
        parent_id: Its parent's id, or "" if the export does not link the turns.
        time: Its time as the export spells it, or "". Within a conversation, later times compare as greater.
        content: The person's text, a `SkipReason` if the turn is not their words, or None if it has no message.
    """

    id: str
    parent_id: str
    time: str
    content: str | SkipReason | None


def is_conversations_file(entry: FileEntry) -> bool:
    """Return whether `entry` is called conversations.json, or is a numbered part of that file."""
    return CONVERSATIONS_FILE_NAME.fullmatch(entry.name.lower()) is not None


def iter_conversations(
    entries: Sequence[FileEntry], turns_field: str, turns_type: type, remedy: str, summary: ReadSummary
) -> Iterator[dict]:
    """Yield the conversations of all `entries` one at a time, and count the other records.

    Args:
        entries: The files of one export.
        turns_field: The field of a conversation that holds its turns.
        turns_type: The type of that field.
        remedy: The last sentence of an error or a warning.
        summary: Receives the counts, and a warning if a numbered part is missing.

    Raises:
        InputError: A file is invalid JSON, or the export has records and none of them is a conversation.
    """
    _warn_if_part_missing(entries, remedy, summary)
    has_conversations = False
    unknown_count = 0
    for record in chain.from_iterable(_iter_records(entry, remedy) for entry in entries):
        if isinstance(record, dict) and isinstance(record.get(turns_field), turns_type):
            has_conversations = True
            yield record
        else:
            unknown_count += 1
    if unknown_count and not has_conversations:
        raise InputError(
            f"{entries[0].location}: expected conversations with the field {turns_field!r}, but the layout is "
            f"unknown. {remedy}"
        )
    summary.record_skipped(SkipReason.UNKNOWN_RECORDS, unknown_count)


def extract_prompts(
    turns: Sequence[Turn], current_id: str, template: PostRecord, summary: ReadSummary
) -> Iterator[PostRecord]:
    """Yield the person's turns on the current branch, and count all other turns.

    Args:
        turns: The nodes of one conversation.
        current_id: The id of the node that the person viewed last, or "" to select the newest branch.
        template: The subject and conversation for each record, and the time at which the conversation started.
        summary: Receives the counts.
    """
    for turn, time, is_current in _traverse_turns(turns, current_id):
        if isinstance(turn.content, SkipReason):
            summary.record_skipped(turn.content)
        elif turn.content is None:
            continue
        elif not is_current:
            summary.record_skipped(SkipReason.EARLIER_VERSIONS)
        else:
            yield template._replace(time=time or template.time, text=turn.content.strip(), id=turn.id, kind="message")


def _iter_records(entry: FileEntry, remedy: str) -> Iterator[object]:
    for record in iter_json_records(entry, remedy):
        yield from get_list_items(get_nested_field(record, "conversations")) or [record]


def _warn_if_part_missing(entries: Sequence[FileEntry], remedy: str, summary: ReadSummary) -> None:
    matches = (CONVERSATIONS_FILE_NAME.fullmatch(entry.name.lower()) for entry in entries)
    numbers = {int(match[1]) for match in matches if match and match[1]}
    if numbers and (missing_numbers := set(range(min(numbers), max(numbers))) - numbers):
        summary.add_warning(
            f"{entries[0].location}: the part conversations-{min(missing_numbers):03}.json is missing. {remedy}"
        )


def _traverse_turns(turns: Sequence[Turn], current_id: str) -> Iterator[tuple[Turn, str, bool]]:
    """Yield each turn after its parent, with its time and whether it is on the current branch.

    A turn with no time has that of its nearest dated ancestor. A turn with no parent starts a tree of its own, so a
    missing link loses no turn.
    """
    indices_by_id = {turn.id: index for index, turn in enumerate(turns) if turn.id}
    selected_children = _select_children(turns, indices_by_id, current_id)
    children: defaultdict[str, list[int]] = defaultdict(list)
    for index, turn in enumerate(turns):
        if turn.parent_id:
            children[turn.parent_id].append(index)
    root_indices = [index for index, turn in enumerate(turns) if turn.parent_id not in indices_by_id]
    visited_indices = set()
    for start_index in chain(root_indices, range(len(turns))):  # only a cycle is not reached from a root
        stack = [(start_index, "", True)]
        while stack:
            index, parent_time, is_parent_current = stack.pop()
            if index in visited_indices:
                continue
            visited_indices.add(index)
            turn = turns[index]
            time = turn.time or parent_time
            is_current = is_parent_current and selected_children.get(turn.parent_id, index) == index
            yield turn, time, is_current
            stack += [(child_index, time, is_current) for child_index in children.pop(turn.id, ())]


def _select_children(turns: Sequence[Turn], indices_by_id: dict[str, int], current_id: str) -> dict[str, int]:
    """Return, for each parent id, the index of the child that leads to `current_id`, or else to the newest turn."""
    current_index = indices_by_id.get(current_id)
    selected_children: dict[str, int] = {}
    for leaf_index in sorted(range(len(turns)), key=lambda index: (index == current_index, turns[index].time))[::-1]:
        index: int | None = leaf_index
        while index is not None and (parent_id := turns[index].parent_id) and parent_id not in selected_children:
            selected_children[parent_id] = index
            index = indices_by_id.get(parent_id)
    return selected_children
