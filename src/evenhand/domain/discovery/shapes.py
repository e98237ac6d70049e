"""Finds columns that are equal but for their scale and offset, in time that is linear in the number of columns.

Three values of a column make an angle that no scale or offset changes. A column's shape is that angle for each of many
triples of rows. Sorting by one angle puts equal columns next to each other, and a stray or missing cell spoils only its
own triple.
"""

from __future__ import annotations

import numpy as np

from evenhand.numerics.arrays import Array

ROWS_PER_ANGLE = 3
FEW_COLUMNS = 32  # up to here, comparing all pairs is faster than sorting
_NEIGHBOURS = np.arange(-2, 2)  # around the place where an angle would be sorted in
_CLOSE = 0.06  # radians
_FEWEST_ANGLES = 4


def shapes(columns: Array) -> Array:
    """(columns, triples), from `columns` of shape (columns, rows). NaN where a triple is constant or lacks a value."""
    first, second, third = np.split(np.where(np.isfinite(columns), columns, np.nan), ROWS_PER_ANGLE, axis=1)
    angles = np.arctan2(second - first, third - first) % np.pi
    return np.where((second == first) & (third == first), np.nan, angles)


def are_alike(first: Array, second: Array) -> Array:
    """Whether most angles of two shapes agree. The two broadcast against each other, with the angles last."""
    apart = np.abs(first - second)
    known = np.count_nonzero(~np.isnan(apart), axis=-1)
    close = np.count_nonzero(np.minimum(apart, np.pi - apart) < _CLOSE, axis=-1)
    alike: Array = (close >= _FEWEST_ANGLES) & (2 * close > known)
    return alike


def alike_pairs(wanted: Array, offered: Array) -> Array:
    """(pairs, 2): places of a wanted shape and of an offered one like it. Of many, each gets only its likeliest.

    The shape at its own place does not count, since that is made from the very column.
    """
    if len(wanted) <= FEW_COLUMNS:
        return np.argwhere(are_alike(wanted[:, None], offered) & ~np.eye(len(wanted), dtype=bool))
    best = _likeliest(wanted, offered)
    places = np.flatnonzero((best >= 0) & are_alike(wanted, offered[best]))
    return np.column_stack([places, best[places]])


def _likeliest(wanted: Array, offered: Array) -> Array:
    """(wanted,): for each shape, the offered one that is among its nearest in the most triples."""
    count, triples = wanted.shape
    votes = np.empty((count, triples, len(_NEIGHBOURS)), dtype=np.int32)
    for triple, (own_angles, angles) in enumerate(zip(wanted.T, offered.T, strict=True)):
        order = np.argsort(angles)
        places = np.searchsorted(angles[order], own_angles)[:, None] + _NEIGHBOURS
        nearest = order.take(places, mode="clip")
        apart = np.abs(angles[nearest] - own_angles[:, None])
        counts = (apart < _CLOSE) & (places >= 0) & (places < count) & (nearest != np.arange(count)[:, None])
        votes[:, triple] = np.where(counts, nearest, -1)
    return _commonest(votes.reshape(count, -1))


def _commonest(votes: Array) -> Array:
    """(rows,): the commonest number of each row that is not negative, or else -1."""
    votes = np.sort(votes, axis=1)
    places = np.arange(votes.shape[1], dtype=np.int32)
    starts_a_run = np.diff(votes, axis=1, prepend=np.int32(-2)) != 0
    run_so_far = places + 1 - np.maximum.accumulate(places * starts_a_run, axis=1)
    longest: Array = votes[np.arange(len(votes)), (run_so_far * (votes >= 0)).argmax(axis=1)]
    return longest
