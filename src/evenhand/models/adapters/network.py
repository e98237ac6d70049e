"""A dense network that was read from another library's model."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from evenhand.config.keys import OutputReading
from evenhand.cores.building import NetworkBuilder, Step, run_steps
from evenhand.cores.layers import logits_to_probabilities
from evenhand.cores.network import Network
from evenhand.models.adapters import readings
from evenhand.models.base import NOT_A_DENSE_CLASSIFIER, Model, ModelParts, NoFastPath, as_matrix
from evenhand.numerics.arrays import Array


class DenseStack(NamedTuple):
    """A network, and whether the model that it was read from ends in a sigmoid or a softmax."""

    network: Network
    gives_probabilities: bool
    steps: list[Step]  # the same network, with nothing folded

    @classmethod
    def built_by(cls, builder: NetworkBuilder) -> DenseStack:
        network = builder.finish()  # first, since this is what notices a final sigmoid
        return cls(network, builder.squashed, builder.steps)


class NetworkModel(Model):
    """A classifying network that evenhand runs itself. Double precision keeps an answer independent of its batch."""

    def __init__(self, network: Network, description: str) -> None:
        self.network = network
        self.description = description
        self.width = network.width

    def predict(self, frame: pd.DataFrame) -> Array:
        return self.answer(as_matrix(frame))

    def answer(self, features: Array) -> Array:
        """(rows, features) to (rows, outputs)."""
        return logits_to_probabilities(self.network.logits(features, np.float64))

    def parts(self) -> ModelParts | None:
        return ModelParts(self.network, exact_output=self.answer)


class DenseStackModel(NetworkModel):
    """Runs a stack as its source does: step by step, on inputs that are rounded to `input_dtype`."""

    def __init__(self, stack: DenseStack, description: str, usual: readings.Reading, input_dtype: str) -> None:
        super().__init__(stack.network, description)
        self._stack = stack
        self._usual = usual
        self._input_dtype = input_dtype
        self._squashes = stack.gives_probabilities

    def settle_output(self, given: OutputReading | None, threshold: float | None) -> None:
        reading = readings.choose(self, given, self._usual)
        self._squashes = self._stack.gives_probabilities or reading == "logits"

    def answer(self, features: Array) -> Array:
        logits = run_steps(self._stack.steps, features.astype(self._input_dtype).astype(float))
        return logits_to_probabilities(logits) if self._squashes else logits

    def parts(self) -> ModelParts | None:
        if not self._squashes:
            raise NoFastPath(NOT_A_DENSE_CLASSIFIER)
        return super().parts()
