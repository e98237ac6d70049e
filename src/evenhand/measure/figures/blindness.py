"""Whether twins could flip at all. Where they cannot, a rate of zero says nothing about the model."""

from __future__ import annotations

from evenhand.measure.checks import has_effect, is_an_input
from evenhand.measure.figures import Measured
from evenhand.summary.figures import EntryFigures


def measure_entry(audit: Measured, entry: int) -> EntryFigures:
    attributes = audit.plan.twins.attributes
    if entry == len(attributes) or has_effect(audit.results, entry) or not audit.results.tested[:, entry].any():
        return {}
    return {"blind": "no-effect" if is_an_input(audit.plan, attributes[entry]) else "no-input"}
