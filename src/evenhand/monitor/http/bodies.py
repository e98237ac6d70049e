"""A client's JSON request: read as records, and grown by twins in its own layout, so that nothing else changes."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from typing import Any

from evenhand.config.http import HttpSpec
from evenhand.errors import DataError, listing
from evenhand.models.http.layouts import cells
from evenhand.monitor.families import Family
from evenhand.monitor.traffic import Traffic

_TABLE_KEYS = ("dataframe_split", "dataframe_records", "instances", "inputs")
_SCALARS = {str, int, float, bool, type(None)}
_SURROGATE = re.compile("[\ud800-\udfff]")

Records = list[dict[str, Any]]
Rebuild = Callable[[Records], Any]


def parse(content: bytes) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise DataError("The request's body is not valid JSON.") from None


class Body:
    """The table may lie under a protocol's usual key or `http.request_key`, or be the whole body."""

    def __init__(self, body: Any, traffic: Traffic, spec: HttpSpec) -> None:
        self._body = body
        self._path = _table_path(body, spec.request_key)
        self._whole, self._rebuild = _layout(_at(body, self._path), traffic.names)
        if not self._whole:
            raise DataError("The request holds no rows.")
        present = set().union(*self._whole)
        if absent := [name for name in traffic.required if name not in present]:
            raise DataError(f"The request lacks the columns {listing(absent)}.")
        self.records = [{name: _cell(row.get(name), name) for name in traffic.names} for row in self._whole]

    @property
    def can_grow(self) -> bool:
        return self._rebuild is not None

    def with_twins(self, family: Family) -> bytes:
        assert self._rebuild is not None
        count = len(self._whole)
        names = self.records[0].keys()
        rows = self._whole + [dict(self._whole[at]) for at in family.owners[count:].tolist()]
        for name, values in ((str(label), one) for label, one in family.values.items() if str(label) in names):
            listed = cells(values)
            for row, at, value in zip(rows[count:], family.owners[count:], listed[count:], strict=True):
                if value != listed[at]:
                    row[name] = [value] if isinstance(row.get(name), list) else value
        return json.dumps(_replaced(self._body, self._path, self._rebuild(rows))).encode()


def _cell(value: Any, name: str) -> Any:
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    # Refused here, as pandas would fail the whole batch that this request shares with others.
    unstorable = abs(value) >= 2**64 if type(value) is int else type(value) is str and _SURROGATE.search(value)
    if type(value) not in _SCALARS or unstorable:
        raise DataError(f"Column {name!r} of the request holds something other than one text or number.")
    return value


def holds_table(body: Any, request_key: str | None) -> bool:
    return bool(_table_path(body, request_key))


def _table_path(body: Any, request_key: str | None) -> list[str]:
    for path in [(request_key or "").split("."), *([key] for key in _TABLE_KEYS)]:
        if isinstance(_at(body, path), list | dict):
            return path
    return []


def _at(value: Any, path: list[str]) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _replaced(around: Any, path: list[str], value: Any) -> Any:
    return {**around, path[0]: _replaced(around[path[0]], path[1:], value)} if path else value


def _layout(table: Any, names: list[str]) -> tuple[Records, Rebuild | None]:
    """A lone row that is not in a list cannot be grown, as the reply would change its shape."""
    if isinstance(table, dict) and "data" in table and table.keys() <= {"columns", "data", "index"}:
        header = {"columns": table["columns"]} if "columns" in table else {}
        return _zipped(table["data"], table.get("columns", names)), lambda rows: header | {"data": _lists(rows)}
    if isinstance(table, dict):
        if not all(isinstance(column, list) for column in table.values()):
            return [table], None
        return _from_columns(table), lambda rows: {name: [row[name] for row in rows] for name in table}
    if not isinstance(table, list):
        raise DataError("The request holds no table of rows.")
    if not all(isinstance(row, dict) for row in table):
        if any(isinstance(row, list) for row in table):
            return _zipped(table, names), _lists
        return _zipped([table], names), None
    if table and all(row.keys() >= {"name", "shape", "data"} for row in table):
        return _from_tensors(table, names)
    return table, list


def _lists(rows: Records) -> list[list[Any]]:
    return [list(row.values()) for row in rows]


def _zipped(rows: Any, names: Any) -> Records:
    if not isinstance(names, list) or len(set(map(str, names))) != len(names):
        raise DataError("The request's column names must be a list without repeats.")
    if not isinstance(rows, list) or not all(isinstance(row, list) and len(row) == len(names) for row in rows):
        raise DataError(f"Each row of the request must be a list of {len(names)} values.")
    return [dict(zip(map(str, names), row, strict=True)) for row in rows]


def _from_columns(columns: dict[str, list[Any]]) -> Records:
    if len(set(map(len, columns.values()))) > 1:
        raise DataError("The request's columns differ in length.")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _from_tensors(tensors: Records, names: list[str]) -> tuple[Records, Rebuild]:
    if len(tensors) == 1 and len(names) > 1:
        return _zipped(_tensor_rows(tensors[0]), names), lambda rows: [_tensor(tensors[0], _lists(rows))]
    columns = {str(tensor["name"]): _tensor_rows(tensor) for tensor in tensors}
    return _from_columns(columns), lambda rows: [
        _tensor(one, [row[str(one["name"])] for row in rows]) for one in tensors
    ]


def _tensor_rows(tensor: dict[str, Any]) -> list[list[Any]]:
    shape = tensor.get("shape")
    data = tensor.get("data")
    while isinstance(data, list) and data and all(isinstance(part, list) for part in data):
        data = [value for part in data for value in part]
    sizes = isinstance(shape, list) and all(type(size) is int and size > 0 for size in shape)
    if not (shape and sizes and isinstance(data, list) and math.prod(shape) == len(data)):
        raise DataError("A tensor's data does not fit its shape.")
    width = len(data) // shape[0]
    return [data[at : at + width] for at in range(0, len(data), width)]


def _tensor(like: dict[str, Any], rows: list[list[Any]]) -> dict[str, Any]:
    return like | {"shape": [len(rows), *like["shape"][1:]], "data": [value for row in rows for value in row]}


def without_twins(reply: Any, spec: HttpSpec, total: int, count: int) -> Any:
    """The reply for the first `count` of `total` rows, or None if any part of it might describe the twins too."""
    paths = [spec.reply_key.split(".")] if spec.reply_key else [["predictions"], ["outputs"], []]
    path = next((path for path in paths if _at(reply, path) is not None), [])
    answers = _at(reply, path)
    if not _only_text(_replaced(reply, path, None)):
        return None
    if isinstance(answers, dict) and all(isinstance(one, list) and len(one) == total for one in answers.values()):
        return _replaced(reply, path, {name: one[:count] for name, one in answers.items()})
    if not isinstance(answers, list):
        return None
    if all(isinstance(one, dict) and one.keys() >= {"shape", "data"} for one in answers):
        rows = [_tensor_rows(tensor) for tensor in answers]
        cut = [_tensor(tensor, one[:count]) for tensor, one in zip(answers, rows, strict=True)]
        return _replaced(reply, path, cut) if all(len(one) == total for one in rows) else None
    return _replaced(reply, path, answers[:count]) if len(answers) == total else None


def _only_text(value: Any) -> bool:
    """A model's name or a request's id holds for any number of rows. A number or a list may not."""
    return all(map(_only_text, value.values())) if isinstance(value, dict) else isinstance(value, str | None)
