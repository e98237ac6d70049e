"""What an indirect twin changes, what it holds, and who gets none."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier

from evenhand import ConfigError, EvenhandError
from evenhand.indirect.choice import choices
from evenhand.indirect.twins import make_twins
from tests.indirect.people import GAP_IN_HOURS, INPUTS, audit, decide, indirect, merit, people
from tests.support import Counted, assert_real_flips, fitted, plan_for, twins_of

FRAME = people()


def all_twins(frame, shifts):
    """Each row's twin, whether it flips or not."""
    plan = plan_for(model=decide, data=frame, protected="sex", twins={"sex": {"shifts": shifts}})
    made = make_twins(plan, choices(plan)["sex"], plan.rows)
    twins = plan.schema.decode(made.rows_of(made.moves), list(range(len(plan.schema))))
    return frame.iloc[made.moves.owners].reset_index(drop=True), twins


def test_only_the_attribute_and_the_shifts_change():
    rows, twins = all_twins(FRAME[["sex", "skill", "job", "hours"]], ["hours"])
    assert (twins.sex != rows.sex).all()
    assert twins[["skill", "job"]].equals(rows[["skill", "job"]])
    moves = (twins.hours - rows.hours).groupby(rows.sex).median()
    assert moves.to_dict() == pytest.approx({"F": GAP_IN_HOURS, "M": -GAP_IN_HOURS}, abs=0.5)


def test_a_category_moves_as_little_as_the_distributions_allow():
    frame = people(10_000)[["sex", "skill", "job", "hours"]].assign(hours=40)
    rows, twins = all_twins(frame, ["job"])
    shares = pd.crosstab(frame.job, frame.sex, normalize="columns")
    least = (shares.F - shares.M).abs().sum() / 2
    assert (twins.job != rows.job).mean() == pytest.approx(least, abs=0.02)
    assert twins.job[rows.sex == "F"].value_counts(normalize=True).to_dict() == pytest.approx(dict(shares.M), abs=0.02)
    assert (twins.job[(rows.sex == "F") & (rows.job == "trade")] == "trade").all()


@settings(max_examples=8, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.1, 0.6]), st.integers(0, 2), st.sampled_from([0, 0.5]))
def test_a_moved_value_is_one_that_the_data_holds(seed, missing, decimals, heaped):
    rng = np.random.default_rng(seed)
    frame = people(500, seed)
    hours = frame.hours.round(decimals).mask(rng.random(500) < heaped, 40)
    frame["hours"] = hours.mask(rng.random(500) < missing * (frame.sex == "F"))
    _, twins = all_twins(frame, ["job", "hours", "shoe"])
    assert len(twins) == len(frame)
    for column in ("job", "hours", "shoe"):
        assert twins[column].isin(frame[column]).all()


def test_the_flips_are_the_model_s_own_and_have_a_direction():
    result = audit(FRAME, ["job", "hours", "shoe"])
    figures = indirect(result)
    assert_real_flips(decide, result.indirect_flips, INPUTS)
    assert len(result.indirect_flips) == figures["flipped"] > 300
    assert figures["harmed"] == "F"
    women = result.indirect_flips.query("sex == 'F'")
    assert figures["groups"][0]["would_gain"] == (women["_twin_decision"] == 1).sum()
    assert result["sex"].flipped == 0
    assert indirect(audit(FRAME, ["job", "hours", "shoe"], favourable=0))["harmed"] == "M"


def test_shares_equal_shapley_values_by_hand_and_an_ignored_proxy_gets_none():
    result = audit(FRAME, ["job", "hours", "shoe"])
    rows = result.indirect_flips[INPUTS]
    twins = twins_of(result.indirect_flips, INPUTS)
    by_job = (decide(rows.assign(job=twins.job)) != decide(rows)).mean()
    by_hours = (decide(rows.assign(hours=twins.hours)) != decide(rows)).mean()
    of_hours = (by_hours + 1 - by_job) / 2
    shares = {driver["column"]: driver["share"] for driver in indirect(result)["drivers"]}
    assert shares == pytest.approx({"hours": of_hours, "job": 1 - of_hours, "shoe": 0})


def test_people_without_a_counterpart_are_left_out_and_counted():
    is_nurse = (FRAME.sex == "F") & (FRAME.index % 3 == 0)
    frame = FRAME.drop(columns="shoe").assign(job=FRAME.job.mask(is_nurse, "nurse"))
    frame.loc[frame.index[~is_nurse][:7], "sex"] = None
    result = audit(frame, ["hours"], max_indirect_rate=0.9)
    figures = indirect(result)
    assert figures["left_out"] == {
        "no_counterpart": is_nurse.sum(),
        "small_group": 0,
        "no_group": 7,
        "given_away_by": ["job"],
    }
    assert figures["tested"] == len(frame) - is_nurse.sum() - 7
    assert result.gate["verdict"] == "undecided"


@pytest.mark.parametrize("count", [12, 150])
def test_too_few_rows_never_pass(count):
    assert audit(people(count), ["hours", "shoe"], max_indirect_rate=0.9).gate["verdict"] == "undecided"


def reason_of(result):
    assert result.gate["verdict"] == "undecided"
    return indirect(result)["unsettled"]


def test_postcodes_with_few_rows_each_never_pass():
    rng = np.random.default_rng(1)
    is_redlined = rng.random(2000) < np.where(FRAME.sex[:2000] == "F", 0.7, 0.3)
    frame = FRAME[["sex", "skill"]][:2000].assign(postcode=2 * rng.integers(400, size=2000) + is_redlined)
    columns = {"postcode": {"type": "category"}}

    def model(rows):
        return (rows.skill > 2 * (rows.postcode % 2) - 1).astype(int)

    result = audit(frame, ["postcode"], model, columns=columns, max_indirect_rate=0.9)
    assert "many values of 'postcode' have under 30 rows" in reason_of(result)
    coarse = audit(frame.assign(postcode=frame.postcode % 40), ["postcode"], model, columns=columns)
    assert "unsettled" not in indirect(coarse)
    assert indirect(coarse)["rate"] == pytest.approx(0.4 * 0.68, rel=0.2)


@pytest.mark.parametrize("stored", [merit, decide])
def test_a_held_column_that_mirrors_the_answers_never_passes(stored):
    frame = FRAME.drop(columns="shoe").assign(logged=stored)
    assert "'logged' is held and mirrors" in reason_of(audit(frame, ["hours"], max_indirect_rate=0.9))
    expected = indirect(audit(frame.drop(columns="logged"), ["hours"]))["rate"]
    for mended in (audit(frame, ["hours", "logged"]), audit(frame, ["hours"], inputs=["skill", "job", "hours"])):
        assert "unsettled" not in indirect(mended)
        assert indirect(mended)["rate"] == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize(
    ("shifted", "derived"),
    [("hours", lambda rows: 52 * rows.hours), ("job", lambda rows: rows.job.map({"care": 1, "desk": 5, "trade": 3}))],
)
def test_a_held_column_that_fixes_a_shifted_one_never_passes(shifted, derived):
    frame = FRAME.drop(columns="shoe").assign(derived=derived)

    def model(rows):
        return rows.skill + rows.derived / frame.derived.std()

    options = {"threshold": model(frame).median(), "favourable": None, "max_indirect_rate": 0.9}
    assert f"above all 'derived', leave '{shifted}' almost no" in reason_of(audit(frame, [shifted], model, **options))
    mended = audit(frame, [shifted, "derived"], model, **options)
    assert mended.passed
    assert indirect(mended)["rate"] > 0.05


def test_it_says_what_is_held_and_which_shifts_the_model_does_not_take():
    printed = " ".join(str(audit(FRAME, ["shoe"], inputs=["skill", "job", "hours"])).split())
    assert "The model does not take shoe as input" in printed
    assert "Held as legitimate grounds: skill, job and hours." in printed


def test_the_fast_path_changes_nothing():
    frame = FRAME.assign(hired=decide(FRAME))
    model = fitted(LGBMClassifier(n_estimators=15, verbose=-1, n_jobs=1), frame.drop(columns="sex"), "hired")
    fast, slow = (audit(frame, ["hours", "shoe"], model, target="hired", fast_path=on) for on in (True, False))
    assert fast.to_dict()["model"]["fast_path"]
    assert indirect(fast) | {"examples": None} == indirect(slow) | {"examples": None}


def test_a_price_flips_beyond_its_tolerance():
    result = audit(FRAME, ["hours", "shoe"], lambda rows: 100 + 10 * merit(rows), favourable=None, tolerance="10%")
    rows = result.indirect_flips
    assert ((merit(twins_of(rows, INPUTS)) - merit(rows)).abs() > 0.1 * (10 + merit(rows)) - 1e-9).all()
    assert 0.2 < indirect(result)["rate"] < 0.8


def test_weights_count_as_repeated_rows():
    frame = FRAME.assign(w=np.where(FRAME.skill.abs() > 1, 5, 1))
    result = audit(frame, ["hours", "shoe"], weight="w")
    assert indirect(result)["rate"] == pytest.approx(frame.w[result.indirect_flips["_row"]].sum() / frame.w.sum())


def test_the_queries_keep_to_the_plan():
    model = Counted(decide)
    queries = audit(FRAME, ["job", "hours", "shoe"], model).to_dict()["queries"]
    assert model.rows == queries["spent"] <= queries["planned"]
    with pytest.raises(ConfigError, match="for indirect twins"):
        audit(FRAME, ["hours"], max_queries=3 * len(FRAME))


def test_indicators_move_as_one_column():
    frame = pd.get_dummies(FRAME.drop(columns=["hours", "shoe"]), columns=["job"], dtype=int)

    def model(rows):
        return (rows.skill + rows.job_trade > 0.5).astype(int)

    twins = audit(frame, ["job"], model).indirect_flips.filter(like="twin.job_")
    assert len(twins) > 100
    assert (twins.sum(axis=1) == 1).all()
    with pytest.raises(ConfigError, match="List 'job', which stands for all of them"):
        audit(frame, ["job_trade"], model)


@pytest.mark.parametrize(
    ("shifts", "options", "message"),
    [
        (["huors"], {}, "Did you mean 'hours'"),
        (["hours", "hours"], {}, "more than once"),
        (["sex"], {}, "'sex' is protected"),
        (["hired"], {"target": "hired"}, "'hired' is the target"),
        (["w"], {"weight": "w"}, "'w' is the sample weight"),
    ],
)
def test_a_wrong_choice_is_refused_before_any_query(shifts, options, message):
    model = Counted(decide)
    with pytest.raises(EvenhandError, match=message):
        audit(FRAME.assign(hired=decide(FRAME), w=1), shifts, model, **options)
    assert model.rows == 0
