"""Loads what is shown beside a quote: its post's platform and, in a chat, the participant's preceding messages."""

from collections.abc import Iterable
from datetime import timedelta
from sqlite3 import Connection

import polars as pl

from symptrace.corpus.chat import MAX_MESSAGE_GAP, MAX_PRECEDING_MESSAGES, add_preceding_text
from symptrace.corpus.corpus import TIME_DTYPE
from symptrace.study.history import Row, attach_post_texts
from symptrace.study.queries import IN_JSON_ARRAY, ColumnTypes, encode_json_array, query_frame

_WINDOW_MICROSECONDS = MAX_PRECEDING_MESSAGES * MAX_MESSAGE_GAP // timedelta(microseconds=1)
_MESSAGE_SCHEMA: ColumnTypes = {"post": pl.Int64, "time": TIME_DTYPE, "text": pl.String, "conversation": pl.String}


def attach_post_context(db: Connection, rows: pl.DataFrame) -> list[Row]:
    """Return `attach_post_texts` of one participant's `rows`, with `platform`, `is_message` and `preceding_messages`.

    `preceding_messages` is the context with which the message was scored, or None.
    """
    id_array = encode_json_array(rows["post"].unique())
    query = f"SELECT id, participant, platform, kind, conversation, time FROM posts WHERE id {IN_JSON_ARRAY}"
    context_by_post = {}
    times_by_participant: dict[int, list[int]] = {}
    for post_id, participant_id, platform, kind, conversation, time in db.execute(query, [id_array]):
        context_by_post[post_id] = {"platform": platform, "is_message": kind == "message", "preceding_messages": None}
        if conversation is not None and time is not None:
            times_by_participant.setdefault(participant_id, []).append(time)
    for participant_id, times in times_by_participant.items():
        messages = add_preceding_text(_load_nearby_messages(db, participant_id, times))
        quoted_messages = messages.filter(pl.col("post").is_in(list(context_by_post)))
        for post_id, preceding_text in quoted_messages.select("post", "preceding_text").iter_rows():
            context_by_post[post_id]["preceding_messages"] = preceding_text
    return [row | context_by_post[row["post"]] for row in attach_post_texts(db, rows)]


def _load_nearby_messages(db: Connection, participant_id: int, times: Iterable[int]) -> pl.DataFrame:
    """Return at least the messages up to `_WINDOW_MICROSECONDS` before each of `times`, in one scan."""
    window_indices = {time // _WINDOW_MICROSECONDS - offset for time in times for offset in (0, 1)}
    query = f"""SELECT id, time, text, conversation FROM posts
        WHERE participant = ? AND conversation IS NOT NULL AND time / ? {IN_JSON_ARRAY} ORDER BY id"""
    parameters = [participant_id, _WINDOW_MICROSECONDS, encode_json_array(window_indices)]
    return query_frame(db, query, parameters, _MESSAGE_SCHEMA)
