"""Sentence embeddings. A sentence's embedding is the same, bit for bit, in every batch."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from symptrace.encoders.cache import compute_cache_key, get_cached_file
from symptrace.encoders.parameters import Adapter, Parameters, merge_adapter
from symptrace.encoders.pretrained import load_pretrained_parameters
from symptrace.encoders.quantization import QuantizationParams, serialize_quantization
from symptrace.encoders.session import create_session
from symptrace.encoders.spec import MINILM_L6, EncoderSpec
from symptrace.encoders.tokenizer import load_tokenizer
from symptrace.encoders.word_embeddings import load_word_embeddings

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_CPU_BATCH_TOKENS = 768  # larger batches are no faster on a CPU
_GPU_BATCH_TOKENS = 16_384
_TOKENIZER_BATCH_SIZE = 8192
_SPECIAL_TOKEN_COUNT = 2  # the start and end tokens of each window
_ENGLISH_SAMPLES_NAME = "calibration_samples.txt"  # version 1 bundles calibrate with these, so they must not change
_MULTILINGUAL_SAMPLES_NAME = "calibration_samples_multilingual.txt"
# A change to one of these files invalidates the cached graphs.
_SOURCE_NAMES = (
    *(_ENGLISH_SAMPLES_NAME, _MULTILINGUAL_SAMPLES_NAME),
    *("graph.py", "parameters.py", "pretrained.py", "quantization.py", "tokenizer.py", "unigram.py"),
)


class _WindowBatch(NamedTuple):
    """Token windows of equal length."""

    token_rows: np.ndarray  # indices into the word embeddings, with shape (windows, tokens)
    text_indices: tuple[int, ...]  # the text that each window belongs to
    weights: np.ndarray  # the fraction of that text's tokens that the window holds


class Encoder:
    """A pretrained encoder with an optional adapter. Its files are loaded on first use.

    Args:
        spec: The pretrained encoder.
        adapter: Changes to its parameters. See `merge_adapter`.
        quantization: The result of `calibrate_quantization` for this `spec` and `adapter`. If None, it is computed on
            this machine, and its last bits can depend on the processor.
        exact: Compute in floating point, at about a third of the speed of 8-bit arithmetic.
        gpu: Use ONNX Runtime's CUDA provider. Implies `exact`.
    """

    def __init__(
        self,
        spec: EncoderSpec,
        adapter: Adapter | None = None,
        quantization: Sequence[QuantizationParams] | None = None,
        *,
        exact: bool = False,
        gpu: bool = False,
    ) -> None:
        self.spec = spec
        self._adapter = adapter or {}
        self._quantization = quantization
        self._is_exact = exact or gpu
        self._uses_gpu = gpu

    def __getstate__(self) -> dict[str, object]:
        """Omit what cannot be pickled. A cluster worker opens its own session."""
        return {name: value for name, value in vars(self).items() if name not in ("_session", "_word_embeddings")}

    @cached_property
    def digest(self) -> str:
        """A hash of everything that the embeddings depend on."""
        inputs = {
            "spec": self.spec.to_tree(),
            "adapter": {name: np.asarray(value) for name, value in sorted(self._adapter.items())},
            "quantization": None if self._quantization is None else serialize_quantization(self._quantization),
            "exact": self._is_exact,
        }
        return compute_cache_key(inputs, _SOURCE_NAMES)

    def embed_texts(self, texts: Iterable[str]) -> np.ndarray:
        """Return the mean of each text's token vectors, not normalized, with shape (texts, width).

        A text of more than `spec.max_tokens` tokens is encoded in consecutive windows, and not truncated.

        Raises:
            InputError: The encoder's files cannot be obtained, or the requested GPU is unavailable.
        """
        index_by_text: dict[str, int] = {}
        indices = [index_by_text.setdefault(text, len(index_by_text)) for text in texts]
        unique_texts = list(index_by_text)
        embeddings = np.zeros((len(unique_texts), self.spec.width), np.float32)
        for start in range(0, len(unique_texts), _TOKENIZER_BATCH_SIZE):
            span = slice(start, start + _TOKENIZER_BATCH_SIZE)
            self._accumulate_embeddings(unique_texts[span], embeddings[span])
        return embeddings if len(indices) == len(unique_texts) else embeddings[indices]

    def calibrate_quantization(self, samples: Iterable[str] | None = None) -> tuple[QuantizationParams, ...]:
        """Return quantization parameters that cover the floating-point activations for `samples`.

        The default samples are those of the package, in the languages of the encoder.
        """
        return self._calibrate_graph(self._merge_parameters(), samples)

    @cached_property
    def _session(self) -> InferenceSession:
        graph_path = get_cached_file(f"encoder-{self.digest}.onnx", self._write_graph)
        return create_session(graph_path, self._uses_gpu)

    @cached_property
    def _word_embeddings(self) -> np.ndarray:
        return load_word_embeddings(self.spec)

    def _accumulate_embeddings(self, texts: list[str], embeddings: np.ndarray) -> None:
        """Add the weighted embedding of each window of `texts` to its text's row of `embeddings`."""
        batches = list(self._iter_window_batches(texts, _GPU_BATCH_TOKENS if self._uses_gpu else _CPU_BATCH_TOKENS))
        session, word_embeddings = self._session, self._word_embeddings
        output_names = [session.get_outputs()[0].name]

        def embed_windows(batch: _WindowBatch) -> np.ndarray:
            # NumPy sums the tokens in order. In ONNX Runtime's own mean, the order depends on the batch.
            return session.run(output_names, {"words": word_embeddings[batch.token_rows]})[0].mean(axis=1)

        # Each thread runs entire batches, so that no core waits for another.
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            for batch, window_embeddings in zip(batches, pool.map(embed_windows, batches), strict=True):
                weighted_embeddings = window_embeddings * batch.weights[:, None]
                for text_index, embedding in zip(batch.text_indices, weighted_embeddings, strict=True):
                    embeddings[text_index] += embedding

    def _iter_window_batches(self, texts: list[str], batch_tokens: int) -> Iterator[_WindowBatch]:
        """Yield batches of about `batch_tokens` tokens, longest windows first."""
        tokenizer = load_tokenizer(self.spec)
        token_ids, offsets = tokenizer.tokenize_texts(pl.Series(texts, dtype=pl.String))
        token_rows = np.searchsorted(tokenizer.token_ids, token_ids).tolist()
        start_row, end_row = np.searchsorted(tokenizer.token_ids, [tokenizer.start_id, tokenizer.end_id]).tolist()
        window_size = self.spec.max_tokens - _SPECIAL_TOKEN_COUNT
        windows_by_length = defaultdict(list)
        for text_index, (text_start, text_end) in enumerate(pairwise(offsets.tolist())):
            text_rows = token_rows[text_start:text_end]
            for start in range(0, len(text_rows) or 1, window_size):
                window_rows = text_rows[start : start + window_size]
                weight = len(window_rows) / len(text_rows) if text_rows else 1
                input_rows = [start_row, *window_rows, end_row]
                windows_by_length[len(input_rows)].append((input_rows, text_index, weight))
        for length, windows in sorted(windows_by_length.items(), reverse=True):
            batch_size = max(1, batch_tokens // length)
            for start in range(0, len(windows), batch_size):
                batch_rows, text_indices, weights = zip(*windows[start : start + batch_size], strict=True)
                yield _WindowBatch(np.array(batch_rows, np.int32), text_indices, np.array(weights, np.float32))

    def _merge_parameters(self) -> Parameters:
        return merge_adapter(load_pretrained_parameters(self.spec), self._adapter, self.spec.layer_count)

    def _write_graph(self, path: Path) -> None:
        from symptrace.encoders.graph import build_graph

        parameters = self._merge_parameters()
        quantization = None if self._is_exact else self._quantization or self._calibrate_graph(parameters)
        path.write_bytes(build_graph(self.spec, parameters, quantization))

    def _calibrate_graph(
        self, parameters: Parameters, samples: Iterable[str] | None = None
    ) -> tuple[QuantizationParams, ...]:
        from symptrace.encoders.graph import build_graph

        session = create_session(build_graph(self.spec, parameters))
        texts = _read_calibration_samples(self.spec) if samples is None else list(samples)
        extremes_by_batch = []
        for batch in self._iter_window_batches(texts, _CPU_BATCH_TOKENS):
            tensors = session.run(None, {"words": self._word_embeddings[batch.token_rows]})[1:]
            extremes_by_batch.append([(tensor.min(axis=(0, 1)), tensor.max(axis=(0, 1))) for tensor in tensors])
        return tuple(map(QuantizationParams.from_activations, np.concatenate(extremes_by_batch, axis=1)))


def _read_calibration_samples(spec: EncoderSpec) -> list[str]:
    is_english_only = spec.repository == MINILM_L6.repository
    names = [_ENGLISH_SAMPLES_NAME] if is_english_only else [_ENGLISH_SAMPLES_NAME, _MULTILINGUAL_SAMPLES_NAME]
    return [line for name in names for line in Path(__file__).with_name(name).read_text("utf-8").splitlines()]
