"""The dense fast path against plain arithmetic and ONNX Runtime."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evenhand
from evenhand.cores.layers import ACTIVATIONS, Layer
from evenhand.cores.network import Network
from evenhand.cores.onnx_export import to_onnx
from evenhand.cores.pruning import without_dead_neurons
from evenhand.models.adapters.onnx import open_session
from tests.networks import random_network
from tests.support import ROWS_ONLY


def by_runtime(network, features):
    chances = open_session(to_onnx(network), 1).run(None, {"x": features.astype(np.float32)})[0]
    return chances[:, -1:] if network.outputs < 3 else chances


@given(
    seed=st.integers(0, 10**6), activation=st.sampled_from(["relu", *sorted(ACTIVATIONS)]), outputs=st.integers(1, 4)
)
def test_twins_equal_onnx_runtime(seed, activation, outputs):
    rng = np.random.default_rng(seed)
    network = random_network(rng, activation, outputs, shift=-1)
    count = rng.choice([1, 25, 11_000])
    features = rng.random((count, 7))
    table = rng.random((6, 2))
    varied = np.array([1, 4])
    index = rng.integers(6, size=(count, 5))
    twins = np.repeat(features, 5, axis=0)
    twins[:, varied] = table[index.ravel()]
    ours = network.twin_probabilities(features, varied, table, index)
    np.testing.assert_allclose(ours.reshape(len(twins), -1), by_runtime(network, twins), atol=2e-5)


def test_pruning_removes_only_what_cannot_fire_in_the_box():
    hidden = Layer(np.array([[1.0, -1.0, 1.0]]), np.array([0.0, -0.5, -0.9]), "relu")
    layers = [hidden, Layer(np.ones((3, 1)), np.zeros(1))]
    assert without_dead_neurons(layers, np.zeros(1), np.ones(1))[0].bias.tolist() == [0.0, -0.9]
    network = Network(layers)
    nothing = (np.empty(0, int), np.empty((1, 0)), np.zeros((60_000, 1), int))
    for low in (0, -3):
        features = np.linspace(low, 1, 60_000)[:, None]
        np.testing.assert_allclose(
            network.twin_probabilities(features, *nothing)[:, 0], by_runtime(network, features), atol=1e-5
        )


@pytest.mark.parametrize("activation", sorted(ACTIVATIONS))
@pytest.mark.parametrize("outputs", [1, 3])
def test_gradients_equal_finite_differences(activation, outputs):
    rng = np.random.default_rng(3)
    network = random_network(rng, activation, outputs)
    features = rng.normal(size=(20, 7))
    classes = rng.integers(2, size=20)

    def chance(values):
        logits = network.logits(values, np.float64)
        raised = np.exp(np.column_stack([0 * logits, logits]) if outputs == 1 else logits)
        return (raised / raised.sum(axis=1, keepdims=True))[np.arange(20), classes]

    expected = np.column_stack(
        [(chance(features + step) - chance(features - step)) / 2e-6 for step in np.eye(7) * 1e-6]
    )
    assert len(network.layers) > 1
    np.testing.assert_allclose(network.gradient(features, classes)[1], expected, atol=1e-5)


def test_a_fast_path_that_does_not_match_the_model_is_dropped(loans, lender, monkeypatch):
    options = {"protected": "sex", "target": "outcome", **ROWS_ONLY}
    fast = evenhand.audit(lender, loans, **options)
    monkeypatch.setattr("evenhand.cores.network.sigmoid", lambda logits: 1 / (1 + np.exp(-logits - 0.5)))
    checked = evenhand.audit(lender, loans, **options)
    assert (fast.to_dict()["model"]["fast_path"], checked.to_dict()["model"]["fast_path"]) == (True, False)
    assert fast.flips.index.equals(checked.flips.index)
