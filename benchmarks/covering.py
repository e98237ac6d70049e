"""Covering arrays for Adult's parameter sizes, beside coverwise."""

import itertools
import math
import time

import numpy as np

from benchmarks.common import show
from benchmarks.size import sized
from evenhand.strategies.tway.covering import covering_array

SIZES = [8, 8, 16, 8, 7, 14, 6, 5, 2, 8, 8, 8, 41]
SEEDS = sized({2: 5, 3: 5, 4: 1}, tiny={2: 1})
PEER_STRENGTHS = (2, 3)


def ours(strength, seed):
    return np.maximum(covering_array(SIZES, strength, np.random.default_rng(seed)), 0)


def coverwise(strength, seed):
    import coverwise

    parameters = {f"p{at}": [f"v{value}" for value in range(size)] for at, size in enumerate(SIZES)}
    tests = coverwise.generate(parameters=parameters, strength=strength, seed=seed)["tests"]
    return np.array([[int(test[name][1:]) for name in parameters] for test in tests])


def coverage(rows, strength):
    covered = total = 0
    for group in itertools.combinations(range(len(SIZES)), strength):
        seen = np.zeros([SIZES[at] for at in group], dtype=bool)
        seen[tuple(rows[:, group].T)] = True
        covered = covered + seen.sum()
        total = total + seen.size
    return covered / total


def measure(build, strength, seeds):
    sizes = []
    seconds = []
    shares = []
    for seed in range(seeds):
        began = time.perf_counter()
        rows = build(strength, seed)
        seconds.append(time.perf_counter() - began)
        sizes.append(len(rows))
        shares.append(coverage(rows, strength))
    span = f"{min(sizes):,}" + (f" to {max(sizes):,}" if max(sizes) > min(sizes) else "")
    return seeds, span, np.median(seconds), f"{min(shares):.2%}"


def main():
    ours(2, 0)  # compiles, or loads the compiled code
    rows = []
    for strength, seeds in SEEDS.items():
        bound = math.prod(sorted(SIZES)[-strength:])
        rows.append((strength, bound, "evenhand", *measure(ours, strength, seeds)))
        if strength in PEER_STRENGTHS:
            try:
                rows.append((strength, bound, "coverwise", *measure(coverwise, strength, seeds)))
            except ImportError:
                rows.append((strength, bound, "coverwise", 0, "needs: pip install coverwise", "", ""))
    header = ["t", "Lower bound", "Tool", "Seeds", "Rows", "Median seconds", "Coverage"]
    show(f"Covering arrays for sizes {SIZES}", header, rows)
