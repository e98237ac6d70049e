"""Which of a model's columns the repair `drop` takes away next. Only training rows have a say."""

from __future__ import annotations

from collections.abc import Collection, Iterable

import numpy as np

from evenhand.domain.indicators import find_groups
from evenhand.indirect.choice import choices
from evenhand.indirect.estimate import Estimate
from evenhand.indirect.twins import make_twins
from evenhand.measure.members import Members, known_groups
from evenhand.numerics.arrays import Rows
from evenhand.numerics.randomness import stream, subsample
from evenhand.repairs.training import Unsuitable
from evenhand.study.plan import Plan
from evenhand.study.study import Study
from evenhand.study.subject import Subject
from evenhand.summary.repairs import RankedBy

Columns = tuple[int, ...]
"""The positions of some inputs that can only go together, such as a group of indicators."""

_MOST_ROWS = 20_000
_FEWEST_SHUFFLED_ROWS = 2000
_QUERIES_FOR_SHUFFLING = 200_000  # in one step, over all columns


class IndirectDrivers:
    """A driver is as strong as its share of the indirect rate, added up over the attributes that have `shifts`."""

    ranked_by: RankedBy = "indirect"
    why_none = "No training row flips against its indirect twin, so there is no driver to drop."

    def __init__(self, study: Study) -> None:
        self._plan = study.plan
        rows = _some_rows(study.plan, _MOST_ROWS)
        self._twins = [make_twins(study.plan, choice, rows) for choice in choices(study.plan).values()]
        if not any(twins.is_tested.any() for twins in self._twins):
            raise Unsuitable("No training row has an indirect twin. An audit with the same shifts says why.")

    def strengths(self, subject: Subject, dropped: Collection[int]) -> dict[Columns, float]:
        strengths: dict[Columns, float] = {}
        for twins in self._twins:
            figures = Estimate(subject, twins).figures()
            for driver in figures["drivers"]:
                columns = _inputs_behind(self._plan, twins.choice.positions_of(driver["column"]), dropped)
                strengths[columns] = strengths.get(columns, 0) + driver["share"] * (figures["rate"] or 0)
        return strengths


class GapDrivers:
    """Without `shifts`, a column is as strong as the gap between the groups' mean scores narrows if it is shuffled."""

    ranked_by: RankedBy = "gap"
    why_none = "No column widens the gap between the groups in the training rows, so there is none to drop."

    def __init__(self, study: Study) -> None:
        plan = study.plan
        if not study.rule.approved and plan.setup.tolerance is None:
            raise Unsuitable(
                "It needs to know which decisions count as approval. Name them with --favourable, or list the "
                "columns that may stand in for the attribute as shifts under [twins.NAME]."
            )
        self._plan = plan
        units = [attribute.positions for attribute in plan.twins.attributes]
        units += [group.columns.tolist() for group in find_groups(plan.schema, plan.rows)]
        in_a_unit = {position for unit in units for position in unit}
        self._units = [*units, *([position] for position in plan.inputs if position not in in_a_unit)]
        count = max(_QUERIES_FOR_SHUFFLING // len(self._units), _FEWEST_SHUFFLED_ROWS)
        self._rows = _some_rows(plan, count)
        self._order = stream(plan.setup.seed, "shuffled column").permutation(len(self._rows))
        self._members = [Members.of([known_groups(plan, one, self._rows)]) for one in plan.twins.attributes]

    def strengths(self, subject: Subject, dropped: Collection[int]) -> dict[Columns, float]:
        gap = self._gap(subject, self._rows)
        strengths = {}
        for columns in dict.fromkeys(_inputs_behind(self._plan, unit, dropped) for unit in self._units):
            if columns:
                shuffled = self._rows.copy()
                shuffled[:, columns] = self._rows[:, columns][self._order]
                strengths[columns] = gap - self._gap(subject, shuffled)
        return strengths

    def _gap(self, subject: Subject, rows: Rows) -> float:
        """Between the highest and the lowest of the large groups, added up over the attributes."""
        answers = subject.ask(rows)
        scores = subject.rule.approves(answers.decisions) if answers.scores is None else answers.scores
        gap = 0.0
        for members in self._members:
            means = members.means(scores, None, self._plan.weights_of(self._rows))
            is_large = members.is_a_group & (members.sizes >= self._plan.setup.min_group_rows) & ~np.isnan(means)
            if is_large.any():
                gap += np.ptp(means[is_large])
        return gap


def drivers_of(study: Study) -> IndirectDrivers | GapDrivers:
    return IndirectDrivers(study) if choices(study.plan) else GapDrivers(study)


def names_of(plan: Plan, columns: Columns) -> list[str]:
    """A whole group of indicators goes by the group's name."""
    names = {position: plan.schema.names[position] for position in columns}
    for group in find_groups(plan.schema, plan.rows):
        if names.keys() >= set(group.columns.tolist()):
            names |= dict.fromkeys(group.columns.tolist(), group.name)
    return list(dict.fromkeys(names.values()))


def _inputs_behind(plan: Plan, positions: Iterable[int], dropped: Collection[int]) -> Columns:
    """Those of these columns that the model still reads, and the formulas of them, which would give them away."""
    still_read = {position for position in plan.inputs if plan.schema.is_read[position]}.difference(dropped)
    return tuple(position for position in plan.twins.with_followers(positions) if position in still_read)


def _some_rows(plan: Plan, most: int) -> Rows:
    return plan.rows[subsample(len(plan.rows), most, stream(plan.setup.seed, "rows for drivers"))]
