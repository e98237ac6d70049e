"""What a model records about itself is honoured: its columns, categories, cut-off and version."""

import json
import pickle
import warnings
from pathlib import Path

import joblib
import numpy as np
import onnx
import pandas as pd
import pytest
import xgboost
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder

import evenhand
from evenhand.errors import ConfigError, DataError, ModelError
from evenhand.hashes import file_hash
from evenhand.results.storage import summary_hash
from tests import support
from tests.models.comparing import assert_as_library, assumptions, audit, merit, people

ROWS = people()
OUTCOME = (merit(ROWS) + np.random.default_rng(1).normal(0, 0.5, len(ROWS)) > 0) * 1
BACKWARDS = ROWS[ROWS.columns[::-1]]


@pytest.mark.parametrize("kind", ["Probit", "GLM", "without data", "formula"])
def test_statsmodels_gets_its_columns_in_its_order(kind):
    import statsmodels.api as sm

    if kind == "formula":
        model = sm.Logit.from_formula("y ~ pay + C(sex) + debts", ROWS.assign(y=OUTCOME)).fit(disp=0)
    elif kind == "GLM":
        model = sm.GLM(OUTCOME, ROWS, sm.families.Binomial()).fit()
    else:
        model = sm.Probit(OUTCOME, ROWS).fit(disp=0)
    if kind == "without data":
        model.summary()
        model.remove_data()
    assert len(assert_as_library(model, lambda rows: model.predict(rows) > 0.5, ROWS, BACKWARDS).flips)


def logged(names, flavour, file):
    Path("logged").mkdir(exist_ok=True)
    Path(file).rename(Path("logged", file))
    signature = {"inputs": json.dumps([{"name": name, "type": "double", "required": True} for name in names])}
    Path("logged/MLmodel").write_text(json.dumps({"flavors": {flavour: {"data": file}}, "signature": signature}))
    return "logged"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("flavour", ["sklearn", "xgboost", "onnx"])
def test_an_mlflow_signature_names_the_columns_of_an_array(flavour):
    model = xgboost.XGBClassifier(n_estimators=5) if flavour == "xgboost" else LogisticRegression()
    model.fit(ROWS.to_numpy(), OUTCOME)
    file = {"sklearn": "model.pkl", "xgboost": "model.json", "onnx": "model.onnx"}[flavour]
    if flavour == "onnx":
        network(file, "chance = Sigmoid(z)", "float[n, 1] chance", weights=model.coef_.T, bias=model.intercept_)
    else:
        model.save_model(file) if flavour == "xgboost" else joblib.dump(model, file)
    folder = logged(ROWS, flavour, file)
    assert len(assert_as_library(folder, lambda rows: model.predict(rows.to_numpy()), ROWS, BACKWARDS).flips)


def test_a_signature_of_another_width_is_refused():
    joblib.dump(LogisticRegression().fit(ROWS.to_numpy(), OUTCOME), "model.pkl")
    with pytest.raises(ModelError, match="lists 2 columns, but its model takes 4"):
        audit(logged(["sex", "pay"], "sklearn", "model.pkl"), ROWS)


@pytest.mark.parametrize("part", ["coef_", "_transformer_to_input_indices", "categories_"])
def test_a_pickle_from_another_version_says_so_wherever_it_fails(part, monkeypatch):
    loans = support.loans(100)
    model = support.fitted(LogisticRegression(), loans, "outcome", scale=True)
    for step in (model[0], model[0].named_transformers_["text"], model[1]):
        vars(step).pop(part, None)
    with monkeypatch.context() as patch:
        patch.setattr("sklearn.base.__version__", "0.24.1")
        Path("model.pkl").write_bytes(pickle.dumps(model))
    with pytest.raises(ModelError, match=r"saved with scikit-learn 0\.24\.1, but version"):
        audit("model.pkl", loans, target="outcome")


def test_no_warning_filter_is_left_behind_and_none_repeats():
    rows = ROWS.assign(job=np.resize(["a", "b", "c"], len(ROWS)))
    model = support.fitted(LogisticRegression(), rows.assign(y=OUTCOME), "y")
    model.set_params(columntransformer__text=OneHotEncoder(drop="first", handle_unknown="ignore")).fit(rows, OUTCOME)
    rows.loc[:20, "job"] = "unseen"
    audit(model, rows)  # the libraries that it imports have filters of their own
    with warnings.catch_warnings():
        warnings.resetwarnings()
        warnings.simplefilter("error", UserWarning)
        before = list(warnings.filters)
        audit(model, rows, fast_path=False)
        audit(model, rows)
        assert warnings.filters == before


def without_categories(rows):
    """A model, and its file as XGBoost wrote it before version 3.1."""
    model = xgboost.XGBClassifier(n_estimators=5, enable_categorical=True).fit(rows, OUTCOME)
    stored = json.loads(model.get_booster().save_raw("json"))
    stored["learner"]["gradient_booster"]["model"].pop("cats", None)
    Path("model.json").write_text(json.dumps(stored | {"version": [2, 1, 4]}))
    return model


@pytest.mark.parametrize("values", [[1, 2], ["f", "m"], [0, 1]])
def test_xgboost_codes_are_never_guessed_from_a_file(values):
    rows = ROWS.assign(sex=pd.Categorical.from_codes(ROWS.sex, values))
    model = without_categories(rows)
    result = assert_as_library("model.json", model.predict, rows)
    assert len(result.flips)
    assert "only codes for the categories of 'sex'" in assumptions(result)
    rows.to_csv("rows.csv", index=False)
    if values == [0, 1]:
        assert_as_library("model.json", model.predict, rows, "rows.csv")
    else:
        with pytest.raises(DataError, match="only codes for the categories of 'sex'"):
            audit("model.json", "rows.csv")


def test_an_xgboost_file_that_stopped_early_keeps_the_fast_path():
    model = xgboost.XGBClassifier(n_estimators=60, learning_rate=1.2, early_stopping_rounds=15)
    model.fit(ROWS[:200], OUTCOME[:200], eval_set=[(ROWS[200:], OUTCOME[200:])], verbose=False).save_model("model.json")
    assert assert_as_library("model.json", model.predict, ROWS).to_dict()["model"]["fast_path"]
    bare = model.get_booster()
    result = assert_as_library(bare, lambda rows: bare.predict(xgboost.DMatrix(rows)) > 0.5, ROWS)
    assert "all its rounds were used" in assumptions(result)


@pytest.mark.parametrize("file_format", ["cbm", "json"])
def test_a_catboost_file_of_counts_gives_counts(file_format):
    from catboost import CatBoostRegressor

    model = CatBoostRegressor(20, 0.2, loss_function="Poisson", verbose=0, allow_writing_files=False)
    model.fit(ROWS, 1 + 3 * OUTCOME).save_model("model", format=file_format)
    result = assert_as_library("model", lambda rows: model.predict(rows) >= 2.5, ROWS, threshold=2.5)
    assert len(result.flips)
    assert "not their logarithms" in assumptions(result)
    pd.testing.assert_frame_equal(result.flips, audit(model, ROWS, threshold=2.5).flips, rtol=1e-12)


def test_two_targets_are_not_taken_for_two_classes():
    from catboost import CatBoostClassifier

    targets = np.column_stack([OUTCOME, ROWS.debts > 2])
    boosted = xgboost.XGBClassifier(n_estimators=2).fit(ROWS, targets)
    cat = CatBoostClassifier(2, loss_function="MultiLogloss", verbose=0, allow_writing_files=False).fit(ROWS, targets)
    cat.save_model("model.cbm")
    for model in (boosted, boosted.get_booster(), cat, "model.cbm"):
        with pytest.raises(ModelError, match="several targets"):
            audit(model, ROWS)


def network(file, body, outputs, weights=((1,), (1,), (-0.25,), (0.3,)), bias=(0.013,), **saving):
    """An ONNX file in which `body` goes on from the logit z."""
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 1]> g (float[n, 4] x) => ({outputs}) '
        f"{{ z = Gemm(x, w, b) {body} }}"
    )
    floats = {"w": weights, "b": bias, "one": [1], "cut": [0.8], "handicap": [0.6, 0]}
    constants = {name: np.float32(value) for name, value in floats.items()} | {"classes": np.int64([0, 1])}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in constants.items())
    onnx.save(model, file, **saving)
    return file


def logit(rows):
    return rows.pay + rows.sex - rows.debts / 4 + 0.3 * rows.years + 0.013


BOTH = "p = Sigmoid(z) q = Sub(one, p) chances = Concat<axis=1>(q, p) "
LISTED = "label = ai.onnx.ml.ArrayFeatureExtractor(classes, index) shaped = Transpose(label)"


@pytest.mark.parametrize(
    ("body", "outputs"),
    [
        ("above = Greater(p, cut)", "float[n, 2] chances, bool[n, 1] above"),
        ("above = Greater(p, cut) label = Cast<to=1>(above)", "float[n, 2] chances, float[n, 1] label"),
        (f"above = Greater(p, cut) index = Cast<to=7>(above) {LISTED}", "int64[n, 1] shaped, float[n, 2] chances"),
        (
            f"moved = Add(chances, handicap) index = ArgMax<axis=1>(moved) {LISTED}",
            "int64[n, 1] shaped, float[n, 2] chances",
        ),
        (
            "best = ArgMax<axis=1>(chances) above = Greater(p, cut)",
            "int64[n, 1] best, float[n, 2] chances, bool[n, 1] above",
        ),
    ],
    ids=["boolean", "float", "listed classes", "handicap", "two labels"],
)
def test_an_onnx_label_keeps_its_own_cut_off(body, outputs):
    file = network("model.onnx", BOTH + body, outputs)
    result = assert_as_library(file, lambda rows: logit(rows) > np.log(4), ROWS)
    assert len(result.flips)
    assert ("only 'above', 'chances' counted" in assumptions(result)) == ("best" in outputs)
    assert_as_library(file, lambda rows: logit(rows) > 0, ROWS, threshold=0.5)


def test_a_linear_onnx_output_is_read_as_stated():
    file = network("model.onnx", "", "float[n, 1] z")
    assert "plain values" in assumptions(assert_as_library(file, lambda rows: logit(rows) > 0.5, ROWS, threshold=0.5))
    result = assert_as_library(file, lambda rows: logit(rows) > 0, ROWS, threshold=0.5, output="logits")
    assert not assumptions(result)
    assert result.to_dict()["model"]["fast_path"]
    with pytest.raises(ConfigError, match="not logits"):
        audit(network("model.onnx", "p = Sigmoid(z)", "float[n, 1] p"), ROWS, output="logits")


def test_an_onnx_hash_covers_the_weights_beside_the_file():
    apart = {"save_as_external_data": True, "location": "weights.bin", "size_threshold": 0}
    file = network("model.onnx", "p = Sigmoid(z)", "float[n, 1] p", **apart)
    audit(file, ROWS, out="result")
    assert support.cli("verify", "result").status == 0

    audit(file, ROWS, out="earlier")
    stored = json.loads(Path("earlier/result.json").read_text())
    stored["model"]["sha256"] = file_hash(Path(file))  # as a release recorded it
    Path("earlier/result.json").write_text(json.dumps(stored | {"sha256": summary_hash(stored)}))
    assert support.cli("verify", "earlier").status == 0

    weights = Path("weights.bin").read_bytes()
    Path("weights.bin").write_bytes(bytes([weights[0] ^ 1]) + weights[1:])
    assert support.cli("verify", "result").status != 0
    assert audit(file, ROWS).to_dict()["model"]["sha256"] != evenhand.load("result").to_dict()["model"]["sha256"]
