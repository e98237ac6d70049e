"""frontier --realistic on raw Adult, judged by a check that the search does not use; and the synthesiser."""

import itertools

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score

import evenhand
from benchmarks.common import each, pipeline, raw, show

LINK = {"sex": {"links": {"relationship": {"Male": "Husband", "Female": "Wife"}}}}


def share_with_known_pairs(rows, data):
    """How many rows have only pairs of values that occur in the data, with numbers in ten equal-frequency bins."""
    both = pd.concat([data, rows[data.columns]], ignore_index=True)
    codes = {}
    for name, cells in both.items():
        numeric = cells.dtype.kind in "if"
        codes[name] = (
            np.searchsorted(data[name].quantile(np.arange(1, 10) / 10), cells)
            if numeric
            else pd.factorize(cells)[0] + 1
        )
    pairs = [codes[first] * 1000 + codes[second] for first, second in itertools.combinations(codes, 2)]
    return np.all([np.isin(pair[len(data) :], pair[: len(data)]) for pair in pairs], axis=0).mean()


def split():
    adult = raw("adult").sample(frac=1, random_state=0)
    return adult[:40_000], adult[40_000:]


def run(realistic, linked, seed):
    data = split()[0]
    model = pipeline(LGBMClassifier(verbose=-1, n_jobs=1), data, "income")
    options = {"protected": "sex", "target": "income", "twins": LINK if linked else {}, "seed": seed, "jobs": 1}
    result = evenhand.search(model, data, realistic=realistic, budget=50_000, **options)
    found = result.to_dict()["search"]
    rows = result.findings
    couples = pd.concat(
        [rows.sex + rows.relationship, rows["twin.sex"] + rows.get("twin.relationship", rows.relationship)]
    )
    known = share_with_known_pairs(rows, data.drop(columns="income"))
    return found["findings"], found["cells"], 100 * known, couples.isin(["FemaleHusband", "MaleWife"]).sum()


def main():
    cases = {"--realistic": (True, False), "--realistic, linked": (True, True), "unconstrained": (False, False)}
    runs = each(run, [(*case, seed) for case in cases.values() for seed in range(3)])
    data, held_out = (part.drop(columns="income") for part in split())
    rows = [(name, *np.mean([runs[*case, seed] for seed in range(3)], axis=0)) for name, case in cases.items()]
    rows.append(("held-out real rows", "", "", 100 * share_with_known_pairs(held_out, data), ""))
    show(
        "frontier on raw Adult, mean of three seeds",
        ["Rows", "Findings", "Cells", "% with known pairs", "Female husbands, male wives"],
        rows,
    )

    mixed = pd.get_dummies(pd.concat([held_out, evenhand.synthesise(data, len(held_out))]))
    forest = RandomForestClassifier(min_samples_leaf=5, n_jobs=-1, random_state=0)
    auc = cross_val_score(forest, mixed, np.repeat([0, 1], len(held_out)), cv=3, scoring="roc_auc").mean()
    show("The synthesiser", ["AUC of a forest that tells its rows from real ones (0.5 is ideal)"], [[auc]])
