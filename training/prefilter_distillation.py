"""The prefilter's vocabulary and thresholds. `prefilter_network` trains its weights."""

import json
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl
from labelled_data import SUICIDAL_COLUMN
from numpy.typing import ArrayLike
from scipy.special import logit

from symptrace.encoders.download import fetch_encoder_file
from symptrace.encoders.pretrained import read_word_embeddings
from symptrace.encoders.spec import EncoderSpec
from symptrace.encoders.unigram import WORD_START
from symptrace.symptoms.prefilters.convolutional import ConvolutionalPrefilter
from symptrace.symptoms.prefilters.network import quantize_network
from symptrace.symptoms.prefilters.tokenizer import PrefilterTokenizer, fold_texts
from symptrace.utils.logging import logger

VOCABULARY_SIZE = 34_000
# The candidate differences between the threshold that the symptoms share and those of the other two outputs.
_OVERALL_OFFSETS = np.arange(0, 4.5, 0.5)
_SUICIDAL_OFFSETS = np.arange(-3, 0.5, 0.5)


def distil_network(
    texts: pl.Series, targets: np.ndarray, sample_weight: np.ndarray, spec: EncoderSpec, epoch_count: int = 3
) -> dict[str, np.ndarray]:
    """Choose a vocabulary and train the network. This is the only function here that needs PyTorch.

    Args:
        texts: Normalized sentences.
        targets: The encoder's probabilities, with shape (sentences, outputs).
        sample_weight: Shape (sentences,).
        spec: The encoder whose tokens and embeddings the network starts from.
        epoch_count: The number of passes over the sentences.

    Returns:
        The arrays of `train_prefilter`, and the tokenizer's `tokens` and `log_probabilities`.
    """
    from prefilter_network import train_prefilter

    tokenizer_json = fetch_encoder_file(spec, spec.tokenizer_file).read_text(encoding="utf-8")
    tokenizer, pretrained_ids = build_tokenizer(tokenizer_json, texts)
    sorted_ids, row_indices = np.unique(pretrained_ids, return_inverse=True)
    embeddings = read_word_embeddings(spec, sorted_ids)[row_indices]
    arrays = train_prefilter(tokenizer.encode_texts(texts), targets, sample_weight, embeddings, epoch_count)
    return arrays | {"tokens": np.array(tokenizer.tokens), "log_probabilities": tokenizer.log_probabilities}


def build_tokenizer(
    tokenizer_json: str, texts: pl.Series, vocabulary_size: int = VOCABULARY_SIZE
) -> tuple[PrefilterTokenizer, np.ndarray]:
    """Reduce the encoder's unigram vocabulary to the tokens that are commonest in `texts`, and then in pretraining.

    Tokens that differ only in case or accents are merged.

    Returns:
        The tokenizer, and for each of its tokens the id of the likeliest variant in the encoder's vocabulary.
    """
    model = json.loads(tokenizer_json)["model"]
    vocabulary = pl.DataFrame(model["vocab"], ["token", "log_probability"], orient="row").with_row_index("id")
    unknown = vocabulary[model["unk_id"]].select("token", "id", "log_probability")
    is_special = pl.col("log_probability") == 0
    is_latin = pl.col("token").str.contains(rf"^[{WORD_START}!-~\p{{Latin}}]+$")
    is_symbol = pl.col("token").str.contains(rf"^{WORD_START}?[\p{{P}}\p{{S}}]$")
    candidates = (
        vocabulary.with_columns(token=fold_texts(vocabulary["token"]))
        .filter(~is_special, is_latin | is_symbol)
        .sort("log_probability", descending=True, maintain_order=True)
        .group_by("token", maintain_order=True)
        .agg(pl.first("id"), pl.col("log_probability").exp().sum().log())
    )

    def create_tokenizer(rows: pl.DataFrame) -> PrefilterTokenizer:
        return PrefilterTokenizer(tuple(rows["token"]), rows["log_probability"].to_numpy())

    token_ids = create_tokenizer(pl.concat([unknown, candidates])).encode_texts(texts)
    counts = np.bincount(list(chain.from_iterable(token_ids)), minlength=1 + candidates.height)[1:]
    ranked = candidates[np.argsort(-counts, kind="stable")]
    selected = pl.concat([unknown, ranked]).head(vocabulary_size)
    return create_tokenizer(selected), selected["id"].to_numpy()


def load_prefilter(arrays: Mapping[str, np.ndarray]) -> ConvolutionalPrefilter:
    """Quantize the result of `distil_network`. The thresholds are 0, so the margins are the logits."""
    tokenizer = PrefilterTokenizer(tuple(arrays["tokens"].tolist()), arrays["log_probabilities"])
    embeddings, layers = quantize_network(arrays)
    zeros = np.zeros(len(arrays["output.bias"]))
    return ConvolutionalPrefilter(
        tokenizer=tokenizer, embeddings=embeddings, layers=layers, thresholds=zeros, fast_margins=zeros
    )


def build_prefilter(
    arrays: Mapping[str, np.ndarray],
    calibration_texts: pl.Series,
    is_finding: np.ndarray,
    evidence_thresholds: np.ndarray,
    ordinary_texts: pl.Series,
    *,
    min_recall: ArrayLike = 0.965,
    min_suicidal_recall: float = 0.98,
    is_verified: ArrayLike = True,
    min_fast_recall: float = 0.9,
) -> ConvolutionalPrefilter:
    """Quantize a trained network, and choose the thresholds that pass the fewest sentences at the required recall.

    A finding is kept if its sentence passes at any output. Most symptoms have too few findings for a free threshold,
    so they share one offset from their evidence thresholds. Suicidal thoughts and `overall` each have their own.

    Args:
        arrays: The result of `distil_network`.
        calibration_texts: Normalized sentences that the network was not trained on.
        is_finding: Where the encoder finds evidence in them, with shape (sentences, symptoms).
        evidence_thresholds: The bundle's threshold for each symptom.
        ordinary_texts: Normalized sentences of everyday posts, on which the pass rate is minimized.
        min_recall: The share of findings to keep, as one value or one for each sentence. Sentences with equal values
            form a group, and each group keeps its share.
        min_suicidal_recall: The share of the findings of suicidal thoughts to keep.
        is_verified: The sentences that count for `min_suicidal_recall`. The encoder's false alarms should not.
        min_fast_recall: The share of all findings that `--fast` keeps. It leaves the threshold of suicidal thoughts.
    """
    prefilter = load_prefilter(arrays)
    logits = prefilter.compute_margins(calibration_texts)
    ordinary_logits = prefilter.compute_margins(ordinary_texts)
    finding_counts = is_finding.sum(axis=1)
    recall_targets = np.broadcast_to(min_recall, len(logits))
    requirements = [(finding_counts * (recall_targets == recall), recall) for recall in np.unique(recall_targets)]
    requirements.append((is_finding[:, SUICIDAL_COLUMN] & np.asarray(is_verified), min_suicidal_recall))

    def fit_thresholds(overall_offset: float, suicidal_offset: float) -> np.ndarray:
        offsets = np.append(logit(evidence_thresholds), logit(np.median(evidence_thresholds)) + overall_offset)
        offsets[SUICIDAL_COLUMN] += suicidal_offset
        margins = (logits - offsets).max(axis=1)
        return offsets + min(_find_recall_cutoff(margins, counts, recall) for counts, recall in requirements)

    candidates = [fit_thresholds(overall, suicidal) for overall in _OVERALL_OFFSETS for suicidal in _SUICIDAL_OFFSETS]
    thresholds = min(candidates, key=lambda candidate: (ordinary_logits >= candidate).any(axis=1).sum())
    margins = logits - thresholds
    best_margins = np.where(margins[:, SUICIDAL_COLUMN] >= 0, margins.max(), margins.max(axis=1))
    fast_margins = np.full(len(thresholds), max(_find_recall_cutoff(best_margins, finding_counts, min_fast_recall), 0))
    fast_margins[SUICIDAL_COLUMN] = 0
    for setting, cutoffs in (("cascade", thresholds), ("fast", thresholds + fast_margins)):
        kept_findings = is_finding[(logits >= cutoffs).any(axis=1)]
        logger.info(
            f"{setting}: passes {(ordinary_logits >= cutoffs).any(axis=1).mean():.1%} of the ordinary sentences, keeps "
            f"{kept_findings.sum()} of {is_finding.sum()} findings, and {kept_findings[:, SUICIDAL_COLUMN].sum()} of "
            f"{is_finding[:, SUICIDAL_COLUMN].sum()} for suicidal thoughts"
        )
    return replace(prefilter, thresholds=thresholds, fast_margins=fast_margins)


def _find_recall_cutoff(margins: np.ndarray, finding_counts: np.ndarray, recall: float) -> float:
    """Return the highest margin that the share `recall` of the findings reach, or infinity if there are none."""
    finding_margins = np.repeat(margins, finding_counts)
    if not len(finding_margins):
        return np.inf
    return float(np.quantile(finding_margins, 1 - recall, method="lower")) - 1e-4  # allows for rounding to float32
