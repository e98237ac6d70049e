"""Approval, impact ratios and scoring shares, against pandas and Fairlearn."""

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, demographic_parity_ratio, selection_rate

import evenhand
from evenhand.report.impact import ratio
from tests.support import ROWS_ONLY


def people(count=3000, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"sex": rng.choice(["f", "m"], count), "race": rng.choice(list("abc"), count, p=[0.6, 0.3, 0.1])}
    )
    frame["x"] = (rng.normal(size=count) + 0.6 * (frame.sex == "m") - 0.4 * (frame.race == "c")).round(1)
    return frame.assign(w=rng.integers(1, 6, count) * (1 + (frame.x > 1)))


def chance(rows):
    return 1 / (1 + np.exp(-rows.x))


def audit(frame, model=chance, **options):
    defaults = {"protected": ["sex", "race"], "inputs": ["x"], "threshold": 0.6, **ROWS_ONLY}
    return evenhand.audit(model, frame, **defaults | options)


def groups_of(result, attribute):
    return result.groups[result.groups.attribute == attribute].set_index("group")


def impact_of(result, entry=0):
    return result.to_dict()["attributes"][entry]["impact"]


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.full)])
def test_approvals_and_ratios_equal_fairlearn_s(weight, seed):
    frame = people(seed=seed)
    result = audit(frame, weight=weight)
    approved = (chance(frame) >= 0.6).astype(int)
    weights = {"sample_weight": frame.w} if weight else {}
    for entry, names in enumerate([["sex"], ["race"], ["sex", "race"]]):
        given = {"y_true": approved, "y_pred": approved, "sensitive_features": frame[names]}
        expected = MetricFrame(metrics=selection_rate, sample_params=weights, **given).by_group
        groups = groups_of(result, ",".join(names))
        assert groups.index.tolist() == [name if isinstance(name, str) else ", ".join(name) for name in expected.index]
        np.testing.assert_allclose(groups.approval, expected, rtol=1e-12)
        np.testing.assert_allclose(groups.impact_ratio, expected / expected.max(), rtol=1e-12)
        assert groups.rows.tolist() == frame.groupby(names).size().tolist()
        assert (groups.impact_low <= groups.impact_ratio).all() and (groups.impact_ratio <= groups.impact_high).all()
        lowest = impact_of(result, entry)["lowest"]["ratio"]
        assert lowest == pytest.approx(demographic_parity_ratio(**given, **weights), rel=1e-12)


@pytest.mark.parametrize("lower_is_better", [False, True])
@pytest.mark.parametrize("weight", [None, "w"])
def test_the_share_that_beats_the_median(lower_is_better, weight):
    frame = people(1000)
    result = audit(frame, lower_is_better=lower_is_better, weight=weight)
    repeated = frame.loc[frame.index.repeat(frame.w)] if weight else frame
    beats = repeated.x < repeated.x.median() if lower_is_better else repeated.x > repeated.x.median()
    np.testing.assert_allclose(groups_of(result, "race").beats_median, beats.groupby(repeated.race).mean())


def test_labels_have_no_median_and_a_price_no_approval():
    frame = people(500)
    by_label = audit(frame, lambda rows: rows.x > 0, threshold=None).groups
    assert by_label.beats_median.isna().all() and by_label.impact_ratio.notna().all()
    by_price = audit(frame, lambda rows: 100 + 10 * rows.x, threshold=None, tolerance=5).groups
    assert by_price.beats_median.notna().all() and by_price.impact_ratio.isna().all()


def test_small_groups_and_rows_without_one_are_shown_and_decide_nothing():
    frame = people()
    frame.loc[:28, ["race", "x"]] = ["tiny", 5]
    frame.loc[100:199, ["race", "x"]] = [None, -5]
    result = audit(frame, protected="race")
    approval = (chance(frame) >= 0.6).groupby(frame.race).mean()
    impact = impact_of(result)
    groups = groups_of(result, "race")
    assert impact["reference"] == approval.drop("tiny").idxmax()
    assert groups.impact_ratio["tiny"] == pytest.approx(1 / approval.drop("tiny").max())
    assert groups.index[~groups.decides].tolist() == ["tiny", "(missing)"]
    assert (impact["lowest"]["group"], impact["without_group"], impact["small_groups"]) == ("c", 100, 1)
    assert impact_of(audit(frame, protected="race", min_group_rows=29))["reference"] == "tiny"


def test_where_all_groups_are_small_their_ratios_are_still_shown():
    frame = people(40)
    approval = (chance(frame) >= 0.6).groupby(frame.sex).mean()
    result = audit(frame, protected="sex")
    np.testing.assert_allclose(result.groups.impact_ratio, approval / approval.max())
    assert impact_of(result)["lowest"] is None and not result.groups.decides.any()


def test_a_named_reference():
    frame = people()
    result = audit(frame, groups={"race": {"reference": "c"}})
    approved = chance(frame) >= 0.6
    by_race = approved.groupby(frame.race).mean()
    np.testing.assert_allclose(groups_of(result, "race").impact_ratio, by_race / by_race["c"])
    assert impact_of(result, 1)["lowest"]["ratio"] == pytest.approx(by_race.drop("c").min() / by_race["c"])
    assert impact_of(result, 2)["reference"] == "m, c"


def test_a_value_names_its_band():
    frame = people().assign(age=np.arange(3000) % 50 + 20)
    assert impact_of(audit(frame, protected="age", groups={"age": {"reference": 35}}))["reference"] == "30 to 39"


@pytest.mark.parametrize(("attribute", "reference"), [("sex", "male"), ("w", 77), ("sex", "(missing)")])
def test_a_reference_that_is_no_group_is_refused_before_any_query(attribute, reference):
    with pytest.raises(evenhand.ConfigError, match=f"groups.{attribute}.reference"):
        audit(people(200), pytest.fail, protected=attribute, groups={attribute: {"reference": reference}})


def test_redaction_names_no_small_group_even_where_it_decides():
    frame = people(600)
    frame.loc[:4, ["race", "x"]] = ["SECRET", -5]
    options = {"min_group_rows": 3, "min_impact_ratio": 0.8}
    result = audit(frame, redact=True, **options)
    assert "SECRET" not in f"{result.to_dict()}{result}{result._repr_html_()}"
    assert result.gate["verdict"] == audit(frame, **options).gate["verdict"]
    assert groups_of(result, "race").impact_ratio.notna().sum() == 3


def test_a_ratio_is_never_rounded_up_to_a_limit():
    assert [ratio(value) for value in (0.3069, 0.7996, 0.4 / 0.5, 0.8004)] == ["0.307", "0.799", "0.800", "0.800"]


def test_the_report_shows_the_table_and_keeps_text_as_text():
    frame = people(600).replace({"race": {"c": "<b>c"}})
    page = audit(frame)._repr_html_()
    assert "Impact ratio" in page and "&lt;b&gt;c" in page and "<b>c" not in page
