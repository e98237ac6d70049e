"""The main job: real rows, the domain rate, and a search."""

from __future__ import annotations

from typing import Any

import numpy as np

from evenhand.config import Settings, settle
from evenhand.config.reading import ConfigPath
from evenhand.errors import ConfigError
from evenhand.jobs.run import Run
from evenhand.measure.checks import measured
from evenhand.measure.context import context, score_context
from evenhand.measure.domain_rows import DomainRows
from evenhand.measure.flips import RowResults, entries
from evenhand.measure.groups import directions
from evenhand.measure.rates import rate
from evenhand.measure.real_rows import RealRows, planned_rows
from evenhand.progress import ANNOUNCE, Progress, silent
from evenhand.report import gating
from evenhand.results.baseline import Baseline, row_table
from evenhand.results.folder import check_destination
from evenhand.results.gate import check_limits, gate
from evenhand.results.result import Result
from evenhand.searching.search import DEFAULT_BUDGET, Search, check_needs
from evenhand.strategies import build_method
from evenhand.strategies.frontier import AUDIT_EXPLORATION
from evenhand.study import checks
from evenhand.study.plan import Plan, make_plan
from evenhand.study.study import PROBE_ROWS, Study, open_study, query_cost
from evenhand.study.targets import true_decisions
from evenhand.workers.executor import thread_limit


def run_audit(settings: Settings, progress: Progress = silent) -> Result:
    if settings.out is not None:
        check_destination(settings.out)
    check_limits(settings)
    # In an audit, new regions matter more than counts.
    wider = {"exploration": AUDIT_EXPLORATION} if settings.strategy == "frontier" else {}
    method = build_method(settings.strategy, wider | settings.set)
    plan = make_plan(settings)
    baseline = None if settings.baseline is None else Baseline(settings.baseline, plan)
    budget = DEFAULT_BUDGET if settings.budget is None else settings.budget
    probe_rows = min(PROBE_ROWS, max(20, plan.dataset.count))
    planned = _planned_queries(plan, probe_rows, budget)
    plan.model.allow_resending(None if settings.max_queries is None else settings.max_queries - planned)
    if plan.model.remote:
        progress(f"Queries to {plan.loaded.source}, at most", planned, ANNOUNCE)
    with thread_limit(settings.jobs, fast=False):
        study = open_study(plan, probe_rows, generates=bool(budget or settings.samples))
    if settings.realistic is None:
        settings = settings.model_copy(update={"realistic": study.can_judge_realism})
    search = Search(study, settings, method, budget) if budget else None
    if search is not None:
        check_needs(settings, study)

    run = Run("audit", study)
    real = RealRows()
    domain = DomainRows()
    resent = 0
    with run.sharded() as executor:
        real.measure(study, executor, progress)
        checks.favourable_occurs(study.subject.rule, plan.target_values)
        domain.measure(study, settings.samples, executor, progress)
        resent = plan.model.resent  # the search counts its own
        if search is not None:
            search.run(executor, progress)
    if not real.parts and run.interruption is not None:
        raise run.interruption

    outcomes = RowResults.joined(real.parts)
    real.parts.clear()
    checks.class_order(study.subject.rule, outcomes.scores, np.concatenate(real.targets))
    run.warnings += measured(plan.twins, outcomes, study.subject.rule, real.outside)
    spent = resent + study.queries + real.queries + domain.queries + (search.queries if search else 0)
    listed = _entries(study, outcomes, real, domain)
    rows = row_table(np.concatenate(real.hashes), outcomes.flipped, entries(plan.twins))
    sections: dict[str, Any] = {"attributes": listed, "queries": {"planned": planned, "spent": spent}}
    if baseline is not None:
        sections["baseline"] = baseline.compare(listed, rows)
        run.warnings += baseline.warnings
    sections["gate"] = gate(settings, listed, _doubt(run))
    finished = plan.dataset.positions < len(outcomes.decisions)
    truth = true_decisions(study, np.concatenate(real.targets))
    sample = plan.rows[finished]
    with thread_limit(settings.jobs, fast=False):
        sections |= context(study.space, study.subject.rule, outcomes, truth, sample, plan.dataset.positions[finished])
    result = run.finish(sections, {"flips": real.flips, "rows": [rows]}, search=search)
    _write_for_ci(settings, result.to_dict())
    return result


def _doubt(run: Run) -> str | None:
    if run.interruption is not None:
        return "the run did not finish"
    constant = any(notice.code == "constant-decision" for notice in run.warnings)
    return "the model gives every real row the same decision" if constant else None


def _write_for_ci(settings: Settings, summary: dict[str, Any]) -> None:
    for path, content in (
        (settings.junit, gating.junit),
        (settings.markdown, lambda each: gating.markdown(each).encode()),
    ):
        try:
            if path is not None:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content(summary))
        except OSError as error:
            raise ConfigError(f"Cannot write {path}: {error.strerror}. Name another file.") from None


def _planned_queries(plan: Plan, probe_rows: int, budget: int) -> int:
    planned = (2 * probe_rows + planned_rows(plan)) * query_cost(plan, wants_scores=True) + budget
    limit = plan.settings.max_queries
    if limit is not None and planned > limit:
        raise ConfigError(
            f"This audit needs up to {planned:,} queries, and --max-queries is {limit:,}: {plan.twins.size:,} for "
            "each of "
            f"{plan.dataset.count:,} real and {plan.settings.samples:,} uniform rows, {budget:,} for the search, "
            "and the "
            "checks. Lower --samples or --budget, pass fewer rows, or raise the limit."
        )
    return planned


def _entries(study: Study, outcomes: RowResults, real: RealRows, domain: DomainRows) -> list[dict[str, Any]]:
    plan = study.plan
    listed = []
    for at, names in enumerate(entries(plan.twins)):
        entry: dict[str, Any] = {
            "protected": names,
            "rows": rate(outcomes.flipped[:, at].sum(), outcomes.tested[:, at].sum()),
        }
        if domain.flipped is not None:
            entry["domain"] = rate(domain.flipped[at], domain.tested)
        if len(names) == 1:
            beside = {kind: rate(*counts) for (name, kind), counts in real.beside.items() if name == names[0]}
            if beside:
                columns = [*plan.specs[names[0]].links, *plan.suggested.get(names[0], {})]
                entry["direct"] = beside.get("direct", dict(entry["rows"]))
                entry["linked"] = beside.get("linked", entry["rows"]) | {"columns": columns}
            entry["groups"] = directions(plan.twins.attributes[at].column, outcomes, at, study.subject.rule.favoured)
        listed.append(entry | score_context(outcomes, at, study.subject.rule))
    return listed


def audit(model: Any = None, data: Any = None, *, config: ConfigPath = None, **options: Any) -> Result:
    """Which real rows would get another decision, how common that is, and what a search finds beyond them.

    `model` is a fitted object, a callable, a path or a URL; `data` is a DataFrame, an array or a path. The usual
    options are `protected`, `target`, `favourable`, `threshold` and `twins`; docs/reference.md lists them all.
    """
    return run_audit(settle(config, model=model, data=data, **options))
