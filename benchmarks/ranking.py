"""FIPSER's ranking on the bank rows, and on ten times as many."""

import time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.common import config, in_own_process, show
from benchmarks.searches import study_of
from benchmarks.size import sized
from evenhand.strategies.seeds.fipser import rank

ROWS = sized(45_211, tiny=200)


def seconds(copies):
    study = study_of(config("fipser-bank"), protected="age")
    rng = np.random.default_rng(0)
    rows = np.tile(study.plan.rows[:ROWS], (copies, 1))
    with threadpool_limits(1):
        rank(study.subject, study.space, rows[:500], rng)
        began = time.perf_counter()
        rank(study.subject, study.space, rows, rng)
    return time.perf_counter() - began


def main():
    runs = [in_own_process(f"from benchmarks.ranking import seconds\nprint(seconds({copies}))") for copies in (1, 10)]
    rows = [
        (ROWS * copies, float(out[-1]), float(out[-1]) / float(runs[0][0][-1]), peak)
        for copies, (out, peak) in zip((1, 10), runs, strict=True)
    ]
    show("FIPSER's ranking", ["Rows", "Seconds", "Ratio", "Peak MB"], rows)
