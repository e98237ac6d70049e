"""IPOG's two steps (in-parameter-order growth), compiled. A row holds a bin for each parameter, or FREE."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled

FREE = -1


class Paths(NamedTuple):
    """A diagram of the valid rows, in flat arrays. Nodes are numbered across the layers; the last is the end."""

    parameters: Array  # each layer's parameter, or -1
    first_node: Array  # by layer, and one more
    first_piece: Array  # by layer, and one more
    first_edge: Array  # by layer
    bins: Array  # by piece
    children: Array  # by edge: a node, or -1
    bound: Array  # by parameter: whether it has a layer


class Tuples(NamedTuple):
    """The tuples that a new parameter forms with each group of t - 1 earlier ones."""

    groups: Array
    strides: Array
    offsets: Array  # by group, and one more
    open: Array  # by the group's values, then the new parameter's bin: whether no row holds the tuple yet


@compiled
def extendable(row: Array, paths: Paths, alive: Array) -> bool:
    """Whether some valid row agrees with this one wherever it is not FREE."""
    alive[-1] = True
    for layer in range(len(paths.parameters) - 1, -1, -1):
        wanted = FREE if paths.parameters[layer] < 0 else row[paths.parameters[layer]]
        first = paths.first_piece[layer]
        width = paths.first_piece[layer + 1] - paths.first_piece[layer]
        for node in range(paths.first_node[layer], paths.first_node[layer + 1]):
            edges = paths.first_edge[layer] + (node - paths.first_node[layer]) * width
            alive[node] = False
            for piece in range(width):
                if wanted == FREE or paths.bins[first + piece] == wanted:
                    child = paths.children[edges + piece]
                    if child >= 0 and alive[child]:
                        alive[node] = True
                        break
    return bool(alive[0])


@compiled
def _locate(row: Array, tuples: Tuples, into: Array) -> int:
    """The row's line of `tuples.open` for each group in which it has no FREE value. Returns how many."""
    count = 0
    for group in range(len(tuples.groups)):
        line = tuples.offsets[group]
        for member in range(tuples.groups.shape[1]):
            value = row[tuples.groups[group, member]]
            if value == FREE:
                line = -1
                break
            line += value * tuples.strides[group, member]
        if line >= 0:
            into[count] = line
            count += 1
    return count


@compiled
def widen(rows: Array, new: int, tuples: Tuples, paths: Paths, turns: Array) -> None:
    """Gives each row the valid bin that covers most; among equals, the first from the row's turn on."""
    size = tuples.open.shape[1]
    lines = np.empty(len(tuples.groups), dtype=np.int64)
    gains = np.empty(size, dtype=np.int32)
    alive = np.empty(paths.first_node[-1] + 1, dtype=np.bool_)
    for at in range(len(rows)):
        row = rows[at]
        count = _locate(row, tuples, lines)
        gains[:] = 0
        for line in lines[:count]:
            for value in range(size):
                gains[value] += tuples.open[line, value]
        while True:
            best = turns[at]
            for step in range(size):
                if gains[(turns[at] + step) % size] > gains[best]:
                    best = (turns[at] + step) % size
            row[new] = best if gains[best] else FREE
            if row[new] == FREE or not paths.bound[new] or extendable(row, paths, alive):
                break
            gains[best] = 0
        for line in lines[: count if row[new] != FREE else 0]:
            tuples.open[line, row[new]] = 0


@compiled
def lengthen(rows: Array, count: int, new: int, value: int, tuples: Tuples, paths: Paths, sizes: Array) -> int:
    """Puts each feasible open tuple with this bin into the first row that has room for it. Returns the row count.

    `rows` has spare FREE rows beyond `count`, one for each open tuple.
    """
    lines = np.empty(len(tuples.groups), dtype=np.int64)
    alive = np.empty(paths.first_node[-1] + 1, dtype=np.bool_)
    members = np.full(tuples.groups.shape[1] + 1, new)
    wanted = np.full(len(members), value)
    before = np.empty(len(members), dtype=np.int64)
    roomy = np.empty(len(rows), dtype=np.int64)
    rooms = 0
    for at in range(count):
        if (rows[at, new] == FREE or rows[at, new] == value) and _has_room(rows[at], new):
            roomy[rooms] = at
            rooms += 1
    for group in range(len(tuples.groups)):
        bound = paths.bound[new]
        for member in range(len(members) - 1):
            members[member] = tuples.groups[group, member]
            bound |= paths.bound[members[member]]
        for line in range(tuples.offsets[group], tuples.offsets[group + 1]):
            if not tuples.open[line, value]:
                continue
            for member in range(len(members) - 1):
                place = (line - tuples.offsets[group]) // tuples.strides[group, member]
                wanted[member] = place % sizes[members[member]]
            if not _put(rows[count], members, wanted, before, bound, paths, alive):
                continue
            home = count
            for at in roomy[:rooms]:
                if _fits(rows, at, members, wanted) and _put(rows[at], members, wanted, before, bound, paths, alive):
                    home = at
                    break
            if home == count:
                roomy[rooms] = count
                rooms += _has_room(rows[count], new)
                count += 1
            else:
                for member in members:
                    rows[count, member] = FREE
            for covered in lines[: _locate(rows[home], tuples, lines)]:
                tuples.open[covered, value] = 0
    return count


@compiled
def _has_room(row: Array, last: int) -> bool:
    at = 0
    while at <= last and row[at] != FREE:
        at += 1
    return at <= last


@compiled
def _fits(rows: Array, at: int, members: Array, wanted: Array) -> bool:
    for member in range(len(members)):
        held = rows[at, members[member]]
        if held != FREE and held != wanted[member]:
            return False
    return True


@compiled
def _put(row: Array, members: Array, wanted: Array, before: Array, bound: bool, paths: Paths, alive: Array) -> bool:
    """Writes the tuple into the row, unless that would leave no valid way to fill the rest."""
    for member in range(len(members)):
        before[member] = row[members[member]]
        row[members[member]] = wanted[member]
    if not bound or extendable(row, paths, alive):
        return True
    for member in range(len(members)):
        row[members[member]] = before[member]
    return False
