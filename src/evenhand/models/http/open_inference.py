"""The Open Inference protocol (v2) of MLServer, KServe and Triton."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import JsonValue

from evenhand.config.http import HttpSpec
from evenhand.errors import ConfigError, DataError, listing
from evenhand.models.http.json_values import JsonObject, is_list_of_lists, is_list_of_objects, value_at
from evenhand.models.http.layouts import cells, is_numeric
from evenhand.models.http.metadata import DeclaredInput, declared_inputs
from evenhand.models.http.wire import BadReply, WireProtocol, answer_array
from evenhand.numerics.arrays import Array
from evenhand.summary.basics import Value

_DATATYPE_PREFIXES = {"i": "INT", "u": "UINT", "f": "FP"}  # by NumPy's kind
_INTEGER_DATATYPE = re.compile(r"U?INT(8|16|32|64)")
_LARGEST_FLOAT = 1e308
_SCORES = "predict_proba"


class _Tensor(NamedTuple):
    """The keys of one of a request's inputs."""

    name: str
    shape: list[int]
    datatype: str
    data: list[Value]  # flat, row after row


class _Dialect(NamedTuple):
    inputs: Sequence[DeclaredInput] = ()  # whose names, datatypes and shapes the tensors take
    drops_undeclared: bool = False
    guesses_output: bool = False  # the output's name is not the user's


class OpenInference(WireProtocol):
    """Rows travel as typed tensors: one for each column, or one matrix for them all."""

    name = "Open Inference v2"
    layouts = ("columns", "rows")
    infers_types = True

    def __init__(self, spec: HttpSpec, dialect: _Dialect | None = None) -> None:
        super().__init__(spec)
        self._dialect = dialect or _Dialect()

    def asking_for_scores(self) -> OpenInference:
        """MLServer gives probabilities only under this name. A server that has no such output gives its only one."""
        return OpenInference(self.spec.changed(output=_SCORES), _Dialect(guesses_output=True))

    def dialects(self, metadata: Callable[[], bytes]) -> list[WireProtocol]:
        declared = declared_inputs(metadata())
        # MLServer may declare only some inputs, or wrongly, and still take them all. So dropping a column comes last.
        typings = [_Dialect(declared), _Dialect(), _Dialect(declared, drops_undeclared=True)]
        guesses_output = self._dialect.guesses_output
        outputs = [_SCORES, None] if guesses_output else [self.spec.output]
        gaps = [self.spec.missing] if self.spec.missing else ["null", "nan"]  # Triton has no null
        specs = [self.spec.changed(output=output, missing=missing) for output in outputs for missing in gaps]
        return [
            OpenInference(spec, typing._replace(guesses_output=guesses_output)) for spec in specs for typing in typings
        ]

    def notes(self, frame: pd.DataFrame) -> tuple[str, ...]:
        dropped = [name for name in map(str, frame.columns) if self._declared_for(name) is None]
        if not dropped or not self._dialect.drops_undeclared or self._matrix_input(frame) is not None:
            return ()
        return (f"The server takes only the inputs that its model declares, so it was not sent {listing(dropped)}.",)

    def encode(self, frame: pd.DataFrame) -> JsonValue:
        body: JsonObject = dict(self.spec.extra)
        tensors = [self._column_tensor(str(name), column) for name, column in frame.items()]
        matrix_input = self._matrix_input(frame)
        if self.spec.layout == "rows" or matrix_input is not None:
            body["inputs"] = [self._matrix(tensors, len(frame), matrix_input)._asdict()]
        else:
            # Without this content type, MLServer hands the model only the first tensor.
            body["parameters"] = {"content_type": "pd", **self.spec.extra.get("parameters", {})}
            body["inputs"] = [_column_input(tensor) for tensor in self._as_declared(tensors)]
        if self.spec.output is not None:
            body["outputs"] = [{"name": self.spec.output}]
        return body

    def _declared_for(self, column: str) -> DeclaredInput | None:
        return next((declared for declared in self._dialect.inputs if declared.is_for(column)), None)

    def _matrix_input(self, frame: pd.DataFrame) -> DeclaredInput | None:
        """The model's only input, if that holds all the columns side by side."""
        if len(self._dialect.inputs) != 1 or self.spec.layout == "columns":
            return None
        [only] = self._dialect.inputs
        if self.spec.layout == "rows":
            return only
        is_one_column = any(only.is_for(str(name)) for name in frame)
        is_wide_enough = only.shape[1:] in ([frame.shape[1]], [-1])
        are_numbers = all(is_numeric(column) for _, column in frame.items())
        return only if is_wide_enough and are_numbers and not is_one_column else None

    def _as_declared(self, tensors: list[_Tensor]) -> Iterator[_Tensor]:
        for tensor in tensors:
            declared = self._declared_for(tensor.name)
            if declared is not None:
                shape = tensor.shape[:1] if len(declared.shape) == 1 else tensor.shape
                yield _converted(tensor, declared.datatype)._replace(name=declared.name, shape=shape)
            elif not self._dialect.drops_undeclared:
                yield tensor

    def _column_tensor(self, name: str, column: pd.Series[Any]) -> _Tensor:
        datatype = _datatype(name, column)
        data = cells(column, math.nan if self.spec.missing == "nan" and datatype != "BYTES" else None)
        if datatype == "FP64":
            data = _as_floats(data)
        return _Tensor(name, [len(data), 1], datatype, data)

    def _matrix(self, columns: list[_Tensor], count: int, declared: DeclaredInput | None) -> _Tensor:
        datatypes = {column.datatype for column in columns}
        if "BYTES" in datatypes and len(datatypes) > 1:
            raise ConfigError('One tensor cannot hold both text and numbers. Set layout = "columns" under [http].')
        rows = zip(*(column.data for column in columns), strict=True)
        data = [value for row in rows for value in row]
        name = self.spec.request_key or ("input-0" if declared is None else declared.name)
        shape = [count, len(columns)]
        if len(datatypes) > 1:
            matrix = _Tensor(name, shape, "FP64", _as_floats(data))
        else:
            matrix = _Tensor(name, shape, datatypes.pop(), data)
        return matrix if declared is None else _converted(matrix, declared.datatype)

    def answers(self, reply: JsonValue, count: int) -> Array:
        outputs = _outputs_by_name(value_at(reply, ["outputs"]))
        if not outputs:
            raise BadReply("The reply holds no outputs whose data fits their shape.")
        if self._dialect.guesses_output and len(outputs) == 1:
            return answer_array(next(iter(outputs.values())), count)
        return answer_array(self._chosen_output(outputs), count)


def _converted(tensor: _Tensor, datatype: str) -> _Tensor:
    """The tensor in that datatype. One whose values do not fit it stays as it is, for the server to judge."""
    data = tensor.data
    if tensor.datatype == "BYTES":
        return tensor
    if datatype == "BYTES" and "INT" in tensor.datatype:  # codes, which a CSV cannot mark as text
        return tensor._replace(datatype=datatype, data=[str(value) for value in data])
    if datatype in ("FP32", "FP64"):
        return tensor._replace(datatype=datatype, data=_as_floats(data))
    if datatype == "BOOL" and all(value in (0, 1) for value in data):
        return tensor._replace(datatype=datatype, data=[bool(value) for value in data])
    if _INTEGER_DATATYPE.fullmatch(datatype):
        limits = np.iinfo(datatype.lower())
        if all(value is not None and limits.min <= value <= limits.max and value % 1 == 0 for value in data):
            return tensor._replace(datatype=datatype, data=[int(value) for value in data])
    return tensor


def tensor_rows(tensor: JsonObject) -> list[list[JsonValue]] | None:
    """The data as a flat list for each row, however it was nested. None if it does not fit the tensor's shape."""
    shape = tensor.get("shape")
    data = tensor.get("data")
    if not isinstance(shape, list) or not isinstance(data, list):
        return None
    sizes = [size for size in shape if type(size) is int and size > 0]
    if not sizes or len(sizes) < len(shape):
        return None
    values = _flattened(data)
    if len(values) != math.prod(sizes):
        return None
    width = len(values) // sizes[0]
    return [values[start : start + width] for start in range(0, len(values), width)]


def _flattened(data: list[JsonValue]) -> list[JsonValue]:
    while data and is_list_of_lists(data):
        data = [value for part in data for value in part]
    return data


def _outputs_by_name(tensors: JsonValue) -> JsonObject | None:
    """Each output's rows. None if any is malformed, or if two have one name."""
    if not is_list_of_objects(tensors):
        return None
    outputs: JsonObject = {}
    for tensor in tensors:
        name = str(tensor.get("name"))
        rows = tensor_rows(tensor)
        if rows is None or name in outputs:
            return None
        if str(tensor.get("datatype")).startswith("FP"):
            rows = [[_restored_float(value) for value in row] for row in rows]
        outputs[name] = [row[0] if len(row) == 1 else row for row in rows]
    return outputs


def _restored_float(value: JsonValue) -> JsonValue:
    """Some servers write 1.0 as 1."""
    return float(value) if type(value) is int and abs(value) < _LARGEST_FLOAT else value


def _as_floats(values: list[Value]) -> list[Value]:
    return [None if value is None else float(value) for value in values]


def _column_input(tensor: _Tensor) -> JsonObject:
    if tensor.datatype == "BYTES":
        return {**tensor._asdict(), "parameters": {"content_type": "str"}}
    return tensor._asdict()


def _datatype(name: str, column: pd.Series[Any]) -> str:
    dtype = column.dtype.categories.dtype if isinstance(column.dtype, pd.CategoricalDtype) else column.dtype
    if pd.api.types.is_object_dtype(dtype):
        kinds = set(map(type, cells(column.dropna()))) or {str}
        if str in kinds and len(kinds) > 1:
            raise DataError(f"Column {name!r} mixes text and numbers, which no tensor can hold. Give it one type.")
        dtype = np.dtype(kinds.pop() if len(kinds) == 1 else float)
    if dtype.kind not in "iufb":
        return "BYTES"
    if column.hasnans and dtype.kind != "f":
        return "FP64"  # only a float tensor can hold a missing number
    if dtype.kind == "b":
        return "BOOL"
    bits = 8 * getattr(dtype, "itemsize", 8)
    return f"{_DATATYPE_PREFIXES[dtype.kind]}{bits}"
