"""The interface of a retriever, and its result."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import polars as pl

from symptrace.symptoms.catalogue import Symptom

EVIDENCE_SCHEMA: dict[str, pl.DataType] = {
    "row": pl.UInt32(),  # the post's row index in the input frame
    "symptom": pl.String(),
    "score": pl.Float32(),
    "field": pl.Enum(["title", "text"]),
    "start": pl.UInt32(),  # the sentence is post[field][start:end], in characters
    "end": pl.UInt32(),
    "sentence": pl.String(),
}


@dataclass(frozen=True)
class Findings:
    """A retriever's result for a frame of posts.

    Attributes:
        scores: Shape (posts, symptoms). NaN for a post that is not assessed.
        overall: The score for any symptom, with shape (posts,). NaN for a post that is not assessed.
        evidence: A row of `EVIDENCE_SCHEMA` for each sentence and symptom that reaches the symptom's threshold, sorted
            by row, field, start and symptom.
        languages: The result of `classify_posts`, if the retriever computed it.
    """

    scores: np.ndarray
    overall: np.ndarray
    evidence: pl.DataFrame
    languages: np.ndarray | None = None

    def mask_posts(self, is_foreign: np.ndarray) -> Findings:
        """Return a copy in which the posts of `is_foreign` that have no evidence are not assessed."""
        is_masked = is_foreign.copy()
        is_masked[self.evidence["row"].to_numpy()] = False
        scores = self.scores.copy()
        scores[is_masked] = np.nan
        overall = self.overall.copy()
        overall[is_masked] = np.nan
        return replace(self, scores=scores, overall=overall)


class Retriever(Protocol):
    """Finds the sentences that are evidence of each of `symptoms`."""

    @property
    def symptoms(self) -> tuple[Symptom, ...]: ...

    @property
    def languages(self) -> tuple[str, ...] | None:
        """The ISO 639-1 codes of the languages that are assessed, or None for every language."""
        ...

    @property
    def thresholds(self) -> np.ndarray: ...

    def retrieve_findings(self, posts: pl.DataFrame) -> Findings:
        """Return the findings for the `title` and `text` of each row. They never depend on the other rows."""
        ...


def build_evidence_table(
    sentences: pl.DataFrame, scores: np.ndarray, thresholds: np.ndarray, symptom_ids: pl.Series
) -> pl.DataFrame:
    """Return a row of `EVIDENCE_SCHEMA` for each entry of `scores` (sentences, symptoms) that reaches its threshold."""
    sentence_indices, symptom_indices = np.nonzero(scores >= thresholds)
    evidence = sentences[sentence_indices].with_columns(
        symptom=symptom_ids.gather(symptom_indices), score=pl.Series(scores[sentence_indices, symptom_indices])
    )
    return evidence.select(*EVIDENCE_SCHEMA)


def compute_post_maxima(sentences: pl.DataFrame, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct values of the sorted column `row`, and the maximum of each one's rows of `scores`."""
    rows, first_indices = np.unique(sentences["row"].to_numpy(), return_index=True)
    return rows, np.maximum.reduceat(scores, first_indices)
