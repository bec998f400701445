"""Previewing, confirming and undoing imports, in Chromium."""

import threading
from contextlib import contextmanager, suppress

from chat_support import CHAT, OTHER_PERSON_WORDS, write_chat, write_tiktok_export
from playwright.sync_api import expect
from study_support import read_study_bytes, write_reddit_export
from web_support import assert_accessible, click_button, follow_link, read_link, serve_study, start_command

import symptrace

SAMPLING_INTERVAL_SECONDS = 0.005


@contextmanager
def watch_study(study_path, words):
    """Yield the set of the `words` that have been in the study or its journal so far, in any case, and sample both.

    The server must be another process, because closing the file releases this process's SQLite locks.
    """
    found_words = set()
    stop_event = threading.Event()

    def sample_files():
        with suppress(FileNotFoundError):  # the journal is deleted at each commit
            content = read_study_bytes(study_path).lower()
            found_words.update(word for word in words if word.lower().encode() in content)

    def sample_until_stopped():
        while not stop_event.wait(SAMPLING_INTERVAL_SECONDS):
            sample_files()

    thread = threading.Thread(target=sample_until_stopped)
    thread.start()
    try:
        yield found_words
    finally:
        stop_event.set()
        thread.join()
        sample_files()


def test_a_two_person_chat_goes_from_preview_to_undo_with_no_byte_of_the_other_person(page, tmp_path):
    study_path = tmp_path / "a.study"
    temporary_directory = tmp_path / "temporary"
    temporary_directory.mkdir()
    with (
        start_command("serve", study_path, "--no-browser", TMPDIR=temporary_directory) as process,
        watch_study(study_path, [*OTHER_PERSON_WORDS, "Ruiz", "quokka", "zeppelin"]) as found_words,
    ):
        page.goto(read_link(process))
        empty_study = read_study_bytes(study_path)
        follow_link(page, "Add a participant")
        page.locator("[type=file]").set_input_files(write_chat(tmp_path / "WhatsApp Chat with Bartolomew.zip"))
        page.get_by_label("Participant id").fill("P-017")
        page.get_by_label("Covers posts from").fill("2025-01-14")
        page.get_by_label("Time zone", exact=True).fill("America/Mexico_City")
        click_button(page, "Preview")

        senders = page.get_by_role("group", name="Which sender is the participant?")
        expect(senders.locator("label")).to_have_text(["Ana Ruiz (4 messages)", "Bartolomew Quillfeather (2 messages)"])
        expect(senders.locator(":checked")).to_have_count(0)
        assert_accessible(page)
        page.get_by_label("Bartolomew").check()  # a mistake, which the preview reveals
        click_button(page, "Continue")
        expect(page.locator("blockquote").first).to_contain_text("platypus")
        page.get_by_label("Ana Ruiz").check()
        expect(page.get_by_role("button", name="Add to the study")).to_be_hidden()
        click_button(page, "Update the preview")
        expect(page.get_by_role("heading", name="3 posts would be added to P-017, a new participant")).to_be_visible()
        for text in (
            "WhatsApp",
            "13 Jan 2025 to 15 Jan 2025",
            "Covers posts from 14 Jan 2025. Time zone: America/Mexico_City.",
            "Other people's messages: 2",
            "Posts from before the consent period: 1",
        ):
            expect(page.locator(".facts")).to_contain_text(text)
        expect(page.locator(".passage").first).to_contain_text("14 Jan 2025, 22:10")
        assert_accessible(page)
        assert read_study_bytes(study_path) == empty_study
        assert not list(temporary_directory.iterdir())

        click_button(page, "Add to the study")
        expect(page.get_by_text("Added 3 posts to P-017.")).to_be_visible()
        follow_link(page, "Open P-017")
        expect(page.locator(".risk time")).to_have_text("14 Jan 2025")  # the 15th in UTC
        expect(page.locator(".risk .preceding-messages")).to_contain_text("about the <b>zeppelin</b> thing")
        follow_link(page, "Read it in its post")
        expect(page.locator(".sentence")).to_contain_text("WhatsApp, private message")
        expect(page.locator(".sentence .preceding-messages")).to_contain_text("zeppelin")
        assert_accessible(page)

        follow_link(page, "Imports")
        expect(page.locator(".import-list")).to_contain_text("WhatsApp: 3 posts added Posts: 14 Jan 2025 to 15 Jan")
        assert_accessible(page)
        follow_link(page, "Undo import 1")
        expect(page.locator("main form")).to_contain_text("P-017 has no other import")
        assert_accessible(page)
        click_button(page, "Erase this import")
        expect(page.get_by_text("Undid their only import, and erased 3 posts.")).to_be_visible()
        assert "P-017" not in page.content()
    assert found_words == {"zeppelin"}
    assert not any(word in read_study_bytes(study_path) for word in (b"zeppelin", b"killing", b"P-017"))


def test_private_messages_need_their_consent_and_an_undo_keeps_other_imports(browser, study_path, tmp_path):
    with serve_study(study_path) as link, browser.new_context(timezone_id="Europe/Madrid") as context:
        page = context.new_page()
        page.goto(link)
        follow_link(page, "Add a participant")
        expect(page.get_by_label("Time zone", exact=True)).to_have_value("Europe/Madrid")
        page.get_by_label("Participant id").fill("P1")
        expect(page.get_by_label("Time zone", exact=True)).to_be_empty()  # a stored participant keeps theirs
        page.locator("[type=file]").set_input_files(write_tiktok_export(tmp_path / "user_data_tiktok.json"))
        click_button(page, "Preview")
        expect(page.locator(".facts")).to_contain_text("Private messages: 1")
        assert "marmalade" not in page.content()
        page.get_by_label("Consent covers their private messages").check()
        click_button(page, "Update the preview")
        click_button(page, "Add to the study")
        expect(page.get_by_text("Added 2 posts to P1.")).to_be_visible()
        follow_link(page, "P1")
        follow_link(page, "Imports")
        follow_link(page, "Undo import 1")
        expect(page.locator("blockquote")).to_have_count(3)
        assert "quokka" in page.content() and "marmalade" not in page.content()
        click_button(page, "Erase this import")
        expect(page.get_by_text("Undid an import, and erased 6 posts.")).to_be_visible()
    content = read_study_bytes(study_path)
    assert b"marmalade" in content and b"quokka" not in content
    assert not any(word.encode() in content for word in OTHER_PERSON_WORDS)


def test_a_roster_is_checked_first_and_its_failures_stop_no_other_row(page, tmp_path):
    directory = tmp_path / "exports"
    long_name = "é" * 60 + ".zip"  # over the limit of a tar header
    write_chat(directory / long_name)
    write_tiktok_export(directory / "p2" / "user_data_tiktok.json")
    write_chat(directory / "p3.zip", CHAT.replace("Ana Ruiz", "Dora"))
    write_reddit_export(directory / "unlisted.zip")
    roster_path = tmp_path / "roster.csv"
    roster_path.write_text(
        "participant,source,timezone,notes,sender\n"
        f"P1,C:\\study\\exports\\{long_name},Asia/Tokyo,,\nP2,p2,,,\nP3,p3.zip,,,Dori\nP4,missing.zip,,,\n",
        encoding="utf-8",
    )
    study_path = tmp_path / "a.study"
    with serve_study(study_path) as link:
        page.goto(link)
        follow_link(page, "Add a roster")
        assert_accessible(page)
        page.get_by_label("The roster").set_input_files(roster_path)
        page.get_by_label("Or choose the folder").set_input_files(directory)
        expect(page.locator("[value='America/Mexico_City']")).to_have_attribute("label", "America/Mexico City")
        page.get_by_label("Time zone").fill("Europe/Lisbon")
        click_button(page, "Check the roster")
        expect(page.get_by_role("heading", name="1 of 4 rows ready")).to_be_visible()
        expect(page.get_by_role("alert")).to_contain_text("ignored the columns 'notes'")
        expect(page.get_by_role("group", name="P4 Row 5")).to_contain_text("not among the chosen files")
        expect(page.get_by_role("group", name="P3 Row 4")).to_contain_text("No sender in this chat is called “Dori”")
        assert_accessible(page)
        page.get_by_role("group", name="P1 Row 2").get_by_label("Which sender").select_option("Ana Ruiz")
        page.get_by_role("group", name="P2 Row 3").get_by_label("private messages").check()
        click_button(page, "Update the preview")
        expect(page.get_by_role("heading", name="2 of 4 rows ready, with 6 new posts")).to_be_visible()
        assert symptrace.study_list(study_path).is_empty()
        click_button(page, "Add 2 rows to the study")
        expect(page.get_by_text("2 of 4 done, 2 failed or left out.")).to_be_visible()
        expect(page.locator("#jobs .card")).to_have_count(1)
        expect(page.locator("#job-list > li > b")).to_have_text(["P4", "P3", "P2", "P1"])
        assert "Dora" not in page.content()
        assert_accessible(page)
        click_button(page, "Clear finished")
        expect(page.locator("#job-list")).to_have_count(0)
    participants = symptrace.study_list(study_path).select("participant", "posts", "timezone")
    assert participants.rows() == [("P1", 4, "Asia/Tokyo"), ("P2", 2, "Europe/Lisbon")]
    assert not any(word.encode() in read_study_bytes(study_path) for word in OTHER_PERSON_WORDS)
