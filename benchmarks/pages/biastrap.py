"""BiasTrap's page."""

import numpy as np

from benchmarks import biastrap
from benchmarks.pages.filling import Chart
from benchmarks.pages.formats import add_legend, panels, table, whole

PAGE = "papers/biastrap.md"

# Table 1: flips and listed twins, for each model.
PUBLISHED = {
    "COMPAS": [(2297, 66565), (2027, 48331), (1655, 31691), (2140, 40670), (2189, 49462)],
    "Credit": [(1149, 6580), (1024, 4527), (2991, 10493), (2597, 10028), (1281, 5837)],
    "Census": [(1851, 44055), (1035, 24264), (684, 20360), (1537, 40487), (910, 20499)],
}


def blocks(results):
    likeness = biastrap.LIKENESS.results(results).iloc[0]
    return {
        "flips": _flips(biastrap.MONITORED.results(results)),
        "moments": _moments(likeness),
        "correlations": _correlations(likeness),
    }


def _flips(runs):
    def cells(pairs):
        return [f"{whole(flips)} / {whole(twins)}" for flips, twins in pairs]

    rows = []
    for data, own in runs.groupby("data", sort=False):
        agreeing = f"{own.equals_brute_force.sum()} of {len(own)}"
        rows.append((data, *cells(zip(own.flips, own.listed_twins, strict=True)), agreeing))
        if data in PUBLISHED:
            rows.append(("paper", *cells(PUBLISHED[data]), ""))
    return table(["Data", *biastrap.MODELS, "Equal brute force"], rows)


def _moments(likeness):
    figure, every_axes = panels(2, 2, width=3.6, height=3.2)
    for axes, name, title in zip(every_axes, ("means", "spreads"), ("Means", "Standard deviations"), strict=True):
        real = likeness[f"real_{name}"]
        for column, *point in zip(likeness["columns"], real, likeness[f"synthetic_{name}"], strict=True):
            axes.plot(*point, "o", label=column)
        axes.plot([min(real), max(real)], [min(real), max(real)], color="grey", linewidth=0.5)
        axes.set(title=title, xlabel="real", ylabel="synthetic", xscale="log", yscale="log")
        axes.minorticks_off()
    add_legend(figure)
    return Chart(figure, "Each column's mean and standard deviation, synthetic against real")


def _correlations(likeness):
    real = np.array(likeness.real_correlations, dtype=float)
    synthetic = np.array(likeness.synthetic_correlations, dtype=float)
    gap = np.abs(real - synthetic)
    matrices = {"Real": real, "Synthetic": synthetic, f"Difference, at most {np.nanmax(gap):.2f}": gap}
    figure, every_axes = panels(3, 3, height=3.6, sharey=True)
    places = range(len(real))
    for axes, (title, matrix) in zip(every_axes, matrices.items(), strict=True):
        image = axes.imshow(matrix, vmin=-1, vmax=1, cmap="RdBu_r", interpolation="none")
        axes.set_xticks(places, likeness["columns"], rotation=90)
        axes.set_yticks(places, likeness["columns"])
        axes.set_title(title)
    figure.colorbar(image)
    return Chart(figure, "The correlations between columns in the real and the synthetic rows, and their difference")
