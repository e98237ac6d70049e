"""Rows that look like the data. They are not anonymous: each value, and now and then a whole row, is a real one."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from evenhand.domain.inference import Role, infer_column
from evenhand.domain.realism.conditional import Binned, ColumnTree, affordable_rows
from evenhand.domain.schema import Schema
from evenhand.errors import DataError, require
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import subsample

_LEAF_ROWS = 8
_CTGAN_EPOCHS = 300
_CTGAN_DISCRETE_SPAN = 8  # CTGAN treats a number with a smaller range as a category


def synthesise(frame: pd.DataFrame, count: int, rng: np.random.Generator, synthesiser: Any = "trees") -> pd.DataFrame:
    """`count` new rows. `synthesiser` is "trees", "ctgan", or a fitted object with `sample(count)`, such as a CTGAN."""
    schema = Schema(infer_column(frame[label], None, Role()) for label in frame)
    if not isinstance(synthesiser, str):
        return _by_fitted(synthesiser, frame, count)
    if synthesiser == "trees":
        return _by_trees(schema, frame, count, rng)
    return _by_ctgan(schema, frame, count, rng)


def _by_fitted(synthesiser: Any, frame: pd.DataFrame, count: int) -> pd.DataFrame:
    made: pd.DataFrame = synthesiser.sample(count)
    absent = [label for label in frame if label not in made]
    if absent:
        raise DataError(f"The synthesiser's rows lack the columns {absent}. Fit it on the same columns as the data.")
    return made[list(frame)]


def _by_trees(schema: Schema, frame: pd.DataFrame, count: int, rng: np.random.Generator) -> pd.DataFrame:
    donors = _donors(schema, schema.encode(frame), count, rng)
    cells = {}
    for position, label in enumerate(frame):
        cells[label] = frame[label].iloc[donors[:, position]].reset_index(drop=True)
    return pd.DataFrame(cells)


def _donors(schema: Schema, rows: Rows, count: int, rng: np.random.Generator) -> Array:
    """For each new row and column, the real row whose value it takes. Shape (count, columns).

    The columns are filled from left to right. A tree on the columns so far finds the real rows that are like the new
    one, and one of those gives the next value. A new row's carried columns all come from one random real row.
    """
    columns = np.flatnonzero(~schema.is_carried)
    # On average a tree here sees only half of the columns, so there is time for twice the rows.
    pool = subsample(len(rows), 2 * affordable_rows(len(columns)), rng)
    donors = np.repeat(rng.choice(pool, count)[:, None], len(schema), axis=1)
    if not len(columns):
        return donors
    binned = Binned(schema, rows[pool], columns)
    real_classes = binned.coarse(rows[pool])
    new_classes = np.zeros((count, len(columns)), dtype=np.float32)
    for place, position in enumerate(columns):
        predictors = binned.predictors(place, among=np.arange(place))
        tree = ColumnTree(real_classes, place, predictors, _LEAF_ROWS)
        picks = _pick_from_same_leaf(tree.leaves(real_classes), tree.leaves(new_classes), rng)
        donors[:, position] = pool[picks]
        new_classes[:, place] = real_classes[picks, place]
    return donors


def _pick_from_same_leaf(real_leaves: Array, new_leaves: Array, rng: np.random.Generator) -> Array:
    """For each new row, a random real row in its leaf. Shape (new rows,)."""
    by_leaf = np.argsort(real_leaves, kind="stable")
    sorted_leaves = real_leaves[by_leaf]
    starts = np.searchsorted(sorted_leaves, new_leaves, side="left")
    ends = np.searchsorted(sorted_leaves, new_leaves, side="right")
    return by_leaf[rng.integers(starts, ends)]


def _by_ctgan(schema: Schema, frame: pd.DataFrame, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """CTGAN takes no missing values. So it learns the encoded rows, with each missing number set to the median."""
    model = require("ctgan", "The CTGAN synthesiser").CTGAN(epochs=_CTGAN_EPOCHS)
    model.set_random_state(int(rng.integers(2**31)))
    rows = schema.sample(count, rng)  # of which only the carried columns are kept
    learnt = np.flatnonzero(~schema.is_carried)
    table = pd.DataFrame(schema.encode(frame)[:, learnt], columns=[f"c{position}" for position in learnt])
    is_discrete = schema.is_category | (schema.span < _CTGAN_DISCRETE_SPAN)
    model.fit(table.fillna(table.median()), list(table.columns[is_discrete[learnt]]))
    rows[:, learnt] = schema.snap(model.sample(count).to_numpy(dtype=float), learnt)
    return schema.decode(rows)
