"""Writing a small ONNX graph one operator at a time."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

Operand = str | ArrayLike
"""The name of an earlier result, or a constant."""


class Graph:
    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def __call__(self, operator: str, *operands: Operand, **attributes: Any) -> str:
        """Add a node, and return the name of its result."""
        inputs = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        name = f"{operator.lower()}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def to_bytes(self, name: str, inputs: dict[str, list[int]], outputs: dict[str, tuple[str, list[int]]]) -> bytes:
        """Shapes leave out the first axis, which counts images."""

        def tensor(name: str, shape: list[int]) -> Any:
            return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["images", *shape])

        graph = helper.make_graph(
            self._nodes + [helper.make_node("Identity", [result], [output]) for output, (result, _) in outputs.items()],
            name,
            [tensor(*entry) for entry in inputs.items()],
            [tensor(output, shape) for output, (_, shape) in outputs.items()],
            self._constants,
        )
        model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 20)])
        return bytes(model.SerializeToString())

    def _constant(self, value: ArrayLike) -> str:
        array = np.asarray(value)
        name = f"constant_{len(self._constants)}"
        self._constants.append(
            numpy_helper.from_array(array.astype(np.float32) if array.dtype.kind == "f" else array, name)
        )
        return name
