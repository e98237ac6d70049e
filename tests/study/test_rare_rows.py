"""Rows that a fast path could get wrong, and that are too rare for the set-up's check to meet."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from evenhand.cores.leaf_masks import LeafMasks
from tests.models.comparing import assert_as_library

pytestmark = pytest.mark.filterwarnings("ignore")


def assert_fast_and_right(model, decide, rows, **options):
    result = assert_as_library(model, decide, rows, **options)
    assert result.to_dict()["model"]["fast_path"]
    return result


def with_one_rare_row(rows, common, rare):
    """Thousands of copies of the rows that `common` picks, and last the first that `rare` picks."""
    return pd.concat([rows[common].sample(5000, replace=True, random_state=0), rows[rare][:1]], ignore_index=True)


@pytest.mark.parametrize("is_wrapped", [pytest.param(False, marks=pytest.mark.full), True])
def test_a_selector_that_keeps_one_narrow_bin(is_wrapped):
    rows = pd.DataFrame({"sex": np.arange(4000) % 2, "pay": np.arange(4000) * 10})
    is_in_bin = rows.pay.between(20_000, 20_090)
    bins = KBinsDiscretizer(400, encode="onehot-dense", strategy="uniform")
    pay = make_union("passthrough", make_pipeline(bins, SelectKBest(k=1)))
    model = make_pipeline(make_column_transformer((pay, ["pay"]), remainder="passthrough"), DecisionTreeClassifier())
    if is_wrapped:
        model = CalibratedClassifierCV(model, method="isotonic", cv=[(rows.index, rows.index)])
    model.fit(rows, is_in_bin & (rows.sex == 1))
    assert len(assert_fast_and_right(model, model.predict, with_one_rare_row(rows, ~is_in_bin, is_in_bin)).flips) == 1


def test_a_selector_that_keeps_one_value_of_a_number():
    rows = pd.DataFrame({"sex": np.arange(800) % 2, "age": np.arange(800) // 8})
    age = make_pipeline(OneHotEncoder(sparse_output=False, handle_unknown="ignore"), SelectKBest(k=1))
    model = make_pipeline(make_column_transformer((age, ["age"]), remainder="passthrough"), DecisionTreeClassifier())
    model.fit(rows, (rows.age == 37) & (rows.sex == 1))
    rows = with_one_rare_row(rows, rows.age != 37, rows.age == 37)
    result = assert_fast_and_right(
        model, model.predict, rows, columns={"age": {"type": "integer", "min": 0, "max": 99}}
    )
    assert len(result.flips) == 1


def test_lightgbm_takes_a_small_negative_code_as_category_zero():
    rows = pd.DataFrame({"sex": np.arange(800) % 2, "job": np.arange(800) // 200 * 1.0})
    model = lightgbm.LGBMClassifier(n_estimators=5, learning_rate=1, verbose=-1, n_jobs=1)
    model.fit(rows, (rows.job == 0) & (rows.sex == 1), categorical_feature=["job"])
    rows = with_one_rare_row(rows.replace({"job": {0: -0.5}}), rows.job > 0, rows.job == 0)
    assert len(assert_fast_and_right(model, model.predict, rows).flips) == 1


@pytest.mark.full
def test_xgboost_rounds_most_where_a_rare_event_is_likely():
    rows = pd.DataFrame({"sex": np.arange(400) % 2, "alarm": np.arange(400) // 200})
    is_event = (rows.alarm == 1) & (rows.sex == 1) & (rows.index < 320)
    options = {"learning_rate": 0.01, "base_score": 1e-6, "min_child_weight": 0, "reg_lambda": 0, "max_delta_step": 0.5}
    model = xgboost.XGBClassifier(n_estimators=2700, max_depth=2, n_jobs=1, **options).fit(rows, is_event)
    rows = with_one_rare_row(rows, rows.alarm == 0, is_event)
    score = model.predict_proba(rows[-1:])[0, 1]
    for threshold in (float(score), float(np.nextafter(score, np.float32(1)))):
        assert_fast_and_right(
            model, lambda table, cut=threshold: model.predict_proba(table)[:, 1] >= cut, rows, threshold=threshold
        )


@pytest.mark.parametrize("value", [2.3, 2.7])
def test_a_huge_leaf_does_not_blur_the_leaf_of_a_twin(value, monkeypatch):
    monkeypatch.setattr(LeafMasks, "suits", lambda *_: False)  # as for a deep forest
    rows = pd.DataFrame({"sex": [0, 1, 0, 1], "fleet": [0, 0, 1, 1]})
    model = DecisionTreeRegressor().fit(rows, [1, 1, 1e12, value])
    rows = with_one_rare_row(rows, rows.fleet == 0, rows.fleet == 1)
    for threshold in (value, value + 1e-6):
        assert_fast_and_right(
            model, lambda table, cut=threshold: model.predict(table) >= cut, rows, threshold=threshold
        )
