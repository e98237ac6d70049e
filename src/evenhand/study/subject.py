"""The model under test, bound to a schema: encoded rows in, decisions out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from evenhand.cores.autograd import Autograd
from evenhand.cores.network import Network
from evenhand.domain.schema import Schema
from evenhand.domain.twins import Grid
from evenhand.errors import EvenhandError, ModelError
from evenhand.models.adapters.network import NetworkModel
from evenhand.models.base import Core, Differentiable, Model
from evenhand.numerics.arrays import Array, Rows
from evenhand.study.decisions import NO_ANSWER, Answers, DecisionRule, as_output
from evenhand.study.features import Features

_CELLS_PER_CALL = 1_000_000
_FEATURES_PER_BLOCK = 4_000_000
_MAX_FEATURES = 4096
_MAX_DEVIATION = 1e-3


def guarded(method: Callable[..., Any], *arguments: Any) -> Any:
    """Runs the user's code, and reports its failure as the model's."""
    try:
        return method(*arguments)
    except EvenhandError:
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:400]
        hint = f"It wants the column {reason}, which the data lacks." if isinstance(error, KeyError) else ""
        raise ModelError(
            f"The model failed on the rows it was given ({type(error).__name__}: {reason}). "
            + (hint or "Check that the data has the columns, types and values that it was trained on.")
        ) from error


@dataclass(frozen=True)
class Subject:
    model: Model
    schema: Schema
    inputs: list[int]
    rule: DecisionRule
    wants_scores: bool = True
    core: Core | None = None  # verified against the model; gives gradients even when it does not decide
    features: Features | None = None
    autograd: Autograd | None = None
    tolerance: float | None = None  # set when the core decides; closer calls go to the model

    @property
    def fast(self) -> bool:
        return self.tolerance is not None

    @property
    def differentiable(self) -> Differentiable | None:
        if self.features is None or self.features.jacobian is None:
            return None
        return self.core if isinstance(self.core, Network) else self.autograd

    @property
    def network(self) -> Network | None:
        source = self.differentiable
        return source if isinstance(source, Network) else None

    @property
    def _decided_apart(self) -> bool:
        return self.model.separate_scores and not self.model.scores_decide and self.rule.threshold is None

    @property
    def gives_scores(self) -> bool:
        return self.rule.kind != "labels" and (self.wants_scores or not self._decided_apart)

    @property
    def cost(self) -> int:
        """Queries per row: two where the decision and the score are separate calls."""
        return 2 if self._decided_apart and self.wants_scores else 1

    def ask_frame(self, frame: pd.DataFrame, first: Any = None) -> Answers:
        """The model's own answer. `first` is the reply to `first_call`, if that was already made."""
        output = as_output(first_call(self.model, self.rule.threshold, frame) if first is None else first, len(frame))
        if self.rule.kind != "labels" and not self._decided_apart:
            return self.rule.from_scores(output)
        scores = None
        if self.cost == 2:
            scores = self.rule.from_scores(as_output(guarded(self.model.scores, frame), len(frame))).scores
        return Answers(self.rule.codes(output), scores)

    def ask_model(self, rows: Rows) -> Answers:
        size = max(1, _CELLS_PER_CALL // len(self.inputs))
        batches = (self.schema.decode(rows[at : at + size], self.inputs) for at in range(0, len(rows), size))
        return self._joined([self.ask_frame(batch) for batch in batches])

    def ask(self, rows: Rows) -> Answers:
        if self.core is None or self.features is None or not self.fast:
            return self.ask_model(rows)
        size = _FEATURES_PER_BLOCK // self.features.width
        blocks = (rows[at : at + size] for at in range(0, len(rows), size))
        return self._joined([self._settle(self.core.probabilities(self._features(b)), b.__getitem__) for b in blocks])

    def ask_twins(self, grid: Grid) -> Answers:
        """Answers by row and slot, with NO_ANSWER where the grid has no twin."""
        if self.core is None or self.features is None or not self.fast or not grid.index.size:
            at, slots = np.nonzero(grid.index >= 0)
            size = max(1, _CELLS_PER_CALL // len(self.schema))
            parts = (
                grid.pick(at[start : start + size], slots[start : start + size]) for start in range(0, len(at), size)
            )
            found = self._joined([self.ask_model(part) for part in parts])
            answers = self.blank(grid.index.shape)
            answers.decisions[at, slots] = found.decisions
            if answers.scores is not None:
                answers.scores[at, slots] = found.scores
            return answers
        varied, table = guarded(self.features.of_twins, grid)
        size = _FEATURES_PER_BLOCK // self.features.width
        blocks = [grid.part(slice(at, at + size)) for at in range(0, len(grid.rows), size)]
        return self._joined([self._twins_fast(self.core, block, varied, table) for block in blocks])

    def _twins_fast(self, core: Core, grid: Grid, varied: Array, table: Array) -> Answers:
        chances = core.twin_probabilities(self._features(grid.rows), varied, table, grid.index)
        absent = grid.index < 0 if grid.index.min() < 0 else None
        answers = self._settle(chances, lambda at: grid.pick(*at), absent)
        if absent is not None and answers.scores is not None:
            answers.decisions[absent] = NO_ANSWER
            answers.scores[absent] = np.nan
        return answers

    def _features(self, rows: Rows) -> Array:
        features: Array = guarded(self.features, rows)  # type: ignore[arg-type]
        return features

    def _settle(self, chances: Array, rows_at: Callable[[Any], Rows], absent: Array | None = None) -> Answers:
        answers = self.rule.decide(chances)
        unsure = self.rule.unsure(chances, self.tolerance or 0)
        if absent is not None:
            unsure &= ~absent
        if unsure.any() and answers.scores is not None:
            at = np.unravel_index(np.flatnonzero(unsure), unsure.shape)
            answers.decisions[at], answers.scores[at] = self._ask_exactly(rows_at(at))
        return answers

    def _ask_exactly(self, rows: Rows) -> Answers:
        if isinstance(self.model, NetworkModel):  # it would only turn the frame back into these features
            return self.rule.from_scores(as_output(self.model.answer(self._features(rows)), len(rows)))
        return self.ask_model(rows)

    def blank(self, shape: int | tuple[int, ...]) -> Answers:
        return Answers(np.full(shape, NO_ANSWER), np.full(shape, np.nan) if self.gives_scores else None)

    def _joined(self, parts: list[Answers]) -> Answers:
        return joined(parts) if parts else self.blank(0)

    def opened(self, sample: Rows, expected: Answers, *, fast: bool) -> Subject:
        """With the model's network or forest at hand, if that reproduces the `expected` answers on the sample."""
        try:
            parts = self.model.parts()
            if parts is None or expected.scores is None:
                return self
            if parts.transform(self.schema.decode(sample[:1], self.inputs)).shape[1] > _MAX_FEATURES:
                return self
            if isinstance(parts.core, Autograd):
                features = Features(self.schema, self.inputs, parts.transform, sample, exact=False)
                parts.core.gradient(features(sample[:1]), expected.decisions[:1])
                return replace(self, features=features, autograd=parts.core)
            features = Features(self.schema, self.inputs, parts.transform, sample, exact=parts.core.exact_features)
            chances = parts.core.probabilities(features(sample))
            rounding = parts.core.rounding(features(sample))
        except Exception:  # anything unrecognised is left to the model, which has just answered these rows
            return self
        answers = self.rule.decide(chances)
        deviation = float(np.abs(answers.scores - expected.scores).max())
        tolerance = 2e-6 + 10 * max(deviation, rounding / 4)
        wrong = (answers.decisions != expected.decisions) & ~self.rule.unsure(chances, tolerance)
        if not deviation <= _MAX_DEVIATION + rounding or wrong.any():
            return self
        return replace(self, core=parts.core, features=features, tolerance=tolerance if fast else None)

    def rebound(self, schema: Schema, sample: Rows) -> Subject:
        """The same subject for a schema that covers other rows."""
        if self.features is None:
            return replace(self, schema=schema)
        return replace(self, schema=schema, features=guarded(self.features.for_schema, schema, sample))


def joined(parts: list[Answers]) -> Answers:
    if len(parts) == 1:
        return parts[0]
    scores = [part.scores for part in parts if part.scores is not None]
    return Answers(np.concatenate([part.decisions for part in parts]), np.concatenate(scores) if scores else None)


def first_call(model: Model, threshold: float | None, frame: pd.DataFrame) -> Any:
    """The one call that settles the decision."""
    by_score = model.separate_scores and (model.scores_decide or threshold is not None)
    # A model may change the frame that it is given, and this one may be needed for a second call.
    return guarded(model.scores if by_score else model.predict, frame.copy(deep=False))
