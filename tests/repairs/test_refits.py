"""A refit knows nothing of the held-out rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.neural_network import MLPClassifier

import evenhand
from evenhand.cores.onnx_export import to_onnx
from evenhand.cores.training import Trainer, fresh_network, untrained
from evenhand.models.adapters.linear import network_of
from tests.support import published

OPTIONS = {"protected": "sex", "target": "outcome", "method": "twins", "samples": 0}


@pytest.fixture(autouse=True)
def small_searches(monkeypatch):
    monkeypatch.setattr("evenhand.repairs.judging.SEARCH_BUDGET", 300)


@pytest.fixture(scope="module")
def coin_tosses():
    """Outcomes that no model can predict, unless it has seen them."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 20))).add_prefix("x")
    return frame.assign(sex=rng.integers(2, size=400), outcome=rng.integers(2, size=400))


@pytest.fixture(scope="module")
def memoriser(coin_tosses):
    network = MLPClassifier((64,), max_iter=300, learning_rate_init=0.01, random_state=0)
    return network.fit(coin_tosses.drop(columns="outcome").to_numpy(), coin_tosses.outcome)


def assert_only_the_original_remembers(summary):
    assert summary["original"]["accuracy"] > 0.95
    assert summary["refit"]["accuracy"] < 0.65
    assert summary["repairs"][0]["accuracy"] < 0.65


@pytest.mark.full
def test_a_network_forgets_the_rows_that_were_split_off(coin_tosses, memoriser):
    summary = evenhand.repair(to_onnx(network_of(memoriser)), coin_tosses, **OPTIONS).to_dict()
    assert_only_the_original_remembers(summary)


@pytest.mark.full
def test_a_pytorch_module_forgets_them_too(coin_tosses, memoriser):
    torch = pytest.importorskip("torch")

    class NotPlainlyDense(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.hidden = torch.nn.Linear(21, 64)
            self.last = torch.nn.Linear(64, 1)

        def forward(self, inputs):
            summed = self.hidden(inputs)
            return torch.sigmoid(self.last((summed + summed.abs()) / 2))

    module = NotPlainlyDense()
    for layer, weights, bias in zip(module.children(), memoriser.coefs_, memoriser.intercepts_, strict=True):
        layer.load_state_dict({"weight": torch.tensor(weights.T), "bias": torch.tensor(bias)})
    assert_only_the_original_remembers(evenhand.repair(module, coin_tosses, **OPTIONS).to_dict())


@pytest.mark.full
def test_with_the_user_s_own_holdout_a_network_keeps_what_it_has_learnt(coin_tosses, memoriser):
    model = to_onnx(network_of(memoriser))
    summary = evenhand.repair(model, coin_tosses[:280], holdout=coin_tosses[280:], **OPTIONS).to_dict()
    assert summary["repairs"][0]["judged_against"] == "original"
    assert summary["repairs"][0]["accuracy"] > 0.8


@pytest.mark.full
def test_retraining_fipser_s_credit_network_is_judged_like_with_like():
    summary = evenhand.repair(config=published("fipser-credit"), method="retrain", samples=0).to_dict()
    assert summary["original"]["accuracy"] > 0.99
    assert 0.6 < summary["refit"]["accuracy"] < 0.8
    assert 0.6 < summary["repairs"][0]["accuracy"] < 0.8


def test_an_untrained_network_with_narrow_layers_can_learn():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        features = rng.normal(size=(400, 3))
        classes = features[:, :1] > 0
        trainer = Trainer(untrained(fresh_network([3, 8, 2, 2, 1], rng), features, rng), rng, batch=50, rate=0.01)
        for _ in range(20):
            trainer.epoch(features, classes)
        assert ((trainer.network().probabilities(features) > 0.5) == classes).mean() > 0.9
