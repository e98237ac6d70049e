"""What an ONNX graph says about itself: its constants, its classes, and the values that its encoders know."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from evenhand.numerics.arrays import Array
from evenhand.summary.basics import Value

if TYPE_CHECKING:
    from onnx import GraphProto, NodeProto, TensorProto

Attributes: TypeAlias = Mapping[str, Any]
"""A node's settings. Each operator has its own."""

PASSING_ON = {"Identity", "Cast", "Flatten", "Dropout", "Reshape", "Squeeze"}
"""Operators that pass their input on, at most in another shape or dtype."""

_MAKING_PROBABILITIES = {"Sigmoid", "Softmax", "Exp", "Div", "Normalizer", "TreeEnsembleClassifier", "TreeEnsemble"}
_SELECTING_COLUMNS = {"Gather", "ArrayFeatureExtractor"}
_ENCODERS = {"OneHotEncoder", "LabelEncoder"}
_CATEGORY_ATTRIBUTES = ("cats_strings", "cats_int64s", "keys_strings", "keys_int64s")


def attributes_of(node: NodeProto) -> Attributes:
    from onnx.helper import get_attribute_value

    return {attribute.name: get_attribute_value(attribute) for attribute in node.attribute}


def constants_of(graph: GraphProto) -> dict[str, Array]:
    """Every tensor that is fixed in the file, by name."""
    from onnx.numpy_helper import to_array

    constants = {tensor.name: to_array(tensor) for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and "value" in attributes_of(node):
            constants[node.output[0]] = to_array(attributes_of(node)["value"])
    return constants


def tensors_of(graph: GraphProto) -> Iterator[TensorProto]:
    """Every stored tensor, including those in nodes' attributes and in the branches of an If or a Loop."""
    yield from graph.initializer
    for node in graph.node:
        for attribute in node.attribute:
            yield from [attribute.t, *attribute.tensors]
            for inner in [attribute.g, *attribute.graphs]:
                yield from tensors_of(inner)


def gives_probabilities(graph: GraphProto) -> bool:
    """An exported SVM or linear classifier may put raw margins where probabilities belong."""
    return any(_makes_probabilities(node) for node in graph.node)


def _makes_probabilities(node: NodeProto) -> bool:
    if node.op_type == "SVMClassifier":
        return bool(attributes_of(node).get("prob_a"))  # the coefficients of its calibration
    if node.op_type == "LinearClassifier":
        return bool(attributes_of(node).get("post_transform", b"NONE") != b"NONE")
    return node.op_type in _MAKING_PROBABILITIES


def listed_classes(graph: GraphProto) -> list[Value] | None:
    """The class labels of the last node that lists any."""
    classes: list[Value] | None = None
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.name.startswith("classlabels") and (attribute.ints or attribute.strings):
                classes = list(attribute.ints) or [label.decode() for label in attribute.strings]
    return classes


def encoder_values(graph: GraphProto) -> dict[str, list[Value]]:
    """For a graph with an input per column: the categories known to each encoder that reads an input unchanged."""
    if len(graph.input) <= 1:
        return {}
    constants = constants_of(graph)
    # For each tensor that only rearranges the inputs, the name of the input in each of its columns.
    origins = {entry.name: [entry.name] for entry in graph.input}
    known: dict[str, list[Value]] = defaultdict(list)
    for node in graph.node:
        sources = [origins.get(name, []) for name in node.input if name not in constants]
        if not sources or not all(sources):
            continue
        columns = [column for source in sources for column in source]
        if node.op_type == "Concat" or node.op_type in PASSING_ON:
            origins[node.output[0]] = columns
        elif node.op_type in _SELECTING_COLUMNS and node.input[1] in constants:
            positions = constants[node.input[1]].ravel()
            origins[node.output[0]] = [columns[position] for position in positions if position < len(columns)]
        elif node.op_type in _ENCODERS and len(columns) == 1:
            known[columns[0]].extend(_categories(node))
    # A label encoder with one entry is how exporters fill in missing text. It says nothing about the categories.
    return {name: values for name, values in known.items() if len(values) > 1}


def _categories(encoder: NodeProto) -> Iterator[Value]:
    attributes = attributes_of(encoder)
    for name in _CATEGORY_ATTRIBUTES:
        for value in attributes.get(name, []):
            yield value.decode() if isinstance(value, bytes) else value
