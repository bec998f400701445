"""Converts texts to an encoder's token ids. This needs neither the encoder's weights nor ONNX Runtime."""

import json
from collections.abc import Callable
from functools import cache
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np
import polars as pl
import tokenizers

from symptrace.encoders.cache import compute_cache_key, get_cached_file
from symptrace.encoders.download import fetch_encoder_file
from symptrace.encoders.spec import EncoderSpec
from symptrace.encoders.unigram import UnigramCompiler, extract_vocabulary

_BATCH_SIZE = 16_384  # of texts, which bounds the memory of their Python objects
_DEFINITION_KEY = "tokenizer"
_load_lock = Lock()


class TokenizedTexts(NamedTuple):
    """Text `i` has the tokens `token_ids[offsets[i] : offsets[i + 1]]`, without the start and end tokens."""

    token_ids: np.ndarray  # shape (tokens,), int32
    offsets: np.ndarray  # shape (texts + 1,), int64


class Tokenizer:
    """An encoder's tokenizer. A special token's name in a text, such as `<s>`, is ordinary text.

    Args:
        vocabulary: The `id` and `token` of each entry.
        compile_for: Returns a tokenizer that is valid for some texts, and the `id` of each of its tokens.

    Attributes:
        token_ids: The ids that can occur, in ascending order. They are those of the pretrained encoder.
        start_id: The token that precedes each input of the encoder.
        end_id: The token that follows it.
    """

    def __init__(
        self,
        vocabulary: pl.DataFrame,
        compile_for: Callable[[pl.Series], tuple[tokenizers.CompiledTokenizer, np.ndarray]],
    ) -> None:
        self._tokens = vocabulary["token"]
        self._compile_for = compile_for
        self._compile_lock = Lock()
        self.token_ids = vocabulary["id"].to_numpy()
        compiled, compiled_ids = compile_for(pl.Series([""]))
        self.start_id, self.end_id = compiled_ids[compiled.encode("", padding=None).ids]

    def tokenize_texts(self, texts: pl.Series) -> TokenizedTexts:
        """Return the tokens of `texts`, which must have no nulls. No text is truncated."""
        with self._compile_lock:
            compiled, compiled_ids = self._compile_for(texts)
        id_batches = [np.empty(0, np.int32)]
        offsets = np.zeros(len(texts) + 1, np.int64)
        for start in range(0, len(texts), _BATCH_SIZE):
            encodings = compiled.encode_batch(
                texts.slice(start, _BATCH_SIZE).to_list(),
                add_special_tokens=False,
                encode_special_tokens=True,
                padding=None,
                truncation=None,
            )
            offsets[start + 1 : start + 1 + len(encodings)] = list(map(len, encodings))
            indices = np.fromiter(chain.from_iterable(encoding.ids for encoding in encodings), np.int32)
            id_batches.append(compiled_ids[indices])
        return TokenizedTexts(np.concatenate(id_batches), offsets.cumsum())

    def list_words(self) -> list[str]:
        """Return the alphabetic entries of the vocabulary, in alphabetical order."""
        return sorted(token for token in self._tokens if token.isalpha())


def load_tokenizer(spec: EncoderSpec) -> Tokenizer:
    """Return the encoder's tokenizer. It is loaded once in each process, and threads can share it.

    Raises:
        InputError: The tokenizer's file cannot be obtained.
    """
    with _load_lock:
        return _load_tokenizer_once(spec)


def compute_vocabulary_key(spec: EncoderSpec) -> str:
    """Return a hash of everything that the tokenizer depends on."""
    inputs = {"file": spec.tokenizer_file.sha256, "alphabet": spec.alphabet, "lowercase": spec.lowercase}
    return compute_cache_key(inputs, ["tokenizer.py", "unigram.py"])


@cache
def _load_tokenizer_once(spec: EncoderSpec) -> Tokenizer:
    def write_vocabulary(path: Path) -> None:
        definition = json.loads(fetch_encoder_file(spec, spec.tokenizer_file).read_bytes())
        if definition["model"]["type"] == "Unigram":
            vocabulary = extract_vocabulary(definition, spec)
        else:
            entries = list(definition["model"]["vocab"].items())
            vocabulary = pl.DataFrame(entries, schema={"token": pl.String, "id": pl.Int32}, orient="row").sort("id")
        vocabulary.write_parquet(path, metadata={_DEFINITION_KEY: json.dumps(definition)})

    content = get_cached_file(f"tokenizer-{compute_vocabulary_key(spec)}.parquet", write_vocabulary).read_bytes()
    vocabulary = pl.read_parquet(content)
    definition = tokenizers.Tokenizer.from_str(pl.read_parquet_metadata(content)[_DEFINITION_KEY])
    if isinstance(definition.model, tokenizers.models.Unigram):
        return Tokenizer(vocabulary, UnigramCompiler(definition, vocabulary).compile_for)
    compiled = definition.compile()
    return Tokenizer(vocabulary, lambda _: (compiled, vocabulary["id"].to_numpy()))
