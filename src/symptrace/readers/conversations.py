"""Conversation keys. A source's own name for a conversation is often another person's name or number."""

import hashlib

import polars as pl

from symptrace.corpus.corpus import EPOCH_MICROSECONDS

_KEY_LENGTH = 16
_KEY_PATTERN = rf"^c[0-9a-f]{{{_KEY_LENGTH}}}$"
_IS_MESSAGE = pl.col("kind") == "message"


def assign_conversation_keys(records: pl.DataFrame) -> pl.DataFrame:
    """Replace each `conversation` with a hash of the subject's first message in that conversation.

    The key reveals nothing about the other people, and a later export of the same chat has the same key.

    Args:
        records: All records of one export. Messages with no `conversation` form one conversation.
    """
    records = records.with_columns(pl.col("conversation").fill_null(pl.when(_IS_MESSAGE).then(pl.lit(""))))
    first_messages = (
        records.select("conversation", EPOCH_MICROSECONDS, "text")
        .drop_nulls("conversation")
        .group_by("conversation", maintain_order=True)
        .agg(pl.col("time", "text").get(pl.col("time").arg_min()))
    )
    keys: dict[str, str] = {}
    used_keys = set()
    for conversation, time, text in first_messages.iter_rows():
        key = _hash_text(f"{time} {text}")
        if key in used_keys:  # one message can start several conversations
            key = _hash_text(f"{key} {len(keys)}")
        used_keys.add(key)
        keys[conversation] = key
    return records.with_columns(pl.col("conversation").replace(keys)) if keys else records


def hash_conversation_names(posts: pl.DataFrame) -> pl.DataFrame:
    """Replace the names in a table's `conversation` column with keys. Keys that `convert` wrote are unchanged.

    Any other value is dropped unless the row is a message, because a forum's threads are not chat.
    """
    name = pl.col("conversation").str.strip_chars().replace("", None)
    is_key = name.str.contains(_KEY_PATTERN)
    names = posts.select(name.filter(_IS_MESSAGE & ~is_key).unique()).to_series()
    hashes = pl.Series(map(_hash_text, names), dtype=pl.String)
    key = pl.when(is_key).then(name).when(_IS_MESSAGE).then(name.replace_strict(names, hashes, default=None))
    return posts.with_columns(conversation=key)


def _hash_text(text: str) -> str:
    return "c" + hashlib.sha256(text.encode()).hexdigest()[:_KEY_LENGTH]  # the letter keeps it text in a spreadsheet
