"""The main job: real rows, the domain rate, and a search."""

from __future__ import annotations

from dataclasses import replace

from evenhand.config import SearchSpec
from evenhand.config.jobs import AuditOptions
from evenhand.errors import ConfigError
from evenhand.jobs.ci_files import write_verdict
from evenhand.jobs.forecast import Forecast
from evenhand.jobs.indirect import IndirectRows
from evenhand.jobs.run import Run
from evenhand.measure.attributes import attribute_entries
from evenhand.measure.checks import check_real_rows
from evenhand.measure.domain_rows import DomainRows
from evenhand.measure.drivers import Drivers
from evenhand.measure.evidence import EvidenceTable
from evenhand.measure.figures import Measured, audit_figures
from evenhand.measure.flips import entries
from evenhand.measure.real_rows import RealRows, planned_rows
from evenhand.notices import Notice
from evenhand.progress import ANNOUNCE, Progress, silent
from evenhand.results.baseline import Baseline, row_table
from evenhand.results.gate import doubt_records, gate
from evenhand.results.limits import limits_for, looser_limits
from evenhand.results.result import Result
from evenhand.searching.needs import check_needs
from evenhand.searching.search import DEFAULT_BUDGET, Search
from evenhand.strategies import build_method
from evenhand.strategies.frontier import AUDIT_EXPLORATION
from evenhand.strategies.method import Method
from evenhand.study.asking import queries_per_row
from evenhand.study.model_splits import on_model_splits
from evenhand.study.plan import Plan, make_plan
from evenhand.study.ranking import ranking_queries
from evenhand.study.stored_rule import record_of
from evenhand.study.study import PROBE_ROWS, Study, open_study
from evenhand.study.targets import true_decisions, unmatched_target
from evenhand.summary.whole import Sections
from evenhand.trust.checker import Checker
from evenhand.trust.confirmation import Disagreement
from evenhand.trust.either_way import Judged
from evenhand.trust.review import Review
from evenhand.workers.executor import thread_limit

_FEWEST_PROBE_ROWS = 20
_MOST_UNIFORM_TWINS = 20_000_000  # by default, where a model's splits have added to the twins


def run_audit(options: AuditOptions, progress: Progress = silent) -> Result:
    # Whatever can be refused is refused before the first query.
    method = _search_method(options.search)
    plan = on_model_splits(make_plan(options.setup, budget=options.max_queries))
    if plan.stretches and options.samples_are_default:
        options = replace(options, samples=min(options.samples, _MOST_UNIFORM_TWINS // plan.twins.size))
    try:
        result = _audit(options, plan, method, progress)
    except Disagreement as disagreement:
        result = _audit_without_fast_path(options, plan, method, progress, disagreement)
    write_verdict(options.gate, result)
    return result


def _audit(options: AuditOptions, plan: Plan, method: Method, progress: Progress) -> Result:
    limits = limits_for(options.gate, plan)
    baseline = None if limits.baseline is None else Baseline(limits.baseline, plan)
    budget = DEFAULT_BUDGET if options.search.budget is None else options.search.budget
    generates = bool(budget or options.samples)
    probe_rows = min(PROBE_ROWS, max(_FEWEST_PROBE_ROWS, plan.dataset.count))
    review = Review(plan, limits, probe_rows, generates, resumes=options.run.resume)
    indirect = IndirectRows(plan)
    drivers = Drivers(plan)
    planned = _plan_queries(options, review, budget, indirect.planned_rows, drivers.planned_rows)
    if plan.model.remote:
        progress(f"Queries to {plan.loaded.source}, at most", planned, ANNOUNCE)

    with thread_limit(plan.setup.jobs):
        study = open_study(plan, probe_rows, generates=generates)
    search = _prepare_search(study, options.search.changed(budget=budget), method) if budget else None
    run = Run("audit", options, study)
    real = RealRows()
    domain = DomainRows()
    resent = 0
    forecast = Forecast(study, options.samples, budget, progress, indirect.planned_rows)
    forecast.tell_at_start()
    with run.sharded() as executor:
        real.measure(study, executor, forecast)
        study.check_favourable()
        domain.measure(study, options.samples, executor, forecast)
        indirect.measure(study, progress)
        resent = plan.model.resent  # the search counts its own
        if search is not None:
            search.run(executor, progress)
    if not real.count and run.interruption is not None:
        raise run.interruption
    if run.interruption is None:
        with run.confirming():
            indirect.confirm(study)
    spent = resent + study.queries + real.queries + domain.queries + indirect.queries
    spent += 0 if search is None else search.queries

    run.warnings += check_real_rows(study, real.results(), real.targets(), real.outside)
    run.warnings += looser_limits(limits)
    if options.max_gap is not None:
        run.warnings.append(Notice("unchecked-limit", "An audit does not check max_gap. A proof does."))
    run.warnings += unmatched_target(study)
    truth = true_decisions(study, real.targets())
    measured = Measured(study, real.results(), truth, list(real.standpoints.values()), real.merits())
    rows = row_table(real.hashes(), measured.results.flipped, entries(plan.twins), measured.results.weights)
    sections: Sections = {"attributes": attribute_entries(measured, real, domain)}
    indirect.add_to(sections["attributes"])
    if baseline is not None:
        sections["attributes"], sections["baseline"] = baseline.compare(sections["attributes"], rows)
        run.warnings += baseline.warnings(record_of(study.rule))

    checker = Checker(study, allowance=None if options.max_queries is None else options.max_queries - spent)
    if run.interruption is None:
        judged = Judged(measured, sections["attributes"], limits, baseline, real.hashes())
        with run.confirming():
            review.run(checker, judged, real.flips, None if search is None else search.table)
    spent += checker.spent
    if run.interruption is None:
        with run.confirming():
            drivers.measure(measured, allowance=None if options.max_queries is None else options.max_queries - spent)
        drivers.add_to(sections["attributes"])
    spent += drivers.queries
    sections["queries"] = {"planned": planned, "spent": spent, "checks": checker.spent, "drivers": drivers.queries}
    sections["doubts"] = doubt_records(review.doubts, review.declared, limits, redact=options.run.redact)
    if review.confirmed is not None:
        sections["confirmed"] = review.confirmed
    sections["gate"] = gate(limits, sections["attributes"], sections["doubts"])
    with thread_limit(plan.setup.jobs):
        sections = {**sections, **audit_figures(measured)}

    evidence: dict[str, EvidenceTable] = {"flips": real.flips}
    files = {}
    if search is not None:
        sections["search"] = search.summary()
        evidence["findings"] = search.table
        files = search.files()
    return run.finish(sections, evidence=evidence, other_tables={"rows": [rows], **indirect.tables()}, files=files)


def _audit_without_fast_path(
    options: AuditOptions, plan: Plan, method: Method, progress: Progress, disagreement: Disagreement
) -> Result:
    """A second audit would spend `max_queries` twice, so with that limit the user must ask for it."""
    if not disagreement.with_fast_path or options.max_queries is not None:
        raise disagreement
    note = f"The model contradicted the fast path on {disagreement.where}, so it has answered every row itself."
    warnings = [*plan.warnings, Notice("fast-path", note)]
    plan = replace(plan, setup=plan.setup.changed(fast_path=False), warnings=warnings)
    return _audit(replace(options, run=options.run.changed(resume=False)), plan, method, progress)


def _search_method(spec: SearchSpec) -> Method:
    # In an audit, new regions matter more than counts.
    defaults = {"exploration": AUDIT_EXPLORATION} if spec.strategy == "frontier" else {}
    return build_method(spec.strategy, defaults | spec.set)


def _prepare_search(study: Study, spec: SearchSpec, method: Method) -> Search:
    if spec.realistic is None:
        spec = spec.changed(realistic=study.can_judge_realism)
    search = Search(study, spec, method)
    check_needs(spec, study.subject)
    return search


def _plan_queries(options: AuditOptions, review: Review, budget: int, indirect_rows: int, driver_rows: int) -> int:
    """The most that the audit can need. What `max_queries` leaves over goes on retries, the review and the drivers."""
    plan = review.plan
    cost = queries_per_row(plan.model, plan.setup.by_score, wants_scores=True)
    rows = 2 * review.probe_rows + ranking_queries(plan) + planned_rows(plan) + options.samples * plan.twins.size
    planned = plan.queries + (rows + indirect_rows) * cost + budget
    limit = options.max_queries
    if limit is not None and planned > limit:
        indirect = f"{indirect_rows * cost:,} for indirect twins, " if indirect_rows else ""
        raise ConfigError(
            f"This audit needs up to {planned:,} queries, and --max-queries is {limit:,}: {plan.twins.size:,} for "
            f"each of {plan.dataset.count:,} real and {options.samples:,} uniform rows, {budget:,} for the search, "
            f"{indirect}and the checks. Lower --samples or --budget, pass fewer rows, or raise the limit."
        )
    plan.model.allow_resending(None if limit is None else limit - planned)
    with_extras = planned + (review.planned_rows + driver_rows) * cost
    return with_extras if limit is None else min(with_extras, limit)
