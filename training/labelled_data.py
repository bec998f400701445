"""The training data: fictional sentences and posts, and real ones, of which some are model-labelled."""

import hashlib
import re
from pathlib import Path

import numpy as np
import polars as pl

from symptrace.symptoms.catalogue import SUICIDAL_THOUGHTS_ID, SYMPTOM_IDS
from symptrace.text.sentences import build_passages, normalize_sentences, split_sentences

TRAINING_DIRECTORY = Path(__file__).parent
CORPUS_FILENAMES = {
    "reddit": "unlabelled.parquet",
    "crisis": "unlabelled-crisis.parquet",
    "social": "unlabelled-social.parquet",
}
OUTPUT_NAMES = (*SYMPTOM_IDS, "overall")
SUICIDAL_COLUMN = OUTPUT_NAMES.index(SUICIDAL_THOUGHTS_ID)
SELF_WORTH_COLUMNS = [
    OUTPUT_NAMES.index(name) for name in ("failure", "self_dislike", "self_criticism", "worthlessness")
]
"""The columns of the symptoms that most often co-occur, and whose labels are most often confused."""
BORDERLINE_TARGET = 0.5
"""The target of a label marked `?`, on which a careful reader could go either way."""
GRADE_TARGETS = np.array([0, 0.15, 0.45, 0.8, 1])
"""The target of `overall` for each grade of a post, from "no" to "unmistakably"."""
_FOLD_COUNT = 5  # one fold is held out
_CRISIS_BLOCK_SIZE = 50  # consecutive passages come from one post, so they are held out in blocks


def compute_digest(text: str) -> str:
    """Return a hash that identifies `text` without disclosing it. Case, spacing and punctuation are ignored."""
    return hashlib.blake2b(re.sub(r"[\W_]+", "", text.lower()).encode(), digest_size=6).hexdigest()


def build_targets(labels: pl.Series) -> np.ndarray:
    """Return targets of shape (sentences, outputs), from labels such as `fatigue ?sleep` or `-denial`."""
    targets = np.zeros((len(labels), len(OUTPUT_NAMES)), np.float32)
    for row, line in enumerate(labels):
        for label in line.split():
            if not label.startswith("-"):
                column = OUTPUT_NAMES.index(label.removeprefix("?"))
                targets[row, column] = BORDERLINE_TARGET if label.startswith("?") else 1
    targets[:, -1] = targets.max(axis=1)
    return targets


def build_post_targets(posts: pl.DataFrame) -> np.ndarray:
    """Return targets of shape (posts, outputs), in which `overall` comes from the `grade`."""
    symptom_targets = build_targets(posts["labels"])[:, :-1]
    return np.column_stack([symptom_targets, GRADE_TARGETS[posts["grade"].to_numpy()]]).astype(np.float32)


def read_fictional_sentences(subdirectory: str = "written") -> pl.DataFrame:
    """Return `labels, text` for each distinct fictional sentence."""
    paths = sorted((TRAINING_DIRECTORY / subdirectory).rglob("*.txt"))
    rows = [line.split(" | ", 1) for path in paths for line in path.read_text(encoding="utf-8").splitlines() if line]
    sentences = pl.DataFrame(rows, schema=["labels", "text"], orient="row")
    sentences = sentences.with_columns(text=normalize_sentences(sentences["text"]))
    return sentences.filter(pl.col("text") != "").unique("text", keep="first", maintain_order=True)


def read_fictional_posts() -> pl.DataFrame:
    """Return `grade, labels, text` for each fictional post."""
    grade = pl.col("labels").str.head(1).cast(int).alias("grade")
    return read_fictional_sentences("passages").select(grade, pl.col("labels").str.slice(2), "text")


def read_real_corpora(data_directory: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the distinct posts and the distinct sentences of the three corpora in `data_directory`.

    Both tables have `corpus, row, source, language, is_held_out, text, digest, labels, weight`. `row` is the post's
    index in its file, and `labels` is null for unlabelled text. `weight` is set for a random sample of the held-out
    text, and is the inverse of the sampling probability. Posts also have a `grade`, and sentences a `passage`.
    """
    post_tables, sentence_tables = zip(*(_read_corpus(data_directory, name) for name in CORPUS_FILENAMES), strict=True)
    return pl.concat(post_tables), pl.concat(sentence_tables)


def _read_corpus(data_directory: Path, corpus: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    posts = pl.read_parquet(data_directory / CORPUS_FILENAMES[corpus]).with_row_index("row")
    if corpus != "social":
        posts = posts.with_columns(source=pl.lit(corpus), language=pl.lit("en"))
    digests = [compute_digest(text) for text in posts["text"]]
    fold_keys = posts["row"] // _CRISIS_BLOCK_SIZE if corpus == "crisis" else pl.Series([int(d, 16) for d in digests])
    origins = posts.select(
        pl.lit(corpus).alias("corpus"), "row", "source", "language", is_held_out=fold_keys % _FOLD_COUNT == 0
    )
    spans = split_sentences(posts.select("text", title=pl.lit("")))
    sentences = origins[spans["row"]].with_columns(text=normalize_sentences(spans["sentence"]))
    sentences = sentences.filter(pl.col("text") != "")
    sentences = sentences.with_columns(
        passage=build_passages(sentences), digest=pl.Series([compute_digest(text) for text in sentences["text"]])
    )
    # A post's text is that of its sentences, without the quotations that the splitter omits.
    post_texts = sentences.group_by("row").agg(pl.col("text").str.join(" "))
    posts = origins.with_columns(digest=pl.Series(digests)).join(post_texts, on="row", maintain_order="left")
    return _join_labels(posts, f"{corpus}-posts.csv"), _join_labels(sentences, f"{corpus}-sentences.csv")


def _join_labels(texts: pl.DataFrame, filename: str) -> pl.DataFrame:
    schema_overrides = {"digest": pl.String, "labels": pl.String, "weight": pl.Float64}
    labels = pl.read_csv(TRAINING_DIRECTORY / "labels" / filename, schema_overrides=schema_overrides)
    return (
        texts.unique("digest", keep="first", maintain_order=True)
        .join(labels.with_columns(pl.col("labels").fill_null("")), on="digest", how="left", maintain_order="left")
        .with_columns(weight=pl.when("is_held_out").then("weight"))
    )
