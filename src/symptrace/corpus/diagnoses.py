"""Detects posts that state the author's diagnosis. Corpora are often labelled by such posts, which leak the label."""

import numpy as np
import polars as pl

from symptrace.corpus.chat import add_preceding_text
from symptrace.corpus.corpus import Corpus
from symptrace.corpus.diagnosis_patterns import CONDITION, DIAGNOSIS_PATTERNS
from symptrace.utils.escapes import decode_texts

DIAGNOSIS_SKIP_REASON = "posts that state a diagnosis"

_KEYWORD = "(?i-u)diagn"


def detect_stated_diagnoses(posts: pl.DataFrame, *, decode_escapes: bool = True) -> np.ndarray:
    """Return a mask of the posts that name a mental condition and state that the author was diagnosed.

    The statement can be in English, Spanish, Portuguese, French or German.

    Args:
        posts: A frame with the columns `title` and `text`.
        decode_escapes: Whether to decode escapes such as "I&#39;ve" first.
    """
    has_keyword = posts["text"].str.contains(_KEYWORD) | posts["title"].str.contains(_KEYWORD)
    candidate_indices = np.flatnonzero(has_keyword.to_numpy())
    is_diagnosis = np.zeros(posts.height, bool)
    if not candidate_indices.size:
        return is_diagnosis
    candidates = posts.select("title", "text")[candidate_indices]
    if decode_escapes:
        candidates = candidates.with_columns(
            title=decode_texts(candidates["title"]), text=decode_texts(candidates["text"])
        )

    full_text = (pl.col("title") + "\n" + pl.col("text")).str.to_lowercase()
    # Without its accent, the affirmative "sí" would read as "si", which means "if".
    unaccented_text = full_text.str.replace_all("sí ", "sii ", literal=True).str.normalize("NFD")
    ascii_text = unaccented_text.str.replace_all(r"\p{Mn}", "").str.replace_all(r"[^ -~\n]+|['\"*_]", " ")
    texts = candidates.select(ascii_text.str.replace_all(" +", " ")).to_series()
    has_condition = texts.str.contains(_use_ascii_classes(CONDITION))
    has_statement = pl.repeat(False, len(texts), eager=True)
    for statement, non_assertion in DIAGNOSIS_PATTERNS:
        asserted_texts = texts.str.replace_all(_use_ascii_classes(non_assertion), " ? x ")
        has_statement |= asserted_texts.str.contains(_use_ascii_classes(statement))

    is_diagnosis[candidate_indices] = (has_condition & has_statement).to_numpy()
    return is_diagnosis


def _use_ascii_classes(pattern: str) -> str:
    """Return `pattern` with ASCII word characters and boundaries, which compile and match much faster."""
    return pattern.replace(r"\b", r"(?-u:\b)").replace(r"\w", r"(?-u:\w)")


def renumber_posts_without(corpus: Corpus, is_dropped: np.ndarray) -> Corpus:
    """Return `corpus` with all its rows, but with post numbers and counts that exclude the posts in `is_dropped`.

    Rounds are unchanged, so that delays stay comparable.
    """
    subject_indices = corpus.subject_indices
    post_counts = np.bincount(subject_indices[~is_dropped], minlength=corpus.subjects.height)
    post_offsets = post_counts.cumsum() - post_counts
    post_numbers = np.cumsum(~is_dropped) - post_offsets[subject_indices]
    return Corpus(
        corpus.posts.with_columns(post=pl.Series(post_numbers, dtype=pl.Int32)),
        corpus.subjects.with_columns(posts=pl.Series(post_counts, dtype=pl.Int32)),
    )


def drop_diagnoses(corpus: Corpus) -> Corpus:
    """Return `corpus` without the posts that state a diagnosis."""
    return drop_posts(corpus, detect_stated_diagnoses(corpus.posts))


def drop_posts(corpus: Corpus, is_dropped: np.ndarray) -> Corpus:
    """Return `corpus` without the posts in the mask `is_dropped`. See `renumber_posts_without`."""
    renumbered = renumber_posts_without(corpus, is_dropped)
    return Corpus(add_preceding_text(renumbered.posts.filter(~is_dropped)), renumbered.subjects)
