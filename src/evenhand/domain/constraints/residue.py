"""What the constraints still demand once some columns are chosen. That remainder is called a residue.

Take `sex = Female => role != Husband`. Choosing Male leaves True, and choosing Female leaves `role != Husband`.
Residues are kept in a simplified form, so that equal demands usually compare equal and can share a node of the diagram.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from evenhand.domain.constraints.formula import And, Formula, Not, Or, Pair
from evenhand.domain.constraints.pieces import Pieces
from evenhand.numerics.arrays import Array


class Within(NamedTuple):
    """The column must lie in one of some pieces."""

    column: int
    mask: int  # bit n is set if piece n is allowed


class Depends(NamedTuple):
    """What is demanded of a later column depends on this column's piece."""

    column: int
    outcomes: tuple[Residue, ...]  # by piece


class Joined(NamedTuple):
    """Every part must hold, or else at least one."""

    every: bool
    parts: frozenset[Residue]


Residue: TypeAlias = bool | Within | Depends | Joined


def residue_of(formula: Formula, pieces: Mapping[int, Pieces], *, negated: bool = False) -> Residue:
    """The formula before any column is chosen. `pieces` lists the columns in the order in which they will be."""
    if isinstance(formula, Not):
        return residue_of(formula.part, pieces, negated=not negated)
    if isinstance(formula, And | Or):
        # Negating the parts turns "and" into "or", and the reverse.
        every = isinstance(formula, Or if negated else And)
        return joined((residue_of(part, pieces, negated=negated) for part in formula.parts), every=every)
    if isinstance(formula, Pair):
        return _residue_of_pair(formula, pieces, negated=negated)
    passes = formula.test(pieces[formula.column].starts)
    return _within(formula.column, ~passes if negated else passes)


def _residue_of_pair(pair: Pair, pieces: Mapping[int, Pieces], *, negated: bool) -> Residue:
    left, right = pair.columns
    passes = pair.test(pieces[left].starts[:, None], pieces[right].starts[None, :])  # (left pieces, right pieces)
    allowed = ~passes if negated else passes
    if left == right:
        return _within(left, allowed.diagonal())
    order = list(pieces)
    if order.index(left) < order.index(right):
        return Depends(left, tuple(_within(right, row) for row in allowed))
    return Depends(right, tuple(_within(left, row) for row in allowed.T))


def given(residue: Residue, column: int, piece: int) -> Residue:
    """What remains of the residue once the column lies in this piece."""
    if isinstance(residue, Joined):
        return joined((given(part, column, piece) for part in residue.parts), every=residue.every)
    if isinstance(residue, bool) or residue.column != column:
        return residue
    if isinstance(residue, Within):
        return bool((residue.mask >> piece) & 1)
    return residue.outcomes[piece]


def joined(parts: Iterable[Residue], *, every: bool) -> Residue:
    """The demand that every part holds, or that at least one does, in simplified form."""
    kept: set[Residue] = set()
    mask_by_column: dict[int, int] = {}
    for outer in parts:
        # "a and (b and c)" is flattened to "a and b and c", and likewise for "or".
        flattened = outer.parts if isinstance(outer, Joined) and outer.every == every else (outer,)
        for part in flattened:
            if isinstance(part, Within):
                mask = mask_by_column.get(part.column, part.mask)
                mask_by_column[part.column] = mask & part.mask if every else mask | part.mask
            elif not isinstance(part, bool):
                kept.add(part)
            elif part != every:
                # False decides an "and", and True decides an "or". The other constant changes nothing.
                return part
    if 0 in mask_by_column.values():
        return False  # a column has no piece left
    kept.update(Within(column, mask) for column, mask in mask_by_column.items())
    if not kept:
        return every
    if len(kept) == 1:
        return kept.pop()
    return Joined(every, frozenset(kept))


def _within(column: int, allowed: Array) -> Residue:
    """The demand that the column lies in an allowed piece. `allowed` has the shape (pieces,)."""
    if allowed.all():
        return True
    if not allowed.any():
        return False
    packed = np.packbits(allowed, bitorder="little").tobytes()
    return Within(column, int.from_bytes(packed, "little"))
