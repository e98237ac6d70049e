"""frontier --realistic on raw Adult, judged by a check that the search does not use; and the synthesiser."""

import itertools

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score

import evenhand
from benchmarks.common import pipeline, raw
from benchmarks.experiment import Experiment, grid
from benchmarks.size import repeats, sized

LINK = {"sex": {"links": {"relationship": {"Male": "Husband", "Female": "Wife"}}}}
SEARCHES = {"--realistic": (True, {}), "--realistic, linked": (True, LINK), "unconstrained": (False, {})}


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
    rows = sized(40_000, quick=10_000, tiny=1000)
    return adult[:rows], adult[rows : 2 * rows]


def search(seed, rows):
    data, _ = split()
    realistic, twins = SEARCHES[rows]
    model = pipeline(LGBMClassifier(verbose=-1, n_jobs=1), data, "income")
    options = {"protected": "sex", "target": "income", "twins": twins, "seed": seed, "jobs": 1}
    result = evenhand.search(model, data, realistic=realistic, budget=sized(50_000, quick=10_000, tiny=500), **options)
    found = result.findings
    twin_relationships = found.get("twin.relationship", found.relationship)
    couples = pd.concat([found.sex + found.relationship, found["twin.sex"] + twin_relationships])
    return {
        "findings": len(found),
        "cells": result.to_dict()["search"]["cells"],
        "known_pairs": share_with_known_pairs(found, data.drop(columns="income")),
        "impossible_couples": couples.isin(["FemaleHusband", "MaleWife"]).sum(),
    }


def held_out_rows():
    data, held_out = (part.drop(columns="income") for part in split())
    mixed = pd.get_dummies(pd.concat([held_out, evenhand.synthesise(data, len(held_out))]))
    forest = RandomForestClassifier(min_samples_leaf=5, random_state=0)
    aucs = cross_val_score(forest, mixed, np.repeat([0, 1], len(held_out)), cv=3, scoring="roc_auc")
    return {"known_pairs": share_with_known_pairs(held_out, data), "synthesiser_auc": aucs.mean()}


FINDINGS = Experiment("realism-findings", search, lambda: grid(seed=repeats(3), rows=SEARCHES))
HELD_OUT = Experiment("realism-held-out", held_out_rows, grid)
EXPERIMENTS = [FINDINGS, HELD_OUT]
