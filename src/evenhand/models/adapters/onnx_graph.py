"""What an ONNX graph says about itself: its dense layers, and the values that its encoders know."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np

from evenhand.cores.network import Network, NetworkBuilder, NotDense
from evenhand.numerics.arrays import Array

_NO_EFFECT = {"Identity", "Cast", "Flatten", "Dropout", "Reshape", "Squeeze"}
_CURVES = {"Relu", "Tanh", "Sigmoid", "Softplus", "Softsign", "Selu", "Gelu", "Softmax"}
# What exporters append to turn probabilities into labels.
_LABELLING = {"ArgMax", "ZipMap", "ArrayFeatureExtractor", "Concat", "Sub", *_NO_EFFECT}


def _fields(node: Any) -> dict[str, Any]:
    from onnx.helper import get_attribute_value

    return {field.name: get_attribute_value(field) for field in node.attribute}


def _constants(graph: Any) -> dict[str, Array]:
    from onnx.numpy_helper import to_array

    constants = {tensor.name: to_array(tensor) for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and "value" in _fields(node):
            constants[node.output[0]] = to_array(_fields(node)["value"])
    return constants


def read_network(graph: Any) -> tuple[Network, bool]:
    """The graph as a network, and whether it ends in probabilities. Raises NotDense for any other graph."""
    constants = _constants(graph)
    builder = NetworkBuilder()
    feeds = [feed.name for feed in graph.input if feed.name not in constants]
    nodes = [node for node in graph.node if node.op_type != "Constant"]
    if len(feeds) != 1:
        raise NotDense("several inputs")
    current = feeds[0]
    for at, node in enumerate(nodes):
        if [name for name in node.input if name and name not in constants] != [current]:
            raise NotDense("branches")
        _add_node(builder, node, [constants.get(name) for name in node.input])
        current = node.output[0]
        if node.op_type in ("Sigmoid", "Softmax") and all(later.op_type in _LABELLING for later in nodes[at + 1 :]):
            break
    return builder.finish(), builder.squashed


def _add_node(builder: NetworkBuilder, node: Any, operands: list[Any]) -> None:
    kind = node.op_type
    fields = _fields(node)
    constant = next((operand for operand in operands if operand is not None), None)
    if kind in ("Gemm", "MatMul") and operands[0] is None and not fields.get("transA"):
        weights = operands[1].T if fields.get("transB") else operands[1]
        bias = operands[2] * fields.get("beta", 1) if len(operands) > 2 and operands[2] is not None else None
        builder.dense(weights * fields.get("alpha", 1), bias)
    elif kind in ("Add", "Mul") and constant is not None:
        builder.affine(*((1.0, constant) if kind == "Add" else (constant, 0.0)))
    elif kind in ("Sub", "Div") and operands[0] is None and constant is not None:
        builder.affine(*((1.0, -constant) if kind == "Sub" else (1 / constant, 0.0)))
    elif kind == "Scaler":
        builder.affine(np.array(fields["scale"]), -np.array(fields["offset"]) * np.array(fields["scale"]))
    elif kind == "BatchNormalization":
        builder.normalise(operands[3], operands[4] + fields.get("epsilon", 1e-5), operands[1], operands[2])
    elif kind == "LeakyRelu":
        builder.activation("relu", fields.get("alpha", 0.01))
    elif kind == "Elu":
        builder.activation("elu", fields.get("alpha", 1.0))
    elif kind in _CURVES:
        builder.activation(kind.lower())
    elif kind not in _NO_EFFECT or (kind == "Cast" and fields["to"] not in (1, 11)):  # float and double
        raise NotDense(f"a {kind} node")


def gives_probabilities(graph: Any) -> bool:
    """An exported SVM or linear classifier may put raw margins where probabilities belong."""
    makers = {"Sigmoid", "Softmax", "Exp", "Div", "Normalizer", "TreeEnsembleClassifier", "TreeEnsemble"}
    for node in graph.node:
        if node.op_type in makers:
            return True
        if node.op_type == "SVMClassifier" and _fields(node).get("prob_a"):
            return True
        if node.op_type == "LinearClassifier" and _fields(node).get("post_transform", b"NONE") != b"NONE":
            return True
    return False


def encoder_values(graph: Any) -> dict[str, list[Any]]:
    """The categories of each one-hot or label encoder that reads a named input directly."""
    constants = _constants(graph)
    origins: dict[str, list[str]] = {feed.name: [feed.name] for feed in graph.input}
    known: dict[str, list[Any]] = defaultdict(list)
    for node in graph.node if len(origins) > 1 else []:
        sources = [origins.get(name) for name in node.input if name not in constants]
        if not sources or not all(sources):
            continue
        columns = [column for source in sources for column in source or []]
        fields = _fields(node)
        if node.op_type in ("Concat", *_NO_EFFECT):
            origins[node.output[0]] = columns
        elif node.op_type in ("Gather", "ArrayFeatureExtractor") and node.input[1] in constants:
            origins[node.output[0]] = [columns[at] for at in constants[node.input[1]].ravel() if at < len(columns)]
        elif node.op_type in ("OneHotEncoder", "LabelEncoder") and len(columns) == 1:
            for key in ("cats_strings", "cats_int64s", "keys_strings", "keys_int64s"):
                known[columns[0]] += [
                    each.decode() if isinstance(each, bytes) else each for each in fields.get(key, [])
                ]
    # A one-entry label encoder is how exporters fill in missing text.
    return {name: values for name, values in known.items() if len(values) > 1}
