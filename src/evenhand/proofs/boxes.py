"""A box is a part of the domain: some places on each axis. Boxes are arrays of shape (axes + 2, 2), of integers.

On most axes, the two numbers are the first and the last place. On an axis with a few places in no order, the first is a
set of places, one bit for each, and the second is unused. The last two axes both hold members of one family: those
that the row may be, and those that its twin may be.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evenhand.domain.schema import Schema
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.jit import compiled
from evenhand.proofs.axes import Axis
from evenhand.proofs.families import Families

MOST_IN_SET = 62
OWN = -2
TWIN = -1
NO_AXIS = -1
"""In place of the axis on which to split a box, where no split would tell more."""


class Layout(NamedTuple):
    """The axes as compiled loops read them. The twin's axis is left out, since it repeats the row's."""

    is_set: Array  # (axes + 1,)
    listed: Array  # (axes + 1,): how many places each lists
    first: Array  # (axes + 1,): where each begins in `below`
    below: Array  # for each listed place of each axis, and one more: the weight of the places before it


class Domain:
    def __init__(self, schema: Schema, template: Array, axes: list[Axis], families: Families) -> None:
        self._schema = schema
        self._template = template
        self.families = families
        self.axes = [*axes, families.axis]
        self.counts = np.array([axis.count for axis in self.axes])
        listed = np.array([len(axis.values) for axis in self.axes])
        self.layout = Layout(
            is_set=np.array([not axis.is_ordered and axis.count <= MOST_IN_SET for axis in self.axes]),
            listed=listed,
            first=np.cumsum(listed + 1) - (listed + 1),
            below=np.concatenate([np.append(0.0, np.cumsum(axis.weights)) for axis in self.axes]),
        )
        self._whole = np.column_stack([np.zeros_like(self.counts), self.counts - 1])
        self._whole[self.layout.is_set, 0] = 2 ** self.counts[self.layout.is_set] - 1

    def whole(self, own: Array, twin: Array) -> Array:
        """Boxes with every free axis whole. `own` and `twin` are ranges of members, each of shape (boxes, 2)."""
        boxes = np.empty((len(own), len(self.axes) + 1, 2), dtype=np.int64)
        boxes[:, :-1] = self._whole
        boxes[:, OWN] = own
        boxes[:, TWIN] = twin
        return boxes

    def first_split(self) -> tuple[int, int]:
        """One that suits any box whose free axes are whole, or NO_AXIS."""
        if self.counts[:-1].max(initial=1) == 1:
            return NO_AXIS, 0
        axis = int(self.counts[:-1].argmax())
        half = int(self.counts[axis]) // 2
        return axis, 2**half - 1 if self.layout.is_set[axis] else half - 1

    def measures(self, boxes: Array) -> tuple[Array, Array]:
        """Each box's share of the domain's weight, and its share of the places."""
        weights, places = _measures(self.layout, np.concatenate([self._whole[None], boxes[:, :-1]]))
        return (weights[1:] / weights[0]).prod(axis=1), (places[1:] / places[0]).prod(axis=1)

    def halves(self, boxes: Array, axis: Array, cut: Array) -> Array:
        """First one half of each box, then the other. `cut` is the first half's set, or else its last place."""
        each = np.arange(len(boxes))
        is_set = np.append(self.layout.is_set, False)[axis]
        first = boxes.copy()
        second = boxes.copy()
        first[each, axis, np.where(is_set, 0, 1)] = cut
        second[each, axis, 0] = np.where(is_set, boxes[each, axis, 0] & ~cut, cut + 1)
        return np.concatenate([first, second])

    def random_points(self, boxes: Array, rng: np.random.Generator) -> Array:
        """In each box, a box with a single place on every axis."""
        is_set = np.flatnonzero(self.layout.is_set)
        low = boxes[..., 0].copy()
        low[:, is_set] = 0
        points = np.repeat(rng.integers(low, boxes[..., 1], endpoint=True)[..., None], 2, axis=-1)
        bits = boxes[:, is_set, :1] >> np.arange(MOST_IN_SET) & 1
        points[:, is_set, 0] = 1 << (bits * (1 + rng.random(bits.shape))).argmax(axis=-1)
        return points

    def rows_in(self, boxes: Array, members: Array) -> Rows:
        """A row from the middle of each box, with the given member of the families."""
        rows = np.tile(self._template, (len(boxes), 1))
        for number, axis in enumerate(self.axes[:-1]):
            low, high = boxes[:, number].T
            places = np.bitwise_count((low & -low) - 1) if self.layout.is_set[number] else (low + high + 1) // 2
            values = axis.values_at(places.astype(np.int64))
            rows[:, axis.columns] = self._schema.snap(values, np.array(axis.columns)) if axis.further else values
        rows[:, self.families.axis.columns] = self.families.axis.values[members]
        return rows


@compiled
def halved_members(box: Array) -> tuple[int, int]:
    """The split of the row's members or of the twin's, whichever has more. NO_AXIS if each has a single one."""
    axis = len(box) + (OWN if box[OWN, 1] - box[OWN, 0] >= box[TWIN, 1] - box[TWIN, 0] else TWIN)
    return (axis if box[axis, 0] < box[axis, 1] else NO_AXIS), (box[axis, 0] + box[axis, 1]) // 2


@compiled
def weight_of(layout: Layout, axis: int, low: int, high: int) -> float:
    """Of the places that a box's two numbers stand for."""
    below = layout.below
    first = layout.first[axis]
    listed = layout.listed[axis]
    if layout.is_set[axis]:
        weight = 0.0
        for place in range(listed):
            weight += (low >> place & 1) * (below[first + place + 1] - below[first + place])
        return weight
    of_listed = below[first + min(high + 1, listed)] - below[first + min(low, listed)]
    further = max(high + 1, listed) - max(low, listed)
    return float(of_listed + further * (below[first + listed] - below[first + listed - 1]))


@compiled
def _measures(layout: Layout, boxes: Array) -> tuple[Array, Array]:
    """The weight and the number of places, each of shape (boxes, axes)."""
    weights = np.empty(boxes.shape[:2])
    places = np.zeros(boxes.shape[:2])
    for number in range(len(boxes)):
        for axis in range(boxes.shape[1]):
            low = boxes[number, axis, 0]
            high = boxes[number, axis, 1]
            weights[number, axis] = weight_of(layout, axis, low, high)
            if layout.is_set[axis]:
                for place in range(layout.listed[axis]):
                    places[number, axis] += low >> place & 1
            else:
                places[number, axis] = high - low + 1
    return weights, places
