"""Figures as the text of a table's cells, and empty charts."""

import numpy as np
from matplotlib.figure import Figure


def table(header, rows):
    lines = [_line(header), "|" + "---|" * len(header)]
    return "\n".join(lines + [_line(row) for row in rows])


def _line(cells):
    return f"| {' | '.join(map(str, cells))} |"


def whole(value):
    return f"{value:,.0f}"


def percent(share, decimals=1):
    return f"{share:.{decimals}%}"


def change(ratio):
    """A ratio of 1.25 as +25.0%."""
    return f"{ratio - 1:+.1%}"


def with_range(values, text=whole):
    """The mean over the runs and, where they differ, the least and the most."""
    least = text(np.min(values))
    most = text(np.max(values))
    return text(np.mean(values)) if least == most else f"{text(np.mean(values))} ({least} to {most})"


def mean_of_lists(lists):
    """(entries,): the mean of equally long lists, in which None counts as unknown."""
    return np.array(list(lists), dtype=float).mean(axis=0)


def panels(count, per_row, *, width=3.0, height=2.6, **sharing):
    """A figure, and `count` axes in rows."""
    per_row = min(per_row, count)
    rows = -(-count // per_row)
    figure = Figure((width * per_row + 1, height * rows), layout="constrained")
    every_axes = figure.subplots(rows, per_row, squeeze=False, **sharing).ravel()
    for unused in every_axes[count:]:
        unused.remove()
    return figure, every_axes[:count]


def add_legend(figure):
    """One legend for all panels, beside them."""
    handles = {}
    for axes in figure.axes:
        lines, labels = axes.get_legend_handles_labels()
        handles.update(zip(labels, lines, strict=True))
    figure.legend(handles.values(), handles.keys(), loc="outside right center", frameon=False)


def verdict(runs):
    """Whether evenhand's own rule accepts the repairs of these runs."""
    if runs.accepted.all():
        return "accepted"
    return "**rejected**" if not runs.accepted.any() else f"**rejected** in {(~runs.accepted).sum()} of {len(runs)}"
