"""Participants, their consent and withdrawal, the risk protocol and the log."""

import hashlib
import unicodedata
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from sqlite3 import Connection

import polars as pl

from symptrace.corpus.corpus import TIME_DTYPE
from symptrace.exceptions import InputError, Parameter
from symptrace.study.database import ConflictError, NotFoundError, Study
from symptrace.study.history import is_within_period
from symptrace.study.limits import MAX_NAME_LENGTH, MAX_TEXT_LENGTH
from symptrace.study.queries import ColumnTypes, append_log_entry, get_setting, query_frame, set_setting
from symptrace.study.timezones import format_timezone, parse_participant_timezone, to_local_time
from symptrace.utils.formatting import format_truncated_list

DateLike = date | str | None

PROTOCOL_SETTING = "protocol"
_MIN_DATE = date(1970, 1, 1)
_MAX_YEARS_AHEAD = 20  # the consent period may cover future posts
# The conventional minimum and maximum dates of spreadsheets, databases and registries, which mean "no limit".
_OPEN_START_DATES = frozenset(
    map(date.fromisoformat, ("0001-01-01", "1753-01-01", "1800-01-01", "1899-12-30", "1899-12-31", "1900-01-01"))
)
_OPEN_END_DATES = frozenset(
    map(date.fromisoformat, ("2099-12-31", "2100-01-01", "2999-12-31", "3000-01-01", "9999-01-01", "9999-12-31"))
)
_PARTICIPANT_SCHEMA: ColumnTypes = {
    **dict.fromkeys(("consent_date", "period_start", "period_end", "first", "last"), pl.Date),
    **dict.fromkeys(("id", "revision", "posts", "assessed"), pl.Int64),
    **dict.fromkeys(("name", "weights", "timezone"), pl.String),
}


@dataclass(frozen=True)
class Consent:
    """The date of a participant's consent, and the inclusive period of the posts that it covers.

    Attributes:
        timezone: The IANA name of the zone in which the participant's days are counted. None means UTC.
    """

    consent_date: date | None = None
    period_start: date | None = None
    period_end: date | None = None
    timezone: str | None = None

    def __post_init__(self) -> None:
        if self.period_start and self.period_end and self.period_start > self.period_end:
            raise InputError(
                t"{Parameter('period_start')} ({self.period_start}) is after "
                t"{Parameter('period_end')} ({self.period_end}). Check both dates."
            )

    @classmethod
    def parse_dates(
        cls,
        consent_date: DateLike = None,
        period_start: DateLike = None,
        period_end: DateLike = None,
        timezone: str | None = None,
    ) -> Consent:
        """Return the consent for the dates and the time zone that a user entered.

        Raises:
            InputError: A date is malformed or out of range, the period starts after its end, or the zone is unknown.
        """
        dates = parse_date(consent_date), parse_date(period_start), parse_date(period_end)
        _check_date_ranges(*_clear_open_ends(*dates), remedy="Check the year, which has four digits, or omit the date.")
        return cls(*dates, timezone=parse_participant_timezone(timezone))

    def merge_with(self, stored_consent: Consent) -> Consent:
        """Return the consent to store: this one, with its missing values taken from `stored_consent`.

        An open-end sentinel such as 9999-12-31 overrides the stored date, and becomes None.
        """
        dates = _clear_open_ends(
            self.consent_date or stored_consent.consent_date,
            self.period_start or stored_consent.period_start,
            self.period_end or stored_consent.period_end,
        )
        _check_date_ranges(*dates, remedy="An earlier import stored it. Give the correct date with this import.")
        return Consent(*dates, self.timezone or stored_consent.timezone)

    def build_post_filter(self) -> pl.Expr:
        """Return whether the period covers a post with the columns `time` and `is_date`."""
        return is_within_period(self.period_start, self.period_end, to_local_time(self.timezone))

    def to_stored_values(self) -> list[str | None]:
        """Return the fields in order, as SQLite stores them."""
        dates = (self.consent_date, self.period_start, self.period_end)
        return [*(value.isoformat() if value else None for value in dates), self.timezone]

    def format_period(self) -> str:
        """Return a phrase such as "from 2024-01-01 up to 2024-12-31"."""
        bounds = {"from": self.period_start, "up to": self.period_end}
        return " ".join(f"{preposition} {bound}" for preposition, bound in bounds.items() if bound) or "of any date"

    def format_terms(self) -> str:
        """Return a phrase such as "given 2025-01-09, posts from 2024-01-01, days in Europe/Madrid"."""
        prefix = f"given {self.consent_date}, " if self.consent_date else ""
        return f"{prefix}posts {self.format_period()}, days in {format_timezone(self.timezone)}"


@dataclass(frozen=True)
class Participant:
    """A row of the `participants` table."""

    id: int
    name: str
    consent: Consent
    bundle_id: str
    """The value of `get_bundle_id` when the posts were scored."""
    revision: int
    """Changes with the posts and their scores, but not with reviews."""
    post_count: int
    assessed_count: int
    first_post_date: date | None
    last_post_date: date | None


def parse_date(value: DateLike) -> date | None:
    """Return `value` as a date, or None if it is None or blank. A string must be in ISO 8601 format."""
    if isinstance(value, datetime):
        return value.date()
    if value is None or isinstance(value, date):
        return value
    text = str(value).strip()
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise InputError(f"{value!r} is not a date. Use the format YYYY-MM-DD, as in 2025-03-31.") from None


def _clear_open_ends(
    consent_date: date | None, period_start: date | None, period_end: date | None
) -> tuple[date | None, date | None, date | None]:
    """Return the dates with each sentinel for an open end of the period replaced by None."""
    return (
        consent_date,
        None if period_start in _OPEN_START_DATES else period_start,
        None if period_end in _OPEN_END_DATES else period_end,
    )


def _check_date_ranges(*dates: date | None, remedy: str) -> None:
    """Check the three dates of a `Consent` for mistyped years. A date field reads "01 01 24" as the year 24."""
    tomorrow = date.today() + timedelta(days=1)  # already today in some time zones
    max_period_date = date(tomorrow.year + _MAX_YEARS_AHEAD, 12, 31)
    max_dates = {"consent_date": tomorrow, "period_start": max_period_date, "period_end": max_period_date}
    for value, (name, max_date) in zip(dates, max_dates.items(), strict=True):
        if value and not _MIN_DATE <= value <= max_date:
            raise InputError(t"{Parameter(name)} ({value}) is not between {_MIN_DATE} and {max_date}. {remedy}")


def normalize_pseudonym(name: object) -> str:
    """Return `name` in NFC with its whitespace collapsed."""
    return unicodedata.normalize("NFC", " ".join(str(name).split()))


def validate_pseudonym(name: object) -> str:
    """Return `normalize_pseudonym(name)`. Raise `InputError` if it is not a valid pseudonym."""
    pseudonym = normalize_pseudonym(name)
    if not 1 <= len(pseudonym) <= MAX_NAME_LENGTH or not pseudonym.isprintable():
        problem = f"has {len(pseudonym):,} characters" if pseudonym.isprintable() else "has an unprintable character"
        raise InputError(
            t"{Parameter('participant')} {problem}, but must have 1 to {MAX_NAME_LENGTH} printable characters. "
            t"Use an id such as P017."
        )
    return pseudonym


def validate_text(text: str, label: str) -> str:
    """Return `text` as it is stored. Raise `InputError`, starting with `label`, if it exceeds `MAX_TEXT_LENGTH`."""
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"{label} has {len(text):,} characters, and the limit is {MAX_TEXT_LENGTH:,}. Shorten it.")
    return text.encode(errors="replace").decode().strip()  # SQLite cannot store a lone surrogate


def list_participant_names(db: Connection) -> dict[int, str]:
    """Return each participant's pseudonym by id, sorted by pseudonym."""
    query = "SELECT id, name FROM participants ORDER BY name"
    return dict(query_frame(db, query, [], {"id": pl.Int64, "name": pl.String}).rows())


def find_participant_by_name(db: Connection, name: str) -> Participant | None:
    """Return the participant with the pseudonym `name`, ignoring case, or None if there is none."""
    lowercase_name = validate_pseudonym(name).lower()
    for participant_id, stored_name in list_participant_names(db).items():
        if stored_name.lower() == lowercase_name:  # SQLite's NOCASE folds only ASCII letters
            return get_participant(db, participant_id)
    return None


def get_participant_by_name(db: Connection, name: str) -> Participant:
    """Return the participant with the pseudonym `name`, ignoring case, or raise `NotFoundError`."""
    if participant := find_participant_by_name(db, name):
        return participant
    stored_names = format_truncated_list(list_participant_names(db).values()) or "no participants"
    raise NotFoundError(f"There is no participant {name!r} in this study, which has {stored_names}. Check the id.")


def get_participant(db: Connection, participant_id: int) -> Participant:
    """Return the participant with `participant_id`, or raise `NotFoundError`."""
    query = f"SELECT {', '.join(_PARTICIPANT_SCHEMA)} FROM participants WHERE id = ?"
    rows = query_frame(db, query, [participant_id], _PARTICIPANT_SCHEMA)
    if rows.is_empty():
        raise NotFoundError("This participant is not in the study. They may have been withdrawn.")
    row = rows.row(0, named=True)
    return Participant(
        id=row["id"],
        name=row["name"],
        consent=Consent(row["consent_date"], row["period_start"], row["period_end"], row["timezone"]),
        bundle_id=row["weights"],
        revision=row["revision"],
        post_count=row["posts"],
        assessed_count=row["assessed"],
        first_post_date=row["first"],
        last_post_date=row["last"],
    )


def update_consent(db: Connection, participant_id: int, consent: Consent) -> None:
    """Store `consent`. A new time zone changes the summary, so call `refresh_participant` afterwards."""
    statement = "UPDATE participants SET (consent_date, period_start, period_end, timezone) = (?, ?, ?, ?) WHERE id = ?"
    db.execute(statement, [*consent.to_stored_values(), participant_id])


def withdraw_participant(study: Study, participant_id: int) -> None:
    """Erase the participant with their posts, evidence, reviews, imports and log entries, or raise `NotFoundError`."""
    with study.erasure_transaction() as db:
        participant = get_participant(db, participant_id)
        db.execute("DELETE FROM participants WHERE id = ?", [participant.id])
        pending_imports = db.execute("SELECT id, name FROM pending_imports").fetchall()
        pending_ids = [[pending_id] for pending_id, name in pending_imports if name.lower() == participant.name.lower()]
        db.executemany("DELETE FROM pending_imports WHERE id = ?", pending_ids)
        append_log_entry(db, "A participant was withdrawn")


def get_protocol(db: Connection) -> str:
    """Return the risk protocol, or an empty string if none is set."""
    return get_setting(db, PROTOCOL_SETTING)


def compute_etag(text: str) -> str:
    """Return a hash of `text`, with which `set_protocol` detects a concurrent change."""
    return hashlib.sha256(text.encode()).hexdigest()


def set_protocol(study: Study, text: str, expected_etag: str | None = None) -> str:
    """Replace the risk protocol with `text`, and return it as stored.

    Raises:
        ConflictError: An ETag is passed, and it is not `compute_etag` of the current protocol.
        InputError: `text` exceeds `MAX_TEXT_LENGTH`.
    """
    with study.write_transaction() as db:
        if expected_etag not in (None, compute_etag(get_protocol(db))):
            raise ConflictError("The protocol was changed elsewhere, so this was not saved. Copy your text and reload.")
        protocol = validate_text(text, "The risk protocol")
        set_setting(db, PROTOCOL_SETTING, protocol)
        append_log_entry(db, "The risk protocol was set")
    return protocol


def list_log_entries(db: Connection, max_count: int) -> pl.DataFrame:
    """Return the `time`, `event` and `participant` of the latest log entries, newest first."""
    query = """SELECT time, event, name FROM log LEFT JOIN participants ON id = participant
        ORDER BY log.rowid DESC LIMIT ?"""
    return query_frame(db, query, [max_count], {"time": TIME_DTYPE, "event": pl.String, "participant": pl.String})
