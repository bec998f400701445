"""What is taken from a TikTok export, and the parser for its JSON format."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from symptrace.exceptions import InputError
from symptrace.readers.exports.file_names import normalize_name
from symptrace.readers.files.decoding import parse_json, read_text
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.records import get_text_field

REMEDY = 'Request TikTok\'s "Download your data" again, with all data and the file format JSON.'

_SECTION_NAME = re.compile(
    r"comments?|directmessages?|posts?|videos?|profile\w*|(?:your)?activity|adsanddata|appsettings|likesand\w+|tiktok\w+"
)
_MAX_SECTION_DEPTH = 4


class TextItem(NamedTuple):
    """A comment, a caption or a direct message. Only a message has a `sender`."""

    time: str
    text: str
    sender: str = ""


@dataclass
class TikTokSections:
    """The parts of an export that hold text.

    Attributes:
        owner: The account's user name, or "" if the export has no profile.
        comments: The owner's comments.
        captions: The captions of the owner's videos.
        chats: The messages of each conversation by all its senders, in the file's order.
        unknown_count: The number of records of an unknown shape in those sections.
    """

    owner: str = ""
    comments: list[TextItem] = field(default_factory=list)
    captions: list[TextItem] = field(default_factory=list)
    chats: list[list[TextItem]] = field(default_factory=list)
    unknown_count: int = 0


def add_json_sections(entry: FileEntry, sections: TikTokSections) -> None:
    """Add the contents of the JSON file `entry` to `sections`. Its logins, searches and histories are discarded.

    Raises:
        InputError: The file is invalid JSON, or has none of TikTok's sections.
    """
    document = _normalize_keys(parse_json(read_text(entry), entry.location, remedy=REMEDY))
    if not any(map(_SECTION_NAME.fullmatch, document)):
        raise InputError(
            f"{entry.location}: expected the sections of a TikTok export, but the layout is unknown. {REMEDY}"
        )
    for section_name, section in document.items():
        if section_name.startswith("profile"):
            for subsection in _normalize_keys(section).values():
                profile = _normalize_keys(_normalize_keys(subsection).get("profilemap"))
                sections.owner = get_text_field(profile, "username") or sections.owner
        elif section_name in ("comment", "comments"):
            for path, records in _iter_lists(section):
                if path.startswith("/comment") or not path:
                    sections.comments += _parse_records(records, ("comment",), sections)
                else:  # these may be other people's comments
                    sections.unknown_count += len(records)
        elif section_name in ("post", "posts", "video", "videos"):
            for path, records in _iter_lists(section):
                if "deleted" not in path and "draft" not in path:
                    sections.captions += _parse_records(records, ("title", "link", "videolink"), sections)
        elif section_name in ("directmessage", "directmessages"):
            for path, records in _iter_lists(section):
                if not path.startswith("/tako"):  # the chat with TikTok's assistant
                    sections.chats.append(_parse_records(records, ("content",), sections))


def _normalize_keys(value: object) -> dict[str, object]:
    return {normalize_name(key): item for key, item in value.items()} if isinstance(value, dict) else {}


def _iter_lists(value: object, path: str = "") -> Iterator[tuple[str, list[object]]]:
    """Yield each list under `value` with its path of normalized keys, whose names vary between exports."""
    if isinstance(value, list):
        yield path, value
    elif isinstance(value, dict) and ("Date" in value or "date" in value):
        yield path, [value]
    elif isinstance(value, dict) and path.count("/") < _MAX_SECTION_DEPTH:
        for key, item in value.items():
            yield from _iter_lists(item, f"{path}/{normalize_name(key)}")


def _parse_records(records: list[object], fields: tuple[str, ...], sections: TikTokSections) -> list[TextItem]:
    """Return the records that have any of `fields`, of which the first is the text, and count the others."""
    items = []
    for raw_record in records:
        record = {key.lower(): value for key, value in raw_record.items()} if isinstance(raw_record, dict) else {}
        text = record.get(fields[0]) or ""
        if isinstance(text, str) and not record.keys().isdisjoint(fields):
            items.append(TextItem(get_text_field(record, "date"), text, get_text_field(record, "from")))
        else:
            sections.unknown_count += 1
    return items
