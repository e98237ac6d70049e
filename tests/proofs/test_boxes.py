"""Single boxes' bounds, against every row in them. In a whole proof, one box's slack could hide another's fault."""

import itertools

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier

from evenhand.config import Setup
from evenhand.cores.layers import Layer
from evenhand.cores.network import Network
from evenhand.models.adapters.network import NetworkModel
from evenhand.proofs.prover import Prover
from evenhand.study.plan import make_plan
from evenhand.study.study import open_study

pytestmark = pytest.mark.full

SIZES = {"a": 40, "b": 13, "c": 7, "d": 2, "e": 9, "group": 3}
COLUMNS = {name: {"type": "integer", "min": 0, "max": size - 1} for name, size in SIZES.items()}
ROWS = np.array(list(itertools.product(*map(range, SIZES.values()))), dtype=float)


def network(rng):
    widths = [len(SIZES), *rng.integers(2, 12, size=rng.integers(4)), 1]
    leak = rng.choice([0, 0, 0.2])
    layers = []
    values = ROWS
    for inputs, neurons in itertools.pairwise(widths):
        weights = rng.normal(size=(inputs, neurons)) / (values.std(axis=0)[:, None] + 0.1)
        bias = -np.quantile(values @ weights, rng.uniform(0.2, 0.8), axis=0) + 0.01
        layers.append(Layer(weights, bias, "relu", leak) if neurons > 1 else Layer(weights, bias))
        values = layers[-1].activate(values @ weights + bias)
    return NetworkModel(Network(layers), "network"), values[:, 0]


def forest(rng):
    some = rng.integers(len(ROWS), size=500)
    model = GradientBoostingClassifier(n_estimators=20, learning_rate=0.3, random_state=0)
    model.fit(ROWS[some], network(rng)[1][some] > 0)
    return model, model.decision_function(ROWS)


@pytest.mark.parametrize(("build", "count"), [(network, 40), (forest, 8)])
def test_every_row_of_a_box_lies_within_its_bounds(build, count):
    partly_decided = 0
    for seed in range(count):
        rng = np.random.default_rng(seed)
        model, sums = build(rng)
        sums = sums.reshape(*SIZES.values())
        setup = Setup(model=model, protected="group", columns=COLUMNS)
        bounder = Prover(open_study(make_plan(setup, needs_data=False))).bounder
        boxes = np.repeat(bounder.first_boxes(), 100, axis=0)
        boxes[1:, :-2] = np.sort(rng.integers(list(SIZES.values())[:-1], size=(99, 2, 5)), axis=1).swapaxes(1, 2)
        pairs = boxes.copy()
        pairs[50:, -2:] = rng.integers(3, size=(50, 2, 1))
        for box, flips, gaps in zip(pairs, bounder.flips(boxes), bounder.gaps(pairs), strict=True):
            *free, own, twin = (slice(low, high + 1) for low, high in box)
            inside = sums[tuple(free)]
            share = ((inside.max(axis=-1) > 0) & (inside.min(axis=-1) <= 0)).mean()
            assert flips["low"] - 1e-12 <= share <= flips["high"] + 1e-12
            differences = inside[..., own, None] - inside[..., None, twin]
            assert gaps["low"] - 1e-9 <= differences.min() <= differences.max() <= gaps["high"] + 1e-9
            partly_decided += 0 < flips["high"] - flips["low"] < 0.5
    assert partly_decided > 5 * count
