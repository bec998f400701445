"""Turns an upload and its form into the arguments of its imports. This runs in the worker process."""

from dataclasses import replace
from functools import partial
from typing import IO, NamedTuple

from symptrace.exceptions import InputError, ParameterFormatter
from symptrace.study.database import Study
from symptrace.study.participants import Participant, find_participant_by_name
from symptrace.study.roster import RosterRow, read_roster
from symptrace.study.roster_import import SourceResolver
from symptrace.web import import_form
from symptrace.web.messages import format_field_label, format_roster_label
from symptrace.web.upload_entries import RosterUpload, create_upload_entry
from symptrace.web.worker_protocol import UploadSettings


class UploadRows(NamedTuple):
    """The imports of an upload. One participant's upload has a single row, with the number 0."""

    rows: list[RosterRow]
    resolve_source: SourceResolver


def read_upload_rows(study: Study, upload: IO[bytes], settings: UploadSettings) -> UploadRows:
    """Return the rows of `upload`, with the user's answers applied."""
    form = settings["form"]
    if name := settings["participant_name"]:
        consent = import_form.parse_consent(form)
        row = RosterRow(0, name, settings["file_name"], consent, import_form.parse_read_options(form))
        return UploadRows([row], partial(create_upload_entry, upload))

    roster_upload = RosterUpload(upload)
    default_timezone = import_form.parse_consent(form).timezone
    rows = []
    for row in read_roster(roster_upload.table):
        # A stored participant keeps their zone, since another one would move their consent period.
        timezone = row.consent.timezone or (None if find_row_participant(study, row) else default_timezone)
        options = import_form.parse_row_options(form, row.number, row.options)
        rows.append(replace(row, consent=replace(row.consent, timezone=timezone), options=options))
    return UploadRows(rows, partial(roster_upload.resolve_source, all_sources=[row.source for row in rows]))


def find_row_participant(study: Study, row: RosterRow) -> Participant | None:
    """Return the stored participant of `row`, or None if the pseudonym is new or invalid."""
    with study.read_transaction() as db:
        try:
            return find_participant_by_name(db, row.participant)
        except InputError:
            return None


def get_parameter_formatter(settings: UploadSettings) -> ParameterFormatter:
    return format_field_label if settings["participant_name"] else format_roster_label
