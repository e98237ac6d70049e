"""Recognises the objects of other libraries, without importing those libraries.

An object can exist only once its library has been imported. So a class is looked up among the modules that are already
loaded, and a user who has no PyTorch model never waits for PyTorch. Classes are named by their import path, such as
`torch.nn.Module`.
"""

from __future__ import annotations

import sys
from typing import Any, TypeAlias

Estimator: TypeAlias = Any
"""An object with scikit-learn's interface: a transformer, a predictor or a Pipeline. It need have no base class."""

Table: TypeAlias = Any
"""What passes between the steps of a Pipeline: a DataFrame, an array or a sparse matrix, of shape (rows, columns)."""

Tensor: TypeAlias = Any
"""An array of PyTorch, or of whichever backend Keras runs on."""

TorchModule: TypeAlias = Any
"""A `torch.nn.Module`, which may be TorchScript or an exported program."""


def is_instance(thing: object, *class_paths: str) -> bool:
    """Whether the object is of one of these classes, or of a subclass."""
    return any(isinstance(thing, loaded) for loaded in map(_loaded_class, class_paths) if loaded is not None)


def is_exactly(thing: object, *class_paths: str) -> bool:
    """Whether the object is of one of these classes itself. A subclass does not count, since it may do anything."""
    return any(type(thing) is _loaded_class(path) for path in class_paths)


def is_provided_by(thing: object, *modules: str) -> bool:
    """Whether the object's own class is one that can be imported from one of these modules."""
    class_name = type(thing).__name__
    return is_exactly(thing, *(f"{module}.{class_name}" for module in modules))


def _loaded_class(class_path: str) -> type | None:
    module_name, _, class_name = class_path.rpartition(".")
    module = sys.modules.get(module_name)
    if module is None:
        return None
    # Not getattr, which some modules answer by importing more, or by raising ImportError.
    found = vars(module).get(class_name)
    return found if isinstance(found, type) else None
