"""Chooses the sentences on which the prefilter is trained and calibrated."""

import random
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from augmentation import augment_text
from calibration import MAX_PROBABILITY
from labelled_data import build_targets, read_fictional_posts, read_fictional_sentences
from prefilter_distillation import build_prefilter, distil_network, load_prefilter

from symptrace.encoders.spec import EncoderSpec
from symptrace.io.files import open_atomic_stream
from symptrace.symptoms.prefilters.convolutional import ConvolutionalPrefilter
from symptrace.utils.logging import logger

SCORED_COUNT = 40_000
"""The unlabelled sentences that a first network ranks highest. The encoder scores them."""
NEGATIVE_COUNT = 150_000
"""A sample of the other unlabelled sentences, which are presumed negative."""
CALIBRATION_COUNT = 20_000
"""Random held-out sentences, which the encoder scores."""
FICTIONAL_CALIBRATION_FRACTION = 0.08
FIRST_EPOCH_COUNT = 2
EPOCH_COUNT = 3
MIN_LABELLED_RECALL = 0.99
MIN_RECALL = 0.96

type Scorer = Callable[[pl.Series], np.ndarray]


def fit_prefilter(
    real_sentences: pl.DataFrame, score_texts: Scorer, thresholds: np.ndarray, spec: EncoderSpec, checkpoint_path: Path
) -> ConvolutionalPrefilter:
    """Train the prefilter, unless `checkpoint_path` holds it, and choose its thresholds on held-out sentences.

    Args:
        real_sentences: The sentences of `read_real_corpora`.
        score_texts: Returns the encoder's calibrated probabilities.
        thresholds: The evidence threshold of each symptom.
        spec: The pretrained encoder.
        checkpoint_path: The file of the trained network.
    """
    is_labelled = pl.col("labels").is_not_null()
    training, held_out = real_sentences.filter(~pl.col("is_held_out")), real_sentences.filter("is_held_out")
    fictional = read_fictional_sentences().sample(fraction=1, shuffle=True, seed=0)
    fictional_calibration_count = int(FICTIONAL_CALIBRATION_FRACTION * fictional.height)
    if not checkpoint_path.exists():
        tables = [fictional[fictional_calibration_count:], read_fictional_posts(), training.filter(is_labelled)]
        labelled = pl.concat(table.select("labels", "text") for table in tables)
        arrays = _train_network(labelled, training.filter(~is_labelled)["text"].shuffle(seed=0), score_texts, spec)
        with open_atomic_stream(checkpoint_path) as file:
            np.savez(file, allow_pickle=False, **arrays)

    tables = [fictional[:fictional_calibration_count], held_out.filter(is_labelled)]
    labelled = pl.concat(table.select("labels", "text") for table in tables)
    is_evidence = build_targets(labelled["labels"])[:, :-1] == 1
    evidence_texts = labelled["text"].filter(is_evidence.any(axis=1))
    random_texts = held_out["text"].shuffle(seed=0).head(CALIBRATION_COUNT)
    texts = pl.concat([evidence_texts, random_texts])
    is_finding = score_texts(texts)[:, :-1] >= thresholds
    is_finding[: len(evidence_texts)] &= is_evidence[is_evidence.any(axis=1)]
    is_verified = np.arange(len(texts)) < len(evidence_texts)
    min_recall = np.where(is_verified, MIN_LABELLED_RECALL, MIN_RECALL)
    arrays = np.load(checkpoint_path)
    return build_prefilter(
        arrays, texts, is_finding, thresholds, random_texts, min_recall=min_recall, is_verified=is_verified
    )


def _train_network(
    labelled: pl.DataFrame, unlabelled: pl.Series, score_texts: Scorer, spec: EncoderSpec
) -> dict[str, np.ndarray]:
    """Train on the labels, have the encoder score the likeliest `unlabelled` sentences, and train again on both."""
    label_targets = MAX_PROBABILITY * build_targets(labelled["labels"])

    def distil_texts(texts: list[pl.Series], targets: np.ndarray, epoch_count: int) -> dict[str, np.ndarray]:
        """The sentences for which `targets` has no row are negatives."""
        all_texts = pl.concat(texts)
        logger.info("training the prefilter on %d sentences", len(all_texts))
        targets = np.pad(targets, ((0, len(all_texts) - len(targets)), (0, 0)))
        return distil_network(all_texts, targets, 1 + targets[:, :-1].max(axis=1), spec, epoch_count)

    first_texts = [labelled["text"], unlabelled.head(labelled.height // 2)]
    first_prefilter = load_prefilter(distil_texts(first_texts, label_targets, FIRST_EPOCH_COUNT))
    ranked = unlabelled.gather(np.argsort(-first_prefilter.compute_margins(unlabelled)[:, -1], kind="stable"))
    scored, negatives = ranked[:SCORED_COUNT], ranked[SCORED_COUNT:].shuffle(seed=0).head(NEGATIVE_COUNT)
    # Misspelt copies of the labelled sentences keep the prefilter from hiding what the encoder can read.
    rng = random.Random(0)
    variants = pl.Series([augment_text(augment_text(text, rng), rng) for text in labelled["text"].str.to_lowercase()])
    targets = np.vstack([label_targets, label_targets, score_texts(scored)])
    return distil_texts([labelled["text"], variants, scored, negatives], targets, EPOCH_COUNT)
