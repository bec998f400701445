"""A small convolutional network over token embeddings, distilled from the encoder."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl
from scipy.special import expit

from symptrace.encoders.session import create_session
from symptrace.io.serialization import Tree
from symptrace.symptoms.prefilters.base import Prefilter
from symptrace.symptoms.prefilters.network import LAYER_NAMES, QuantizedLayer, build_network_graph
from symptrace.symptoms.prefilters.tokenizer import PrefilterTokenizer
from symptrace.symptoms.validation import validate_array

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_BATCH_SIZE = 16_384  # sentences that one thread tokenizes at a time
_BATCH_TOKENS = 4096  # the activations of this many tokens fit in the CPU cache


@dataclass(frozen=True, eq=False, kw_only=True)
class ConvolutionalPrefilter(Prefilter):
    """Predicts the logit of each of the bundle's outputs. It selects sentences, and never lowers the encoder's scores.

    Attributes:
        tokenizer: Maps a sentence to rows of `embeddings`.
        embeddings: Shape (tokens, width), int8.
        layers: The layers of `LAYER_NAMES`. See `quantize_network`.
        thresholds: Shape (outputs,), on the logits.
        fast_margins: Shape (outputs,). See `Prefilter.fast_strictness`.
    """

    kind = "convolutional"

    tokenizer: PrefilterTokenizer
    embeddings: np.ndarray
    layers: Mapping[str, QuantizedLayer]
    thresholds: np.ndarray
    fast_margins: np.ndarray

    def __post_init__(self) -> None:
        table_shape = (len(self.tokenizer.tokens), self.layers["first"].weight.shape[1])
        output_shape = self.layers["output"].bias.shape
        arrays = {
            "embeddings": validate_array("prefilter embeddings", self.embeddings, np.int8, table_shape),
            "thresholds": validate_array("prefilter thresholds", self.thresholds, np.float32, output_shape),
            "fast_margins": validate_array("prefilter fast margins", self.fast_margins, np.float32, output_shape),
        }
        for name, array in arrays.items():
            object.__setattr__(self, name, array)

    def __getstate__(self) -> dict[str, object]:
        """Omit what cannot be pickled. A cluster worker opens its own session."""
        return {name: value for name, value in vars(self).items() if name != "_session"}

    @property
    def fast_strictness(self) -> np.ndarray:
        return self.fast_margins

    def compute_margins(self, sentences: pl.Series) -> np.ndarray:
        batches = [sentences.slice(start, _BATCH_SIZE) for start in range(0, len(sentences) or 1, _BATCH_SIZE)]
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            return np.vstack(list(pool.map(self._compute_logits, batches))) - self.thresholds

    def estimate_probabilities(self, margins: np.ndarray) -> np.ndarray:
        return expit(margins + self.thresholds)

    def to_tree(self) -> Tree:
        return {
            "tokenizer": self.tokenizer.to_tree(),
            "embeddings": self.embeddings,
            "layers": {name: self.layers[name].to_tree() for name in LAYER_NAMES},
            "thresholds": self.thresholds,
            "fast_margins": self.fast_margins,
        }

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        return cls(
            tokenizer=PrefilterTokenizer.from_tree(tree["tokenizer"]),
            embeddings=tree["embeddings"],
            layers={name: QuantizedLayer(**tree["layers"][name]) for name in LAYER_NAMES},
            thresholds=tree["thresholds"],
            fast_margins=tree["fast_margins"],
        )

    @cached_property
    def _session(self) -> InferenceSession:
        return create_session(build_network_graph(self.embeddings, self.layers))

    def _compute_logits(self, sentences: pl.Series) -> np.ndarray:
        """Run the network on batches of sentences with equal token counts, which need no padding."""
        token_ids = self.tokenizer.encode_texts(sentences)
        lengths = np.fromiter(map(len, token_ids), np.int64, len(token_ids))
        output = self.layers["output"]
        products = np.empty((len(sentences), len(output.bias)), np.int32)
        for length in np.unique(lengths).tolist():
            rows = np.flatnonzero(lengths == length)
            ids = np.array([token_ids[row] for row in rows.tolist()], np.int32)
            batch_size = max(1, _BATCH_TOKENS // length)
            for start in range(0, len(rows), batch_size):
                span = slice(start, start + batch_size)
                products[rows[span]] = self._session.run(None, {"ids": ids[span]})[0]
        return (products + output.bias).astype(np.float32) * output.scale
