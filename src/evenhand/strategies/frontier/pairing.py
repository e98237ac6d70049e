"""Chooses which twins frontier's scout compares a row with, and learns which pairs of values tend to disagree."""

from __future__ import annotations

import numpy as np

from evenhand.domain.attribute import Attribute
from evenhand.domain.twins import Twins
from evenhand.numerics.arrays import Array, Rows

_END_OF_RANGE_CHANCE = 0.25  # the ends of a numeric range are the likeliest to disagree, so each is favoured this often
_NEVER = -1  # a lot that loses to every real one

_BUCKETS = 16  # an attribute's values are counted in this many groups
_IMAGINED_COMPARISONS = 10  # what the first guess about a pair counts for
_GUESS_FOR_TWO_LEVELS = 0.5


def draw_twin_values(twins: Twins, rows: Rows, count: int, rng: np.random.Generator) -> Array:
    """(rows, at most count, attributes): the protected values of all twins of each row, or of `count` random ones."""
    if twins.size - 1 <= count and len(rows):
        return _all_twin_values(twins, rows)
    own = np.repeat(rows[:, twins.protected], count, axis=0)
    values = own.copy()
    # One attribute of each twin is made to change, so that the twin is not the row itself.
    forced = rng.integers(len(twins.names), size=len(own))
    for number, attribute in enumerate(twins.attributes):
        values[:, number] = _draw_values(attribute, own[:, number], forced == number, rng)
    return values.reshape(len(rows), count, len(twins.names))


def _all_twin_values(twins: Twins, rows: Rows) -> Array:
    """A row that lacks one of the twins gets its own values in that place."""
    grid, _ = twins.grid(rows)
    protected = [list(grid.columns).index(position) for position in twins.protected]
    entries = np.where(grid.index >= 0, grid.index, grid.index[:, :1])
    values: Array = grid.table[:, protected][entries[:, 1:]]
    return values


def _draw_values(attribute: Attribute, own: Array, must_change: Array, rng: np.random.Generator) -> Array:
    """A random value to compare with each of `own`, or that value itself if there is no other. All are (rows,)."""
    options = attribute.options(own)  # (rows, options), with NaN where a row has fewer
    lots = rng.random(options.shape, dtype=np.float32)
    if attribute.column.numeric:
        lots[:, [0, -1]] += rng.random((len(own), 2)) < _END_OF_RANGE_CHANCE
    lots[np.isnan(options)] = _NEVER
    lots[(options == own[:, None]) & must_change[:, None]] = _NEVER
    winners = options[np.arange(len(own)), lots.argmax(axis=1)]
    return np.where(lots.max(axis=1) == _NEVER, own, winners)


class PairRecord:
    """How often each two values of an attribute were compared on a flipping row, and how often they disagreed."""

    def __init__(self, twins: Twins) -> None:
        self._attributes = twins.attributes
        shape = (len(twins.names), _BUCKETS, _BUCKETS)
        self._compared = np.zeros(shape)
        self._disagreed = np.zeros(shape)

    def learn_and_rate(self, own: Array, other: Array, flipped: Array) -> Array:
        """Takes in comparisons, and returns how readily each one's values disagree, summed over the attributes.

        `own` and `other` are protected values (comparisons, attributes). `flipped` and the result are (comparisons,).
        """
        ratings = np.zeros(len(own))
        for number, attribute in enumerate(self._attributes):
            own_places = _places_in_range(attribute, own[:, number])
            other_places = _places_in_range(attribute, other[:, number])
            own_buckets = _buckets(own_places)
            other_buckets = _buckets(other_places)
            pairs = (np.minimum(own_buckets, other_buckets), np.maximum(own_buckets, other_buckets))
            compared = self._compared[number]
            disagreed = self._disagreed[number]
            np.add.at(compared, pairs, 1)
            np.add.at(disagreed, pairs, flipped)

            # Until there is evidence, numbers are thought likelier to disagree the farther apart they are.
            if attribute.column.numeric:
                guess = np.abs(own_places - other_places)
            else:
                guess = _GUESS_FOR_TWO_LEVELS * (own[:, number] != other[:, number])
            ratings += (disagreed[pairs] + _IMAGINED_COMPARISONS * guess) / (compared[pairs] + _IMAGINED_COMPARISONS)
        return ratings


def _places_in_range(attribute: Attribute, values: Array) -> Array:
    """From 0 at the column's lowest value to 1 at its highest."""
    column = attribute.column
    span = (column.high - column.low) or 1
    places: Array = np.clip((values - column.low) / span, 0, 1)
    return places


def _buckets(places: Array) -> Array:
    buckets: Array = np.rint(places * (_BUCKETS - 1)).astype(int)
    return buckets
