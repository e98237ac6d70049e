"""Chooses where to split a network's box: on the axis that most moves the neurons whose lines are furthest apart."""

from __future__ import annotations

from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled
from evenhand.proofs.boxes import NO_AXIS, Layout
from evenhand.proofs.networks.corners import Corners


@compiled
def add_merits(sway: Array, harm: Array, merits: Array) -> None:
    """Shares out each neuron's harm among the axes. See `Enclosure` for the first two."""
    for neuron in range(len(harm)):
        if harm[neuron] > 0:
            total = 1e-300
            for axis in range(len(merits)):
                total += sway[neuron, axis]
            for axis in range(len(merits)):
                merits[axis] += harm[neuron] * sway[neuron, axis] / total


@compiled
def best_split(layout: Layout, box: Array, corners: Corners, merits: Array, terms: Array) -> tuple[int, int]:
    """A set of places is split into those with the lower `terms` and those with the higher."""
    best = NO_AXIS
    best_merit = -1.0
    for axis in range(len(merits)):
        places = corners.spans[corners.first[axis] : corners.first[axis + 1]].sum()
        # Halving two places leaves no range at all, and halving very many leaves half of it.
        merit = merits[axis] * places / (places - 1) if places else -1.0
        if merit > best_merit:
            best = axis
            best_merit = merit
    if best == NO_AXIS:
        return NO_AXIS, 0
    first = corners.first[best]
    end = corners.first[best + 1]
    if not layout.is_set[best]:
        begins_without_weight = corners.places[first] == 0 and corners.chances[first] == 0
        return best, 0 if begins_without_weight else (box[best, 0] + box[best, 1]) // 2
    lower_half = 0
    for corner in range(first, end):
        rank = 0
        for other in range(first, end):
            rank += (terms[other], other) < (terms[corner], corner)
        if rank < (end - first) // 2:
            lower_half |= 1 << corners.places[corner]
    return best, lower_half
