"""A client's JSON request, read as rows and extended with their twins, and the reply with the twins taken out again.

Both keep the layout and the other keys that they came with, so the client cannot tell that twins were added.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeGuard

from pydantic import JsonValue

from evenhand.config.http import HttpSpec
from evenhand.errors import DataError, listing
from evenhand.models.http.json_values import (
    SCALAR_TYPES,
    JsonObject,
    is_list_of_lists,
    is_list_of_objects,
    is_object_of_lists,
    value_at,
    with_value_at,
)
from evenhand.models.http.open_inference import tensor_rows
from evenhand.monitor.families import Family
from evenhand.monitor.traffic import Traffic
from evenhand.summary.basics import Row, Value
from evenhand.values import plain

_USUAL_TABLE_KEYS = ("dataframe_split", "dataframe_records", "instances", "inputs")
_SURROGATE = re.compile("[\ud800-\udfff]")


class _Table(NamedTuple):
    """A request's rows with every column that it sent, and a function that writes rows in the request's layout.

    There is no such function for a lone row outside a list, because more rows would change the form of the reply.
    """

    rows: list[Row]
    write: Callable[[list[Row]], JsonValue] | None


def parse(content: bytes) -> JsonValue:
    try:
        document: JsonValue = json.loads(content)
    except (ValueError, RecursionError):
        raise DataError("The request's body is not valid JSON.") from None
    return document


class Body:
    """A request's table. It may lie under a protocol's usual key or `http.request_key`, or be the whole body.

    `records` has a dict for each row, with exactly the columns of `Traffic` and one plain value in each.
    """

    def __init__(self, document: JsonValue, traffic: Traffic, spec: HttpSpec) -> None:
        self._document = document
        self._id_column = traffic.id_column
        self._path = _table_path(document, spec.request_key)
        self._table = _read_table(value_at(document, self._path), traffic.names)
        rows = self._table.rows
        if not rows:
            raise DataError("The request holds no rows.")
        present = set().union(*rows)
        if absent := [name for name in traffic.required if name not in present]:
            raise DataError(f"The request lacks the columns {listing(absent)}.")
        self.records = [{name: _cell(row.get(name), name) for name in traffic.names} for row in rows]

    @property
    def can_take_twins(self) -> bool:
        return self._table.write is not None

    def people(self, whole: JsonValue) -> list[Value] | None:
        """Each row's id. That of a lone row may stand beside it, at the top of the `whole` body."""
        if self._id_column is None:
            return None
        people = [row.get(self._id_column) for row in self._table.rows]
        if people == [None]:
            people = [value_at(whole, [self._id_column])]
        # A tensor's cell lies in a list.
        return [plain(one[0] if isinstance(one, list) and len(one) == 1 else one) for one in people]

    def with_twins(self, family: Family) -> bytes:
        """The request with the family's twins after its own rows."""
        rows, write = self._table
        assert write is not None
        owners = family.owners[len(rows) :].tolist()
        twins = [dict(rows[owner]) for owner in owners]
        for name, values in family.varied_cells.items():
            if name not in self.records[0]:  # the level of a one-hot group, which no request holds
                continue
            for twin, owner, value in zip(twins, owners, values[len(rows) :], strict=True):
                # An unchanged cell keeps the client's spelling, and a tensor's cell stays in its list.
                if value != values[owner]:
                    twin[name] = [value] if isinstance(twin.get(name), list) else value
        return json.dumps(with_value_at(self._document, self._path, write(rows + twins))).encode()


def _cell(value: JsonValue, name: str) -> Value:
    if isinstance(value, list) and len(value) == 1:  # as in a tensor of shape (rows, 1)
        value = value[0]
    # pandas cannot store these two, and would fail the whole batch that this request shares with others.
    is_huge = type(value) is int and abs(value) >= 2**64
    is_broken_text = type(value) is str and _SURROGATE.search(value) is not None
    if type(value) not in SCALAR_TYPES or is_huge or is_broken_text:
        raise DataError(f"Column {name!r} of the request holds something other than one text or number.")
    return value


def holds_table(document: JsonValue, request_key: str | None) -> bool:
    """Whether there is a table under a key. Otherwise the document can only be rows itself."""
    return bool(_table_path(document, request_key))


def _table_path(document: JsonValue, request_key: str | None) -> list[str]:
    paths = [(request_key or "").split("."), *([key] for key in _USUAL_TABLE_KEYS)]
    return next((path for path in paths if isinstance(value_at(document, path), list | dict)), [])


def _read_table(table: JsonValue, names: list[str]) -> _Table:
    """Rows that come without column names are taken to be in the order of `names`."""
    if isinstance(table, dict):
        if "data" in table and table.keys() <= {"columns", "data", "index"}:
            return _read_split(table, names)
        if is_object_of_lists(table):
            return _Table(_from_columns(table), _as_columns)
        return _Table([table], None)
    if is_list_of_objects(table):
        if table and all(item.keys() >= {"name", "shape", "data"} for item in table):
            return _read_tensors(table, names)
        if len(table) == 1 and _is_a_frame(frame := table[0]):
            return _Table(_from_columns(frame), lambda rows: [_as_columns(rows)])
        return _Table(table, lambda rows: [*rows])
    if not isinstance(table, list):
        raise DataError("The request holds no table of rows.")
    if any(isinstance(item, list) for item in table):
        return _Table(_from_lists(table, names), lambda rows: [*_as_lists(rows)])
    return _Table(_from_lists([table], names), None)


def _is_a_frame(instance: object) -> TypeGuard[dict[str, list[JsonValue]]]:
    """KServe's servers take several rows as one instance, with a list for each column."""
    return is_object_of_lists(instance) and min(map(len, instance.values()), default=0) > 1


def _read_split(table: JsonObject, names: list[str]) -> _Table:
    columns = table.get("columns", [*names])
    if not isinstance(columns, list) or len(set(map(str, columns))) != len(columns):
        raise DataError("The request's column names must be a list without repeats.")
    header: JsonObject = {"columns": columns} if "columns" in table else {}
    sent = _from_lists(table["data"], list(map(str, columns)))
    return _Table(sent, lambda rows: {**header, "data": [*_as_lists(rows)]})


def _read_tensors(tensors: list[JsonObject], names: list[str]) -> _Table:
    if len(tensors) == 1 and len(names) > 1:
        matrix = tensors[0]
        return _Table(_from_lists(_rows_of(matrix), names), lambda rows: [_refilled(matrix, _as_lists(rows))])

    def write(rows: list[Row]) -> JsonValue:
        return [_refilled(tensor, [row[str(tensor["name"])] for row in rows]) for tensor in tensors]

    columns: dict[str, list[Value]] = {str(tensor["name"]): _rows_of(tensor) for tensor in tensors}
    return _Table(_from_columns(columns), write)


def _from_lists(rows: object, names: Sequence[str]) -> list[Row]:
    if not is_list_of_lists(rows) or any(len(row) != len(names) for row in rows):
        raise DataError(f"Each row of the request must be a list of {len(names)} values.")
    return [dict(zip(names, row, strict=True)) for row in rows]


def _as_lists(rows: list[Row]) -> list[list[JsonValue]]:
    return [list(row.values()) for row in rows]


def _from_columns(columns: dict[str, list[Value]]) -> list[Row]:
    if len(set(map(len, columns.values()))) > 1:
        raise DataError("The request's columns differ in length.")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _as_columns(rows: list[Row]) -> JsonValue:
    return {name: [row[name] for row in rows] for name in rows[0]}


def _rows_of(tensor: JsonObject) -> list[list[JsonValue]]:
    rows = tensor_rows(tensor)
    if rows is None:
        raise DataError("A tensor's data does not fit its shape.")
    return rows


def _refilled(tensor: JsonObject, rows: list[list[JsonValue]]) -> JsonObject:
    """A copy of a well-formed tensor, with these rows as its data."""
    shape = tensor["shape"]
    assert isinstance(shape, list)
    return {**tensor, "shape": [len(rows), *shape[1:]], "data": [value for row in rows for value in row]}


def without_twins(reply: JsonValue, spec: HttpSpec, total: int, count: int) -> JsonValue:
    """The reply for the first `count` of `total` rows, or None if any part of it might describe the twins too."""
    paths = [spec.reply_key.split(".")] if spec.reply_key else [["predictions"], ["outputs"]]
    path = next((path for path in paths if value_at(reply, path) is not None), [])
    all_but_the_answers = with_value_at(reply, path, None)
    if not _holds_only_text(all_but_the_answers):
        return None
    own = _first_answers(value_at(reply, path), total, count)
    return None if own is None else with_value_at(reply, path, own)


def _first_answers(answers: JsonValue, total: int, count: int) -> JsonValue:
    """None unless there are exactly `total` answers: in named lists, in tensors, or in one list."""
    if is_object_of_lists(answers) and all(len(output) == total for output in answers.values()):
        return {name: output[:count] for name, output in answers.items()}
    if is_list_of_objects(answers) and all(item.keys() >= {"shape", "data"} for item in answers):
        outputs = [_rows_of(tensor) for tensor in answers]
        if any(len(rows) != total for rows in outputs):
            return None
        return [_refilled(tensor, rows[:count]) for tensor, rows in zip(answers, outputs, strict=True)]
    if isinstance(answers, list) and len(answers) == total:
        return answers[:count]
    return None


def _holds_only_text(value: JsonValue) -> bool:
    """Text, such as a model's name or a request's id, is true of any number of rows. A number or a list may not be."""
    if isinstance(value, dict):
        return all(map(_holds_only_text, value.values()))
    return isinstance(value, str | None)
