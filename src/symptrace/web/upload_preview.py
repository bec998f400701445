"""Computes the preview of an upload. This runs in the worker process, and writes nothing."""

import logging
import sys
from contextlib import closing
from logging.handlers import BufferingHandler
from typing import IO

from symptrace.corpus.summary import SkipReason
from symptrace.exceptions import InputError, Parameter, ParameterFormatter
from symptrace.readers.exports.personal import SeveralExportsError
from symptrace.readers.senders import SenderRequiredError
from symptrace.readers.tables.author_detection import MAX_DISTINCT_VALUES, MultipleWritersError
from symptrace.reports.rendering import format_date
from symptrace.study.database import InMemoryStudy, Study
from symptrace.study.import_plan import SeveralSubjectsError
from symptrace.study.participants import Consent, Participant
from symptrace.study.preview import ImportPreview, preview_import
from symptrace.study.roster_import import RowOutcome, preview_roster
from symptrace.study.timezones import format_timezone
from symptrace.utils.logging import logger
from symptrace.web.upload_rows import UploadRows, find_row_participant, get_parameter_formatter, read_upload_rows
from symptrace.web.worker_protocol import (
    Choices,
    PreviewMessage,
    PreviewSummary,
    RowPreview,
    SampleView,
    UploadSettings,
)


def preview_upload(study: Study, upload: IO[bytes], settings: UploadSettings) -> PreviewMessage:
    """Return what importing each row of `upload` would do, or why it would fail."""
    handler = BufferingHandler(sys.maxsize)  # `read_roster` logs the columns that it ignores
    handler.setLevel(logging.WARNING)
    logger.addHandler(handler)
    upload_rows = read_upload_rows(study, upload, settings)
    logger.removeHandler(handler)

    participants = [find_row_participant(study, row) for row in upload_rows.rows]
    if settings["participant_name"]:
        outcomes = [_preview_single_row(study, upload_rows, settings)]
    else:
        with closing(InMemoryStudy(study.path)) as copy:
            outcomes = list(preview_roster(copy, *upload_rows))
    formatter = get_parameter_formatter(settings)
    return PreviewMessage(
        type="preview",
        rows=[_convert_outcome(*pair, formatter) for pair in zip(outcomes, participants, strict=True)],
        warnings=[record.getMessage() for record in handler.buffer],
    )


def _preview_single_row(study: Study, upload_rows: UploadRows, settings: UploadSettings) -> RowOutcome:
    [row] = upload_rows.rows
    try:
        preview = preview_import(
            study,
            upload_rows.resolve_source(row.source),
            row.participant,
            row.consent,
            row.options,
            erase_outside="erase_outside" in settings["form"],
            expected_id=settings["participant_id"],
        )
    except InputError as error:
        return RowOutcome(row, error=error)
    return RowOutcome(row, preview)


def _convert_outcome(outcome: RowOutcome, participant: Participant | None, formatter: ParameterFormatter) -> RowPreview:
    error_parameters = []

    def record_parameter(parameter: Parameter) -> str:
        error_parameters.append(parameter.name)
        return formatter(parameter)

    return RowPreview(
        row_number=outcome.row.number,
        participant_name=participant.name if participant else outcome.row.participant,
        participant_id=participant.id if participant else None,
        participant_revision=participant.revision if participant else None,
        source=outcome.row.source,
        summary=_build_summary(outcome.result, formatter) if isinstance(outcome.result, ImportPreview) else None,
        error=outcome.error.message.format_parameters(record_parameter) if outcome.error else None,
        error_parameters=error_parameters,
        needs_sender=isinstance(outcome.error, SenderRequiredError),
        requested_senders=list(outcome.row.options.sender or ()),
        choices=_list_choices(outcome),
    )


def _list_choices(outcome: RowOutcome) -> Choices:
    choices = Choices(senders={}, writers=[], writer_column=None)
    match outcome.error or outcome.result:
        case ImportPreview(read_summary=read_summary):
            choices["senders"] = dict(read_summary.sender_counts.most_common())
        case SenderRequiredError(message_counts=message_counts):
            choices["senders"] = message_counts
        case MultipleWritersError(values=writers, column=column):
            choices["writers"] = writers
            choices["writer_column"] = column
        case SeveralExportsError(labels=writers) | SeveralSubjectsError(subjects=writers):
            choices["writers"] = writers[:MAX_DISTINCT_VALUES]
    return choices


def _build_summary(preview: ImportPreview, formatter: ParameterFormatter) -> PreviewSummary:
    read_summary = preview.read_summary
    dates = dict.fromkeys(map(format_date, filter(None, [preview.first_date, preview.last_date])))
    dropped = [
        read_summary.build_skip_counts([reason]).format_parameters(formatter)
        if reason in read_summary.skipped
        else f"{reason}: {count:,}"
        for reason, count in preview.dropped.items()
    ]
    samples = [
        SampleView(time=f"{format_date(time)}, {time:%H:%M}" if time else "No date", platform=platform, text=text)
        for time, platform, text in preview.samples
    ]
    return PreviewSummary(
        is_new_participant=preview.is_new_participant,
        platform=", ".join(preview.platforms or read_summary.formats),
        dates=" to ".join(dates) or "No dates",
        consent=_format_consent(preview.consent),
        selected_senders=sorted(read_summary.selected_senders),
        new_count=preview.new,
        known_count=preview.known,
        edited_count=preview.edited,
        message_count=read_summary.message_count,
        excluded_message_count=read_summary.skipped.get(SkipReason.PRIVATE_MESSAGES, 0),
        dropped=dropped,
        samples=samples,
        erase_count=len(preview.erasure.post_ids),
        erasure_question=preview.erasure.format_question(),
        details=[line.strip() for line in read_summary.format_summary(formatter).split("\n")],
        warnings=read_summary.format_warnings(formatter),
    )


def _format_consent(consent: Consent) -> str:
    """Return `consent` with the names of months, which show a swapped day and month."""
    bounds = {"from": consent.period_start, "up to": consent.period_end}
    period = " ".join(f"{preposition} {format_date(bound)}" for preposition, bound in bounds.items() if bound)
    prefix = f"Given {format_date(consent.consent_date)}. " if consent.consent_date else ""
    return f"{prefix}Covers posts {period or 'of any date'}. Time zone: {format_timezone(consent.timezone)}."
