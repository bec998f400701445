"""The convolutional prefilter's tokenizer. Fitted weights depend on its text folding, so that must not change."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from tokenizers import CompiledTokenizer, Tokenizer, models, piece_normalizers, pre_tokenizers

from symptrace.encoders.unigram import WORD_START
from symptrace.io.serialization import Tree
from symptrace.symptoms.validation import validate_array

UNKNOWN_TOKEN_ID = 0


@dataclass(frozen=True, eq=False)
class PrefilterTokenizer:
    """A unigram tokenizer that ignores case and accents.

    Attributes:
        tokens: The vocabulary, without whitespace. The first token stands for unknown characters.
        log_probabilities: Shape (tokens,), stored as float16.
    """

    tokens: tuple[str, ...]
    log_probabilities: np.ndarray

    def __post_init__(self) -> None:
        array = validate_array("token log probabilities", self.log_probabilities, np.float16, (len(self.tokens),))
        object.__setattr__(self, "log_probabilities", array)

    def encode_texts(self, texts: pl.Series) -> list[list[int]]:
        """Return the token ids of each text. An empty or null text is one unknown token."""
        encodings = self._compiled_tokenizer.encode_batch(fold_texts(texts).to_list())
        return [encoding.ids or [UNKNOWN_TOKEN_ID] for encoding in encodings]

    def to_tree(self) -> Tree:
        return {"tokens": " ".join(self.tokens), "log_probabilities": self.log_probabilities}

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        return cls(tuple(tree["tokens"].split(" ")), tree["log_probabilities"])

    @cached_property
    def _compiled_tokenizer(self) -> CompiledTokenizer:
        vocabulary = list(zip(self.tokens, self.log_probabilities.tolist(), strict=True))
        tokenizer = Tokenizer(models.Unigram(vocabulary, unk_id=UNKNOWN_TOKEN_ID))
        tokenizer.piece_normalizer = piece_normalizers.Metaspace(WORD_START, whitespace_match="any_unicode")
        tokenizer.pre_tokenizer = pre_tokenizers.Split(WORD_START, "merged_with_next")
        return tokenizer.compile()


def fold_texts(texts: pl.Series) -> pl.Series:
    """Return `texts` in lower case and without accents, which informal writing often omits."""
    texts = texts.cast(pl.String).fill_null("")
    rows = (texts.str.len_bytes() != texts.str.len_chars()).arg_true()  # ASCII text has no accents
    unaccented = texts.gather(rows).str.normalize("NFKD").str.replace_all(r"\p{M}", "")
    return texts.clone().scatter(rows, unaccented).str.to_lowercase()
