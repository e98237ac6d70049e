"""The Open Inference protocol (v2) of MLServer, KServe and Triton."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import JsonValue

from evenhand.errors import ConfigError, DataError
from evenhand.models.http.json_values import JsonObject, is_list_of_lists, is_list_of_objects, value_at
from evenhand.models.http.layouts import cells
from evenhand.models.http.wire import BadReply, WireProtocol, answer_array
from evenhand.numerics.arrays import Array
from evenhand.summary import Value

_DATATYPE_PREFIXES = {"i": "INT", "u": "UINT", "f": "FP"}  # by NumPy's kind
_LARGEST_FLOAT = 1e308


class _Tensor(NamedTuple):
    """The keys of one of a request's inputs."""

    name: str
    shape: list[int]
    datatype: str
    data: list[Value]  # flat, row after row


class OpenInference(WireProtocol):
    """Rows travel as typed tensors: one for each column, or one matrix for them all."""

    name = "Open Inference v2"
    layouts = ("columns", "rows")
    infers_types = True

    def encode(self, frame: pd.DataFrame) -> JsonValue:
        body: JsonObject = dict(self.spec.extra)
        tensors = [self._column_tensor(str(name), column) for name, column in frame.items()]
        if self.spec.layout == "rows":
            body["inputs"] = [self._matrix(tensors, len(frame))._asdict()]
        else:
            # Without this content type, MLServer hands the model only the first tensor.
            body["parameters"] = {"content_type": "pd", **self.spec.extra.get("parameters", {})}
            body["inputs"] = [_column_input(tensor) for tensor in tensors]
        if self.spec.output is not None:
            body["outputs"] = [{"name": self.spec.output}]
        return body

    def _column_tensor(self, name: str, column: pd.Series[Any]) -> _Tensor:
        datatype = _datatype(name, column)
        data = cells(column, math.nan if self.spec.missing == "nan" and datatype != "BYTES" else None)
        if datatype == "FP64":
            data = _as_floats(data)
        return _Tensor(name, [len(data), 1], datatype, data)

    def _matrix(self, columns: list[_Tensor], count: int) -> _Tensor:
        datatypes = {column.datatype for column in columns}
        if "BYTES" in datatypes and len(datatypes) > 1:
            raise ConfigError('One tensor cannot hold both text and numbers. Set layout = "columns" under [http].')
        rows = zip(*(column.data for column in columns), strict=True)
        data = [value for row in rows for value in row]
        name = self.spec.request_key or "input-0"
        shape = [count, len(columns)]
        if len(datatypes) > 1:
            return _Tensor(name, shape, "FP64", _as_floats(data))
        return _Tensor(name, shape, datatypes.pop(), data)

    def answers(self, reply: JsonValue, count: int) -> Array:
        outputs = _outputs_by_name(value_at(reply, ["outputs"]))
        if not outputs:
            raise BadReply("The reply holds no outputs whose data fits their shape.")
        return answer_array(self._chosen_output(outputs), count)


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
