"""People with derived columns, and plain pandas code that derives those columns again."""

import re
from unittest import mock

import joblib
import numpy as np
import pandas as pd

import evenhand

AGES = list(range(20, 61))
RELATIONS = ["Child", "Husband", "Single", "Wife"]
JOBS = ["clerk", "driver", "nurse"]
WORDS = {"Male": ["he", "his", "Mr", "John"], "Female": ["she", "her", "Ms", "Mary"]}


def workers(count=400, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.permutation(np.resize(AGES, count)),
            "sex": rng.choice(["Female", "Male"], count),
            "pay": rng.lognormal(10.5, 0.4, count).round(2),
            "debts": rng.integers(0, 10, count),
        }
    )
    merit = np.log(frame.pay / frame.age / 950) * 3 - (frame.debts - 5) / 4 + (frame.sex == "Male") - 0.5
    return with_ratio(frame).assign(outcome=(merit + rng.normal(0, 0.3, count) > 0).astype(int))


def with_ratio(frame, *_):
    return frame.assign(pay_per_year=frame.pay / frame.age)


def with_dummies(frame, seed=0, *, drop=()):
    rng = np.random.default_rng(seed)
    spouse = np.where(frame.sex == "Male", "Husband", "Wife")
    relation = np.where(rng.random(len(frame)) < 0.6, spouse, rng.choice(["Child", "Single"], len(frame)))
    raw = frame.assign(relation=relation, job=rng.choice(JOBS, len(frame)))
    return pd.get_dummies(raw, columns=["relation", "job"]).drop(columns=list(drop))


def with_notes(frame):
    templates = {
        "Male": "Mr John Heath, case {}. He says THE shed is his. HE agreed.",
        "Female": "Ms Mary Heath, case {}. She says THE shed is her. SHE agreed.",
    }
    return frame.assign(note=[templates[sex].format(case) for case, sex in enumerate(frame.sex)])


def notes_as(twin, frame):
    """Each note written anew for the twin's sex."""
    return twin.assign(note=with_notes(twin).note.where(frame.note.notna()))


def says(frame, pattern):
    return frame.note.fillna("").map(lambda note: bool(re.search(pattern, note)))


def with_birthdays(frame, seed=0):
    days = pd.to_timedelta(np.random.default_rng(seed).integers(0, 365, len(frame)), "D")
    born = pd.to_datetime((2024 - frame.age).astype(str)) + days
    return frame.assign(born=born.mask(frame.age == 24, pd.Timestamp("2000-02-29")))


def years_later(dates, years):
    moved = [date + pd.DateOffset(years=int(step)) for date, step in zip(dates, years, strict=True)]
    return pd.Series(moved, index=dates.index).astype(dates.dtype)


def repaired(model, frame, method="blind", **options):
    """The repair's file, read back. The searches that judge it are kept short."""
    with mock.patch("evenhand.repairs.judging.SEARCH_BUDGET", 40):
        result = evenhand.repair(model, frame, target="outcome", method=method, samples=0, out=method, **options)
    (repair,) = result.to_dict()["repairs"]
    assert repair["applies"], repair["reason"]
    return joblib.load(f"{method}/{repair['model']}")


def flipped_rows(result):
    return sorted(result.flips["_row"])


def where(flags):
    return np.flatnonzero(flags).tolist()
