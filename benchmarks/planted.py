"""How often each strategy finds a hidden pocket of bias, with labels only and 50,000 queries."""

import numpy as np

from benchmarks.experiment import Experiment, grid
from benchmarks.searches import study_of, with_whole_budget
from benchmarks.size import sized
from evenhand.strategies import STRATEGIES, build_method

NAMES = list("abcdefgh")
COLUMNS = {name: {"type": "integer", "min": 0, "max": 99} for name in NAMES}
COLUMNS["sex"] = {"type": "integer", "min": 0, "max": 1}
SHARES = (0, 0.06, 0.2, 0.4, 0.8)
LABELS_ONLY = [name for name, method in STRATEGIES.items() if method.needs == "labels"]
SLOW = ("bream", "aequitas", "sg", "expga")
_SEEDS_IF_SLOW = 6
WORLDS = {"lone": ["rare"], "pair": ["band", "small"], "fair": []}


def pockets(seed):
    """A rare box (1 row in 10,000), a band along the decision boundary (4%), and a small box (1 in 1,000)."""
    rng = np.random.default_rng([seed, 1])
    columns = rng.permutation(NAMES[2:])
    corner = rng.integers(90, size=4)

    def box(rows, sides):
        return np.all(
            [(rows[name].to_numpy() - low) // 10 == 0 for name, low in zip(columns[:sides], corner, strict=False)], 0
        )

    return {
        "rare": lambda rows: box(rows, 4),
        "band": lambda rows: np.abs(rows.a.to_numpy() + rows.b.to_numpy() - 98.5) < 2,
        "small": lambda rows: box(rows, 3) & (np.abs(rows.a.to_numpy() + rows.b.to_numpy() - 98.5) > 2),
    }


def search(world, method, seed):
    """How many findings lie in each of the world's pockets, and in all. Each seed places the pockets anew."""
    inside = {name: pockets(seed)[name] for name in WORLDS[world]}

    def model(rows):
        biased = np.any([pocket(rows) for pocket in inside.values()], axis=0) & (rows.sex.to_numpy() == 1)
        return (rows.a.to_numpy() + rows.b.to_numpy() > 100) ^ biased

    study = study_of(model=model, columns=COLUMNS, protected="sex")
    budget = sized(50_000, quick=10_000, tiny=300)
    searched = with_whole_budget(study, method, budget, np.random.default_rng(seed))
    findings = study.space.schema.decode(searched.findings.rows)
    return {name: pocket(findings).sum() for name, pocket in inside.items()} | {"findings": searched.found}


def by_strategy(seed, world, strategy):
    return search(world, build_method(strategy, {}), seed)


def by_exploration(seed, exploration):
    return search("pair", build_method("frontier", {"exploration": exploration}), seed)


def seeds():
    return range(sized(20, quick=2, tiny=1))


def strategy_cases():
    biased = grid(seed=seeds(), world=["lone", "pair"], strategy=LABELS_ONLY)
    biased = [case for case in biased if case["strategy"] not in SLOW or case["seed"] < _SEEDS_IF_SLOW]
    return grid(seed=[0], world=["fair"], strategy=LABELS_ONLY) + biased


BY_STRATEGY = Experiment("planted-by-strategy", by_strategy, strategy_cases)
BY_EXPLORATION = Experiment("planted-by-exploration", by_exploration, lambda: grid(seed=seeds(), exploration=SHARES))
EXPERIMENTS = [BY_STRATEGY, BY_EXPLORATION]
