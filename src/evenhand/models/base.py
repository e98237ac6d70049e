"""The interface that every kind of model stands behind."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from enum import IntEnum
from types import ModuleType
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from evenhand.config.keys import OutputReading
from evenhand.cores.autograd import Autograd
from evenhand.errors import ConfigError, ModelError
from evenhand.numerics.arrays import Array
from evenhand.summary.basics import Value

NUMBER_KINDS = "iufb"
"""The `kind` of NumPy's signed, unsigned, floating and boolean dtypes."""


class Core(Protocol):
    """A network or forest that evenhand can run by itself.

    `features` have the shape (rows, features). Probabilities have one column for two classes, that of class 1, and
    otherwise a column for each class.
    """

    exact_features: bool
    """Whether the smallest error in a feature can change the answer, as it can at a tree's threshold."""

    def probabilities(self, features: Array) -> Array:
        """Shape (rows, columns)."""

    def twin_probabilities(self, features: Array, varied: Array, table: Array, index: Array) -> Array:
        """Shape (rows, slots, columns). Twin (i, j) is row i with `table[index[i, j]]` in the `varied` features.

        `varied` has the shape (varied,), `table` (variants, varied), and `index` (rows, slots).
        """

    def rounding(self, features: Array) -> float:
        """How far rounding can move a probability on rows like these."""


class Differentiable(Protocol):
    """A core that has gradients."""

    def gradient(self, features: Array, classes: Array) -> tuple[Array, Array]:
        """The probability of each row's given class, shape (rows,), and its gradient, shape (rows, features)."""


def as_matrix(frame: pd.DataFrame) -> Array:
    """The frame as float64, shape (rows, columns), with NaN for a missing value."""
    try:
        cells = frame.to_numpy()
        if cells.dtype.kind in NUMBER_KINDS:
            return cells.astype(float)
        return frame.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError):
        text_columns = [str(name) for name in frame if not pd.api.types.is_numeric_dtype(frame[name])]
        listed = ", ".join(map(repr, text_columns))
        raise ModelError(
            f"The model takes numbers only, but {listed} holds text. Pass the data as it was "
            "coded for training, or a Pipeline that includes the encoding."
        ) from None


class NoFastPath(Exception):
    """Only the model can run itself. The message is a sentence for the user, and names the step or option at fault."""


NOT_A_DENSE_CLASSIFIER = (
    "Among networks and graphs, only a plain stack of dense layers has one, if it takes one matrix of floats, gives "
    "probabilities or logits, and runs on the CPU."
)


class Shape(IntEnum):
    """Of each feature, as a function of its column. Several steps in turn have the last shape among theirs."""

    LINE = 0
    MONOTONE = 1
    ANY = 2


class Bend(NamedTuple):
    shape: Shape
    step: str  # the class that is to blame for it


STRAIGHT = Bend(Shape.LINE, "")


class ModelParts(NamedTuple):
    """A model taken apart: features that each depend on one input column, and a core that reads them."""

    core: Core | Autograd
    transform: Callable[[pd.DataFrame], Array] = as_matrix
    """Makes the features, shape (rows, features), from the model's input columns."""
    exact_output: Callable[[Array], Array] | None = None
    """The model's own answer as a function of the features, where it has one. This saves building a frame."""
    gives_values: bool = False
    """Whether the core answers with a regressor's value, in one column, in place of probabilities."""
    error: float = 0.0
    """How far the model's own answer may be from the core's, even if a sample of rows does not show it."""
    relative_error: float = 0.0
    """The same, as a share of the answer."""
    cut: float | None = None
    """The probability of the second class above which the model chooses it, where it has a cut-off of its own."""
    in_double_precision: bool = False
    """Whether both the model and the core add in float64, so that only a very close call needs the model."""
    least_tolerance: float = 0.0
    """A probability this near to a cut-off is a close call, however well the core does on a sample of rows."""
    has_narrow_features: bool = False
    """Whether a feature may respond only to a short stretch of a number, which a few trial values could miss."""


class Model(ABC):
    """A model under test. An adapter sets what it knows of the attributes, and must implement only `predict`.

    Each `frame` has exactly the model's input columns, in order, with the dtypes that the user gave.
    """

    description: str  # the kind of model, for reports
    inputs: list[str] | None = None  # column names, where the model knows them
    names_may_differ = False  # the names in `inputs` are a program's variables, which need not be the data's
    ignored: frozenset[str] = frozenset()  # inputs that it is known to drop
    width: int | None = None  # for a model that takes its columns by position
    classes: list[Value] | None = None  # in the order of the columns of its probabilities
    output: OutputReading | None = None  # what its answers are; where nobody has said, the first ones must show it
    remote = False  # whether it is behind a URL
    assumptions: tuple[str, ...] = ()  # sentences for the user, on what the model left open and the adapter chose
    version_note: str | None = None  # says that another version of its library saved it
    reused = 0  # rows that a cache has answered

    separate_scores = False
    """Whether `scores` is a second call, besides `predict`."""
    one_against_all = False
    """Whether `predict` may give class probabilities that do not add up to 1."""
    scores_decide = False
    """Whether the most probable class of `scores` is known to be the answer of `predict`."""

    @abstractmethod
    def predict(self, frame: pd.DataFrame) -> Any:
        """Whatever the model itself returns: labels, probabilities or values, of shape (rows,) or (rows, classes)."""

    def scores(self, frame: pd.DataFrame) -> Any:
        """Class probabilities, shape (rows, classes), for a model with `separate_scores`."""
        raise NotImplementedError

    @property
    def regression(self) -> bool:
        """Whether it answers with values, which need a threshold to become decisions."""
        return self.output == "values"

    def settle_output(self, given: OutputReading | None, threshold: float | None) -> None:
        """Takes the user's options `output` and `threshold`. Called once, before any question."""
        if given == "logits" and self.output in ("probabilities", "labels"):
            raise ConfigError(f"The {self.description} gives {self.output}, not logits. Drop the option output.")
        self.output = given or self.output

    def assume(self, sentence: str) -> None:
        """Tells the user of a choice that the model left open."""
        if sentence not in self.assumptions:
            self.assumptions = (*self.assumptions, sentence)

    def known_values(self, frame: pd.DataFrame) -> dict[str, list[Value]]:
        """For each column that the model treats as a category, the values that it saw in training."""
        return {}

    def unused_inputs(self) -> list[int]:
        """The positions of inputs that it insists on, although none of its trees splits on them."""
        return []

    def prepare(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Rows read from a text file, in the dtypes that this model needs and a file cannot hold."""
        return frame

    def recomputes(self, frame: pd.DataFrame, name: str) -> bool:
        """Whether it works a column out anew from the others, and so takes no notice of what these rows hold in it."""
        return False

    @property
    def resent(self) -> int:
        """How many rows were sent again after a failed try, and so may have reached the model twice."""
        return 0

    def allow_resending(self, rows: int | None) -> None:  # noqa: B027
        """From now on, raise OverBudget rather than let `resent` grow by more than this."""

    def parts(self) -> ModelParts | None:
        """The model taken apart for the fast path and for gradients, or None if only the model can run itself.

        Where there is a particular reason for that, it raises NoFastPath.
        """
        return None

    def bends(self, frame: pd.DataFrame) -> list[Bend]:
        """For a model with `parts`: how its features follow some numbers. See `shapes.bends` for the frame."""
        return [STRAIGHT] * (len(frame) // 2)

    def own_module(self) -> ModuleType | None:
        """The user's module that holds the model's code, if there is one."""
        return None

    def trust_cache(self) -> None:  # noqa: B027
        """Called once the set-up checks have passed. Until then, a model with a cache must ask every row live."""

    def asking_live(self) -> AbstractContextManager[None]:
        """Within this, a model with a cache asks every row itself, and keeps none of the answers."""
        return nullcontext()

    def probing(self) -> AbstractContextManager[None]:
        """Within this, rows are odd on purpose and may well be refused. They are asked live, and not tried again."""
        return nullcontext()

    def limit_threads(self, threads: int) -> None:  # noqa: B027
        """Keep the model's own thread pool, where it has one, to this size."""


class Wrapper(ABC):
    """An estimator of evenhand's own making that answers through another model, as a repaired one does."""

    cut: float | None  # on the probability of class 1; None where the inner model makes the decision

    @property
    @abstractmethod
    def feature_names_in_(self) -> Array:
        """The labels of the columns that it takes."""

    @property
    @abstractmethod
    def inner(self) -> Model:
        """The adapter of the model that it answers through."""
