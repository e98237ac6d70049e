"""Indirect twins: how near they come to the truth in simulated worlds, and what they add to an audit's time."""

from functools import partial
from itertools import islice

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression

import evenhand
from benchmarks.common import each, fastest, one_core, pipeline, raw_rows, show
from benchmarks.size import sized
from benchmarks.worlds import HARD_NULL_WORLDS, HARD_WORLDS, NULL_WORLDS, WORLDS, audited

WITH_EFFECT = sized(WORLDS | HARD_WORLDS, tiny=dict(islice(WORLDS.items(), 1)))
WITHOUT_EFFECT = sized(NULL_WORLDS | HARD_NULL_WORLDS, tiny=dict(islice(NULL_WORLDS.items(), 1)))
SEEDS = range(sized(5, tiny=1))
SHIFTS = ["occupation", "hours_per_week", "capital_gain"]


def in_world(name, seed):
    return audited((WITH_EFFECT | WITHOUT_EFFECT)[name], seed)


def accuracy():
    runs = each(in_world, [(name, seed) for name in WITH_EFFECT for seed in SEEDS])
    lines = []
    for name, world in WITH_EFFECT.items():
        figures, truths, precisions = zip(*(runs[name, seed] for seed in SEEDS), strict=True)
        rates = np.array([found["rate"] for found in figures])
        errors = rates / truths - 1
        covered = sum(
            low <= truth <= high for (low, high), truth in zip((f["interval"] for f in figures), truths, strict=True)
        )
        precision = f"{min(precisions):.0%}" if world.is_exact else "n/a"
        worst = errors[np.abs(errors).argmax()]
        lines.append([name, f"{np.mean(truths):.1%}", f"{rates.mean():.1%}", f"{worst:+.1%}", covered, precision])
    header = ["World", "True rate", "Estimate", "Worst error", "Intervals that hold the truth", "Truly flip, at least"]
    show(f"Indirect twins against known ones: 20,000 rows, {len(SEEDS)} seeds", header, lines)


def without_effect():
    runs = each(in_world, [(name, seed) for name in WITHOUT_EFFECT for seed in SEEDS])
    lines = []
    for name in WITHOUT_EFFECT:
        figures = [runs[name, seed][0] for seed in SEEDS]
        highest = [max(found["rate"] for found in figures), max(found["interval"][1] for found in figures)]
        lines.append([name, *(f"{rate:.2%}" for rate in highest), sum(found["within_floor"] for found in figures)])
    show("Worlds with no group effect", ["World", "Highest rate", "Highest upper bound", "Within the floor"], lines)


def cost():
    adult = raw_rows("adult")
    blind = adult.drop(columns=["sex", "relationship"])
    models = {
        "LightGBM": pipeline(LGBMClassifier(verbose=-1, n_jobs=1), blind, "income"),
        "Logistic regression": pipeline(LogisticRegression(max_iter=300), blind, "income", scale=True),
    }
    audits = {"default": sized({}, tiny={"samples": 100, "budget": 100}), "real rows only": {"samples": 0, "budget": 0}}
    lines = []
    for name, model in models.items():
        for kind, options in audits.items():
            audit = partial(evenhand.audit, model, adult, protected="sex", target="income", jobs=1, **options)
            with one_core():
                without = fastest(audit)
                shifted = fastest(partial(audit, twins={"sex": {"shifts": SHIFTS}}))
            lines.append([name, kind, without, shifted, shifted / without])
    header = ["Model", "Audit", "Seconds without", "Seconds with", "Ratio"]
    show(f"All {len(adult):,} rows of Adult, with three shifted columns, on one core", header, lines)


def main():
    accuracy()
    without_effect()
    cost()
