"""How one variable enters a regression: as a slot for each level, or for each knot of a broken line.

A value's *place* is the number of its slot. A number between two knots has a fractional place, and so a part in both.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from evenhand.numerics.arrays import Array

_LOWER_KNOTS = [0, 0.005, 0.02, 0.05, 0.1, 0.15, 0.22, 0.29, 0.36, 0.43]  # as quantiles
_KNOTS = [*_LOWER_KNOTS, 0.5, *(1 - quantile for quantile in reversed(_LOWER_KNOTS))]
_CURVE_KNOTS = [0, 4, 7, 10, 13, 16, 20]  # among those
_COARSE_KNOTS = [0, 5, 10, 15, 20]
_LARGEST_HEAP = 0.05  # a commoner value counts as only this common, or it would take most of the knots
_MOST_LEVELS = 64  # the rarer ones share a slot
_MOST_COARSE_LEVELS = 8


@dataclass(frozen=True, eq=False)
class Basis:
    """`shapes` are the functions of the variable that a regression may use, from the plainest to the finest.

    Where two variables act together, each is taken on fewer slots: its coarse ones.
    """

    knots: Array | None  # of a number. A missing value has the slot after the last.
    slot_of_level: Array | None  # of a category
    shapes: Array  # (slots, shapes)
    steps: tuple[int, ...]  # how many of the shapes make a line, a curve and a fine curve; a category has one step
    coarse_places: Array  # (slots,)
    coarse_line: Array  # (coarse slots, shapes): the first step's shapes
    is_forced: bool = False  # every regression uses it

    @property
    def width(self) -> int:
        return len(self.shapes)

    def places(self, values: Array) -> Array:
        if self.knots is None:
            assert self.slot_of_level is not None
            return self.slot_of_level.take(values.astype(np.intp), mode="clip")
        between_knots = np.interp(values, self.knots, np.arange(len(self.knots)))
        return np.where(np.isnan(values), self.width - 1, between_knots)

    def coarse(self, places: Array) -> Array:
        if self.knots is None:
            return self.coarse_places.take(places.astype(np.intp))
        return np.asarray(np.interp(places, np.arange(self.width), self.coarse_places))


def of_category(codes: Array) -> Basis:
    counts = np.bincount(codes.astype(np.intp))
    rank_of_level = np.argsort(np.argsort(-counts, kind="stable"))
    width = min(int(np.count_nonzero(counts)), _MOST_LEVELS)
    coarse_width = min(width, _MOST_COARSE_LEVELS)
    return Basis(
        knots=None,
        slot_of_level=np.minimum(rank_of_level, width - 1).astype(float),
        shapes=np.eye(width),
        steps=(width,),
        coarse_places=np.minimum(np.arange(width), coarse_width - 1).astype(float),
        coarse_line=np.eye(coarse_width),
    )


def of_number(values: Array) -> Basis:
    finite = values[np.isfinite(values)]
    distinct, counts = np.unique(finite if len(finite) else np.zeros(1), return_counts=True)
    shares = np.minimum(counts / counts.sum(), _LARGEST_HEAP)
    quantiles = np.quantile(distinct, _KNOTS, weights=shares, method="inverted_cdf")
    knots, curve_knots, coarse_knots = map(np.unique, (quantiles, quantiles[_CURVE_KNOTS], quantiles[_COARSE_KNOTS]))
    centre = np.average(distinct, weights=counts)
    deviation = np.sqrt(np.average((distinct - centre) ** 2, weights=counts)) or 1.0

    line = (knots[:, None] - centre) / deviation
    bends = [np.interp(knots, curve_knots, curve_knots == knot) for knot in curve_knots[1:-1]]
    fine_bends = np.eye(len(knots))[:, ~np.isin(knots, curve_knots)]
    shapes = np.column_stack([line, *bends, fine_bends])
    coarse_places = np.interp(knots, coarse_knots, np.arange(len(coarse_knots)))
    coarse_line = (coarse_knots[:, None] - centre) / deviation
    if has_missing := bool(np.isnan(values).any()):
        shapes = _with_missing(shapes)
        coarse_line = _with_missing(coarse_line)
        coarse_places = np.append(coarse_places, len(coarse_knots))
    steps = {1 + has_missing, 1 + has_missing + len(bends), shapes.shape[1]}
    return Basis(knots, None, shapes, tuple(sorted(steps)), coarse_places, coarse_line)


def _with_missing(shapes: Array) -> Array:
    """With a last slot for a missing value, and a first shape that is 1 only there."""
    padded = np.pad(shapes, ((0, 1), (1, 0)))
    padded[-1, 0] = 1
    return padded


def of_chance() -> Basis:
    """For the chance of belonging to a group, which takes up what the other terms miss of how the groups differ."""
    ends = np.array([0.0, 1.0])
    return Basis(ends, None, ends[:, None], (1,), ends, ends[:, None], is_forced=True)
