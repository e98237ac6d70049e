"""The two steps of IPOG (in-parameter-order growth), compiled. A row holds a bin for each parameter, or FREE.

Allocating in an inner loop is slow, so `widen` and `lengthen` make the scratch arrays and pass them down.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled

FREE = -1
NO_PARAMETER = -1


class Paths(NamedTuple):
    """A diagram of the valid rows, in flat arrays. A row is valid if it leads from the first node to the last.

    Each layer stands for a column. Each of its nodes has an edge for every piece of that column. Nodes, pieces and
    edges are numbered across the layers.
    """

    parameters: Array  # (layers,): each layer's parameter, or NO_PARAMETER
    first_node: Array  # (layers + 1,)
    first_piece: Array  # (layers + 1,)
    first_edge: Array  # (layers + 1,)
    bins: Array  # (pieces,): the bin that each piece lies in
    children: Array  # (edges,): the node that each edge leads to, or -1
    is_constrained: Array  # (parameters,): whether it has a layer


class Tuples(NamedTuple):
    """The tuples that a new parameter forms with each group of t - 1 earlier ones.

    A *line* is one group with a bin for each of its members. Its number is the group's first line, plus each
    member's bin times its stride.
    """

    groups: Array  # (groups, t - 1): the parameters in each
    strides: Array  # (groups, t - 1)
    first_lines: Array  # (groups + 1,)
    missing: Array  # (lines, bins of the new parameter): 1 until a row holds the tuple


@compiled
def widen(rows: Array, new: int, tuples: Tuples, paths: Paths, preferred_bins: Array) -> None:
    """Gives each row the valid bin of the new parameter that covers most missing tuples, or FREE if none covers any.

    `preferred_bins` (rows,) breaks the ties.
    """
    bin_count = tuples.missing.shape[1]
    lines = np.empty(len(tuples.groups), dtype=np.int64)
    gains = np.empty(bin_count, dtype=np.int32)
    reaches_end = np.empty(paths.first_node[-1] + 1, dtype=np.bool_)
    for number in range(len(rows)):
        row = rows[number]
        line_count = _find_lines(row, tuples, lines)
        gains[:] = 0
        for line in lines[:line_count]:
            for new_bin in range(bin_count):
                gains[new_bin] += tuples.missing[line, new_bin]

        while True:
            best = _best_bin(gains, preferred_bins[number])
            row[new] = best
            if best == FREE or not paths.is_constrained[new] or _can_be_completed(row, paths, reaches_end):
                break
            gains[best] = 0

        if best != FREE:
            for line in lines[:line_count]:
                tuples.missing[line, best] = 0


@compiled
def lengthen(rows: Array, used: int, new: int, new_bin: int, tuples: Tuples, paths: Paths, sizes: Array) -> int:
    """Puts each feasible missing tuple with this bin into the first row that has room for it, or else into a new row.

    Beyond the `used` rows, `rows` has a spare FREE one for each missing tuple. It returns how many are then used.
    """
    # The tuple in hand is `bins` in the parameters `members`. The new parameter is the last of them.
    group_size = tuples.groups.shape[1]
    members = np.full(group_size + 1, new)
    bins = np.full(group_size + 1, new_bin)
    old_bins = np.empty(group_size + 1, dtype=np.int64)
    lines = np.empty(len(tuples.groups), dtype=np.int64)
    reaches_end = np.empty(paths.first_node[-1] + 1, dtype=np.bool_)
    roomy = np.empty(len(rows), dtype=np.int64)
    roomy_count = _find_roomy_rows(rows[:used], new, new_bin, roomy)

    for group in range(len(tuples.groups)):
        constrained = paths.is_constrained[new]
        for member in range(group_size):
            members[member] = tuples.groups[group, member]
            constrained |= paths.is_constrained[members[member]]

        for line in range(tuples.first_lines[group], tuples.first_lines[group + 1]):
            if not tuples.missing[line, new_bin]:
                continue
            for member in range(group_size):
                strides_in = (line - tuples.first_lines[group]) // tuples.strides[group, member]
                bins[member] = strides_in % sizes[members[member]]

            # The tuple goes into the next spare row first. If even an empty row refuses it, it is infeasible.
            spare = used
            if not _try_to_put(rows[spare], members, bins, constrained, paths, old_bins, reaches_end):
                continue
            home = spare
            for number in roomy[:roomy_count]:
                if not _agrees(rows, number, members, bins):
                    continue
                if _try_to_put(rows[number], members, bins, constrained, paths, old_bins, reaches_end):
                    home = number
                    break

            if home == spare:
                used += 1
                if _has_room(rows[spare], new):
                    roomy[roomy_count] = spare
                    roomy_count += 1
            else:
                for parameter in members:
                    rows[spare, parameter] = FREE
            line_count = _find_lines(rows[home], tuples, lines)
            for covered in lines[:line_count]:
                tuples.missing[covered, new_bin] = 0
    return used


@compiled
def _can_be_completed(row: Array, paths: Paths, reaches_end: Array) -> bool:
    """Whether some valid row agrees with this one wherever it is not FREE. It works back from the last node."""
    reaches_end[-1] = True
    for layer in range(len(paths.parameters) - 1, -1, -1):
        parameter = paths.parameters[layer]
        wanted = FREE if parameter == NO_PARAMETER else row[parameter]
        first_piece = paths.first_piece[layer]
        piece_count = paths.first_piece[layer + 1] - first_piece
        for node in range(paths.first_node[layer], paths.first_node[layer + 1]):
            first_edge = paths.first_edge[layer] + (node - paths.first_node[layer]) * piece_count
            reaches_end[node] = False
            for piece in range(piece_count):
                if wanted == FREE or paths.bins[first_piece + piece] == wanted:
                    child = paths.children[first_edge + piece]
                    if child >= 0 and reaches_end[child]:
                        reaches_end[node] = True
                        break
    return bool(reaches_end[0])


@compiled
def _find_lines(row: Array, tuples: Tuples, into: Array) -> int:
    """Writes the row's line for each group in which it has no FREE value, and returns how many there are."""
    count = 0
    for group in range(len(tuples.groups)):
        line = tuples.first_lines[group]
        for member in range(tuples.groups.shape[1]):
            held = row[tuples.groups[group, member]]
            if held == FREE:
                line = -1
                break
            line += held * tuples.strides[group, member]
        if line >= 0:
            into[count] = line
            count += 1
    return count


@compiled
def _best_bin(gains: Array, preferred: int) -> int:
    """The bin with the largest gain, or FREE if none gains. Among equals, it is the first from `preferred` on."""
    best = preferred
    for offset in range(len(gains)):
        candidate = (preferred + offset) % len(gains)
        if gains[candidate] > gains[best]:
            best = candidate
    return best if gains[best] else FREE


@compiled
def _find_roomy_rows(rows: Array, new: int, new_bin: int, into: Array) -> int:
    """Writes the numbers of the rows that could take another tuple with this bin, and returns how many there are."""
    count = 0
    for number in range(len(rows)):
        held = rows[number, new]
        if held in (FREE, new_bin) and _has_room(rows[number], new):
            into[count] = number
            count += 1
    return count


@compiled
def _has_room(row: Array, last: int) -> bool:
    """Whether any parameter up to and including `last` is FREE."""
    parameter = 0
    while parameter <= last and row[parameter] != FREE:
        parameter += 1
    return parameter <= last


@compiled
def _agrees(rows: Array, number: int, members: Array, bins: Array) -> bool:
    """Whether the row with this number holds, for each member of the tuple, that bin or FREE."""
    for member in range(len(members)):
        held = rows[number, members[member]]
        if held != FREE and held != bins[member]:
            return False
    return True


@compiled
def _try_to_put(
    row: Array, members: Array, bins: Array, constrained: bool, paths: Paths, old_bins: Array, reaches_end: Array
) -> bool:
    """Writes the tuple into the row, unless that would leave no valid way to fill the rest."""
    for member in range(len(members)):
        old_bins[member] = row[members[member]]
        row[members[member]] = bins[member]
    if not constrained or _can_be_completed(row, paths, reaches_end):
        return True
    for member in range(len(members)):
        row[members[member]] = old_bins[member]
    return False
