"""Measures a model on the held-out rows, and chooses among repairs."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from evenhand.domain.attribute import build_attribute
from evenhand.domain.twins import Twins
from evenhand.measure.domain_rows import DomainRows
from evenhand.measure.flips import judge
from evenhand.measure.groups import groups_of, rates_by_group
from evenhand.measure.quality import quality
from evenhand.measure.rates import rate
from evenhand.numerics.arrays import Array
from evenhand.progress import silent
from evenhand.searching.search import fresh_findings
from evenhand.study.plan import Plan
from evenhand.study.study import Study
from evenhand.workers.executor import Executor

SEARCH_BUDGET = 10_000
_DOMAIN_ROWS = 20_000
_DOMAIN_TWINS = 1_000_000
_TWINS_PER_BLOCK = 500_000
_COLLAPSED = 0.1
_AS_GOOD = 0.01


def _definitions(plan: Plan) -> dict[str, Twins]:
    """Twins without any link, and with the discovered ones as well, where those differ from the declared."""

    def relinked(links_of: Any) -> Twins:
        specs = {name: spec.model_copy(update={"links": links_of(name, spec)}) for name, spec in plan.specs.items()}
        return Twins([build_attribute(plan.schema, name, spec) for name, spec in specs.items()])

    others = {}
    if any(spec.links and spec.one_hot is None for spec in plan.specs.values()):
        others["direct"] = relinked(lambda name, spec: spec.links if spec.one_hot is not None else {})
    if plan.suggested:
        owners = {linked: name for name, links in plan.suggested.items() for linked in links}
        others["linked"] = relinked(
            lambda name, spec: (
                spec.links | {linked: plan.suggested[name][linked] for linked in owners if owners[linked] == name}
            )
        )
    return others


def _flips(study: Study, twins: Twins) -> dict[str, Any]:
    rows = study.plan.rows
    size = max(1, _TWINS_PER_BLOCK // twins.size)
    return rate(
        sum(judge(study.subject, twins, rows[at : at + size]).flipped.sum() for at in range(0, len(rows), size)),
        len(rows),
    )


def assess(study: Study, truth: Array, before: Array | None) -> tuple[dict[str, Any], Array]:
    """The figures of the comparison table, and the decisions. `before` are the original's."""
    plan = study.plan
    rule = study.subject.rule
    settings = study.plan.settings
    decisions, scores = study.subject.ask(plan.rows)
    protected = plan.rows[:, plan.twins.protected]
    flips = _flips(study, plan.twins)
    figures = {"flips": flips, "direct": flips, "linked": flips}
    figures |= {name: _flips(study, twins) for name, twins in _definitions(plan).items()}
    # Another seed than the repair's own, so that neither the sample nor the search repeats what it was trained on.
    fresh = replace(study, plan=replace(plan, settings=settings.model_copy(update={"seed": settings.seed + 1})))
    domain = DomainRows()
    samples = (
        settings.samples
        if "samples" in settings.model_fields_set
        else min(_DOMAIN_ROWS, _DOMAIN_TWINS // plan.twins.size)
    )
    domain.measure(fresh, samples, Executor(fresh, alone=True), silent)
    found = fresh_findings(fresh, "frontier", SEARCH_BUDGET, silent, parameters={})
    return {
        **figures,
        "domain": None if domain.flipped is None else rate(domain.flipped[-1], domain.tested),
        "search": {"findings": len(found), "budget": SEARCH_BUDGET},
        **quality(decisions, np.full(len(truth), np.nan) if scores is None else scores, truth, rule.positive),
        "gaps": [
            {"protected": entry["protected"], **entry["gaps"]}
            for entry in rates_by_group(plan.twins, protected, decisions, truth, rule.positive)[: len(plan.twins.names)]
        ],
        **({} if before is None else {"changed": _changes(study, before, decisions)}),
    }, decisions


def _changes(study: Study, before: Array, after: Array) -> dict[str, Any]:
    changed = before != after
    positive = study.subject.rule.positive
    listed = []
    for attribute in study.plan.twins.attributes:
        groups, names = groups_of(attribute.column, study.plan.rows[:, attribute.position])
        counts = {
            "rows": True,
            "changed": changed,
            "gained": changed & (after == positive),
            "lost": changed & (before == positive),
        }
        listed += [
            {
                "protected": attribute.name,
                "group": name,
                **{key: int((marked & (groups == at)).sum()) for key, marked in counts.items()},
            }
            for at, name in enumerate(names)
        ]
    return {"rows": int(changed.sum()), "groups": listed}


def objection(loss: float, allowed: float, decisions: Array, reference: Array) -> str | None:
    """Why a repair is rejected. `loss` and `allowed` are in points of accuracy."""
    usual, now = (1 - np.unique(values, return_counts=True)[1].max() / len(values) for values in (reference, decisions))
    if now <= _COLLAPSED * usual:
        return f"It has collapsed: {1 - now:.1%} of the rows get the same decision."
    if loss > allowed + 1e-9:
        return f"It loses {loss:.1f} points of accuracy, and --max-accuracy-loss is {allowed:g}."
    return None


def recommend(repairs: list[dict[str, Any]], original_flips: int) -> str | None:
    """The most accurate of the accepted repairs that leave about the fewest flips."""
    better = [repair for repair in repairs if repair["accepted"] and repair["flips"]["flipped"] < original_flips]
    if not better:
        return None
    fewest = min(repair["flips"]["flipped"] for repair in better)
    enough = max(fewest, _AS_GOOD * original_flips)
    finalists = [repair for repair in better if repair["flips"]["flipped"] <= enough]
    # A few flips on real rows may be the tip of many elsewhere, so a repair with no findings at all comes first.
    return str(min(finalists, key=lambda repair: (repair["search"]["findings"] > 0, repair["accuracy_loss"]))["method"])
