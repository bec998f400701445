"""End-to-end review workflows and accessibility checks, in Chromium."""

import tempfile
import zipfile

import pytest
from playwright.sync_api import expect
from study_support import (
    HTML_MARKUP,
    read_study_bytes,
    write_reddit_export,
)
from web_support import assert_accessible, click_button, follow_link, serve_study

import symptrace


def submit_upload(page, files):
    page.locator("[type=file]").set_input_files(files)
    page.get_by_label("Participant id").fill("P1")
    click_button(page, "Preview")
    click_button(page, "Add to the study")


def test_upload_review_report_and_withdrawal_end_to_end(page, tmp_path, monkeypatch):
    study_path = tmp_path / "a.study"
    temporary_directory = tmp_path / "temporary"
    temporary_directory.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary_directory))
    with serve_study(study_path) as link:
        page.goto(link.split("?")[0])
        expect(page.get_by_role("heading", name="This study is locked")).to_have_css("margin-top", "0px")
        page.goto(link)
        assert "token" not in page.url
        follow_link(page, "Study")
        page.get_by_role("textbox").fill("Call the clinical lead.")
        page.get_by_role("button", name="Save the protocol").click()
        expect(page.get_by_role("status")).to_have_text("The risk protocol is saved.")
        assert_accessible(page)

        follow_link(page, "Participants")
        follow_link(page, "Add the first participant")
        assert_accessible(page)
        submit_upload(page, write_reddit_export(tmp_path / "export.zip"))
        expect(page.get_by_text("Added 6 posts to P1.")).to_be_visible()
        assert not list(temporary_directory.iterdir())
        assert_accessible(page)
        page.get_by_label("Search participants").fill("nobody")
        expect(page.get_by_role("link", name="P1", exact=True)).to_be_hidden()

        follow_link(page, "Open P1")
        expect(page.locator(".risk")).to_contain_text("4 Mar 2025")
        expect(page.locator(".risk")).to_contain_text("Call the clinical lead.")
        assert_accessible(page)
        follow_link(page, "Sleep problems, 6 Jan 2025 to 19 Jan 2025: 1 of 2 posts")
        expect(page.locator(".sentence")).to_contain_text([HTML_MARKUP])
        expect(page.locator("mark")).to_have_text("I can't sleep at night and I lie awake for hours.")

        follow_link(page, "Whole history")
        page.keyboard.type("jcr")  # faster than the server responds
        expect(page.locator(".sentence .tag")).to_have_text(["Confirmed", "Rejected"])
        expect(page.locator("#symptoms [aria-current]")).to_have_text("Sleep problems 2 of 2")
        assert_accessible(page)
        page.keyboard.press("u")
        expect(page.locator(".sentence .tag")).to_have_text(["Confirmed", "Not reviewed"])
        page.keyboard.press("l")
        page.get_by_role("combobox").select_option("Loss of libido")
        page.get_by_label("Note (optional)").fill("Said so at the xylophone lesson.")
        page.keyboard.press("Enter")
        expect(page.locator(".sentence .tag")).to_have_text(["Confirmed", "Relabelled"])

        follow_link(page, "Posts")
        page.get_by_role("button", name="The zeppelin museum was closed.").press("Enter")
        page.get_by_role("combobox").select_option("Guilt")
        assert_accessible(page)
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_role("link", name="Guilt")).to_be_visible()
        assert_accessible(page)

        follow_link(page, "Report")
        expect(page.locator("#symptom-guilt")).to_contain_text("Added in review")
        expect(page.locator("#symptom-loss_of_libido")).to_contain_text("xylophone")
        assert_accessible(page)

        follow_link(page, "Withdraw")
        page.get_by_role("textbox").fill("P2")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("Nothing was erased. To confirm, type P1.")
        page.get_by_role("textbox").fill("P1")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="No participants yet")).to_be_visible()
        assert not any(word in read_study_bytes(study_path) for word in (b"zeppelin", b"xylophone", b"insomnia"))


def test_extracted_files_are_imported_and_a_review_in_a_stale_tab_conflicts(page, tmp_path):
    with zipfile.ZipFile(write_reddit_export(tmp_path / "export.zip")) as archive:
        archive.extractall(tmp_path / "unpacked")
    with serve_study(tmp_path / "a.study") as link:
        page.goto(link)
        follow_link(page, "Add a participant")
        submit_upload(page, list((tmp_path / "unpacked").iterdir()))
        expect(page.get_by_text("Added 6 posts to P1.")).to_be_visible()
        follow_link(page, "1 post, to review")
        other_tab = page.context.new_page()
        other_tab.goto(page.url)
        other_tab.get_by_role("button", name="Confirm").click()
        expect(other_tab.get_by_role("status")).to_contain_text("Confirmed")
        page.get_by_role("button", name="Reject").click()
        expect(page.get_by_role("status")).to_contain_text("reviewed elsewhere")
        expect(page.locator(".sentence .align-right .tag")).to_have_text("Confirmed")


@pytest.fixture
def served_study_path(page, study_path):
    """A study of P1, with the browser on their evidence of sleep problems."""
    with serve_study(study_path) as link:
        page.goto(link)
        page.goto(f"{page.url}participants/1/evidence?symptom=sleep&order=newest")
        yield study_path


def test_confirming_keeps_a_relabelling_to_suicidal_thoughts(page, served_study_path):
    page.keyboard.type("jl")
    page.get_by_role("combobox").select_option("Suicidal thoughts")
    page.keyboard.press("Enter")
    expect(page.locator(".risk")).to_contain_text("risk protocol")
    page.keyboard.type("kcr")
    expect(page.locator(".sentence .align-right .tag")).to_have_text(["Relabelled", "Rejected"])
    follow_link(page, "Posts")
    page.get_by_role("button", name="terrible insomnia").click()
    page.get_by_role("combobox").select_option("Sleep problems")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("You relabelled this sentence")
    assert symptrace.study_list(served_study_path)["suicidal_posts"].item() == 2


def test_keys_typed_before_the_note_dialog_opens_are_text_and_not_shortcuts(page, served_study_path):
    paused_routes = []
    page.route("**/reviews", lambda route: paused_routes.append(route), times=1)
    with page.expect_request("**/reviews"):
        page.keyboard.type("jcncruel ")
    while not paused_routes:
        page.wait_for_timeout(20)
    paused_routes[0].continue_()
    expect(page.get_by_label("Note (optional)")).to_be_focused()
    page.keyboard.type("remark\n")
    expect(page.get_by_role("status")).to_contain_text("The note is saved.")
    saved = symptrace.study_export(served_study_path, text=True).reviews
    assert saved.select("verdict", "note").rows() == [(None, "cruel remark"), ("confirmed", "")]


def test_a_stale_tab_cannot_replace_the_protocol(page, served_study_path):
    follow_link(page, "Study")
    for text in ("First.\nThen.", "Second."):
        etag = page.locator("#protocol-etag").input_value()
        page.get_by_role("textbox").fill(text)
        page.get_by_role("button", name="Save the protocol").click()
        expect(page.locator("#protocol-etag")).not_to_have_value(etag)
    symptrace.study_protocol(served_study_path, "Call the lead.")
    page.get_by_role("button", name="Save the protocol").click()
    expect(page.get_by_role("alert")).to_contain_text("changed elsewhere")
    assert symptrace.study_protocol(served_study_path) == "Call the lead."


def test_an_open_tab_reloads_after_a_withdrawal(page, served_study_path):
    symptrace.study_withdraw(served_study_path, "P1")
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator("main")).to_contain_text("may have been withdrawn")


def test_the_screening_report_is_accessible(page, tmp_path):
    symptrace.screen(write_reddit_export(tmp_path / "p1.zip"), report=tmp_path / "out")
    page.goto((tmp_path / "out/index.html").as_uri())
    assert_accessible(page)
    follow_link(page, "p1")
    assert_accessible(page)
