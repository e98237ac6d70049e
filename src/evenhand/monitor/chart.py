"""Where the live page draws the flip rate over time, in the coordinates of its SVG."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from evenhand.monitor.formats import PeriodRate

_LEFT = 56
_RIGHT = 940
_TOP = 12
_BOTTOM = 200
_INSET = 16  # between each side and the nearest point
_AXIS_ENDS = (0.02, 0.04, 0.08, 0.12, 0.2, 0.4, 0.6, 1)
_AXIS_STEPS = 4
_HEADROOM = 0.05  # the most room that an interval gets above its rate; a quiet minute's would flatten the rest


class Point(NamedTuple):
    period: PeriodRate
    x: float
    y: float
    low: float  # the y of each end of the interval
    high: float


@dataclass(frozen=True)
class RateChart:
    """What `page.html` needs to draw the chart."""

    points: list[Point]
    ticks: list[tuple[float, str]]  # each one's y and label
    limit: float | None  # its y
    left: int = _LEFT
    right: int = _RIGHT


def rate_chart(series: list[PeriodRate], limit: float | None) -> RateChart | None:
    if not series:
        return None
    highest = max(limit or 0, *map(_highest_shown, series))
    axis_end = next(end for end in _AXIS_ENDS if end >= min(highest, 1))
    start = series[0]["time"]
    duration = series[-1]["time"] - start

    def x(time: int) -> float:
        along = (time - start) / duration if duration else 0.5
        return round(_LEFT + _INSET + along * (_RIGHT - _LEFT - 2 * _INSET), 1)

    def y(rate: float) -> float:
        return round(_BOTTOM - min(rate / axis_end, 1) * (_BOTTOM - _TOP), 1)

    points = []
    for period in series:
        low, high = period["interval"]
        points.append(Point(period, x(period["time"]), y(period["rate"] or 0), y(low), y(high)))
    tick_rates = [axis_end * step / _AXIS_STEPS for step in range(_AXIS_STEPS + 1)]
    ticks = [(y(rate), f"{100 * rate:g}%") for rate in tick_rates]
    return RateChart(points, ticks, None if limit is None else y(limit))


def _highest_shown(period: PeriodRate) -> float:
    _, upper_end = period["interval"]
    return min(upper_end, (period["rate"] or 0) + _HEADROOM)
