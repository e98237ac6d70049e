"""Splits flips among the columns that changed, by Shapley values.

A twin may differ from its row in several columns. Change them one at a time, in some order: the column at which the
decision turns gets the flip, and one at which it turns back loses one. A column's share is its mean over all orders.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import stream
from evenhand.study.subject import Subject
from evenhand.study.verdicts import differs
from evenhand.summary.rates import Driver

_MOST_EXACT = 6  # columns; with more, the orders are drawn
_DRAWN_ORDERS = 16

Mix = Callable[[Array], Rows]
"""Takes a mask of shape (pairs, columns), and gives each pair's row with its twin's values in the marked columns."""


def rows_per_pair(column_count: int) -> int:
    """How many rows `shares` sends to the model for each pair."""
    return 2**column_count if column_count <= _MOST_EXACT else 1 + _DRAWN_ORDERS * column_count


def shares(subject: Subject, columns: list[str], pairs: int, mix: Mix, weights: Array | None = None) -> list[Driver]:
    """For pairs of a row and a twin that flips, with the largest share first. Empty if there are none."""
    if not pairs:
        return []
    own = subject.ask(mix(np.zeros((pairs, len(columns)), dtype=bool)))
    weights = np.ones(pairs) if weights is None else weights

    def flips(changed: Array) -> Array:
        """Each pair's weight if its decision has turned, and else 0."""
        if not changed.any():
            return np.zeros(pairs)
        return np.asarray(weights * differs(subject.rule, own, subject.ask(mix(changed))))

    values = (_exact if len(columns) <= _MOST_EXACT else _by_drawn_orders)(flips, pairs, len(columns))
    total = values.sum()
    if total <= 0:
        return []
    return [{"column": columns[at], "share": float(values[at] / total)} for at in np.argsort(-values, kind="stable")]


def _exact(flips: Callable[[Array], Array], pairs: int, count: int) -> Array:
    """Each column's Shapley value, shape (columns,). A set of columns is numbered by its bits."""
    sets = np.arange(2**count)
    members = (sets[:, None] >> np.arange(count)) & 1 == 1
    flipped = np.array([flips(np.broadcast_to(changed, (pairs, count))).sum() for changed in members])
    values = np.zeros(count)
    for column in range(count):
        for before in sets[~members[:, column]]:
            chance_of_set = 1 / (count * math.comb(count - 1, members[before].sum()))
            values[column] += chance_of_set * (flipped[before | 1 << column] - flipped[before])
    return values


def _by_drawn_orders(flips: Callable[[Array], Array], pairs: int, count: int) -> Array:
    """Every pair gets orders of its own, so that a few for each are enough."""
    rng = stream(0, "shares")
    values = np.zeros(count)
    for _ in range(_DRAWN_ORDERS):
        orders = rng.permuted(np.tile(np.arange(count), (pairs, 1)), axis=1)
        changed = np.zeros((pairs, count), dtype=bool)
        before = np.zeros(pairs)
        for next_columns in orders.T:
            changed[np.arange(pairs), next_columns] = True
            after = flips(changed)
            values += np.bincount(next_columns, after - before, minlength=count)
            before = after
    return values
