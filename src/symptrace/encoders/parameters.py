"""The adapter, which holds the changes that fine-tuning made to an encoder's pretrained parameters."""

from collections.abc import Mapping
from compression import zstd

import numpy as np

type Parameters = dict[str, np.ndarray]
"""Arrays by their names in Hugging Face's BERT. A linear layer's weight has the shape (outputs, inputs)."""

type Adapter = Mapping[str, np.ndarray | int]
"""Changes to the pretrained parameters. See `merge_adapter`."""

LAYER_COUNT_KEY = "layers"
WORD_EMBEDDINGS_NAME = "embeddings.word_embeddings.weight"
DELTA_SUFFIX = ".delta"
_DELTA_SCALE_SUFFIX = ".delta_scale"
# The step of a delta, as a fraction of the largest weight in its row. The 8-bit graph's own step is 1/64.
_DELTA_STEP_FRACTION = 1 / 320
_MAX_DELTA_STEPS = 120  # below 127, because the step is then rounded to float16
_MIN_DELTA_STEP = 1e-6


def merge_adapter(pretrained: Parameters, adapter: Adapter, layer_count: int) -> Parameters:
    """Return the parameters with an adapter applied.

    Args:
        pretrained: The encoder's parameters, which are not modified.
        adapter: An entry with the name of a pretrained parameter replaces it. `L.lora_b @ L.lora_a` is added to
            `L.weight`. `P.delta`, the Zstandard-compressed bytes of an int8 matrix, is added to the parameter `P` after
            each row is multiplied by its `P.delta_scale`. `layers` is the number of layers to keep.
        layer_count: The number of layers in `pretrained`.

    Raises:
        ValueError: An entry of `adapter` has an unknown name or the wrong shape.
    """
    pending = {name: np.asarray(value) for name, value in adapter.items() if name != LAYER_COUNT_KEY}

    def pop_floats(name: str) -> np.ndarray:
        return pending.pop(name).astype(np.float32)

    merged = pretrained | {name: pop_floats(name) for name in pending.keys() & pretrained.keys()}
    for layer in [name.removesuffix(".lora_a") for name in pending if name.endswith(".lora_a")]:
        update = pop_floats(f"{layer}.lora_b") @ pop_floats(f"{layer}.lora_a")
        merged[f"{layer}.weight"] = merged[f"{layer}.weight"] + update
    for name in [name for name in pretrained if name + DELTA_SUFFIX in pending]:
        steps = _decompress_steps(name, pending.pop(name + DELTA_SUFFIX), merged[name])
        merged[name] = merged[name] + steps * pop_floats(name + _DELTA_SCALE_SUFFIX)[:, None]
    misshapen_names = [name for name in pretrained if merged[name].shape != pretrained[name].shape]
    if invalid_names := [*pending, *misshapen_names]:
        raise _create_entry_error(invalid_names[0])
    return _drop_layers(merged, int(adapter.get(LAYER_COUNT_KEY, layer_count)), layer_count)


def compress_adapter(fine_tuned: Parameters, pretrained: Parameters, layer_count: int) -> Adapter:
    """Return the adapter with which `merge_adapter` approximates a full fine-tune, at about 4 bits for each weight.

    Args:
        fine_tuned: The parameters after training. One that is absent keeps its pretrained value, but the adapter drops
            the layers after the last one that is present. The word embeddings must have been frozen, and are ignored.
        pretrained: The result of `load_pretrained_parameters`.
        layer_count: The number of layers in `pretrained`.

    Raises:
        ValueError: An entry of `fine_tuned` has an unknown name, the wrong shape or a value that is not finite.
    """
    adapter: dict[str, np.ndarray | int] = {}
    for name, value in fine_tuned.items():
        if name == WORD_EMBEDDINGS_NAME:
            continue
        if name not in pretrained or value.shape != pretrained[name].shape:
            raise _create_entry_error(name)
        if not np.isfinite(value).all():
            raise ValueError(f"parameter {name!r} has a value that is not finite")
        if np.array_equal(value, pretrained[name]):
            continue
        if value.ndim == 1:
            adapter[name] = value.astype(np.float16)
        else:
            adapter[name + DELTA_SUFFIX], adapter[name + _DELTA_SCALE_SUFFIX] = _compress_delta(value, pretrained[name])
    layer_indices = [int(name.split(".")[2]) for name in fine_tuned if name.startswith("encoder.layer.")]
    return adapter | {LAYER_COUNT_KEY: max(layer_indices, default=layer_count - 1) + 1}


def _compress_delta(matrix: np.ndarray, pretrained_matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the compressed steps from `pretrained_matrix` to `matrix`, and the step size of each row."""
    delta = matrix - pretrained_matrix
    scale = np.maximum(np.abs(matrix).max(axis=1) * _DELTA_STEP_FRACTION, np.abs(delta).max(axis=1) / _MAX_DELTA_STEPS)
    scale = np.maximum(scale, _MIN_DELTA_STEP).astype(np.float16)
    steps = np.rint(delta / scale[:, None]).astype(np.int8)
    # The steps have almost no repeats, so a long minimum match leaves the work to the entropy coder.
    compressed = zstd.compress(steps.tobytes(), options={zstd.CompressionParameter.min_match: 7})
    return np.frombuffer(compressed, np.uint8), scale


def _decompress_steps(name: str, compressed: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    # The limit prevents a model file from expanding without bound.
    content = zstd.ZstdDecompressor().decompress(compressed.tobytes(), max_length=matrix.size + 1)
    if len(content) != matrix.size:
        raise _create_entry_error(name + DELTA_SUFFIX)
    return np.frombuffer(content, np.int8).reshape(matrix.shape)


def _drop_layers(parameters: Parameters, kept_layer_count: int, layer_count: int) -> Parameters:
    dropped_prefixes = tuple(f"encoder.layer.{index}." for index in range(kept_layer_count, layer_count))
    return {name: value for name, value in parameters.items() if not name.startswith(dropped_prefixes)}


def _create_entry_error(name: str) -> ValueError:
    return ValueError(f"adapter entry {name!r} does not fit the encoder: unknown name or wrong shape")
