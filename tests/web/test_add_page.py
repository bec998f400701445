"""The Add page in Chromium."""

import pytest
from playwright.sync_api import expect
from study_support import write_reddit_export
from web_support import click_button, serve_study

import symptrace

TABLE = "sender,date,text\n" + "".join(
    f"{name},2025-01-0{day},Post {day}.\n" for day, name in enumerate(["al", "bo"] * 2 + ["al"], 1)
)


@pytest.fixture
def export_path(tmp_path):
    return write_reddit_export(tmp_path / "export.zip")


@pytest.fixture
def served_study_path(page, tmp_path, export_path):
    """A study of P1, with the browser on the list of participants."""
    symptrace.study_add(tmp_path / "a.study", export_path, "P1")
    with serve_study(tmp_path / "a.study") as link:
        page.goto(link)
        yield tmp_path / "a.study"


def submit_file(page, path):
    page.locator("[type=file]").set_input_files(path)
    click_button(page, "Preview")


def get_post_counts(study_path):
    return dict(symptrace.study_list(study_path).select("participant", "posts").rows())


def test_a_table_of_several_writers_is_imported_after_a_writer_is_selected(page, served_study_path, tmp_path):
    table_path = tmp_path / "table.csv"
    table_path.write_text(TABLE)
    page.goto(f"{page.url}add")
    page.get_by_label("Participant id").fill("P2")
    submit_file(page, table_path)
    expect(page.get_by_role("alert")).to_contain_text("several writers")
    assert "--" not in page.get_by_role("alert").inner_text()
    page.get_by_label("One person wrote it all").check()
    click_button(page, "Update the preview")
    expect(page.get_by_role("heading", name="5 posts would be added")).to_be_visible()
    page.get_by_text("More options, for").click()
    page.get_by_label("One person wrote it all").uncheck()
    page.get_by_label("Whose posts").select_option("bo")
    click_button(page, "Update the preview")
    click_button(page, "Add to the study")
    expect(page.get_by_text("Added 2 posts to P2.")).to_be_visible()


def test_an_erasure_shows_its_count_and_waits_for_confirmation(page, served_study_path, export_path):
    page.goto(f"{page.url}add?participant=P1")
    page.get_by_label("Covers posts from").fill("0024-01-01")
    submit_file(page, export_path)
    expect(page.get_by_role("alert")).to_contain_text("“Covers posts from” (0024-01-01) is not between")
    page.get_by_label("Covers posts from").fill("2035-01-01")
    page.get_by_text("More options, for").click()
    page.get_by_label("Erase stored posts outside this period").check()
    submit_file(page, export_path)
    expect(page.get_by_role("alert")).to_contain_text(
        "6 posts of P1 outside this period (from 2035-01-01), which is all"
    )
    assert get_post_counts(served_study_path) == {"P1": 6}
    page.get_by_label("Covers posts from").fill("2025-01-20")
    expect(page.get_by_role("button", name="Erase 6 posts and add")).to_be_hidden()
    click_button(page, "Update the preview")
    click_button(page, "Erase 2 posts and add")
    page.get_by_text("Details", exact=True).click()
    expect(page.get_by_text("now erased: 2")).to_be_visible()


def test_a_stale_page_does_not_reenrol_a_withdrawn_participant(page, served_study_path, export_path):
    page.goto(f"{page.url}add?participant=P1")
    symptrace.study_withdraw(served_study_path, "P1")
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.get_by_role("alert")).to_contain_text("has been withdrawn")
    assert "P1" not in page.content()
    page.route("**/imports/enrolment", lambda route: route.abort())
    page.get_by_label("Participant id").fill(" p1")
    with page.expect_response("**/imports/check") as response:
        submit_file(page, export_path)
    assert response.value.status == page.reload().status == 404
    assert get_post_counts(served_study_path) == {}
