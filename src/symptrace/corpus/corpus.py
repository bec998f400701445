"""`Corpus`: the complete post histories of a set of subjects."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

type ColumnTypes = dict[str, pl.DataType | type[pl.DataType]]

TIME_DTYPE = pl.Datetime("us", "UTC")
CHUNK_COUNT = 10
POST_KINDS = ["post", "comment", "message"]
POST_SCHEMA: ColumnTypes = {
    "subject": pl.String,
    "time": TIME_DTYPE,  # null if the source has none
    "title": pl.String,  # "" if there is none, never null
    "text": pl.String,  # "" if there is none, never null
    "id": pl.String,  # null if the source has none; see `compute_post_ids`
    "kind": pl.Enum(POST_KINDS),  # a message is private
    "platform": pl.String,  # null if the source names none
    "conversation": pl.String,  # an opaque key; null unless the post is part of a chat
    "preceding_text": pl.String,  # see `add_preceding_text`
    "post": pl.Int32,  # 1-based within a subject
    "round": pl.Int32,  # 1-based; equals `post` unless the source defines rounds
    "chunk": pl.Int8,  # 1 to CHUNK_COUNT; tenths of the history unless the source defines chunks
}
SUBJECT_SCHEMA: ColumnTypes = {
    "subject": pl.String,
    "posts": pl.Int32,
    "rounds": pl.Int32,  # includes rounds without a post
    "label": pl.Int8,  # null if unknown
}
EPOCH_MICROSECONDS = pl.col("time").dt.epoch("us").fill_null(-(2**63))
"""The `time` column as an Int64 for hashing, with the minimum value for null."""


@dataclass(frozen=True)
class Corpus:
    """Subjects and their posts. A subject may have no posts.

    Attributes:
        posts: A frame in `POST_SCHEMA`, sorted by subject id and then oldest first.
        subjects: A frame in `SUBJECT_SCHEMA`, sorted by subject id.
    """

    posts: pl.DataFrame
    subjects: pl.DataFrame

    @property
    def labels(self) -> np.ndarray:
        """Each subject's label, of shape (subject_count,)."""
        return self.subjects["label"].to_numpy()

    @property
    def subject_indices(self) -> np.ndarray:
        """Each post's row index in `subjects`, of shape (post_count,)."""
        return np.repeat(np.arange(self.subjects.height), self.subjects["posts"].to_numpy())

    def select_subjects(self, is_selected: np.ndarray) -> Corpus:
        """Return the subjects, with their posts, for which the mask `is_selected` is true."""
        return Corpus(self.posts.filter(is_selected[self.subject_indices]), self.subjects.filter(is_selected))

    def split_into_batches(self, batch_size: int) -> Iterator[Corpus]:
        """Yield consecutive batches of about `batch_size` posts, without splitting a subject."""
        post_offsets = np.append([0], self.subjects["posts"].to_numpy().cumsum())
        batch_indices = post_offsets[:-1] // batch_size
        batch_starts = np.flatnonzero(np.diff(batch_indices, prepend=-1)).tolist()
        for start, end in pairwise([*batch_starts, self.subjects.height]):
            yield Corpus(self.posts[int(post_offsets[start]) : int(post_offsets[end])], self.subjects[start:end])
