"""The geometry of the report's charts. The template draws them, and escapes their text."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

WIDTH = 280
HEIGHT = 130
LEFT = 52
TOP = 10


def ceiling(value: float) -> float:
    """A round number at or above the value, for the end of an axis."""
    if value <= 0:
        return 0.01
    unit = 10.0 ** math.floor(math.log10(value))
    return next(step * unit for step in (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10) if step * unit >= value * (1 - 1e-9))


def line_chart(
    points: Sequence[Sequence[float]], x_form: str, y_form: str, mark: float | None = None
) -> dict[str, Any]:
    """`x_form` and `y_form` format the ticks; `mark` is a place on the x axis to point out."""
    xs = [x for x, _ in points] + ([] if mark is None else [mark])
    low = min(xs)
    high = max(xs)
    top = ceiling(max(y for _, y in points))

    def across(x: float) -> float:
        return round(LEFT + WIDTH * (x - low) / (high - low or 1), 1)

    def up(y: float) -> float:
        return round(TOP + HEIGHT * (1 - y / top), 1)

    return {
        "line": " ".join(f"{across(x)},{up(y)}" for x, y in points),
        "x_ticks": [(across(x), x_form.format(x)) for x in (low, (low + high) / 2, high)],
        "y_ticks": [(up(y), y_form.format(y).replace(".0%", "%")) for y in (0, top / 2, top)],
        "mark": None if mark is None else across(mark),
        "left": LEFT,
        "right": LEFT + WIDTH,
        "top": TOP,
        "bottom": TOP + HEIGHT,
    }
