"""A set of rules: checked once, then tested on rows and used to mend them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.domain.constraints.diagram import Diagram, Entangled, build_diagram
from evenhand.domain.constraints.formula import And, Formula, columns_of, holds
from evenhand.domain.constraints.parser import parse
from evenhand.domain.schema import Schema
from evenhand.domain.twins import Twins
from evenhand.errors import ConfigError
from evenhand.numerics.arrays import Array, Rows

_CHANGE_ODDS = 0.05  # against keeping a value, so that a repair changes few
_REPAIRS = 6
_BLIND_REPAIRS = 200
_TRIAL_ROWS = 1000
_TRIAL_TWINS = 500_000
_FEW_TWINS = 0.05


@dataclass(frozen=True, eq=False)
class Constraints:
    texts: list[str]
    formulas: tuple[Formula, ...]
    schema: Schema
    diagram: Diagram | None  # None for rules too entangled to have one

    def __call__(self, rows: Rows) -> Array:
        """Which encoded rows satisfy every rule."""
        return holds(And(self.formulas), rows)

    def broken(self, rows: Rows) -> Array:
        """Which rules each row breaks (rules by rows)."""
        return ~np.array([holds(rule, rows) for rule in self.formulas], dtype=bool).reshape(len(self.texts), len(rows))

    def repair(self, rows: Rows, rng: np.random.Generator, columns: Array | Sequence[int]) -> Rows:
        """A copy with invalid rows mended by changing only `columns`. A row that they cannot mend stays as it is."""
        rows = rows.copy()
        movable = np.isin(np.arange(len(self.schema)), columns)
        at = np.flatnonzero(~self(rows))
        for attempt in range(_REPAIRS):
            if not len(at):
                break
            if self.diagram is None:
                mended = self._redrawn(rows[at], movable, rng)
            else:
                possible, mended = _solved(self.diagram, rows[at], movable, rng, keep=attempt < _REPAIRS // 2)
                at = at[possible]
            valid = self(mended)
            rows[at[valid]] = mended[valid]
            at = at[~valid]
        return rows

    def _redrawn(self, rows: Rows, movable: Array, rng: np.random.Generator) -> Rows:
        scopes = [np.array([at for at in sorted(columns_of(rule)) if movable[at]]) for rule in self.formulas]
        for _ in range(_BLIND_REPAIRS // _REPAIRS):
            for rule, scope in zip(self.formulas, scopes, strict=True):
                if len(scope) and len(at := np.flatnonzero(~holds(rule, rows))):
                    columns = rng.choice(scope, len(at))
                    rows[at, columns] = self.schema.draw(columns, rng)
        return rows


def _solved(
    diagram: Diagram, rows: Rows, movable: Array, rng: np.random.Generator, *, keep: bool
) -> tuple[Array, Rows]:
    own = {column: pieces.of(rows[:, column]) for column, pieces in diagram.pieces.items()}

    def weigh(column: int, part: slice) -> Array:
        pieces = diagram.pieces[column]
        same = own[column][part, None] == np.arange(len(pieces))
        return np.asarray(same + movable[column] * (_CHANGE_ODDS if keep else 1) * pieces.shares)

    chosen = diagram.choose(len(rows), weigh, rng)
    wanted = movable[list(own)] & ((chosen != np.column_stack(list(own.values()))) | (not keep))
    possible = chosen[:, 0] >= 0
    return possible, diagram.fill(rows[possible], chosen[possible], wanted[possible], rng)


def parse_constraints(texts: list[str], schema: Schema) -> Constraints:
    formulas = tuple(parse(text, schema, f"Constraint {_shown(text)}") for text in texts)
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
    """Names rules that no row satisfies together with the `fixed` ones, and of which none can be spared."""
    needed = list(range(len(texts)))
    for spared in needed.copy():
        rest = [at for at in needed if at != spared]
        try:
            needed = needed if build_diagram(schema, [*fixed, *(formulas[at] for at in rest)]).satisfiable else rest
        except Entangled:
            continue
    named = " and ".join(_shown(texts[at]) for at in needed)
    numbers = [schema.columns[at] for at in sorted(columns_of(*(formulas[at] for at in needed)))]
    bounds = ", ".join(f"{each.name} runs from {each.low:g} to {each.high:g}" for each in numbers if each.numeric)
    where = f"no row of the domain{f' ({bounds})' if bounds else ''}"
    if len(needed) == 1:
        return f"Constraint {named} is a contradiction: {where} satisfies it. Correct it, or widen [columns]."
    return f"The constraints {named} contradict each other: {where} satisfies them all. Correct or drop one."


def twin_warning(constraints: Constraints, twins: Twins, rng: np.random.Generator) -> str | None:
    """A sentence if the rules leave almost no valid row a valid twin in some attribute: that would look like a pass."""
    schema = constraints.schema
    rows = twins.randomised(schema.sample(max(50, min(_TRIAL_ROWS, _TRIAL_TWINS // twins.size)), rng), rng)
    for columns in (np.setdiff1d(np.arange(len(schema)), twins.protected), np.arange(len(schema))):
        rows = twins.conform(constraints.repair(rows, rng, columns))
    rows = rows[constraints(rows)]
    if not len(rows):
        return (
            "Almost no row satisfies both the constraints and the twins' values and links, so finding nothing would "
            "mean nothing. Check the constraints against [twins]."
        )
    grid, changes = twins.grid(rows)
    at, slots = np.nonzero(grid.index >= 0)
    broken = constraints.broken(grid.pick(at, slots))
    valid = ~broken.any(axis=0)
    for name, changed in zip(twins.names, changes[slots].T, strict=True):
        share = len(np.unique(at[valid & changed])) / len(rows)
        if share < _FEW_TWINS and broken[:, changed].any():
            counts = broken[:, changed].sum(axis=1)
            blamed = " and ".join(_shown(constraints.texts[rule]) for rule in np.argsort(-counts)[:3] if counts[rule])
            return (
                f"The constraints leave {f'only {share:.1%} of rows' if share else 'no row'} a valid twin with "
                f"another {name}, so finding nothing would mean nothing. Twins break {blamed}. If a column restates "
                f"{name}, declare it under [twins.{name}] links, so that it changes too."
            )
    return None


def _shown(text: str) -> str:
    return repr(text if len(text) <= 200 else text[:200] + "...")
