"""Applicants whose hours and job depend on their sex, and a model that never sees it."""

import numpy as np
import pandas as pd

import evenhand
from tests.support import ROWS_ONLY

INPUTS = ["skill", "job", "hours", "shoe"]
GAP_IN_HOURS = 6


def people(count=3000, seed=0):
    rng = np.random.default_rng(seed)
    is_man = rng.random(count) < 0.5
    skill = rng.normal(size=count).round(2)
    return pd.DataFrame(
        {
            "sex": np.where(is_man, "M", "F"),
            "skill": skill,
            "job": np.where(rng.random(count) < 0.3 + 0.3 * is_man, "trade", rng.choice(["care", "desk"], count)),
            "hours": (35 + 2 * skill + GAP_IN_HOURS * is_man + rng.normal(0, 5, count)).round(1),
            "shoe": (39 + 4 * is_man + rng.normal(0, 2, count)).round(1),
        }
    )


def merit(rows):
    """Shoe size, the best proxy of all, counts for nothing."""
    return rows.skill + (rows.hours - 38) / 6 + 0.7 * (rows.job == "trade")


def decide(rows):
    return (merit(rows) > 0.5).astype(int).to_numpy()


def audit(frame, shifts, model=decide, **options):
    defaults = {"protected": "sex", "favourable": 1, "twins": {"sex": {"shifts": shifts}}, **ROWS_ONLY}
    return evenhand.audit(model, frame, **defaults | options)


def indirect(result):
    return result.to_dict()["attributes"][0]["indirect"]
