"""FIPSER's page."""

import numpy as np

from benchmarks import fipser
from benchmarks.fipser import METHODS, SEEDINGS
from benchmarks.pages.filling import Chart
from benchmarks.pages.formats import add_legend, change, mean_of_lists, panels, percent, table, verdict, whole
from benchmarks.retraining import DEFAULT

PAGE = "papers/fipser.md"

# The gains of FIPSER's seeds in percent, for each method, as the paper's text gives them.
GAINS = {
    ("productive_seeds", "random"): (34.05, 81.94, 0.62, 28.97),
    ("productive_seeds", "cluster"): (43.60, 75.94, 1.10, 31.46),
    ("findings", "random"): (46.02, 88.14, 9.44, 42.40),
    ("findings", "cluster"): (53.77, 84.06, 10.35, 44.97),
    ("speed", "random"): (40.79, 38.16, 27.66, 6.24),
    ("speed", "cluster"): (4.28, 6.82, 4.33, 11.21),
}
FIGURE_NAMES = {
    "productive_seeds": "Productive seeds",
    "findings": "Findings",
    "speed": "Findings per CPU second",
    "per_query": "Findings per query",
}
OVERHEAD = "0.778%"
# Table 1: rows and columns. Table 4: accuracy and fair pairs, of the original and with cluster and FIPSER's seeds.
TABLES_1_AND_4 = {
    "census": ((32561, 13), (0.8394, 0.9503), (0.8179, 0.9916), (0.8412, 0.9944)),
    "credit": ((600, 20), (0.6417, 0.9351), (0.4167, 1.0000), (0.4167, 1.0000)),
    "bank": ((45211, 16), (0.8888, 0.9928), (0.8794, 0.9993), (0.8914, 0.9999)),
    "compas": ((7214, 12), (0.9640, 0.9445), (0.9716, 0.9433), (0.9660, 0.9711)),
    "default": ((13636, 23), (0.8188, 0.9995), (0.8082, 0.9999), (0.8155, 1.0000)),
    "heart": ((297, 13), (0.7667, 0.9418), (0.8333, 0.9732), (0.7500, 0.9670)),
    "diabetes": ((768, 8), (0.6818, 0.7414), (0.3506, 1.0000), (0.3506, 1.0000)),
    "students": ((1044, 32), (0.9139, 0.9356), (0.8086, 1.0000), (0.9234, 0.9861)),
    "meps15": ((15830, 137), (0.8108, 0.9188), (0.8268, 0.9872), (0.8149, 0.9938)),
    "meps16": ((15675, 137), (0.8075, 0.9280), (0.8186, 0.9858), (0.8096, 0.9893)),
}
CLOSE = 0.25
KEYS = ["case", "method", "seeding"]


def blocks(results):
    runs = fipser.MINING.results(results)
    cells = _beside_the_paper(runs)
    ginis = runs.dropna(subset="gini").groupby("case").gini.mean().sort_values()
    retraining = fipser.RETRAINING.results(results)
    return {
        "gains": _gains(cells),
        "overhead": _overhead(cells),
        "misses": _misses(cells),
        "counts": _by_case(cells, _counts),
        "speeds": _by_case(cells, lambda cell: f"{whole(cell.speed)} ({cell.published_speed:.1f})"),
        "lorenz": _lorenz(runs.dropna(subset="gini"), ginis),
        "spread": _spread(fipser.SPREAD.results(results), ginis),
        "correlations": _correlations(cells, ginis),
        "data": _data(retraining),
        "retraining": _retraining(retraining),
    }


def _beside_the_paper(runs):
    """The mean of the runs for each case, method and seeding, with the paper's Tables 2 and 3."""
    published = fipser.PUBLISHED.rename(
        columns={"seeds": "seeding", "G": "published_seeds", "T": "published_findings", "speed": "published_speed"}
    )
    published["case"] = published.data + " " + published["index"].astype(str)
    cells = runs.groupby(KEYS, sort=False, as_index=False).mean(numeric_only=True).merge(published, on=KEYS)
    cells["speed"] = cells.findings / cells.cpu_seconds
    cells["per_query"] = cells.findings / cells.queries
    cells["comparable"] = cells.apply(_is_comparable, axis=1)
    return cells


def _is_comparable(cell):
    """The other cells come from scripts with a wrong protected range, a broken EIDIG, or data that we lack."""
    if cell.method == "dice":
        return not cell.data.startswith("meps")
    return cell.method != "eidig" and (cell.data in ("census", "bank") or cell.case == "credit 9")


def _ratios(cells, figure, method, seeding, baseline):
    """By case. One in which the baseline finds nothing has no ratio."""
    by_seeding = cells[cells.method == method].pivot(index="case", columns="seeding", values=figure)
    return (by_seeding[seeding] / by_seeding[baseline].replace(0, np.nan)).dropna()


def _gains(cells):
    rows = []
    for figure, name in FIGURE_NAMES.items():
        for baseline in ("random", "cluster"):
            texts = [change(_ratios(cells, figure, method, "fipser", baseline).mean()) for method in METHODS]
            if (figure, baseline) in GAINS:
                texts = [f"{ours} ({paper:+.1f}%)" for ours, paper in zip(texts, GAINS[figure, baseline], strict=True)]
            rows.append((name, baseline, *texts))
    for baseline in ("random", "cluster"):
        medians = [change(_ratios(cells, "findings", method, "fipser", baseline).median()) for method in METHODS]
        rows.append(("Findings, median case", baseline, *medians))
    return table(["Gain in", "Over seeds", *METHODS], rows)


def _overhead(cells):
    ranked = cells[cells.seeding == "fipser"]
    shares = ranked.seeding_cpu_seconds / ranked.cpu_seconds
    row = [percent(share) for share in (shares.mean(), shares.median(), shares.min(), shares.max())]
    return table(["Mean", "Median", "Least", "Most", "Paper's mean"], [[*row, OVERHEAD]])


def _misses(cells):
    compared = cells[cells.comparable]
    ratios = compared.findings / compared.published_findings
    missed = compared.assign(ratio=ratios)[(ratios - 1).abs() > CLOSE]
    rows = [
        (method, case, ", ".join(f"{cell.seeding} {cell.ratio:.2f}" for cell in part.itertuples()))
        for (method, case), part in missed.groupby(["method", "case"], sort=False)
    ]
    hits = len(compared) - len(missed)
    summary = f"{hits} of the {len(compared)} comparable counts lie within {CLOSE:.0%} of the paper's. The others:"
    return f"{summary}\n\n{table(['Method', 'Case', 'Ours / published, by seeds'], rows)}"


def _counts(cell):
    seeds = f"{cell.productive_seeds:.0f} ({cell.published_seeds})"
    return f"{seeds}; {whole(cell.findings)} ({whole(cell.published_findings)}){' ‡' * (not cell.comparable)}"


def _by_case(cells, text):
    rows = [
        (case, method, *map(text, part.itertuples()))
        for (case, method), part in cells.groupby(["case", "method"], sort=False)
    ]
    return table(["Case", "Method", *SEEDINGS], rows)


def _lorenz(runs, ginis):
    figure, every_axes = panels(len(ginis), 8, width=1.15, height=1.45)
    for axes, (case, gini) in zip(every_axes, ginis.items(), strict=True):
        curve = mean_of_lists(runs.lorenz[runs.case == case])
        shares = np.linspace(0, 1, len(curve))
        axes.fill_between(shares, curve, shares)
        axes.set(xticks=[], yticks=[], xlim=(0, 1), ylim=(0, 1))
        axes.set_title(f"{case}\nGini {gini:.2f}", fontsize=9)
    figure.supxlabel("share of the seeds, poorest first", fontsize=10)
    figure.supylabel("share of the findings", fontsize=10)
    return Chart(figure, "The Lorenz curve of the findings per seed, for each case")


def _spread(spread, ginis):
    figure, every_axes = panels(len(METHODS), 2, width=4, sharex=True)
    for axes, method in zip(every_axes, METHODS, strict=True):
        for seeding in SEEDINGS:
            own = spread[(spread.method == method) & (spread.seeding == seeding)]
            findings = own.set_index("case").findings[ginis.index]
            [worst] = axes.plot(ginis, findings.map(min), linewidth=1, label=seeding)
            axes.plot(ginis, findings.map(max), "--", linewidth=1, color=worst.get_color())
        axes.set(title=method, yscale="symlog")
    figure.supxlabel("Gini coefficient of the case", fontsize=10)
    figure.supylabel("findings: worst run solid, best run dashed", fontsize=10)
    add_legend(figure)
    return Chart(figure, "The best and the worst run of each kind of seed, against the imbalance of the case")


def _correlations(cells, ginis):
    rows = [
        (seeding, *(f"{_ratios(cells, 'findings', method, seeding, 'random').corr(ginis):.2f}" for method in METHODS))
        for seeding in ("cluster", "fipser")
    ]
    return table(["Seeds", *METHODS], rows)


def _data(retraining):
    rows = []
    for data, runs in retraining.groupby("data", sort=False):
        (row_count, column_count), *_ = TABLES_1_AND_4[data]
        ours = runs.iloc[0]
        rows.append((data, f"{whole(ours.rows)} ({whole(row_count)})", f"{ours['columns']} ({column_count})"))
    return table(["Data", "Rows", "Columns"], rows)


def _retraining(retraining):
    def both(runs, model, published):
        ours = (runs[f"{model}_accuracy"].mean(), runs[f"{model}_fair_pairs"].mean())
        return " / ".join(f"{100 * own:.1f} ({100 * paper:.1f})" for own, paper in zip(ours, published, strict=True))

    rows = []
    for data, runs in retraining.groupby("data", sort=False):
        _, original, *published = TABLES_1_AND_4[data]
        row = [data, both(runs, "original", original), f"{100 * runs.refit_accuracy.mean():.1f}"]
        for seeding, paper in zip(("cluster", "fipser"), published, strict=True):
            own = runs[runs.seeding == seeding]
            row.append(f"{both(own, 'retrained', paper)}, {verdict(own)}")
        own = runs[runs.seeding == DEFAULT]
        row.append(
            f"{100 * own.retrained_accuracy.mean():.1f} / {100 * own.retrained_fair_pairs.mean():.1f}, {verdict(own)}"
        )
        rows.append(row)
    return table(
        ["Data", "Original", "Plain refit's accuracy", "DICE, cluster seeds", "DICE, FIPSER's seeds", DEFAULT], rows
    )
