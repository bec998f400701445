import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from symptrace.symptoms.prefilters.linear import BUCKET_COUNT, LinearPrefilter, compute_hashed_features

PREFILTER = LinearPrefilter(np.random.default_rng(0).normal(size=(BUCKET_COUNT, 2)), bias=[0.5, -1], thresholds=[1, 0])
WORD_MULTIPLIER = 0x9E3779B97F4A7C15
STEM_MULTIPLIER = 0xC2B2AE3D27D4EB4F
PAIR_MULTIPLIER = 0xD6E8FEB86659FD93
MODULUS = 2**64


def compute_reference_buckets(sentence):
    """Hash a sentence word by word. Fitted weights depend on every constant here."""
    buckets = []
    previous_hash = 1
    for word in re.findall(rb"[a-z\x80-\xff]+", sentence.replace("'", "").encode().lower()):
        word_hash = int.from_bytes(word[:8], "little") * WORD_MULTIPLIER % MODULUS
        word_hash ^= word_hash >> 32
        feature_hashes = (
            word_hash * WORD_MULTIPLIER,
            int.from_bytes(word[:4], "little") * STEM_MULTIPLIER,
            (previous_hash * STEM_MULTIPLIER + word_hash) * PAIR_MULTIPLIER,
        )
        buckets += [feature_hash % MODULUS >> 46 for feature_hash in feature_hashes]
        previous_hash = word_hash
    return buckets


@settings(max_examples=50)
@given(st.lists(st.text("abABé😭' .1\n\0", max_size=30), max_size=5))
def test_features_equal_the_reference_implementation(sentences):
    matrix = compute_hashed_features(pl.Series(sentences, dtype=pl.String))
    matrix.sum_duplicates()
    assert matrix.shape == (len(sentences), BUCKET_COUNT)
    for row, sentence in enumerate(sentences):
        expected_buckets, counts = np.unique(compute_reference_buckets(sentence), return_counts=True)
        assert matrix[[row]].indices.tolist() == expected_buckets.tolist()
        assert matrix[[row]].data == pytest.approx(counts / np.sqrt(counts.sum() / 3))


def test_margins_ignore_case_and_punctuation_but_not_word_order():
    sentences = pl.Series(["I can't sleep.", "i CANT sleep!!", "sleep i cant"])
    original, respelled, reordered = PREFILTER.compute_margins(sentences).tolist()
    assert original == respelled != reordered


def test_margins_are_logits_minus_thresholds_in_any_batch():
    sentences = pl.Series(["I cannot sleep", "", "Lovely weather for a long walk"])
    margins = PREFILTER.compute_margins(sentences)
    expected = compute_hashed_features(sentences) @ PREFILTER.weights.astype(float) + [-0.5, -1]
    assert margins == pytest.approx(expected, abs=1e-5)
    assert np.array_equal(PREFILTER.compute_margins(pl.concat([sentences] * 6000)), np.tile(margins, (6000, 1)))


@pytest.mark.parametrize(("strictness", "expected"), [(0, True), (1, True), (1.5, False)])
def test_sentence_is_selected_if_any_margin_reaches_the_strictness(strictness, expected):
    prefilter = LinearPrefilter(np.zeros((BUCKET_COUNT, 2)), bias=[-3, 1], thresholds=[0, 0])
    assert prefilter.select_sentences(pl.Series(["hello"]), strictness).item() == expected
