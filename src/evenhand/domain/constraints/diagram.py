"""All valid rows as a decision diagram. Chains of rules need no search: a path exists, or it does not."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.domain.constraints.formula import And, Formula, columns_of, holds
from evenhand.domain.constraints.pieces import Pieces, cut
from evenhand.domain.constraints.residue import Joined, Residue, given, joined, lowered
from evenhand.domain.schema import Schema
from evenhand.errors import ConfigError
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import choose

_MAX_EDGES = 300_000
_CHUNK_EDGES = 2_000_000
_REDRAWS = 8


class Entangled(ConfigError):
    """The rules tie too many columns together for a diagram."""


@dataclass(frozen=True, eq=False)
class Diagram:
    """One layer for each column that a rule names. `layers[i][node, piece]` is a node of the next layer, or -1."""

    formula: Formula
    pieces: dict[int, Pieces]  # by column, in the order of the layers
    layers: list[Array]
    satisfiable: bool

    def choose(self, count: int, weigh: Callable[[int, slice], Array], rng: np.random.Generator) -> Array:
        """For each row, a valid piece of every layer, with odds by the product of the weights; -1 if there is none.

        `weigh(column, part)` gives the weights of some rows, as rows by pieces.
        """
        chosen = np.empty((count, len(self.layers)), dtype=np.intp)
        size = max(1, _CHUNK_EDGES // (1 + sum(layer.size for layer in self.layers)))
        for start in range(0, count if self.layers else 0, size):
            part = slice(start, start + size)
            chosen[part] = self._walk([weigh(column, part) for column in self.pieces], rng)
        return chosen

    def _walk(self, weights: list[Array], rng: np.random.Generator) -> Array:
        count = len(weights[0])
        # The weight of all ways on from each node. The last entry is zero, for the edges that lead to -1.
        masses = [np.tile([1.0, 0.0], (count, 1))]
        for layer, weight in zip(self.layers[::-1], weights[::-1], strict=True):
            mass = np.column_stack([np.einsum("rnp,rp->rn", masses[-1][:, layer], weight), np.zeros(count)])
            masses.append(mass / np.maximum(mass.max(axis=1, keepdims=True), 1e-300))
        possible = masses.pop()[:, 0] > 0
        nodes = np.zeros(count, dtype=np.intp)
        picks = []
        for layer, weight in zip(self.layers, weights, strict=True):
            picks.append(choose(np.take_along_axis(masses.pop(), layer[nodes], axis=1) * weight, rng))
            nodes = layer[nodes, picks[-1]]
        return np.where(possible[:, None], np.column_stack(picks), -1)

    def fill(self, rows: Rows, chosen: Array, wanted: Array, rng: np.random.Generator) -> Rows:
        """The rows with the `wanted` values (rows by layers) drawn from their chosen pieces."""
        rows, open_rows = rows.copy(), np.arange(len(rows))
        # Two compared columns in overlapping pieces can fall in the wrong order. Their starts never do.
        for attempts_left in range(_REDRAWS, -1, -1):
            for layer, (column, pieces) in enumerate(self.pieces.items()):
                at = open_rows[wanted[open_rows, layer]]
                picks = chosen[at, layer]
                rows[at, column] = pieces.draw(picks, rng) if attempts_left else pieces.starts[picks]
            if not len(open_rows := open_rows[~holds(self.formula, rows[open_rows])]):
                break
        return rows


def build_diagram(schema: Schema, formulas: Sequence[Formula], edges: Mapping[int, Array] | None = None) -> Diagram:
    scopes = [columns_of(formula) for formula in formulas]
    found = cut(schema, formulas, edges or {})
    pieces = {column: found[column] for column in _order(scopes)}
    waiting = [(scope, lowered(formula, pieces)) for scope, formula in zip(scopes, formulas, strict=True)]
    # A node is what the rules still demand of the later columns. Paths that leave the same demand share a node.
    nodes: dict[Residue, int] = {True: 0}
    layers = []
    size = 0
    for column, own in pieces.items():
        size += len(nodes) * len(own)
        if size > _MAX_EDGES:
            raise Entangled(
                f"The constraints around {schema.names[column]!r} tie too many columns together to be solved exactly. "
                "Drop some of the rules that compare columns with each other."
            )
        arriving = [residue for scope, residue in waiting if column in scope]
        waiting = [entry for entry in waiting if column not in entry[0]]
        layer, nodes = _expand([joined(True, [node, *arriving]) for node in nodes], column, len(own))
        layers.append(layer)
        if not nodes:
            break
    return Diagram(And(tuple(formulas)), pieces, layers, bool(nodes))


def _expand(demands: list[Residue], column: int, width: int) -> tuple[Array, dict[Residue, int]]:
    layer = np.full((len(demands), width), -1, dtype=np.int64)
    following: dict[Residue, int] = {}
    outcomes: dict[Residue, list[Residue]] = {}
    for node, demand in enumerate(demands):
        parts = demand.parts if isinstance(demand, Joined) and demand.every else {demand}
        for part in parts - outcomes.keys():
            outcomes[part] = [given(part, column, piece) for piece in range(width)]
        for piece, left in enumerate(zip(*(outcomes[part] for part in parts), strict=True)):
            if (rest := joined(True, left)) is not False:
                layer[node, piece] = following.setdefault(rest, len(following))
    return layer, following


def _order(scopes: list[set[int]]) -> list[int]:
    """Columns that share rules stay close together, so that few rules are half decided at any layer."""
    left = [set(scope) for scope in scopes]
    order = []
    uses = Counter(column for scope in scopes for column in scope)
    while any(left):
        pull: dict[int, float] = {}
        for rest, scope in zip(left, scopes, strict=True):
            for column in rest:
                pull[column] = pull.get(column, 0) + (len(rest) < len(scope)) / len(rest)
        order.append(max(pull, key=lambda column: (pull[column], uses[column], -column)))
        for rest in left:
            rest.discard(order[-1])
    return order
