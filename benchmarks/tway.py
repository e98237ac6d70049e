"""The t-way paper's experiment: three data sets against four kinds of model."""

import warnings

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from benchmarks.common import TARGETS, each, pipeline, raw, search, show

MODELS = {
    "LR": LogisticRegression,
    "RF": lambda: RandomForestClassifier(random_state=0),
    "SVM": SVC,
    "MLP": lambda: MLPClassifier((64, 32), early_stopping=True, random_state=0),
}
SVM_ROWS = 8000  # its training time grows with the square of the rows
OTHER = {"adult": "race", "german": "age", "compas": "race"}  # protected beside sex
PUBLISHED_TESTS = {"adult": 676, "german": 81, "compas": 64}
# Violations (by the other attribute, by sex, by both), as far as the paper's text gives them. Its parts for the SVM on
# Adult add up to 24.
PUBLISHED = {
    ("adult", "LR"): "58 (16, 11, 31)",
    ("adult", "RF"): "25 (10, 1, 14)",
    ("adult", "SVM"): "23 (5, 3, 16)",
    ("adult", "MLP"): "11 (4, 5, 2)",
    ("german", "MLP"): "26 (4, 10, 12)",
    ("compas", "LR"): "27 (11, 1, 15)",
    ("compas", "RF"): "37 (19, 3, 15)",
    ("compas", "SVM"): "24 (5, 1, 18)",
    ("compas", "MLP"): "4 (2 by one, 2)",
}


def prepared(name):
    """As many columns as the paper has, with AIF360's complete rows and its two age groups for German."""
    frame = raw(name).drop(columns=["fnlwgt", "c_charge_desc"], errors="ignore")
    frame = frame[~(frame.isna() | frame.isin(["?"])).any(axis=1)]
    return frame.assign(age=np.where(frame.age > 25, "over 25", "to 25")) if name == "german" else frame


def run(name, kind):
    frame = prepared(name)
    train = frame.sample(min(len(frame), SVM_ROWS), random_state=0) if kind == "SVM" else frame
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = pipeline(MODELS[kind](), train, TARGETS[name], scale=True)
    options = {"protected": [OTHER[name], "sex"], "target": TARGETS[name], "strategy": "tway"}
    return [search(model.predict, frame, **options, set={"mine": mine})["tway"] for mine in (True, False)]


def violations(found, other):
    causes = {tuple(cause["protected"]): cause["violations"] for cause in found["by_attributes"]}
    parts = (causes.get(cause, 0) for cause in [(other,), ("sex",), (other, "sex")])
    return f"{found['violations']} ({', '.join(map(str, parts))})"


def main():
    rows = [
        (
            name,
            kind,
            f"{mined['tests']} ({PUBLISHED_TESTS[name]})",
            f"{mined['coverage']:.0%}",
            violations(mined, OTHER[name]),
            PUBLISHED.get((name, kind), "not in the text"),
            f"{violations(plain, OTHER[name])} of {plain['tests']}",
        )
        for (name, kind), (mined, plain) in each(run, [(name, kind) for name in OTHER for kind in MODELS]).items()
    ]
    header = ["Data", "Model", "Tests (published)", "Coverage", "Violations", "Published", "Without mined rules"]
    show("2-way tests: violations in all (by race or age, by sex, by both)", header, rows)
