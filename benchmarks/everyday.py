"""The README's audit against the pandas loop that a user could write: as whole processes, and for each further row."""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

import evenhand
from benchmarks.common import one_core, pipeline, raw_rows, show
from benchmarks.size import sized

ROUNDS = sized(5, tiny=1)
LOOP = """
import itertools, sys
import joblib, numpy as np, pandas as pd

model = joblib.load(sys.argv[1])
rows = pd.read_csv(sys.argv[2]).drop(columns="income")
pairs = itertools.product(rows.sex.unique(), rows.race.unique())
decisions = np.array([model.predict(rows.assign(sex=sex, race=race)) for sex, race in pairs])
np.save(sys.argv[3], np.flatnonzero((decisions != decisions[0]).any(axis=0)))
"""


def lightgbm(**options):
    return LGBMClassifier(n_estimators=sized(200, tiny=10), verbose=-1, **options)


def seconds_of(command, **environment):
    began = time.perf_counter()
    subprocess.run([sys.executable, *map(str, command)], env=os.environ | environment, check=True, capture_output=True)
    return time.perf_counter() - began


def whole_processes(folder, adult):
    model, table, out = folder / "model.joblib", folder / "adult.csv", folder / "audit"
    adult.to_csv(table, index=False)
    joblib.dump(pipeline(lightgbm(), adult, "income"), model)
    # pip does this when it installs a package, except an editable one.
    compileall.compile_dir(Path(evenhand.__file__).parent, quiet=1)
    audit = ["-m", "evenhand", "audit", model, table, "--protected", "sex,race", "--target", "income", "--out", out]
    timings = []
    for number in range(ROUNDS):
        machine = {"NUMBA_CACHE_DIR": str(folder / f"compiled-{number}")}  # an empty one makes a first run
        timings.append(
            {
                "The pandas loop": seconds_of(["-c", LOOP, model, table, folder / "flips.npy"]),
                "The default audit, first run on a machine": seconds_of(audit, **machine),
                "The default audit": seconds_of(audit, **machine),
                "Real rows only": seconds_of([*audit, "--samples", 0, "--budget", 0], **machine),
            }
        )
    assert np.array_equal(evenhand.load(out).flips["_row"], np.load(folder / "flips.npy"))
    medians = {name: statistics.median(timing[name] for timing in timings) for name in timings[0]}
    loop, later = medians["The pandas loop"], medians["The default audit"]
    return [(name, seconds, seconds / loop, seconds / later) for name, seconds in medians.items()]


def flips_by_loop(model, rows):
    inputs = rows.drop(columns="income")
    families = [inputs.assign(sex=sex, race=race) for sex in inputs.sex.unique() for race in inputs.race.unique()]
    decisions = np.array([model.predict(twins) for twins in families])
    return np.flatnonzero((decisions != decisions[0]).any(axis=0))


def flips_by_audit(model, rows):
    options = {"protected": "sex,race", "target": "income", "samples": 0, "budget": 0, "jobs": 1}
    return evenhand.audit(model, rows, **options).flips.index


def with_new_rows(adult, count):
    """Adult and then new people, so that nothing is gained from a repeated row. Each has new numbers in two columns."""
    rng = np.random.default_rng(0)
    rows = adult.sample(count - len(adult), replace=True, random_state=0)
    for name in ("fnlwgt", "age"):
        rows[name] = rng.choice(adult[name], len(rows))
    return pd.concat([adult, rows], ignore_index=True)


def further_row(model, tables_by_way):
    """For each way to find flips, the microseconds for each row that its larger table has beyond its smaller one.

    Each timing is the least of three. The ways take turns, so that a busy moment cannot fall on only one of them.
    """
    least = defaultdict(lambda: np.inf)
    for _ in range(sized(3, tiny=1)):
        for way, tables in tables_by_way.items():
            for rows in tables:
                began = time.perf_counter()
                way(model, rows)
                least[way, len(rows)] = min(time.perf_counter() - began, least[way, len(rows)])
    for way, (few, many) in tables_by_way.items():
        yield 1e6 * (least[way, len(many)] - least[way, len(few)]) / (len(many) - len(few))


def catboost(trees, **options):
    return CatBoostClassifier(iterations=sized(trees, tiny=10), verbose=0, allow_writing_files=False, **options)


def fitted_models(adult):
    estimators = {
        "LightGBM, 200 trees": lightgbm(n_jobs=1),
        "Calibrated LightGBM, five of 200 trees": CalibratedClassifierCV(lightgbm(n_jobs=1)),
        "CatBoost, 200 trees": catboost(200),
        "CatBoost, 1,000 trees": catboost(1000),
        "XGBoost, 200 trees": XGBClassifier(n_estimators=200, n_jobs=1),
        "Random forest, 100 trees": RandomForestClassifier(sized(100, tiny=10), random_state=0),
    }
    for name, estimator in estimators.items():
        yield name, pipeline(estimator, adult, "income")
    inputs = adult.drop(columns="income")
    texts = list(inputs.select_dtypes(exclude="number"))
    yield "CatBoost on raw categories, 200 trees", catboost(200, cat_features=texts).fit(inputs, adult.income)


def further_rows(adult):
    # XGBoost takes no other labels, and CatBoost no missing category.
    adult = adult.assign(income=(adult.income == ">50K").astype(int)).fillna("?")
    # The audit gets more rows, or the noise in its set-up would drown them.
    tables_by_way = {
        flips_by_audit: (adult, with_new_rows(adult, sized(10, tiny=2) * len(adult))),
        flips_by_loop: [adult.head(rows) for rows in sized((2000, 32_000), tiny=(100, 500))],
    }
    for name, model in fitted_models(adult):
        flips, expected = flips_by_audit(model, adult), flips_by_loop(model, adult)
        with one_core():
            ours, theirs = further_row(model, tables_by_way)
        identical = "yes" if np.array_equal(flips, expected) else "NO"
        yield name, ours, theirs, f"1/{theirs / ours:.1f}", len(flips), identical


def main():
    adult = raw_rows("adult")
    with tempfile.TemporaryDirectory() as folder:
        header = ["Process", "Seconds", "Of the loop", "Of a later audit"]
        show(f"Adult, sex and race, the median of {ROUNDS}", header, whole_processes(Path(folder), adult))
    header = ["Pipeline", "Audit, µs", "Loop, µs", "Share", "Flips", "Identical"]
    show("Each further row, one core", header, further_rows(adult))
