"""Impact ratios: each group's approval over that of a reference group."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from evenhand.domain.attribute import Attribute
from evenhand.errors import ConfigError, did_you_mean
from evenhand.measure.groups import MISSING, Grouping
from evenhand.measure.members import Chances, Members, known_groups
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.ratios import Counted, Estimates, Fitted, lowest_ratio_interval, ratio_intervals
from evenhand.study.plan import Plan
from evenhand.summary.impact import GroupImpact, Impact, LowestRatio, OpenInterval, Ratio
from evenhand.values import locate


class Standing(NamedTuple):
    """What is known of some groups apart from their decisions. The arrays have the shape (groups,)."""

    names: list[str]
    sizes: Array
    is_a_group: Array
    is_named: Array | None  # which fit the references that the user has named, if there are any
    min_group_rows: int

    @classmethod
    def of(cls, members: Members, references: Sequence[str | None], min_group_rows: int) -> Standing:
        """`references` has each attribute's, or None."""
        named = {at: name for at, name in enumerate(references) if name is not None}
        is_named = np.array([all(part[at] == name for at, name in named.items()) for part in members.parts])
        return cls(members.names, members.sizes, members.is_a_group, is_named if named else None, min_group_rows)


def impact_on_rows(plan: Plan, attributes: Sequence[str], rows: Rows, approved: Array) -> Impact:
    """For one attribute or an intersection, with the plan's weights, probabilities and references.

    `rows` are real rows in the plan's schema, and `approved` says of each whether it gets a favourable decision.
    """
    chosen = [plan.twins.attributes[plan.twins.names.index(name)] for name in attributes]
    groups = [known_groups(plan, one, rows) for one in chosen]
    references = [
        named_reference(plan, one, its_groups, rows[:, one.position])
        for one, its_groups in zip(chosen, groups, strict=True)
    ]
    members = Members.of(groups)
    standing = Standing.of(members, references, plan.setup.min_group_rows)
    return impact_of(members, standing, approved, plan.weights_of(rows))


def impact_of(members: Members, standing: Standing, approved: Array, weights: Array | None) -> Impact:
    counted = members.shares(approved, weights)
    impact = compare(standing, counted, members.fitted_shares(approved, weights))
    mark_sources(impact, members, weights)
    if weights is not None or members.chances is not None:
        for group, rows in zip(impact["groups"], counted.rows.tolist(), strict=True):
            group["effective_rows"] = rows
    return impact


def mark_sources(impact: Impact, members: Members, weights: Array | None) -> None:
    if weights is not None:
        impact["weighted"] = True
    if members.chances is not None:
        impact["estimated"] = True


def compare(standing: Standing, counted: Counted, fitted: Fitted | None = None) -> Impact:
    """`counted` has each group's approval. Where the groups are estimated, `fitted` has the second estimate of it."""
    approvals = counted.shares
    sizes = np.round(standing.sizes).astype(int)
    is_measured = standing.is_a_group & (counted.rows > 0)
    decides = is_measured & (sizes >= standing.min_group_rows)
    candidates = standing.is_a_group if standing.is_named is None else standing.is_a_group & standing.is_named
    references = decides & candidates
    # A small reference decides nothing, but the ratios to it are still shown.
    reference = _highest(approvals, references if references.any() else candidates)

    columns = zip(standing.names, sizes.tolist(), decides.tolist(), approvals.tolist(), strict=True)
    groups = [
        GroupImpact(group=name, rows=size, decides=is_large, approval=number(approval), ratio=None, interval=None)
        for name, size, is_large, approval in columns
    ]
    impact: Impact = {
        "groups": groups,
        "reference": None if reference is None else standing.names[reference],
        "named_reference": standing.is_named is not None,
        "min_group_rows": standing.min_group_rows,
        "small_groups": int((standing.is_a_group & (sizes < standing.min_group_rows)).sum()),
        "without_group": round(float(standing.sizes[~standing.is_a_group].sum())),
        "lowest": None,
    }
    if reference is not None and approvals[reference] > 0:
        _add_ratios(groups, counted, fitted, reference)
    if fitted is not None:
        _add_linear(groups, fitted, reference)

    enough = f"{standing.min_group_rows:,} rows" + ("" if counted.rows.all() else " and some weight")
    if decides.sum() < 2:
        impact["unsettled"] = f"fewer than two groups have {enough}"
    elif reference is None or not references.any():
        impact["unsettled"] = f"the reference group does not have {enough}"
    elif not approvals[reference]:
        impact["unsettled"] = "nobody in the reference group is approved"
    else:
        impact["lowest"] = lowest = _lowest(standing.names, counted, fitted, decides, references)
        if approvals[decides].max() > approvals[reference]:
            lowest["against_highest"] = float(approvals[decides].min() / approvals[decides].max())
    return impact


def number(value: float) -> float | None:
    """As JSON holds it."""
    return value if math.isfinite(value) else None


def _highest(shares: Array, among: Array) -> int | None:
    among = among & ~np.isnan(shares)
    return int(np.where(among, shares, -1).argmax()) if among.any() else None


def _add_ratios(groups: list[GroupImpact], counted: Counted, fitted: Fitted | None, reference: int) -> None:
    ratios = counted.shares / counted.shares[reference]
    lows, highs = ratio_intervals(counted, reference)
    if fitted is not None:
        fitted_lows, fitted_highs = ratio_intervals(fitted, reference)
        lows = np.minimum(lows, fitted_lows)
        highs = np.maximum(highs, fitted_highs)
    for group, ratio, low, high in zip(groups, ratios.tolist(), lows.tolist(), highs.tolist(), strict=True):
        if group["approval"] is not None:
            group["ratio"] = ratio
            group["interval"] = [low, number(high)]


def _add_linear(groups: list[GroupImpact], fitted: Fitted, reference: int | None) -> None:
    approvals = np.where(np.isfinite(fitted.errors), fitted.shares, np.nan).tolist()
    divisor = math.nan if reference is None else approvals[reference]
    for group, approval in zip(groups, approvals, strict=True):
        group["linear_approval"] = number(approval)
        group["linear_ratio"] = number(approval / divisor) if divisor else None


def _lowest(
    names: list[str], counted: Counted, fitted: Fitted | None, decides: Array, references: Array
) -> LowestRatio:
    group, ratio = _lowest_ratio(counted, decides, references)
    low, high = lowest_ratio_interval(counted, decides, references)
    if fitted is None:
        return {"group": names[group], "ratio": ratio, "interval": _interval(low, high)}
    _, linear_ratio = _lowest_ratio(fitted, decides, references)
    linear_low, linear_high = lowest_ratio_interval(fitted, decides, references)
    is_determined = np.isfinite(fitted.errors[decides]).all()
    linear = Ratio(ratio=number(linear_ratio) if is_determined else None, interval=_interval(linear_low, linear_high))
    spanning_both = _interval(min(low, linear_low), max(high, linear_high))
    return {"group": names[group], "ratio": ratio, "interval": spanning_both, "linear": linear}


def _lowest_ratio(estimates: Estimates, decides: Array, references: Array) -> tuple[int, float]:
    """The group other than the reference that has the lowest share, and its ratio."""
    reference = int(np.where(references, estimates.shares, -1).argmax())
    others = np.where(decides, estimates.shares, np.inf)
    others[reference] = np.inf
    group = int(others.argmin())
    divisor = float(estimates.shares[reference])
    return group, float(others[group]) / divisor if divisor else math.nan


def _interval(low: float, high: float) -> OpenInterval:
    return [low, number(high)]


def check_references(plan: Plan) -> None:
    """Before the first query: each named reference must be a group."""
    for attribute in plan.twins.attributes:
        if _given_reference(plan, attribute) is not None:
            codes = plan.rows[:, attribute.position]
            groups = known_groups(plan, attribute, plan.rows)
            name = named_reference(plan, attribute, groups, codes)
            is_whole = len(plan.rows) == plan.dataset.count
            if is_whole and isinstance(groups, Grouping) and name not in groups.names:
                raise _no_such_group(plan, attribute, groups.names)


def named_reference(plan: Plan, attribute: Attribute, groups: Grouping | Chances, codes: Array) -> str | None:
    """The name of the group that the options make the reference. `codes` are the rows' values of the attribute.

    Where a number is cut into bands, any row's value stands for its band.
    """
    given = _given_reference(plan, attribute)
    if given is None:
        return None
    names = list(groups) if isinstance(groups, Mapping) else groups.names
    if given == MISSING:
        raise ConfigError(f"groups.{attribute.name}.reference: the rows without a value are no group. Name another.")
    if (position := locate(given, names)) is not None:
        return names[position]
    if isinstance(groups, Mapping):
        raise _no_such_group(plan, attribute, names)
    code = attribute.column.code_of(given, f"groups.{attribute.name}.reference")
    holds_it = codes == code if attribute.column.dates is None else np.floor(codes) == code
    return names[groups.of_row[holds_it.argmax()]] if holds_it.any() else str(given)


def _given_reference(plan: Plan, attribute: Attribute) -> object:
    spec = plan.setup.groups.get(attribute.name)
    return None if spec is None else spec.reference


def _no_such_group(plan: Plan, attribute: Attribute, names: list[str]) -> ConfigError:
    given = _given_reference(plan, attribute)
    return ConfigError(
        f"groups.{attribute.name}.reference: no row is in the group {given!r}. {did_you_mean(str(given), names)}"
    )
