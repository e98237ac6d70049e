"""`.h5` and `.keras` files. A plain dense stack is read without Keras, and any other model is left to Keras."""

from __future__ import annotations

import io
import json
import re
import zipfile
from collections import Counter
from pathlib import Path
from typing import Any

from evenhand.cores.building import NotDense
from evenhand.errors import ModelError
from evenhand.models.adapters.keras_layers import KerasLayer, chained_layers, dense_stack, dtype_of
from evenhand.models.adapters.keras_live import LiveKerasModel
from evenhand.models.adapters.keras_losses import linear_reading
from evenhand.models.adapters.network import DenseStackModel
from evenhand.models.adapters.readings import Reading
from evenhand.models.base import Model


def load_keras(path: Path) -> Model:
    is_archive = zipfile.is_zipfile(path)
    compile_config = _archive_config(path).get("compile_config") if is_archive else _h5_compile_config(path)
    try:
        layers = _read_archive(path) if is_archive else _read_h5(path)
        stack = dense_stack(layers)
    except NotDense as part:
        return LiveKerasModel(_loaded_by_keras(path, str(part)), compile_config)
    outputs = stack.network.outputs
    usual = Reading("probabilities") if stack.gives_probabilities else linear_reading(compile_config, outputs)
    return DenseStackModel(stack, "Keras network", usual, input_dtype=dtype_of(layers[0]))


def _loaded_by_keras(path: Path, unread_part: str) -> object:
    needs_keras = f"{path} is more than a stack of dense layers: it has {unread_part}."
    try:
        import keras
    except ImportError as error:
        raise ModelError(
            f"{needs_keras} Only Keras can run that, and it cannot be imported ({error}). Install keras and name its "
            "backend in KERAS_BACKEND, or export the model to ONNX."
        ) from error
    try:
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except Exception as error:
        first_line, _, _ = str(error).strip().partition("\n")
        raise ModelError(
            f"{needs_keras} Keras cannot load it unaided ({first_line}). Load it yourself and pass the model object, "
            "or export it to ONNX."
        ) from error


def _h5_compile_config(path: Path) -> object:
    import h5py

    with h5py.File(path, "r") as file:
        return json.loads(file.attrs.get("training_config", "null"))


def _archive_config(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("config.json"))


def _read_h5(path: Path) -> list[KerasLayer]:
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
        return layers


def _read_archive(path: Path) -> list[KerasLayer]:
    """The `.keras` format: a zip file, with the weights filed by class and order, as dense, dense_1 and so on."""
    import h5py

    with zipfile.ZipFile(path) as archive:
        weights_file = io.BytesIO(archive.read("model.weights.h5"))
    layers = []
    earlier: Counter[str] = Counter()
    with h5py.File(weights_file, "r") as file:
        groups = file.get("layers", file.get("_layer_checkpoint_dependencies"))  # the second is from Keras 2
        for layer in chained_layers(_archive_config(path)):
            stem = _snake_case(layer["class_name"])
            group_name = f"{stem}_{earlier[stem]}" if earlier[stem] else stem
            earlier[stem] += 1
            variables = groups.get(f"{group_name}/vars", {})
            weights = [variables[str(number)][()] for number in range(len(variables))]
            layers.append(KerasLayer(layer["class_name"], layer["config"], weights))
    return layers


def _snake_case(class_name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", class_name).lower()
