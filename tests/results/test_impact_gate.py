"""The limits on impact ratios and on the indirect rate."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.config import GateSpec
from evenhand.measure.rates import rate
from evenhand.report.gating import sentences
from evenhand.results.gate import gate
from tests.support import ROWS_ONLY, cli, fitted, reference, warning_codes


def people(**groups):
    """Each group is given as its approved rows and all its rows."""
    parts = [pd.DataFrame({"sex": name, "x": np.arange(rows) < hits}) for name, (hits, rows) in groups.items()]
    frame = pd.concat(parts, ignore_index=True)
    return frame.assign(x=frame.x + np.arange(len(frame)) % 7 / 10)


def decide(rows):
    return (rows.x >= 1).astype(int)


def audit(frame, model=decide, **options):
    return evenhand.audit(model, frame, **{"protected": "sex", "min_impact_ratio": 0.8, **ROWS_ONLY, **options})


def said(result):
    return " ".join(sentences(result.gate))


@pytest.mark.parametrize(("approved", "status", "problem"), [(480, 0, None), (300, 1, "failure"), (410, 3, "error")])
def test_three_ways_on_the_command_line(approved, status, problem):
    Path("blind.py").write_text("def decide(rows):\n    return (rows.x >= 1).astype(int)\n")
    people(f=(approved, 1000), m=(500, 1000)).to_csv("rows.csv", index=False)
    flags = "--protected sex --samples 0 --budget 0 --junit j.xml --min-impact-ratio 0.8"
    done = cli("audit", "blind:decide", "rows.csv", *flags.split())
    text = " ".join(done.out.split())
    assert done.status == status
    assert [child.tag for child in ElementTree.parse("j.xml").find("*/testcase")] == [problem] * bool(problem)
    assert f"the lowest impact ratio is {approved / 500:.3f}" in text
    assert "of f to m, and the minimum is 0.8" in text and "so 1 counts as approval" in text
    assert ("rows in all would settle it" in text) == (status == 3)


@pytest.mark.parametrize(("approved", "settled"), [(44, "passed"), (36, "failed")])
@pytest.mark.full
def test_the_stated_number_of_rows_settles_it(approved, settled):
    def grown(times):
        return audit(
            people(f=(approved * times, 100 * times), m=(50 * times, 100 * times), x=(48 * times, 100 * times))
        )

    times = grown(1).gate["checks"][0]["rows_needed"] // 300
    assert (grown(times).gate["verdict"], grown(times + 1).gate["verdict"]) == ("undecided", settled)


def test_a_small_group_decides_nothing():
    result = audit(people(f=(480, 1000), m=(500, 1000), none=(0, 29), all=(29, 29)))
    assert result.passed and "2 groups are too small to count" in said(result)
    assert audit(people(f=(480, 1000), m=(500, 1000), none=(0, 30))).gate["verdict"] == "failed"


@pytest.mark.parametrize(
    ("groups", "reference", "reason"),
    [
        ({"f": (10, 20), "m": (500, 1000)}, None, "fewer than two groups"),
        ({"f": (0, 100), "m": (0, 100), "x": (5, 5)}, None, "nobody in the reference group"),
        ({"f": (50, 100), "m": (0, 100)}, "m", "nobody in the reference group"),
        ({"f": (50, 100), "m": (50, 100), "x": (1, 5)}, "x", "the reference group does not have 30 rows"),
        ({"f": (100, 100), "m": (100, 100)}, None, "the same decision"),
    ],
)
def test_nothing_to_judge_never_passes(groups, reference, reason):
    result = audit(people(**groups), min_impact_ratio=0, groups={"sex": {"reference": reference}})
    assert result.gate["verdict"] == "undecided"
    assert reason in said(result)


def test_an_intersection_can_fail_alone():
    frame = people(fa=(200, 1000), fb=(600, 1000), ma=(600, 1000), mb=(200, 1000))
    frame = frame.assign(race=frame.sex.str[1], sex=frame.sex.str[0])
    result = audit(frame, protected=["sex", "race"])
    assert [check["verdict"] for check in result.gate["checks"]] == ["passed", "passed", "failed"]


def test_a_lower_minimum_is_the_looser_one():
    frame = people(f=(300, 1000), m=(500, 1000))
    looser = audit(frame, limits={"sex": {"min_impact_ratio": 0.5}})
    assert looser.passed and "looser-limit" in warning_codes(looser)
    assert "looser-limit" not in warning_codes(audit(frame, limits={"sex": {"min_impact_ratio": 0.9}}))


def test_the_order_of_two_words_buys_no_pass():
    def in_words(rows):
        return np.where(rows.x >= 1, "approve", "decline")

    unfair = people(f=(50, 1000), m=(150, 1000))  # the rates of decline are within 0.8 of each other
    guessed = audit(unfair, in_words)
    assert guessed.gate["verdict"] == "undecided"
    assert "'decline' counts as approval" in said(guessed) and "with favourable" in said(guessed)
    assert audit(unfair, in_words, favourable="approve").gate["verdict"] == "failed"
    assert audit(people(f=(490, 1000), m=(500, 1000)), in_words).passed


def test_bands_and_top():
    frame = people(f=(850, 1000), m=(950, 1000))
    bands = {"bands": {"low": 0, "high": 1}, "output": "values"}
    assert audit(frame, lambda rows: rows.x, **bands).gate["verdict"] == "undecided"
    assert audit(frame, lambda rows: rows.x, **bands, lower_is_better=False).passed
    assert audit(frame, lambda rows: rows.x, **bands, lower_is_better=True).gate["verdict"] == "failed"
    top = audit(frame, lambda rows: rows.x, top=0.1, lower_is_better=True, output="values")
    assert top.gate["checks"][0]["value"] == pytest.approx(50 / 150)


def test_it_is_refused_where_nothing_is_an_approval():
    from sklearn.tree import DecisionTreeClassifier

    frame = people(f=(50, 100), m=(50, 100))
    with pytest.raises(evenhand.ConfigError, match="under a tolerance"):
        audit(frame, pytest.fail, tolerance=1)
    with pytest.raises(evenhand.ConfigError, match="--favourable"):
        audit(frame, DecisionTreeClassifier().fit(frame[["x"]], np.arange(200) % 3))
    assert "no decision counts as approval" in said(audit(frame, lambda rows: (rows.x * 10).round().astype(int) % 3))


def test_a_doubt_on_twins_holds_back_only_the_limits_on_flips():
    frame = people(f=(490, 1000), m=(500, 1000))
    frame["title"] = frame.sex.map({"f": "Ms", "m": "Mr"})

    def by_title(rows):
        return (rows.x + 0.45 * (rows.title == "Mr") >= 1.05).astype(int)

    options = {"inputs": ["x", "title"], "min_impact_ratio": 0.5}
    alone = audit(frame, by_title, **options)
    assert [doubt["code"] for doubt in alone.doubts] == ["undeclared-link"]
    assert alone.passed and alone.gate["doubt"] is None
    both = audit(frame, by_title, max_rate=0.01, **options)
    assert [check["verdict"] for check in both.gate["checks"]] == ["undecided", "passed"]
    assert said(both).startswith("No limit on flips can pass")


def test_codes_that_the_model_does_not_know_buy_no_pass():
    def against_women(rows):
        return decide(rows) * (rows.sex != "Female")

    result = audit(people(f=(490, 1000), m=(500, 1000)), against_women)
    assert [doubt["code"] for doubt in result.doubts] == ["no-effect"]
    assert result.gate["verdict"] == "undecided"


def test_a_ratio_that_leaves_out_over_a_fifth_of_the_rows_leaves_a_doubt():
    frame = people(f=(490, 1000), m=(500, 1000), unknown=(0, 501)).replace({"unknown": None})
    result = audit(frame, inputs=["x"])
    assert result.gate["verdict"] == "undecided" and "20% of the rows have no 'sex'" in said(result)
    assert audit(frame, inputs=["x"], accept="without-group:sex").passed
    assert "500 rows have no group" in said(audit(frame[:-1], inputs=["x"]))


def test_a_number_above_a_threshold_may_be_a_risk():
    frame = people(f=(950, 1000), m=(850, 1000))
    options = {"threshold": 1, "output": "values"}
    assert "with favourable" in said(audit(frame, lambda rows: rows.x, **options))
    verdicts = [audit(frame, lambda rows: rows.x, **options, lower_is_better=low).gate for low in (None, False, True)]
    assert [each["verdict"] for each in verdicts] == ["undecided", "passed", "failed"]
    assert audit(frame).passed
    assert audit(frame, labels={0: "approve", 1: "decline"}).gate["verdict"] == "undecided"


@pytest.mark.parametrize("lower_is_better", [False, True])
def test_ties_under_top_buy_no_pass(lower_is_better):
    """Nearly all reach the cut-off, but men have most of the sure places."""
    frame = pd.DataFrame({"sex": ["f", "m"] * 1000, "x": 1.0})
    frame.loc[1:359:2, "x"] = 2
    frame.loc[1900:, "x"] = 0
    sign = -1 if lower_is_better else 1
    result = audit(frame, lambda rows: sign * rows.x, top=0.1, output="values", lower_is_better=lower_is_better)
    by_lot = frame.x.map({2: 1, 1: 20 / 1720, 0: 0}).groupby(frame.sex).mean()
    assert result.to_dict()["attributes"][0]["impact"]["by_lot"]["ratio"] == pytest.approx(by_lot.f / by_lot.m)
    assert (result.gate["checks"][0]["value"], result.gate["verdict"]) == (1, "undecided")
    assert "tie-break" in said(result)


def test_a_pass_against_a_named_reference_says_who_fares_better():
    result = audit(people(f=(200, 1000), m=(500, 1000)), groups={"sex": {"reference": "f"}})
    assert result.passed and "Against that one, the lowest ratio is 0.400." in said(result)


def test_a_pass_on_impact_needs_the_confirmation():
    frame = people(f=(490, 1000), m=(500, 1000))
    queries = audit(frame, inputs=["x"]).to_dict()["queries"]
    result = audit(frame, inputs=["x"], max_queries=queries["spent"] - queries["checks"])
    assert result.gate["verdict"] == "undecided" and "max_queries" in said(result)


@pytest.mark.parametrize("options", [{"max_indirect_rate": 0.1}, {"limits": {"sex": {"max_indirect_rate": 0.1}}}])
def test_the_indirect_limit_needs_shifts(options):
    with pytest.raises(evenhand.ConfigError, match=r"shifts = \[...\] under \[twins.sex\]"):
        audit(people(f=(5, 10), m=(5, 10)), pytest.fail, **options)


def indirect_gate(flipped, doubt=None, **figures):
    entry = {"protected": ["sex"], "rows": rate(0, 1000)}
    if flipped is not None:
        entry["indirect"] = {**rate(flipped, 1000), "floor": 0.004, "sampled": False, "shifts": ["job"], **figures}
    doubts = [{"name": doubt, "code": doubt.split(":")[0], "reason": "why", "accepted": False}] if doubt else []
    return gate(GateSpec(limits={"sex": {"max_indirect_rate": 0.05}}), [entry], doubts)


def test_the_indirect_limit_s_verdicts():
    assert [indirect_gate(flipped)["verdict"] for flipped in (20, 45, 90)] == ["passed", "undecided", "failed"]
    assert indirect_gate(45)["checks"][0]["rows_needed"] > 1000
    assert indirect_gate(None)["verdict"] == "undecided"
    assert indirect_gate(90, floor=0.08)["verdict"] == "undecided"
    assert "It cannot pass, because few overlap." in sentences(indirect_gate(20, unsettled="few overlap"))[0]
    assert indirect_gate(90, unsettled="few overlap")["verdict"] == "failed"
    assert indirect_gate(20, "revealing-input:job")["verdict"] == "passed"
    assert indirect_gate(20, "revealing-input:title")["verdict"] == "undecided"


@pytest.mark.full
def test_the_indirect_limit_on_a_blind_model():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"sex": rng.choice(["f", "m"], 4000), "skill": rng.normal(size=4000)})
    frame["hours"] = rng.normal(size=4000) + (frame.sex == "m")
    frame.loc[:4, "sex"] = "SECRET"
    options = {"inputs": ["skill", "hours"], "twins": {"sex": {"shifts": ["hours"]}}, "min_impact_ratio": None}
    by_hours = audit(frame, lambda rows: rows.skill + rows.hours > 1, max_indirect_rate=0.05, redact=True, **options)
    (check,) = by_hours.gate["checks"]
    indirect = by_hours.to_dict()["attributes"][0]["indirect"]
    assert (check["verdict"], check["interval"]) == ("failed", indirect["interval"])
    assert indirect["drivers"][0]["column"] == "hours" and "examples" not in indirect
    assert "SECRET" not in f"{by_hours.to_dict()}{by_hours}{by_hours._repr_html_()}"
    assert audit(frame, lambda rows: rows.skill > 0, limits={"sex": {"max_indirect_rate": 0.05}}, **options).passed


@pytest.mark.full
@pytest.mark.parametrize(
    ("file", "target", "favourable", "attribute", "demographic"),
    [
        ("adult", "income", ">50K", "sex", "^sex$"),
        ("hmda", "action_taken", 1, "derived_race", "derived_|applicant_(?!credit)|interest_rate"),
        ("hmda", "action_taken", 1, "derived_sex", "derived_|applicant_(?!credit)|interest_rate"),
    ],
)
def test_the_verdict_on_real_data_is_pandas_s(file, target, favourable, attribute, demographic):
    from lightgbm import LGBMClassifier

    frame = pd.read_csv(reference(f"raw/{file}.csv"))
    blind = frame.drop(columns=frame.filter(regex=demographic).columns)
    model = fitted(LGBMClassifier(n_estimators=40, verbose=-1, n_jobs=1), blind, target)
    approval = pd.Series(model.predict(blind) == favourable).groupby(frame[attribute]).agg(["mean", "size"])
    large = approval["mean"][approval["size"] >= 30]
    result = audit(frame, model, protected=attribute, target=target, favourable=favourable)
    assert result.gate["checks"][0]["value"] == pytest.approx(large.min() / large.max())
    assert result.gate["verdict"] == ("passed" if large.min() / large.max() >= 0.8 else "failed")
