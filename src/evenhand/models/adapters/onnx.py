"""ONNX files: one matrix input, or one named input per column."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from evenhand.cores.layers import softmax
from evenhand.cores.network import Network, NotDense
from evenhand.errors import ModelError
from evenhand.models.adapters import onnx_graph
from evenhand.models.adapters.onnx_layers import dense_stack
from evenhand.models.base import Model, ModelParts, as_matrix
from evenhand.numerics.arrays import Array
from evenhand.summary import Value

if TYPE_CHECKING:
    from onnx import GraphProto
    from onnxruntime import InferenceSession

_DTYPES = {"float": "float32", "double": "float64", "string": "object"}  # where ONNX's name is not NumPy's
_DEFAULT_THREADS = 0  # ONNX Runtime's way to ask for every core
_LOG_ONLY_FATAL = 4
_MISSING_AS_TEXT = ("nan", "None")  # the exporter writes a missing category as Python prints it


def open_session(content: bytes, threads: int = _DEFAULT_THREADS) -> InferenceSession:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _LOG_ONLY_FATAL
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


class _Input(NamedTuple):
    """One of the graph's inputs. A dimension of any size is given as a name, or as None."""

    name: str
    element_type: str  # such as "float", "int64" or "string"
    shape: list[int | str | None]

    @property
    def width(self) -> int | str | None:
        return self.shape[1] if len(self.shape) > 1 else 1


class OnnxModel(Model):
    """The bytes of an ONNX file, run by ONNX Runtime."""

    description = "ONNX model"

    def __init__(self, content: bytes) -> None:
        import onnx

        self.content = content
        self._threads = _DEFAULT_THREADS
        self._session: InferenceSession | None = None
        self._network: Network | None = None
        self._gives_logits = False
        self._graph_inputs = [
            _Input(entry.name, entry.type.removeprefix("tensor(").removesuffix(")"), entry.shape)
            for entry in self._opened().get_inputs()
        ]
        graph = onnx.load_from_string(content).graph
        self._read_inputs()
        self._known = onnx_graph.encoder_values(graph)
        self._read_layers(graph)
        self._read_outputs(graph)

    def _read_inputs(self) -> None:
        """Sets `inputs` if there is one for each column, and `width` if there is one matrix of a fixed width."""
        first, *others = self._graph_inputs
        if others and all(entry.width == 1 for entry in self._graph_inputs):
            self.inputs = [entry.name for entry in self._graph_inputs]
        elif others or len(first.shape) != 2:
            raise ModelError("The ONNX model must take one matrix, or one input per column. Wrap it in a function.")
        elif isinstance(first.width, int):
            self.width = first.width

    def _read_layers(self, graph: GraphProto) -> None:
        try:
            stack = dense_stack(graph)
        except NotDense:
            self.regression = any(node.op_type.endswith("Regressor") for node in graph.node)
            return
        self._network = stack.network
        if not stack.gives_probabilities:
            # Several linear outputs are taken as logits, and a single one as a regression's value.
            self._gives_logits = stack.network.outputs > 1
            self.regression = not self._gives_logits

    def _read_outputs(self, graph: GraphProto) -> None:
        """An output of floats is taken as scores, and any other as labels. `predict` prefers the labels."""
        outputs = self._opened().get_outputs()
        scores = [output.name for output in outputs if "float" in output.type or "double" in output.type]
        labels = [output.name for output in outputs if output.name not in scores]
        self._answer_name: str = (labels or scores)[0]
        self._scores_name: str | None = scores[0] if scores else None
        if labels:
            self.regression = False
            self._gives_logits = False
        self.separate_scores = bool(labels and scores) and onnx_graph.gives_probabilities(graph)
        self.classes = onnx_graph.listed_classes(graph)
        if self.classes is None and self.separate_scores:
            self.classes = onnx_graph.stored_classes(graph)
        # An SVM decides by its margin, which its fitted probabilities can contradict.
        has_svm = any(node.op_type == "SVMClassifier" for node in graph.node)
        self.scores_decide = self.separate_scores and self.classes is not None and not has_svm

    def predict(self, frame: pd.DataFrame) -> Array:
        answer = self._run(self._answer_name, frame)
        return softmax(answer) if self._gives_logits else answer

    def scores(self, frame: pd.DataFrame) -> Array:
        return self._run(self._scores_name, frame)

    def known_values(self, frame: pd.DataFrame) -> dict[str, list[Value]]:
        # By position, since the exporter may have respelled the column names.
        pairs = zip(self.inputs or [], frame.columns, strict=False)
        return {str(label): self._known[name] for name, label in pairs if name in self._known}

    def parts(self) -> ModelParts | None:
        return None if self._network is None or self.regression else ModelParts(self._network)

    def limit_threads(self, threads: int) -> None:
        self._threads = threads
        self._session = None

    def __getstate__(self) -> dict[str, object]:
        """A session cannot be pickled, so each worker opens its own."""
        return {**vars(self), "_session": None}

    def _opened(self) -> InferenceSession:
        if self._session is None:
            self._session = open_session(self.content, self._threads)
        return self._session

    def _run(self, output_name: str | None, frame: pd.DataFrame) -> Array:
        """One of the graph's outputs, of shape (rows,) or (rows, outputs)."""
        session = self._opened()
        feeds = {}
        for position, entry in enumerate(self._graph_inputs):
            cells = frame if self.inputs is None else frame.iloc[:, [position]]
            feeds[entry.name] = self._tensor(entry, cells)
        count = len(frame)
        batch_size = self._graph_inputs[0].shape[0]
        if not isinstance(batch_size, int) or batch_size == count:
            return _output_of(session, output_name, feeds)
        # The graph takes only one number of rows. The last batch is filled up with rows from the start.
        answers = []
        for start in range(0, count, batch_size):
            rows = np.arange(start, start + batch_size) % count
            batch = {name: values[rows] for name, values in feeds.items()}
            answers.append(_output_of(session, output_name, batch))
        return np.concatenate(answers)[:count]

    def _tensor(self, entry: _Input, cells: pd.DataFrame) -> Array:
        """The cells in the input's dtype, with shape (rows, columns), or (rows,) if the input has one dimension."""
        if entry.element_type == "string":
            filled = cells.astype(object).where(cells.notna(), self._text_for_missing(entry))
            values = filled.to_numpy().astype(str)
        else:
            values = as_matrix(cells)
        takes_integers = entry.element_type.startswith(("int", "uint"))
        if takes_integers and (values != np.rint(values)).any():
            raise ModelError(f"The ONNX input {entry.name!r} takes integers, but the data has fractions or gaps there.")
        values = values.astype(_DTYPES.get(entry.element_type, entry.element_type))
        row_shape = values.shape[1 : len(entry.shape)]
        return values.reshape(-1, *row_shape)

    def _text_for_missing(self, entry: _Input) -> str:
        """The encoder's own category for a missing value, or else empty text, which is what an imputer looks for."""
        known = self._known.get(entry.name, [])
        return next((text for text in _MISSING_AS_TEXT if text in known), "")


def load_onnx(path: Path) -> OnnxModel:
    """Loads through the `onnx` package, which also brings in weights that are kept in files beside this one."""
    import onnx

    return OnnxModel(onnx.load(str(path)).SerializeToString())


def _output_of(session: InferenceSession, output_name: str | None, feeds: dict[str, Array]) -> Array:
    output: Any = session.run([output_name], feeds)[0]
    if isinstance(output, list):  # scikit-learn's exporter gives probabilities as one dictionary per row
        return np.array([list(row.values()) for row in output])
    return np.asarray(output)
