"""Under a tolerance, a close call is a pair: a twin whose change is about as large as is allowed.

The fast path cannot tell on which side such a pair falls, so the model itself is asked about both of its rows.
"""

from __future__ import annotations

import numpy as np

from evenhand.domain.twins import Grid
from evenhand.numerics.arrays import Array, Rows
from evenhand.study.decisions import Answers
from evenhand.study.score_rules import ToleranceRule
from evenhand.study.subject import Subject


def may_have_close_pairs(subject: Subject) -> bool:
    return subject.fast and isinstance(subject.rule, ToleranceRule)


def are_close(subject: Subject, own: Answers, twins: Answers) -> Array:
    """Only for a subject that `may_have_close_pairs`."""
    assert isinstance(subject.rule, ToleranceRule)
    assert subject.tolerance is not None
    assert own.scores is not None
    assert twins.scores is not None
    return subject.rule.close_pairs(own.scores, twins.scores, subject.tolerance)


def settled_grid(subject: Subject, grid: Grid, answers: Answers) -> Answers:
    """`answers` are rows by slots."""
    if not may_have_close_pairs(subject):
        return answers
    close = are_close(subject, answers.take(np.s_[:, :1]), answers)
    close[:, 0] = close[:, 1:].any(axis=1)
    places = np.nonzero(close)
    return _with_the_model_s(subject, answers, places, grid.pick(*places))


def settled_pairs(
    subject: Subject, rows: Rows, twins: Rows, own: Answers, of_twins: Answers
) -> tuple[Answers, Answers]:
    """For rows with one twin each."""
    if not may_have_close_pairs(subject):
        return own, of_twins
    close = np.nonzero(are_close(subject, own, of_twins))
    return _with_the_model_s(subject, own, close, rows[close]), _with_the_model_s(
        subject, of_twins, close, twins[close]
    )


def _with_the_model_s(subject: Subject, answers: Answers, places: tuple[Array, ...], rows: Rows) -> Answers:
    if not len(rows):
        return answers
    assert answers.scores is not None
    scores = answers.scores.astype(float)  # a core's may be too narrow to hold the model's own
    scores[places] = subject.ask_model(rows).scores
    return Answers(answers.decisions, scores)
