"""`PostRecord`, and accessors for parsed JSON in which any field may be missing or of the wrong type."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import polars as pl

from symptrace.readers.tables.table import create_text_series
from symptrace.readers.tables.timezones import Timezone, parse_local_times

type PostKind = Literal["post", "comment", "message"]
type RecordUse = Literal["post", "round", "subject"]

_REMOVAL_PLACEHOLDER = re.compile(r"\s*\[ ?(?:deleted|removed)\b[^\]]*\]\s*", re.IGNORECASE)


class PostRecord(NamedTuple):
    """One post as a reader finds it. Every field is a string, and the field names are columns of `RECORD_SCHEMA`.

    Attributes:
        subject: The subject id.
        time: The time in any format that `parse_times` accepts, or "" if there is none.
        text: The body, as plain text.
        id: The source's id for the post, by which duplicates are detected.
        title: The title, or "".
        kind: "post" for a top-level post, "comment" for a reply, or "message" for a private message.
        round: The 1-based round, if the source defines rounds.
        use: See `RECORD_USE_DTYPE`.
        conversation: For a message or a post in a public chat, any text that identifies its conversation within the
            export. It is replaced with an opaque key, so it may be a name.
        platform: The platform, if it is not the reader's `PLATFORM_NAME`.
    """

    subject: str
    time: str
    text: str
    id: str | None = None
    title: str = ""
    kind: PostKind = "post"
    round: str | None = None
    use: RecordUse = "post"
    conversation: str | None = None
    platform: str | None = None


def build_posts_frame(posts: Sequence[PostRecord], location: str, timezone: Timezone | None = None) -> pl.DataFrame:
    """Return `posts` as a frame with parsed times. A time with no zone is in `timezone`, or else in UTC.

    Raises:
        InputError: A time cannot be parsed. The message names `location` and the post.
    """
    columns = [
        create_text_series(name, [post[field_index] for post in posts])
        for field_index, name in enumerate(PostRecord._fields)
    ]
    frame = pl.DataFrame(columns)
    times = parse_local_times(frame["time"], lambda index: f"{location}, post {posts[index].id or index + 1}", timezone)
    return frame.with_columns(pl.col("id").replace("", None), time=times)


def get_nested_field(record: object, *keys: str) -> object:
    """Return `record[keys[0]][keys[1]]...`, or None if a key is missing or a level is not a dict."""
    for key in keys:
        record = record.get(key) if isinstance(record, dict) else None
    return record


def get_text_field(record: object, *keys: str) -> str:
    """Return the first non-empty string under any of `keys`, or "". `parse_json` returns numbers as strings too."""
    if isinstance(record, dict):
        for key in keys:
            if isinstance(value := record.get(key), str) and value:
                return value
    return ""


def get_list_items(value: object) -> list[object]:
    """Return a list unchanged, None as an empty list, and any other value as a list of one item."""
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def get_string_items(value: object) -> list[str]:
    """Return the strings among `get_list_items(value)`."""
    return [item for item in get_list_items(value) if isinstance(item, str)]


def is_removal_placeholder(text: str) -> bool:
    """Return whether `text` is Reddit's placeholder for a post, such as [deleted] or [ Removed by moderator ]."""
    return _REMOVAL_PLACEHOLDER.fullmatch(text) is not None


def unescape_basic_entities(text: str) -> str:
    """Decode the three entities that X and Reddit escape. `html.unescape` would also rewrite "&copy" in a URL."""
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
