"""Opening a study file, and its transactions.

The database uses a rollback journal and no write-ahead log, so between writes no second file holds old pages.
"""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from sqlite3 import Connection

from symptrace.exceptions import InputError
from symptrace.io.files import PathLike
from symptrace.io.sqlite import build_sqlite_uri, read_application_id
from symptrace.study.connection import (
    begin_read,
    configure_connection,
    execute_when_unlocked,
    get_primary_error_code,
    open_in_memory,
)
from symptrace.study.migrations import APPLICATION_ID, MIGRATIONS, SCHEMA_VERSION
from symptrace.study.queries import get_setting, set_setting
from symptrace.study.summary import refresh_summaries

_CREATION_LOCK = threading.Lock()
"""Creating a file closes a descriptor, which must happen before another thread locks the file (see `io.sqlite`)."""
_VACUUM_PENDING_SETTING = "erasing"
_ACCESS_ERROR_CODES = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)

_CORRUPT_MESSAGE = "this study is damaged, and was not modified. Restore it from a backup."
_DISK_MESSAGE = "the disk is full or failing. Earlier changes are intact. Free some disk space and try again."
_ACCESS_MESSAGE = "this study cannot be opened. Check that it exists, and that you may write to it and its directory."
_BUSY_MESSAGE = "another program is keeping this study locked. Close it and try again."
_VACUUM_MESSAGE = (
    "the erased posts are deleted, but the file could not be rebuilt to remove their remaining bytes. Free twice "
    "its size on the disk and in memory, and open this study with symptrace again to finish."
)
_MESSAGE_BY_ERROR_CODE = {
    sqlite3.SQLITE_CORRUPT: _CORRUPT_MESSAGE,
    sqlite3.SQLITE_NOTADB: _CORRUPT_MESSAGE,
    sqlite3.SQLITE_FULL: _DISK_MESSAGE,
    sqlite3.SQLITE_IOERR: _DISK_MESSAGE,
    sqlite3.SQLITE_BUSY: _BUSY_MESSAGE,
    **dict.fromkeys(_ACCESS_ERROR_CODES, _ACCESS_MESSAGE),
}


class NotFoundError(InputError):
    """The participant, post or review is not in the study."""


class ConflictError(InputError):
    """The change is based on a state of the study that another writer has since replaced."""


class Study:
    """A study file. No connection stays open between transactions."""

    def __init__(self, path: PathLike, create: bool = False, is_validated: bool = False) -> None:
        """Validate the file, migrate it to `SCHEMA_VERSION`, and finish an interrupted erasure.

        Args:
            path: The study file.
            create: Whether to create the file if it is missing or empty.
            is_validated: Whether the running app has already done these steps. They block writers on a large file.

        Raises:
            InputError: The file is missing, inaccessible, damaged, not a study, or from a newer symptrace.
        """
        self.path = Path(path)
        self._migrated_copy: bytes | None = None
        if is_validated:
            return
        with _CREATION_LOCK:
            if not is_new_study(self.path):
                _check_header(self.path)
            elif create:
                _create_private_file(self.path)
            else:
                raise InputError(f"{path}: there is no such study. Check the path, or create one with `study add`.")
        self._prepare_database()

    def _prepare_database(self) -> None:
        with self.read_transaction() as db:
            version = self._validate_schema(db)
            is_vacuum_pending = version > 0 and bool(get_setting(db, _VACUUM_PENDING_SETTING))
        if version < SCHEMA_VERSION:
            self._migrate_schema()
        if is_vacuum_pending:
            with self._open_connection() as db:
                execute_when_unlocked(db, "BEGIN IMMEDIATE")
                self._commit_and_vacuum(db, is_user_commit=False)

    @contextmanager
    def read_transaction(self) -> Iterator[Connection]:
        """Yield a connection with a consistent snapshot. Keep the block short, because it blocks writers."""
        with self._open_connection() as db:
            begin_read(db)
            yield db

    @contextmanager
    def write_transaction(self) -> Iterator[Connection]:
        """Yield a connection whose changes are committed atomically and durably at the end of the block."""
        with self._open_connection() as db:
            execute_when_unlocked(db, "BEGIN IMMEDIATE")
            yield db
            execute_when_unlocked(db, "COMMIT", is_user_commit=True)

    @contextmanager
    def erasure_transaction(self) -> Iterator[Connection]:
        """Yield a connection as `write_transaction` does, and leave no byte of the deleted rows in the file.

        SQLite zeroes deleted rows, but older copies can remain in pages that it has rebalanced. The file is therefore
        vacuumed after the commit or, if that is interrupted, when it is next opened.
        """
        with self._open_connection() as db:
            execute_when_unlocked(db, "BEGIN IMMEDIATE")
            yield db
            self._commit_and_vacuum(db, is_user_commit=True)

    def _commit_and_vacuum(self, db: Connection, *, is_user_commit: bool) -> None:
        """Commit and vacuum under one exclusive lock, so that no reader or other erasure can come between them."""
        set_setting(db, _VACUUM_PENDING_SETTING, "unfinished")
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        db.execute("PRAGMA journal_size_limit = 0")  # in exclusive mode, the journal would keep the old pages
        execute_when_unlocked(db, "COMMIT", is_user_commit=is_user_commit)
        try:
            db.execute("VACUUM")
            db.execute("DELETE FROM settings WHERE name = ?", [_VACUUM_PENDING_SETTING])
        except sqlite3.DatabaseError, MemoryError:
            raise InputError(f"{self.path}: {_VACUUM_MESSAGE}") from None

    @contextmanager
    def _open_connection(self) -> Iterator[Connection]:
        """Yield a configured connection, and convert errors of the file or the disk to `InputError`."""
        try:
            with self._acquire_connection() as db:
                configure_connection(db)
                yield db
        except sqlite3.ProgrammingError, sqlite3.IntegrityError:
            raise
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            # The cause is suppressed, because a decoding error may quote a post.
            if message := _MESSAGE_BY_ERROR_CODE.get(get_primary_error_code(error)):
                raise InputError(f"{self.path}: {message}") from None
            if str(error) == "unsupported file format":  # a corrupt header, for which SQLite has no specific code
                raise InputError(f"{self.path}: {_CORRUPT_MESSAGE}") from None
            raise

    def _acquire_connection(self) -> AbstractContextManager[Connection]:
        if self._migrated_copy is not None:
            db = open_in_memory(self._migrated_copy)
            db.execute("PRAGMA query_only = ON")
            return closing(db)
        uri = build_sqlite_uri(self.path, "mode=rw")  # `rw` does not recreate a file that has been moved
        return closing(sqlite3.connect(uri, timeout=0, isolation_level=None, uri=True))

    def _validate_schema(self, db: Connection) -> int:
        """Return the file's schema version, after checking its table definitions and its integrity."""
        version = _get_schema_version(db)
        if version > SCHEMA_VERSION:
            raise InputError(
                f"{self.path}: a newer symptrace wrote this study (schema version {version}; this release reads up "
                f"to {SCHEMA_VERSION}). Upgrade symptrace to open it."
            )
        if not _has_expected_schema(db, version) or db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
            raise InputError(f"{self.path}: {_CORRUPT_MESSAGE}")
        return version

    def _migrate_schema(self) -> None:
        """Migrate the file or, if it is read-only, an in-memory copy that later transactions read."""
        with self._open_connection() as db:
            try:
                execute_when_unlocked(db, "BEGIN IMMEDIATE")
                _apply_pending_migrations(db)
                execute_when_unlocked(db, "COMMIT")
            except sqlite3.OperationalError as error:
                if get_primary_error_code(error) not in _ACCESS_ERROR_CODES:
                    raise
                db.rollback()
                begin_read(db)
                with closing(open_in_memory(db.serialize())) as memory_db:
                    configure_connection(memory_db)
                    _apply_pending_migrations(memory_db)
                    self._migrated_copy = memory_db.serialize()


class InMemoryStudy(Study):
    """A copy of a study file in memory, for a dry run. The file is not created, migrated or otherwise changed."""

    def __init__(self, path: PathLike) -> None:
        super().__init__(path, is_validated=True)
        self._db = sqlite3.connect(":memory:", isolation_level=None)
        try:
            if not is_new_study(self.path):
                _check_header(self.path)
                with Study(path, is_validated=True).read_transaction() as db:
                    db.backup(self._db)
            self._prepare_database()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Discard the copy."""
        self._db.close()

    @contextmanager
    def _acquire_connection(self) -> Iterator[Connection]:
        try:
            yield self._db
        finally:
            self._db.rollback()


def is_new_study(path: Path) -> bool:
    """Return whether `path` is missing or an empty file, which an interrupted creation leaves."""
    return not path.exists() or (path.is_file() and not path.stat().st_size)


def _create_private_file(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)
    path.chmod(0o600)  # `touch` keeps the mode of an existing empty file


def _check_header(path: Path) -> None:
    """Reject another program's database before opening a read-write connection, which could modify it."""
    if not path.is_file():
        raise InputError(f"{path}: this is a directory or a device. Give the path of a study file.")
    try:
        application_id = read_application_id(path)
    except sqlite3.DatabaseError as error:
        if get_primary_error_code(error) == sqlite3.SQLITE_CANTOPEN:
            raise InputError(f"{path}: {_ACCESS_MESSAGE}") from None
        application_id = None
    if application_id != APPLICATION_ID:
        raise InputError(
            f"{path}: this is not a symptrace study, or it is damaged. It was not modified. "
            "Check the path: the study is the first argument."
        )


def _get_schema_version(db: Connection) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    return version


def _has_expected_schema(db: Connection, version: int) -> bool:
    """Return whether `db` has every table and index of schema `version`. Version 0 is an empty database."""
    if version <= 0:
        return version == 0 and not _get_schema_statements(db)
    with closing(sqlite3.connect(":memory:")) as expected_db:
        _execute_migrations(expected_db, MIGRATIONS[:version])
        return _get_schema_statements(expected_db) <= _get_schema_statements(db)


def _get_schema_statements(db: Connection) -> set[tuple[bytes]]:
    return set(db.execute("SELECT CAST(sql AS BLOB) FROM sqlite_master"))


def _apply_pending_migrations(db: Connection) -> None:
    version = _get_schema_version(db)  # read again, because another process may have migrated the file
    _execute_migrations(db, MIGRATIONS[version:])
    refresh_summaries(db)
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")


def _execute_migrations(db: Connection, migrations: Sequence[Sequence[str]]) -> None:
    for migration in migrations:
        for statement in migration:
            db.execute(statement)
