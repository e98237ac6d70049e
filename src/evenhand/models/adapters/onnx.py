"""ONNX files: one matrix input, or one named input per column."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
import pandas as pd

from evenhand.cores.layers import softmax
from evenhand.cores.network import Network, NotDense
from evenhand.errors import ModelError
from evenhand.models.adapters.onnx_graph import encoder_values, gives_probabilities, read_network
from evenhand.models.base import Model, ModelParts, as_matrix
from evenhand.numerics.arrays import Array

_DTYPES = {"float": "float32", "double": "float64", "float16": "float16", "string": "object"}


def open_session(content: bytes, threads: int = 0) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


class OnnxModel(Model):
    description = "ONNX model"

    def __init__(self, content: bytes) -> None:
        import onnx

        self.content = content
        self._threads = 0
        self._session = open_session(content)
        graph = onnx.load_from_string(content).graph
        self._feeds = [(feed.name, feed.type[7:-1], feed.shape) for feed in self._session.get_inputs()]
        widths = [shape[1] if len(shape) > 1 else 1 for _, _, shape in self._feeds]
        if len(widths) > 1 and all(width == 1 for width in widths):
            self.inputs = [name for name, _, _ in self._feeds]
        elif len(widths) > 1 or len(self._feeds[0][2]) != 2:
            raise ModelError("The ONNX model must take one matrix, or one input per column. Wrap it in a function.")
        elif isinstance(widths[0], int):
            self.width = widths[0]
        self._known = encoder_values(graph)
        self._network: Network | None = None
        self._logits = False
        try:
            self._network, squashed = read_network(graph)
            self._logits = not squashed and self._network.outputs > 1
            self.regression = not squashed and not self._logits
        except NotDense:
            self.regression = any(node.op_type.endswith("Regressor") for node in graph.node)
        self._pick_outputs(graph)

    def _pick_outputs(self, graph: Any) -> None:
        outputs = self._session.get_outputs()
        scores = [output.name for output in outputs if "float" in output.type or "double" in output.type]
        labels = [output.name for output in outputs if output.name not in scores]
        self._answer = (labels or scores)[0]
        self._scores = next(iter(scores), None)
        if labels:
            self.regression = self._logits = False
        self.separate_scores = bool(labels and scores) and gives_probabilities(graph)
        # An SVM decides by its margin, which its fitted probabilities can contradict.
        self.scores_decide = self.separate_scores and all(node.op_type != "SVMClassifier" for node in graph.node)
        for node in graph.node:
            for field in node.attribute:
                if field.name.startswith("classlabels") and (field.ints or field.strings):
                    self.classes = list(field.ints) or [label.decode() for label in field.strings]
        if self.classes is None and self.separate_scores:
            from onnx.numpy_helper import to_array

            named = [to_array(tensor).tolist() for tensor in graph.initializer if tensor.name == "classes"]
            self.classes = next(iter(named), None)
            self.scores_decide &= bool(named)

    def predict(self, frame: pd.DataFrame) -> Any:
        answer = self._run(self._answer, frame)
        return softmax(answer) if self._logits and self._answer == self._scores else answer

    def scores(self, frame: pd.DataFrame) -> Any:
        return self._run(self._scores, frame)

    def _run(self, output: str | None, frame: pd.DataFrame) -> Array:
        if self._session is None:
            self._session = open_session(self.content, self._threads)
        feeds = {}
        for at, (name, kind, shape) in enumerate(self._feeds):
            cells = frame if self.inputs is None else frame.iloc[:, [at]]
            if kind == "string":
                # The exporter writes a missing category as Python prints it; an imputer looks for empty text.
                gap = next((text for text in ("nan", "None") if text in self._known.get(name, [])), "")
                values = cells.astype(object).where(cells.notna(), gap).to_numpy().astype(str)
            else:
                values = as_matrix(cells)
                if kind.startswith(("int", "uint")) and (values != np.rint(values)).any():
                    raise ModelError(
                        f"The ONNX input {name!r} takes integers, but the data has fractions or gaps there."
                    )
            feeds[name] = values.astype(_DTYPES.get(kind, kind)).reshape(-1, *values.shape[1 : len(shape)])
        fixed = self._feeds[0][2][0]
        if isinstance(fixed, int) and fixed != len(frame):
            return self._run_in_fixed_batches(output, feeds, fixed, len(frame))
        return _as_array(self._session.run([output], feeds)[0])

    def _run_in_fixed_batches(self, output: str | None, feeds: dict[str, Array], size: int, count: int) -> Array:
        batches = (np.arange(start, start + size) % count for start in range(0, count, size))
        answers = [self._session.run([output], {name: cells[at] for name, cells in feeds.items()})[0] for at in batches]
        return np.concatenate([_as_array(answer) for answer in answers])[:count]

    def known_values(self, frame: pd.DataFrame) -> dict[str, list[Any]]:
        # By position, since the exporter may have respelled the column names.
        pairs = zip(self.inputs or [], frame.columns, strict=False)
        return {str(label): self._known[name] for name, label in pairs if name in self._known}

    def parts(self) -> ModelParts | None:
        return None if self._network is None or self.regression else ModelParts(self._network)

    def limit_threads(self, threads: int) -> None:
        self._threads = threads
        self._session = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_session": None}


def _as_array(answer: Any) -> Array:
    """scikit-learn's exporter gives probabilities as one dictionary per row."""
    return np.array([list(row.values()) for row in answer]) if isinstance(answer, list) else np.asarray(answer)
