"""Makes a `Network` of an ONNX graph that is a chain of dense layers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from evenhand.cores.building import NetworkBuilder, NotDense
from evenhand.models.adapters.network import DenseStack
from evenhand.models.adapters.onnx_graph import PASSING_ON, Attributes, attributes_of, constants_of
from evenhand.numerics.arrays import Array

if TYPE_CHECKING:
    from onnx import GraphProto, NodeProto

# Activations whose name, in lower case, is also ours.
_ACTIVATIONS = {"Relu", "Tanh", "Sigmoid", "Softplus", "Softsign", "Selu", "Gelu", "Softmax"}
_USUAL_ATTRIBUTES = {"axis": (1, -1), "approximate": (b"none",)}  # with any other, an activation is not ours
# What exporters append to turn probabilities into labels.
_LABELLING = {"ArgMax", "ZipMap", "ArrayFeatureExtractor", "Concat", "Sub", *PASSING_ON}

# The ONNX standard's defaults.
_BATCH_NORM_EPSILON = 1e-5
_LEAKY_SLOPE = 0.01
_ELU_ALPHA = 1.0


def dense_stack(graph: GraphProto) -> DenseStack:
    """Raises NotDense for a graph that a `Network` cannot express."""
    constants = constants_of(graph)
    inputs = [entry.name for entry in graph.input if entry.name not in constants]
    if len(inputs) != 1:
        raise NotDense("several inputs")
    nodes = [node for node in graph.node if node.op_type != "Constant"]
    builder = NetworkBuilder()
    latest = inputs[0]  # the name of the values that the chain has reached
    for position, node in enumerate(nodes):
        variables = [name for name in node.input if name and name not in constants]  # an omitted input is ""
        if variables != [latest]:
            raise NotDense("branches")
        _add_node(builder, node, constants)
        latest = node.output[0]
        makes_probabilities = node.op_type in ("Sigmoid", "Softmax")
        if makes_probabilities and all(later.op_type in _LABELLING for later in nodes[position + 1 :]):
            break
    return DenseStack.built_by(builder)


def _add_node(builder: NetworkBuilder, node: NodeProto, constants: Mapping[str, Array]) -> None:
    """One of the node's inputs is the rows' values. The others are its `operands`, which are constant."""
    attributes = attributes_of(node)
    operands = [constants[name] for name in node.input if name in constants]
    rows_come_first = node.input[0] not in constants
    match node.op_type:
        case "Gemm" | "MatMul" if rows_come_first and not attributes.get("transA"):
            _add_product(builder, attributes, *operands)
        case "Add" if operands:
            builder.affine(scale=1.0, shift=operands[0])
        case "Mul" if operands:
            builder.affine(scale=operands[0], shift=0.0)
        case "Sub" if operands and rows_come_first:
            builder.affine(scale=1.0, shift=-operands[0])
        case "Div" if operands and rows_come_first:
            builder.affine(scale=1 / operands[0], shift=0.0)
        case "Scaler":  # (values - offset) * scale
            scale = np.array(attributes["scale"])
            builder.affine(scale, shift=-np.array(attributes["offset"]) * scale)
        case "BatchNormalization" if rows_come_first:
            gain, offset, mean, variance = operands
            builder.normalise(mean, variance + attributes.get("epsilon", _BATCH_NORM_EPSILON), gain, offset)
        case "LeakyRelu":
            builder.activation("relu", attributes.get("alpha", _LEAKY_SLOPE))
        case "Elu":
            builder.activation("elu", attributes.get("alpha", _ELU_ALPHA))
        case operator if operator in _ACTIVATIONS and _has_usual_attributes(attributes):
            builder.activation(operator.lower())
        case operator if not _keeps_the_values(operator, attributes):
            raise NotDense(f"a {operator} node")


def _add_product(builder: NetworkBuilder, attributes: Attributes, weights: Array, bias: Array | None = None) -> None:
    """Gemm computes `alpha * rows @ weights + beta * bias`. MatMul is the same with no attributes and no bias."""
    if attributes.get("transB"):
        weights = weights.T
    if bias is not None:
        bias = bias * attributes.get("beta", 1)
    builder.dense(weights * attributes.get("alpha", 1), bias)


def _has_usual_attributes(attributes: Attributes) -> bool:
    return all(value in _USUAL_ATTRIBUTES.get(name, ()) for name, value in attributes.items())


def _keeps_the_values(operator: str, attributes: Attributes) -> bool:
    from onnx import TensorProto

    if operator == "Cast":
        return attributes["to"] in (TensorProto.FLOAT, TensorProto.DOUBLE)
    return operator in PASSING_ON
