"""Rows as they arrive in service, brought to the columns and types that the model was tested with."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from evenhand.domain.column import Column, typed
from evenhand.domain.one_hot import OneHot
from evenhand.errors import DataError, listing
from evenhand.numerics.arrays import Array
from evenhand.study.plan import Plan
from evenhand.summary.basics import Row
from evenhand.tables.frames import as_frame, labels_by_name
from evenhand.values import spelling

_EXACT_IN_A_FLOAT = 2**53


class Traffic:
    """Reads rows in two steps: `select` picks their columns, and `conform` gives those the tested types.

    `columns` are the model's inputs in order, then the columns that only the twins need.
    """

    def __init__(self, plan: Plan) -> None:
        self._one_hot_groups = [
            OneHot.of(name, spec, plan.dataset.frame.drop(columns=name))
            for name, spec in plan.specs.items()
            if spec.one_hot is not None
        ]
        varied = [*plan.twins.columns.tolist(), *plan.twins.sources]
        derived = {group.name for group in self._one_hot_groups}  # no request holds these
        listed = (plan.schema.columns[at] for at in dict.fromkeys([*plan.inputs, *varied]))
        self.columns = [column for column in listed if column.name not in derived]
        self.names = [column.name for column in self.columns]
        changed = {plan.schema.names[at] for at in varied}
        self.required = [column.name for column in self.columns if column.read or column.name in changed]
        inputs = {plan.schema.names[at] for at in plan.inputs}
        self.unread = [column.label for column in self.columns if column.name not in inputs]  # by the model
        self.id_column = plan.setup.id
        if self.id_column is not None and self.id_column not in inputs:
            self.unread.append(self.id_column)
        self._labels = [column.label for column in self.columns]
        self._dtypes = [column.dtype for column in self.columns]
        self._usual = {column.name: _usual_type(column) for column in self.columns}

    def select(self, rows: Any) -> pd.DataFrame:
        """The columns that matter, in order. One that the model takes and drops may be absent."""
        if isinstance(rows, pd.DataFrame) and rows.columns.tolist() == self._labels:
            return rows
        frame = as_frame(rows)
        if isinstance(rows, np.ndarray | list) and frame.columns.equals(pd.RangeIndex(len(self.columns))):
            return frame.set_axis(self._labels, axis=1)
        labels = labels_by_name(frame)
        if absent := [name for name in self.required if name not in labels]:
            raise DataError(f"The rows lack the columns {listing(absent)}. Send every input and protected column.")
        if all(labels.get(column.name) == column.label for column in self.columns):
            return frame[self._labels]
        cells = {one.label: frame[labels[one.name]] if one.name in labels else np.nan for one in self.columns}
        return pd.DataFrame(cells, index=frame.index)

    def from_records(self, records: list[Row]) -> pd.DataFrame:
        """Selected rows, from dicts that each hold one plain value for every one of `names`."""
        columns = {}
        for name in self.names:
            columns[name] = pd.Series([np.nan if row[name] is None else row[name] for row in records])
        return self.select(pd.DataFrame(columns))

    def is_as_trained(self, rows: object) -> bool:
        """Whether the rows are a frame that neither step would change."""
        return (
            isinstance(rows, pd.DataFrame)
            and rows.columns.tolist() == self._labels
            and rows.dtypes.tolist() == self._dtypes
        )

    def conform(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Selected rows in the tested types, where that changes no value, and with each one-hot group's level."""
        dtypes = frame.dtypes.tolist()
        mistyped = [column for column, dtype in zip(self.columns, dtypes, strict=True) if dtype != column.dtype]
        if not mistyped and not self._one_hot_groups:
            return frame
        frame = frame.copy(deep=False)
        for column in mistyped:
            cells = frame[column.label]
            converted = _in_tested_type(column, cells)
            if converted is not cells:
                frame[column.label] = converted.set_axis(frame.index)
        for group in self._one_hot_groups:
            frame[group.name] = group.levels(frame)
        return frame

    def conform_record(self, record: Row) -> Row | None:
        """The cells that `conform` would give for one of `from_records`'s rows. None if only `conform` can tell."""
        if self._one_hot_groups:
            return None
        conformed: Row = {}
        for name, usual in self._usual.items():
            value = record[name]
            kind = type(value)
            if usual is None or (kind is int and abs(value) > _EXACT_IN_A_FLOAT):
                return None
            if kind is int and usual is float:
                value = float(value)
            elif value is not None and kind is not usual:
                return None
            conformed[name] = value
        return conformed


def _usual_type(column: Column) -> type | None:
    """The type of those JSON values that the column takes as they are. None if there is no such type."""
    if column.dates is not None or column.dtype.kind == "M":
        return None
    if column.numeric:
        is_single = column.is_float32  # which would round the value
        return None if is_single else {"i": int, "u": int, "f": float}.get(column.dtype.kind)
    kinds = {type(value) for value in column.values if not pd.isna(value)}
    return kinds.pop() if kinds in ({str}, {int}, {bool}) else None


def decode_numbers(column: Column, values: Array) -> pd.Series[Any]:
    """In the column's type, unless that would cut off a fraction, a gap or a large number."""
    if column.dates is None and (column.whole_objects or pd.api.types.is_integer_dtype(column.dtype)):
        integer_type = np.int64 if column.whole_objects else getattr(column.dtype, "numpy_dtype", column.dtype)
        holds_gaps = not isinstance(column.dtype, np.dtype)  # pandas's own integer types do
        to_convert = values[~np.isnan(values)] if holds_gaps else values
        with np.errstate(invalid="ignore"):
            if not (to_convert.astype(integer_type) == to_convert).all():
                return pd.Series(values)
    return column.decode(values)


def _in_tested_type(column: Column, cells: pd.Series[Any]) -> pd.Series[Any]:
    if column.dates is not None:
        return column.decode(column.encode(cells))
    if column.kind == "carried":
        needs_parsing = column.dtype.kind == "M" and cells.dtype.kind != "M"
        return pd.to_datetime(cells) if needs_parsing else cells
    if column.numeric:
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind == column.dtype.kind == "f":
            return cells
        return decode_numbers(column, column.encode(cells))
    textual = pd.api.types.is_string_dtype(column.dtype) and isinstance(next(iter(column.values), None), str)
    if textual and pd.api.types.infer_dtype(cells) == "string":
        return cells
    # JSON and CSV do not keep 1, 1.0 and "1" apart.
    known = {spelling(value): value for value in column.values if not pd.isna(value)}
    codes, distinct = pd.factorize(cells)
    values = [known.get(spelling(value), value) for value in distinct.tolist()]
    if (codes < 0).any():  # a missing cell has the code -1, which takes the last value
        values.append(np.nan)
    return typed(values, column.dtype).take(codes)
