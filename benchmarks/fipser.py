"""FIPSER's experiments: 22 cases, four methods and three ways to choose their seeds."""

import functools
import time
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import config
from benchmarks.experiment import Experiment, grid
from benchmarks.retraining import DEFAULT, retrained
from benchmarks.searches import from_seeds, published_study, seeds_of
from benchmarks.size import repeats, sized
from evenhand.searching.inequality import inequality
from evenhand.strategies import build_method

PUBLISHED = pd.read_csv(Path(__file__).with_name("fipser_published.csv"))
# A case is a data set, and the place of its protected column, counted from 1 as in the paper.
CASES = list(dict.fromkeys(PUBLISHED.data + " " + PUBLISHED["index"].astype(str)))
DATA_SETS = list(dict.fromkeys(PUBLISHED.data))
METHODS = ["adf", "eidig", "neuronfair", "dice"]
SEEDINGS = ["random", "cluster", "fipser"]
SHORT_WALK = 50
_SEEDS = 100
_RUNS_FOR_SPREAD = 5
_LORENZ_STRIDE = 5


def cases():
    return sized(CASES, quick=[case for case in CASES if "meps" not in case], tiny=["credit 9", "heart 1", "heart 2"])


@functools.cache
def study_for(case):
    data, place = case.split()
    columns = list(tomllib.loads(config(f"fipser-{data}").read_text())["columns"])
    return published_study(f"fipser-{data}", columns[int(place) - 1])


@functools.cache
def warm_up_ranking():
    """Loads its libraries, which no timing should include."""
    seeds_of(study_for("heart 1"), "fipser", 1, np.random.default_rng(0))


@functools.cache
def seeds_and_seconds(case, seeding, seed):
    """All four methods start from the same seeds."""
    study = study_for(case)
    warm_up_ranking()
    began = time.process_time()
    seeds = seeds_of(study, seeding, _SEEDS, np.random.default_rng(seed))
    return seeds, time.process_time() - began


def search(case, method, seeding, seed, steps):
    seeds, _ = seeds_and_seconds(case, seeding, seed)
    built = build_method(method, {"walk": "metropolis", "local_steps": steps})
    return from_seeds(study_for(case), built, seeds, np.random.default_rng(seed))


def mining(seed, case, method, seeding):
    searched = search(case, method, seeding, seed, steps=sized(1000, quick=50, tiny=5))
    figures = {
        "productive_seeds": searched.productive_seeds,
        "findings": searched.found,
        "queries": searched.queries,
        "cpu_seconds": searched.cpu_seconds,
        "seeding_cpu_seconds": seeds_and_seconds(case, seeding, seed)[1],
    }
    if (method, seeding) == ("dice", "random"):  # by which the paper measures imbalance
        uneven = inequality(np.bincount(searched.findings.origins, minlength=_SEEDS))
        figures["gini"] = uneven["gini"]
        figures["lorenz"] = [share for _, share in uneven["lorenz"][::_LORENZ_STRIDE]]
    return figures


def spread(case, method, seeding):
    steps = sized(SHORT_WALK, quick=10, tiny=2)
    seeds = range(sized(_RUNS_FOR_SPREAD, quick=2, tiny=1))
    return {"findings": [search(case, method, seeding, seed, steps).found for seed in seeds]}


def fair_pairs(study):
    """The paper's measure: the share of uniform rows that get the same decision as one random twin."""
    rng = np.random.default_rng(1)
    rows = study.space.sample(sized(200_000, quick=20_000, tiny=2000), rng)
    twins, _ = study.plan.twins.grid(rows)
    others = twins.pick(np.arange(len(rows)), twins.random_twin_slots(rng))
    return (study.subject.ask(rows).decisions == study.subject.ask(others).decisions).mean()


def retraining(seed, data, seeding):
    folder = f"fipser-{data}"
    options = {}
    if seeding != DEFAULT:
        parameters = {"local_steps": sized(1000, tiny=10)}
        options = {"strategy": "dice", "seeds": seeding, "n_seeds": sized(_SEEDS, tiny=10), "set": parameters}
    model, figures = retrained(folder, seed, **options)
    study = published_study(folder)
    return figures | {
        "rows": len(study.plan.rows),
        "columns": len(study.plan.inputs),
        "original_fair_pairs": fair_pairs(study),
        "retrained_fair_pairs": fair_pairs(study.with_model(model)),
    }


def retraining_cases():
    data_sets = sized(DATA_SETS, quick=["credit", "heart", "diabetes", "students"], tiny=["heart"])
    return grid(seed=repeats(1), data=data_sets, seeding=["cluster", "fipser", DEFAULT])


MINING = Experiment(
    "fipser-mining", mining, lambda: grid(seed=repeats(1), case=cases(), method=METHODS, seeding=SEEDINGS)
)
SPREAD = Experiment("fipser-spread", spread, lambda: grid(case=cases(), method=METHODS, seeding=SEEDINGS))
RETRAINING = Experiment("fipser-retraining", retraining, retraining_cases)
EXPERIMENTS = [MINING, SPREAD, RETRAINING]
