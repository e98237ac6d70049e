"""Makes a `Network` of a Keras model's layers, from the description that Keras itself saves."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple, NotRequired, TypeAlias, TypedDict

import numpy as np

from evenhand.cores.network import NetworkBuilder, NotDense
from evenhand.models.adapters.network import DenseStack
from evenhand.numerics.arrays import Array

Settings: TypeAlias = Mapping[str, Any]
"""The arguments that a layer was made with. Each class of layer has its own."""

# Layers that leave a matrix of rows as it is, once training is over.
_NO_EFFECT = {"InputLayer", "Dropout", "AlphaDropout", "GaussianNoise", "GaussianDropout", "Flatten", "Identity"}

# Keras's own defaults.
_LEAKY_LAYER_SLOPE = 0.3
_LEAKY_FUNCTION_SLOPE = 0.2
_ELU_ALPHA = 1.0
_MIN_VARIANCE = 1e-14  # Normalization divides by a standard deviation of at least 1e-7


class LayerConfig(TypedDict):
    """A layer, as the config of its model lists it."""

    class_name: str
    config: Settings
    inbound_nodes: NotRequired[object]  # what it reads, nested differently by each version of Keras


class _Graph(TypedDict, total=False):
    layers: list[LayerConfig]
    output_layers: object


class ModelConfig(TypedDict):
    """A model's architecture. Old versions of Keras give a Sequential model's `config` as a bare list of layers."""

    class_name: str
    config: _Graph | list[LayerConfig]


class KerasLayer(NamedTuple):
    """A layer with its weights, which are in the order of Keras's `get_weights`."""

    class_name: str
    settings: Settings
    weights: list[Array]


def chained_layers(model: ModelConfig) -> list[LayerConfig]:
    """The model's layers. Raises NotDense unless each reads only the one before it, and there is one output."""
    graph = model["config"]
    if isinstance(graph, list):
        return graph
    layers = graph.get("layers", [])
    if model["class_name"] == "Sequential":
        return layers
    names = {layer["config"]["name"] for layer in layers}
    for previous, layer in pairwise(layers):
        sources = [text for text in _texts_in(layer.get("inbound_nodes")) if text in names]
        if sources != [previous["config"]["name"]]:
            raise NotDense("branches or several inputs")
    # A subclass of Model lists no layers, since its own code connects them.
    if not layers or len(list(_texts_in(graph["output_layers"]))) != 1:
        raise NotDense("custom code or several outputs")
    return layers


def _texts_in(value: object) -> Iterator[str]:
    """Every string in nested lists and in the values of dictionaries."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts_in(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts_in(item)


def dense_stack(layers: Iterable[KerasLayer]) -> DenseStack:
    """Raises NotDense at the first layer that a `Network` cannot express."""
    builder = NetworkBuilder()
    for layer in layers:
        _add_layer(builder, layer)
    return DenseStack.built_by(builder)


def _add_layer(builder: NetworkBuilder, layer: KerasLayer) -> None:
    class_name, settings, weights = layer
    match class_name:
        case "Dense" if len(weights) <= 2:  # a kernel and a bias; quantised and LoRA layers have more
            builder.dense(*weights)
            _add_activation(builder, settings.get("activation"))
        case "Activation":
            _add_activation(builder, settings["activation"])
        case "ReLU" if settings.get("max_value") is None and not settings.get("threshold"):
            builder.activation("relu", float(settings.get("negative_slope", 0)))
        case "LeakyReLU":
            keras_2_slope = settings.get("alpha", _LEAKY_LAYER_SLOPE)
            builder.activation("relu", float(settings.get("negative_slope", keras_2_slope)))
        case "ELU":
            builder.activation("elu", float(settings.get("alpha", _ELU_ALPHA)))
        case "Softmax":
            builder.activation("softmax")
        case "BatchNormalization":
            _add_batch_normalisation(builder, layer)
        case "Normalization" if not settings.get("invert"):
            _add_normalisation(builder, layer)
        case "Rescaling":
            builder.affine(_numbers(settings["scale"]), _numbers(settings["offset"]))
        case _ if class_name not in _NO_EFFECT:
            raise NotDense(f"a {class_name} layer")


def _add_activation(builder: NetworkBuilder, activation: str | Settings | None) -> None:
    """Keras saves its own activation functions by name, and any other as a dictionary."""
    if isinstance(activation, Mapping):
        raise NotDense(f"the custom activation {activation.get('class_name')!r}")
    match activation:
        case "swish":
            builder.activation("silu")
        case "elu":
            builder.activation("elu", _ELU_ALPHA)
        case "leaky_relu":
            builder.activation("relu", _LEAKY_FUNCTION_SLOPE)
        case _:
            builder.activation(activation or "linear")


def _add_batch_normalisation(builder: NetworkBuilder, layer: KerasLayer) -> None:
    """The weights are a gain if the layer scales, an offset if it centres, and then the mean and the variance."""
    *learnt, mean, variance = layer.weights
    gain = learnt[0] if layer.settings.get("scale", True) else 1.0
    offset = learnt[-1] if layer.settings.get("center", True) else 0.0
    builder.normalise(mean, variance + layer.settings["epsilon"], gain, offset)


def _add_normalisation(builder: NetworkBuilder, layer: KerasLayer) -> None:
    """The statistics are weights if the layer was adapted to data, and settings if the user gave them."""
    if layer.weights:
        mean, variance, *_ = layer.weights
    else:
        mean = _numbers(layer.settings["mean"])
        variance = _numbers(layer.settings["variance"])
    builder.normalise(mean, np.maximum(variance, _MIN_VARIANCE), gain=1.0, offset=0.0)


def _numbers(setting: object) -> Array:
    """A setting that was a number, a list or an array. Keras saves an array inside a dictionary."""
    if isinstance(setting, dict):
        setting = setting["config"]["value"]
    return np.asarray(setting, dtype=float)
