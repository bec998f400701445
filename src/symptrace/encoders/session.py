"""Opens ONNX Runtime sessions, with telemetry off."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from symptrace.exceptions import InputError, Parameter

if TYPE_CHECKING:
    from onnxruntime import InferenceSession


def create_session(graph: Path | bytes, gpu: bool = False) -> InferenceSession:
    """Return a session that computes each call on the calling thread, or on the GPU.

    Raises:
        InputError: `gpu` is set, but ONNX Runtime cannot use one.
    """
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reads it on import, and otherwise sends telemetry
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    provider = "CUDAExecutionProvider" if gpu else "CPUExecutionProvider"
    if provider not in onnxruntime.get_available_providers():
        raise InputError(
            t"This ONNX Runtime has no GPU support. Replace it with onnxruntime-gpu, or omit {Parameter('gpu', True)}."
        )
    if gpu:
        onnxruntime.preload_dlls()  # finds the CUDA libraries that pip installed
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    # The fused residual and normalization operator is ten times slower than the two separate operators.
    session = onnxruntime.InferenceSession(
        graph, options, providers=[provider], disabled_optimizers=["SkipLayerNormFusion"]
    )
    if provider not in session.get_providers():  # ONNX Runtime falls back to the CPU without an error
        raise InputError(
            t"ONNX Runtime could not use the GPU. Check its driver and CUDA, or omit {Parameter('gpu', True)}."
        )
    return session
