"""Checks the form of a model's output."""

from __future__ import annotations

import numpy as np
import pandas as pd

from evenhand.errors import ModelError
from evenhand.numerics.arrays import Array

_EXPECTED_FORM = "It must return one label, one score or one row of class probabilities for each row."


def as_output(raw: object, count: int) -> Array:
    """A model's answer to `count` rows, as one label or value for each, or as probabilities (rows by classes)."""
    try:
        output = np.asarray(raw)
    except ValueError:  # rows of unequal length
        output = np.empty(())
    if output.ndim == 2 and output.shape[1] == 1:
        output = output[:, 0]
    if output.dtype == object and output.ndim and output.size and pd.api.types.is_list_like(output.flat[0]):
        raise ModelError(f"The model answered each row with a {type(output.flat[0]).__name__}. {_EXPECTED_FORM}")
    if output.ndim not in (1, 2) or len(output) != count or not output.size:
        form = f"shape {output.shape}" if output.ndim else type(raw).__name__
        raise ModelError(f"The model answered {count:,} rows with {form}. {_EXPECTED_FORM}")
    if output.dtype == object and pd.api.types.infer_dtype(output.ravel()) in ("floating", "mixed-integer-float"):
        output = output.astype(float)
    missing = ~np.isfinite(output) if output.dtype.kind == "f" else pd.isna(output)
    if missing.any():
        unanswered = missing.reshape(count, -1).any(axis=1).sum()
        raise ModelError(
            f"The model returned NaN or no answer for {unanswered:,} of {count:,} rows. "
            "Check the data for missing values and categories that it cannot handle."
        )
    return output
