"""One search method, alone."""

from __future__ import annotations

from evenhand.config.jobs import SearchOptions
from evenhand.errors import ConfigError
from evenhand.jobs.run import Run
from evenhand.measure.figures.approval import in_probe
from evenhand.progress import Progress, silent
from evenhand.results.result import Result
from evenhand.searching.needs import check_needs, method_of
from evenhand.searching.search import DEFAULT_BUDGET, Search
from evenhand.strategies.method import Method
from evenhand.study.asking import queries_per_row
from evenhand.study.plan import Plan, make_plan
from evenhand.study.ranking import ranking_queries
from evenhand.study.study import PROBE_ROWS, open_study
from evenhand.summary.whole import Sections
from evenhand.trust.checker import Checker
from evenhand.trust.confirmation import confirm_search
from evenhand.workers.executor import thread_limit

# The set-up checks ask about each probe row twice. They take half a percent of a budget, or a tenth of a small one.
_BUDGET_PER_PROBE_ROW = 400
_SMALL_BUDGET_PER_PROBE_ROW = 20
_ENOUGH_PROBE_ROWS = 16


def run_search(options: SearchOptions, progress: Progress = silent) -> Result:
    spec = options.search
    method = method_of(spec)
    plan = make_plan(options.setup, needs_data=False, budget=_given_budget(options))
    budget = _budget(options, method, plan)
    wants_scores = method.needs != "labels" and not spec.labels_only
    probe_rows = PROBE_ROWS
    if budget is not None:
        cost = queries_per_row(plan.model, plan.setup.by_score, wants_scores=wants_scores)
        left = _after_ranking(budget, plan)
        probe_rows = _affordable_probe_rows(left, cost)
        plan.model.allow_resending(left - 2 * probe_rows * cost)
    with thread_limit(plan.setup.jobs):
        study = open_study(plan, probe_rows, wants_scores=wants_scores)
    check_needs(spec, study.subject)

    run = Run("search", options, study)
    search = Search(study, spec.changed(budget=budget), method, spent=study.queries + plan.model.resent)
    with run.sharded() as executor:
        search.run(executor, progress)
    # Where the model gave each answer itself, the budget is for the search alone.
    if study.subject.fast and run.interruption is None:
        with run.confirming():
            confirm_search(Checker(study, allowance=None), search.table)
    if search.found and len(study.rule.labels) > 1:
        study.check_favourable()
    sections: Sections = {"search": search.summary()}
    sections.update(in_probe(study))  # type: ignore[typeddict-item]  # Sections extends their type
    return run.finish(
        sections,
        evidence={"findings": search.table},
        files=search.files(),
        outlasts_error=search.found > 0,  # each finding is evidence by itself
    )


def _given_budget(options: SearchOptions) -> int | None:
    return min((limit for limit in (options.search.budget, options.max_queries) if limit is not None), default=None)


def _budget(options: SearchOptions, method: Method, plan: Plan) -> int | None:
    if (given := _given_budget(options)) is not None:
        return given
    needs_a_limit = options.search.time is None and (method.endless or plan.model.remote)
    return DEFAULT_BUDGET + ranking_queries(plan) if needs_a_limit else None


def _after_ranking(budget: int, plan: Plan) -> int:
    ranking = ranking_queries(plan)
    if ranking and budget <= ranking:
        raise ConfigError(
            f"A budget of {budget:,} cannot pay for the cut-off of top, which takes the scores of all {ranking:,} real "
            "rows. Raise it, or give the cut-off itself with --threshold."
        )
    return budget - ranking


def _affordable_probe_rows(budget: int, cost: int) -> int:
    least = 4 * cost
    if budget < least:
        raise ConfigError(f"A budget of {budget} cannot pay for the set-up checks and one pair. Give at least {least}.")
    if_small = min(_ENOUGH_PROBE_ROWS, budget // (_SMALL_BUDGET_PER_PROBE_ROW * cost))
    return min(PROBE_ROWS, max(budget // _BUDGET_PER_PROBE_ROW, if_small, 1))
