"""What the benchmarks share: the reference data, timing, and tables in Markdown."""

import os
import platform
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import evenhand
from benchmarks.size import sized

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("EVENHAND_DATA", ROOT.parent / "shared" / "data"))
TARGETS = {"adult": "income", "german": "credit", "compas": "two_year_recid", "bank": "y"}
_TINY_ROWS = 1500


def config(folder):
    return DATA / "published" / folder / "evenhand.toml"


def raw(name):
    return pd.read_csv(DATA / "raw" / f"{name}.csv", sep=";" if name == "bank" else ",")


def raw_rows(name):
    """`raw`, cut to a sample at the tiny size."""
    frame = raw(name)
    return sized(frame, tiny=frame.sample(min(len(frame), _TINY_ROWS), random_state=0, ignore_index=True))


def pipeline(estimator, frame, target, scale=False):
    from sklearn.compose import ColumnTransformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    inputs = frame.drop(columns=target)
    text = list(inputs.select_dtypes(exclude="number"))
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = ColumnTransformer([("text", encoder, text)], remainder=StandardScaler() if scale else "passthrough")
    return make_pipeline(columns, estimator).fit(inputs, frame[target])


def search(*arguments, **options):
    """The search's figures, on one core."""
    return evenhand.search(*arguments, **{"jobs": 1, **options}).to_dict()["search"]


def jobs():
    """All cores, except at the tiny size, where starting processes would take longer than the work."""
    return sized(-1, tiny=1)


def each(work, cases):
    """`work(*case)` for every case, on all cores, by case."""
    cases = list(cases)
    results = joblib.Parallel(jobs(), batch_size=1)(joblib.delayed(work)(*case) for case in cases)
    return dict(zip(cases, results, strict=True))


def fastest(work, repeats=3):
    """The least of several timings, after one run that fills the caches."""
    work()
    timings = []
    for _ in range(sized(repeats, tiny=1)):
        began = time.perf_counter()
        work()
        timings.append(time.perf_counter() - began)
    return min(timings)


@contextmanager
def one_core():
    """Also holds the threads that a library such as CatBoost starts by itself."""

    def allow(cores):
        for thread in os.listdir("/proc/self/task"):
            with suppress(ProcessLookupError):  # a thread may end meanwhile
                os.sched_setaffinity(int(thread), cores)

    cores = os.sched_getaffinity(0)
    allow({min(cores)})
    try:
        with threadpool_limits(1):
            yield
    finally:
        allow(cores)


def in_own_process(code):
    """Runs the code in a new interpreter. Returns what it printed, and its peak memory in MB."""
    peak = "print(next(line.split()[1] for line in open('/proc/self/status') if line.startswith('VmHWM')))"
    done = subprocess.run(
        [sys.executable, "-c", f"{code}\n{peak}"], stdout=subprocess.PIPE, text=True, check=True, cwd=ROOT
    )
    *printed, kilobytes = done.stdout.splitlines()
    return printed, int(kilobytes) / 1024


def hardware():
    names = [
        line.partition(":")[2].strip()
        for line in Path("/proc/cpuinfo").read_text().splitlines()
        if "model name" in line
    ]
    return f"{os.cpu_count()} cores of {names[0] if names else platform.machine()}, Python {platform.python_version()}"


def show(title, header, rows):
    def cell(value):
        if isinstance(value, float | np.floating):
            return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
        return f"{value:,}" if isinstance(value, int | np.integer) else str(value)

    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(cell, row))} |", flush=True)
