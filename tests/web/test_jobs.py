"""The job queue, with real worker processes."""

import io
import os
import tarfile
from contextlib import closing

import pytest
from web_support import wait_until

import symptrace
from symptrace.study.database import Study
from symptrace.study.pending_imports import list_interrupted_imports
from symptrace.web.state import AppState
from symptrace.web.uploads import Upload
from symptrace.web.worker_protocol import UploadSettings

# Logs the process of each import. `Crashed` and `Failed` cause faults, and `Blocked` waits while a file exists.
INSTRUMENTED_WORKER_SOURCE = """\
import os, pathlib, time
import symptrace.study.imports

directory = pathlib.Path(__file__).parent
original_import_posts = symptrace.study.imports.import_posts

def import_posts(study, entry, name, *args, **kwargs):
    with open(directory / "log", "a") as log:
        print(name, os.getpid(), file=log)
    if name == "Crashed":
        os._exit(3)
    if name == "Failed":
        raise OSError("No space")
    while name == "Blocked" and (directory / "block").exists():
        time.sleep(0.02)
    return original_import_posts(study, entry, name, *args, **kwargs)

symptrace.study.imports.import_posts = import_posts
"""


@pytest.fixture
def state(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(INSTRUMENTED_WORKER_SOURCE)
    (tmp_path / "log").touch()
    (tmp_path / "block").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with closing(AppState(Study(tmp_path / "a.study", create=True))) as state:
        yield state


def submit_roster(state, names):
    """Queue the import of one post for each of `names`, and return the upload."""
    files = {"roster.csv": "participant,source\n" + "".join(f"{name},{name}.csv\n" for name in names)}
    files |= {f"{name}.csv": f"date,text\n2025-02-03,Tram {name}.\n" for name in names}
    upload = Upload(state.study.path.with_name("upload.tar").open("w+b", buffering=0))
    with tarfile.open(fileobj=upload.file, mode="w") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    settings = UploadSettings(participant_name=None, participant_id=None, file_name="", form={})
    rows = [
        {"participant_name": name, "participant_id": None, "row_number": row_number, "summary": None}
        for row_number, name in enumerate(names, 2)
    ]
    state.job_queue.submit_imports(upload, settings, rows)
    upload.release()
    return upload


def list_statuses(state):
    return [job.status for job in state.job_queue.list_jobs()]


def wait_for_jobs(state):
    wait_until(lambda: all(job.is_finished for job in state.job_queue.list_jobs()))


def test_rows_share_a_worker_and_a_crash_fails_only_its_row(state, tmp_path):
    upload = submit_roster(state, ["Crashed", "A", "Failed", "B", "A"])
    wait_for_jobs(state)
    assert list_statuses(state) == ["failed", "succeeded", "failed", "succeeded", "succeeded"]
    import_ids = [job.success["import_id"] for job in state.job_queue.list_jobs() if job.success]
    assert import_ids == [1, 2, 1]  # a repeated row records no second import, so one undo erases its posts
    pid_by_name = dict(map(str.split, (tmp_path / "log").read_text().splitlines()))
    assert pid_by_name["Crashed"] != pid_by_name["A"] == pid_by_name["Failed"] == pid_by_name["B"]
    assert upload.file.closed
    state.close()
    assert symptrace.study_list(state.study.path)["participant"].to_list() == ["A", "B"]
    assert list_interrupted_imports(state.study) == []


def test_cancelled_rows_are_not_stored_and_a_withdrawal_removes_all_rows_of_a_new_participant(state, tmp_path):
    submit_roster(state, ["Blocked", "A", "B"])
    state.job_queue.add_failed_import("blocked", None, "Row 5 failed.")
    wait_until((tmp_path / "log").read_text)
    state.job_queue.cancel_queued_jobs()
    (tmp_path / "block").unlink()
    wait_for_jobs(state)
    assert list_statuses(state) == ["succeeded", "failed", "failed", "failed"]
    symptrace.study_withdraw(state.study.path, "Blocked")
    state.evict_withdrawn_participants()
    state.close()
    assert [(job.title, job.error.split()[0]) for job in state.job_queue.list_jobs()] == [
        ("A", "Cancelled"),
        ("B", "Cancelled"),
    ]
    assert symptrace.study_list(state.study.path).is_empty() and not list_interrupted_imports(state.study)


def test_a_stop_reports_the_unfinished_imports_but_not_a_cancelled_one(state):
    upload = submit_roster(state, ["Blocked", "A"])
    wait_until(lambda: list_statuses(state)[0] == "running")
    state.job_queue.cancel_queued_jobs()
    assert list_statuses(state) == ["running", "failed"] and not upload.file.closed
    state.close()
    assert upload.file.closed
    assert list_interrupted_imports(state.study) == ["Blocked"]


def test_an_undo_from_two_tabs_is_queued_once(state):
    submit_roster(state, ["Blocked"])
    for import_id in (1, 1, 2):
        state.job_queue.submit_undo("P1", 1, import_id)
    assert [job.type for job in state.job_queue.list_jobs()] == ["import", "undo", "undo"]
