"""Prunes a SentencePiece Unigram vocabulary, and compiles the part of it that some texts need."""

import copy
from functools import cached_property

import numpy as np
import polars as pl
from tokenizers import CompiledTokenizer, Tokenizer
from tokenizers.models import Unigram

from symptrace.encoders.spec import EncoderSpec
from symptrace.io.serialization import Tree

WORD_START = "▁"  # replaces each space in the model's input
# Compiling the whole vocabulary takes about as long as selecting and compiling subsets for this much text.
_SUBSET_BUDGET_BYTES = 100_000
_SUBSET_OVERHEAD_BYTES = 5_000  # the fixed cost of one subset


def extract_vocabulary(definition: Tree, spec: EncoderSpec) -> pl.DataFrame:
    """Apply `spec.alphabet` and `spec.lowercase`, and move the vocabulary out of the tokenizer's `definition`.

    Returns:
        The `id`, `token` and `score` of each remaining token. The start, end and unknown tokens must come first in the
        published vocabulary, because `definition` still refers to their ids.
    """
    model = definition["model"]
    special_tokens = [token["content"] for token in definition["added_tokens"]]
    token = pl.col("token")
    vocabulary = (
        pl.DataFrame(model["vocab"], schema=["token", "score"], orient="row")
        .with_columns(id=pl.row_index().cast(pl.Int32))
        .filter(token.str.contains(f"(?s)^(?:{spec.alphabet or '.'}*|{WORD_START}?.)$"))
        # The model matches special tokens like any others. No word contains a space, so these names never match.
        .with_columns(token.replace({name: f" {name}" for name in special_tokens}))
    )
    if spec.lowercase:
        normalizers = [definition["normalizer"], {"type": "Lowercase"}]
        definition["normalizer"] = {"type": "Sequence", "normalizers": normalizers}
        vocabulary = vocabulary.filter(token == token.str.to_lowercase())
    definition["added_tokens"] = []
    model["vocab"] = model["vocab"][: model["unk_id"] + 1]
    return vocabulary


class UnigramCompiler:
    """Compiles subsets of the vocabulary for a process's first few texts, because all of it takes 0.3 s and 100 MB.

    A text's segmentation depends only on the tokens that are substrings of it, so every subset gives the same result.

    Args:
        definition: The tokenizer as `extract_vocabulary` left it.
        vocabulary: The result of `extract_vocabulary`.
    """

    def __init__(self, definition: Tokenizer, vocabulary: pl.DataFrame) -> None:
        self._definition = definition
        self._vocabulary = vocabulary
        self._token_lengths = vocabulary["token"].str.len_chars()
        self._is_special = vocabulary["token"].str.starts_with(" ")
        self._budget_bytes = _SUBSET_BUDGET_BYTES

    def compile_for(self, texts: pl.Series) -> tuple[CompiledTokenizer, np.ndarray]:
        """Return a tokenizer that is valid for `texts`, and the pretrained id of each token in its vocabulary."""
        self._budget_bytes -= _SUBSET_OVERHEAD_BYTES + int(texts.str.len_bytes().sum())
        if self._budget_bytes < 0:
            return self._full_vocabulary
        characters = self._character_tokenizer
        encodings = characters.encode_batch(texts.to_list(), add_special_tokens=False, padding=None, truncation=None)
        normalized_text = "".join(token for encoding in encodings for token in characters.decode_tokens(encoding))
        max_length = int(self._token_lengths.to_numpy().max())
        words = {WORD_START + word for word in normalized_text.split(WORD_START)}
        substrings = {
            word[start:end]
            for word in words
            for start in range(len(word))
            for end in range(start + 1, min(start + max_length, len(word)) + 1)
        }
        return self._compile_subset(self._vocabulary["token"].is_in(list(substrings)))

    @cached_property
    def _full_vocabulary(self) -> tuple[CompiledTokenizer, np.ndarray]:
        return self._compile_subset(self._token_lengths > 0)

    @cached_property
    def _character_tokenizer(self) -> CompiledTokenizer:
        """Its tokens spell out the normalized text, which the library does not otherwise expose."""
        return self._compile_subset(self._token_lengths == 1)[0]

    def _compile_subset(self, is_selected: pl.Series) -> tuple[CompiledTokenizer, np.ndarray]:
        scores = self._vocabulary["score"]  # the lowest determines the score of the unknown token
        subset = self._vocabulary.filter(is_selected | self._is_special | (scores == scores.min()))
        tokenizer = copy.copy(self._definition)
        tokenizer.model = Unigram(subset.select("token", "score").rows(), subset["token"].index_of(" <unk>"))
        return tokenizer.compile(), subset["id"].to_numpy()
