"""A dense network that was read from a file, as a model."""

from __future__ import annotations

import numpy as np
import pandas as pd

from evenhand.cores.layers import sigmoid, softmax
from evenhand.cores.network import Network
from evenhand.models.base import Model, ModelParts, as_matrix
from evenhand.numerics.arrays import Array


class NetworkModel(Model):
    """A network that evenhand runs itself. Double precision keeps an answer independent of its batch."""

    def __init__(self, network: Network, description: str, *, logits: bool = True) -> None:
        self.network = network
        self.description = description
        self.width = network.width
        self.regression = not logits

    def predict(self, frame: pd.DataFrame) -> Array:
        return self.answer(as_matrix(frame))

    def answer(self, features: Array) -> Array:
        logits = self.network.logits(features, np.float64)
        if self.regression:
            return logits
        return sigmoid(logits) if self.network.outputs == 1 else softmax(logits)

    def parts(self) -> ModelParts | None:
        return None if self.regression else ModelParts(self.network, exact_output=self.answer)
