"""A parsed constraint: a tree of tests on encoded rows. A column is given by its position, and a value by its code."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from evenhand.numerics.arrays import Array, Rows

COMPARISONS = {"=": np.equal, "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}

Scale: TypeAlias = tuple[float, ...]
"""For each code of a category, the number that it is compared as. NaN makes every comparison false."""


@dataclass(frozen=True)
class Among:
    """The column holds one of the values. NaN stands for a missing number."""

    column: int
    values: tuple[float, ...]

    def test(self, held: Array) -> Array:
        # `==` is much faster than `isin`, and most constraints name one value.
        found: Array = held == self.values[0] if len(self.values) == 1 else np.isin(held, self.values)
        if np.isnan(self.values).any():
            found = found | np.isnan(held)
        return found


@dataclass(frozen=True)
class Bound:
    """A numeric column compared with a number, as in `age < 21`."""

    column: int
    operator: str
    value: float

    def test(self, held: Array) -> Array:
        return np.asarray(COMPARISONS[self.operator](held, self.value))


@dataclass(frozen=True)
class Pair:
    """Two columns compared, as in `years_employed < age`. A numeric column has no scale."""

    columns: tuple[int, int]
    operator: str
    scales: tuple[Scale | None, Scale | None]

    def test(self, left: Array, right: Array) -> Array:
        left_scale, right_scale = self.scales
        return np.asarray(COMPARISONS[self.operator](_on_scale(left, left_scale), _on_scale(right, right_scale)))


def _on_scale(codes: Array, scale: Scale | None) -> Array:
    if scale is None:
        return codes
    # A level that was added after the constraint was parsed is not on the scale, and gets this final NaN.
    numbers = np.append(scale, np.nan)
    return np.asarray(numbers[np.minimum(codes, len(scale)).astype(np.intp)])


@dataclass(frozen=True)
class Not:
    """The part does not hold."""

    part: Formula


@dataclass(frozen=True)
class And:
    """Every part holds."""

    parts: tuple[Formula, ...]


@dataclass(frozen=True)
class Or:
    """At least one part holds."""

    parts: tuple[Formula, ...]


Atom: TypeAlias = Among | Bound | Pair
Formula: TypeAlias = Atom | Not | And | Or


def implies(premise: Formula, conclusion: Formula) -> Formula:
    return Or((Not(premise), conclusion))


def holds(formula: Formula, rows: Rows) -> Array:
    """Which rows satisfy the formula, shape (rows,)."""
    if isinstance(formula, Not):
        return ~holds(formula.part, rows)
    if isinstance(formula, And):
        all_hold = np.ones(len(rows), dtype=bool)
        for part in formula.parts:
            all_hold &= holds(part, rows)
        return all_hold
    if isinstance(formula, Or):
        any_holds = np.zeros(len(rows), dtype=bool)
        for part in formula.parts:
            any_holds |= holds(part, rows)
        return any_holds
    if isinstance(formula, Pair):
        left, right = formula.columns
        return formula.test(rows[:, left], rows[:, right])
    return formula.test(rows[:, formula.column])


def atoms(formulas: Iterable[Formula]) -> Iterator[Atom]:
    """The tests at the leaves of the formulas."""
    for formula in formulas:
        if isinstance(formula, Not):
            yield from atoms([formula.part])
        elif isinstance(formula, And | Or):
            yield from atoms(formula.parts)
        else:
            yield formula


def columns_of(*formulas: Formula) -> set[int]:
    """The columns that the formulas name."""
    columns: set[int] = set()
    for atom in atoms(formulas):
        if isinstance(atom, Pair):
            columns.update(atom.columns)
        else:
            columns.add(atom.column)
    return columns
