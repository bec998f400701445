"""Reads an Instagram export in JSON format: captions, comments, Threads posts and conversations."""

import re
from collections.abc import Iterator, Sequence

from symptrace.readers.context import ReadContext
from symptrace.readers.exports import meta_files
from symptrace.readers.exports.file_names import parse_names
from symptrace.readers.exports.meta_account import AccountFormat, AccountPost, list_records, read_account
from symptrace.readers.exports.meta_json import (
    COMMENT_LABELS,
    get_labelled_fields,
    get_labelled_text,
    get_unix_time,
    repair_text,
)
from symptrace.readers.exports.platform import ExportLayout
from symptrace.readers.files.decoding import read_ascii_head
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.records import PostRecord, get_list_items, get_nested_field, get_text_field

PLATFORM_NAME = "Instagram"
FORMAT_NAME = "Instagram export"
EXPECTED_FILES = "posts_1.json"

_PROFILE_STEM = "personal_information"
_UNIQUE_STEM = re.compile(r"(?:reels_comments|threads_and_replies|igtv_videos)(?:_\d+)?")
_STEM = re.compile(
    rf"{_UNIQUE_STEM.pattern}|(?:posts|reels|stories|archived_posts|post_comments)(?:_\d+)?|{_PROFILE_STEM}"
)
_LIST_KEY_SIGNATURE = re.compile(
    r'\s*\{\s*"(?:ig_(?:reels_media|stories|archived_post_media|igtv_media)|text_post_app_text_posts'
    r'|comments_(?:media|reels)_comments)"\s*:'
)
_MEDIA_SIGNATURE = re.compile(r'"media"\s*:\s*\[\s*\{[^\[\]]{0,4000}"creation_timestamp"\s*:')
_COMMENT_SIGNATURE = re.compile(r'"string_map_data"\s*:\s*\{\s*"Comment"\s*:')
_LABEL_SIGNATURE = re.compile(r'"(?:string_map_data|label_values)"\s*:\s*[\[{]')
_PROFILE_SIGNATURE = re.compile(r'\s*\{\s*"profile_user"\s*:')
_NAME_LABELS = parse_names("name, nombre, nome, nom, naam")
_USERNAME_LABELS = parse_names(
    "username, nombre de usuario, nome de usuário, nome de utilizador, nom d'utilisateur, nom de profil, Benutzername,"
    "nome utente, gebruikersnaam"
)
_USERNAME = re.compile(r"[a-z0-9._]{1,30}")


def _has_export_name(entry: FileEntry) -> bool:
    return meta_files.has_content_name(entry, _STEM) or meta_files.is_message_file(entry)


def _is_renamed_file(entry: FileEntry) -> bool:
    return meta_files.may_be_renamed(entry) and _has_post_contents(read_ascii_head(entry))


LAYOUT = ExportLayout(
    find_root=lambda entry: meta_files.find_root(entry) if _has_export_name(entry) else entry.path,
    is_renamed_file=_is_renamed_file,
    is_extra_file=lambda entry: _has_export_name(entry) and meta_files.get_platform_name(entry) != "Facebook",
    part_name=meta_files.PART_NAME,
)


def is_post_file(entry: FileEntry, is_standalone: bool) -> bool:
    """Return whether `entry` identifies an Instagram export. See `ExportPlatform`.

    Outside an activity directory, a conversation could also be Facebook's, so it is only an extra file.
    """
    if entry.suffix != ".json":
        return False
    stem = meta_files.get_json_stem(entry)
    if not _has_export_name(entry):
        return is_standalone and _is_renamed_file(entry)
    if stem == _PROFILE_STEM:
        return not is_standalone and _PROFILE_SIGNATURE.match(read_ascii_head(entry)) is not None
    if platform_name := meta_files.get_platform_name(entry):
        return platform_name == PLATFORM_NAME
    if meta_files.is_message_file(entry):
        return False
    if _UNIQUE_STEM.fullmatch(stem):
        return True
    head = read_ascii_head(entry)
    return _has_post_contents(head) or _LABEL_SIGNATURE.search(head) is not None


def read_posts(entries: Sequence[FileEntry], subject: str, context: ReadContext) -> Iterator[PostRecord]:
    """Yield the captions, the comments and the owner's messages. See `ExportPlatform`."""
    account_format = AccountFormat(
        profile_stem=_PROFILE_STEM,
        get_owner_names=_get_owner_names,
        parse_record=_parse_record,
        is_media_title_caption=True,
    )
    return read_account(account_format, entries, subject, context)


def _has_post_contents(head: str) -> bool:
    if not head.lstrip().startswith("["):
        return _LIST_KEY_SIGNATURE.match(head) is not None
    return bool(_COMMENT_SIGNATURE.search(head) or (_MEDIA_SIGNATURE.search(head) and '"label_values"' not in head))


def _get_owner_names(document: object) -> list[str]:
    """Return the display name, and the username, which conversations show if there is no display name."""
    fields = get_labelled_fields(next(iter(list_records(document)), None))
    names = (get_labelled_text(fields, _NAME_LABELS), get_labelled_text(fields, _USERNAME_LABELS))
    return [name for name in names if name]


def _parse_record(record: object) -> AccountPost | None:
    if get_nested_field(record, "string_map_data") is not None:
        return _parse_comment(get_labelled_fields(record))
    if comments := get_list_items(get_nested_field(record, "string_list_data")):
        # Before 2023 a comment is a list of one item, and `title` is the account that it was left on.
        time = get_unix_time(comments[0], "timestamp")
        return AccountPost(time, repair_text(get_text_field(comments[0], "value")), "comment") if time else None

    # The caption and the time of a post with one photo or video are those of its media.
    items = [record, *get_list_items(get_nested_field(record, "media"))]
    time = next(filter(None, (get_unix_time(item, "creation_timestamp") for item in items)), "")
    titles = [title for item in items if isinstance(title := get_nested_field(item, "title"), str)]
    if not time or not (titles or any(get_text_field(item, "uri") for item in items)):
        return None
    details = [get_nested_field(item, "text_app_post") for item in items]
    return AccountPost(
        time,
        repair_text(next(filter(None, titles), "")),
        "comment" if any(get_nested_field(item, "is_reply") is True for item in details) else "post",
        "Threads" if any(item is not None for item in details) else None,
    )


def _parse_comment(fields: dict[str, object]) -> AccountPost | None:
    """Return the comment in `fields`, which are its text, the username of the post's owner, and its time.

    In a language whose labels are unknown, the text is the only value that is no username, or else the first of two.
    """
    time = next(filter(None, (get_unix_time(field, "timestamp") for field in fields.values())), "")
    if (text := get_labelled_text(fields, COMMENT_LABELS)) is not None:
        return AccountPost(time, text, "comment")
    if "time" in fields:  # the labels are English
        return AccountPost(time, "", "comment") if fields.keys() <= {"time", "mediaowner"} else None
    values = [value for field in fields.values() if (value := get_text_field(field, "value"))]
    texts = [value for value in values if not _USERNAME.fullmatch(value)] or values[:-1]
    return AccountPost(time, repair_text(texts[0]), "comment") if time and len(texts) == 1 else None
