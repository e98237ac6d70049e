"""BREAM's experiments on the authors' three networks, with `frontier` and its baseline under the same budget."""

import functools

import numpy as np
from sklearn.cluster import KMeans

from benchmarks.experiment import Experiment, grid
from benchmarks.searches import flips, published_study, warm_up, with_whole_budget
from benchmarks.size import repeats, sized
from evenhand.domain.clusters import cluster
from evenhand.strategies import build_method
from evenhand.study.targets import true_decisions

CASES = ["bank age", "census age", "census sex", "census race", "credit age", "credit sex"]
# The paper gives its baselines BREAM's 200 local steps, and lets their two phases alternate.
VARIANTS = {
    "BREAM": ("bream", {}, {}),
    "AEQUITAS": ("aequitas", {"local_steps": 200}, {"seeds_per_round": 200}),
    "SG": ("sg", {}, {}),
    "ADF": ("adf", {"local_steps": 200, "walk": "stay"}, {"seeding": "cluster", "seeds_per_round": 40}),
    "Single shadow": ("bream", {"subspaces": False}, {}),
    "Untrained shadows": ("bream", {"training": 0}, {}),
    "M2": ("bream", {"hidden": (64, 32, 8)}, {}),
    "M3": ("bream", {"hidden": (64, 16, 4)}, {}),
    "frontier": ("frontier", {}, {}),
    "redraw": ("redraw", {}, {}),
}
_DENSITY_CLUSTERS = 4


def cases():
    return sized(CASES, tiny=["credit age"])


def study_for(case):
    data, protected = case.split()
    return published_study(f"bream-{data}", protected)


def method_for(variant):
    strategy, parameters, _ = VARIANTS[variant]
    return build_method(strategy, parameters)


@functools.cache
def warm_up_once(variant):
    warm_up(study_for("credit sex"), method_for(variant))


def search(seed, case, variant):
    warm_up_once(variant)
    study = study_for(case)
    budget = sized(50_000, quick=10_000, tiny=1000)
    _, _, seeding = VARIANTS[variant]
    searched = with_whole_budget(study, method_for(variant), budget, np.random.default_rng(seed), **seeding)
    return {
        "findings": searched.found,
        "cells": len(np.unique(study.space.cells(searched.findings.rows))),
        "queries": searched.queries,
        "cpu_seconds": searched.cpu_seconds,
        "curve": searched.curve(budget),
    }


def density(case):
    """The share of uniform rows that flip in each of four clusters, highest first, and the network's accuracy."""
    study = study_for(case)
    rng = np.random.default_rng(0)
    rows = study.space.sample(sized(100_000, tiny=2000), rng)
    flipped = flips(study, rows)

    def by_cluster(clusters):
        return sorted((flipped[clusters == number].mean() for number in np.unique(clusters)), reverse=True)

    return {
        "densities": by_cluster(KMeans(_DENSITY_CLUSTERS, random_state=0).fit_predict(rows)),
        "scaled_densities": by_cluster(cluster(study.space.schema, rows, _DENSITY_CLUSTERS, rng)),
        "rows": len(study.plan.rows),
        "accuracy": (study.subject.ask(study.plan.rows).decisions == true_decisions(study)).mean(),
    }


def search_cases():
    """Our own two strategies take little time, so they get more runs."""
    ours = ["frontier", "redraw"]
    theirs = [variant for variant in VARIANTS if variant not in ours]
    return grid(seed=repeats(2), case=cases(), variant=theirs) + grid(seed=repeats(5), case=cases(), variant=ours)


DENSITY = Experiment("bream-density", density, lambda: grid(case=cases()))
SEARCHES = Experiment("bream-searches", search, search_cases)
EXPERIMENTS = [DENSITY, SEARCHES]
