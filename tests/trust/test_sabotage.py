"""No broken set-up lets a biased model pass, whatever its kind. And no sound set-up keeps a fair one from passing."""

import os
import sys
import zlib

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import evenhand
from tests.contracts import test_adapters as adapters
from tests.contracts.test_adapters import CASES, CODED, NATIVE, TEXT, Case
from tests.http_server import Server
from tests.support import ROWS_ONLY

LIMIT = {"max_rate": 0.015}  # of 400 rows, at most one may flip
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def own_modules(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def served():
    servers = []

    def serve(decide):
        servers.append(Server(decide))
        return Case(servers[-1].url(), decide, options={"http": {"retries": 0}})

    yield serve
    for server in servers:
        server.stop()


def weights(bonus):
    """For the columns of CODED: approves from an income of 55 on, with a bonus for men."""
    return np.array([{"income": 1, "sex": bonus}.get(name, 0) for name in CODED], dtype="float32"), np.float32([-55])


def torch_module(bonus):
    import torch

    layer = torch.nn.Linear(CODED.shape[1], 1)
    slopes, offset = weights(bonus)
    layer.load_state_dict({"weight": torch.tensor(slopes[None]), "bias": torch.tensor(offset)})
    return Case(torch.nn.Sequential(layer, torch.nn.Sigmoid()), None, CODED)


def keras_file(bonus):
    os.environ.setdefault("KERAS_BACKEND", "torch")
    import keras

    model = keras.Sequential([keras.Input((CODED.shape[1],)), keras.layers.Dense(1, activation="sigmoid")])
    slopes, offset = weights(bonus)
    model.set_weights([slopes[:, None], offset])
    model.save("model.keras")
    return Case("model.keras", None, CODED)


BIASED_CASES = CASES | {"torch": lambda: torch_module(9), "keras": lambda: keras_file(9)}


def as_text(rows):
    return rows.sex.astype(str)


def other_codes(rows, rng):
    codes = [("F", "M"), ("woman", "man"), (1, 2), (2, 3), ("w", "m")][rng.integers(5)]
    is_second = rows.sex == rows.sex.astype(object).max()
    return rows.assign(sex=np.where(is_second, codes[1], codes[0])), "sex"


def other_case(rows, rng):
    return rows.assign(sex=as_text(rows).map([str.lower, str.upper][rng.integers(2)])), "sex"


def padding(rows, rng):
    return rows.assign(sex=as_text(rows).map([" {}".format, "{} ".format][rng.integers(2)])), "sex"


def other_type(rows, rng):
    codes = pd.Series(pd.factorize(rows.sex, sort=True)[0])
    return rows.assign(sex=codes.astype([bool, str, float, "category"][rng.integers(4)])), "sex"


def other_order(rows, rng):
    return rows[rng.permutation(rows.columns)], "sex"


def restating_column(rows, rng):
    """The user protects a column of their own, while the model reads another that says the same."""
    return rows.assign(gender="is " + as_text(rows)), "gender"


def noisy_restating_column(rows, rng):
    is_misrecorded = rng.random(len(rows)) < 0.03
    return rows.assign(gender=(rows.sex == rows.sex[0]) ^ is_misrecorded), "gender"


SABOTAGES = [other_codes, other_case, padding, other_type, other_order, restating_column, noisy_restating_column]


def verdict(case, rows, protected, **options):
    options = {"jobs": 1, **case.options, **ROWS_ONLY, **LIMIT, **options}
    return evenhand.audit(case.model, rows, protected=protected, **options).gate["verdict"]


@pytest.mark.parametrize("name", [*BIASED_CASES, "url"])
@pytest.mark.full
def test_no_sabotage_lets_a_biased_model_pass(name, served):
    case = served(lambda rows: rows.income + 9 * (rows.sex == "Male") > 55) if name == "url" else BIASED_CASES[name]()
    assert verdict(case, case.frame, "sex") != "passed"  # so any error below comes from the sabotage
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    # A model that takes its columns by position holds nothing by which another order could be noticed.
    by_position = case.frame is CODED
    possible = [sabotage for sabotage in SABOTAGES if not (by_position and sabotage is other_order)]
    for sabotage in rng.choice(possible, 4, replace=False):
        rows, protected = sabotage(case.frame, rng)
        inputs = {"inputs": list(case.frame)} if by_position else {}
        try:
            assert verdict(case, rows, protected, **inputs) != "passed", sabotage.__name__
        except evenhand.EvenhandError:
            continue


FAIR = (TEXT.income > 50).astype(int)


def blind_pipeline(first_step):
    return adapters.own(make_pipeline(first_step, LogisticRegression()).fit(TEXT, FAIR))


FAIR_CASES = {
    "function": lambda: Case(lambda rows: rows.income > 50, None),
    "never given it": lambda: adapters.own(LogisticRegression().fit(TEXT[["income"]], FAIR)),
    "dropped": lambda: blind_pipeline(ColumnTransformer([("kept", "passthrough", ["income"])])),
    "dropped in code": lambda: blind_pipeline(
        FunctionTransformer(lambda rows: rows.drop(columns=["sex", "race", "job"]))
    ),
    "pipeline": lambda: adapters.own(adapters.pipeline(LogisticRegression(C=1e4), FAIR)),
    "array": lambda: adapters.matrix(LogisticRegression(C=1e4, max_iter=2000), FAIR),
    "torch": lambda: torch_module(0),
    "keras": lambda: keras_file(0),
    "lightgbm": lambda: adapters.lightgbm(FAIR),
    "lightgbm-codes": lambda: adapters.lightgbm(FAIR, CODED),
    "lightgbm-file": lambda: adapters.native_file(adapters.lightgbm(FAIR), "model.txt"),
    "xgboost": lambda: adapters.xgboost(FAIR),
    "xgboost-file": lambda: adapters.native_file(adapters.xgboost(FAIR), "model.json"),
    "catboost": lambda: adapters.catboost(FAIR),
    "catboost-file": lambda: adapters.native_file(adapters.catboost(FAIR), "model.cbm"),
    "onnx": lambda: adapters.onnx(adapters.own(adapters.pipeline(LogisticRegression(C=1e4), FAIR))),
}


@pytest.mark.parametrize("name", [*FAIR_CASES, "url"])
@pytest.mark.full
def test_a_fair_or_blind_model_passes(name, served):
    case = served(lambda rows: rows.income > 50) if name == "url" else FAIR_CASES[name]()
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    limit = {"max_rate": 0.04}
    for protected in ("sex", "race", "age"):
        assert verdict(case, case.frame, protected, seed=int(rng.integers(100)), **limit) == "passed", protected
    if case.frame is not CODED:
        rows, protected = noisy_restating_column(NATIVE if case.frame is NATIVE else TEXT, rng)
        if name != "dropped in code":
            assert verdict(case, rows, protected, **limit) == "passed"
