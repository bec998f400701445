"""The lifetime of an upload that awaits confirmation, and imports that a stop cuts off."""

import os
import signal

import pytest
from chat_support import write_chat
from study_support import read_study_bytes
from web_support import (
    open_client,
    open_study_client,
    preview_file,
    read_link,
    start_command,
    wait_for_page,
    wait_until,
)

import symptrace
from symptrace.study.database import Study
from symptrace.study.pending_imports import list_interrupted_imports
from symptrace.web import drafts, uploads

TABLE = b"date,text\n2025-02-03,A tram.\n"


@pytest.fixture
def upload_files(monkeypatch):
    """The temporary files of all uploads so far."""
    files = []
    upload_class = uploads.Upload
    monkeypatch.setattr(uploads, "Upload", lambda file: files.append(file) or upload_class(file))
    return files


def test_cancel_withdrawal_and_stop_each_delete_the_upload(study_path, upload_files):
    with open_study_client(study_path) as client:
        urls = [
            client.post("/imports", params={"participant": name, "name": "a.csv"}, content=TABLE).json()["redirect_url"]
            for name in ("P2", "P1", "P3")
        ]
        assert client.get("/").text.count("Open the preview") == 3
        client.post(f"{urls[0]}/cancel")
        assert [file.closed for file in upload_files] == [True, False, False]
        symptrace.study_withdraw(study_path, "P1")
        assert [client.post(f"{url}/confirm", json={"version": 1}).status_code for url in urls[:2]] == [404, 404]
        assert [file.closed for file in upload_files] == [True, True, False]
    assert upload_files[2].closed
    assert symptrace.study_list(study_path).is_empty() and not list_interrupted_imports(Study(study_path))


def test_an_unconfirmed_upload_expires_and_is_listed_as_not_added(tmp_path, upload_files, monkeypatch):
    monkeypatch.setattr(drafts, "DRAFT_TIMEOUT_SECONDS", 0)
    with open_study_client(tmp_path / "a.study") as client:
        client.post("/imports", params={"participant": "P1", "name": "a.csv"}, content=TABLE)
        wait_until(lambda: "not confirmed in time" in client.get("/").text)
        assert upload_files[0].closed


def test_an_outdated_preview_is_not_imported(study_path, upload_files):
    with open_study_client(study_path) as client:
        url, _ = preview_file(client, TABLE, participant="P2")
        symptrace.study_add(study_path, write_chat(study_path.with_name("chat.zip")), "P2", sender="Ana Ruiz")
        for _ in range(2):  # the participant has changed, and then the version
            assert "out of date" in client.post(f"{url}/confirm", json={"version": 1}).json()["message"]
        assert "a new participant" not in wait_for_page(client, url)
        client.post(f"{url}/confirm", json={"version": 2})
        assert "Added 1 post to P2." in wait_for_page(client, "/")
        assert upload_files[0].closed


@pytest.mark.skipif(os.name != "posix", reason="Windows has no process groups")
def test_a_kill_leaves_no_upload_and_the_next_start_names_the_import(tmp_path):
    study_path = tmp_path / "study" / "a.study"
    temporary_directory = tmp_path / "temporary"
    temporary_directory.mkdir()
    with (
        start_command("serve", study_path, "--no-browser", TMPDIR=temporary_directory) as process,
        open_client(read_link(process)) as client,
    ):
        url, _ = preview_file(client, TABLE, participant="P-017")
        client.post(f"{url}/confirm", json={"version": 1})
        os.killpg(process.pid, signal.SIGKILL)
    wait_until(lambda: list_interrupted_imports(Study(study_path)))
    with open_study_client(study_path) as client:
        assert "A stop cut off 1 import, which stored nothing: P-017." in client.get("/").text
        client.post("/interrupted-imports/dismiss")
        assert "P-017" not in client.get("/").text
    assert b"P-017" not in read_study_bytes(study_path)
    assert [*temporary_directory.iterdir(), *study_path.parent.iterdir()] == [study_path]
