"""EIDIG's page."""

from itertools import zip_longest

import numpy as np
import pandas as pd

from benchmarks import eidig
from benchmarks.pages.filling import Chart
from benchmarks.pages.formats import add_legend, change, mean_of_lists, panels, percent, table, verdict, whole

PAGE = "papers/eidig.md"

# A phase's variants by their names in the paper, each with its published gains over ADF in findings and in speed.
CLAIMS = {
    "Both": {"EIDIG-5": ("EIDIG-5", "+25.8%", "+81.3%"), "EIDIG-inf": ("EIDIG-inf", "+19.1%", "+121.5%")},
    "Global": {"EIDIG-G": ("decay 0", "+1.4%", "+9.7%"), "EIDIG": ("decay 0.5", "+29.2%", "+59.5%")},
    "Local": {
        "EIDIG-G": ("interval 1", "about 0", "+10.6%"),
        "EIDIG-5": ("interval 5", "-3.7%", "+164.1%"),
        "EIDIG-inf": ("interval inf", "-9.2%", "+242.9%"),
    },
}
# Table 1: the domain's size, then accuracy and F1 before retraining and after it with ADF, EIDIG-5 and EIDIG-inf.
TABLE_1 = {
    "census": (2.96e9, (84.32, 0.6258), (83.66, 0.5632), (84.12, 0.6131), (84.11, 0.6324)),
    "credit": (1.01e11, (78.25, 0.5756), (77.25, 0.5517), (77.00, 0.5619), (74.50, 0.5750)),
    "bank": (2.34e8, (89.22, 0.2756), (89.03, 0.3351), (89.14, 0.3199), (89.00, 0.3291)),
}
# Table 2: the domain rate in percent, in the same order.
TABLE_2 = {
    "census age": (11.78, 4.45, 2.28, 2.64),
    "census race": (9.33, 2.61, 1.00, 1.24),
    "census sex": (3.81, 1.24, 0.89, 1.27),
    "census age,race": (21.20, 7.18, 3.31, 3.92),
    "census age,sex": (15.54, 5.70, 3.18, 3.90),
    "census race,sex": (13.16, 3.87, 1.90, 2.51),
    "credit age": (28.70, 3.93, 4.20, 3.64),
    "credit sex": (10.23, 3.64, 3.41, 3.21),
    "credit sex,age": (38.42, 7.58, 7.63, 6.90),
    "bank age": (10.36, 3.73, 2.83, 3.22),
}
PUBLISHED_CUTS = ("73.0%", "81.2%", "80.0%")


def blocks(results):
    both = eidig.BOTH_PHASES.results(results)
    phases = {
        "Both": _means(both),
        "Global": _means(eidig.GLOBAL_PHASE.results(results)),
        "Local": _means(eidig.LOCAL_PHASE.results(results)),
    }
    retraining = eidig.RETRAINING.results(results)
    return {
        "gains": _gains(phases),
        "counts": _by_benchmark(phases, "findings"),
        "speeds": _by_benchmark(phases, "speed"),
        "convergence": _convergence(phases),
        "decay": _decay(phases["Global"]),
        "interval": _interval(phases["Local"]),
        "curves": _curves(eidig.SIMILARITY.results(results), eidig.BY_SEED_COUNT.results(results), both),
        "rates": _rates(retraining),
        "accuracy": _accuracy(retraining),
    }


def _means(runs):
    """A row for each benchmark, and a column for each figure and variant."""
    means = runs.groupby(["benchmark", "variant"], sort=False).mean(numeric_only=True)
    means["speed"] = means.findings / means.cpu_seconds
    means["per_query"] = means.findings / means.queries
    if "iterations" in means:
        means["success"] = means.findings / means.iterations
    return means.unstack().reindex(runs.benchmark.unique())


def _against_adf(means, figure, variant):
    return change((means[figure, variant] / means[figure, "ADF"]).mean())


def _gains(phases):
    rows = []
    for phase, claims in CLAIMS.items():
        for name, (variant, findings, speed) in claims.items():
            ours = [
                _against_adf(phases[phase], each, variant) for each in ("findings", "speed", "per_query", "gradients")
            ]
            rows.append((phase, name, ours[0], findings, ours[1], speed, *ours[2:]))
    header = ["Phases", "Method", "Findings", "Paper", "Findings per CPU second", "Paper's speed-up"]
    return table([*header, "Findings per query", "Gradients"], rows)


def _by_benchmark(phases, figure):
    columns = {}
    for phase, claims in CLAIMS.items():
        columns[f"{phase}: ADF"] = phases[phase][figure, "ADF"]
        for name, (variant, _, _) in claims.items():
            columns[f"{phase}: {name}"] = phases[phase][figure, variant]
    return table(["Benchmark", *columns], pd.DataFrame(columns).map(whole).itertuples())


def _convergence(phases):
    claims = [
        ("Iterations per seed, EIDIG-G", "Global", "iterations", "decay 0", "about 0"),
        ("Iterations per seed, EIDIG", "Global", "iterations", "decay 0.5", "-8.7%"),
        ("Findings per iteration, EIDIG", "Global", "success", "decay 0.5", "+44.8%"),
        ("Distinct rows explored in both phases, EIDIG-5", "Both", "queries", "EIDIG-5", "+24.8%"),
        ("Distinct rows explored in both phases, EIDIG-inf", "Both", "queries", "EIDIG-inf", "+19.7%"),
    ]
    rows = [
        (name, _against_adf(phases[phase], figure, variant), paper) for name, phase, figure, variant, paper in claims
    ]
    return table(["Against ADF", "Ours", "Paper"], rows)


def _sweep(means, variants, setting, figures):
    rows = [(name, *(_against_adf(means, figure, each) for each in variants)) for name, figure in figures.items()]
    return table([setting, *(variant.split()[1] for variant in variants)], rows)


def _decay(means):
    figures = {"Findings": "findings", "Findings per CPU second": "speed", "Iterations per seed": "iterations"}
    return _sweep(means, eidig.DECAYS, "`decay`", figures)


def _interval(means):
    figures = {"Findings": "findings", "Findings per CPU second": "speed", "Gradients": "gradients"}
    return _sweep(means, eidig.INTERVALS, "`update_interval`", figures)


def _curves(similarity, by_seed_count, both):
    figure, (cosines, counts, seconds) = panels(3, 3, height=3)
    styles = {"row_gradient": "-", "twin_gradient": "--", "column_weights": ":"}
    for name, style in styles.items():
        means = mean_of_lists(similarity[name])
        cosines.plot(np.arange(len(means)) + 1, means, style, color="black", label=name.replace("_", " "))
    cosines.set(title="Figure 3", xlabel="step", ylabel="cosine with the step before", ylim=(0, 1))
    for variant in eidig.METHODS:
        found = by_seed_count.findings[by_seed_count.variant == variant]
        counts.plot(eidig.SEED_COUNTS, mean_of_lists(found), label=variant)
        seconds.plot(eidig.FINDING_COUNTS, mean_of_lists(both.seconds_to_reach[both.variant == variant]))
    counts.set(title="Figure 8", xlabel="seeds", ylabel="findings", ylim=0)
    seconds.set(title="Figure 9", xlabel="findings", ylabel="CPU seconds", ylim=0)
    add_legend(figure)
    return Chart(figure, "The likeness of successive gradients, findings against seeds, and CPU time against findings")


def _rates(retraining):
    """In percent, with the paper's in brackets."""
    rows = []
    cuts = []
    for _, runs in retraining.groupby("data", sort=False):
        before = pd.DataFrame(list(runs.before)).mean()
        after = pd.DataFrame(list(runs.after), index=runs.variant).groupby("variant", sort=False).mean()
        marks = ["", *("" if runs.accepted[runs.variant == variant].all() else " †" for variant in after.index)]
        for name in before.index:
            ours = [before[name], *after[name]]
            papers = [f" ({paper:.2f})" for paper in TABLE_2[name]]
            cells = zip_longest(ours, papers, marks, fillvalue="")
            rows.append((name, *(f"{100 * rate:.2f}{paper}{mark}" for rate, paper, mark in cells)))
            cuts.append(1 - after[name] / before[name])
    mean_cuts = zip_longest(np.mean(cuts, axis=0), [f" ({paper})" for paper in PUBLISHED_CUTS], fillvalue="")
    rows.append(("Mean cut", "", *(f"{percent(cut)}{paper}" for cut, paper in mean_cuts)))
    return table(["Benchmark", "Before", *retraining.variant.unique()], rows)


def _accuracy(retraining):
    def scores(runs, model):
        return f"{100 * runs[f'{model}_accuracy'].mean():.2f} / {runs[f'{model}_f1'].mean():.2f}"

    rows = []
    for data, runs in retraining.groupby("data", sort=False):
        size, *published = TABLE_1[data]
        papers = [f"{accuracy:.2f} / {f1:.2f}" for accuracy, f1 in published]
        sizes = f"{runs.domain_size.iloc[0]:.2e} ({size:.2e})"
        rows.append((data, sizes, "original", scores(runs, "original"), papers[0], ""))
        rows.append(("", "", "plain refit", scores(runs, "refit"), "", ""))
        for variant, paper in zip_longest(runs.variant.unique(), papers[1:], fillvalue=""):
            own = runs[runs.variant == variant]
            rows.append(("", "", variant, scores(own, "retrained"), paper, verdict(own)))
    return table(["Data", "Rows in the domain (paper)", "Network", "Accuracy / F1", "Paper", "Our rule"], rows)
