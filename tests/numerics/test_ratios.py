import numpy as np
import pytest
from scipy.stats import binom
from statsmodels.stats.proportion import confint_proportions_2indep

from evenhand.numerics.ratios import Counted, lowest_ratio_interval, ratio_intervals


def interval(hits, rows, reference_hits, reference_rows):
    sizes = np.array([rows, reference_rows])
    low, high = ratio_intervals(Counted(np.array([hits, reference_hits]) / sizes, sizes), 1)
    return low[0], high[0]


@pytest.mark.parametrize("counts", [(100, 1000, 370, 1000), (12, 40, 900, 2000), (450, 500, 95, 100)])
def test_it_is_close_to_the_score_interval(counts):
    expected = confint_proportions_2indep(*counts, method="score", compare="ratio")
    assert interval(*counts) == pytest.approx(expected, rel=0.01)


def test_zeros_leave_room():
    assert interval(0, 30, 15, 30)[0] == 0
    assert 0.1 < interval(0, 30, 15, 30)[1] < 0.4
    assert interval(15, 30, 0, 30)[1] == np.inf
    assert interval(0, 30, 0, 30) == (0, np.inf)
    assert interval(30, 30, 30, 30) == pytest.approx((0.886, 1.128), abs=0.001)


def test_its_exact_coverage_with_thirty_rows():
    hits = np.arange(31)
    estimates = Counted(hits / 30, np.full(31, 30))
    # Each count stands once as a group and once more as the reference.
    both = Counted(*(np.tile(array, 2) for array in estimates))
    ends = np.array([ratio_intervals(both, 31 + reference) for reference in hits])[:, :, :31]
    for reference_rate in np.arange(1, 20) / 20:
        for ratio in (0.2, 0.5, 0.8, 1):
            chances = np.outer(binom.pmf(hits, 30, reference_rate), binom.pmf(hits, 30, ratio * reference_rate))
            assert chances[(ends[:, 0] <= ratio) & (ratio <= ends[:, 1])].sum() > 0.92


def verdicts(rates, sizes, draws=400):
    """How often the lowest ratio is found to be at least 0.8, and how often below."""
    rng = np.random.default_rng(0)
    everyone = np.ones(len(rates), dtype=bool)
    samples = (Counted(rng.binomial(sizes, rates) / np.array(sizes), np.array(sizes)) for _ in range(draws))
    lows, highs = np.array([lowest_ratio_interval(sample, everyone, everyone) for sample in samples]).T
    return (lows >= 0.8).mean(), (highs < 0.8).mean()


@pytest.mark.full
def test_many_groups_on_the_limit_rarely_fail():
    _, failed = verdicts([0.5] * 5 + [0.4] * 5, [200] * 10)
    assert failed < 0.04


@pytest.mark.full
def test_a_highest_group_that_the_sample_hides_rarely_buys_a_pass():
    passed, _ = verdicts([0.5, 0.5, 0.63], [20_000, 20_000, 30])
    assert passed < 0.04
