"""The fine-tuned encoder as the package runs it, compressed and in 8 bits, with its logits cached on disk."""

from pathlib import Path

import numpy as np
import polars as pl
from labelled_data import OUTPUT_NAMES
from safetensors.numpy import load_file

from symptrace.encoders.encoder import Encoder
from symptrace.encoders.parameters import compress_adapter
from symptrace.encoders.pretrained import load_pretrained_parameters
from symptrace.encoders.spec import EncoderSpec
from symptrace.io.files import atomic_path
from symptrace.utils.logging import logger

_CHUNK_SIZE = 10_000
_CACHE_SCHEMA = pl.Schema({"text": pl.String(), "logits": pl.Array(pl.Float32, len(OUTPUT_NAMES))})


class FittedEncoder:
    """The result of `fine_tune.py`.

    Attributes:
        adapter: The compressed changes to the pretrained encoder.
        quantization: The parameters of its 8-bit graph.
        head: Shape (encoder width + 1, outputs). The last row is the bias.
    """

    def __init__(self, spec: EncoderSpec, parameters_path: Path, cache_directory: Path) -> None:
        parameters = load_file(parameters_path)
        self.head = np.vstack([parameters.pop("head.weight").T, parameters.pop("head.bias")])
        self.adapter = compress_adapter(parameters, load_pretrained_parameters(spec), spec.layer_count)
        self.quantization = Encoder(spec, self.adapter).calibrate_quantization()
        self._encoder = Encoder(spec, self.adapter, self.quantization)
        self._cache_directory = cache_directory / self._encoder.digest
        self._cache_directory.mkdir(parents=True, exist_ok=True)

    def compute_logits(self, texts: pl.Series) -> np.ndarray:
        """Return the uncalibrated logits of normalized `texts`, with shape (texts, outputs)."""
        chunks = [pl.DataFrame(schema=_CACHE_SCHEMA), *map(pl.read_parquet, self._cache_directory.glob("*.parquet"))]
        requested = texts.to_frame("text")
        pending = requested.unique().join(pl.concat(chunks), on="text", how="anti").sort(pl.col("text").str.len_bytes())
        for index, chunk in enumerate(pending.iter_slices(_CHUNK_SIZE)):
            logger.info("scoring texts from %d of %d", index * _CHUNK_SIZE, pending.height)
            logits = self._encoder.embed_texts(chunk["text"]) @ self.head[:-1] + self.head[-1]
            chunks.append(chunk.with_columns(logits=logits))
            with atomic_path(self._cache_directory / f"{len(chunks)}.parquet") as path:
                chunks[-1].write_parquet(path)
        scored = requested.join(pl.concat(chunks), on="text", how="left", maintain_order="left")
        return scored["logits"].to_numpy(writable=True)
