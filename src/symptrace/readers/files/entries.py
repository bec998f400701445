"""`FileEntry`: one file of a source, which may be on disk, in an archive or uploaded, and may be compressed."""

import bz2
import gzip
import io
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Buffer, Callable, Iterator
from compression import zstd
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from symptrace.corpus import limits
from symptrace.exceptions import InputError
from symptrace.io.sqlite import check_not_database
from symptrace.utils.formatting import format_error_cause

BLOCK_SIZE = 1 << 20
_HEAD_BLOCK_SIZE = 1 << 16
_DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": partial(zstd.open, options={zstd.DecompressionParameter.window_log_max: 31}),  # Reddit dumps need 31
}
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    EOFError,
    OSError,
    NotImplementedError,
    ValueError,
)

type FileOpener = Callable[[], IO[bytes]]


@dataclass(frozen=True, eq=False)
class FileEntry:
    """One file of a source. Entries compare by identity.

    Attributes:
        location: The file's name in messages.
        path: Its absolute path, in which an archive counts as a directory.
        size: Its compressed size in bytes.
        opener: Returns a new binary stream of the file, before decompression.
        archive: The path of the outermost archive that contains it, if any.
        file: Its path in the file system, if it has one.
    """

    location: str
    path: PurePosixPath
    size: int
    opener: FileOpener
    archive: PurePosixPath | None = None
    file: Path | None = None

    @cached_property
    def compression(self) -> str | None:
        """The compression suffix, such as ".gz", or None."""
        suffix = self.path.suffix.lower()
        return suffix if suffix in _DECOMPRESSORS else None

    @cached_property
    def name(self) -> str:
        """The file name without the compression suffix."""
        return self.path.stem if self.compression else self.path.name

    @cached_property
    def suffix(self) -> str:
        """The lower-case format suffix: ".csv" for posts.CSV.gz."""
        return os.path.splitext(self.name)[1].lower()  # noqa: PTH122

    @property
    def stem(self) -> str:
        """The file name without the format and compression suffixes."""
        return self.name[: len(self.name) - len(self.suffix)]

    @property
    def local_path(self) -> Path | None:
        """The path that a library can open directly, or None if the file is compressed or not in the file system."""
        return None if self.compression else self.file

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the decompressed contents as a binary stream, which is seekable only if `local_path` is set."""
        with ExitStack() as stack:
            with translate_read_errors(self.location):
                raw_stream = stack.enter_context(self.opener())
                stream = raw_stream
                if self.compression:
                    stream = stack.enter_context(_DECOMPRESSORS[self.compression](raw_stream))
            yield stream if self.local_path else io.BufferedReader(_CheckedStream(stream, raw_stream, self))

    def read_head(self, byte_count: int) -> bytes:
        """Return at most the first `byte_count` decompressed bytes."""
        head = io.BytesIO()
        with self.open() as stream:
            # A single read would allocate `byte_count` bytes even for a small file.
            while block := stream.read(min(byte_count - head.tell(), _HEAD_BLOCK_SIZE)):
                head.write(block)
        return head.getvalue()

    def read(self) -> bytes:
        """Return the decompressed contents.

        Raises:
            InputError: They exceed `MAX_DOCUMENT_BYTES`.
        """
        max_bytes = limits.MAX_DOCUMENT_BYTES
        if self.size > max_bytes or len(data := self.read_head(max_bytes + 1)) > max_bytes:
            raise InputError(
                f"{self.location}: this file is over the limit of {limits.format_megabytes(max_bytes)} for its format. "
                "Split it, or save it as CSV or JSON Lines, which have no limit."
            )
        return data


class _CheckedStream(io.RawIOBase):
    """A decompressed stream that raises `InputError` on corrupt data and on a decompression bomb."""

    def __init__(self, stream: IO[bytes], compressed_stream: IO[bytes], entry: FileEntry) -> None:
        self._stream = stream
        self._compressed_stream = compressed_stream
        self._entry = entry
        self._decompressed_bytes = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        view = memoryview(buffer)
        with translate_read_errors(self._entry.location):
            data = self._stream.read(min(len(view), BLOCK_SIZE))
        self._decompressed_bytes += len(data)
        compressed_bytes = min(self._compressed_stream.tell(), self._entry.size)
        check_compression_ratio(self._decompressed_bytes, compressed_bytes, self._entry.location)
        view[: len(data)] = data
        return len(data)


def check_compression_ratio(
    decompressed_bytes: int, compressed_bytes: int, location: str, remedy: str = "unpack it first"
) -> None:
    """Raise `InputError` if the ratio exceeds `MAX_COMPRESSION_RATIO`. `remedy` ends the message."""
    max_bytes = max(compressed_bytes * limits.MAX_COMPRESSION_RATIO, limits.MAX_UNCHECKED_DECOMPRESSED_BYTES)
    if decompressed_bytes > max_bytes:
        raise InputError(
            f"{location}: this unpacks to over {limits.MAX_COMPRESSION_RATIO} times its size, which is the limit. "
            f"If it really holds posts, {remedy}."
        )


@contextmanager
def translate_read_errors(location: str, file_type: str = "archive") -> Iterator[None]:
    """Turn permission, I/O and decompression errors into an `InputError` that names `location` and `file_type`."""
    try:
        yield
    except PermissionError:
        raise InputError(
            f"{location}: permission to read this file was denied. Check its permissions, or close it in other "
            "programs."
        ) from None
    except InputError:
        raise
    except _CORRUPTION_ERRORS as error:
        raise InputError(
            f"{location}: expected a whole {file_type}, but found one that is cut off or damaged "
            f"({format_error_cause(error)}). Download or copy it again."
        ) from None


def create_file_entry(path: Path) -> FileEntry:
    """Return the entry for a file on disk.

    Raises:
        InputError: `path` does not exist, is not a regular file, or is a study database.
    """
    if not path.is_file():
        if path.exists():
            raise InputError(f"{path}: this is a directory, a pipe or a device. Give the path of a regular file.")
        raise InputError(f"{path}: there is no such file or directory. Check the path.")
    check_not_database(path)
    return FileEntry(str(path), to_absolute_path(path), path.stat().st_size, lambda: path.open("rb"), file=path)


def to_absolute_path(path: Path) -> PurePosixPath:
    """Return `path` as an absolute POSIX path. Symbolic links are not resolved, so they keep their names."""
    return PurePosixPath(os.path.abspath(path).replace(os.sep, "/"))  # noqa: PTH100
