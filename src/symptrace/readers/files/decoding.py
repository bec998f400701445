"""Decodes bytes to text, and text to JSON values."""

import codecs
import io
import json
import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
from charset_normalizer import from_bytes

from symptrace.corpus import limits
from symptrace.exceptions import InputError
from symptrace.readers.files.entries import FileEntry

ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}
"""The supported codecs, which are those that Excel and Notepad write, with their display names."""

_SAMPLE_BYTES = 16_000_000
_READ_SIZE = 1 << 16
_PARTIAL_CHARACTER = re.compile(rb"[\xc2-\xf4][\x80-\xbf]{0,2}\Z")
_WHITESPACE = re.compile(r"\s*")
_ITEM_SEPARATOR = re.compile(r"\s*,\s*")
_ARRAY_END = re.compile(r"\s*+\][\s;]*+\Z")
_JSON_REMEDY = "Correct it there, or export the file again."
_JSON_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)


def detect_encoding(source: FileEntry | bytes) -> str:
    """Return the key in `ENCODINGS` that decodes the first `_SAMPLE_BYTES` of `source`. Default: "utf_8"."""
    head = source.read_head(_SAMPLE_BYTES + 2) if isinstance(source, FileEntry) else source
    character_boundaries = (offset for offset in range(_SAMPLE_BYTES, 0, -2) if head[offset : offset + 2].isascii())
    sample = head[: next(character_boundaries, 0)]
    last_character = _PARTIAL_CHARACTER.search(sample, max(len(sample) - 3, 0))
    if last_character and b"\0" not in sample and not sample[: last_character.start()].isascii():
        # UTF-8 that is cut off inside a character would pass as Windows-1252.
        sample = sample[: last_character.start()]
    # The library's noise heuristics reject ordinary posts, so these settings leave only the test of decoding.
    match = from_bytes(
        sample, steps=1, chunk_size=1, threshold=1e9, cp_isolation=[*ENCODINGS], preemptive_behaviour=False
    ).best()
    return match.encoding if match else "utf_8"


def read_ascii_head(entry: FileEntry, byte_count: int = _READ_SIZE) -> str:
    """Return the ASCII characters in the first `byte_count` bytes, for format detection in any encoding."""
    return entry.read_head(byte_count).replace(b"\0", b"").decode("ascii", "ignore")


def read_text(entry: FileEntry) -> str:
    """Return the contents of `entry` in its detected encoding, without a byte order mark.

    Raises:
        InputError: The file cannot be decoded, or exceeds `MAX_DOCUMENT_BYTES`.
    """
    data = entry.read()
    encoding = detect_encoding(data)
    with _translate_decode_errors(entry, encoding):
        return data.decode(encoding).removeprefix("\ufeff")


def iter_line_blocks(entry: FileEntry, encoding: str, min_block_bytes: int = _READ_SIZE) -> Generator[bytes]:
    """Yield the contents of `entry` as UTF-8, in blocks of complete lines with their original line endings.

    Raises:
        InputError: The file is not valid in `encoding`, or a line exceeds `MAX_LINE_BYTES`.
    """
    pending_chunks: list[bytes] = []
    pending_bytes = 0
    for chunk in _iter_utf8_chunks(entry, encoding):
        line_end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r", 0, -1)) + 1  # a final "\r" may be half of "\r\n"
        if line_end and pending_bytes >= min_block_bytes:
            yield b"".join([*pending_chunks, chunk[:line_end]])
            pending_chunks = []
            pending_bytes = 0
            chunk = chunk[line_end:]
        pending_chunks.append(chunk)
        pending_bytes += len(chunk)
        if pending_bytes > min_block_bytes + limits.MAX_LINE_BYTES:
            raise build_long_line_error(entry)
    if pending_bytes:
        yield b"".join(pending_chunks)


def _iter_utf8_chunks(entry: FileEntry, encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    with _translate_decode_errors(entry, encoding), entry.open() as stream:
        chunk = stream.read(_READ_SIZE).removeprefix(codecs.BOM_UTF8)
        while chunk:
            text = decoder.decode(chunk)  # also validates UTF-8
            yield chunk if encoding == "utf_8" else text.encode()
            chunk = stream.read(_READ_SIZE)
        decoder.decode(b"", final=True)


def build_long_line_error(entry: FileEntry) -> InputError:
    """Return the error for a line of `entry` that exceeds `MAX_LINE_BYTES`."""
    limit = limits.format_megabytes(limits.MAX_LINE_BYTES)
    return InputError(f"{entry.location}: a line is over the limit of {limit}. Put each post on a separate line.")


def count_byte(byte: bytes, block: bytes) -> int:
    """Return `block.count(byte)` for a single byte, about three times as fast."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == byte[0]))


@contextmanager
def _translate_decode_errors(entry: FileEntry, encoding: str) -> Iterator[None]:
    """Turn a `UnicodeError` into an `InputError` that names the first undecodable line."""
    try:
        yield
    except UnicodeError as error:
        if getattr(error, "reason", "") == "unexpected end of data":
            raise InputError(
                f"{entry.location}: this file is cut off inside a character. Export or copy it again."
            ) from None
        with entry.open() as stream:
            text_stream = io.TextIOWrapper(stream, encoding, "replace")
            lines = iter(partial(text_stream.readline, limits.MAX_LINE_BYTES), "")
            line_number = next((number for number, line in enumerate(lines, 1) if "\ufffd" in line), 1)
        raise InputError(
            f"{entry.location}, line {line_number}: this is not {ENCODINGS[encoding]} text. Save the file as UTF-8."
        ) from None


def parse_json(text: str, location: str, first_line: int = 1, remedy: str = _JSON_REMEDY) -> object:
    """Parse JSON, keeping numbers as strings, because ids often exceed the precision of a float.

    Args:
        text: The JSON document.
        location: The file's name in error messages.
        first_line: The line number of the start of `text` in that file.
        remedy: The last sentence of the error about invalid JSON.

    Raises:
        InputError: `text` is invalid or nested too deeply.
    """
    with _translate_json_errors(location, remedy, first_line):
        return _JSON_DECODER.decode(text)


def iter_json_records(entry: FileEntry, remedy: str) -> Iterator[object]:
    """Yield the items of the JSON array in `entry`, or its root if that is no array. `remedy` ends an error."""
    text = read_text(entry)
    if array_start := re.match(r"\s*\[", text):
        return iter_json_items(text, array_start.end(), entry.location, remedy)
    return iter([parse_json(text, entry.location, remedy=remedy)])


def iter_json_items(text: str, offset: int, location: str, remedy: str = _JSON_REMEDY) -> Iterator[object]:
    """Yield the items of a JSON array one at a time, which needs less memory than `parse_json`.

    Args:
        text: Text that ends with the array, apart from whitespace and semicolons.
        offset: The index just after the array's opening bracket.
        location: The file's name in error messages.
        remedy: The last sentence of the error about invalid JSON.
    """
    with _translate_json_errors(location, remedy):
        separator_pattern = _WHITESPACE
        while not _ARRAY_END.match(text, offset):
            separator = separator_pattern.match(text, offset)
            if not separator:
                raise json.JSONDecodeError("Expecting ',' or ']'", text, offset)
            item, offset = _JSON_DECODER.raw_decode(text, separator.end())
            separator_pattern = _ITEM_SEPARATOR
            yield item


@contextmanager
def _translate_json_errors(location: str, remedy: str, first_line: int = 1) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        raise InputError(
            f"{location}, line {error.lineno + first_line - 1}: expected JSON, but it is cut off or damaged at column "
            f"{error.colno} ({error.msg.removesuffix(' at')}). {remedy}"
        ) from None
    except RecursionError:
        raise InputError(f"{location}: this JSON is nested too deeply to hold posts. Export it as flat rows.") from None


def replace_surrogates(text: str) -> str:
    """Replace lone surrogates, as left by truncating a post inside an emoji, with U+FFFD."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text)
