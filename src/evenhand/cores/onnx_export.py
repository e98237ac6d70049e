"""Writes a network as an ONNX file."""

from __future__ import annotations

from typing import Any

import numpy as np

from evenhand.cores.network import Network
from evenhand.errors import ModelError

_OPERATORS = {"relu": "Relu", "tanh": "Tanh", "sigmoid": "Sigmoid", "softplus": "Softplus", "softsign": "Softsign"}
_OPERATORS |= {"elu": "Elu", "selu": "Selu"}


class Graph:
    """Appends nodes to a graph whose input is one matrix, `x`."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def node(self, operator: str, *inputs: Any, **fields: Any) -> str:
        """Inputs are the names of earlier values, or arrays."""
        from onnx import helper, numpy_helper

        names = []
        for value in inputs:
            names.append(value if isinstance(value, str) else f"c{len(self._constants)}")
            if not isinstance(value, str):
                array = np.asarray(value)
                array = array.astype(np.float32) if array.dtype.kind == "f" else array
                self._constants.append(numpy_helper.from_array(array, names[-1]))
        self._nodes.append(helper.make_node(operator, names, [f"v{len(self._nodes)}"], **fields))
        return f"v{len(self._nodes) - 1}"

    def network(self, network: Network, value: str) -> str:
        """The network's probabilities for the given input."""
        for layer in network.layers:
            value = self.node("Gemm", value, layer.weights, layer.bias)
            if layer.alpha and layer.activation in ("relu", "elu"):
                value = self.node("LeakyRelu" if layer.activation == "relu" else "Elu", value, alpha=layer.alpha)
            elif layer.activation in _OPERATORS:
                value = self.node(_OPERATORS[layer.activation], value)
            elif layer.activation == "silu":
                value = self.node("Mul", value, self.node("Sigmoid", value))
            elif layer.activation == "gelu":
                curve = self.node("Add", self.node("Erf", self.node("Mul", value, 0.5**0.5)), 1.0)
                value = self.node("Mul", self.node("Mul", value, 0.5), curve)
            elif layer.activation != "linear":
                raise ModelError(f"The activation {layer.activation!r} cannot be written as ONNX.")
        return self.node("Sigmoid", value) if network.outputs == 1 else self.node("Softmax", value, axis=1)

    def finish(self, outputs: int) -> bytes:
        """The file, with the last node's value as its output."""
        from onnx import TensorProto, helper

        self._nodes[-1].output[0] = "probabilities"
        feed = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", self._width])
        result = helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["n", outputs])
        graph = helper.make_graph(self._nodes, "network", [feed], [result], self._constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return bytes(model.SerializeToString())


def to_onnx(network: Network) -> bytes:
    graph = Graph(network.width)
    graph.network(network, "x")
    return graph.finish(network.outputs)
