"""The t-way paper's page."""

from itertools import combinations

from benchmarks import tway
from benchmarks.pages.formats import percent, table, with_range

PAGE = "papers/tway.md"

# Violations (by race or age, by sex, by both), as far as the paper's text gives them. Its parts for the SVM on Adult
# add up to 24.
PUBLISHED = {
    ("adult", "Logistic regression"): "58 (16, 11, 31)",
    ("adult", "Random forest"): "25 (10, 1, 14)",
    ("adult", "SVM"): "23 (5, 3, 16)",
    ("adult", "Network"): "11 (4, 5, 2)",
    ("german", "Network"): "26 (4, 10, 12)",
    ("compas", "Logistic regression"): "27 (11, 1, 15)",
    ("compas", "Random forest"): "37 (19, 3, 15)",
    ("compas", "SVM"): "24 (5, 1, 18)",
    ("compas", "Network"): "4",
}
PUBLISHED_OVERLAP = {"adult": 0, "german": 0, "compas": 4}


def blocks(results):
    runs = tway.VIOLATIONS.results(results)
    return {"violations": _violations(runs), "overlap": _overlap(runs)}


def _violations(runs):
    rows = []
    for run in runs.itertuples():
        only_both = set(run.violating).difference(run.by_other_alone, run.by_sex_alone)
        ours = f"{len(run.violating)} ({len(run.by_other_alone)}, {len(run.by_sex_alone)}, {len(only_both)})"
        paper = PUBLISHED.get((run.data, run.model), "not in the text")
        rows.append((run.data, run.model, paper, ours, with_range(run.our_violations)))
    return table(["Data", "Model", "Paper", "The authors' tests", "Our tests"], rows)


def _overlap(runs):
    rows = []
    for data, own in runs.groupby("data", sort=False):
        violating = [set(positions) for positions in own.violating]
        most_shared = max(len(first & second) for first, second in combinations(violating, 2))
        in_all = f"{len(set.intersection(*violating))} ({PUBLISHED_OVERLAP[data]})"
        ours = f"{with_range(own.our_tests.iloc[0])}, {percent(own.our_coverage.min(), 0)}"
        rows.append((data, own.tests.iloc[0], ours, len(set.union(*violating)), most_shared, in_all))
    header = ["Data", "The authors' tests", "Our tests, and their coverage", "Violate some model"]
    return table([*header, "Most that two models share", "Violate all four (paper)"], rows)
