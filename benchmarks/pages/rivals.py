"""The comparison of all strategies."""

import numpy as np
from matplotlib import colormaps

from benchmarks import rivals
from benchmarks.pages.filling import Chart
from benchmarks.pages.formats import add_legend, mean_of_lists, panels, percent, table, whole, with_range

PAGE = "papers/comparison.md"


def blocks(results):
    runs = rivals.COMPARISON.results(results)
    before = rivals.BEFORE.results(results).set_index("case")
    runs = runs.astype({"held_out_rate": float, "uniform_rate": float})
    runs["held_out_fall"] = 1 - runs.held_out_rate / runs.case.map(before.held_out_rate)
    runs["uniform_fall"] = 1 - runs.uniform_rate / runs.case.map(before.uniform_rate)
    return {"leaders": _leaders(runs), "strategies": _strategies(runs, before), "curves": _curves(runs)}


def _whole_percent(share):
    return f"{round(100 * share)}%"


def _leaders(runs):
    """For each measure and case: the best strategy's mean, and frontier's."""
    measures = {
        "Findings": ("findings", whole),
        "Cells": ("cells", whole),
        "Reach": ("reach", _whole_percent),
        "Fall on held-out rows": ("held_out_fall", _whole_percent),
        "Fall on uniform rows": ("uniform_fall", _whole_percent),
    }
    by_case = runs.groupby("case", sort=False)
    rows = []
    for name, (figure, text) in measures.items():
        cells = []
        for _, own in by_case:
            means = own.groupby("variant", sort=False)[figure].mean(skipna=False).fillna(-np.inf)
            rival = means.drop([variant for variant in means.index if variant.startswith("frontier")]).idxmax()
            shown = [f"{each} {text(means[each])}" for each in ("frontier", rival) if np.isfinite(means[each])]
            cells.append("; ".join(shown))
        rows.append((name, *cells))
    return table(["Measure", *by_case.groups], rows)


def _strategies(runs, before):
    def fall(values):
        return "too few findings" if values.isna().any() else with_range(values, _whole_percent)

    header = ["Strategy", "Queries", "Findings", "Cells", "Founders", "Reach", "Fall, held-out", "Fall, uniform"]
    parts = []
    for case, of_case in runs.groupby("case", sort=False):
        rows = [
            (
                variant,
                with_range(own.queries),
                with_range(own.findings),
                whole(own.cells.mean()),
                whole(own.founders.mean()),
                with_range(own.reach, _whole_percent),
                fall(own.held_out_fall),
                fall(own.uniform_fall),
            )
            for variant, own in of_case.groupby("variant", sort=False)
        ]
        rates = before.loc[case]
        flipped = whole(rates.held_out_rate * rates.held_out_rows)
        parts.append(
            f"**{case}.** Before retraining, {flipped} of {whole(rates.held_out_rows)} held-out rows flip, and "
            f"{percent(rates.uniform_rate)} of uniform rows.\n\n{table(header, rows)}"
        )
    return "\n\n".join(parts)


def _curves(runs):
    by_case = runs.groupby("case", sort=False)
    colours = dict(zip(rivals.VARIANTS, colormaps["tab20"].colors, strict=False))
    figure, every_axes = panels(by_case.ngroups, 2, width=4, sharex=True, sharey=True)
    for axes, (case, of_case) in zip(every_axes, by_case, strict=True):
        for variant, own in of_case.groupby("variant", sort=False):
            curve = mean_of_lists(own.curve)
            axes.plot(np.linspace(0, of_case.queries.max(), len(curve)), curve, label=variant, color=colours[variant])
        axes.set(title=case)
    figure.supxlabel("queries", fontsize=10)
    figure.supylabel("findings", fontsize=10)
    add_legend(figure)
    return Chart(figure, "Findings against queries, for each strategy and model")
