"""The `search` command: rank sentences for each symptom."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import cast

import polars as pl

from symptrace.api.common import validate_inputs
from symptrace.corpus.options import ReadOptions
from symptrace.exceptions import InputError, Parameter
from symptrace.io.files import PathLike
from symptrace.io.transaction import output_transaction, write_private_file
from symptrace.readers.erisk.trec import is_trec_source
from symptrace.readers.erisk.trec_context import read_sentences_with_context
from symptrace.readers.formats import FileFormat
from symptrace.readers.loading import Source, Sources, open_corpus
from symptrace.symptoms.search import (
    MIN_CANDIDATE_COUNT,
    SENTENCE_SCHEMA,
    format_trec_run,
    iter_post_sentences,
    rank_sentences,
)
from symptrace.utils.formatting import format_truncated_list
from symptrace.utils.logging import logger
from symptrace.utils.progress import track_progress

_MAX_DEPTH = 10_000


def search(
    sources: Sources,
    out: PathLike | None = None,
    *,
    sentences: PathLike | None = None,
    depth: int = 1000,
    run_name: str = "symptrace",
    exhaustive: bool = False,
    cluster: str | None = None,
    gpu: bool = False,
    **read_options: object,
) -> pl.DataFrame:
    """Rank the sentences of `sources` for each symptom.

    Args:
        sources: Paths or frames of posts, or eRisk's .trec files.
        out: The file to write the ranking to, as a TREC run.
        sentences: The file to write the returned table to.
        depth: The number of sentences for each symptom, from 1 to 10,000.
        run_name: The last column of the TREC run.
        exhaustive: Encode every sentence. By default, a prefilter selects the sentences of a large source.
        cluster: The address of a Dask scheduler that encodes the sentences.
        gpu: Encode with ONNX Runtime's CUDA provider.
        **read_options: Fields of `ReadOptions`.

    Returns:
        A table of `query, symptom, rank, score, id, subject, post, sentence, before, after, post_id`.

    Raises:
        InputError: An argument or a source is invalid, or there is no sentence in a supported language.
    """
    if not 1 <= depth <= _MAX_DEPTH:
        raise InputError(
            t"{Parameter('depth')}, the number of sentences for each symptom, must be from 1 to {_MAX_DEPTH:,}, "
            t"not {depth}."
        )
    if not re.fullmatch("[!-~]+", run_name):
        raise InputError(
            t"{Parameter('run_name')} {run_name!r} is not valid in a TREC run. "
            t"Use ASCII letters and digits, and no spaces."
        )
    source_list, options = validate_inputs(sources, read_options, [sentences], [out], cluster=cluster)
    min_candidate_count = None if exhaustive else MIN_CANDIDATE_COUNT
    with closing(_iter_sentences(source_list, options)) as frames:
        ranking, counts = rank_sentences(
            frames, depth, min_candidate_count=min_candidate_count, gpu=gpu, cluster=cluster
        )
    logger.info(counts.format_summary())
    if ranking.is_empty():
        raise InputError(
            t"There is no sentence in a supported language to rank. "
            t"Check the source, {Parameter('text_column')} and {Parameter('authors')}."
        )
    with output_transaction() as outputs:
        if out is not None:
            write_private_file(outputs.stage_path(out), "".join(format_trec_run(ranking, run_name)))
        if sentences is not None:
            outputs.open_table_writer(sentences)(ranking)
    return ranking


def _iter_sentences(sources: list[Source], options: ReadOptions) -> Generator[pl.DataFrame]:
    """Yield frames of `SENTENCE_SCHEMA`. The sentences of .trec files are not split, and keep their ids."""
    post_sources = []
    trec_paths = []
    for source in sources:
        if is_trec_source(source):
            trec_paths.append(Path(cast(PathLike, source)))
        else:
            post_sources.append(source)
    if post_sources:
        yield from _iter_corpus_sentences(post_sources, options)
    if trec_paths:
        for frame in read_sentences_with_context(trec_paths, options):
            null_columns = {name: pl.lit(None, SENTENCE_SCHEMA[name]) for name in ("post", "post_id")}
            yield frame.with_columns(**null_columns).select(*SENTENCE_SCHEMA)


def _iter_corpus_sentences(sources: list[Source], options: ReadOptions) -> Iterator[pl.DataFrame]:
    with open_corpus(sources, options) as batches:
        summary = batches.summary
        if FileFormat.ERISK_SENTENCES in summary.formats:  # as posts, the sentences would lose their ids
            raise InputError(
                f"{format_truncated_list(summary.sources, 3)}: the .trec files are in a nested archive. "
                "Name that archive."
            )
        with track_progress("Finding sentences", summary.post_count) as advance:
            for batch in batches:
                yield from iter_post_sentences(batch.posts)
                advance(batch.posts.height)
