"""The convolutional prefilter's network, in 8-bit arithmetic with static scales, which no batch can change."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from symptrace.io.serialization import Tree
from symptrace.symptoms.validation import validate_array

LAYER_NAMES = ("first", "second", "hidden", "output")
_MAX_EMBEDDING = 127
_EMBEDDING_ZERO_POINT = 128
_MAX_ACTIVATION = 255
_MAX_WEIGHT = 64  # larger weights would overflow the 16-bit accumulators of x86 processors without VNNI
_MIN_RANGE_FRACTION = 0.05  # of a layer's largest range, for channels that were never active in the sample


@dataclass(frozen=True, eq=False)
class QuantizedLayer:
    """A convolution, `(convolve(inputs, weight) + bias) * scale`. A dense layer has a kernel size of 1.

    Attributes:
        weight: Shape (output channels, input channels, kernel size), int8.
        bias: Shape (output channels,), int32.
        scale: Shape (output channels,), float32.
    """

    weight: np.ndarray
    bias: np.ndarray
    scale: np.ndarray

    def __post_init__(self) -> None:
        shape = (len(self.weight),)
        object.__setattr__(self, "weight", validate_array("prefilter weight", self.weight, np.int8))
        object.__setattr__(self, "bias", validate_array("prefilter bias", self.bias, np.int32, shape))
        object.__setattr__(self, "scale", validate_array("prefilter scale", self.scale, np.float32, shape))

    @classmethod
    def from_floats(
        cls, weight: np.ndarray, bias: np.ndarray, input_scales: np.ndarray, output_scales: np.ndarray
    ) -> Self:
        """Quantize a layer, given the value of one integer step in each input channel and each output channel."""
        scaled_weight = np.atleast_3d(weight) * input_scales[:, None]
        # The lower bound keeps the bias within 32 bits where a channel's weights are all near 0.
        weight_scales = np.maximum(np.abs(scaled_weight).max(axis=(1, 2)) / _MAX_WEIGHT, 1e-7)
        quantized_weight = np.rint(scaled_weight / weight_scales[:, None, None])
        return cls(quantized_weight, np.rint(bias / weight_scales), weight_scales / output_scales)

    def to_tree(self) -> Tree:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def quantize_network(arrays: Mapping[str, np.ndarray]) -> tuple[np.ndarray, dict[str, QuantizedLayer]]:
    """Return the 8-bit embeddings and layers for the result of `train_prefilter` in `training/`."""
    scales = {"embeddings": np.abs(arrays["embeddings"]).max(axis=0) / _MAX_EMBEDDING}
    for name in LAYER_NAMES[:-1]:
        ranges = arrays[f"{name}.range"]
        scales[name] = np.maximum(ranges, _MIN_RANGE_FRACTION * ranges.max()) / _MAX_ACTIVATION
    scales["output"] = np.ones_like(arrays["output.bias"])
    pooled_scales = np.concatenate([scales["first"], scales["second"]])
    input_scales = (scales["embeddings"], scales["first"], pooled_scales, scales["hidden"])
    layers = {
        name: QuantizedLayer.from_floats(arrays[f"{name}.weight"], arrays[f"{name}.bias"], layer_scales, scales[name])
        for name, layer_scales in zip(LAYER_NAMES, input_scales, strict=True)
    }
    return np.rint(arrays["embeddings"] / scales["embeddings"]).astype(np.int8), layers


def build_network_graph(embeddings: np.ndarray, layers: Mapping[str, QuantizedLayer]) -> bytes:
    """Return a serialized ONNX model.

    Its input `ids` has the shape (sentences, tokens), with no padding. Its output has the shape (sentences, outputs),
    and holds the integer products of the layer `output`, without that layer's bias and scale.
    """
    from onnx import NodeProto, TensorProto, helper, numpy_helper

    constants = {
        "table": (embeddings.astype(np.int16) + _EMBEDDING_ZERO_POINT).astype(np.uint8),
        "unit_scale": np.array(1, np.float32),
        "embedding_zero": np.array(_EMBEDDING_ZERO_POINT, np.uint8),
        "activation_zero": np.array(0, np.uint8),
        "weight_zero": np.array(0, np.int8),
        "token_axis": np.array([2]),
        "output.weight": layers["output"].weight[:, :, 0].T,
    }
    for name in LAYER_NAMES[:-1]:
        constants |= {f"{name}.{key}": array for key, array in layers[name].to_tree().items()}

    def create_convolution(name: str, source: str, zero_point: str) -> NodeProto:
        """The conversion of the result to uint8 is also the ReLU."""
        weight_inputs = [f"{name}.weight", f"{name}.scale", "weight_zero"]
        inputs = [source, "unit_scale", zero_point, *weight_inputs, "unit_scale", "activation_zero", f"{name}.bias"]
        return helper.make_node("QLinearConv", inputs, [name], pads=[layers[name].weight.shape[2] // 2] * 2)

    nodes = [
        helper.make_node("Gather", ["table", "ids"], ["rows"]),
        helper.make_node("Transpose", ["rows"], ["embeddings"], perm=[0, 2, 1]),
        create_convolution("first", "embeddings", "embedding_zero"),
        create_convolution("second", "first", "activation_zero"),
        helper.make_node("ReduceMax", ["first", "token_axis"], ["first_maxima"]),
        helper.make_node("ReduceMax", ["second", "token_axis"], ["second_maxima"]),
        helper.make_node("Concat", ["first_maxima", "second_maxima"], ["pooled"], axis=1),
        create_convolution("hidden", "pooled", "activation_zero"),
        helper.make_node("Flatten", ["hidden"], ["features"]),
        helper.make_node("MatMulInteger", ["features", "output.weight"], ["products"]),
    ]
    graph = helper.make_graph(
        nodes,
        "prefilter",
        [helper.make_tensor_value_info("ids", TensorProto.INT32, ["sentences", "tokens"])],
        [helper.make_tensor_value_info("products", TensorProto.INT32, None)],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10).SerializeToString()
