"""Reads a collection of eRisk's subject XML files as record batches."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import polars as pl

from symptrace.corpus.corpus import CHUNK_COUNT
from symptrace.exceptions import InputError
from symptrace.readers.context import ReadContext
from symptrace.readers.erisk.collection import (
    SubjectIdDisambiguator,
    get_directory_label,
    parse_chunk_number,
    parse_subject_from_filename,
)
from symptrace.readers.erisk.subject_xml import parse_subjects
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.tables.table import BATCH_BYTES
from symptrace.utils.concurrency import prefetch_map
from symptrace.utils.formatting import format_truncated_list, pluralize
from symptrace.utils.progress import ProgressCounter

_FILE_METADATA_SCHEMA = {"subject": pl.String, "chunk": pl.Int8, "label": pl.String, "is_new": pl.Boolean}


class _LoadedFile(NamedTuple):
    entry: FileEntry
    data: bytes


class _FileIdentity(NamedTuple):
    location: str
    checksum: int


type _FilesByChunk = dict[int | None, _FileIdentity]
"""One subject's files. The key None stands for a file with the complete history."""


def read_xml_batches(
    entries: Sequence[FileEntry], disambiguator: SubjectIdDisambiguator, context: ReadContext, advance: ProgressCounter
) -> Iterator[pl.DataFrame]:
    """Yield the record batches of subject XML files, and record the labels that their directories encode.

    Raises:
        InputError: A file is malformed, or two different files hold the same part of a history.
    """
    files_by_subject: defaultdict[str, _FilesByChunk] = defaultdict(dict)
    parse_files = partial(_parse_file_batch, context)
    for files, (declared_ids, writings) in prefetch_map(parse_files, _load_file_batches(entries)):
        metadata_rows = []
        for (entry, data), declared_id in zip(files, declared_ids, strict=True):
            source_id = declared_id or parse_subject_from_filename(entry)
            chunk = parse_chunk_number(entry, source_id)
            subject = disambiguator.get_subject_id(source_id, entry)
            identity = _FileIdentity(entry.location, zlib.crc32(data))
            is_new = _register_file(files_by_subject[subject], chunk, identity, subject)
            if not is_new:
                context.summary.record_skipped("copies of a file")
            metadata_rows.append((subject, chunk, get_directory_label(entry), is_new))
        metadata = pl.DataFrame(metadata_rows, _FILE_METADATA_SCHEMA, orient="row")
        context.add_label_records(metadata["subject"], metadata["label"])
        yield from _build_record_batches(writings, metadata, files[0].entry.location, context)
        advance(sum(file.entry.size for file in files))

    incomplete_ids = [
        subject for subject, chunks in files_by_subject.items() if None not in chunks and len(chunks) < CHUNK_COUNT
    ]
    if incomplete_ids:
        context.summary.add_warning(
            f"{pluralize(len(incomplete_ids), 'subject')} with fewer than ten chunk files "
            f"({format_truncated_list(sorted(incomplete_ids), 3)}). "
            "Their chunk delays count only the writings that are here."
        )


def _load_file_batches(entries: Sequence[FileEntry]) -> Iterator[list[_LoadedFile]]:
    """Yield the contents of `entries` in batches of about `BATCH_BYTES`."""
    files = []
    byte_count = 0
    for entry in entries:
        data = entry.read()
        files.append(_LoadedFile(entry, data))
        byte_count += len(data)
        if byte_count > BATCH_BYTES:
            yield files
            files = []
            byte_count = 0
    if files:
        yield files


def _parse_file_batch(context: ReadContext, files: list[_LoadedFile]) -> tuple[list[str], pl.DataFrame]:
    return parse_subjects(
        [file.data for file in files], [file.entry.location for file in files], context.source_timezone
    )


def _register_file(files: _FilesByChunk, chunk: int | None, identity: _FileIdentity, subject: str) -> bool:
    """Add a file to the subject's `files` and return True, or return False if it is a copy of one of them."""
    if chunk in files and files[chunk].checksum == identity.checksum:
        return False
    mixes_chunks_with_history = bool(files) and (chunk is None or None in files)
    if chunk in files or mixes_chunks_with_history:
        other_file = files.get(chunk) or next(iter(files.values()))
        raise InputError(
            f"{identity.location}: the history of {subject} is also in {other_file.location}. "
            "Read only one of them, or change one's <ID>."
        )
    files[chunk] = identity
    return True


def _build_record_batches(
    writings: pl.DataFrame, metadata: pl.DataFrame, location: str, context: ReadContext
) -> Iterator[pl.DataFrame]:
    """Yield the records of `writings`, whose `file` column indexes `metadata`, and of the subjects with none."""
    writings = _sort_oldest_first(writings.hstack(metadata[writings["file"]]).filter("is_new"))
    kind = pl.when(pl.col("title") == "").then(pl.lit("comment")).otherwise(pl.lit("post"))
    yield context.build_record_batch(writings.with_columns(kind=kind), location, empty_is_round=True)

    has_writings = pl.int_range(pl.len()).is_in(writings["file"].unique().to_list())
    empty_files = metadata.filter(~has_writings)
    if empty_files.height:
        yield context.build_record_batch(empty_files.select("subject", use=pl.lit("subject")), location)


def _sort_oldest_first(writings: pl.DataFrame) -> pl.DataFrame:
    """Reverse each file that is ordered newest first. A sort by time would misorder writings with equal times."""
    first_time = pl.col("time").drop_nulls().first().over("file")
    last_time = pl.col("time").drop_nulls().last().over("file")
    is_descending = (first_time > last_time) | ((first_time == last_time) & pl.col("chunk").is_not_null())
    row_index = pl.int_range(pl.len())
    position = pl.when(is_descending).then(-row_index).otherwise(row_index)
    return writings[writings.select(pl.arg_sort_by("file", position)).to_series()]
