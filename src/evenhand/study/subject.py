"""The model under test, bound to a schema: encoded rows in, decisions out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evenhand.cores.autograd import Autograd
from evenhand.cores.network import Network
from evenhand.domain.schema import Schema
from evenhand.domain.twins import Grid
from evenhand.models.base import Core, Differentiable
from evenhand.numerics.arrays import Array, Rows
from evenhand.study.asking import Decider, guarded
from evenhand.study.decisions import NO_ANSWER, Answers
from evenhand.study.features import Features, ForestFeatures
from evenhand.study.outputs import as_output

# These two bound the memory of one step.
_CELLS_PER_CALL = 1_000_000
_FEATURES_PER_BLOCK = 4_000_000
# Each call also costs time for each column. With ever fewer rows in a call, that would be quadratic in the columns.
_FEWEST_ROWS_PER_CALL = 4000


@dataclass(frozen=True)
class Subject(Decider):
    """Answers through the model itself or, once `fast_path.with_core` has verified one, through its core."""

    schema: Schema
    inputs: list[int]  # the schema's columns that the model takes, in its order
    core: Core | None = None  # it gives gradients even where it is not used to decide
    features: Features | None = None
    autograd: Autograd | None = None
    exact_output: Callable[[Array], Array] | None = None  # see `ModelParts`
    tolerance: float | None = None  # set where the core decides; a call that is closer than this goes to the model
    own_cut: float | None = None  # the model's own cut-off (see `ModelParts.cut`), unless the user gave a threshold
    no_fast_path: str | None = None  # a sentence on why the core does not decide

    @property
    def fast(self) -> bool:
        return self.tolerance is not None

    @property
    def differentiable(self) -> Differentiable | None:
        if self.features is None or not self.features.has_slopes:
            return None
        return self.core if isinstance(self.core, Network) else self.autograd

    @property
    def network(self) -> Network | None:
        source = self.differentiable
        return source if isinstance(source, Network) else None

    def ask_model(self, rows: Rows) -> Answers:
        """The model's own answers, never the core's."""
        size = rows_per_call(len(self.inputs))
        frames = (self.schema.decode(rows[part], self.inputs) for part in slices(len(rows), size))
        return self._joined([self.ask_frame(frame) for frame in frames])

    def ask(self, rows: Rows) -> Answers:
        if self.core is None or self.features is None or not self.fast:
            return self.ask_model(rows)
        answers = []
        for part in slices(len(rows), _FEATURES_PER_BLOCK // self.features.width):
            block = rows[part]
            chances = self.core.probabilities(self._features_of(block))
            answers.append(self._decide(chances, block.__getitem__))
        return self._joined(answers)

    def ask_twins(self, grid: Grid) -> Answers:
        """Answers as rows by slots, with NO_ANSWER where the grid has no twin."""
        if self.core is None or self.features is None or not self.fast or not grid.index.size:
            return self._ask_model_twins(grid)
        varied, table = guarded(self.features.of_twins, grid)
        parts = slices(len(grid.rows), _FEATURES_PER_BLOCK // self.features.width)
        return self._joined([self._ask_core_twins(self.core, grid.part(part), varied, table) for part in parts])

    def _ask_model_twins(self, grid: Grid) -> Answers:
        rows, slots = np.nonzero(grid.index >= 0)
        parts = slices(len(rows), rows_per_call(len(self.schema)))
        given = self._joined([self.ask_model(grid.pick(rows[part], slots[part])) for part in parts])
        answers = self.blank(grid.index.shape)
        answers.decisions[rows, slots] = given.decisions
        if answers.scores is not None:
            answers.scores[rows, slots] = given.scores
        return answers

    def _ask_core_twins(self, core: Core, grid: Grid, varied: Array, table: Array) -> Answers:
        chances = core.twin_probabilities(self._features_of(grid.rows), varied, table, grid.index)
        absent = grid.index < 0 if grid.index.min() < 0 else None
        answers = self._decide(chances, lambda places: grid.pick(*places), absent)
        if absent is not None:
            answers.decisions[absent] = NO_ANSWER
            if answers.scores is not None:
                answers.scores[absent] = np.nan
        return answers

    def _features_of(self, rows: Rows) -> Array:
        assert self.features is not None
        return guarded(self.features, rows)

    def judge(self, chances: Array) -> tuple[Answers, Array]:
        """What the core's output means, and where that is too close to call."""
        tolerance = self.tolerance or 0
        answers = self.rule.decide(chances)
        if self.own_cut is None:
            unsure = self.rule.unsure(chances, tolerance)
        else:
            above_cut = chances[..., 0] - self.own_cut
            answers = answers._replace(decisions=(above_cut > 0).view(np.int8))
            unsure = np.logical_not(np.abs(above_cut) > tolerance)  # true for NaN too
        return answers if self.gives_scores else answers._replace(scores=None), unsure

    def _decide(self, chances: Array, rows_at: Callable[[Any], Rows], absent: Array | None = None) -> Answers:
        """Decides by the core's probabilities, but hands close calls to the model. `rows_at` fetches their rows."""
        answers, unsure = self.judge(chances)
        if absent is not None:
            unsure &= ~absent
        if unsure.any():
            places = np.unravel_index(np.flatnonzero(unsure), unsure.shape)
            exact = self._ask_exactly(rows_at(places))
            answers.decisions[places] = exact.decisions
            if answers.scores is not None:
                answers.scores[places] = exact.scores
        return answers

    def _ask_exactly(self, rows: Rows) -> Answers:
        if self.exact_output is None:
            return self.ask_model(rows)
        return self.rule.from_scores(as_output(self.exact_output(self._features_of(rows)), len(rows)))

    def blank(self, shape: int | tuple[int, ...]) -> Answers:
        """Room for answers, with none given yet."""
        return Answers(np.full(shape, NO_ANSWER), np.full(shape, np.nan) if self.gives_scores else None)

    def _joined(self, parts: list[Answers]) -> Answers:
        return Answers.joined(parts) if parts else self.blank(0)

    def rebound(self, schema: Schema, sample: Rows) -> Subject:
        """The same subject for a schema that covers other rows."""
        if self.features is None:
            return replace(self, schema=schema)
        features = guarded(self.features.for_schema, schema, sample)
        core = features.forest if isinstance(features, ForestFeatures) else self.core
        return replace(self, schema=schema, features=features, core=core)


def rows_per_call(columns: int) -> int:
    return max(_FEWEST_ROWS_PER_CALL, _CELLS_PER_CALL // columns)


def slices(count: int, size: int) -> list[slice]:
    """Cuts `count` rows into consecutive parts of at most `size`."""
    return [slice(start, start + size) for start in range(0, count, size)]
