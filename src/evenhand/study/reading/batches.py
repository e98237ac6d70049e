"""Rows on which a few queries are most likely to show that a reading matters."""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain, islice, zip_longest

import numpy as np
import pandas as pd

from evenhand.errors import EvenhandError
from evenhand.numerics.arrays import Array
from evenhand.study.reading.asking import Batch, Reply, differing
from evenhand.study.reading.differences import Difference

_PAIRS = 8
_HALVINGS = 7
_MOST_CODES = 12  # with no more distinct numbers than this, those between them may mean nothing


def real_rows(table: Batch, differences: list[Difference], count: int) -> Batch:
    """Rows that between them hold as many of the differing cells as they can."""
    in_turn = chain.from_iterable(zip_longest(*(one.examples[:count] for one in differences if one.name is not None)))
    positions = dict.fromkeys(chain((at for at in in_turn if at is not None), table.rows[:count]))
    return _take(table, np.array(list(islice(positions, count))))


def mixed_rows(table: Batch, differences: list[Difference], count: int, rng: np.random.Generator) -> Batch:
    """Random rows, about half of them with a differing cell of another row. A rare value gets to twins in this way."""
    positions = rng.integers(len(table.tidied), size=count)
    batch = _take(table, positions)
    for difference in differences:
        if difference.name is not None:
            donors = np.where(rng.random(count) < 0.5, rng.choice(difference.examples, count), positions)
            batch.tidied[difference.name] = difference.tidied.array.take(donors)
            batch.untidied[difference.name] = difference.untidied.array.take(donors)
    return batch


def close_calls(table: Batch, start: Batch, ask: Callable[[Batch], Reply]) -> Batch | None:
    """Rows just on either side of a change of label, where even a small effect shows in a model without scores.

    Each row keeps its other cells, while its numbers move towards those of a row with another label.
    """
    labels = ask(start)
    numbers = table.tidied.select_dtypes("number").drop(columns=list(table.untidied), errors="ignore")
    movable = [name for name in numbers.columns if numbers[name].nunique() > _MOST_CODES]
    if isinstance(labels, EvenhandError) or not movable or (labels.dtype.kind == "f" and (labels % 1).any()):
        return None
    is_other = differing(labels, labels[np.zeros(len(labels), dtype=int)])
    if not is_other.any():
        return None
    ones = np.resize(np.flatnonzero(~is_other), _PAIRS // 2)
    others = np.resize(np.flatnonzero(is_other), _PAIRS // 2)
    origins = np.concatenate([ones, others])
    goals = np.concatenate([others, ones])
    near = np.zeros(len(origins))
    far = np.ones(len(origins))
    for _ in range(_HALVINGS):
        middle = (near + far) / 2
        reply = ask(_between(start, origins, goals, middle, movable))
        if isinstance(reply, EvenhandError):
            return None
        has_crossed = differing(reply, labels[origins])
        near = np.where(has_crossed, near, middle)
        far = np.where(has_crossed, middle, far)
    return _between(start, np.tile(origins, 2), np.tile(goals, 2), np.concatenate([near, far]), movable)


def _between(start: Batch, origins: Array, goals: Array, shares: Array, movable: list[str]) -> Batch:
    batch = _take(start, origins)
    for name in movable:
        values = start.tidied[name].to_numpy(dtype=float, na_value=np.nan)
        can_move = np.isfinite(values[origins]) & np.isfinite(values[goals])
        ends = np.where(np.isfinite(values), values, 0)
        moved = ends[origins] + shares * (ends[goals] - ends[origins])
        if (ends == np.rint(ends)).all():
            moved = np.rint(moved)
        cells = batch.tidied[name]
        batch.tidied[name] = cells.mask(can_move, pd.Series(moved).astype(cells.dtype))
    return batch


def _take(table: Batch, positions: Array) -> Batch:
    tidied = table.tidied.iloc[positions].reset_index(drop=True)
    return Batch(tidied, table.untidied.iloc[positions].reset_index(drop=True))
