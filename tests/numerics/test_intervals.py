"""Confidence intervals, against SciPy and against simulation."""

import numpy as np
import pytest
from scipy.stats import binom, binomtest

from evenhand.numerics.intervals import difference, paired_difference, wilson


@pytest.mark.parametrize(("rate", "count"), [(0, 50), (0.0005, 200), (0.004, 1000), (0.04, 300), (0.3, 60)])
def test_intervals_cover_the_true_rate(rate, count):
    rng = np.random.default_rng(0)

    def coverage(intervals, truth):
        return np.mean([low <= truth <= high for low, high in intervals])

    first, second = rng.binomial(count, rate, (2, 3000))
    counts = np.arange(count + 1)
    exact = binom.pmf(counts, count, rate)[
        [low <= rate <= high for low, high in (wilson(hits, count) for hits in counts)]
    ].sum()
    assert coverage((wilson(hits, count) for hits in first), rate) == pytest.approx(exact, abs=0.015)
    # With far fewer than one expected flip, no discrete interval can hit 95% exactly; Wilson's dips to about 90%.
    assert exact > (0.9 if 0 < rate * count < 1 else 0.93)
    assert coverage((difference((a, count), (b, count)) for a, b in zip(first, second, strict=True)), 0) > 0.93
    changes = rng.multinomial(count, [rate, rate / 2, 1 - 1.5 * rate], 3000)
    assert coverage((paired_difference(up, down, count) for up, down, _ in changes), rate / 2) > 0.93


@pytest.mark.parametrize(("hits", "total"), [(0, 10), (3, 10), (10, 10), (1905, 48842)])
def test_wilson_equals_scipy(hits, total):
    assert wilson(hits, total) == pytest.approx(tuple(binomtest(hits, total).proportion_ci(method="wilson")))
