"""The `keywords` retriever, which scores a sentence by its word that is most similar to a symptom's keywords."""

import numpy as np
import polars as pl

from symptrace.io.files import PathLike
from symptrace.symptoms.catalogue import read_catalogue
from symptrace.symptoms.retrievers.base import EVIDENCE_SCHEMA, Findings, build_evidence_table, compute_post_maxima
from symptrace.symptoms.retrievers.lexicon import build_lexicon, check_beta, get_default_beta
from symptrace.text.language_set import ENGLISH_ONLY
from symptrace.text.sentences import split_sentences
from symptrace.text.terms import count_terms, find_vocabulary_indices
from symptrace.utils.progress import track_progress

_POST_BATCH_SIZE = 50_000


class KeywordRetriever:
    """Scores are cosine similarities between word vectors.

    Args:
        vectors: A file in GloVe's text format. Default: the encoder's word vectors.
        catalogue: A TOML file of symptoms and keywords. Default: the built-in catalogue.
        beta: The similarity that evidence must exceed. Default: `get_default_beta(vectors)`.

    Raises:
        InputError: A file is invalid, or `beta` is not between 0 and 1.
    """

    def __init__(
        self, vectors: PathLike | None = None, catalogue: PathLike | None = None, beta: float | None = None
    ) -> None:
        beta = check_beta(get_default_beta(vectors) if beta is None else beta)
        self.symptoms = read_catalogue(catalogue)
        self.languages = ENGLISH_ONLY if catalogue is None else None  # a user's keywords can be in any language
        # A threshold is inclusive and `beta` is exclusive.
        self.thresholds = np.full(len(self.symptoms), np.nextafter(np.float32(beta), np.float32(1)))
        self._lexicon = build_lexicon(self.symptoms, vectors)

    def retrieve_findings(self, posts: pl.DataFrame) -> Findings:
        """Return the findings for the `title` and `text` of each row."""
        symptom_ids = pl.Series([symptom.id for symptom in self.symptoms])
        post_scores = np.zeros((posts.height, len(self.symptoms)), np.float32)
        evidence_tables = [pl.DataFrame(schema=EVIDENCE_SCHEMA)]
        with track_progress("Matching keywords", posts.height) as advance:
            for start in range(0, posts.height, _POST_BATCH_SIZE):
                sentences = split_sentences(posts.slice(start, _POST_BATCH_SIZE)).with_columns(pl.col("row") + start)
                scores = self._score_sentences(sentences["sentence"])
                rows, maxima = compute_post_maxima(sentences, scores)
                post_scores[rows] = maxima
                evidence_tables.append(build_evidence_table(sentences, scores, self.thresholds, symptom_ids))
                advance(_POST_BATCH_SIZE)
        return Findings(post_scores, post_scores.max(axis=1), pl.concat(evidence_tables))

    def _score_sentences(self, sentences: pl.Series) -> np.ndarray:
        terms = count_terms(sentences)
        lexicon_indices = find_vocabulary_indices(terms.vocabulary, self._lexicon.words)
        similarities = np.where(lexicon_indices >= 0, self._lexicon.similarity[lexicon_indices].T, 0)
        nonempty_rows = np.flatnonzero(np.diff(terms.counts.indptr))
        row_offsets = terms.counts.indptr[nonempty_rows]
        scores = np.zeros((len(sentences), len(self.symptoms)), np.float32)
        for symptom_index, term_similarities in enumerate(similarities):
            entry_similarities = term_similarities[terms.counts.indices]
            scores[nonempty_rows, symptom_index] = np.maximum.reduceat(entry_similarities, row_offsets)
        return scores
