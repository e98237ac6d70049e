"""The Open Inference protocol (v2) of MLServer, KServe and Triton."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pandas as pd

from evenhand.errors import ConfigError, DataError
from evenhand.models.http.layouts import cells, read_table
from evenhand.models.http.wire import BadReply, Protocol, answer_array
from evenhand.numerics.arrays import Array

_PREFIXES = {"i": "INT", "u": "UINT", "f": "FP"}


class OpenInference(Protocol):
    name = "Open Inference v2"
    layouts = ("columns", "rows")
    infers_types = True

    def encode(self, frame: pd.DataFrame) -> dict[str, Any]:
        body = dict(self.spec.extra)
        tensors = [self._tensor(str(name), column) for name, column in frame.items()]
        if self.spec.layout == "rows":
            body["inputs"] = [self._matrix(tensors, len(frame))]
        else:
            # Without this, MLServer hands the model only the first tensor.
            body |= {"parameters": {"content_type": "pd", **body.get("parameters", {})}, "inputs": tensors}
        if self.spec.output is not None:
            body["outputs"] = [{"name": self.spec.output}]
        return body

    def _tensor(self, name: str, column: pd.Series[Any]) -> dict[str, Any]:
        datatype = _datatype(name, column)
        data = cells(column, math.nan if self.spec.missing == "nan" and datatype != "BYTES" else None)
        if datatype == "FP64":
            data = [value if value is None else float(value) for value in data]
        tensor: dict[str, Any] = {"name": name, "shape": [len(data), 1], "datatype": datatype, "data": data}
        return tensor | {"parameters": {"content_type": "str"}} if datatype == "BYTES" else tensor

    def _matrix(self, tensors: list[dict[str, Any]], count: int) -> dict[str, Any]:
        datatypes = {tensor["datatype"] for tensor in tensors}
        if "BYTES" in datatypes and len(datatypes) > 1:
            raise ConfigError('One tensor cannot hold both text and numbers. Set layout = "columns" under [http].')
        data = [value for row in zip(*(tensor["data"] for tensor in tensors), strict=True) for value in row]
        if len(datatypes) > 1:
            datatypes = {"FP64"}
            data = [value if value is None else float(value) for value in data]
        name = self.spec.request_key or "input-0"
        return {"name": name, "shape": [count, len(tensors)], "datatype": datatypes.pop(), "data": data}

    def decode(self, body: dict[str, Any], columns: list[str]) -> pd.DataFrame:
        tensors = _tensors(body, "inputs")
        if tensors is None:
            raise DataError("The request needs inputs: a list of tensors, each with data that fits its shape.")
        if len(tensors) == 1 and len(columns) > 1:
            return read_table(next(iter(tensors.values())), columns)
        return read_table(tensors, columns)

    def answers(self, reply: dict[str, Any], count: int) -> Array:
        tensors = _tensors(reply, "outputs")
        if tensors is None:
            raise BadReply("The reply holds no outputs whose data fits their shape.")
        return answer_array(self._chosen(tensors), count)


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
    return "BOOL" if dtype.kind == "b" else f"{_PREFIXES[dtype.kind]}{8 * getattr(dtype, 'itemsize', 8)}"


def _tensors(message: Any, key: str) -> dict[str, list[Any]] | None:
    """Each tensor's data with one entry for each row, or None if any is malformed."""
    listed = message.get(key) if isinstance(message, dict) else None
    if not isinstance(listed, list) or not listed or not all(isinstance(tensor, dict) for tensor in listed):
        return None
    found = {}
    for tensor in listed:
        shape = tensor.get("shape")
        data = tensor.get("data")
        if not (isinstance(shape, list) and isinstance(data, list) and shape):
            return None
        while data and all(isinstance(part, list) for part in data):
            data = [value for part in data for value in part]
        if not all(type(size) is int and size > 0 for size in shape) or math.prod(shape) != len(data):
            return None
        if str(tensor.get("datatype")).startswith("FP"):  # some writers drop the ".0"
            data = [float(value) if type(value) is int and abs(value) < 1e308 else value for value in data]
        width = len(data) // shape[0]
        found[str(tensor.get("name"))] = (
            data if width == 1 else [data[at : at + width] for at in range(0, len(data), width)]
        )
    return found if len(found) == len(listed) else None
