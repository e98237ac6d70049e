"""Starts a guard: an audit's set-up checks, and the limit that the flip rate is held to."""

from __future__ import annotations

import logging

from evenhand.config import Setup
from evenhand.config.jobs import MonitorOptions
from evenhand.config.monitor import MonitorSpec
from evenhand.errors import ConfigError, DataError, listing
from evenhand.measure.checks import check_real_rows
from evenhand.measure.figures.approval import approval
from evenhand.measure.flips import row_results
from evenhand.monitor.guard import TWIN_HEADER, Guard
from evenhand.monitor.impact import check_approval, check_options, impact_limits
from evenhand.monitor.log.watch import Limits
from evenhand.notices import Notice
from evenhand.numerics.randomness import stream, subsample
from evenhand.results.comparability import check_comparable, own_cut_off
from evenhand.results.storage import read_summary
from evenhand.study.decisions import Answers
from evenhand.study.plan import Plan, make_plan
from evenhand.study.stored_rule import record_of
from evenhand.study.study import Study, open_study
from evenhand.study.targets import target_positions
from evenhand.study.verdicts import judge
from evenhand.summary.figures import Approval
from evenhand.summary.whole import Summary

_PROBE_ROWS = 50
_TRIAL_QUERIES = 4000
_MOST_TRIAL_ROWS = 400
_FEWEST_TRIAL_ROWS = 20  # fewer say nothing about a model
_ROWS_FOR_CLASS_ORDER = 100
_HIGHEST_LIMIT = 1 - 1e-9  # the alarm's test divides by what is left above the limit

logger = logging.getLogger("evenhand.monitor")


def open_guard(options: MonitorOptions, *, is_live: bool = True) -> Guard:
    spec = options.monitor
    baseline = None if spec.baseline is None else read_summary(spec.baseline)
    plan = make_plan(_for_service(options.setup), needs_data=False)
    minimums = impact_limits(options, plan)
    check_options(plan, minimums)
    study = open_study(plan, _PROBE_ROWS, wants_scores=False, generates=False)
    assumed = [Notice("assumed", sentence) for sentence in plan.model.assumptions]
    limit = _limit(spec, baseline, study)
    cut_off = [] if baseline is None else own_cut_off(baseline, record_of(study.rule))
    trial, approved = _trial(study)
    assumed += check_approval(study, minimums)
    if spec.mode == "hold" and spec.log is None:
        logger.warning("Held decisions are kept in memory, and end with this process. Name a file or a URL as log.")
    return Guard(
        study, spec, Limits(limit, minimums), plan.warnings + assumed + cut_off + trial, approved, is_live=is_live
    )


def _for_service(setup: Setup) -> Setup:
    """A URL's requests are marked, never answered from a cache, and not retried while the server struggles."""
    retries = setup.http.given().get("retries", 0)
    http = setup.http.changed(headers=setup.http.headers | {TWIN_HEADER: "all"}, retries=retries)
    return setup.changed(http=http, cache=None, fast_path=False)


def _trial(study: Study) -> tuple[list[Notice], Approval | None]:
    """A monitor that can never see a flip looks like a fair model, so some real rows are tried first."""
    plan = study.plan
    count = min(len(plan.rows), _MOST_TRIAL_ROWS, _TRIAL_QUERIES // plan.twins.size)
    if not plan.has_data or count < _FEWEST_TRIAL_ROWS:
        return [], None
    chosen = subsample(len(plan.rows), count, stream(plan.setup.seed, "trial"))
    results = row_results(judge(study.subject, plan.twins, plan.rows[chosen]), plan.twins)
    targets = target_positions(plan, plan.dataset.frame.iloc[chosen]) if count >= _ROWS_FOR_CLASS_ORDER else None
    notices = check_real_rows(study, results, targets)
    approved = approval(study.rule, Answers(results.decisions, results.scores), sampled=count < plan.dataset.count)
    return [Notice(code, f"In a trial on {count} real rows: {message}") for code, message in notices], approved


def _limit(spec: MonitorSpec, baseline: Summary | None, study: Study) -> float | None:
    if baseline is None:
        if spec.max_increase:
            raise ConfigError("monitor.max_increase needs a baseline to rise from. Name an audit's folder as baseline.")
        return spec.max_rate
    audited = _audited_rate(baseline, study.plan)
    _require_same_twins(baseline, study.plan)
    check_comparable(baseline, study.plan)
    limit = min(audited + spec.max_increase, _HIGHEST_LIMIT)
    return limit if spec.max_rate is None else min(limit, spec.max_rate)


def _require_same_twins(baseline: Summary, plan: Plan) -> None:
    """Stricter than the gate, which only warns about other values: a warning at a service's start is easily missed."""
    audited = baseline["definition"]
    changed = [name for name, definition in plan.twins.definition().items() if audited.get(name) != definition]
    if changed:
        raise ConfigError(
            f"The baseline compares other values or links for {listing(changed)}, so its rate measures something else. "
            "Give the monitor the audit's config and data."
        )


def _audited_rate(baseline: Summary, plan: Plan) -> float:
    """The upper end of the audit's interval: its rate is an estimate, and half of all estimates are too low."""
    names = plan.twins.names
    entries = [entry for entry in baseline.get("attributes", []) if set(entry["protected"]) == set(names)]
    if not entries or not entries[0]["rows"]["tested"]:
        raise DataError(f"The baseline has no rate on real rows for {listing(names)}. Audit those columns.")
    if not baseline["complete"]:
        raise DataError("The baseline's audit was cut short. Run it again.")
    _, upper_end = entries[0]["rows"]["interval"]
    return upper_end
