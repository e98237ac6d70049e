"""Each group's approval beside the reference group's, and its share of the scores that beat the median."""

from __future__ import annotations

import numpy as np

from evenhand.measure.approving import approval_is_a_guess, assumed_approval
from evenhand.measure.figures import Measured
from evenhand.measure.impact import Standing, compare, impact_of, mark_sources, named_reference, number
from evenhand.measure.members import Members
from evenhand.numerics.arrays import Array
from evenhand.numerics.ratios import Counted
from evenhand.study.ranking import top_rank
from evenhand.study.score_rules import BandRule
from evenhand.summary.figures import EntryFigures
from evenhand.summary.impact import Impact, Ratio

_NO_APPROVAL = "no decision counts as approval. Name the favourable ones"


def measure_entry(audit: Measured, entry: int) -> EntryFigures:
    rule = audit.rule
    weights = audit.results.weights
    members = audit.members[entry]
    standing = Standing.of(members, _references(audit, entry), audit.plan.setup.min_group_rows)
    if rule.approved:
        impact = impact_of(members, standing, audit.approved, weights)
    else:
        impact = compare(standing, Counted(np.full(len(members.names), np.nan), members.sizes))
        impact["unsettled"] = _NO_APPROVAL
        mark_sources(impact, members, weights)
    if (assumed := assumed_approval(rule)) is not None:
        impact["assumed"] = assumed
    if approval_is_a_guess(rule):
        wanted = audit.results.decisions == 0 if isinstance(rule, BandRule) else ~audit.approved
        impact["other_way"] = _lowest(impact_of(members, standing, wanted, weights))
    if (chances := _chances_by_lot(audit)) is not None:
        rows = members.shares(audit.approved, weights).rows
        impact["by_lot"] = _lowest(compare(standing, Counted(members.means(chances, None, weights), rows)))
    _add_scores(impact, audit, members)
    return {"impact": impact}


def _references(audit: Measured, entry: int) -> list[str | None]:
    attributes = audit.plan.twins.attributes
    numbers = [entry] if entry < len(attributes) else range(len(attributes))
    protected = audit.results.protected
    return [named_reference(audit.plan, attributes[at], audit.groups[at], protected[:, at]) for at in numbers]


def _lowest(impact: Impact) -> Ratio:
    lowest = impact["lowest"]
    if lowest is None:
        return {"ratio": None, "interval": [0.0, None]}
    return {"ratio": lowest["ratio"], "interval": lowest["interval"]}


def _chances_by_lot(audit: Measured) -> Array | None:
    """Each row's chance of a place, if those that tie at the cut-off of `top` draw lots. None if they all have one."""
    rule = audit.rule
    if rule.top is None or rule.threshold is None:
        return None
    places = top_rank(rule.top, len(audit.approved))
    if np.count_nonzero(audit.approved) <= places:
        return None
    sign = -1 if rule.prefers_low else 1
    best_tie = np.float32(sign * rule.threshold + rule.noise)  # in the precision of the stored scores
    is_sure = sign * audit.results.scores > best_tie
    is_tied = audit.approved & ~is_sure
    places_left = max(0, places - int(is_sure.sum()))
    return np.where(is_tied, places_left / max(1, int(is_tied.sum())), is_sure)


def _add_scores(impact: Impact, audit: Measured, members: Members) -> None:
    if audit.beats_median is None:
        return
    impact["median_side"] = "below" if audit.rule.prefers_low else "above"
    shares = members.means(audit.beats_median, None, audit.results.weights)
    for group, share in zip(impact["groups"], shares.tolist(), strict=True):
        group["beats_median"] = number(share)
