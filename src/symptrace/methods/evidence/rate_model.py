"""The subject-level logistic model over three rates.

The rates are the weight of evidence per post, the weight of evidence per candidate, and the weight of words per word.
Totals have shape (step_count, 2, 3): the numerators and then the denominators of those rates.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from symptrace.methods.evidence.features import EvidenceFeatures
from symptrace.methods.logistic import fit_logistic
from symptrace.methods.state import State, Steps
from symptrace.text.language import Language
from symptrace.text.writer_language import select_foreign_classes
from symptrace.utils.numerics import round_to_fixed_point, safe_divide

_PSEUDO_COUNTS = np.array([100, 8, 2500])  # the posts, candidates and words of an average subject that start a history
_MIN_AVERAGE_RATES = np.array([1e-4, 1e-4, 1e-5])  # without a floor, noise in a rate near 0 would be magnified
_PRIOR_PREVALENCE = 0.1  # of the average. That of a balanced corpus would start every subject at the threshold
_L2_PENALTY = 10
_MIN_INPUT_SCALE = 0.05

# The columns of the running sums, and their arrangement as totals.
_EVIDENCE_WEIGHT, _WORD_WEIGHT, _POST_COUNT, _CANDIDATE_COUNT, _WORD_COUNT = _SUM_COLUMNS = range(5)
_TOTALS_LAYOUT = [[_EVIDENCE_WEIGHT, _EVIDENCE_WEIGHT, _WORD_WEIGHT], [_POST_COUNT, _CANDIDATE_COUNT, _WORD_COUNT]]


def update_totals(
    state: State, features: EvidenceFeatures, candidate_weights: np.ndarray, post_word_weights: np.ndarray
) -> np.ndarray:
    """Return the totals after each step, over the posts that are assessed given the history so far.

    Sums are kept for each `Language`, so a short post leaves the totals once later posts show a foreign writer.

    Args:
        state: The state to update.
        features: The features of the posts of `state.steps`.
        candidate_weights: The weight of each candidate.
        post_word_weights: The summed weight of each post's words.
    """
    values = np.zeros((len(post_word_weights), len(_SUM_COLUMNS)))
    values[features.candidate_indices, _EVIDENCE_WEIGHT] = candidate_weights
    values[features.candidate_indices, _CANDIDATE_COUNT] = 1
    values[:, _WORD_WEIGHT] = post_word_weights
    values[:, _POST_COUNT] = 1
    values[:, _WORD_COUNT] = features.terms.lengths
    language_counts = []
    language_sums = []
    for language in Language:
        language_counts.append(state.steps.filter_posts(features.languages == language).sizes)
        mask = features.assessment_languages == language
        language_sums.append(state.steps.filter_posts(mask).sum_by_step(round_to_fixed_point(values[mask])))
    is_foreign = select_foreign_classes(state.running("languages", np.column_stack(language_counts)))
    running_sums = state.running("sums", np.stack(language_sums, axis=1))
    return (running_sums * ~is_foreign[:, :, None]).sum(axis=1)[:, _TOTALS_LAYOUT]


def get_assessed_counts(totals: np.ndarray) -> np.ndarray:
    """Return the denominator of the per-post rate."""
    return totals[:, 1, 0].astype(np.int64)


@dataclass(frozen=True)
class RateModel:
    """The average of each rate, and a logistic model over the rates with no negative coefficient."""

    average_rates: np.ndarray
    coefficients: np.ndarray
    intercept: float

    def compute_log_odds(self, totals: np.ndarray) -> np.ndarray:
        return (_compute_inputs(totals, self.average_rates) * self.coefficients).sum(axis=1) + self.intercept

    def compute_contributions(self, totals: np.ndarray) -> np.ndarray:
        """Return the log-odds that each rate adds to a history of the same length whose numerators are 0."""
        baseline_inputs = _compute_inputs(totals * [[0], [1]], self.average_rates)
        return (_compute_inputs(totals, self.average_rates) - baseline_inputs) * self.coefficients


def fit_rate_model(
    totals: np.ndarray, steps: Steps, labels: np.ndarray, fold_masks: list[np.ndarray]
) -> tuple[RateModel, float]:
    """Return the model and its decision threshold.

    Args:
        totals: A row for each of `steps`. Each subject has a weight of 1, which their steps share.
        steps: The steps. Each subject's last one ends their history.
        labels: The label of each subject.
        fold_masks: The held-out subjects of each fold, on whose scores the threshold is chosen.
    """
    last_steps = steps.bounds[1:] - 1
    control_means = totals[last_steps[labels == 0]].mean(axis=0)
    positive_means = totals[last_steps[labels == 1]].mean(axis=0)
    numerators, denominators = control_means + _PRIOR_PREVALENCE * (positive_means - control_means)
    average_rates = np.maximum(safe_divide(numerators, denominators), _MIN_AVERAGE_RATES)

    inputs = _compute_inputs(totals, average_rates)
    targets = labels[steps.subjects]
    sample_weight = 1 / np.bincount(steps.subjects)[steps.subjects]
    model = RateModel(average_rates, *_fit_nonnegative_logistic(inputs, targets, sample_weight))

    held_out_log_odds = np.empty(len(labels))
    for is_held_out in fold_masks:
        rows = ~is_held_out[steps.subjects]
        coefficients, intercept = _fit_nonnegative_logistic(inputs[rows], targets[rows], sample_weight[rows])
        held_out_log_odds[is_held_out] = inputs[last_steps[is_held_out]] @ coefficients + intercept
    empty_inputs = _compute_inputs(np.zeros_like(totals[:1]), average_rates)[0]
    empty_log_odds = empty_inputs @ model.coefficients + model.intercept
    return model, _choose_threshold(labels, held_out_log_odds, empty_log_odds)


def _compute_inputs(totals: np.ndarray, average_rates: np.ndarray) -> np.ndarray:
    """Return log(1 + each rate over its average). Pseudo-counts shrink a short history towards the average."""
    numerators = totals[:, 0] / average_rates + _PSEUDO_COUNTS
    denominators = totals[:, 1] + _PSEUDO_COUNTS
    return np.ascontiguousarray(np.log1p(numerators / denominators))


def _fit_nonnegative_logistic(
    inputs: np.ndarray, labels: np.ndarray, sample_weight: np.ndarray
) -> tuple[np.ndarray, float]:
    """Fit on standardized `inputs`, and return the coefficients and the intercept on the original scale."""
    means = inputs.mean(axis=0)
    scales = np.maximum(inputs.std(axis=0), _MIN_INPUT_SCALE)
    standardized_coefficients, intercept = fit_logistic(
        (inputs - means) / scales,
        labels,
        sample_weight=sample_weight,
        penalty=_L2_PENALTY,
        nonnegative_count=inputs.shape[1],
    )
    coefficients = standardized_coefficients / scales
    return coefficients, float(intercept - coefficients @ means)


def _choose_threshold(labels: np.ndarray, log_odds: np.ndarray, empty_log_odds: float) -> float:
    """Return the probability with the best smoothed F1, so that no single subject determines it.

    It lies above `empty_log_odds`, those of an empty history. Otherwise every subject's first post would alert.
    """
    bandwidth = np.clip(log_odds.std() / 6, 0.01, 0.3)
    thresholds = empty_log_odds + bandwidth * np.linspace(1, 41, 241)
    soft_decisions = expit((log_odds[:, None] - thresholds) / bandwidth)
    half_f1 = labels @ soft_decisions / (soft_decisions.sum(axis=0) + labels.sum())
    return float(expit(thresholds[np.argmax(half_f1)]))
