"""Cuts each column's domain into a few pieces, so that the solver can try one value for each piece.

Under `age < 21`, the ages 17 to 20 behave alike, and so do all ages from 21. Trying 17 and 21 is then as good as
trying every age.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evenhand.domain.column import Column
from evenhand.domain.constraints.formula import Among, And, Atom, Bound, Formula, Not, Or, Pair, atoms, columns_of
from evenhand.domain.schema import Schema
from evenhand.numerics.arrays import Array

_MAX_SINGLE_VALUES = 128  # an integer column with a smaller span can have a piece for each value
_GRID_POINTS = 9

_OPPOSITE = {"=": "!=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}


@dataclass(frozen=True, eq=False)
class Pieces:
    """A column's domain as consecutive ranges. Each runs from its start to just below the next start.

    A category has a piece for each level. If a number can be missing, that is a last piece, whose start is NaN.
    """

    column: Column
    starts: Array  # (pieces,), ascending

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def _ends(self) -> Array:
        """Where each piece stops, shape (pieces,). The last whole number's piece stops one above it."""
        last_end = self.column.high if self.column.kind == "real" else self.column.high + 1
        ends = np.append(self.starts[1:], np.nan)
        return np.where(np.isnan(ends), last_end, ends)

    @property
    def shares(self) -> Array:
        """About how much of the domain each piece is, shape (pieces,).

        No share is zero, because a constraint can require a piece that holds a single real value.
        """
        widths = np.nan_to_num(self._ends - self.starts, nan=0.0)
        least_width = 10.0**-self.column.decimals
        return np.asarray(np.maximum(widths, least_width) / max(widths.sum(), least_width))

    def of(self, values: Array) -> Array:
        """The piece that each value lies in. A value outside the domain gets the nearest piece."""
        return np.maximum(np.searchsorted(self.starts, values, side="right") - 1, 0)

    def cut_at(self, cuts: Array) -> Pieces:
        return pieces_at(self.column, np.append(self.starts, cuts))

    def draw(self, pieces: Array, rng: np.random.Generator) -> Array:
        """A random value from each of the given pieces, in the same shape."""
        starts = self.starts[pieces]
        ends = self._ends[pieces]
        values = starts + rng.random(len(pieces)) * (ends - starts)
        values = _as_stored(self.column, _round_down(values, self.column.decimals))
        stayed_inside = (values >= starts) & (values < ends)
        return np.where(stayed_inside, values, starts)


def pieces_at(column: Column, cuts: Sequence[float] | Array) -> Pieces:
    """The column's domain, with a new piece starting at each cut that lies inside it."""
    if not column.numeric:
        return Pieces(column, np.arange(column.high + 1, dtype=float))
    starts = np.ceil(cuts) if column.kind == "integer" else _as_stored(column, np.asarray(cuts, dtype=float))
    is_inside = (starts > column.low) & (starts <= column.high)
    starts = np.unique(np.append(starts[is_inside], column.low))
    if column.missing:
        starts = np.append(starts, np.nan)
    return Pieces(column, starts)


class _Ordering(NamedTuple):
    """A constraint may require that the column `lower` is at most the column `upper`, or strictly below it."""

    lower: int
    upper: int
    strict: bool


def cut(schema: Schema, formulas: Sequence[Formula], edges: Mapping[int, Array]) -> dict[int, Pieces]:
    """Pieces for each column that the formulas name, also cut at that column's `edges`.

    The pieces are fine enough that, if any row satisfies the formulas, so does a row made only of starts. To see why,
    take a valid row and lower each value as far as it stays valid. The value stops on, or one step above, one of
    these: its lower bound, an edge, a constant in a formula, or the value of a column that it is compared with. All
    of those are made starts.
    """
    pieces = _cut_at_constants(schema, formulas, edges)
    orderings = set(_orderings(And(tuple(formulas)), negated=False))
    group_of = _compared_groups(list(pieces), orderings)
    _cut_at_compared_columns(pieces, orderings, group_of)
    _cut_evenly(pieces, set(group_of.values()))
    return pieces


def _cut_at_constants(schema: Schema, formulas: Sequence[Formula], edges: Mapping[int, Array]) -> dict[int, Pieces]:
    cuts = {position: [schema.low[position], *edges.get(position, ())] for position in columns_of(*formulas)}
    for atom in atoms(formulas):
        constants = _constants(atom)
        for position in columns_of(atom):
            cuts[position] += constants
            cuts[position].extend(_next_above(schema.columns[position], np.array(constants, dtype=float)))
    return {position: pieces_at(schema.columns[position], values) for position, values in cuts.items()}


def _constants(atom: Atom) -> list[float]:
    """The numbers that a test compares its columns with."""
    if isinstance(atom, Among):
        return list(atom.values)
    if isinstance(atom, Bound):
        return [atom.value]
    left_scale, right_scale = atom.scales
    return [*(left_scale or ()), *(right_scale or ())]


def _orderings(formula: Formula, *, negated: bool) -> Iterator[_Ordering]:
    """Each ordering that the formula's comparisons of two numeric columns can require."""
    if isinstance(formula, Not):
        yield from _orderings(formula.part, negated=not negated)
    elif isinstance(formula, And | Or):
        for part in formula.parts:
            yield from _orderings(part, negated=negated)
    elif isinstance(formula, Pair) and formula.scales == (None, None):
        left, right = formula.columns
        operator = _OPPOSITE[formula.operator] if negated else formula.operator
        strict = operator in ("<", ">", "!=")
        if operator in ("<", "<=", "=", "!="):
            yield _Ordering(left, right, strict)
        if operator in (">", ">=", "=", "!="):
            yield _Ordering(right, left, strict)


def _compared_groups(positions: list[int], orderings: set[_Ordering]) -> dict[int, frozenset[int]]:
    """For each column, all columns that comparisons connect it with, itself included."""
    group_of = {position: frozenset([position]) for position in positions}
    for ordering in orderings:
        merged = group_of[ordering.lower] | group_of[ordering.upper]
        for position in merged:
            group_of[position] = merged
    return group_of


def _cut_at_compared_columns(
    pieces: dict[int, Pieces], orderings: set[_Ordering], group_of: dict[int, frozenset[int]]
) -> None:
    """Under `a < b`, gives b a start just above each start of a, since that is the least that b can then be.

    Under `a < b < c`, those new starts must reach c in turn. A chain through n columns needs n - 1 rounds.
    """
    largest_group = max((len(group) for group in group_of.values()), default=0)
    for round_number in range(1, largest_group):
        starts_before = {position: own.starts for position, own in pieces.items()}
        for lower, upper, strict in orderings:
            if round_number >= len(group_of[lower]):
                continue
            cuts = starts_before[lower]
            if strict:
                cuts = _next_above(pieces[upper].column, cuts)
            pieces[upper] = pieces[upper].cut_at(cuts)


def _cut_evenly(pieces: dict[int, Pieces], groups: set[frozenset[int]]) -> None:
    """Cuts compared columns on a shared grid. Nothing more becomes possible, but drawn values spread over the range."""
    for group in groups:
        if len(group) < 2:
            continue
        # A piece for each value is affordable for two columns, but would make the diagram of a longer chain too large.
        fine = len(group) == 2
        grid = np.concatenate([_grid(pieces[position].column, fine=fine) for position in group])
        for position in group:
            pieces[position] = pieces[position].cut_at(grid)


def _grid(column: Column, *, fine: bool) -> Array:
    if fine and column.kind == "integer" and column.high - column.low < _MAX_SINGLE_VALUES:
        return np.arange(column.low, column.high + 1)
    return np.linspace(column.low, column.high, _GRID_POINTS).round(column.decimals)


def _round_down(values: Array, decimals: int) -> Array:
    nearest = values.round(decimals)
    one_step_lower = (nearest - 10.0**-decimals).round(decimals)
    return np.where(nearest > values, one_step_lower, nearest)


def _next_above(column: Column, values: Array) -> Array:
    """For each value in the domain but its top, the next higher value that a generated row can hold."""
    values = values[(values >= column.low) & (values < column.high)]
    nearest = values.round(column.decimals)
    was_rounded_up = _as_stored(column, nearest) > values
    above = np.where(was_rounded_up, nearest, nearest + 10.0**-column.decimals)
    above = _as_stored(column, above.round(column.decimals))
    # For a large value, one decimal step can be too small for its float type to show.
    next_float = np.nextafter(values.astype(np.float32 if column.is_float32 else float), np.inf)
    return np.asarray(np.clip(above, next_float, column.high))


def _as_stored(column: Column, values: Array) -> Array:
    """The values at the precision of the column's dtype."""
    return values.astype(np.float32).astype(float) if column.is_float32 else values
