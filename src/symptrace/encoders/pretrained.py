"""Reads an encoder's pretrained parameters from its weights file, which is in safetensors or ONNX format."""

from pathlib import Path

import numpy as np
from safetensors import safe_open

from symptrace.encoders.download import fetch_encoder_file
from symptrace.encoders.parameters import WORD_EMBEDDINGS_NAME, Parameters
from symptrace.encoders.spec import EncoderSpec

_BLOCK_ROWS = 16_384


def load_pretrained_parameters(spec: EncoderSpec) -> Parameters:
    """Return every parameter but the word embeddings, which are most of the file and which no adapter changes."""
    path = fetch_encoder_file(spec, spec.weights_file)
    if _is_onnx(spec):
        return {name: value for name, value in _read_onnx_parameters(path).items() if name != WORD_EMBEDDINGS_NAME}
    with safe_open(path, "numpy", backend="pread") as file:
        return {name: file.get_tensor(name) for name in file.keys() if name != WORD_EMBEDDINGS_NAME}  # noqa: SIM118


def read_word_embeddings(spec: EncoderSpec, token_ids: np.ndarray) -> np.ndarray:
    """Return the float16 vectors of `token_ids`, which are in ascending order."""
    path = fetch_encoder_file(spec, spec.weights_file)
    if _is_onnx(spec):
        return _read_onnx_parameters(path)[WORD_EMBEDDINGS_NAME][token_ids].astype(np.float16)
    table = np.empty((len(token_ids), spec.width), np.float16)
    for start in range(0, len(token_ids), _BLOCK_ROWS):
        block_ids = token_ids[start : start + _BLOCK_ROWS]
        with safe_open(path, "numpy") as file:  # closing it releases the pages that were read
            rows = file.get_slice(WORD_EMBEDDINGS_NAME)[int(block_ids[0]) : int(block_ids[-1]) + 1]
        table[start : start + _BLOCK_ROWS] = rows[block_ids - block_ids[0]]
    return table


def _is_onnx(spec: EncoderSpec) -> bool:
    return spec.weights_file.name.endswith(".onnx")


def _read_onnx_parameters(path: Path) -> Parameters:
    import onnx

    graph = onnx.load_from_string(path.read_bytes()).graph
    parameters = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    # The export gives weight matrices generated names, but names the nodes that use them after their layers.
    for node in graph.node:
        if node.op_type == "MatMul" and node.input[1] in parameters:
            name = node.name.strip("/").replace("/", ".").replace("MatMul", "weight")
            parameters[name] = parameters.pop(node.input[1]).T
    return parameters
