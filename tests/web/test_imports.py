"""Uploads and imports over HTTP, and the worker process that runs them."""

import logging
import os
import re
import zipfile

import pytest
from study_support import read_study_bytes, write_reddit_export
from web_support import find_link_url, import_file, open_study_client, preview_file, wait_for_page

import symptrace
from symptrace.web import uploads


def test_an_import_error_names_the_form_field_that_resolves_it(study_path, tmp_path):
    table = b"date,text\n02/03/2025,A tram.\n"
    consent = {"participant": "p1", "period_start": "2025-01-08", "date_order": "dmy"}
    with open_study_client(study_path) as client:
        _, page = preview_file(client, table, participant="p1")
        assert "“Day first” as the “Order of dates” (under More options)" in page and "<details open>" in page
        assert "with “Erase stored posts outside this period”" in preview_file(client, table, **consent)[1]
        assert "Open P1" in import_file(client, table, **consent, erase_outside="on")
    assert b"quokka" not in read_study_bytes(study_path)


def test_oversized_and_truncated_uploads_are_rejected(study_path, tmp_path, monkeypatch):
    export = (tmp_path / "export.zip").read_bytes()
    form = {"participant": "P2", "name": "export.zip"}
    monkeypatch.setattr(uploads, "MAX_UPLOAD_BYTES", len(export))
    with open_study_client(study_path) as client:
        for content in (export * 2, iter([export, export])):  # with and without Content-Length
            assert client.post("/imports", params=form, content=content).status_code == 413
        url, page = preview_file(client, export[:-30], **form)
        assert "cut off or damaged" in page and "Choose another file" in page
        assert client.post(f"{url}/restart").json()["redirect_url"].endswith("/add")
        assert client.get(url).status_code == 404
    assert symptrace.study_list(study_path).height == 1


def test_the_retry_url_restores_the_form_and_contains_none_of_its_values(study_path, tmp_path):
    comments = [
        (f"2024-05-0{day}", f"Ferry {day} left on time and the crossing was calm all day.") for day in range(1, 9)
    ]
    export = write_reddit_export(tmp_path / "other.zip", comments)
    with open_study_client(study_path) as client:
        preview_url, _ = preview_file(client, export.read_bytes(), participant="P2", name=export.name, sheet="a_handle")
        symptrace.study_add(study_path, export, "P3")  # the import then fails, because P3 has its posts
        client.post(f"{preview_url}/confirm", json={"version": 1})
        url = find_link_url(wait_for_page(client, "/"), "Try again")
        assert "a_handle" not in url
        form = client.get(url).text
        assert 'value="a_handle"' in form and "<details open>" in form and "A stop" not in client.get("/").text


def read_comments_csv(directory):
    with zipfile.ZipFile(write_reddit_export(directory / "export.zip")) as archive:
        return archive.read("comments.csv")


def test_an_upload_for_a_withdrawn_participant_is_rejected(tmp_path):
    with open_study_client(tmp_path / "a.study") as client:
        response = client.post("/imports", params={"participant": "P1", "name": "a.csv", "expected": 1}, content=b"")
    assert response.status_code == 404


def test_the_preview_offers_each_export_in_an_archive(tmp_path):
    archive_path = tmp_path / "both.zip"
    with zipfile.ZipFile(archive_path, "w") as archive:
        for name in ("al", "bo"):
            archive.writestr(f"{name}/comments.csv", read_comments_csv(tmp_path))
    with open_study_client(tmp_path / "a.study") as client:
        _, form = preview_file(client, archive_path.read_bytes(), name="both.zip")
    assert re.findall(r'<option value="(al|bo)">', form) == ["al", "bo"]


def test_a_truncated_csv_file_shows_an_alert(tmp_path):
    with open_study_client(tmp_path / "a.study") as client:
        _, page = preview_file(client, read_comments_csv(tmp_path)[:-12], name="comments.csv")
    assert re.search(r'role="alert">[^<]*cut off', page)


FAULTY_WORKER_SOURCE = """\
import os, sys
import symptrace.study.imports

def import_posts(study, entry, *args, **kwargs):
    sys.stdin.seek(0)
    text = sys.stdin.read()
    print(text, file=sys.stderr, flush=True)
    {fault}

symptrace.study.imports.import_posts = import_posts
"""


@pytest.mark.parametrize(
    ("fault", "expected"),
    [("raise KeyError(text)", "KeyError in sitecustomize.py, line 8"), ("os._exit(3)", "exit code 3")],
)
def test_a_worker_crash_is_logged_without_post_text(tmp_path, monkeypatch, caplog, capfd, fault, expected):
    # The worker's interpreter imports `sitecustomize` at start-up.
    (tmp_path / "sitecustomize.py").write_text(FAULTY_WORKER_SOURCE.format(fault=fault))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with open_study_client(tmp_path / "a.study") as client:
        page = import_file(client, b"text\nA quokka.")
    errors = [record.getMessage() for record in caplog.records if record.levelno == logging.ERROR]
    assert errors == [f"The worker process failed: {expected}."]
    assert "It stopped unexpectedly" in page
    assert "quokka" not in caplog.text + page + capfd.readouterr().err
