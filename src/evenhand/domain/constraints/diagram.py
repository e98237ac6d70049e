"""All valid rows as a decision diagram.

The diagram has a layer for each column that a constraint names. A path through it picks one piece of each column, and
the paths that reach the end are exactly the valid combinations. So drawing a valid row needs no trial and error, and
the constraints contradict each other exactly if no path reaches the end.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.domain.constraints.formula import And, Formula, columns_of, holds
from evenhand.domain.constraints.pieces import Pieces, cut
from evenhand.domain.constraints.residue import Joined, Residue, given, joined, residue_of
from evenhand.domain.schema import Schema
from evenhand.errors import ConfigError
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import choose

DEAD_END = -1

_MAX_EDGES = 300_000
_EDGES_PER_CHUNK = 2_000_000  # rows times edges that are weighed at once, which bounds the memory
_DRAWS = 8
_TINY = 1e-300  # guards a division by zero


class Entangled(ConfigError):
    """The constraints tie too many columns together for a diagram."""


@dataclass(frozen=True, eq=False)
class Diagram:
    """The layers, each of shape (nodes, pieces). Every path starts at node 0 of the first one.

    `layers[i][node, piece]` is the node of the next layer that the piece leads to, or -1 if it breaks a constraint.
    """

    formula: Formula
    pieces: dict[int, Pieces]  # by column, in the order of the layers
    layers: list[Array]
    satisfiable: bool

    def choose(self, count: int, weigh: Callable[[int, slice], Array], rng: np.random.Generator) -> Array:
        """A valid path for each of `count` rows, as its piece in each layer: shape (count, layers).

        `weigh(column, part)` gives the weight of each piece for a slice of the rows, shape (rows, pieces). A path is
        drawn in proportion to the product of its weights. A row whose valid paths all weigh nothing gets -1 throughout.
        """
        chosen = np.empty((count, len(self.layers)), dtype=np.intp)
        if not self.layers:
            return chosen
        edges = sum(layer.size for layer in self.layers)
        chunk_rows = max(1, _EDGES_PER_CHUNK // (1 + edges))
        for start in range(0, count, chunk_rows):
            part = slice(start, start + chunk_rows)
            weights = [weigh(column, part) for column in self.pieces]
            chosen[part] = self._draw_paths(weights, rng)
        return chosen

    def _draw_paths(self, weights: list[Array], rng: np.random.Generator) -> Array:
        onward = self._onward_weights(weights)
        nodes = np.zeros(len(weights[0]), dtype=np.intp)
        path = []
        for layer, weight, after in zip(self.layers, weights, onward[1:], strict=True):
            weight_after_piece = np.take_along_axis(after, layer[nodes], axis=1)
            picks = choose(weight_after_piece * weight, rng)
            path.append(picks)
            nodes = layer[nodes, picks]
        has_path = onward[0][:, 0] > 0
        return np.where(has_path[:, None], np.column_stack(path), DEAD_END)

    def _onward_weights(self, weights: list[Array]) -> list[Array]:
        """For each layer, and for the end, the weight of all paths from each node to the end: (rows, nodes + 1).

        The extra last entry is zero. A dead end is -1, so it selects that entry.
        """
        count = len(weights[0])
        onward: list[Array] = [np.tile([1.0, 0.0], (count, 1))]
        for layer, weight in zip(self.layers[::-1], weights[::-1], strict=True):
            after_edge = onward[-1][:, layer]  # (rows, nodes, pieces)
            by_node = np.einsum("rnp,rp->rn", after_edge, weight)
            by_node = np.column_stack([by_node, np.zeros(count)])
            # Only ratios matter. Rescaling keeps a product over many layers from shrinking to zero.
            largest = by_node.max(axis=1, keepdims=True)
            onward.append(by_node / np.maximum(largest, _TINY))
        return onward[::-1]

    def fill(self, rows: Rows, chosen: Array, wanted: Array, rng: np.random.Generator) -> Rows:
        """A copy of the rows, with each `wanted` value drawn from its `chosen` piece. Both are (rows, layers).

        Only the starts of the pieces are sure to be valid: under `a < b`, values drawn from overlapping pieces can
        fall in the wrong order. Such a row is drawn again, and after several failures it gets the starts.
        """
        rows = rows.copy()
        unfinished = np.arange(len(rows))
        for attempt in range(_DRAWS + 1):
            for layer, (column, pieces) in enumerate(self.pieces.items()):
                to_fill = unfinished[wanted[unfinished, layer]]
                picks = chosen[to_fill, layer]
                rows[to_fill, column] = pieces.draw(picks, rng) if attempt < _DRAWS else pieces.starts[picks]
            unfinished = unfinished[~holds(self.formula, rows[unfinished])]
            if not len(unfinished):
                break
        return rows


def build_diagram(schema: Schema, formulas: Sequence[Formula], edges: Mapping[int, Array] | None = None) -> Diagram:
    """The diagram of the rows that satisfy every formula. `edges` are further cuts to make, by column."""
    scopes = [columns_of(formula) for formula in formulas]
    unordered = cut(schema, formulas, edges or {})
    order = _column_order(scopes)
    pieces = {column: unordered[column] for column in order}

    # A formula joins the diagram at the first layer that it names.
    joining: dict[int, list[Residue]] = defaultdict(list)
    for formula, scope in zip(formulas, scopes, strict=True):
        if scope:
            joining[min(scope, key=order.index)].append(residue_of(formula, pieces))

    # A node is what the constraints still demand of the later columns.
    nodes: list[Residue] = [True]
    layers = []
    edge_count = 0
    for column in order:
        piece_count = len(pieces[column])
        edge_count += len(nodes) * piece_count
        if edge_count > _MAX_EDGES:
            raise Entangled(
                f"The constraints around {schema.names[column]!r} tie too many columns together to be solved exactly. "
                "Drop some of the rules that compare columns with each other."
            )
        demands = [joined([node, *joining[column]], every=True) for node in nodes]
        layer, nodes = _build_layer(demands, column, piece_count)
        layers.append(layer)
        if not nodes:
            break
    return Diagram(And(tuple(formulas)), pieces, layers, satisfiable=bool(nodes))


def _build_layer(demands: list[Residue], column: int, piece_count: int) -> tuple[Array, list[Residue]]:
    """The layer for one column, and the nodes of the next. Edges that leave the same demand share a node."""
    layer = np.full((len(demands), piece_count), DEAD_END, dtype=np.int64)
    next_nodes: dict[Residue, int] = {}
    # Many nodes have parts in common, so what each piece leaves of a part is worked out once.
    left_by_piece: dict[Residue, list[Residue]] = {}
    for node, demand in enumerate(demands):
        parts = demand.parts if isinstance(demand, Joined) and demand.every else {demand}
        for part in parts - left_by_piece.keys():
            left_by_piece[part] = [given(part, column, piece) for piece in range(piece_count)]
        outcomes = [left_by_piece[part] for part in parts]
        for piece, parts_left in enumerate(zip(*outcomes, strict=True)):
            remaining = joined(parts_left, every=True)
            if remaining is not False:
                layer[node, piece] = next_nodes.setdefault(remaining, len(next_nodes))
    return layer, list(next_nodes)


def _column_order(scopes: list[set[int]]) -> list[int]:
    """The order of the layers. `scopes` holds the columns of each constraint.

    Each constraint that is begun but not finished multiplies a layer's nodes. So the next column is the one that
    does most to finish those. A tie goes to the column that most constraints name, and then to the earliest.
    """
    uses = Counter(column for scope in scopes for column in scope)
    unplaced = [set(scope) for scope in scopes]
    order = []
    while any(unplaced):
        progress: dict[int, float] = defaultdict(float)
        for remaining, scope in zip(unplaced, scopes, strict=True):
            is_begun = len(remaining) < len(scope)
            for column in remaining:
                progress[column] += 1 / len(remaining) if is_begun else 0
        best = max(progress, key=lambda column: (progress[column], uses[column], -column))
        order.append(best)
        for remaining in unplaced:
            remaining.discard(best)
    return order
