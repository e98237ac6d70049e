"""frontier's rate, the tree fast path, two cores against one, and large files."""

import tempfile
import time
import tomllib
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits

import evenhand
from benchmarks.common import config, fastest, in_own_process, pipeline, raw_rows, search, show
from benchmarks.dense import runtime_rate
from benchmarks.searches import study_of
from benchmarks.size import sized

ROWS_ONLY = {"target": "income", "samples": 0, "budget": 0}

# frontier's mean findings and cells at 50,000 queries in release 0.1.0, over the same seeds.
RELEASED = {
    ("bank", "age"): (21_783, 21_136),
    ("census", "age"): (20_845, 13_963),
    ("census", "sex"): (21_077, 9_152),
    ("census", "race"): (21_010, 11_804),
    ("credit", "age"): (22_624, 22_607),
    ("credit", "sex"): (20_985, 19_684),
}
SEEDS = range(sized(5, tiny=1))
MANY = sized(2_000_000, tiny=2000)  # queries, or rows of the domain


def without_data(folder, protected, **options):
    file = config(folder)
    columns = tomllib.loads(file.read_text())["columns"]
    return search(file.with_name("model.h5"), columns=columns, protected=protected, labels_only=True, **options)


def frontier_rate():
    """The best of four runs of each. They take turns, so that a busy moment cannot fall on only one of them."""
    study = study_of(config("bream-census"), protected="age")
    runs = []
    bare_rates = []
    for _ in range(4):
        runs.append(without_data("bream-census", "age", budget=MANY))
        bare_rates.append(runtime_rate(study))
    best = min(runs, key=lambda found: found["seconds"])
    ours = best["queries"] / best["seconds"]
    bare = max(bare_rates)
    return ours / 1e6, bare / 1e6, f"{ours / bare:.1%}", best["findings"], best["cells"]


def frontier_power(case):
    data, protected = case
    runs = [without_data(f"bream-{data}", protected, budget=sized(50_000, tiny=500), seed=seed) for seed in SEEDS]
    findings, cells = np.mean([(found["findings"], found["cells"]) for found in runs], axis=0)
    return " ".join(case), findings, cells, *RELEASED[case]


def frontier():
    with threadpool_limits(1):
        header = ["Million queries/s", "ONNX Runtime, million rows/s", "Share", "Findings", "Cells"]
        show("frontier, 2 million queries on bream-census (age), one core", header, [frontier_rate()])
        header = ["Case", "Findings", "Cells", "Findings in 0.1.0", "Cells in 0.1.0"]
        show("frontier, 50,000 queries, the mean of five seeds", header, map(frontier_power, RELEASED))


def trees(name, estimator, adult):
    model = pipeline(estimator, adult, "income")
    inputs = adult.drop(columns="income")
    evenhand.audit(model, adult.head(200), protected="age", jobs=1, **ROWS_ONLY)
    began = time.perf_counter()
    flips = evenhand.audit(model, adult, protected="age", jobs=1, **ROWS_ONLY).flips
    ours = time.perf_counter() - began
    began = time.perf_counter()
    ages = range(adult.age.min(), adult.age.max() + 1)
    decisions = model.predict(pd.concat([inputs.assign(age=age) for age in ages])).reshape(len(ages), -1)
    expected = np.flatnonzero((decisions != decisions[0]).any(axis=0))
    theirs = time.perf_counter() - began
    return name, ours, theirs, theirs / ours, len(flips), "yes" if np.array_equal(flips.index, expected) else "NO"


def cores():
    options = {
        "config": config("bream-census"),
        "protected": sized("age,race,sex", tiny="sex"),
        "samples": MANY,
        "budget": 0,
    }
    one, two = (fastest(lambda jobs=jobs: evenhand.audit(jobs=jobs, **options), repeats=1) for jobs in (1, 2))
    return one, two, one / two


def large_file(folder, adult, count):
    path = folder / "rows.csv"
    header, _, body = adult.to_csv(index=False).partition("\n")
    lines = body.splitlines(keepends=True)
    with path.open("w") as file:
        file.writelines([header, "\n", *[body] * (count // len(lines)), *lines[: count % len(lines)]])
    options = {"protected": "sex,race", "out": str(folder / "out"), **ROWS_ONLY}
    began = time.perf_counter()
    _, megabytes = in_own_process(
        f"import evenhand\nevenhand.audit('{folder / 'model.joblib'}', '{path}', **{options})"
    )
    return count, time.perf_counter() - began, megabytes


def main():
    frontier()
    adult = raw_rows("adult")
    with threadpool_limits(1):
        models = {
            "LightGBM, 200 trees": LGBMClassifier(n_estimators=200, n_jobs=1, verbose=-1),
            "Random forest, 100 trees": RandomForestClassifier(random_state=0),
        }
        header = ["Pipeline", "Audit, s", "pandas and predict, s", "Ratio", "Flips", "Identical"]
        show("Raw Adult over every age, one core", header, [trees(*model, adult) for model in models.items()])
    show("An audit of bream-census with 2 million domain rows", ["One core, s", "Two cores, s", "Ratio"], [cores()])
    counts = sized((500_000, 5_000_000), tiny=(2000, 4000))
    with tempfile.TemporaryDirectory() as folder:
        joblib.dump(pipeline(LGBMClassifier(verbose=-1), adult, "income"), Path(folder, "model.joblib"))
        small, large = (large_file(Path(folder), adult, count) for count in counts)
    rows = [(count, seconds, seconds / small[1], peak) for count, seconds, peak in (small, large)]
    show("A streamed audit of a LightGBM Pipeline, sex and race", ["Rows", "Seconds", "Ratio", "Peak MB"], rows)
