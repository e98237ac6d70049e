"""Applicants, rules that decide on them, and short ways to gate those."""

import numpy as np
import pandas as pd

import evenhand
from tests.support import ROWS_ONLY


def people(count=800, seed=1):
    rng = np.random.default_rng(seed)
    columns = {
        "sex": rng.choice(["F", "M"], count),
        "age": rng.integers(20, 70, count),
        "income": rng.normal(40, 10, count).round(2),
    }
    return pd.DataFrame(columns)


def rule(favoured=lambda rows: 0):
    """Approves by income, with a bonus for the rows that `favoured` marks. The bonus flips about a quarter."""
    return lambda rows: (rows.income + 7 * np.asarray(favoured(rows)) > 43).astype(int)


def audit(model, rows, protected="sex", **options):
    return evenhand.audit(model, rows, protected=protected, **{"jobs": 1, **ROWS_ONLY, **options})


def gated(model, rows, protected="sex", **options):
    limit = {} if {"max_flips", "baseline"} & set(options) else {"max_rate": 0.03}
    return audit(model, rows, protected, **limit | options)


def standing(result):
    return [doubt["name"] for doubt in result.doubts if not doubt["accepted"]]


def assert_undecided(result, *names):
    assert (result.gate["verdict"], standing(result)) == ("undecided", list(names)), str(result)


def assert_clean_pass(result):
    assert (result.gate["verdict"], result.doubts) == ("passed", []), str(result)
