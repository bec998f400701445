"""The features of single posts: their symptom scores, words and language."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl
from scipy import sparse

from symptrace.methods.evidence.post_model import CandidatePosts
from symptrace.methods.histories import Histories
from symptrace.symptoms.retrievers.sentences import SentenceRetriever
from symptrace.text.language import Language
from symptrace.text.posts import Posts
from symptrace.text.terms import Terms
from symptrace.text.writer_language import select_foreign_posts
from symptrace.utils.numerics import round_to_fixed_point


@dataclass(frozen=True)
class EvidenceFeatures:
    """A row for each post.

    Attributes:
        scores: The retriever's scores: a column for each symptom, then the overall one. Only candidates have entries.
        terms: The words.
        languages: The `Language` of each post.
        assessment_languages: The same, but `SUPPORTED` for a post with evidence, which is always assessed.
    """

    scores: sparse.csr_array
    terms: Terms
    languages: np.ndarray
    assessment_languages: np.ndarray

    @classmethod
    def from_retriever(cls, retriever: SentenceRetriever, posts: Posts) -> EvidenceFeatures:
        table = posts.derived(retriever.cache_key, partial(_score_posts, retriever))
        scores = table[:, :-1]
        languages = table[:, -1:].toarray().ravel().astype(np.int8)
        candidate_indices = _find_nonempty_rows(scores)
        symptom_scores = scores[candidate_indices].toarray()[:, :-1]
        has_evidence = (symptom_scores >= round_to_fixed_point(retriever.thresholds)).any(axis=1)
        assessment_languages = languages.copy()
        assessment_languages[candidate_indices[has_evidence]] = Language.SUPPORTED
        return cls(scores, posts.terms(), languages, assessment_languages)

    @classmethod
    def from_words(cls, retriever: SentenceRetriever, posts: Posts) -> EvidenceFeatures:
        """Return features with no candidate, in which every post is assessed: words are counted in any language."""
        languages = np.full(len(posts), Language.SUPPORTED, np.int8)
        scores = sparse.csr_array((len(posts), len(retriever.bundle.output_names)))
        return cls(scores, posts.terms(), languages, languages)

    @cached_property
    def candidate_indices(self) -> np.ndarray:
        """The indices of the posts with a sentence that passed the prefilter."""
        return _find_nonempty_rows(self.scores)

    def select_candidates(self, vocabulary: pl.Series) -> CandidatePosts:
        """Return the candidates, with their counts of the words in `vocabulary`."""
        terms = self.terms[self.candidate_indices]
        scores = self.scores[self.candidate_indices].toarray()
        return CandidatePosts(scores, terms.count_in_vocabulary(vocabulary), terms.lengths)

    def compute_assessed_mask(self, histories: Histories) -> np.ndarray:
        """Return whether each post of `histories` is assessed, given the subject's whole history."""
        is_foreign = select_foreign_posts(histories.subject_indices, self.languages)
        return ~is_foreign | (self.assessment_languages == Language.SUPPORTED)


def _score_posts(retriever: SentenceRetriever, posts: pl.DataFrame) -> sparse.csr_array:
    """Return the scores of each post, and its `Language` in one more column, so that both are cached together."""
    candidate_indices, scores, languages = retriever.score_posts(posts)
    output_count = len(retriever.bundle.output_names)
    rows = np.repeat(candidate_indices, output_count)
    columns = np.tile(np.arange(output_count), len(candidate_indices))
    entries = round_to_fixed_point(scores).ravel(), np.array((rows, columns), np.int32)
    score_matrix = sparse.csr_array(entries, (posts.height, output_count))
    return sparse.hstack([score_matrix, sparse.csr_array(languages["class"][:, None])], format="csr")


def _find_nonempty_rows(matrix: sparse.csr_array) -> np.ndarray:
    return np.flatnonzero(np.diff(matrix.indptr))
