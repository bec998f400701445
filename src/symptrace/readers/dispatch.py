"""Passes each source to its reader. `FORMAT_READERS` is the table of file formats."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from symptrace.corpus.corpus import Corpus
from symptrace.exceptions import InputError
from symptrace.readers.classification import FileGroup, SourceClassifier
from symptrace.readers.context import ReadContext
from symptrace.readers.erisk import subject_files, subject_xml, threads, trec
from symptrace.readers.erisk.collection import SubjectIdDisambiguator
from symptrace.readers.exports import reddit_dumps
from symptrace.readers.exports.reading import read_export_batch
from symptrace.readers.files.archives import ArchiveCache
from symptrace.readers.files.decoding import read_ascii_head
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.formats import FileFormat, FileProbe
from symptrace.readers.labels import read_label_file
from symptrace.readers.table_files import TableFileReader
from symptrace.readers.table_posts import read_table_posts, score_post_header
from symptrace.readers.tables.dispatch import TableSource, open_table
from symptrace.readers.tables.truncation import warn_if_truncated
from symptrace.utils.formatting import format_truncated_list
from symptrace.utils.progress import ProgressCounter, track_progress

type RecordStream = Iterable[pl.DataFrame]
"""The record batches of one frame, export, table or collection, which duplicate detection treats as one file."""
type FileReader = Callable[[FileEntry, ReadContext], RecordStream]
type GroupReader = Callable[[Sequence[FileGroup], ReadJob], Iterable[RecordStream]]

_STREAM_INDEX_SHIFT = 32
_XML_HEAD_BYTES = 512


@dataclass(frozen=True)
class ReadJob:
    """What a `GroupReader` needs besides its files. `advance` takes the number of input bytes just read."""

    context: ReadContext
    disambiguator: SubjectIdDisambiguator
    table_reader: TableFileReader
    advance: ProgressCounter


class FormatReader(NamedTuple):
    """A row of `FORMAT_READERS`."""

    file_format: FileFormat
    predicate: Callable[[FileProbe], bool]
    reader: GroupReader


def _is_erisk_xml(probe: FileProbe) -> bool:
    if probe.entry.suffix != ".xml":
        return False
    return probe.is_standalone or subject_xml.is_subject_xml(read_ascii_head(probe.entry, _XML_HEAD_BYTES))


def _is_erisk_threads(probe: FileProbe) -> bool:
    return threads.is_thread_json(probe.json_head)


def _is_empty_json_array(probe: FileProbe) -> bool:
    return not probe.is_standalone and re.fullmatch(r"\[\s*\]\s*", probe.json_head) is not None


def _is_erisk_sentences(probe: FileProbe) -> bool:
    return probe.entry.suffix == ".trec"


def _is_reddit_dump(probe: FileProbe) -> bool:
    return probe.options.subject_column is None and reddit_dumps.is_reddit_dump(probe.json_head)


def _is_label_file(probe: FileProbe) -> bool:
    return probe.table_format is FileFormat.LABELS


def _is_table(probe: FileProbe) -> bool:
    return probe.table_format is FileFormat.TABLE


def _is_table_without_subject(probe: FileProbe) -> bool:
    return probe.table_format is FileFormat.TABLE_WITHOUT_SUBJECT


def _read_erisk_xml(groups: Sequence[FileGroup], job: ReadJob) -> Iterator[RecordStream]:
    job.context.summary.record_format(FileFormat.ERISK_XML)
    yield subject_files.read_xml_batches(_list_entries(groups), job.disambiguator, job.context, job.advance)


def _read_erisk_threads(groups: Sequence[FileGroup], job: ReadJob) -> Iterator[RecordStream]:
    job.context.summary.record_format(FileFormat.ERISK_THREADS)
    yield threads.read_thread_batches(_list_entries(groups), job.disambiguator, job.context, job.advance)


def _read_erisk_sentences(groups: Sequence[FileGroup], job: ReadJob) -> Iterator[RecordStream]:
    job.context.summary.record_format(FileFormat.ERISK_SENTENCES)
    entries = _list_entries(groups)
    post_frames = map(trec.convert_sentences_to_posts, trec.read_trec_frames(entries))
    yield (job.context.build_record_batch(posts, entries[0].location) for posts in post_frames)


def _read_each_file(read_file: FileReader, groups: Sequence[FileGroup], job: ReadJob) -> Iterator[RecordStream]:
    """Read a format whose files are independent of each other, with one call of `read_file` for each."""
    for group in groups:
        job.context.summary.record_format(group.file_format)
        for entry in group.entries:
            yield read_file(entry, job.context)
            job.advance(entry.size)


def _read_label_files(groups: Sequence[FileGroup], job: ReadJob) -> list[RecordStream]:
    """Add the labels to the context, unless `options.labels` replaces them. Label files have no records."""
    context = job.context
    if context.options.labels is None:
        for entry in _list_entries(groups):
            label_records = read_label_file(entry, context.options).drop_nulls()
            subject_ids = [job.disambiguator.get_subject_id(subject, entry) for subject in label_records["subject"]]
            context.add_label_records(pl.Series(subject_ids, dtype=pl.String), label_records["value"])
            context.summary.add_note(f"Labels are from {entry.location}.")
    return []


def _read_tables(groups: Sequence[FileGroup], job: ReadJob) -> Iterator[RecordStream]:
    for group in groups:
        is_named_by_file = group.file_format is FileFormat.TABLE_WITHOUT_SUBJECT
        yield from job.table_reader.read_batches(group.entries, job.advance, is_named_by_file)


FORMAT_READERS = (
    FormatReader(FileFormat.ERISK_XML, _is_erisk_xml, _read_erisk_xml),
    FormatReader(FileFormat.ERISK_THREADS, _is_erisk_threads, _read_erisk_threads),
    FormatReader(FileFormat.EMPTY_JSON_ARRAY, _is_empty_json_array, _read_erisk_threads),
    FormatReader(FileFormat.ERISK_SENTENCES, _is_erisk_sentences, _read_erisk_sentences),
    FormatReader(FileFormat.REDDIT_DUMP, _is_reddit_dump, partial(_read_each_file, reddit_dumps.read_dump_batches)),
    # The rows below accept almost any delimited or JSON file, so more specific formats go above them.
    FormatReader(FileFormat.LABELS, _is_label_file, _read_label_files),
    FormatReader(FileFormat.TABLE, _is_table, _read_tables),
    FormatReader(FileFormat.TABLE_WITHOUT_SUBJECT, _is_table_without_subject, _read_tables),
)
"""A file has the format of the first row whose predicate is true.

Each reader is called once, in row order, with the file groups of all its formats in the order of the sources. Personal
exports are found before this table is consulted; see `exports.registry.PLATFORMS`.
"""


def read_record_batches(sources: Sequence[TableSource | Corpus], context: ReadContext) -> Iterator[pl.DataFrame]:
    """Yield the records of all `sources` as frames in `RECORD_SCHEMA`, in no particular order.

    Raises:
        InputError: A source is unrecognised, malformed or too large.
    """
    try:
        with closing(ArchiveCache()) as archives:
            for stream_index, stream in enumerate(_iter_record_streams(sources, context, archives)):
                unique_file_id = pl.col("file") + (stream_index << _STREAM_INDEX_SHIFT)
                for record_batch in stream:
                    yield record_batch.with_columns(unique_file_id)
    except MemoryError:
        raise InputError(
            f"{format_truncated_list(context.summary.sources, 3)}: there is not enough memory to read this. "
            "Save it as CSV or JSON Lines, which are read in batches."
        ) from None


def _iter_record_streams(
    sources: Sequence[TableSource | Corpus], context: ReadContext, archives: ArchiveCache
) -> Iterator[RecordStream]:
    """Read in-memory sources at once, and files after all sources have been classified."""
    classifier = SourceClassifier(context, archives, _detect_format)
    file_sources: list[Path | FileEntry] = []
    for source in sources:
        if isinstance(source, Corpus):
            yield _read_corpus_records(source, context)
        elif isinstance(source, FileEntry):
            file_sources.append(source)
        elif isinstance(source, str | os.PathLike):
            file_sources.append(Path(source))
        else:
            context.summary.sources.append("a frame")
            yield read_table_posts(open_table(source, partial(score_post_header, context.options)), context)
    classifier.add_sources(file_sources)
    yield from _read_classified_files(classifier, context)


def _detect_format(probe: FileProbe) -> FileFormat | None:
    return next((row.file_format for row in FORMAT_READERS if row.predicate(probe)), None)


def _read_classified_files(classifier: SourceClassifier, context: ReadContext) -> Iterator[RecordStream]:
    subject_entries = classifier.list_entries(FileFormat.ERISK_XML) + classifier.list_entries(FileFormat.ERISK_THREADS)
    disambiguator = SubjectIdDisambiguator(subject_entries, context.summary)
    export_entries = [entry for export in classifier.exports for entry in export.entries]
    table_entries = classifier.list_entries(FileFormat.TABLE, FileFormat.TABLE_WITHOUT_SUBJECT)
    warn_if_truncated(export_entries, context.summary, is_export=True)
    warn_if_truncated(table_entries, context.summary, is_export=False)

    total_bytes = sum(entry.size for entry in _list_entries(classifier.groups))
    with track_progress("Reading", total_bytes) as advance:
        for export in classifier.exports:
            yield [read_export_batch(export, context)]
        job = ReadJob(context, disambiguator, classifier.table_reader, advance)
        reader_by_format = {row.file_format: row.reader for row in FORMAT_READERS}
        for reader in dict.fromkeys(reader_by_format.values()):
            if groups := [group for group in classifier.groups if reader_by_format[group.file_format] is reader]:
                yield from reader(groups, job)


def _list_entries(groups: Sequence[FileGroup]) -> list[FileEntry]:
    return [entry for group in groups for entry in group.entries]


def _read_corpus_records(corpus: Corpus, context: ReadContext) -> Iterator[pl.DataFrame]:
    """Yield the posts of `corpus`, and a record for each subject that preserves its round count."""
    context.summary.sources.append("a corpus")
    context.summary.record_format("already read")
    context.add_label_records(corpus.subjects["subject"], corpus.subjects["label"].cast(pl.String))
    yield context.build_record_batch(corpus.posts, "the corpus", empty_is_round=True)
    use = pl.when(pl.col("rounds") > 0).then(pl.lit("round")).otherwise(pl.lit("subject"))
    yield context.build_record_batch(corpus.subjects.select("subject", round="rounds", use=use), "the corpus")
