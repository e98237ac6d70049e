"""Makes rows that look like the data."""

from __future__ import annotations

from typing import Any

import pandas as pd

from evenhand.config import settle
from evenhand.domain.realism import synthesis
from evenhand.numerics.randomness import stream
from evenhand.tables.dataset import open_dataset


def synthesise(data: Any, rows: int, *, seed: int | None = None, synthesiser: Any = "trees") -> pd.DataFrame:
    """Rows that look like the data. `synthesiser` is "trees", "ctgan", or a fitted object with `sample(rows)`."""
    settings = settle(seed=seed, synthesiser=synthesiser, samples=rows)
    frame = open_dataset(data, settings.read).frame
    return synthesis.synthesise(frame, rows, stream(settings.seed, "synthesis"), synthesiser)
