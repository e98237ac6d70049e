"""BREAM's page."""

import numpy as np
import pandas as pd

from benchmarks import bream
from benchmarks.pages.filling import Chart
from benchmarks.pages.formats import add_legend, change, mean_of_lists, panels, percent, table, whole, with_range

PAGE = "papers/bream.md"
METHODS = ["AEQUITAS", "SG", "ADF", "BREAM"]
SHAPES = ["BREAM", "M2", "M3"]


def _by_case(columns, *rows):
    return pd.DataFrame(rows, index=bream.CASES, columns=columns)


TABLE_1 = {
    "bank age": (0.219, 0.091, 0.078, 0.037),
    "census age": (0.149, 0.081, 0.014, 0.008),
    "census sex": (0.045, 0.023, 0.005, 0.009),
    "census race": (0.094, 0.039, 0.007, 0.003),
    "credit age": (0.240, 0.196, 0.122, 0.075),
    "credit sex": (0.082, 0.051, 0.039, 0.024),
}
TABLE_3 = {"bank": 93.9, "census": 88.3, "credit": 99.3}
TABLES_5_AND_6 = _by_case(
    [*METHODS, "M2", "M3"],
    (932, 642, 8637, 8022, 7726, 8238),
    (672, 199, 8860, 9589, 8755, 9397),
    (1362, 70, 16576, 17357, 17743, 17569),
    (1307, 148, 11345, 11981, 11455, 11900),
    (1609, 577, 8984, 8024, 8117, 8258),
    (1304, 369, 16653, 15531, 15518, 15097),
)
TABLE_7 = _by_case(
    METHODS,
    (591, 319, 33, 58),
    (528, 734, 34, 47),
    (244, 2343, 48, 102),
    (323, 1155, 44, 99),
    (763, 449, 59, 98),
    (485, 745, 82, 125),
)
# From one run of FairSIFT's own code on the same networks.
FAIRSIFT = _by_case(
    ["findings", "cells"], (3754, 3069), (3871, 2431), (16765, 5653), (6975, 3203), (4076, 3864), (14614, 13433)
)


def blocks(results):
    runs = bream.SEARCHES.results(results)
    means = runs.groupby(["case", "variant"]).mean(numeric_only=True).unstack().reindex(runs.case.unique())
    milliseconds = 1000 * means.cpu_seconds / means.findings
    return {
        "claims": _claims(means.findings, milliseconds),
        "findings": _findings(runs),
        "curves": _curves(runs),
        "times": _times(milliseconds),
        "shadows": _shadows(runs, means.findings),
        "density": _density(bream.DENSITY.results(results)),
        "frontier": _frontier(means),
    }


def _fluctuation(findings):
    """By case: the range of the three shapes' findings, as a share of their mean."""
    return (findings[SHAPES].max(axis=1) - findings[SHAPES].min(axis=1)) / findings[SHAPES].mean(axis=1)


def _claims(findings, milliseconds):
    """The paper's side is worked out from its own tables, in the same way as ours."""

    def ratio(figures, other):
        return (figures.BREAM / figures[other]).mean()

    rows = []
    for other in METHODS[:-1]:
        sides = [f"{ratio(figures, other):.2f}" for figures in (findings, TABLES_5_AND_6)]
        rows.append((f"Findings, as a multiple of {other}'s", *sides))
    for other in METHODS[:-1]:
        sides = [change(ratio(figures, other)) for figures in (milliseconds, TABLE_7)]
        rows.append((f"Time per finding, against {other}'s", *sides))
    rows.append(("Findings, against a single shadow's", change(ratio(findings, "Single shadow")), "more in most cases"))
    rows.append(("Findings, against untrained shadows'", change(ratio(findings, "Untrained shadows")), "not tried"))
    sides = [percent(_fluctuation(figures).mean()) for figures in (findings, TABLES_5_AND_6)]
    rows.append(("Fluctuation over the shadows' shapes", *sides))
    return table(["BREAM", "Ours", "Paper"], rows)


def _findings(runs):
    rows = []
    for case, own in runs.groupby("case", sort=False):
        rows.append((case, *(with_range(own.findings[own.variant == method]) for method in METHODS)))
        rows.append(("paper", *TABLES_5_AND_6.loc[case, METHODS].map(whole)))
    return table(["Case", *METHODS], rows)


def _curves(runs):
    by_case = runs.groupby("case", sort=False)
    figure, every_axes = panels(by_case.ngroups, 3, sharex=True, sharey=True)
    for axes, (case, own) in zip(every_axes, by_case, strict=True):
        for variant in (*METHODS, "Single shadow"):
            curve = mean_of_lists(own.curve[own.variant == variant])
            axes.plot(np.linspace(0, own.queries.max(), len(curve)), curve, label=variant)
        axes.set(title=case)
    figure.supxlabel("queries", fontsize=10)
    figure.supylabel("findings", fontsize=10)
    add_legend(figure)
    return Chart(figure, "Findings against queries, for each method and case")


def _times(milliseconds):
    rows = [
        (case, *(f"{ours[method]:.3f} ({whole(TABLE_7.loc[case, method])})" for method in METHODS))
        for case, ours in milliseconds.iterrows()
    ]
    return table(["Case", *METHODS], rows)


def _shadows(runs, findings):
    rows = []
    for case, ours in findings.iterrows():
        shapes = [f"{whole(ours[shape])} ({whole(TABLES_5_AND_6.loc[case, shape])})" for shape in SHAPES]
        fluctuation = f"{percent(_fluctuation(findings)[case])} ({percent(_fluctuation(TABLES_5_AND_6)[case])})"
        own = runs[runs.case == case]
        ablations = [with_range(own.findings[own.variant == name]) for name in ("Single shadow", "Untrained shadows")]
        rows.append((case, *shapes, fluctuation, *ablations))
    header = ["Case", "M1: 64, 16", "M2: 64, 32, 8", "M3: 64, 16, 4", "Fluctuation"]
    return table([*header, "Single shadow", "Untrained shadows"], rows)


def _density(density):
    def listed(shares):
        return ", ".join(f"{100 * share:.1f}" for share in sorted(shares, reverse=True))

    rows = []
    for each in density.itertuples():
        data, _ = each.case.split()
        accuracy = f"{100 * each.accuracy:.1f} ({TABLE_3[data]})"
        densities = map(listed, (TABLE_1[each.case], each.densities, each.scaled_densities))
        rows.append((each.case, *densities, whole(each.rows), accuracy))
    return table(["Case", "Paper", "Raw columns", "Scaled columns", "Real rows", "Accuracy, % (paper)"], rows)


def _frontier(means):
    variants = ["frontier", "redraw", "BREAM", "AEQUITAS"]
    rows = []
    for case, ours in means.iterrows():
        cells = [f"{whole(ours['findings', variant])} / {whole(ours['cells', variant])}" for variant in variants]
        rows.append((case, *cells, " / ".join(FAIRSIFT.loc[case].map(whole))))
    return table(["Case", *variants, "FairSIFT"], rows)
