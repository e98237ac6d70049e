"""Keras dense stacks, read from `.h5` and `.keras` files without TensorFlow."""

from __future__ import annotations

import io
import json
import re
import zipfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from evenhand.cores.network import NotDense
from evenhand.errors import ModelError
from evenhand.models.adapters.keras_layers import KerasLayer, chained_layers, dense_stack
from evenhand.models.adapters.network import NetworkModel


class _SavedModel(NamedTuple):
    layers: list[KerasLayer]
    training: str  # how the model was compiled, as text that names its loss


def load_keras(path: Path) -> NetworkModel:
    try:
        saved = _read_archive(path) if zipfile.is_zipfile(path) else _read_h5(path)
        stack = dense_stack(saved.layers)
    except NotDense as part:
        raise ModelError(
            f"{path} is more than a stack of dense layers: it has {part}. Export it to ONNX, or load it with Keras "
            "and pass the model object."
        ) from None
    # A single linear output is a logit or a regression's value, and only the loss tells which.
    classifies = stack.gives_probabilities or stack.network.outputs > 1 or names_classifying_loss(saved.training)
    return NetworkModel(stack.network, "Keras network", logits=classifies)


def names_classifying_loss(text: str) -> bool:
    """Keras takes a loss as a name, a function or an object. As text, each form of a cross-entropy has that word."""
    return "crossentropy" in text.lower()


def _read_h5(path: Path) -> _SavedModel:
    """The older format: one HDF5 file, with the weights filed under each layer's name."""
    import h5py

    with h5py.File(path, "r") as file:
        if "model_config" not in file.attrs:
            raise ModelError(
                f"{path} holds weights but no architecture. Save it with model.save(), not save_weights()."
            )
        layers = []
        for layer in chained_layers(json.loads(file.attrs["model_config"])):
            group = file["model_weights"].get(layer["config"]["name"])
            weight_names = [] if group is None else group.attrs["weight_names"]
            weights = [group[name][()] for name in weight_names]
            layers.append(KerasLayer(layer["class_name"], layer["config"], weights))
        return _SavedModel(layers, training=str(file.attrs.get("training_config", "")))


def _read_archive(path: Path) -> _SavedModel:
    """The `.keras` format: a zip file, with the weights filed by class and order, as dense, dense_1 and so on."""
    import h5py

    with zipfile.ZipFile(path) as archive:
        model = json.loads(archive.read("config.json"))
        weights_file = io.BytesIO(archive.read("model.weights.h5"))
    layers = []
    earlier: Counter[str] = Counter()
    with h5py.File(weights_file, "r") as file:
        groups = file.get("layers", file.get("_layer_checkpoint_dependencies"))  # the second is from Keras 2
        for layer in chained_layers(model):
            stem = _snake_case(layer["class_name"])
            group_name = f"{stem}_{earlier[stem]}" if earlier[stem] else stem
            earlier[stem] += 1
            variables = groups.get(f"{group_name}/vars", {})
            weights = [variables[str(number)][()] for number in range(len(variables))]
            layers.append(KerasLayer(layer["class_name"], layer["config"], weights))
    return _SavedModel(layers, training=json.dumps(model.get("compile_config")))


def _snake_case(class_name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", class_name).lower()
