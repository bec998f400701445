"""Restores the names of WhatsApp senders that contain a colon, at which `split_messages` cuts them."""

from collections.abc import Sequence

import polars as pl

from symptrace.readers.exports.file_names import normalize_name
from symptrace.readers.exports.whatsapp_text import PLACEHOLDER_PATTERN
from symptrace.readers.senders import normalize_sender

_NAME_REMAINDER = r"^[^\n:\u200e\u200f]{1,60}: "


def restore_colon_names(rows: pl.DataFrame, file_stem: str, given_names: Sequence[str]) -> pl.DataFrame:
    """Move "Work: " from `text` to `sender` in the rows that start with "Ana: Work: ", if "Ana: Work" is a name.

    It is a name if the user gave it, if the file is named after it, or if WhatsApp wrote a placeholder after it.

    Args:
        rows: The result of `split_messages`.
        file_stem: The chat's file name without its suffix.
        given_names: `ReadOptions.sender`.
    """
    text = pl.col("text")
    indices = rows.select(pl.col("sender").is_not_null() & text.str.contains(_NAME_REMAINDER)).to_series().arg_true()
    if indices.is_empty():
        return rows
    candidates = rows[indices].select(
        "is_attachment",
        index=indices,
        name=pl.format("{}: {}", pl.col("sender").cast(pl.String), text.str.split(": ").list.first()),
        text=text.str.replace(_NAME_REMAINDER, ""),
    )
    has_placeholder = text.str.contains(PLACEHOLDER_PATTERN) & ~pl.col("is_attachment")  # a caption may end in a colon
    given_keys = set(map(normalize_sender, given_names))
    file_key = normalize_name(file_stem)
    names = [
        name
        for name, is_name in candidates.group_by("name").agg(has_placeholder.any()).iter_rows()
        if is_name or normalize_sender(name) in given_keys or _is_file_named_after(name, file_key)
    ]
    if not names:
        return rows
    candidates = candidates.filter(pl.col("name").is_in(names))
    return rows.with_columns(
        rows["sender"].cast(pl.String).scatter(candidates["index"], candidates["name"]).cast(pl.Categorical),
        rows["text"].scatter(candidates["index"], candidates["text"]),
    )


def _is_file_named_after(name: str, file_key: str) -> bool:
    parts = list(map(normalize_name, name.split(": ")))
    return "whatsapp" in file_key and all(parts) and file_key.endswith("".join(parts))
