"""Writes a network as an ONNX file."""

from __future__ import annotations

from typing import Any

import numpy as np

from evenhand.cores.layers import Layer
from evenhand.cores.network import Network
from evenhand.errors import ModelError

_OPSET = 17
_IR_VERSION = 8
_OPERATORS = {
    "relu": "Relu",
    "tanh": "Tanh",
    "sigmoid": "Sigmoid",
    "softplus": "Softplus",
    "softsign": "Softsign",
    "elu": "Elu",
    "selu": "Selu",
}
_OPERATORS_WITH_ALPHA = {"relu": "LeakyRelu", "elu": "Elu"}


class Graph:
    """An ONNX graph, built node by node. Its one input is named `x` and has the shape (rows, width)."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Adds a node and returns the name of its value. An input is the name of an earlier value, or a constant."""
        from onnx import helper

        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"v{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def network(self, network: Network, value: str) -> str:
        """Adds the network, with `value` as its input, and returns the name of its probabilities."""
        for layer in network.layers:
            summed = self.node("Gemm", value, layer.weights, layer.bias)
            value = self._activation(layer, summed)
        if network.outputs == 1:
            return self.node("Sigmoid", value)
        return self.node("Softmax", value, axis=1)

    def finish(self, outputs: int) -> bytes:
        """The file, with the last node's value as its output."""
        from onnx import TensorProto, helper

        self._nodes[-1].output[0] = "probabilities"
        feed = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", self._width])
        result = helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["n", outputs])
        graph = helper.make_graph(self._nodes, "network", [feed], [result], self._constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION)
        return bytes(model.SerializeToString())

    def _constant(self, value: Any) -> str:
        from onnx import numpy_helper

        array = np.asarray(value)
        if array.dtype.kind == "f":
            array = array.astype(np.float32)
        name = f"c{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def _activation(self, layer: Layer, summed: str) -> str:
        name = layer.activation
        if name == "linear":
            return summed
        if layer.alpha and name in _OPERATORS_WITH_ALPHA:
            return self.node(_OPERATORS_WITH_ALPHA[name], summed, alpha=layer.alpha)
        if name in _OPERATORS:
            return self.node(_OPERATORS[name], summed)
        if name == "silu":
            return self.node("Mul", summed, self.node("Sigmoid", summed))
        if name == "gelu":
            # This opset has no Gelu, so it is written as z / 2 * (1 + erf(z / sqrt(2))).
            erf = self.node("Erf", self.node("Mul", summed, 0.5**0.5))
            one_plus_erf = self.node("Add", erf, 1.0)
            half = self.node("Mul", summed, 0.5)
            return self.node("Mul", half, one_plus_erf)
        raise ModelError(f"The activation {name!r} cannot be written as ONNX.")


def to_onnx(network: Network) -> bytes:
    """A file whose output is the network's probabilities, shape (rows, outputs)."""
    graph = Graph(network.width)
    graph.network(network, "x")
    return graph.finish(network.outputs)
