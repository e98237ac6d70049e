"""Keras and PyTorch networks, with randomly drawn options and with unusual ones, against their own libraries."""

import json
import os
import sys
import zipfile

import numpy as np
import pytest

import evenhand
from evenhand.errors import ConfigError, ModelError
from tests.models.comparing import (
    assert_as_library,
    assert_core_as_library,
    assumptions,
    audit,
    decision_of,
    draw,
    merit,
    people,
    pick,
    seeds,
)

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore")]
ROWS = people()
WEIGHTS = np.array([[1.0], [1.0], [-0.25], [0.3]])


@pytest.fixture
def keras():
    os.environ["KERAS_BACKEND"] = "torch"
    import keras

    return keras


@pytest.fixture
def torch():
    import torch

    return torch


def by_keras(model, rows):
    return model(rows.to_numpy("float32"), training=False).detach().double().numpy()


def by_torch(module, rows):
    import torch

    return module(torch.tensor(rows.to_numpy("float32"))).detach().double().numpy()


def squashed(logits):
    raised = np.exp(np.hstack([0 * logits, logits]) if logits.shape[1] == 1 else logits)
    return raised / raised.sum(axis=1, keepdims=True)


def both_classes(chances):
    return np.hstack([1 - chances, chances]) if chances.shape[1] == 1 else chances


def compare(rng, given, chances):
    classes = range(chances(ROWS).shape[1])
    options, decide = decision_of(rng, chances, lambda rows: chances(rows).argmax(axis=1), classes)
    assert_as_library(given, decide, ROWS, **options)


@pytest.mark.parametrize("seed", seeds(30))
def test_drawn_keras(seed, keras):
    rng = np.random.default_rng(seed)
    layers = keras.layers
    keras.utils.set_random_seed(seed)
    adapted = layers.Normalization(**draw(rng, axis=[-1, None], invert=[False, False, True]))
    adapted.adapt(ROWS.to_numpy("float32"))
    given_statistics = layers.Normalization(mean=[0, 0.5, 2, 0], variance=[1, 0.25, 2, 1])
    stack = [pick(rng, adapted, given_statistics, layers.Rescaling(0.5, -0.2), layers.Identity())]
    for _ in range(rng.integers(3)):
        activations = [None, None, "relu", "tanh", "elu", "selu", "gelu", "swish", "leaky_relu", "softsign", "mish"]
        stack.append(layers.Dense(6, **draw(rng, activation=activations, use_bias=[True, False])))
        after = pick(
            rng,
            layers.BatchNormalization(**draw(rng, center=[True, False], scale=[True, False], epsilon=[1e-3, 0.1])),
            layers.ReLU(**draw(rng, max_value=[None, None, 0.0, 1], negative_slope=[0, 0.2], threshold=[0, 0, 0.3])),
            layers.LeakyReLU(pick(rng, 0.1, 1.5)),
            layers.ELU(0.7),
            layers.LayerNormalization(),
            layers.Dropout(0.4),
        )
        stack.append(after)
    outputs, ending = pick(rng, (1, "sigmoid"), (1, None), (2, "softmax"), (2, "sigmoid"), (3, "softmax"), (3, None))
    model = keras.Sequential([keras.Input((4,)), *stack, layers.Dense(outputs, ending)])
    for weight in model.weights:
        if "batch" in weight.path or weight.name == "bias":
            weight.assign(rng.uniform(*(0.5, 1.5) if "batch" in weight.path else (-0.3, 0.3), weight.shape))
    loss = keras.losses.BinaryCrossentropy if outputs == 1 else keras.losses.CategoricalCrossentropy
    model.compile(loss=loss(from_logits=ending is None))
    given = pick(rng, model, "model.keras", "model.keras", "model.h5")
    if given == "model.h5" and stack[0] is adapted and not adapted.axis:  # which Keras cannot read back
        given = "model.keras"
    if given is not model:
        model.save(given)

    def chances(rows):
        return (squashed if ending is None else both_classes)(by_keras(model, rows))

    assert_core_as_library(given, chances(ROWS), ROWS)
    compare(rng, given, chances)


@pytest.mark.parametrize("seed", seeds(24))
def test_drawn_pytorch(seed, torch):
    rng = np.random.default_rng(seed)
    nn = torch.nn
    torch.manual_seed(seed)
    stack = [nn.Linear(4, 6, bias=pick(rng, True, False))]
    for _ in range(rng.integers(3)):
        between = [nn.ReLU(), nn.LeakyReLU(pick(rng, 0.1, 2.0)), nn.ELU(0.5), nn.SELU(), nn.SiLU(), nn.ReLU6()]
        between += [nn.GELU(pick(rng, "none", "tanh")), nn.Softplus(pick(rng, 1, 3)), nn.LayerNorm(6), nn.Dropout()]
        between += [nn.BatchNorm1d(6, **draw(rng, eps=[1e-5, 0.1], affine=[True, False]))]
        stack += [pick(rng, *between), nn.Linear(6, 6)]
    outputs = pick(rng, 1, 2, 3)
    endings = [nn.Sigmoid(), nn.LogSigmoid()] if outputs == 1 else [nn.Sigmoid(), nn.Softmax(1), nn.LogSoftmax(1)]
    ending = pick(rng, nn.Identity(), *endings)
    module = nn.Sequential(*stack, nn.Linear(6, outputs), ending)
    with torch.no_grad():
        for parameter in module.parameters():
            parameter *= 2
    by_torch(module, ROWS)  # in training mode, which moves the statistics of a batch normalisation
    module.eval()
    given = pick(rng, module, "model.pt", "model.pt2")
    if given == "model.pt":
        torch.jit.script(module).save(given)
    elif given == "model.pt2":
        rows = pick(rng, None, torch.export.Dim("rows"), torch.export.Dim("rows", min=5, max=64))
        program = torch.export.export(module, (torch.zeros(48, 4),), dynamic_shapes=rows and ({0: rows},))
        torch.export.save(program, given)

    def chances(rows):
        output = by_torch(module, rows)
        if isinstance(ending, nn.Identity):
            return squashed(output)
        return both_classes(np.exp(output) if type(ending).__name__.startswith("Log") else output)

    assert_core_as_library(given, chances(ROWS), ROWS)
    compare(rng, given, chances)


def linear_keras(keras, activation=None, before=(), width=4):
    last = keras.layers.Dense(1, activation)
    model = keras.Sequential([keras.Input((width,)), *before, last])
    last.set_weights([np.resize(WEIGHTS, (width, 1)), np.array([0.013])])
    return model


@pytest.mark.parametrize("constant", [1999, 2**30, 0.1])
def test_keras_normalises_a_constant_column(constant, keras):
    rows = ROWS.assign(constant=constant)
    scaler = keras.layers.Normalization(mean=[0, 0, 0, 0, constant], variance=[1, 1, 1, 1, 0])
    model = linear_keras(keras, "sigmoid", [scaler], width=5)
    model.save("model.keras")
    assert len(assert_as_library("model.keras", lambda rows: by_keras(model, rows) > 0.5, rows).flips)


@pytest.mark.parametrize("change", ["int8", "integer input", "arithmetic"])
def test_what_is_not_understood_is_run_by_keras_or_refused_by_name(change, keras, monkeypatch):
    model = linear_keras(keras, "sigmoid")
    if change == "int8":
        model.quantize("int8")
    else:
        inputs = keras.Input((4,), dtype="int32" if change == "integer input" else "float32")
        model = keras.Model(inputs, model.layers[0](inputs if change == "integer input" else 2 * inputs))
    model.save("model.keras")
    rows = ROWS.round()
    assert len(assert_as_library("model.keras", lambda rows: by_keras(model, rows) > 0.5, rows).flips)
    monkeypatch.setitem(sys.modules, "keras", None)
    with pytest.raises(ModelError, match=r"it has .*(int8|int32|Multiply).*Install keras"):
        audit("model.keras", rows)


def test_a_plain_keras_stack_needs_no_keras(keras, monkeypatch):
    layers = keras.layers
    plain = [layers.Normalization(mean=0, variance=1), layers.Dense(4), layers.BatchNormalization(), layers.ReLU()]
    model = linear_keras(keras, "sigmoid", [*plain, layers.Dense(4), layers.LeakyReLU(), layers.Dropout(0.1)])
    model.save("model.keras")
    expected = by_keras(model, ROWS)
    monkeypatch.setitem(sys.modules, "keras", None)
    assert audit("model.keras", ROWS).to_dict()["model"]["fast_path"]
    assert_core_as_library("model.keras", expected, ROWS)


def test_a_keras_setting_from_the_future_is_not_ignored(keras):
    linear_keras(keras, "sigmoid").save("model.keras")
    with zipfile.ZipFile("model.keras") as old, zipfile.ZipFile("newer.keras", "w") as new:
        config = json.loads(old.read("config.json"))
        config["config"]["layers"][-1]["config"]["temperature"] = 2
        new.writestr("config.json", json.dumps(config))
        new.writestr("model.weights.h5", old.read("model.weights.h5"))
    with pytest.raises(ModelError, match="temperature=2"):
        audit("newer.keras", ROWS)


@pytest.mark.parametrize("form", ["dictionary", "list", "unnamed"])
@pytest.mark.parametrize("saved", [False, True])
def test_keras_with_one_input_for_each_column(form, saved, keras):
    inputs = {name: keras.Input((1,), name=None if form == "unnamed" else name) for name in ROWS}
    stack = linear_keras(keras, "sigmoid")
    output = stack.layers[0](keras.layers.Concatenate()(list(inputs.values())))
    model = keras.Model(inputs if form == "dictionary" else list(inputs.values()), output)
    model.save("model.keras")
    data = ROWS if form == "unnamed" else ROWS[ROWS.columns[::-1]]
    result = assert_as_library("model.keras" if saved else model, lambda rows: by_keras(stack, rows) > 0.5, ROWS, data)
    assert len(result.flips)
    assert ("in the data's order" in assumptions(result)) == (form == "unnamed")


@pytest.mark.parametrize("saved", [False, True])
def test_only_the_loss_says_what_a_linear_keras_output_is(saved, keras):
    model = linear_keras(keras)

    def given(**compiled):
        if compiled:
            model.compile(**compiled)
        model.save("model.keras")
        return "model.keras" if saved else model

    def as_value(rows):
        return by_keras(model, rows) >= 0.7

    def as_logit(rows):
        return squashed(by_keras(model, rows))[:, 1] >= 0.7

    assert "plain values" in assumptions(assert_as_library(given(), as_value, ROWS, threshold=0.7))
    assert not assumptions(assert_as_library(given(), as_logit, ROWS, threshold=0.7, output="logits"))
    regressor = given(loss="mse", metrics=["binary_crossentropy"])
    assert not assumptions(assert_as_library(regressor, as_value, ROWS, threshold=0.7))
    classifier = given(loss=keras.losses.BinaryCrossentropy(from_logits=True))
    assert not assumptions(assert_as_library(classifier, as_logit, ROWS, threshold=0.7))


def linear_torch(torch):
    module = torch.nn.Linear(4, 1)
    module.load_state_dict({"weight": torch.tensor(WEIGHTS.T), "bias": torch.tensor([0.013])})
    return module


def test_a_linear_pytorch_output_is_read_as_stated(torch):
    module = linear_torch(torch)
    for options, cut, stated in [
        ({}, 0, "read as logits"),
        ({"threshold": 0.7}, np.log(0.7 / 0.3), "read as logits"),
        ({"threshold": 1.5}, 1.5, "read as plain values"),
        ({"threshold": 0.7, "output": "values"}, 0.7, ""),
    ]:
        result = assert_as_library(module, lambda rows, cut=cut: by_torch(module, rows) >= cut, ROWS, **options)
        assert stated in assumptions(result)
        assert bool(stated) == bool(assumptions(result))
    with pytest.raises(ConfigError, match="not logits"):
        audit(torch.nn.Sequential(module, torch.nn.Sigmoid()), ROWS, output="logits")


@pytest.mark.parametrize("output", ["logits", "values"])
def test_a_pytorch_module_is_repaired_under_its_reading(output, torch):
    rows = people(600).assign(y=lambda rows: (merit(rows) > 0.7) * 1)
    options = {"protected": "sex", "target": "y", "output": output, "threshold": 0.7, "samples": 100, "budget": 100}
    module = linear_torch(torch)
    repaired = evenhand.repair(module, rows, method="average", **options).model("average")
    inputs = rows.drop(columns="y")
    if output == "values":
        mean = sum(by_torch(module, inputs.assign(sex=sex)) * (rows.sex == sex).mean() for sex in (0, 1))
        assert np.corrcoef(np.ravel(repaired.predict(inputs)), mean.ravel())[0, 1] > 0.9999
    assert not len(audit(repaired, inputs, threshold=0.7).flips)


@pytest.mark.parametrize("form", ["columns", "dictionary", "blocks"])
def test_an_exported_program_with_several_inputs(form, torch):
    effects = torch.nn.Embedding.from_pretrained(torch.tensor([[0.013], [1.0]]))

    class Columns(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.effects = effects

        def forward(self, sex, pay):
            return (self.effects(sex)[:, 0] + pay).sigmoid()

    class Dictionary(Columns):
        def forward(self, row):
            return super().forward(row["sex"], row["pay"])

    class Blocks(Columns):
        def forward(self, numbers, codes):
            return super().forward(codes[:, 0], numbers[:, 0])

    codes = torch.zeros(32, dtype=torch.long)
    module, example, columns = {
        "columns": (Columns(), (codes, torch.zeros(32)), list(ROWS)),
        "dictionary": (Dictionary(), ({"sex": codes, "pay": torch.zeros(32)},), list(ROWS)),
        "blocks": (Blocks(), (torch.zeros(32, 2), codes[:, None]), ["pay", "years", "sex"]),
    }[form]
    torch.export.save(torch.export.export(module, example), "model.pt2")
    rows = ROWS[columns].assign(pay=ROWS.pay + 0.001)
    result = assert_as_library("model.pt2", lambda rows: rows.pay + rows.sex.clip(0.013) > 0, rows)
    assert len(result.flips)
    if form == "blocks":
        assert "2, 1 of the columns" in assumptions(result)
        with pytest.raises(ModelError, match="'codes' takes integers"):
            audit("model.pt2", ROWS[["sex", "years", "pay"]])
        with pytest.raises(ModelError, match="inputs 'numbers', 'codes'"):
            audit(module, ROWS[columns])


@pytest.mark.parametrize("form", ["object", "model.pt", "model.pt2"])
def test_a_pytorch_module_that_takes_integers(form, torch):
    torch.manual_seed(3)
    nn = torch.nn
    module = nn.Sequential(nn.Embedding(5, 3), nn.Flatten(), nn.Linear(6, 2)).eval()
    rows = ROWS[["sex", "debts"]]
    torch.jit.script(module).save("model.pt")
    torch.export.save(torch.export.export(module, (torch.tensor(rows.to_numpy()[:16]),)), "model.pt2")

    def decide(rows):
        return module(torch.tensor(rows.to_numpy())).argmax(dim=1).numpy()

    assert len(assert_as_library(module if form == "object" else form, decide, rows).flips)
