"""Cuts each column's domain into finitely many pieces, so that the first value of each can stand for it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.domain.column import Column
from evenhand.domain.constraints.formula import Among, And, Formula, Not, Or, Pair, atoms, columns_of
from evenhand.domain.constraints.terms import is_single
from evenhand.domain.schema import Schema
from evenhand.numerics.arrays import Array

_EVERY_VALUE = 128
_GRID_POINTS = 9


@dataclass(frozen=True, eq=False)
class Pieces:
    """Each piece runs from its start to below the next one. A last start of NaN is the missing number."""

    column: Column
    starts: Array

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def _ends(self) -> Array:
        top = self.column.high + (self.column.kind != "real")
        ends = np.append(self.starts[1:], np.nan)
        return np.where(np.isnan(ends), top, ends)

    @property
    def shares(self) -> Array:
        """About how much of the domain each piece is. Never zero, since a single real value can be required."""
        widths = np.nan_to_num(self._ends - self.starts, nan=0.0)
        floor = 10.0**-self.column.decimals
        return np.asarray(np.maximum(widths, floor) / max(widths.sum(), floor))

    def of(self, values: Array) -> Array:
        return np.maximum(np.searchsorted(self.starts, values, "right") - 1, 0)

    def cut_at(self, cuts: Array) -> Pieces:
        return pieces_at(self.column, np.append(self.starts, cuts))

    def draw(self, pieces: Array, rng: np.random.Generator) -> Array:
        starts = self.starts[pieces]
        ends = self._ends[pieces]
        values = starts + rng.random(len(pieces)) * (ends - starts)
        values = _stored(self.column, _floor(values, self.column.decimals))
        return np.where((values >= starts) & (values < ends), values, starts)


def pieces_at(column: Column, cuts: Sequence[float] | Array) -> Pieces:
    if not column.numeric:
        return Pieces(column, np.arange(column.high + 1, dtype=float))
    starts = np.ceil(cuts) if column.kind == "integer" else _stored(column, np.asarray(cuts, dtype=float))
    starts = np.unique(np.append(starts[(starts > column.low) & (starts <= column.high)], column.low))
    return Pieces(column, np.append(starts, np.nan) if column.missing else starts)


def cut(schema: Schema, formulas: Sequence[Formula], edges: Mapping[int, Array]) -> dict[int, Pieces]:
    """Pieces for the columns that the formulas name, also cut at `edges`.

    If any row satisfies the formulas, one made of starts does: lower each value until a constant, an edge, a bound or
    a compared value stops it, and it lies on that or one step above. So each column hands its cuts on to those that
    it can hold up, as often as a chain of comparisons is long.
    """
    cuts = {at: [schema.low[at], *edges.get(at, ())] for at in columns_of(*formulas)}
    for atom in atoms(formulas):
        if isinstance(atom, Pair):
            constants = {at: [value for scale in atom.scales for value in scale or ()] for at in atom.columns}
        else:
            constants = {atom.column: list(atom.values) if isinstance(atom, Among) else [atom.value]}
        for at, values in constants.items():
            cuts[at] += [*values, *_above(schema.columns[at], np.array(values, dtype=float))]
    pieces = {at: pieces_at(schema.columns[at], values) for at, values in cuts.items()}
    supports = set(_supports(And(tuple(formulas)), wanted=True))
    groups = {at: frozenset([at]) for at in cuts}
    for lower, upper, _ in supports:
        merged = groups[lower] | groups[upper]
        groups |= dict.fromkeys(merged, merged)
    for step in range(1, max(map(len, groups.values()), default=0)):
        starts = {at: own.starts for at, own in pieces.items()}
        for lower, upper, strict in (each for each in supports if step < len(groups[each[0]])):
            handed = _above(schema.columns[upper], starts[lower]) if strict else starts[lower]
            pieces[upper] = pieces[upper].cut_at(handed)
    # Further cuts do not change what is possible; they spread the values that are drawn.
    for group in (group for group in set(groups.values()) if len(group) > 1):
        grid = np.concatenate([_grid(schema.columns[at], fine=len(group) == 2) for at in group])
        pieces |= {at: pieces[at].cut_at(grid) for at in group}
    return pieces


def _supports(formula: Formula, *, wanted: bool) -> Iterator[tuple[int, int, bool]]:
    """Each (lower, upper, strictly) that a comparison of two numeric columns can demand."""
    if isinstance(formula, Not):
        yield from _supports(formula.part, wanted=not wanted)
    elif isinstance(formula, And | Or):
        for part in formula.parts:
            yield from _supports(part, wanted=wanted)
    elif isinstance(formula, Pair) and formula.scales == (None, None):
        left, right = formula.columns
        strict = ("=" in formula.operator) != wanted
        if formula.operator == "=" or ("<" in formula.operator) == wanted:
            yield left, right, strict
        if formula.operator == "=" or (">" in formula.operator) == wanted:
            yield right, left, strict


def _grid(column: Column, *, fine: bool) -> Array:
    if fine and column.kind == "integer" and column.high - column.low < _EVERY_VALUE:
        return np.arange(column.low, column.high + 1)
    return np.linspace(column.low, column.high, _GRID_POINTS).round(column.decimals)


def _floor(values: Array, decimals: int) -> Array:
    nearest = values.round(decimals)
    return np.where(nearest > values, (nearest - 10.0**-decimals).round(decimals), nearest)


def _above(column: Column, values: Array) -> Array:
    """The next value that a generated row can hold."""
    values = values[(values >= column.low) & (values < column.high)]
    nearest = values.round(column.decimals)
    above = np.where(_stored(column, nearest) > values, nearest, nearest + 10.0**-column.decimals)
    closest = np.nextafter(values.astype(np.float32 if is_single(column) else float), np.inf)
    return np.asarray(np.clip(_stored(column, above.round(column.decimals)), closest, column.high))


def _stored(column: Column, values: Array) -> Array:
    return values.astype(np.float32).astype(float) if is_single(column) else values
