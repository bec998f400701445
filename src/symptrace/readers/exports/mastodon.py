"""Reads a Mastodon archive. Private mentions, which its outbox also holds, are private messages."""

import html
import re
from collections.abc import Iterator, Sequence

from symptrace.exceptions import InputError
from symptrace.readers.context import ReadContext
from symptrace.readers.exports.platform import ExportLayout
from symptrace.readers.files.decoding import parse_json, read_ascii_head, read_text
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.records import PostKind, PostRecord, get_nested_field, get_string_items, get_text_field

PLATFORM_NAME = "Mastodon"
FORMAT_NAME = "Mastodon archive"
EXPECTED_FILES = "outbox.json"
LAYOUT = ExportLayout()

_OUTBOX_SIGNATURE = re.compile(r'"orderedItems"\s*:\s*\[\s*\{')
"""likes.json and bookmarks.json have `orderedItems` too, but theirs are URLs and not objects."""


def is_post_file(entry: FileEntry, is_standalone: bool) -> bool:
    """Return whether `entry` is an outbox. See `ExportPlatform`."""
    if entry.name == "outbox.json":
        return True
    return is_standalone and entry.suffix == ".json" and _OUTBOX_SIGNATURE.search(read_ascii_head(entry)) is not None


def read_posts(entries: Sequence[FileEntry], subject: str, context: ReadContext) -> Iterator[PostRecord]:
    """Yield the statuses. See `ExportPlatform`."""
    for entry in entries:
        activities = get_nested_field(parse_json(read_text(entry), entry.location), "orderedItems")
        if not isinstance(activities, list):
            raise InputError(f"{entry.location}: expected Mastodon's list of orderedItems. Download the archive again.")
        for activity in activities:
            activity_type = get_nested_field(activity, "type")
            status = get_nested_field(activity, "object")
            if activity_type == "Announce":
                context.summary.record_skipped("reposts")
            elif activity_type != "Create" or not isinstance(status, dict):
                context.summary.record_skipped("activities that are no post")
            else:
                kind: PostKind = "comment" if status.get("inReplyTo") else "post"
                is_private = _is_private(activity, status)
                recipients = sorted(get_string_items(activity.get("to") or status.get("to")))
                yield PostRecord(
                    subject=subject,
                    time=get_text_field(status, "published") or get_text_field(activity, "published"),
                    text=_convert_html_to_text(get_text_field(status, "content")),
                    id=get_text_field(status, "id").rpartition("/")[2],  # the rest of the URL contains the handle
                    title=get_text_field(status, "summary"),
                    kind="message" if is_private else kind,
                    conversation=" ".join(recipients) if is_private else None,
                )


def _is_private(activity: dict[str, object], status: dict[str, object]) -> bool:
    """Return whether the status is addressed neither to the public nor to its author's followers.

    A private mention of a group is addressed to the group's followers, so other followers collections do not count.
    """
    addressed_object = activity if "to" in activity else status
    recipients = get_string_items(addressed_object.get("to"))
    cc_recipients = get_string_items(addressed_object.get("cc"))
    if any(url.endswith("#Public") or url in ("as:Public", "Public") for url in recipients + cc_recipients):
        return False
    author_url = (
        get_text_field(activity, "actor")
        or get_text_field(status, "attributedTo")
        or get_text_field(status, "id").partition("/statuses/")[0]
    )
    followers_url = f"{author_url.rstrip('/')}/followers"
    return all(url.rstrip("/") != followers_url for url in recipients)


def _convert_html_to_text(content: str) -> str:
    """Return `content` as plain text.

    Each line of a blockquote starts with "> ", so that it is not scored, and ends with a line break, so that sentence
    splitting does not take a single quoted line for a quotation followed by a reply.
    """
    blocks = []
    quote_depth = 0
    # The capture group puts "/" for each closing tag, and "" for each opening tag, at the odd indices.
    for index, segment in enumerate(re.split(r"(?i)<(/?)blockquote\b[^<>]*>", content)):
        if index % 2:
            quote_depth = max(quote_depth - 1, 0) if segment == "/" else quote_depth + 1
        elif text := _strip_tags(segment):
            blocks.append("".join(f"> {line}\n" for line in text.splitlines()) if quote_depth else text)
    return "\n".join(blocks)


def _strip_tags(content: str) -> str:
    """Remove tags without inserting spaces, because a mention or link spans several elements."""
    text = re.sub(r"<br\b[^<>]*>|</(?:p|li|h\d)>", "\n", content)
    text = re.sub(r"<[^<>]*>", "", text)
    return re.sub(r"&#?\w{1,32};", lambda entity: html.unescape(entity[0]), text).strip()
