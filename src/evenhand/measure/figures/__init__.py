"""The figures that stand beside an audit's flip rates, one file each. A new file here is found by itself.

A file defines one or both of these, and returns only its own keys:

    def measure(audit: Measured) -> AuditFigures
    def measure_entry(audit: Measured, entry: int) -> EntryFigures
"""

from __future__ import annotations

import importlib
import pkgutil
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType

import numpy as np

from evenhand.measure.flips import RowResults
from evenhand.measure.groups import Grouping, tested_groups
from evenhand.measure.harm import Standings
from evenhand.measure.members import Chances, Members, members_of_entries
from evenhand.measure.merits import Merits, Standpoints
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.weights import quantiles
from evenhand.study.decisions import DecisionRule
from evenhand.study.plan import Plan
from evenhand.study.study import Study
from evenhand.summary.figures import AuditFigures, EntryFigures


@dataclass(frozen=True)
class Measured:
    """What an audit has learnt about the real rows. An entry is an attribute's position, or one more for all."""

    study: Study
    results: RowResults
    truth: Array | None  # each row's right decision or -1, if there is a target that matches the model's labels
    # These two have an item for each attribute, or none where flips have no direction.
    standpoints: list[Standpoints]
    merits: list[Merits]

    @property
    def plan(self) -> Plan:
        return self.study.plan

    @property
    def rule(self) -> DecisionRule:
        return self.study.rule

    @cached_property
    def approved(self) -> Array:
        return self.rule.approves(self.results.decisions)

    @cached_property
    def tested_groups(self) -> list[Grouping]:
        """For each attribute, the group from which each row's twins start."""
        attributes = enumerate(self.plan.twins.attributes)
        return [tested_groups(self.plan, attribute, self.results.protected[:, at]) for at, attribute in attributes]

    @cached_property
    def groups(self) -> list[Grouping | Chances]:
        """For each attribute, all that is known of the rows' groups."""
        columns = iter([] if self.results.chances is None else self.results.chances.T)
        listed: list[Grouping | Chances] = []
        for name, tested in zip(self.plan.twins.names, self.tested_groups, strict=True):
            estimated = self.plan.probabilities.get(name)
            listed.append(tested if estimated is None else {group: next(columns) for group in estimated.groups})
        return listed

    @cached_property
    def members(self) -> list[Members]:
        """For each entry."""
        return members_of_entries(self.groups)

    @cached_property
    def beats_median(self) -> Array | None:
        """Which rows' scores are on the better side of the median. None without scores that can be compared."""
        scores = self.results.scores
        weights = self.results.weights
        if not self.rule.scored or np.isnan(scores).any() or (weights is not None and not weights.any()):
            return None
        merits = -scores if self.rule.prefers_low else scores
        if weights is not None:
            return np.asarray(merits > quantiles(merits, [0.5], weights)[0])
        # No score lies between the two in the middle, so the lower one sorts the rows as the median would.
        middle = (len(merits) - 1) // 2
        return np.asarray(merits > np.partition(merits, middle)[middle])

    def standings(self, entry: int, merits: Merits) -> Standings:
        return Standings.of(self.standpoints[entry].names, merits, self.results.weights)

    @property
    def sample_positions(self) -> Array:
        """Where the rows of `sample` are in the whole data."""
        positions = self.plan.dataset.positions
        return np.asarray(positions[positions < len(self.results.decisions)])

    def sample(self) -> tuple[Rows, RowResults]:
        """The encoded rows with their results: all of them, unless the file is too large to hold in memory."""
        positions = self.plan.dataset.positions
        if len(positions) == len(self.results.decisions) == self.plan.dataset.count:
            return self.plan.rows, self.results
        finished = positions < len(self.results.decisions)  # an interrupted audit has results for fewer rows
        return self.plan.rows[finished], self.results.take(positions[finished])


def audit_figures(audit: Measured) -> AuditFigures:
    figures: AuditFigures = {}
    for module in _figure_modules():
        if hasattr(module, "measure"):
            figures.update(module.measure(audit))
    return figures


def entry_figures(audit: Measured, entry: int) -> EntryFigures:
    figures: EntryFigures = {}
    for module in _figure_modules():
        if hasattr(module, "measure_entry"):
            figures.update(module.measure_entry(audit, entry))
    return figures


def _figure_modules() -> list[ModuleType]:
    names = sorted(found.name for found in pkgutil.iter_modules(__path__))
    modules = [importlib.import_module(f"{__name__}.{name}") for name in names]
    for module in modules:
        if not hasattr(module, "measure") and not hasattr(module, "measure_entry"):
            raise TypeError(f"{module.__name__} must define measure or measure_entry.")
    return modules
