"""The two questions that boxes are split to answer: how much flips, and how large the gap gets."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.proofs.bounding import BOUNDS, Bounder
from evenhand.proofs.boxes import NO_AXIS, Domain

_WORTH_OF_EMPTY_PLACES = 1e-3  # against a weight of 1, while no flip is known
_MOST_EXCUSED = 2e-3  # of the largest gap found, or of 1
_CLOSE_ENOUGH = 1e-6  # of the largest gap found


def record_type(domain: Domain) -> np.dtype[np.void]:
    """A box with all that is known about it."""
    return np.dtype(
        [
            ("box", np.int64, (len(domain.axes) + 1, 2)),
            *BOUNDS.descr,
            ("weight", float),  # its share of the domain
            ("doubt", float),  # how much a split might gain; 0 if the box is settled, or cannot be split
            ("root", np.int64),  # which of a task's boxes it is part of
            ("effort", float),  # how many boxes have been bounded for its sake
        ]
    )


class Goal(Protocol):
    def bounds(self, bounder: Bounder, boxes: Array) -> Array: ...

    def loosest_bounds(self, bounder: Bounder) -> Array:
        """BOUNDS that hold for any box, shape (1,)."""

    def records(self, domain: Domain, boxes: Array, bounds: Array) -> Array: ...

    def is_worth_splitting(self, records: Array) -> Array:
        """By what is known now, which may be more than when they were bounded."""

    def promise(self, records: Array) -> Array:
        """How good an example each might hold."""

    def learning(self, records: Array) -> Goal:
        """The same goal, knowing what these boxes prove."""

    @property
    def wants_examples(self) -> bool: ...


@dataclass(frozen=True)
class FlipGoal:
    """Boxes without weight matter only until a flip is known."""

    wants_examples: bool = True

    def bounds(self, bounder: Bounder, boxes: Array) -> Array:
        return bounder.flips(boxes)

    def loosest_bounds(self, bounder: Bounder) -> Array:
        bounds = np.zeros(1, dtype=BOUNDS)
        bounds["high"] = 1
        return bounds

    def records(self, domain: Domain, boxes: Array, bounds: Array) -> Array:
        records = _with_bounds(domain, boxes, bounds)
        records["weight"], size = domain.measures(boxes)
        open_share = records["high"] - records["low"]
        doubt = records["weight"] * open_share
        if self.wants_examples:
            doubt += np.maximum(_WORTH_OF_EMPTY_PLACES * size * (records["weight"] == 0), np.finfo(float).tiny)
        records["doubt"] = np.where((open_share > 0) & (records["axis"] != NO_AXIS), doubt, 0)
        return records

    def is_worth_splitting(self, records: Array) -> Array:
        return np.asarray((records["doubt"] > 0) & (self.wants_examples | (records["weight"] > 0)))

    def promise(self, records: Array) -> Array:
        """A box that surely holds a flip comes before any that only may."""
        return np.where((records["low"] > 0) & (records["weight"] > 0), 1 + records["low"], records["high"])

    def learning(self, records: Array) -> Goal:
        return self  # only the model itself can confirm a flip


@dataclass(frozen=True)
class GapGoal:
    """A box matters while it may hold a larger gap than the one `found`."""

    found: float = 0.0
    wants_examples = True

    def bounds(self, bounder: Bounder, boxes: Array) -> Array:
        return bounder.gaps(boxes)

    def loosest_bounds(self, bounder: Bounder) -> Array:
        everybody = np.array([[0, bounder.domain.counts[-1] - 1]])
        return bounder.gaps(bounder.domain.whole(everybody, everybody))

    def records(self, domain: Domain, boxes: Array, bounds: Array) -> Array:
        records = _with_bounds(domain, boxes, bounds)
        records["doubt"] = np.where(records["axis"] != NO_AXIS, np.maximum(records["high"] + records["rounding"], 0), 0)
        return records

    def is_worth_splitting(self, records: Array) -> Array:
        return np.asarray(records["doubt"] > self.found * (1 + _CLOSE_ENOUGH) + self.excused(records["rounding"]))

    def excused(self, rounding: Array | float) -> Array:
        """How far a bound may exceed the gap for rounding alone. A large box's rounding can shrink with a split."""
        return np.asarray(np.minimum(2 * rounding, _MOST_EXCUSED * max(self.found, 1.0)))

    def promise(self, records: Array) -> Array:
        return np.asarray(records["high"] + _CLOSE_ENOUGH * records["low"])

    def learning(self, records: Array) -> Goal:
        return GapGoal(max(self.found, float(records["low"].max(initial=0))))


def _with_bounds(domain: Domain, boxes: Array, bounds: Array) -> Array:
    records = np.zeros(len(boxes), dtype=record_type(domain))
    records["box"] = boxes
    for name in BOUNDS.names or ():
        records[name] = bounds[name]
    records["effort"] = 1
    return records
