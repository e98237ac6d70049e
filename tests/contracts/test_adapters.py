"""One contract over every kind of model: the flips are those of the library's own predictions."""

import importlib
import pickle
import sys
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

import evenhand
from evenhand.errors import DataError, ModelError
from tests import support
from tests.support import ROWS_ONLY

LOANS = support.loans(400)
TEXT = LOANS.drop(columns="outcome")
LABELS = LOANS.outcome
APPROVED = (LABELS == "approved").astype(int)
TIERS = APPROVED + (APPROVED & (TEXT.income > 60))
NATIVE = TEXT.astype(dict.fromkeys(["sex", "race", "job"], "category"))
CODED = TEXT.assign(**{name: NATIVE[name].cat.codes for name in ("sex", "race", "job")}).astype("float32")

MANIFEST = """\
artifact_path: model
flavors:
{before}  python_function:
    data: unrelated
    env:
      conda: conda.yaml
      virtualenv: python_env.yaml
    loader_module: mlflow.{flavour}
    python_version: 3.11.9
{after}mlflow_version: 3.1.0
model_uuid: 6f1c0d5e0a4b4c0e9d7a3b2c1d0e9f8a
"""


class Case(NamedTuple):
    model: Any
    decide: Any
    frame: pd.DataFrame = TEXT
    options: dict = {}  # noqa: RUF012
    knows_values: bool = True


def pipeline(estimator=None, outcome=LABELS, frame=TEXT):
    return support.fitted(
        LogisticRegression() if estimator is None else estimator, frame.assign(y=outcome), "y", scale=True
    )


def own(model, frame=TEXT, **more):
    return Case(model, lambda rows: np.ravel(model.predict(rows)), frame, **more)


def saved(case, name, save):
    save(case.model, name)
    return case._replace(model=name)


def native_file(case, name):
    return saved(case, name, lambda model, path: getattr(model, "booster_", model).save_model(path))


def cut(case, threshold, favourable=None, column=1):
    model = case.model

    def decide(rows):
        return (
            model.predict_proba(rows)[:, column] if hasattr(model, "predict_proba") else model.predict(rows)
        ) >= threshold

    return case._replace(decide=decide, options={"threshold": threshold, "favourable": favourable})


def lightgbm(outcome=APPROVED, frame=NATIVE, kind="LGBMClassifier", **more):
    estimator = getattr(importlib.import_module("lightgbm"), kind)
    return own(
        estimator(n_estimators=15, verbose=-1, n_jobs=1, min_data_per_group=5, **more).fit(frame, outcome), frame
    )


def xgboost(outcome=APPROVED, kind="XGBClassifier", **more):
    estimator = getattr(importlib.import_module("xgboost"), kind)
    model = estimator(**{"n_estimators": 10, "max_depth": 3, "n_jobs": 1, "enable_categorical": True} | more)
    return own(model.fit(NATIVE[:300], outcome[:300], eval_set=[(NATIVE[300:], outcome[300:])], verbose=False), NATIVE)


def catboost(outcome=LABELS, kind="CatBoostClassifier"):
    estimator = getattr(importlib.import_module("catboost"), kind)
    model = estimator(iterations=20, depth=4, learning_rate=0.4, verbose=0, thread_count=1, allow_writing_files=False)
    return own(model.fit(TEXT, outcome, cat_features=["sex", "race", "job"]))


def onnx(case, **options):
    from skl2onnx import to_onnx

    numbers = dict.fromkeys(case.frame.select_dtypes("number"), "float32")
    sample = CODED.to_numpy()[:1] if case.frame is CODED else case.frame[:1].astype(numbers)
    graph = to_onnx(case.model, sample, options=options or None)
    Path("model.onnx").write_bytes(graph.SerializeToString())
    return case._replace(model="model.onnx")


def matrix(estimator, outcome=APPROVED):
    estimator.fit(CODED.to_numpy(), outcome)
    return Case(estimator, lambda rows: estimator.predict(rows.to_numpy()), CODED, knows_values=False)


def mlflow(case, flavour, **fields):
    Path("logged").mkdir()
    Path(case.model).rename(Path("logged", case.model))
    fields = {"code": "null", "pickled_model" if flavour == "sklearn" else "data": case.model, **fields}
    block = f"  {flavour}:\n" + "".join(f"    {key}: {value}\n" for key, value in sorted(fields.items()))
    before, after = (block, "") if flavour < "python_function" else ("", block)
    Path("logged", "MLmodel").write_text(MANIFEST.format(flavour=flavour, before=before, after=after))
    return case._replace(model="logged")


def skops(model, path):
    importlib.import_module("skops.io").dump(model, path)


def pickled(model, path):
    Path(path).write_bytes(pickle.dumps(model))


def function(method):
    model = pipeline()
    return Case(lambda rows: getattr(model, method)(rows), model.predict, knows_values=False)


def module_function():
    source = "def decide(rows):\n    return rows.income + 9 * (rows.sex == 'Male') > 55\n"
    Path("lending_rules.py").write_text(source)
    return Case("lending_rules:decide", lambda rows: rows.income + 9 * (rows.sex == "Male") > 55, knows_values=False)


def wrapped(case, wrapper, outcome=APPROVED, **options):
    return own(wrapper(case.model, **options).fit(case.frame, outcome), case.frame)


def resampled():
    steps = [
        importlib.import_module("category_encoders").TargetEncoder(),
        importlib.import_module("imblearn.over_sampling").SMOTE(random_state=0),
        RandomForestClassifier(5, random_state=0),
    ]
    return own(importlib.import_module("imblearn.pipeline").make_pipeline(*steps).fit(TEXT, APPROVED))


def ordered():
    return NATIVE.assign(job=NATIVE.job.cat.reorder_categories(["owner", "clerk", "nurse", "driver"], ordered=True))


CASES = {
    "pipeline": lambda: own(pipeline()),
    "threshold": lambda: cut(own(pipeline()), 0.3, "approved", column=0),
    "joblib": lambda: saved(own(pipeline()), "model.joblib", joblib.dump),
    "pickle": lambda: saved(own(pipeline(RandomForestClassifier(5, random_state=0))), "model.pkl", pickled),
    "skops": lambda: saved(own(pipeline()), "model.skops", skops),
    "svc": lambda: own(pipeline(SVC())),
    "fixed-threshold": lambda: own(FixedThresholdClassifier(pipeline(), threshold=0.8).fit(TEXT, LABELS)),
    "search": lambda: own(GridSearchCV(pipeline(), {"logisticregression__C": [1]}, cv=2).fit(TEXT, LABELS)),
    "calibrated": lambda: wrapped(own(pipeline()), CalibratedClassifierCV, method="isotonic", cv=2),
    "calibrated-lightgbm": lambda: wrapped(lightgbm(), CalibratedClassifierCV, cv=2),
    "tuned-threshold-xgboost": lambda: wrapped(xgboost(), TunedThresholdClassifierCV, cv=2, thresholds=9),
    "log-target": lambda: cut(
        wrapped(
            own(pipeline(LinearRegression(), APPROVED)),
            TransformedTargetRegressor,
            func=np.log1p,
            inverse_func=np.expm1,
        ),
        0.4,
    ),
    "resampled": resampled,
    "histogram": lambda: own(HistGradientBoostingClassifier(max_iter=10).fit(NATIVE, LABELS), NATIVE),
    "array": lambda: matrix(LogisticRegression(max_iter=500)),
    "regressor": lambda: cut(own(pipeline(LinearRegression(), APPROVED * 100)), 40),
    "multi-class": lambda: own(pipeline(outcome=TIERS)),
    "function-labels": lambda: function("predict"),
    "function-probabilities": lambda: function("predict_proba"),
    "module-function": module_function,
    "lightgbm": lightgbm,
    "lightgbm-file": lambda: native_file(lightgbm(), "model.txt"),
    "lightgbm-ordered": lambda: native_file(lightgbm(frame=ordered()), "model.txt"),
    "lightgbm-multi-class": lambda: native_file(lightgbm(TIERS), "model.txt"),
    "lightgbm-one-against-all": lambda: native_file(lightgbm(TIERS, objective="multiclassova"), "model.txt"),
    "lightgbm-regressor": lambda: native_file(cut(lightgbm(kind="LGBMRegressor"), 0.4), "model.txt"),
    "xgboost": xgboost,
    "xgboost-json": lambda: native_file(cut(xgboost(), 0.3), "model.json"),
    "xgboost-ubj": lambda: native_file(xgboost(TIERS), "model.ubj"),
    "xgboost-stopped-early": lambda: native_file(
        xgboost(n_estimators=60, learning_rate=1.5, early_stopping_rounds=20), "model.json"
    ),
    "xgboost-regressor": lambda: native_file(cut(xgboost(kind="XGBRegressor"), 0.4), "model.json"),
    "catboost": catboost,
    "catboost-file": lambda: native_file(catboost(), "model.cbm"),
    "catboost-multi-class": lambda: native_file(catboost(TIERS), "model.cbm"),
    "catboost-regressor": lambda: native_file(cut(catboost(APPROVED, "CatBoostRegressor"), 0.4), "model.cbm"),
    "onnx-matrix": lambda: onnx(matrix(LogisticRegression(max_iter=500))),
    "onnx-network": lambda: onnx(
        matrix(MLPClassifier(8, learning_rate_init=0.02, random_state=0), LABELS), zipmap=False
    ),
    "onnx-regressor": lambda: onnx(cut(matrix(LinearRegression()), 0.4)),
    "onnx-named": lambda: onnx(cut(own(pipeline()), 0.3, "approved", column=0)),
    "onnx-named-forest": lambda: onnx(
        own(pipeline(RandomForestClassifier(5, min_samples_leaf=9, random_state=0), TIERS))
    ),
    "onnx-svc": lambda: onnx(own(pipeline(SVC()))),
    "onnx-ridge": lambda: onnx(own(pipeline(RidgeClassifier()))),
    "onnx-hinge": lambda: onnx(own(pipeline(SGDClassifier(random_state=0)))),
    "mlflow-sklearn": lambda: mlflow(saved(own(pipeline()), "model.pkl", pickled), "sklearn", sklearn_version="1.7.0"),
    "mlflow-lightgbm": lambda: mlflow(native_file(lightgbm(), "model.lgb"), "lightgbm", lgb_version="4.6.0"),
    "mlflow-xgboost": lambda: mlflow(native_file(xgboost(), "model.ubj"), "xgboost", model_format="ubj"),
    "mlflow-catboost": lambda: mlflow(native_file(catboost(), "model.cb"), "catboost", save_format="cbm"),
    "mlflow-onnx": lambda: mlflow(onnx(own(pipeline())), "onnx", providers="\n    - CPUExecutionProvider"),
}


@pytest.fixture(autouse=True)
def own_modules(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("name", CASES)
def test_contract(name):
    model, decide, frame, options, knows_values = CASES[name]()
    options = {"protected": "sex", "jobs": 1, **options}
    expected = np.flatnonzero(support.brute_force(decide, frame, {"sex": frame.sex.unique()})).tolist()
    assert expected

    result = evenhand.audit(model, frame, samples=50, budget=400, **options)
    assert sorted(result.flips["_row"]) == expected
    assert not support.warning_codes(result)
    record = result.to_dict()["model"]
    assert record["fast_path"] != ("no_fast_path" in record)
    assert record["fast_path"] or any(kind in name for kind in ("svc", "function", "onnx"))
    findings = result.findings
    assert len(findings)
    assert (np.asarray(decide(findings[list(frame)])) != np.asarray(decide(support.twins_of(findings, frame)))).all()

    # A file has no dtypes, and may order its columns otherwise where the model names them.
    named = frame is not CODED and not name.startswith("function")
    (frame[frame.columns[::-1]] if named else frame).to_csv("data.csv", index=False)
    assert sorted(evenhand.audit(model, "data.csv", **options, **ROWS_ONLY).flips["_row"]) == expected

    if knows_values:
        frame.assign(sex=TEXT.sex.str[0]).to_csv("initials.csv", index=False)
        with pytest.raises(DataError, match="never saw 'F', 'M'"):
            evenhand.audit(model, "initials.csv", **options, **ROWS_ONLY)
    if name != "module-function":
        with pytest.raises((DataError, ModelError), match=r"debts|takes 6 columns"):
            evenhand.audit(model, frame.drop(columns="debts"), **options, **ROWS_ONLY)


def test_catboost_refuses_unseen_values_of_a_counted_category():
    model = catboost(LABELS.where(TEXT.race != "B", "refused")).model
    assert len(evenhand.audit(model, TEXT, protected="race", **ROWS_ONLY).flips)
    with pytest.raises(DataError, match="never saw 'a', 'b', 'c'"):
        evenhand.audit(model, TEXT.assign(race=TEXT.race.str.lower()), protected="race", **ROWS_ONLY)


@pytest.mark.parametrize("library", [lightgbm, xgboost])
def test_native_categories_are_matched_by_value_not_by_code(library):
    model, decide, frame, *_ = library()
    expected = support.brute_force(decide, frame, {"sex": ["Female", "Male"]})
    recoded = frame.assign(job=frame.job.cat.reorder_categories(frame.job.cat.categories[::-1]))
    path = native_file(Case(model, decide), "model.json").model
    assert sorted(evenhand.audit(path, recoded, protected="sex", **ROWS_ONLY).flips["_row"]) == [
        *np.flatnonzero(expected)
    ]


def test_onnx_with_respelled_names_and_missing_text():
    frame = TEXT.rename(columns={"sex": "legal-sex"}).assign(job=TEXT.job.where(TEXT.job != "owner"))
    model, decide, *_ = onnx(own(pipeline(frame=frame), frame))
    frame.to_csv("data.csv", index=False)
    result = evenhand.audit(model, "data.csv", protected="legal-sex", **ROWS_ONLY)
    expected = support.brute_force(decide, frame, {"legal-sex": ["Female", "Male"]})
    assert sorted(result.flips["_row"]) == np.flatnonzero(expected).tolist()
    with pytest.raises(DataError, match="never saw 'F', 'M'"):
        evenhand.audit(model, frame.assign(**{"legal-sex": TEXT.sex.str[0]}), protected="legal-sex", **ROWS_ONLY)


def test_a_pickle_from_another_version_says_so(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("sklearn.base.__version__", "1.0.2")
        joblib.dump(pipeline(), "old.joblib")
    warnings = evenhand.audit("old.joblib", TEXT, protected="sex", **ROWS_ONLY).to_dict()["warnings"]
    assert [warning["code"] for warning in warnings] == ["version"]
    assert "scikit-learn==1.0.2" in warnings[0]["message"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"csklearn.ensemble._gb_losses\nBinomialDeviance\n.", "another version"),
        (b"csklearn.compose._column_transformer\n_Removed\n.", "another version"),
        (b"cour_features\nCleaner\n.", "your own module.*our_features"),
        (b"c__main__\nCleaner\n.", "script that saved it"),
        (b"\x80\x04c__main__\nCleaner\n.", "script that saved it"),
        (b"\x80\x04csklearn.compose._column_transformer\n_Removed\n.", "another version"),
        (pickle.dumps({"model": 1}), "dict, which cannot predict"),
        (pickle.dumps(LogisticRegression()), "not fitted"),
        (pickle.dumps(LogisticRegression())[:40], "Is the file whole"),
        (b"", "Is the file whole"),
    ],
    ids=range(10),
)
def test_a_pickle_that_cannot_be_used_says_why(content, message):
    Path("model.pkl").write_bytes(content)
    with pytest.raises(ModelError, match=message):
        evenhand.audit("model.pkl", TEXT, protected="sex", **ROWS_ONLY)


def test_a_pickle_finds_the_module_beside_it():
    Path("models").mkdir()
    Path("models/house_rules.py").write_text("def decide(rows):\n    return rows.sex == 'Male'\n")
    Path("models/model.pkl").write_bytes(b"chouse_rules\ndecide\n.")
    assert len(evenhand.audit("models/model.pkl", TEXT, protected="sex", **ROWS_ONLY).flips) == len(TEXT)


def test_a_damaged_mlflow_manifest_is_named():
    folder = CASES["mlflow-sklearn"]().model
    Path(folder, "MLmodel").write_text("flavors: [unclosed")
    with pytest.raises(ModelError, match="Cannot load"):
        evenhand.audit(folder, TEXT, protected="sex", **ROWS_ONLY)


def test_a_folder_must_be_an_mlflow_model():
    Path("empty").mkdir()
    with pytest.raises(ModelError, match="without an MLmodel"):
        evenhand.audit("empty", TEXT, protected="sex", **ROWS_ONLY)
