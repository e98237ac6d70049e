"""A set of constraints: checked once for contradictions, then tested on rows and used to mend them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.domain.constraints.diagram import DEAD_END, Diagram, Entangled, build_diagram
from evenhand.domain.constraints.formula import And, Formula, columns_of, holds
from evenhand.domain.constraints.parser import parse
from evenhand.domain.schema import Schema
from evenhand.errors import ConfigError
from evenhand.numerics.arrays import Array, Rows

_ATTEMPTS = 6
_GENTLE_ATTEMPTS = 3  # the first attempts keep as many of a row's values as they can
_GENTLE_CHANGE_ODDS = 0.05  # of changing a value against keeping it, in those attempts
_REDRAWS_PER_ATTEMPT = 33  # where there is no diagram
_SHOWN_CHARACTERS = 200


@dataclass(frozen=True, eq=False)
class Constraints:
    """The user's constraints, as they were written and as formulas. Call it on rows to test them."""

    texts: list[str]
    formulas: tuple[Formula, ...]
    schema: Schema
    diagram: Diagram | None  # None if the constraints are too entangled to have one

    def __call__(self, rows: Rows) -> Array:
        """Which rows satisfy every constraint, shape (rows,)."""
        return holds(And(self.formulas), rows)

    def broken(self, rows: Rows) -> Array:
        """Which constraints each row breaks, shape (constraints, rows)."""
        broken = np.empty((len(self.formulas), len(rows)), dtype=bool)
        for number, formula in enumerate(self.formulas):
            broken[number] = ~holds(formula, rows)
        return broken

    def repair(self, rows: Rows, rng: np.random.Generator, columns: Array | Sequence[int]) -> Rows:
        """A copy with invalid rows mended by changing only `columns`. A row that they cannot mend stays as it is."""
        rows = rows.copy()
        is_movable = np.isin(np.arange(len(self.schema)), columns)
        invalid = np.flatnonzero(~self(rows))
        for attempt in range(_ATTEMPTS):
            if not len(invalid):
                break
            if self.diagram is None:
                mended = self._mend_by_chance(rows[invalid], is_movable, rng)
            else:
                gently = attempt < _GENTLE_ATTEMPTS
                is_mendable, mended = _mend_by_diagram(self.diagram, rows[invalid], is_movable, rng, gently=gently)
                invalid = invalid[is_mendable]
            is_valid = self(mended)
            rows[invalid[is_valid]] = mended[is_valid]
            invalid = invalid[~is_valid]
        return rows

    def _mend_by_chance(self, rows: Rows, is_movable: Array, rng: np.random.Generator) -> Rows:
        """Again and again, draws a new value for one column of each constraint that a row breaks. Works in place."""
        movable_columns = []
        for formula in self.formulas:
            movable_columns.append(np.array([column for column in sorted(columns_of(formula)) if is_movable[column]]))
        for _ in range(_REDRAWS_PER_ATTEMPT):
            for formula, candidates in zip(self.formulas, movable_columns, strict=True):
                if not len(candidates):
                    continue
                breaking = np.flatnonzero(~holds(formula, rows))
                if len(breaking):
                    columns = rng.choice(candidates, len(breaking))
                    rows[breaking, columns] = self.schema.draw(columns, rng)
        return rows


def _mend_by_diagram(
    diagram: Diagram, rows: Rows, is_movable: Array, rng: np.random.Generator, *, gently: bool
) -> tuple[Array, Rows]:
    """Which rows have a valid path that changes only movable columns, shape (rows,), and those rows moved onto one."""
    own_pieces = {column: pieces.of(rows[:, column]) for column, pieces in diagram.pieces.items()}
    change_odds = _GENTLE_CHANGE_ODDS if gently else 1

    def weigh(column: int, part: slice) -> Array:
        pieces = diagram.pieces[column]
        weight_of_staying = own_pieces[column][part, None] == np.arange(len(pieces))
        weight_of_moving = is_movable[column] * change_odds * pieces.shares
        return np.asarray(weight_of_staying + weight_of_moving)

    chosen = diagram.choose(len(rows), weigh, rng)
    to_draw = np.broadcast_to(is_movable[list(diagram.pieces)], chosen.shape)
    if gently:
        changes_piece = chosen != np.column_stack(list(own_pieces.values()))
        to_draw = to_draw & changes_piece
    is_mendable = chosen[:, 0] != DEAD_END
    return is_mendable, diagram.fill(rows[is_mendable], chosen[is_mendable], to_draw[is_mendable], rng)


def parse_constraints(texts: list[str], schema: Schema) -> Constraints:
    """The constraints that the texts state. Raises `ConfigError` if one is malformed, or if no row satisfies all."""
    formulas = tuple(parse(text, schema, f"Constraint {shown(text)}") for text in texts)
    try:
        diagram = build_diagram(schema, formulas)
    except Entangled:
        return Constraints(list(texts), formulas, schema, None)
    if not diagram.satisfiable:
        raise ConfigError(contradiction(schema, texts, formulas))
    return Constraints(list(texts), formulas, schema, diagram)


def contradiction(
    schema: Schema, texts: Sequence[str], formulas: Sequence[Formula], fixed: Sequence[Formula] = ()
) -> str:
    """The message for formulas that no row satisfies together with the `fixed` ones. It names only those at fault."""
    at_fault = _conflicting(schema, formulas, fixed)
    named = " and ".join(shown(texts[number]) for number in at_fault)
    positions = columns_of(*(formulas[number] for number in at_fault))
    columns = [schema.columns[position] for position in sorted(positions)]
    bounds = [f"{column.name} runs from {column.low:g} to {column.high:g}" for column in columns if column.numeric]
    no_row = "no row of the domain"
    if bounds:
        no_row += f" ({', '.join(bounds)})"
    if len(at_fault) == 1:
        return f"Constraint {named} is a contradiction: {no_row} satisfies it. Correct it, or widen [columns]."
    return f"The constraints {named} contradict each other: {no_row} satisfies them all. Correct or drop one."


def _conflicting(schema: Schema, formulas: Sequence[Formula], fixed: Sequence[Formula]) -> list[int]:
    """The numbers of the formulas at fault. Each formula in turn is left out if the rest still conflict without it."""
    kept = list(range(len(formulas)))
    for candidate in range(len(formulas)):
        rest = [number for number in kept if number != candidate]
        try:
            diagram = build_diagram(schema, [*fixed, *(formulas[number] for number in rest)])
        except Entangled:
            continue
        if not diagram.satisfiable:
            kept = rest
    return kept


def shown(text: str) -> str:
    """A constraint as a message quotes it."""
    if len(text) > _SHOWN_CHARACTERS:
        text = text[:_SHOWN_CHARACTERS] + "..."
    return repr(text)
