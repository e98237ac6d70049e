"""For each kind of decision, the flips are those of plain pandas, row for row, with and without the fast path."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import evenhand
from evenhand.strategies import STRATEGIES
from evenhand.study.study import open_study
from evenhand.study.verdicts import judge
from tests.decisions import by_hand
from tests.support import ROWS_ONLY, Counted, plan_for, twins_of, warning_codes

RISK_BANDS = {"approve": 0, "refer": 0.2, "decline": 0.45}
PRICE_BANDS = {"cheap": 0, "fair": 800, "dear": 950}
CASES = {
    "relative tolerance": ("boosted price", {"tolerance": "5%"}),
    "absolute tolerance": ("linear price", {"tolerance": 30, "lower_is_better": True}),
    "tolerance on a probability": ("network", {"tolerance": 0.2}),
    "bands": ("boosted", {"bands": RISK_BANDS, "lower_is_better": True}),
    "bands of a price": ("boosted price", {"bands": PRICE_BANDS}),
    "top with ties": ("tree", {"top": 0.1}),
    "lowest": ("network", {"top": 0.07, "lower_is_better": True}),
    "risk": ("boosted", {"threshold": 0.35, "lower_is_better": True}),
    "several favourable": ("grades", {"favourable": ["A", "B"], "threshold": 0.6}),
}
QUICK = ("relative tolerance", "bands", "top with ties")


def flips_of(model, rows, options, within=None, **more):
    protected = ["sex", "age"] if within else ["sex"]
    twins = {"age": {"within": within}} if within else {}
    study = open_study(plan_for(model=model, data=rows, protected=protected, twins=twins, **options, **more), 100)
    return study, np.flatnonzero(judge(study.subject, study.plan.twins, study.plan.rows).flipped).tolist()


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=[] if case in QUICK else pytest.mark.full) for case in CASES]
)
def test_an_audit_s_flips_findings_and_folder(case, models, rows):
    name, options = CASES[case]
    model = models[name]
    result = evenhand.audit(model, rows, protected="sex", samples=300, budget=600, out="audit", **options)
    assert result.to_dict()["model"]["fast_path"]
    assert result.flips["_row"].tolist() == by_hand.flipped(model, rows, options) != []
    assert_true_findings(result, model, rows, options)
    assert evenhand.verify("audit", model=model) == []


def assert_true_findings(result, model, rows, options):
    found = result.findings.reset_index(drop=True)
    decide = by_hand.decider(model, rows, options)
    assert len(found)
    assert by_hand.differ(decide(found[list(rows)]), decide(twins_of(found, rows)), options).all()


@st.composite
def decisions(draw):
    name = draw(st.sampled_from(["boosted", "tree", "network", "grades", "boosted price", "linear price"]))
    is_price = "price" in name
    cut = st.integers(700, 1000) if is_price else st.integers(1, 19).map(lambda twentieths: twentieths / 20)
    edges = st.lists(cut, min_size=1, max_size=4, unique=True).map(sorted)
    amount = st.integers(5, 90) if is_price else st.sampled_from([0.013, 0.11, 0.31])
    kinds = {
        "threshold": cut,
        "tolerance": amount | st.sampled_from(["2.5%", "7%", "41%"]),
        "bands": edges.map(lambda edges: {f"band {number}": edge for number, edge in enumerate([0, *edges])}),
        "top": st.sampled_from([0.01, 0.07, 0.1, 0.5, 0.9]),
    }
    kind = draw(st.sampled_from(list(kinds)))
    options = {kind: draw(kinds[kind]), "lower_is_better": draw(st.booleans())}
    if name == "grades":
        options["favourable"] = draw(st.sampled_from([["A"], ["A", "B"], ["A", "B", "C"]]))
    elif not is_price and draw(st.booleans()):
        options["favourable"] = draw(st.sampled_from([0, 1]))
    return name, options


def assert_same_as_pandas(decision, within, models, rows):
    name, options = decision
    expected = by_hand.flipped(models[name], rows, options, within)
    for fast_path in (True, False):
        study, flipped = flips_of(models[name], rows, options, within, fast_path=fast_path)
        assert study.subject.fast == fast_path
        assert flipped == expected


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(decisions(), st.sampled_from([None, 1, 3]))
def test_drawn_decisions_with_windows_and_missing_values(models, rows, decision, within):
    assert_same_as_pandas(decision, within, models, rows)


@pytest.mark.full
@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(decisions(), st.sampled_from([None, 2]))
def test_many_more_drawn_decisions(models, rows, decision, within):
    assert_same_as_pandas(decision, within, models, rows)


@pytest.mark.parametrize("side", [1 - 1e-10, 1 + 1e-10])
def test_the_model_settles_a_change_that_is_all_but_the_tolerance(side, models, rows):
    """Every row's change is the model's coefficient, and the fast path's single precision cannot tell the side."""
    model = models["linear price"]
    known = rows.dropna().reset_index(drop=True)
    change = abs(model.predict(known.assign(sex="Male")) - model.predict(known.assign(sex="Female"))).mean()
    options = {"protected": "sex", "tolerance": change * side, "samples": 200, "budget": 300}
    result = evenhand.audit(model, known, **options)
    assert result.to_dict()["model"]["fast_path"]
    assert result.rates["rate"].tolist() == [float(side < 1)] * 2
    assert (len(result.findings) > 0) == (side < 1)


def test_the_model_settles_a_score_that_is_all_but_a_band_s_edge(models, rows):
    model = models["network"]
    score = model.predict_proba(rows)[:, 1]
    for side in (1 - 1e-10, 1 + 1e-10):
        edges = np.sort(score[(score > 0.1) & (score < 0.9)])[::8] * side
        options = {"bands": {str(number): edge for number, edge in enumerate([0, *edges])}}
        study, _ = flips_of(model, rows, options)
        assert study.subject.fast
        assert study.subject.ask(study.plan.rows).decisions.tolist() == np.searchsorted(edges, score).tolist()


def test_a_relative_tolerance_is_a_share_of_the_row_s_own_output(rows):
    """From 100 to 105.1 is a flip, and back is not. A loading of exactly 5% is not more than 5%."""
    known = rows.dropna()

    def flipping_sexes(loading):
        def price(frame):
            return frame.income * np.where(frame.sex == "Male", loading, 1)

        result = evenhand.audit(price, known, protected="sex", tolerance="5%", samples=0, budget=400)
        return set(result.flips["sex"]), set(result.findings["sex"])

    assert flipping_sexes(1.051) == ({"Female"}, {"Female"})
    assert flipping_sexes(1.05) == (set(), set())


def test_outputs_of_zero_and_below_go_by_their_size():
    frame = pd.DataFrame({"base": [-100.0, -10.0, 0.0, 0.0, 10.0, 100.0], "step": [2, 2, 0, 2, 2, 2], "sex": "f"})

    def profit(rows):
        return rows.base + rows.step * (rows.sex == "m")

    twins = {"sex": {"values": ["f", "m"]}}
    result = evenhand.audit(profit, frame, protected="sex", twins=twins, tolerance="5%", **ROWS_ONLY)
    assert result.flips["_row"].tolist() == [1, 3, 4]
    assert "scale" in warning_codes(result)


def test_top_is_fixed_from_every_row_of_a_file_that_is_read_in_parts(models, rows, monkeypatch):
    monkeypatch.setattr("evenhand.tables.files.limits.PARTITION_BYTES", 3000)
    monkeypatch.setattr("evenhand.tables.dataset.SAMPLE_ROWS", 40)
    rows.to_csv("rows.csv", index=False)
    model = models["boosted"]
    assert len(plan_for(model=model, data="rows.csv", protected="sex").rows) < len(rows)
    result = evenhand.audit(model, "rows.csv", protected="sex", top=0.25, **ROWS_ONLY)
    assert result.to_dict()["decision"]["threshold"] == np.sort(model.predict_proba(rows)[:, 1])[-100]
    assert result.flips["_row"].tolist() == by_hand.flipped(model, rows, {"top": 0.25})


def test_the_rows_that_fix_top_count_as_queries(models, rows):
    model = Counted(models["linear price"].predict)
    queries = evenhand.audit(model, rows, protected="sex", top=0.1, **ROWS_ONLY).to_dict()["queries"]
    assert model.rows == queries["spent"] <= queries["planned"]
    model.rows = 0
    evenhand.search(model, rows, protected="sex", top=0.1, budget=700)
    assert len(rows) < model.rows <= 700


def test_rounding_cannot_take_the_row_at_the_cut_off_out_of_the_top(rows):
    def blind(frame):
        return frame.debts * 1.5 * (1 + 1e-7 * (np.arange(len(frame)) % 3))

    for lower_is_better in (False, True):
        result = evenhand.audit(blind, rows, protected="sex", top=0.3, lower_is_better=lower_is_better, **ROWS_ONLY)
        assert result["sex"].flipped == 0


@pytest.mark.full
@pytest.mark.parametrize(
    "options", [{"tolerance": "30%"}, {"bands": RISK_BANDS | {"fraud": 0.9}}], ids=["tolerance", "bands"]
)
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_makes_only_true_findings(strategy, options, models, rows):
    model = models["network"]
    result = evenhand.search(model, rows, protected="sex", strategy=strategy, budget=1500, **options)
    assert_true_findings(result, model, rows, options)
