"""How large the benchmarks run. It is kept in the environment, so that every process of a run knows it."""

import os

SIZE_VARIABLE = "EVENHAND_BENCH_SIZE"
REPEATS_VARIABLE = "EVENHAND_BENCH_REPEATS"
SIZES = ("full", "quick", "tiny")


def size():
    """`full` is what the docs show, `quick` takes minutes, and `tiny` only shows that the code still runs."""
    return os.environ.get(SIZE_VARIABLE, "full")


def sized(full, *, tiny, quick=None):
    """The value for this run's size. Without one of its own, `quick` has the full value."""
    return {"full": full, "quick": full if quick is None else quick, "tiny": tiny}[size()]


def repeats(full):
    """The random seeds of an experiment's runs: `full` of them, or one at a smaller size, or as many as were asked."""
    return range(int(os.environ.get(REPEATS_VARIABLE) or sized(full, quick=1, tiny=1)))
