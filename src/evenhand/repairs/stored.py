"""The class inside a repaired `.joblib` file. Saved files name this module and these attributes, so both must stay."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from evenhand.config import Settings
from evenhand.domain.column import typed
from evenhand.errors import DataError, ModelError, listing
from evenhand.models.base import Model
from evenhand.models.loading import load_model
from evenhand.numerics.arrays import Array
from evenhand.tables.frames import as_frame

FORMAT = 1
_ROWS_PER_CALL = 200_000


class Neutralised:
    """Answers for a row by setting its protected and linked columns to fixed values, whatever they hold.

    With one variant that is a blinded model. With several, the scores are averaged by `weights`. Each variant maps
    columns to values; a column in `members` changes only where it holds one of those values, and is the only kind
    of them that must be present. `model` and `options` are what evenhand would take to load the inner model.
    """

    def __init__(
        self,
        model: Any,
        options: dict[str, Any],
        dtypes: dict[Any, Any],
        variants: list[dict[Any, Any]],
        weights: list[float],
        members: dict[Any, list[Any]],
        classes: list[Any] | None,
        cut: float | None,
    ) -> None:
        self.format = FORMAT
        self.model = model
        self.options = options
        self.dtypes = dtypes
        self.variants = variants
        self.weights = weights
        self.members = members
        self.classes = classes
        self.cut = cut

    @cached_property
    def inner(self) -> Model:
        return load_model(Settings(model=self.model, **self.options)).model

    @property
    def feature_names_in_(self) -> Array:
        return np.array(list(self.dtypes), dtype=object)

    @property
    def classes_(self) -> Array:
        if self.classes is None:
            raise AttributeError("classes_")
        return np.array(self.classes)

    @property
    def predict_proba(self) -> Any:
        if self.classes is None or (self.cut is None and not self.inner.separate_scores):
            raise AttributeError("predict_proba")
        return self._probabilities

    def predict(self, rows: Any) -> Array:
        if self.cut is None:
            return self._mean(self.inner.predict, rows)
        chances = self._probabilities(rows)
        chosen = (chances[:, 1] > self.cut).astype(int) if chances.shape[1] == 2 else chances.argmax(axis=1)
        return self.classes_.take(chosen)

    def _probabilities(self, rows: Any) -> Array:
        chances = self._mean(self.inner.scores if self.inner.separate_scores else self.inner.predict, rows)
        chances = chances.reshape(len(chances), -1)
        return np.hstack([1 - chances, chances]) if chances.shape[1] == 1 else chances

    def _mean(self, answer: Any, rows: Any) -> Array:
        frame = as_frame(rows)
        if isinstance(rows, np.ndarray):
            frame.columns = pd.Index(list(self.dtypes))
        replaced = self.variants[0].keys() - self.members.keys()
        if absent := [label for label in self.dtypes if label not in frame and label not in replaced]:
            raise DataError(f"The repaired model wants {listing(absent)}, which the rows lack.")
        frame = frame[[label for label in self.dtypes if label not in replaced]]
        # Twins are now the same row, so each is answered once, and all get exactly the same score.
        places, _ = pd.factorize(pd.util.hash_pandas_object(self._key(frame), index=False))
        frame = frame.iloc[np.unique(places, return_index=True)[1]]
        if len(self.variants) == 1:
            return np.asarray(answer(self._under(frame, np.zeros(1, dtype=np.intp)))).take(places, axis=0)
        total = np.zeros(1)
        size = max(1, _ROWS_PER_CALL // len(frame))
        for start in range(0, len(self.variants), size):
            chosen = np.arange(start, min(start + size, len(self.variants)))
            answers = np.asarray(answer(self._under(frame, chosen)), dtype=float)
            for at, part in zip(chosen, answers.reshape(len(chosen), len(frame), *answers.shape[1:]), strict=True):
                total = total + self.weights[at] * part
        return total.take(places, axis=0)

    def _key(self, frame: pd.DataFrame) -> pd.DataFrame:
        key = frame.copy(deep=False)
        for label, values in self.members.items():
            if all(label in variant for variant in self.variants):
                key[label] = np.where(frame[label].isin(values), -2, pd.factorize(frame[label])[0])
        for label in (label for label in key if pd.api.types.is_object_dtype(key[label])):
            key[label] = key[label].map(repr)  # also for lists, which have no hash
        return key if key.shape[1] else key.assign(nothing=0)

    @cached_property
    def _settings(self) -> dict[Any, tuple[Array, pd.Series[Any]]]:
        """For each column: which variants set it, and its value in each."""
        settings = {}
        for label in dict.fromkeys(label for variant in self.variants for label in variant):
            filler = next(variant[label] for variant in self.variants if label in variant)
            values = typed([variant.get(label, filler) for variant in self.variants], self.dtypes[label])
            settings[label] = np.array([label in variant for variant in self.variants]), values
        return settings

    def _under(self, frame: pd.DataFrame, chosen: Array) -> pd.DataFrame:
        """The rows under each chosen variant in turn."""
        stacked = frame.iloc[np.tile(np.arange(len(frame)), len(chosen))].reset_index(drop=True)
        which = chosen.repeat(len(frame))
        for label, (sets, values) in self._settings.items():
            if label in self.members:
                values = typed(values.tolist(), frame[label].dtype)
                changes = sets[which] & stacked[label].isin(self.members[label])
                own = (
                    stacked[label].astype(values.dtype)
                    if isinstance(values.dtype, pd.CategoricalDtype)
                    else stacked[label]
                )
                stacked[label] = own.mask(changes, values.iloc[which].reset_index(drop=True))
            else:
                stacked[label] = values.iloc[which].reset_index(drop=True)
        return stacked[list(self.dtypes)]

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("inner", "_settings")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > FORMAT:
            raise ModelError(f"This repaired model has format {state['format']}, from a newer evenhand. Upgrade.")
        vars(self).update(state)
