"""FIPSER's Tables 2 and 3: 22 cases, four methods and three seedings, beside the values in fipser_published.csv."""

import tomllib
from pathlib import Path

import pandas as pd

from benchmarks.common import config, each, search, show

REPAIRS = ["adf", "eidig", "neuronfair", "dice"]
SEEDINGS = ["random", "cluster", "fipser"]
PAPER_GAINS = {"adf": 53.77, "eidig": 84.06, "neuronfair": 10.35, "dice": 44.97}


def comparable(cell):
    """The other cells come from scripts with a wrong protected range, a broken EIDIG, or data that we lack."""
    if cell.method == "dice":
        return not cell.data.startswith("meps")
    return cell.method != "eidig" and (cell.data in ("census", "bank") or (cell.data, cell["index"]) == ("credit", 9))


def run(data, index, method, seeds, seed):
    file = config(f"fipser-{data}")
    protected = list(tomllib.loads(file.read_text())["columns"])[index - 1]
    options = {"strategy": method, "seeds": seeds, "n_seeds": 100, "seed": seed, "set": {"walk": "metropolis"}}
    found = search(config=file, protected=[protected], **options)
    return found["productive_seeds"], found["findings"], found["findings"] / found["seconds"]


def main():
    cells = pd.read_csv(Path(__file__).with_name("fipser_published.csv"))
    cells["comparable"] = cells.apply(comparable, axis=1)
    keys = ["data", "index", "method", "seeds"]
    # Three seeds for each cell that is compared with the paper, and one for the others.
    cases = [(*cell[:4], seed) for cell in cells.values for seed in range(3 if cell[-1] else 1)]
    runs = pd.DataFrame(
        [(*case[:4], *found) for case, found in each(run, cases).items()], columns=[*keys, "g", "t", "v"]
    )
    cells = cells.join(runs.groupby(keys).mean(), on=keys)

    for title, text in (
        ("Table 2: productive seeds and findings, ours / published (* comparable)", _counts),
        ("Table 3: findings a second, ours / published", lambda cell: f"{cell.v:,.0f} / {cell.speed:.1f}"),
    ):
        by_case = cells.groupby(["data", "index"], sort=False)
        header = ["Case", *(f"{method}, {seeds}" for method in REPAIRS for seeds in SEEDINGS)]
        show(title, header, [(f"{data} {index}", *part.apply(text, axis=1)) for (data, index), part in by_case])

    compared = cells[cells.comparable].assign(ratio=lambda part: part.t / part["T"])
    missed = compared[(compared.ratio - 1).abs() > 0.25]
    show(
        f"{len(compared) - len(missed)} of {len(compared)} comparable cells lie within 25%. The others:",
        ["Data", "Index", "Method", "Seeds", "Ours / published"],
        missed[[*keys, "ratio"]].values,
    )
    totals = cells.pivot(index=["method", "data", "index"], columns="seeds", values="t")
    gains = (totals.fipser / totals.cluster - 1).groupby("method")
    rows = [
        (name, f"{gains.mean()[name]:.0%}", f"{gains.median()[name]:.0%}", f"{PAPER_GAINS[name]:.0f}%")
        for name in REPAIRS
    ]
    show("FIPSER's gain in findings over cluster seeds", ["Method", "Mean", "Median", "Paper's mean"], rows)


def _counts(cell):
    return f"{cell.g:.0f} / {cell.G}; {cell.t:,.0f} / {cell['T']:,}{'*' * cell.comparable}"
