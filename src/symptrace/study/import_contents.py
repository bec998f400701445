"""Which stored posts each import contained. No file name is stored, so its posts are what identifies an import."""

from sqlite3 import Connection

import polars as pl

from symptrace.study.history import History
from symptrace.study.queries import query_frame

_SCHEMA = pl.Schema({"post": pl.Int64, "import": pl.Int64})


def load_imported_posts(db: Connection, participant_id: int, history: History) -> pl.DataFrame:
    """Return the participant's `history.posts` in order, with a row for each `import` that contained a post."""
    query = "SELECT post, import FROM posts CROSS JOIN imported_posts ON post = id WHERE participant = ?"
    return history.posts.join(query_frame(db, query, [participant_id], _SCHEMA), on="post", maintain_order="left")
