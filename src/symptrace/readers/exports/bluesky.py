"""Reads a Bluesky repository: a CAR file of blocks, which a Merkle search tree indexes by collection and record key."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial

import libipld

from symptrace.corpus.summary import SkipReason
from symptrace.exceptions import InputError
from symptrace.readers.context import ReadContext
from symptrace.readers.exports.file_names import find_file_root
from symptrace.readers.exports.platform import ExportLayout
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.records import PostKind, PostRecord, get_list_items, get_nested_field, get_text_field

PLATFORM_NAME = "Bluesky"
FORMAT_NAME = "Bluesky repository"
EXPECTED_FILES = "repo.car"
LAYOUT = ExportLayout(
    is_single_file=lambda _: True, find_root=partial(find_file_root, standard_name=re.compile(r"repo\.car"))
)

_HEADER_SIGNATURE = re.compile(rb".\xa2(?:eroots|gversion)", re.DOTALL)
"""The header's length, and a CBOR map of two entries with its first key."""
_HEADER_BYTES = 16
_POST_COLLECTION = "app.bsky.feed.post"
_REPOST_COLLECTION = "app.bsky.feed.repost"
_MAX_KEY_BYTES = 1024
_TID = re.compile(r"[2-7a-j][2-7a-z]{12}")
_TID_TO_BASE32 = str.maketrans("234567abcdefghijklmnopqrstuvwxyz", "0123456789abcdefghijklmnopqrstuv")
_TID_CLOCK_ID_BITS = 10

type Blocks = Mapping[libipld.CID, object]


def is_post_file(entry: FileEntry, is_standalone: bool) -> bool:
    """Return whether `entry` is a CAR file. See `ExportPlatform`."""
    if entry.suffix == ".car" and (is_standalone or entry.stem.lower() == "repo"):
        return True
    if not is_standalone and entry.suffix != ".car":
        return False
    return _HEADER_SIGNATURE.match(entry.read_head(_HEADER_BYTES)) is not None


def read_posts(entries: Sequence[FileEntry], subject: str, context: ReadContext) -> Iterator[PostRecord]:
    """Yield the posts that the tree refers to. The file may also hold deleted ones. See `ExportPlatform`."""
    summary = context.summary
    for entry in entries:
        for key, record in sorted(_read_feed_records(entry).items()):
            collection, _, record_key = key.partition("/")
            text = get_nested_field(record, "text")
            if collection == _REPOST_COLLECTION:
                summary.record_skipped(SkipReason.REPOSTS)
            elif not isinstance(text, str):
                summary.record_skipped(SkipReason.UNKNOWN_RECORDS)
            else:
                if get_nested_field(record, "embed", "record"):  # only a reference to the quoted post
                    summary.record_skipped(SkipReason.QUOTATIONS)
                kind: PostKind = "comment" if get_nested_field(record, "reply") else "post"
                yield PostRecord(subject, _get_time(record, record_key), text, id=record_key, kind=kind)


def _read_feed_records(entry: FileEntry) -> dict[str, object]:
    """Return the posts and reposts by key.

    Raises:
        InputError: The file is not a whole repository.
    """
    data = entry.read()
    try:
        header, blocks = libipld.decode_car(data)
        commit = _get_block(blocks, next(iter(get_list_items(header.get("roots"))), None))
        return {
            key: _get_block(blocks, link)
            for key, link in _iter_tree_entries(blocks, get_nested_field(commit, "data"))
            if key.partition("/")[0] in (_POST_COLLECTION, _REPOST_COLLECTION)
        }
    except ValueError, RecursionError:
        raise InputError(
            f"{entry.location}: expected a whole Bluesky repository, but this is cut off, damaged or another kind of "
            'file. Download it again with "Export my data" in Bluesky\'s account settings.'
        ) from None


def _get_block(blocks: Blocks, link: object) -> object:
    """Return the block that `link` refers to. A file that is cut off between two blocks lacks some."""
    if not isinstance(link, libipld.CID) or link not in blocks:
        raise ValueError("a block is missing")
    return blocks[link]


def _iter_tree_entries(blocks: Blocks, root_link: object) -> Iterator[tuple[str, object]]:
    """Yield the key and the record's link of each entry in the tree, in no particular order.

    A node has a left subtree `l` and entries `e`. An entry has a record `v`, a right subtree `t`, and a key that is
    the first `p` bytes of the previous entry's key followed by `k`.

    Raises:
        ValueError: A node is missing or malformed, or is reached twice.
    """
    pending_links = [root_link]
    visited_links = set()
    while pending_links:
        link = pending_links.pop()
        node = _get_block(blocks, link)
        tree_entries = get_nested_field(node, "e")
        if link in visited_links or not isinstance(tree_entries, list):
            raise ValueError("a node is malformed")
        visited_links.add(link)
        subtree_links = [get_nested_field(node, "l")]
        key = b""
        for tree_entry in tree_entries:
            match tree_entry:
                case {"p": int(prefix_length), "k": bytes(suffix)} if 0 <= prefix_length <= _MAX_KEY_BYTES:
                    key = key[:prefix_length] + suffix
                case _:
                    raise ValueError("an entry is malformed")
            yield key.decode(), tree_entry.get("v")
            subtree_links.append(tree_entry.get("t"))
        pending_links += filter(None, subtree_links)


def _get_time(record: object, record_key: str) -> str:
    """Return `createdAt` or, if the client wrote an invalid one, the time that a record key of type TID encodes."""
    try:
        return datetime.fromisoformat(get_text_field(record, "createdAt")).isoformat()
    except ValueError:
        if not _TID.fullmatch(record_key):
            return ""
        return str(int(record_key.translate(_TID_TO_BASE32), 32) >> _TID_CLOCK_ID_BITS)
