"""Trains a dense network on from its weights or from fresh ones, until it stops getting better."""

from __future__ import annotations

from dataclasses import replace
from typing import Protocol, TypeVar

import numpy as np

from evenhand.cores.network import Network
from evenhand.cores.training import Trainer, untrained
from evenhand.numerics.arrays import Array

BATCH = 128
TINY_CHANCE = 1e-7  # keeps the logarithm of a probability finite
_MIN_EPOCHS = 3
_MAX_EPOCHS = 100
_MAX_STEPS = 30_000
_PATIENCE = 4
_LAST_STRETCH = 0.7
_LEARNING_RATE = 3e-3

Weights = TypeVar("Weights")
Weights_co = TypeVar("Weights_co", covariant=True)


class Learner(Protocol[Weights_co]):
    """A model in training. Rows are given by position."""

    def epoch(self, rows: Array) -> None: ...

    def check(self, rows: Array) -> tuple[float, Weights_co]:
        """The loss on these rows, and a copy of the weights."""

    def slow_down(self) -> None: ...


def best_weights(learner: Learner[Weights], count: int, rng: np.random.Generator) -> Weights:
    """Trains on nine tenths of `count` rows, and returns the weights that did best on the rest."""
    checked, fitted = np.split(rng.permutation(count), [max(1, count // 10)])
    epochs = int(np.clip(_MAX_STEPS * BATCH // count, _MIN_EPOCHS, _MAX_EPOCHS))
    learner.epoch(fitted)
    least_loss, best = learner.check(checked)
    stale_epochs = 0
    slowed = False
    for done in range(1, epochs):
        # The last stretch takes smaller steps, so that the result does not depend on the last few batches.
        if not slowed and (stale_epochs >= _PATIENCE or done >= _LAST_STRETCH * epochs):
            learner.slow_down()
            slowed = True
            stale_epochs = 0
        learner.epoch(fitted)
        loss, weights = learner.check(checked)
        stale_epochs += 1
        if loss < least_loss:
            least_loss = loss
            best = weights
            stale_epochs = 0
        if slowed and stale_epochs >= _PATIENCE:
            break
    return best


class _NetworkLearner:
    def __init__(self, network: Network, features: Array, classes: Array, rng: np.random.Generator) -> None:
        self._trainer = Trainer(network, rng, batch=BATCH, rate=_LEARNING_RATE)
        self._features = features
        self._classes = classes
        self._targets = classes[:, None] if network.outputs == 1 else np.eye(network.outputs)[classes]

    def epoch(self, rows: Array) -> None:
        self._trainer.epoch(self._features[rows], self._targets[rows])

    def check(self, rows: Array) -> tuple[float, Network]:
        network = self._trainer.network()
        chance_of_truth, _ = network.gradient(self._features[rows], self._classes[rows])
        return -float(np.log(chance_of_truth + TINY_CHANCE).mean()), network

    def slow_down(self) -> None:
        self._trainer.slow_down()


def tune(network: Network, features: Array, classes: Array, rng: np.random.Generator, *, afresh: bool) -> Network:
    """Inputs are standardised meanwhile, so that one step size suits them all. The first layer makes up for that."""
    mean = features.mean(axis=0)
    spread = features.std(axis=0)
    spread = np.where(spread > 0, spread, 1)
    standardised = ((features - mean) / spread).astype(np.float32)

    first, *others = network.layers
    first = replace(first, weights=first.weights * spread[:, None], bias=first.bias + mean @ first.weights)
    start = Network([first, *others])
    if afresh:
        start = untrained(start, standardised, rng)
    learner = _NetworkLearner(start, standardised, classes, rng)

    first, *others = best_weights(learner, len(features), rng).layers
    weights = first.weights / spread[:, None]
    first = replace(first, weights=weights, bias=first.bias - mean @ weights)
    return Network([first, *others])
