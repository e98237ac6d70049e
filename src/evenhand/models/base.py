"""The interface that every kind of model stands behind."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from evenhand.cores.autograd import Autograd
from evenhand.errors import ModelError
from evenhand.numerics.arrays import Array


class Core(Protocol):
    """A network or forest that evenhand can run by itself. Probabilities have one column for two classes."""

    exact_features: bool

    def probabilities(self, features: Array) -> Array: ...

    def twin_probabilities(self, features: Array, varied: Array, table: Array, index: Array) -> Array:
        """Twin (i, j) is row i with `table[index[i, j]]` in the `varied` features."""

    def rounding(self, features: Array) -> float:
        """How far rounding can move a probability on rows like these."""


class Differentiable(Protocol):
    def gradient(self, features: Array, classes: Array) -> tuple[Array, Array]:
        """The probability of each row's given class, and its gradient by feature."""


def as_matrix(frame: pd.DataFrame) -> Array:
    try:
        plain = frame.to_numpy()
        return plain.astype(float) if plain.dtype.kind in "iufb" else frame.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError):
        text = [str(name) for name in frame if not pd.api.types.is_numeric_dtype(frame[name])]
        raise ModelError(
            f"The model takes numbers only, but {', '.join(map(repr, text))} holds text. Pass the data as it was "
            "coded for training, or a Pipeline that includes the encoding."
        ) from None


class ModelParts(NamedTuple):
    """A model taken apart: features that each depend on one input column, and a core that reads them."""

    core: Core | Autograd
    transform: Callable[[pd.DataFrame], Array] = as_matrix
    exact_output: Callable[[Array], Array] | None = None
    """The model's own output straight from features, for a model that would only turn a frame back into them."""


class Model(ABC):
    """Takes a DataFrame of exactly its input columns, in order, with the dtypes that the user gave."""

    description: str
    inputs: list[str] | None = None  # column names, where the model knows them
    ignored: frozenset[str] = frozenset()  # inputs that it is known to drop
    width: int | None = None  # for a model that takes its columns by position
    classes: list[Any] | None = None
    regression = False
    remote = False
    reused = 0  # rows that a cache has answered

    separate_scores = False
    """Whether `scores` is a second call, besides `predict`."""
    one_against_all = False
    """Whether `predict` may give class probabilities that do not add up to 1."""
    scores_decide = False
    """Whether the most probable class of `scores` is known to be the answer of `predict`."""

    @abstractmethod
    def predict(self, frame: pd.DataFrame) -> Any:
        """Whatever the model itself returns: labels, probabilities or values."""

    def scores(self, frame: pd.DataFrame) -> Any:
        """Class probabilities, for a model with `separate_scores`."""
        raise NotImplementedError

    def known_values(self, frame: pd.DataFrame) -> dict[str, list[Any]]:
        """For each column that the model treats as a category, the values that it saw in training."""
        return {}

    def prepare(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Rows read from a text file, in the dtypes that this model needs and a file cannot hold."""
        return frame

    @property
    def resent(self) -> int:
        """Rows that may have reached the model on top of those asked for."""
        return 0

    def allow_resending(self, rows: int | None) -> None:  # noqa: B027
        """From now on, raise OverBudget rather than let `resent` grow by more than this."""

    def parts(self) -> ModelParts | None:
        return None

    def own_module(self) -> ModuleType | None:
        """The user's module that holds the model's code, if there is one."""
        return None

    def trust_cache(self) -> None:  # noqa: B027
        """Called once the set-up checks have passed. Until then, a model with a cache must ask every row live."""

    def limit_threads(self, threads: int) -> None:  # noqa: B027
        """Keep the model's own thread pool, where it has one, to this size."""


class Wrapper(ABC):
    """An estimator of evenhand's own making that answers through another model, as a repaired one does."""

    cut: float | None  # on the probability of class 1; None where the inner model makes the decision

    @property
    @abstractmethod
    def inner(self) -> Model: ...
