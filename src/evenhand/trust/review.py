"""Reviews a finished audit. A pass is earned only if none of these checks leaves a doubt."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from evenhand.config import GateSpec
from evenhand.domain.attribute import Attribute
from evenhand.domain.column import Column
from evenhand.doubts import Doubt
from evenhand.measure.checks import has_effect, is_constant
from evenhand.measure.evidence import FlipTable
from evenhand.measure.real_rows import planned_rows as rows_and_twins
from evenhand.numerics.arrays import Array
from evenhand.results.limits import limits_of
from evenhand.searching.table import FindingTable
from evenhand.study.plan import Plan
from evenhand.summary.audit import Confirmation
from evenhand.trust import confirmation, either_way, reach
from evenhand.trust.checker import CONTROL_ROWS, Checker
from evenhand.trust.confirmation import Disagreement
from evenhand.trust.either_way import Judged
from evenhand.trust.gaps import Gap, absent_groups, declared_gaps, find_gaps, lists_its_values
from evenhand.trust.other_groups import may_have_other_groups, other_groups
from evenhand.trust.probes import most_rows
from evenhand.trust.scale import doubts_on_scale
from evenhand.trust.wider import WiderTest

_MOST_WITHOUT_GROUP = 0.2  # of the rows, for a limit on impact to pass
INCOMPLETE = Doubt("incomplete", None, "the run did not finish")
CONSTANT = Doubt("constant-decision", None, "the model gives every real row the same decision")
_ALL_TOLERATED = Doubt("constant-decision", None, "no two real rows' outputs differ by more than the tolerance")
_UNCONFIRMED = Doubt("unconfirmed", None, "max_queries leaves no room for all of the checks that a pass needs")


@dataclass
class Review:
    """Made before the first query, so that its cost can be planned. `generates`: see `confirmation.confirm`."""

    plan: Plan
    limits: GateSpec
    probe_rows: int
    generates: bool
    resumes: bool
    doubts: list[Doubt] = field(default_factory=lambda: [INCOMPLETE])  # until `run` has finished
    confirmed: Confirmation | None = None

    def __post_init__(self) -> None:
        self._accepted: list[Doubt] = []
        self._gaps: list[Gap] = []
        for gap in find_gaps(self.plan):
            self._add(gap)

    def _add(self, gap: Gap) -> None:
        if gap.doubt.is_accepted(self.limits.accept):
            self._accepted.append(gap.doubt)
        else:
            self._gaps.append(gap)

    @property
    def declared(self) -> list[Doubt]:
        return list(declared_gaps(self.plan))

    @cached_property
    def planned_rows(self) -> int:
        """The most rows that `run` sends to the model."""
        wider = either_way.planned_rows(self.plan, self._gaps, is_gated=self.limits.has_limits)
        columns = [self.plan.schema.columns[position] for position in self.plan.twins.columns]
        probed = sum(reach.needs_probing(self.plan, column) for column in columns)
        if self.limits.has_limits and self._may_lack_groups:
            # Which groups the probes will find is not known yet. Those beyond this allowance stay doubts.
            wider += len(self._may_lack_groups) * most_rows(self.plan) + 2 * rows_and_twins(self.plan, compared=False)
        return self._rows_to_confirm + probed * most_rows(self.plan) + wider + 3 * CONTROL_ROWS

    @property
    def _may_lack_groups(self) -> list[Attribute]:
        plan = self.plan
        attributes = [each for each in plan.twins.attributes if reach.needs_probing(plan, each.column)]
        return [each for each in attributes if may_have_other_groups(plan, each) and not lists_its_values(plan, each)]

    @property
    def _rows_to_confirm(self) -> int:
        rows = confirmation.planned_rows(self.plan.dataset.count, self.probe_rows, generates=self.generates)
        return rows + (rows_and_twins(self.plan, compared=False) if self._distrusts_stored_shards else 0)

    @property
    def _distrusts_stored_shards(self) -> bool:
        """A function may have loaded other weights since, and another model may stand behind a URL."""
        return self.resumes and self.limits.has_limits and self.plan.setup.http.model_version is None

    def run(self, checker: Checker, judged: Judged, flips: FlipTable, findings: FindingTable | None) -> None:
        """Raises Disagreement if the model does not repeat its answers."""
        checker.keep_within(self.planned_rows)
        doubts = list(self.plan.doubts)
        if is_constant(judged.audit.rule, judged.audit.results):
            doubts.append(CONSTANT if self.plan.setup.tolerance is None else _ALL_TOLERATED)
        doubts += doubts_on_scale(judged)
        doubts += _doubts_on_groups(judged)
        # The confirmation comes last, so that it shows the model unchanged up to the end.
        with checker.reserving(self._rows_to_confirm):
            doubts += self._doubts_on_reach(checker, judged)
            if judged.passing:
                doubts += self._probe_for_groups(checker, judged)
            doubts += [gap.doubt for gap in either_way.gaps_that_matter(checker, judged, self._gaps)]
        if checker.affords(self._rows_to_confirm):
            self._confirm(checker, judged, flips, findings)
        elif judged.claims_a_pass and _UNCONFIRMED not in doubts:
            doubts.append(_UNCONFIRMED)
        self.doubts = doubts + self._accepted

    def _doubts_on_reach(self, checker: Checker, judged: Judged) -> Iterator[Doubt]:
        for number, attribute in enumerate(self.plan.twins.attributes):
            for column, codes in self._columns_without_effect(judged, number, attribute):
                doubt = reach.doubt_without_effect(checker, column, codes)
                if doubt is not None:
                    yield doubt

    def _columns_without_effect(self, judged: Judged, number: int, attribute: Attribute) -> list[tuple[Column, Array]]:
        """Those of an attribute's columns that need probing, each with the codes that the audit has tried in it."""
        listed = []
        if not _is_reached(judged, number, attribute):
            listed.append((attribute.column, reach.compared_codes(self.plan, attribute)))
        if not has_effect(judged.audit.results, number) and self.plan.specs[attribute.name].one_hot is None:
            for position in attribute.linked_columns:
                listed.append((self.plan.schema.columns[position], np.unique(self.plan.rows[:, position])))
        return [(column, codes) for column, codes in listed if reach.needs_probing(self.plan, column)]

    def _probe_for_groups(self, checker: Checker, judged: Judged) -> list[Doubt]:
        """Adds a gap for the groups that it finds. Where a column has no effect, `reach` has looked already."""
        for attribute in self._may_lack_groups:
            if not _is_reached(judged, self.plan.twins.names.index(attribute.name), attribute):
                continue
            if not checker.affords(most_rows(self.plan)):
                return [_UNCONFIRMED]
            if absent := other_groups(checker, attribute):
                self._add(absent_groups(attribute, absent))
        return []

    def _confirm(self, checker: Checker, judged: Judged, flips: FlipTable, findings: FindingTable | None) -> None:
        model = self.plan.model
        # A cache is there to spare the model. Only a pass is worth asking past answers that the cache has given.
        trusts_cache = model.reused > 0 and not judged.claims_a_pass
        with nullcontext() if trusts_cache else model.asking_live():
            if self._distrusts_stored_shards and judged.claims_a_pass:
                stored = judged.audit.results
                anew = WiderTest(checker, []).of_all_rows()
                changed = (anew.flipped != stored.flipped).any(axis=1) | (anew.decisions != stored.decisions)
                if changed.any():
                    where = f"{changed.sum():,} of {len(changed):,} real rows or their twins"
                    raise Disagreement(where, with_fast_path=checker.study.subject.fast)
            confirmed = confirmation.confirm(checker, judged.audit, flips, findings, generates=self.generates)
        self.confirmed = None if trusts_cache else confirmed


def _doubts_on_groups(judged: Judged) -> Iterator[Doubt]:
    is_said_already = any(doubt.code == "unmatched-ids" for doubt in judged.audit.plan.doubts)
    if is_said_already or "min_impact_ratio" not in judged.others_passing:
        return
    for name, entry in zip(judged.audit.plan.twins.names, judged.entries, strict=False):
        share = entry["impact"]["without_group"] / len(judged.hashes)
        if share > _MOST_WITHOUT_GROUP and limits_of([name], judged.limits).min_impact_ratio is not None:
            reason = f"{share:.0%} of the rows have no {name!r}, and may be treated unlike the rest"
            yield Doubt("without-group", name, reason)


def _is_reached(judged: Judged, number: int, attribute: Attribute) -> bool:
    """Whether the audit has shown an effect of the protected column itself, and not only of its links."""
    entry = judged.entries[number]
    if attribute.all_links:
        return entry.get("direct", entry["rows"])["flipped"] > 0
    flips_uniform_rows = "domain" in entry and entry["domain"]["flipped"] > 0
    return flips_uniform_rows or has_effect(judged.audit.results, number)
