"""Keras dense stacks, read from `.h5` and `.keras` files without TensorFlow."""

from __future__ import annotations

import io
import json
import re
import zipfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from evenhand.cores.network import Network, NetworkBuilder, NotDense
from evenhand.errors import ModelError
from evenhand.models.adapters.network import NetworkModel
from evenhand.numerics.arrays import Array

_NO_EFFECT = {"InputLayer", "Dropout", "AlphaDropout", "GaussianNoise", "GaussianDropout", "Flatten", "Identity"}
_ALIASES = {"swish": ("silu", 0.0), "elu": ("elu", 1.0), "leaky_relu": ("relu", 0.2)}


def load_keras(path: Path) -> NetworkModel:
    try:
        layers, loss = _read_archive(path) if zipfile.is_zipfile(path) else _read_h5(path)
        network, squashed = dense_stack(layers)
    except NotDense as part:
        raise ModelError(
            f"{path} is more than a stack of dense layers: it has {part}. Export it to ONNX, or load it with Keras "
            "and pass the model object."
        ) from None
    logits = squashed or network.outputs > 1 or "crossentropy" in loss.lower()
    return NetworkModel(network, "Keras network", logits=logits)


def dense_stack(layers: Iterable[tuple[str, dict[str, Any], list[Array]]]) -> tuple[Network, bool]:
    """A network from each layer's class name, config and weights, and whether it ends in probabilities."""
    builder = NetworkBuilder()
    for kind, config, weights in layers:
        if kind == "Dense" and len(weights) <= 2:
            builder.dense(*weights)
            _activate(builder, config.get("activation"))
        elif kind == "Activation":
            _activate(builder, config["activation"])
        elif kind == "ReLU" and config.get("max_value") is None and not config.get("threshold"):
            builder.activation("relu", float(config.get("negative_slope", 0)))
        elif kind == "LeakyReLU":
            builder.activation("relu", float(config.get("negative_slope", config.get("alpha", 0.3))))
        elif kind in ("ELU", "Softmax"):
            builder.activation(kind.lower(), float(config.get("alpha", 1)))
        elif kind == "BatchNormalization":
            gain = weights[0] if config.get("scale", True) else 1.0
            offset = weights[-3] if config.get("center", True) else 0.0
            builder.normalise(weights[-2], weights[-1] + config["epsilon"], gain, offset)
        elif kind == "Normalization" and not config.get("invert"):
            mean, variance = weights[:2] or (_constant(config["mean"]), _constant(config["variance"]))
            builder.normalise(mean, np.maximum(variance, 1e-14), 1.0, 0.0)
        elif kind == "Rescaling":
            builder.affine(_constant(config["scale"]), _constant(config["offset"]))
        elif kind not in _NO_EFFECT:
            raise NotDense(f"a {kind} layer")
    return builder.finish(), builder.squashed


def _constant(value: Any) -> Array:
    return np.asarray(value["config"]["value"] if isinstance(value, dict) else value, dtype=float)


def _activate(builder: NetworkBuilder, name: Any) -> None:
    if isinstance(name, dict):
        raise NotDense(f"the custom activation {name.get('class_name')!r}")
    builder.activation(*_ALIASES.get(name, (name or "linear", 0.0)))


def chain(model: dict[str, Any]) -> list[dict[str, Any]]:
    """The layers of a model's config, if each reads only the one before it."""
    config = model["config"]
    layers: list[dict[str, Any]] = config if isinstance(config, list) else config.get("layers", [])
    if model["class_name"] != "Sequential":
        names = [layer["config"]["name"] for layer in layers]
        for at, layer in enumerate(layers[1:]):
            wiring = json.dumps(layer.get("inbound_nodes"))
            if [name for name in names for _ in range(wiring.count(json.dumps(name)))] != [names[at]]:
                raise NotDense("branches or several inputs")
        if not layers or json.dumps(config["output_layers"]).count('"') != 2:
            raise NotDense("custom code or several outputs")
    return layers


def _read_h5(path: Path) -> tuple[list[tuple[str, dict[str, Any], list[Array]]], str]:
    import h5py

    with h5py.File(path, "r") as file:
        if "model_config" not in file.attrs:
            raise ModelError(
                f"{path} holds weights but no architecture. Save it with model.save(), not save_weights()."
            )
        layers = []
        for layer in chain(json.loads(file.attrs["model_config"])):
            group = file["model_weights"].get(layer["config"]["name"])
            names = [] if group is None else group.attrs["weight_names"]
            layers.append((layer["class_name"], layer["config"], [group[name][()] for name in names]))
        return layers, str(file.attrs.get("training_config", ""))


def _read_archive(path: Path) -> tuple[list[tuple[str, dict[str, Any], list[Array]]], str]:
    import h5py

    with zipfile.ZipFile(path) as archive:
        model = json.loads(archive.read("config.json"))
        stored = io.BytesIO(archive.read("model.weights.h5"))
    layers = []
    seen: Counter[str] = Counter()
    with h5py.File(stored, "r") as file:
        root = file.get("layers", file.get("_layer_checkpoint_dependencies"))
        for layer in chain(model):
            # Weights are filed by class and order of appearance, not by the layer's name.
            stem = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", layer["class_name"]).lower()
            group = root.get(f"{stem}_{seen[stem]}/vars" if seen[stem] else f"{stem}/vars", {})
            seen[stem] += 1
            layers.append((layer["class_name"], layer["config"], [group[str(at)][()] for at in range(len(group))]))
    return layers, json.dumps(model.get("compile_config"))
