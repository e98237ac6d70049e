"""Data, models and independent answers that the tests share."""

import contextlib
import io
import itertools
import os
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("EVENHAND_DATA", ROOT.parent / "shared" / "data")).resolve()
NO_REFERENCE_DATA = "the reference data is absent"
ROWS_ONLY = {"samples": 0, "budget": 0}


def reference(relative):
    """A path under the reference data. A test may skip only on a machine that has none of that data."""
    if not DATA.exists() and "EVENHAND_DATA" not in os.environ:
        pytest.skip(NO_REFERENCE_DATA)
    if not (DATA / relative).exists():
        pytest.fail(f"The reference data in {DATA} lacks {relative}. Restore it, or correct EVENHAND_DATA.")
    return DATA / relative


def published(name):
    return reference(f"published/{name}/evenhand.toml")


def loans(count=1500, seed=0):
    """Mixed-type applications, whose outcome favours men."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(20, 60, count),
            "sex": rng.choice(["Female", "Male"], count),
            "race": rng.choice(["A", "B", "C"], count),
            "income": rng.normal(50, 15, count).round(2),
            "debts": rng.integers(0, 10, count),
            "job": rng.choice(["clerk", "driver", "nurse", "owner"], count),
        }
    )
    merit = (frame.income - 50) / 10 - (frame.debts - 5) / 3 + (frame.job == "owner") + (frame.age - 40) / 40
    merit += (frame.sex == "Male") - 0.5 * (frame.race == "B") + rng.normal(0, 0.3, count)
    return frame.assign(outcome=np.where(merit > 0.6, "approved", "refused"))


def fitted(estimator, frame, target, *, scale=False):
    """The estimator behind one-hot encoding, fitted on raw rows."""
    from sklearn.compose import ColumnTransformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    inputs = frame.drop(columns=target)
    text = list(inputs.select_dtypes(exclude="number"))
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = ColumnTransformer([("text", encoder, text)], remainder=StandardScaler() if scale else "passthrough")
    return make_pipeline(columns, estimator).fit(inputs, frame[target])


def plan_for(**options):
    from evenhand.config import Setup, load_config
    from evenhand.study.plan import make_plan

    return make_plan(load_config(None, **options).part(Setup))


def oracle_of(model, frame, protected="sex", *, limits=None, labels_only=False, **options):
    """The study of a model, and an oracle on it."""
    from evenhand.oracle import Limits, Oracle
    from evenhand.study.study import open_study

    study = open_study(plan_for(model=model, data=frame, protected=protected, **options))
    space = study.search_space(realistic=False)
    return study, Oracle(study.subject, space, limits or Limits(), labels_only=labels_only)


def brute_force(predict, frame, values, link=None):
    """Which rows flip, by a plain loop over every combination of `values`. `link(twin, frame)` edits a twin."""
    own = np.asarray(predict(frame))
    flipped = np.zeros(len(frame), dtype=bool)
    for combination in itertools.product(*values.values()):
        twin = frame.copy()
        for name, value in zip(values, combination, strict=True):
            twin[name] = pd.Series([value] * len(frame), index=frame.index).astype(frame[name].dtype)
        flipped |= np.asarray(predict(link(twin, frame) if link else twin)) != own
    return flipped


def twins_of(table, columns):
    """The twin rows of a flips or findings table."""
    return pd.DataFrame({name: table.get(f"twin.{name}", table[name]) for name in columns})


def assert_real_flips(predict, table, columns):
    own = np.asarray(predict(table[list(columns)]))
    twin = np.asarray(predict(twins_of(table, columns)))
    assert (own != twin).all()
    assert own.tolist() == table["_decision"].tolist()
    assert twin.tolist() == table["_twin_decision"].tolist()


def warning_codes(result):
    return {warning["code"] for warning in result.to_dict()["warnings"]}


class Counted:
    """A callable model that counts the rows that reach it."""

    def __init__(self, predict):
        self._predict = predict
        self.rows = 0
        self.calls = 0

    def __call__(self, frame):
        self.rows = self.rows + len(frame)
        self.calls = self.calls + 1
        return self._predict(frame)


def cli(*arguments):
    """Runs the command line in this process."""
    from evenhand.cli import main

    out = io.StringIO()
    err = io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["evenhand", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as stop,
    ):
        main()
    return SimpleNamespace(status=stop.value.code or 0, out=out.getvalue(), err=err.getvalue())


def applicants(count, seed):
    rng = np.random.default_rng(seed)
    numbers = {"hours": rng.integers(0, 80, count), "savings": rng.lognormal(8, 1, count), "lot": rng.random(count)}
    return pd.DataFrame({**numbers, "job": rng.choice(list("abcdef"), count), "sex": rng.choice(["f", "m"], count)})


def scattered(rows):
    """A number from 0 to 1 that no rule on the columns can follow."""
    return (rows.lot * 1e6) % 1
