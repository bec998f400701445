"""Matches the translated names of an export's files, directories and fields."""

import re
import unicodedata
from pathlib import PurePosixPath

from symptrace.exceptions import InputError
from symptrace.readers.files.decoding import read_ascii_head
from symptrace.readers.files.entries import FileEntry

_ASCII_SEPARATORS = re.compile(r"[^a-z0-9]+")
_SNIFFED_BYTES = 16_384


def normalize_name(name: str) -> str:
    """Return only the letters and digits of `name`, case-folded and without accents."""
    if name.isascii():
        return _ASCII_SEPARATORS.sub("", name.lower())
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


def parse_names(names: str) -> frozenset[str]:
    """Return the normalized forms of the comma-separated `names`."""
    return frozenset(map(normalize_name, names.split(",")))


COMMENTS_NAMES = parse_names(
    "comments, comment, comentarios, comentario, commentaires, commentaire, Kommentare, Kommentar, commenti, commento,"
    "reacties, reactie, comentaris, comentarii, komentarze, komentáře, kommentarer, kommentit, yorumlar, komentar,"
    "комментарии, комментарий, коментарі, σχόλια, التعليقات, コメント, 댓글, 评论, 留言"
)


def find_file_root(entry: FileEntry, standard_name: re.Pattern[str]) -> PurePosixPath:
    """Return the directory of a file whose lower-case name matches `standard_name`, and otherwise the file's path.

    Each renamed file is thus a separate export, because ann.json and bob.json belong to different people.
    """
    return entry.path.parent if standard_name.fullmatch(entry.name.lower()) else entry.path


def has_json_signature(entry: FileEntry, signature: re.Pattern[str]) -> bool:
    """Return whether `entry` is a JSON file whose first `_SNIFFED_BYTES` contain `signature`."""
    return entry.suffix == ".json" and signature.search(read_ascii_head(entry, _SNIFFED_BYTES)) is not None


def reject_private_file(entry: FileEntry, signatures: dict[str, str], export_name: str, remedy: str) -> None:
    """Raise `InputError` if the standalone file `entry` is one of an export's JSON files that hold no posts.

    Args:
        entry: The file that the user gave as a source.
        signatures: For each pattern of a lower-case file stem, a pattern that the file's head contains.
        export_name: The platform's `FORMAT_NAME`.
        remedy: The last sentence of the message.
    """
    for stem_pattern, signature in signatures.items():
        if re.fullmatch(stem_pattern, entry.stem.lower()) and has_json_signature(entry, re.compile(signature)):
            raise InputError(
                f"{entry.location}: this file of a {export_name} holds account data and no messages, so it is never "
                f"read. {remedy}"
            )
