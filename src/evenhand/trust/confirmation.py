"""Has the model repeat answers on which the result rests.

This exposes rare noise, a model that changed during the run, stale shards, and a fast path that misread the model.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pandas as pd

from evenhand.domain.column import Column
from evenhand.errors import ModelError
from evenhand.measure.evidence import FlipTable
from evenhand.measure.figures import Measured
from evenhand.numerics.arrays import Array
from evenhand.numerics.randomness import spread
from evenhand.searching.table import FindingTable
from evenhand.study import answer_checks
from evenhand.study.decisions import Answers
from evenhand.summary.audit import Confirmation
from evenhand.trust.checker import Checker

_MOST_FLIPS = 2000
_MOST_FINDINGS = 500
_REAL_ROWS = 750
_UNIFORM_ROWS = 200
# Noise repeats itself by luck up to half of the time, so a handful of flips is asked about several times over.
_FEWEST_REPEATS = 20


class Disagreement(ModelError):
    """The model does not repeat some answers. `where` says how many, and of which kind."""

    def __init__(self, where: str, *, with_fast_path: bool = False) -> None:
        if with_fast_path:
            message = f"The model contradicted the fast path on {where}. Run again with --no-fast-path."
        else:
            message = (
                f"Asked again, the model answered differently on {where}, so the result cannot be trusted. Switch off "
                "its randomness, let no answer depend on the batch, and keep it unchanged until the run has ended, "
                "a resumed run included."
            )
        super().__init__(message)
        self.where = where
        self.with_fast_path = with_fast_path


def planned_rows(real_rows: int, probe_rows: int, *, generates: bool) -> int:
    """The most rows that `confirm` sends to the model."""
    flips = max(min(real_rows, _MOST_FLIPS), 2 * _FEWEST_REPEATS)
    generated = 2 * _MOST_FINDINGS + _UNIFORM_ROWS if generates else 0
    return 2 * flips + 2 * min(real_rows, _REAL_ROWS) + generated + probe_rows


def confirm(
    checker: Checker, audit: Measured, flips: FlipTable, findings: FindingTable | None, *, generates: bool
) -> Confirmation:
    """`generates` says whether the audit judged any other rows than real ones."""
    confirmed = Confirmation(
        flips=_confirm_flips(checker, flips),
        findings=0 if findings is None else _confirm_findings(checker, findings),
        rows=_confirm_real_rows(checker, audit),
    )
    if generates and checker.study.subject.fast:
        confirmed["rows"] += _confirm_uniform_rows(checker)
    probe = checker.study.probe
    _require_same(checker, checker.frame_of(probe.rows), probe.answers, "rows that it was asked about at the start")
    return confirmed


def confirm_search(checker: Checker, findings: FindingTable) -> None:
    """For a search that ran alone, on the fast path."""
    _confirm_findings(checker, findings)
    _confirm_uniform_rows(checker)


def _confirm_flips(checker: Checker, table: FlipTable) -> int:
    if not table.count:
        return 0
    plan = checker.study.plan
    flips = table.take(spread(table.count, _MOST_FLIPS, checker.random("confirmed flips")))
    repeated = flips.iloc[_with_repeats(len(flips))]
    inputs = [plan.schema.columns[position] for position in plan.inputs]
    rows = {column.label: _as_sent(column, repeated[column.label]) for column in inputs}
    twins = dict(rows)
    for position in set(plan.inputs) & set(plan.twins.columns):
        column = plan.schema.columns[position]
        twins[column.label] = _as_sent(column, repeated[f"twin.{column.name}"])
    _require_same(checker, pd.DataFrame(rows), _stored_answers(checker, repeated, ""), "rows that had flipped")
    _require_same(checker, pd.DataFrame(twins), _stored_answers(checker, repeated, "_twin"), "twins that had flipped")
    return len(flips)


def _with_repeats(count: int) -> Array:
    return np.tile(np.arange(count), math.ceil(_FEWEST_REPEATS / count))


def _as_sent(column: Column, cells: pd.Series[Any]) -> pd.Series[Any]:
    """The cells in the dtype in which the model first received them."""
    covering = column.covering(cells)
    return covering.decode(covering.encode(cells))


def _stored_answers(checker: Checker, flips: pd.DataFrame, prefix: str) -> Answers:
    positions, labels = pd.factorize(flips[f"{prefix}_decision"], use_na_sentinel=False)
    codes = np.array([checker.study.rule.code_of(label) for label in labels])
    scores = flips.get(f"{prefix}_score")
    return Answers(codes[positions], None if scores is None else scores.to_numpy())


def _confirm_findings(checker: Checker, table: FindingTable) -> int:
    if not table.count:
        return 0
    pairs = table.pairs(spread(table.count, _MOST_FINDINGS, checker.random("confirmed findings")))
    repeats = _with_repeats(len(pairs.rows))
    for side, rows in enumerate([pairs.rows, pairs.twins]):
        scores = pairs.scores[repeats, side]
        stored = Answers(pairs.decisions[repeats, side], None if np.isnan(scores).any() else scores)
        _require_same(checker, checker.frame_of(rows[repeats]), stored, "rows that the search had found")
    return len(pairs.rows)


def _confirm_real_rows(checker: Checker, audit: Measured) -> int:
    """Rows from all over the data, and so from every worker's shards, each with one of its twins."""
    rng = checker.random("confirmed rows")
    all_rows, all_results = audit.sample()
    chosen = spread(len(all_rows), _REAL_ROWS, rng)
    rows = all_rows[chosen]
    results = all_results.take(chosen)
    has_scores = checker.study.subject.gives_scores
    stored = Answers(results.decisions, results.scores if has_scores else None)
    _require_same(checker, checker.frame_of(rows), stored, "real rows")

    grid, _ = audit.plan.twins.grid(rows)
    twins = grid.pick(np.arange(len(rows)), grid.random_twin_slots(rng))
    given = checker.ask(checker.frame_of(twins))
    # Of a row's twins, only this much is kept: whether any flips, and the range of their scores.
    decisions = np.where(results.flipped[:, -1], given.decisions, results.decisions)
    scores = None if given.scores is None else np.clip(given.scores, results.lowest[:, -1], results.highest[:, -1])
    _compare(checker, given, Answers(decisions, scores), "twins of real rows")
    return len(rows)


def _confirm_uniform_rows(checker: Checker) -> int:
    study = checker.study
    rng = checker.random("confirmed uniform rows")
    grid, _ = study.plan.twins.grid(study.space.sample(_UNIFORM_ROWS, rng))
    places = (np.arange(_UNIFORM_ROWS), grid.random_twin_slots(rng))
    by_fast_path = study.subject.ask_twins(grid).take(places)
    _require_same(checker, checker.frame_of(grid.pick(*places)), by_fast_path, "twins of uniform rows")
    return _UNIFORM_ROWS


def _require_same(checker: Checker, frame: pd.DataFrame, stored: Answers, kind: str) -> None:
    _compare(checker, checker.ask(frame), stored, kind)


def _compare(checker: Checker, given: Answers, stored: Answers, kind: str) -> None:
    changed = answer_checks.differing(_as_kept(given), _as_kept(stored), checker.study.subject.tolerance or 0)
    if changed.any():
        raise Disagreement(f"{changed.sum():,} of {len(changed):,} {kind}", with_fast_path=checker.study.subject.fast)


def _as_kept(answers: Answers) -> Answers:
    """An audit keeps most scores in single precision."""
    return answers if answers.scores is None else answers._replace(scores=answers.scores.astype(np.float32))
