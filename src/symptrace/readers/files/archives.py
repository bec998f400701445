"""Lists the files of a directory or archive. Archives are read without extracting them to disk."""

import io
import os
import re
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from symptrace.corpus import limits
from symptrace.exceptions import InputError
from symptrace.io.sqlite import is_database
from symptrace.readers.files.entries import (
    BLOCK_SIZE,
    FileEntry,
    FileOpener,
    check_compression_ratio,
    create_file_entry,
    translate_read_errors,
)

_ARCHIVE_SUFFIX = re.compile(r"\.(zip|tar|tgz|tar\.(gz|bz2|xz))$", re.IGNORECASE)
_ABSOLUTE_PATH = re.compile(r"([A-Za-z]:)?[/\\]")
_MAX_CACHED_MEMBER_BYTES = 32_000_000
_ZIP_ENCRYPTED_FLAG = 1


class _ArchiveMember(NamedTuple):
    name: str
    compressed_size: int
    opener: FileOpener | None  # None unless the member is a regular file


def is_archive(name: str) -> bool:
    """Return whether the file name `name` has a ZIP or tar suffix."""
    return _ARCHIVE_SUFFIX.search(name) is not None


def strip_archive_suffix(name: str) -> str:
    """Return the file name `name` without its ZIP or tar suffix."""
    return _ARCHIVE_SUFFIX.sub("", name)


@contextmanager
def open_entries(source: Path | FileEntry) -> Iterator[list[FileEntry]]:
    """Yield the result of `ArchiveCache.list_entries`, and close the archive on exit."""
    with closing(ArchiveCache()) as archives:
        yield archives.list_entries(source)


class ArchiveCache:
    """Keeps one archive open at a time, since a source may have more archives than the open-file limit allows."""

    def __init__(self) -> None:
        self._exit_stack = ExitStack()
        self._open_entry: FileEntry | None = None
        self._archive: Any = None  # the ZipFile or TarFile of `_open_entry`
        self._read_cached_tar_member = lru_cache(1)(self._read_tar_member)

    def list_entries(self, source: Path | FileEntry) -> list[FileEntry]:
        """Return the files in a directory or archive, without hidden ones, or the file `source` itself.

        Raises:
            InputError: `source` is missing or unreadable, or is a corrupt, encrypted or unsafe archive.
        """
        if isinstance(source, Path) and source.is_dir():
            return [create_file_entry(path) for path in _walk_directory(source) if not is_database(path)]
        entry = source if isinstance(source, FileEntry) else create_file_entry(source)
        if not is_archive(entry.path.name):
            return [entry]
        members = self._iter_zip_members(entry) if entry.suffix == ".zip" else self._iter_tar_members(entry)
        with translate_read_errors(entry.location):
            return list(_create_member_entries(entry, members))

    def close(self) -> None:
        """Close the open archive. Its entries reopen it when they are read."""
        self._open_entry = None
        self._archive = None
        self._read_cached_tar_member.cache_clear()
        self._exit_stack.close()

    def _open_archive(self, entry: FileEntry) -> Any:
        if self._open_entry is not entry:
            self.close()
            stream = self._exit_stack.enter_context(entry.opener())
            if entry.suffix == ".zip":
                self._archive = self._exit_stack.enter_context(zipfile.ZipFile(stream))
            else:
                self._archive = self._exit_stack.enter_context(tarfile.open(fileobj=stream, tarinfo=_BoundedTarInfo))  # noqa: SIM115
            self._open_entry = entry
        return self._archive

    def _iter_zip_members(self, entry: FileEntry) -> Iterator[_ArchiveMember]:
        members = self._open_archive(entry).infolist()
        check_zip(members, entry)
        for member in members:
            opener = None if member.filename.endswith("/") else partial(self._open_zip_member, entry, member)
            yield _ArchiveMember(member.filename, member.compress_size, opener)

    def _open_zip_member(self, entry: FileEntry, member: zipfile.ZipInfo) -> IO[bytes]:
        return self._open_archive(entry).open(member)

    def _iter_tar_members(self, entry: FileEntry) -> Iterator[_ArchiveMember]:
        archive = self._open_archive(entry)
        for member in archive:
            check_compression_ratio(member.offset_data + member.size, entry.size, entry.location)
            opener = partial(self._open_tar_member, entry, member) if member.isfile() else None
            yield _ArchiveMember(member.name, member.size, opener)
        # tarfile accepts an archive that is truncated between two members.
        archive.fileobj.seek(archive.offset)
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("it has no end-of-archive marker")
        archive.fileobj.read(BLOCK_SIZE)  # reading past the padding verifies the gzip checksum

    def _open_tar_member(self, entry: FileEntry, member: tarfile.TarInfo) -> IO[bytes]:
        """Open `member`, caching a small one: a backward seek decompresses a tar file again from its start."""
        if member.size > _MAX_CACHED_MEMBER_BYTES:
            return self._open_archive(entry).extractfile(member)
        return io.BytesIO(self._read_cached_tar_member(entry, member))

    def _read_tar_member(self, entry: FileEntry, member: tarfile.TarInfo) -> bytes:
        return self._open_archive(entry).extractfile(member).read()


class _BoundedTarInfo(tarfile.TarInfo):
    """Rejects an oversized long-name or extended header, which tarfile would load into memory at any size."""

    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:  # tarfile's hook for subclasses
        if self.type not in (*tarfile.REGULAR_TYPES, tarfile.DIRTYPE) and self.size > BLOCK_SIZE:
            raise ValueError("a header is too long")
        return super()._proc_member(archive)  # type: ignore[misc]


def check_zip(members: list[zipfile.ZipInfo], entry: FileEntry) -> None:
    """Raise `InputError` if the ZIP file `entry` is encrypted or exceeds `MAX_COMPRESSION_RATIO`.

    The declared sizes can be trusted, because zipfile returns no more of a member than its header declares.
    """
    if any(member.flag_bits & _ZIP_ENCRYPTED_FLAG for member in members):
        raise InputError(f"{entry.location}: this archive has a password. Unpack it, and give the directory.")
    check_compression_ratio(sum(member.file_size for member in members), entry.size, entry.location)


def _create_member_entries(archive: FileEntry, members: Iterator[_ArchiveMember]) -> Iterator[FileEntry]:
    """Yield an entry for each regular, non-hidden member, after checking the member count and paths."""
    first_members = list(islice(members, limits.MAX_ARCHIVE_MEMBERS + 1))
    if len(first_members) > limits.MAX_ARCHIVE_MEMBERS:
        raise InputError(
            f"{archive.location}: this has over {limits.MAX_ARCHIVE_MEMBERS:,} members, which is the limit. Split it."
        )
    for name, compressed_size, opener in first_members:
        components = [component for component in name.replace("\\", "/").split("/") if component not in ("", ".")]
        if ".." in components or _ABSOLUTE_PATH.match(name):
            raise InputError(f"{archive.location}: the member {name!r} points outside the archive. Ask for a new copy.")
        if opener and components and not any(map(_is_hidden_file, components)):
            relative_path = "/".join(components)
            yield FileEntry(
                location=f"{archive.location}/{relative_path}",
                path=archive.path / relative_path,
                size=compressed_size,
                opener=opener,
                archive=archive.archive or archive.path,
            )


def _is_hidden_file(name: str) -> bool:
    return name.startswith((".", "~$")) or name in ("__MACOSX", "Thumbs.db", "desktop.ini")


def _walk_directory(root: Path) -> Iterator[Path]:
    """Yield the non-hidden files under `root` in natural order, following symbolic links."""
    visited_paths = set()
    for directory, subdirectory_names, file_names in os.walk(root, onerror=_raise_walk_error, followlinks=True):
        real_path = os.path.realpath(directory)
        if real_path in visited_paths:  # symbolic links can form a cycle
            subdirectory_names.clear()
            continue
        visited_paths.add(real_path)
        subdirectory_names[:] = _sort_visible_names(subdirectory_names)
        yield from map(Path(directory).joinpath, _sort_visible_names(file_names))


def _raise_walk_error(error: OSError) -> None:
    raise InputError(f"{error.filename}: this directory cannot be read. Check its permissions.")


def _sort_visible_names(names: list[str]) -> list[str]:
    """Return the non-hidden `names` in natural order, in which "chunk2" precedes "chunk10"."""
    return sorted((name for name in names if not _is_hidden_file(name)), key=_pad_numbers)


def _pad_numbers(name: str) -> str:
    return re.sub(r"\d+", lambda match: match[0].zfill(20), name)
