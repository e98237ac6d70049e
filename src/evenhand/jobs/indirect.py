"""An audit's part for indirect twins: their cost, their figures and their table of flips."""

from __future__ import annotations

import numpy as np
import pandas as pd

from evenhand.indirect.choice import choices
from evenhand.indirect.estimate import Estimate
from evenhand.indirect.judging import planned_rows
from evenhand.indirect.twins import groups_in, make_twins, rows_to_use
from evenhand.measure.evidence import Pairs, evidence
from evenhand.numerics.randomness import spread
from evenhand.progress import Progress
from evenhand.results.examples import example_pairs
from evenhand.study import answer_checks
from evenhand.study.plan import Plan
from evenhand.study.study import Study
from evenhand.summary.audit import Entry
from evenhand.summary.indirect import Indirect
from evenhand.trust.checker import Checker
from evenhand.trust.confirmation import Disagreement

_PHASE = "Indirect twins"  # in reports of progress
_MOST_CONFIRMED = 300  # of the twins that flip, and as many of the others


class IndirectRows:
    """Made before the first query, so that a wrong `shifts` is refused and the cost can be planned."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._choices = choices(plan)
        self._used = rows_to_use(plan) if self._choices else np.empty(0, dtype=np.intp)
        self._rows = plan.rows[self._used]
        self._estimates: list[Estimate] = []
        self._figures: dict[str, Indirect] = {}
        self._tables: list[pd.DataFrame] = []
        self.queries = 0
        self.planned_rows = 0
        for choice in self._choices.values():
            group_count = len(groups_in(plan, choice, self._rows).names)
            self.planned_rows += planned_rows(choice, len(self._rows), group_count)
            if plan.setup.fast_path and not plan.model.remote:
                self.planned_rows += 2 * min(len(self._rows) * group_count, 2 * _MOST_CONFIRMED)

    def measure(self, study: Study, progress: Progress) -> None:
        plan = self._plan
        for done, (name, choice) in enumerate(self._choices.items()):
            progress(_PHASE, done, len(self._choices))
            estimate = Estimate(study.subject, make_twins(plan, choice, self._rows))
            self._estimates.append(estimate)
            try:
                figures = estimate.figures()
            finally:
                self.queries += estimate.judge.asked * study.subject.cost
            table = self._table(study, estimate)
            figures["sampled"] = len(self._rows) < plan.dataset.count
            figures["examples"] = example_pairs(table, plan.schema.names, plan.setup.id)
            self._tables.append(table)
            self._figures[name] = figures
            progress(_PHASE, done + 1, len(self._choices))

    def _table(self, study: Study, estimate: Estimate) -> pd.DataFrame:
        """As the table of flips, with a twin's value in every column that any attribute shifts."""
        plan = self._plan
        moves = estimate.twins.moves.take(estimate.shown)
        own, twin = estimate.outcomes.own.take(estimate.shown), estimate.outcomes.twin.take(estimate.shown)
        decisions = np.column_stack([own.decisions, twin.decisions])
        scores = np.full(decisions.shape, np.nan)
        if own.scores is not None:
            scores[:, 0], scores[:, 1] = own.scores, twin.scores
        pairs = Pairs(self._rows[moves.owners], estimate.twins.rows_of(moves), decisions, scores)
        in_frame = self._used[moves.owners]
        cells = plan.dataset.frame[[column.label for column in plan.schema.columns]].take(in_frame)
        table = evidence(study, cells, pairs, are_real=True)
        variables = [variable for choice in self._choices.values() for variable in choice.shifted]
        shifted = {}
        for position in dict.fromkeys(position for variable in variables for position in variable.positions):
            column = plan.schema.columns[position]
            shifted[f"twin.{column.name}"] = column.decode(pairs.twins[:, position]).set_axis(table.index)
        answers_from = list(table.columns).index("_decision")
        parts = [table.iloc[:, :answers_from], pd.DataFrame(shifted), table.iloc[:, answers_from:]]
        return pd.concat(parts, axis=1).copy().assign(_row=plan.dataset.positions[in_frame])

    def add_to(self, entries: list[Entry]) -> None:
        for entry in entries:
            if len(entry["protected"]) == 1 and entry["protected"][0] in self._figures:
                entry["indirect"] = self._figures[entry["protected"][0]]

    def tables(self) -> dict[str, list[pd.DataFrame]]:
        # A table without rows may have other dtypes than the rest.
        filled = [table for table in self._tables if len(table)]
        return {"indirect_flips": filled or self._tables[:1]} if self._tables else {}

    def confirm(self, study: Study) -> None:
        """Has the model itself repeat some of the fast path's answers. Raises Disagreement if it does not."""
        if not study.subject.fast:
            return
        checker = Checker(study, allowance=None)
        rng = checker.random("confirmed indirect twins")
        for estimate in self._estimates:
            own, twin, flips = estimate.outcomes
            kinds = (np.flatnonzero(flips), np.flatnonzero(~flips))
            chosen = np.concatenate([kind[spread(len(kind), _MOST_CONFIRMED, rng)] for kind in kinds])
            moves = estimate.twins.moves.take(chosen)
            for rows, stored in [(self._rows[moves.owners], own), (estimate.twins.rows_of(moves), twin)]:
                self.queries += len(rows) * study.subject.cost
                given = checker.ask(checker.frame_of(rows))
                changed = answer_checks.differing(given, stored.take(chosen), study.subject.tolerance or 0)
                if changed.any():
                    where = f"{changed.sum():,} of {len(changed):,} real rows or their indirect twins"
                    raise Disagreement(where, with_fast_path=True)
