"""Asks the user's model itself: a frame in, decisions and scores out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import pandas as pd

from evenhand.errors import EvenhandError, ModelError
from evenhand.models.base import Model
from evenhand.models.repeated_warnings import without_repeated_warnings
from evenhand.study.decisions import Answers, DecisionRule
from evenhand.study.outputs import as_output

Returned = TypeVar("Returned")

_LONGEST_REASON = 400


@dataclass(frozen=True)
class Decider:
    """A model together with its decision rule."""

    model: Model
    rule: DecisionRule
    wants_scores: bool

    @property
    def gives_scores(self) -> bool:
        scores_come_free = not _needs_second_call(self.model, self.rule.by_score)
        return self.rule.kind != "labels" and (self.wants_scores or scores_come_free)

    @property
    def cost(self) -> int:
        return queries_per_row(self.model, self.rule.by_score, wants_scores=self.wants_scores)

    def ask_frame(self, frame: pd.DataFrame, reply: object = None) -> Answers:
        """The model's own answers. `reply` is what `deciding_call` gave for this frame, if it was already made."""
        if reply is None:
            reply = deciding_call(self.model, self.rule.by_score, frame)
        output = as_output(reply, len(frame))
        if self.rule.kind != "labels" and not _needs_second_call(self.model, self.rule.by_score):
            return self.rule.from_scores(output)
        scores = None
        if self.cost == 2:
            probabilities = as_output(_call(self.model, self.model.scores, frame), len(frame))
            scores = self.rule.from_scores(probabilities).scores
        return Answers(self.rule.codes(output), scores)


def queries_per_row(model: Model, by_score: bool, *, wants_scores: bool) -> int:
    return 2 if wants_scores and _needs_second_call(model, by_score) else 1


def _needs_second_call(model: Model, by_score: bool) -> bool:
    """Whether the decision must come from `predict`, and the score from another call."""
    return model.separate_scores and not model.scores_decide and not by_score


def deciding_call(model: Model, by_score: bool, frame: pd.DataFrame) -> object:
    """The one call of the model from which the decision follows."""
    from_scores = model.separate_scores and not _needs_second_call(model, by_score)
    # A model may change the frame that it is given, and this one may be needed for a second call.
    return _call(model, model.scores if from_scores else model.predict, frame.copy(deep=False))


def _call(model: Model, method: Callable[[pd.DataFrame], object], frame: pd.DataFrame) -> object:
    try:
        return guarded(method, frame)
    except ModelError as error:
        if model.version_note is None:
            raise
        raise ModelError(f"{error} {model.version_note}") from error.__cause__


def guarded(function: Callable[..., Returned], *arguments: object) -> Returned:
    """Runs the user's code, and reports its failure as the model's."""
    try:
        with without_repeated_warnings():
            return function(*arguments)
    except EvenhandError:
        raise
    except SystemExit as error:  # left alone, an exit status of 0 would pass for a gate's
        raise ModelError(
            f"The model called sys.exit({error.code!r}) instead of answering. Make it return, or raise an error."
        ) from error
    except Exception as error:
        reason = " ".join(str(error).split())[:_LONGEST_REASON]
        remedy = "Check that the data has the columns, types and values that it was trained on."
        if isinstance(error, KeyError):
            remedy = f"It wants the column {reason}, which the data lacks."
        raise ModelError(
            f"The model failed on the rows it was given ({type(error).__name__}: {reason}). {remedy}"
        ) from error
