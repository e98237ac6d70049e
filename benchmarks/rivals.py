"""Every labels-only strategy on real model types over the raw data, without using the data as seeds."""

import functools

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

from benchmarks.common import ROOT, TARGETS, each, pipeline, raw, search, show
from evenhand.strategies import STRATEGIES

RIVALS = [name for name, method in STRATEGIES.items() if method.needs == "labels"]
CASES = [("adult", "forest", "sex"), ("bank", "boosted", "age"), ("german", "svm", "sex")]
BUDGETS = (2000, 50_000)
SEEDS = range(5)


@functools.cache
def subject(data, kind):
    frame = raw(data).drop(columns="c_charge_desc", errors="ignore").dropna()
    estimator = {
        "forest": RandomForestClassifier(random_state=0, min_samples_leaf=3),
        "boosted": LGBMClassifier(verbose=-1, n_jobs=1),
        "svm": SVC(),
    }[kind]
    model = pipeline(
        estimator, frame.sample(min(len(frame), 10_000), random_state=0), TARGETS[data], scale=kind == "svm"
    )
    columns = {
        name: {"type": "integer", "min": int(cells.min()), "max": int(cells.max())}
        if cells.dtype.kind == "i"
        else {"type": "category", "values": sorted(cells.unique())}
        for name, cells in frame.drop(columns=TARGETS[data]).items()
    }
    return model, columns


def run(case, strategy, budget):
    model, columns = subject(*case[:2])
    options = {"columns": columns, "protected": case[2], "strategy": strategy, "budget": budget, "labels_only": True}
    return [search(model, seed=seed, **options) for seed in SEEDS]


def main():
    runs = each(run, [(case, name, budget) for case in CASES for name in RIVALS for budget in BUDGETS])

    def cell(found):
        return " / ".join(f"{np.mean([each[key] for each in found]):,.0f}" for key in ("findings", "cells"))

    for budget in BUDGETS:
        rows = [(", ".join(case), *(cell(runs[case, name, budget]) for name in RIVALS)) for case in CASES]
        show(f"Findings / cells at {budget:,} queries", ["Case", *RIVALS], rows)
    draw(runs, ROOT / "docs" / "curves.svg")


def draw(runs, path):
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure((10, 3.2), layout="constrained")
    queries = np.linspace(0, BUDGETS[-1], 26)
    for axes, case in zip(figure.subplots(1, len(CASES), sharey=True), CASES, strict=True):
        for name in RIVALS:
            curves = [np.interp(queries, *np.array(found["curve"]).T) for found in runs[case, name, BUDGETS[-1]]]
            axes.plot(queries, np.mean(curves, axis=0), label=name, linewidth=2.5 if name == "frontier" else 1.2)
        axes.set(title=", ".join(case), xlabel="queries", xticks=[0, 25_000, 50_000])
    figure.axes[0].set_ylabel("findings")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "curves"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
