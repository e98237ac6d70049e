"""The figures that stand beside an audit's rates, against independent answers."""

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics

import evenhand
from tests.support import ROWS_ONLY, applicants, brute_force, scattered


@pytest.fixture(scope="module")
def summary(loans, lender):
    options = {"protected": ["sex", "race"], "target": "outcome", "favourable": "approved"}
    return evenhand.audit(lender, loans, **options, **ROWS_ONLY).to_dict()


@pytest.mark.parametrize("seed", range(3))
def test_the_first_hot_spot_is_the_planted_region(seed):
    def model(rows):
        planted = rows.hours.between(30, 44) & rows.job.isin(["b", "e"])
        return ((scattered(rows) < np.where(planted, 0.8, 0.02)) & (rows.sex == "m")) | (scattered(rows) > 0.9)

    result = evenhand.audit(model, applicants(6000, seed), protected="sex", favourable=True, **ROWS_ONLY)
    (spot,) = result.to_dict()["hot_spots"]
    expected = [{"column": "hours", "at_least": 30, "below": 45}, {"column": "job", "in": ["b", "e"]}]
    assert sorted(spot["conditions"], key=lambda condition: condition["column"]) == expected
    assert spot["confirmed"]["rate"] == pytest.approx(0.8, abs=0.08)
    assert [(group["group"], group["would_gain"] > 0) for group in spot["groups"]] == [("f", True), ("m", False)]


def test_flips_placed_at_random_give_no_hot_spot():
    def model(rows):
        return (scattered(rows) < 0.08) & (rows.sex == "m")

    for seed in range(12):
        assert evenhand.audit(model, applicants(2000, seed), protected="sex", **ROWS_ONLY).to_dict()["hot_spots"] == []


def test_group_figures_equal_fairlearns(summary, loans, lender):
    truth = loans.outcome == "approved"
    decisions = lender.predict(loans) == "approved"
    functions = {"approval": metrics.selection_rate, "true_positive_rate": metrics.true_positive_rate}
    functions["false_positive_rate"] = metrics.false_positive_rate
    for entry in summary["groups"]:
        theirs = metrics.MetricFrame(
            metrics=functions, y_true=truth, y_pred=decisions, sensitive_features=loans[entry["protected"]]
        )
        np.testing.assert_allclose(pd.DataFrame(entry["groups"])[list(functions)], theirs.by_group)
        np.testing.assert_allclose([entry["gaps"][name] for name in functions], theirs.difference())


def test_cutoffs_and_score_gaps_equal_a_plain_computation(summary, loans, lender):
    entry = summary["attributes"][0]
    for cut, rate in entry["cutoffs"][::6]:
        flips = brute_force(
            lambda rows, cut=cut: lender.predict_proba(rows)[:, 0] >= cut, loans, {"sex": ["Female", "Male"]}
        )
        assert rate == pytest.approx(flips.mean(), abs=1e-3)
    women, men = (lender.predict_proba(loans.assign(sex=sex))[:, 0] for sex in ("Female", "Male"))
    assert (
        entry["score_gaps"]["large_without_flip"] == ((abs(women - men) > 0.1) & ((women > 0.5) == (men > 0.5))).sum()
    )


def test_a_proxy_is_named_and_none_is_invented(loans):
    frame = loans.assign(height=(loans.sex == "Male") * 2 + np.random.default_rng(0).normal(size=len(loans)))
    result = evenhand.audit(
        lambda rows: rows.income > 50, frame, protected=["sex", "race"], target="outcome", **ROWS_ONLY
    )
    sex, race = result.to_dict()["proxies"]
    assert sex["auc"] == pytest.approx(0.92, abs=0.03)  # two normals, two deviations apart
    assert sex["columns"][0]["column"] == "height"
    assert race["auc"] < 0.56
