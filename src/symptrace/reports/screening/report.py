"""The report of `screen`: `index.html`, and a subdirectory with a page for each subject."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from operator import itemgetter
from pathlib import Path
from typing import Any

import polars as pl

from symptrace.exceptions import InputError, Parameter
from symptrace.io.files import PathLike
from symptrace.io.report_directory import INDEX_FILENAME, ReportDirectory
from symptrace.io.spool import FrameSpool
from symptrace.io.transaction import OutputTransaction, write_private_file
from symptrace.reports.rendering import render_template
from symptrace.reports.screening.overview import Overview, build_overviews
from symptrace.reports.screening.passages import group_passages_by_symptom, select_quoted_evidence
from symptrace.symptoms.profiles import RISK_SYMPTOM_IDS
from symptrace.symptoms.screening import ScreenedBatch

_PAGE_DIRECTORY = "subject-pages"
_DIGEST_LENGTH = 12
_MAX_SLUG_LENGTH = 40
_PAGE_PATTERN = f"{_PAGE_DIRECTORY}/*-{'[0-9a-f]' * _DIGEST_LENGTH}.html"
_SUBJECT_BATCH_SIZE = 500


def check_report(directory: PathLike, inputs: Iterable[object], outputs: Iterable[PathLike | None]) -> None:
    """Raise `InputError` if a report in `directory` would replace anything but an earlier report."""
    inputs = list(inputs)
    _get_report_directory(directory).check_replaceable(inputs)
    root = Path(directory).resolve()
    page_directory = Path(directory, _PAGE_DIRECTORY).resolve()
    for path in (Path(value) for value in (*inputs, *outputs) if isinstance(value, str | os.PathLike)):
        if path.resolve().is_relative_to(page_directory) or path.resolve() == root:
            raise InputError(
                t"{path}: the report would replace this. Choose another directory for {Parameter('report')}."
            )


def _get_report_directory(path: PathLike) -> ReportDirectory:
    return ReportDirectory(Path(path), "screen", "report", [_PAGE_PATTERN])


def get_page_filename(subject: str) -> str:
    """Return a filename that every file system accepts, and that is distinct for distinct ids."""
    slug = "-".join(re.findall("[a-z0-9]+", subject.lower()))[:_MAX_SLUG_LENGTH] or "subject"
    return f"{slug}-{hashlib.sha256(subject.encode()).hexdigest()[:_DIGEST_LENGTH]}.html"


@contextmanager
def open_report_writer(
    transaction: OutputTransaction, directory: Path, retriever_description: str
) -> Iterator[Callable[[ScreenedBatch], None]]:
    """Yield a function that adds a batch's pages to the report.

    Pages quote posts, so until the end they are kept in an unnamed file, which does not survive a kill.
    """
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(FrameSpool()) as page_spool:
        entries: list[dict[str, Any]] = []
        yield lambda batch: entries.extend(_render_pages(batch, page_spool, retriever_description))
        entries.sort(key=itemgetter("has_risk_evidence", "is_risk_present", "present_count"), reverse=True)
        index = render_template("screening/index.html", subjects=entries, retriever_description=retriever_description)
        with _get_report_directory(directory).stage_files(transaction) as staging_directory:
            write_private_file(staging_directory / INDEX_FILENAME, index)
            _write_pages(page_spool, staging_directory / _PAGE_DIRECTORY)


def _write_pages(page_spool: FrameSpool, directory: Path) -> None:
    directory.mkdir(mode=0o700)
    for index in range(len(page_spool)):
        for filename, html in page_spool[index].iter_rows():
            (directory / filename).touch(mode=0o600)
            (directory / filename).write_text(html, encoding="utf-8")


def _render_pages(batch: ScreenedBatch, page_spool: FrameSpool, retriever_description: str) -> Iterator[dict[str, Any]]:
    """Append each subject's page to `page_spool`, and yield its entry for the index."""
    for subjects in batch.corpus.subjects.iter_slices(_SUBJECT_BATCH_SIZE):
        is_selected = pl.col("subject").is_in(subjects["subject"].implode())
        posts = batch.posts.filter(is_selected)
        evidence = batch.evidence_spans.filter(is_selected)
        quotes = _group_quotes_by_subject(select_quoted_evidence(evidence, batch.symptoms, batch.phq9), posts)
        pages = {}
        for overview in build_overviews(subjects["subject"], posts, evidence, batch.symptoms, batch.phq9):
            filename = get_page_filename(overview.subject)
            pages[filename] = render_template(
                "screening/subject.html",
                overview=overview,
                passages=group_passages_by_symptom(quotes[overview.subject]),
                retriever_description=retriever_description,
            )
            yield _build_index_entry(overview, filename)
        page_spool.append(pl.DataFrame({"filename": list(pages), "html": list(pages.values())}))


def _group_quotes_by_subject(evidence: pl.DataFrame, posts: pl.DataFrame) -> dict[str, list[dict[str, Any]]]:
    """Return each subject's evidence rows with their posts' texts. Rows of one post share its text, uncopied."""
    keys = ["subject", "post"]
    quoted_posts = posts.select(*keys, "title", "text", "preceding_text").join(evidence, on=keys, how="semi")
    texts = quoted_posts.rows_by_key(keys, named=True, unique=True)
    quotes = defaultdict(list)
    for row in evidence.iter_rows(named=True):
        quotes[row["subject"]].append(row | texts[row["subject"], row["post"]])
    return quotes


def _build_index_entry(overview: Overview, filename: str) -> dict[str, Any]:
    return {
        "subject": overview.subject,
        "posts": overview.post_count,
        "assessed": overview.assessed_count,
        "first": overview.first_post_date,
        "last": overview.last_post_date,
        "unit": overview.unit,
        "present_count": len(overview.present_rows),
        "other_names": [row.name for row in overview.present_rows if row.id not in RISK_SYMPTOM_IDS],
        "row_count": len(overview.rows),
        "has_risk_evidence": any(row.id in RISK_SYMPTOM_IDS for row in overview.rows_with_evidence),
        "is_risk_present": any(row.id in RISK_SYMPTOM_IDS for row in overview.present_rows),
        "page_url": f"{_PAGE_DIRECTORY}/{filename}",
    }
