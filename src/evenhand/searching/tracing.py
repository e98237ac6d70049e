"""Gathers what DICE's localisation needs: findings, and real rows with their true outcomes."""

from __future__ import annotations

from typing import Any

import numpy as np

from evenhand.errors import ConfigError
from evenhand.numerics.randomness import stream, subsample
from evenhand.progress import Progress
from evenhand.searching.neurons import localise
from evenhand.searching.search import fresh_findings
from evenhand.study.study import Study
from evenhand.study.targets import true_decisions

_ACCURACY_ROWS = 20_000


def trace_neurons(study: Study, progress: Progress) -> dict[str, Any]:
    """Without a target, accuracy means agreement with the unchanged network."""
    plan = study.plan
    network = study.subject.network
    if network is None or len(network.layers) < 2:
        raise ConfigError(
            f"Tracing neurons needs a dense network with hidden layers, which this {plan.model.description} is not. "
            "The hot spots of `evenhand audit` say where any model's flips lie."
        )
    rng = stream(plan.settings.seed, "neurons")
    at = subsample(len(plan.rows), _ACCURACY_ROWS, rng)
    truth = true_decisions(study)
    truth = study.subject.ask(plan.rows[at]).decisions if truth is None else truth[at]
    findings = fresh_findings(study, "dice", plan.settings.budget, progress, parameters={"local_steps": 100}, seeds=100)
    return localise(study.subject, plan.twins, findings, plan.rows[at], np.asarray(truth), rng)
