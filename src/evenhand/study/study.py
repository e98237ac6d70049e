"""A plan joined to its model, after a first few queries have shown that the answers can be trusted."""

from __future__ import annotations

import hashlib
import time
from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import NamedTuple

import numpy as np
import pandas as pd

from evenhand.domain.realism.scoring import MIN_ROWS, Realism
from evenhand.domain.space import Space
from evenhand.errors import ConfigError
from evenhand.models.base import Wrapper
from evenhand.models.loading import Loaded, LoadOptions, adapt
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import stream
from evenhand.study import answer_checks
from evenhand.study.asking import deciding_call
from evenhand.study.decisions import Answers, DecisionRule, as_list
from evenhand.study.fast_path import with_core
from evenhand.study.inputs import explaining_withheld
from evenhand.study.output_kinds import build_rule
from evenhand.study.plan import Plan
from evenhand.study.ranking import ranking_queries, with_top_cut_off
from evenhand.study.subject import Subject

PROBE_ROWS = 400


class Probe(NamedTuple):
    """The first rows that the model was asked about, and what it answered."""

    rows: Rows
    answers: Answers
    real: Array  # the positions of distinct real rows among them
    seconds_a_row: float  # that the model took; large batches are usually faster


@dataclass(frozen=True)
class Study:
    """All that a measurement or a search needs. Each worker gets it once."""

    plan: Plan
    subject: Subject
    space: Space
    probe: Probe
    queries: int  # spent so far: on the probe, and on settling how to read a file

    @property
    def fingerprint(self) -> str:
        """By this, a checkpoint can tell another model."""
        return _fingerprint(self.probe.answers)

    @property
    def rule(self) -> DecisionRule:
        return self.subject.rule

    @property
    def can_judge_realism(self) -> bool:
        return self.plan.has_data and len(self.plan.rows) >= MIN_ROWS

    @cached_property
    def realism(self) -> Realism:
        return Realism(self.plan.schema, self.plan.rows, self.plan.setup.jobs)

    def search_space(self, *, realistic: bool) -> Space:
        if realistic and not self.can_judge_realism:
            raise ConfigError(
                f"--realistic learns what is plausible from at least {MIN_ROWS} real rows. Pass more data."
            )
        return replace(self.space, constraint=self.plan.constraints, plausible=self.realism if realistic else None)

    def check_favourable(self) -> None:
        """Worth repeating after more queries, since a model that does not list its classes shows them one by one."""
        answer_checks.favourable_occurs(self.rule, self.plan.target_values)

    def for_frame(self, frame: pd.DataFrame) -> tuple[Subject, Rows]:
        """The subject and the encoded rows, for other rows than the plan's own."""
        schema = self.plan.schema.covering(frame)
        rows = schema.encode(frame)
        pairs = zip(schema.columns, self.plan.schema.columns, strict=True)
        if any(new.read and new is not old for new, old in pairs):
            return self.subject.rebound(schema, rows[:PROBE_ROWS]), rows
        return replace(self.subject, schema=schema), rows

    def with_model(self, model: object) -> Study:
        """The same test of another model that takes the same columns, such as a repaired one."""
        setup = self.plan.setup
        if isinstance(model, bytes) and self.rule.kind == "probabilities":
            setup = setup.changed(output=None)  # a repaired network's file gives probabilities, and says so
        adapter = adapt(model, LoadOptions.of(setup))
        # A network's file numbers its classes, where the original may have named them.
        if adapter.classes is None and self.rule.kind == "probabilities":
            bands = as_list(self.rule.favourable) if setup.bands else []
            setup = setup.changed(favourable=[*self.rule.by_class.favoured, *bands] or None, labels={})
            if self.rule.lower_is_better:  # the options may have said so only by naming the lowest band
                setup = setup.changed(lower_is_better=True)
        inputs = self.plan.inputs
        if isinstance(model, Wrapper) and adapter.inputs is not None:  # it may also take what a formula reads
            inputs = [self.plan.schema.positions[name] for name in adapter.inputs]
        return open_study(replace(self.plan, loaded=Loaded(adapter), setup=setup, inputs=inputs))

    def with_seed(self, seed: int) -> Study:
        return replace(self, plan=replace(self.plan, setup=self.plan.setup.changed(seed=seed)))

    # What workers need to know: see `workers.pools.Context`.

    @property
    def runs_on_threads(self) -> bool:
        return self.subject.fast

    @property
    def must_stay_here(self) -> bool:
        """A URL is asked from one process alone, so that its limits on rate and concurrency hold."""
        return self.plan.model.remote

    @property
    def own_module(self) -> ModuleType | None:
        return self.plan.model.own_module() if self.plan.loaded.source else None

    def limit_threads(self, threads: int) -> None:
        self.plan.model.limit_threads(threads)


def open_study(plan: Plan, probe_rows: int = PROBE_ROWS, *, wants_scores: bool = True, generates: bool = True) -> Study:
    """Asks the model about `probe_rows` rows, twice. With `generates`, some of them are uniform rows of the domain."""
    setup = plan.setup
    model = plan.model
    space = Space(plan.schema, plan.twins, groups=plan.groups)
    if setup.top is not None and not plan.has_data:
        raise ConfigError(
            "The cut-off of top is fixed from real rows. Give the data, or else the cut-off as threshold."
        )
    if setup.jobs is not None:
        model.limit_threads(setup.jobs)
    rng = stream(setup.seed, "probe")
    probe, real = _probe(plan, space, probe_rows, rng, generates=generates)

    # The first reply shows what kind of output the model gives.
    frame = plan.schema.decode(probe, plan.inputs)
    with explaining_withheld(plan.withheld):
        reply = deciding_call(model, setup.by_score, frame)
    rule = build_rule(plan, reply, len(probe))
    subject = Subject(model, rule, wants_scores, plan.schema, plan.inputs)
    answers = subject.ask_frame(frame, reply)

    # Another order and other batch mates expose a model that is random, or that ranks or scales within its batch.
    noise = 0.0
    began_at = time.monotonic()
    for half in np.array_split(rng.permutation(len(probe)), 2):
        if len(half):
            noise = max(noise, answer_checks.same_answers(answers.take(half), subject.ask_model(probe[half])))
    seconds_a_row = (time.monotonic() - began_at) / len(probe)
    # With fewer labels than these, the favourable one may only be too rare to have come up yet.
    if len(rule.labels) > 2 or len(rule.labels) == len(plan.target_values) == 2:
        answer_checks.favourable_occurs(rule, plan.target_values)

    model.trust_cache()
    if setup.top is not None:
        subject = replace(subject, rule=with_top_cut_off(subject, plan, noise))
        answers = subject.ask_frame(frame, reply)
    subject = with_core(subject, probe, answers, may_decide=setup.fast_path)
    if setup.top is not None:
        # Only the call that gave the cut-off is sure to tie with it, down to the last digit.
        subject = replace(subject, exact_output=None)
    queries = plan.queries + 2 * len(probe) * subject.cost + ranking_queries(plan)
    return Study(plan, subject, space, Probe(probe, answers, real, seconds_a_row), queries)


def _probe(plan: Plan, space: Space, count: int, rng: np.random.Generator, *, generates: bool) -> tuple[Rows, Array]:
    """Each kind of row that the run will send, and the positions of the distinct real ones.

    Every second is a twin of a real row, and every third is uniform.
    """
    if not plan.has_data:
        return space.sample(count, rng), np.empty(0, dtype=int)
    drawn = rng.integers(len(plan.rows), size=count)
    grid, _ = plan.twins.grid(plan.rows[drawn])
    random_slots = ((grid.index >= 0) * rng.random(grid.index.shape)).argmax(axis=1)
    positions = np.arange(count)
    rows = grid.pick(positions, np.where(positions % 2, random_slots, 0))
    real = positions[::2]
    if generates:
        rows[2::3] = space.sample(len(rows[2::3]), rng)
        real = real[real % 3 != 2]
    _, firsts = np.unique(drawn[real], return_index=True)
    return rows, real[firsts]


def _fingerprint(answers: Answers) -> str:
    """Checkpoints store this, so the bytes that are hashed must stay as they are."""
    scores = np.zeros_like(answers.decisions) if answers.scores is None else answers.scores.round(4)
    return hashlib.sha256(np.column_stack([answers.decisions, scores]).tobytes()).hexdigest()
