"""The context of a private message: the subject's own messages just before it in the same conversation."""

from datetime import timedelta

import polars as pl

from symptrace.corpus.corpus import POST_SCHEMA

MAX_MESSAGE_GAP = timedelta(minutes=5)
"""A longer pause between two messages ends a run."""
MAX_PRECEDING_MESSAGES = 3
MAX_PRECEDING_CHARACTERS = 200
"""Per message. A longer one is complete in itself, so it is no context and ends the run."""
_BUFFERED_COLUMNS = ("subject", "conversation", "time", "text")


def add_preceding_text(posts: pl.DataFrame) -> pl.DataFrame:
    """Return `posts` with `preceding_text`: a line for each earlier message of the run, oldest first, or null.

    No value depends on a later post, so the scores of a history's prefix equal those of the whole history.

    Args:
        posts: `time`, `text` and `conversation`, and `subject` unless all are one subject's. Rows may have any order,
            except that equal times are in the order of writing.
    """
    indices = (posts["conversation"].is_not_null() & posts["time"].is_not_null()).arg_true()
    if indices.is_empty():
        return posts.with_columns(preceding_text=pl.lit(None, pl.String))
    keys = [name for name in ("subject", "conversation") if name in posts]
    messages = posts.select(*keys, "time", "text")[indices].with_columns(index=indices)
    messages = messages.sort(pl.col("index").min().over(keys), "time", maintain_order=True)
    continues_run = pl.all_horizontal(
        *(pl.col(name) == pl.col(name).shift() for name in keys),
        pl.col("time").diff() <= MAX_MESSAGE_GAP,
        pl.col("text").str.len_chars().shift() <= MAX_PRECEDING_CHARACTERS,
    )
    messages = messages.select("index", "text", run=(~continues_run.fill_null(False)).cum_sum())
    run = pl.col("run")
    lines = (
        pl.when(run == run.shift(distance)).then(pl.col("text").shift(distance))
        for distance in range(MAX_PRECEDING_MESSAGES, 0, -1)
    )
    texts = messages.select(pl.when(run == run.shift()).then(pl.concat_str(lines, separator="\n", ignore_nulls=True)))
    message_rows = pl.repeat(None, posts.height, dtype=pl.UInt32, eager=True)
    message_rows = message_rows.scatter(messages["index"], pl.int_range(messages.height, dtype=pl.UInt32, eager=True))
    return posts.with_columns(preceding_text=texts.to_series().gather(message_rows))


class MessageBuffer:
    """The last messages of each conversation, for posts that arrive in rounds."""

    def __init__(self) -> None:
        self._messages = pl.DataFrame(schema={name: POST_SCHEMA[name] for name in _BUFFERED_COLUMNS})

    def add_round(self, posts: pl.DataFrame) -> pl.DataFrame:
        """Buffer the messages among `posts`, and return `posts` with the `preceding_text` of the whole history."""
        if posts["conversation"].null_count() == posts.height:
            return posts
        history = pl.concat([self._messages, posts.select(_BUFFERED_COLUMNS)])
        preceding_texts = add_preceding_text(history)["preceding_text"].tail(posts.height)
        is_recent = pl.int_range(pl.len()).reverse().over("subject", "conversation") < MAX_PRECEDING_MESSAGES
        self._messages = history.drop_nulls("conversation").filter(is_recent)
        return posts.with_columns(preceding_texts)
