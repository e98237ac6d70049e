"""Doubts about the scale on which a decision was tested: a tolerance of a logarithm, and ties under `top`."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from evenhand.doubts import Doubt
from evenhand.measure.figures import Measured
from evenhand.numerics.arrays import Array
from evenhand.study.ranking import top_rank
from evenhand.study.score_rules import ToleranceRule
from evenhand.study.targets import LOGARITHMS_REMEDY, are_logarithms, true_values
from evenhand.trust.either_way import Judged
from evenhand.trust.wider import Flags

_NOTABLE_SHARE = 0.1  # of the flips. Without a gate to pass, fewer rows than this do not change the picture.


def doubts_on_scale(judged: Judged) -> Iterator[Doubt]:
    yield from _logarithms(judged.audit)
    yield from _ties(judged)


def _logarithms(audit: Measured) -> Iterator[Doubt]:
    """5% of the logarithm of a price of 10,000 lets the price itself rise by more than half."""
    rule = audit.rule
    if not isinstance(rule, ToleranceRule) or not rule.is_relative or rule.kind != "values":
        return
    truth = true_values(audit.study)
    _, results = audit.sample()
    if truth is not None and are_logarithms(results.scores, truth):
        reason = (
            f"the outputs look like logarithms of {audit.plan.target!r}, and {rule.tolerance} of a logarithm is not "
            f"{rule.tolerance} of the amount. {LOGARITHMS_REMEDY}"
        )
        yield Doubt("log-output", None, reason)


def _ties(judged: Judged) -> Iterator[Doubt]:
    """Where more rows tie than there are places, a tie is a chance of a place, and a better score a sure one."""
    rule = judged.audit.rule
    results = judged.audit.results
    if rule.top is None:
        return
    selected = np.count_nonzero(rule.approves(results.decisions))
    places = top_rank(rule.top, len(results.decisions))
    if selected <= places:
        return
    hidden = _tied_or_better(judged.audit) & ~results.flipped
    count = np.count_nonzero(hidden[:, -1])  # the last entry is for all attributes together
    if not count:
        return
    if judged.passing:
        matters = not judged.kept_by_all_rows(Flags(results.flipped | hidden, results.tested, results.decisions))
    else:
        matters = bool(count > _NOTABLE_SHARE * np.count_nonzero(results.flipped[:, -1]))
    if matters:
        reason = (
            f"ties at the cut-off select {selected:,} rows for {places:,} places, and for {count:,} of them a "
            "protected value decides between a tie and a sure place, which is not counted as a flip. Test a score "
            "that includes your tie-break, or give the cut-off as threshold"
        )
        yield Doubt("ties", None, reason)


def _tied_or_better(audit: Measured) -> Array:
    """Rows by entries: whether, of a row and its twins, one ties with the cut-off and another beats it."""
    rule = audit.rule
    results = audit.results
    assert rule.threshold is not None
    if rule.prefers_low:
        worst, best, cut_off = -results.highest, -results.lowest, -rule.threshold
    else:
        worst, best, cut_off = results.lowest, results.highest, rule.threshold
    best_tie = np.float32(cut_off + rule.noise)  # in the precision of the stored scores
    found: Array = (worst <= best_tie) & (best > best_tie)
    return found
