"""Approval by group in service: how the groups are to be compared, and the figures from the counts."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from evenhand.config.jobs import MonitorOptions
from evenhand.domain.attribute import Attribute
from evenhand.errors import ConfigError, listing
from evenhand.measure.approving import approval_is_a_guess, assumed_approval, require_approval
from evenhand.measure.impact import Standing, compare
from evenhand.monitor.families import NO_GROUPS, group_names
from evenhand.monitor.formats import AttributeImpact, Comparing
from evenhand.monitor.log.counts import CountKey, Totals
from evenhand.notices import Notice
from evenhand.numerics.ratios import Counted
from evenhand.study.plan import Plan
from evenhand.study.study import Study


def impact_limits(options: MonitorOptions, plan: Plan) -> dict[str, float]:
    """For each attribute that has one: the monitor's own minimum, or else the one that the gate holds it to."""
    gate = options.gate
    limits = {}
    for name in plan.twins.names:
        own = gate.limits[name].min_impact_ratio if name in gate.limits else None
        given = [limit for limit in (options.monitor.min_impact_ratio, own, gate.min_impact_ratio) if limit is not None]
        if given:
            limits[name] = given[0]
    return limits


def check_options(plan: Plan, limits: dict[str, float]) -> None:
    """Before the first query."""
    for name, groups in plan.setup.groups.items():
        if groups.probabilities:
            raise ConfigError(
                f"groups.{name}.probabilities: the monitor needs each request's own group. Drop this for the monitor "
                f"and send {name!r} with the rows, or audit a file of the logged requests."
            )
    if limits:
        require_approval(plan)
    _references(plan)


def check_approval(study: Study, limits: dict[str, float]) -> list[Notice]:
    """An alarm that watched no decision, or the wrong one, would be silent for good."""
    rule = study.rule
    if not limits:
        return []
    if not rule.approved:
        raise ConfigError(
            "min_impact_ratio needs to know which decisions count as approval. Name them with favourable; "
            f"so far the model has given {listing(rule.labels.values())}."
        )
    if not approval_is_a_guess(rule):
        return []
    message = f"No favourable decision is named, so for the impact alarm {assumed_approval(rule)} counts as approval."
    return [Notice("assumed", f"{message} If people want another, name it with favourable.")]


def comparing(plan: Plan) -> Comparing:
    return {"min_group_rows": plan.setup.min_group_rows, "references": _references(plan)}


def _references(plan: Plan) -> dict[str, str]:
    given = {name: spec.reference for name, spec in plan.setup.groups.items() if spec.reference is not None}
    return {one.name: _group_of(one, given[one.name]) for one in plan.twins.attributes if one.name in given}


def _group_of(attribute: Attribute, value: object) -> str:
    column = attribute.column
    option = f"groups.{attribute.name}.reference"
    (name,) = group_names(column, column, np.array([column.code_of(value, option)]))
    if name in NO_GROUPS:
        raise ConfigError(f"{option}: {value!r} lies outside the values that the monitor knows. Name one of those.")
    return str(name)


def impacts(totals: Totals, rules: Comparing | None) -> Iterator[AttributeImpact]:
    """One for each attribute with counted decisions. `rules` is None for a log from before these counts."""
    if rules is None:
        return
    decided = sorted(key for key in totals if key.name == "group_decided")
    for attribute, keys in groupby(decided, lambda key: key.attribute):
        names = [key.label for key in keys]
        sizes, approved = (
            np.array([totals[CountKey(counter, attribute, name)] for name in names])
            for counter in ("group_decided", "group_approved")
        )
        reference = rules["references"].get(attribute)
        is_named = None if reference is None else np.array([name == reference for name in names])
        is_a_group = np.array([name not in NO_GROUPS for name in names])
        standing = Standing(names, sizes, is_a_group, is_named, rules["min_group_rows"])
        yield {"attribute": attribute, **compare(standing, Counted(approved / sizes, sizes))}
