"""Some rows followed by all their twins, as one table for one call of the model."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evenhand.domain.attribute import Attribute
from evenhand.domain.column import Column
from evenhand.monitor.traffic import Traffic, numbers
from evenhand.numerics.arrays import Array
from evenhand.study.plan import Plan

_MAX_GROUPS = 12
_BANDS = 5
_CACHED_TWINS = 100_000


class Variants(NamedTuple):
    owners: Array  # for each member, the row that it is a twin of; the rows themselves come first
    varied: dict[Any, pd.Series[Any]]  # each member's protected and linked columns
    groups: dict[str, Array]  # by attribute, the name of each row's group


@dataclass(frozen=True)
class Family:
    rows: pd.DataFrame
    owners: Array
    varied: dict[Any, pd.Series[Any]]
    groups: dict[str, Array]

    @property
    def twin_count(self) -> int:
        return len(self.owners) - len(self.rows)

    def frame(self) -> pd.DataFrame:
        frame = self.rows.take(self.owners)
        frame.index = pd.RangeIndex(len(frame))
        for label, values in self.varied.items():
            # By position, which skips the alignment that an assignment pays for.
            frame.isetitem(frame.columns.get_loc(label), values.array.copy() if values.dtype != object else values)  # type: ignore[arg-type]
        return frame


class Families:
    """Only the columns that twins change are encoded. The others reach the model as they came, seen before or not."""

    def __init__(self, plan: Plan, traffic: Traffic) -> None:
        self._twins = plan.twins
        self._width = len(plan.schema)
        self._traffic = traffic
        self._columns = [plan.schema.columns[at] for at in plan.twins.columns]
        self._codes = [{value: code for code, value in enumerate(column.values)} for column in self._columns]
        # Single rows are the usual traffic, and few of them differ in these columns.
        self._of_one = lru_cache(max(1, min(4096, _CACHED_TWINS // plan.twins.size)))(self._of_codes)

    def of(self, selected: pd.DataFrame) -> Family:
        rows = self._traffic.conform(selected)
        cells = [rows[column.label] for column in self._columns]
        if len(rows) == 1 and (codes := self._known([one.array[0] for one in cells])) is not None:
            return Family(rows, *self._of_one(codes))
        columns = [column.covering(one) for column, one in zip(self._columns, cells, strict=True)]
        held = np.column_stack([column.encode(one) for column, one in zip(columns, cells, strict=True)])
        return Family(rows, *self._variants(columns, held))

    def _known(self, values: list[Any]) -> tuple[float, ...] | None:
        found = []
        for column, codes, value in zip(self._columns, self._codes, values, strict=True):
            if pd.isna(value) or not (column.numeric or value in codes):
                return None
            found.append(float(value if column.numeric else codes[value]))
        return tuple(found)

    def _of_codes(self, codes: tuple[float, ...]) -> Variants:
        return self._variants(self._columns, np.array([codes]))

    def _variants(self, columns: list[Column], held: Array) -> Variants:
        rows = np.zeros((len(held), self._width))
        rows[:, self._twins.columns] = held
        grid, _ = self._twins.grid(rows)
        at, slots = np.nonzero(grid.index[:, 1:] >= 0)
        codes = np.vstack([held, grid.table[grid.index[at, slots + 1]]])
        values = {
            column.label: numbers(column, one) if column.numeric else column.decode(one)
            for column, one in zip(columns, codes.T, strict=True)
        }
        by_name = {column.name: column for column in columns}
        groups = {one.name: _groups(one, by_name[one.name], rows[:, one.position]) for one in self._twins.attributes}
        return Variants(np.concatenate([np.arange(len(held)), at]), values, groups)


def _groups(attribute: Attribute, covering: Column, codes: Array) -> Array:
    """Names come from the tested domain alone, so that no request can add a label to the metrics."""
    column = attribute.column
    distinct, places = np.unique(codes, return_inverse=True)
    edges = np.linspace(column.low, column.high, _BANDS + 1).round(column.decimals)

    def name(code: float) -> str:
        if covering.value_of(code) is None:
            return "(missing)"
        if not column.low <= code <= column.high:
            return "(other)"
        if not column.numeric or (column.kind == "integer" and column.high - column.low < _MAX_GROUPS):
            return str(column.value_of(code))
        band = int(np.searchsorted(edges[1:-1], code, "right"))
        last = edges[band + 1] - (column.kind == "integer" and band < _BANDS - 1)
        return f"{edges[band]:g} to {last:g}"

    named: Array = np.array([name(code) for code in distinct], dtype=object)[places]
    return named
