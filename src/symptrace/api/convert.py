"""The `convert` command: write the posts of any source as one table."""

import polars as pl

from symptrace.api.common import validate_inputs
from symptrace.corpus.corpus import Corpus
from symptrace.io.files import PathLike
from symptrace.io.table_writers import open_table_writer
from symptrace.readers.loading import Sources, open_corpus


def convert(sources: Sources, out: PathLike | None = None, **read_options: object) -> pl.DataFrame | None:
    """Convert posts to a table of `subject, time, title, text`, oldest first for each subject.

    `platform` is added if a post has one, and `kind` and `conversation` if a post is part of a chat.

    Args:
        sources: Paths or frames of posts.
        out: The file to write the table to. Its extension selects the format.
        **read_options: Fields of `ReadOptions`.

    Returns:
        The table if `out` is None, and otherwise None.

    Raises:
        InputError: An argument or a source is invalid.
    """
    source_list, options = validate_inputs(sources, read_options, [out])
    with open_corpus(source_list, options) as batches:
        column_names = ["subject", "time", "title", "text"]
        if batches.summary.platforms:
            column_names.append("platform")
        if batches.summary.message_count or batches.summary.has_conversations:
            column_names += ["kind", "conversation"]
        tables = (_build_post_table(batch, column_names) for batch in batches)
        if out is None:
            return pl.concat(tables)
        with open_table_writer(out) as append_rows:
            for table in tables:
                append_rows(table)
    return None


def _build_post_table(batch: Corpus, column_names: list[str]) -> pl.DataFrame:
    posts = batch.posts.select(column_names).cast({pl.selectors.enum(): pl.String})
    # Conversations are ordered by round, and a reply in an early thread can have a late time.
    is_out_of_order = (pl.col("time") < pl.col("time").shift()) & (pl.col("post") > 1)
    if batch.posts.select(is_out_of_order.any()).item():
        return posts.sort("subject", "time", nulls_last=True, maintain_order=True)
    return posts
