"""The `screen` command: find symptom evidence, without training or labels."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from symptrace.api.common import map_batches_with_cache, split_batches, validate_inputs
from symptrace.corpus.batches import CorpusBatches
from symptrace.corpus.corpus import Corpus
from symptrace.exceptions import InputError, Parameter
from symptrace.io.files import PathLike
from symptrace.io.transaction import OutputTransaction, output_transaction
from symptrace.readers.loading import Sources, open_corpus
from symptrace.symptoms.checkpoints import CheckpointStore, open_checkpoint_store
from symptrace.symptoms.retrievers.base import Findings, Retriever
from symptrace.symptoms.retrievers.bundle import RetrieverBundle
from symptrace.symptoms.retrievers.sentences import SentenceRetriever
from symptrace.symptoms.screening import ScreenedBatch
from symptrace.text.language_set import format_language_names
from symptrace.utils.logging import logger

_MAX_EXAMPLES = 1_000
# Posts in a batch. A batch of everyday posts takes about a minute, which bounds the work that an interruption loses.
_EXHAUSTIVE_BATCH_POSTS = 10_000
_CASCADE_BATCH_POSTS = 100_000
_EXHAUSTIVE_LABEL = "exhaustive: every sentence was scored in full"
_CASCADE_LABEL = "cascade: a prefilter read every sentence and chose those for the encoder"
_FAST_LABEL = "fast: a strict prefilter read every sentence and chose those for the encoder"
_TABLE_GETTERS: dict[str, Callable[[ScreenedBatch], pl.DataFrame]] = {
    "scores": lambda batch: batch.scores,
    "evidence": lambda batch: batch.evidence,
    "profiles": lambda batch: batch.profiles,
    "windows": lambda batch: batch.windows,
    "sightings": lambda batch: batch.sightings,
}


@dataclass
class Screening:
    """The tables of `screen`. `scores`, `evidence` and `windows` are None if written to a file or without `keep`."""

    profiles: pl.DataFrame
    sightings: pl.DataFrame
    examples: pl.DataFrame
    """Each subject's highest-scoring sentence for each symptom, limited to the first 1,000 rows."""
    scores: pl.DataFrame | None = None
    evidence: pl.DataFrame | None = None
    windows: pl.DataFrame | None = None

    @property
    def ids(self) -> list[str]:
        """The ids of the symptoms, or of the PHQ-9 groups, that are columns of `profiles`."""
        return self.profiles.drop("subject", "symptoms", "posts", "assessed").columns


def screen(
    sources: Sources,
    *,
    scores: PathLike | None = None,
    evidence: PathLike | None = None,
    profiles: PathLike | None = None,
    windows: PathLike | None = None,
    sightings: PathLike | None = None,
    report: PathLike | None = None,
    retriever: str = "sentences",
    exhaustive: bool = False,
    fast: bool = False,
    phq9: bool = False,
    vectors: PathLike | None = None,
    catalogue: PathLike | None = None,
    beta: float | None = None,
    cluster: str | None = None,
    gpu: bool = False,
    keep: bool = True,
    **read_options: object,
) -> Screening:
    """Find the sentences that are evidence of each symptom, and each subject's profile.

    Args:
        sources: Paths or frames of posts.
        scores: The file for a row for each post, with a score for each symptom and the post's language.
        evidence: The file for a row for each sentence and symptom that reaches its threshold.
        profiles: The file for a row for each subject, with the symptoms that are present.
        windows: The file for a row for each subject and two-week window.
        sightings: The file for a row for each subject and symptom with evidence.
        report: The directory for HTML pages.
        retriever: `sentences` or `keywords`.
        exhaustive: Encode every sentence. By default, a prefilter selects the sentences that are encoded.
        fast: Make the prefilter stricter, which is quicker and misses more (`sentences` only).
        phq9: Group the symptoms of the profiles, windows, sightings and report by the PHQ-9's items.
        vectors: A file of word vectors in GloVe's text format (`keywords` only).
        catalogue: A TOML file of symptoms and keywords (`keywords` only).
        beta: The similarity that a word must exceed (`keywords` only).
        cluster: The address of a Dask scheduler that scores the batches.
        gpu: Encode with ONNX Runtime's CUDA provider (`sentences` only).
        keep: Return the scores, evidence and windows that are not written to a file. False bounds the memory.
        **read_options: Fields of `ReadOptions`.

    Raises:
        InputError: An argument or a source is invalid.
    """
    if exhaustive and fast:
        raise InputError(
            t"{Parameter('exhaustive', True)} encodes every sentence, and {Parameter('fast', True)} the fewest. "
            t"Give only one of them."
        )
    paths = {"scores": scores, "evidence": evidence, "profiles": profiles, "windows": windows, "sightings": sightings}
    source_list, options = validate_inputs(
        sources, read_options, paths.values(), inputs=[vectors, catalogue], cluster=cluster
    )
    if report is not None:
        from symptrace.reports.screening.report import check_report

        check_report(report, [*source_list, options.labels, options.authors, vectors, catalogue], paths.values())
    scorer = _create_retriever(
        retriever, exhaustive=exhaustive, fast=fast, gpu=gpu, vectors=vectors, catalogue=catalogue, beta=beta
    )
    cascade_label = _FAST_LABEL if fast else _CASCADE_LABEL
    retriever_label = f"{retriever} ({_EXHAUSTIVE_LABEL if exhaustive or retriever == 'keywords' else cascade_label})"
    optional_names = [name for name in ("scores", "evidence", "windows") if keep and paths[name] is None]
    returned_batches: dict[str, list[pl.DataFrame]] = {name: [] for name in ("profiles", "sightings", *optional_names)}
    example_batches = []
    with (
        _open_checkpoints(scorer, [*paths.values(), report]) as checkpoints,
        open_corpus(source_list, options) as batches,
        output_transaction() as outputs,
        _open_report(outputs, report, retriever_label) as add_to_report,
    ):
        writers = outputs.open_table_writers(paths)
        for batch, findings in _iter_findings(scorer, batches, checkpoints, cluster):
            screened = ScreenedBatch.from_findings(batch, findings, scorer, phq9)
            add_to_report(screened)
            for name in {*returned_batches, *writers}:
                table = _TABLE_GETTERS[name](screened)
                if name in returned_batches:
                    returned_batches[name].append(table)
                if name in writers:
                    writers[name](table)
            example_batches.append(_select_examples(screened.evidence))
    tables = {name: pl.concat(frames) for name, frames in returned_batches.items()}
    _log_summary(tables["profiles"], retriever_label, scorer.languages)
    return Screening(examples=pl.concat(example_batches).head(_MAX_EXAMPLES), **tables)


def _create_retriever(
    name: str,
    *,
    exhaustive: bool,
    fast: bool,
    gpu: bool,
    vectors: PathLike | None,
    catalogue: PathLike | None,
    beta: float | None,
) -> Retriever:
    match name:
        case "sentences":
            if (vectors, catalogue, beta) != (None, None, None):
                raise InputError(
                    t"{Parameter('vectors')}, {Parameter('catalogue')} and {Parameter('beta')} apply only to the "
                    t"keyword retriever. Add {Parameter('retriever', 'keywords')}."
                )
            bundle = RetrieverBundle.load_default()
            strictness = bundle.prefilter.fast_strictness if fast else 0
            return SentenceRetriever(bundle, fast=not exhaustive, strictness=strictness, gpu=gpu)
        case "keywords":
            from symptrace.symptoms.retrievers.keywords import KeywordRetriever

            if fast or gpu:
                raise InputError(
                    t"{Parameter('fast', True)} and {Parameter('gpu', True)} apply only to "
                    t"{Parameter('retriever', 'sentences')}. Omit them for the keyword retriever."
                )
            return KeywordRetriever(vectors, catalogue, beta)
    raise InputError(t"{Parameter('retriever')} must be sentences or keywords, not {name!r}.")


def _open_checkpoints(
    retriever: Retriever, output_paths: Iterable[PathLike | None]
) -> AbstractContextManager[CheckpointStore | None]:
    """Open a checkpoint store beside the first output. The keyword retriever is too fast to need one."""
    output_path = next((path for path in output_paths if path is not None), None)
    if output_path is None or not isinstance(retriever, SentenceRetriever):
        return nullcontext()
    return open_checkpoint_store(Path(output_path), retriever.cache_key)


def _open_report(
    outputs: OutputTransaction, directory: PathLike | None, retriever_label: str
) -> AbstractContextManager[Callable[[ScreenedBatch], None]]:
    if directory is None:
        return nullcontext(lambda _: None)
    from symptrace.reports.screening.report import open_report_writer

    return open_report_writer(outputs, Path(directory), retriever_label)


def _iter_findings(
    retriever: Retriever, batches: CorpusBatches, checkpoints: CheckpointStore | None, cluster: str | None
) -> Iterator[tuple[Corpus, Findings]]:
    is_exhaustive = isinstance(retriever, SentenceRetriever) and not retriever.fast
    batch_size = _EXHAUSTIVE_BATCH_POSTS if is_exhaustive else _CASCADE_BATCH_POSTS
    post_count = batches.summary.post_count
    retrieve = partial(_retrieve_batch, retriever)
    map_retrieve = partial(
        map_batches_with_cache, retrieve, split_batches(batches, batch_size), post_count, "Screening", cluster
    )
    if checkpoints is None or post_count <= batch_size:
        yield from map_retrieve()
        return
    if checkpoints.directory.exists():
        logger.info(f"Taking up the scores that an interrupted run left in {checkpoints.directory.name}.")
    for batch, findings in map_retrieve(checkpoints.load):
        checkpoints.save(batch, findings)
        yield batch, findings


def _retrieve_batch(retriever: Retriever, batch: Corpus) -> Findings:
    return retriever.retrieve_findings(batch.posts)


def _select_examples(evidence: pl.DataFrame) -> pl.DataFrame:
    sorted_evidence = evidence.sort("subject", "score", descending=[False, True], maintain_order=True)
    return sorted_evidence.unique(["subject", "symptom"], keep="first", maintain_order=True).head(_MAX_EXAMPLES)


def _log_summary(profiles: pl.DataFrame, retriever_label: str, languages: tuple[str, ...] | None) -> None:
    logger.info(f"  Retriever: {retriever_label}")
    if languages and (unassessed_count := (profiles["posts"] - profiles["assessed"]).sum()):
        language_names = format_language_names(languages, "or")
        logger.info(f"  Posts not assessed, because they are not in {language_names}: {unassessed_count:,}")
