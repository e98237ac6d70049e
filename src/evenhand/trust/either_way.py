"""Which gaps in the twins matter. Under a passing gate, none does if the limits hold with wider twins too."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evenhand.config import GateSpec
from evenhand.errors import ConfigError, ModelError
from evenhand.measure.figures import Measured
from evenhand.measure.rates import effective_counts, rate_among
from evenhand.measure.real_rows import planned_rows as rows_and_twins
from evenhand.numerics.arrays import Array
from evenhand.numerics.intervals import wilson
from evenhand.numerics.randomness import spread
from evenhand.numerics.weights import among
from evenhand.results.baseline import Baseline, row_table
from evenhand.results.gate import flip_verdict, gate
from evenhand.results.limits import limits_of
from evenhand.study.plan import Plan
from evenhand.summary.audit import FLIP_LIMITS, Entry
from evenhand.summary.basics import LimitKind
from evenhand.trust.checker import CONTROL_ROWS, Checker
from evenhand.trust.gaps import Gap
from evenhand.trust.wider import Flags, WiderTest, widened

_SAMPLE_QUERIES = 2000
_SAMPLE_SHARE = 0.01  # of the queries for all real rows, where that is more
_FEWEST_SAMPLE_ROWS = 20
_BLAMED_ROWS = 20
_Z999 = 3.29  # a sample may settle a limit early, so it must be surer than the gate itself


@dataclass(frozen=True)
class Judged:
    """An audit's figures, and the limits that they are held to."""

    audit: Measured
    entries: list[Entry]
    limits: GateSpec
    baseline: Baseline | None
    hashes: Array  # of the real rows

    @property
    def passing(self) -> bool:
        """Whether there are limits on flips, and the figures keep them. Only those can be tried with wider twins."""
        return self.kept_by(self.entries)

    @cached_property
    def others_passing(self) -> set[LimitKind]:
        """The kinds of limit on other figures of which some check passes, unless a doubt arises."""
        verdict = gate(self.limits, self.entries, doubts=[])
        checks = [] if verdict is None else verdict["checks"]
        return {check["check"] for check in checks if check["verdict"] == "passed"}.difference(FLIP_LIMITS)

    @property
    def claims_a_pass(self) -> bool:
        return self.passing or bool(self.others_passing)

    def kept_by(self, entries: list[Entry]) -> bool:
        return flip_verdict(self.limits, entries) == "passed"

    def entries_for(self, flags: Flags, weights: Array | None) -> list[Entry]:
        names = [entry["protected"] for entry in self.entries]
        columns = zip(names, flags.flipped.T, flags.tested.T, strict=True)
        return [Entry(protected=name, rows=rate_among(flipped, tested, weights)) for name, flipped, tested in columns]

    def kept_by_all_rows(self, flags: Flags) -> bool:
        weights = self.audit.results.weights
        entries = self.entries_for(flags, weights)
        if self.baseline is not None:
            table = row_table(self.hashes, flags.flipped, [entry["protected"] for entry in entries], weights)
            entries, _ = self.baseline.compare(entries, table)
        return self.kept_by(entries)


def planned_rows(plan: Plan, gaps: list[Gap], *, is_gated: bool) -> int:
    """The most rows that `gaps_that_matter` sends to the model."""
    gaps = [gap for gap in gaps if is_gated or not gap.marginal]
    if not gaps or (not is_gated and _are_the_suggested_links(plan, gaps)):
        return 0
    try:
        wider = widened(plan, gaps)
    except ConfigError:
        return 0
    few_rows = len(gaps) * (_family_size(wider) * (_BLAMED_ROWS + 2) + 2 * CONTROL_ROWS)
    sample = _sample_size(wider) * _family_size(wider)
    return few_rows + sample + (rows_and_twins(wider, compared=False) if is_gated else 0)


def gaps_that_matter(checker: Checker, judged: Judged, gaps: list[Gap]) -> list[Gap]:
    """Wider twins say nothing of the indirect rate, so a limit on that excuses no gap that adds flips."""
    mattering = _gaps_that_matter(checker, judged, gaps, passing=judged.passing)
    if judged.passing and "max_indirect_rate" in judged.others_passing:
        excused = [gap for gap in gaps if not any(gap is other for other in mattering)]
        mattering += _gaps_that_matter(checker, judged, excused, passing=False)
    return mattering


def _gaps_that_matter(checker: Checker, judged: Judged, gaps: list[Gap], *, passing: bool) -> list[Gap]:
    """Unless the limits on flips are kept, a gap matters if closing it makes more rows flip."""
    plan = checker.study.plan
    gaps = [gap for gap in gaps if not gap.marginal or (passing and _model_takes(checker, gap))]
    if not gaps:
        return []
    if not passing and _are_the_suggested_links(plan, gaps):
        return [gap for gap in gaps if _links_add_flips(judged.entries, gap)]
    if passing and _rise_holds_either_way(judged, gaps):
        judged = replace(judged, baseline=None)
        without_rise = [Entry(protected=entry["protected"], rows=entry["rows"]) for entry in judged.entries]
        if flip_verdict(judged.limits, without_rise) is None:
            return []
    if passing and judged.baseline is None and len(judged.entries) == 1 and _are_the_suggested_links(plan, gaps):
        (entry,) = judged.entries
        return [] if judged.kept_by([Entry(protected=entry["protected"], rows=entry["linked"])]) else gaps
    try:
        return _by_wider_twins(checker, judged, gaps, passing=passing)
    except ConfigError:  # the wider twins would be too many, or contradict each other
        return gaps
    except ModelError:
        checker.require_working()
        return gaps


def _are_the_suggested_links(plan: Plan, gaps: list[Gap]) -> bool:
    """Then the audit has measured the wider twins already, as each attribute's `linked` rate."""
    suggested = {(attribute, name) for attribute, links in plan.suggested.items() for name in links}
    are_links = all(gap.doubt.code == "undeclared-link" for gap in gaps)
    return are_links and {(gap.attribute, gap.doubt.column) for gap in gaps} == suggested


def _links_add_flips(entries: list[Entry], gap: Gap) -> bool:
    (entry,) = [entry for entry in entries if entry["protected"] == [gap.attribute]]
    return entry["linked"]["flipped"] > entry["rows"]["flipped"]


def _rise_holds_either_way(judged: Judged, gaps: list[Gap]) -> bool:
    """A baseline had the same marginal gaps, and it has its own `linked` rates to compare with."""
    if judged.baseline is None:
        return False
    gaps = [gap for gap in gaps if not gap.marginal]
    if gaps and not _are_the_suggested_links(judged.audit.plan, gaps):
        return False
    linked = [entry for entry in judged.entries if entry["protected"] in ([gap.attribute] for gap in gaps)]
    rises = [judged.baseline.with_linked_change(entry) for entry in linked]
    return all(rise is not None and judged.kept_by([rise]) for rise in rises)


def _model_takes(checker: Checker, gap: Gap) -> bool:
    """A value that the model refuses, such as an age below 18, is not one that the twins are missing."""
    try:
        test = WiderTest(checker, [gap])
    except ConfigError:
        return True
    held = test.plan.rows[:, test.plan.schema.names.index(gap.attribute)]
    if not checker.affords(2 * _family_size(test.plan)):
        return True
    with checker.expecting_refusal():
        test.of_sample(np.array([np.nanargmin(held), np.nanargmax(held)]))
        return True
    return False


def _family_size(plan: Plan) -> int:
    """The most rows that one real row and its twins can be. Its own value may not be among the compared ones."""
    sizes = []
    for attribute in plan.twins.attributes:
        all_are_compared = attribute.window or np.isin(plan.rows[:, attribute.position], attribute.values).all()
        sizes.append(len(attribute.values) + (not all_are_compared))
    return int(np.prod(sizes))


def _sample_size(plan: Plan) -> int:
    affordable = max(_SAMPLE_QUERIES // _family_size(plan), int(_SAMPLE_SHARE * plan.dataset.count))
    return min(len(plan.rows), max(affordable, _FEWEST_SAMPLE_ROWS))


def _by_wider_twins(checker: Checker, judged: Judged, gaps: list[Gap], *, passing: bool) -> list[Gap]:
    test = WiderTest(checker, gaps)
    plan = test.plan
    if not checker.affords(_sample_size(plan) * _family_size(plan)):
        return gaps
    _, narrow = judged.audit.sample()
    positions = spread(len(plan.rows), _sample_size(plan), checker.random("wider twins"))
    sample = test.of_sample(positions)
    gained = positions[(sample.flipped & ~narrow.flipped[positions]).any(axis=1)]
    if not passing:
        return _to_blame(checker, gaps, gained, narrow.flipped) if len(gained) else []

    in_sample = judged.entries_for(sample, among(narrow.weights, positions))
    if len(positions) == plan.dataset.count:
        holds = judged.kept_by_all_rows(sample)
    elif judged.baseline is None and _sample_keeps_limits(judged, in_sample):
        holds = True
    elif _sample_breaks_limits(judged, in_sample) or not checker.affords(rows_and_twins(plan, compared=False)):
        holds = False
    else:
        whole = test.of_all_rows()
        holds = judged.kept_by_all_rows(whole)
        gained = np.flatnonzero((whole.flipped[plan.dataset.positions] & ~narrow.flipped).any(axis=1))
    return [] if holds else _to_blame(checker, gaps, gained, narrow.flipped)


def _sample_keeps_limits(judged: Judged, in_sample: list[Entry]) -> bool:
    for entry in in_sample:
        limits = limits_of(entry["protected"], judged.limits)
        _, highest_rate = wilson(*effective_counts(entry["rows"]), _Z999)
        _, highest_share = wilson(entry["rows"]["flipped"], entry["rows"]["tested"], _Z999)  # without weights
        if limits.max_rate is not None and highest_rate > limits.max_rate:
            return False
        if limits.max_flips is not None and highest_share * judged.audit.plan.dataset.count > limits.max_flips:
            return False
    return True


def _sample_breaks_limits(judged: Judged, in_sample: list[Entry]) -> bool:
    for entry in in_sample:
        limits = limits_of(entry["protected"], judged.limits)
        lowest_rate, _ = wilson(*effective_counts(entry["rows"]), _Z999)
        if limits.max_rate is not None and lowest_rate > limits.max_rate:
            return True
        if limits.max_flips is not None and entry["rows"]["flipped"] > limits.max_flips:
            return True
    return False


def _to_blame(checker: Checker, gaps: list[Gap], gained: Array, flipped_before: Array) -> list[Gap]:
    """The gaps that by themselves flip some of the rows that were `gained`. If none does, they act together."""
    if len(gaps) == 1 or not len(gained):
        return gaps
    rows = gained[spread(len(gained), _BLAMED_ROWS, checker.random("blame"))]
    blamed = []
    for gap in gaps:
        test = WiderTest(checker, [gap])
        if not checker.affords(len(rows) * _family_size(test.plan)):
            return gaps
        if (test.of_sample(rows).flipped & ~flipped_before[rows]).any():
            blamed.append(gap)
    return blamed or gaps
