"""The `study` commands: participants' posts, their evidence and its reviews, in one file."""

import logging
from contextlib import closing
from dataclasses import replace

import polars as pl

from symptrace.api.common import check_paths
from symptrace.corpus.options import ReadOptions
from symptrace.exceptions import InputError, Parameter
from symptrace.io.files import PathLike
from symptrace.io.transaction import output_transaction
from symptrace.readers.loading import Sources
from symptrace.study.database import InMemoryStudy, Study
from symptrace.study.export import StudyTables, build_participant_table, build_study_tables
from symptrace.study.import_result import ImportResult
from symptrace.study.imports import import_posts
from symptrace.study.participants import (
    Consent,
    DateLike,
    get_participant_by_name,
    get_protocol,
    set_protocol,
    withdraw_participant,
)
from symptrace.study.pending_imports import format_interruption, list_interrupted_imports
from symptrace.study.preview import ImportPreview, preview_import
from symptrace.study.rescoring import RescoringOffer, rescore_study
from symptrace.study.summary import load_summaries
from symptrace.utils.formatting import format_truncated_list
from symptrace.utils.logging import logger


def study_add(
    study: PathLike,
    sources: Sources,
    participant: str,
    *,
    subject: str | None = None,
    consent_date: DateLike = None,
    period_start: DateLike = None,
    period_end: DateLike = None,
    timezone: str | None = None,
    erase_outside: bool = False,
    erase_count: int | None = None,
    dry_run: bool = False,
    **read_options: object,
) -> ImportResult | ImportPreview:
    """Add one person's posts to a study atomically, skipping those that it already has.

    Args:
        study: The study file. It is created if it does not exist.
        sources: The posts to read.
        participant: The pseudonym to store them under.
        subject: The subject to read, if `sources` has several.
        consent_date: The date of consent, as a `date` or as YYYY-MM-DD.
        period_start: The first day of the consent period. Earlier posts are not stored. 1900-01-01 means no limit.
        period_end: The last day of the consent period. Later posts are not stored. 9999-12-31 means no limit.
        timezone: The participant's time zone, such as America/Mexico_City. Their days are counted in it, and it is the
            default `source_timezone`. Default: the stored zone, or UTC.
        erase_outside: Whether to erase the stored posts outside the period, with their reviews.
        erase_count: The number of posts that `erase_outside` erases. Required if that is all of them.
        dry_run: Return a preview, and neither score nor store anything.
        **read_options: The fields of `ReadOptions`.

    Raises:
        InputError: The sources have several writers or another participant's posts, a date is invalid, or an erasure
            is not confirmed. Nothing is stored.
    """
    options = ReadOptions.from_keywords(read_options)
    if subject is not None:
        if options.authors is not None:
            raise InputError(t"{Parameter('subject')} and {Parameter('authors')} both select subjects. Give only one.")
        options = replace(options, authors=[str(subject)])
    consent = Consent.parse_dates(consent_date, period_start, period_end, timezone)
    if dry_run:
        with closing(InMemoryStudy(study)) as copy:
            return preview_import(copy, sources, participant, consent, options, erase_outside)
    result = import_posts(
        study, sources, participant, consent, options, erase_outside=erase_outside, erase_count=erase_count
    )
    log_study_notices(Study(study, is_validated=True))
    return result


def study_withdraw(study: PathLike, participant: str) -> None:
    """Erase a participant's posts, evidence and reviews. This cannot be undone."""
    database = Study(study)
    with database.read_transaction() as db:
        participant_id = get_participant_by_name(db, participant).id
    withdraw_participant(database, participant_id)


def study_list(study: PathLike) -> pl.DataFrame:
    """Return a row for each participant, with their counts, trend, consent dates and time zone."""
    database = Study(study)
    summaries = _read_summaries(database)
    log_study_notices(database, summaries)
    return build_participant_table(summaries)


def study_export(
    study: PathLike,
    out: PathLike | None = None,
    *,
    profiles: PathLike | None = None,
    evidence: PathLike | None = None,
    reviews: PathLike | None = None,
    text: bool = False,
    phq9: bool = False,
) -> StudyTables:
    """Return the tables `windows`, `profiles`, `evidence` and `reviews`, and write those that have a path.

    Args:
        study: The study file.
        out: The path for a row for each participant and two-week window.
        profiles: The path for a row for each participant.
        evidence: The path for a row for each sentence and symptom that counts.
        reviews: The path for a row for each reviewed sentence and symptom.
        text: Whether the evidence and the reviews include sentences and notes.
        phq9: Whether the windows and the profiles have a column for each PHQ-9 item instead of each symptom.
    """
    path_by_name = {"windows": out, "profiles": profiles, "evidence": evidence, "reviews": reviews}
    check_paths(path_by_name.values(), inputs=[study])
    database = Study(study)
    tables = build_study_tables(database, text=text, phq9=phq9)
    summaries = _read_summaries(database)
    table_by_name = {
        "windows": tables.windows,
        "profiles": tables.profiles,
        "evidence": tables.evidence,
        "reviews": tables.reviews,
    }
    with output_transaction() as outputs:
        for name, append_rows in outputs.open_table_writers(path_by_name).items():
            append_rows(table_by_name[name])
    log_study_notices(database, summaries)
    if profiles is not None:
        _log_uncounted_risk(summaries)
    return tables


def study_rescore(study: PathLike, *, dry_run: bool = False) -> int:
    """Rescore the posts that other weights or preprocessing scored, and return their number. Reviews are kept.

    Args:
        study: The study file.
        dry_run: Log what a rescoring would change and return the number of posts, without scoring any.
    """
    database = Study(study)
    offer = RescoringOffer.from_summaries(_read_summaries(database))
    if offer is None:
        return 0
    if dry_run:
        logger.info("\n  ".join([offer.format_heading(), *offer.format_effects()]))
        return offer.post_count
    result = rescore_study(database)
    for line in result.format_changes():
        logger.info(line)
    return result.post_count


def study_protocol(study: PathLike, text: str | None = None) -> str:
    """Return the risk protocol that the app shows beside suicidal thoughts, after replacing it with `text` if given."""
    database = Study(study)
    if text is not None:
        return set_protocol(database, text)
    with database.read_transaction() as db:
        return get_protocol(db)


def log_study_notices(study: Study, summaries: pl.DataFrame | None = None) -> None:
    """Log the interrupted imports and the rescoring offer. `summaries` is the result of `load_summaries`, if loaded."""
    log_interrupted_imports(study)
    _log_rescoring_offer(_read_summaries(study) if summaries is None else summaries)


def log_interrupted_imports(study: Study) -> None:
    """Warn about the imports that a stop cut off, if there are any."""
    if names := list_interrupted_imports(study):
        remedy = "Import them again, or clear this notice with `study imports --dismiss`."
        logger.warning(f"{format_interruption(names)} {remedy}")


def _read_summaries(study: Study) -> pl.DataFrame:
    with study.read_transaction() as db:
        return load_summaries(db)


def _log_rescoring_offer(summaries: pl.DataFrame) -> None:
    if offer := RescoringOffer.from_summaries(summaries):
        logger.log(
            logging.WARNING if offer.is_mixed else logging.INFO,
            f"{offer.format_heading()} `study rescore` scores them again and keeps the reviews, and with "
            "`--dry-run` it says what would change.",
        )


def _log_uncounted_risk(summaries: pl.DataFrame) -> None:
    """Warn about the participants who have evidence of suicidal thoughts, but a 0 for it in their profile."""
    if names := summaries.filter(~pl.col("is_risk_present"), pl.col("suicidal_posts") > 0)["name"].to_list():
        logger.warning(
            f"The profiles have 0 for suicidal thoughts, but there are sentences to review, for "
            f"{format_truncated_list(names)}."
        )
