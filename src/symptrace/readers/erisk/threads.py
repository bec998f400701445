"""Reads eRisk's conversations (2025 and later). Each thread is a round, and only the subject's posts are kept."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from symptrace.corpus.summary import ReadSummary
from symptrace.exceptions import InputError
from symptrace.readers.context import ReadContext
from symptrace.readers.erisk.collection import SubjectIdDisambiguator, get_directory_label
from symptrace.readers.erisk.subject_xml import repair_references
from symptrace.readers.files.decoding import parse_json, read_text
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.records import (
    PostRecord,
    build_posts_frame,
    get_list_items,
    get_nested_field,
    get_text_field,
    is_removal_placeholder,
)
from symptrace.readers.tables.table import BATCH_ROWS
from symptrace.utils.formatting import format_value
from symptrace.utils.progress import ProgressCounter

type Thread = Mapping[str, object]

_THREAD_SIGNATURE = re.compile(
    r'"submission"\s*:\s*\{|"targetSubject"\s*:|"comments"\s*:\s*\[\s*\{[^\]]*?"(comment_id|commentId)"|"submissionId"'
)
_MAX_BATCH_FILES = 200


def is_thread_json(head: str) -> bool:
    """Return whether `head`, the start of a file, begins a JSON array of threads."""
    return head.lstrip().startswith("[") and _THREAD_SIGNATURE.search(head) is not None


def read_thread_batches(
    entries: Sequence[FileEntry], disambiguator: SubjectIdDisambiguator, context: ReadContext, advance: ProgressCounter
) -> Iterator[pl.DataFrame]:
    """Yield the record batches of conversation files, and record the labels that their directories encode."""
    frames: list[pl.DataFrame] = []
    for entry in entries:
        posts = _read_thread_file(entry, context.summary)
        source_ids = {post.subject for post in posts}
        subject_ids = {source_id: disambiguator.get_subject_id(source_id, entry) for source_id in source_ids}
        frame = build_posts_frame(posts, entry.location, context.source_timezone)
        frames.append(frame.with_columns(pl.col("subject").replace(subject_ids)))
        if label := get_directory_label(entry):
            context.add_label_records(pl.Series(list(subject_ids.values())), pl.Series([label] * len(subject_ids)))
        is_batch_full = sum(frame.height for frame in frames) > BATCH_ROWS or len(frames) > _MAX_BATCH_FILES
        if is_batch_full or entry is entries[-1]:
            batch = pl.concat(frames)
            batch = batch.with_columns(repair_references(batch[name]) for name in ("title", "text"))
            yield context.build_record_batch(batch, entry.location, empty_is_round=True)
            frames = []
        advance(entry.size)


def extract_subject_posts(
    thread: Thread, subject: str, round_number: str, summary: ReadSummary
) -> Iterator[PostRecord]:
    """Yield the posts of `subject` in `thread`, and then a record that marks the round.

    Args:
        thread: A submission with its comments, from a collection or from the server.
        subject: The id of the author whose posts are kept.
        round_number: The 1-based round, in decimal.
        summary: Counts the skipped posts.
    """
    writings = _list_writings(thread)
    subject_writings = [(index, writing) for index, writing in enumerate(writings) if _get_author(writing) == subject]
    summary.record_skipped("other people's posts in threads", len(writings) - len(subject_writings))
    has_posts = False
    for index, writing in subject_writings:
        raw_title = get_text_field(writing, "title")
        raw_text = get_text_field(writing, "body")
        title = _clear_placeholder(raw_title)
        text = _clear_placeholder(raw_text)
        if not (title + text).strip():
            is_removed = is_removal_placeholder(raw_title) or is_removal_placeholder(raw_text)
            summary.record_skipped("removed posts" if is_removed else "posts with no text")
            continue
        has_posts = True
        is_comment = index > 0
        id_keys = ("comment_id", "commentId") if is_comment else ("submission_id", "submissionId")
        yield PostRecord(
            subject=subject,
            time=get_text_field(writing, "created_utc", "date"),
            text=text,
            id=get_text_field(writing, *id_keys),
            title=title,
            kind="comment" if is_comment else "post",
            round=round_number,
        )
    if not has_posts:
        summary.record_skipped("threads with no words of the subject (they still count as rounds)")
    yield PostRecord(subject, time="", text="", round=round_number, use="round")


def _read_thread_file(entry: FileEntry, summary: ReadSummary) -> list[PostRecord]:
    """Read a subject's file from a collection, or a response saved from the server."""
    threads = parse_json(read_text(entry), entry.location)
    if not isinstance(threads, list) or not all(isinstance(thread, dict) for thread in threads):
        raise InputError(f"{entry.location}: expected a list of threads. Unpack the collection again.")
    default_subject = _infer_subject(threads, entry.stem)
    if not threads:
        return [PostRecord(default_subject, time="", text="", use="subject")]
    thread_counts: Counter[str] = Counter()
    posts: list[PostRecord] = []
    for thread_number, thread in enumerate(threads, 1):
        subject = get_text_field(thread, "targetSubject").strip() or default_subject
        thread_counts[subject] += 1
        round_index = get_text_field(thread, "number")
        if round_index and not re.fullmatch("[0-9]{1,8}", round_index):
            raise InputError(
                f"{entry.location}, thread {thread_number}: `number` must be an integer of at most 8 digits, not "
                f"{format_value(round_index)}. Count rounds from 0."
            )
        round_number = int(round_index) + 1 if round_index else thread_counts[subject]
        posts += extract_subject_posts(thread, subject, str(round_number), summary)
    return posts


def _infer_subject(threads: Sequence[Thread], file_stem: str) -> str:
    """Return `file_stem` or, if no writing has that author, the only author who is marked as the target."""
    target_authors = set()
    for thread in threads:
        for writing in _list_writings(thread):
            author = _get_author(writing)
            if author == file_stem:
                return file_stem
            if get_nested_field(writing, "target") in (True, "True", "true"):
                target_authors.add(author)
    target_author = target_authors.pop() if len(target_authors) == 1 else ""
    return target_author or file_stem


def _list_writings(thread: Thread) -> list[object]:
    """Return the submission, followed by its comments."""
    return [thread.get("submission", thread), *get_list_items(thread.get("comments"))]


def _get_author(writing: object) -> str:
    return get_text_field(writing, "user_id", "author").strip()


def _clear_placeholder(text: str) -> str:
    return "" if text == "None" or is_removal_placeholder(text) else text
