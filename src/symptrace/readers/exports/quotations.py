"""Removes quoted lines and pasted chats, which are other people's words, from the chat messages of any platform."""

import polars as pl

from symptrace.corpus.summary import ReadSummary, SkipReason
from symptrace.readers.exports.whatsapp_times import DATE_PATTERN, MARK, TIMESTAMP_PATTERN

_QUOTED_LINES = r"(?m)(?:^ {0,3}>+ .*\n?)+"
"""The space distinguishes a quotation from an emoticon such as >_<."""
_LINE_START = rf"(?:^|\n)(?:[ \t]|{MARK})*"
_CLOCK = r"\d\d?[:.]\d\d(?::\d\d)?(?:\p{Zs}?[ap]\.?\p{Zs}?m\.?)?"
_LOOSE_TIMESTAMP = rf"{DATE_PATTERN}[^\d\n]{{1,20}}{_CLOCK}[^\d\n]{{0,20}}"
_NAME = r"[^\n:]+"
_RELATIVE_DAY = (
    "(?:today|yesterday) at|(?:hoy|ayer) a las?|(?:hoje|ontem) às|(?:aujourd.hui|hier) à|(?:heute|gestern) um"
)
_PASTED_HEADERS = (
    # WhatsApp's clipboard, which may be pasted in the middle of a line: "[25/3, 10:01] Bo: "
    rf"\[(?:{TIMESTAMP_PATTERN}|\d\d?[-/.]\d\d?\.?,? \d\d?[:.]\d\d[^\]\n]*)\] {_NAME}: ",
    # WhatsApp's export, whatever its day period: "25/3/24, 10:01 - Bo: "
    rf"{_LINE_START}(?:{TIMESTAMP_PATTERN}|{_LOOSE_TIMESTAMP})\p{{Zs}}[-–—] {_NAME}: ",
    # Telegram: "Bo, [25.03.2024 10:01]"
    rf"{_LINE_START}[^\n]+, \[{TIMESTAMP_PATTERN}\]:?\n",
    # Discord: "Bo — Today at 10:01" or "[10:01] Bo: "
    rf"{_LINE_START}[^\n]+ — (?:(?:{_RELATIVE_DAY}) {_CLOCK}(?: uhr)?|{TIMESTAMP_PATTERN})\n",
    rf"{_LINE_START}\[{_CLOCK}\] ?{_NAME}: ",
)
_PASTED_CHAT = rf"(?is)(?:{'|'.join(_PASTED_HEADERS)}).*"
"""Copied messages, from the first one's header on. Nothing shows where the last one ends."""
_MAY_HAVE_QUOTATION = r"> |\d(?:[:.]| ?h ?)\d\d"


def remove_quotations(records: pl.DataFrame, summary: ReadSummary) -> pl.DataFrame:
    """Return `records` without the quotations in their chat messages, and count each quotation in `summary`.

    A message that has no other text is dropped.
    """
    text = pl.col("text")
    is_chat = (pl.col("kind") == "message") | pl.col("conversation").is_not_null()
    indices = records.select(is_chat & text.str.contains(_MAY_HAVE_QUOTATION)).to_series().arg_true()
    if indices.is_empty():
        return records
    texts = records["text"].gather(indices)
    quotation_counts = pl.zeros(len(texts), pl.UInt32, eager=True)
    for pattern in (_QUOTED_LINES, _PASTED_CHAT):
        quotation_counts += texts.str.count_matches(pattern)
        texts = texts.str.replace_all(pattern, "")
    summary.record_skipped(SkipReason.QUOTATIONS, quotation_counts.sum())
    texts = texts.str.strip_chars(" \n\t\u200e\u200f")
    records = records.with_columns(records["text"].scatter(indices, texts))
    is_emptied = pl.int_range(pl.len()).is_in(indices.filter(texts == "").cast(pl.Int64).implode())
    return records.filter(~is_emptied | (pl.col("title") != ""))
