"""One protected attribute: the values that it is compared across, and the columns that change with it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from evenhand.config import TwinSpec
from evenhand.domain.column import Column
from evenhand.domain.links import Link, build_link
from evenhand.domain.schema import Schema
from evenhand.errors import ConfigError, DataError
from evenhand.numerics.arrays import Array, differ
from evenhand.summary import Definition, Value
from evenhand.values import plain

MAX_VALUES = 128
GRID_POINTS = 33
WINDOW_POINTS = 11


@dataclass(frozen=True, eq=False)
class Attribute:
    """`values` are what a twin may hold; for a window, they are offsets from the row's own value."""

    column: Column
    position: int
    values: Array
    window: bool = False
    links: tuple[Link, ...] = ()
    definition: Definition = field(default_factory=lambda: Definition(compare="every"))

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def positions(self) -> list[int]:
        return [self.position, *(link.column for link in self.links)]

    def options(self, own: Array) -> Array:
        """For each own value, the values to compare it with. NaN marks one that the domain lacks."""
        if not self.window:
            return np.broadcast_to(self.values, (len(own), len(self.values)))
        shifted = np.where(self.values == 0, own[:, None], np.round(own[:, None] + self.values, self.column.decimals))
        shifted = np.clip(shifted, own[:, None] + self.values[0], own[:, None] + self.values[-1])  # despite rounding
        return np.where((shifted >= self.column.low) & (shifted <= self.column.high), shifted, np.nan)

    def assign(self, held: Array, values: Array) -> Array:
        """`held` (the attribute's columns, last axis) with other protected values. Links follow only a change."""
        changed = differ(held[..., 0], values)
        linked = [
            np.where(changed, link.follow(values, held[..., at]), held[..., at])
            for at, link in enumerate(self.links, 1)
        ]
        return np.stack([values, *linked], axis=-1)

    def variants(self, held: Array) -> tuple[Array, Array, Array]:
        """The distinct variants of the attribute's columns, and for each row which of them it is compared with.

        Returns (table, slots, pattern). Row i compares `table[slots[pattern[i]]]`: itself first, then its twins in
        ascending order, with -1 for padding.
        """
        if not self.links and not self.window:
            own = np.minimum(np.searchsorted(self.values, held[:, 0]), len(self.values) - 1)
            if (self.values[own] == held[:, 0]).all():
                ranks = np.arange(len(self.values))
                slots = np.where(ranks <= ranks[:, None], ranks - 1, ranks)
                slots[:, 0] = ranks
                return self.values[:, None], slots, own
        patterns, pattern = _distinct(held)
        options = self.options(patterns[:, 0])
        others = np.sort(np.where(options == patterns[:, :1], np.nan, options), axis=1)
        values = np.column_stack([patterns[:, 0], others[:, ~np.isnan(others).all(axis=0)]])
        real = ~np.isnan(values)
        real[:, 0] = True
        table, found = _distinct(self.assign(patterns[:, None, :], values)[real])
        slots = np.full(values.shape, -1)
        slots[real] = found
        return table, slots, pattern


def _distinct(values: Array) -> tuple[Array, Array]:
    """Distinct rows, with the protected value varying fastest, and each row's place among them."""
    key = np.zeros(len(values), dtype=np.int64)
    for column in values.T[::-1]:
        levels, ranks = np.unique(column, return_inverse=True)
        _, first, key = np.unique(key * len(levels) + ranks, return_index=True, return_inverse=True)
    return values[first], key


def build_attribute(schema: Schema, name: str, spec: TwinSpec) -> Attribute:
    position = schema.index(name, "protected")
    column = schema.columns[position]
    values, definition = _window(column, spec.within) if spec.within else _values(column, spec.values)
    links = []
    for linked, link in spec.links.items():
        at = schema.index(linked, f"twins.{name}.links")
        links.append(build_link(column, schema.columns[at], at, link))
    if spec.links:
        definition["links"] = {linked: _as_json(link) for linked, link in spec.links.items()}
    return Attribute(column, position, values, bool(spec.within), tuple(links), definition)


def _as_json(link: dict[Value, Value]) -> dict[str, Value]:
    return {
        str(plain(key)): [plain(each) for each in value] if np.ndim(value) else plain(value)
        for key, value in link.items()
    }


def _window(column: Column, within: float) -> tuple[Array, Definition]:
    if not column.numeric:
        raise ConfigError(f'twins.{column.name}.within needs a number. Declare the column with type = "integer".')
    reach = min(within, column.high - column.low)
    if column.kind == "real":
        offsets = np.linspace(-1, 1, WINDOW_POINTS).round(9) * reach
    elif 2 * reach < MAX_VALUES:
        offsets = np.arange(-int(reach), int(reach) + 1, dtype=float)
    else:
        offsets = np.trunc(np.linspace(-reach, reach, GRID_POINTS))
    if not offsets.any():
        raise ConfigError(f"twins.{column.name}.within = {within:g} reaches no other value of the column. Widen it.")
    return offsets, {"compare": "window", "within": plain(within), "offsets": offsets.tolist()}


def _values(column: Column, listed: list[Any] | None) -> tuple[Array, Definition]:
    compare: Literal["every", "listed", "grid"] = "every"
    if listed is not None:
        codes = [column.code_of(value, f"twins.{column.name}.values") for value in listed]
        values = np.unique(codes)
        compare = "listed"
    elif column.levels is not None:
        values = np.flatnonzero(column.levels.notna().to_numpy()[: int(column.high) + 1]).astype(float)
    elif column.kind == "integer" and column.high - column.low < MAX_VALUES:
        values = np.arange(column.low, column.high + 1)
    else:
        grid = np.linspace(column.low, column.high, GRID_POINTS).round(column.decimals)
        values = np.unique(np.clip([*grid, *column.landmarks], column.low, column.high))
        compare = "grid"
    shown = [column.value_of(value) for value in values]
    if len(values) < 2 and listed is not None:
        raise ConfigError(f"twins.{column.name}.values lists only {shown[0]!r}. List at least two values to compare.")
    if len(values) < 2:
        held = f"only the value {shown[0]!r}" if shown else "no values"
        raise DataError(
            f"Protected column {column.name!r} has {held}, so there is nothing to compare. "
            f"Use data with several, or list them as values under [twins.{column.name}]."
        )
    return values, {"compare": compare, "values": shown}
