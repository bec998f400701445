"""The evidence that counts after a sequence of reviews, including in a study of schema version 1."""

import random
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path

import pytest
from review_support import ITALIAN_SENTENCE, SLEEP_SENTENCE, add_participant, save_review
from study_support import load_history, load_marks

import symptrace
from symptrace.study import reviews
from symptrace.study.database import Study
from symptrace.study.history import Verdict
from symptrace.study.reviews import Mark
from symptrace.symptoms.catalogue import SUICIDAL_THOUGHTS_ID, SYMPTOM_IDS

RELEASED_STUDY = Path(__file__).parents[1] / "fixtures" / "version-1.study"
SYMPTOMS = ("sleep", "guilt", SUICIDAL_THOUGHTS_ID)


@pytest.fixture
def released_path(tmp_path):
    return Path(shutil.copy(RELEASED_STUDY, tmp_path / "a.study"))


def execute_sql(path, statement, *rows):
    """Write without symptrace, which would migrate the file. A new revision invalidates the cached posts."""
    with closing(sqlite3.connect(path)) as db, db:
        db.executemany(statement, rows)
        db.execute("UPDATE participants SET revision = random()")


def compute_outcomes(retrieved_keys, review_log):
    """Return whether each (post, symptom) counts, given reviews as (post, symptom, verdict, label)."""
    latest = {}
    for post, symptom, verdict, label in review_log:
        latest.pop((post, symptom), None)
        latest[post, symptom] = verdict, label
    outcomes = {key: True for key in retrieved_keys if key not in latest or latest[key][0] is None}
    return outcomes | {
        (post, label): verdict != "rejected" for (post, _), (verdict, label) in latest.items() if verdict
    }


@pytest.mark.parametrize("seed", range(3))
def test_review_sequences_match_the_reference_model(tmp_path, seed):
    rng = random.Random(seed)
    path = add_participant(tmp_path / "a", [SLEEP_SENTENCE] * 2)
    retrieved_keys = [(1, "sleep"), (1, SUICIDAL_THOUGHTS_ID), (2, "sleep"), (2, "guilt")]
    execute_sql(path, "DELETE FROM evidence", ())
    execute_sql(path, "INSERT INTO evidence VALUES (?, 'text', 0, 9, ?, 0.9)", *retrieved_keys)
    study = Study(path)
    review_log = {}
    for _ in range(40):
        post = rng.choice((1, 2))
        symptom = rng.choice(SYMPTOMS)
        latest_id = max((key for key, entry in review_log.items() if entry[:2] == (post, symptom)), default=None)
        current_label = review_log[latest_id][3] if latest_id else symptom
        action = rng.choice(("confirmed", "rejected", "rejected", "relabelled", "relabelled", "undo", None))
        label = {
            "relabelled": rng.choice([other for other in SYMPTOMS if other != symptom]),
            "rejected": current_label,
        }.get(action, symptom)
        if action != "undo":
            review = reviews.Review(Mark(post, "text", 0, 9, symptom), action, label, expected_review_id=latest_id)
            review_log[reviews.save_review(study, review)] = post, symptom, action, label
        elif latest_id:
            reviews.undo_review(study, latest_id)
            del review_log[latest_id]
        outcomes = compute_outcomes(retrieved_keys, review_log.values())
        counted_keys = sorted(key for key, is_counted in outcomes.items() if is_counted)
        assert sorted(load_history(path).evidence.select("post", "symptom").rows()) == counted_keys
        assert action != "rejected" or (post, current_label) not in counted_keys
        risk_counts = Counter(is_counted for (_, name), is_counted in outcomes.items() if name == SUICIDAL_THOUGHTS_ID)
        summaries = symptrace.study_list(path).select("suicidal_posts", "suicidal_rejected")
        assert summaries.row(0) == (risk_counts[True], risk_counts[False])


@pytest.mark.parametrize("rejected_symptom", ["sleep", "guilt"])
def test_rejecting_either_of_two_marks_under_one_symptom_rejects_both(tmp_path, rejected_symptom):
    path = add_participant(tmp_path / "a", [SLEEP_SENTENCE])
    (mark,) = load_marks(path, "sleep")
    review_ids = {
        "sleep": save_review(path, mark, Verdict.CONFIRMED),
        "guilt": save_review(path, replace(mark, symptom="guilt"), Verdict.RELABELLED, relabel="sleep"),
    }
    rejected_mark = replace(mark, symptom=rejected_symptom)
    rejection_id = save_review(path, rejected_mark, Verdict.REJECTED, expected_review_id=review_ids[rejected_symptom])
    tables = symptrace.study_export(path)
    assert tables.windows["sleep"].to_list() == [0] and tables.reviews["verdict"].to_list() == ["rejected"] * 2
    for _ in range(2):  # a repeated request undoes nothing more
        reviews.undo_review(Study(path), rejection_id)
        assert symptrace.study_export(path).evidence.filter(symptom="sleep")["verdict"].to_list() == ["relabelled"]


def test_marks_in_unassessed_posts_count_only_for_their_symptom(tmp_path):
    path = add_participant(tmp_path / "a", [ITALIAN_SENTENCE] * 3)
    for post, symptom in ((1, SUICIDAL_THOUGHTS_ID), (2, "sleep"), (3, "sleep")):
        save_review(path, Mark(post, "text", 0, 9, symptom), Verdict.CONFIRMED)
    assert symptrace.study_list(path).select("assessed", "symptoms", "suicidal_posts").row(0) == (0, None, 1)
    tables = symptrace.study_export(path)
    unassessed = dict.fromkeys(SYMPTOM_IDS)
    assert tables.profiles.select(SYMPTOM_IDS).to_dicts() == [unassessed | {SUICIDAL_THOUGHTS_ID: 1, "sleep": 1}]
    assert tables.windows.select(SYMPTOM_IDS).to_dicts() == [unassessed | {SUICIDAL_THOUGHTS_ID: 1, "sleep": 2}]


def test_migration_recomputes_the_stored_counts(released_path):
    execute_sql(
        released_path,
        "INSERT INTO reviews VALUES (NULL, 1, ?, 'text', 0, 37, ?, ?, NULL, ?, '', 0)",
        (5, SUICIDAL_THOUGHTS_ID, "rejected", 0),
        (4, "guilt", "confirmed", 1),
    )
    execute_sql(released_path, "UPDATE participants SET assessed = 6 WHERE id = 1", ())  # as version 1 counted it
    summaries = symptrace.study_list(released_path).select("assessed", "suicidal_posts", "suicidal_rejected")
    assert summaries.rows() == [(5, 0, 1), (1, 0, 0)]
    assert symptrace.study_export(released_path).reviews.height == 5


def test_impossible_times_in_a_released_study_are_undated(released_path):
    execute_sql(released_path, "DELETE FROM reviews", ())
    times = [int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) * 10**6 for year in (1970, 2205)]
    execute_sql(released_path, "UPDATE posts SET time = ? WHERE id = ?", (times[0], 1), (times[1], 6))
    execute_sql(released_path, "UPDATE participants SET first = '1970-01-01', last = '2205-01-01' WHERE id = 1", ())
    summaries = symptrace.study_list(released_path).select("posts", "first", "last")
    assert summaries.row(0) == (6, date(2025, 1, 8), date(2025, 3, 4))
    assert symptrace.study_export(released_path).windows["posts"].to_list() == [1, 1, 0, 1, 1]
