"""An audit's flip rates, as the entries of `attributes` in its result."""

from __future__ import annotations

from typing import cast

from evenhand.measure.domain_rows import DomainRows
from evenhand.measure.figures import Measured, entry_figures
from evenhand.measure.flips import entries
from evenhand.measure.harm import reversal
from evenhand.measure.rates import rate_among, rate_of
from evenhand.measure.real_rows import RealRows
from evenhand.study.plan import Plan
from evenhand.summary.audit import Entry
from evenhand.summary.rates import LinkedRate


def attribute_entries(audit: Measured, real: RealRows, domain: DomainRows) -> list[Entry]:
    results = audit.results
    listed = []
    for number, names in enumerate(entries(audit.plan.twins)):
        rows = rate_among(results.flipped[:, number], results.tested[:, number], results.weights)
        entry: Entry = {"protected": names, "rows": rows}
        if (uniform := domain.rate(number)) is not None:
            entry["domain"] = uniform
        if len(names) == 1:
            _add_link_rates(entry, audit.plan, real)
            _add_reversal(entry, audit, real)
        entry.update(entry_figures(audit, number))  # type: ignore[typeddict-item]  # Entry extends their type
        listed.append(entry)
    return listed


def _add_link_rates(entry: Entry, plan: Plan, real: RealRows) -> None:
    """Where an attribute has links, the rates without any and with all. One of them may be the entry's own."""
    (name,) = entry["protected"]
    direct = real.comparisons.get((name, "direct"))
    linked = real.comparisons.get((name, "linked"))
    if direct is None and linked is None:
        return
    entry["direct"] = entry["rows"].copy() if direct is None else rate_of(direct)
    linked_rate = entry["rows"] if linked is None else rate_of(linked)
    entry["linked"] = cast(LinkedRate, {**linked_rate, "columns": plan.linked_names(name)})


def _add_reversal(entry: Entry, audit: Measured, real: RealRows) -> None:
    compared = real.compared_merits()
    if "linked" not in entry or not compared:
        return
    (name,) = entry["protected"]
    number = audit.plan.twins.names.index(name)
    direct = audit.standings(number, compared.get((name, "direct"), audit.merits[number]))
    linked = audit.standings(number, compared.get((name, "linked"), audit.merits[number]))
    if (found := reversal(direct, linked)) is not None:
        entry["reversal"] = found
