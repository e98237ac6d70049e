"""Some rows followed by all their twins, as one table for one call of the model."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from evenhand.domain.column import Column
from evenhand.measure.groups import MISSING
from evenhand.models.http.layouts import cells as json_cells
from evenhand.monitor.traffic import Traffic, decode_numbers
from evenhand.numerics.arrays import Array
from evenhand.study.plan import Plan
from evenhand.summary.basics import Row, Value

_OTHER = "(other)"
NO_GROUPS = (MISSING, _OTHER)
"""The names for rows whose value is missing, or lies outside the tested domain."""

_MOST_GROUPS = 12  # an integer column with more values than this is cut into bands
_BANDS = 5
_CACHED_TWINS = 100_000
_MOST_CACHED_ROWS = 4096


@dataclass(frozen=True)
class _Members:
    """The part of a `Family` that depends only on the rows' protected and linked columns."""

    owners: Array
    varied: dict[Any, pd.Series[Any]]
    groups: dict[str, Array]

    @cached_property
    def cells(self) -> dict[str, list[Value]]:
        return {str(label): json_cells(column) for label, column in self.varied.items()}


class Family:
    """Its members are the rows themselves, in order, and then their twins, row by row.

    The rows come as a frame in the tested types, or as records that need no conversion. The proxy never asks for a
    frame of those, which would cost more than all else that it does for a request.
    """

    def __init__(self, rows: pd.DataFrame | list[Row], members: _Members, traffic: Traffic) -> None:
        self._given = rows
        self._members = members
        self._traffic = traffic
        self.count = len(rows)
        self.owners = members.owners  # for each member, the position of the row that it is, or is a twin of
        self.varied = members.varied  # by label, each member's cell in the protected and linked columns
        self.groups = members.groups  # by attribute, the name of each row's group

    @cached_property
    def rows(self) -> pd.DataFrame:
        given = self._given
        return self._traffic.conform(self._traffic.from_records(given)) if isinstance(given, list) else given

    @property
    def twin_count(self) -> int:
        return len(self.owners) - self.count

    @property
    def varied_cells(self) -> dict[str, list[Value]]:
        """`varied` by name, as JSON holds it."""
        return self._members.cells

    def records(self, positions: Array) -> list[Row]:
        """Some of the rows, each as its cells by name."""
        if isinstance(self._given, list):
            return [self._given[at] for at in positions.tolist()]
        names = [str(label) for label in self._given.columns.tolist()]
        rows = self._given.take(positions).astype(object).to_numpy().tolist()
        return [dict(zip(names, row, strict=True)) for row in rows]

    def frame(self) -> pd.DataFrame:
        """One line for each member."""
        frame = self.rows.take(self.owners)
        frame.index = pd.RangeIndex(len(frame))
        for label, values in self.varied.items():
            cells = values if values.dtype == object else values.array.copy()
            # By position, which skips the alignment that an assignment pays for.
            frame.isetitem(frame.columns.get_loc(label), cells)  # type: ignore[arg-type]
        return frame


class FamilyBuilder:
    """Makes the twins of rows in service.

    Only the columns that twins change, or that their links read, are encoded. The others reach the model as they came,
    seen before or not.
    """

    def __init__(self, plan: Plan, traffic: Traffic) -> None:
        self._twins = plan.twins
        self._width = len(plan.schema)
        self._traffic = traffic
        self._positions = [*plan.twins.columns.tolist(), *plan.twins.sources]
        self._columns = [plan.schema.columns[at] for at in self._positions]
        # Few rows share a text, a date, or the numbers that a formula reads, so their twins are not worth keeping.
        self._caches = not plan.twins.sources and not any(one.words or one.dates for one in self._columns)
        self._codes = [{value: code for code, value in enumerate(one.values)} for one in self._columns if self._caches]
        # Single rows are the usual traffic, and few of them differ in these columns.
        cached_rows = max(1, min(_MOST_CACHED_ROWS, _CACHED_TWINS // plan.twins.size))
        self._cached_members = lru_cache(cached_rows)(self._members_of_one)

    def of(self, selected: pd.DataFrame) -> Family:
        rows = self._traffic.conform(selected)
        cells = [rows[column.label] for column in self._columns]
        if len(rows) == 1 and self._caches:
            known = self._known_codes([one.array[0] for one in cells])
            if known is not None:
                return Family(rows, self._cached_members(known), self._traffic)
        widened = [column.covering(one) for column, one in zip(self._columns, cells, strict=True)]
        codes = np.column_stack([column.encode(one) for column, one in zip(widened, cells, strict=True)])
        return Family(rows, self._members(widened, codes), self._traffic)

    def of_usual_record(self, records: list[Row]) -> Family | None:
        """What `of` gives, without pandas. None unless there is one row, whose values are all of the usual kind."""
        record = self._traffic.conform_record(records[0]) if len(records) == 1 and self._caches else None
        if record is None:
            return None
        known = self._known_codes([record[column.name] for column in self._columns])
        return None if known is None else Family([record], self._cached_members(known), self._traffic)

    def _known_codes(self, values: list[Value]) -> tuple[float, ...] | None:
        """One row's codes in the varied columns. None if a value is missing, or is an unseen category."""
        found = []
        for column, codes, value in zip(self._columns, self._codes, values, strict=True):
            if pd.isna(value) or not (column.numeric or value in codes):
                return None
            found.append(float(value if column.numeric else codes[value]))
        return tuple(found)

    def _members_of_one(self, codes: tuple[float, ...]) -> _Members:
        return self._members(self._columns, np.array([codes]))

    def _members(self, columns: list[Column], row_codes: Array) -> _Members:
        """`row_codes` has shape (rows, varied columns and then sources), and `columns` can decode all of them."""
        rows = np.zeros((len(row_codes), self._width))
        rows[:, self._positions] = row_codes
        grid, _ = self._twins.grid(rows)
        twin_slots = grid.index[:, 1:]  # the first slot is the row itself, and an empty one is negative
        twin_owners, slots = np.nonzero(twin_slots >= 0)
        member_codes = np.vstack([rows[:, grid.columns], grid.table[twin_slots[twin_owners, slots]]])
        varied = {
            column.label: decode_numbers(column, codes) if column.numeric else column.decode(codes)
            for column, codes in zip(columns[: len(grid.columns)], member_codes.T, strict=True)
        }
        by_name = {column.name: column for column in columns}
        groups = {
            attribute.name: group_names(attribute.column, by_name[attribute.name], rows[:, attribute.position])
            for attribute in self._twins.attributes
        }
        return _Members(np.concatenate([np.arange(len(rows)), twin_owners]), varied, groups)


def group_names(tested: Column, widened: Column, codes: Array) -> Array:
    """Names come from the tested domain alone, so that no request can add a label to the metrics."""
    distinct, places = np.unique(codes, return_inverse=True)
    edges = np.linspace(tested.low, tested.high, _BANDS + 1).round(tested.decimals)
    is_integer = tested.kind == "integer"

    def name(code: float) -> str:
        if widened.value_of(code) is None:
            return MISSING
        if not tested.low <= code <= tested.high:
            return _OTHER
        if not tested.numeric or (is_integer and tested.high - tested.low < _MOST_GROUPS):
            return str(tested.value_of(code))
        band = int(np.searchsorted(edges[1:-1], code, "right"))
        last = edges[band + 1]
        if is_integer and band < _BANDS - 1:  # the edge itself belongs to the next band
            last -= 1
        return f"{edges[band]:g} to {last:g}"

    names: Array = np.array([name(code) for code in distinct], dtype=object)[places]
    return names
