"""The queue of the jobs that change the study: imports, undos and rescorings."""

import secrets
import threading
from collections.abc import Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from symptrace.exceptions import InputError
from symptrace.study.database import Study
from symptrace.study.pending_imports import PendingImports
from symptrace.web.uploads import Upload
from symptrace.web.worker_process import WorkerProcess
from symptrace.web.worker_protocol import (
    ImportRequest,
    ImportRow,
    RescoreRequest,
    RowPreview,
    SuccessMessage,
    UndoRequest,
    UploadSettings,
    WorkerRequest,
    WorkerResult,
)

type JobStatus = Literal["failed", "running", "queued", "succeeded"]
_MAX_ROWS_PER_WORKER = 100  # the request is in an environment variable, which Windows limits to 32,767 characters


@dataclass
class Job:
    """One row of the progress list.

    Attributes:
        title: The participant's pseudonym, or a description if the job has no participant.
        participant_id: None for a new participant until the import completes, and for a job with no participant.
        request: What the worker does for this job alone. None for an import that was never queued.
        upload: The file that an import reads. It is released when the job finishes.
        worker: The process, once it has reached this job.
        retry_form: The values with which the Add page can repeat the import, unless it is a roster's row.
        success: The result, once the job has completed.
        error: The message, once the job has failed.
    """

    type: Literal["import", "undo", "rescore"]
    title: str
    participant_id: int | None = None
    request: WorkerRequest | None = None
    upload: Upload | None = None
    worker: WorkerProcess | None = None
    retry_form: dict[str, str] | None = None
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    success: SuccessMessage | None = None
    error: str | None = None

    @property
    def is_finished(self) -> bool:
        return self.success is not None or self.error is not None

    @property
    def status(self) -> JobStatus:
        if self.is_finished:
            return "succeeded" if self.success else "failed"
        return "running" if self.worker else "queued"


class JobQueue:
    """Runs jobs on `study` one at a time, in order of submission, and keeps their results.

    The rows of a roster share a worker process, because starting one takes far longer than a small import.
    """

    def __init__(self, study: Study) -> None:
        self._study = study
        self._pending_imports = PendingImports(study)
        self._jobs: dict[str, Job] = {}
        self._unfinished_jobs: dict[str, Job] = {}  # including those that were removed from `_jobs`
        self._worker: WorkerProcess | None = None
        self._is_closed = False
        self._executor = ThreadPoolExecutor(1)
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return len(self._jobs)

    def get_job(self, job_id: str) -> Job | None:
        return self._jobs.get(job_id)

    def list_jobs(self) -> list[Job]:
        """Return a snapshot of each job, oldest first."""
        return [replace(job) for job in list(self._jobs.values())]

    def submit_imports(self, upload: Upload, settings: UploadSettings, rows: Sequence[RowPreview]) -> None:
        """Queue an import for each of `rows`, which replaces that participant's failed imports in the list."""
        names = [row["participant_name"] for row in rows]
        pending_ids = self._pending_imports.add_imports(names)
        self._remove_jobs([job for job in self.list_jobs() if job.error and job.title in names])
        retry_form = settings["form"] if settings["participant_name"] else None
        jobs = []
        for row, pending_id in zip(rows, pending_ids, strict=True):
            import_row = ImportRow(
                row_number=row["row_number"],
                participant_id=row["participant_id"],
                erase_count=row["summary"]["erase_count"] if row["summary"] else 0,
                pending_id=pending_id,
            )
            request = ImportRequest(type="import", settings=settings, rows=[import_row])
            name, participant_id = row["participant_name"], row["participant_id"]
            jobs.append(Job("import", name, participant_id, request, upload.add_reference(), retry_form=retry_form))
        self._submit_jobs(jobs)

    def submit_undo(self, participant_name: str, participant_id: int, import_id: int) -> None:
        """Queue the undo of an import, and remove that import's result from the list. A repeated call is ignored."""
        self._remove_jobs([job for job in self.list_jobs() if job.success and job.success["import_id"] == import_id])
        request = UndoRequest(type="undo", participant_id=participant_id, import_id=import_id)
        with self._lock:
            if all(job.request != request for job in self._unfinished_jobs.values()):
                self._submit_jobs([Job("undo", participant_name, participant_id, request)])

    def submit_rescoring(self) -> None:
        self._remove_jobs([job for job in self.list_jobs() if job.is_finished and job.type == "rescore"])
        self._submit_jobs([Job("rescore", "All participants", request=RescoreRequest(type="rescore"))])

    def add_failed_import(self, title: str, participant_id: int | None, error: str) -> None:
        """List an import that was never queued, so that the user does not assume that it is stored."""
        job = Job("import", title, participant_id, error=error)
        self._jobs[job.id] = job

    def cancel_queued_jobs(self) -> None:
        """Fail each job that has not started."""
        with self._lock:
            jobs = [job for job in self._unfinished_jobs.values() if job.status == "queued"]
            for job in jobs:
                self._release_job(job)
                job.error = "Cancelled before it started. Nothing was changed."
        for job in jobs:
            self._remove_pending_import(job)

    def remove_finished_jobs(self) -> None:
        self._remove_jobs([job for job in self.list_jobs() if job.is_finished])

    def retain_participants(self, participant_ids: Set[int]) -> None:
        """Remove the jobs of participants who are not in `participant_ids`. A running undo may be the cause."""
        jobs = [job for job in self.list_jobs() if job.type != "undo" or job.is_finished]
        self._remove_jobs([job for job in jobs if job.participant_id and job.participant_id not in participant_ids])

    def close(self) -> None:
        """Kill the worker and cancel the queued jobs. The next start reports their imports as interrupted."""
        with self._lock:
            self._is_closed = True
        if self._worker:
            self._worker.kill()
        self._executor.shutdown(cancel_futures=True)
        for job in list(self._unfinished_jobs.values()):
            self._release_job(job)
        self._pending_imports.close()

    def _submit_jobs(self, jobs: Sequence[Job]) -> None:
        """Queue one job, or several imports from one upload."""
        with self._lock:
            for job in jobs:
                self._jobs[job.id] = self._unfinished_jobs[job.id] = job
            self._executor.submit(self._run_jobs, jobs)

    def _run_jobs(self, jobs: Sequence[Job]) -> None:
        """Run the `jobs` that are not cancelled. If a worker crashes, its current job fails and a new one continues."""
        while True:
            with self._lock:
                batch = [job for job in jobs if not job.is_finished][:_MAX_ROWS_PER_WORKER]
                if self._is_closed or not batch:
                    return
                self._worker = batch[0].worker = worker = WorkerProcess(self._study.path, _merge_requests(batch))
            upload = batch[0].upload
            for index, result in enumerate(worker.stream_results(upload.file if upload else None)):
                self._finish_job(batch[index], result, worker.is_interrupted)
                if index + 1 < len(batch):
                    self._start_next_job(batch[index + 1], worker)

    def _start_next_job(self, job: Job, worker: WorkerProcess) -> None:
        """Record that `worker` has moved on to `job`, or kill it if `job` is cancelled."""
        with self._lock:
            if job.is_finished:
                worker.kill()
            else:
                job.worker = worker

    def _finish_job(self, job: Job, result: WorkerResult, is_interrupted: bool) -> None:
        self._release_job(job)  # before the result is published, which says that no copy of the upload was kept
        if result["type"] == "failure":
            if not is_interrupted:
                self._remove_pending_import(job)
            job.error = job.error or result["error"]
        elif result["type"] == "success":
            if job.type == "undo" and result["participant_id"] is None:
                job.title = "Erased participant"
            if job.type == "import":
                self._assign_participant(job.title, result["participant_id"])
            job.participant_id = result["participant_id"]
            job.success = result
            job.error = None  # a cancellation can arrive after the worker's commit

    def _assign_participant(self, name: str, participant_id: int | None) -> None:
        """Give a new participant's id to their other imports, so that `retain_participants` removes those too."""
        for job in list(self._jobs.values()):
            if job.type == "import" and job.participant_id is None and job.title.lower() == name.lower():
                job.participant_id = participant_id

    def _release_job(self, job: Job) -> None:
        with self._lock:
            if self._unfinished_jobs.pop(job.id, None) and job.upload:
                job.upload.release()

    def _remove_pending_import(self, job: Job) -> None:
        for row in _list_import_rows(job):
            with suppress(InputError):  # the study cannot be written, so the next start reports the import instead
                self._pending_imports.remove_import(row["pending_id"])

    def _remove_jobs(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            self._jobs.pop(job.id, None)


def _list_import_rows(job: Job) -> list[ImportRow]:
    return job.request["rows"] if job.request and job.request["type"] == "import" else []


def _merge_requests(jobs: Sequence[Job]) -> WorkerRequest:
    """Return one request for `jobs`, which are as in `JobQueue._submit_jobs`."""
    request = jobs[0].request
    assert request is not None
    if request["type"] != "import":
        return request
    rows = [row for job in jobs for row in _list_import_rows(job)]
    return ImportRequest(type="import", settings=request["settings"], rows=rows)
