"""Accessors for the JSON of Meta's exports, whose strings are mojibake and whose labels are translated."""

import hashlib
import re
from collections.abc import Container

from symptrace.readers.exports.file_names import COMMENTS_NAMES, normalize_name
from symptrace.readers.exports.meta_files import REMEDY
from symptrace.readers.files.decoding import read_text
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.files.json_stream import JsonStream
from symptrace.readers.records import get_list_items, get_nested_field, get_text_field

COMMENT_LABELS = COMMENTS_NAMES | {"opmerking"}

_UNIX_TIME = re.compile(r"[1-9][0-9]{0,12}")
_ID_LENGTH = 24


def read_document(entry: FileEntry) -> object:
    """Return the parsed contents of `entry`, whose strings still need `repair_text`."""
    stream = JsonStream(iter([read_text(entry)]), entry.location, REMEDY)
    document = stream.read_value()
    stream.check_end()
    return document


def repair_text(text: str) -> str:
    """Decode `text` if each of its characters stands for one byte of UTF-8, as Meta writes them."""
    if text.isascii():
        return text
    try:
        return text.encode("latin-1").decode()
    except UnicodeError:
        return text


def get_unix_time(record: object, *keys: str) -> str:
    """Return the first Unix time under any of `keys`, or "". Meta writes 0 for a missing time."""
    return next(filter(_UNIX_TIME.fullmatch, (get_text_field(record, key) for key in keys)), "")


def get_labelled_fields(record: object) -> dict[str, object]:
    """Return the fields in the `string_map_data` or `label_values` of `record`, by normalized label.

    Nested groups of fields are not included, because they describe other accounts and their posts.
    """
    if isinstance(string_map := get_nested_field(record, "string_map_data"), dict):
        fields = list(string_map.items())
    else:
        items = get_list_items(get_nested_field(record, "label_values"))
        fields = [(get_text_field(item, "label"), item) for item in items]
    return {normalize_name(repair_text(label)): field for label, field in fields if label}


def get_labelled_text(fields: dict[str, object], labels: Container[str]) -> str | None:
    """Return the first non-empty value that has one of `labels`, "" if all are empty, or None if there is none."""
    values = [get_text_field(field, "value") for label, field in fields.items() if label in labels]
    return repair_text(next(filter(None, values), "")) if values else None


def compute_record_id(time: str, text: str) -> str:
    """Return an id by which the copies in overlapping exports are detected. Meta's records have none."""
    return hashlib.sha256(f"{time} {text}".encode(errors="replace")).hexdigest()[:_ID_LENGTH]
