"""Reading a roster: a table with a row for each source to import, and its participant's consent."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from datetime import date
from difflib import get_close_matches

import polars as pl

from symptrace.corpus.options import ReadOptions
from symptrace.exceptions import InputError, Parameter
from symptrace.readers.tables.columns import format_column_names, normalize_column_name
from symptrace.readers.tables.dispatch import TableSource, open_table
from symptrace.readers.tables.table import ROW_NUMBER_COLUMN, ROW_NUMBER_STRIDE, Table, cast_to_text
from symptrace.readers.times import DateOrder, find_date_order_examples, parse_times
from symptrace.study.participants import Consent, normalize_pseudonym, validate_pseudonym
from symptrace.utils.formatting import format_truncated_list, format_value
from symptrace.utils.logging import logger

_DATE_COLUMNS = ("consent_date", "period_start", "period_end")
_OPTION_COLUMNS = ("sender", "source_timezone", "date_order", "subject_column", "text_column", "time_column", "sheet")
_ALIASES_BY_COLUMN = {
    "participant": "participant_id pseudonym participante seudónimo pseudônimo pseudonyme Teilnehmer Teilnehmer_ID",
    "source": "sources file file_name path file_path export archivo fuente arquivo fonte fichier Datei Quelle",
    "consent_date": "date_of_consent consented_on fecha_de_consentimiento fecha_consentimiento data_de_consentimento "
    "data_do_consentimento date_de_consentement date_du_consentement Einwilligungsdatum Datum_der_Einwilligung",
    "period_start": "start start_date period_from inicio inicio_del_periodo fecha_de_inicio início_do_período "
    "data_de_início début début_de_période date_de_début Beginn Startdatum",
    "period_end": "end end_date period_to fin fin_del_periodo fecha_de_fin fim fim_do_período data_de_fim "
    "fin_de_période date_de_fin Ende Enddatum",
    "timezone": "tz zona_horaria huso_horario fuso_horário fuseau_horaire Zeitzone",
    "include_messages": "messages private_messages consent_messages messages_consent consent_to_messages "
    "incluir_mensajes incluir_mensagens inclure_les_messages Nachrichten_einbeziehen",
    "subject": "",
    **dict.fromkeys(_OPTION_COLUMNS, ""),
    "sender": "remitente remetente expéditeur Absender",
}
ROSTER_COLUMNS = tuple(_ALIASES_BY_COLUMN)
_COLUMN_BY_KEY = {
    normalize_column_name(name): column
    for column, aliases in _ALIASES_BY_COLUMN.items()
    for name in (column, *aliases.split())
}
_CONSENT_HEADER_PATTERN = re.compile(
    "period|zone|zeitraum|horari|horair|^(?:consent|date|datum|fecha|data|posts?)?(?:de)?"
    "(?:start|end|from|until|to|desde|hasta|ate|inicio|inicial|fin|final|fim|termino|debut|depuis|jusquau?|von|ab|bis)"
    "(?:date|day|s)?$"
)
_ROUNDED_NUMBER_PATTERN = re.compile(r"\d[.,]\d+E\+\d+", re.IGNORECASE)
_MIN_HEADER_SIMILARITY = 0.85
_BLANK_VALUES = ("", "-", "na", "n/a", "none", "null", "nan")
_TRUE_VALUES = "yes y true 1 x sí si sim oui ja verdadero verdadeiro vrai wahr"
_FALSE_VALUES = "no n false 0 não nao non nein falso faux falsch"
_BOOLEAN_BY_VALUE = dict.fromkeys(_TRUE_VALUES.split(), True) | dict.fromkeys(_FALSE_VALUES.split(), False)
_DAY_NUMBER_PATTERN = re.compile(r"[2-5]\d{4}(?:[.,]\d+)?")  # a spreadsheet's serial day

type _Cells = dict[str, str]
"""A row's non-blank values, by the names in `ROSTER_COLUMNS`."""


@dataclass(frozen=True)
class RosterRow:
    """One import that a roster requests.

    Attributes:
        number: The line or row number in the file.
        participant: The pseudonym, which is valid unless there is an `error`.
        source: The source's path as written.
        consent: The consent that the participant's rows state together.
        options: How to read the source.
        error: Why the row cannot be imported, or None if it is valid.
    """

    number: int
    participant: str
    source: str
    consent: Consent
    options: ReadOptions
    error: InputError | None = None


def read_roster(roster: TableSource, default_options: ReadOptions | None = None) -> list[RosterRow]:
    """Return the rows of `roster`. An invalid row has an `error`, and does not affect other participants.

    Args:
        roster: A path, a file entry or a frame.
        default_options: The read options that apply where a row has no value.

    Raises:
        InputError: `roster` is not a table, has no rows, or has a missing, repeated or misspelled column.
    """
    table = open_table(roster, lambda names: len({_find_column(name) for name in names} - {None}))
    cells_by_number = _read_cells(table)
    if not cells_by_number:
        raise InputError(f"{table.location}: the roster has no rows. Add a row for each participant and source.")
    date_texts = [cells[column] for cells in cells_by_number.values() for column in _DATE_COLUMNS if column in cells]
    date_orders = [order for order in find_date_order_examples(pl.Series(date_texts, dtype=pl.String)) if order]
    date_order = date_orders[0] if len(date_orders) == 1 else None

    groups: dict[str, dict[int, _Cells]] = {}
    for number, cells in cells_by_number.items():
        name = cells.get("participant", "")
        groups.setdefault(normalize_pseudonym(name).lower(), {})[number] = cells
    options = default_options or ReadOptions()
    rows = [row for group in groups.values() for row in _parse_participant_rows(group, date_order, options)]
    return sorted(rows, key=lambda row: row.number)


def _find_column(header: str) -> str | None:
    return _COLUMN_BY_KEY.get(normalize_column_name(re.sub(r"\(.*\)", "", header)))  # "Period start (YYYY-MM-DD)"


def _resolve_headers(table: Table) -> dict[str, str]:
    """Return the header of each of `ROSTER_COLUMNS` that `table` has."""
    header_by_column: dict[str, str] = {}
    unknown_headers = []
    for header in filter(None, table.column_names):
        if (column := _find_column(header)) is None:
            unknown_headers.append(header)
        elif column in header_by_column:
            raise InputError(
                f"{table.location}: the columns {header_by_column[column]!r} and {header!r} both mean {column}. "
                "Rename or remove one."
            )
        else:
            header_by_column[column] = header
    if missing_columns := [column for column in ("participant", "source") if column not in header_by_column]:
        raise InputError(
            f"{table.location}: a roster needs the column {' and the column '.join(missing_columns)}, but this has "
            f"{format_column_names(table.column_names)}. Rename or add it."
        )
    _check_unknown_headers(table, unknown_headers, [name for name in ROSTER_COLUMNS if name not in header_by_column])
    return header_by_column


def _check_unknown_headers(table: Table, headers: list[str], absent_columns: list[str]) -> None:
    """Reject a header that may be meant as one of `absent_columns`. Ignoring it could store posts without consent."""
    lacks_consent_column = not {"period_start", "period_end", "timezone"}.isdisjoint(absent_columns)
    absent_keys = list(map(normalize_column_name, absent_columns))
    for header in headers:
        key = normalize_column_name(header)
        is_misspelled = get_close_matches(key, absent_keys, 1, _MIN_HEADER_SIMILARITY)
        if is_misspelled or (lacks_consent_column and _CONSENT_HEADER_PATTERN.search(key)):
            raise InputError(
                f"{table.location}: the column {format_value(header)} would be ignored, so nothing was imported. "
                f"Remove it, or rename it to one of {', '.join(absent_columns)}."
            )
    if headers:
        logger.warning(f"{table.location}: ignored the columns {format_truncated_list(map(format_value, headers))}.")


def _read_cells(table: Table) -> dict[int, _Cells]:
    """Return the cells of each row that is not blank, by row number."""
    header_by_column = _resolve_headers(table)
    cells_by_number = {}
    for frame in table.read_frames(list(header_by_column.values())):
        columns = [cast_to_text(frame[header], table).fill_null("") for header in header_by_column.values()]
        for number, *values in zip(frame[ROW_NUMBER_COLUMN], *columns, strict=True):
            cells = {
                column: value.strip()
                for column, value in zip(header_by_column, values, strict=True)
                if value.strip().lower() not in (("",) if column == "participant" else _BLANK_VALUES)
            }
            if cells:
                cells_by_number[number % ROW_NUMBER_STRIDE] = cells
    return cells_by_number


def _parse_participant_rows(
    cells_by_number: dict[int, _Cells], date_order: DateOrder | None, default_options: ReadOptions
) -> list[RosterRow]:
    """Return one participant's rows. Consent applies to all of them, so an error in it rejects them all."""
    rows = [
        RosterRow(number, cells.get("participant", ""), cells.get("source", ""), Consent(), default_options)
        for number, cells in cells_by_number.items()
    ]
    try:
        name = validate_pseudonym(rows[0].participant)
        consent = _merge_consents([_parse_consent(cells, date_order) for cells in cells_by_number.values()])
    except InputError as error:
        return [replace(row, error=error) for row in rows]
    for index, cells in enumerate(cells_by_number.values()):
        row = replace(rows[index], participant=name, consent=consent)
        try:
            if not row.source:
                raise InputError(t"{Parameter('source')} is empty. Give the path of the export.")
            rows[index] = replace(row, options=_parse_options(cells, default_options))
        except InputError as error:
            rows[index] = replace(row, error=error)
    return rows


def _parse_consent(cells: _Cells, date_order: DateOrder | None) -> Consent:
    dates = {column: _parse_date(column, cells[column], date_order) for column in _DATE_COLUMNS if column in cells}
    return Consent.parse_dates(**dates, timezone=cells.get("timezone"))


def _parse_date(column: str, text: str, date_order: DateOrder | None) -> date:
    """Parse a date as a spreadsheet saves it. `date_order` is the one that the roster's other dates show, if any."""
    error = InputError(t"{Parameter(column)} is {format_value(text)}, which is not a date. Use the format YYYY-MM-DD.")
    if match := re.fullmatch(r"(\d{4}-\d\d-\d\d)(?:[ T].*)?|(\d{8})", text):
        try:
            return date.fromisoformat(match[1] or match[2])
        except ValueError:
            raise error from None
    if re.fullmatch(r"[\d.,]?\d*[.,]?\d*", text) and not _DAY_NUMBER_PATTERN.fullmatch(text):
        raise error  # a year alone would be read as a Unix time
    values = pl.Series([text])
    own_orders = find_date_order_examples(values)
    date_order = next(filter(None, own_orders), date_order)
    if own_orders and date_order is None:
        raise InputError(
            t"{Parameter(column)} is {format_value(text)}, and the roster does not show whether the day or the month "
            t"is first. Use the format YYYY-MM-DD, or save the roster as .xlsx."
        )
    try:
        time = parse_times(values, lambda _: column, lambda: date_order or DateOrder.DAY_FIRST).item()
    except InputError:
        raise error from None
    if time is None or time.timestamp() == 0:  # "unknown", or a placeholder such as 00/00/0000
        raise error
    return time.date()


def _merge_consents(consents: Sequence[Consent]) -> Consent:
    """Return the values that any of `consents` has, or raise `InputError` if two of them disagree."""
    merged_values = {}
    for field in fields(Consent):
        values = list(dict.fromkeys(filter(None, (asdict(consent)[field.name] for consent in consents))))
        if len(values) > 1:
            raise InputError(
                t"This participant's rows disagree on {Parameter(field.name)} ({values[0]} and {values[1]}). "
                t"Give one value."
            )
        merged_values[field.name] = values[0] if values else None
    return Consent(**merged_values)


def _parse_options(cells: _Cells, default_options: ReadOptions) -> ReadOptions:
    values: dict[str, object] = {column: cells[column] for column in _OPTION_COLUMNS if column in cells}
    if sender := cells.get("sender"):
        if _ROUNDED_NUMBER_PATTERN.fullmatch(sender):
            raise InputError(
                t"{Parameter('sender')} is {format_value(sender)}, a phone number that a spreadsheet has rounded. "
                t"Type it again with spaces, as the chat shows it."
            )
        values["sender"] = list(filter(None, map(str.strip, sender.split(";"))))
    if "subject" in cells:
        values["authors"] = [cells["subject"]]
    if text := cells.get("include_messages"):
        if text.lower() not in _BOOLEAN_BY_VALUE:
            raise InputError(t"{Parameter('include_messages')} is {format_value(text)}. Write yes or no.")
        values["include_messages"] = _BOOLEAN_BY_VALUE[text.lower()]
    return ReadOptions.from_keywords(vars(default_options) | values)
