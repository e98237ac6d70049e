"""Turns whatever the user names as MODEL into an adapter."""

from __future__ import annotations

import importlib
import os
import re
import sys
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any

from evenhand.config import Setup
from evenhand.config.http import HttpSpec
from evenhand.errors import ConfigError, EvenhandError, ModelError, did_you_mean, suggestion
from evenhand.hashes import file_hash
from evenhand.models import pickles
from evenhand.models.adapters import mlflow
from evenhand.models.adapters.booster_model import adapt_booster, load_booster
from evenhand.models.adapters.estimator import EstimatorModel
from evenhand.models.adapters.function import FunctionModel
from evenhand.models.adapters.keras import load_keras
from evenhand.models.adapters.keras_live import LiveKerasModel
from evenhand.models.adapters.onnx import OnnxModel
from evenhand.models.adapters.torch import TorchModel, load_torch
from evenhand.models.base import Model
from evenhand.tables.frames import Container, container_of


@dataclass(frozen=True)
class Loaded:
    model: Model
    source: str | None = None  # what to type as MODEL to get it again
    sha256: str | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class LoadOptions:
    """What loading needs to know besides the model itself."""

    http: HttpSpec = field(default_factory=HttpSpec)
    cache: Path | None = None
    needs_scores: bool = False  # a server may give probabilities only when it is asked for them
    device: str = "cpu"
    container: Container = field(default_factory=Container)  # the form in which a function takes its rows

    @classmethod
    def of(cls, setup: Setup) -> LoadOptions:
        return cls(setup.http, setup.cache, setup.threshold is not None, setup.device, container_of(setup.data))


def is_url(model: object) -> bool:
    return isinstance(model, str) and model.lower().startswith(("http://", "https://"))


def load_model(given: object, options: LoadOptions) -> Loaded:
    if given is None:
        raise ConfigError("No model given. Name it as the first argument, or set model in the config.")
    if is_url(given):
        from evenhand.models.http import HttpModel  # httpx is slow to import

        remote = HttpModel(str(given), options.http, options.cache, scores=options.needs_scores)
        return Loaded(remote, remote.url)
    if options.cache is not None:
        raise ConfigError("--cache keeps the answers of a model behind a URL, and this one is local. Drop it.")
    if not isinstance(given, str | os.PathLike):
        return Loaded(adapt(given, options))
    path = Path(given)
    if not path.exists() and re.fullmatch(r"[\w.]+:[\w.]+", path.name):
        return _import(path, options)
    if not path.exists():
        nearby = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
        hint = suggestion(path.name, nearby)
        raise ModelError(f"No model at {path}. {hint or 'Give a file, module:function or URL.'}")
    try:
        model, notes = _open(path, options)
    except EvenhandError:
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"Cannot load the model {path} ({reason}). Is the file whole, and of its named kind?"
        ) from error
    return Loaded(model, str(path), file_hash(path), notes)


def adapt(thing: Any, options: LoadOptions) -> Model:
    if isinstance(thing, Model):
        return thing
    if isinstance(thing, bytes):
        return OnnxModel(thing)
    lineage = {f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(thing).__mro__}
    if "keras.Model" in lineage:
        return LiveKerasModel(thing)
    if "torch.Module" in lineage:
        return TorchModel(thing, options.device)
    if (booster := adapt_booster(thing)) is not None:
        return booster
    if hasattr(thing, "predict") and not isinstance(thing, type):
        return EstimatorModel(thing)
    if hasattr(thing, "predict_proba") or (callable(thing) and not isinstance(thing, type)):
        return FunctionModel(getattr(thing, "predict_proba", thing), options.container)
    raise ModelError(f"The model is a {type(thing).__name__}, which cannot predict. Pass a fitted model or a function.")


def _open(path: Path, options: LoadOptions) -> tuple[Model, list[str]]:
    if path.is_dir():
        stored = mlflow.stored_file(path)
        with pickles.importable(path / "code"):
            return (mlflow.PyfuncModel(path), []) if stored is None else _open(stored, options)
    with path.open("rb") as stream:
        start = stream.read(4096)
    suffix = path.suffix.lower()
    if suffix == ".onnx":
        import onnx

        return OnnxModel(onnx.load(str(path)).SerializeToString()), []
    if suffix in (".h5", ".hdf5", ".keras") or start.startswith(b"\x89HDF"):
        return load_keras(path), []
    if suffix in (".pt2", ".pt", ".pth", ".ts", ".torchscript"):
        return load_torch(path, options.device), []
    if suffix == ".skops":
        return adapt(pickles.load_skops(path), options), []
    if start.startswith((b"tree\n", b"tree\r\n")):
        return load_booster(path, "lightgbm"), []
    if start.startswith(b"CBM1") or (start.startswith(b"{") and re.search(b'"(features_info|ctr_data)"', start)):
        return load_booster(path, "catboost"), []
    if start.startswith(b"{") and b"learner" in start:
        return load_booster(path, "xgboost"), []
    if suffix in (".csv", ".tsv", ".parquet", ".xlsx", ".jsonl", ".toml"):
        raise ModelError(f"{path} is not a model. The model comes first and the data second; a config needs --config.")
    thing, notes = pickles.load_pickle(path)
    return adapt(thing, options), notes


def load_function(name: str) -> Any:
    if not re.fullmatch(r"[\w.]+:[\w.]+", Path(name).name):
        raise ConfigError(f"{name!r} does not name a function. Write it as module:function.")
    return _imported(Path(name))[0]


def _import(path: Path, options: LoadOptions) -> Loaded:
    thing, file = _imported(path)
    return Loaded(adapt(thing, options), str(path), file_hash(Path(file)) if file else None)


def _imported(path: Path) -> tuple[Any, str | None]:
    module_name, _, attribute = path.name.partition(":")
    module_name = module_name.removesuffix(".py")
    # The folders stay on the path: the function may import its neighbours later, and workers must find it too.
    sys.path[:0] = [folder for folder in {str(path.parent.resolve()): 0, os.getcwd(): 0} if folder not in sys.path]
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        raise ModelError(
            f"Cannot import {module_name!r} ({type(error).__name__}: {error}). Run from the folder that holds it."
        ) from error
    try:
        thing = reduce(getattr, attribute.split("."), module)
    except AttributeError:
        public = [name for name in vars(module) if not name.startswith("_")]
        raise ModelError(f"Module {module_name!r} has no {attribute!r}. {did_you_mean(attribute, public)}") from None
    return thing, module.__file__
