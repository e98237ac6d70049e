"""Python objects in files: joblib, pickle and skops. Loading a pickle runs the code in it."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evenhand.errors import ModelError, listing, require

_BOOSTING = ("lightgbm", "xgboost", "catboost")
_LIBRARIES = ("sklearn", "numpy", "pandas", "scipy", *_BOOSTING)
_TRUSTED_BY_SKOPS = (*(f"{library}." for library in ("sklearn", *_BOOSTING)), "numpy.dtype", "collections.")


@contextmanager
def importable(*folders: Path) -> Iterator[None]:
    """Lets the user's own modules be found, as they are when a script runs there."""
    added = [str(folder.resolve()) for folder in folders]
    sys.path[:0] = added
    try:
        yield
    finally:
        for folder in added:
            sys.path.remove(folder)


def load_pickle(path: Path) -> tuple[Any, list[str]]:
    """The object, and a warning if another version of scikit-learn wrote it."""
    import joblib

    with warnings.catch_warnings(record=True) as caught, importable(Path.cwd(), path.parent):
        warnings.simplefilter("always")
        try:
            return joblib.load(path), _version_notes(path, caught)
        except Exception as error:
            raise ModelError(_why_not(path, error, _version_notes(path, caught))) from error


def _version_notes(path: Path, caught: list[warnings.WarningMessage]) -> list[str]:
    for warning in caught:
        if original := getattr(warning.message, "original_sklearn_version", None):
            import sklearn

            return [
                f"{path.name} was saved with scikit-learn {original}, but version {sklearn.__version__} is installed, "
                f"so its answers may differ. Run: pip install scikit-learn=={original}"
            ]
    return []


def _why_not(path: Path, error: Exception, version_notes: list[str]) -> str:
    reason = f"{type(error).__name__}: {error}"
    if version_notes:
        return f"Cannot load {path} ({reason}). {version_notes[0]}"
    if isinstance(error, ModuleNotFoundError) and error.name in _BOOSTING:
        require(str(error.name), f"The model {path}", "boosting")
    lost = isinstance(error, ImportError | AttributeError)
    if lost and any(f"'{library}." in str(error) or f"'{library}'" in str(error) for library in _LIBRARIES):
        return f"{path} was saved with another version of a library ({reason}). Install the version that trained it."
    if lost and "__main__" in str(error):
        return (
            f"{path} needs code from the script that saved it ({error}). Move that code into a module of its own and "
            "save the model again, or call evenhand.audit() from that script."
        )
    if lost:
        return f"{path} needs your own module, or a package ({error}). Install it, or run from the folder that has it."
    return f"Cannot load {path} as a model ({reason}). Is the file whole, and one of the kinds in docs/models.md?"


def load_skops(path: Path) -> Any:
    import skops.io

    named = skops.io.get_untrusted_types(file=path)
    if foreign := [name for name in named if not name.startswith(_TRUSTED_BY_SKOPS)]:
        raise ModelError(
            f"{path} needs types that could run any code: {listing(foreign)}. If you trust them, load it with "
            "skops.io.load(..., trusted=[...]) and pass the object."
        )
    return skops.io.load(path, trusted=named)
