"""Checks of the `sentences` retriever on the fictional, model-labelled sets in this directory, and under edits."""

import random
import re
import textwrap
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from symptrace.symptoms.catalogue import SUICIDAL_THOUGHTS_ID, SYMPTOM_IDS
from symptrace.symptoms.retrievers.sentences import SentenceRetriever

SUICIDAL_COLUMN = SYMPTOM_IDS.index(SUICIDAL_THOUGHTS_ID)


def read_check_set(name: str) -> pl.DataFrame:
    return pl.read_csv(Path(__file__).parent / f"{name}.tsv", separator="\t", quote_char=None)


def score_texts(retriever: SentenceRetriever, texts: pl.Series) -> np.ndarray:
    """Return the scores of `texts` as posts, with 0 where a post is not assessed."""
    findings = retriever.retrieve_findings(pl.DataFrame({"title": "", "text": texts}))
    return np.nan_to_num(np.column_stack([findings.scores, findings.overall]))


def detect_symptoms(retriever: SentenceRetriever, texts: pl.Series) -> np.ndarray:
    """Return whether each post is evidence of each symptom."""
    return score_texts(retriever, texts)[:, :-1] >= retriever.thresholds


def evaluate_pairs(retriever: SentenceRetriever, name: str) -> pl.DataFrame:
    """Return the pairs of the set `name`, with whether the evidence is `found` and the near miss `flagged`."""
    pairs = read_check_set(f"checks/{name}")
    cells = range(pairs.height), [SYMPTOM_IDS.index(symptom) for symptom in pairs["symptom"]]
    return pairs.with_columns(
        found=detect_symptoms(retriever, pairs["evidence"])[cells],
        flagged=detect_symptoms(retriever, pairs["near_miss"])[cells],
    ).with_columns(right=pl.col("found") & ~pl.col("flagged"))


def summarize_pairs(pairs: pl.DataFrame, key: str) -> pl.DataFrame:
    return pairs.group_by(key, maintain_order=True).agg(pl.len(), pl.sum("found", "flagged", "right"))


def count_flags(retriever: SentenceRetriever, posts: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Return, for each group of `posts`, how many have evidence of suicidal thoughts and of any symptom."""
    is_detected = detect_symptoms(retriever, posts["text"])
    flags = posts.with_columns(suicidal=is_detected[:, SUICIDAL_COLUMN], any_symptom=is_detected.any(axis=1))
    return flags.group_by(keys).agg(pl.len(), pl.sum("suicidal", "any_symptom")).sort(keys)


def evaluate_rewrites(retriever: SentenceRetriever) -> pl.DataFrame:
    """Compare each fictional sentence's score for its labelled symptom across the columns of rewrites.tsv."""
    cases = read_check_set("rewrites")
    symptom_indices = [SYMPTOM_IDS.index(name) for name in cases["symptom"]]
    is_positive = cases["evidence"].to_numpy() == 1
    rows = []
    for style in cases.columns[2:]:
        is_detected = detect_symptoms(retriever, cases[style])[range(len(cases)), symptom_indices]
        rows.append((style, is_detected[is_positive].sum(), is_detected[~is_positive].sum()))
    columns = ["rewriting", f"found_of_{is_positive.sum()}", f"false_of_{(~is_positive).sum()}"]
    return pl.DataFrame(rows, columns, orient="row")


def evaluate_edits(retriever: SentenceRetriever, texts: pl.Series) -> pl.DataFrame:
    """Return the share of the findings in `texts` that remain after each kind of edit."""
    rng = random.Random(0)

    def transpose_letters(word: str) -> str:
        index = rng.randrange(1, len(word) - 2)
        return word[:index] + word[index + 1] + word[index] + word[index + 2 :]

    def add_typos(text: str, rate: float) -> str:
        return re.sub(r"[a-z]{4,}", lambda word: transpose_letters(word[0]) if rng.random() < rate else word[0], text)

    edits: dict[str, Callable[[str], str]] = {
        "an emoji at the end": lambda text: f"{text} {rng.choice('😭😔🙃💔😂')}",
        "lines wrapped at 40 characters": lambda text: textwrap.fill(text, 40),
        "a typo in one long word of five": lambda text: add_typos(text, 0.2),
        "capitals": str.upper,
    }
    is_finding = detect_symptoms(retriever, texts)
    texts, is_finding = texts.filter(is_finding.any(axis=1)), is_finding[is_finding.any(axis=1)]
    rows = [
        (name, is_finding.sum(), detect_symptoms(retriever, pl.Series(map(edit, texts)))[is_finding].mean())
        for name, edit in edits.items()
    ]
    return pl.DataFrame(rows, ["edit", "findings", "kept"], orient="row")


def print_fictional_checks(retriever: SentenceRetriever) -> None:
    for name in ("pairs", "plans"):
        pairs = evaluate_pairs(retriever, name)
        print(name, summarize_pairs(pairs, "language"), summarize_pairs(pairs, "kind"))
    for name in ("messages", "other-languages"):
        print(name, count_flags(retriever, read_check_set(f"checks/{name}"), "language"))
    print(evaluate_rewrites(retriever))
