"""Why rows flip: the columns that carry a linked twin's change, and those with which the attribute interacts."""

from __future__ import annotations

from contextlib import suppress

from evenhand.domain.twins import Twins
from evenhand.errors import ModelError
from evenhand.measure.drivers import interactions, linked, pairs
from evenhand.measure.drivers.pairs import CountedSubject
from evenhand.measure.figures import Measured
from evenhand.study.plan import OtherDefinition, Plan
from evenhand.summary.audit import Entry
from evenhand.summary.drivers import Interactions
from evenhand.summary.rates import Driver


class Drivers:
    """Explains each attribute that has enough flips."""

    def __init__(self, plan: Plan) -> None:
        self.planned_rows = _planned_rows(plan)  # the most that `measure` sends to the model
        self.queries = 0
        self._of_links: dict[str, list[Driver]] = {}
        self._of_direct_flips: dict[str, Interactions] = {}

    def measure(self, audit: Measured, allowance: int | None) -> None:
        """Does nothing if it could need more queries than the allowance."""
        if allowance is not None and self.planned_rows * audit.study.subject.cost > allowance:
            return
        subject = CountedSubject(audit.study.subject)
        try:
            for entry in range(len(audit.plan.twins.names)):
                # These rows mix two people's values. A model that refuses them costs the explanation, not the audit.
                with suppress(ModelError):
                    self._explain_direct_flips(audit, subject, entry)
                with suppress(ModelError):
                    self._explain_linked_flips(audit, subject, entry)
        finally:
            self.queries = subject.queries

    def add_to(self, entries: list[Entry]) -> None:
        for entry in entries:
            name, *others = entry["protected"]
            if name in self._of_direct_flips and not others:
                entry["interactions"] = self._of_direct_flips[name]
            if name in self._of_links and "linked" in entry:
                entry["linked"]["drivers"] = self._of_links[name]

    def _explain_direct_flips(self, audit: Measured, subject: CountedSubject, entry: int) -> None:
        plan = audit.plan
        twins = _twins_of(plan, entry, "direct")
        if not any(plan.schema.is_read[twins.columns]) or not interactions.planned_rows(plan, twins):
            return
        flips = pairs.flipping_pairs(audit, subject, twins, _entry_if_audited(plan, entry, "direct"))
        if (found := interactions.interactions(plan, subject, twins, flips)) is not None:
            self._of_direct_flips[plan.twins.names[entry]] = found

    def _explain_linked_flips(self, audit: Measured, subject: CountedSubject, entry: int) -> None:
        plan = audit.plan
        name = plan.twins.names[entry]
        if not plan.linked_names(name):
            return
        twins = _twins_of(plan, entry, "linked")
        flips = pairs.flipping_pairs(audit, subject, twins, _entry_if_audited(plan, entry, "linked"))
        if found := linked.drivers(plan, subject, twins, flips):
            self._of_links[name] = found


def _planned_rows(plan: Plan) -> int:
    total = 0
    for entry, name in enumerate(plan.twins.names):
        direct = _twins_of(plan, entry, "direct")
        if any(plan.schema.is_read[direct.columns]):
            total += pairs.planned_rows(plan, direct) + interactions.planned_rows(plan, direct)
        if plan.linked_names(name):
            fully_linked = _twins_of(plan, entry, "linked")
            total += pairs.planned_rows(plan, fully_linked) + linked.planned_rows(plan, name)
    return total


def _twins_of(plan: Plan, entry: int, kind: OtherDefinition) -> Twins:
    attribute = plan.twins.attributes[entry]
    return plan.comparisons.get((attribute.name, kind)) or Twins([attribute])


def _entry_if_audited(plan: Plan, entry: int, kind: OtherDefinition) -> int | None:
    """The audit's own twins are direct unless links are declared, and fully linked unless more are suggested."""
    return None if (plan.twins.names[entry], kind) in plan.comparisons else entry
