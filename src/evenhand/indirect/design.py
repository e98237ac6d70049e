"""The terms from which the regressions of one column may choose: its inputs alone, and a few pairs of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from evenhand.indirect import kernels
from evenhand.indirect.basis import Basis
from evenhand.numerics.arrays import Array

Pair = tuple[int, int]


class Term(NamedTuple):
    """Shapes that enter a regression together. Those of a lower `step` are plainer, and are tried first."""

    shapes: Array  # as columns of `Design.shapes`
    step: int


class Sparse(NamedTuple):
    """Rows as their parts in a design's slots. `kernels` describes the two arrays, of shape (rows, entries)."""

    slots: Array
    parts: Array
    width: int

    def take(self, rows: Array) -> Sparse:
        return Sparse(self.slots.take(rows, axis=0), self.parts.take(rows, axis=0), self.width)

    def products(self, cell: Array, cells: int, weights: Array) -> Array:
        """Each cell's weighted sums of the products of two slots, shape (cells, slots, slots)."""
        halves = np.zeros((cells, self.width, self.width))
        kernels.add_products(self.slots, self.parts, cell, weights, halves)
        products: Array = halves + halves.transpose(0, 2, 1)
        diagonal = np.arange(self.width)
        products[:, diagonal, diagonal] /= 2
        return products

    def totals(self, cell: Array, cells: int, weights: Array) -> Array:
        """Each cell's weighted sum of each slot, shape (cells, slots)."""
        totals = np.zeros((cells, self.width))
        kernels.add_totals(self.slots, self.parts, cell, weights, totals)
        return totals

    def times(self, cell: Array, coefficients: Array) -> Array:
        """Each row's sum under its own cell's coefficients, which have the shape (..., slots)."""
        predicted = np.empty(len(cell))
        by_cell = np.ascontiguousarray(coefficients).reshape(-1, self.width)
        kernels.predict(self.slots, self.parts, cell, by_cell, predicted)
        return predicted


class Design:
    """`inputs` and `pairs` number the variables, as do `bases` and the columns of an array of places.

    `shapes` has the form (slots, shapes). The last slot and the last shape are the constant. `forced` lists the shapes
    that every regression uses.
    """

    def __init__(self, bases: Sequence[Basis], inputs: Sequence[int], pairs: Sequence[Pair] = ()) -> None:
        self.bases = bases
        self.inputs = list(inputs)
        self.pairs = list(pairs)
        blocks = [(bases[number].shapes, dict(enumerate(bases[number].steps))) for number in inputs]
        blocks += [_shapes_of_pair(bases[first], bases[second]) for first, second in pairs]
        self.shapes: Array = block_diag(*(shapes for shapes, _ in blocks), np.ones((1, 1)))
        self.constant = self.shapes.shape[1] - 1
        self._first_slots = np.cumsum([0, *(len(shapes) for shapes, _ in blocks)])
        first_shapes = np.cumsum([0, *(shapes.shape[1] for shapes, _ in blocks)])
        self.terms = [
            Term(first + np.arange(count), step)
            for first, (_, steps) in zip(first_shapes, blocks, strict=False)
            for step, count in steps.items()
        ]
        forced = [first_shapes[at] for at, number in enumerate(inputs) if bases[number].is_forced]
        self.forced = np.array([self.constant, *forced])

    def expand(self, places: Array) -> Sparse:
        """From places of shape (rows, variables)."""
        width = len(self.shapes)
        entries = [*self._entries(places), (np.full(len(places), width - 1), np.ones(len(places)))]
        # A value at a variable's last knot names the slot after it too, with a part of 0.
        slots = np.array([slot for slot, _ in entries], dtype=np.int32).clip(max=width - 1)
        parts = np.array([part for _, part in entries], dtype=np.float32)
        return Sparse(np.ascontiguousarray(slots.T), np.ascontiguousarray(parts.T), width)

    def _entries(self, places: Array) -> Iterator[tuple[Array, Array]]:
        first_slots = iter(self._first_slots.tolist())
        for number in self.inputs:
            first_slot = next(first_slots)
            for slot, part in _parts(self.bases[number], places[:, number]):
                yield first_slot + slot, part
        for pair in self.pairs:
            first_slot = next(first_slots)
            sides = [_parts(self.bases[number], self.bases[number].coarse(places[:, number])) for number in pair]
            stride = len(self.bases[pair[1]].coarse_line)
            for (slot, part), (other_slot, other_part) in product(*sides):
                yield first_slot + slot * stride + other_slot, part * other_part


def _parts(basis: Basis, places: Array) -> list[tuple[Array, Array]]:
    slots = places.astype(np.int32)
    beyond = places - slots
    return [(slots, 1 - beyond)] if basis.knots is None else [(slots, 1 - beyond), (slots + 1, beyond)]


def _shapes_of_pair(first: Basis, second: Basis) -> tuple[Array, dict[int, int]]:
    """The product of the two lines, and then any surface on the coarse slots. With how many shapes each step has."""
    lines = np.kron(first.coarse_line, second.coarse_line)
    slots, count = lines.shape
    if count == slots:
        return lines, {1: count}
    return np.hstack([lines, np.eye(slots)]), {1: count, 2: count + slots}
