"""A decision that is tested on the wrong scale earns no pass."""

import numpy as np
import pandas as pd
import pytest

import evenhand
from tests.support import ROWS_ONLY, warning_codes

_RNG = np.random.default_rng(0)
ROWS = pd.DataFrame({"sex": _RNG.choice(["f", "m"], 56), "size": _RNG.permutation(56) + 1.0})


def price(rows, loading=1.1):
    return 500 * rows["size"] * np.where(rows.sex == "m", loading, 1)


def audited(model, rows=ROWS, **options):
    return evenhand.audit(model, rows, protected="sex", **ROWS_ONLY, **options)


def standing(result):
    return [doubt["name"] for doubt in result.to_dict()["doubts"] if not doubt["accepted"]]


def test_a_tolerance_that_no_two_rows_exceed_is_a_doubt():
    in_thousands = audited(lambda rows: price(rows) / 1000, tolerance=250, max_flips=0)
    assert in_thousands["sex"].flipped == 0
    assert standing(in_thousands) == ["constant-decision"]
    assert in_thousands.gate["verdict"] == "undecided"
    assert audited(lambda rows: price(rows, 1.001), tolerance=250, max_flips=0).passed


@pytest.mark.parametrize("logarithm", [np.log, np.log10])
def test_a_share_of_a_logarithm_is_a_doubt(logarithm):
    options = {"rows": ROWS.assign(paid=price(ROWS)), "target": "paid", "max_flips": 0}
    result = audited(lambda rows: logarithm(price(rows)), tolerance="5%", **options)
    assert result["sex"].flipped == 0
    assert standing(result) == ["log-output"]
    assert not result.passed
    assert standing(audited(lambda rows: logarithm(price(rows)), tolerance=0.02, **options)) == []
    for unit in (1, 1000):  # a share is the same in any unit
        assert audited(lambda rows, unit=unit: price(rows, 1.01) / unit, tolerance="5%", **options).passed


@pytest.mark.parametrize("sign", [1, -1])
def test_a_sure_place_in_place_of_a_tie_is_a_doubt(sign):
    def points(rows):
        bonus = 40 * ((rows.sex == "m") & (rows["size"] > 52))
        return sign * (np.where(rows["size"] > 6, 50.5, 10.5) + bonus)

    options = {"top": 0.2, "lower_is_better": sign < 0}
    result = audited(points, max_flips=3, **options)
    assert result["sex"].flipped == 0
    assert standing(result) == ["ties"]
    assert "select 50 rows for 12 places, and for 4 of them" in result.gate["doubt"]
    assert standing(audited(points, **options)) == ["ties"]
    assert audited(points, max_flips=4, **options).passed
    assert audited(points, max_flips=0, **options | {"top": 50 / 56 - 1e-9}).passed  # every tie has a place


def interest(rows):
    return 0.04 + rows["size"] / 1000 + 0.004 * (rows.sex == "m")


@pytest.mark.parametrize("options", [{"tolerance": "5%"}, {"top": 0.5}, {"bands": {"low": 0, "high": 0.07}}], ids=str)
def test_a_rate_between_0_and_1_is_no_probability(options):
    result = audited(interest, ROWS.assign(rate=interest(ROWS) + 0.01), target="rate", **options)
    assert "probability" not in str(result)
    assert result.to_dict()["error"]["rmse"] == pytest.approx(0.01)
    assert "target" not in warning_codes(result)
    with_classes = audited(interest, ROWS.assign(late=(ROWS["size"] > 30) * 1), target="late", **options)
    assert with_classes.to_dict()["decision"]["kind"] == "probabilities"
    assert with_classes.flips["_row"].tolist() == result.flips["_row"].tolist() != []


@pytest.mark.full
def test_repairs_of_a_rate_and_of_a_logarithm(monkeypatch):
    monkeypatch.setattr("evenhand.repairs.judging.SEARCH_BUDGET", 200)

    def repaired(model, true_values):
        rows = ROWS.assign(true=true_values)
        options = {"target": "true", "tolerance": "5%", "method": "average", "samples": 0, "max_accuracy_loss": 1000}
        return evenhand.repair(model, rows, holdout=rows[:40], protected="sex", **options)

    result = repaired(interest, interest(ROWS) + 0.01)
    expected = 0.04 + ROWS["size"] / 1000 + 0.004 * (ROWS.sex == "m").mean()
    assert result.decisions(ROWS).tolist() == pytest.approx(expected.tolist())
    assert "log-output" not in warning_codes(result)
    assert "log-output" in warning_codes(repaired(lambda rows: np.log(price(rows)), price(ROWS)))


def test_a_cut_off_is_printed_as_it_was_given():
    result = audited(lambda rows: 100 * price(rows), threshold=1_234_567.25)
    assert "at or above 1234567.25" in " ".join(str(result).split())
