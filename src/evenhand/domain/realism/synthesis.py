"""Rows that look like the data. They are not anonymous: each value, and now and then a whole row, is a real one."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from evenhand.domain.inference import Role, infer_column
from evenhand.domain.realism.conditional import Binned, affordable_rows, grow, leaves
from evenhand.domain.schema import Schema
from evenhand.errors import DataError, require
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import subsample

_LEAF_ROWS = 8
_CTGAN_EPOCHS = 300


def lenders(schema: Schema, rows: Rows, count: int, rng: np.random.Generator) -> Array:
    """For each new row and column, the real row whose value it takes.

    Column by column, a tree on the columns so far picks the real rows that are like the new one.
    """
    columns = np.flatnonzero(~schema.is_carried)
    pool = subsample(len(rows), 2 * affordable_rows(len(columns)), rng)
    chosen = np.repeat(rng.choice(pool, count)[:, None], len(schema), axis=1)
    if not len(columns):
        return chosen
    binned = Binned(schema, rows[pool], columns)
    real = binned.coarse(rows[pool])
    made = np.zeros((count, len(columns)), dtype=np.float32)
    for place, at in enumerate(columns):
        predictors = binned.predictors(place, np.arange(place))
        tree = grow(real, place, predictors, _LEAF_ROWS)
        homes = leaves(tree, real, predictors)
        wanted = leaves(tree, made, predictors)
        order = np.argsort(homes, kind="stable")
        picks = order[rng.integers(*(np.searchsorted(homes[order], wanted, side) for side in ("left", "right")))]  # type: ignore[call-overload]
        chosen[:, at] = pool[picks]
        made[:, place] = real[picks, place]
    return chosen


def synthesise(frame: pd.DataFrame, count: int, rng: np.random.Generator, synthesiser: Any = "trees") -> pd.DataFrame:
    """`synthesiser` is "trees", "ctgan", or a fitted object with `sample(count)`, such as a CTGAN."""
    schema = Schema(infer_column(frame[label], None, Role()) for label in frame)
    if isinstance(synthesiser, str) and synthesiser == "trees":
        chosen = lenders(schema, schema.encode(frame), count, rng)
        return pd.DataFrame(
            {label: frame[label].iloc[chosen[:, at]].reset_index(drop=True) for at, label in enumerate(frame)}
        )
    if isinstance(synthesiser, str):
        return _by_ctgan(schema, frame, count, rng)
    made: pd.DataFrame = synthesiser.sample(count)
    if absent := [label for label in frame if label not in made]:
        raise DataError(f"The synthesiser's rows lack the columns {absent}. Fit it on the same columns as the data.")
    return made[list(frame)]


def _by_ctgan(schema: Schema, frame: pd.DataFrame, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """CTGAN takes no missing values, so it learns the encoded rows, with a number's gaps at its median."""
    model = require("ctgan", "The CTGAN synthesiser").CTGAN(epochs=_CTGAN_EPOCHS)
    model.set_random_state(int(rng.integers(2**31)))
    learnt = np.flatnonzero(~schema.is_carried)
    rows = schema.sample(count, rng)
    table = pd.DataFrame(schema.encode(frame)[:, learnt], columns=[f"c{at}" for at in learnt])
    model.fit(
        table.fillna(table.median()), [f"c{at}" for at in learnt if schema.is_category[at] or schema.span[at] < 8]
    )
    rows[:, learnt] = schema.snap(model.sample(count).to_numpy(dtype=float), learnt)
    return schema.decode(rows)
