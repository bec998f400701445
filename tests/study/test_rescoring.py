"""The offer to rescore, and what a rescoring keeps, for studies that another bundle scored."""

import logging
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from review_support import RISK_SENTENCE, SLEEP_SENTENCE, add_participant, save_review
from study_support import load_history, load_marks, use_other_weights, write_reddit_export
from typer.testing import CliRunner

import symptrace
from symptrace.cli.app import app
from symptrace.study import rescoring
from symptrace.study.reviews import Mark
from symptrace.study.scoring import get_bundle_id

RELEASED_STUDY = Path(__file__).parents[1] / "fixtures" / "version-1.study"
REVIEW_COLUMNS = ("participant", "post", "sentence", "symptom", "verdict", "relabel", "missed", "note", "reviewed")


@pytest.fixture
def path(tmp_path, caplog):
    caplog.set_level(logging.INFO, "symptrace")
    return tmp_path / "a.study"


def execute_script(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"{script}; UPDATE participants SET revision = random()")


def export_reviews(path):
    return symptrace.study_export(path, text=True).reviews.select(REVIEW_COLUMNS).rows()


def test_version_1_study_is_offered_a_rescoring_and_keeps_its_reviews(path, caplog):
    shutil.copy(RELEASED_STUDY, path)
    expected_reviews = export_reviews(path)
    assert "Another version of symptrace scored 2 participants. `study rescore`" in caplog.text
    assert symptrace.study_list(path)["symptoms"].to_list() == [1, 0]
    migrated_bytes = path.read_bytes()
    assert "Would score 7 posts" in CliRunner().invoke(app, ["study", "rescore", str(path), "--dry-run"]).stdout
    assert "Not assessed so far: 1 post. This version assesses those in English" in caplog.text
    assert path.read_bytes() == migrated_bytes
    assert symptrace.study_rescore(path) == 7
    caplog.clear()
    assert export_reviews(path) == expected_reviews and "Another version" not in caplog.text


def test_every_kind_of_review_survives_losing_and_regaining_its_evidence(path, caplog):
    add_participant(path, [*[SLEEP_SENTENCE] * 4, RISK_SENTENCE, "The ferry was late."])
    confirmed, rejected, relabelled, noted = load_marks(path, "sleep")
    save_review(path, confirmed, "confirmed")
    save_review(path, rejected, "rejected")
    save_review(path, relabelled, "relabelled", relabel="guilt")
    save_review(path, noted, None, note="Ask.")
    save_review(path, Mark(6, "text", 0, 19, "crying"), "confirmed")
    expected_reviews = export_reviews(path)
    expected_evidence = symptrace.study_export(path).evidence
    with use_other_weights():
        symptrace.study_rescore(path)
    assert "no longer found, and still count: 2" in caplog.text
    assert "unreviewed possible suicidal thoughts are no longer found: 1" in caplog.text
    assert load_history(path).evidence.select("post", "symptom").rows() == [(1, "sleep"), (3, "guilt"), (6, "crying")]
    assert export_reviews(path) == expected_reviews
    symptrace.study_rescore(path)
    assert "new possible suicidal thoughts to review: 1" in caplog.text
    assert export_reviews(path) == expected_reviews and symptrace.study_export(path).evidence.equals(expected_evidence)


@pytest.mark.parametrize(
    ("sentence", "symptom", "verdict", "has_unreviewed_clause", "expected_verdicts"),
    [
        (SLEEP_SENTENCE, "sleep", "rejected", False, []),
        (SLEEP_SENTENCE, "sleep", "confirmed", False, ["confirmed"]),
        (SLEEP_SENTENCE, "sleep", "rejected", True, [None]),
        (RISK_SENTENCE, "suicidal_thoughts", "rejected", False, [None]),
        (RISK_SENTENCE, "suicidal_thoughts", "confirmed", False, ["confirmed", None]),
    ],
)
def test_review_of_a_clause_that_is_now_scored_whole(
    path, sentence, symptom, verdict, has_unreviewed_clause, expected_verdicts
):
    with use_other_weights():
        add_participant(path, [sentence])
    clause = Mark(1, "text", 0, 13, symptom)
    spans = [(0, 13), (27, 48)] if has_unreviewed_clause else [(0, 13)]
    for start, end in spans:
        execute_script(path, f"INSERT INTO evidence VALUES (1, 'text', {start}, {end}, '{symptom}', 0.7)")
    save_review(path, clause, verdict)
    expected_reviews = export_reviews(path)
    for _ in range(2):
        execute_script(path, "UPDATE participants SET weights = 'other'")
        symptrace.study_rescore(path)
        assert load_history(path).evidence.filter(symptom=symptom)["verdict"].to_list() == expected_verdicts
        assert export_reviews(path) == expected_reviews


def test_rescoring_counts_the_posts_that_are_now_assessed(path, caplog):
    with use_other_weights():
        add_participant(path, [SLEEP_SENTENCE, "The ferry was late."])
    execute_script(path, "UPDATE posts SET assessed = 0")
    symptrace.study_rescore(path)
    assert "were not assessed, and now are: 2" in caplog.text and "had no evidence, and now have: 1" in caplog.text


def test_interrupted_rescoring_leaves_whole_participants_and_continues(path, caplog, monkeypatch):
    with use_other_weights():
        for name in ("P1", "P2"):
            add_participant(path, [RISK_SENTENCE], name)
    append_log_entry = rescoring.append_log_entry

    def interrupt_second_transaction(db, event, participant_id):
        if participant_id == 2:
            raise KeyboardInterrupt
        append_log_entry(db, event, participant_id)

    with monkeypatch.context() as patch:
        patch.setattr(rescoring, "append_log_entry", interrupt_second_transaction)
        assert "run this again for the rest" in CliRunner().invoke(app, ["study", "rescore", str(path)]).stderr
    summaries = symptrace.study_list(path).select(pl.col("weights") == get_bundle_id(), "suicidal_posts")
    assert summaries.rows() == [(True, 1), (False, 0)] and load_history(path, "P2").marks.is_empty()
    assert caplog.records[-1].levelname == "WARNING" and "not comparable" in caplog.text
    assert symptrace.study_rescore(path) == 1


def test_import_retains_no_score_of_another_bundle_for_a_removed_sentence(path, caplog):
    def add_wording(text):
        return symptrace.study_add(path, write_reddit_export(path.with_name("a.zip"), [("2025-01-06", text)]), "P1")

    with use_other_weights(0.2, max_probability=0.3):
        add_wording(f"The ferry was late. {RISK_SENTENCE}")
        add_participant(path, [SLEEP_SENTENCE], "P2")
    (mark,) = load_marks(path, "suicidal_thoughts")
    save_review(path, mark, None, note="Ask.")
    result = add_wording("The ferry was late. The tram was not.")
    (score,) = load_history(path).evidence.filter(symptom="suicidal_thoughts")["score"]
    assert result.edited == 1 and score > 0.5
    assert "scored 1 participant. Participants scored by different versions" in caplog.text
