"""`prepare`: the user's feature code, run on every twin in every command."""

import tomllib
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression

import evenhand
from evenhand.errors import ConfigError, EvenhandError, ModelError
from tests import support
from tests.linked import AGES, flipped_rows, where, workers
from tests.support import ROWS_ONLY, assert_real_flips, brute_force, warning_codes

PEOPLE = workers(300).drop(columns="pay_per_year")
RAW = PEOPLE.drop(columns="outcome")
OPTIONS = {"protected": "age", "target": "outcome"}
CODE = """
def build(rows):
    rows["pay_per_year"] = rows.pay / rows.age
    rows["male"] = rows.sex == "Male"
    return rows.sort_values("pay")
"""


def build(rows):
    return pd.DataFrame({"male": rows.sex == "Male", "pay_per_year": rows.pay / rows.age, "debts": rows.debts})


@pytest.fixture(scope="module")
def model():
    return LGBMClassifier(n_estimators=15, verbose=-1, n_jobs=1).fit(build(RAW), PEOPLE.outcome)


@pytest.fixture(scope="module")
def expected(model):
    return brute_force(lambda rows: model.predict(build(rows)), RAW, {"age": AGES})


def test_flips_and_findings_are_those_of_the_code_and_the_model(model, expected):
    result = evenhand.audit(model, PEOPLE, prepare=build, samples=100, budget=2000, out="audit", **OPTIONS)
    assert flipped_rows(result) == where(expected) != []
    assert not result.to_dict()["model"]["fast_path"]
    assert_real_flips(lambda rows: model.predict(build(rows)), result.findings, RAW.columns)
    assert evenhand.verify("audit", model, prepare=build) == []
    with pytest.raises(ConfigError, match="needs the feature code build"):
        evenhand.verify("audit", model)


def test_the_code_may_return_an_array():
    def as_array(rows):
        return build(rows).to_numpy(dtype=float) / [1, 1000, 5]

    linear = LogisticRegression().fit(as_array(RAW), PEOPLE.outcome)
    result = evenhand.audit(linear, PEOPLE, prepare=as_array, **OPTIONS, **ROWS_ONLY)
    assert flipped_rows(result) == where(brute_force(lambda rows: linear.predict(as_array(rows)), RAW, {"age": AGES}))


def dummies(rows):
    return pd.get_dummies(rows.drop(columns="pay"), columns=["sex", "debts"], drop_first=True)


def reindexed(rows):
    return dummies(rows).reindex(columns=dummies(RAW).columns, fill_value=False)


@pytest.mark.filterwarnings("ignore:What prepare")
@pytest.mark.parametrize("code", [dummies, pytest.param(reindexed, marks=pytest.mark.full)])
def test_get_dummies_gives_each_twin_what_it_would_in_the_whole_table(code, monkeypatch):
    monkeypatch.setattr("evenhand.repairs.judging.SEARCH_BUDGET", 40)
    linear = LogisticRegression(max_iter=500).fit(code(RAW), PEOPLE.outcome)
    own = linear.predict(code(RAW))
    expected = own != linear.predict(code(RAW.assign(sex=np.where(RAW.sex == "Male", "Female", "Male"))))
    options = {"protected": "sex", "target": "outcome", "prepare": code}
    result = evenhand.audit(linear, PEOPLE, samples=0, budget=60, out="audit", **options)
    assert flipped_rows(result) == where(expected) != []
    assert evenhand.verify("audit", linear, prepare=code) == []
    with evenhand.Monitor(linear, PEOPLE, mode="flag", **options) as monitor:
        assert [monitor.predict(RAW[row : row + 1]).item() for row in range(12)] == own[:12].tolist()
    blind = evenhand.repair(linear, PEOPLE, method="blind", samples=0, **options).model("blind")
    assert [blind.predict(RAW[row : row + 1]).item() for row in range(12)] == blind.predict(RAW)[:12].tolist()


def test_a_rare_gap_that_is_filled_from_the_batch_is_refused(model):
    def filling(rows):
        return build(rows.fillna({"pay": rows.pay.median()}))

    people = PEOPLE.assign(pay=PEOPLE.pay.mask(PEOPLE.index == 77))
    with pytest.raises(ModelError, match="another 'pay_per_year' alone"):
        evenhand.audit(model, people, prepare=filling, **OPTIONS, **ROWS_ONLY)


def test_a_config_names_the_code_for_every_command(model, expected):
    Path("project").mkdir()
    Path("project/lending_features.py").write_text(CODE)
    joblib.dump(model, "project/model.joblib")
    # The file has a stale copy of the derived column, which the code writes over.
    workers(300).to_csv("project/people.csv", index=False)
    config = ("--config", "project/evenhand.toml")
    flags = ("--protected", "age", "--target", "outcome", "--prepare", "project/lending_features:build")
    assert support.cli("init", "project/model.joblib", "project/people.csv", *flags, *config).status == 0
    written = tomllib.loads(Path(config[1]).read_text())
    assert (written["prepare"], written["twins"]) == ("lending_features:build", {"age": {}})

    assert support.cli("audit", *config, "--samples", 0, "--budget", 0, "--out", "audit").status == 0
    result = evenhand.load("audit")
    assert flipped_rows(result) == where(expected)
    assert "undeclared-link" not in warning_codes(result)
    assert evenhand.explain(config=config[1], row=where(expected)[0]).to_dict()["person"]["flipped"]
    assert support.cli("verify", "audit").status == 0
    Path("project/lending_features.py").write_text(CODE + "\n# changed\n")
    assert support.cli("verify", "audit").status == 1


def test_the_monitor_takes_raw_rows(model, expected):
    with evenhand.Monitor(model, PEOPLE, prepare=build, mode="flag", **OPTIONS) as monitor:
        assert monitor.check(RAW).flipped.tolist() == expected.tolist()
        assert monitor.predict(RAW[:20]).tolist() == model.predict(build(RAW[:20])).tolist()


def test_repairs_refit_through_the_code_and_take_raw_rows(model, monkeypatch):
    monkeypatch.setattr("evenhand.repairs.judging.SEARCH_BUDGET", 40)
    twins = {"age": {"values": [25, 55]}}
    result = evenhand.repair(model, PEOPLE, prepare=build, twins=twins, samples=0, budget=2000, out="r", **OPTIONS)
    repairs = {repair["method"]: repair for repair in result.to_dict()["repairs"] if repair["applies"]}
    assert list(repairs) == ["retrain", "twins", "blind", "average"]
    for method in repairs:
        repaired = joblib.load(f"r/{method}.joblib")
        assert repaired.model.feature_name_ == list(build(RAW))
        assert (repaired.predict(RAW) == PEOPLE.outcome).mean() > 0.7
        flips = brute_force(repaired.predict, RAW, {"age": [25, 55]})
        assert flips.any() == (method in ("retrain", "twins"))
    again = evenhand.audit("r/blind.joblib", PEOPLE, prepare=build, twins=twins, **OPTIONS, **ROWS_ONLY)
    assert not len(again.flips)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (lambda rows: build(rows)[1:], "returned 299 rows for 300"),
        (lambda rows: build(rows).drop(columns="male"), "wants 'male', which prepare"),
        (lambda rows: np.ones((len(rows), 2)), "returned 2 columns, but the model takes 3"),
        (lambda rows: None, "returned a NoneType"),
        (lambda rows: rows.drop(columns="outcome"), "KeyError.*never the target"),
        (
            lambda rows: build(rows.assign(pay=rows.pay - rows.pay.mean() + 4e4)),
            "another 'pay_per_year' alone than in a batch",
        ),
        (lambda rows: build(rows).sort_values("debts", ignore_index=True), "keep the rows' order"),
        ("features", "module:function"),
        (3, "Give a function"),
    ],
)
def test_bad_code_is_refused_with_its_cause(model, code, cause):
    with pytest.raises((ModelError, ConfigError), match=cause) as caught:
        evenhand.audit(model, PEOPLE, prepare=code, **OPTIONS, **ROWS_ONLY)
    assert isinstance(caught.value, EvenhandError)
