"""Importing a cohort from a roster, including untidy rosters and a process that is stopped."""

import json
import subprocess
import sys
from contextlib import closing
from datetime import date
from functools import partial

import polars as pl
import pytest
from study_support import read_study_bytes, write_reddit_export
from support import raises_input_error
from typer.testing import CliRunner

import symptrace
from symptrace.cli.app import app
from symptrace.study.database import Study
from symptrace.study.participants import Consent
from symptrace.study.pending_imports import list_interrupted_imports
from symptrace.study.roster import read_roster
from symptrace.study.roster_import import import_roster, resolve_source_path
from symptrace.symptoms.retrievers.sentences import SentenceRetriever


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.study"


def write_roster(directory, *lines, encoding="utf-8"):
    """Write a roster of `lines`, and the exports a.zip to c.zip in its subdirectory `exports`."""
    (directory / "exports").mkdir(parents=True, exist_ok=True)
    for name in "abc":
        comments = [
            (f"2025-0{month}-15", f"Ferry {name}{month} left on time and the sea was calm.") for month in (1, 2)
        ]
        write_reddit_export(directory / "exports" / f"{name}.zip", comments)
    roster = directory / "roster.csv"
    roster.write_bytes("\r\n".join(lines).encode(encoding))
    return roster


def list_file_names(directory):
    return sorted(path.name for path in directory.iterdir())


def run_import(path, roster, *arguments):
    command = ["study", "import", str(path), "--roster", str(roster), *arguments]
    return CliRunner().invoke(app, command, catch_exceptions=False)


def test_failures_do_not_stop_other_rows_and_a_dry_run_predicts_them(path, tmp_path, monkeypatch):
    roster = write_roster(
        tmp_path / "cohort",
        "participant,source,period_start,timezone",
        "007,exports/a.zip,,",
        "P2,exports/missing.zip,,",
        "P3,exports/a.zip,,",
        "P4,exports/b.zip,,Mars/Olympus",
        ",,,",
        "P5,exports\\b.zip,,",
        "p5,exports/b.zip,2025-02-01,",
        ",exports/c.zip,,",
        "P6,,,",
    )
    with monkeypatch.context() as patch:
        patch.delattr(SentenceRetriever, "retrieve_findings")
        dry_run = run_import(path, roster, "--dry-run", "--json")
    assert not path.exists()
    real_run = run_import(path, roster, "--json")
    for result in (dry_run, real_run):
        rows = json.loads(result.stdout)["rows"]
        assert result.exit_code == 1
        counts = [(row["row"], row["new"], row["known"], row["outside"]) for row in rows if row["status"] != "failed"]
        assert counts == [(2, 2, 0, 0), (7, 1, 0, 1), (8, 0, 1, 1)]
        errors = [row["error"] for row in rows if row["status"] == "failed"]
        causes = ["missing.zip", "under 007", "column timezone", "column participant", "column source"]
        assert all(cause in error for cause, error in zip(causes, errors, strict=True))
    assert symptrace.study_list(path).select("participant", "posts").rows() == [("007", 2), ("P5", 1)]
    assert not any(word in read_study_bytes(path) for word in (b"b.zip", b"Ferry b1"))
    assert (list_interrupted_imports(Study(path)), list_file_names(tmp_path)) == ([], ["a.study", "cohort"])
    output = run_import(path, roster).stdout
    assert "Row 4, P3, failed: The study already has" in output and output.endswith("Imported 3 of 8 rows.\n")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_roster_saved_by_a_spreadsheet_equals_a_clean_one(tmp_path, encoding):
    roster = write_roster(
        tmp_path,
        "Cohort of spring;;;;;;;",
        "Participant ID; Source ;Consent date;Period start (first day);Time zone;Sender;Messages;Notes",
        "P1;a.zip;31/03/2025;01/02/2024;america/mexico_city;María José;Sí;",
        "P2 ;b.zip;2025-04-02 00:00:00;n/a;;;FALSE;Llamó ayer",
        ";;;;;;;",
        encoding=encoding,
    )
    assert [
        (row.participant, row.consent, row.options.sender, row.options.include_messages) for row in read_roster(roster)
    ] == [
        ("P1", Consent(date(2025, 3, 31), date(2024, 2, 1), None, "America/Mexico_City"), ("María José",), True),
        ("P2", Consent(date(2025, 4, 2)), None, False),
    ]


def test_workbook_roster_has_date_cells_and_numeric_ids(tmp_path):
    columns = {"participant": [17, 18], "source": ["a", "b"], "period_end": [date(2025, 2, 1), None]}
    pl.DataFrame(columns).write_excel(tmp_path / "roster.xlsx")
    rows = read_roster(tmp_path / "roster.xlsx")
    assert [(row.participant, row.consent.period_end) for row in rows] == [("17", date(2025, 2, 1)), ("18", None)]


@pytest.mark.parametrize(
    ("first_value", "second_value", "message"),
    [
        ("", "01/02/2024", "whether the day or the month is first"),
        ("", "2024", "not a date"),
        ("", "2024-02-30", "not a date"),
        ("", "unknown", "not a date"),
        ("2024-01-01", "2024-06-01", "disagree on period_start"),
    ],
)
def test_doubtful_consent_rejects_all_rows_of_that_participant(tmp_path, first_value, second_value, message):
    lines = ["participant,source,period_start", f"P1,a,{first_value}", f"P1,b,{second_value}", "P2,c,"]
    rows = read_roster(write_roster(tmp_path, *lines))
    assert [message in str(row.error) for row in rows] == [True, True, False]


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("participant,notes,age", "needs the column source"),
        ("participant,source,peroid_start", "'peroid_start' would be ignored"),
        ("participant,source,Consent until", "'Consent until' would be ignored"),
        ("participant,source,file", "both mean source"),
    ],
)
def test_roster_with_a_wrong_header_imports_nothing(path, tmp_path, header, message):
    with raises_input_error(message):
        symptrace.study_import(path, write_roster(tmp_path, header, "P1,exports/a.zip,2025-02-01"))
    assert not path.exists()


def test_queued_rows_are_not_interrupted_and_a_withdrawal_cancels_them(path, tmp_path):
    rows = read_roster(write_roster(tmp_path, "participant,source", "Gone,exports/a.zip", "Gone,exports/b.zip"))
    study = Study(path, create=True)
    with closing(import_roster(study, rows, partial(resolve_source_path, tmp_path))) as outcomes:
        assert next(outcomes).result.new == 2
        assert list_interrupted_imports(study) == []
        symptrace.study_withdraw(path, "gone")
        assert b"Gone" not in read_study_bytes(path)
        assert "withdrawn" in str(next(outcomes).error)
    assert symptrace.study_list(path).is_empty()


def test_interrupted_imports_are_named_until_they_are_repeated(path, tmp_path, caplog, monkeypatch):
    def retrieve_or_interrupt(retriever, posts):
        if "Ferry b1" in posts["text"][0]:
            raise KeyboardInterrupt
        return retrieve(retriever, posts)

    roster = write_roster(tmp_path, "participant,source", *(f"P{name},exports/{name}.zip" for name in "abc"))
    retrieve = SentenceRetriever.retrieve_findings
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(SentenceRetriever, "retrieve_findings", retrieve_or_interrupt)
        symptrace.study_import(path, roster)
    assert symptrace.study_list(path)["participant"].to_list() == ["Pa"]
    assert "A stop cut off 2 imports, which stored nothing: Pb, Pc." in caplog.text
    symptrace.study_add(path, tmp_path / "exports" / "b.zip", "pb")
    assert list_interrupted_imports(Study(path)) == ["Pc"]
    symptrace.study_imports(path, dismiss=True)
    assert list_interrupted_imports(Study(path)) == []


QUEUE_SCRIPT = """
import sys
from symptrace.study.database import Study
from symptrace.study.pending_imports import PendingImports
pending_imports = PendingImports(Study(sys.argv[1]))
print(pending_imports.add_imports(["P1", "P2"]), flush=True)
sys.stdin.read()
"""


def test_queue_of_another_process_is_interrupted_only_once_it_is_killed(path, tmp_path):
    study = Study(path, create=True)
    command = [sys.executable, "-c", QUEUE_SCRIPT, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        assert list_interrupted_imports(study) == []
        process.kill()
    assert (list_interrupted_imports(study), list_file_names(tmp_path)) == (["P1", "P2"], ["a.study"])


@pytest.mark.parametrize(
    "header",
    [
        "Participante;Archivo;Inicio del periodo;Fin;Zona horaria;Remitente",
        "Participante;Arquivo;Data de início;Fim;Fuso horário;Remetente",
        "Participant;Fichier;Début;Date de fin;Fuseau horaire;Expéditeur",
        "Teilnehmer;Datei;Beginn;Ende;Zeitzone;Absender",
    ],
)
def test_translated_headers_are_read(tmp_path, header):
    line = 'P1;a.txt;25/01/2025;31/01/2025;America/São_Paulo;"Ana; Ana M"'
    [row] = read_roster(write_roster(tmp_path, "sep=;", header, line, encoding="cp1252"))
    expected = Consent(period_start=date(2025, 1, 25), period_end=date(2025, 1, 31), timezone="America/Sao_Paulo")
    assert (row.error, row.consent, row.options.sender) == (None, expected, ("Ana", "Ana M"))


@pytest.mark.parametrize("header", ["Desde", "Até", "Jusqu'au", "Datum von", "Zeitraum", "Fecha final"])
def test_unknown_translated_period_column_stops_the_import(tmp_path, header):
    with raises_input_error("would be ignored"):
        read_roster(write_roster(tmp_path, f"participant,source,{header}", "P1,a.txt,2025-01-25"))


def test_rounded_phone_number_is_named_as_the_cause(tmp_path):
    [row] = read_roster(write_roster(tmp_path, "participant;source;sender", "P1;a.txt;5,21551E+12"))
    assert "a spreadsheet has rounded" in str(row.error)


def test_source_is_found_with_decomposed_accents(tmp_path):
    (tmp_path / "Jose\u0301.txt").touch()
    assert resolve_source_path(tmp_path, "José.txt").exists()
