"""Gathers what DICE's localisation needs: findings, and real rows with their true outcomes."""

from __future__ import annotations

from dataclasses import replace

from evenhand.config import SearchLimits, SearchSpec
from evenhand.cores.network import Network
from evenhand.errors import ConfigError
from evenhand.numerics.randomness import stream, subsample
from evenhand.progress import Progress
from evenhand.searching.neurons import Bench, localise
from evenhand.searching.search import fresh_findings
from evenhand.study.study import Study
from evenhand.study.targets import true_decisions
from evenhand.summary.explanations import Neurons

_ACCURACY_ROWS = 20_000
_SEEDS_WITHOUT_BUDGET = 100
_LOCAL_STEPS = 100


def traceable_network(study: Study) -> Network | None:
    network = study.subject.network
    return network if network is not None and len(network.layers) > 1 else None


def why_untraceable(study: Study) -> str:
    return (
        f"Tracing neurons needs a dense network with hidden layers, which this {study.plan.model.description} is not."
    )


def trace_neurons(study: Study, limits: SearchLimits, progress: Progress) -> Neurons:
    """Without a target, accuracy means agreement with the unchanged network."""
    plan = study.plan
    network = traceable_network(study)
    if network is None:
        raise ConfigError(
            f"{why_untraceable(study)} The hot spots of `evenhand audit` say where any model's flips lie."
        )
    rng = stream(plan.setup.seed, "neurons")
    chosen = subsample(len(plan.rows), _ACCURACY_ROWS, rng)
    rows = plan.rows[chosen]
    truth = true_decisions(study)
    by_class = replace(study.subject, rule=study.rule.by_class)
    truth = by_class.ask(rows).decisions if truth is None else truth[chosen]
    search = SearchSpec(
        strategy="dice",
        set={"local_steps": _LOCAL_STEPS},
        n_seeds=None if limits.budget else _SEEDS_WITHOUT_BUDGET,
        budget=limits.budget,
        time=limits.time,
    )
    findings = fresh_findings(study, search, progress)
    return localise(Bench(study.subject, plan.twins, rows, truth), network, findings, rng)
