"""Builds the table of examples on which the encoder is fine-tuned."""

import random

import numpy as np
import polars as pl
from labelled_data import build_post_targets, build_targets, read_fictional_posts, read_fictional_sentences

from symptrace.text.sentences import PASSAGE_CHARACTERS

EASY_NEGATIVE_COUNT = 7000
"""Unlabelled sentences that are presumed negative. The likeliest positives have all been labelled."""
RUN_ON_FRACTION = 0.12
POST_WEIGHT = 1.5
# Most real text is negative and soon learned, so only these shares of it are used.
NEGATIVE_SENTENCE_FRACTIONS = {"reddit": 0.8, "crisis": 0.6, "social": 0.8}
NEGATIVE_POST_FRACTIONS = {"reddit": 0.5, "crisis": 0.2, "social": 0.2}
_MAX_RUN_ON_CHARACTERS = 100  # of each part


def build_examples(real_posts: pl.DataFrame, real_sentences: pl.DataFrame) -> pl.DataFrame:
    """Return `text, targets, weight` for each example, in random order. A target of NaN is unknown.

    The arguments are the results of `read_real_corpora`. No held-out text becomes an example.
    """
    rng = random.Random(0)
    is_training = ~pl.col("is_held_out")
    is_labelled = pl.col("labels").is_not_null()
    is_impersonal = ~pl.col("text").str.contains(r"(?i)\b(i|im|ive|me|my|myself|feel\w*)\b")
    easy_negatives = real_sentences.filter(is_training, ~is_labelled, (pl.col("corpus") == "social") | is_impersonal)
    real_posts = real_posts.filter(is_training, is_labelled)
    real_sentences = real_sentences.filter(is_training, is_labelled)
    real_posts = _thin_negatives(real_posts, pl.col("grade") <= 1, NEGATIVE_POST_FRACTIONS)
    posts = pl.concat([read_fictional_posts(), real_posts.select("grade", "labels", "text")])
    posts = posts.filter(pl.col("text").str.len_chars() <= 1.25 * PASSAGE_CHARACTERS)

    real_sentences = _thin_negatives(real_sentences, pl.lit(True), NEGATIVE_SENTENCE_FRACTIONS)
    negatives = easy_negatives["text"].shuffle(seed=0).head(EASY_NEGATIVE_COUNT)
    tables = [
        _join_run_ons(read_fictional_sentences(), rng),
        real_sentences.select("labels", "text", "corpus"),
        pl.DataFrame({"labels": "", "text": negatives}),
    ]
    sentences = pl.concat(tables, how="diagonal").join(posts, on="text", how="anti", maintain_order="left")
    post_targets, sentence_targets = build_post_targets(posts), build_targets(sentences["labels"])
    # The grade is unknown for a crisis forum's sentence that has no symptom.
    is_unknown = sentences["corpus"].eq_missing("crisis").to_numpy() & (sentence_targets[:, -1] == 0)
    sentence_targets[:, -1] = np.where(is_unknown, np.nan, _estimate_grades(sentence_targets, post_targets))
    examples = pl.DataFrame(
        {
            "text": pl.concat([posts["text"], sentences["text"]]),
            "targets": np.vstack([post_targets, sentence_targets]),
            "weight": np.repeat([POST_WEIGHT, 1], [posts.height, sentences.height]),
        }
    )
    return examples.unique("text", keep="first", maintain_order=True).sample(fraction=1, shuffle=True, seed=0)


def _estimate_grades(sentence_targets: np.ndarray, post_targets: np.ndarray) -> np.ndarray:
    """Return each sentence's `overall` target, from the mean of the posts that show one of its symptoms alone."""
    is_shown = post_targets[:, :-1] == 1
    is_only_symptom = is_shown & (is_shown.sum(axis=1, keepdims=True) == 1)
    symptom_grades = post_targets[:, -1] @ is_only_symptom / is_only_symptom.sum(axis=0)
    return (sentence_targets[:, :-1] * symptom_grades).max(axis=1)


def _thin_negatives(texts: pl.DataFrame, is_eligible: pl.Expr, fractions: dict[str, float]) -> pl.DataFrame:
    """Drop eligible rows that have no label, keeping the share in `fractions` for each corpus."""
    is_dropped = pl.lit(np.random.default_rng(0).random(texts.height)) > pl.col("corpus").replace_strict(fractions)
    return texts.filter(~(is_eligible & (pl.col("labels") == "") & is_dropped))


def _join_run_ons(sentences: pl.DataFrame, rng: random.Random) -> pl.DataFrame:
    """Join some short sentences into run-on pairs, which have the symptoms of both and often mix two languages."""
    rows = sentences.select("labels", "text").rows()
    short_indices = [index for index, (_, text) in enumerate(rows) if len(text) < _MAX_RUN_ON_CHARACTERS]
    paired_indices = rng.sample(short_indices, int(RUN_ON_FRACTION * len(short_indices)) // 2 * 2)
    pairs = []
    for first, second in zip(paired_indices[::2], paired_indices[1::2], strict=True):
        labels = " ".join(sorted(f"{rows[first][0]} {rows[second][0]}".split()))  # a definite label overrides a `?`
        pairs.append((labels, rows[first][1].rstrip(".") + rng.choice((" ", ", ", ", ", "... ")) + rows[second][1]))
    unpaired = sentences.select("labels", "text").filter(~pl.int_range(pl.len()).is_in(paired_indices))
    return pl.concat([unpaired, pl.DataFrame(pairs, unpaired.schema, orient="row")])
