"""The coverage checker. It starts from the concrete rows, and shares no code with the covering array's builder."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from evenhand.domain.constraints.diagram import Diagram
from evenhand.domain.constraints.formula import holds
from evenhand.numerics.arrays import Array, Rows
from evenhand.strategies.tway.parameters import Parameter


class Coverage(NamedTuple):
    """Counts of tuples, and of the rows that break a constraint. A tuple is feasible if a valid row can hold it."""

    covered: int
    feasible: int
    infeasible: int
    invalid_rows: int

    @property
    def share(self) -> float:
        return self.covered / self.feasible


def check_coverage(
    rows: Rows,
    parameters: Sequence[Parameter],
    strength: int,
    diagram: Diagram,
    pause: Callable[[], None] = lambda: None,
) -> Coverage:
    """Counts the tuples in the valid rows. An absent tuple is excused only if the diagram has no row with it."""
    valid = holds(diagram.formula, rows)
    bins = {parameter: parameter.bins_of(rows[valid, parameter.position]) for parameter in parameters}

    @cache
    def allowed_among(constrained: tuple[Parameter, ...]) -> Array:
        return _allowed_tuples(constrained, diagram)

    covered = 0
    feasible = 0
    total = 0
    for group in itertools.combinations(parameters, min(strength, len(parameters))):
        pause()
        seen = np.zeros([parameter.size for parameter in group], dtype=bool)
        seen[tuple(bins[parameter] for parameter in group)] = True
        possible = seen
        if not seen.all():
            # A parameter that no constraint names can take any bin, so its axis has length 1 and is broadcast.
            constrained = tuple(parameter for parameter in group if parameter.position in diagram.pieces)
            shape = [parameter.size if parameter in constrained else 1 for parameter in group]
            possible = seen | allowed_among(constrained).reshape(shape)
        covered += int(seen.sum())
        feasible += int(possible.sum())
        total += seen.size
    return Coverage(covered, feasible, infeasible=total - feasible, invalid_rows=int((~valid).sum()))


def count_feasible_bins(parameters: Sequence[Parameter], diagram: Diagram) -> int:
    """How many bins, of all parameters together, some valid row can hold."""
    constrained = [parameter for parameter in parameters if parameter.position in diagram.pieces]
    ruled_out = sum(int((~_allowed_tuples((parameter,), diagram)).sum()) for parameter in constrained)
    return sum(parameter.size for parameter in parameters) - ruled_out


def _allowed_tuples(group: tuple[Parameter, ...], diagram: Diagram) -> Array:
    """Whether some path through the diagram holds each tuple, with one axis of bins for each parameter."""
    by_column = {parameter.position: parameter for parameter in group}
    next_node_counts = [len(layer) for layer in diagram.layers[1:]] + [1]
    passed: list[Parameter] = []
    reachable = np.ones((1, 1), dtype=bool)  # (tuples of the parameters passed, nodes of the current layer)
    for depth, (column, pieces) in enumerate(diagram.pieces.items()):
        layer = diagram.layers[depth]  # (nodes, pieces): the next node, or -1
        if column in by_column:
            parameter = by_column[column]
            passed.append(parameter)
            bin_count = parameter.size
            piece_bins = parameter.bins_of(pieces.starts)
        else:
            bin_count = 1
            piece_bins = np.zeros(len(pieces), dtype=np.intp)
        nodes, open_pieces = np.nonzero(layer >= 0)
        leads_to = np.zeros((len(layer), bin_count, next_node_counts[depth]), dtype=np.float32)
        leads_to[nodes, piece_bins[open_pieces], layer[nodes, open_pieces]] = 1
        path_counts = reachable @ leads_to.reshape(len(layer), -1)
        reachable = (path_counts > 0).reshape(-1, next_node_counts[depth])
    in_diagram_order = reachable.reshape([parameter.size for parameter in passed])
    return in_diagram_order.transpose([passed.index(parameter) for parameter in group])
