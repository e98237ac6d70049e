"""The figures that stand beside an audit's flip rates, one file each. A new file here is found by itself.

A file defines one or both of these, and returns only its own keys:

    def measure(audit: Measured) -> AuditFigures
    def measure_entry(audit: Measured, entry: int) -> EntryFigures
"""

from __future__ import annotations

import importlib
import pkgutil
from dataclasses import dataclass
from types import ModuleType

from evenhand.measure.flips import RowResults
from evenhand.numerics.arrays import Array, Rows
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

    @property
    def plan(self) -> Plan:
        return self.study.plan

    @property
    def rule(self) -> DecisionRule:
        return self.study.rule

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
