"""The statistical language identifier: py3langid's model, evaluated for a batch of texts at once.

The model is a byte automaton that emits n-gram features, and a naive Bayes matrix over their counts. py3langid runs the
automaton in Python for one text at a time, which is ten times slower and holds the GIL.
"""

from dataclasses import dataclass
from functools import cache
from threading import Lock

import numpy as np
import polars as pl
from scipy import sparse

_MAX_SAMPLE_CHARACTERS = 2000
_LOAD_LOCK = Lock()  # so that threads load the identifier only once


@dataclass(frozen=True)
class LanguageIdentifier:
    """The arrays of py3langid's model.

    Attributes:
        labels: The language of each column of scores. A language with two scripts has two columns.
        transitions: The next state, at a state's entry of `row_offsets` plus a byte.
        row_offsets: See `transitions`.
        features: The feature that each state emits, or -1.
        weights: Log-likelihoods of shape (features, labels).
        priors: The log-prior of each label.
    """

    labels: tuple[str, ...]
    transitions: np.ndarray
    row_offsets: np.ndarray
    features: np.ndarray
    weights: np.ndarray
    priors: np.ndarray

    def compute_logits(self, texts: pl.Series) -> tuple[np.ndarray, np.ndarray]:
        """Score lowercase `texts`.

        Returns:
            Log-posteriors of shape (texts, labels), and the factor of each text that calibrates them for a softmax.
        """
        samples = texts.str.head(_MAX_SAMPLE_CHARACTERS).str.normalize("NFC")
        byte_counts = samples.str.len_bytes().to_numpy().astype(np.int64)
        features = self._emit_features(np.frombuffer(samples.str.join("").item().encode(), np.uint8), byte_counts)
        is_feature = features >= 0
        text_offsets = np.concatenate([[0], is_feature.cumsum()])[np.concatenate([[0], byte_counts.cumsum()])]
        entries = np.ones(text_offsets[-1], np.float32), features[is_feature], text_offsets
        counts = sparse.csr_array(entries, (len(texts), len(self.weights)))
        counts.sum_duplicates()
        logits = counts.log1p() @ self.weights + self.priors
        logits[np.diff(counts.indptr) == 0] = 0
        return logits, (1 / np.sqrt(np.maximum(byte_counts, 1))).astype(np.float32)[:, None]

    def _emit_features(self, data: np.ndarray, byte_counts: np.ndarray) -> np.ndarray:
        """Return the feature at each byte of the concatenated texts. Each step advances every unfinished text."""
        order = np.argsort(-byte_counts)
        starts = (byte_counts.cumsum() - byte_counts)[order]
        active_counts = np.searchsorted(-byte_counts[order], -np.arange(byte_counts.max(initial=0)))
        visited_states = np.empty(len(data), self.transitions.dtype)
        states = np.zeros(len(byte_counts), self.transitions.dtype)
        for step, active_count in enumerate(active_counts.tolist()):
            indices = starts[:active_count] + step
            states = self.transitions.take(self.row_offsets.take(states[:active_count]) + data.take(indices))
            visited_states[indices] = states
        return self.features.take(visited_states)


def get_identifier() -> LanguageIdentifier:
    """Return the identifier, which is loaded on first use."""
    with _LOAD_LOCK:
        return _load_identifier()


@cache
def _load_identifier() -> LanguageIdentifier:
    from py3langid.langid import MODEL_DIR, MODEL_FILE
    from py3langid.modelio import load_model

    weights, priors, labels, transitions, rows, features = load_model(MODEL_DIR / MODEL_FILE)
    return LanguageIdentifier(
        labels=tuple(labels),
        transitions=np.asarray(transitions),
        row_offsets=np.asarray(rows, np.int64) * 256,
        features=np.array(features, np.int32),
        weights=weights.astype(np.float32),
        priors=priors,
    )
