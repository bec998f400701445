"""The fields of the import forms: their labels by field name, and the parsing of their values."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from zoneinfo import available_timezones

from symptrace.corpus.options import ReadOptions
from symptrace.study.participants import Consent

PARTICIPANT_LABEL = "Participant id"
SENDER_LABEL = "Which sender is the participant?"
MESSAGES_LABEL = "Consent covers their private messages"
TIMEZONE_LABEL = "Time zone"
ERASE_OUTSIDE_LABEL = "Erase stored posts outside this period"
SINGLE_WRITER_LABEL = "One person wrote it all"
CONSENT_LABELS = {"consent_date": "Given on", "period_start": "Covers posts from", "period_end": "Up to"}
WRITER_LABELS = {"subject_column": "Writer column", "authors": "Whose posts"}
TABLE_OPTION_LABELS = {
    "date_order": "Order of dates",
    "text_column": "Text column",
    "time_column": "Time column",
    "timezone_column": "Time zone column",
    "source_timezone": "Time zone of the file",
    "title_column": "Title column",
    "sheet": "Sheet",
}
DATE_ORDER_LABELS = {"dmy": "Day first", "mdy": "Month first"}
SENDER_ALIAS_PREFIX = "sender_alias_"
"""The start of the name of each checkbox for another name of the participant in a chat."""


@cache
def list_timezones() -> list[str]:
    """Return the IANA names to suggest. Those in Etc/ are omitted, because their signs are inverted."""
    return sorted(name for name in available_timezones() if "/" in name and not name.startswith("Etc/"))


def get_row_field_prefix(row_number: int) -> str:
    """Return the start of the names of one row's fields in a roster's preview."""
    return f"{row_number}:"


def list_sender_aliases(form: Mapping[str, str]) -> list[str]:
    return [value for name, value in form.items() if name.startswith(SENDER_ALIAS_PREFIX) and value]


def parse_consent(form: Mapping[str, str]) -> Consent:
    """Return the consent dates and the time zone in `form`. Raise `InputError` if one is invalid."""
    dates = (form.get("consent_date"), form.get("period_start"), form.get("period_end"))
    return Consent.parse_dates(*dates, timezone=form.get("timezone"))


def parse_read_options(form: Mapping[str, str]) -> ReadOptions:
    """Return the read options in `form`. An empty field leaves its option unset."""
    values = {name: value for name, value in form.items() if value}
    is_single_writer = "one_writer" in form
    author = None if is_single_writer else values.get("authors")
    return ReadOptions(
        sender=[values["sender"], *list_sender_aliases(form)] if "sender" in values else None,
        include_messages="include_messages" in values,
        source_timezone=values.get("source_timezone"),
        subject_column="none" if is_single_writer else values.get("subject_column"),
        # The field is annotated for the command line, but a string would be split at commas or read as a file name.
        authors=[author] if author else None,
        date_order=values.get("date_order"),
        text_column=values.get("text_column"),
        time_column=values.get("time_column"),
        timezone_column=values.get("timezone_column"),
        title_column=values.get("title_column"),
        sheet=values.get("sheet"),
    )


def parse_row_options(form: Mapping[str, str], row_number: int, roster_options: ReadOptions) -> ReadOptions:
    """Return `roster_options` with the answers that `form` has for the row `row_number`."""
    prefix = get_row_field_prefix(row_number)
    row_form = {name.removeprefix(prefix): value for name, value in form.items() if name.startswith(prefix)}
    answers = {name: value for name, value in vars(parse_read_options(row_form)).items() if value}
    return replace(roster_options, **answers)
