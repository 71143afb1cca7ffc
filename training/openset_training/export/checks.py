"""Exports are run through the serving code and compared with what was trained, before anything is written."""

import numpy as np

from openset.errors import OpensetError
from openset.recognizer import Readout, Recognizer
from openset_training.arrays import Floats
from openset_training.heads import Heads

# The distance between unit-length embeddings that any one image may be off by.
_FLOAT_TOLERANCE = 0.005
_INT8_TOLERANCE = 0.3
_HEADS_TOLERANCE = 0.01


class ExportError(OpensetError):
    """An ONNX file does not compute what was trained."""


def check_network(served: Floats, from_torch: Floats, int8: bool) -> None:
    distance = np.linalg.norm(served - from_torch, axis=1).max()
    if not distance <= (_INT8_TOLERANCE if int8 else _FLOAT_TOLERANCE):
        raise ExportError(f"The exported network's embeddings are {distance:.3g} off torch's. No model was written.")


def check_heads(recognizer: Recognizer, heads: Heads, embeddings: Floats) -> None:
    for name, served, fitted in zip(Readout._fields, recognizer.read_out(embeddings), heads(embeddings), strict=True):
        if not np.allclose(served, fitted, rtol=_HEADS_TOLERANCE, atol=_HEADS_TOLERANCE):
            gap = np.abs(served - fitted).max()
            raise ExportError(f"The exported heads' {name} are {gap:.3g} off the fitted ones. No model was written.")
