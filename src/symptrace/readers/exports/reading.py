"""Reads one personal export, and decides whether its private messages are included."""

from collections.abc import Iterable
from itertools import groupby

import polars as pl

from symptrace.corpus.summary import SkipReason
from symptrace.exceptions import Parameter
from symptrace.readers.context import RECORD_SCHEMA, ReadContext, conform_to_record_schema
from symptrace.readers.conversations import assign_conversation_keys
from symptrace.readers.exports.personal import PersonalExport
from symptrace.readers.exports.quotations import remove_quotations
from symptrace.readers.records import PostRecord, build_posts_frame
from symptrace.readers.senders import SenderRequiredError


def read_export_batch(export: PersonalExport, context: ReadContext) -> pl.DataFrame:
    """Return the record batch of `export`. An export with no posts still yields its subject.

    Private messages are read if the export holds nothing else, or if `include_messages` is set.

    Raises:
        SenderRequiredError: Messages are to be read, and the export does not mark its owner.
    """
    summary = context.summary
    summary.record_format(export.platform.FORMAT_NAME)
    location = export.entries[0].location
    items: list[PostRecord | pl.DataFrame] = []
    sender_error = None
    try:
        items.extend(export.platform.read_posts(export.entries, export.subject, context))
    except SenderRequiredError as error:
        sender_error = error
    records = _build_records(items, location)
    is_message = records["kind"] == "message"
    if not context.options.include_messages and not is_message.all():
        unattributed_count = sum(sender_error.message_counts.values()) if sender_error else 0
        if message_count := is_message.sum() + unattributed_count:
            summary.record_skipped(SkipReason.PRIVATE_MESSAGES, message_count)
            summary.add_note(
                t"{Parameter('include_messages', True)} also reads the person's own private messages, "
                t"if they consented to that."
            )
        records = records.filter(~is_message)
    elif sender_error:
        raise sender_error
    elif context.options.include_messages and not is_message.any():
        summary.add_note(f"No private messages were read from the {export.platform.FORMAT_NAME}.")
    records = remove_quotations(records, summary)
    if records.is_empty():
        return context.build_record_batch(pl.DataFrame({"subject": [export.subject], "use": ["subject"]}), location)
    records = records.with_columns(pl.col("platform").fill_null(export.platform.PLATFORM_NAME))
    return context.build_record_batch(assign_conversation_keys(records), location)


def _build_records(items: Iterable[PostRecord | pl.DataFrame], location: str) -> pl.DataFrame:
    """Return `items` as one frame in `RECORD_SCHEMA`, in their order."""
    frames = [pl.DataFrame(schema=RECORD_SCHEMA)]
    for item_type, group in groupby(items, type):
        run: list = list(group)
        frames += [build_posts_frame(run, location)] if item_type is PostRecord else run
    return pl.concat(map(conform_to_record_schema, frames))
