"""Lists the files of each source, and groups them into personal exports and files of one format."""

from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from symptrace.exceptions import InputError
from symptrace.readers.context import ReadContext
from symptrace.readers.exports import personal, whatsapp
from symptrace.readers.exports.personal import PersonalExport, PostFile
from symptrace.readers.exports.platform import ExportPlatform
from symptrace.readers.exports.registry import PLATFORMS
from symptrace.readers.exports.subject_ids import assign_subject_ids
from symptrace.readers.files.archives import ArchiveCache, is_archive
from symptrace.readers.files.entries import FileEntry, to_absolute_path
from symptrace.readers.formats import FileFormat, FileProbe
from symptrace.readers.table_files import TableFileReader
from symptrace.readers.tables.table import TABLE_SUFFIXES
from symptrace.utils.formatting import format_truncated_list

_EXPECTED_CONTENTS = (
    "a table of posts with a subject and a text column",
    "eRisk's XML, conversations or .trec files",
    *(f"{platform.EXPECTED_FILES} from {platform.PLATFORM_NAME}" for platform in PLATFORMS),
    "or a Reddit dump",
)
_DATA_SUFFIXES = {*TABLE_SUFFIXES, ".xml", ".xls", ".ods", ".sav", ".zip"} - {".txt"}
"""An unread file with one of these suffixes causes a warning instead of a note."""
_DOCUMENT_SUFFIXES = {".txt", ".md", ".pdf", ".docx", ".rtf", ".png", ".jpg"}
_SYSTEM_FILE_NAMES = {"desktop.ini", "thumbs.db"}
_COLLECTION_FORMATS = {FileFormat.ERISK_XML, FileFormat.ERISK_THREADS, FileFormat.ERISK_SENTENCES}
_MAX_ARCHIVE_DEPTH = 2
"""The levels of archives that are opened within a source."""

type FormatDetector = Callable[[FileProbe], FileFormat | None]


class FileGroup(NamedTuple):
    """The files of one format in one source."""

    file_format: FileFormat
    entries: list[FileEntry]


class SourceClassifier:
    """Collects the personal exports and file groups of a sequence of sources.

    Attributes:
        exports: The personal exports, with their subject ids.
        groups: The other readable files, in the order of the sources.
        table_reader: The table reader, which keeps the headers that classification has read.
    """

    def __init__(self, context: ReadContext, archives: ArchiveCache, detect_format: FormatDetector) -> None:
        self.exports: list[PersonalExport] = []
        self.groups: list[FileGroup] = []
        self.table_reader = TableFileReader(context)
        self._context = context
        self._archives = archives
        self._detect_format = detect_format
        self._seen_paths: set[PurePosixPath] = set()
        self._unmarked_exports: dict[tuple[ExportPlatform, str], PersonalExport] = {}

    def list_entries(self, *file_formats: FileFormat) -> list[FileEntry]:
        """Return the files that have any of `file_formats`, in the order of the sources."""
        return [entry for group in self.groups if group.file_format in file_formats for entry in group.entries]

    def add_sources(self, sources: Sequence[Path | FileEntry]) -> None:
        """Classify the files of each file, directory or archive, and record the unread ones in the summary.

        Raises:
            InputError: A source has no readable file.
        """
        parts_by_key: dict[object, list[Path | FileEntry]] = {}
        for index, source in enumerate(sources):
            shared_path = None if _is_standalone(source) else personal.find_shared_path(_get_path(source))
            parts_by_key.setdefault(shared_path or index, []).append(source)
        for parts in parts_by_key.values():
            self._add_source(parts)

    def _add_source(self, parts: Sequence[Path | FileEntry]) -> None:
        """Classify one source, or the sources over which one export is split."""
        summary = self._context.summary
        locations = [part.location if isinstance(part, FileEntry) else str(part) for part in parts]
        summary.sources += locations
        location = locations[0]
        path = _get_path(parts[0])
        is_directory = isinstance(parts[0], Path) and parts[0].is_dir()
        is_standalone = _is_standalone(parts[0])

        all_entries = [entry for part in parts for entry in self._archives.list_entries(part)]
        entries = [entry for entry in all_entries if entry.path not in self._seen_paths]
        self._seen_paths.update(entry.path for entry in entries)
        summary.record_skipped("files that were given twice", len(all_entries) - len(entries))
        if all_entries and not entries:
            return

        entries, post_files = self._expand_archives(entries, is_standalone)
        post_files += personal.find_renamed_files(entries, post_files)
        personal.check_readable(entries, post_files)
        exports = personal.group_exports(post_files, entries, bool(self._context.options.include_messages))
        if exports := assign_subject_ids(exports, path, is_directory, self._context):
            # Every other file next to a personal export is private, whatever its format.
            unread_entries = _list_unread_entries(entries, exports)
            self._report_unopened_sources(unread_entries, exports)
            self._add_exports(exports)
            summary.record_skipped(
                "other files, never opened (messages, contacts, media and so on)", len(unread_entries)
            )
            return

        groups = self._group_by_format(entries, is_standalone)
        if not any(is_standalone or group.file_format is not FileFormat.LABELS for group in groups):
            raise _build_unrecognised_source_error(location, path, entries)
        self.groups += groups
        self._report_unread_entries(_list_unread_entries(entries, groups))

    def _expand_archives(
        self, entries: list[FileEntry], is_standalone: bool, depth: int = 0
    ) -> tuple[list[FileEntry], list[PostFile]]:
        """Return `entries` with each archive replaced by its members, and the platforms' post files among them.

        An archive inside a personal export, or inside an archive that holds other data too, is opened only if a
        platform names it.
        """
        options = self._context.options
        is_single_participant = options.participant is not None and options.subject_column is None
        post_files = personal.find_post_files(
            entries, is_standalone=is_standalone, is_single_participant=is_single_participant
        )
        archives = [entry for entry in entries if is_archive(entry.path.name)]
        if not archives or depth == _MAX_ARCHIVE_DEPTH:
            return entries, post_files
        opened_archives = set(filter(personal.is_inner_archive, archives))
        if not entries[0].archive or not (post_files or _has_other_data(entries)):
            opened_archives.update(personal.exclude_private_entries(archives, post_files))
        expanded_entries = []
        for entry in entries:
            if entry in opened_archives:
                members, member_files = self._expand_archives(self._archives.list_entries(entry), False, depth + 1)
                expanded_entries += members
                post_files += member_files
            else:
                expanded_entries.append(entry)
        return expanded_entries, post_files

    def _add_exports(self, exports: list[PersonalExport]) -> None:
        """Append `exports`, merging those of one subject and platform in which `sender` identifies the owner."""
        for export in exports:
            first_export = export
            if export.platform.LAYOUT.is_owner_unmarked:
                first_export = self._unmarked_exports.setdefault((export.platform, export.subject), export)
            if first_export is export:
                self.exports.append(export)
            else:
                first_export.entries += export.entries

    def _group_by_format(self, entries: Sequence[FileEntry], is_standalone: bool) -> list[FileGroup]:
        """Group one source's files, without those that the other files show to be auxiliary."""
        entries_by_format: dict[FileFormat, list[FileEntry]] = {}
        for entry in entries:
            probe = FileProbe(entry, is_standalone, self._context.options, self.table_reader)
            if file_format := self._detect_format(probe):
                entries_by_format.setdefault(file_format, []).append(entry)

        # Among conversations, an empty array is a subject with no threads.
        empty_arrays = entries_by_format.pop(FileFormat.EMPTY_JSON_ARRAY, [])
        if FileFormat.ERISK_THREADS in entries_by_format:
            entries_by_format[FileFormat.ERISK_THREADS] += empty_arrays
        # The tables in an eRisk collection are metadata.
        if entries_by_format.keys() & _COLLECTION_FORMATS:
            entries_by_format.pop(FileFormat.TABLE, None)
            entries_by_format.pop(FileFormat.TABLE_WITHOUT_SUBJECT, None)
        # A table with no subject column is probably a codebook if it is next to posts, or the only one of many files.
        has_other_posts = bool(entries_by_format.keys() - {FileFormat.LABELS, FileFormat.TABLE_WITHOUT_SUBJECT})
        subjectless_count = len(entries_by_format.get(FileFormat.TABLE_WITHOUT_SUBJECT, []))
        if has_other_posts or (subjectless_count == 1 and len(entries) > 1):
            entries_by_format.pop(FileFormat.TABLE_WITHOUT_SUBJECT, None)
        return [FileGroup(file_format, files) for file_format, files in entries_by_format.items()]

    def _report_unopened_sources(self, entries: list[FileEntry], exports: list[PersonalExport]) -> None:
        """Warn of the unread archives next to an export's post files, and of such chats if `sender` is set."""
        directories = {entry.path.parent for export in exports for entry in export.entries}
        candidates = [entry for entry in entries if entry.path.parent in directories]
        sources = [entry for entry in candidates if is_archive(entry.path.name)]
        if self._context.options.sender:
            sources += [entry for entry in candidates if whatsapp.is_renamed_file(entry)]
        if sources:
            self._context.summary.add_warning(
                f"{format_truncated_list((entry.location for entry in sources), 3)}: not read, because a file next "
                "to an export may be an attachment. If it is the participant's, give it as a source of its own."
            )

    def _report_unread_entries(self, entries: list[FileEntry]) -> None:
        if not entries:
            return
        summary = self._context.summary
        summary.record_skipped("files with no posts that can be read", len(entries))
        message = f"Not read: {format_truncated_list(entry.path.name for entry in entries)}."
        if any(entry.suffix in _DATA_SUFFIXES for entry in entries):
            summary.add_warning(message)
        else:
            summary.add_note(message)


def _get_path(source: Path | FileEntry) -> PurePosixPath:
    return source.path if isinstance(source, FileEntry) else to_absolute_path(source)


def _is_standalone(source: Path | FileEntry) -> bool:
    return not (isinstance(source, Path) and source.is_dir()) and not is_archive(_get_path(source).name)


def _has_other_data(entries: Sequence[FileEntry]) -> bool:
    """Return whether `entries` has anything but archives and documents, such as a note or a consent form."""
    others = [entry for entry in entries if not is_archive(entry.path.name)]
    is_document = (entry.suffix in _DOCUMENT_SUFFIXES or entry.name in _SYSTEM_FILE_NAMES for entry in others)
    return not all(is_document) or bool(personal.find_renamed_files(others, []))


def _list_unread_entries(entries: list[FileEntry], groups: Sequence[FileGroup | PersonalExport]) -> list[FileEntry]:
    read_entries = {entry for group in groups for entry in group.entries}
    return [entry for entry in entries if entry not in read_entries]


def _build_unrecognised_source_error(location: str, path: PurePosixPath, entries: list[FileEntry]) -> InputError:
    relative_names = (entry.location.removeprefix(location).lstrip("/\\") or path.name for entry in entries)
    contents = format_truncated_list(relative_names) or "no files"
    return InputError(
        f"{location}: found {contents}, but expected {', '.join(_EXPECTED_CONTENTS)}. "
        "Check that this is the right source."
    )
