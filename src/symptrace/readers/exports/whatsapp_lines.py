"""Splits a WhatsApp chat at its message headers.

    1/13/24, 9:05 PM - Ana: text        Android
    [13.01.24, 21:05:09] Ana: text      iOS

A line with no header continues the message before it.
"""

import re
from collections.abc import Iterator
from contextlib import closing

import polars as pl

from symptrace.corpus import limits
from symptrace.exceptions import InputError
from symptrace.readers.exports.whatsapp_times import DATE_PATTERN, MARK, TIMESTAMP_PATTERN
from symptrace.readers.files.decoding import detect_encoding, iter_line_blocks
from symptrace.readers.files.entries import FileEntry

_HEADER = rf"{MARK}*(?:\[{MARK}*{TIMESTAMP_PATTERN}\]|{TIMESTAMP_PATTERN}\p{{Zs}}[-–])\p{{Zs}}"
_SENDER_PREFIX = r"^[^\n]+?:(?:[ \xa0\n]|$)"
_INCOMPLETE_HEADER = re.compile(r"\n[\u200e\u200f]?\[?\d+[-/.][\d\s/.,:-]*(?:[ap]\.?\s?m?\.?[\s-]*)?\Z", re.IGNORECASE)
_TITLE = r'(?:[^\n,;\t|"]*\n){0,4}'
"""Lines that someone typed above a chat. They have no separator, unlike a table's header."""
_BLOCK_BYTES = 4_000_000
_HEAD_BYTES = 8192


def has_chat_head(entry: FileEntry, *, allow_preamble: bool) -> bool:
    """Return whether `entry` starts with a header, possibly under a title. `allow_preamble` allows any text."""
    head = entry.read_head(_HEAD_BYTES)
    if not re.search(rb"(?:\]|-|\x96|\x93|\x13)\0?[ \xc2]", head):  # spares most tables the slower test
        return False
    head = head.rpartition(b" ")[0] if b"\0" not in head else head  # ends with a whole character
    text = head.decode(detect_encoding(head), "replace").replace("\r", "\n").lstrip("\ufeff \t\n")
    pattern = f"(?m)^{_HEADER}" if allow_preamble else rf"^{_HEADER}|^{_TITLE}{_HEADER}[^\n]*(?:: |\n{_HEADER})"
    return pl.Series([text]).str.contains(pattern).item()


def starts_with_header(texts: pl.Series) -> pl.Series:
    """Return whether each of `texts` starts with a message header."""
    return texts.str.contains(f"^{_HEADER}")


def split_messages(entry: FileEntry) -> pl.DataFrame:
    """Return a row for each header of `entry`, after one for any text before the first.

    Returns:
        `line` (1-based), `date`, `clock`, `is_ios`, `is_attachment`, `sender` and `text`. A notice has no `sender`, and
        text before the first header has no `date`.

    Raises:
        InputError: The file cannot be decoded, or exceeds `MAX_DOCUMENT_BYTES` or `MAX_LINE_BYTES`.
    """
    rows = pl.concat(map(_parse_block, _iter_text_blocks(entry)))
    rows = rows.with_columns(line=pl.col("line_count").cum_sum() - pl.col("line_count") + 1)
    # A typed line such as "12.3.24 10:30 - dentist" resembles a notice, but not in the form of its timestamp.
    is_notice = rows["sender"].is_null() & rows["date"].is_not_null()
    is_continuation = rows["date"].is_null()
    if is_notice.any() and rows["sender"].is_not_null().any():
        forms = _get_timestamp_forms(rows)
        is_continuation |= is_notice & ~forms.is_in(forms.filter(rows["sender"].is_not_null()).unique().implode())
    return _join_continuations(rows, is_continuation.scatter(0, False)).drop("header", "line_count")


def _iter_text_blocks(entry: FileEntry) -> Iterator[str]:
    """Yield blocks of whole lines that end with "\\n", without a last header that is cut off."""
    byte_count = 0
    with closing(iter_line_blocks(entry, detect_encoding(entry), _BLOCK_BYTES)) as blocks:
        for block in blocks:
            byte_count += len(block)
            if byte_count > limits.MAX_DOCUMENT_BYTES:
                raise InputError(
                    f"{entry.location}: this chat is over the limit of "
                    f"{limits.format_megabytes(limits.MAX_DOCUMENT_BYTES)}. Split it into several files."
                )
            text = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n").translate(None, b"\0\x1a").decode()
            yield text if text.endswith("\n") else _INCOMPLETE_HEADER.sub("", text) + "\n"
    if not byte_count:
        yield ""


def _parse_block(text: str) -> pl.DataFrame:
    segments = pl.Series("text", [text]).str.replace_all(f"(?m)^{_HEADER}", "\0$0").str.split("\0").explode()
    if len(segments) > 1 and not segments[0]:
        segments = segments[1:]
    segment = pl.col("text")
    header = pl.col("header")
    sender = pl.col("sender")
    # `extract_all` is several times as fast as `extract`, which tracks capture groups.
    return (
        segments.to_frame()
        .with_columns(
            header=segment.str.extract_all(f"^{_HEADER}").list.first(),
            line_count=segment.str.count_matches("\n", literal=True),
        )
        .with_columns(
            segment.str.strip_prefix(header.fill_null("")),
            date=header.str.extract_all(DATE_PATTERN).list.first(),
            clock=header.str.replace(DATE_PATTERN, " "),
            is_ios=header.str.contains("[", literal=True),
            is_attachment=header.str.contains(r"^[\u200e?]"),
        )
        .with_columns(sender=pl.when(header.is_not_null()).then(segment.str.extract_all(_SENDER_PREFIX).list.first()))
        .with_columns(
            segment.str.strip_prefix(sender.fill_null("")),
            sender.str.strip_chars_end().str.strip_suffix(":").str.strip_chars().cast(pl.Categorical),
            pl.when(sender.is_null()).then(header).alias("header"),
            pl.col("date", "clock").cast(pl.Categorical),
        )
    )


def _get_timestamp_forms(rows: pl.DataFrame) -> pl.Series:
    """Return a hash of the punctuation of each timestamp."""
    forms = {}
    for name in ("date", "clock"):
        values = rows[name].drop_nulls().unique()
        punctuation = values.cast(pl.String).str.replace_all(r"-?\p{L}\.?|[^-/.:,\[]", "")
        forms[name] = rows[name].replace_strict(values, punctuation.hash(), default=None)
    return pl.DataFrame(forms).hash_rows()


def _join_continuations(rows: pl.DataFrame, is_continuation: pl.Series) -> pl.DataFrame:
    """Append the header and text of each continuation to the last row before it that is none."""
    if not is_continuation.any():
        return rows
    suffixes = (
        rows.select(index=(~is_continuation).cum_sum() - 1, text=pl.col("header"), body="text")
        .filter(is_continuation)
        .group_by("index", maintain_order=True)
        .agg((pl.col("text").fill_null("") + pl.col("body")).str.join(""))
    )
    rows = rows.filter(~is_continuation)
    joined_texts = rows["text"].gather(suffixes["index"]) + suffixes["text"]
    return rows.with_columns(rows["text"].scatter(suffixes["index"], joined_texts))
