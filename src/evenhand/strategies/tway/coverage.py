"""The coverage checker. It starts from the concrete rows, and shares no code with the covering array's builder."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from evenhand.domain.constraints.diagram import Diagram
from evenhand.domain.constraints.formula import holds
from evenhand.numerics.arrays import Array, Rows
from evenhand.strategies.tway.parameters import Parameter


class Coverage(NamedTuple):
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
    bins = {each: each.of(rows[valid, each.position]) for each in parameters}
    possible: dict[tuple[Parameter, ...], Array] = {}
    covered = feasible = total = 0
    for group in itertools.combinations(parameters, min(strength, len(parameters))):
        pause()
        shape = [each.size for each in group]
        seen = np.zeros(shape, dtype=bool)
        seen[tuple(bins[each] for each in group)] = True
        wanted = seen
        if not seen.all():
            ruled = tuple(each for each in group if each.position in diagram.pieces)
            if ruled not in possible:
                possible[ruled] = _possible(ruled, diagram)
            wanted = seen | possible[ruled].reshape([each.size if each in ruled else 1 for each in group])
        covered = covered + int(seen.sum())
        feasible = feasible + int(wanted.sum())
        total = total + seen.size
    return Coverage(covered, feasible, total - feasible, int((~valid).sum()))


def _possible(group: tuple[Parameter, ...], diagram: Diagram) -> Array:
    """Which tuples some path allows: the nodes that each tuple can reach, carried down the layers."""
    by_column = {each.position: each for each in group}
    reached = np.ones((1, 1), dtype=bool)
    passed = []
    widths = [*map(len, diagram.layers[1:]), 1]
    for (column, pieces), layer, width in zip(diagram.pieces.items(), diagram.layers, widths, strict=False):
        parameter = by_column.get(column)
        bins = np.zeros(len(pieces), dtype=np.intp) if parameter is None else parameter.of(pieces.starts)
        nodes, taken = np.nonzero(layer >= 0)
        leads = np.zeros((len(layer), 1 if parameter is None else parameter.size, width), dtype=np.float32)
        leads[nodes, bins[taken], layer[nodes, taken]] = 1
        reached = (reached @ leads.reshape(len(layer), -1) > 0).reshape(-1, width)
        passed += [parameter] if parameter else []
    return reached.reshape([each.size for each in passed]).transpose([passed.index(each) for each in group])
