"""Python objects in files: joblib, pickle and skops. Loading a pickle runs the code in it."""

from __future__ import annotations

import warnings
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from evenhand.errors import ModelError, listing, require
from evenhand.models.adapters.user_code import importable
from evenhand.models.skops_trust import is_part_of_a_model

_BOOSTING = ("lightgbm", "xgboost", "catboost")
_LIBRARIES = ("sklearn", "numpy", "pandas", "scipy", *_BOOSTING)


class Unpickled(NamedTuple):
    """The object in a file. `version_note` is a warning, if another version of scikit-learn saved it."""

    thing: object
    version_note: str | None


def load_pickle(path: Path) -> Unpickled:
    import joblib

    with warnings.catch_warnings(record=True) as caught, importable(Path.cwd(), path.parent):
        warnings.simplefilter("always")
        try:
            thing = joblib.load(path)
        except Exception as error:
            raise ModelError(_why_not(path, error, _version_note(path, caught))) from error
    return Unpickled(thing, _version_note(path, caught))


def _version_note(path: Path, caught: list[warnings.WarningMessage]) -> str | None:
    for warning in caught:
        if original := getattr(warning.message, "original_sklearn_version", None):
            import sklearn

            return (
                f"{path.name} was saved with scikit-learn {original}, but version {sklearn.__version__} is installed, "
                f"so its answers may differ. Run: pip install scikit-learn=={original}"
            )
    return None


def _why_not(path: Path, error: Exception, version_note: str | None) -> str:
    """The likeliest cause of a failure to unpickle, and its remedy."""
    reason = f"{type(error).__name__}: {error}"
    if version_note is not None:
        return f"Cannot load {path} ({reason}). {version_note}"
    if not isinstance(error, ImportError | AttributeError):
        return f"Cannot load {path} as a model ({reason}). Is the file whole, and one of the kinds in docs/models.md?"
    package = _package_at_fault(error)
    if isinstance(error, ModuleNotFoundError) and error.name in _BOOSTING:
        require(package, f"The model {path}", "boosting")  # raises, with the command that installs it
    if package in _LIBRARIES:
        return f"{path} was saved with another version of a library ({reason}). Install the version that trained it."
    if package == "__main__":
        return (
            f"{path} needs code from the script that saved it ({error}). Move that code into a module of its own and "
            "save the model again, or call evenhand.audit() from that script."
        )
    return f"{path} needs your own module, or a package ({error}). Install it, or run from the folder that has it."


def _package_at_fault(error: ImportError | AttributeError) -> str:
    """The top-level package that is absent, or that lacks what the pickle asks of it. Empty if that is not known."""
    if isinstance(error, ImportError):
        module_name = error.name or ""
    elif error.name is None:
        # The unpickler replaces the error of a failed look-up with one of its own, which keeps no details.
        original = error.__context__
        return _package_at_fault(original) if isinstance(original, AttributeError) else ""
    elif isinstance(error.obj, ModuleType):
        module_name = error.obj.__name__
    else:
        module_name = type(error.obj).__module__
    return module_name.partition(".")[0]


def load_skops(path: Path) -> Unpickled:
    """Refuses a file that names anything but the parts of models."""
    import skops.io

    named = skops.io.get_untrusted_types(file=path)
    if foreign := [name for name in named if not is_part_of_a_model(name)]:
        raise ModelError(
            f"{path} needs types that could run any code: {listing(foreign)}. If you trust them, load it with "
            "skops.io.load(..., trusted=[...]) and pass the object."
        )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        thing = skops.io.load(path, trusted=named)
    return Unpickled(thing, _version_note(path, caught))
