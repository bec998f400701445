from compression import zstd
from dataclasses import replace

import numpy as np
import pytest

from symptrace.encoders.parameters import compress_adapter, merge_adapter
from symptrace.symptoms.retrievers.bundle import RetrieverBundle

LAYER_COUNT = 3
WEIGHT_NAME = "encoder.layer.0.output.dense.weight"


def add_noise(parameters, deviation, seed=0):
    rng = np.random.default_rng(seed)
    return {
        name: value + deviation * rng.standard_normal(value.shape, np.float32) for name, value in parameters.items()
    }


@pytest.fixture(scope="module")
def pretrained():
    shapes = {"weight": (64, 384), "bias": (64,)}
    zeros = {
        f"encoder.layer.{index}.output.dense.{name}": np.zeros(shape, np.float32)
        for index in range(LAYER_COUNT)
        for name, shape in shapes.items()
    }
    return add_noise(zeros, 0.05, seed=1)


@pytest.mark.parametrize("deviation", [1e-7, 0.002, 0.02, 5])
def test_compression_error_is_below_that_of_the_quantized_graph(pretrained, deviation):
    fine_tuned = add_noise(pretrained, deviation)
    merged = merge_adapter(pretrained, compress_adapter(fine_tuned, pretrained, LAYER_COUNT), LAYER_COUNT)
    assert merged.keys() == fine_tuned.keys()
    for name, expected in fine_tuned.items():
        graph_step = np.abs(expected).max(axis=-1, keepdims=True) / 64
        assert (np.abs(merged[name] - expected) < graph_step * (0.3 if deviation > 0.01 else 0.11)).all()


def test_typical_fine_tune_takes_under_five_bits_for_each_weight(pretrained):
    adapter = compress_adapter(add_noise(pretrained, 0.002), pretrained, LAYER_COUNT)
    weight_count = sum(value.size for value in pretrained.values())
    assert sum(np.asarray(value).nbytes for value in adapter.values()) * 8 < 5 * weight_count


def test_unchanged_parameters_are_omitted_and_absent_last_layers_are_dropped(pretrained):
    fine_tuned = {name: value for name, value in pretrained.items() if "layer.2" not in name}
    adapter = compress_adapter(fine_tuned, pretrained, LAYER_COUNT)
    assert adapter == {"layers": 2}
    assert merge_adapter(pretrained, adapter, LAYER_COUNT).keys() == fine_tuned.keys()


def test_compressed_adapter_is_unchanged_by_a_bundle(pretrained, tmp_path):
    adapter = compress_adapter(add_noise(pretrained, 0.002), pretrained, LAYER_COUNT)
    replace(RetrieverBundle.load_default(), adapter=adapter).save(tmp_path)
    merged = merge_adapter(pretrained, RetrieverBundle.load(tmp_path).adapter, LAYER_COUNT)
    for name, expected in merge_adapter(pretrained, adapter, LAYER_COUNT).items():
        assert np.array_equal(merged[name], expected)


@pytest.mark.parametrize(
    ("fine_tuned", "message"),
    [
        ({f"bert.{WEIGHT_NAME}": np.zeros((64, 384))}, "does not fit"),
        ({WEIGHT_NAME: np.zeros((384, 64))}, "does not fit"),
        ({WEIGHT_NAME: np.full((64, 384), np.nan)}, "not finite"),
    ],
)
def test_invalid_fine_tune_is_rejected(pretrained, fine_tuned, message):
    with pytest.raises(ValueError, match=message):
        compress_adapter(fine_tuned, pretrained, LAYER_COUNT)


@pytest.mark.parametrize("byte_count", [10, 10_000_000])
def test_delta_of_the_wrong_size_is_rejected(pretrained, byte_count):
    delta = np.frombuffer(zstd.compress(bytes(byte_count)), np.uint8)
    adapter = {f"{WEIGHT_NAME}.delta": delta, f"{WEIGHT_NAME}.delta_scale": np.ones(64)}
    with pytest.raises(ValueError, match="does not fit"):
        merge_adapter(pretrained, adapter, LAYER_COUNT)
