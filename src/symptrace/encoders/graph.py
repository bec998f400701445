"""Builds an encoder's ONNX graph, in floating point or in batch-independent 8-bit arithmetic.

Dynamic quantization takes its scales from each batch, so a sentence's embedding depends on the other sentences. Here a
scale is either static or computed from a single token, and a batch holds sentences of one length, with no padding.
"""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from symptrace.encoders.parameters import Parameters
from symptrace.encoders.quantization import QuantizationParams
from symptrace.encoders.spec import EncoderSpec

_CONTRIB_DOMAIN = "com.microsoft"
_CONTRIB_OPERATORS = {"Gelu", "MatMulIntegerToFloat", "MultiHeadAttention"}
_LAYER_NORM_EPSILON = 1e-12
_UNIT_SCALE = np.float32(1)
_SYMMETRIC_ZERO_POINT = np.uint8(128)
# Larger quantized weights would overflow the 16-bit accumulators of x86 processors without VNNI.
_MAX_QUANTIZED_WEIGHT = 64
# GELU is never below -0.17, so nearly all of the 256 levels can represent positive values.
_GELU_ZERO_POINT = np.uint8(20)
_GELU_POSITIVE_LEVELS = 255 - int(_GELU_ZERO_POINT)
_MIN_GELU_RANGE = np.float32(0.17 * _GELU_POSITIVE_LEVELS / int(_GELU_ZERO_POINT))


def build_graph(
    spec: EncoderSpec, parameters: Parameters, quantization: Sequence[QuantizationParams] | None = None
) -> bytes:
    """Return a serialized ONNX model of BERT, without its table of word embeddings.

    Its input `words`, the float16 embeddings of the tokens, and its first output have the shape
    (sentences, tokens, width).

    Args:
        spec: The encoder's shape.
        parameters: The encoder's parameters. Layers that they lack are omitted.
        quantization: The parameters of each statically quantized tensor, in graph order. If None, the model computes
            in floating point and has those tensors as further outputs, for calibration.
    """
    return _GraphBuilder(spec, parameters, quantization).build_model().SerializeToString()


class _GraphBuilder:
    """Each `_add_*` method appends nodes to the graph and returns the name of their output tensor."""

    def __init__(
        self, spec: EncoderSpec, parameters: Parameters, quantization: Sequence[QuantizationParams] | None
    ) -> None:
        self._spec = spec
        self._parameters = parameters
        self._is_quantized = quantization is not None
        self._remaining_params = iter(quantization or ())
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._calibration_tensors: list[str] = []

    def build_model(self) -> onnx.ModelProto:
        output_names = [self._add_encoder()]
        if not self._is_quantized:
            output_names += self._calibration_tensors
        inputs = [
            helper.make_tensor_value_info("words", TensorProto.FLOAT16, ["sentences", "tokens", self._spec.width])
        ]
        outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in output_names]
        graph = helper.make_graph(self._nodes, "encoder", inputs, outputs, self._constants)
        operator_sets = [helper.make_opsetid("", 21), helper.make_opsetid(_CONTRIB_DOMAIN, 1)]
        return helper.make_model(graph, opset_imports=operator_sets, ir_version=10)

    def _add_encoder(self) -> str:
        residual = self._add_embeddings()
        norm_name = "embeddings.LayerNorm"
        for index in range(self._spec.layer_count):
            layer = f"encoder.layer.{index}"
            if f"{layer}.output.dense.weight" not in self._parameters:
                break
            hidden, params = self._add_layer_norm(norm_name, residual)
            residual = self._add_attention(f"{layer}.attention", hidden, params)
            hidden, params = self._add_layer_norm(f"{layer}.attention.output.LayerNorm", residual)
            residual = self._add_feed_forward(layer, hidden, params)
            norm_name = f"{layer}.output.LayerNorm"
        gain, bias = self._get_weight_and_bias(norm_name)
        return self._add_node("LayerNormalization", residual, gain, bias, epsilon=_LAYER_NORM_EPSILON)

    def _add_embeddings(self) -> str:
        position_table = self._parameters["embeddings.position_embeddings.weight"]
        token_type_table = self._parameters["embeddings.token_type_embeddings.weight"]
        words = self._add_node("Cast", "words", to=TensorProto.FLOAT)
        token_count = self._add_node("Shape", "words", start=1, end=2)
        positions = self._add_node("Slice", position_table + token_type_table[0], np.array([0]), token_count)
        return self._add_node("Add", words, positions)

    def _add_layer_norm(self, name: str, residual: str) -> tuple[str, QuantizationParams]:
        """Normalize `residual` directly into the 8-bit range, and also return the parameters of that mapping."""
        params = self._take_quantization_params()
        gain, bias = self._get_weight_and_bias(name)
        mapped_gain = gain / params.scale
        mapped_bias = (bias - params.center) / params.scale
        hidden = self._add_node("LayerNormalization", residual, mapped_gain, mapped_bias, epsilon=_LAYER_NORM_EPSILON)
        self._calibration_tensors.append(hidden)
        return hidden, params

    def _add_attention(self, name: str, hidden: str, params: QuantizationParams) -> str:
        # Attention averages the values, so mapping them into the 8-bit range maps its result too.
        context_params = self._take_quantization_params()
        value_weight, value_bias = self._get_weight_and_bias(f"{name}.self.value")
        projections = [
            self._get_weight_and_bias(f"{name}.self.query"),
            self._get_weight_and_bias(f"{name}.self.key"),
            (value_weight / context_params.scale[:, None], (value_bias - context_params.center) / context_params.scale),
        ]
        quantized = self._add_quantize(hidden)
        projected = [self._add_linear(quantized, *params.fold_into_linear(*projection)) for projection in projections]
        context = self._add_node("MultiHeadAttention", *projected, num_heads=self._spec.head_count)
        self._calibration_tensors.append(context)
        weight, bias = context_params.fold_into_linear(*self._get_weight_and_bias(f"{name}.output.dense"))
        output = self._add_linear(self._add_quantize(context), weight, bias + params.center)
        return self._add_node("Add", output, self._add_node("Mul", hidden, params.scale))

    def _add_feed_forward(self, name: str, hidden: str, params: QuantizationParams) -> str:
        weight, bias = params.fold_into_linear(*self._get_weight_and_bias(f"{name}.intermediate.dense"))
        activations = self._add_node("Gelu", self._add_linear(self._add_quantize(hidden), weight, bias))
        # A few tokens have activations ten times those of the others, so here each token has its own scale.
        token_maximum = self._add_node("ReduceMax", activations, np.array([-1]))
        token_range = self._add_node("Max", token_maximum, _MIN_GELU_RANGE)
        token_scale = self._add_node("Mul", token_range, np.float32(1 / _GELU_POSITIVE_LEVELS))
        scaled = self._add_node("Mul", activations, self._add_node("Reciprocal", token_scale))
        quantized = self._add_quantize(scaled, _GELU_ZERO_POINT)
        weight, bias = self._get_weight_and_bias(f"{name}.output.dense")
        output = self._add_linear(quantized, weight, np.zeros_like(bias), _GELU_ZERO_POINT)
        output = self._add_node("Mul", output, token_scale)
        output = self._add_node("Add", output, bias + params.center)
        return self._add_node("Add", output, self._add_node("Mul", hidden, params.scale))

    def _add_quantize(self, tensor: str, zero_point: np.uint8 = _SYMMETRIC_ZERO_POINT) -> str:
        return self._add_node("QuantizeLinear", tensor, _UNIT_SCALE, zero_point) if self._is_quantized else tensor

    def _add_linear(
        self, tensor: str, weight: np.ndarray, bias: np.ndarray, zero_point: np.uint8 = _SYMMETRIC_ZERO_POINT
    ) -> str:
        if not self._is_quantized:
            return self._add_node("Add", self._add_node("MatMul", tensor, weight.T), bias)
        weight_scales = np.abs(weight).max(axis=1) / _MAX_QUANTIZED_WEIGHT + np.float32(1e-20)
        quantized_weight = np.rint(weight.T / weight_scales).astype(np.int8)
        scales = (_UNIT_SCALE, weight_scales)
        zero_points = (zero_point, np.int8(0))
        return self._add_node("MatMulIntegerToFloat", tensor, quantized_weight, *scales, *zero_points, bias)

    def _add_node(self, operator: str, *inputs: str | np.ndarray | np.generic, **attributes: float) -> str:
        input_names = [value if isinstance(value, str) else self._add_constant(value) for value in inputs]
        output_name = f"{operator}{len(self._nodes)}"
        domain = _CONTRIB_DOMAIN if operator in _CONTRIB_OPERATORS else ""
        node = helper.make_node(operator, input_names, [output_name], domain=domain)
        node.attribute.extend(helper.make_attribute(name, value) for name, value in attributes.items())
        self._nodes.append(node)
        return output_name

    def _add_constant(self, value: np.ndarray | np.generic) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def _take_quantization_params(self) -> QuantizationParams:
        """Return the parameters of the next quantized tensor, or the identity map in a floating-point graph."""
        if self._is_quantized:
            return next(self._remaining_params)
        return QuantizationParams(np.zeros(self._spec.width, np.float32), np.ones(self._spec.width, np.float32))

    def _get_weight_and_bias(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self._parameters[f"{name}.weight"], self._parameters[f"{name}.bias"]
