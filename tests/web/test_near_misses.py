"""Sentences just below a threshold: where they are shown, and that they count nowhere."""

import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect
from review_support import RISK_SENTENCE, SLEEP_SENTENCE, add_participant, save_review
from study_support import load_history, load_marks, use_other_weights, write_reddit_export
from web_support import open_study_client, serve_study, strip_tags

import symptrace
from symptrace.symptoms.catalogue import SYMPTOM_IDS
from symptrace.web.near_miss_views import NearMiss

NEAR_THRESHOLD = 1  # above every score, and near that of a plain statement
NEUTRAL_SENTENCE = "The ferry was late."


@pytest.fixture
def study_path(tmp_path):
    with use_other_weights(NEAR_THRESHOLD):
        yield add_participant(tmp_path / "a.study", [SLEEP_SENTENCE, NEUTRAL_SENTENCE, RISK_SENTENCE])


def count_near_misses(study_path):
    with closing(sqlite3.connect(study_path)) as db:
        return db.execute("SELECT count(*) FROM near_misses").fetchone()[0]


def test_near_miss_is_filtered_marked_and_undone(page, study_path):
    with serve_study(study_path) as link:
        page.goto(link)
        page.goto(page.url + "participants/1/posts")
        expect(page.locator(".passage")).to_have_count(3)
        page.get_by_role("link", name="Near a threshold").click()
        expect(page.locator(".passage")).to_have_count(2)
        expect(page.locator("#posts mark")).to_have_count(0)
        page.get_by_role("link", name="Near suicidal thoughts").click()
        expect(page.locator(".passage")).to_have_count(1)
        label = page.get_by_role("button", name="Not evidence: Suicidal thoughts")
        expect(label).to_contain_text("needs 1.00")
        label.click()
        expect(page.get_by_role("dialog")).to_contain_text(RISK_SENTENCE)
        page.keyboard.press("Enter")
        expect(page.locator("#posts mark")).to_have_text(RISK_SENTENCE)
        expect(label).to_have_count(0)
        evidence = load_history(study_path).evidence
        assert evidence.select("post", "symptom", "missed").rows() == [(3, "suicidal_thoughts", True)]
        page.get_by_role("button", name="Undo").click()
        expect(label).to_be_visible()


def test_near_misses_count_nowhere_and_are_erased_by_a_withdrawal(study_path):
    tables = symptrace.study_export(study_path, text=True)
    assert tables.evidence.is_empty() and tables.reviews.is_empty()
    assert not any(tables.profiles.select(SYMPTOM_IDS).row(0)) and not any(tables.windows.select(SYMPTOM_IDS).row(0))
    assert symptrace.study_list(study_path).select("suicidal_posts", "unreviewed").row(0) == (0, 0)
    with open_study_client(study_path) as client:
        for tab in ("", "/evidence", "/report"):
            assert "killing" not in client.get(f"/participants/1{tab}").text
    assert count_near_misses(study_path) >= 2
    symptrace.study_withdraw(study_path, "P1")
    assert count_near_misses(study_path) == 0


def test_near_miss_beyond_the_preview_has_an_excerpt(study_path):
    add_participant(study_path, [f"{NEUTRAL_SENTENCE} " * 200 + f"\n\n{SLEEP_SENTENCE}"], "P2")
    with open_study_client(study_path) as client:
        assert f"{SLEEP_SENTENCE} Not evidence: Sleep" in strip_tags(client.get("/participants/2/posts?near=any").text)
        assert 'data-symptom="sleep"' in client.get("/participants/2/posts?post=4").text


def test_edit_removes_the_near_misses_of_the_old_wording(tmp_path):
    with use_other_weights(NEAR_THRESHOLD):
        for sentence, has_near_miss in ((RISK_SENTENCE, True), ("So was the tram.", False)):
            export_path = write_reddit_export(tmp_path / "a.zip", [("2025-01-06", f"{NEUTRAL_SENTENCE} {sentence}")])
            symptrace.study_add(tmp_path / "a", export_path, "P1")
            assert bool(count_near_misses(tmp_path / "a")) == has_near_miss


@pytest.mark.parametrize(("verdict", "relabel"), [("confirmed", None), ("rejected", None), ("relabelled", "guilt")])
def test_reviewed_sentence_is_not_offered_as_a_near_miss_after_rescoring(tmp_path, verdict, relabel):
    path = add_participant(tmp_path / "a", [SLEEP_SENTENCE] * 2)
    save_review(path, load_marks(path, "sleep")[0], verdict, relabel=relabel)
    with use_other_weights(NEAR_THRESHOLD), open_study_client(path) as client:
        assert "Score again</a> to see them" in client.get("/participants/1/posts?near=suicidal_thoughts").text
        symptrace.study_rescore(path)
        assert client.get("/participants/1/posts").text.count('data-symptom="sleep"') == 1
        assert "No longer found after scoring again" in client.get("/participants/1/evidence").text


def test_displayed_score_is_below_the_displayed_threshold():
    assert NearMiss.from_row({"symptom": "sleep", "score": 0.299, "threshold": 0.304}) == ("sleep", "0.29", "0.30")
