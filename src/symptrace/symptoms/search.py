"""Finds the highest-scoring sentences for each symptom, in bounded memory."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from urllib.parse import quote

import numpy as np
import polars as pl

from symptrace.corpus.identity import compute_exported_post_ids
from symptrace.exceptions import Message, Parameter
from symptrace.io.spool import FrameSpool
from symptrace.symptoms.prefilters.base import Prefilter
from symptrace.symptoms.retrievers.sentences import SentenceRetriever
from symptrace.text.chat_context import add_chat_context
from symptrace.text.code_switching import detect_foreign_texts
from symptrace.text.sentences import normalize_sentences, split_sentences
from symptrace.utils.cluster import open_worker_pool
from symptrace.utils.formatting import pluralize
from symptrace.utils.progress import track_progress

SENTENCE_SCHEMA: dict[str, pl.DataType] = {
    "id": pl.String(),
    "subject": pl.String(),
    "post": pl.Int32(),  # null for a sentence of a .trec file
    "sentence": pl.String(),
    "before": pl.String(),
    "after": pl.String(),
    "post_id": pl.String(),  # null like `post`
}
_CANDIDATE_SCHEMA = SENTENCE_SCHEMA | {"prefix": pl.String()}
MIN_CANDIDATE_COUNT = 100_000
"""The number of sentences that are encoded however few pass the prefilter, so that a small source is fully encoded."""
_POST_BATCH_SIZE = 25_000
_CANDIDATE_BATCH_SIZE = 32_768


@dataclass
class SearchCounts:
    """The number of sentences at each stage of a search."""

    sentence_count: int = 0
    wordless_count: int = 0
    passed_count: int = 0  # by the prefilter
    candidate_count: int = 0
    foreign_count: int = 0

    def format_summary(self) -> Message:
        """Return the note that reports these counts."""
        if self.candidate_count == self.sentence_count - self.wordless_count:
            selection = t"all of them went to the encoder, and the prefilter left none out"
        else:
            added_count = self.candidate_count - self.passed_count
            added = f", and the {added_count:,} that came nearest" if added_count > 0 else ""
            selection = (
                t"the encoder got the {self.passed_count:,} that passed the prefilter{added} "
                t"({Parameter('exhaustive', True)} gives it all)"
            )
        skipped_counts = {"with no words": self.wordless_count, "in an unsupported language": self.foreign_count}
        skipped = "; ".join(f"sentences {reason}: {count:,}" for reason, count in skipped_counts.items() if count)
        skipped_line = f"\n  Skipped: {skipped}" if skipped else ""
        return Message(t"Searched {pluralize(self.sentence_count, 'sentence')}: {selection}.{skipped_line}")


def iter_post_sentences(posts: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Yield the sentences of `posts` as frames of `SENTENCE_SCHEMA`, with ids of the form `subject_post_sentence`.

    The subject is percent-encoded, because the ids in a TREC run cannot contain spaces. Chat messages also
    have the `prefix` of `add_chat_context`, and the preceding messages are `before` their first sentence.
    """
    row = pl.col("row")
    index = pl.int_range(pl.len())
    post_start_index = pl.when(row.ne_missing(row.shift())).then(index).forward_fill()
    sentence_id = pl.format("{}_{}_{}", "encoded_subject", "post", index - post_start_index + 1)
    neighbours = {
        name: pl.when(row == row.shift(offset)).then(pl.col("sentence").shift(offset)).otherwise(pl.lit(""))
        for name, offset in (("before", 1), ("after", -1))
    }
    for batch in posts.with_columns(compute_exported_post_ids(posts)).iter_slices(_POST_BATCH_SIZE):
        encoded_subjects = {subject: quote(subject, safe="") for subject in batch["subject"].unique()}
        post_keys = batch.select(
            "subject", "post", "post_id", encoded_subject=pl.col("subject").replace_strict(encoded_subjects)
        )
        sentences = split_sentences(batch)
        sentences = sentences.hstack(post_keys[sentences["row"]])
        frame = sentences.select(
            sentence_id.alias("id"), "subject", "post", "sentence", **neighbours, post_id="post_id"
        )
        if "preceding_text" in batch and batch["preceding_text"].is_not_null().any():
            texts = sentences.select("row", text=normalize_sentences(sentences["sentence"]))
            context = add_chat_context(texts, batch["preceding_text"])
            before = pl.when(pl.col("before") == "").then(context["preceding"].fill_null("")).otherwise("before")
            frame = frame.with_columns(before=before, prefix=context["prefix"])
        yield frame


def rank_sentences(
    frames: Iterable[pl.DataFrame],
    depth: int,
    *,
    min_candidate_count: int | None = MIN_CANDIDATE_COUNT,
    gpu: bool = False,
    cluster: str | None = None,
) -> tuple[pl.DataFrame, SearchCounts]:
    """Return the `depth` highest-scoring sentences for each symptom.

    All frames are read before any sentence is encoded, so that an invalid file fails early. The candidates are
    spooled to disk meanwhile.

    Args:
        frames: Sentences with the columns of `SENTENCE_SCHEMA`.
        depth: The number of sentences for each symptom.
        min_candidate_count: The minimum number of sentences to encode. If None, every sentence is encoded.
        gpu: Encode with ONNX Runtime's CUDA provider.
        cluster: The address of a Dask scheduler that encodes the sentences.

    Returns:
        A table of `query, symptom, rank, score` and the columns of `SENTENCE_SCHEMA`, and the sentence counts.
    """
    retriever = SentenceRetriever(gpu=gpu)
    symptom_ids = retriever.bundle.symptom_ids
    counts = SearchCounts()
    ranking = pl.DataFrame(schema=_CANDIDATE_SCHEMA | {"query": pl.Int32(), "score": pl.Float32()})
    with closing(FrameSpool()) as spool, open_worker_pool(partial(_rank_batch, retriever, depth), cluster) as pool:
        batch_sizes = []
        for candidates in _iter_candidates(frames, retriever.bundle.prefilter, min_candidate_count, counts):
            for batch in candidates.iter_slices(_CANDIDATE_BATCH_SIZE):
                spool.append(batch)
                batch_sizes.append(batch.height)
        counts.candidate_count = sum(batch_sizes)
        # The generator is lazy, so each batch gets the minimum scores of the ranking at the time of its submission.
        submissions = (
            pool.submit_item((spool[index], _compute_min_scores(ranking, depth, len(symptom_ids))))
            for index in range(len(spool))
        )
        pending = deque(islice(submissions, pool.max_pending_count))
        with track_progress("Ranking sentences", counts.candidate_count) as advance:
            for batch_size in batch_sizes:
                pending.extend(islice(submissions, 1))
                wait_for_result = pending.popleft()
                with advance.track_subtask(batch_size):
                    batch_ranking, foreign_count = wait_for_result()
                counts.foreign_count += foreign_count
                ranking = _merge_rankings(ranking, batch_ranking, depth)
    symptom = pl.col("query").replace_strict(dict(enumerate(symptom_ids, 1)), return_dtype=pl.String)
    rank = pl.int_range(1, pl.len() + 1).over("query")
    return ranking.select("query", symptom.alias("symptom"), rank.alias("rank"), "score", *SENTENCE_SCHEMA), counts


def format_trec_run(ranking: pl.DataFrame, run_name: str) -> Iterator[str]:
    """Yield the lines of a TREC run. Scores keep full precision, because evaluation tools sort by score, not rank."""
    rows = ranking.select("query", "id", "rank").iter_rows()
    for (query, sentence_id, rank), score in zip(rows, ranking["score"].to_numpy(), strict=True):
        yield f"{query} Q0 {sentence_id} {rank:04} {np.format_float_positional(score, trim='0')} {run_name}\n"


def _iter_candidates(
    frames: Iterable[pl.DataFrame], prefilter: Prefilter, min_count: int | None, counts: SearchCounts
) -> Iterator[pl.DataFrame]:
    """Yield the sentences that pass the prefilter, and then the best of the others up to `min_count` in total."""
    near_misses = pl.DataFrame(schema=_CANDIDATE_SCHEMA | {"margin": pl.Float32()})
    for frame in frames:
        if "prefix" not in frame:
            frame = frame.with_columns(prefix=pl.lit(None, pl.String))
        texts = normalize_sentences(frame["sentence"])
        has_words = texts != ""
        sentences = frame.filter(has_words)
        counts.sentence_count += frame.height
        counts.wordless_count += frame.height - sentences.height
        if min_count is None:
            yield sentences
            continue
        margins = prefilter.compute_margins(texts.filter(has_words)).max(axis=1)
        joined_texts = sentences["prefix"] + " " + texts.filter(has_words)
        if (has_prefix := joined_texts.is_not_null().to_numpy()).any():
            joined_margins = prefilter.compute_margins(joined_texts.drop_nulls()).max(axis=1)
            margins[has_prefix] = np.maximum(margins[has_prefix], joined_margins)
        is_passed = margins >= 0
        counts.passed_count += int(is_passed.sum())
        yield sentences.filter(is_passed)
        rejected = sentences.with_columns(margin=pl.Series(margins, dtype=pl.Float32)).filter(~is_passed)
        missing_count = max(min_count - counts.passed_count, 0)
        near_misses = _compact_frame(pl.concat([near_misses, rejected]).top_k(missing_count, by=["margin", "id"]))
    yield near_misses.drop("margin")


def _compute_min_scores(ranking: pl.DataFrame, depth: int, symptom_count: int) -> np.ndarray:
    """Return the score that a sentence needs to enter each symptom's list, which is 0 until the list is full."""
    full_lists = ranking.group_by("query").agg(pl.len(), pl.min("score")).filter(len=depth)
    min_scores = np.zeros(symptom_count)
    min_scores[full_lists["query"].to_numpy() - 1] = full_lists["score"].to_numpy()
    return min_scores


def _rank_batch(
    retriever: SentenceRetriever, depth: int, task: tuple[pl.DataFrame, np.ndarray]
) -> tuple[pl.DataFrame, int]:
    """Return the ranking of a batch, given its minimum scores, and the number of its foreign sentences."""
    batch, min_scores = task
    passages = batch.select(pl.concat_str("before", "sentence", "after", separator="\n")).to_series()
    is_supported = ~detect_foreign_texts(passages, retriever.languages)
    supported = batch.filter(is_supported)
    passages = passages.filter(is_supported)
    symptom_scores = retriever.score_sentences(supported["sentence"], passages, min_scores, supported["prefix"])[:, :-1]
    symptom_rankings = [
        _select_top_rows(supported.with_columns(query=pl.lit(query, pl.Int32), score=scores), depth)
        for query, scores in enumerate(symptom_scores.T, 1)
    ]
    return pl.concat(symptom_rankings), batch.height - supported.height


def _merge_rankings(first: pl.DataFrame, second: pl.DataFrame, depth: int) -> pl.DataFrame:
    groups = pl.concat([first, second]).sort("query", maintain_order=True).partition_by("query")
    return _compact_frame(pl.concat([first.clear(), *(_select_top_rows(rows, depth) for rows in groups)]))


def _select_top_rows(rows: pl.DataFrame, depth: int) -> pl.DataFrame:
    """Return the `depth` best rows. Ties go to the greater id, as in trec_eval. A repeated id keeps its best row."""
    sorted_rows = rows.sort("score", "id", descending=True, maintain_order=True)
    return sorted_rows.filter(pl.col("id").is_first_distinct()).head(depth)


def _compact_frame(frame: pl.DataFrame) -> pl.DataFrame:
    """Return a deep copy. A Polars string is a view, which keeps its entire source buffer in memory."""
    return pl.read_ipc_stream(frame.write_ipc_stream(None).getvalue())
