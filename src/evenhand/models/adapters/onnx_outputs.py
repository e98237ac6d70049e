"""Which of an ONNX graph's outputs holds the decision and which the scores, judged by the nodes that make them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple

from evenhand.errors import listing
from evenhand.models.adapters import onnx_graph
from evenhand.models.adapters.onnx_graph import PASSING_ON, attributes_of, constants_of
from evenhand.summary.basics import Value

if TYPE_CHECKING:
    from onnx import GraphProto, NodeProto
    from onnxruntime import NodeArg

Ending = Literal["probabilities", "log probabilities", "regressor", "linear", "unknown"]

_KEEPING_THE_ORDER = {*PASSING_ON, "ZipMap", "Normalizer", "Softmax"}  # the likeliest class stays the likeliest
_LOOKING_UP = {"ArrayFeatureExtractor", "Gather"}
_DECIDING = {"ArgMax", "Binarizer", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Round"}
# An SVM is not among these, since it decides by its margin, which its fitted probabilities can contradict.
_CHOOSING_THE_LIKELIEST = {"LinearClassifier", "TreeEnsembleClassifier"}
_PRODUCTS = {"Gemm", "MatMul"}


class Outputs(NamedTuple):
    """The names of the two outputs that are read, and what is known of them."""

    labels: str | None
    scores: str | None
    ending: Ending  # of the scores
    classes: list[Value] | None
    label_is_likeliest: bool  # whether the label is known to be the class with the highest score
    assumption: str | None  # where there were several outputs to choose from


def read_outputs(graph: GraphProto, declared: list[NodeArg]) -> Outputs:
    trace = _Trace(graph)
    answering = [output for output in declared if not trace.is_constant(output.name)] or declared
    floats = [output.name for output in answering if "float" in output.type or "double" in output.type]
    # A decision may be cast to a float. Alone, such an output is read as any other number is.
    scores = [name for name in floats if not trace.is_a_decision(name)] or floats
    labels = [output.name for output in answering if output.name not in scores]

    score_name = max(scores, key=lambda name: trace.ending(name) == "probabilities", default=None)
    # A label that does not simply follow the scores was added for a reason, such as a cut-off.
    label_name = min(labels, key=lambda name: trace.follows_scores(name, score_name), default=None)
    assumption = None
    if len(labels) > 1 or len(scores) > 1:
        read = [name for name in (label_name, score_name) if name is not None]
        assumption = (
            f"Of the ONNX model's outputs {listing([*labels, *scores])}, only {listing(read)} counted. To test "
            "another, pass a function that returns it."
        )
    return Outputs(
        labels=label_name,
        scores=score_name,
        ending="unknown" if score_name is None else trace.ending(score_name),
        classes=trace.classes_looked_up(label_name) or onnx_graph.listed_classes(graph),
        label_is_likeliest=label_name is not None and trace.follows_scores(label_name, score_name),
        assumption=assumption,
    )


class _Trace:
    """Follows a value back through the graph."""

    def __init__(self, graph: GraphProto) -> None:
        self._constants = constants_of(graph)
        self._makers: dict[str, NodeProto] = {name: node for node in graph.node for name in node.output}

    def is_constant(self, name: str) -> bool:
        return self._source(name) in self._constants

    def is_a_decision(self, name: str) -> bool:
        source = self._source(self._index_behind(name))
        node = self._makers.get(source)
        if node is None:
            return False
        picks_a_constant = node.op_type == "Where" and all(map(self.is_constant, node.input[1:]))
        is_classifiers_label = node.op_type.endswith("Classifier") and source == node.output[0]
        return node.op_type in _DECIDING or picks_a_constant or is_classifiers_label

    def follows_scores(self, labels: str, scores: str | None) -> bool:
        node = self._makers.get(self._source(self._index_behind(labels)))
        if node is None or scores is None:
            return False
        ranked = self._source(scores, _KEEPING_THE_ORDER)
        if node.op_type == "ArgMax":
            return self._source(node.input[0], _KEEPING_THE_ORDER) == ranked
        return node.op_type in _CHOOSING_THE_LIKELIEST and ranked in node.output

    def classes_looked_up(self, labels: str | None) -> list[Value] | None:
        """The classes of a label that is taken from a list, by its position."""
        node = None if labels is None else self._look_up(labels)
        if node is None:
            return None
        classes: list[Value] = self._constants[node.input[0]].ravel().tolist()
        return classes

    def ending(self, scores: str) -> Ending:
        node = self._makers.get(self._source(scores, {*PASSING_ON, "ZipMap"}))
        if node is None:
            return "unknown"
        is_squashed = attributes_of(node).get("post_transform", b"NONE") in (b"LOGISTIC", b"SOFTMAX")
        if node.op_type.endswith("Regressor"):
            return "regressor"
        if node.op_type in ("Sigmoid", "Softmax") or is_squashed:
            return "probabilities"
        if node.op_type == "LogSoftmax":
            return "log probabilities"
        terms = [self._makers.get(name) for name in node.input] if node.op_type == "Add" else [node]
        return "linear" if any(term is not None and term.op_type in _PRODUCTS for term in terms) else "unknown"

    def _source(self, name: str, skipped: set[str] = PASSING_ON) -> str:
        while name in self._makers and self._makers[name].op_type in skipped:
            name = self._makers[name].input[0]
        return name

    def _look_up(self, name: str) -> NodeProto | None:
        node = self._makers.get(self._source(name))
        return node if node is not None and node.op_type in _LOOKING_UP and node.input[0] in self._constants else None

    def _index_behind(self, name: str) -> str:
        node = self._look_up(name)
        return name if node is None else str(node.input[1])
