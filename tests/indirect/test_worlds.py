"""Indirect twins against the true ones, in simulated worlds."""

import numpy as np
import pytest

from benchmarks.worlds import HARD_NULL_WORLDS, NULL_WORLDS, WORLDS, audited

QUICK_WORLDS = ["linear", "non-linear", "unequal spread", "categorical"]


def world_names():
    return [pytest.param(name, marks=[] if name in QUICK_WORLDS else [pytest.mark.full]) for name in WORLDS]


@pytest.mark.parametrize("name", world_names())
def test_the_rate_is_within_a_tenth_of_the_truth(name):
    figures, truth, truly_flip = audited(WORLDS[name], seed=11)
    assert figures["rate"] == pytest.approx(truth, rel=0.1)
    assert not figures["within_floor"]
    assert truly_flip >= 0.9 or not WORLDS[name].is_exact


@pytest.mark.parametrize("name", NULL_WORLDS)
def test_without_a_group_effect_the_rate_is_within_its_floor(name):
    figures, truth, _ = audited(NULL_WORLDS[name], seed=11)
    assert truth == 0
    assert figures["rate"] < 0.015
    assert figures["within_floor"]
    assert figures["harmed"] is None


@pytest.mark.parametrize("name", HARD_NULL_WORLDS)
def test_the_floor_rises_with_the_error_of_a_poor_fit(name):
    figures, _, _ = audited(HARD_NULL_WORLDS[name], seed=11)
    assert figures["floor"] == pytest.approx(figures["rate"], abs=0.01)
    assert figures["within_floor"]


@pytest.mark.full
@pytest.mark.parametrize("name", ["linear, weak", "unequal spread", "category, then number"])
def test_the_interval_includes_the_fitting(name):
    """The truth is that of the same rows, so only the fit's error can take the estimate away from it."""
    runs = [audited(WORLDS[name], seed, count=2000) for seed in range(20)]
    holds = [figures["interval"][0] <= truth <= figures["interval"][1] for figures, truth, _ in runs]
    assert sum(holds) >= 17
    widths = [np.ptp(figures["interval"]) for figures, _, _ in runs]
    assert np.mean(widths) < 0.12
