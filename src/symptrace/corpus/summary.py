"""The summary of a read: counts, formats, columns, skipped input, notes and warnings."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from enum import StrEnum
from typing import SupportsInt

import polars as pl

from symptrace.exceptions import Message, MessageLike, ParameterFormatter, format_keyword
from symptrace.utils.formatting import format_truncated_list, pluralize
from symptrace.utils.logging import logger

_LINE_SEPARATOR = "\n  "


class SkipReason(StrEnum):
    """The keys of `ReadSummary.skipped` that several platforms share."""

    OTHER_SENDERS = "other people's messages"
    FORWARDS = "forwarded messages"
    QUOTATIONS = "quotations"
    REPOSTS = "reposts"
    NOTICES = "system notices"
    ASSISTANT_TURNS = "assistant's turns"
    MEDIA = "media placeholders"
    DELETED = "deleted messages"
    EARLIER_VERSIONS = "earlier versions of edited posts"
    UNKNOWN_RECORDS = "records of an unknown shape"
    """Always reported as a warning."""
    PRIVATE_MESSAGES = "private messages"
    """Those left out because `include_messages` is not set."""


@dataclass
class ReadSummary:
    """What a read found and skipped.

    Notes, warnings and skip reasons are stored as `Message`s. Each interface passes its `ParameterFormatter` to
    `format_summary` and `format_warnings`; the properties `notes` and `warnings` use the Python spelling.

    Attributes:
        sources: The display name of each source.
        formats: The display name of each format that was read.
        subject_count: The number of subjects.
        post_count: The number of posts.
        first_time: The earliest post time, or None if no post has a time.
        last_time: The latest post time, or None if no post has a time.
        columns: The column name for each role (subject, text and so on).
        positive_count: The number of subjects with label 1.
        negative_count: The number of subjects with label 0.
        skipped: The number of skipped items for each reason's key. `describe --json` prints this mapping.
        impossible_time_count: The number of posts whose impossible time was set to null.
        message_count: How many of the posts are private messages.
        has_conversations: Whether a post is part of a chat, private or not.
        platforms: The distinct platforms of the posts, sorted.
        date_only_count: The number of a table's rows with a date and no time of day. They are at 00:00 UTC in any zone.
        timezone: The zone in which the summary gives dates, as a name or as minutes east of UTC. Default: UTC.
        sender_counts: The message count of every sender in the chats that needed `sender`. These are other people's
            names, so they must not be stored.
        selected_senders: The keys of `sender_counts` that `sender` selected.
        other_message_hashes: `MESSAGE_HASH` of the WhatsApp messages of the senders that were not selected.
    """

    sources: list[str] = field(default_factory=list)
    formats: list[str] = field(default_factory=list)
    subject_count: int = 0
    post_count: int = 0
    first_time: datetime | None = None
    last_time: datetime | None = None
    columns: dict[str, str] = field(default_factory=dict)
    positive_count: int = 0
    negative_count: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    impossible_time_count: int = 0
    message_count: int = 0
    has_conversations: bool = False
    platforms: list[str] = field(default_factory=list)
    date_only_count: int = 0
    timezone: int | str | None = None
    sender_counts: Counter[str] = field(default_factory=Counter, repr=False)
    selected_senders: set[str] = field(default_factory=set, repr=False)
    other_message_hashes: list[pl.Series] = field(default_factory=list, repr=False, compare=False)
    _notes: list[Message] = field(default_factory=list, repr=False)
    _warnings: list[Message] = field(default_factory=list, repr=False)
    _skip_reasons: dict[str, Message] = field(default_factory=dict, repr=False)
    _unexpected_skip_keys: set[str] = field(default_factory=set, repr=False)

    @property
    def notes(self) -> list[str]:
        """The text of everything passed to `add_note` or `add_warning`."""
        return [str(note) for note in self._notes]

    @property
    def warnings(self) -> list[str]:
        """The result of `format_warnings` with the Python spelling of parameters."""
        return self.format_warnings()

    def record_skipped(
        self, reason: MessageLike, count: SupportsInt = 1, *, unexpected: bool = False, key: str | None = None
    ) -> None:
        """Count skipped rows or files.

        Args:
            reason: A plural noun phrase, such as "reposts".
            count: The number of skipped items. Zero records nothing.
            unexpected: Whether the count is reported as a warning.
            key: The reason's key in `skipped`, and so in JSON output. Default: the text of `reason`.
        """
        if not count:
            return
        key = key or (str(reason) if isinstance(reason, str) else str(Message(reason)))
        if key not in self.skipped:
            self.skipped[key] = 0
            self._skip_reasons[key] = Message(reason)
        self.skipped[key] += int(count)
        if unexpected or key == SkipReason.UNKNOWN_RECORDS:
            self._unexpected_skip_keys.add(key)

    def add_note(self, text: MessageLike) -> None:
        """Add a line to the summary, unless it is already there."""
        note = Message(text)
        if note not in self._notes:
            self._notes.append(note)

    def add_warning(self, text: MessageLike) -> None:
        """Add a note that is logged at WARNING."""
        warning = Message(text)
        self.add_note(warning)
        if warning not in self._warnings:
            self._warnings.append(warning)

    def record_format(self, format_name: str) -> None:
        """Add `format_name` to `formats`, unless it is already there."""
        if format_name not in self.formats:
            self.formats.append(format_name)

    def record_column(self, role: str, column: str) -> None:
        """Record that `column` had `role` in a table. Different names from several tables are joined with "or"."""
        previous_columns = self.columns.get(role)
        if previous_columns is None or column not in previous_columns.split(" or "):
            self.columns[role] = f"{previous_columns} or {column}" if previous_columns else column

    def extend_time_range(self, times: pl.Series) -> None:
        """Extend `first_time` and `last_time` to cover the non-null `times`."""
        candidates = (self.first_time, self.last_time, times.min(), times.max())
        bounds = [time for time in candidates if isinstance(time, datetime)]
        if bounds:
            self.first_time = min(bounds)
            self.last_time = max(bounds)

    def format_summary(self, formatter: ParameterFormatter = format_keyword) -> str:
        """Return the summary without its warnings, with parameters as `formatter` spells them."""
        return self._build_summary().format_parameters(formatter)

    def format_warnings(self, formatter: ParameterFormatter = format_keyword) -> list[str]:
        """Return the unexpected skips and the warnings, with parameters as `formatter` spells them."""
        return [warning.format_parameters(formatter) for warning in self._build_warnings()]

    def log_summary(self) -> None:
        """Log the summary at INFO and each warning at WARNING, as `Message`s."""
        logger.info(self._build_summary())
        for warning in self._build_warnings():
            logger.warning(warning)

    def build_skip_counts(self, keys: Iterable[str]) -> Message:
        """Return "reason: count; reason: count" for these keys of `skipped`."""
        return _join_messages("; ", [t"{self._skip_reasons[key]}: {self.skipped[key]:,}" for key in keys])

    def __str__(self) -> str:
        return _LINE_SEPARATOR.join([self.format_summary(), *self.warnings])

    def _build_summary(self) -> Message:
        dates = "with no dates"
        if self.first_time and self.last_time:
            dates = f"{self._get_local_date(self.first_time)} to {self._get_local_date(self.last_time)}"
        lines: list[MessageLike] = [
            f"Read {pluralize(self.post_count, 'post')} of {pluralize(self.subject_count, 'subject')}, {dates}.",
            f"From: {format_truncated_list(self.sources, 3)} ({'; '.join(self.formats)})",
        ]
        if self.columns:
            lines.append("Columns: " + ", ".join(f"{role} = {name}" for role, name in self.columns.items()))
        if self.positive_count or self.negative_count:
            lines.append(f"Labels: {self.positive_count:,} positive, {self.negative_count:,} negative")
        if expected_keys := [key for key in self.skipped if key not in self._unexpected_skip_keys]:
            lines.append(t"Skipped: {self.build_skip_counts(expected_keys)}")
        lines += [note for note in self._notes if note not in self._warnings]
        return _join_messages(_LINE_SEPARATOR, lines)

    def _get_local_date(self, time: datetime) -> date:
        if self.timezone is None or self.date_only_count:
            return time.date()
        if isinstance(self.timezone, int):
            return (time + timedelta(minutes=self.timezone)).date()
        return pl.Series([time]).dt.convert_time_zone(self.timezone).dt.date().item()

    def _build_warnings(self) -> list[Message]:
        unexpected_keys = [key for key in self.skipped if key in self._unexpected_skip_keys]
        if not unexpected_keys:
            return self._warnings
        return [Message(t"Skipped {self.build_skip_counts(unexpected_keys)}."), *self._warnings]


def _join_messages(separator: str, messages: list[MessageLike]) -> Message:
    segments = [segment for message in messages for segment in (separator, message)]
    return Message(*segments[1:])
