"""A result as one matplotlib chart."""

from __future__ import annotations

from typing import TYPE_CHECKING

from evenhand.errors import DataError, require
from evenhand.report.formats import count, printable
from evenhand.summary.rates import Rate
from evenhand.summary.whole import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot(summary: Summary, ax: Axes | None) -> Axes:
    if summary["command"] == "explain":
        raise DataError("An explanation has no chart. Print it instead.")
    if ax is None:
        _, ax = require("matplotlib.pyplot", "Result.plot", "plot").subplots(layout="constrained")
    draw = {"audit": _audit, "search": _search, "repair": _repair, "prove": _proof}[summary["command"]]
    draw(summary, ax)
    return ax


def _audit(summary: Summary, ax: Axes) -> None:
    _bars(ax, [(" + ".join(entry["protected"]), entry["rows"]) for entry in summary["attributes"]])
    ax.set_xlabel("Real rows that flip, with 95% intervals")


def _repair(summary: Summary, ax: Axes) -> None:
    repaired = [(repair["method"], repair["flips"]) for repair in summary["repairs"] if repair["applies"]]
    _bars(ax, [("original", summary["original"]["flips"]), *repaired])
    ax.set_xlabel("Held-out rows that flip, with 95% intervals")


def _search(summary: Summary, ax: Axes) -> None:
    queries, findings = zip(*summary["search"]["curve"], strict=True)
    ax.plot(queries, findings)
    ax.set_xlabel("Queries")
    ax.set_ylabel("Findings")


def _proof(summary: Summary, ax: Axes) -> None:
    from matplotlib.ticker import PercentFormatter

    milestones = summary["proof"]["milestones"]
    seconds = [milestone["seconds"] for milestone in milestones]
    ax.plot(seconds, [milestone["upper"] for milestone in milestones], marker="v", label="at most")
    ax.plot(seconds, [milestone["lower"] for milestone in milestones], marker="^", label="at least")
    ax.legend()
    ax.yaxis.set_major_formatter(PercentFormatter(xmax=1))
    ax.set_xlabel("Seconds")
    ax.set_ylabel("Rows of the domain that flip")


def _bars(ax: Axes, rates: list[tuple[str, Rate]]) -> None:
    from matplotlib.ticker import PercentFormatter

    places = range(len(rates))
    ax.barh(places, [rate["rate"] or 0 for _, rate in rates])
    lows, highs = zip(*(rate["interval"] for _, rate in rates), strict=True)
    ax.hlines(places, lows, highs, color="black")
    # Without parse_math=False, a column's name with two dollar signs would be read as a formula.
    ax.set_yticks(places, [f"{printable(name)}\n{count(rate)}" for name, rate in rates], parse_math=False)
    ax.yaxis.set_inverted(True)
    ax.xaxis.set_major_formatter(PercentFormatter(xmax=1))
