"""Impact from group probabilities, beside the truth of a simulated population."""

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.measure.impact import Standing, impact_of
from evenhand.measure.members import Members
from tests.support import ROWS_ONLY

PROBABILITIES = {"race": {"probabilities": {"A": "p_a", "B": "p_b"}}}


def population(count, sharpness=0.5, rates=(0.6, 0.36), by_place=0.0, seed=0):
    """The probabilities are calibrated. `by_place` is how far approval follows them within a group."""
    rng = np.random.default_rng(seed)
    p_b = rng.beta(0.3 / sharpness, 0.7 / sharpness, count)
    is_b = rng.random(count) < p_b
    approved = rng.random(count) < np.where(is_b, rates[1], rates[0]) - by_place * (p_b - 0.3)
    frame = pd.DataFrame({"p_a": 1 - p_b, "p_b": p_b, "x": approved + rng.random(count) / 2})
    return frame.assign(sex=rng.choice(["f", "m"], count), w=rng.integers(1, 4, count)), is_b


def audit(frame, **options):
    defaults = {"protected": "race", "groups": PROBABILITIES, "inputs": ["x"], **ROWS_ONLY}
    return evenhand.audit(lambda rows: (rows.x >= 1).astype(int), frame, **defaults | options)


@pytest.mark.parametrize("weight", [None, "w"])
def test_both_estimates_equal_their_formulas(weight):
    import statsmodels.api as sm

    frame, _ = population(3000)
    frame.loc[:49, ["p_a", "p_b"]] = np.nan
    result = audit(frame, protected=["sex", "race"], weight=weight)
    known = frame.dropna()
    for prefix, rows in (("", known), ("f, ", known[known.sex == "f"])):
        weights = rows.w if weight else np.ones(len(rows))
        groups = result.groups.set_index("group").loc[[f"{prefix}A", f"{prefix}B"]]
        expected = [np.average(rows.x >= 1, weights=weights * rows[name]) for name in ("p_a", "p_b")]
        np.testing.assert_allclose(groups.approval, expected)
        np.testing.assert_allclose(
            groups.linear_approval, sm.WLS(rows.x >= 1, rows[["p_a", "p_b"]], weights).fit().params
        )
        assert groups.rows.tolist() == rows[["p_a", "p_b"]].sum().round().tolist()
        assert groups.flipped.isna().all()
    entry = result.to_dict()["attributes"][1]
    assert entry["impact"]["without_group"] == 50
    assert [group["group"] for group in entry["groups"]] == ["A (likeliest)", "B (likeliest)", "(missing)"]


def test_attenuation_buys_no_pass():
    frame, is_b = population(20_000)
    true_ratio = (frame.x >= 1)[is_b].mean() / (frame.x >= 1)[~is_b].mean()
    (check,) = audit(frame, min_impact_ratio=0.8).gate["checks"]
    assert true_ratio < 0.65 < 0.8 < check["value"]
    assert check["linear"] == pytest.approx(true_ratio, abs=0.04)
    assert (check["verdict"], check["rows_needed"]) == ("undecided", None)
    assert audit(population(20_000, rates=(0.6, 0.6))[0], min_impact_ratio=0.8).passed
    assert audit(population(20_000, sharpness=10)[0], min_impact_ratio=0.8).gate["verdict"] == "failed"


@pytest.mark.full
def test_a_streamed_file_gives_what_a_loaded_one_does(monkeypatch):
    frame, _ = population(3000)
    frame.loc[2900:2939, "sex"] = "x"
    frame.to_csv("rows.csv", index=False)
    options = {"protected": ["sex", "race"], "weight": "w", "groups": PROBABILITIES | {"sex": {"reference": "x"}}}
    loaded = audit("rows.csv", **options)
    monkeypatch.setattr("evenhand.tables.files.limits.PARTITION_BYTES", 30_000)
    monkeypatch.setattr("evenhand.tables.dataset.SAMPLE_ROWS", 200)
    pd.testing.assert_frame_equal(audit("rows.csv", jobs=2, **options).groups, loaded.groups)


def lowest(frame):
    members = Members.of([{"A": frame.p_a.to_numpy(), "B": frame.p_b.to_numpy()}])
    return impact_of(members, Standing.of(members, ["A"], 30), frame.x.to_numpy() >= 1, None)["lowest"]


def test_probabilities_that_say_nothing_settle_nothing():
    frame, _ = population(5000)
    figures = lowest(frame.assign(p_a=0.7, p_b=0.3))
    assert figures["ratio"] == pytest.approx(1)
    assert (figures["interval"], figures["linear"]["ratio"]) == ([0, None], None)


@pytest.mark.full
def test_the_linear_interval_covers_the_true_ratio():
    intervals = np.array([lowest(population(1000, seed=seed)[0])["linear"]["interval"] for seed in range(300)])
    assert 0.92 < ((intervals[:, 0] <= 0.6) & (intervals[:, 1] >= 0.6)).mean() < 0.98
