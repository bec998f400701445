"""The `study` commands."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer, confirm

import symptrace
from symptrace.cli.common import (
    AsJson,
    Sources,
    add_read_options,
    create_table_option,
    print_json,
    print_line,
    print_table,
    sanitize_terminal_text,
)
from symptrace.exceptions import InputError
from symptrace.utils.formatting import pluralize

StudyFile = Annotated[Path, Argument(metavar="STUDY", help="The study file.")]
Pseudonym = Annotated[str, Option(metavar="ID", help="The participant's pseudonym.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show what would be stored, and store nothing.")]
_create_date_option = partial(Option, metavar="YYYY-MM-DD")
_LIST_COLUMNS = ("participant", "posts", "first", "last", "symptoms", "suicidal_posts", "unreviewed", "trend")

commands = Typer(no_args_is_help=True, rich_markup_mode=None, help="Store consenting participants' posts in one file.")


@commands.command("add", no_args_is_help=True)
@add_read_options
def add_posts(
    study: StudyFile,
    sources: Sources,
    participant: Pseudonym,
    subject: Annotated[str | None, Option(metavar="ID", help="The subject to read, if the source has several.")] = None,
    consent_date: Annotated[str | None, _create_date_option(help="The date of consent.")] = None,
    period_start: Annotated[str | None, _create_date_option(help="Store no post from before this day.")] = None,
    period_end: Annotated[str | None, _create_date_option(help="Store no post from after this day.")] = None,
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="The participant's time zone, such as America/Mexico_City.")
    ] = None,
    erase_outside: Annotated[bool, Option("--erase-outside", help="Erase stored posts outside the period.")] = False,
    erase_count: Annotated[
        int | None, Option(min=0, metavar="N", help="Confirm, without a prompt, that --erase-outside erases N posts.")
    ] = None,
    dry_run: DryRun = False,
    **read_options: Any,
) -> None:
    """Add a participant's export, or a newer one."""
    from symptrace.study.erasure import UnconfirmedErasureError  # imports Polars

    run_import = partial(
        symptrace.study_add,
        study,
        sources,
        participant,
        subject=subject,
        consent_date=consent_date,
        period_start=period_start,
        period_end=period_end,
        timezone=timezone,
        erase_outside=erase_outside,
        dry_run=dry_run,
        **read_options,
    )
    is_interactive = erase_count is None and sys.stdin is not None and sys.stdin.isatty()
    try:
        result = run_import(erase_count=0 if is_interactive else erase_count)  # 0 makes any erasure raise
    except UnconfirmedErasureError as error:
        if not is_interactive:
            raise
        confirm(sanitize_terminal_text(error.erasure.format_question()), abort=True, err=True)
        result = run_import(erase_count=len(error.erasure.post_ids))
    print(sanitize_terminal_text(result, keep_newlines=True))


@commands.command("withdraw", no_args_is_help=True)
def withdraw_participant(
    study: StudyFile,
    participant: Pseudonym,
    is_confirmed: Annotated[bool, Option("--yes", help="Do not prompt for confirmation.")] = False,
) -> None:
    """Erase a participant's posts, evidence and reviews."""
    if not is_confirmed:
        if not sys.stdin.isatty():
            raise InputError(f"{study}: nothing was erased, because a withdrawal cannot be undone. Add --yes.")
        question = f"Erase everything about {participant} from {study}? This cannot be undone."
        confirm(sanitize_terminal_text(question), abort=True)
    symptrace.study_withdraw(study, participant)
    print("The participant is erased from the study. Backups, exports and reports are yours to delete.")


@commands.command("list", no_args_is_help=True)
def list_participants(study: StudyFile, as_json: AsJson = False) -> None:
    """List the participants."""
    import polars as pl

    table = symptrace.study_list(study).with_columns(pl.col(pl.Date).cast(pl.String))
    if as_json:
        print_json({"participants": table.to_dicts()})
        return
    has_only_rejections = (pl.col("suicidal_posts") == 0) & (pl.col("suicidal_rejected") > 0)
    rejection_label = pl.when(has_only_rejections).then(pl.format("{} rejected", "suicidal_rejected"))
    table = table.with_columns(suicidal_posts=pl.coalesce(rejection_label, pl.col("suicidal_posts").cast(pl.String)))
    print_table(_LIST_COLUMNS, table.select(pl.col(_LIST_COLUMNS).cast(pl.String).fill_null("-")).rows())


@commands.command("export", no_args_is_help=True)
def export_tables(
    study: StudyFile,
    out: Annotated[Path | None, create_table_option("participant and two-week window")] = None,
    profiles: Annotated[Path | None, create_table_option("participant")] = None,
    evidence: Annotated[Path | None, create_table_option("sentence and symptom that counts")] = None,
    reviews: Annotated[Path | None, create_table_option("reviewed sentence and symptom")] = None,
    text: Annotated[bool, Option("--text", help="Add sentences and notes to the evidence and reviews.")] = False,
    phq9: Annotated[bool, Option("--phq9", help="Group the symptoms by PHQ-9 item.")] = False,
) -> None:
    """Write tables for R or SPSS. With no output file, print the profiles by window as CSV."""
    from symptrace.study.export import format_csv  # imports Polars

    if text and not (evidence or reviews):
        raise InputError("--text adds sentences to the evidence and the reviews. Give --evidence or --reviews a file.")
    tables = symptrace.study_export(
        study, out, profiles=profiles, evidence=evidence, reviews=reviews, text=text, phq9=phq9
    )
    if output_paths := [str(path) for path in (out, profiles, evidence, reviews) if path]:
        print_line(f"Wrote {', '.join(output_paths)}.")
    else:
        sys.stdout.buffer.write(format_csv(tables.windows).encode())  # UTF-8 and LF on every platform, as in a file


@commands.command("rescore", no_args_is_help=True)
def rescore_posts(
    study: StudyFile,
    dry_run: Annotated[bool, Option("--dry-run", help="Say what would change, and score nothing.")] = False,
) -> None:
    """Rescore the posts with this version's weights and preprocessing. Reviews are kept."""
    try:
        post_count = symptrace.study_rescore(study, dry_run=dry_run)
    except KeyboardInterrupt:
        print(
            "Interrupted. Each participant is scored wholly or not at all: run this again for the rest.",
            file=sys.stderr,
        )
        raise
    if post_count:
        print(f"{'Would score' if dry_run else 'Scored'} {pluralize(post_count, 'post')} again.")
    else:
        print("Every post was already scored by this version.")


@commands.command("protocol", no_args_is_help=True)
def show_or_set_protocol(
    study: StudyFile, text: Annotated[str | None, Option("--set", metavar="TEXT", help="The new protocol.")] = None
) -> None:
    """Show or set the risk protocol."""
    protocol = symptrace.study_protocol(study, text)
    print(sanitize_terminal_text(protocol, keep_newlines=True) or "No risk protocol is set.")
