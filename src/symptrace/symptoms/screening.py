"""Joins a retriever's findings to the posts and subjects of a batch."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from symptrace.corpus.corpus import Corpus
from symptrace.corpus.identity import compute_exported_post_ids
from symptrace.symptoms.catalogue import Symptom
from symptrace.symptoms.profiles import PHQ9_IDS, compute_profiles, compute_sightings, compute_windows, group_by_phq9
from symptrace.symptoms.retrievers.base import Findings, Retriever
from symptrace.text.language import classify_posts
from symptrace.text.language_set import LANGUAGE_NAMES
from symptrace.text.writer_language import resolve_language_codes, select_foreign_posts


@dataclass(frozen=True)
class ScreenedBatch:
    """The output tables of `screen` for one batch, each computed on access.

    Attributes:
        corpus: The batch.
        findings: The retriever's result for `corpus.posts`.
        symptoms: The retriever's catalogue.
        phq9: Whether `profiles`, `windows` and `sightings` use the PHQ-9's nine groups instead of the symptoms.
        languages: The supported languages, which a post of uncertain language is assumed to be in.
    """

    corpus: Corpus
    findings: Findings
    symptoms: tuple[Symptom, ...]
    phq9: bool = False
    languages: tuple[str, ...] = tuple(LANGUAGE_NAMES)

    @classmethod
    def from_findings(cls, corpus: Corpus, findings: Findings, retriever: Retriever, phq9: bool) -> ScreenedBatch:
        """Return a batch in which the foreign posts, given their subject's whole history, are not assessed."""
        if retriever.languages is None:
            return cls(corpus, findings, retriever.symptoms, phq9)
        languages = _get_post_languages(corpus, findings, retriever.languages)
        is_foreign = select_foreign_posts(corpus.subject_indices, languages["class"])
        findings = replace(findings, languages=languages).mask_posts(is_foreign)
        return cls(corpus, findings, retriever.symptoms, phq9, retriever.languages)

    @cached_property
    def posts(self) -> pl.DataFrame:
        """The corpus's posts, with the column `assessed`."""
        return self.corpus.posts.with_columns(assessed=pl.Series(self.findings.overall).is_not_nan())

    @cached_property
    def evidence_spans(self) -> pl.DataFrame:
        """The evidence, with each sentence's `field`, `start` and `end` in its post."""
        evidence = self.findings.evidence
        return self.corpus.posts.select("subject", "post", "time")[evidence["row"]].hstack(evidence.drop("row"))

    @property
    def scores(self) -> pl.DataFrame:
        symptom_scores = {symptom.id: self.findings.scores[:, index] for index, symptom in enumerate(self.symptoms)}
        scores = pl.DataFrame({"overall": self.findings.overall} | symptom_scores, nan_to_null=True)
        post_languages = _get_post_languages(self.corpus, self.findings, self.languages)
        language = resolve_language_codes(self.corpus.subject_indices, post_languages, self.languages)
        post_ids = compute_exported_post_ids(self.corpus.posts)
        return self.corpus.posts.select("subject", "post", "time").hstack(scores).with_columns(language, post_ids)

    @cached_property
    def evidence(self) -> pl.DataFrame:
        post_ids = compute_exported_post_ids(self.corpus.posts, self.findings.evidence["row"])
        return self.evidence_spans.select("subject", "post", "time", "symptom", "score", "sentence", post_ids)

    @cached_property
    def profiles(self) -> pl.DataFrame:
        return compute_profiles(self.corpus.subjects["subject"], self.posts, self._profile_evidence, self._profile_ids)

    @property
    def windows(self) -> pl.DataFrame:
        return compute_windows(self.posts, self._profile_evidence, self._profile_ids)

    @property
    def sightings(self) -> pl.DataFrame:
        return compute_sightings(self.profiles, self._profile_evidence, self._profile_ids)

    @property
    def _profile_evidence(self) -> pl.DataFrame:
        return group_by_phq9(self.evidence_spans, self.symptoms) if self.phq9 else self.evidence_spans

    @property
    def _profile_ids(self) -> tuple[str, ...]:
        return PHQ9_IDS if self.phq9 else tuple(symptom.id for symptom in self.symptoms)


def _get_post_languages(corpus: Corpus, findings: Findings, supported: tuple[str, ...]) -> np.ndarray:
    return classify_posts(corpus.posts, supported) if findings.languages is None else findings.languages
