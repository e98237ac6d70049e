"""A dense network that was read from another library's model."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from evenhand.cores.layers import sigmoid, softmax
from evenhand.cores.network import Network, NetworkBuilder
from evenhand.models.base import Model, ModelParts, as_matrix
from evenhand.numerics.arrays import Array


class DenseStack(NamedTuple):
    """A network, and whether the model that it was read from ends in a sigmoid or a softmax."""

    network: Network
    gives_probabilities: bool

    @classmethod
    def built_by(cls, builder: NetworkBuilder) -> DenseStack:
        network = builder.finish()  # first, since this is what notices a final sigmoid
        return cls(network, builder.squashed)


class NetworkModel(Model):
    """A network that evenhand runs itself. Double precision keeps an answer independent of its batch.

    With `logits` false, the last layer's values are a regression's answers.
    """

    def __init__(self, network: Network, description: str, *, logits: bool = True) -> None:
        self.network = network
        self.description = description
        self.width = network.width
        self.regression = not logits

    def predict(self, frame: pd.DataFrame) -> Array:
        return self.answer(as_matrix(frame))

    def answer(self, features: Array) -> Array:
        """Probabilities, or a regression's values: (rows, features) to (rows, outputs)."""
        logits = self.network.logits(features, np.float64)
        if self.regression:
            return logits
        return sigmoid(logits) if self.network.outputs == 1 else softmax(logits)

    def parts(self) -> ModelParts | None:
        return None if self.regression else ModelParts(self.network, exact_output=self.answer)
