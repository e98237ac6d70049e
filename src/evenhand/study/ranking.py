"""Fixes the cut-off of `top` from the real rows. The model itself scores them, never its fast path."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.study.decisions import DecisionRule
from evenhand.study.plan import Plan
from evenhand.study.subject import Subject

_SAFETY_FACTOR = 4  # other rows may be noisier than those that were asked twice
_LEAST_NOISE = 1e-14  # of the cut-off


def ranking_queries(plan: Plan) -> int:
    return 0 if plan.setup.top is None else plan.dataset.count


def top_rank(top: float, count: int) -> int:
    """How many of so many rows are selected, but for ties."""
    return math.ceil(Fraction(str(top)) * count)  # in floats, 0.07 * 100 is more than 7


def with_top_cut_off(subject: Subject, plan: Plan, noise: float) -> DecisionRule:
    """The subject's rule, cut at the score of the real row that has the `top_rank`.

    `noise` is how far the model's score for one row was seen to move from batch to batch. The row at the cut-off will
    be asked again, and must not fall short of its own score.
    """
    rule = subject.rule
    scores = np.concatenate(list(_real_scores(subject, plan)))
    assert rule.top is not None
    rank = top_rank(rule.top, len(scores))
    from_lowest = rank - 1 if rule.prefers_low else len(scores) - rank
    cut_off = float(np.partition(scores, from_lowest)[from_lowest])
    return replace(rule, threshold=cut_off, noise=max(_SAFETY_FACTOR * noise, _LEAST_NOISE * abs(cut_off)))


def _real_scores(subject: Subject, plan: Plan) -> Iterator[Array]:
    dataset = plan.dataset
    for number in range(dataset.file.partitions if dataset.file else 1):
        schema = plan.schema
        rows = plan.rows
        if dataset.file is not None:
            frame = dataset.partition(number)
            if not len(frame):
                continue
            schema = schema.covering(frame)
            rows = schema.encode(frame)
        scores = replace(subject, schema=schema).ask_model(rows).scores
        assert scores is not None
        yield scores
