"""One search method, alone."""

from __future__ import annotations

from typing import Any

from evenhand.config import Settings, settle
from evenhand.config.reading import ConfigPath
from evenhand.errors import ConfigError
from evenhand.jobs.run import Run
from evenhand.progress import Progress, silent
from evenhand.results.folder import check_destination
from evenhand.results.result import Result
from evenhand.searching.search import DEFAULT_BUDGET, Search, check_needs
from evenhand.strategies import build_method
from evenhand.study import checks
from evenhand.study.plan import make_plan
from evenhand.study.study import PROBE_ROWS, open_study, query_cost
from evenhand.workers.executor import thread_limit

_BUDGET_PER_PROBE_ROW = 400  # the set-up checks take half a percent of a budget


def run_search(settings: Settings, progress: Progress = silent) -> Result:
    if settings.out is not None:
        check_destination(settings.out)
    method = build_method(settings.strategy, settings.set)
    if not method.takes_seeds and (settings.seeds or settings.n_seeds):
        raise ConfigError(f"Strategy {settings.strategy!r} draws its own rows. Drop --seeds and --n-seeds.")
    plan = make_plan(settings, needs_data=False)
    budget = min((limit for limit in (settings.budget, settings.max_queries) if limit is not None), default=None)
    if budget is None and settings.time is None and (method.endless or plan.model.remote):
        budget = DEFAULT_BUDGET
    wants_scores = method.needs != "labels" and not settings.labels_only
    probe_rows = PROBE_ROWS
    if budget is not None:
        cost = query_cost(plan, wants_scores=wants_scores)
        if budget < 4 * cost:
            raise ConfigError(
                f"A budget of {budget} cannot pay for the set-up checks and one pair. Give at least {4 * cost}."
            )
        probe_rows = min(PROBE_ROWS, max(budget // _BUDGET_PER_PROBE_ROW, min(16, budget // (20 * cost)), 1))
        plan.model.allow_resending(budget - 2 * probe_rows * cost)
    with thread_limit(settings.jobs, fast=False):
        study = open_study(plan, probe_rows, wants_scores=wants_scores)
    check_needs(settings, study)

    run = Run("search", study)
    search = Search(study, settings, method, budget, study.queries + plan.model.resent)
    with run.sharded() as executor:
        search.run(executor, progress)
    if search.found and len(study.subject.rule.labels) > 1:
        checks.favourable_occurs(study.subject.rule, plan.target_values)
    return run.finish({}, search=search)


def search(model: Any = None, data: Any = None, *, config: ConfigPath = None, **options: Any) -> Result:
    """Generate rows that flip, with one method.

    The usual options are `protected`, `strategy`, `budget`, `seeds`, `n_seeds`, and `set` for the method's own
    parameters. `data` may be left out if `columns` describes every input.
    """
    return run_search(settle(config, model=model, data=data, **options))
