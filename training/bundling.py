"""Conversion of a fitted encoder to a retriever bundle. All scores here come from the package's 8-bit encoder."""

from pathlib import Path

import numpy as np
import polars as pl
from calibration import MAX_PROBABILITY, calibrate_overall, calibrate_symptoms, choose_thresholds
from fitted_encoder import FittedEncoder
from labelled_data import SELF_WORTH_COLUMNS, SUICIDAL_COLUMN, build_targets
from prefilter_fitting import fit_prefilter
from scipy.special import expit

from symptrace.encoders.spec import MULTILINGUAL_MINILM_L12
from symptrace.symptoms.catalogue import SYMPTOMS
from symptrace.symptoms.retrievers.bundle import RetrieverBundle, convert_to_probabilities
from symptrace.symptoms.retrievers.description import BundleDescription, ContextParams
from symptrace.text.sentences import PREPROCESSING_VERSION
from symptrace.utils.logging import logger

DESCRIPTION = BundleDescription(
    symptoms=SYMPTOMS,
    encoder=MULTILINGUAL_MINILM_L12,
    languages=("en", "es", "pt", "fr", "de"),
    context=ContextParams(min_score=0.1, max_logit_shift=1.5),
    preprocessing_version=PREPROCESSING_VERSION,
)
SUICIDAL_GRADE_WEIGHT = 0.3
"""The grade's share in the logit of suicidal thoughts. It gave the best average precision on held-out sentences."""


def build_bundle(
    encoder: FittedEncoder, real_posts: pl.DataFrame, real_sentences: pl.DataFrame, prefilter_path: Path
) -> RetrieverBundle:
    """Calibrate the head, choose the thresholds and distil the prefilter.

    Args:
        encoder: The fine-tuned encoder.
        real_posts: The posts of `read_real_corpora`.
        real_sentences: Its sentences.
        prefilter_path: The checkpoint of the prefilter's network.
    """
    sample = real_sentences.drop_nulls("weight")
    slope, offset = _calibrate_outputs(encoder, real_posts.drop_nulls("weight"), sample).T

    def compute_logits(texts: pl.Series) -> np.ndarray:
        return mix_outputs(encoder.compute_logits(texts)) * slope + offset

    def score_texts(texts: pl.Series) -> np.ndarray:
        return convert_to_probabilities(compute_logits(texts), MAX_PROBABILITY)

    logits = compute_logits(sample["text"])
    needs_passage = score_texts(sample["text"])[:, -1] >= DESCRIPTION.context.min_score
    passage_logits = compute_logits(sample["passage"].filter(needs_passage))
    logits[needs_passage] = DESCRIPTION.context.blend_logits(logits[needs_passage], passage_logits)
    thresholds = choose_thresholds(
        convert_to_probabilities(logits, MAX_PROBABILITY), build_targets(sample["labels"]), sample["weight"].to_numpy()
    )
    logger.info("thresholds range from %.3f to %.3f", thresholds.min(), thresholds.max())
    head = mix_outputs(encoder.head) * slope
    return RetrieverBundle(
        description=DESCRIPTION,
        adapter=encoder.adapter,
        head=head[:-1],
        bias=head[-1] + offset,
        thresholds=thresholds,
        prefilter=fit_prefilter(real_sentences, score_texts, thresholds, DESCRIPTION.encoder, prefilter_path),
        quantization=encoder.quantization,
        max_probability=MAX_PROBABILITY,
    )


def _calibrate_outputs(encoder: FittedEncoder, posts: pl.DataFrame, sentences: pl.DataFrame) -> np.ndarray:
    """Return a slope and an offset for each output, fitted on weighted samples of held-out text."""
    symptom_scaling = calibrate_symptoms(
        mix_outputs(encoder.compute_logits(sentences["text"])),
        build_targets(sentences["labels"]),
        sentences["weight"].to_numpy(),
    )
    post_logits = mix_outputs(encoder.compute_logits(posts["text"]))
    post_probabilities = MAX_PROBABILITY * expit(post_logits[:, :-1] * symptom_scaling[:, 0] + symptom_scaling[:, 1])
    overall_scaling = calibrate_overall(
        post_logits,
        min_probabilities=post_probabilities.max(axis=1),
        targets=build_targets(posts["labels"]),
        sample_weight=posts["weight"].to_numpy(),
    )
    return np.vstack([symptom_scaling, overall_scaling])


def mix_outputs(logits: np.ndarray) -> np.ndarray:
    """Average related columns, which reduces their noise. This is linear, so it also applies to the head.

    Each self-worth column is averaged with the mean of them all, and that of suicidal thoughts with the grade's.
    """
    self_worth_logits = logits[:, SELF_WORTH_COLUMNS]
    mixed = logits.copy()
    mixed[:, SELF_WORTH_COLUMNS] = (self_worth_logits + self_worth_logits.mean(axis=1, keepdims=True)) / 2
    mixed[:, SUICIDAL_COLUMN] += SUICIDAL_GRADE_WEIGHT * (logits[:, -1] - logits[:, SUICIDAL_COLUMN])
    return mixed
