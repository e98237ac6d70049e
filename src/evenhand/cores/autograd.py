"""Gradients from a framework's own differentiation, for a network that evenhand cannot run by itself."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evenhand.numerics.arrays import Array


@dataclass(frozen=True)
class Autograd:
    """`backward(features, weights)` is the input gradient of the probabilities, summed with those weights."""

    forward: Callable[[Array], Array]
    backward: Callable[[Array, Array], Array]

    def gradient(self, features: Array, classes: Array) -> tuple[Array, Array]:
        chances = self.forward(features)
        if chances.shape[1] == 1:
            sign = np.where(classes == 1, 1.0, -1.0)[:, None]
            return np.where(classes == 1, chances[:, 0], 1 - chances[:, 0]), self.backward(features, sign)
        return chances[np.arange(len(classes)), classes], self.backward(features, np.eye(chances.shape[1])[classes])
