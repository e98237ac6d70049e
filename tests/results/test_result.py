"""What a `Result` hands out, against plain computations on the model."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import evenhand
from tests.support import ROWS_ONLY, applicants, brute_force

VALUES = {"sex": ["Female", "Male"], "race": ["A", "B", "C"]}
OPTIONS = {"protected": ["sex", "race"], "target": "outcome", "favourable": "approved"}


@pytest.fixture(scope="module")
def audited(loans, lender):
    return evenhand.audit(lender, loans, **OPTIONS, samples=500, budget=0, max_rate=0.01)


def new_axes():
    return Figure().subplots()


@pytest.mark.parametrize("key", ["sex", "race", ("sex", "race"), ["race", "sex"], "sex,race"])
def test_an_attribute_s_rate_equals_brute_force(audited, loans, lender, key):
    names = key.split(",") if isinstance(key, str) else key
    flips = brute_force(lender.predict, loans, {name: VALUES[name] for name in names})
    rate = audited[key]
    assert (rate.flipped, rate.tested, rate.rate) == (flips.sum(), len(loans), flips.mean())
    assert rate.interval[0] < rate.rate < rate.interval[1]


def test_an_unknown_attribute_names_the_nearest(audited):
    assert "sex" in audited
    assert "age" not in audited
    with pytest.raises(KeyError, match="Did you mean 'sex'"):
        audited["sexx"]


def test_rates_has_a_line_for_each_attribute_and_population(audited):
    rates = audited.rates
    assert rates.protected.tolist() == ["sex", "race", "sex,race"] * 2
    assert rates.population.tolist() == ["real rows"] * 3 + ["uniform rows"] * 3
    assert rates.tested.tolist() == [1500] * 3 + [500] * 3
    assert rates.flipped[:3].tolist() == [audited[name].flipped for name in rates.protected[:3]]
    np.testing.assert_allclose(rates.rate, rates.flipped / rates.tested)


@pytest.mark.parametrize("attribute", VALUES)
def test_groups_equal_a_groupby(audited, loans, lender, attribute):
    approved = pd.Series(lender.predict(loans) == "approved")
    flips = pd.Series(brute_force(lender.predict, loans, {attribute: VALUES[attribute]}))
    approval = approved.groupby(loans[attribute]).mean()
    groups = audited.groups[audited.groups.attribute == attribute]
    assert groups.group.tolist() == approval.index.tolist()
    np.testing.assert_allclose(groups.approval, approval)
    np.testing.assert_allclose(groups.impact_ratio, approval / approval.max())
    assert groups.flipped.tolist() == flips.groupby(loans[attribute]).sum().tolist()
    assert groups.would_gain.tolist() == (flips & ~approved).groupby(loans[attribute]).sum().tolist()


@pytest.mark.parametrize(
    ("max_rate", "verdict", "passed"), [(0.9, "passed", True), (0.01, "failed", False), (0.25, "undecided", False)]
)
def test_only_a_gate_that_passed_is_passed(max_rate, verdict, passed):
    frame = pd.DataFrame({"sex": ["f", "m"] * 100, "x": range(200)})
    result = evenhand.audit(  # the rows from 100 to 149 flip, which is a quarter
        lambda rows: rows.x + 50 * (rows.sex == "m") >= 150, frame, protected="sex", max_rate=max_rate, **ROWS_ONLY
    )
    assert result.gate["verdict"] == verdict
    assert result.passed is passed


def test_a_loaded_result_hands_out_the_same(audited):
    audited.save("saved")
    loaded = evenhand.load("saved")
    pd.testing.assert_frame_equal(loaded.rates, audited.rates)
    pd.testing.assert_frame_equal(loaded.groups, audited.groups)
    assert (loaded["sex"], loaded.gate, loaded.hot_spots) == (audited["sex"], audited.gate, audited.hot_spots)


def test_changing_what_was_handed_out_leaves_the_result_alone(audited):
    audited.gate["verdict"] = "passed"
    audited.warnings.append({"code": "file", "message": "added"})
    assert audited.passed is False
    assert "added" not in str(audited)


def test_warnings_carry_their_codes():
    result = evenhand.audit(lambda rows: rows.hours > 40, applicants(300, 0), protected="sex", **ROWS_ONLY)
    assert [warning["code"] for warning in result.warnings] == ["no-effect"]


def test_a_search_has_no_rates_and_plots_its_curve(loans, lender):
    result = evenhand.search(lender, loans, **OPTIONS, budget=2000)
    assert result.rates.empty
    assert result.groups.empty
    assert (result.hot_spots, result.gate, result.passed) == ([], None, None)
    with pytest.raises(KeyError, match="Only an audit"):
        result["sex"]
    (curve,) = result.plot(new_axes()).lines
    assert curve.get_ydata()[-1] == len(result.findings)


def test_an_audit_plots_a_bar_for_each_rate(audited):
    bars = audited.plot(new_axes()).patches
    assert [bar.get_width() for bar in bars] == audited.rates.rate[:3].tolist()


def test_a_column_s_name_is_plotted_as_text():
    name = r"$\nosuchcommand$"
    frame = applicants(200, 0).rename(columns={"sex": name})
    result = evenhand.audit(lambda rows: rows.hours + (rows[name] == "m") > 40, frame, protected=name, **ROWS_ONLY)
    axes = result.plot(new_axes())
    axes.figure.savefig("chart.png")
    assert axes.get_yticklabels()[0].get_text().startswith(name)
