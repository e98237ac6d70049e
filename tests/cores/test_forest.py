"""The tree fast path against each library's own answers."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, PolynomialFeatures
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import evenhand
from tests.support import ROWS_ONLY, brute_force, fitted

LIGHT = {"n_estimators": 15, "verbose": -1, "n_jobs": 1}
TREES = {
    "tree": lambda: DecisionTreeClassifier(random_state=0),
    "forest with ties": lambda: RandomForestClassifier(6, random_state=0),
    "extra trees": lambda: ExtraTreesClassifier(5, random_state=0),
    "boosting": lambda: GradientBoostingClassifier(n_estimators=15),
    "histogram": lambda: HistGradientBoostingClassifier(max_iter=15),
    "lightgbm": lambda: LGBMClassifier(**LIGHT),
    "xgboost": lambda: XGBClassifier(n_estimators=15, n_jobs=1),
}
BANDS = {"age": {"links": {"band": {"edges": [35, 50], "labels": ["young", "middle", "old"]}}}}


@pytest.fixture(scope="module")
def people(loans):
    frame = loans.head(400).assign(outcome=lambda rows: (rows.outcome == "approved") * 1)
    frame["band"] = pd.cut(frame.age, [0, 34, 49, 99], labels=["young", "middle", "old"]).astype(str)
    return frame.assign(income=frame.income.mask(frame.index % 9 == 0))


def interaction_shares(entry):
    """A share that is 0 but for rounding may be listed or not."""
    drivers = entry.get("interactions", {}).get("drivers", [])
    return {driver["column"]: driver["share"] for driver in drivers if driver["share"] > 1e-6}


def assert_same_both_ways(model, frame, fast=True, **options):
    options = {"protected": ["sex", "age"], "target": "outcome", "twins": BANDS, "samples": 200, "budget": 0} | options
    quick, slow = (evenhand.audit(model, frame, fast_path=on, **options) for on in (True, False))
    assert quick.to_dict()["model"]["fast_path"] == fast
    for ours, theirs in zip(quick.to_dict()["attributes"], slow.to_dict()["attributes"], strict=True):
        assert ours.pop("score_gaps", None) == pytest.approx(theirs.pop("score_gaps", None), abs=1e-5)
        assert interaction_shares(ours) == pytest.approx(interaction_shares(theirs), abs=1e-4)
        assert {**ours, "cutoffs": None, "interactions": None} == {**theirs, "cutoffs": None, "interactions": None}
    assert len(quick.flips) > 5
    assert quick.flips.index.equals(slow.flips.index)
    np.testing.assert_allclose(quick.flips["_score"], slow.flips["_score"], atol=1e-5)


@pytest.mark.parametrize("name", TREES)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.full
def test_trees_behind_scalers_and_encoders(name, classes, people):
    frame = people.fillna(50) if name == "boosting" else people
    frame = frame.assign(outcome=frame.outcome + (classes == 3) * (frame.debts > 6))
    assert_same_both_ways(fitted(TREES[name](), frame, "outcome", scale=classes == 2), frame)


@pytest.mark.parametrize("name", ["lightgbm", "histogram", "booster"])
def test_native_categories(name, people):
    frame = people.astype(dict.fromkeys(["sex", "race", "job", "band"], "category"))
    inputs = frame.drop(columns="outcome")
    small = {"min_data_per_group": 5, "max_cat_to_onehot": 2, "verbose": -1}
    if name == "booster":
        model = lightgbm.train(
            {"objective": "binary", "num_threads": 1, **small}, lightgbm.Dataset(inputs, frame.outcome), 15
        )
    else:
        model = (LGBMClassifier(**LIGHT | small) if name == "lightgbm" else TREES[name]()).fit(inputs, frame.outcome)
    assert_same_both_ways(model, frame)


def test_xgboost_reads_the_gaps_of_a_sparse_matrix_as_missing(people):
    columns = make_column_transformer(
        (OneHotEncoder(), ["sex", "race", "job", "band"]), remainder="passthrough", sparse_threshold=1
    )
    model = make_pipeline(columns, TREES["xgboost"]()).fit(people.drop(columns="outcome"), people.outcome)
    assert_same_both_ways(model, people)


@pytest.mark.parametrize("special", [0, -1])
def test_one_special_number_in_a_wide_range_is_not_missed(special):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"balance": rng.integers(-1000, 5000, 3000) * 2 + 1001, "sex": rng.choice(["f", "m"], 3000)})
    frame.loc[:39, "balance"] = special
    labels = (frame.balance > 4000) | ((frame.balance == special) & (frame.sex == "m"))
    numbers = SimpleImputer(missing_values=special, add_indicator=True) if special else "passthrough"
    columns = make_column_transformer((OneHotEncoder(), ["sex"]), remainder=numbers, sparse_threshold=1)
    model = make_pipeline(columns, TREES["xgboost"]()).fit(frame, labels)
    rows = frame[37:]
    expected = brute_force(model.predict, rows, {"sex": ["f", "m"]})
    assert len(evenhand.audit(model, rows, protected="sex", **ROWS_ONLY).flips) == expected.sum() >= 3


@pytest.mark.parametrize("seed", range(4))
def test_a_forests_rounded_ties_go_as_its_predict_does(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.integers(4, size=(3000, 5)), columns=["sex", *"abcd"])
    model = RandomForestClassifier(10, random_state=seed).fit(frame, rng.integers(2, size=3000))
    expected = brute_force(model.predict, frame, {"sex": range(4)})
    assert (
        evenhand.audit(model, frame, protected="sex", **ROWS_ONLY).flips.index.tolist()
        == np.flatnonzero(expected).tolist()
    )


def test_ties_at_a_threshold_are_settled_by_the_model(people):
    model = fitted(RandomForestClassifier(10, random_state=0), people, "outcome")
    assert_same_both_ways(model, people, threshold=0.3, twins={"age": {"within": 3}})


def test_features_that_mix_columns_are_left_to_the_model(people):
    frame = people.fillna(50)
    columns = make_column_transformer((OrdinalEncoder(), ["sex", "race", "job", "band"]), remainder="passthrough")
    model = make_pipeline(columns, PolynomialFeatures(), TREES["tree"]()).fit(
        frame.drop(columns="outcome"), frame.outcome
    )
    assert_same_both_ways(model, frame, fast=False)
