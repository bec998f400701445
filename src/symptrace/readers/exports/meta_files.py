"""Identifies the files of Facebook, Instagram and Messenger exports, whose directories change from year to year."""

import re
from pathlib import PurePosixPath

from symptrace.exceptions import InputError
from symptrace.readers.files.decoding import read_ascii_head
from symptrace.readers.files.entries import FileEntry

REMEDY = "Request a new export in Meta's Accounts Center, with posts, comments or messages, in JSON format."

PART_NAME = re.compile(
    r"((?:facebook|instagram)-.+?(?:-(?:\d{4}-\d\d-\d\d|\d\d_\d\d_\d{4})(?=-)|(?=[-_]part[-_]?\d))|.+_\d{8}(?=_part_\d))"
    r"[-_][\w-]+(?: ?\(\d+\))?",
    re.IGNORECASE,
)
"""The parts of a split export share the account and the date, as in facebook-ana-2025-03-01-Xk3bQ9aZ."""

_PLATFORMS_BY_DIRECTORY = {
    "your_facebook_activity": "Facebook",
    "your_activity_across_facebook": "Facebook",
    "your_instagram_activity": "Instagram",
    "your_threads_activity": "Instagram",
}
_ACTIVITY_DIRECTORY = re.compile(rf".*/({'|'.join(_PLATFORMS_BY_DIRECTORY)})/", re.IGNORECASE | re.DOTALL)
_MAILBOX_DIRECTORIES = {"inbox", "archived_threads", "e2ee_cutover", "filtered_threads", "message_requests"}
_CATEGORY_DIRECTORIES = _MAILBOX_DIRECTORIES | {
    *("messages", "posts", "comments", "comments_and_reactions", "groups", "content", "media", "threads"),
    *("personal_information", "profile_information", "account_information"),
}
_PRIVATE_DIRECTORY = re.compile(
    r"/(?:logged_information|security_and_login_information|ads_information|past_instagram_insights"
    r"|apps_and_websites_off_of_\w+|followers_and_following)/",
    re.IGNORECASE,
)
_THREAD_DIRECTORY_NAME = re.compile(r".*_(?:\d{4,}|[\w-]{10})")
_COPY_SUFFIX = re.compile(r" ?\(\d+\)$")
_MESSAGE_FILE_STEM = re.compile(r"message(?:_\d+)?")
_HTML_FILE_STEM = re.compile(
    r"message_\d+|your_posts(?:_\w+)?_\d+|posts_1|post_comments(?:_\d+)?|threads_and_replies|group_posts_and_comments"
)
_LEGACY_INSTAGRAM_SIGNATURES = {
    "comments": re.compile(r'\s*\{\s*"media_comments"\s*:\s*\['),
    "messages": re.compile(r'\s*\[\s*\{\s*"participants"\s*:[^\]]*\]\s*,\s*"conversation"\s*:'),
}
_META_SIGNATURE = re.compile(
    r'"string_(?:map|list)_data"\s*:|"label_values"\s*:\s*\[\s*\{|"(?:cover_photo|reaction)"\s*:\s*\{\s*"(?:uri|reaction)"'
    r'|\A\s*\{\s*"\w+_v[23]"\s*:(?=.*timestamp"\s*:)',
    re.DOTALL,
)
_SUBJECT_KEY = re.compile(r'"(?:subject|author|user|user_id|username|participant)"\s*:')
_NO_POSTS_CAUSE = "this file of a Facebook or Instagram export holds none of its owner's posts, comments or messages"


def get_json_stem(entry: FileEntry) -> str:
    """Return the lower-case stem of a JSON file, without the " (1)" of a copy. Return "" for any other file."""
    return _COPY_SUFFIX.sub("", entry.stem.lower()) if entry.suffix == ".json" else ""


def get_platform_name(entry: FileEntry) -> str | None:
    """Return the platform whose activity directory contains `entry`. Exports before 2024 have no such directory."""
    match = _ACTIVITY_DIRECTORY.match(str(entry.path))
    return _PLATFORMS_BY_DIRECTORY.get(match[1].lower()) if match else None


def is_message_file(entry: FileEntry) -> bool:
    """Return whether `entry` is named like a part of a conversation, which is the same on both platforms."""
    return _MESSAGE_FILE_STEM.fullmatch(get_json_stem(entry)) is not None and not _is_attachment(entry)


def is_in_mailbox(entry: FileEntry) -> bool:
    """Return whether the directory of `entry` is a conversation in a mailbox such as inbox."""
    return entry.path.parent.parent.name.lower() in _MAILBOX_DIRECTORIES


def has_content_name(entry: FileEntry, stem_pattern: re.Pattern[str]) -> bool:
    """Return whether the stem of `entry` matches. Statistics and attachments, which can share it, are excluded."""
    if not stem_pattern.fullmatch(get_json_stem(entry)):
        return False
    return not _is_attachment(entry) and not _PRIVATE_DIRECTORY.search(str(entry.path))


def may_be_renamed(entry: FileEntry) -> bool:
    """Return whether `entry` is a JSON file that is to be identified by its contents, since its path does not."""
    return entry.suffix == ".json" and not _is_in_export_directory(entry) and not _is_attachment(entry)


def find_root(entry: FileEntry) -> PurePosixPath:
    """Return the directory that contains the categories, such as posts and messages, of the export of `entry`."""
    if match := _ACTIVITY_DIRECTORY.match(str(entry.path)):
        return PurePosixPath(match.string[: match.start(1)])
    directory = entry.path.parent
    if is_message_file(entry) and (is_in_mailbox(entry) or _THREAD_DIRECTORY_NAME.fullmatch(directory.name)):
        directory = directory.parent
    while directory.name.lower() in _CATEGORY_DIRECTORIES:
        directory = directory.parent
    return directory


def explain_unreadable(entry: FileEntry) -> str | None:
    """Return the cause and the remedy if `entry` belongs to an HTML export, an obsolete one or one without posts."""
    if entry.suffix not in (".html", ".json"):
        return None
    is_in_export = _is_in_export_directory(entry)
    if entry.suffix == ".html":
        if is_in_export or _HTML_FILE_STEM.fullmatch(entry.stem.lower()):
            return f"this Facebook or Instagram export is in HTML format, which cannot be read. {REMEDY}"
    elif is_in_export:
        return f"{_NO_POSTS_CAUSE}, and no file with it does. Give the whole export. If this is all of it: {REMEDY}"
    elif (signature := _LEGACY_INSTAGRAM_SIGNATURES.get(get_json_stem(entry))) and signature.match(
        read_ascii_head(entry)
    ):
        return f"this Instagram export has the layout of 2020 or earlier, which cannot be read. {REMEDY}"
    return None


def has_subject_key(head: str) -> bool:
    """Return whether the JSON text `head` has a key for a post's author, as a researcher's table does."""
    return _SUBJECT_KEY.search(head) is not None


def check_not_private(entry: FileEntry) -> None:
    """Raise `InputError` if the standalone JSON file `entry`, which holds no posts, is from one of Meta's exports.

    Searches and other people's posts would otherwise be read as a table of posts.
    """
    if not _is_in_export_directory(entry):
        head = read_ascii_head(entry)
        if not _META_SIGNATURE.search(head) or has_subject_key(head):
            return
    raise InputError(f"{entry.location}: {_NO_POSTS_CAUSE}, so it is never read as posts. Give the whole export.")


def _is_in_export_directory(entry: FileEntry) -> bool:
    return bool(get_platform_name(entry) or _PRIVATE_DIRECTORY.search(str(entry.path)))


def _is_attachment(entry: FileEntry) -> bool:
    """Return whether `entry` lies in a subdirectory of a conversation, which holds the files that people sent."""
    return entry.path.parent.parent.parent.name.lower() in _MAILBOX_DIRECTORIES
