"""One protected attribute: the values that it is compared across, and the columns that change with it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from evenhand.config import TwinSpec
from evenhand.domain.column import Column
from evenhand.domain.indicators import group_named
from evenhand.domain.links import Bins, Link, LinkSpec, build_link, has_words
from evenhand.domain.row_links.base import RowLink
from evenhand.domain.row_links.formula import FormulaLink
from evenhand.domain.row_links.group import GroupLink
from evenhand.domain.row_links.text import TextLink
from evenhand.domain.schema import Schema
from evenhand.domain.stretches import Stretches
from evenhand.errors import ConfigError, DataError
from evenhand.numerics.arrays import Array, Rows, differ, distinct_rows
from evenhand.summary.basics import Value
from evenhand.summary.provenance import Definition
from evenhand.values import plain

MAX_VALUES = 128  # an integer column or window with more values is compared on a grid
GRID_POINTS = 33
WINDOW_POINTS = 11  # in the window of a real number
HOLES_OF_CODES = 3  # with so many, the numbers between a column's own are taken to mean nothing
BLANK = ""  # stands for a missing value under `values`, since TOML has no word for one
NO_TWIN = -1  # pads the slots of a row that has fewer twins than others


class Variants(NamedTuple):
    """What one attribute's columns hold in some rows and in their twins.

    Rows that hold the same values share a pattern. Row i is compared across `table[slots[pattern[i]]]`: itself
    first, then its twins in ascending order of the protected value.
    """

    table: Array  # (variants, the attribute's columns)
    slots: Array  # (patterns, slots): positions in the table, or NO_TWIN
    pattern: Array  # (rows,)


@dataclass(frozen=True, eq=False)
class Attribute:
    """A protected column with its links.

    `values` are the codes that a twin may hold, in ascending order. With a `window` (the config's `within`), they
    are offsets from the row's own value instead. For a date they are whole years, and a twin keeps its row's day.
    """

    column: Column
    position: int
    values: Array
    window: bool = False
    links: tuple[Link, ...] = ()
    definition: Definition = field(default_factory=lambda: Definition(compare="every"))
    row_links: tuple[RowLink, ...] = ()  # `Twins` applies these, since they may read any column

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def positions(self) -> list[int]:
        """The attribute's columns: the protected one, then those of its `links`."""
        return [self.position, *(link.column for link in self.links)]

    @property
    def all_links(self) -> list[Link | RowLink]:
        return [*self.links, *self.row_links]

    @property
    def linked_columns(self) -> list[int]:
        """The columns of its `links` and of its `row_links`."""
        return [*self.positions[1:], *(column for link in self.row_links for column in link.columns)]

    def with_own_day(self, values: Array, own: Array) -> Array:
        """For a date, each own day and month in the year of `values`. Any other attribute's values stay as they are."""
        return values if self.column.dates is None else np.floor(values) + np.nan_to_num(own % 1)

    def options(self, own: Array) -> Array:
        """The values to compare each own value with, shape (len(own), values). NaN marks one outside the domain."""
        centre = own[:, None]
        if not self.window:
            return np.broadcast_to(self.with_own_day(self.values, centre), (len(own), len(self.values)))
        offsets = self.values
        rounded = centre + offsets if self.column.dates else np.round(centre + offsets, self.column.decimals)
        shifted = np.where(offsets == 0, centre, rounded)
        # Rounding must not carry a value out of the window.
        shifted = np.clip(shifted, centre + offsets[0], centre + offsets[-1])
        in_domain = (shifted >= self.column.low) & (shifted <= self.column.high)
        return np.where(in_domain, shifted, np.nan)

    def assign(self, held: Array, values: Array) -> Array:
        """`held`, shape (..., the attribute's columns), with the protected `values`, shape (...), put in.

        A linked column follows only where the protected value changes, so that a row stays its own twin.
        """
        values = self.with_own_day(values, held[..., 0])
        changed = differ(held[..., 0], values)
        assigned = [values]
        for place, link in enumerate(self.links, start=1):
            linked = held[..., place]
            assigned.append(np.where(changed, link.follow(values, linked), linked))
        return np.stack(assigned, axis=-1)

    def variants(self, held: Array) -> Variants:
        """The variants of rows whose attribute's columns hold `held`, shape (rows, the attribute's columns)."""
        if not self.links and not self.window and self.column.dates is None:
            own = held[:, 0]
            rank = np.minimum(np.searchsorted(self.values, own), len(self.values) - 1)
            if (self.values[rank] == own).all():
                return self._variants_by_rank(rank)
        return self._variants_by_pattern(held)

    def _variants_by_rank(self, rank: Array) -> Variants:
        """The usual case, which needs no sorting: every row holds a compared value, and nothing is linked."""
        ranks = np.arange(len(self.values))
        # A pattern's own value takes slot 0, which moves each smaller value one slot along.
        slots = np.where(ranks <= ranks[:, None], ranks - 1, ranks)
        slots[:, 0] = ranks
        return Variants(self.values[:, None], slots, rank)

    def _variants_by_pattern(self, held: Array) -> Variants:
        patterns, pattern = distinct_rows(held)
        own = patterns[:, 0]
        options = self.options(own)
        others = np.where(options == own[:, None], np.nan, options)
        others = np.sort(others, axis=1)  # NaN sorts last
        is_needed = ~np.isnan(others).all(axis=0)
        values = np.column_stack([own, others[:, is_needed]])
        is_filled = ~np.isnan(values)
        is_filled[:, 0] = True  # a row has a slot even if its own value is missing
        assigned = self.assign(patterns[:, None, :], values)
        table, entries = distinct_rows(assigned[is_filled])
        slots = np.full(values.shape, NO_TWIN)
        slots[is_filled] = entries
        return Variants(table, slots, pattern)


def build_attribute(schema: Schema, name: str, spec: TwinSpec, rows: Rows | None = None) -> Attribute:
    """The attribute that `[twins.NAME]` describes. `rows` are the real ones, if there are any."""
    position = schema.index(name, "protected")
    column = schema.columns[position]
    if spec.within:
        values, definition = _window_offsets(column, spec.within)
    else:
        values, definition = _compared_values(column, spec.values)
    if column.dates is not None:
        definition["unit"] = "years"
    if spec.links:
        definition["links"] = {linked_name: _as_json(link_spec) for linked_name, link_spec in spec.links.items()}
    built = [_build_any_link(schema, rows, position, *named) for named in spec.links.items()]
    links = tuple(link for link in built if not isinstance(link, RowLink))
    row_links = tuple(link for link in built if isinstance(link, RowLink))
    attribute = Attribute(column, position, values, bool(spec.within), links, definition, row_links)
    for link in row_links:
        if {position, *attribute.linked_columns}.isdisjoint(link.sources):
            raise ConfigError(
                f"twins.{name}.links.{link.name}: the formula {link.spec!r} does not use {name!r}, so it would never "
                f"change. Write it in terms of {name!r}."
            )
    return attribute


def across_stretches(attribute: Attribute, stretches: Stretches | None) -> Attribute:
    """A number on a grid, with one more value in each stretch that the grid misses."""
    if stretches is None or attribute.definition["compare"] != "grid":
        return attribute
    column = attribute.column
    for link in attribute.links:
        if isinstance(link, Bins):
            stretches = stretches.cut_at(link.edges, column)
    held = attribute.values.astype(np.float32) if column.is_float32 else attribute.values
    missed = np.delete(stretches.examples(column), stretches.holding(held))
    codes = np.union1d(attribute.values, missed)
    definition = attribute.definition.copy()
    definition["values"] = [column.value_of(code) for code in codes]
    if not attribute.row_links:  # a formula carries the number to other columns, which have splits of their own
        definition["intervals"] = len(stretches.first)
    return replace(attribute, values=codes, definition=definition)


def _build_any_link(schema: Schema, rows: Rows | None, protected: int, name: str, spec: LinkSpec) -> Link | RowLink:
    section = f"twins.{schema.names[protected]}.links"
    place = f"{section}.{name}"
    if name not in schema.positions and (group := group_named(schema, rows, name)):
        return GroupLink(schema, protected, group, spec, place)
    position = schema.index(name, section)
    if isinstance(spec, str):
        return FormulaLink(schema, rows, protected, name, spec, place)
    if has_words(spec):
        return TextLink(schema, protected, name, spec, place)
    return build_link(schema.columns[protected], schema.columns[position], position, spec)


def _as_json(given: Value) -> Value:
    if isinstance(given, Mapping):
        return {str(plain(key)): _as_json(value) for key, value in given.items()}
    return [plain(each) for each in given] if np.ndim(given) > 0 else plain(given)


def _window_offsets(column: Column, within: float) -> tuple[Array, Definition]:
    if not column.numeric:
        raise ConfigError(f'twins.{column.name}.within needs a number. Declare the column with type = "integer".')
    reach = min(within, column.high - column.low)
    if column.kind == "real" and column.dates is None:
        # Rounding removes linspace's noise, such as 0.6000000000000001.
        offsets = np.linspace(-1, 1, WINDOW_POINTS).round(decimals=9) * reach
    elif 2 * reach < MAX_VALUES:
        offsets = np.arange(-int(reach), int(reach) + 1, dtype=float)
    else:
        offsets = np.trunc(np.linspace(-reach, reach, GRID_POINTS))
    if not offsets.any():
        raise ConfigError(f"twins.{column.name}.within = {within:g} reaches no other value of the column. Widen it.")
    return offsets, {"compare": "window", "within": plain(within), "offsets": offsets.tolist()}


def _listed_code(column: Column, value: Value) -> float:
    if value == BLANK and column.levels is not None and BLANK not in column.levels.dropna().tolist():
        missing_levels = np.flatnonzero(column.levels.isna())
        if len(missing_levels):
            return float(missing_levels[0])
    return column.code_of(value, f"twins.{column.name}.values")


def _compared_values(column: Column, listed: list[Value] | None) -> tuple[Array, Definition]:
    compare: Literal["every", "listed", "grid"]
    if listed is not None:
        compare = "listed"
        codes = np.unique([_listed_code(column, value) for value in listed])
    elif column.levels is not None:
        compare = "every"
        is_present = column.levels.notna().to_numpy()
        codes = np.flatnonzero(is_present[: int(column.high) + 1]).astype(float)
    elif column.dates is not None:
        compare = "every"
        codes = np.arange(np.floor(column.low), np.floor(column.high) + 1)
    elif column.holes >= HOLES_OF_CODES:
        compare = "every"
        codes = np.array(column.landmarks)
    elif column.kind == "integer" and column.high - column.low < MAX_VALUES:
        compare = "every"
        codes = np.arange(column.low, column.high + 1)
    else:
        compare = "grid"
        grid = np.linspace(column.low, column.high, GRID_POINTS).round(column.decimals)
        codes = np.unique(np.clip([column.low, *grid, column.high, *column.landmarks], column.low, column.high))
    values = [column.value_of(code) for code in codes]
    if len(values) >= 2:
        return codes, {"compare": compare, "values": values}
    if listed is not None:
        raise ConfigError(f"twins.{column.name}.values lists only {values[0]!r}. List at least two values to compare.")
    held = f"only the value {values[0]!r}" if values else "no values"
    raise DataError(
        f"Protected column {column.name!r} has {held}, so there is nothing to compare. "
        f"Use data with several, or list them as values under [twins.{column.name}]."
    )
