"""Confidence intervals, against SciPy and by how often they hold the true value."""

import numpy as np
import pytest
from scipy.stats import binom, binomtest

from evenhand.numerics.intervals import difference, paired_difference, wilson

RATES_AND_COUNTS = [(0, 50), (0.0005, 200), (0.004, 1000), (0.04, 300), (0.3, 60)]
TRIALS = 3000


def holds(intervals, truth):
    return np.array([low <= truth <= high for low, high in intervals])


def wilson_coverage(rate, count):
    """The exact chance that the interval holds the true rate, summed over every possible number of hits."""
    hits = np.arange(count + 1)
    return binom.pmf(hits, count, rate)[holds((wilson(each, count) for each in hits), rate)].sum()


@pytest.mark.parametrize(("rate", "count"), RATES_AND_COUNTS)
def test_wilson_covers_the_true_rate(rate, count):
    # With far fewer than one expected flip, no discrete interval can hit 95% exactly; Wilson's dips to about 90%.
    assert wilson_coverage(rate, count) > (0.9 if 0 < rate * count < 1 else 0.93)


@pytest.mark.parametrize("count", [60, 300])
def test_wilson_is_neither_too_narrow_nor_too_wide(count):
    coverages = [wilson_coverage(rate, count) for rate in np.linspace(0.01, 0.99, 99)]
    assert np.mean(coverages) == pytest.approx(0.95, abs=0.005)


@pytest.mark.parametrize(("rate", "count"), RATES_AND_COUNTS)
def test_differences_cover_the_true_change(rate, count):
    rng = np.random.default_rng(0)
    first, second = rng.binomial(count, rate, (2, TRIALS))
    independent = (difference((new, count), (old, count)) for new, old in zip(first, second, strict=True))
    assert holds(independent, 0).mean() > 0.93
    changes = rng.multinomial(count, [rate, rate / 2, 1 - 1.5 * rate], TRIALS)
    paired = (paired_difference(gained, lost, count) for gained, lost, _ in changes)
    assert holds(paired, rate / 2).mean() > 0.93


def test_differences_are_neither_too_narrow_nor_too_wide():
    rng = np.random.default_rng(0)
    count = 500
    hits = rng.binomial(count, [0.3, 0.2], (TRIALS, 2))
    independent = (difference((new, count), (old, count)) for new, old in hits)
    assert holds(independent, 0.1).mean() == pytest.approx(0.95, abs=0.015)
    changes = rng.multinomial(count, [0.2, 0.1, 0.7], TRIALS)
    paired = (paired_difference(gained, lost, count) for gained, lost, _ in changes)
    assert holds(paired, 0.1).mean() == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize(("hits", "total"), [(0, 10), (3, 10), (10, 10), (1905, 48842)])
def test_wilson_equals_scipy(hits, total):
    assert wilson(hits, total) == pytest.approx(tuple(binomtest(hits, total).proportion_ci(method="wilson")))
