"""A parsed rule: a tree of tests on encoded rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from evenhand.numerics.arrays import Array, Rows

COMPARISONS = {"=": np.equal, "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


@dataclass(frozen=True)
class Among:
    """The column holds one of the encoded values. NaN stands for a missing number."""

    column: int
    values: tuple[float, ...]

    def test(self, held: Array) -> Array:
        found: Array = held == self.values[0] if len(self.values) == 1 else np.isin(held, self.values)
        return found | np.isnan(held) if np.isnan(self.values).any() else found


@dataclass(frozen=True)
class Bound:
    column: int
    operator: str
    value: float

    def test(self, held: Array) -> Array:
        return np.asarray(COMPARISONS[self.operator](held, self.value))


@dataclass(frozen=True)
class Pair:
    """Two columns compared. A category's scale gives the number that each of its codes is compared as."""

    columns: tuple[int, int]
    operator: str
    scales: tuple[tuple[float, ...] | None, tuple[float, ...] | None]

    def test(self, *held: Array) -> Array:
        left, right = (
            values if scale is None else np.append(scale, np.nan)[np.minimum(values, len(scale)).astype(np.intp)]
            for values, scale in zip(held, self.scales, strict=True)
        )
        return np.asarray(COMPARISONS[self.operator](left, right))


@dataclass(frozen=True)
class Not:
    part: Formula


@dataclass(frozen=True)
class And:
    parts: tuple[Formula, ...]


@dataclass(frozen=True)
class Or:
    parts: tuple[Formula, ...]


Atom: TypeAlias = Among | Bound | Pair
Formula: TypeAlias = Atom | Not | And | Or


def implies(premise: Formula, conclusion: Formula) -> Formula:
    return Or((Not(premise), conclusion))


def holds(formula: Formula, rows: Rows) -> Array:
    if isinstance(formula, Not):
        return ~holds(formula.part, rows)
    if isinstance(formula, And | Or):
        join = np.logical_and if isinstance(formula, And) else np.logical_or
        result = np.full(len(rows), isinstance(formula, And))
        for part in formula.parts:
            join(result, holds(part, rows), out=result)
        return result
    if isinstance(formula, Pair):
        return formula.test(*(rows[:, column] for column in formula.columns))
    return formula.test(rows[:, formula.column])


def atoms(formulas: Iterable[Formula]) -> Iterator[Atom]:
    for formula in formulas:
        if isinstance(formula, Not):
            yield from atoms([formula.part])
        elif isinstance(formula, And | Or):
            yield from atoms(formula.parts)
        else:
            yield formula


def columns_of(*formulas: Formula) -> set[int]:
    return {at for atom in atoms(formulas) for at in (atom.columns if isinstance(atom, Pair) else [atom.column])}
