"""Quick looks at the data that decide what a column's regressions may use: which inputs, and which pairs of them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from evenhand.indirect.basis import Basis
from evenhand.indirect.design import Design, Pair
from evenhand.indirect.people import Sample
from evenhand.numerics.arrays import Array

QUICK_ROWS = 10_000

_MOST_INPUTS = 30
_MOST_SLOTS = 600
_MOST_PAIRS = 3
_DEVIATIONS = 6  # by which a pair must stand out from noise
_LEAST_GAIN = 0.005  # of the variance that the inputs alone leave


def design_for(responses: Array, bases: Sequence[Basis], inputs: Sequence[int], sample: Sample) -> Design:
    """`responses` describe the column, in the shape (responses, rows)."""
    inputs = _strongest_inputs(responses, bases, inputs, sample)
    quick = quick_rows(len(sample))
    sample = sample.take(quick)
    residuals = QuickFit(Design(bases, inputs), sample).residuals(responses[:, quick])
    return Design(bases, inputs, _strongest_pairs(residuals, bases, inputs, sample))


def quick_rows(count: int) -> Array:
    return np.linspace(0, count - 1, min(count, QUICK_ROWS)).astype(np.intp)


class QuickFit:
    """Least squares on all of a design's slots, with a constant for each group."""

    def __init__(self, design: Design, sample: Sample) -> None:
        rows = design.expand(sample.places)
        slots = rows.slots.copy()
        slots[:, -1] += sample.group.astype(slots.dtype)
        self._rows = rows._replace(slots=slots, width=rows.width + sample.group_count - 1)
        self._cell = np.zeros(len(sample), dtype=np.intp)
        products = self._rows.products(self._cell, 1, np.ones(len(sample)))[0]
        self._inverse = np.linalg.inv(products + 0.1 * np.eye(len(products)))

    def residuals(self, responses: Array) -> Array:
        centred = responses - responses.mean(axis=1, keepdims=True)
        solutions = [self._inverse @ self._rows.totals(self._cell, 1, response)[0] for response in centred]
        return np.asarray(centred - [self._rows.times(self._cell, solution) for solution in solutions])


def _strongest_inputs(responses: Array, bases: Sequence[Basis], inputs: Sequence[int], sample: Sample) -> list[int]:
    """All that vary, unless the table is very wide."""
    inputs = [number for number in inputs if bases[number].width > 1]
    if len(inputs) <= _MOST_INPUTS and sum(bases[number].width for number in inputs) <= _MOST_SLOTS:
        return inputs
    standardised = _standardised(responses)

    def strength(number: int) -> float:
        excess, freedom = _explained(np.rint(sample.places[:, number]).astype(np.intp), standardised)
        return np.inf if bases[number].is_forced else excess / np.sqrt(freedom)

    strongest = sorted(inputs, key=strength, reverse=True)[:_MOST_INPUTS]
    fit_in = np.cumsum([bases[number].width for number in strongest]) <= _MOST_SLOTS
    return sorted(np.array(strongest)[fit_in].tolist())


def _strongest_pairs(residuals: Array, bases: Sequence[Basis], inputs: Sequence[int], sample: Sample) -> list[Pair]:
    standardised = _standardised(residuals)
    paired = [number for number in inputs if not bases[number].is_forced]
    bins = {number: np.rint(bases[number].coarse(sample.places[:, number])).astype(np.intp) for number in paired}
    gains = {}
    for first, second in combinations(paired, 2):
        excess, freedom = _explained(bins[first] * len(bases[second].coarse_line) + bins[second], standardised)
        if excess > max(_DEVIATIONS * np.sqrt(2 * freedom), _LEAST_GAIN * standardised.size):
            gains[first, second] = excess
    return sorted(gains, key=gains.__getitem__, reverse=True)[:_MOST_PAIRS]


def share_explained(places: Array, responses: Array) -> float:
    """Of the responses' variance, by one variable and beyond chance."""
    excess, _ = _explained(np.rint(places).astype(np.intp), _standardised(responses))
    return excess / responses.size


def _standardised(responses: Array) -> Array:
    centred = responses - responses.mean(axis=1, keepdims=True)
    deviations = centred.std(axis=1, keepdims=True)
    return np.asarray(centred / np.where(deviations > 0, deviations, 1))


def _explained(bins: Array, standardised: Array) -> tuple[float, int]:
    """The sum of squares that the bins' means explain beyond chance, and its degrees of freedom."""
    counts = np.bincount(bins)
    squares = sum(np.sum(np.bincount(bins, response) ** 2 / np.maximum(counts, 1)) for response in standardised)
    freedom = np.count_nonzero(counts) * len(standardised)
    return float(squares - freedom), int(freedom)
