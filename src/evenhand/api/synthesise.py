"""`evenhand.synthesise`."""

from __future__ import annotations

import pandas as pd

from evenhand.config import load_config
from evenhand.domain.realism import synthesis
from evenhand.numerics.randomness import stream
from evenhand.tables.dataset import open_dataset


def synthesise(data: object, rows: int, *, seed: int | None = None, synthesiser: object = "trees") -> pd.DataFrame:
    """Makes rows that look like the data.

    Example:
        traffic = evenhand.synthesise(frame, 1000)

    Args:
        data: The real rows: a DataFrame, an array or a file.
        rows: How many to make.
        seed: The random seed. Default: 0.
        synthesiser: "trees", "ctgan", or a fitted object with `sample(rows)`.
    """
    checked = load_config(seed=seed, synthesiser=synthesiser, samples=rows)
    frame = open_dataset(data, checked.read).frame
    return synthesis.synthesise(frame, rows, stream(checked.seed, "synthesis"), synthesiser)
