"""Write an ONNX graph as ordinary calls."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET = 20


class Graph:
    """A graph to which ``graph("Add", x, 1.0)`` adds a node.

    It starts from a model, or from nothing but the shape of its ``uint8`` input, ``pixels``.
    """

    def __init__(self, start: Sequence[int] | onnx.ModelProto):
        if isinstance(start, onnx.ModelProto):
            self.model = start
            return
        pixels = helper.make_tensor_value_info("pixels", onnx.TensorProto.UINT8, start)
        self.model = helper.make_model_gen_version(
            helper.make_graph([], "rockutils", [pixels], []),
            opset_imports=[helper.make_opsetid("", OPSET)],
            producer_name="rockutils",
        )

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Return the name of a new node's output. Inputs are such names, or else constants."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"rockutils_{operator}_{len(self.model.graph.node)}"
        self.model.graph.node.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        array, name = np.asarray(value), f"rockutils_{len(self.model.graph.initializer)}"
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64, copy=False)
        self.model.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def floats(self, name: str) -> str:
        """Convert values to ``float32``."""
        return self("Cast", name, to=onnx.TensorProto.FLOAT)

    def finish(self, **outputs: tuple[str, Sequence[int | str]]) -> onnx.ModelProto:
        """Return the model. Each output's name maps to the node that gives it, and its shape."""
        for name, (node, shape) in outputs.items():
            self.model.graph.node.append(helper.make_node("Identity", [node], [name]))
            described = helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
            self.model.graph.output.append(described)
        return self.model
