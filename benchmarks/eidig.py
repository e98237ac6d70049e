"""EIDIG's experiments, on the authors' three networks and their ten choices of protected attributes."""

import functools
from collections import defaultdict

import numpy as np

from benchmarks.experiment import Experiment, grid
from benchmarks.retraining import DEFAULT, retrained
from benchmarks.searches import flips, from_seeds, published_study, seeds_of
from benchmarks.size import repeats, sized
from evenhand.oracle import Limits, Oracle
from evenhand.strategies import build_method
from evenhand.strategies.pairs import Pairs, loss_guide
from evenhand.strategies.phases import EIDIG_SMOOTHING, walk
from evenhand.strategies.slopes import Mover

BENCHMARKS = [
    *(f"census {names}" for names in ("age", "race", "sex", "age,race", "age,sex", "race,sex")),
    *(f"credit {names}" for names in ("age", "sex", "sex,age")),
    "bank age",
]
# The paper's ADF is the one in the authors' own code: it resets, and has no random fallback.
ADF = {"guide": "loss", "decay": 0, "update_interval": 1}
METHODS = {"ADF": ADF, "EIDIG-5": {}, "EIDIG-inf": {"update_interval": "inf"}}
DECAYS = {f"decay {decay}": {"decay": decay} for decay in (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)}
INTERVALS = {f"interval {steps}": {"update_interval": steps} for steps in (1, 2, 5, 10, 20, "inf")}
VARIANTS = METHODS | DECAYS | INTERVALS

FINDING_COUNTS = (2000, 4000, 6000, 8000, 10_000)  # Figure 9's axis
SEED_COUNTS = (20, 40, 60, 80, 100)  # Figure 8's
_GERMAN_SEEDS = 600  # the size of the paper's training set
_LOCAL_SEEDS = 100
_SIMILARITY_STEPS = 20


def benchmarks():
    return sized(BENCHMARKS, tiny=["credit age"])


def study_for(benchmark):
    data, protected = benchmark.split()
    return published_study(f"eidig-{data}", protected)


def method_for(variant, **changes):
    return build_method("eidig", VARIANTS[variant] | changes)


def local_steps():
    return sized(1000, quick=100, tiny=10)


@functools.cache
def cluster_seeds(benchmark, seed):
    """Every variant starts from the same ones."""
    count = _GERMAN_SEEDS if benchmark.startswith("credit") else 1000
    return seeds_of(study_for(benchmark), "cluster", count, np.random.default_rng(seed))


@functools.cache
def flipping_seeds(benchmark, seed):
    """Where the local phase starts when it runs alone: a sample of the global phase's findings."""
    rng = np.random.default_rng(seed)
    method = method_for("EIDIG-5", local_steps=0)
    searched = from_seeds(study_for(benchmark), method, cluster_seeds(benchmark, seed), rng)
    return rng.permutation(searched.findings.rows)[:_LOCAL_SEEDS]


def search(benchmark, method, seeds, seed):
    return from_seeds(study_for(benchmark), method, seeds, np.random.default_rng(seed))


def costs(searched):
    return {
        "findings": searched.found,
        "queries": searched.queries,
        "gradients": searched.gradients,
        "cpu_seconds": searched.cpu_seconds,
    }


def both_phases(seed, benchmark, variant):
    searched = search(benchmark, method_for(variant, local_steps=local_steps()), cluster_seeds(benchmark, seed), seed)
    seconds, found = searched.clock.T
    return costs(searched) | {"seconds_to_reach": np.interp(FINDING_COUNTS, found, seconds, right=np.nan)}


def global_phase(seed, benchmark, variant):
    seeds = cluster_seeds(benchmark, seed)
    searched = search(benchmark, method_for(variant, local_steps=0), seeds, seed)
    # An iteration checks one row. Each seed has a first, and one more after each move, which takes two gradients.
    return costs(searched) | {"seeds": len(seeds), "iterations": len(seeds) + searched.gradients // 2}


def local_phase(seed, benchmark, variant):
    method = method_for(variant, global_steps=1, local_steps=local_steps())
    return costs(search(benchmark, method, flipping_seeds(benchmark, seed), seed))


def by_seed_count(seed, benchmark, variant):
    method = method_for(variant, local_steps=sized(100, tiny=10))
    seeds = cluster_seeds(benchmark, seed)
    return {"findings": [search(benchmark, method, seeds[:count], seed).found for count in SEED_COUNTS]}


def similarity(benchmark):
    """For each step that keeps the flip, the mean cosine between ADF's guidance before it and after it."""
    study = study_for(benchmark)
    rng = np.random.default_rng(0)
    oracle = Oracle(study.subject, study.space, Limits())
    guide = loss_guide(oracle.gradients.of_decision)
    mover = Mover(study.space, rng)
    histories = defaultdict(list)  # by walk

    def recording_guide(pairs):
        own, partner = guide(pairs)
        weights = mover.inverse_weights(own, partner, pairs.rows, EIDIG_SMOOTHING)
        for origin, *vectors in zip(pairs.origins, own, partner, weights, strict=True):
            histories[origin].append(vectors)
        return own, partner

    verdicts = oracle.check(flipping_seeds(benchmark, 0))
    starts = Pairs.of(verdicts, verdicts.farthest(), np.arange(len(verdicts.flipped)))
    # A reset would jump back, so these walks undo a failed step, and successive entries are one step apart.
    walk(oracle, starts, recording_guide, rng, steps=5 * _SIMILARITY_STEPS, kind="stay", smoothing=EIDIG_SMOOTHING)
    long_enough = [history for history in histories.values() if len(history) > _SIMILARITY_STEPS]
    figures = {}
    for place, name in enumerate(("row_gradient", "twin_gradient", "column_weights")):
        vectors = np.array([[entry[place] for entry in history[: _SIMILARITY_STEPS + 1]] for history in long_enough])
        units = vectors / np.linalg.norm(vectors, axis=2, keepdims=True)
        figures[name] = np.nanmean((units[:, 1:] * units[:, :-1]).sum(axis=2), axis=0)
    return figures


def domain_rate(study):
    return flips(study, study.space.sample(sized(200_000, tiny=2000), np.random.default_rng(1))).mean()


def retraining(seed, data, variant):
    """As in the paper, one network for each data set and method, whatever the benchmark."""
    options = {}
    if variant != DEFAULT:
        seed_count = sized(_GERMAN_SEEDS if data == "credit" else 1000, quick=200, tiny=20)
        options = {"strategy": "eidig", "n_seeds": seed_count, "set": METHODS[variant] | {"local_steps": local_steps()}}
    model, figures = retrained(f"eidig-{data}", seed, **options)
    studies = {name: study_for(name) for name in BENCHMARKS if name.startswith(data)}
    return figures | {
        "domain_size": np.prod(published_study(f"eidig-{data}").space.schema.span + 1),
        "before": {name: domain_rate(study) for name, study in studies.items()},
        "after": {name: domain_rate(study.with_model(model)) for name, study in studies.items()},
    }


def cases(runs, variants):
    return lambda: grid(seed=repeats(runs), benchmark=benchmarks(), variant=variants)


def retraining_cases():
    data_sets = sized(["census", "credit", "bank"], quick=["credit"], tiny=["credit"])
    return grid(seed=repeats(1), data=data_sets, variant=[*METHODS, DEFAULT])


BOTH_PHASES = Experiment("eidig-both-phases", both_phases, cases(2, METHODS))
GLOBAL_PHASE = Experiment("eidig-global-phase", global_phase, cases(5, ["ADF", *DECAYS]))
LOCAL_PHASE = Experiment("eidig-local-phase", local_phase, cases(2, ["ADF", *INTERVALS]))
BY_SEED_COUNT = Experiment("eidig-by-seed-count", by_seed_count, cases(2, METHODS))
SIMILARITY = Experiment("eidig-similarity", similarity, lambda: grid(benchmark=benchmarks()))
RETRAINING = Experiment("eidig-retraining", retraining, retraining_cases)
EXPERIMENTS = [SIMILARITY, GLOBAL_PHASE, LOCAL_PHASE, BY_SEED_COUNT, BOTH_PHASES, RETRAINING]
