"""Every strategy on real model types, with the same budget, judged also by two measures that no strategy sees.

*Reach* is the share of independently sampled flips that have a finding nearby. *Retraining* is the flip rate that is
left after the model is fitted again with equally many findings of each strategy.
"""

import functools
from dataclasses import dataclass

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from benchmarks.common import TARGETS, pipeline, raw
from benchmarks.experiment import Experiment, grid
from benchmarks.searches import flips, study_of, with_whole_budget
from benchmarks.size import repeats, sized
from evenhand.repairs.voting import Vote
from evenhand.strategies import STRATEGIES, build_method
from evenhand.study.study import Study

CASES = ["adult forest sex", "bank boosted age", "german svm sex", "adult network race"]
ESTIMATORS = {
    "forest": lambda: RandomForestClassifier(random_state=0, min_samples_leaf=3),
    "boosted": lambda: LGBMClassifier(verbose=-1, n_jobs=1),
    "svm": SVC,
    "network": lambda: MLPClassifier((32, 16, 8), max_iter=30, random_state=0),
}
VARIANTS = {name: (name, {}) for name in STRATEGIES}
VARIANTS["frontier, as in retrain"] = ("frontier", {"exploration": 0.7, "novelty": 1})

RETRAINING_FINDINGS = 300
_TRAINING_SHARE = 0.7
_ROWS_PER_DRAW = 2000
_FINDINGS_PER_BLOCK = 2000


@dataclass(frozen=True)
class Bench:
    """A fitted model, and all that the measures need. Every strategy is judged on the same."""

    study: Study  # without data, so that a search knows only the columns
    kind: str
    training: pd.DataFrame
    target: str
    vote: Vote
    held_out: np.ndarray  # (rows, columns): real rows
    uniform: np.ndarray  # (rows, columns)
    sampled_flips: np.ndarray  # (flips, columns): uniform rows that flip
    radius: float  # within which a finding is near a sampled flip


def fit(kind, training, target):
    return pipeline(ESTIMATORS[kind](), training, target, scale=kind in ("svm", "network"))


def described(inputs):
    return {
        name: {"type": "integer", "min": int(cells.min()), "max": int(cells.max())}
        if cells.dtype.kind == "i"
        else {"type": "category", "values": sorted(cells.unique())}
        for name, cells in inputs.items()
    }


@functools.cache
def bench_for(case):
    data, kind, protected = case.split()
    target = TARGETS[data]
    frame = raw(data).dropna().sample(frac=1, random_state=0)
    most_rows = sized(10_000, quick=3000, tiny=1000)
    cut = min(most_rows, int(_TRAINING_SHARE * len(frame)))
    training = frame[:cut]
    columns = described(frame.drop(columns=target))
    study = study_of(model=fit(kind, training, target), columns=columns, protected=protected)

    rng = np.random.default_rng(2**31)  # a stream that no search uses
    schema = study.space.schema
    truth, _ = pd.factorize(training[target], sort=True)
    sampled, others = (sample_flips(study, sized(500, quick=100, tiny=10), rng) for _ in range(2))
    return Bench(
        study=study,
        kind=kind,
        training=training,
        target=target,
        vote=Vote(study.space, schema.encode(training), truth, rng),
        held_out=schema.encode(frame[cut : cut + most_rows]),
        uniform=study.space.sample(most_rows // 2, rng),
        sampled_flips=sampled,
        radius=np.median(nearest_distances(study.space, sampled, others)),
    )


def sample_flips(study, count, rng):
    found = np.empty((0, len(study.space.schema)))
    while len(found) < count:
        rows = study.space.sample(_ROWS_PER_DRAW, rng)
        found = np.vstack([found, rows[flips(study, rows)]])
    return found[:count]


def nearest_distances(space, rows, others):
    """(rows,): Gower's distance over the unprotected columns, from each row to the nearest of the others."""
    nearest = np.full(len(rows), np.inf)
    for start in range(0, len(others), _FINDINGS_PER_BLOCK):
        block = others[start : start + _FINDINGS_PER_BLOCK]
        totals = np.zeros((len(rows), len(block)), dtype=np.float32)
        for column in space.free:
            gaps = np.abs(np.subtract.outer(rows[:, column], block[:, column], dtype=np.float32))
            totals += gaps > 0 if space.schema.is_category[column] else gaps / np.float32(space.schema.span[column])
        nearest = np.minimum(nearest, totals.min(axis=1) / len(space.free))
    return nearest


def reach(bench, findings):
    return (nearest_distances(bench.study.space, bench.sampled_flips, findings.rows) <= bench.radius).mean()


def flip_rates(bench, study):
    return {"held_out_rate": flips(study, bench.held_out).mean(), "uniform_rate": flips(study, bench.uniform).mean()}


def after_retraining(bench, findings, rng):
    """A sample of the findings and their twins join the training rows, under the label of the papers' vote."""
    count = sized(RETRAINING_FINDINGS, quick=50, tiny=3)
    if len(findings.rows) < count:
        return {"held_out_rate": np.nan, "uniform_rate": np.nan}
    chosen = findings.take(rng.choice(len(findings.rows), count, replace=False))
    space = bench.study.space
    twins = chosen.rows.copy()
    twins[:, space.twins.columns] = chosen.twin_values
    added = space.schema.decode(np.vstack([chosen.rows, twins]))
    labels = np.unique(bench.training[bench.target])[bench.vote(chosen.rows)]
    added[bench.target] = np.tile(labels, 2)
    refitted = fit(bench.kind, pd.concat([bench.training, added]), bench.target)
    return flip_rates(bench, bench.study.with_model(refitted))


def can_run(case, variant):
    """An SVM here gives only labels, and only a network has activations."""
    _, kind, _ = case.split()
    strategy, _ = VARIANTS[variant]
    needs = STRATEGIES[strategy].needs
    return needs == "labels" or kind == "network" or (needs == "gradients" and kind != "svm")


def compare(seed, case, variant):
    bench = bench_for(case)
    rng = np.random.default_rng(seed)
    budget = sized(50_000, quick=5000, tiny=300)
    searched = with_whole_budget(bench.study, build_method(*VARIANTS[variant]), budget, rng)
    findings = searched.findings
    return {
        "findings": searched.found,
        "cells": len(np.unique(bench.study.space.cells(findings.rows))),
        "founders": searched.productive_seeds + (findings.origins < 0).sum(),
        "queries": searched.queries,
        "gradients": searched.gradients,
        "cpu_seconds": searched.cpu_seconds,
        "curve": searched.curve(budget),
        "reach": reach(bench, findings),
        **after_retraining(bench, findings, rng),
    }


def before(case):
    bench = bench_for(case)
    return flip_rates(bench, bench.study) | {"held_out_rows": len(bench.held_out), "radius": bench.radius}


def cases():
    return sized(CASES, tiny=["adult network race"])


def comparisons():
    every_pairing = grid(seed=repeats(3), case=cases(), variant=VARIANTS)
    return [each for each in every_pairing if can_run(each["case"], each["variant"])]


BEFORE = Experiment("rivals-before", before, lambda: grid(case=cases()))
COMPARISON = Experiment("rivals", compare, comparisons)
EXPERIMENTS = [BEFORE, COMPARISON]
