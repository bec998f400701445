"""Reads a Facebook export in JSON format: posts, comments and Messenger conversations."""

import re
from collections.abc import Iterator, Sequence

from symptrace.readers.context import ReadContext
from symptrace.readers.exports import meta_files
from symptrace.readers.exports.meta_account import AccountFormat, AccountPost, read_account
from symptrace.readers.exports.meta_json import get_unix_time, repair_text
from symptrace.readers.exports.platform import ExportLayout
from symptrace.readers.files.decoding import read_ascii_head
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.records import PostRecord, get_list_items, get_nested_field, get_text_field

PLATFORM_NAME = "Facebook"
FORMAT_NAME = "Facebook export"
EXPECTED_FILES = "your_posts_1.json"

_PROFILE_STEM = "profile_information"
_UNIQUE_STEM = re.compile(
    r"your_posts(?:__\w+|_in_groups|_and_comments_in_groups)?(?:_\d+)?"
    r"|(?:group_posts_and_comments|your_comments_in_groups|posts_on_other_pages_and_profiles)(?:_\d+)?"
)
_STEM = re.compile(rf"{_UNIQUE_STEM.pattern}|comments(?:_\d+)?|{_PROFILE_STEM}")
_POSTS_SIGNATURE = re.compile(r'\s*\{\s*"(?:comments|group_comments|group_posts)_v2"\s*:')
_COMMENT_SIGNATURE = re.compile(r'"data"\s*:\s*\[\s*\{\s*"comment"\s*:\s*\{')
_POST_SIGNATURE = re.compile(r'"data"\s*:\s*\[\s*\{\s*"post"\s*:\s*"')
_PROFILE_SIGNATURE = re.compile(r'\s*\{\s*"profile(?:_v2)?"\s*:\s*\{')
_TEXTLESS_KEYS = {"update_timestamp", "backdated_timestamp"}
_RECORD_KEYS = {"timestamp", "title", "data", "attachments", "tags"}
_MAX_UPLOAD_OFFSET_SECONDS = 60
_MENTION = re.compile(r"@\[\d+:\d+:([^\[\]]*)\]")


def _has_export_name(entry: FileEntry) -> bool:
    return meta_files.has_content_name(entry, _STEM) or meta_files.is_message_file(entry)


def _is_renamed_file(entry: FileEntry) -> bool:
    return meta_files.may_be_renamed(entry) and _has_post_contents(entry)


LAYOUT = ExportLayout(
    find_root=lambda entry: meta_files.find_root(entry) if _has_export_name(entry) else entry.path,
    is_renamed_file=_is_renamed_file,
    is_extra_file=lambda entry: _has_export_name(entry) and meta_files.get_platform_name(entry) != "Instagram",
    part_name=meta_files.PART_NAME,
    explain_unreadable=meta_files.explain_unreadable,
)


def is_post_file(entry: FileEntry, is_standalone: bool) -> bool:
    """Return whether `entry` identifies a Facebook export. See `ExportPlatform`.

    Outside an activity directory, a conversation could also be Instagram's, so it is only an extra file.
    """
    if entry.suffix != ".json":
        return False
    stem = meta_files.get_json_stem(entry)
    if not _has_export_name(entry):
        return is_standalone and _is_renamed_file(entry)
    if platform_name := meta_files.get_platform_name(entry):
        return platform_name == PLATFORM_NAME
    if stem == _PROFILE_STEM:
        return not is_standalone and _PROFILE_SIGNATURE.match(read_ascii_head(entry)) is not None
    return _UNIQUE_STEM.fullmatch(stem) is not None or (stem.startswith("comments") and _has_post_contents(entry))


def read_posts(entries: Sequence[FileEntry], subject: str, context: ReadContext) -> Iterator[PostRecord]:
    """Yield the posts, the comments and the owner's messages. See `ExportPlatform`."""
    account_format = AccountFormat(
        profile_stem=_PROFILE_STEM, get_owner_names=_get_owner_names, parse_record=_parse_record
    )
    return read_account(account_format, entries, subject, context)


def _has_post_contents(entry: FileEntry) -> bool:
    """Return whether `entry` holds the owner's posts. Other people's have the same records, but under a key."""
    head = read_ascii_head(entry)
    if _POSTS_SIGNATURE.match(head) or _COMMENT_SIGNATURE.search(head):
        return True
    is_record_list = head.lstrip().startswith("[") and '"timestamp"' in head and not meta_files.has_subject_key(head)
    return is_record_list and _POST_SIGNATURE.search(head) is not None


def _get_owner_names(document: object) -> list[str]:
    profile = get_nested_field(document, "profile_v2") or get_nested_field(document, "profile")
    name = get_text_field(get_nested_field(profile, "name"), "full_name") or get_text_field(profile, "name")
    return [repair_text(name)] if name else []


def _parse_record(record: object) -> AccountPost | None:
    """Return the post or comment in `record`.

    Its `title` is Facebook's sentence about it, and is never read.
    """
    if not isinstance(record, dict):
        return None
    time = get_unix_time(record, "timestamp")
    items = get_list_items(record.get("data"))
    for item in items:
        comment = get_nested_field(item, "comment")
        if isinstance(comment, dict) and isinstance(text := comment.get("comment", ""), str):
            author = repair_text(get_text_field(comment, "author"))
            return AccountPost(time or get_unix_time(comment, "timestamp"), _clean_text(text), "comment", author=author)
    texts = [text for item in items if isinstance(text := get_nested_field(item, "post"), str)]
    if not any(texts) and time:
        texts += _list_own_captions(record, int(time))
    if texts:
        return AccountPost(time, "\n".join(map(_clean_text, dict.fromkeys(filter(None, texts)))))
    is_textless = all(isinstance(item, dict) and item.keys() <= _TEXTLESS_KEYS for item in items)
    return AccountPost(time, "") if time and is_textless and record.keys() <= _RECORD_KEYS else None


def _list_own_captions(record: object, post_time: int) -> list[str]:
    """Return the descriptions of the media that were uploaded with the post. Older media are shared, not written."""
    attachments = get_list_items(get_nested_field(record, "attachments"))
    items = [item for attachment in attachments for item in get_list_items(get_nested_field(attachment, "data"))]
    return [
        caption
        for media in (get_nested_field(item, "media") for item in items)
        if (caption := get_text_field(media, "description"))
        and abs(int(get_unix_time(media, "creation_timestamp") or 0) - post_time) <= _MAX_UPLOAD_OFFSET_SECONDS
    ]


def _clean_text(text: str) -> str:
    """Repair `text`, and replace the markup of each mention, which has an account's id, with the name."""
    return _MENTION.sub(r"\1", repair_text(text))
