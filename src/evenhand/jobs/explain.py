"""Explanations: one person beside their twins, or the neurons behind a network's flips."""

from __future__ import annotations

from evenhand.config.jobs import ExplainOptions
from evenhand.errors import ConfigError
from evenhand.indirect.choice import choices
from evenhand.indirect.person import persons_indirect_twins
from evenhand.jobs.run import Run
from evenhand.measure.figures.approval import in_probe
from evenhand.measure.person import explain_person, find_person
from evenhand.progress import Progress, silent
from evenhand.results.result import Result
from evenhand.searching.tracing import trace_neurons
from evenhand.study.model_splits import on_model_splits
from evenhand.study.plan import make_plan
from evenhand.study.study import open_study
from evenhand.summary.whole import Sections
from evenhand.workers.executor import thread_limit

_PROBE_ROWS = 50


def run_explain(options: ExplainOptions, progress: Progress = silent) -> Result:
    if options.row is None and not options.neurons:
        raise ConfigError("Say what to explain: --row ID for one person, or --neurons for a network's neurons.")
    if options.row is not None and options.run.redact and options.run.out is not None:
        raise ConfigError("An explanation of one row cannot be saved redacted. Drop --out, or redact in the config.")
    plan = on_model_splits(make_plan(options.setup))
    shifting = choices(plan)
    sections: Sections = {}
    with thread_limit(plan.setup.jobs):
        study = open_study(plan, _PROBE_ROWS, generates=options.neurons)
        if options.row is not None:
            found = find_person(plan, options.row)
            sections["person"] = explain_person(study, options.row, found)
            if shifting:
                indirect = [persons_indirect_twins(study, choice, found) for choice in shifting.values()]
                sections["person"]["indirect"] = indirect
        if options.neurons:
            sections["neurons"] = trace_neurons(study, options.search_limits, progress)
    sections.update(in_probe(study))  # type: ignore[typeddict-item]  # Sections extends their type
    return Run("explain", options, study).finish(sections)
