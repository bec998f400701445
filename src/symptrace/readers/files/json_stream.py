"""Reads a JSON document one value at a time, so that memory use does not depend on its size."""

import json
import re
from collections.abc import Iterator

from symptrace.corpus import limits
from symptrace.exceptions import InputError

_WHITESPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)


class JsonStream:
    """A cursor in a JSON document. As in `parse_json`, numbers are returned as strings.

    Every method raises `InputError` if the document is invalid at the cursor.

    Args:
        blocks: The document, in blocks of complete lines.
        location: The file's name in error messages.
        remedy: The sentence that ends an error message.
    """

    def __init__(self, blocks: Iterator[str], location: str, remedy: str) -> None:
        self._blocks = blocks
        self._location = location
        self._remedy = remedy
        self._buffer = ""
        self._offset = 0
        self._discarded_line_count = 0

    def peek_character(self) -> str:
        """Skip whitespace, and return the next character without consuming it, or "" at the end of the document."""
        while True:
            self._offset = _WHITESPACE.match(self._buffer, self._offset).end()  # type: ignore[union-attr]
            if self._offset < len(self._buffer) or not self._extend_buffer():
                return self._buffer[self._offset : self._offset + 1]

    def read_value(self) -> object:
        """Consume and return the value at the cursor, whose size is limited to `MAX_DOCUMENT_BYTES`."""
        self.peek_character()
        while True:
            try:
                value, end_offset = _DECODER.raw_decode(self._buffer, self._offset)
            except json.JSONDecodeError as error:
                is_incomplete = error.pos >= len(self._buffer) or error.msg.startswith("Unterminated string")
                if not is_incomplete or not self._extend_buffer():
                    raise self._build_syntax_error(error.pos) from None
            except RecursionError:
                raise InputError(f"{self._location}: this JSON is nested too deeply. {self._remedy}") from None
            else:
                self._check_value_length(end_offset - self._offset)
                self._offset = end_offset
                return value

    def iter_keys(self) -> Iterator[str]:
        """Yield each key of the object at the cursor. The caller must consume its value before the next iteration."""
        for _ in self._iter_members("{", "}"):
            key = self.read_value()
            if not isinstance(key, str):
                raise self._build_syntax_error(self._offset)
            self._consume_character(":")
            yield key

    def iter_items(self) -> Iterator[None]:
        """Yield once for each item of the array at the cursor. The caller must consume the item."""
        return self._iter_members("[", "]")

    def check_end(self) -> None:
        """Raise `InputError` if anything but whitespace follows the cursor."""
        if self.peek_character():
            raise self._build_syntax_error(self._offset)

    def _iter_members(self, opening_bracket: str, closing_bracket: str) -> Iterator[None]:
        self._consume_character(opening_bracket)
        if self.peek_character() != closing_bracket:
            yield
            while self.peek_character() == ",":
                self._offset += 1
                yield
        self._consume_character(closing_bracket)

    def _consume_character(self, character: str) -> None:
        if self.peek_character() != character:
            raise self._build_syntax_error(self._offset)
        self._offset += 1

    def _extend_buffer(self) -> bool:
        """Discard the consumed text and at least double the rest. Return False at the end of the document."""
        pending_length = len(self._buffer) - self._offset
        self._check_value_length(pending_length)
        blocks = []
        added_length = 0
        while added_length <= pending_length and (block := next(self._blocks, "")):
            blocks.append(block)
            added_length += len(block)
        if blocks:
            self._discarded_line_count += self._buffer.count("\n", 0, self._offset)
            self._buffer = "".join([self._buffer[self._offset :], *blocks])
            self._offset = 0
        return bool(blocks)

    def _check_value_length(self, length: int) -> None:
        if length > limits.MAX_DOCUMENT_BYTES:
            limit = limits.format_megabytes(limits.MAX_DOCUMENT_BYTES)
            raise InputError(f"{self._location}: one JSON value is over the limit of {limit}. {self._remedy}")

    def _build_syntax_error(self, offset: int) -> InputError:
        line_number = self._discarded_line_count + self._buffer.count("\n", 0, offset) + 1
        return InputError(
            f"{self._location}, line {line_number}: expected JSON, but it is cut off or damaged. {self._remedy}"
        )
