"""The table of token vectors. It is memory-mapped, so a process reads only the rows that its texts use."""

from pathlib import Path

import numpy as np

from symptrace.encoders.cache import compute_cache_key, get_cached_file
from symptrace.encoders.pretrained import read_word_embeddings
from symptrace.encoders.spec import EncoderSpec
from symptrace.encoders.tokenizer import compute_vocabulary_key, load_tokenizer


def load_word_embeddings(spec: EncoderSpec) -> np.ndarray:
    """Return a read-only float16 array with one row for each of `load_tokenizer(spec).token_ids`.

    Raises:
        InputError: The encoder's files cannot be obtained.
    """

    def write_table(path: Path) -> None:
        with path.open("wb") as file:
            np.save(file, read_word_embeddings(spec, load_tokenizer(spec).token_ids))

    inputs = {"weights": spec.weights_file.sha256, "vocabulary": compute_vocabulary_key(spec)}
    path = get_cached_file(f"embeddings-{compute_cache_key(inputs, ['pretrained.py'])}.npy", write_table)
    return np.asarray(np.load(path, mmap_mode="r"))
