"""The entry points of the package: read any sources as one `Corpus` or as `CorpusBatches`."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TypeGuard

import polars as pl

from symptrace.corpus.batches import CorpusBatches
from symptrace.corpus.chat import add_preceding_text
from symptrace.corpus.corpus import Corpus
from symptrace.corpus.diagnoses import DIAGNOSIS_SKIP_REASON, detect_stated_diagnoses, drop_posts
from symptrace.corpus.options import ReadOptions
from symptrace.corpus.summary import ReadSummary
from symptrace.exceptions import InputError
from symptrace.readers import checks
from symptrace.readers.context import RECORD_SCHEMA, ReadContext
from symptrace.readers.dispatch import read_record_batches
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.histories import build_histories
from symptrace.readers.labels import read_labels, resolve_labels
from symptrace.readers.sorting import SubjectSorter, sort_by_subject
from symptrace.readers.table_posts import read_table_posts
from symptrace.readers.tables.dispatch import TableSource, is_frame, open_table
from symptrace.readers.tables.json_tables import create_records_table

type Source = TableSource | Corpus
type Sources = Source | Sequence[Source]

_DUPLICATE_SKIP_REASON = "repeats or other versions of a post (same id and time)"


def normalize_sources(sources: Sources) -> list[Source]:
    """Return one source, or an iterable of sources, as a list.

    Raises:
        InputError: `sources` is empty, or contains something that is not a source.
    """
    if _is_source(sources):
        return [sources]
    items = list(sources) if isinstance(sources, Iterable) and not isinstance(sources, dict) else []
    if not items or not all(map(_is_source, items)):
        raise InputError(
            "A source is the path of a file, directory or archive, or a Polars or pandas frame. Give one or more."
        )
    return items


def read_corpus(sources: Sources, options: ReadOptions | None = None) -> Corpus:
    """Read `sources` into memory as one corpus. See `open_corpus`."""
    with open_corpus(sources, options) as batches:
        return Corpus(pl.concat([batch.posts for batch in batches]), batches.subjects)


@contextmanager
def open_corpus(sources: Sources, options: ReadOptions | None = None) -> Iterator[CorpusBatches]:
    """Read and validate all of `sources`, log the summary, and yield the corpus in batches.

    Records that do not fit in memory are spilled to a temporary file, which is deleted on exit.

    Raises:
        InputError: A source or the labels are invalid, or there are no posts. It is raised before any batch is yielded.
    """
    context = ReadContext(options or ReadOptions())
    if context.options.labels is not None:
        context.labels = read_labels(context.options.labels, context.options)
    with closing(SubjectSorter()) as sorter:
        for record_batch in read_record_batches(normalize_sources(sources), context):
            sorter.add_batch(record_batch)
        batches = _build_batches(sorter, context)
        context.summary.log_summary()
        yield batches


def read_round(posts: object, options: ReadOptions | None = None) -> Corpus:
    """Read one round of a live stream, which may be empty, without labels and without logging a summary.

    Args:
        posts: A Polars or pandas frame, or an iterable of dicts.
        options: The read options.
    """
    context = ReadContext(options or ReadOptions())
    if is_frame(posts):
        table = open_table(posts, len)
        has_rows = isinstance(posts, pl.LazyFrame) or len(posts) > 0
    else:
        table = create_records_table(_convert_keys_to_strings(posts))
        has_rows = True
    if has_rows and table.column_names:
        records = pl.concat(read_table_posts(table, context))
    else:
        records = pl.DataFrame(schema=RECORD_SCHEMA)
    corpus, _ = _build_unlabelled_corpus(sort_by_subject(records), context.options, context.summary)
    return Corpus(corpus.posts, corpus.subjects.with_columns(label=pl.lit(None, pl.Int8)))


def _is_source(value: object) -> TypeGuard[Source]:
    return isinstance(value, str | os.PathLike | FileEntry | Corpus) or is_frame(value)


def _convert_keys_to_strings(posts: object) -> list[object]:
    items = posts if isinstance(posts, Iterable) else [posts]
    return [{str(key): value for key, value in item.items()} if isinstance(item, dict) else item for item in items]


def _build_batches(sorter: SubjectSorter, context: ReadContext) -> CorpusBatches:
    """Scan the sorted records once, to build the subjects and complete `context.summary`."""
    options = context.options
    summary = context.summary
    subject_ranges = sorter.plan_batches()
    post_frames = []
    subject_frames = []
    dropped_frames = []
    undated_count = 0
    for subject_range in subject_ranges:
        # Spilled posts are built again on demand, so this scan needs neither their texts nor their order.
        records = sorter.read_subject_range(subject_range, needs_text=bool(options.drop_diagnoses))
        batch, dropped_posts = _build_unlabelled_corpus(records, options, summary, sort_by_time=not sorter.has_spilled)
        dropped_frames.append(dropped_posts)
        subject_frames.append(batch.subjects)
        if not sorter.has_spilled:
            post_frames.append(batch.posts)
        summary.subject_count += batch.subjects.height
        summary.post_count += batch.posts.height
        summary.message_count += int((batch.posts["kind"] == "message").sum())
        summary.has_conversations |= batch.posts["conversation"].count() > 0
        summary.platforms = sorted({*summary.platforms, *batch.posts["platform"].drop_nulls().unique()})
        summary.extend_time_range(batch.posts["time"])
        undated_count += batch.posts["time"].null_count()

    checks.check_has_posts(summary)
    labels = resolve_labels(context.label_records) if context.labels is None else context.labels
    subjects = checks.join_labels(pl.concat(subject_frames), labels, summary)
    checks.report_subject_anomalies(subjects, summary)
    checks.report_time_anomalies(undated_count, summary)
    if options.sender:
        checks.report_unused_sender(summary)
    if context.authors is not None:
        checks.report_missing_authors(subjects, context.authors, summary)
    if not sorter.has_spilled:
        sorter.close()  # `post_frames` replaces its buffer

    def load_posts(batch_index: int) -> pl.DataFrame:
        if not sorter.has_spilled:
            return post_frames[batch_index]
        records = sorter.read_subject_range(subject_ranges[batch_index])
        batch, _ = _build_unlabelled_corpus(records, options, ReadSummary())  # the scan has recorded the counts
        return batch.posts

    subject_counts = [frame.height for frame in subject_frames]
    return CorpusBatches(subjects, summary, subject_counts, load_posts, pl.concat(dropped_frames))


def _build_unlabelled_corpus(
    records: pl.DataFrame, options: ReadOptions, summary: ReadSummary, sort_by_time: bool = True
) -> tuple[Corpus, pl.DataFrame]:
    """Apply `build_histories` and `options.drop_diagnoses`, and count what they remove in `summary`.

    Returns:
        The corpus, and the `title` and `text` of the posts that were dropped for stating a diagnosis.
    """
    posts, subjects, cleaning_counts = build_histories(records, sort_by_time)
    summary.record_skipped(_DUPLICATE_SKIP_REASON, cleaning_counts.duplicate_count)
    summary.impossible_time_count += cleaning_counts.impossible_time_count
    corpus = Corpus(add_preceding_text(posts), subjects)
    dropped_rows = []
    if options.drop_diagnoses:
        is_diagnosis = detect_stated_diagnoses(posts)
        summary.record_skipped(DIAGNOSIS_SKIP_REASON, is_diagnosis.sum())
        corpus = drop_posts(corpus, is_diagnosis)
        # Rows are copies, whereas a filtered frame would keep the string buffers of the whole batch in memory.
        dropped_rows = posts.select("title", "text").filter(is_diagnosis).rows()
    return corpus, pl.DataFrame(dropped_rows, {"title": pl.String, "text": pl.String}, orient="row")
