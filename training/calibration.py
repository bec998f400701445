"""Platt scaling and threshold selection, on weighted samples of held-out sentences and posts."""

from collections.abc import Callable

import numpy as np
from labelled_data import BORDERLINE_TARGET, OUTPUT_NAMES, SELF_WORTH_COLUMNS, SUICIDAL_COLUMN
from scipy.optimize import minimize
from scipy.special import expit

MAX_PROBABILITY = 0.9
"""The upper bound of a symptom's probability. Some of the highest-scoring sentences are borderline or negative."""
MIN_SUICIDAL_RECALL = 0.8
"""Of all held-out sentences. That is about 0.9 in general forums, and 0.7 in crisis forums, where many are oblique."""
_SYMPTOM_COUNT = len(OUTPUT_NAMES) - 1


def calibrate_symptoms(logits: np.ndarray, targets: np.ndarray, sample_weight: np.ndarray) -> np.ndarray:
    """Return a slope and an offset for each symptom.

    Positives are few, so the self-worth symptoms share one pair, and all others but suicidal thoughts another.
    """

    def fit_shared_scaling(columns: list[int]) -> np.ndarray:
        return _fit_platt_scaling(
            lambda slope, offset: MAX_PROBABILITY * expit(logits[:, columns] * slope + offset),
            targets[:, columns],
            sample_weight,
        )

    other_columns = sorted(set(range(_SYMPTOM_COUNT)) - {*SELF_WORTH_COLUMNS, SUICIDAL_COLUMN})
    scaling = np.empty((_SYMPTOM_COUNT, 2))
    for columns in (SELF_WORTH_COLUMNS, [SUICIDAL_COLUMN], other_columns):
        scaling[columns] = fit_shared_scaling(columns)
    return scaling


def calibrate_overall(
    logits: np.ndarray, min_probabilities: np.ndarray, targets: np.ndarray, sample_weight: np.ndarray
) -> np.ndarray:
    """Return the slope and offset that map a post's grade logit to the probability of any symptom."""
    return _fit_platt_scaling(
        lambda slope, offset: np.maximum(min_probabilities, expit(logits[:, -1] * slope + offset)),
        targets[:, -1],
        sample_weight,
    )


def _fit_platt_scaling(
    predict: Callable[[float, float], np.ndarray], targets: np.ndarray, sample_weight: np.ndarray
) -> np.ndarray:
    """Return the slope and offset that minimize the log loss of `predict(slope, offset)`."""

    def compute_loss(parameters: np.ndarray) -> float:
        probabilities = predict(*parameters).clip(1e-7, 1 - 1e-7)
        log_likelihood = targets * np.log(probabilities) + (1 - targets) * np.log1p(-probabilities)
        return -(sample_weight @ log_likelihood).sum()

    return minimize(compute_loss, [1.0, 1.0], method="Nelder-Mead").x


def choose_thresholds(probabilities: np.ndarray, targets: np.ndarray, sample_weight: np.ndarray) -> np.ndarray:
    """Return a threshold for each symptom.

    The self-worth symptoms share the threshold with their best mean F1, and so do the other symptoms. The threshold of
    suicidal thoughts is lowered until it reaches `MIN_SUICIDAL_RECALL`.
    """
    grid = np.arange(1, 101) / 200  # a probability above 0.5 is always evidence
    curves = [compute_precision_recall(probabilities >= threshold, targets, sample_weight) for threshold in grid]
    precision, recall = np.stack(curves, axis=1)
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-9)
    is_other_symptom = (targets == 1).sum(axis=0) >= 10
    is_other_symptom[[*SELF_WORTH_COLUMNS, -1]] = False
    thresholds = np.full(_SYMPTOM_COUNT, grid[f1[:, is_other_symptom].mean(axis=1).argmax()])
    thresholds[SELF_WORTH_COLUMNS] = grid[f1[:, SELF_WORTH_COLUMNS].mean(axis=1).argmax()]
    recall_threshold = grid[recall[:, SUICIDAL_COLUMN] >= MIN_SUICIDAL_RECALL].max()
    thresholds[SUICIDAL_COLUMN] = min(recall_threshold, thresholds[SUICIDAL_COLUMN])
    return thresholds


def compute_precision_recall(is_predicted: np.ndarray, targets: np.ndarray, sample_weight: np.ndarray) -> np.ndarray:
    """Return precision and recall as an array of shape (2, columns), ignoring borderline labels."""
    true_positives = sample_weight @ (is_predicted & (targets == 1))
    predicted_positives = sample_weight @ (is_predicted & (targets != BORDERLINE_TARGET))
    actual_positives = sample_weight @ (targets == 1)
    return true_positives / np.maximum([predicted_positives, actual_positives], 1e-9)
