"""Uploads that await the user's confirmation. Nothing about a draft is written to the study."""

import secrets
import threading
from collections.abc import Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from symptrace.study.database import ConflictError, NotFoundError, Study
from symptrace.study.participants import find_participant_by_name
from symptrace.web.jobs import JobQueue
from symptrace.web.uploads import Upload
from symptrace.web.worker_process import WorkerProcess
from symptrace.web.worker_protocol import PreviewRequest, RowPreview, UploadSettings, WorkerResult

DRAFT_TIMEOUT_SECONDS = 30 * 60
_NOT_FOUND_MESSAGE = (
    "This preview was confirmed or cancelled, or has expired. The list of participants shows what was added."
)


@dataclass
class Draft:
    """An upload and its latest preview.

    Attributes:
        version: Increases with each preview, so that a stale page cannot confirm one that it does not show.
        worker: The process that computes the preview, or None once it has finished.
        rows: One preview for a participant's upload, or one for each row of a roster.
        error: Why the upload as a whole could not be previewed.
        timer: Expires the draft. It runs only while the draft waits for the user.
    """

    upload: Upload
    settings: UploadSettings
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    version: int = 0
    worker: WorkerProcess | None = None
    rows: list[RowPreview] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    error: str | None = None
    timer: threading.Timer | None = None

    @property
    def is_roster(self) -> bool:
        return self.settings["participant_name"] is None

    @property
    def title(self) -> str:
        return self.settings["participant_name"] or "Roster"

    @property
    def ready_rows(self) -> list[RowPreview]:
        """The rows that a confirmation imports."""
        return [] if self.worker or self.error else [row for row in self.rows if row["summary"]]

    @property
    def participant_ids(self) -> set[int]:
        """The ids of the stored participants that the draft is for."""
        return set(filter(None, [self.settings["participant_id"], *(row["participant_id"] for row in self.rows)]))


class DraftStore:
    """The drafts of `study`. Their previews have their own executor, so they never wait behind `job_queue`."""

    def __init__(self, study: Study, job_queue: JobQueue) -> None:
        self._study = study
        self._job_queue = job_queue
        self._drafts: dict[str, Draft] = {}
        self._executor = ThreadPoolExecutor(1)
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return len(self._drafts)

    def list_drafts(self) -> list[Draft]:
        """Return a snapshot of each draft, oldest first."""
        with self._lock:
            return [replace(draft) for draft in self._drafts.values()]

    def get_draft(self, draft_id: str) -> Draft:
        """Return a snapshot of the draft, or raise `NotFoundError`."""
        with self._lock:
            return replace(self._get_stored_draft(draft_id))

    def create_draft(self, upload: Upload, settings: UploadSettings) -> str:
        """Start the preview of `upload`, which the draft releases when it ends, and return the draft's id."""
        draft = Draft(upload, settings)
        with self._lock:
            self._drafts[draft.id] = draft
            self._start_preview(draft)
        return draft.id

    def update_draft(self, draft_id: str, form: dict[str, str]) -> None:
        """Preview the draft again with the values of `form`."""
        with self._lock:
            draft = self._get_stored_draft(draft_id)
            draft.settings = draft.settings.copy()
            draft.settings["form"] = form
            self._start_preview(draft)

    def confirm_draft(self, draft_id: str, version: int) -> bool:
        """Queue the ready rows, and list the others as failed.

        Returns:
            False if `version` is not the latest, or a participant has changed since the preview. Nothing is queued
            then, and the user must confirm the current preview.
        """
        with self._lock:
            draft = self._get_stored_draft(draft_id)
            if version != draft.version:
                return False
            if not draft.ready_rows:
                raise ConflictError("This preview has nothing that can be added.")
            if self._has_changed_participant(draft):
                self._start_preview(draft)
                return False
            self._job_queue.submit_imports(draft.upload, draft.settings, draft.ready_rows)
            for row in draft.rows:
                if row["error"]:
                    error = "No sender was chosen." if row["needs_sender"] else row["error"]  # it lists other people
                    message = f"Row {row['row_number']}: {error}"
                    self._job_queue.add_failed_import(row["participant_name"], row["participant_id"], message)
            self.remove_draft(draft_id)
        return True

    def remove_draft(self, draft_id: str) -> None:
        """Discard the draft, if it exists, and release its upload."""
        with self._lock:
            if draft := self._drafts.pop(draft_id, None):
                _stop_background_work(draft)
                draft.upload.release()

    def retain_participants(self, participant_ids: Set[int]) -> None:
        """Discard each draft that is for a participant who is not in `participant_ids`, so that none is re-enrolled."""
        for draft in self.list_drafts():
            if not draft.participant_ids <= participant_ids:
                self.remove_draft(draft.id)
                if draft.is_roster:
                    message = "One of its participants has left the study, so nothing was stored. Remove their rows."
                    self._job_queue.add_failed_import(draft.title, None, message)

    def close(self) -> None:
        """Discard all drafts."""
        for draft in self.list_drafts():
            self.remove_draft(draft.id)
        self._executor.shutdown(cancel_futures=True)

    def _get_stored_draft(self, draft_id: str) -> Draft:
        if draft_id not in self._drafts:
            raise NotFoundError(_NOT_FOUND_MESSAGE)
        return self._drafts[draft_id]

    def _has_changed_participant(self, draft: Draft) -> bool:
        with self._study.read_transaction() as db:
            for row in draft.ready_rows:
                participant = find_participant_by_name(db, row["participant_name"])
                if (participant and participant.revision) != row["participant_revision"]:
                    return True
        return False

    def _start_preview(self, draft: Draft) -> None:
        _stop_background_work(draft)
        draft.version += 1
        draft.worker = worker = WorkerProcess(self._study.path, PreviewRequest(type="preview", settings=draft.settings))
        self._executor.submit(self._run_preview, draft, worker)

    def _run_preview(self, draft: Draft, worker: WorkerProcess) -> None:
        # The process exits first, because it shares the upload's file offset with the next one.
        for result in list(worker.stream_results(draft.upload.file)):
            self._finish_preview(draft, worker, result)

    def _finish_preview(self, draft: Draft, worker: WorkerProcess, result: WorkerResult) -> None:
        with self._lock:
            if draft.worker is not worker:
                return
            draft.worker = None
            draft.error = result["error"] if result["type"] == "failure" else None
            if result["type"] == "preview":
                _copy_choices(draft.rows, result["rows"])
                draft.rows = result["rows"]
                draft.warnings = result["warnings"]
            draft.timer = threading.Timer(DRAFT_TIMEOUT_SECONDS, self._expire_draft, [draft, draft.version])
            draft.timer.daemon = True
            draft.timer.start()

    def _expire_draft(self, draft: Draft, version: int) -> None:
        with self._lock:
            if draft.id in self._drafts and draft.version == version:
                self.remove_draft(draft.id)
                message = "The preview was not confirmed in time. Nothing was stored, and no copy of the file was kept."
                self._job_queue.add_failed_import(draft.title, draft.settings["participant_id"], message)


def _stop_background_work(draft: Draft) -> None:
    if draft.timer:
        draft.timer.cancel()
    if draft.worker:
        draft.worker.kill()
        draft.worker = None


def _copy_choices(previous_rows: list[RowPreview], rows: list[RowPreview]) -> None:
    """Keep the choices of a question that has been answered, so that the user can change the answer."""
    for previous_row, row in zip(previous_rows, rows, strict=False):
        previous_choices, choices = previous_row["choices"], row["choices"]
        if row["error"] and not choices["senders"]:
            choices["senders"] = previous_choices["senders"]
        if not choices["writers"]:
            choices["writers"] = previous_choices["writers"]
            choices["writer_column"] = previous_choices["writer_column"]
