"""Starts a guard: an audit's set-up checks, and the limit that the flip rate is held to."""

from __future__ import annotations

import json
from typing import Any

from evenhand.config import Settings
from evenhand.errors import ConfigError, DataError, listing
from evenhand.measure.checks import measured
from evenhand.measure.flips import judge, row_results
from evenhand.monitor.guard import TWIN_HEADER, Guard
from evenhand.notices import Notice
from evenhand.numerics.randomness import stream, subsample
from evenhand.study import checks
from evenhand.study.plan import make_plan
from evenhand.study.study import Study, open_study
from evenhand.study.targets import target_positions

_PROBE_ROWS = 50
_TRIAL_QUERIES = 4000
_TRIAL_ROWS = range(20, 400)  # fewer say nothing about a model
_ROWS_FOR_CLASS_ORDER = 100


def open_guard(settings: Settings, baseline: dict[str, Any] | None) -> Guard:
    """`baseline` is the contents of an audit's result.json."""
    plan = make_plan(_for_service(settings), needs_data=False)
    study = open_study(plan, _PROBE_ROWS, wants_scores=False, generates=False)
    limits = [settings.monitor.max_rate, None if baseline is None else _limit_from(baseline, study)]
    if settings.monitor.max_increase and baseline is None:
        raise ConfigError("monitor.max_increase needs a baseline to rise from. Name an audit's folder as baseline.")
    limit = min((one for one in limits if one is not None), default=None)
    return Guard(study, limit, plan.warnings + _trial(study))


def _for_service(settings: Settings) -> Settings:
    """A URL's requests are marked, never answered from a cache, and not retried while the server struggles."""
    http = settings.http
    retries = http.retries if "retries" in http.model_fields_set else 0
    http = http.model_copy(update={"headers": http.headers | {TWIN_HEADER: "all"}, "retries": retries})
    return settings.model_copy(update={"http": http, "cache": None, "fast_path": False})


def _trial(study: Study) -> list[Notice]:
    """A monitor that can never see a flip looks like a fair model, so some real rows are tried first."""
    plan = study.plan
    rule = study.subject.rule
    count = min(len(plan.rows), _TRIAL_ROWS.stop, _TRIAL_QUERIES // plan.twins.size)
    if not plan.has_data or count < _TRIAL_ROWS.start:
        return []
    chosen = subsample(len(plan.rows), count, stream(plan.settings.seed, "trial"))
    outcomes = row_results(judge(study.subject, plan.twins, plan.rows[chosen]), plan.twins, rule.favoured)
    checks.favourable_occurs(rule, plan.target_values)
    if count >= _ROWS_FOR_CLASS_ORDER:
        checks.class_order(rule, outcomes.scores, target_positions(plan, plan.dataset.frame.iloc[chosen]))
    found = measured(plan.twins, outcomes, rule, 0)
    return [notice._replace(message=f"In a trial on {count} real rows: {notice.message}") for notice in found]


def _limit_from(baseline: dict[str, Any], study: Study) -> float:
    """The upper end of the audit's interval: its rate is an estimate, and half of all estimates are too low."""
    twins = study.plan.twins
    spec = study.plan.settings.monitor
    entries = [entry for entry in baseline.get("attributes", []) if set(entry["protected"]) == set(twins.names)]
    if not entries or not entries[0]["rows"]["tested"]:
        raise DataError(f"The baseline has no rate on real rows for {listing(twins.names)}. Audit those columns.")
    if not baseline.get("complete", True):
        raise DataError("The baseline's audit was cut short. Run it again.")
    definition = json.loads(json.dumps(twins.definition()))
    if changed := [name for name in twins.names if baseline.get("definition", {}).get(name) != definition[name]]:
        raise ConfigError(
            f"The baseline compares other values or links for {listing(changed)}, so its rate measures something else. "
            "Give the monitor the audit's config and data."
        )
    if (audited := baseline.get("decision", {}).get("threshold")) != study.subject.rule.threshold:
        raise ConfigError(f"The baseline was audited with the threshold {audited}. Give the monitor the same.")
    return min(float(entries[0]["rows"]["interval"][1]) + spec.max_increase, 1 - 1e-9)
