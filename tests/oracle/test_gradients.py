"""Gradients through every adapter that has them, against differences of the original model's own answers."""

import os

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

import evenhand
from evenhand.cores.onnx_export import to_onnx
from evenhand.study.features import slope_slots
from tests.networks import random_network, torch_modules
from tests.support import ROWS_ONLY, Counted, assert_real_flips, brute_force, fitted, oracle_of


def assert_gradients_match(model, chances, frame, step=1e-2):
    study, oracle = oracle_of(model, frame)
    rows = study.plan.rows[:30]
    schema = study.plan.schema
    decisions = study.subject.ask(rows).decisions
    _, gradient = oracle.gradients.of_decision(rows, decisions)
    assert oracle.gradients.exact
    assert np.abs(gradient).max() > 1e-3
    for at, column in enumerate(schema.columns):
        if column.numeric:
            up, down = (
                np.asarray(chances(frame[:30].assign(**{column.name: frame[column.name][:30] + by})))
                for by in (step, -step)
            )
            slopes = ((up - down) / (2 * step))[np.arange(30), decisions] * schema.step[at]
            np.testing.assert_allclose(gradient[:, slope_slots(schema)[at]], slopes, atol=2e-4, rtol=0.02)


def assert_audit_matches(model, chances, frame):
    result = evenhand.audit(model, frame, protected="sex", **ROWS_ONLY)
    expected = brute_force(lambda rows: np.argmax(chances(rows), axis=1), frame, {"sex": [0, 1]})
    assert expected.any()
    assert result.flips.index.tolist() == np.flatnonzero(expected).tolist()


@pytest.fixture(scope="module")
def coded(loans):
    frame = loans[["age", "income", "debts"]].assign(sex=(loans.sex == "Male") * 1)
    return frame.assign(age=(frame.age - 40) / 10, income=(frame.income - 50) / 15, debts=frame.debts - 5)


@pytest.mark.parametrize(
    "estimator", [LogisticRegression(), MLPClassifier((8, 4), "tanh", max_iter=30, random_state=0)]
)
def test_gradients_pass_through_scalers_and_encoders(estimator, loans):
    model = fitted(estimator, loans, "outcome", scale=True)
    assert_gradients_match(model, model.predict_proba, loans.drop(columns="outcome"))


def test_a_category_has_a_slope_for_each_level(loans):
    model = fitted(LogisticRegression(), loans, "outcome", scale=True)
    study, oracle = oracle_of(model, loans, target="outcome")
    chance, gradient = oracle.gradients.of_decision(study.plan.rows[:1], np.array([1]))
    start = slope_slots(study.plan.schema)[study.plan.schema.names.index("job")]
    logits = model.decision_function(loans.iloc[[0] * 4].assign(job=sorted(set(loans.job))))
    np.testing.assert_allclose(np.diff(gradient[0, start : start + 4]), np.diff(logits) * chance * (1 - chance), 1e-3)


def test_an_onnx_network(coded, tmp_path):
    network = random_network(np.random.default_rng(3), "tanh", 3, width=4)
    (tmp_path / "model.onnx").write_bytes(to_onnx(network))

    def chances(rows):
        raised = np.exp(network.logits(rows.to_numpy(), np.float64))
        return raised / raised.sum(axis=1, keepdims=True)

    assert_gradients_match("model.onnx", chances, coded)


def test_without_gradients_they_are_estimated_and_charged(coded):
    model = Counted(lambda rows: 0.5 + 0.01 * rows.debts - 0.02 * rows.income + 0.1 * rows.sex)
    study, oracle = oracle_of(model, coded)
    rows = study.plan.rows[:5]
    before = model.rows
    decisions = oracle.ask(rows).decisions
    _, gradient = oracle.gradients.of_decision(rows, decisions)
    expected = np.outer(2 * decisions - 1, np.array([0, -0.02, 0.01, 0]) * study.plan.schema.step)
    np.testing.assert_allclose(gradient, expected, atol=1e-9)
    assert oracle.meter.queries == model.rows - before == 5 * 4


@pytest.mark.full
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("shape", ["stack", "residual"])
@pytest.mark.parametrize("form", ["object", "pt2", "fixed pt2", "script"])
def test_pytorch(shape, form, coded):
    import torch

    module = torch_modules()[shape].eval()
    example = (torch.zeros(256, 4),)

    def chances(rows):
        logits = module.eval()(torch.tensor(rows.to_numpy(), dtype=torch.float32)).detach().double()
        return (torch.hstack([0 * logits, logits]) if shape == "residual" else logits).softmax(1).numpy()

    model = {"object": module, "script": "model.pt"}.get(form, "model.pt2")
    if form == "script":
        torch.jit.script(module).save(model)
    elif form != "object":
        dynamic = ({0: torch.export.Dim("rows")},) if form == "pt2" else None
        torch.export.save(torch.export.export(module, example, dynamic_shapes=dynamic), model)
    module.train()
    result = evenhand.search(model, coded, protected="sex", strategy="eidig", n_seeds=20, set={"local_steps": 5})
    assert module.training
    assert len(result.findings)
    assert_real_flips(lambda rows: chances(rows).argmax(axis=1), result.findings, coded.columns)
    assert_audit_matches(model, chances, coded)
    assert_gradients_match(model, chances, coded)


@pytest.mark.full
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", ["object", "branched object", "model.keras", "model.h5", "functional.keras"])
def test_keras(form, coded):
    os.environ["KERAS_BACKEND"] = "torch"
    import keras
    from keras import layers

    keras.utils.set_random_seed(2)
    scaler = layers.Normalization()
    scaler.adapt(coded.to_numpy())
    stack = [scaler, layers.Dense(8), layers.BatchNormalization(), layers.Activation("tanh"), layers.Dropout(0.3)]
    stack += [layers.Dense(6, "swish"), layers.Dense(2, "softmax")]
    model = keras.Sequential([keras.Input((4,)), *stack])
    if form.startswith(("branched", "functional")):
        value = inputs = keras.Input((4,))
        for layer in stack:
            value = layer(value) + value if layer is stack[3] and "branched" in form else layer(value)
        model = keras.Model(inputs, value)
    if "." in form:
        model.save(form)

    def chances(rows):
        return model(rows.to_numpy("float32"), training=False).detach().double().numpy()

    assert_audit_matches(form if "." in form else model, chances, coded)
    assert_gradients_match(form if "." in form else model, chances, coded)
