"""Gradients from a framework's own differentiation, for a network that evenhand cannot run by itself."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evenhand.numerics.arrays import Array


@dataclass(frozen=True)
class Autograd:
    """A network's two passes, as its framework runs them. Features have the shape (rows, features).

    `forward(features)` gives the probabilities, shape (rows, outputs). `backward(features, weights)` gives the
    gradient by feature of their weighted sum, and takes weights of that same shape.
    """

    forward: Callable[[Array], Array]
    backward: Callable[[Array, Array], Array]

    def gradient(self, features: Array, classes: Array) -> tuple[Array, Array]:
        """The probability of each row's given class, shape (rows,), and its gradient, shape (rows, features)."""
        probabilities = self.forward(features)
        outputs = probabilities.shape[1]
        if outputs == 1:
            positive = probabilities[:, 0]
            probability = np.where(classes == 1, positive, 1 - positive)
            weights = np.where(classes == 1, 1.0, -1.0)[:, None]
        else:
            probability = probabilities[np.arange(len(classes)), classes]
            weights = np.eye(outputs)[classes]
        return probability, self.backward(features, weights)
