"""Holds an audit to what a model's own library answers."""

import os

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.models.base import NoFastPath
from evenhand.models.loading import LoadOptions, load_model
from tests.support import ROWS_ONLY, brute_force, twins_of, warning_codes

_DRAWS = int(os.environ.get("EVENHAND_DRAWS", "1"))


def seeds(count):
    """EVENHAND_DRAWS multiplies the number, for a longer hunt."""
    return range(count * _DRAWS)


def quick_and_full(quick, full):
    """The seeds of a test that is too slow to run often with all of them."""
    return [seed if seed < quick else pytest.param(seed, marks=pytest.mark.full) for seed in seeds(full)]


def draw(rng, **choices):
    """One choice for each option."""
    return {name: values[rng.integers(len(values))] for name, values in choices.items()}


def pick(rng, *values):
    return draw(rng, value=values)["value"]


def people(count=300, seed=0):
    """Numbers only."""
    rng = np.random.default_rng(seed)
    numbers = {"pay": rng.normal(0, 1, count).round(2), "sex": rng.integers(2, size=count)}
    return pd.DataFrame({**numbers, "debts": rng.integers(5, size=count), "years": rng.normal(0, 1, count).round(1)})


def merit(rows):
    return rows.pay + rows.sex - rows.debts / 4 + rows.years / 3


def audit(model, rows, **options):
    return evenhand.audit(model, rows, **{"protected": "sex", **ROWS_ONLY, **options})


def assumptions(result):
    return " ".join(warning["message"] for warning in result.to_dict()["warnings"] if warning["code"] == "assumed")


def assert_as_library(model, decide, rows, data=None, **options):
    """`decide` gives the library's decisions for `rows`. `data` is the same rows, in the form that is audited."""
    result = audit(model, rows if data is None else data, **options)
    expected = brute_force(lambda table: np.ravel(decide(table)), rows, {"sex": rows.sex.unique()})
    flips = result.flips
    assert sorted(flips["_row"]) == np.flatnonzero(expected).tolist()
    assert "fast-path" not in warning_codes(result)
    if len(flips):
        assert flips["_decision"].tolist() == np.ravel(decide(rows.iloc[flips["_row"]])).tolist()
        twins = twins_of(flips, rows.columns).astype(rows.dtypes)
        assert flips["_twin_decision"].tolist() == np.ravel(decide(twins)).tolist()
    return result


def assert_core_as_library(model, chances, rows, within=1e-5):
    """An audit drops a core that fails its probe, which would hide a misreading that shows only on rare rows."""
    try:
        parts = load_model(model, LoadOptions()).model.parts()
    except NoFastPath:
        return
    if parts is not None and hasattr(parts.core, "probabilities"):
        ours = parts.core.probabilities(parts.transform(rows))
        np.testing.assert_allclose(ours, chances[:, -1:] if chances.shape[1] < 3 else chances, atol=within)


def decision_of(rng, chances, predict, classes):
    """Audit options for the model's own decision or for a threshold, and a function that decides likewise."""
    if rng.random() < 0.4:
        return {}, predict
    favoured = int(rng.integers(len(classes)))
    threshold = pick(rng, 0.2713, 0.4119, 0.6371)

    def decide(rows):
        shares = np.array(chances(rows), dtype=float)
        shares[:, favoured] = np.where(shares[:, favoured] >= threshold, np.inf, -np.inf)
        return np.asarray(classes)[shares.argmax(axis=1)]

    return {"threshold": threshold, "favourable": np.asarray(classes).tolist()[favoured]}, decide
