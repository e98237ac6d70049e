"""Makes a `Network` of another framework's layers."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from evenhand.cores.layers import ACTIVATIONS, Layer, activate
from evenhand.cores.network import Network
from evenhand.numerics.arrays import Array


class NotDense(Exception):
    """The model is more than a stack of dense layers. The message names the part."""


class Scaling(NamedTuple):
    """`(values - centre) * scale + shift`. Each has one entry, or one for each neuron."""

    centre: Array
    scale: Array
    shift: Array


class Activation(NamedTuple):
    name: str
    alpha: float


Step: TypeAlias = Layer | Scaling | Activation


def run_steps(steps: list[Step], features: Array) -> Array:
    """The logits in float64, shape (rows, outputs), with nothing folded.

    Folding loses digits where a scale is huge, as it is for a column that was constant in training.
    """
    values = features
    for step in steps:
        match step:
            case Layer():
                values = values @ step.weights + step.bias
            case Scaling(centre, scale, shift):
                values = (values - centre) * scale + shift
            case Activation(name, alpha):
                values = activate(name, values, alpha)
    return values


class NetworkBuilder:
    """Collects a framework's layers, folding scalers and batch normalisation into the dense ones."""

    def __init__(self) -> None:
        self.steps: list[Step] = []  # as the source has them, up to the logits
        self._layers: list[Layer] = []
        # A scaling that waits for the next dense layer, to be folded into it.
        self._scale: Array = np.ones(1)
        self._shift: Array = np.zeros(1)
        self.squashed = False  # whether the source ends in a softmax or a sigmoid

    def dense(self, weights: Array, bias: Array | None = None) -> None:
        """Adds a layer with weights of shape (inputs, neurons)."""
        self._refuse_after_softmax()
        weights = np.asarray(weights, dtype=float)
        if weights.ndim != 2:
            raise NotDense("a weight that is not a matrix")
        self.steps.append(Layer(weights, np.zeros(1) if bias is None else np.ravel(bias)))
        folded_weights = weights * self._scale[:, None]
        folded_bias = np.broadcast_to(self._shift, len(weights)) @ weights
        folded_bias = folded_bias + (0 if bias is None else np.ravel(bias))
        self._layers.append(Layer(folded_weights, folded_bias))
        self._scale = np.ones(1)
        self._shift = np.zeros(1)

    def affine(self, scale: Array | float, shift: Array | float, centre: Array | float = 0.0) -> None:
        """Adds `(values - centre) * scale + shift`, by folding it into the layer before or else into the one after."""
        self._refuse_after_softmax()
        scale = np.ravel(scale).astype(float)
        shift = np.ravel(shift).astype(float)
        centre = np.ravel(centre).astype(float)
        self.steps.append(Scaling(centre, scale, shift))
        shift = shift - centre * scale
        if self._ends_in_linear_layer():
            last = self._layers[-1]
            self._layers[-1] = Layer(last.weights * scale, last.bias * scale + shift)
        else:
            self._scale = self._scale * scale
            self._shift = self._shift * scale + shift

    def normalise(self, mean: Array, variance: Array, gain: Array | float, offset: Array | float) -> None:
        """Adds a batch normalisation with the statistics that it has learnt."""
        self.affine(gain / np.sqrt(variance), offset, centre=mean)

    def activation(self, name: str, alpha: float = 0.0) -> None:
        """Gives the last dense layer its activation. A softmax is only noted, since `Network` applies its own."""
        if name == "linear":
            return
        self._refuse_after_softmax()
        if not self._ends_in_linear_layer():
            raise NotDense(f"a {name} activation that does not follow a dense layer")
        if name == "softmax" and self._layers[-1].weights.shape[1] == 1:
            raise NotDense("a softmax over one output")
        if name == "softmax":
            self.squashed = True
            return
        # A leaky ReLU is computed as max(z, alpha * z), which is right only for a slope between 0 and 1.
        has_odd_slope = name == "relu" and not 0 <= alpha <= 1
        if name not in ACTIVATIONS or has_odd_slope:
            raise NotDense(f"the activation {name!r}")
        self.steps.append(Activation(name, alpha))
        self._layers[-1] = replace(self._layers[-1], activation=name, alpha=alpha)

    def finish(self) -> Network:
        """The network. Afterwards `squashed` says whether the source gives probabilities rather than logits."""
        ends_in_scaling = (self._scale != 1).any() or self._shift.any()
        if not self._layers or ends_in_scaling:
            raise NotDense("an ending that is not a dense layer")
        last = self._layers[-1]
        if last.activation == "sigmoid" and last.weights.shape[1] == 1:
            # Any step after the sigmoid is a scaling that changes nothing.
            while not isinstance(self.steps.pop(), Activation):
                pass
            self._layers[-1] = replace(last, activation="linear")
            self.squashed = True
        elif last.activation != "linear":
            raise NotDense(f"a final {last.activation} activation on {last.weights.shape[1]} outputs")
        return Network(self._layers)

    def _ends_in_linear_layer(self) -> bool:
        return bool(self._layers) and self._layers[-1].activation == "linear"

    def _refuse_after_softmax(self) -> None:
        if self.squashed:
            raise NotDense("a layer after the softmax")
