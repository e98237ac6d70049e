"""The geometry of the SVG charts. The templates draw them, and escape their text."""

from __future__ import annotations

import math
from dataclasses import dataclass

from evenhand.summary.basics import Curve

_ROUND_STEPS = (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10)
_ROUNDING = 1e-9
_HALF_BAR = 49  # per cent, which leaves room for a mark at either end


def ceiling(value: float) -> float:
    """A round number at or above the value, for the end of an axis."""
    if value <= 0:
        return 0.01
    unit = 10.0 ** math.floor(math.log10(value))
    return next(step * unit for step in _ROUND_STEPS if step * unit >= value * (1 - _ROUNDING))


@dataclass(frozen=True)
class Box:
    """The plotting area, in the SVG's units. There, y grows downwards."""

    left: float
    right: float
    top: float
    bottom: float

    def x(self, share: float) -> float:
        """The place that is this share of the way from left to right."""
        return round(self.left + (self.right - self.left) * share, 1)

    def y(self, share: float) -> float:
        """The place that is this share of the way up."""
        return round(self.top + (self.bottom - self.top) * (1 - share), 1)


@dataclass(frozen=True)
class LineChart:
    box: Box
    points: list[tuple[float, float]]
    x_ticks: list[tuple[float, str]]  # each with its label
    y_ticks: list[tuple[float, str]]
    mark: float | None


_REPORT_BOX = Box(left=52, right=332, top=10, bottom=140)


def line_chart(curve: Curve, x_form: str, y_form: str, mark: float | None = None) -> LineChart:
    """`x_form` and `y_form` format the ticks; `mark` is a value on the x axis to point out."""
    box = _REPORT_BOX
    xs = [x for x, _ in curve] + ([] if mark is None else [mark])
    low = min(xs)
    high = max(xs)
    top = ceiling(max(y for _, y in curve))

    def across(x: float) -> float:
        return box.x((x - low) / (high - low or 1))

    return LineChart(
        box=box,
        points=[(across(x), box.y(y / top)) for x, y in curve],
        x_ticks=[(across(x), x_form.format(x)) for x in (low, (low + high) / 2, high)],
        y_ticks=[(box.y(share), y_form.format(share * top).replace(".0%", "%")) for share in (0, 0.5, 1)],
        mark=None if mark is None else across(mark),
    )


def around_zero(spreads: list[list[float]]) -> list[list[float]]:
    """Each signed value's place in per cent of a bar's width, on one axis with zero in the middle."""
    reach = ceiling(max((abs(value) for spread in spreads for value in spread), default=0))
    return [[round(50 + _HALF_BAR * value / reach, 1) for value in spread] for spread in spreads]
