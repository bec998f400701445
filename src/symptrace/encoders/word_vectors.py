"""Unit-length word vectors, from a file in GloVe's text format or from the encoder. Both kinds are cached."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from symptrace.encoders.cache import get_cached_file
from symptrace.encoders.encoder import Encoder
from symptrace.encoders.spec import MINILM_L6
from symptrace.encoders.tokenizer import load_tokenizer
from symptrace.exceptions import InputError, Parameter
from symptrace.io.files import PathLike
from symptrace.utils.progress import track_progress

_WORD_PATTERN = re.compile(r"[^\W\d_]+")
_BLOCK_BYTES = 8_000_000


@dataclass(frozen=True)
class WordVectors:
    words: pl.Series
    vectors: np.ndarray  # shape (words, dimensions)


def read_word_vectors(path: PathLike) -> WordVectors:
    """Read a file in GloVe's text format. Only lower-case alphabetic words are kept, each with its first vector.

    Raises:
        InputError: The file is missing or is not in that format.
    """
    file_path = Path(path)
    if not file_path.is_file():
        raise InputError(
            t"{file_path}: there is no such file. {Parameter('vectors')} must be a file in GloVe's text format."
        )
    status = file_path.stat()
    cache_key = f"{file_path.resolve()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return _get_cached_vectors(cache_key, lambda: _parse_glove_file(file_path))


def embed_encoder_vocabulary() -> WordVectors:
    """Return the vectors of the words that are a single token for the encoder."""
    encoder = Encoder(MINILM_L6)
    return _get_cached_vectors(
        encoder.digest, lambda: _compute_vectors(encoder, pl.Series(load_tokenizer(MINILM_L6).list_words()))
    )


def embed_words(words: pl.Series) -> WordVectors:
    """Return the encoder's vectors of `words`. They are cached on disk, so `words` must not come from a corpus."""
    encoder = Encoder(MINILM_L6)
    cache_key = " ".join([encoder.digest, "words", *words])
    return _get_cached_vectors(cache_key, lambda: _compute_vectors(encoder, words))


def _compute_vectors(encoder: Encoder, words: pl.Series) -> WordVectors:
    return WordVectors(words, _normalize_rows(encoder.embed_texts(words.to_list())))


def _normalize_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)


def _get_cached_vectors(cache_key: str, compute_vectors: Callable[[], WordVectors]) -> WordVectors:
    file_stem = f"words-{hashlib.sha256(cache_key.encode()).hexdigest()[:20]}"
    compute_once = cache(compute_vectors)

    def write_words(path: Path) -> None:
        compute_once().words.to_frame("word").write_parquet(path)

    def write_vectors(path: Path) -> None:
        with path.open("wb") as file:
            np.save(file, compute_once().vectors)

    words_path = get_cached_file(f"{file_stem}.parquet", write_words)
    vectors_path = get_cached_file(f"{file_stem}.npy", write_vectors)
    return WordVectors(pl.read_parquet(words_path, glob=False)["word"], np.load(vectors_path, mmap_mode="r"))


def _parse_glove_file(path: Path) -> WordVectors:
    words: dict[str, None] = {}  # an ordered set
    blocks: list[np.ndarray] = []
    line_number = 0
    dimension_count = 0
    with (
        path.open(encoding="utf-8-sig", errors="replace", newline="\n") as file,
        track_progress("Reading word vectors", path.stat().st_size) as advance,
    ):
        while lines := file.readlines(_BLOCK_BYTES):
            values_by_line = {}
            for line in lines:
                line_number += 1
                word, _, values = line.partition(" ")
                # The words of a post are lower-case letters, so no other entry can match one.
                if _WORD_PATTERN.fullmatch(word) and word == word.lower() and word not in words:
                    words[word] = None
                    values_by_line[line_number] = values
            if values_by_line:
                dimension_count = dimension_count or len(next(iter(values_by_line.values())).split())
                blocks.append(_parse_vectors(path, values_by_line, dimension_count))
            advance(_BLOCK_BYTES)
    if not dimension_count:
        raise InputError(
            f"{path}: no line is a word followed by numbers. Use an uncompressed file in GloVe's text format."
        )
    return WordVectors(pl.Series(list(words)), _normalize_rows(np.vstack(blocks)))


def _parse_vectors(path: Path, values_by_line: dict[int, str], dimension_count: int) -> np.ndarray:
    fields = pl.Series(list(values_by_line.values())).str.strip_chars().str.split(" ")
    vectors = fields.cast(pl.List(pl.Float32), strict=False)
    finite_counts = vectors.list.eval(pl.element().is_finite()).list.sum()
    is_invalid = (vectors.list.len() != dimension_count) | (finite_counts != dimension_count)
    if is_invalid.any():
        line_number = list(values_by_line)[is_invalid.arg_true()[0]]
        raise InputError(
            f"{path}, line {line_number}: expected a word and {dimension_count} numbers. "
            "Use a complete file in GloVe's text format."
        )
    return vectors.explode().to_numpy().reshape(-1, dimension_count)
