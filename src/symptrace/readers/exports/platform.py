"""The interface of a reader for one platform's personal exports."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Protocol

import polars as pl

from symptrace.readers.context import ReadContext
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.records import PostRecord


def find_data_root(entry: FileEntry) -> PurePosixPath:
    """Return the directory of `entry`, or its parent if that directory is called `data`."""
    parent = entry.path.parent
    return parent.parent if parent.name.lower() == "data" else parent


@dataclass(frozen=True, kw_only=True)
class ExportLayout:
    """How a platform's files form an export. The defaults describe post files that lie in one directory.

    The functions may be called for every file of a source, so they test the path before they open a file.

    Attributes:
        find_root: Returns the root directory of the export that a post file or an extra file belongs to. Files with
            one root are read together. An archive counts as a directory.
        get_qualifier: Returns what distinguishes the files of two exports that have one root.
        is_extra_file: Whether the file holds no posts but is needed to read them, like the one that names the owner.
        is_message_file: Whether the file is an extra file if `include_messages` is set. Otherwise it is not opened.
        is_renamed_file: Whether the file holds posts, judged by its contents. It is called only for files that lie in
            no other platform's export.
        is_inner_archive: Whether this archive is opened although it lies in another archive or in an export.
        part_name: Matches the whole name, without an archive suffix, of each archive or directory over which one
            export is split. Sibling parts with the same group 1 are one export. An empty group 1 makes their parent
            directory the root.
        contact_name: Matches the names that the platform derives from the other person in a chat. `sender` replaces
            such a name as the subject id.
        explain_unreadable: For a file that shows its export to be unreadable, such as an HTML export, returns the
            cause and what to request instead. It is called only for files that lie in no readable export.
        is_single_file: Whether the post file is all of its export, so that the files next to it are not private.
        is_owner_unmarked: Whether `sender` alone identifies the owner. All of one subject's exports are then merged.
    """

    find_root: Callable[[FileEntry], PurePosixPath] = find_data_root
    get_qualifier: Callable[[FileEntry], str] = lambda _: ""
    is_extra_file: Callable[[FileEntry], bool] | None = None
    is_message_file: Callable[[FileEntry], bool] | None = None
    is_renamed_file: Callable[[FileEntry], bool] | None = None
    is_inner_archive: Callable[[FileEntry], bool] | None = None
    part_name: re.Pattern[str] | None = None
    contact_name: re.Pattern[str] | None = None
    explain_unreadable: Callable[[FileEntry], str | None] | None = None
    is_single_file: Callable[[FileEntry], bool] = lambda _: False
    is_owner_unmarked: bool = False


class ExportPlatform(Protocol):
    """What each module in `registry.PLATFORMS` defines at module level.

    Attributes:
        PLATFORM_NAME: The `platform` of its posts, such as "Reddit". Users pass it to `authors` to select one of
            several exports.
        FORMAT_NAME: The format in the read summary, such as "Reddit data request".
        EXPECTED_FILES: The files that hold posts, for the error about an unrecognised source.
        LAYOUT: How its files form an export.
    """

    PLATFORM_NAME: str
    FORMAT_NAME: str
    EXPECTED_FILES: str
    LAYOUT: ExportLayout

    def is_post_file(self, entry: FileEntry, is_standalone: bool) -> bool:
        """Return whether `entry` is one of this platform's files of posts or messages.

        This is called for every file of every source. An export's other files are private, so open a file in a
        directory or archive only if its name matches.

        Args:
            entry: The file.
            is_standalone: Whether the user gave this file itself as a source. It may then have any name.
        """

    def read_posts(
        self, entries: Sequence[FileEntry], subject: str, context: ReadContext
    ) -> Iterable[PostRecord | pl.DataFrame]:
        """Yield the posts and the private messages that the export's owner wrote. Equal times keep their order.

        The caller applies `include_messages`. Yield the posts before calling `context.select_senders`, so that no
        sender is needed for messages that are left out.

        Args:
            entries: The post files and the extra files of one export.
            subject: The subject id for every record.
            context: The read options, and the summary in which to count reposts and other skipped items.

        Yields:
            Records, or frames with `subject` and any other columns of `RECORD_SCHEMA`.

        Raises:
            InputError: A file is malformed.
        """
