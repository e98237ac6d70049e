"""The repair `drop`, held against pandas and against refits by hand."""

import json
import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import evenhand
from evenhand.repairs.stored import Offset
from tests.support import ROWS_ONLY, cli, fitted, reference

INPUTS = ["skill", "hours", "job", "shoe"]
SHIFTS = {"sex": {"shifts": ["job", "hours"]}}
QUICK = {"protected": "sex", "target": "hired", "method": "drop", "samples": 0, "max_accuracy_loss": 30}


@pytest.fixture(scope="module", autouse=True)
def small_searches():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("evenhand.repairs.judging.SEARCH_BUDGET", 100)
        yield


@pytest.fixture(scope="module")
def people():
    """Hours are a strong proxy that counts, and the job a weaker one. Shoe size is the best, but does not count."""
    rng = np.random.default_rng(0)
    count = 2400
    is_man = rng.random(count) < 0.55
    frame = pd.DataFrame(
        {
            "sex": np.where(is_man, "Male", "Female"),
            "skill": rng.normal(0, 1, count).round(2),
            "hours": (rng.normal(34, 6, count) + 8 * is_man).round(1),
            "job": np.where(rng.random(count) < 0.3 + 0.3 * is_man, "trade", rng.choice(["care", "desk"], count)),
            "shoe": (rng.normal(39, 2, count) + 2 * is_man).round(1),
            "w": rng.integers(1, 4, count),
        }
    )
    merit = 1.5 * frame.skill + (frame.hours - 38) / 7 + 0.8 * (frame.job == "trade") + rng.normal(0, 0.5, count)
    frame["w"] += 5 * (frame.skill > 0.5)
    return frame.assign(pay=100 + 10 * merit, hired=(merit > 1).astype(int))


@pytest.fixture(scope="module")
def train(people):
    return people[:1600]


@pytest.fixture(scope="module")
def held(people):
    return people[1600:]


def by_name(estimator, rows, columns=INPUTS, target="hired"):
    """A Pipeline that names each of its columns, and refuses a category that it has not seen."""
    steps = [(name, OneHotEncoder() if rows[name].dtype.kind == "O" else StandardScaler(), [name]) for name in columns]
    return make_pipeline(ColumnTransformer(steps), estimator).fit(rows[columns], rows[target])


def logistic():
    return LogisticRegression(tol=1e-9, max_iter=2000)


@pytest.fixture(scope="module")
def model(train):
    return by_name(logistic(), train)


@pytest.fixture(scope="module")
def result(model, train, held, tmp_path_factory):
    options = QUICK | {"method": None, "out": tmp_path_factory.mktemp("drop")}
    return evenhand.repair(model, train, holdout=held, twins=SHIFTS, favourable=1, **options)


def drop_of(result):
    (drop,) = [repair for repair in result.to_dict()["repairs"] if repair["method"] == "drop"]
    return drop


def dropped(result):
    drop = drop_of(result)
    assert drop["applies"], drop["reason"]
    return drop["steps"][-1]["dropped"]


def impact_ratio(approved, rows, weights=None):
    weights = pd.Series(1, rows.index) if weights is None else weights
    rates = (weights * approved).groupby(rows.sex).sum() / weights.groupby(rows.sex).sum()
    return rates.min() / rates.max()


def text_of(result):
    return " ".join(str(result).split())


def test_each_step_equals_a_refit_by_hand_at_the_same_approval(result, model, train, held):
    table = result.trade_off
    assert table.dropped.tolist() == [[], ["hours"], ["hours", "job"]]
    count = model.predict(held).sum()
    for line in table.itertuples():
        scores = by_name(logistic(), train, [name for name in INPUTS if name not in line.dropped]).predict_proba(held)
        approved = scores[:, 1] >= np.sort(scores[:, 1])[-count]
        assert line.approval == pytest.approx(count / len(held))
        assert line.accuracy == pytest.approx((approved == held.hired).mean())
        assert line.impact_ratio == pytest.approx(impact_ratio(approved, held))
    assert table.indirect_rate[0] > 0.15 > table.indirect_rate[1] > table.indirect_rate[2] == 0
    assert table.chosen.tolist() == [False, False, True]


def test_the_saved_model_takes_raw_rows_and_ignores_what_was_dropped(result, held):
    saved = result.model()
    decisions = saved.predict(held)
    assert (decisions == held.hired).mean() == pytest.approx(drop_of(result)["accuracy"])
    assert (saved.predict(held[["skill", "shoe"]]) == decisions).all()
    assert (saved.predict(held.assign(hours=99, job="unheard of")) == decisions).all()
    assert (saved.predict_proba(held).argmax(axis=1) == decisions).all()
    assert (result.decisions(held) == decisions).all()


def test_the_original_has_the_indirect_rate_of_its_audit(result, model, held):
    audited = evenhand.audit(model, held, protected="sex", target="hired", twins=SHIFTS, **ROWS_ONLY)
    assert result.trade_off.indirect_rate[0] == audited.to_dict()["attributes"][0]["indirect"]["rate"]


def test_every_output_says_that_the_model_is_blind_and_has_the_table(result):
    assert [repair["method"] for repair in result.to_dict()["repairs"]] == ["drop"]
    text = text_of(result)
    assert text.startswith("The model does not read sex")
    assert "Recommended: drop (drop.joblib), refitted without hours and job" in text
    assert "The flips are" not in text
    result.save("out")
    for output in (text, Path("out/report.html").read_text()):
        assert "without hours" in output
        assert "Impact ratio, sex" in output
        assert "Each step approves as many" in output
    pd.testing.assert_frame_equal(evenhand.load("out").trade_off, result.trade_off)
    assert evenhand.verify("out") == []


def test_the_limit_on_accuracy_chooses_the_step(result, model, train, held):
    first, second = (step["accuracy_loss"] for step in drop_of(result)["steps"])
    assert 0 < first < second
    options = QUICK | {"holdout": held, "twins": SHIFTS}
    middling = evenhand.repair(model, train, **options | {"max_accuracy_loss": first})
    assert middling.trade_off.chosen.tolist() == [False, True, False]
    assert middling.trade_off.accepted.tolist() == [True, True, False]
    strict = evenhand.repair(model, train, **options | {"max_accuracy_loss": 0})
    assert strict.to_dict()["recommended"] is None
    assert "drop is rejected. It loses" in text_of(strict)


def test_held_out_outcomes_and_groups_change_no_refit(model, train, held):
    scrambled = held.assign(hired=held.hired.to_numpy()[::-1], sex=held.sex.to_numpy()[::-1])
    first, second = (drop_of(evenhand.repair(model, train, holdout=rows, **QUICK)) for rows in (held, scrambled))
    assert [(step["dropped"], step["offset"]) for step in first["steps"]] == [
        (step["dropped"], step["offset"]) for step in second["steps"]
    ]


def test_without_shifts_the_gap_ranks_the_columns(model, train, held):
    result = evenhand.repair(model, train, holdout=held, **QUICK)
    assert dropped(result)[0] == "hours"  # and not the best proxy, to which the model gives no weight
    assert "skill" not in dropped(result)
    assert result.trade_off.indirect_rate.isna().all()
    assert result.trade_off.impact_ratio[result.trade_off.chosen].item() == result.trade_off.impact_ratio.max() > 0.8
    assert "Without shifts there is no indirect rate" in text_of(result)


def test_nothing_is_recommended_where_the_groups_fare_alike(model, train, held):
    unrelated = [rows.assign(sex=rows.sex.to_numpy()[::-1]) for rows in (train, held)]
    for twins in (None, SHIFTS):
        result = evenhand.repair(model, unrelated[0], holdout=unrelated[1], twins=twins, **QUICK)
        assert result.to_dict()["recommended"] is None


def test_weights_count_in_every_rate(train, held):
    model = by_name(
        logistic(), train.assign(hired=train.hired | (train.sex == "Male") & (train.skill > 0)), [*INPUTS, "sex"]
    )
    result = evenhand.repair(model, train, holdout=held, weight="w", twins=SHIFTS, **QUICK)
    approved = model.predict(held)
    flips = approved != model.predict(held.assign(sex=np.where(held.sex == "Male", "Female", "Male")))
    original = result.to_dict()["original"]
    assert original["flips"]["flipped"] == flips.sum()
    assert original["flips"]["rate"] == pytest.approx(np.average(flips, weights=held.w))
    assert set(dropped(result)) == {"hours", "job", "sex"}
    drop = drop_of(result)
    decisions = result.model("drop").predict(held)
    assert drop["approval"] == pytest.approx(np.average(decisions, weights=held.w))
    assert drop["approval"] == pytest.approx(np.average(approved, weights=held.w), abs=0.002)
    assert drop["accuracy"] == pytest.approx(np.average(decisions == held.hired, weights=held.w))
    assert drop["disparities"][0]["impact_ratio"] == pytest.approx(impact_ratio(decisions, held, held.w))
    assert not drop["needs_protected"]
    assert "are weighted" in text_of(result)


@pytest.mark.parametrize(
    "decision",
    [
        {"threshold": 0.8},
        {"threshold": 0.3, "favourable": 0},
        {"threshold": 0.3, "lower_is_better": True},
        {"bands": {"no": 0, "maybe": 0.3, "yes": 0.7}},
        {"top": 0.2},
    ],
    ids=str,
)
def test_the_approval_rate_is_kept_under_any_decision(model, train, held, decision, monkeypatch):
    monkeypatch.setattr("evenhand.repairs.dropping._MOST_STEPS", 1)
    result = evenhand.repair(model, train, holdout=held, **QUICK, **decision)
    wanted = result.to_dict()["original"]["approval"]
    assert drop_of(result)["approval"] == pytest.approx(wanted, abs=0.002)
    # The file stands in for the original under the same options.
    audited = evenhand.audit(result.model("drop"), held, protected="sex", **ROWS_ONLY, **decision)
    assert audited.to_dict()["approval"]["rate"] == drop_of(result)["approval"]


def test_a_regressor_is_moved_to_its_threshold_or_judged_by_its_error(train, held):
    model = by_name(LinearRegression(), train, target="pay")
    options = QUICK | {"target": "pay", "holdout": held, "max_accuracy_loss": 500}
    result = evenhand.repair(model, train, threshold=120, **options)
    assert (result.model("drop").predict(held) >= 120).sum() == (model.predict(held) >= 120).sum()

    priced = evenhand.repair(model, train, tolerance="5%", **options)
    by_hand = by_name(LinearRegression(), train, ["skill", "job", "shoe"], "pay").predict(held)
    step = priced.trade_off.iloc[1]
    assert step.rmse == pytest.approx(np.sqrt(np.mean((by_hand - held.pay) ** 2)))
    assert step.mean_output_gap == pytest.approx(np.ptp(pd.Series(by_hand, held.index).groupby(held.sex).mean()))
    assert priced.to_dict()["recommended"] == "drop"
    assert "Impact ratio" not in str(priced)


@pytest.mark.full
@pytest.mark.parametrize("in_a_pipeline", [False, True])
def test_catboost_is_refitted_with_its_categories(train, held, in_a_pipeline):
    from catboost import CatBoostClassifier

    model = CatBoostClassifier(20, verbose=0, cat_features=["job"], thread_count=1, allow_writing_files=False)
    model = (make_pipeline("passthrough", model) if in_a_pipeline else model).fit(train[INPUTS], train.hired)
    before = model.predict_proba(held[INPUTS])
    assert dropped(evenhand.repair(model, train, holdout=held, twins=SHIFTS, **QUICK)) == ["hours", "job"]
    assert (model.predict_proba(held[INPUTS]) == before).all()


def test_one_of_several_classes_keeps_its_share(train, held):
    train, held = (rows.assign(hired=np.digitize(rows.pay, [95, 112])) for rows in (train, held))
    model = by_name(logistic(), train)
    result = evenhand.repair(model, train, holdout=held, favourable=2, **QUICK)
    # With only a rounded skill left, a few rows tie at the cut-off.
    assert (result.model("drop").predict(held) == 2).sum() == pytest.approx((model.predict(held) == 2).sum(), abs=2)
    assert "--favourable" in drop_of(evenhand.repair(model, train, holdout=held, **QUICK))["reason"]


@pytest.mark.parametrize(
    ("estimator", "sentence"),
    [(RidgeClassifier(), "gives only labels"), (DecisionTreeClassifier(max_depth=2), "allow no closer match")],
)
def test_it_says_where_the_approval_rate_cannot_be_kept(train, held, estimator, sentence):
    result = evenhand.repair(by_name(estimator, train), train, holdout=held, twins=SHIFTS, **QUICK)
    assert sentence in text_of(result)


def features(rows):
    dummies = pd.get_dummies(rows.job, dtype=float)
    return dummies.assign(skill=rows.skill, log_hours=np.log(rows.hours), effort=rows.skill * rows.hours / 40)


def test_a_column_is_dropped_before_the_feature_code(train, held):
    model = logistic().fit(features(train), train.hired)
    result = evenhand.repair(model, train, holdout=held, prepare=features, inputs=INPUTS, twins=SHIFTS, **QUICK)
    assert dropped(result) == ["hours", "job"]
    decisions = result.model("drop").predict(held[["skill", "shoe"]])
    assert (decisions == (held.skill >= np.sort(held.skill)[-decisions.sum()])).all()
    assert decisions.sum() == pytest.approx(model.predict(features(held)).sum(), abs=3)


def test_a_networks_indicators_go_together(train, held):
    train, held = (
        pd.get_dummies(rows[["sex", *INPUTS, "hired"]], columns=["job"], dtype=int) for rows in (train, held)
    )
    train, held = (rows.assign(hours=rows.hours / 10 - 4).drop(columns="shoe") for rows in (train, held))
    inputs = train.drop(columns=["sex", "hired"])
    model = MLPClassifier((4,), learning_rate_init=0.05, max_iter=40, random_state=0).fit(inputs, train.hired)
    result = evenhand.repair(model, train, holdout=held, twins=SHIFTS, **QUICK)
    assert dropped(result) == ["hours", "job"]
    assert result.model("drop").predict(held[["skill"]]).sum() == pytest.approx(
        model.predict(held[list(inputs)]).sum(), abs=3
    )


def test_a_model_that_cannot_be_trained_needs_a_training_function(model, train, held):
    def scored(rows):
        return model.predict_proba(rows)[:, 1]

    def trained(inputs, outcomes):
        return by_name(logistic(), inputs.assign(hired=outcomes))

    options = QUICK | {"holdout": held, "inputs": INPUTS, "twins": SHIFTS}
    assert "--train" in drop_of(evenhand.repair(scored, train, **options))["reason"]
    assert dropped(evenhand.repair(scored, train, train=trained, **options)) == ["hours", "job"]


def test_wrong_shifts_are_an_error_and_the_last_column_stays(model, train):
    with pytest.raises(evenhand.ConfigError, match="is the target"):
        evenhand.repair(model, train, twins={"sex": {"shifts": ["hired"]}}, **QUICK)
    only_hours = by_name(logistic(), train, ["hours"])
    assert "all that the model reads" in drop_of(evenhand.repair(only_hours, train, **QUICK))["reason"]


def test_the_command_joins_the_holdout_and_redacts(model, people):
    people = people.assign(person=range(len(people)))
    joblib.dump(model, "model.joblib")
    people[["person", "sex", "w"]].to_csv("who.csv", index=False)
    people[["person", *INPUTS, "hired"]][:1600].to_csv("train.csv", index=False)
    people[["person", *INPUTS, "hired"]][1600:].to_csv("held.csv", index=False)
    options = "--demographics who.csv --id person --weight w --protected sex --target hired --samples 0 --redact"
    run = cli("repair", "model.joblib", "train.csv", "--holdout", "held.csv", "--method", "drop", *options.split())
    assert "without hours" in run.out
    original = json.loads(Path("evenhand-repair/result.json").read_text())["original"]
    held = people[1600:]
    assert original["disparities"][0]["impact_ratio"] == pytest.approx(impact_ratio(model.predict(held), held, held.w))
    assert "group" not in original["disparities"][0]
    assert len(evenhand.load("evenhand-repair").trade_off) > 1


def test_only_a_file_with_an_offset_has_the_new_format(result, model, train):
    assert pickle.loads(pickle.dumps(result.model())).format == 2
    blind = evenhand.repair(model, train, **QUICK | {"method": "blind"})
    assert blind.model("blind").format == 1
    assert blind.trade_off.empty
    assert "run --method drop" in text_of(blind)


@given(st.floats(-20, 20), st.integers(0, 10**6))
def test_an_offset_adds_to_the_log_odds_of_its_classes(amount, seed):
    chances = np.random.default_rng(seed).dirichlet([1, 1, 1], 20)
    moved = Offset(amount, [0, 2]).applied(chances)
    np.testing.assert_allclose(moved.sum(axis=1), 1)
    before, after = (np.log(each[:, [0, 2]].sum(axis=1) / each[:, 1]) for each in (chances, moved))
    np.testing.assert_allclose(after - before, amount, atol=1e-9)


HMDA_INPUTS = ["loan_amount", "applicant_credit_score_type", "tract_minority_population_percent"]


@pytest.mark.full
@pytest.mark.parametrize(
    ("file", "target", "protected", "inputs", "shifts"),
    [
        ("adult.csv", "income", "sex", ["age", "education_num", "occupation", "hours_per_week"], 2),
        ("hmda.csv", "action_taken", "derived_sex", HMDA_INPUTS, 1),
    ],
)
def test_the_table_on_real_data_agrees_with_pandas(file, target, protected, inputs, shifts):
    rows = pd.read_csv(reference(f"raw/{file}"))[[*inputs, protected, target]].sample(8000, random_state=0)
    train, held = rows[:5000], rows[5000:]
    model = fitted(LogisticRegression(max_iter=500), train.drop(columns=protected), target, scale=True)
    options = QUICK | {"target": target, "protected": protected, "twins": {protected: {"shifts": inputs[-shifts:]}}}
    result = evenhand.repair(model, train, holdout=held, **options)
    assert set(dropped(result)) == set(inputs[-shifts:])
    table = result.trade_off
    for line, decider in ((table.iloc[0], model), (table[table.chosen].iloc[0], result.model("drop"))):
        decisions = pd.Series(decider.predict(held[inputs]), held.index)
        rates = (decisions == model.classes_[1]).groupby(held[protected]).mean()
        assert line.accuracy == pytest.approx((decisions == held[target]).mean())
        assert line.impact_ratio == pytest.approx(rates.min() / rates.max())
