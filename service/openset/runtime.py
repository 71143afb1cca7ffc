"""onnxruntime sessions, with telemetry off."""

import os
from typing import Literal

# onnxruntime reads this once, as it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

from openset.errors import ModelError, OpensetError

Device = Literal["cpu", "cuda"]
Session = onnxruntime.InferenceSession

_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}


def open_session(graph: bytes, threads: int, device: Device = "cpu") -> Session:
    provider = _PROVIDERS[device]
    if provider not in onnxruntime.get_available_providers():
        raise OpensetError(f"This onnxruntime has no {provider}. Replace it with onnxruntime-gpu, or use the CPU.")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    try:
        return Session(graph, options, providers=[provider])
    except Exception as error:  # onnxruntime's errors share no narrower base class.
        raise ModelError(f"onnxruntime cannot load the model: {error}") from error
