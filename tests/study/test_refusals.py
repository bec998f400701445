"""Imports that would store another person's posts, or erase or store posts by a mistyped date."""

import os
import subprocess
import sys
from contextlib import nullcontext
from datetime import date

import polars as pl
import pytest
from study_support import REDDIT_COMMENTS, TIME_ALTERATIONS, generate_history, write_reddit_export
from support import raises_input_error

import symptrace
from symptrace.study.database import Study
from symptrace.study.participants import Consent
from symptrace.symptoms.retrievers.sentences import SentenceRetriever


@pytest.fixture
def export(tmp_path):
    return write_reddit_export(tmp_path / "export.zip")


@pytest.fixture
def path(tmp_path, export):
    symptrace.study_add(tmp_path / "a.study", export, "P1")
    return tmp_path / "a.study"


def get_post_counts(path):
    return dict(symptrace.study_list(path).select("participant", "posts").rows())


def test_posts_of_another_participant_are_refused_until_the_withdrawal(path, tmp_path):
    overlapping_export = write_reddit_export(tmp_path / "other.zip", [REDDIT_COMMENTS[4], ("2025-06-01", "June.")])
    with raises_input_error("already has 1 post of this source, from 2025-03-04 on, under P1"):
        symptrace.study_add(path, overlapping_export, "P2")
    edited_comments = [*REDDIT_COMMENTS[:4], (REDDIT_COMMENTS[4][0], "Gone."), REDDIT_COMMENTS[5]]
    symptrace.study_add(path, write_reddit_export(tmp_path / "edited.zip", edited_comments), "P1")
    with raises_input_error("under P1"):  # the replaced wording also belongs to P1
        symptrace.study_add(path, overlapping_export, "P2")
    symptrace.study_withdraw(path, "P1")
    assert symptrace.study_add(path, overlapping_export, "P2").new == 2


@pytest.mark.parametrize("time", [None, "2025-01-01", "2025-01-01 09:00"])
def test_identical_short_posts_of_two_participants_are_accepted(tmp_path, time):
    posts = pl.DataFrame({"text": ["ok", "Thank you!", "Happy new year", "ok"]}).with_columns(
        time=pl.lit(time, pl.String)
    )
    assert [symptrace.study_add(tmp_path / "a", posts, name).new for name in ("P1", "P2")] == [4, 4]


@pytest.mark.parametrize(
    "texts",
    [
        ["今日は一日中眠れなくて、とても疲れてしまいました。"],
        ["Tea at four.", "Rain all day.", "Saw the heron.", "Bus was late."],
    ],
)
def test_same_undated_source_is_refused(tmp_path, texts):
    symptrace.study_add(tmp_path / "a", pl.DataFrame({"text": texts}), "P1")
    with raises_input_error("under P1"):
        symptrace.study_add(tmp_path / "a", pl.DataFrame({"text": texts}), "P2")


@pytest.mark.parametrize("alteration", TIME_ALTERATIONS)
def test_copy_with_altered_times_is_refused_for_another_participant(tmp_path, alteration):
    posts = generate_history(0, 3)
    symptrace.study_add(tmp_path / "a", posts, "P1")
    with raises_input_error("already has 3 posts .*under P1"):
        symptrace.study_add(tmp_path / "a", posts.with_columns(time=TIME_ALTERATIONS[alteration]), "P2")


@pytest.mark.parametrize(
    ("post_count", "shared_count", "time", "is_refused"),
    [
        (20, 1, pl.col("time").dt.offset_by("100d"), False),  # one quotation in a long history
        (20, 1, TIME_ALTERATIONS["undated"], False),
        (20, 1, TIME_ALTERATIONS["minutes"], True),
        (20, 1, TIME_ALTERATIONS["dates"], True),
        (20, 2, pl.col("time").dt.offset_by("100d"), True),
        (20, 2, TIME_ALTERATIONS["undated"], True),
        (5, 1, pl.col("time").dt.offset_by("100d"), True),
    ],
)
def test_shared_long_wordings_are_refused_except_one_quotation(tmp_path, post_count, shared_count, time, is_refused):
    stored_posts = generate_history(0, post_count)
    symptrace.study_add(tmp_path / "a", stored_posts, "P1")
    posts = pl.concat([stored_posts[:shared_count], generate_history(1, post_count)]).with_columns(time=time)
    with raises_input_error("under P1") if is_refused else nullcontext():
        symptrace.study_add(tmp_path / "a", posts, "P2")
    assert ("P2" not in get_post_counts(tmp_path / "a")) == is_refused


def test_quotation_that_is_the_only_new_post_of_a_long_export_is_accepted(tmp_path):
    other_posts = generate_history(0, 20)
    posts = generate_history(1, 20)
    symptrace.study_add(tmp_path / "a", other_posts, "P1")
    symptrace.study_add(tmp_path / "a", posts, "P2")
    quotation = other_posts[:1].with_columns(pl.col("time").dt.offset_by("100d"))
    assert symptrace.study_add(tmp_path / "a", pl.concat([posts, quotation]), "P2").new == 1


def test_of_two_concurrent_imports_of_one_export_the_later_is_refused(tmp_path, export, monkeypatch):
    path = tmp_path / "a"
    retrieve = SentenceRetriever.retrieve_findings

    def import_and_retrieve(*arguments):
        monkeypatch.undo()
        symptrace.study_add(path, export, "P1")
        return retrieve(*arguments)

    monkeypatch.setattr(SentenceRetriever, "retrieve_findings", import_and_retrieve)
    with raises_input_error("under P1"):
        symptrace.study_add(path, export, "P2")
    assert get_post_counts(path) == {"P1": 6}


def test_writer_whose_name_has_a_comma_can_be_selected(tmp_path):
    table = pl.DataFrame({"sender": ["Lee, Jo", "Jo", "Lee, Jo"], "text": ["A ferry.", "A tram.", "A bus."]})
    assert symptrace.study_add(tmp_path / "a", table, "P1", subject_column="sender", subject="Lee, Jo").new == 2


def test_erasing_every_post_needs_their_count(path, export):
    mistyped = {"period_start": "2035-01-01", "erase_outside": True}
    for erase_count in (None, 5):
        with raises_input_error(r"6 posts of P1 .*\(from 2035-01-01\), which is all.*--erase-count 6"):
            symptrace.study_add(path, export, "P1", **mistyped, erase_count=erase_count)
    assert get_post_counts(path) == {"P1": 6}
    assert symptrace.study_add(path, export, "P1", **mistyped, erase_count=6).erased == 6


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(("answer", "post_count"), [(b"n\n", 6), (b"y\n", 4)])
def test_terminal_prompts_before_an_erasure(path, export, answer, post_count):
    options = ["--participant", "P1", "--period-start", "2025-01-20", "--erase-outside"]
    command = [sys.executable, "-m", "symptrace", "study", "add", path, export, *options]
    controller, terminal = os.openpty()
    with os.fdopen(controller, "wb", buffering=0) as terminal_input, os.fdopen(terminal, "rb") as stdin:
        terminal_input.write(answer)
        result = subprocess.run(command, stdin=stdin, capture_output=True, text=True, check=False)
    assert "2 posts of P1 outside this period (from 2025-01-20), out of 6" in result.stderr
    assert get_post_counts(path) == {"P1": post_count}


@pytest.mark.parametrize("parameter", ["consent_date", "period_start", "period_end"])
@pytest.mark.parametrize(
    "value",
    ["01 01 24", "24-01-01", "01/02/2024", "010124", "0024-01-01", "0202-01-01", "2205-01-01", date(24, 1, 1), 2024],
)
def test_ambiguous_or_implausible_date_is_refused(parameter, value):
    with raises_input_error(r"is not (a date|between 1970)"):
        Consent.parse_dates(**{parameter: value})


@pytest.mark.parametrize(("start", "end"), [("1900-01-01", "9999-12-31"), (date.min, date.max)])
def test_sentinel_dates_mean_no_limit(tmp_path, export, start, end):
    path = tmp_path / "a"
    undated_posts = pl.DataFrame({"text": ["A tram."]})
    assert symptrace.study_add(path, undated_posts, "P2", period_start=start, period_end=end).new == 1
    assert symptrace.study_add(path, export, "P1", period_start="2025-01-08", period_end="2025-03-04").new == 4
    assert symptrace.study_add(path, export, "P1", period_end=end).new == 1
    assert symptrace.study_add(path, export, "P1", period_start=start).new == 1
    assert symptrace.study_list(path).select("period_start", "period_end").rows() == [(None, None)] * 2


def test_sentinel_dates_stored_by_the_first_release_are_accepted(path, export):
    with Study(path).write_transaction() as db:
        db.execute("UPDATE participants SET period_start = '1900-01-01', period_end = '9999-12-31'")
    assert symptrace.study_add(path, export, "P1").known == 6


@pytest.mark.parametrize(
    "dates", [{"consent_date": "1900-01-01"}, {"period_start": "9999-12-31"}, {"period_end": "1900-01-01"}]
)
def test_sentinel_date_for_another_parameter_is_refused(dates):
    with raises_input_error("is not between 1970"):
        Consent.parse_dates(**dates)


def test_implausible_stored_date_must_be_corrected(path, export):
    with Study(path).write_transaction() as db:
        db.execute("UPDATE participants SET period_start = '0024-01-01'")
    with raises_input_error(r"0024-01-01.*An earlier import stored it"):
        symptrace.study_add(path, export, "P1")
    assert symptrace.study_add(path, export, "P1", period_start="2024-01-01").known == 6


@pytest.mark.parametrize("step", [1, -1])
def test_short_posts_are_not_assessed_in_an_italian_history_whichever_import_comes_first(tmp_path, step):
    long_posts = [
        REDDIT_COMMENTS[3][1],
        "Ieri pomeriggio abbiamo fatto una passeggiata nel parco e poi abbiamo cenato dai miei genitori.",
        "Non so cosa farò questo fine settimana, ma mi piacerebbe andare al mare con gli amici.",
    ]
    for texts in [long_posts, ["Certo.", "Va bene"]][::step]:
        symptrace.study_add(tmp_path / "a", pl.DataFrame({"text": texts}), "P1")
    assert symptrace.study_list(tmp_path / "a").select("posts", "assessed").row(0) == (5, 0)
