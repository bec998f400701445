"""Assigns subject ids to personal exports, without ever merging different people's exports."""

from collections import Counter, defaultdict
from pathlib import PurePosixPath
from posixpath import commonpath

from symptrace.exceptions import InputError, Parameter
from symptrace.readers.context import ReadContext
from symptrace.readers.exports.personal import PersonalExport, SeveralExportsError
from symptrace.readers.files.archives import strip_archive_suffix


def assign_subject_ids(
    exports: list[PersonalExport], source_path: PurePosixPath, is_directory: bool, context: ReadContext
) -> list[PersonalExport]:
    """Set the `subject` of each export of one source, and return the exports to read.

    The id is `options.participant` or else the name of the export's origin: the source or, in a directory of several
    exports, the export's subdirectory or archive. Names inside an archive are often the person's handle, so they are
    used only if `options.authors` selects by them.

    Raises:
        InputError: Exports from two origins would get the same id.
        SeveralExportsError: Exports that would share an id may belong to different people.
    """
    if not exports:
        return []
    options = context.options
    directories = {export.directory for export in exports}
    common_directory = PurePosixPath(commonpath(list(directories)))
    exports_by_subject: defaultdict[str, list[PersonalExport]] = defaultdict(list)
    subjects_without_subdirectory = set()
    for export in exports:
        archive_path = export.entries[0].archive
        if archive_path and not export.directory.is_relative_to(archive_path):  # the archive is one part of several
            archive_path = None if archive_path.is_relative_to(export.directory) else export.directory
        origin = archive_path or source_path
        if is_directory and not archive_path and len(directories) > 1:
            origin = common_directory.joinpath(*export.directory.relative_to(common_directory).parts[:1])
        if options.participant:
            export.subject = options.participant.strip()
        else:
            export.subject = _register_origin(export, origin, context)
        exports_by_subject[export.subject].append(export)
        if origin in (source_path, common_directory, archive_path):
            subjects_without_subdirectory.add(export.subject)

    if (options.subject_column or "").lower() == "none":
        return exports
    for subject, subject_exports in exports_by_subject.items():
        platforms = {export.platform for export in subject_exports}
        if len(platforms) == 1 and subject_exports[0].platform.LAYOUT.is_owner_unmarked:
            continue
        # In a directory of people, one person's subdirectory may hold an export from each platform.
        has_distinct_platforms = len(platforms) == len(subject_exports)
        is_one_person = has_distinct_platforms and subject not in subjects_without_subdirectory
        if len(subject_exports) > 1 and (options.participant or not is_one_person):
            _select_exports(subject_exports, source_path, context)
    return [export for export in exports if export.subject]


def _register_origin(export: PersonalExport, origin: PurePosixPath, context: ReadContext) -> str:
    """Return the subject id that `origin` gives `export`, after checking that no other origin has given it."""
    first_entry = export.entries[0]
    subject = first_entry.stem if origin == first_entry.path else strip_archive_suffix(origin.name)
    contact_name = export.platform.LAYOUT.contact_name
    if context.options.sender and contact_name and contact_name.fullmatch(subject):
        return context.options.sender[0]
    registered_origin = context.export_origins.setdefault(subject, str(origin))
    if registered_origin != str(origin):
        raise InputError(
            t"{origin}: this export and {registered_origin} would both be the subject {subject!r}. "
            t"Rename one, or give {Parameter('participant')} if they are the same person's."
        )
    return subject


def _select_exports(exports: list[PersonalExport], source_path: PurePosixPath, context: ReadContext) -> None:
    """Set `subject` to the name in `authors` that matches each export's label, or to "" if there is none."""
    labels = _build_export_labels(exports)
    authors = context.authors or {}
    subjects = [authors.get(label.lower(), "") for label in labels]
    if not any(subjects):
        raise SeveralExportsError(source_path.name, labels)
    for export, subject in zip(exports, subjects, strict=True):
        export.subject = subject
    context.summary.record_skipped("exports that were not selected", subjects.count(""))


def _build_export_labels(exports: list[PersonalExport]) -> list[str]:
    """Return each export's shortest unique path prefix or, if it has none, its path and platform."""
    common_directory = commonpath([export.directory for export in exports])
    paths = [export.directory.relative_to(common_directory).parts for export in exports]
    prefix_counts = Counter(prefix for path in paths for prefix in _list_prefixes(path))
    labels = []
    for export, path in zip(exports, paths, strict=True):
        unique_prefixes = (prefix for prefix in _list_prefixes(path) if prefix_counts[prefix] == 1)
        components = next(unique_prefixes, (*path, f"{export.platform.PLATFORM_NAME} {export.qualifier}"))
        label = "/".join(map(strip_archive_suffix, components))
        labels.append(label.replace(",", "").strip())  # a comma would separate two names in `authors`
    return labels


def _list_prefixes(path: tuple[str, ...]) -> list[tuple[str, ...]]:
    return [path[:length] for length in range(1, len(path) + 1)]
