"""A model with a known share of flips, for tests of the gate and of stored results."""

import numpy as np
import pandas as pd

import evenhand
from tests.support import ROWS_ONLY


def people(count=2000, start=0):
    at = np.arange(start, start + count)
    return pd.DataFrame(
        {"key": at, "x": at % 100, "sex": np.where(at % 3, "f", "m"), "race": np.where(at % 7, "a", "b")}
    )


def biased(percent):
    """Flips exactly this share of the rows, by sex."""
    return lambda rows: ((rows.x + percent * (rows.sex == "m")) >= 50).astype(int)


def audit(percent, frame=None, **options):
    return evenhand.audit(
        biased(percent), people() if frame is None else frame, **{"protected": "sex", **ROWS_ONLY, **options}
    )
