"""Writes an upload to an unlinked temporary file, which the operating system removes however the app exits."""

import tempfile
import threading
from collections.abc import AsyncIterator
from contextlib import ExitStack
from typing import IO, Self

from starlette.concurrency import run_in_threadpool

from symptrace.exceptions import InputError

MAX_UPLOAD_BYTES = 20_000_000_000


class UploadTooLargeError(InputError):
    """An upload exceeds `MAX_UPLOAD_BYTES`."""

    def __init__(self) -> None:
        super().__init__(
            f"This file is over the limit of {MAX_UPLOAD_BYTES / 1e9:g} GB. Unpack it and add only its files of posts."
        )


class Upload:
    """A temporary file that is closed, and so deleted, when its last reference is released. It starts with one."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self._reference_count = 1
        self._lock = threading.Lock()

    def add_reference(self) -> Self:
        with self._lock:
            self._reference_count += 1
        return self

    def release(self) -> None:
        with self._lock:
            self._reference_count -= 1
            if not self._reference_count:
                self.file.close()


def check_upload_size(byte_count: int) -> None:
    if byte_count > MAX_UPLOAD_BYTES:
        raise UploadTooLargeError


async def receive_upload(chunks: AsyncIterator[bytes]) -> Upload:
    """Return an upload that contains `chunks`. The caller releases it.

    Raises:
        InputError: If the upload is too large or cannot be written.
    """
    with ExitStack() as cleanup:
        try:
            file = cleanup.enter_context(tempfile.TemporaryFile(buffering=0))
            async for chunk in chunks:
                check_upload_size(file.tell() + len(chunk))
                await run_in_threadpool(_write_all, file, chunk)
        except OSError:
            raise InputError("There is no room on the disk for this file. Free some space and try again.") from None
        cleanup.pop_all()
    return Upload(file)


def _write_all(file: IO[bytes], data: bytes) -> None:
    """Write all of `data`. One call on an unbuffered file can write only a prefix."""
    while data:
        written_count = file.write(data)
        data = data[written_count:]
