"""A plan joined to its model, after a first few queries have shown that the answers can be trusted."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from evenhand.domain.realism.scoring import MIN_ROWS, Realism
from evenhand.domain.space import Space
from evenhand.errors import ConfigError
from evenhand.models.loading import Loaded, adapt
from evenhand.numerics.arrays import Rows
from evenhand.numerics.randomness import stream
from evenhand.study import checks
from evenhand.study.decisions import DecisionRule, build_rule
from evenhand.study.plan import Plan
from evenhand.study.subject import Subject, first_call

PROBE_ROWS = 400


@dataclass(frozen=True)
class Study:
    plan: Plan
    subject: Subject
    space: Space
    fingerprint: str  # of the model's answers in the set-up
    queries: int  # spent on the set-up

    @property
    def can_judge_realism(self) -> bool:
        return self.plan.has_data and len(self.plan.rows) >= MIN_ROWS

    @cached_property
    def realism(self) -> Realism:
        return Realism(self.plan.schema, self.plan.rows)

    def search_space(self, *, realistic: bool) -> Space:
        if realistic and not self.can_judge_realism:
            raise ConfigError(
                f"--realistic learns what is plausible from at least {MIN_ROWS} real rows. Pass more data."
            )
        return replace(self.space, constraint=self.plan.constraints, plausible=self.realism if realistic else None)


def query_cost(plan: Plan, *, wants_scores: bool) -> int:
    rule = DecisionRule("probabilities", None, threshold=plan.settings.threshold)
    return Subject(plan.model, plan.schema, plan.inputs, rule, wants_scores).cost


def open_study(plan: Plan, probe_rows: int = PROBE_ROWS, *, wants_scores: bool = True, generates: bool = True) -> Study:
    """Asks `probe_rows` rows twice. With `generates`, some are uniform rows of the domain."""
    settings = plan.settings
    model = plan.model
    space = Space(plan.schema, plan.twins)
    if settings.jobs is not None:
        model.limit_threads(settings.jobs)
    rng = stream(settings.seed, "probe")
    probe = _probe(plan, space, probe_rows, rng, generates=generates)
    frame = plan.schema.decode(probe, plan.inputs)
    raw = first_call(model, settings.threshold, frame)
    rule = build_rule(model, raw, len(probe), settings.favourable, settings.threshold, plan.target_values)
    subject = Subject(model, plan.schema, plan.inputs, rule, wants_scores)
    first = subject.ask_frame(frame, raw)
    # Another order and other batch mates expose a model that ranks or scales within its batch.
    halves = [half for half in np.array_split(rng.permutation(len(probe)), 2) if len(half)]
    for half in halves:
        checks.same_answers(first.take(half), subject.ask_model(probe[half]))
    if len(rule.labels) > 1 and (len(rule.labels) > 2 or len(plan.target_values) == 2):
        checks.favourable_occurs(rule, plan.target_values)
    fingerprint = hashlib.sha256(
        np.column_stack(
            [first.decisions, 0 * first.decisions if first.scores is None else first.scores.round(4)]
        ).tobytes()
    ).hexdigest()
    subject = subject.opened(probe, first, fast=settings.fast_path)
    model.trust_cache()
    return Study(plan, subject, space, fingerprint, 2 * len(probe) * subject.cost)


def with_model(study: Study, model: object) -> Study:
    """The same test of another model that takes the same columns, such as a repaired one."""
    plan = study.plan
    rule = study.subject.rule
    adapter = adapt(model, plan.settings)
    # A network's file numbers its classes, where the original may have named them.
    numbered = adapter.classes is None and rule.kind == "probabilities"
    settings = plan.settings.model_copy(update={"favourable": rule.favoured}) if numbered else plan.settings
    return open_study(replace(plan, loaded=Loaded(adapter), settings=settings))


def _probe(plan: Plan, space: Space, count: int, rng: np.random.Generator, *, generates: bool) -> Rows:
    """Real rows, twins of real rows, and rows of the domain: each kind that the run will send."""
    if not plan.has_data:
        return space.sample(count, rng)
    rows = plan.rows[rng.integers(len(plan.rows), size=count)]
    grid, _ = plan.twins.grid(rows)
    slots = ((grid.index >= 0) * rng.random(grid.index.shape)).argmax(axis=1)
    rows = grid.pick(np.arange(count), np.where(np.arange(count) % 2, slots, 0))
    if generates:
        rows[2::3] = space.sample(len(rows[2::3]), rng)
    return rows


def for_frame(study: Study, frame: pd.DataFrame) -> tuple[Subject, Rows]:
    """The subject and the encoded rows, for other rows than the plan's own."""
    schema = study.plan.schema.covering(frame)
    rows = schema.encode(frame)
    same = all(new is old or not new.read for new, old in zip(schema.columns, study.plan.schema.columns, strict=True))
    subject = replace(study.subject, schema=schema) if same else study.subject.rebound(schema, rows[:PROBE_ROWS])
    return subject, rows
