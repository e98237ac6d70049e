"""Uses each dependency once. `test_lowest_versions.py` runs this file in `.venv-lowest`, with no other test library."""

import json
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.neural_network import MLPClassifier

import evenhand
from tests import support
from tests.http_server import Server

LOANS = support.loans(600)
INPUTS = LOANS.drop(columns="outcome")
APPROVED = (LOANS.outcome == "approved") * 1
NATIVE = INPUTS.astype(dict.fromkeys(["sex", "race", "job"], "category"))
CODED = INPUTS[["sex", "income", "debts"]].assign(sex=(INPUTS.sex == "Male") * 1)
SMALL = {"protected": "sex", "samples": 300, "budget": 1000}


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rule(rows):
    return (rows.income + 10 * (rows.sex == "Male") > 55) * 1


def assert_audited(model, predict, frame, data=None, **options):
    expected = support.brute_force(predict, frame, {"sex": sorted(set(frame.sex))}).sum()
    result = evenhand.audit(model, frame if data is None else data, **SMALL | options)
    assert result["sex"].flipped == expected > 0
    return result


def command(*arguments):
    done = subprocess.run([sys.executable, "-m", "evenhand", *arguments], capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def test_the_command_line():
    pipeline = support.fitted(HistGradientBoostingClassifier(max_iter=20), LOANS, "outcome")
    joblib.dump(pipeline, "model.joblib")
    LOANS.to_csv("loans.csv", index=False)
    assert "--max-rate" in command("audit", "--help").stdout
    assert command("init", "model.joblib", "loans.csv", "--target", "outcome", "--protected", "sex").returncode == 0
    done = command("audit", "--samples", "300", "--budget", "1000", "--max-flips", "0", "--junit", "j.xml", "--json")
    expected = support.brute_force(pipeline.predict, INPUTS, {"sex": ["Female", "Male"]}).sum()
    assert (done.returncode, json.loads(done.stdout)["attributes"][0]["rows"]["flipped"]) == (1, expected)
    assert command("verify", "evenhand-audit").returncode == 0
    assert command("audit", "--samples", "-1").returncode == 2


@pytest.mark.parametrize("file", ["loans.parquet", "loans.jsonl", "loans.csv"])
def test_files(file):
    rows = INPUTS.assign(job=INPUTS.job.replace("clerk", "employé de café"))
    rows.to_parquet("loans.parquet")
    rows.to_json("loans.jsonl", orient="records", lines=True)
    rows.to_csv("loans.csv", index=False, sep=";", decimal=",", encoding="cp1252")
    assert "employé de café" in set(assert_audited(rule, rule, rows, file).flips.job)


def test_lightgbm():
    from lightgbm import LGBMClassifier

    model = LGBMClassifier(n_estimators=15, verbose=-1, n_jobs=1).fit(NATIVE, APPROVED)
    model.booster_.save_model("model.txt")
    for given in (model, "model.txt"):
        assert_audited(given, model.predict, NATIVE)


def test_xgboost():
    from xgboost import XGBClassifier

    model = XGBClassifier(n_estimators=10, n_jobs=1).fit(CODED, APPROVED)
    model.save_model("model.json")
    for given in (model, "model.json"):
        assert_audited(given, model.predict, CODED)


def test_catboost():
    from catboost import CatBoostClassifier

    model = CatBoostClassifier(iterations=30, learning_rate=0.4, verbose=0, thread_count=1, allow_writing_files=False)
    model.fit(INPUTS, APPROVED, cat_features=["sex", "race", "job"]).save_model("model.cbm")
    for given in (model, "model.cbm"):
        assert_audited(given, model.predict, INPUTS)


def test_skops_and_a_repair():
    import skops.io

    network = MLPClassifier((8,), max_iter=60, learning_rate_init=0.02, random_state=0)
    pipeline = support.fitted(network, LOANS, "outcome", scale=True)
    skops.io.dump(pipeline, "model.skops")
    assert_audited("model.skops", pipeline.predict, INPUTS)
    repaired = evenhand.repair(pipeline, LOANS, target="outcome", method="blind", **SMALL).model("blind")
    assert not support.brute_force(repaired.predict, INPUTS, {"sex": ["Female", "Male"]}).any()


WEIGHTS = np.float32([[5], [0.5], [0]])
BIAS = np.float32([-27.5025])


def linear(rows):
    return (rows.to_numpy() @ WEIGHTS + BIAS)[:, 0] > 0


def test_onnx():
    from onnx import TensorProto, helper, numpy_helper, save

    nodes = [helper.make_node("Gemm", ["x", "w", "b"], ["logit"]), helper.make_node("Sigmoid", ["logit"], ["p"])]
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, size])] for name, size in (("x", 3), ("p", 1))
    ]
    weights = [numpy_helper.from_array(WEIGHTS, "w"), numpy_helper.from_array(BIAS, "b")]
    graph = helper.make_graph(nodes, "linear", *ends, weights)
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), "model.onnx")
    assert_audited("model.onnx", linear, CODED, fast_path=False)


def test_a_keras_file():
    import h5py

    dense = {"name": "dense", "units": 1, "activation": "sigmoid", "use_bias": True, "batch_input_shape": [None, 3]}
    layers = [{"class_name": "Dense", "config": dense}]
    with h5py.File("model.h5", "w") as file:
        file.attrs["model_config"] = json.dumps({"class_name": "Sequential", "config": {"layers": layers}})
        group = file.create_group("model_weights/dense")
        group.attrs["weight_names"] = ["dense/kernel:0", "dense/bias:0"]
        group["dense/kernel:0"] = WEIGHTS
        group["dense/bias:0"] = BIAS
    assert_audited("model.h5", linear, CODED)


def test_a_url():
    server = Server(rule)
    try:
        assert_audited(server.url("v2"), rule, INPUTS, cache="answers.db")
    finally:
        server.stop()


def test_a_t_way_search_and_its_plot():
    from matplotlib.figure import Figure

    result = evenhand.search(rule, INPUTS, protected="sex", strategy="tway", out="out")
    support.assert_real_flips(rule, evenhand.load("out").findings, INPUTS.columns)
    assert result.plot(Figure().subplots()).lines
    assert len(pd.read_csv(Path("out/tests.csv")))


def test_the_monitor():
    with evenhand.Monitor(rule, INPUTS, protected="sex") as monitor:
        verdicts = monitor.check(INPUTS)
    assert verdicts.flipped.tolist() == support.brute_force(rule, INPUTS, {"sex": ["Female", "Male"]}).tolist()


@pytest.mark.parametrize("module", ["distributed", "psycopg", "python_calamine", "evenhand.monitor.http.serving"])
def test_the_others_import(module):
    __import__(module)
