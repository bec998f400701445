"""The imports that a roster or the app has queued, so that those which a stop cut off can be named later.

A queue holds a lock on an empty file beside the study. The operating system releases it however the process ends, so
an entry whose queue has no lock was interrupted, and any other is still running.
"""

import secrets
from collections.abc import Iterable
from pathlib import Path
from sqlite3 import Connection

import polars as pl
from filelock import FileLock, Timeout

from symptrace.exceptions import InputError
from symptrace.study.database import Study
from symptrace.study.queries import IN_JSON_ARRAY, encode_json_array, insert_row, query_frame
from symptrace.utils.formatting import pluralize

_ENTRY_SCHEMA = pl.Schema({"id": pl.Int64, "name": pl.String, "queue": pl.Int64})


class PendingImports:
    """One process's queue of imports into `study`. The entries that remain at `close` count as interrupted."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._queue_id = secrets.randbits(63)
        self._lock = FileLock(_get_lock_path(study, self._queue_id), thread_local=False)

    def add_imports(self, names: Iterable[str]) -> list[int]:
        """Add an entry for each validated pseudonym, and return the ids to pass to `import_posts` as `pending_id`."""
        with self._study.write_transaction() as db:
            self._lock.acquire()
            statement = "INSERT INTO pending_imports (name, queue) VALUES (?, ?)"
            return [insert_row(db, statement, [name, self._queue_id]) for name in names]

    def remove_import(self, pending_id: int) -> None:
        """Remove the entry of an import that failed or was cancelled. A successful import removes its own."""
        with self._study.write_transaction() as db:
            _delete_entries(db, [pending_id])

    def close(self) -> None:
        """Release and delete the lock file."""
        if self._lock.is_locked:
            self._lock.release(force=True)
            Path(self._lock.lock_file).unlink(missing_ok=True)


def finish_pending_import(db: Connection, study: Study, name: str, pending_id: int | None) -> None:
    """Delete the entry `pending_id`, and one interrupted entry of `name`, which this import repeats.

    Raises:
        InputError: A withdrawal has deleted the entry `pending_id`.
    """
    if pending_id is not None and not _delete_entries(db, [pending_id]):
        raise InputError(f"{name} was withdrawn while this import was waiting, so nothing was stored.")
    entries = _load_interrupted_entries(db, study)
    _delete_entries(db, entries.filter(pl.col("name").str.to_lowercase() == name.lower())["id"].head(1))


def list_interrupted_imports(study: Study) -> list[str]:
    """Return the pseudonym of each import that a stop cut off, in queue order. Nothing of those was stored."""
    with study.read_transaction() as db:
        return _load_interrupted_entries(db, study)["name"].to_list()


def dismiss_interrupted_imports(study: Study) -> None:
    """Erase the entries that `list_interrupted_imports` returns."""
    with study.erasure_transaction() as db:
        _delete_entries(db, _load_interrupted_entries(db, study)["id"])


def format_interruption(names: list[str]) -> str:
    """Return a sentence for a non-empty result of `list_interrupted_imports`."""
    return f"A stop cut off {pluralize(len(names), 'import')}, which stored nothing: {', '.join(dict.fromkeys(names))}."


def _load_interrupted_entries(db: Connection, study: Study) -> pl.DataFrame:
    entries = query_frame(db, "SELECT id, name, queue FROM pending_imports ORDER BY id", [], _ENTRY_SCHEMA)
    running_ids = [queue_id for queue_id in entries["queue"].unique() if _is_locked(_get_lock_path(study, queue_id))]
    return entries.filter(~pl.col("queue").is_in(running_ids))


def _delete_entries(db: Connection, entry_ids: Iterable[int]) -> int:
    return db.execute(f"DELETE FROM pending_imports WHERE id {IN_JSON_ARRAY}", [encode_json_array(entry_ids)]).rowcount


def _get_lock_path(study: Study, queue_id: int) -> Path:
    return study.path.resolve().with_name(f".symptrace-imports-{queue_id:x}.lock")


def _is_locked(lock_path: Path) -> bool:
    """Return whether a queue holds `lock_path`. The file that a killed process left is deleted."""
    if not lock_path.exists():
        return False
    try:
        with FileLock(lock_path, blocking=False):
            pass
        lock_path.unlink(missing_ok=True)
    except Timeout:
        return True
    except OSError:  # a read-only directory, in which no import can be running
        pass
    return False
