"""Reviews a finished audit. A pass is earned only if none of these checks leaves a doubt."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field

from evenhand.config import GateSpec
from evenhand.doubts import Doubt
from evenhand.measure.checks import has_effect, is_constant
from evenhand.measure.evidence import FlipTable
from evenhand.measure.real_rows import planned_rows as rows_and_twins
from evenhand.searching.table import FindingTable
from evenhand.study.plan import Plan
from evenhand.summary import Confirmation
from evenhand.trust import confirmation, either_way, reach
from evenhand.trust.checker import CONTROL_ROWS, Checker
from evenhand.trust.confirmation import Disagreement
from evenhand.trust.either_way import Judged
from evenhand.trust.gaps import Gap, declared_gaps, find_gaps
from evenhand.trust.wider import WiderTest

_INCOMPLETE = Doubt("incomplete", None, "the run did not finish")
_CONSTANT = Doubt("constant-decision", None, "the model gives every real row the same decision")
_UNCONFIRMED = Doubt("unconfirmed", None, "max_queries leaves no room to have the model confirm its answers")


@dataclass
class Review:
    """Made before the first query, so that its cost can be planned. `generates`: see `confirmation.confirm`."""

    plan: Plan
    limits: GateSpec
    probe_rows: int
    generates: bool
    resumes: bool
    doubts: list[Doubt] = field(default_factory=lambda: [_INCOMPLETE])  # until `run` has finished
    confirmed: Confirmation | None = None

    def __post_init__(self) -> None:
        gaps = find_gaps(self.plan)
        self._accepted = [gap.doubt for gap in gaps if gap.doubt.is_accepted(self.limits.accept)]
        self._gaps: list[Gap] = [gap for gap in gaps if gap.doubt not in self._accepted]

    @property
    def declared(self) -> list[Doubt]:
        return list(declared_gaps(self.plan))

    @property
    def planned_rows(self) -> int:
        """The most rows that `run` sends to the model."""
        wider = either_way.planned_rows(self.plan, self._gaps, is_gated=self.limits.has_limits)
        return self._rows_to_confirm + reach.planned_rows(self.plan) + wider + CONTROL_ROWS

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
        checker.allow_resending(beyond=self.planned_rows)
        doubts = list(self.plan.doubts)
        if is_constant(judged.audit.results.decisions):
            doubts.append(_CONSTANT)
        # The confirmation comes last, so that it shows the model unchanged up to the end.
        with checker.reserving(self._rows_to_confirm):
            doubts += self._doubts_on_reach(checker, judged)
            doubts += [gap.doubt for gap in either_way.gaps_that_matter(checker, judged, self._gaps)]
        if checker.affords(self._rows_to_confirm):
            self._confirm(checker, judged, flips, findings)
        elif judged.passing:
            doubts.append(_UNCONFIRMED)
        self.doubts = doubts + self._accepted

    def _doubts_on_reach(self, checker: Checker, judged: Judged) -> Iterator[Doubt]:
        for number, attribute in enumerate(self.plan.twins.attributes):
            if not reach.needs_probing(self.plan, attribute):
                continue
            entry = judged.entries[number]
            if attribute.links:  # the effect may be that of the linked columns alone
                is_reached = entry.get("direct", entry["rows"])["flipped"] > 0
            else:
                flips_uniform_rows = "domain" in entry and entry["domain"]["flipped"] > 0
                is_reached = flips_uniform_rows or has_effect(judged.audit.results, number)
            doubt = None
            if not is_reached:
                doubt = reach.doubt_without_effect(checker, attribute)
            elif judged.passing:
                doubt = reach.doubt_despite_effect(checker, attribute)
            if doubt is not None:
                yield doubt

    def _confirm(self, checker: Checker, judged: Judged, flips: FlipTable, findings: FindingTable | None) -> None:
        model = self.plan.model
        # A cache is there to spare the model. Only a pass is worth asking past answers that the cache has given.
        trusts_cache = model.reused > 0 and not judged.passing
        with nullcontext() if trusts_cache else model.asking_live():
            if self._distrusts_stored_shards and judged.passing:
                changed = (WiderTest(checker, []).of_all_rows().flipped != judged.audit.results.flipped).any(axis=1)
                if changed.any():
                    where = f"{changed.sum():,} of {len(changed):,} real rows or their twins"
                    raise Disagreement(where, with_fast_path=checker.study.subject.fast)
            confirmed = confirmation.confirm(checker, judged.audit, flips, findings, generates=self.generates)
        self.confirmed = None if trusts_cache else confirmed
