"""Branch and bound over the whole domain: split the boxes that hold the most doubt, for as long as there is time."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Iterator

from evenhand.cores.forest import Forest
from evenhand.models.base import Shape
from evenhand.numerics.arrays import Array
from evenhand.numerics.randomness import stream
from evenhand.progress import Progress
from evenhand.proofs.axes import free_columns
from evenhand.proofs.bounding import Bounder
from evenhand.proofs.families import families_of
from evenhand.proofs.forests.bounder import ForestBounder
from evenhand.proofs.networks.bounder import NetworkBounder
from evenhand.proofs.reading import Reading, read_model
from evenhand.proofs.real_rows import try_real_rows, within_domain
from evenhand.proofs.refining import Refined, Task, Workshop, refine
from evenhand.proofs.refusal import contradiction
from evenhand.proofs.scale import tolerated_changes
from evenhand.proofs.tallies import FlipTally, GapTally, Loan, Tally
from evenhand.proofs.tolerance import ToleranceBounder
from evenhand.proofs.witnesses import Witnesses
from evenhand.study.asking import guarded
from evenhand.study.features.stretches import ends_of
from evenhand.study.score_rules import ToleranceRule
from evenhand.study.study import Study
from evenhand.summary.proof import Milestone, ProofVerdict
from evenhand.workers.executor import Executor, Work
from evenhand.workers.interruptions import uninterrupted

PROOF = "Seconds of proof"  # in reports of progress

_SHORTEST_TASK = 0.01  # seconds
_LONGEST_TASK = 0.5
_TASK_SHARE = 0.1  # of the time so far. Early tasks are short, so that the boxes soon spread over the workers.
_WORK: Work[Task, Refined] = Work("proof", refine, restore=Refined._make)


class Prover:
    """Its figures are sound from the start, and `run` only tightens them."""

    def __init__(self, study: Study) -> None:
        self._rng = stream(study.plan.setup.seed, "proof")
        self.reading = read_model(study)
        self.bounder = _bounder_of(study, self.reading, study.space.sample(1, self._rng)[0])
        self.witnesses = Witnesses(study.subject, self.reading, self.bounder)
        self.witnesses.check_reading(GapTally.first_boxes(self.bounder.domain), self._rng)
        self.real_rows = try_real_rows(study, self.reading, self.witnesses)
        self.gap = GapTally(self.bounder, self.witnesses)
        self.flips = FlipTally(self.bounder, self.witnesses)
        self.seconds = 0.0
        self.milestones: list[Milestone] = []

    @property
    def workshop(self) -> Workshop:
        return Workshop(self.bounder)

    @property
    def verdict(self) -> ProofVerdict:
        if self.witnesses.flip is not None:
            return "exists"
        return "none" if self.flips.rules_out_flips else "unknown"

    @property
    def is_finished(self) -> bool:
        return not len(self.gap.pile) and not len(self.flips.pile)

    @property
    def gap_bound(self) -> float:
        widest = 1.0 if self.reading.scale.unit == "probability" else math.inf
        return min(self.gap.bound, max(widest, self.witnesses.largest_gap))

    def milestone(self) -> Milestone:
        lower, upper = self.flips.rate
        found = self.witnesses.largest_gap
        return Milestone(seconds=self.seconds, lower=lower, upper=upper, found=found, bound=self.gap_bound)

    def run(self, seconds: float, executor: Executor, progress: Progress) -> None:
        began_at = time.monotonic()
        loans: deque[tuple[Tally, Loan]] = deque()
        next_milestone = 1.0
        while not self.is_finished and time.monotonic() < began_at + seconds:
            for refined in executor.map(_WORK, self._tasks(began_at, seconds, loans)):
                tally, loan = loans.popleft()
                with uninterrupted():
                    tally.take_back(loan, refined)
                self.seconds = time.monotonic() - began_at
                progress(PROOF, min(self.seconds, seconds), seconds)
                if self.seconds >= next_milestone:
                    self.milestones.append(self.milestone())
                    next_milestone *= 2

    def check_figures(self) -> None:
        """What the model itself has shown must lie within what was proven."""
        contradicts_none = self.witnesses.flip is not None and self.flips.rules_out_flips
        if contradicts_none or self.witnesses.largest_gap > self.gap.bound:
            raise contradiction()

    def _tasks(self, began_at: float, seconds: float, loans: deque[tuple[Tally, Loan]]) -> Iterator[Task]:
        """Ends when the time is up, or when all open boxes are with the workers."""
        while (elapsed := time.monotonic() - began_at) < seconds:
            tallies = [tally for tally in (self.gap, self.flips) if tally.pile.available]
            if not tallies:
                return
            gap_is_ahead = self.gap.seconds > self.bounder.time_for_gap * (self.gap.seconds + self.flips.seconds)
            tally = tallies[-1] if gap_is_ahead else tallies[0]
            length = min(max(_TASK_SHARE * elapsed, _SHORTEST_TASK), _LONGEST_TASK, (seconds - elapsed) / 2 + 0.005)
            with uninterrupted():
                loan = tally.lend(length, shares=len(loans) + 1, seed=int(self._rng.integers(2**62)))
            loans.append((tally, loan))
            yield loan.task


def _bounder_of(study: Study, reading: Reading, template: Array) -> Bounder:
    plan = study.plan
    real_rows = plan.rows[within_domain(plan)]
    families = families_of(plan, template, real_rows, ends_suffice=_is_line_in_protected(study, reading, template))
    free = free_columns(study, reading, template, families.axis.columns)
    bounder: Bounder
    if isinstance(reading.core, Forest):
        bounder = ForestBounder(reading, reading.core, template, free, families)
    else:
        bounder = NetworkBounder(reading, reading.core, template, free, families)
    if isinstance(study.rule, ToleranceRule):
        return ToleranceBounder(bounder, tolerated_changes(study.rule, reading.scale), reading.scale.output_rounding)
    return bounder


def _is_line_in_protected(study: Study, reading: Reading, template: Array) -> bool:
    core = reading.core
    if isinstance(core, Forest) or any(layer.activation != "linear" for layer in core.layers):
        return False
    on_grids = [each.position for each in study.plan.twins.attributes if each.definition["compare"] == "grid"]
    ends = guarded(ends_of, study.plan.model, reading.transformers, template, on_grids)
    return all(own.bend.shape == Shape.LINE for own in ends.values())
