"""Importing the rows of a roster. Each row is one atomic import, and a failure affects no other row."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import polars as pl

from symptrace.exceptions import InputError, Parameter, format_flag
from symptrace.readers.loading import Sources
from symptrace.study.database import InMemoryStudy, Study
from symptrace.study.import_plan import plan_import
from symptrace.study.import_result import ImportResult
from symptrace.study.imports import import_posts, store_import
from symptrace.study.pending_imports import PendingImports
from symptrace.study.preview import ImportPreview
from symptrace.study.roster import ROSTER_COLUMNS, RosterRow
from symptrace.study.scoring import create_empty_findings
from symptrace.utils.logging import logger
from symptrace.utils.progress import track_progress

type SourceResolver = Callable[[str], Sources]
"""Returns the source for the text of a roster's `source` cell, or raises `InputError`."""

_RESULT_SCHEMA = pl.Schema(
    {
        "row": pl.Int64,
        **dict.fromkeys(("participant", "source", "status"), pl.String),
        "import_id": pl.Int64,
        "platform": pl.String,
        **dict.fromkeys(("new", "known", "outside", "skipped"), pl.Int64),
        **dict.fromkeys(("consent", "warnings", "error"), pl.String),
    }
)


@dataclass(frozen=True)
class RowOutcome:
    """The `result` of a roster's row, which is a preview in a dry run, or else its `error`."""

    row: RosterRow
    result: ImportResult | ImportPreview | None = None
    error: InputError | None = None


def resolve_source_path(directory: Path, text: str) -> Path:
    """Return the path that a `source` cell names, relative to the roster's `directory`."""
    text = text.strip('"')  # Windows adds quotation marks to a copied path
    text = str(Path(text).expanduser()) if text.startswith("~/") else text
    posix_text = PureWindowsPath(text).as_posix()
    # The files of an archive from macOS have decomposed accents.
    spellings = (text, posix_text, *(unicodedata.normalize(form, posix_text) for form in ("NFC", "NFD")))
    paths = [directory / spelling for spelling in spellings]
    return next(filter(Path.exists, paths), paths[1])


def import_roster(study: Study, rows: Sequence[RosterRow], resolve_source: SourceResolver) -> Iterator[RowOutcome]:
    """Import `rows` in order, and yield each outcome. The rows that a stop cuts off are recorded as interrupted."""
    with closing(PendingImports(study)) as pending_imports:
        valid_rows = [row for row in rows if row.error is None]
        pending_ids = pending_imports.add_imports(row.participant for row in valid_rows)
        pending_id_by_number = {row.number: pending_id for row, pending_id in zip(valid_rows, pending_ids, strict=True)}

        def import_row(row: RosterRow) -> ImportResult:
            pending_id = pending_id_by_number[row.number]
            try:
                sources = resolve_source(row.source)
                return import_posts(
                    study, sources, row.participant, row.consent, row.options, pending_id=pending_id, reuse_record=True
                )
            except InputError, OSError:
                pending_imports.remove_import(pending_id)
                raise

        yield from _process_rows(rows, import_row, "Importing")


def preview_roster(
    copy: InMemoryStudy, rows: Sequence[RosterRow], resolve_source: SourceResolver
) -> Iterator[RowOutcome]:
    """Yield what `import_roster` would do. Each row is stored unscored in `copy`, for comparison with later rows."""

    def preview_row(row: RosterRow) -> ImportPreview:
        plan = plan_import(copy, resolve_source(row.source), row.participant, row.consent, row.options)
        store_import(lambda: copy, plan, create_empty_findings)
        return ImportPreview.from_plan(plan)

    return _process_rows(rows, preview_row, "Checking")


def format_roster_parameter(parameter: Parameter) -> str:
    """Return the parameter as a roster's column or, if there is no such column, as an option of `study add`."""
    name = "subject" if parameter.name == "authors" else parameter.name
    if name not in ROSTER_COLUMNS:
        return f"`study add {format_flag(parameter)}`"
    value = "yes" if parameter.value is True else parameter.value
    return f"the column {name}" if value is None else f"{value!r} in the column {name}"


def build_result_table(outcomes: Sequence[RowOutcome]) -> pl.DataFrame:
    """Return the table of `study import`, with a row for each outcome."""
    return pl.DataFrame([_describe_outcome(outcome) for outcome in outcomes], _RESULT_SCHEMA)


def _process_rows(
    rows: Sequence[RosterRow], process_row: Callable[[RosterRow], ImportResult | ImportPreview], description: str
) -> Iterator[RowOutcome]:
    with track_progress(description, len(rows)) as progress:
        for index, row in enumerate(rows, 1):
            logger.info(f"{description} {row.participant} ({index} of {len(rows)})")
            with progress.track_subtask(1):
                try:
                    outcome = RowOutcome(row, error=row.error) if row.error else RowOutcome(row, process_row(row))
                except InputError as error:
                    outcome = RowOutcome(row, error=error)
                except OSError as error:
                    message = f"{row.source}: {error.strerror or error}. Check the path and its permissions."
                    outcome = RowOutcome(row, error=InputError(message))
            yield outcome


def _describe_outcome(outcome: RowOutcome) -> dict[str, object]:
    row = outcome.row
    values: dict[str, object] = {"row": row.number, "participant": row.participant, "source": row.source}
    if outcome.error:
        return values | {"status": "failed", "error": outcome.error.message.format_parameters(format_roster_parameter)}
    result = outcome.result
    assert result is not None
    return values | {
        "participant": result.participant,
        "status": "imported" if isinstance(result, ImportResult) else "ready",
        "import_id": result.import_id if isinstance(result, ImportResult) else None,
        "platform": ", ".join(result.platforms) or None,
        "new": result.new,
        "known": result.known,
        "outside": result.outside,
        "skipped": sum(result.read_summary.skipped.values()),
        "consent": result.consent.format_terms(),
        "warnings": " ".join(result.read_summary.format_warnings(format_roster_parameter)) or None,
    }
