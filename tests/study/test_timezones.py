"""A participant's days are counted in their time zone. Also the preview, which shows them."""

import shutil
from datetime import UTC, date, datetime
from pathlib import Path

import polars as pl
import pytest
from study_support import generate_history, load_history, read_study_bytes, write_reddit_export
from support import raises_input_error
from typer.testing import CliRunner

import symptrace
from symptrace.cli.app import app
from symptrace.study.timezones import parse_participant_timezone
from symptrace.symptoms.retrievers.sentences import SentenceRetriever

RELEASED_STUDY = Path(__file__).parents[1] / "fixtures" / "version-1.study"
MEXICO = "America/Mexico_City"
SLEEP = "I can't sleep at night."


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.study"


def create_posts(text_by_time):
    return pl.DataFrame({"time": list(text_by_time), "text": list(text_by_time.values())})


@pytest.mark.parametrize(
    ("before", "first", "last", "after"),
    [
        ("2025-04-01T05:59:59Z", "2025-04-01T06:00:00Z", "2025-05-01T05:59:59Z", "2025-05-01T06:00:00Z"),
        ("2025-03-31 18:00", "2025-04-01 00:00", "2025-04-30 18:00", "2025-05-01 00:00"),  # 18:00 is 00:00 UTC
        ("2025-03-31", "2025-04-01", "2025-04-30", "2025-05-01"),
    ],
)
def test_consent_period_is_in_the_participants_days(path, before, first, last, after):
    posts = create_posts({before: "A quokka.", first: "A tram.", last: "A bus.", after: "A zeppelin."})
    symptrace.study_add(path, posts, "P1", period_start="2025-04-01", period_end="2025-04-30", timezone=MEXICO)
    assert symptrace.study_add(path, posts, "P1").outside == 2  # the zone is stored
    assert not any(word in read_study_bytes(path) for word in (b"quokka", b"zeppelin"))
    expected = [(2, date(2025, 4, 1), date(2025, 4, 30), MEXICO)]
    assert symptrace.study_list(path).select("posts", "first", "last", "timezone").rows() == expected


def test_tables_have_utc_times_and_local_days(path):
    for name, timezone in (("P1", MEXICO), ("P2", None), ("P3", "Asia/Tokyo")):
        posts = create_posts({"2025-01-20T02:00:00Z": f"{SLEEP} Note {name}."})
        symptrace.study_add(path, posts, name, timezone=timezone)
    tables = symptrace.study_export(path)
    evidence = tables.evidence.unique("participant", maintain_order=True)
    assert set(evidence["time"]) == {datetime(2025, 1, 20, 2, tzinfo=UTC)}
    assert [value.day for value in evidence["date"]] == [19, 20, 20]
    assert tables.windows["window"].to_list() == [date(2025, 1, 6), date(2025, 1, 20), date(2025, 1, 20)]
    assert load_history(path).filter_period(date(2025, 1, 19), date(2025, 1, 19)).posts.height == 1


def test_source_timezone_overrides_the_participants(path):
    symptrace.study_add(path, create_posts({"2025-01-13 02:00": SLEEP}), "P1", timezone=MEXICO, source_timezone="UTC")
    assert symptrace.study_list(path)["first"].item() == date(2025, 1, 12)


def test_new_zone_is_confirmed_like_a_new_period(path):
    posts = create_posts({"2025-04-01T02:00:00Z": "A quokka.", "2025-04-03T02:00:00Z": "A tram."})
    symptrace.study_add(path, posts, "P1", period_start="2025-04-01")
    with raises_input_error(r"1 post of P1 outside this period \(from 2025-04-01, in America/Mexico_City\)"):
        symptrace.study_add(path, posts, "P1", timezone=MEXICO)
    assert symptrace.study_add(path, posts, "P1", timezone=MEXICO, erase_outside=True).erased == 1
    assert b"quokka" not in read_study_bytes(path)
    assert symptrace.study_list(path)["first"].item() == date(2025, 4, 2)


def test_importing_again_with_the_zone_corrects_zoneless_times(path):
    posts = generate_history(0, 6).with_columns(pl.col("time").dt.replace_time_zone(None))
    symptrace.study_add(path, posts, "P1")
    assert symptrace.study_add(path, posts, "P1", timezone=MEXICO).new == 0
    assert load_history(path).posts["time"].equals(posts["time"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [(" america/mexico city ", MEXICO), ("utc", "UTC"), ("UTC-6", "Etc/GMT+6"), ("+01:00", "Etc/GMT-1"), ("", None)],
)
def test_zone_is_read_as_people_type_it(text, expected):
    assert parse_participant_timezone(text) == expected


@pytest.mark.parametrize("text", ["CST", "EST", "Mexico", "+05:30", "-14", "../etc/passwd"])
def test_unknown_or_ambiguous_zone_is_refused(text):
    with raises_input_error("--timezone is .* Give an IANA name"):
        parse_participant_timezone(text)


def test_dry_run_describes_the_import_without_scoring_or_storing(path, tmp_path, monkeypatch):
    monkeypatch.delattr(SentenceRetriever, "retrieve_findings")
    export = write_reddit_export(tmp_path / "export.zip")
    options = ["--participant", "P1", "--period-start", "2025-01-08", "--period-end", "2025-03-05", "--dry-run"]
    command = ["study", "add", str(path), str(export), *options, "--timezone", "Pacific/Auckland"]
    output = CliRunner().invoke(app, command, catch_exceptions=False).stdout
    assert not path.exists()
    for expected in (
        "Would add 4 posts to P1, a new participant.",
        "Platform: Reddit",
        "2025-01-07 to 2025-03-06",
        "posts from 2025-01-08 up to 2025-03-05, days in Pacific/Auckland",
        "before the consent period: 1; posts from after the consent period: 1",
        "2025-01-23 01:00  I have had terrible insomnia",
    ):
        assert expected in output
    assert not any(word in output for word in ("quokka", "zeppelin", "marmalade"))

    shutil.copy(RELEASED_STUDY, path)
    preview = symptrace.study_add(path, export, "p1", period_start="2025-01-08", erase_outside=True, dry_run=True)
    assert (preview.participant, preview.known, preview.edited, len(preview.erasure.post_ids)) == ("P1", 5, 1, 1)
    assert preview.consent.period_end == date(2025, 3, 31)
    assert path.read_bytes() == RELEASED_STUDY.read_bytes()
