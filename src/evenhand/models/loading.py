"""Turns whatever the user names as MODEL into an adapter."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from evenhand.config import Setup
from evenhand.config.http import HttpSpec
from evenhand.config.keys import OutputReading
from evenhand.errors import ConfigError, EvenhandError, ModelError, suggestion
from evenhand.hashes import file_hash
from evenhand.models import pickles
from evenhand.models.adapters import mlflow, user_code
from evenhand.models.adapters.booster_model import adapt_booster, load_booster
from evenhand.models.adapters.estimator import EstimatorModel
from evenhand.models.adapters.formats import format_of
from evenhand.models.adapters.function import FunctionModel
from evenhand.models.adapters.keras import load_keras
from evenhand.models.adapters.keras_live import LiveKerasModel
from evenhand.models.adapters.libraries import is_instance
from evenhand.models.adapters.onnx import OnnxModel, external_files, load_onnx
from evenhand.models.adapters.torch import TorchModel, load_torch
from evenhand.models.base import Model, Wrapper
from evenhand.models.prepared import PreparedModel
from evenhand.tables.frames import Container, container_of


@dataclass(frozen=True)
class Loaded:
    """A model that is ready to ask, and where it came from."""

    model: Model
    source: str | None = None  # what to type as MODEL to get it again
    sha256: str | None = None  # of its file, folder or module
    notes: list[str] = field(default_factory=list)  # warnings that it was saved with another version of a library


@dataclass(frozen=True)
class LoadOptions:
    """What loading needs to know besides the model itself."""

    http: HttpSpec = field(default_factory=HttpSpec)
    cache: Path | None = None
    output: OutputReading | None = None
    threshold: float | None = None
    device: str = "cpu"
    container: Container = field(default_factory=Container)  # the form in which a function takes its rows
    prepare: object = None  # the user's feature code, or its name

    @classmethod
    def of(cls, setup: Setup) -> LoadOptions:
        return cls(
            http=setup.http,
            cache=setup.cache,
            output=setup.output,
            threshold=setup.typical_cut,
            device=setup.device,
            container=container_of(setup.data),
            prepare=setup.prepare,
        )

    @property
    def needs_scores(self) -> bool:
        """A server may give probabilities only when it is asked for them."""
        return self.output == "probabilities" or (self.output is None and self.threshold is not None)


def is_url(model: object) -> bool:
    return isinstance(model, str) and model.lower().startswith(("http://", "https://"))


def load_model(given: object, options: LoadOptions) -> Loaded:
    """From a URL, a file or folder, a `module:attribute`, or the model object itself."""
    loaded = _find(given, options)
    loaded = replace(loaded, model=_behind_feature_code(loaded.model, options))
    loaded.model.settle_output(options.output, options.threshold)
    return loaded


def adapt(thing: Any, options: LoadOptions) -> Model:
    """The adapter for an object in memory. Bytes are taken as the content of an ONNX file."""
    model = _behind_feature_code(_adapter_of(thing, options), options)
    model.settle_output(options.output, options.threshold)
    return model


def _behind_feature_code(model: Model, options: LoadOptions) -> Model:
    if options.prepare is None or isinstance(model, PreparedModel):
        return model
    estimator = model.estimator if isinstance(model, EstimatorModel) else None
    if isinstance(estimator, Wrapper) and isinstance(estimator.inner, PreparedModel):
        model.assume("The repaired model runs its own feature code, so the option prepare was not applied again.")
        return model
    build = options.prepare
    file = None
    if isinstance(build, str | os.PathLike):
        if not user_code.names_an_attribute(Path(build)):
            raise ConfigError(f"prepare: {Path(build).name!r} does not name a function. Write it as module:function.")
        build, file = user_code.import_attribute(Path(build))
    if not callable(build) or isinstance(build, type):
        raise ConfigError(f"prepare is a {type(build).__name__}. Give a function from raw rows to the model's inputs.")
    return PreparedModel(model, build, options.container, None if file is None else file_hash(file))


def _find(given: object, options: LoadOptions) -> Loaded:
    if given is None:
        raise ConfigError("No model given. Name it as the first argument, or set model in the config.")
    if is_url(given):
        from evenhand.models.http import HttpModel  # httpx is slow to import

        remote = HttpModel(str(given), options.http, options.cache, scores=options.needs_scores)
        return Loaded(remote, remote.url)
    if options.cache is not None:
        raise ConfigError("--cache keeps the answers of a model behind a URL, and this one is local. Drop it.")
    if not isinstance(given, str | os.PathLike):
        return Loaded(_adapter_of(given, options))
    path = Path(given)
    if path.exists():
        return _load_saved(path, options)
    if user_code.names_an_attribute(path):
        thing, file = user_code.import_attribute(path)
        return Loaded(_adapter_of(thing, options), str(path), None if file is None else file_hash(file))
    nearby = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
    hint = suggestion(path.name, nearby) or "Give a file, module:function or URL."
    raise ModelError(f"No model at {path}. {hint}")


def load_function(name: str) -> Any:
    """The user's function that an option names as `module:function`."""
    if not user_code.names_an_attribute(Path(name)):
        raise ConfigError(f"{name!r} does not name a function. Write it as module:function.")
    return user_code.import_attribute(Path(name)).thing


def _adapter_of(thing: Any, options: LoadOptions) -> Model:
    if isinstance(thing, Model):
        return thing
    if isinstance(thing, bytes):
        return OnnxModel(thing)
    # Keras comes first, since on PyTorch's backend a Keras model is a PyTorch module too.
    if is_instance(thing, "keras.Model"):
        return LiveKerasModel(thing)
    if is_instance(thing, "torch.nn.Module"):
        return TorchModel(thing, options.device)
    if (booster := adapt_booster(thing)) is not None:
        return booster
    is_class = isinstance(thing, type)
    if hasattr(thing, "predict") and not is_class:
        return EstimatorModel(thing)
    if hasattr(thing, "predict_proba"):
        return FunctionModel(thing.predict_proba, options.container)
    if callable(thing) and not is_class:
        return FunctionModel(thing, options.container)
    raise ModelError(f"The model is a {type(thing).__name__}, which cannot predict. Pass a fitted model or a function.")


def _load_saved(path: Path, options: LoadOptions) -> Loaded:
    try:
        loaded = _open(path, options)
    except EvenhandError:
        raise
    except SystemExit as error:
        raise ModelError(f"Loading {path} ran code that called sys.exit({error.code!r}). Remove that call.") from error
    except Exception as error:
        first_line, _, _ = str(error).strip().partition("\n")
        raise ModelError(
            f"Cannot load the model {path} ({first_line}). Is the file whole, and of its named kind?"
        ) from error
    return replace(loaded, source=str(path), sha256=model_hash(path))


def model_hash(path: Path) -> str:
    """The digest of a model's file or folder, with any weights that an ONNX file keeps beside it."""
    is_onnx = path.is_file() and path.suffix.lower() == ".onnx"
    weight_files = external_files(path) if is_onnx else []
    if not weight_files:
        return file_hash(path)
    return hashlib.sha256("".join(map(file_hash, [path, *weight_files])).encode()).hexdigest()


def _open(path: Path, options: LoadOptions) -> Loaded:
    if path.is_dir():
        return _open_mlflow(path, options)
    match format_of(path):
        case "onnx":
            return Loaded(load_onnx(path))
        case "keras":
            return Loaded(load_keras(path))
        case "torch":
            return Loaded(load_torch(path, options.device))
        case "skops":
            return _adapt_unpickled(pickles.load_skops(path), options)
        case "pickle":
            return _adapt_unpickled(pickles.load_pickle(path), options)
        case library:
            return Loaded(load_booster(path, library))


def _adapt_unpickled(unpickled: pickles.Unpickled, options: LoadOptions) -> Loaded:
    thing, note = unpickled
    if note is None:
        return Loaded(_adapter_of(thing, options))
    try:
        model = _adapter_of(thing, options)
    except Exception as error:
        raise ModelError(f"Cannot use the model ({error}). {note}") from error
    model.version_note = note
    return Loaded(model, notes=[note])


def _open_mlflow(folder: Path, options: LoadOptions) -> Loaded:
    file = mlflow.stored_file(folder)
    with user_code.importable(folder / "code"):  # where MLflow keeps the modules that were logged with the model
        if file is None:
            return Loaded(mlflow.PyfuncModel(folder))
        loaded = _open(file, options)
    mlflow.apply_signature(folder, loaded.model)
    return loaded
