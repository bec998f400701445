"""Reads exported WhatsApp chats. Nothing in them marks the owner, so `sender` must name them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from symptrace.corpus.identity import MESSAGE_HASH
from symptrace.corpus.summary import SkipReason
from symptrace.exceptions import InputError, Parameter
from symptrace.readers.context import ReadContext
from symptrace.readers.exports import whatsapp_times
from symptrace.readers.exports.platform import ExportLayout
from symptrace.readers.exports.whatsapp_lines import has_chat_head, split_messages, starts_with_header
from symptrace.readers.exports.whatsapp_senders import restore_colon_names
from symptrace.readers.exports.whatsapp_text import extract_own_text
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.times import DateOrder
from symptrace.utils.formatting import format_truncated_list, format_value, pluralize

PLATFORM_NAME = "WhatsApp"
FORMAT_NAME = "WhatsApp chat"
EXPECTED_FILES = "a chat's .txt"

_EXPORT_NAME = re.compile(r"()(?:.*whatsapp[\s_-].+|.+[\s_-]whatsapp.*|.*的\s?whatsapp.*|_chat\b.*)", re.IGNORECASE)
"""The names that WhatsApp gives, in any language: "WhatsApp Chat with Bo", "Chat de WhatsApp con Bo"."""
_STANDALONE_SUFFIXES = (".txt", ".text", ".log", ".csv", "")
_MAX_CLOCK_CHANGE_MICROSECONDS = 26 * 3600 * 1_000_000  # between any two time zones
_DAYLIGHT_SAVING_MICROSECONDS = 3600 * 1_000_000
_MAX_PASTED_MESSAGES = 200


@dataclass
class _Chat:
    """One file: the rows of `split_messages`, and the result of `read_dates` for them."""

    location: str
    rows: pl.DataFrame
    is_ios: bool
    date_readings: dict[str, whatsapp_times.DateReadings] = field(init=False)
    date_orders: set[DateOrder] = field(init=False)

    def __post_init__(self) -> None:
        self.read_dates()

    def read_dates(self) -> None:
        """Set `date_readings` and `date_orders` from the headers in `rows` that have the chat's own form."""
        dates = self.rows.filter(is_ios=self.is_ios)["date"].unique(maintain_order=True)
        self.date_readings = whatsapp_times.read_dates(dates)
        self.date_orders = whatsapp_times.infer_date_orders(self.date_readings)


def is_post_file(entry: FileEntry, is_standalone: bool) -> bool:
    """Return whether `entry` is a chat. See `ExportPlatform`."""
    if entry.suffix == ".txt" and _EXPORT_NAME.fullmatch(entry.stem):
        is_default_name = entry.stem.lower().startswith(("_chat", "whatsapp chat "))
        return is_default_name or has_chat_head(entry, allow_preamble=True)
    return is_standalone and entry.suffix in _STANDALONE_SUFFIXES and has_chat_head(entry, allow_preamble=False)


def is_renamed_file(entry: FileEntry) -> bool:
    """Return whether `entry` is a chat, judged by its contents."""
    return entry.suffix == ".txt" and has_chat_head(entry, allow_preamble=False)


def _explain_unreadable(entry: FileEntry) -> str | None:
    if entry.name.lower().startswith("msgstore") and ".db" in entry.name.lower():
        return "this is WhatsApp's encrypted backup. Open each chat in WhatsApp and choose Export chat instead."
    return None


LAYOUT = ExportLayout(
    find_root=lambda entry: entry.path.parent,
    is_renamed_file=is_renamed_file,
    is_inner_archive=lambda entry: _EXPORT_NAME.fullmatch(entry.stem) is not None,
    part_name=_EXPORT_NAME,
    contact_name=_EXPORT_NAME,
    explain_unreadable=_explain_unreadable,
    is_owner_unmarked=True,
)


def read_posts(entries: Sequence[FileEntry], subject: str, context: ReadContext) -> Iterator[pl.DataFrame]:
    """Yield the messages that `sender` typed. Those in several exports of one chat count once. See `ExportPlatform`."""
    chats = _drop_attached_chats(entries, [_read_chat(entry, context) for entry in entries], context)
    all_date_orders = _collect_date_orders(chats)
    for chat in chats:
        _drop_pasted_messages(chat, all_date_orders, context)
    all_date_orders = _collect_date_orders(chats)  # a pasted chat may have another locale's dates
    message_counts: Counter[str] = Counter()
    for chat in chats:
        _check_date_order(chat, context)
        context.summary.record_skipped(SkipReason.NOTICES, chat.rows["sender"].null_count())
        chat.rows = chat.rows.drop_nulls("sender")
        chat.rows = chat.rows.with_columns(time=_parse_times(chat, all_date_orders, context))
        message_counts.update(dict(chat.rows["sender"].value_counts().sort("sender").iter_rows()))
    senders = context.select_senders(message_counts, format_truncated_list((chat.location for chat in chats), 2))
    is_own = pl.col("sender").cast(pl.String).is_in(list(senders))
    conversation_indices = _identify_conversations(chats, is_own)
    if locations := [chat.location for chat in chats if not chat.rows.select(is_own.any()).item() and senders]:
        context.summary.add_warning(
            t"{format_truncated_list(locations, 3)}: the participant sent nothing here. If they have another name in "
            t"this chat, give that to {Parameter('sender')} too."
        )
    frames = [
        _extract_messages(chat, is_own, context).with_columns(conversation=pl.lit(str(index)))
        for chat, index in zip(chats, conversation_indices, strict=True)
    ]
    if len(set(conversation_indices)) < len(chats):
        frames = [_drop_repeated_messages(frames, context)]
    for frame in frames:
        yield frame.with_columns(subject=pl.lit(subject), kind=pl.lit("message"))


def _read_chat(entry: FileEntry, context: ReadContext) -> _Chat:
    rows = split_messages(entry)
    if rows["date"].null_count() == rows.height:
        raise InputError(
            f"{entry.location}: expected a WhatsApp chat, whose lines start with a date, a time and a sender. "
            "Request the file that WhatsApp's Export chat writes, unedited."
        )
    if rows["date"][0] is None:
        context.summary.record_skipped(SkipReason.UNKNOWN_RECORDS, bool(rows["text"][0].strip()))
        rows = rows[1:]
    rows = restore_colon_names(rows, entry.stem, context.options.sender or ())
    return _Chat(entry.location, rows, rows["is_ios"][0])


def _drop_attached_chats(entries: Sequence[FileEntry], chats: list[_Chat], context: ReadContext) -> list[_Chat]:
    """Return the `chats` without those that were sent as a document in another one, which may be anyone's."""
    if len(chats) == 1:
        return chats
    attached_indices = set()
    for entry, chat in zip(entries, chats, strict=True):
        labels = "".join(chat.rows["text"].filter(chat.rows["text"].str.contains(r"\.(?:txt|zip)(?:>| \()")))
        if not labels or not (entry.archive or entry.stem.lower() == "_chat"):
            continue
        for index, other_entry in enumerate(entries):
            if other_entry != entry and other_entry.path.is_relative_to(entry.path.parent):
                name = other_entry.path.relative_to(entry.path.parent).parts[0]
                if f" {name}>" in labels or f"{name} (" in labels:
                    attached_indices.add(index)
    if len(attached_indices) == len(chats):  # they cannot all be attachments
        return chats
    context.summary.record_skipped("chats that were sent as an attachment", len(attached_indices), unexpected=True)
    return [chat for index, chat in enumerate(chats) if index not in attached_indices]


def _collect_date_orders(chats: list[_Chat]) -> set[DateOrder]:
    return {order for chat in chats for order in chat.date_orders}


def _check_date_order(chat: _Chat, context: ReadContext) -> None:
    """Raise `InputError` if the chat's dates contradict `date_order`."""
    if not context.options.date_order:
        return
    order = DateOrder(context.options.date_order)
    misfits = [text for text, reading in chat.date_readings.items() if reading and order not in reading]
    if misfits and order not in chat.date_orders:
        raise InputError(
            t"{chat.location}: {format_value(misfits[0])} is not a date in the order {order.value}. "
            t"Correct {Parameter('date_order')}, or leave it out."
        )


def _parse_times(chat: _Chat, fallback_orders: set[DateOrder], context: ReadContext) -> pl.Series:
    """Return the local time of each of `chat.rows`, with null where it is invalid or ambiguous.

    A chat whose own dates are ambiguous takes `date_order`, or else the only one of `fallback_orders`.
    """
    orders = chat.date_orders or fallback_orders
    order = next(iter(orders)) if len(orders) == 1 else None
    if context.options.date_order:
        order = DateOrder(context.options.date_order)
    dates = {text: whatsapp_times.resolve_date(reading, order) for text, reading in chat.date_readings.items()}
    return whatsapp_times.combine_times(chat.rows["date"], dates, whatsapp_times.parse_clocks(chat.rows["clock"]))


def _drop_pasted_messages(chat: _Chat, fallback_orders: set[DateOrder], context: ReadContext) -> None:
    """Remove the headers that are part of another message from `chat.rows`, and their dates from the chat's."""
    rows = chat.rows
    is_earlier = _detect_earlier_passages(rows, _parse_times(chat, fallback_orders, context))
    if is_earlier.any():
        context.summary.add_warning(
            f"{chat.location}, line {rows['line'].filter(is_earlier)[0]}: skipped "
            f"{pluralize(int(is_earlier.sum()), 'message')} dated before those around them, as a pasted chat is."
        )
    is_pasted = is_earlier | (rows["is_ios"] != chat.is_ios)
    if is_pasted.any():
        context.summary.record_skipped(SkipReason.QUOTATIONS, is_pasted.sum())
        chat.rows = rows.filter(~is_pasted)
        chat.read_dates()


def _detect_earlier_passages(rows: pl.DataFrame, local_times: pl.Series) -> pl.Series:
    """Return a mask of the short runs of earlier headers that follow typed text, and after which time resumes.

    A change of clock could explain a run that is less than `_MAX_CLOCK_CHANGE_MICROSECONDS` earlier. Such a run is
    included only if the message before it starts with a header, or if one of its senders occurs nowhere else.
    """
    times = local_times.fill_null(strategy="forward").to_physical().fill_null(0).to_numpy()
    is_earlier = np.zeros(rows.height, bool)
    starts = np.flatnonzero(np.diff(times) < 0) + 1
    follows_header = starts_with_header(rows["text"].gather(starts - 1))
    sender_counts = dict(rows["sender"].value_counts().iter_rows())
    for start, is_after_header in zip(starts.tolist(), follows_header, strict=True):
        gap = times[start - 1] - times[start]
        if is_earlier[start] or (gap <= _DAYLIGHT_SAVING_MICROSECONDS and not is_after_header):
            continue
        if rows["sender"][start - 1] is None or rows["text"][start - 1].startswith("\u200e"):
            continue
        later_indices = np.flatnonzero(times[start : start + _MAX_PASTED_MESSAGES + 1] >= times[start - 1])
        if not len(later_indices):
            continue
        end = start + int(later_indices[0])
        run_counts = Counter(rows["sender"][start:end].drop_nulls())
        has_new_sender = len(run_counts) > 1 and any(sender_counts[name] == count for name, count in run_counts.items())
        is_earlier[start:end] = is_after_header or has_new_sender or gap > _MAX_CLOCK_CHANGE_MICROSECONDS
    return pl.Series(is_earlier)


def _identify_conversations(chats: list[_Chat], is_own: pl.Expr) -> list[int]:
    """Return for each chat the index of the first export of the same conversation.

    Two files are one conversation if they share another person's message or, where only the owner wrote, any message.
    """
    indices = list(range(len(chats)))
    if len(chats) == 1:
        return indices
    message_hash = pl.struct("sender", "time", "text").hash()
    hashes = pl.concat(
        chat.rows.filter(~is_own | is_own.all()).select(hash=message_hash).with_columns(index=pl.lit(index))
        for index, chat in enumerate(chats)
    )
    first_indices = hashes.with_columns(first=pl.min("index").over("hash")).group_by("index").agg(pl.min("first"))
    for index, first_index in sorted(first_indices.iter_rows()):
        indices[index] = indices[first_index]
    return indices


def _extract_messages(chat: _Chat, is_own: pl.Expr, context: ReadContext) -> pl.DataFrame:
    """Return the `time` and `text` of the owner's messages."""
    rows = chat.rows.with_columns(time=context.convert_local_times(chat.rows["time"], is_chronological=True))
    context.summary.other_message_hashes.append(rows.select(MESSAGE_HASH.filter(~is_own)).to_series())
    messages = extract_own_text(rows.filter(is_own), chat.is_ios)
    for reason, count in messages["skip_reason"].drop_nulls().value_counts().sort("skip_reason").iter_rows():
        context.summary.record_skipped(reason, count)
    messages = messages.filter((pl.col("text") != "") | pl.col("skip_reason").is_null())
    if messages["time"].has_nulls():
        row = messages.filter(pl.col("time").is_null()).row(0, named=True)
        location = f"{chat.location}, line {row['line']}"
        if whatsapp_times.parse_clocks(chat.rows["clock"]).filter(chat.rows["line"] == row["line"]).has_nulls():
            raise InputError(
                f"{location}: {format_value(row['clock'].strip(' ,[]-'))} is not a known time of day. "
                "Set the phone to a 24-hour clock, and export the chat again."
            )
        raise whatsapp_times.build_date_error(row["date"], chat.date_readings[row["date"]], location)
    return messages.select("time", "text")


def _drop_repeated_messages(frames: list[pl.DataFrame], context: ReadContext) -> pl.DataFrame:
    """Concatenate `frames` without the messages that an earlier one has. One file can hold a message twice."""
    key = ("conversation", "time", "text")
    messages = pl.concat(frame.with_columns(occurrence=pl.int_range(pl.len()).over(key)) for frame in frames)
    distinct_messages = messages.unique([*key, "occurrence"], keep="first", maintain_order=True)
    context.summary.record_skipped("messages in two exports of one chat", messages.height - distinct_messages.height)
    return distinct_messages
