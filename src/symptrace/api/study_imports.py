"""The `study` commands that import a roster, list imports and undo one."""

from contextlib import closing
from functools import partial
from os import PathLike as OsPathLike
from pathlib import Path

import polars as pl

from symptrace.api.study import log_interrupted_imports, log_study_notices
from symptrace.corpus.corpus import TIME_DTYPE, ColumnTypes
from symptrace.corpus.options import ReadOptions
from symptrace.exceptions import InputError, Parameter
from symptrace.io.files import PathLike
from symptrace.io.sqlite import check_not_database
from symptrace.readers.tables.dispatch import TableSource
from symptrace.study.database import InMemoryStudy, Study
from symptrace.study.import_records import list_imports
from symptrace.study.participants import get_participant_by_name, list_participant_names
from symptrace.study.pending_imports import dismiss_interrupted_imports
from symptrace.study.roster import read_roster
from symptrace.study.roster_import import build_result_table, import_roster, preview_roster, resolve_source_path
from symptrace.study.undo import UndoResult, preview_undo, undo_import

_COUNT_COLUMNS = ("new", "known", "edited", "outside", "erased")
_IMPORT_TABLE_SCHEMA: ColumnTypes = {
    "participant": pl.String,
    "import_id": pl.Int64,
    "time": TIME_DTYPE,
    "platform": pl.String,
    **dict.fromkeys(_COUNT_COLUMNS, pl.Int64),
}


def study_import(
    study: PathLike, roster: TableSource, *, dry_run: bool = False, **read_options: object
) -> pl.DataFrame:
    """Import each row of a roster, and return a row for each with its `status`: imported, ready or failed.

    A row that fails has its cause in `error`, stores nothing, and does not stop the others.

    Args:
        study: The study file. It is created if it does not exist.
        roster: A table with the columns `participant` and `source`, and optionally `consent_date`, `period_start`,
            `period_end`, `timezone`, `sender` and `include_messages`. Sources are relative to its directory, or for a
            frame to the working directory.
        dry_run: Check every row, and neither score nor store anything.
        **read_options: The fields of `ReadOptions`, for the rows that have no value of their own.

    Raises:
        InputError: The study or the roster cannot be read. Nothing is stored.
    """
    options = ReadOptions.from_keywords(read_options)
    if options.participant is not None:
        raise InputError(t"The roster names each participant, so {Parameter('participant')} cannot be given.")
    check_not_database(roster)
    rows = read_roster(roster, options)
    directory = Path(roster).parent if isinstance(roster, str | OsPathLike) else Path()
    resolve_source = partial(resolve_source_path, directory)
    if dry_run:
        with closing(InMemoryStudy(study)) as copy:
            log_interrupted_imports(copy)
            return build_result_table(list(preview_roster(copy, rows, resolve_source)))
    database = Study(study, create=True)
    log_study_notices(database)
    return build_result_table(list(import_roster(database, rows, resolve_source)))


def study_imports(study: PathLike, participant: str | None = None, *, dismiss: bool = False) -> pl.DataFrame:
    """Return a row for each import, oldest first, with its `import_id`, `time`, `platform` and counts.

    Args:
        study: The study file.
        participant: The pseudonym whose imports to return. Default: everyone's.
        dismiss: Forget the imports that a stop cut off, which are otherwise logged as a warning.
    """
    database = Study(study)
    with database.read_transaction() as db:
        name_by_id = list_participant_names(db)
        records = list_imports(db, None if participant is None else get_participant_by_name(db, participant).id)
    if dismiss:
        dismiss_interrupted_imports(database)
    log_interrupted_imports(database)
    rows = [
        {"participant": name_by_id[record.participant_id], "import_id": record.id, "time": record.time}
        | {"platform": ", ".join(record.platforms) or None}
        | {column: getattr(record, column) for column in _COUNT_COLUMNS}
        for record in records
    ]
    return pl.DataFrame(rows, _IMPORT_TABLE_SCHEMA)


def study_undo_import(
    study: PathLike, participant: str, import_id: int | None = None, *, dry_run: bool = False
) -> UndoResult:
    """Erase what one import added, with its reviews. Posts that another import also contained stay.

    Args:
        study: The study file.
        participant: The pseudonym. A participant who has no other import is erased too.
        import_id: An id from `study_imports`. Default: the participant's latest import.
        dry_run: Return what would be erased, and erase nothing.
    """
    database = Study(study)
    with database.read_transaction() as db:
        participant_id = get_participant_by_name(db, participant).id
    return (preview_undo if dry_run else undo_import)(database, participant_id, import_id)
