"""ONNX files: one matrix input, or one named input per column."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from evenhand.config.keys import OutputReading
from evenhand.cores.building import NotDense
from evenhand.cores.layers import logits_to_probabilities
from evenhand.cores.network import Network
from evenhand.errors import ConfigError, ModelError
from evenhand.models.adapters import onnx_graph, readings
from evenhand.models.adapters.onnx_layers import dense_stack
from evenhand.models.adapters.onnx_outputs import read_outputs
from evenhand.models.adapters.readings import Reading
from evenhand.models.base import NOT_A_DENSE_CLASSIFIER, Model, ModelParts, NoFastPath, as_matrix
from evenhand.numerics.arrays import Array
from evenhand.summary.basics import Value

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
        self._label_decides = False
        self._graph_inputs = [
            _Input(entry.name, entry.type.removeprefix("tensor(").removesuffix(")"), entry.shape)
            for entry in self._opened().get_inputs()
        ]
        graph = onnx.load_from_string(content).graph
        self._takes_matrix = len(self._graph_inputs) == 1
        self._read_inputs()
        self._known = onnx_graph.encoder_values(graph)
        self._zipped_classes = onnx_graph.listed_classes(graph) or []
        self._outputs = read_outputs(graph, self._opened().get_outputs())
        self._ending = self._outputs.ending
        self._read_layers(graph)
        self.classes = self._outputs.classes
        # Two sigmoids side by side need not add up to 1.
        self.one_against_all = self._ending == "probabilities"
        self._has_probabilities = self._ending != "linear" and onnx_graph.gives_probabilities(graph)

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
            has_regressor = any(node.op_type.endswith("Regressor") for node in graph.node)
            if has_regressor and self._ending != "probabilities":  # say, with a scaling of its value after it
                self._ending = "regressor"
            return
        self._network = stack.network
        if not stack.gives_probabilities and self._ending == "unknown":
            self._ending = "linear"

    def settle_output(self, given: OutputReading | None, threshold: float | None) -> None:
        outputs = self._outputs
        if outputs.assumption is not None:
            self.assume(outputs.assumption)
        if given in ("probabilities", "logits") and outputs.scores is None:
            raise ConfigError(f"The ONNX model gives labels, not {given}. Drop the option output.")
        reading = readings.choose(self, given, self._usual_reading(threshold))
        self._gives_logits = reading == "logits"
        self._label_decides = outputs.scores is None or (outputs.labels is not None and reading != "values")
        self.separate_scores = self._label_decides and self.output == "probabilities"
        self.scores_decide = self.separate_scores and self.classes is not None and outputs.label_is_likeliest
        # A network's core ends in a sigmoid or a softmax, which a linear output lacks unless it holds logits.
        if self._ending == "linear" and not self._gives_logits:
            self._network = None

    def _usual_reading(self, threshold: float | None) -> Reading:
        if self._ending == "log probabilities":
            return Reading("logits")  # whose softmax undoes the logarithm
        if self._ending == "probabilities":
            return Reading("probabilities")
        if self._outputs.labels is not None:
            return Reading("probabilities" if self._outputs.scores is not None and self._has_probabilities else None)
        if self._ending == "regressor":
            return Reading("values")
        if self._ending == "linear" and self._score_count() > 1:
            return Reading("logits", is_a_guess=True)
        # With no threshold, a graph that is more than a stack may still show itself to be a mean of probabilities.
        if self._ending == "linear" and (threshold is not None or self._network is not None):
            return Reading("values", is_a_guess=True)
        return Reading(None)

    def _score_count(self) -> int:
        """How many scores each row gets."""
        if self._network is not None:
            return self._network.outputs
        shape = next(entry.shape for entry in self._opened().get_outputs() if entry.name == self._outputs.scores)
        return shape[-1] if len(shape) > 1 and isinstance(shape[-1], int) else 1

    def predict(self, frame: pd.DataFrame) -> Array:
        return self._run(self._outputs.labels, frame) if self._label_decides else self.scores(frame)

    def scores(self, frame: pd.DataFrame) -> Array:
        scores = self._run(self._outputs.scores, frame)
        return logits_to_probabilities(scores) if self._gives_logits else scores

    def known_values(self, frame: pd.DataFrame) -> dict[str, list[Value]]:
        # By position, since the exporter may have respelled the column names.
        pairs = zip(self.inputs or [], frame.columns, strict=False)
        return {str(label): self._known[name] for name, label in pairs if name in self._known}

    def parts(self) -> ModelParts | None:
        if self._network is None or self.regression:
            raise NoFastPath(NOT_A_DENSE_CLASSIFIER)
        if self._label_decides and not self._outputs.label_is_likeliest:
            raise NoFastPath("The ONNX model's label output is not known to be its likeliest class.")
        return ModelParts(self._network)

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
            cells = frame if self._takes_matrix else frame.iloc[:, [position]]
            feeds[entry.name] = self._tensor(entry, cells)
        count = len(frame)
        batch_size = self._graph_inputs[0].shape[0]
        if not isinstance(batch_size, int) or batch_size == count:
            return _output_of(session, output_name, feeds, self._zipped_classes)
        # The graph takes only one number of rows. The last batch is filled up with rows from the start.
        answers = []
        for start in range(0, count, batch_size):
            rows = np.arange(start, start + batch_size) % count
            batch = {name: values[rows] for name, values in feeds.items()}
            answers.append(_output_of(session, output_name, batch, self._zipped_classes))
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


def external_files(path: Path) -> list[Path]:
    """The files beside this one in which it keeps weights."""
    import onnx
    from google.protobuf.message import DecodeError
    from onnx.external_data_helper import ExternalDataInfo, uses_external_data

    try:
        graph = onnx.load(str(path), load_external_data=False).graph
    except DecodeError:  # a damaged file, whose hash alone then shows the change
        return []
    tensors = filter(uses_external_data, onnx_graph.tensors_of(graph))
    files = {(path.parent / ExternalDataInfo(tensor).location).resolve() for tensor in tensors}
    return sorted(file for file in files if file.is_file() and file.is_relative_to(path.parent.resolve()))


def _output_of(
    session: InferenceSession, output_name: str | None, feeds: dict[str, Array], classes: list[Value]
) -> Array:
    output: Any = session.run([output_name], feeds)[0]
    if isinstance(output, list):  # scikit-learn's exporter gives probabilities as one dictionary per row
        # Its keys come sorted, whatever the order of the classes.
        return np.array([[row[label] for label in classes] for row in output], dtype=np.float32)
    return np.asarray(output)
