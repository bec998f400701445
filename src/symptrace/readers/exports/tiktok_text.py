"""Parses TikTok's text export, in which the names of files and of `Key: value` fields are translated."""

import re
from collections import Counter
from enum import Enum, auto
from pathlib import PurePosixPath

from symptrace.exceptions import InputError
from symptrace.readers.exports.file_names import COMMENTS_NAMES, normalize_name, parse_names
from symptrace.readers.exports.tiktok_sections import REMEDY, TextItem, TikTokSections
from symptrace.readers.files.decoding import read_ascii_head, read_text
from symptrace.readers.files.entries import FileEntry


class TextFile(Enum):
    """The files that are opened."""

    COMMENTS = auto()
    POSTS = auto()
    MESSAGES = auto()
    PROFILE = auto()


_FILE_NAMES = {
    TextFile.COMMENTS: COMMENTS_NAMES,
    TextFile.POSTS: parse_names(
        "posts, post, videos, video, publicaciones, publicación, publicações, publicação, publications, publication,"
        "Beiträge, Beitrag, berichten, публикации"
    ),
    TextFile.MESSAGES: parse_names(
        "direct messages, direct message, chat history, mensajes directos, mensaje directo, mensagens diretas,"
        "mensagem direta, messages directs, message direct, messages privés, Direktnachrichten, Direktnachricht,"
        "messaggi diretti, directe berichten, личные сообщения, group chat, chat de grupo, chat grupal, chat em grupo,"
        "discussion de groupe, Gruppenchat, chat di gruppo, groepschat"
    ),
    TextFile.PROFILE: parse_names(
        "profile information, profile info, información del perfil, información de perfil, informações do perfil,"
        "informações de perfil, informations du profil, informations de profil, Profilinformationen,"
        "informazioni del profilo, profielinformatie, данные профиля"
    ),
}
_FILE_TYPES = {name: file_type for file_type, names in _FILE_NAMES.items() for name in names}
_SECTION_DIRECTORY = re.compile(r"(?:profi|perfil|профил|(?:your)?activity)\D*")
_TITLE_KEYS = parse_names("title, título, titre, Titel, titolo, заголовок, название")
_USER_NAME_KEYS = parse_names(
    "username, nombre de usuario, nome de usuário, nome de utilizador, nom d'utilisateur, Benutzername, Anmeldename,"
    "nome utente, gebruikersnaam, имя пользователя"
)
_METADATA_KEYS = _USER_NAME_KEYS | parse_names(
    "photo, foto, sticker, url, link, video link, original post link, likes, who can view, sound, location, ubicación,"
    "localização, lieu, Standort, posizione, locatie"
)

_TIME = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"
_FIELD = re.compile(r"([^:：]{1,60})[:：] ?(.*)")
_TIME_FIELD = re.compile(rf"([^:：]{{1,30}})[:：] ?({_TIME})(?: UTC)?\s*")
_SIGNATURE = re.compile(rf"\s*+[^:\r\n]{{0,30}}:? ?{_TIME}(?: UTC)? *[\r\n]")
_CHAT_SIGNATURE = re.compile(r"\s*>>> ")
_CHAT_HEADER = re.compile(r">>> .*:\s*")
_MESSAGE_LINE = re.compile(rf"({_TIME})(?: UTC)? (?:([^:]+):(?: |$))?(.*)")
_METADATA_VALUE = re.compile(r"N/A|n\.v\.t\.|https?://\S+", re.IGNORECASE)
_EMPTY_SECTION = re.compile(r"\s*+[^:\d\r\n]*+\s*")
"""A sentence such as "You have no data in this section"."""
_HEAD_BYTES = 512


def get_file_type(entry: FileEntry) -> TextFile | None:
    """Return which file `entry` is, judged by its name alone."""
    return _FILE_TYPES.get(normalize_name(entry.stem)) if entry.suffix == ".txt" else None


def starts_with_record(entry: FileEntry) -> bool:
    """Return whether the first line is a field that holds a time."""
    return _SIGNATURE.match(read_ascii_head(entry, _HEAD_BYTES)) is not None


def starts_with_chat(entry: FileEntry) -> bool:
    """Return whether the first line is the header of a conversation, which is not translated."""
    return _CHAT_SIGNATURE.match(read_ascii_head(entry, _HEAD_BYTES)) is not None


def is_empty_section(entry: FileEntry) -> bool:
    """Return whether `entry` holds only TikTok's sentence for a section with no data."""
    return _EMPTY_SECTION.fullmatch(read_ascii_head(entry, _HEAD_BYTES)) is not None


def find_text_root(entry: FileEntry) -> PurePosixPath:
    """Return the parent of the section's directory. Other directories may be named after people."""
    directory = entry.path.parent
    name = normalize_name(directory.name)
    is_section = name in _FILE_TYPES or (_SECTION_DIRECTORY.fullmatch(name) and not directory.suffix)
    return directory.parent if is_section else directory


def add_text_sections(entry: FileEntry, sections: TikTokSections) -> None:
    """Add the contents of the text file `entry` to `sections`. Of the profile, only the user name is taken.

    Raises:
        InputError: The file's layout is unknown.
    """
    lines = re.split(r"\r\n?|\n", read_text(entry).strip())
    file_type = get_file_type(entry)
    if file_type is TextFile.PROFILE:
        fields = filter(None, map(_FIELD.fullmatch, lines))
        sections.owner = next((field[2].strip() for field in fields if normalize_name(field[1]) in _USER_NAME_KEYS), "")
    elif _CHAT_HEADER.fullmatch(lines[0]):
        _add_chats(lines, sections)
    elif file_type is TextFile.MESSAGES or not (first_field := _TIME_FIELD.fullmatch(lines[0])):
        raise InputError(f"{entry.location}: this text file of TikTok is cut off, or its layout is unknown. {REMEDY}")
    else:
        _add_posts(lines, first_field[1], file_type, sections)


def _add_posts(lines: list[str], time_key: str, file_type: TextFile | None, sections: TikTokSections) -> None:
    """Add the records of a file of comments or videos. Each starts with the field `time_key`."""
    records: list[tuple[str, list[str]]] = []
    for line in lines:
        if (field := _TIME_FIELD.fullmatch(line)) and field[1] == time_key:
            records.append((field[2], []))
        else:
            records[-1][1].append(line)
    key_counts = Counter(key for _, record_lines in records for key in set(map(_get_key, record_lines)) if key)
    shared_keys = {key for key, count in key_counts.items() if count == len(records) > 1}
    field_keys = _METADATA_KEYS | shared_keys
    for time, record_lines in records:
        text = _extract_value(record_lines, _TITLE_KEYS if file_type is TextFile.POSTS else COMMENTS_NAMES, field_keys)
        if file_type is TextFile.POSTS:
            sections.captions.append(TextItem(time, text or ""))
        elif text is not None:
            sections.comments.append(TextItem(time, text))
        else:
            sections.unknown_count += 1


def _get_key(line: str) -> str:
    return normalize_name(field[1]) if (field := _FIELD.fullmatch(line)) else ""


def _extract_value(lines: list[str], keys: frozenset[str], field_keys: frozenset[str]) -> str | None:
    """Return the value of the first of `keys`, or None. A value may span lines, up to the next of `field_keys`."""
    value_lines: list[str] = []
    for line in lines:
        field = _FIELD.fullmatch(line)
        if not value_lines:
            if field and normalize_name(field[1]) in keys:
                value_lines.append(field[2])
        elif field and (normalize_name(field[1]) in field_keys or _METADATA_VALUE.fullmatch(field[2])):
            break
        else:
            value_lines.append(line)
    return "\n".join(value_lines) if value_lines else None


def _add_chats(lines: list[str], sections: TikTokSections) -> None:
    """Add the conversations. A message is `time sender: text`, or the fields Date, From and Content in that order."""
    chats: list[list[list[str]]] = []
    for line in lines:
        if _CHAT_HEADER.fullmatch(line):
            chats.append([])
        elif _MESSAGE_LINE.fullmatch(line) or _TIME_FIELD.fullmatch(line) or (line.strip() and not chats[-1]):
            chats[-1].append([line])
        elif chats[-1]:
            chats[-1][-1].append(line)
    for chat in chats:
        messages = list(map(_parse_message, chat))
        sections.unknown_count += messages.count(None)
        sections.chats.append([message for message in messages if message])


def _parse_message(lines: list[str]) -> TextItem | None:
    if match := _MESSAGE_LINE.fullmatch(lines[0]):
        return TextItem(match[1], "\n".join([match[3], *lines[1:]]), match[2] or "")
    match [_TIME_FIELD.fullmatch(lines[0]), *map(_FIELD.fullmatch, lines[1:3])]:
        case [re.Match() as time, re.Match() as sender, re.Match() as content]:
            return TextItem(time[2], "\n".join([content[2], *lines[3:]]), sender[2].strip())
    return None
