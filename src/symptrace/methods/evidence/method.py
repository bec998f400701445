"""A logistic model over the weight of a subject's symptom evidence and of their words.

Every input is a rate, so neither the number of posts nor their length is a signal.
"""

from dataclasses import replace
from typing import Self

import numpy as np
import polars as pl
from scipy.special import expit

from symptrace.exceptions import InputError, Parameter
from symptrace.io.serialization import Tree
from symptrace.methods.base import Method, Quote, Reason, ReasonDescription, Scores
from symptrace.methods.evidence.features import EvidenceFeatures
from symptrace.methods.evidence.post_model import PostModel, compute_log_ratio_weights
from symptrace.methods.evidence.rate_model import RateModel, fit_rate_model, get_assessed_counts, update_totals
from symptrace.methods.histories import MIN_SUBJECTS_PER_CLASS, Histories, generate_fold_masks
from symptrace.methods.registry import METHODS
from symptrace.methods.state import State
from symptrace.methods.words import build_word_reasons
from symptrace.symptoms.catalogue import SYMPTOMS
from symptrace.symptoms.retrievers.bundle import RetrieverBundle
from symptrace.symptoms.retrievers.sentences import SentenceRetriever
from symptrace.text.language import Language
from symptrace.text.language_set import format_language_names
from symptrace.text.posts import Posts
from symptrace.text.terms import build_vocabulary_projection
from symptrace.utils.formatting import pluralize
from symptrace.utils.numerics import round_to_fixed_point, safe_divide

_PREFILTER_STRICTNESS = 3.0  # about 2% of ordinary sentences pass
_PREFIX_LENGTHS = (15, 45, 150)  # training also uses these prefixes of each history, to calibrate early scores
_OVERALL = "overall"
_WORDS = "words"
_NON_SYMPTOM_LABELS = {_OVERALL: "Any symptom", _WORDS: "Choice of words"}


class Evidence(Method[EvidenceFeatures, np.ndarray], spec=METHODS["evidence"]):
    """The totals are those of `rate_model`."""

    max_steps_per_update = 100_000
    skips_posts = True
    vocabulary: pl.Series
    word_weights: np.ndarray
    post_model: PostModel
    rate_model: RateModel
    _skipped_post_count = 0
    _skipped_subject_count = 0

    def __init__(self, *, parts: str, seed: int) -> None:
        self.parts = parts
        self.seed = seed
        self.retriever = _create_retriever(RetrieverBundle.load_default(), _PREFILTER_STRICTNESS)

    def fit(self, training: Histories) -> None:
        assessed = self._select_assessed_posts(training)
        self._skipped_post_count = len(training.posts) - len(assessed.posts)
        self._skipped_subject_count = len(training) - len(assessed)
        fold_masks = list(generate_fold_masks(assessed.labels, self.seed))
        features = self.features(assessed.posts)
        features = replace(features, assessment_languages=np.full_like(features.languages, Language.SUPPORTED))
        candidate_weights, post_word_weights = self._fit_weights(assessed, features, fold_masks)
        state = assessed.create_state(_PREFIX_LENGTHS)
        totals = update_totals(state, features, candidate_weights, post_word_weights)
        self.rate_model, self.threshold = fit_rate_model(totals, state.steps, assessed.labels, fold_masks)

    def _select_assessed_posts(self, training: Histories) -> Histories:
        """Return the assessed posts of the subjects who have any."""
        assessed = training.select_posts(self.features(training.posts).compute_assessed_mask(training))
        assessed = assessed.select_subjects(assessed.post_counts > 0)
        class_counts = np.bincount(assessed.labels, minlength=2)
        if class_counts.min() < MIN_SUBJECTS_PER_CLASS <= np.bincount(training.labels, minlength=2).min():
            raise InputError(
                t"The method evidence reads only {format_language_names(self.retriever.languages)}, and needs "
                t"{MIN_SUBJECTS_PER_CLASS} subjects of each class with an assessed post. This corpus has "
                t"{class_counts[1]:,} positive and {class_counts[0]:,} negative. For another language, use "
                t"{Parameter('parts', 'words')} or {Parameter('method', 'bag-of-words')}."
            )
        return assessed

    def _fit_weights(
        self, training: Histories, features: EvidenceFeatures, fold_masks: list[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fit the word weights and the post model.

        Returns:
            The weight of each candidate, and the summed weight of each post's words. Both are out of fold, because
            weights overfit the subjects that they are learned on.
        """
        labels = training.labels
        terms = features.terms
        vocabulary = terms.vocabulary.clear() if self.parts == "evidence" else terms.vocabulary
        projection = build_vocabulary_projection(terms.vocabulary, vocabulary)
        subject_word_counts = terms.count_in_vocabulary(vocabulary, training.post_counts)
        candidates = features.select_candidates(vocabulary)
        post_subjects = training.subject_indices
        candidate_subjects = post_subjects[features.candidate_indices]

        candidate_weights = np.empty(len(candidate_subjects))
        post_word_weights = np.empty(len(terms))
        for is_held_out in fold_masks:
            fold_word_weights = compute_log_ratio_weights(subject_word_counts[~is_held_out], labels[~is_held_out])
            post_indices = np.flatnonzero(is_held_out[post_subjects])
            post_word_weights[post_indices] = terms[post_indices].multiply_weights(projection @ fold_word_weights)
            is_training = ~is_held_out[candidate_subjects]
            fold_model = PostModel.fit(candidates.select_posts(is_training), candidate_subjects[is_training], labels)
            candidate_weights[~is_training] = fold_model.predict_weights(candidates.select_posts(~is_training))

        word_weights = compute_log_ratio_weights(subject_word_counts, labels)
        post_model = PostModel.fit(candidates, candidate_subjects, labels)
        is_used = (word_weights > 0) | (post_model.word_coefficients != 0)
        self.vocabulary = vocabulary.filter(is_used)
        self.word_weights = word_weights[is_used]
        self.post_model = replace(post_model, word_coefficients=post_model.word_coefficients[is_used])
        return candidate_weights, post_word_weights

    def notes(self) -> list[str]:
        notes = []
        if self._skipped_post_count:
            notes.append(f"Training left out {pluralize(self._skipped_post_count, 'post')} in an unsupported language.")
        if self._skipped_subject_count:
            subjects = pluralize(self._skipped_subject_count, "subject")
            notes.append(f"Training left out {subjects} with no assessed post.")
        return notes

    def features(self, posts: Posts) -> EvidenceFeatures:
        if self.parts == "words":
            return EvidenceFeatures.from_words(self.retriever, posts)
        return EvidenceFeatures.from_retriever(self.retriever, posts)

    def update(self, state: State, features: EvidenceFeatures) -> np.ndarray:
        projection = build_vocabulary_projection(features.terms.vocabulary, self.vocabulary)
        post_word_weights = features.terms.multiply_weights(projection @ self.word_weights)
        candidate_weights = self.post_model.predict_weights(features.select_candidates(self.vocabulary))
        return update_totals(state, features, candidate_weights, post_word_weights)

    def score(self, totals: np.ndarray) -> Scores:
        return Scores.of(expit(self.rate_model.compute_log_odds(totals)))

    def count_assessed(self, totals: np.ndarray) -> np.ndarray:
        return get_assessed_counts(totals)

    def explain(self, history: Histories) -> list[Reason]:
        """Return shares of the log-odds above those of an equally long history with no evidence or weighted word."""
        features = self.features(history.posts)
        contributions = self.rate_model.compute_contributions(self.update(history.create_state(), features))[0]
        per_post_share, per_candidate_share, word_share = safe_divide(contributions, contributions.sum()).tolist()
        evidence_share = per_post_share + per_candidate_share
        is_assessed = features.compute_assessed_mask(history)
        symptom_shares = evidence_share * self._compute_symptom_fractions(features, is_assessed)

        # A symptom is named only if a sentence can be quoted for it. The others count as overall evidence.
        quotes = self._quote_sentences(history, features)
        output_names = self.retriever.bundle.output_names
        shares = {name: float(symptom_shares[output_names.index(name)]) for name in quotes}
        shares[_OVERALL] = max(evidence_share - sum(shares.values()), 0)
        shares[_WORDS] = word_share
        quotes[_WORDS] = self._quote_words(history, is_assessed)
        reasons = []
        for name, share in sorted(shares.items(), key=lambda item: -item[1]):
            note = f"{share:.0%} of the score"
            if name == _OVERALL:
                note += ", from evidence of any kind and from sentences below their thresholds"
            reasons.append(Reason(name, share, note, quotes.get(name, [])))
        return reasons

    def _compute_symptom_fractions(self, features: EvidenceFeatures, is_assessed: np.ndarray) -> np.ndarray:
        """Return each symptom's fraction of the evidence. A post's weight is divided by its symptom scores."""
        candidates = features.select_candidates(self.vocabulary)
        weights = self.post_model.predict_weights(candidates) * is_assessed[features.candidate_indices]
        symptom_scores = candidates.scores[:, :-1]
        post_fractions = symptom_scores / np.maximum(symptom_scores.sum(axis=1, keepdims=True), 1)
        return safe_divide(weights @ post_fractions, weights.sum())

    def _quote_sentences(self, history: Histories, features: EvidenceFeatures) -> dict[str, list[Quote]]:
        """Return the evidence sentences of each symptom that has any, strongest first."""
        max_symptom_scores = features.scores[:, :-1].max(axis=1).toarray()
        post_indices = np.flatnonzero(max_symptom_scores >= round_to_fixed_point(self.retriever.thresholds).min())
        evidence = self.retriever.retrieve_findings(history.posts.frame[post_indices]).evidence
        evidence = evidence.sort("score", descending=True, maintain_order=True)
        quotes: dict[str, list[Quote]] = {}
        for row, symptom, score, sentence in evidence.select("row", "symptom", "score", "sentence").iter_rows():
            quotes.setdefault(symptom, []).append(Quote(int(post_indices[row]) + 1, sentence, score))
        return quotes

    def _quote_words(self, history: Histories, is_assessed: np.ndarray) -> list[Quote]:
        """Return, for the words of highest total weight, the assessed post that uses each most. No post repeats."""
        counts = history.posts.terms().count_in_vocabulary(self.vocabulary)
        counts.data *= np.repeat(is_assessed, np.diff(counts.indptr))
        counts.eliminate_zeros()
        quotes: dict[int, Quote] = {}
        for reason in build_word_reasons(history, counts, self.vocabulary, counts.sum(axis=0) * self.word_weights):
            top_quote = reason.quotes[0]
            quote = quotes.get(top_quote.post, top_quote._replace(words=()))
            quotes[quote.post] = quote._replace(words=(*quote.words, reason.name))
        return list(quotes.values())

    def format_reason(self, reason: Reason) -> str:
        return f"{reason.name}: {reason.note}"  # the note states the value

    def describe_reason(self, reason: Reason) -> ReasonDescription:
        summary = f"{reason.value:.0%}"
        if reason.name in _NON_SYMPTOM_LABELS:
            return ReasonDescription(_NON_SYMPTOM_LABELS[reason.name], summary, reason.note)
        label = next(symptom.name for symptom in SYMPTOMS if symptom.id == reason.name)
        return ReasonDescription(label, summary, reason.note, symptom=reason.name)

    def to_tree(self) -> Tree:
        return {
            "parts": self.parts,
            "weights": self.retriever.bundle.to_tree(),
            "strictness": self.retriever.strictness,
            "vocabulary": self.vocabulary.to_list(),
            "post_model": self.post_model.to_tree(),
            "word_weights": self.word_weights,
            "average": self.rate_model.average_rates,
            "coefficients": self.rate_model.coefficients,
            "intercept": self.rate_model.intercept,
        }

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        method = cls.__new__(cls)  # a saved model uses its stored bundle, never the shipped one
        method.parts = tree["parts"]
        method.retriever = _create_retriever(RetrieverBundle.from_tree(tree["weights"]), tree["strictness"])
        method.vocabulary = pl.Series(tree["vocabulary"], dtype=pl.String)
        method.post_model = PostModel.from_tree(tree["post_model"])
        method.word_weights = tree["word_weights"]
        method.rate_model = RateModel(tree["average"], tree["coefficients"], tree["intercept"])
        return method


def _create_retriever(bundle: RetrieverBundle, strictness: float) -> SentenceRetriever:
    """Return a retriever without passages, which would double the encoding. The post model sees the whole post."""
    return SentenceRetriever(bundle, fast=True, strictness=strictness, context=False)
