"""The `sentences` retriever, which gives each sentence a probability for each symptom."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from symptrace.encoders.encoder import Encoder
from symptrace.symptoms.catalogue import Symptom
from symptrace.symptoms.prefilters.base import select_by_margins
from symptrace.symptoms.retrievers.base import EVIDENCE_SCHEMA, Findings, build_evidence_table, compute_post_maxima
from symptrace.symptoms.retrievers.bundle import RetrieverBundle
from symptrace.text.chat_context import add_chat_context
from symptrace.text.code_switching import select_supported_text
from symptrace.text.language import Language
from symptrace.text.language_set import check_languages
from symptrace.text.sentences import build_passages, normalize_sentences, split_sentences
from symptrace.utils.concurrency import get_shared_thread_pool
from symptrace.utils.progress import track_progress

_PROGRESS_LABEL = "Reading sentences"
_BATCH_BYTES = 48_000_000  # of post text, which bounds the memory
_THREAD_BATCH_BYTES = 4_000_000
_ENCODER_BATCH_SIZE = 2048
_PASSAGE_WORK_FRACTION = 0.1  # for the progress bar
_MAX_ESTIMATE_FRACTION = 0.99  # of a symptom's threshold, so that an estimate is never evidence
_MIN_CONTINUATION_ODDS_RATIO = 10
"""How much a message must raise the odds of the unfinished one before it, to count as its continuation."""


class _ScoredBatch(NamedTuple):
    sentences: pl.DataFrame  # those that were encoded
    scores: np.ndarray  # shape (sentences, outputs)
    languages: np.ndarray  # the result of `classify_posts` for the batch


class SentenceRetriever:
    """Scores sentences with a bundle. A post's score is the maximum over its sentences.

    Args:
        bundle: Default: the bundle that ships with the package.
        fast: Encode only the sentences that pass the prefilter. The others get the prefilter's estimates, which stay
            below the thresholds, or 0 if it makes none.
        strictness: The prefilter margin that a sentence needs if `fast` is set, for all its outputs or for each.
        gpu: Encode with ONNX Runtime's CUDA provider.
        context: Adjust a sentence's scores by its passage. A sentence that is broken over two messages is joined
            in either case.

    Raises:
        InputError: The bundle is for languages that this release cannot detect.
    """

    def __init__(
        self,
        bundle: RetrieverBundle | None = None,
        fast: bool = False,
        strictness: float | np.ndarray = 0,
        gpu: bool = False,
        context: bool = True,
    ) -> None:
        self.bundle = bundle or RetrieverBundle.load_default()
        self.fast = fast
        self.strictness = strictness
        self.gpu = gpu
        self.context = context
        description = self.bundle.description
        check_languages(description.languages)
        self._encoder = Encoder(description.encoder, self.bundle.adapter, gpu=True) if gpu else self.bundle.encoder

    @property
    def symptoms(self) -> tuple[Symptom, ...]:
        return self.bundle.description.symptoms

    @property
    def languages(self) -> tuple[str, ...]:
        return self.bundle.description.languages

    @property
    def thresholds(self) -> np.ndarray:
        return self.bundle.thresholds

    @property
    def cache_key(self) -> str:
        """A string that is equal for two retrievers only if their scores are."""
        strictness = ",".join(f"{margin:g}" for margin in np.ravel(self.strictness))
        return f"{self.bundle.digest} {self._encoder.digest} {self.fast} {strictness} {self.context}"

    def score_sentences(
        self,
        sentences: pl.Series,
        passages: pl.Series | None = None,
        min_scores: ArrayLike = 0,
        prefixes: pl.Series | None = None,
    ) -> np.ndarray:
        """Score sentences, without checking their language.

        Args:
            sentences: The sentences as written.
            passages: Each sentence's passage. If None, each sentence is scored alone.
            min_scores: The lowest score of interest, for all symptoms or for each. A passage is not encoded if it
                could not raise its sentence to any of them.
            prefixes: Each sentence's `prefix` from `add_chat_context`.

        Returns:
            Scores of shape (sentences, outputs), with the columns `bundle.output_names`.
        """
        texts = normalize_sentences(sentences)
        is_candidate, scores = self._apply_prefilter(texts)
        inputs = pl.DataFrame({"text": texts, "passage": texts if passages is None else normalize_sentences(passages)})
        if prefixes is not None:
            inputs = inputs.with_columns(prefix=prefixes)
            is_candidate = is_candidate | self._apply_prefilter(_join_prefixes(inputs))[0]
        with track_progress(_PROGRESS_LABEL, 1) as advance:
            scores[is_candidate] = self._score_candidates(inputs.filter(is_candidate), advance, 1, min_scores)
        return scores

    def retrieve_findings(self, posts: pl.DataFrame) -> Findings:
        """Return the findings for the `title`, `text` and optional `preceding_text` of each row.

        Each post's language is judged alone. `ScreenedBatch` also considers the rest of the subject's history.
        """
        symptom_ids = pl.Series(self.bundle.symptom_ids)
        evidence_tables = [pl.DataFrame(schema=EVIDENCE_SCHEMA)]
        language_batches = []
        post_scores = np.zeros((posts.height, len(self.bundle.output_names)), np.float32)
        for sentences, scores, batch_languages in self._iter_scored_batches(posts, post_scores):
            rows, maxima = compute_post_maxima(sentences, scores)
            post_scores[rows] = np.maximum(post_scores[rows], maxima)
            evidence_tables.append(build_evidence_table(sentences, scores[:, :-1], self.thresholds, symptom_ids))
            language_batches.append(batch_languages)
        languages = np.concatenate(language_batches)
        findings = Findings(post_scores[:, :-1], post_scores[:, -1], pl.concat(evidence_tables), languages)
        return findings.mask_posts(languages["class"] == Language.FOREIGN)

    def score_posts(self, posts: pl.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the encoder's post scores. They are those of `retrieve_findings`, without the prefilter's estimates.

        Returns:
            The row indices of the posts in which a sentence was encoded, their scores with shape (rows, outputs), and
            the result of `classify_posts`. Every other assessed post scores 0.
        """
        results = (
            (*compute_post_maxima(batch.sentences, batch.scores), batch.languages)
            for batch in self._iter_scored_batches(posts)
        )
        rows, scores, languages = map(np.concatenate, zip(*results, strict=True))
        return rows, scores, languages

    def _iter_scored_batches(self, posts: pl.DataFrame, estimates: np.ndarray | None = None) -> Iterator[_ScoredBatch]:
        """Yield the encoded sentences. Each post's row of `estimates` receives the maximum over its other sentences."""
        extract_candidates = partial(self._extract_candidates, estimates)
        indexed_posts = posts.select(pl.col("title", "text").cast(pl.String)).with_row_index("row")
        if "preceding_text" in posts and posts["preceding_text"].is_not_null().any():
            indexed_posts = indexed_posts.with_columns(posts["preceding_text"])
        pool = get_shared_thread_pool(pl.thread_pool_size())  # a new thread would compile every regex again
        with track_progress(_PROGRESS_LABEL, posts.height) as advance:
            for batch in _split_by_bytes(indexed_posts, _BATCH_BYTES):
                results = pool.map(extract_candidates, _split_by_bytes(batch, _THREAD_BATCH_BYTES))
                candidate_tables, languages = zip(*results, strict=True)
                candidates = pl.concat(candidate_tables)
                scores = self._score_candidates(candidates, advance, batch.height)
                yield _ScoredBatch(candidates, scores, np.concatenate(languages))

    def _extract_candidates(self, estimates: np.ndarray | None, posts: pl.DataFrame) -> tuple[pl.DataFrame, np.ndarray]:
        """Return the sentences to encode, with their normalized `text` and `passage`, and each post's language."""
        sentences = split_sentences(posts)
        sentences = sentences.with_columns(text=normalize_sentences(sentences["sentence"]))
        sentences, languages = select_supported_text(posts, sentences, self.languages)
        is_candidate, sentence_estimates = self._apply_prefilter(sentences["text"])
        if "preceding_text" in posts:
            sentences = add_chat_context(
                sentences.with_row_index().filter(pl.col("text") != ""), posts["preceding_text"]
            )
            is_candidate = is_candidate[sentences["index"]] | self._apply_prefilter(_join_prefixes(sentences))[0]
            sentence_estimates = sentence_estimates[sentences["index"]] * ~is_candidate[:, None]
        sentences = sentences.with_columns(row=posts["row"].gather(sentences["row"]), is_candidate=is_candidate)
        if estimates is not None:
            rows, maxima = compute_post_maxima(sentences, sentence_estimates)
            estimates[rows] = maxima
        # Passages are built only for the posts that have a candidate.
        candidate_rows = sentences.filter("is_candidate")["row"]
        sentences = sentences.filter(pl.col("row").is_in(candidate_rows.implode()), pl.col("text") != "")
        passages = build_passages(sentences) if self.context else sentences["text"]
        if self.context and "preceding" in sentences:
            is_first_passage = pl.col("passage") == pl.col("passage").first().over("row")
            parts = pl.when(is_first_passage).then("preceding"), "passage"
            sentences = sentences.with_columns(passage=passages)
            passages = sentences.select(pl.concat_str(parts, separator=" ", ignore_nulls=True)).to_series()
        return sentences.with_columns(passage=passages).filter("is_candidate"), languages

    def _apply_prefilter(self, texts: pl.Series) -> tuple[np.ndarray, np.ndarray]:
        """Return which normalized `texts` to encode, and estimated scores, which are 0 for those and for empty ones."""
        has_words = (texts != "").to_numpy()
        estimates = np.zeros((len(texts), len(self.bundle.output_names)), np.float32)
        if not self.fast:
            return has_words, estimates
        margins = self.bundle.prefilter.compute_margins(texts)
        is_passed = select_by_margins(margins, self.strictness)
        if (probabilities := self.bundle.prefilter.estimate_probabilities(margins)) is not None:
            limits = _MAX_ESTIMATE_FRACTION * np.append(self.thresholds, self.thresholds.max())
            np.minimum(probabilities, limits, out=estimates, where=(has_words & ~is_passed)[:, None])
            estimates[:, -1] = estimates.max(axis=1)
        return has_words & is_passed, estimates

    def _score_candidates(
        self, candidates: pl.DataFrame, advance: Callable[[float], None], work: float, min_scores: ArrayLike = 0
    ) -> np.ndarray:
        """Return the scores of each normalized `text` within its `passage`, and advance the progress by `work`."""
        context = self.bundle.description.context
        prefilter = self.bundle.prefilter
        margins = np.empty((candidates.height, 0))
        if prefilter.has_penalties:
            margins = prefilter.compute_margins(candidates["text"])
        logits = self._compute_logits(candidates["text"], advance, work * (1 - _PASSAGE_WORK_FRACTION))
        overall_scores = self.bundle.compute_probabilities(logits, margins)[:, -1]
        upper_bounds = self.bundle.compute_probabilities(logits + context.max_logit_shift, margins)[:, :-1]
        needs_passage = (
            (overall_scores >= context.min_score)
            & (upper_bounds >= np.asarray(min_scores)).any(axis=1)
            & (candidates["text"] != candidates["passage"]).to_numpy()
        )
        passages = candidates["passage"].filter(needs_passage)
        passage_logits = self._compute_logits(passages, advance, work * _PASSAGE_WORK_FRACTION)
        logits[needs_passage] = context.blend_logits(logits[needs_passage], passage_logits)
        scores = self.bundle.compute_probabilities(logits, margins)
        if "prefix" in candidates:
            has_prefix = candidates["prefix"].is_not_null().to_numpy()
            scores[has_prefix] = np.maximum(
                scores[has_prefix], self._score_continuations(candidates.filter(has_prefix))
            )
        return scores

    def _score_continuations(self, sentences: pl.DataFrame) -> np.ndarray:
        """Return the scores of each `prefix` and `text` as one sentence, for the symptoms that `text` completes.

        The other scores are 0, so that "brb" does not repeat the evidence of the message before it.
        """
        scores = np.zeros((sentences.height, len(self.bundle.output_names)), np.float32)
        joined_texts = _join_prefixes(sentences)
        is_candidate, _ = self._apply_prefilter(joined_texts)
        scores[is_candidate] = self._score_texts(joined_texts.filter(is_candidate))
        is_evidence = scores[:, :-1] >= self.bundle.thresholds
        rows = np.flatnonzero(is_evidence.any(axis=1))
        joined = scores[rows, :-1]
        alone = self._score_texts(sentences["prefix"].gather(rows))[:, :-1]
        has_raised_odds = joined * (1 - alone) >= _MIN_CONTINUATION_ODDS_RATIO * alone * (1 - joined)
        is_evidence[rows] &= has_raised_odds & (alone < self.bundle.thresholds)
        return scores * np.column_stack([is_evidence, is_evidence.any(axis=1)])

    def _score_texts(self, texts: pl.Series) -> np.ndarray:
        """Return the scores of normalized `texts`, each alone."""
        return self._score_candidates(pl.DataFrame({"text": texts, "passage": texts}), lambda _: None, 0)

    def _compute_logits(self, texts: pl.Series, advance: Callable[[float], None], work: float) -> np.ndarray:
        unique_texts = texts.unique().sort()
        # Texts of similar length are encoded together, because each of the encoder's batches has a single length.
        length_order = unique_texts.str.len_bytes().arg_sort().to_numpy()
        logits = np.empty((len(unique_texts), len(self.bundle.output_names)), np.float32)
        for start in range(0, len(unique_texts), _ENCODER_BATCH_SIZE):
            indices = length_order[start : start + _ENCODER_BATCH_SIZE]
            logits[indices] = self.bundle.compute_logits(self._encoder.embed_texts(unique_texts.gather(indices)))
            advance(work * len(indices) / len(unique_texts))
        if unique_texts.is_empty():
            advance(work)
        return logits[texts.rank("dense").to_numpy() - 1]


def _join_prefixes(sentences: pl.DataFrame) -> pl.Series:
    """Return each sentence's `prefix` followed by its `text`, or "" if it has no prefix."""
    return (sentences["prefix"] + " " + sentences["text"]).fill_null("")


def _split_by_bytes(posts: pl.DataFrame, batch_bytes: int) -> Iterator[pl.DataFrame]:
    """Yield consecutive batches of posts with about `batch_bytes` bytes of text each."""
    post_bytes = pl.sum_horizontal(pl.col("title", "text").str.len_bytes().cast(pl.Int64))
    batch_indices = posts.select(post_bytes.cum_sum() // batch_bytes).to_series().to_numpy()
    boundaries = np.flatnonzero(np.diff(batch_indices)) + 1
    for start, end in pairwise([0, *boundaries.tolist(), posts.height]):
        yield posts[start:end]
