"""Evaluate the `sentences` retriever's evidence at the default setting of `screen`, for docs/model-card.md.

With no option it runs the fictional checks, which need no outside data.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import polars as pl
from evidence_checks import SUICIDAL_COLUMN, count_flags, evaluate_edits, print_fictional_checks, score_texts
from sklearn.metrics import average_precision_score, roc_auc_score

from symptrace.readers.loading import read_corpus
from symptrace.symptoms.catalogue import SUICIDAL_THOUGHTS_ID, SYMPTOM_IDS
from symptrace.symptoms.retrievers.bundle import RetrieverBundle
from symptrace.symptoms.retrievers.sentences import SentenceRetriever
from symptrace.text.sentences import normalize_sentences, split_sentences

sys.path.append(str(Path(__file__).parents[1] / "training"))
from calibration import compute_precision_recall
from labelled_data import BORDERLINE_TARGET, SELF_WORTH_COLUMNS, build_targets, read_real_corpora

SUICIDE_TOPIC = r"(?i)suicid|kill\w* \w+sel[fv]|self.?harm|to die|own life"
MIN_POSITIVE_COUNT = 10  # a symptom with fewer labelled sentences is not evaluated
SENTENCE_SETS = ("symptoms", "psytar")
POST_SET_COLUMNS = {
    "bluesky": [-1],
    "lost": SELF_WORTH_COLUMNS,
    "spanish-depression": [-1],
    "spanish-suicide": [SUICIDAL_COLUMN],
}


def evaluate_symptoms(
    scores: np.ndarray, targets: np.ndarray, sample_weight: np.ndarray, thresholds: np.ndarray
) -> pl.DataFrame:
    """Return precision, recall and average precision for each symptom. The last column, `overall`, is ignored."""
    scores = scores[:, :-1]
    targets = targets[:, :-1]
    precision, recall = compute_precision_recall(scores >= thresholds, targets, sample_weight)
    average_precision = [
        average_precision_score(target == 1, score, sample_weight=sample_weight * (target != BORDERLINE_TARGET))
        if (target == 1).any()
        else 0.0
        for target, score in zip(targets.T, scores.T, strict=True)
    ]
    metrics = {"precision": precision, "recall": recall, "average_precision": average_precision}
    table = pl.DataFrame(
        {"symptom": SYMPTOM_IDS, "threshold": thresholds, "cases": (targets == 1).sum(axis=0)} | metrics
    )
    return table.with_columns(pl.when(pl.col("cases") >= MIN_POSITIVE_COUNT).then(pl.col(list(metrics))))


def compute_calibration_table(scores: np.ndarray, targets: np.ndarray, sample_weight: np.ndarray) -> pl.DataFrame:
    """Return the mean score and the mean label in each of five equal-width score bins."""
    cells = pl.DataFrame(
        {"score": scores.ravel(), "label": targets.ravel(), "weight": sample_weight.repeat(targets.shape[1])}
    )
    bins = cells.group_by(bin=(pl.col("score") * 5).floor().clip(0, 4) / 5)
    return bins.agg(pl.len(), pl.col("score", "label").mul("weight").sum() / pl.sum("weight")).sort("bin")


def format_detection(is_detected: np.ndarray, targets: np.ndarray, sample_weight: np.ndarray | None = None) -> str:
    """Return the recall and the false-alarm rate, ignoring borderline `targets`."""
    weights = np.ones(len(targets)) if sample_weight is None else sample_weight
    recall, false_rate = (np.average(is_detected, weights=weights * (targets == value)) for value in (1, 0))
    return f"finds {recall:.1%} of {(targets == 1).sum():,}, flags {false_rate:.2%} of {(targets == 0).sum():,} others"


def evaluate_development_sets(retriever: SentenceRetriever, directory: Path) -> None:
    for name in SENTENCE_SETS:
        sentences = pl.read_csv(directory / f"{name}.csv")
        borderline_labels = pl.col("borderline").str.replace_all(r"(\w+)", "?$1")
        labels = sentences.select(pl.concat_str("symptoms", borderline_labels, separator=" ", ignore_nulls=True))
        targets = build_targets(labels.to_series())
        scores = score_texts(retriever, sentences["text"])
        metrics = evaluate_symptoms(scores, targets, np.ones(len(targets)), retriever.thresholds)
        is_detected = scores[:, SUICIDAL_COLUMN] >= retriever.thresholds[SUICIDAL_COLUMN]
        print(metrics, f"{name} {metrics['average_precision'].mean():.3f}")
        print("  suicidal thoughts:", format_detection(is_detected, targets[:, SUICIDAL_COLUMN]))
        if name == "symptoms":
            print(evaluate_edits(retriever, sentences["text"]))
    for name, columns in POST_SET_COLUMNS.items():
        posts = pl.read_csv(directory / f"{name}.csv")
        scores = score_texts(retriever, posts["text"])
        is_finding = scores[:, :-1] >= retriever.thresholds
        is_detected = np.column_stack([is_finding, is_finding.any(axis=1)])[:, columns].any(axis=1)
        average_precision = average_precision_score(posts["label"], scores[:, columns].max(axis=1))
        print(f"{name} {average_precision:.3f}:", format_detection(is_detected, posts["label"].to_numpy()))


def evaluate_held_out_sentences(retriever: SentenceRetriever, sentences: pl.DataFrame) -> None:
    """Evaluate on the weighted sample, which represents every held-out sentence of the forums."""
    sample = sentences.drop_nulls("weight")
    scores = retriever.score_sentences(sample["text"], sample["passage"])
    targets = build_targets(sample["labels"])
    sample_weight = sample["weight"].to_numpy()
    metrics = evaluate_symptoms(scores, targets, sample_weight, retriever.thresholds)
    print(metrics, f"held-out sentences {metrics['average_precision'].mean():.3f}")
    print("symptoms", compute_calibration_table(scores[:, :-1], targets[:, :-1], sample_weight))

    suicidal_scores, suicidal_targets = scores[:, SUICIDAL_COLUMN], targets[:, SUICIDAL_COLUMN]
    is_detected = suicidal_scores >= retriever.thresholds[SUICIDAL_COLUMN]
    for corpus in sample["corpus"].unique(maintain_order=True):
        rows = (sample["corpus"] == corpus).to_numpy()
        detection = format_detection(is_detected[rows], suicidal_targets[rows], sample_weight[rows])
        print(f"{corpus}, suicidal thoughts: {detection}")
    rows = sample["text"].str.contains(SUICIDE_TOPIC).to_numpy() & (suicidal_targets != BORDERLINE_TARGET)
    auc = roc_auc_score(suicidal_targets[rows], suicidal_scores[rows])
    detection = format_detection(is_detected[rows], suicidal_targets[rows])
    print(f"own suicidal thoughts against other talk of suicide: AUC {auc:.3f}, {detection}")


def evaluate_held_out_posts(retriever: SentenceRetriever, posts: pl.DataFrame) -> None:
    sample = posts.drop_nulls("weight")
    scores = score_texts(retriever, sample["text"])
    targets = build_targets(sample["labels"])
    print("overall", compute_calibration_table(scores[:, -1:], targets[:, -1:], sample["weight"].to_numpy()))
    print("social posts", count_flags(retriever, posts.filter("is_held_out", corpus="social"), "source", "language"))


def evaluate_prefilter(bundle: RetrieverBundle, source: Path, stride: int) -> None:
    posts = read_corpus(source).posts.gather_every(stride)
    evidence = SentenceRetriever(bundle).retrieve_findings(posts).evidence
    sentence_sets = {
        "sentences": split_sentences(posts)["sentence"],
        "findings": evidence["sentence"],
        "suicidal findings": evidence.filter(symptom=SUICIDAL_THOUGHTS_ID)["sentence"],
    }
    for setting, strictness in (("default", 0), ("--fast", bundle.prefilter.fast_strictness)):
        for name, sentences in sentence_sets.items():
            is_passed = bundle.prefilter.select_sentences(normalize_sentences(sentences), strictness)
            print(f"{setting} keeps {is_passed.sum() / max(len(sentences), 1):.1%} of {len(sentences):,} {name}")


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=Path, help="A directory with the six development sets, such as psytar.csv.")
    parser.add_argument("--data", type=Path, help="The data directory of training/fit.py.")
    parser.add_argument("--histories", type=Path, help="A source on which to evaluate the prefilter.")
    parser.add_argument("--every", type=int, default=1, help="Read every Nth post of the histories. Default: 1.")
    parser.add_argument("--weights", type=Path, help="A bundle directory. Default: the packaged bundle.")
    parser.add_argument("--exhaustive", action="store_true", help="Send every sentence to the encoder.")
    arguments = parser.parse_args(argv)
    bundle = RetrieverBundle.load(arguments.weights) if arguments.weights else RetrieverBundle.load_default()
    retriever = SentenceRetriever(bundle, fast=not arguments.exhaustive)
    with pl.Config(tbl_rows=-1, float_precision=3, tbl_formatting="MARKDOWN", tbl_hide_column_data_types=True):
        print_fictional_checks(retriever)
        if arguments.posts:
            evaluate_development_sets(retriever, arguments.posts)
        if arguments.data:
            posts, sentences = read_real_corpora(arguments.data)
            evaluate_held_out_sentences(retriever, sentences)
            evaluate_held_out_posts(retriever, posts)
        if arguments.histories:
            evaluate_prefilter(bundle, arguments.histories, arguments.every)


if __name__ == "__main__":
    main()
