"""The `study` commands that import a roster, list imports and undo one."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option, Typer, confirm

import symptrace
from symptrace.cli.common import AsJson, add_read_options, print_json, print_line, print_table, sanitize_terminal_text
from symptrace.cli.study import DryRun, Pseudonym, StudyFile
from symptrace.utils.formatting import pluralize

_RESULT_COLUMNS = ("row", "participant", "status", "import_id", "platform", "new", "known", "outside", "skipped")

commands = Typer()


@commands.command("import", no_args_is_help=True)
@add_read_options
def import_roster(
    study: StudyFile,
    roster: Annotated[
        Path,
        Option(
            metavar="FILE",
            help="A table with the columns participant and source, and optionally consent_date, period_start, "
            "period_end, timezone, sender and include_messages.",
        ),
    ],
    dry_run: DryRun = False,
    as_json: AsJson = False,
    participant: Annotated[str | None, Option(hidden=True)] = None,
    **read_options: Any,
) -> None:
    """Add many participants' exports. One failure does not stop the others."""
    try:
        table = symptrace.study_import(study, roster, dry_run=dry_run, participant=participant, **read_options)
    except KeyboardInterrupt:
        if not dry_run:
            print("Interrupted. Each row is stored wholly or not at all: run this again for the rest.", file=sys.stderr)
        raise
    failures = table.filter(status="failed")
    if as_json:
        print_json({"dry_run": dry_run, "failed": failures.height, "rows": table.to_dicts()})
    else:
        columns = [column for column in (*_RESULT_COLUMNS, "consent") if not (dry_run and column == "import_id")]
        print_table(columns, [["-" if value is None else value for value in row] for row in table[columns].rows()])
        print()
        for row in table.iter_rows(named=True):
            if message := row["error"] or row["warnings"]:
                label = "failed" if row["error"] else "warning"
                print_line(f"Row {row['row']}, {row['participant']}, {label}: {message}")
        counts = f"{table.height - failures.height:,} of {pluralize(table.height, 'row')}"
        print(f"Would import {counts}. Nothing was stored." if dry_run else f"Imported {counts}.")
    if not failures.is_empty():
        raise Exit(1)


@commands.command("imports", no_args_is_help=True)
def list_imports(
    study: StudyFile,
    participant: Annotated[str | None, Option(metavar="ID", help="List only this participant's imports.")] = None,
    dismiss: Annotated[bool, Option("--dismiss", help="Forget the imports that a stop cut off.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the imports, with the ids that undo-import takes."""
    import polars as pl

    table = symptrace.study_imports(study, participant, dismiss=dismiss)
    table = table.with_columns(pl.col("time").dt.strftime("%Y-%m-%dT%H:%M:%SZ"))
    if as_json:
        print_json({"imports": table.to_dicts()})
    else:
        print_table(table.columns, table.fill_null("-").rows())


@commands.command("undo-import", no_args_is_help=True)
def undo_import(
    study: StudyFile,
    participant: Pseudonym,
    import_id: Annotated[
        int | None, Option(metavar="N", help="An id that `study imports` lists. Default: the participant's latest.")
    ] = None,
    is_confirmed: Annotated[bool, Option("--yes", help="Do not prompt for confirmation in a terminal.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show what would be erased, and erase nothing.")] = False,
) -> None:
    """Erase what one import added. Other imports and their reviews stay."""
    if dry_run or (not is_confirmed and sys.stdin is not None and sys.stdin.isatty()):
        preview = symptrace.study_undo_import(study, participant, import_id, dry_run=True)
        print(sanitize_terminal_text(preview.format_preview(), keep_newlines=True))
        if dry_run:
            return
        confirm("Continue? This cannot be reversed.", abort=True)
        import_id = preview.import_id  # another import may finish while the prompt is open
    result = symptrace.study_undo_import(study, participant, import_id)
    print(sanitize_terminal_text(result, keep_newlines=True))
