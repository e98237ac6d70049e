"""A model behind the user's own feature code, which turns raw rows into its inputs."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from evenhand.config.keys import OutputReading
from evenhand.errors import EvenhandError, ModelError, listing
from evenhand.models.adapters.estimator import EstimatorModel
from evenhand.models.adapters.function import FunctionModel
from evenhand.models.base import Model, NoFastPath
from evenhand.models.batches import WithEveryLevel, batch_dependence, in_given_order, levels_of
from evenhand.summary.basics import Value
from evenhand.tables.frames import Container, as_frame, labels_by_name

_TRIAL_ROWS = 500
_LONGEST_REASON = 300


def _of_inner(name: str) -> Any:
    """An attribute or a method that is simply the inner model's. A server may tell its classes only later."""
    return property(lambda self: getattr(self.inner, name), lambda self, value: setattr(self.inner, name, value))


class PreparedModel(Model):
    """Its inputs are the raw columns."""

    classes = _of_inner("classes")
    output = _of_inner("output")
    remote = _of_inner("remote")
    assumptions = _of_inner("assumptions")
    version_note = _of_inner("version_note")
    reused = _of_inner("reused")
    resent = _of_inner("resent")
    separate_scores = _of_inner("separate_scores")
    one_against_all = _of_inner("one_against_all")
    scores_decide = _of_inner("scores_decide")
    allow_resending = _of_inner("allow_resending")
    trust_cache = _of_inner("trust_cache")
    asking_live = _of_inner("asking_live")
    probing = _of_inner("probing")
    limit_threads = _of_inner("limit_threads")

    def __init__(self, inner: Model, build: Callable[[Any], Any], container: Container, sha256: str | None) -> None:
        self.inner = inner
        self.build = build
        self._code = build.build if isinstance(build, WithEveryLevel) else build
        self.name = getattr(self._code, "__qualname__", type(self._code).__name__)
        self.sha256 = sha256  # of the code's module, where an option named it
        self.description = f"{inner.description} after {self.name}"
        self._call_build: Callable[[pd.DataFrame], Any] = FunctionModel(build, container).predict

    def settle_batches(self, frame: pd.DataFrame) -> None:
        """Makes sure that a row's features do not depend on its batch, or else refuses the code. Asks no model."""
        rows = pd.concat([_some_rows(frame), frame.iloc[np.unique(frame.isna().to_numpy().argmax(axis=0))]])
        self._built(_some_rows(frame))  # its plain faults come first
        try:
            dependence = batch_dependence(self._as_table, rows)
        except EvenhandError as error:  # these rows may lack a rare level
            dependence = error
        if dependence == []:
            return
        if levels := levels_of(frame):
            padded = copy.copy(self)
            padded.pad_batches(levels)
            with suppress(EvenhandError):
                dependence_left = batch_dependence(padded._as_table, rows)
                if dependence_left == []:
                    self.pad_batches(levels)
                    self.assume(
                        f"What prepare ({self.name}) gives a row depends on which levels its batch holds, as with "
                        "get_dummies, so it was always given every level. In production, a small batch may go wrong."
                    )
                    return
                dependence = dependence_left
        # Code that only fails on a single row may never be given one.
        if isinstance(dependence, list):
            raise ModelError(
                f"prepare ({self.name}) gives a row another {listing(dependence, 4)} alone than in a batch, so a twin "
                "would be judged by the rows around it. Fix its means, medians and ranks at those of training, and "
                "keep the rows' order or their index."
            )

    def _as_table(self, frame: pd.DataFrame) -> Any:
        """The features, or for a function all that it is given."""
        if not isinstance(self.inner, FunctionModel):
            return self.features(frame)
        built = self._built(frame)
        return built if hasattr(built, "toarray") else as_frame(built)

    @property
    def is_padded(self) -> bool:
        return isinstance(self.build, WithEveryLevel)

    def pad_batches(self, levels: dict[Any, list[Value]]) -> None:
        self.build = WithEveryLevel(self._code, levels)
        self._call_build = WithEveryLevel(self._call_build, levels)

    def settle_output(self, given: OutputReading | None, threshold: float | None) -> None:
        self.inner.settle_output(given, threshold)

    def parts(self) -> NoReturn:
        raise NoFastPath("The feature code under prepare may mix any columns, so every twin goes through it.")

    def own_module(self) -> ModuleType | None:
        return inspect.getmodule(self._code) if self.sha256 else self.inner.own_module()

    def predict(self, frame: pd.DataFrame) -> Any:
        if isinstance(self.inner, FunctionModel):
            return self.inner.function(self._built(frame))
        return self.inner.predict(self.features(frame))

    def scores(self, frame: pd.DataFrame) -> Any:
        return self.inner.scores(self.features(frame))

    def features(self, frame: pd.DataFrame) -> Any:
        """The inner model's inputs for raw rows: a frame, unless the code gives an estimator a sparse matrix."""
        built = self._built(frame)
        if hasattr(built, "toarray"):
            if isinstance(self.inner, EstimatorModel):
                return built
            built = built.toarray()
        table = as_frame(built)
        wanted = self.inner.inputs
        labels = labels_by_name(table)
        has_other_names = self.inner.names_may_differ and labels.keys().isdisjoint(wanted or [])
        if wanted is not None and not isinstance(built, np.ndarray) and not has_other_names:
            table = table[self._labels_of(wanted, labels)]
        elif (width := len(wanted or []) or self.inner.width) not in (None, table.shape[1]):
            raise ModelError(
                f"prepare ({self.name}) returned {table.shape[1]} columns, but the model takes {width}. Return just "
                "its inputs, in order, whichever values the rows hold."
            )
        elif wanted is not None:
            table = table.set_axis(wanted, axis=1)
        return self.inner.prepare(table)

    def _labels_of(self, wanted: list[str], labels: dict[str, Any]) -> list[Any]:
        if not labels.keys() >= set(wanted):  # some libraries store a name with underscores for its signs
            labels = {"".join(c if c.isalnum() else "_" for c in name): at for name, at in labels.items()} | labels
        if absent := [name for name in wanted if name not in labels and name not in self.inner.ignored]:
            raise ModelError(
                f"The model wants {listing(absent)}, which prepare ({self.name}) did not return. It must return every "
                "input, even for a level that this data lacks: give get_dummies a Categorical with all of them."
            )
        return [labels[name] for name in wanted if name in labels]

    def _built(self, frame: pd.DataFrame) -> Any:
        """What the user's code returns, with the rows in their order."""
        try:
            built = self._call_build(frame.reset_index(drop=True).copy())  # the code may change what it is given
        except (Exception, SystemExit) as error:
            reason = " ".join(str(error).split())[:_LONGEST_REASON]
            raise ModelError(
                f"prepare ({self.name}) failed ({type(error).__name__}: {reason}). It is given {listing(frame, 12)}, "
                "and never the target or the id."
            ) from error
        if len(getattr(built, "shape", ())) != 2:
            raise ModelError(f"prepare ({self.name}) returned a {type(built).__name__}. Return a table or a 2-D array.")
        if built.shape[0] != len(frame):
            raise ModelError(
                f"prepare ({self.name}) returned {built.shape[0]:,} rows for {len(frame):,}. Return one for each, and "
                "leave out of the data any rows that it would drop."
            )
        return in_given_order(built)

    def known_values(self, frame: pd.DataFrame) -> dict[str, list[Value]]:
        """Those of the columns that the code passes on unchanged."""
        raw = _some_rows(frame)
        try:
            table = self.features(raw)
        except EvenhandError:  # this may be a reading of the file that is only being tried
            return {}
        if not isinstance(table, pd.DataFrame):
            return {}
        known = self.inner.known_values(table)
        return {name: values for name, values in known.items() if name in raw and _same(raw[name], table[name])}

    def recomputes(self, frame: pd.DataFrame, name: str) -> bool:
        raw = _some_rows(frame)
        if name not in raw:
            return False
        with_other_cells = raw.assign(**{name: raw[name].iloc[np.roll(np.arange(len(raw)), 1)].set_axis(raw.index)})
        try:
            first, second = (self._built(each) for each in (raw, with_other_cells))
        except EvenhandError:
            return False
        return not hasattr(first, "toarray") and as_frame(first).equals(as_frame(second))


def _some_rows(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.iloc[:: 1 + len(frame) // _TRIAL_ROWS].reset_index(drop=True)


def _same(first: pd.Series[Any], second: pd.Series[Any]) -> bool:
    return first.astype(object).equals(second.astype(object).set_axis(first.index))


def unprepared(model: Model) -> Model:
    """The model itself, without any feature code before it."""
    return model.inner if isinstance(model, PreparedModel) else model
