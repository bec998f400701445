"""Finds the personal exports among a source's files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import PurePosixPath

from symptrace.exceptions import InputError, Parameter
from symptrace.readers.exports import reddit
from symptrace.readers.exports.platform import ExportLayout, ExportPlatform
from symptrace.readers.exports.registry import PLATFORMS
from symptrace.readers.files.archives import strip_archive_suffix
from symptrace.readers.files.entries import FileEntry
from symptrace.utils.formatting import format_truncated_list

type PostFile = tuple[ExportPlatform, FileEntry]


class SeveralExportsError(InputError):
    """A source holds several exports, which may belong to different people.

    Attributes:
        location: The source's name.
        labels: For each export, the value of `authors` that selects it.
    """

    def __init__(self, location: str, labels: list[str]) -> None:
        super().__init__(
            t"{location}: this holds several exports ({format_truncated_list(labels)}), which may be different "
            t"people's. Choose one by that name with {Parameter('authors')}, or give "
            t"{Parameter('subject_column', 'none')} if one person wrote them all."
        )
        self.location = location
        self.labels = labels


@dataclass
class PersonalExport:
    """One account's files from one platform.

    Attributes:
        platform: The module that reads the files.
        directory: The export's root. If the export is split, this is the path that its parts share.
        qualifier: See `ExportLayout.get_qualifier`.
        entries: The files that hold posts, followed by the extra files.
        subject: The subject id, which `assign_subject_ids` sets.
    """

    platform: ExportPlatform
    directory: PurePosixPath
    qualifier: str
    entries: list[FileEntry] = field(default_factory=list)
    subject: str = ""


def find_post_files(
    entries: Sequence[FileEntry], *, is_standalone: bool, is_single_participant: bool
) -> list[PostFile]:
    """Return the files among `entries` that hold a platform's posts.

    Args:
        entries: The files of one directory or archive, or a standalone file.
        is_standalone: Whether the source is a single file, which may have any name.
        is_single_participant: Whether all tables would be read as one participant's. Renamed Reddit files such as
            ann_posts.csv then count as exports too, so that different people's files are not merged.
    """
    post_files = []
    other_entries = []
    for entry in entries:
        if platform := next((item for item in PLATFORMS if item.is_post_file(entry, is_standalone)), None):
            post_files.append((platform, entry))
        else:
            other_entries.append(entry)
    if is_single_participant and not is_standalone:
        renamed_entries = list(filter(reddit.is_renamed_post_file, other_entries))
        if post_files or len(set(map(reddit.get_name_qualifier, renamed_entries))) > 1:
            post_files += [(reddit, entry) for entry in renamed_entries]
    return post_files


def find_renamed_files(entries: Sequence[FileEntry], post_files: Sequence[PostFile]) -> list[PostFile]:
    """Return the files outside the exports of `post_files` that `ExportLayout.is_renamed_file` accepts."""
    matched_entries = {entry for _, entry in post_files}
    candidates = exclude_private_entries(entries, post_files)
    return [
        (platform, entry)
        for platform in PLATFORMS
        if (is_renamed_file := platform.LAYOUT.is_renamed_file)
        for entry in candidates
        if entry not in matched_entries and is_renamed_file(entry)
    ]


def group_exports(
    post_files: Iterable[PostFile], entries: Sequence[FileEntry], include_messages: bool
) -> list[PersonalExport]:
    """Group `post_files` into exports, and add to each its extra files among `entries`."""
    exports: dict[tuple[ExportPlatform, PurePosixPath, str], PersonalExport] = {}
    for platform, entry in post_files:
        key = _get_export_key(platform, entry)
        exports.setdefault(key, PersonalExport(*key)).entries.append(entry)
    matched_entries = {entry for export in exports.values() for entry in export.entries}
    for platform in dict.fromkeys(export.platform for export in exports.values()):
        layout = platform.LAYOUT
        for is_extra_file in filter(None, (layout.is_extra_file, layout.is_message_file if include_messages else None)):
            for entry in filter(is_extra_file, entries):
                if entry not in matched_entries and (export := exports.get(_get_export_key(platform, entry))):
                    export.entries.append(entry)
    return list(exports.values())


def exclude_private_entries(entries: Sequence[FileEntry], post_files: Iterable[PostFile]) -> Sequence[FileEntry]:
    """Return the `entries` that lie in no account export of `post_files`, nor in another part of a split one."""
    roots = {
        (platform, platform.LAYOUT.find_root(entry))
        for platform, entry in post_files
        if not platform.LAYOUT.is_owner_unmarked and not platform.LAYOUT.is_single_file(entry)
    }
    if not roots:
        return entries
    prefixes = {str(root) for _, root in roots}
    if split_exports := {(platform, _merge_part_names(root, platform.LAYOUT)) for platform, root in roots} - roots:
        directories = {parent for entry in entries for parent in _iter_parent_paths(str(entry.path))}
        for path, platform in product(map(PurePosixPath, directories), {platform for platform, _ in split_exports}):
            shared_path = _merge_part_names(path, platform.LAYOUT)
            if shared_path != path and (platform, shared_path) in split_exports:
                prefixes.add(str(path))
    return [entry for entry in entries if prefixes.isdisjoint(_iter_parent_paths(str(entry.path)))]


def check_readable(entries: Sequence[FileEntry], post_files: Iterable[PostFile]) -> None:
    """Raise `InputError` if a file outside the exports of `post_files` belongs to an export that cannot be read."""
    candidates = exclude_private_entries(entries, post_files)
    for platform in PLATFORMS:
        if explain_unreadable := platform.LAYOUT.explain_unreadable:
            for entry in candidates:
                if explanation := explain_unreadable(entry):
                    raise InputError(f"{entry.location}: {explanation}")


def is_inner_archive(entry: FileEntry) -> bool:
    """Return whether a platform puts its posts in the archive `entry`."""
    return any(accepts(entry) for platform in PLATFORMS if (accepts := platform.LAYOUT.is_inner_archive))


def find_shared_path(path: PurePosixPath) -> PurePosixPath | None:
    """Return the path that `path` shares with the other parts of a split export, or None if it names no part."""
    shared_paths = (_merge_part_names(path, platform.LAYOUT) for platform in PLATFORMS)
    return next((shared_path for shared_path in shared_paths if shared_path != path), None)


def _get_export_key(platform: ExportPlatform, entry: FileEntry) -> tuple[ExportPlatform, PurePosixPath, str]:
    layout = platform.LAYOUT
    return platform, _merge_part_names(layout.find_root(entry), layout), layout.get_qualifier(entry)


def _merge_part_names(path: PurePosixPath, layout: ExportLayout) -> PurePosixPath:
    """Replace the part names at the end of `path` with their group 1. An archive may repeat its name inside."""
    shared_name = ""
    while path.name and layout.part_name and (match := layout.part_name.fullmatch(strip_archive_suffix(path.name))):
        path = path.parent
        shared_name = match[1]
    return path / shared_name


def _iter_parent_paths(path: str) -> Iterable[str]:
    """Yield the ancestors of the absolute `path`, ten times as fast as `PurePosixPath.parents`."""
    while path:
        path = path.rpartition("/")[0]
        yield path or "/"
