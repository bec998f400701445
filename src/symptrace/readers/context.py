"""The state that readers share, and the schema of the record batches that they yield.

A record batch is a frame in `RECORD_SCHEMA`, in any row order. `loading` sorts and numbers the records.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import SupportsInt

import polars as pl

from symptrace.corpus import limits
from symptrace.corpus.corpus import POST_SCHEMA, ColumnTypes
from symptrace.corpus.options import ReadOptions
from symptrace.corpus.summary import ReadSummary, SkipReason
from symptrace.exceptions import InputError, Message, Parameter
from symptrace.readers.authors import parse_authors
from symptrace.readers.senders import count_by_spelling, select_senders
from symptrace.readers.tables.author_detection import ColumnProfile
from symptrace.readers.tables.timezones import Timezone, convert_to_utc, parse_source_timezone
from symptrace.utils.formatting import format_value

RECORD_USE_DTYPE = pl.Enum(["post", "round", "subject"])
"""What a record stands for: a post, a round without a post, or only the existence of its subject."""
RECORD_SCHEMA: ColumnTypes = {
    **{name: dtype for name, dtype in POST_SCHEMA.items() if name not in ("post", "preceding_text")},
    "use": RECORD_USE_DTYPE,
    "file": pl.Int64,  # differs between input files, for duplicate detection
}
_RECORD_DEFAULTS = {"title": "", "text": "", "kind": "post", "use": "post", "file": 0}
_OTHER_AUTHORS_SKIP_REASON = Message(t"posts by others than {Parameter('authors')}")
_OTHER_AUTHORS_JSON_KEY = "posts by others than --authors"


@dataclass
class ReadContext:
    """The state that all readers share while one corpus is read.

    Attributes:
        options: The read options.
        summary: The summary, in which readers record formats, skipped input, notes and warnings.
        label_records: The labels found in the sources, as frames of `subject` and `value`. They are not validated
            here, because an invalid label matters only to commands that need labels.
        export_origins: For each subject id derived from a personal export, the path that it was derived from.
        labels: The labels from `options.labels`, which replace `label_records`.
        column_profiles: The profiles of the unused columns of tables that are read as `options.participant`.
        authors: The result of `parse_authors`, or None if `options.authors` is not set.
        source_timezone: The parsed `options.source_timezone`, or None if it is not set.
    """

    options: ReadOptions
    summary: ReadSummary = field(default_factory=ReadSummary)
    label_records: list[pl.DataFrame] = field(default_factory=list)
    export_origins: dict[str, str] = field(default_factory=dict)
    labels: pl.DataFrame | None = None
    column_profiles: dict[str, ColumnProfile] = field(default_factory=dict)
    authors: dict[str, str] | None = field(init=False)
    source_timezone: Timezone | None = field(init=False)

    def __post_init__(self) -> None:
        self.authors = None if self.options.authors is None else parse_authors(self.options.authors)
        self.source_timezone = parse_source_timezone(self.options.source_timezone)
        self.summary.timezone = self.source_timezone

    def select_senders(self, message_counts: Mapping[str, int], location: str) -> set[str]:
        """Return the keys of `message_counts` that `options.sender` names, and count the others' messages as skipped.

        Raises:
            SenderRequiredError: There are messages, and `options.sender` names none of their senders.
        """
        senders = select_senders(message_counts, self.options.sender or (), location)
        self.summary.sender_counts.update(count_by_spelling(message_counts))
        self.summary.selected_senders.update(count_by_spelling(dict.fromkeys(senders, 0)))
        other_count = sum(count for sender, count in message_counts.items() if sender not in senders)
        self.summary.record_skipped(SkipReason.OTHER_SENDERS, other_count)
        return senders

    def convert_local_times(self, times: pl.Series, is_chronological: bool = False) -> pl.Series:
        """Return the instants of `times`, which are local in `source_timezone`. See `convert_to_utc`."""
        if self.source_timezone is None:
            return times
        return convert_to_utc(times, self.source_timezone, is_chronological).alias(times.name)

    def add_label_records(self, subjects: pl.Series, values: pl.Series) -> None:
        """Record a raw label for each subject id. Both series have the type String."""
        self.label_records.append(pl.DataFrame({"subject": subjects, "value": values}).unique())

    def record_other_authors(self, post_count: SupportsInt = 1) -> None:
        """Count posts that were skipped because `options.authors` does not name their author."""
        self.summary.record_skipped(_OTHER_AUTHORS_SKIP_REASON, post_count, key=_OTHER_AUTHORS_JSON_KEY)

    def build_record_batch(self, frame: pl.DataFrame, location: str, empty_is_round: bool = False) -> pl.DataFrame:
        """Return `frame` in `RECORD_SCHEMA`, filtered by `authors`, with empty posts marked and counted as skipped.

        Args:
            frame: A `subject` column and any other columns of `RECORD_SCHEMA`.
            location: The file's name in error messages.
            empty_is_round: Whether a post with no title and no text still counts as a round.

        Raises:
            InputError: A post exceeds `MAX_POST_BYTES`.
        """
        records = conform_to_record_schema(frame)
        records = records.with_columns(normalize_subject_ids(records["subject"]))
        if self.authors is not None:
            selected_records = records.filter(pl.col("subject").str.to_lowercase().is_in(list(self.authors)))
            self.record_other_authors(records.filter(use="post").height - selected_records.filter(use="post").height)
            records = selected_records
        _check_post_sizes(records, location)

        is_blank = ~pl.col("text").str.contains(r"\S") & ~pl.col("title").str.contains(r"\S")
        is_empty_post = records.select((pl.col("use") == "post") & is_blank).to_series()
        if not is_empty_post.any():
            return records
        self.summary.record_skipped("posts with no text", is_empty_post.sum())
        empty_post_use = pl.lit("round" if empty_is_round else "subject", RECORD_USE_DTYPE)
        return records.with_columns(use=pl.when(is_empty_post).then(empty_post_use).otherwise("use"))


def normalize_subject_ids(subject_ids: pl.Series) -> pl.Series:
    """Return `subject_ids` in Unicode NFC, since macOS file names use decomposed accents."""
    is_ascii = subject_ids.str.len_bytes().equals(subject_ids.str.len_chars())
    return subject_ids if is_ascii else subject_ids.str.normalize("NFC")


def conform_to_record_schema(frame: pl.DataFrame) -> pl.DataFrame:
    """Return `frame` with exactly the columns and types of `RECORD_SCHEMA`, filling in defaults."""
    columns = {}
    for name, dtype in RECORD_SCHEMA.items():
        column = (pl.col(name) if name in frame else pl.lit(None)).cast(dtype)
        if name in _RECORD_DEFAULTS:
            column = column.fill_null(pl.lit(_RECORD_DEFAULTS[name], dtype))
        columns[name] = column
    return frame.select(**columns)


def _check_post_sizes(records: pl.DataFrame, location: str) -> None:
    is_too_long = records["title"].str.len_bytes() + records["text"].str.len_bytes() > limits.MAX_POST_BYTES
    if is_too_long.any():
        subject = records["subject"].filter(is_too_long)[0]
        raise InputError(
            f"{location}: a post of {format_value(subject)} is over the limit of "
            f"{limits.format_megabytes(limits.MAX_POST_BYTES)}. Split it into several."
        )
