"""A linear prefilter over hashed words, stems and word pairs.

Released model files hold its weights, so its features and penalties must not change. Add another kind instead.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from symptrace.io.serialization import Tree
from symptrace.symptoms.catalogue import SUICIDAL_THOUGHTS_ID
from symptrace.symptoms.prefilters.base import Prefilter
from symptrace.symptoms.validation import validate_array

_BUCKET_BITS = 18
BUCKET_COUNT = 1 << _BUCKET_BITS
_BATCH_SIZE = 8192  # the words of this many sentences fit in the CPU cache
_WORD_BYTES = 8
_STEM_BYTES = 4
_FEATURES_PER_WORD = 3
_PREFIX_MASKS = np.array([(1 << 8 * byte_count) - 1 for byte_count in range(_WORD_BYTES + 1)], np.uint64)
# Converts ASCII letters to lower case, keeps non-ASCII bytes, and maps every other byte to 0.
_LETTER_TABLE = bytes(byte if byte > 127 or chr(byte).isalpha() else 0 for byte in range(256)).lower()
# Multiplicative hashing works with any large odd numbers, but fitted weights depend on these.
_WORD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_STEM_MULTIPLIER = np.uint64(0xC2B2AE3D27D4EB4F)
_PAIR_MULTIPLIER = np.uint64(0xD6E8FEB86659FD93)
# The margins from which a score is not penalized.
_MIN_UNPENALIZED_MARGIN = 0.5
_MIN_UNPENALIZED_SUICIDAL_MARGIN = 1


@dataclass(frozen=True, eq=False)
class LinearPrefilter(Prefilter):
    """Two logits, `features @ weights + bias`: one for any evidence, and one for suicidal thoughts.

    Attributes:
        weights: Shape (BUCKET_COUNT, 2), stored as float16.
        bias: Shape (2,).
        thresholds: Shape (2,), on the logits.
    """

    kind = "hashed-linear"
    has_penalties = True

    weights: np.ndarray
    bias: np.ndarray
    thresholds: np.ndarray

    def __post_init__(self) -> None:
        arrays = {
            "weights": validate_array("prefilter weights", self.weights, np.float16, (BUCKET_COUNT, 2)),
            "bias": validate_array("prefilter bias", self.bias, np.float32, (2,)),
            "thresholds": validate_array("prefilter thresholds", self.thresholds, np.float32, (2,)),
        }
        for name, array in arrays.items():
            object.__setattr__(self, name, array)

    def compute_margins(self, sentences: pl.Series) -> np.ndarray:
        weights = self._float32_weights
        batches = [sentences.slice(start, _BATCH_SIZE) for start in range(0, len(sentences) or 1, _BATCH_SIZE)]
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            products = list(pool.map(lambda batch: compute_hashed_features(batch) @ weights, batches))
        return np.vstack(products) + (self.bias - self.thresholds)

    def compute_penalties(self, margins: np.ndarray, output_names: Sequence[str]) -> np.ndarray:
        """Penalize low margins, because the encoder is usually wrong where no word suggests a symptom."""
        shortfalls = _MIN_UNPENALIZED_MARGIN - margins.max(axis=1, keepdims=True)
        penalties = np.repeat(shortfalls, len(output_names), axis=1)
        if SUICIDAL_THOUGHTS_ID in output_names:
            penalties[:, output_names.index(SUICIDAL_THOUGHTS_ID)] = _MIN_UNPENALIZED_SUICIDAL_MARGIN - margins[:, 1]
        return np.maximum(penalties, 0)

    def to_tree(self) -> Tree:
        return {"weights": self.weights, "bias": self.bias, "thresholds": self.thresholds}

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        return cls(weights=tree["weights"], bias=tree["bias"], thresholds=tree["thresholds"])

    @cached_property
    def _float32_weights(self) -> np.ndarray:
        return self.weights.astype(np.float32)


def compute_hashed_features(sentences: pl.Series) -> sparse.csr_array:
    """Return the features of normalized sentences, with shape (sentences, BUCKET_COUNT).

    They are the counts of hashed words, stems and word pairs, divided by the square root of the word count. The matrix
    has an entry for each occurrence, which is faster than summing duplicates.
    """
    word_codes, sentence_offsets = _encode_words(sentences)
    word_hashes = word_codes * _WORD_MULTIPLIER
    word_hashes ^= word_hashes >> np.uint64(32)
    previous_hashes = np.append(np.uint64(0), word_hashes)
    previous_hashes[sentence_offsets] = 1  # the first word is paired with a start marker
    buckets = np.empty((len(word_codes), _FEATURES_PER_WORD), np.int32)
    buckets[:, 0] = _to_buckets(word_hashes * _WORD_MULTIPLIER)
    buckets[:, 1] = _to_buckets((word_codes & _PREFIX_MASKS[_STEM_BYTES]) * _STEM_MULTIPLIER)
    buckets[:, 2] = _to_buckets((previous_hashes[:-1] * _STEM_MULTIPLIER + word_hashes) * _PAIR_MULTIPLIER)
    word_counts = np.diff(sentence_offsets)
    sentence_scales = 1 / np.sqrt(np.maximum(word_counts, 1), dtype=np.float32)
    values = np.repeat(sentence_scales, _FEATURES_PER_WORD * word_counts)
    row_offsets = (_FEATURES_PER_WORD * sentence_offsets).astype(np.int32)
    return sparse.csr_array((values, buckets.ravel(), row_offsets), shape=(len(sentences), BUCKET_COUNT))


def _to_buckets(hashes: np.ndarray) -> np.ndarray:
    return hashes >> np.uint64(64 - _BUCKET_BITS)


def _encode_words(sentences: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return each word's first eight bytes as an integer, and the index of each sentence's first word.

    The indices end with the total word count. This allocates no string for a word, and relies on no library's hash.
    """
    texts = sentences.cast(pl.String).fill_null("").str.replace_all("'", "", literal=True)
    letters = texts.str.join(" ").cast(pl.Binary).item().translate(_LETTER_TABLE)
    buffer = b"\0" + letters + bytes(_WORD_BYTES)
    is_letter = np.frombuffer(buffer, np.uint8) != 0
    boundaries = np.flatnonzero(is_letter[1:] != is_letter[:-1])
    word_starts = boundaries[::2]
    word_lengths = boundaries[1::2] - word_starts
    # An overlapping view, in which element i is the integer that starts at byte i of `letters`.
    codes_by_offset = np.ndarray(len(buffer) - _WORD_BYTES, "<u8", buffer, offset=1, strides=(1,))
    word_codes = codes_by_offset[word_starts] & _PREFIX_MASKS[np.minimum(word_lengths, _WORD_BYTES)]
    sentence_ends = np.cumsum(texts.str.len_bytes().to_numpy() + 1, dtype=np.int64)
    return word_codes, np.append(0, np.searchsorted(word_starts, sentence_ends))
