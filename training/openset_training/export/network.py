"""The network's ONNX file: uint8 pixels to the embedding."""

import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import onnx
import torch

from openset.arrays import Floats
from openset.errors import OpensetError
from openset.images import Pixels
from openset.model.runtime import open_session, run_network
from openset_training.export.checks import int8_is_faithful
from openset_training.networks.embedder import Embedder
from openset_training.networks.lean_transformer import is_plain_transformer, lean

# CUDA gets the operators of a newer set late, so only a network that needs one has it.
_OPSET, _ATTENTION_OPSET = 20, 23
_PRODUCTS_A_BLOCK = 6


class ExportedNetwork(NamedTuple):
    graph: bytes
    int8: bool


def export_network(embedder: Embedder, sample: Pixels, expected: Floats, try_int8: bool) -> ExportedNetwork:
    """`expected` is torch's embedding of the `sample` of real images."""
    if not is_plain_transformer(embedder):
        return ExportedNetwork(_trace(embedder, _OPSET).SerializeToString(), False)
    # Half the sample sets the channel scales, so the other half tries them on new images.
    in_float = _trace(lean(embedder, torch.from_numpy(sample[::2])), _ATTENTION_OPSET).SerializeToString()
    # Wide flat areas, such as a drawn or clipped background, are lost to rounding in the first block.
    for float_blocks in (0, 1) if try_int8 else ():
        graph = _quantise(onnx.load_from_string(in_float), float_blocks)
        if int8_is_faithful(run_network(open_session(graph, 1), sample), expected):
            return ExportedNetwork(graph, True)
    return ExportedNetwork(in_float, False)


def _trace(embedder: Embedder, opset: int) -> onnx.ModelProto:
    example = torch.zeros(2, embedder.height, embedder.size, 3, dtype=torch.uint8)
    try:
        with _silence():
            program = torch.onnx.export(
                embedder,
                (example,),
                input_names=["pixels"],
                output_names=["embedding", "patches"] if embedder.grid else ["embedding"],
                dynamic_shapes=({0: "images"},),
                opset_version=opset,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise OpensetError(f"torch cannot export this backbone to ONNX: {error}") from error
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    # The exporter notes source paths of this machine on everything.
    graph = model.graph
    parts: list[Any] = [model, graph, *graph.node, *graph.initializer, *graph.input, *graph.output]
    for part in parts:
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    return model


def _quantise(model: onnx.ModelProto, float_blocks: int) -> bytes:
    from onnxruntime.quantization import quantize_dynamic  # After our runtime has turned telemetry off.

    # The first product stays in float: rounded, its weights would see a pattern in every flat patch.
    products = [node.name for node in model.graph.node if node.op_type == "MatMul"]
    in_float = products[: 1 + _PRODUCTS_A_BLOCK * float_blocks]
    with tempfile.TemporaryDirectory() as folder, _silence():
        path = Path(folder, "network.onnx")
        # Seven-bit weights: with eight, CPUs that lack VNNI overflow.
        quantize_dynamic(model, path, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_exclude=in_float)
        quantised = onnx.load(path)
    # One image a run: int8 takes its scales from the whole input, and no image may depend on its batch. The output
    # keeps its free first axis, by which `openset.model.float_graph` knows that the steps between can take batches.
    quantised.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    quantised.graph.ClearField("value_info")
    return bytes(quantised.SerializeToString())


@contextmanager
def _silence() -> Iterator[None]:
    """The exporters warn about their own internals; the export check tells whether the result is right."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)
