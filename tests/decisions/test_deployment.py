"""Repairs, the monitor and `explain` go by the same decision as an audit."""

import json

import joblib
import numpy as np
import pandas as pd
import pytest

import evenhand
from tests import support
from tests.decisions import by_hand
from tests.decisions.test_flips import CASES, assert_true_findings


@pytest.fixture(autouse=True)
def short_searches(monkeypatch):
    monkeypatch.setattr("evenhand.repairs.judging.SEARCH_BUDGET", 200)


@pytest.mark.filterwarnings("ignore:.*In a trial", "ignore:.*has no")
@pytest.mark.parametrize("case", ["relative tolerance", "bands", "top with ties", "risk"])
def test_a_monitor_checks_and_gives_the_audited_decision(case, models, rows):
    name, options = CASES[case]
    model = models[name]
    expected = by_hand.decider(model, rows, options)(rows)
    if expected.dtype == bool:  # the favourable class is 0 for a risk
        expected = (expected != bool(options.get("lower_is_better"))).astype(int)
    flipped = by_hand.flipped(model, rows, options)
    with evenhand.Monitor(model, rows, protected="sex", mode="flag", **options) as monitor:
        assert monitor.decisions(rows).tolist() == expected.tolist()
        assert monitor.predict(rows).tolist() == model.predict(rows).tolist()
        assert monitor.status()["flipped"] == 2 * len(flipped)
        verdicts = monitor.check(rows)
    assert np.flatnonzero(verdicts.flipped).tolist() == flipped
    assert verdicts.decision.tolist() == expected.tolist()


@pytest.mark.filterwarnings("ignore:.*In a trial", "ignore:.*has no")
def test_a_held_price_reaches_the_reviewer_but_not_a_log_without_values(models, rows):
    name, options = CASES["relative tolerance"]
    row = rows.iloc[by_hand.flipped(models[name], rows, options)[:1]]
    alerts = []
    settings = {"mode": "hold", "store_values": False, "on_alert": alerts.append}
    with evenhand.Monitor(models[name], rows, protected="sex", **settings, **options) as monitor:
        with pytest.raises(evenhand.Monitor.Held) as held:
            monitor.decisions(row)
        monitor.status()
    (price,) = models[name].predict(row)
    assert held.value.prediction.tolist() == [price]
    assert alerts[0]["twins"][0]["decision"] in ("higher", "lower")
    assert f"{int(price)}." not in json.dumps([alerts[0]["decision"], alerts[0]["score"], alerts[0]["twins"]])


def test_an_explanation_gives_a_price_and_its_change(models, rows):
    name, options = CASES["relative tolerance"]
    known = rows.dropna().reset_index(drop=True)
    position = by_hand.flipped(models[name], known, options)[0]
    result = evenhand.explain(models[name], known, protected="sex", row=position, **options)
    own, twin = (models[name].predict(known.assign(sex=sex))[position] for sex in ("Female", "Male"))
    if known.sex[position] == "Male":
        own, twin = twin, own
    assert result.to_dict()["person"]["decision"] == pytest.approx(own)
    assert f"({twin / own - 1:+.1%})  differs" in str(result)


def repaired(model, people, rows, target, options, method):
    frame = people[[*rows, target]].dropna()
    options = {"protected": "sex", "target": target, "samples": 100, "max_accuracy_loss": 100, **options}
    return evenhand.repair(model, frame[:200], holdout=frame[200:], method=method, **options), frame[200:]


def test_a_repair_of_a_price_states_its_cost_in_error(models, people, rows):
    model = models["boosted price"]
    result, held_out = repaired(model, people, rows, "premium", {"tolerance": "5%"}, "average")
    (repair,) = result.to_dict()["repairs"]
    before, after = (
        np.sqrt(((each.predict(held_out) - held_out.premium) ** 2).mean()) for each in (model, result.model())
    )
    assert repair["error"]["rmse"] == pytest.approx(after)
    assert repair["error_rise"] == pytest.approx(100 * (after / before - 1))
    assert f"error (RMSE) rises by {repair['error_rise']:.2f}%" in " ".join(str(result).split())
    assert by_hand.flipped(result.model(), held_out, {"tolerance": "5%"}) == []
    strict, _ = repaired(model, people, rows, "premium", {"tolerance": "5%", "max_accuracy_loss": 1}, "average")
    assert strict.to_dict()["recommended"] is None


@pytest.mark.full
@pytest.mark.parametrize("case", ["bands", "lowest"])
def test_a_repaired_model_gives_the_audited_decision_and_keeps_its_predict(case, models, people, rows):
    _, options = CASES[case]
    result, held_out = repaired(models["boosted"], people, rows, "default", options, ["twins", "blind"])
    result.save("repair")
    for method in ("twins", "blind"):
        model = joblib.load(f"repair/{method}.joblib")
        expected = by_hand.decider(model, held_out, options)(held_out)
        expected = (~expected).astype(int) if "top" in options else expected
        assert evenhand.load("repair").decisions(held_out, method).to_dict() == expected.to_dict()
        assert model.predict(held_out).tolist() == model.predict_proba(held_out).argmax(axis=1).tolist()
    assert model.decisions(held_out.drop(columns="sex")).to_dict() == expected.to_dict()


@pytest.mark.full
@pytest.mark.parametrize("kind", ["gamma", "tweedie"])
def test_premiums_from_the_insurance_data(kind):
    frame = pd.read_csv(support.reference("raw/insurance.csv"))
    train, held_out = frame[:900], frame[900:]
    if kind == "gamma":
        import statsmodels.api as sm

        family = sm.families.Gamma(sm.families.links.Log())
        model = sm.GLM.from_formula(
            "charges ~ age + sex + bmi + children + smoker + region", train, family=family
        ).fit()
    else:
        from lightgbm import LGBMRegressor

        model = support.fitted(LGBMRegressor(objective="tweedie", n_estimators=50, verbose=-1), train, "charges")
    rows = frame.drop(columns="charges")
    options = {"protected": "sex", "target": "charges", "tolerance": "5%"}

    def flipped(tested):
        own = np.asarray(tested.predict(rows))
        twin = np.asarray(tested.predict(rows.assign(sex=rows.sex.map({"male": "female", "female": "male"}))))
        return np.flatnonzero(abs(twin - own) > 0.05 * own).tolist()

    result = evenhand.audit(model, frame, samples=0, budget=1000, **options)
    assert result.flips["_row"].tolist() == flipped(model) != []
    assert_true_findings(result, model, rows, options)
    repair = evenhand.repair(model, train, holdout=held_out, method=["blind", "average"], samples=100, **options)
    assert flipped(repair.model()) == []
    assert "its error (RMSE)" in " ".join(str(repair).split())


@pytest.mark.full
def test_a_repaired_network_keeps_the_direction_that_a_favourable_band_gave(people):
    from tests.networks import torch_modules

    known = people.dropna()
    frame = pd.DataFrame({"sex": (known.sex == "Male") * 1, "age": known.age / 50, "income": known.income / 50})
    frame = frame.assign(debts=known.debts / 5, default=known.default)
    module = torch_modules()["residual"]
    options = {"holdout": frame[200:], "protected": "sex", "target": "default", "samples": 0}

    def repair_by(method, **decision):
        result = evenhand.repair(module, frame[:200], method=method, **options, **decision)
        return result, result.to_dict()["repairs"][0]

    result, repair = repair_by("average", bands={"approve": 0, "refer": 0.45, "decline": 0.55}, favourable="approve")
    assert repair["approval"] == (result.decisions(frame[200:], "average") == "approve").mean()
    assert repair["decision"]["lower_is_better"]
    _, repair = repair_by("twins", top=0.1)
    assert "add --output logits" in repair["reason"]
