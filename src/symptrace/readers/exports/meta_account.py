"""Reads the files of one Facebook or Instagram account. The platform's module parses its records and its profile."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from symptrace.corpus.summary import SkipReason
from symptrace.exceptions import InputError
from symptrace.readers.context import ReadContext
from symptrace.readers.exports.file_names import parse_names
from symptrace.readers.exports.meta_files import REMEDY, get_json_stem, is_message_file
from symptrace.readers.exports.meta_json import (
    COMMENT_LABELS,
    compute_record_id,
    get_labelled_fields,
    get_labelled_text,
    get_unix_time,
    read_document,
    repair_text,
)
from symptrace.readers.exports.meta_messages import MessageReader
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.records import PostKind, PostRecord, get_list_items, get_nested_field, get_text_field
from symptrace.utils.formatting import format_truncated_list

_TEXT_LABELS = COMMENT_LABELS | parse_names(
    "message, mensaje, mensagem, Nachricht, messaggio, bericht, text, texto, texte, testo, tekst, post,"
    "caption, pie de foto, legenda, légende, Bildunterschrift, didascalia, bijschrift"
)
_DRAFT_LABELS = parse_names("draft, borrador, rascunho, brouillon, Entwurf, bozza, concept")
_FALSE_VALUES = {"", "false", "falso", "faux", "falsch", "onwaar", "no", "não", "non", "nein", "nee"}
_RECORD_KEYS = {"timestamp", "creation_timestamp", "string_map_data", "label_values"}
_SECONDS_PER_DAY = 86_400


class AccountPost(NamedTuple):
    """A post or a comment. `time` is in Unix seconds or "", and `author` is "" if the record names none."""

    time: str
    text: str
    kind: PostKind = "post"
    platform: str | None = None
    author: str = ""


@dataclass(frozen=True, kw_only=True)
class AccountFormat:
    """What differs between the two platforms.

    Attributes:
        profile_stem: The stem of the file that names the owner.
        get_owner_names: Returns the names in the parsed profile, in order of precedence.
        parse_record: Returns the post in a record that has no `label_values`, or None if its shape is unknown.
        is_media_title_caption: Whether the `title` of a photo or video is its caption. Facebook's is its album's name.
    """

    profile_stem: str
    get_owner_names: Callable[[object], list[str]]
    parse_record: Callable[[object], AccountPost | None]
    is_media_title_caption: bool = False


def read_account(
    account_format: AccountFormat, entries: Sequence[FileEntry], subject: str, context: ReadContext
) -> Iterator[PostRecord]:
    """Yield the posts and comments, and then the owner's messages. See `ExportPlatform.read_posts`."""
    profile_entries = [entry for entry in entries if get_json_stem(entry) == account_format.profile_stem]
    message_entries = list(filter(is_message_file, entries))
    other_entries = {*profile_entries, *message_entries}
    post_entries = [entry for entry in entries if entry not in other_entries]
    if not post_entries and not message_entries:
        raise InputError(f"{entries[0].location}: this export has a profile, but no posts or messages. {REMEDY}")

    unknown_counts: Counter[str] = Counter()
    posts = _read_posts(account_format, post_entries, unknown_counts, context)
    authors = {post.author for post in posts} - {""}
    needs_owner = message_entries or len(authors) > 1
    owner_names = _read_owner_names(account_format, profile_entries) if needs_owner else []
    other_authors = set() if authors.isdisjoint(owner_names) else authors.difference(owner_names)
    for time, text, kind, platform, author in posts:
        if author in other_authors:
            context.summary.record_skipped(SkipReason.OTHER_SENDERS)
        else:
            record_id = compute_record_id(time, text) if time else None
            yield PostRecord(subject, time, text, record_id, kind=kind, platform=platform)
    if unknown_counts:
        context.summary.add_warning(
            f"{format_truncated_list(unknown_counts, 3)}: some records have an unknown layout and were not read. "
            "If posts are missing, request the export again in JSON format, with the account's language set to English."
        )
        yield PostRecord(subject, "", "", use="subject")  # unreadable posts make `include_messages` necessary too

    reader = MessageReader(owner_names, context)
    for entry in message_entries:
        reader.add_file(entry)
    report_unknown_records(unknown_counts + reader.unknown_counts, len(posts) + reader.known_count, context)
    yield from reader.select_records(subject)


def report_unknown_records(unknown_counts: Counter[str], known_count: int, context: ReadContext) -> None:
    """Count the records of an unknown shape in the summary.

    Args:
        unknown_counts: The number of such records in each file.
        known_count: The number of the export's other records.
        context: Receives the count.

    Raises:
        InputError: The export has only records of an unknown shape.
    """
    if not unknown_counts:
        return
    if not known_count:
        locations = format_truncated_list(unknown_counts, 3)
        raise InputError(f"{locations}: this has an unknown layout, in which no post or message was found. {REMEDY}")
    context.summary.record_skipped(SkipReason.UNKNOWN_RECORDS, unknown_counts.total())


def list_records(document: object) -> list[object]:
    """Return the records of a file: its root list, the lists under its keys, or the root itself if it is a record."""
    if not isinstance(document, dict) or not _RECORD_KEYS.isdisjoint(document):
        return document if isinstance(document, list) else [document]
    records = []
    for value in document.values():
        records += get_list_items(get_nested_field(value, "activity_log_data") or value)  # group posts before 2021
    return records


def _read_owner_names(account_format: AccountFormat, entries: Sequence[FileEntry]) -> list[str]:
    """Return the names in the profiles.

    Raises:
        InputError: Two profiles share no name, so the parts of the export are different people's.
    """
    profiles = [(entry, account_format.get_owner_names(read_document(entry))) for entry in entries]
    owner_names: list[str] = []
    for entry, names in profiles:
        if owner_names and names and set(owner_names).isdisjoint(names):
            raise InputError(
                f"{entry.location}: this profile and {entries[0].location} are of different accounts. "
                "Give one export at a time."
            )
        owner_names += names
    return owner_names


def _read_posts(
    account_format: AccountFormat, entries: Sequence[FileEntry], unknown_counts: Counter[str], context: ReadContext
) -> list[AccountPost]:
    """Return the posts in `entries`, and count the records of an unknown shape in `unknown_counts`."""
    posts: list[AccountPost] = []
    labelled_posts: list[AccountPost] = []
    for entry in entries:
        stem = get_json_stem(entry)
        for record in list_records(read_document(entry)):
            is_labelled = get_nested_field(record, "label_values") is not None
            if is_labelled and _is_draft(record):
                context.summary.record_skipped("drafts")
                continue
            post = (
                _parse_labelled_record(account_format, record) if is_labelled else account_format.parse_record(record)
            )
            if post is None:
                unknown_counts[entry.location] += 1
                continue
            if stem.startswith("threads_and_replies"):
                post = post._replace(platform="Threads")
            elif "comments" in stem and "posts" not in stem:
                post = post._replace(kind="comment")
            (labelled_posts if is_labelled else posts).append(post)

    # Newer exports repeat a post in a file of `label_values`, with a slightly different time.
    text_days = {(post.text, int(post.time) // _SECONDS_PER_DAY) for post in posts if post.time and post.text}
    for post in labelled_posts:
        day = int(post.time or 0) // _SECONDS_PER_DAY
        if any((post.text, day + offset) in text_days for offset in (-1, 0, 1)):
            context.summary.record_skipped("posts that the export lists twice")
        else:
            posts.append(post)
    return posts


def _is_draft(record: object) -> bool:
    return (get_labelled_text(get_labelled_fields(record), _DRAFT_LABELS) or "").lower() not in _FALSE_VALUES


def _parse_labelled_record(account_format: AccountFormat, record: object) -> AccountPost | None:
    """Return the post in a record of `label_values`, or None if no label is known to hold its text."""
    fields = get_labelled_fields(record)
    media = [item for field in fields.values() for item in get_list_items(get_nested_field(field, "media"))]
    text = get_labelled_text(fields, _TEXT_LABELS)
    if not text and media and account_format.is_media_title_caption:
        text = repair_text(get_text_field(media[0], "title"))
    if text is None:
        return None
    times = [
        get_unix_time(record, "timestamp"),
        *(get_unix_time(item, "creation_timestamp") for item in media),
        *(get_unix_time(field, "timestamp_value") for field in fields.values()),
    ]
    return AccountPost(next(filter(None, times), ""), text)
