"""Presents an upload as `FileEntry` objects, without copying any of it to a named file."""

import io
import os
import tarfile
import threading
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Buffer, Iterable, Sequence
from itertools import accumulate
from pathlib import PurePosixPath
from typing import IO

from symptrace.exceptions import InputError
from symptrace.readers.files.entries import FileEntry, translate_read_errors

type _PathKey = tuple[str, ...]
_END_MARKER_SIZE = 2 * tarfile.BLOCKSIZE


class _RangeReader(io.RawIOBase):
    """Reads the concatenated byte `ranges` of a file that is unlinked, and so cannot be opened again."""

    _lock = threading.Lock()

    def __init__(self, file: IO[bytes], ranges: Sequence[range]) -> None:
        self._file = file
        self._ranges = ranges
        self._offsets = list(accumulate(map(len, ranges), initial=0))
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._offsets[-1]}[whence]
        position = origin + offset
        if position < 0:
            raise OSError(f"negative seek position {position}")
        self._position = position
        return position

    def readinto(self, buffer: Buffer) -> int:
        index = bisect_right(self._offsets, self._position) - 1
        if index == len(self._ranges):
            return 0
        view = memoryview(buffer)
        remaining_range = self._ranges[index][self._position - self._offsets[index] :]
        with self._lock:
            self._file.seek(remaining_range.start)
            data = self._file.read(min(len(view), len(remaining_range)))
        view[: len(data)] = data
        self._position += len(data)
        return len(data)


def create_upload_entry(upload: IO[bytes], name: str, ranges: Sequence[range] | None = None) -> FileEntry:
    """Return the file `name`, which consists of the byte `ranges` of `upload`. Default: all of `upload`."""
    ranges = ranges or [range(upload.seek(0, os.SEEK_END))]
    size = sum(map(len, ranges))
    return FileEntry(name, PurePosixPath(name), size, lambda: io.BufferedReader(_RangeReader(upload, ranges)))


class RosterUpload:
    """The uncompressed tar file that the Roster page sends: the table, and then the files that the user chose.

    Attributes:
        table: The roster's table.
    """

    def __init__(self, upload: IO[bytes]) -> None:
        self._upload = upload
        entry = create_upload_entry(upload, "The upload")
        self._end_marker_range = range(entry.size - _END_MARKER_SIZE, entry.size)
        with (
            translate_read_errors(entry.location),
            entry.opener() as stream,
            tarfile.open(fileobj=stream, mode="r:", encoding="utf-8") as archive,
        ):
            table_member, *members = archive.getmembers()
        self.table = self._create_file_entry(table_member)
        self._members_by_key: dict[_PathKey, list[tarfile.TarInfo]] = defaultdict(list)  # of files and directories
        for member in members:
            key = _create_path_key(member.name)
            for length in range(1, len(key) + 1):
                self._members_by_key[key[:length]].append(member)
        self._keys_by_name: dict[str, list[_PathKey]] = defaultdict(list)
        for key in self._members_by_key:
            self._keys_by_name[key[-1]].append(key)

    def resolve_source(self, source: str, all_sources: Iterable[str]) -> FileEntry:
        """Return the file that the cell `source` names, or a directory as a tar file.

        A browser reveals only the end of a file's path, so the match must be unique in both directions.

        Args:
            source: The text of a `source` cell.
            all_sources: The text of every `source` cell in the roster.

        Raises:
            InputError: No upload matches `source`, several do, or the one that does matches another path too.
        """
        source_key = _create_path_key(source)
        keys = self._find_matching_keys(source_key)
        if not keys:
            raise InputError(f"{source}: this is not among the chosen files. Check its name, and that you chose it.")
        key = keys[0]
        members = self._members_by_key[key]
        file_members = [member for member in members if _create_path_key(member.name) == key]
        other_keys = {other for other in map(_create_path_key, all_sources) if _is_suffix_match(key, other)}
        other_keys.discard(source_key)
        is_shared = key[1:] != source_key and any(key in self._find_matching_keys(other) for other in other_keys)
        if len(keys) > 1 or len(file_members) > 1 or is_shared:
            raise InputError(
                f"{source}: several files or rows have this name. Give each file its own name, or choose the folder "
                "that contains them all and give their paths within it."
            )
        if file_members:
            return self._create_file_entry(file_members[0])
        ranges = [range(member.offset, _get_padded_end(member)) for member in members]
        name = "/".join(members[0].name.split("/")[: len(key)])
        return create_upload_entry(self._upload, f"{name}.tar", [*ranges, self._end_marker_range])

    def _find_matching_keys(self, source_key: _PathKey) -> list[_PathKey]:
        """Return the uploaded path that is `source_key` in the chosen directory, or else all that end as it does."""
        keys = self._keys_by_name.get(source_key[-1], []) if source_key else []
        exact_keys = [key for key in keys if key[1:] == source_key]
        return exact_keys or [key for key in keys if _is_suffix_match(key, source_key)]

    def _create_file_entry(self, member: tarfile.TarInfo) -> FileEntry:
        data_range = range(member.offset_data, member.offset_data + member.size)
        return create_upload_entry(self._upload, member.name, [data_range])


def _create_path_key(path: str) -> _PathKey:
    """Return the components of `path`, without differences of separator, case or Unicode form."""
    components = unicodedata.normalize("NFC", path).casefold().strip('"').replace("\\", "/").split("/")
    return tuple(component for component in components if component not in ("", ".", ".."))


def _is_suffix_match(key: _PathKey, other_key: _PathKey) -> bool:
    """Return whether the longer of the two paths ends with the shorter."""
    return key[-len(other_key) :] == other_key[-len(key) :]


def _get_padded_end(member: tarfile.TarInfo) -> int:
    return member.offset_data + member.size + -member.size % tarfile.BLOCKSIZE
