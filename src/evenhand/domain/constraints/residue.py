"""What is left of the rules once some columns are chosen, in a form where equal leftovers compare equal."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from evenhand.domain.constraints.formula import And, Formula, Not, Or, Pair
from evenhand.domain.constraints.pieces import Pieces
from evenhand.numerics.arrays import Array


class Within(NamedTuple):
    column: int
    mask: int  # one bit for each allowed piece


class Depends(NamedTuple):
    column: int
    outcomes: tuple[Residue, ...]  # by piece


class Joined(NamedTuple):
    every: bool
    parts: frozenset[Residue]


Residue: TypeAlias = bool | Within | Depends | Joined


def lowered(formula: Formula, pieces: Mapping[int, Pieces], wanted: bool = True) -> Residue:
    """`pieces` lists the columns in the order in which they will be chosen."""
    if isinstance(formula, Not):
        return lowered(formula.part, pieces, not wanted)
    if isinstance(formula, And | Or):
        return joined(isinstance(formula, And) == wanted, (lowered(part, pieces, wanted) for part in formula.parts))
    if not isinstance(formula, Pair):
        return _within(formula.column, formula.test(pieces[formula.column].starts) == wanted)
    left, right = formula.columns
    truth = formula.test(pieces[left].starts[:, None], pieces[right].starts[None, :]) == wanted
    if left == right:
        return _within(left, truth.diagonal())
    if list(pieces).index(left) > list(pieces).index(right):
        left, right, truth = right, left, truth.T
    return Depends(left, tuple(_within(right, row) for row in truth))


def given(residue: Residue, column: int, piece: int) -> Residue:
    if isinstance(residue, Joined):
        return joined(residue.every, (given(part, column, piece) for part in residue.parts))
    if isinstance(residue, bool) or residue.column != column:
        return residue
    return bool(residue.mask >> piece & 1) if isinstance(residue, Within) else residue.outcomes[piece]


def joined(every: bool, parts: Iterable[Residue]) -> Residue:
    kept: set[Residue] = set()
    masks: dict[int, int] = {}
    for outer in parts:
        for part in outer.parts if isinstance(outer, Joined) and outer.every == every else (outer,):
            if isinstance(part, Within):
                before = masks.get(part.column, part.mask)
                masks[part.column] = before & part.mask if every else before | part.mask
            elif not isinstance(part, bool):
                kept.add(part)
            elif part != every:
                return part
    if 0 in masks.values():
        return False
    kept.update(Within(*entry) for entry in masks.items())
    return Joined(every, frozenset(kept)) if len(kept) > 1 else next(iter(kept), every)


def _within(column: int, truth: Array) -> Residue:
    if truth.all() or not truth.any():
        return bool(truth[0])
    return Within(column, int.from_bytes(np.packbits(truth, bitorder="little").tobytes(), "little"))
