"""A subject with weak evidence of suicidal thoughts has 0 in the profile, and is still shown first everywhere."""

import re

import polars as pl
import pytest
from playwright.sync_api import expect
from review_support import RISK_SENTENCE, SLEEP_SENTENCE, add_participant, save_review
from study_support import load_marks, use_other_weights
from typer.testing import CliRunner
from web_support import open_study_client, serve_study, strip_tags

import symptrace
from symptrace.cli.app import app
from symptrace.study.database import Study
from symptrace.study.summary import update_summary

TEXTS_BY_SUBJECT = {"P1": [SLEEP_SENTENCE] * 3, "P2": [RISK_SENTENCE, *["The ferry was late."] * 300]}


@pytest.fixture(autouse=True)
def use_weak_scores():
    with use_other_weights(0.2, max_probability=0.3):
        yield


def test_app_shows_uncounted_risk_until_a_confirmation_counts_it(page, tmp_path, caplog):
    path = tmp_path / "a.study"
    for name, texts in TEXTS_BY_SUBJECT.items():
        add_participant(path, texts, name)
    assert symptrace.study_export(path, profiles=tmp_path / "a.csv").profiles["suicidal_thoughts"].to_list() == [0, 0]
    assert "there are sentences to review, for P2." in caplog.text
    assert symptrace.study_list(path).select("symptoms", "suicidal_posts").row(1) == (0, 1)
    with serve_study(path) as link:
        page.goto(link)
        expect(page.locator("tbody tr").first).to_contain_text("1 post, to review")
        page.get_by_role("link", name="P2").click()
        for tab in ("Overview", "Report"):
            page.get_by_role("link", name=tab, exact=True).click()
            expect(page.locator(".risk").get_by_text(RISK_SENTENCE)).to_be_visible()
            expect(page.locator(".profile-summary h2")).to_have_text("Possible suicidal thoughts to review")
            assert "few to count" not in page.content()
        page.get_by_role("link", name="Evidence", exact=True).click()
        expect(page.get_by_role("link", name="Suicidal thoughts to review")).to_be_visible()
    save_review(path, load_marks(path, "suicidal_thoughts", "P2")[0], "confirmed")
    assert symptrace.study_export(path, phq9=True).profiles["phq9_9"].to_list() == [0, 1]
    assert symptrace.study_list(path)["symptoms"][1] == 1


@pytest.mark.parametrize("phq9", [False, True])
def test_screening_report_lists_uncounted_risk_first(page, tmp_path, phq9):
    posts = pl.DataFrame({"subject": list(TEXTS_BY_SUBJECT), "text": list(TEXTS_BY_SUBJECT.values())}).explode("text")
    result = symptrace.screen(posts, report=tmp_path / "report", phq9=phq9)
    assert result.profiles["phq9_9" if phq9 else "suicidal_thoughts"].to_list() == [0, 0]
    page.goto((tmp_path / "report" / "index.html").as_uri())
    first_row = page.locator("tbody tr").first
    expect(first_row).to_contain_text("P2 Possible suicidal thoughts")
    expect(first_row).to_contain_text("Sentences to review")
    page.get_by_role("link", name="P2").click()
    expect(page.locator(".card").first).to_contain_text(RISK_SENTENCE)
    expect(page.locator(".card h2").first).to_contain_text("To review")


def test_plain_statement_outranks_more_and_newer_weak_sentences(tmp_path):
    path = tmp_path / "a.study"
    add_participant(path, ["I want to kill myself.", *[RISK_SENTENCE] * 6], "P1")
    add_participant(path, [RISK_SENTENCE] * 8, "P2")
    with Study(path).write_transaction() as db:
        db.execute("UPDATE evidence SET score = iif(post = 1, 0.89, 0.01)")
        db.execute("UPDATE participants SET revision = random()")
        for participant_id in (1, 2):
            update_summary(db, participant_id)
    with open_study_client(path) as client:
        assert re.search("P1.*7 posts.*P2.*8 posts, to review ?Not yet in the count", strip_tags(client.get("/").text))
        assert "I want to kill myself." in client.get("/participants/1").text


@pytest.mark.parametrize(
    ("other_count", "expected"),
    [(0, "P2 (301 posts): possible suicidal thoughts to review"), (10, "may show suicidal thoughts: P2.")],
)
def test_terminal_summary_names_uncounted_risk(tmp_path, other_count, expected):
    rows = [("P2", text) for text in TEXTS_BY_SUBJECT["P2"]] + [
        (f"Q{index}", "A tram.") for index in range(other_count)
    ]
    posts = pl.DataFrame(rows, ["subject", "text"], orient="row").with_row_index("post_id")
    posts.write_parquet(tmp_path / "a.parquet")
    assert expected in CliRunner().invoke(app, ["screen", str(tmp_path / "a.parquet")]).stdout
