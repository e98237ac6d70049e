"""Makes a `Network` of a Keras model's layers, from the description that Keras itself saves."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple, NotRequired, TypeAlias, TypedDict

import numpy as np

from evenhand.cores.building import NetworkBuilder, NotDense
from evenhand.models.adapters.network import DenseStack
from evenhand.numerics.arrays import Array

Settings: TypeAlias = Mapping[str, Any]
"""The arguments that a layer was made with. Each class of layer has its own."""

# Layers that leave a matrix of rows as it is, once training is over.
_NO_EFFECT = {"InputLayer", "Dropout", "AlphaDropout", "GaussianNoise", "GaussianDropout", "Flatten", "Identity"}

_INPUT_SETTINGS = {"batch_shape", "batch_input_shape", "input_shape", "input_dim"}
_UNDERSTOOD_SETTINGS = {
    "Activation": {"activation"},
    "BatchNormalization": {"axis", "center", "epsilon", "scale"},
    "Dense": {"activation", "units", "use_bias"},
    "ELU": {"alpha"},
    "LeakyReLU": {"alpha", "negative_slope"},
    "Normalization": {"axis", "mean", "variance"},
    "ReLU": {"negative_slope"},
    "Rescaling": {"offset", "scale"},
    "Softmax": {"axis"},
}
"""A layer is read only if each of its other settings is switched off, or matters in training alone."""
_TRAINING_SETTINGS = ("name", "trainable", "initializer", "regularizer", "constraint", "momentum", "synchronized")
_FULL_PRECISION = ("float32", "float64")
# With an empty axis or None, one mean and variance serve every column.
_LAST_AXIS: tuple[object, ...] = (-1, 1, [-1], [1], [], None)

# Keras's own defaults.
_LEAKY_LAYER_SLOPE = 0.3
_LEAKY_FUNCTION_SLOPE = 0.2
_ELU_ALPHA = 1.0
_MIN_VARIANCE = 1e-14  # Normalization divides by a standard deviation of at least 1e-7


class LayerConfig(TypedDict):
    """A layer, as the config of its model lists it."""

    class_name: str
    config: Settings
    module: NotRequired[str | None]  # where its class is from, since a user's class may share a name with Keras's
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
    for layer in layers:
        if "keras" not in str(layer.get("module", "keras")):
            raise NotDense(f"the custom layer {layer['class_name']!r}")
    if model["class_name"] == "Sequential":
        return layers
    names = {layer["config"]["name"] for layer in layers}
    for previous, layer in pairwise(layers):
        sources = [text for text in _texts_in(layer.get("inbound_nodes")) if text in names]
        if sources != [previous["config"]["name"]]:
            raise NotDense("branches or several inputs")
    # A subclass of Model lists no layers, since its own code connects them.
    if not layers or list(_texts_in(graph["output_layers"])) != [layers[-1]["config"]["name"]]:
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


def dtype_of(layer: KerasLayer) -> str:
    """The name of its dtype policy, such as `float32`, `mixed_float16` or `int8_from_float32`."""
    policy = layer.settings.get("dtype") or "float32"
    if isinstance(policy, Mapping):
        settings = policy.get("config", {})
        return str(settings.get("name") or settings.get("mode") or policy.get("class_name"))
    return str(policy)


def _require_understood(layer: KerasLayer) -> None:
    class_name, settings, weights = layer
    if class_name not in _NO_EFFECT and class_name not in _UNDERSTOOD_SETTINGS:
        raise NotDense(f"a {class_name} layer")
    if dtype_of(layer) not in _FULL_PRECISION:
        raise NotDense(f"a {class_name} layer in {dtype_of(layer)}")
    input_shape = settings.get("batch_shape") or settings.get("batch_input_shape") or []
    if len(input_shape) > 2:
        raise NotDense("an input that is not a matrix")
    if class_name in _NO_EFFECT:
        return
    understood = {"dtype", *_INPUT_SETTINGS, *_UNDERSTOOD_SETTINGS[class_name]}
    for name, value in settings.items():
        is_off = value is None or value is False or (name == "threshold" and value == 0)
        is_read = name in understood or name.endswith(_TRAINING_SETTINGS)
        axis = list(value) if isinstance(value, tuple) else value
        if not (is_off or is_read) or (name == "axis" and axis not in _LAST_AXIS):
            raise NotDense(f"a {class_name} layer with {name}={value!r}")
    if len(weights) not in _weight_counts(layer):
        raise NotDense(f"a {class_name} layer with {len(weights)} weights")


def _weight_counts(layer: KerasLayer) -> tuple[int, ...]:
    """How many weights the layer may have. A quantised one, for instance, has more."""
    settings = layer.settings
    match layer.class_name:
        case "Dense":
            return (1 + settings.get("use_bias", True),)
        case "BatchNormalization":
            return (2 + settings.get("scale", True) + settings.get("center", True),)
        case "Normalization":
            return (0, 3)  # its mean, variance and count, if it was adapted to data
        case _:
            return (0,)


def _add_layer(builder: NetworkBuilder, layer: KerasLayer) -> None:
    _require_understood(layer)
    class_name, settings, weights = layer
    match class_name:
        case "Dense":
            builder.dense(*weights)
            _add_activation(builder, settings.get("activation"))
        case "Activation":
            _add_activation(builder, settings["activation"])
        case "ReLU":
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
        case "Normalization":
            _add_normalisation(builder, layer)
        case "Rescaling":
            builder.affine(_numbers(settings["scale"]), _numbers(settings["offset"]))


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
        mean = _numbers(layer.settings["mean"]).astype(dtype_of(layer))  # rounded as the inputs are
        variance = _numbers(layer.settings["variance"])
    builder.normalise(mean, np.maximum(variance, _MIN_VARIANCE), gain=1.0, offset=0.0)


def _numbers(setting: object) -> Array:
    """A setting that was a number, a list or an array. Keras saves an array inside a dictionary."""
    if isinstance(setting, dict):
        setting = setting["config"]["value"]
    return np.asarray(setting, dtype=float)
