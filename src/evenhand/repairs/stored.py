"""The class inside a repaired `.joblib` file. Saved files name this module and these attributes, so both must stay."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypedDict

import numpy as np
import pandas as pd
from pydantic import JsonValue

from evenhand.config import Setup
from evenhand.config.keys import OutputReading
from evenhand.cores.layers import logits_to_probabilities
from evenhand.domain.column import typed
from evenhand.errors import DataError, ModelError, listing
from evenhand.models.base import Model, Wrapper
from evenhand.models.loading import LoadOptions, adapt, load_model
from evenhand.numerics.arrays import Array
from evenhand.repairs.followers import Follower, FormulaFollower, Label
from evenhand.results.redeciding import decisions_of
from evenhand.summary.basics import Value
from evenhand.summary.provenance import Decision
from evenhand.tables.frames import as_frame

# A file has the lowest format that can hold it, and so opens in as many releases as it can.
FORMAT = 2  # it has followers, feature code or an offset
_FIRST_FORMAT = 1
_ROWS_PER_CALL = 200_000
_ANY_MEMBER = -2  # no value's code: pandas numbers values from 0, and gives -1 to a missing one


class StoredOptions(TypedDict, total=False):
    """The options that loading the inner model needs."""

    http: dict[str, JsonValue]
    output: OutputReading
    data: Array  # with no rows; it tells a function's adapter to pass arrays
    prepare: Callable[[Any], Any]  # the user's feature code, so that the repaired model takes raw rows


class Offset(NamedTuple):
    """An amount that is added to a regressor's output, or to the log-odds of some classes. It keeps the rows' order."""

    amount: float
    classes: Sequence[int]  # their positions among the probabilities

    def applied(self, outputs: Array) -> Array:
        """To values, shape (rows,), or to probabilities, shape (rows, classes)."""
        if not self.amount:
            return outputs
        moved = outputs.astype(float)
        if moved.ndim == 1:
            return np.asarray(moved + self.amount)
        moved[:, self.classes] *= np.exp(self.amount)
        return np.asarray(moved / moved.sum(axis=1, keepdims=True))


class _Setting(NamedTuple):
    """One column in each variant."""

    is_set: Array
    values: pd.Series[Any]


class Neutralised(Wrapper):
    """Answers for a row by setting its protected and linked columns to fixed values, whatever they hold.

    With one variant that is a blinded model. With several, the scores are averaged by `weights`. Each variant maps
    columns to values. A column in `members` changes only where it holds one of the listed values, so rows must still
    have it; they may leave out the other columns that a variant sets.

    `followers` work out the columns that depend on more than the protected values. What they read is in `dtypes` too,
    although the inner model gets only `inputs`.
    """

    decision: Decision | None = None  # the one that it was judged by; files of release 0.1.0 have none
    followers: Sequence[Follower] = ()
    inputs: list[Label] | None = None  # None for all of `dtypes`
    offset: float | None = None  # stored as plain values, so that an earlier release gets as far as the format
    offset_classes: Sequence[int] = ()

    def __init__(
        self,
        model: object,
        options: StoredOptions,
        dtypes: dict[Label, Any],
        variants: list[dict[Label, Value]],
        weights: list[float],
        members: dict[Label, list[Value]],
        classes: list[Value] | None,
        cut: float | None,
    ) -> None:
        self.format = FORMAT if "prepare" in options else _FIRST_FORMAT
        self.model = model
        self.options = options
        self.dtypes = dtypes
        self.variants = variants
        self.weights = weights
        self.members = members
        self.classes = classes
        self.cut = cut

    def with_followers(self, followers: Sequence[Follower], inputs: list[Label]) -> Neutralised:
        if followers:
            self.format = FORMAT
            self.followers = followers
            self.inputs = inputs
        return self

    def with_offset(self, offset: Offset) -> Neutralised:
        self.format = FORMAT
        self.offset = offset.amount
        self.offset_classes = offset.classes
        return self

    def _with_its_offset(self, outputs: Array) -> Array:
        return Offset(self.offset or 0, self.offset_classes).applied(outputs)

    @cached_property
    def inner(self) -> Model:
        return load_model(self.model, LoadOptions.of(Setup.model_validate(self.options))).model

    @property
    def feature_names_in_(self) -> Array:
        return np.array(list(dict.fromkeys([*(self.inputs or self.dtypes), *self._needed])), dtype=object)

    @property
    def _needed(self) -> list[Label]:
        """The columns that rows must have."""
        computed = [follower.label for follower in self.followers if isinstance(follower, FormulaFollower)]
        replaced = {*(self.variants[0].keys() - self.members.keys()), *computed}
        replaced -= {label for follower in self.followers for label in follower.needs}
        return [label for label in self.dtypes if label not in replaced]

    # These two raise AttributeError where they do not apply, since callers test for them with hasattr.

    @property
    def classes_(self) -> Array:
        if self.classes is None:
            raise AttributeError("classes_")
        return np.array(self.classes)

    @property
    def predict_proba(self) -> Callable[[Any], Array]:
        if self.classes is None or (self.cut is None and not self.inner.separate_scores):
            raise AttributeError("predict_proba")
        return self._probabilities

    def predict(self, rows: Any) -> Array:
        if self.cut is None:
            outputs = self._mean(self.inner.predict, rows)
            return self._with_its_offset(outputs.ravel()) if self.offset else outputs
        chances = self._probabilities(rows)
        chosen = (chances[:, 1] > self.cut).astype(int) if chances.shape[1] == 2 else chances.argmax(axis=1)
        return self.classes_.take(chosen)

    def decisions(self, rows: Any) -> pd.Series[Any]:
        """The decision by which the repair was judged, such as a band, where `predict` gives the model's own."""
        if self.decision is None:
            raise ModelError("This repaired model is from an earlier evenhand, and holds no decision. Repair again.")
        options = LoadOptions.of(Setup())
        return decisions_of(adapt(self, options), self.decision, self._unreplaced_columns(rows))

    def _probabilities(self, rows: Any) -> Array:
        chances = self._mean(self._inner_probabilities, rows)
        chances = chances.reshape(len(chances), -1)
        return self._with_its_offset(np.hstack([1 - chances, chances]) if chances.shape[1] == 1 else chances)

    def _inner_probabilities(self, frame: pd.DataFrame) -> Any:
        answer = self.inner.scores(frame) if self.inner.separate_scores else self.inner.predict(frame)
        return logits_to_probabilities(np.asarray(answer, dtype=float)) if self.inner.output == "logits" else answer

    def _mean(self, answer: Callable[[pd.DataFrame], Any], rows: Any) -> Array:
        frame = self._neutral(rows)
        # Twins are now the same row, so each is answered once, and all get exactly the same score.
        distinct_of_row, _ = pd.factorize(pd.util.hash_pandas_object(self._identity(frame), index=False))
        _, first_of_each = np.unique(distinct_of_row, return_index=True)
        frame = frame.iloc[first_of_each]
        if len(self.variants) == 1:
            only_variant = np.zeros(1, dtype=np.intp)
            return np.asarray(answer(self._under(frame, only_variant))).take(distinct_of_row, axis=0)
        total = np.zeros(1)
        variants_per_call = max(1, _ROWS_PER_CALL // len(frame))
        for start in range(0, len(self.variants), variants_per_call):
            chosen = np.arange(start, min(start + variants_per_call, len(self.variants)))
            answers = np.asarray(answer(self._under(frame, chosen)), dtype=float)
            for variant, its_answers in zip(chosen, np.split(answers, len(chosen)), strict=True):
                total = total + self.weights[variant] * its_answers
        return total.take(distinct_of_row, axis=0)

    def _unreplaced_columns(self, rows: Any) -> pd.DataFrame:
        frame = as_frame(rows)
        if isinstance(rows, np.ndarray):
            frame.columns = pd.Index(self.feature_names_in_.tolist())
        needed = self._needed
        if absent := [label for label in needed if label not in frame]:
            raise DataError(f"The repaired model wants {listing(absent)}, which the rows lack.")
        return frame[needed]

    def _neutral(self, rows: Any) -> pd.DataFrame:
        """All that the answer depends on."""
        frame = self._unreplaced_columns(rows)
        if not self.followers:
            return frame
        frame = frame.reset_index(drop=True)
        neutral = {label: cells for follower in self.followers for label, cells in follower.neutral(frame).items()}
        replaced = self.variants[0].keys() - self.members.keys()
        return pd.DataFrame({label: frame[label] for label in frame if label not in replaced} | neutral)

    def under_first_variant(self, rows: pd.DataFrame) -> pd.DataFrame:
        """What the inner model of a blinded one is given for these rows."""
        return self._under(self._neutral(rows), np.zeros(1, dtype=np.intp))

    def _identity(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A hashable frame in which rows are equal if every variant makes them so."""
        identity = frame.copy(deep=False)
        for label, values in self.members.items():
            if all(label in variant for variant in self.variants):
                cells: Any = frame[label]
                codes, _ = pd.factorize(cells)
                identity[label] = np.where(cells.isin(values), _ANY_MEMBER, codes)
        for label in identity:
            if pd.api.types.is_object_dtype(identity[label]):
                identity[label] = identity[label].map(repr)  # also for lists, which have no hash
        return identity if identity.shape[1] else identity.assign(nothing=0)

    @cached_property
    def _settings(self) -> dict[Label, _Setting]:
        settings = {}
        for label in dict.fromkeys(label for variant in self.variants for label in variant):
            # A variant that leaves the column alone still needs some value of the right type in the series.
            filler = next(variant[label] for variant in self.variants if label in variant)
            values = typed([variant.get(label, filler) for variant in self.variants], self.dtypes[label])
            settings[label] = _Setting(np.array([label in variant for variant in self.variants]), values)
        return settings

    def _under(self, frame: pd.DataFrame, chosen: Array) -> pd.DataFrame:
        """The rows under each chosen variant in turn."""
        stacked = frame.iloc[np.tile(np.arange(len(frame)), len(chosen))].reset_index(drop=True)
        variant_of_row = chosen.repeat(len(frame))
        for label, (is_set, values) in self._settings.items():
            if label not in self.members:
                stacked[label] = values.iloc[variant_of_row].reset_index(drop=True)
                continue
            own = stacked[label]
            changes = is_set[variant_of_row] & own.isin(self.members[label])
            values = typed(values.tolist(), own.dtype)
            if isinstance(values.dtype, pd.CategoricalDtype):
                own = own.astype(values.dtype)  # it may lack the categories that the variants bring
            stacked[label] = own.mask(changes, values.iloc[variant_of_row].reset_index(drop=True))
        for follower in self.followers:
            for label, cells in follower.follow(stacked).items():
                stacked[label] = cells
        return stacked[self.inputs or list(self.dtypes)]

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in ("inner", "_settings")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > FORMAT:
            raise ModelError(f"This repaired model has format {state['format']}, from a newer evenhand. Upgrade.")
        vars(self).update(state)
