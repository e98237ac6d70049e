"""Brute force lies within the bounds whenever a proof is stopped, and given time the bounds meet."""

import numpy as np
import pytest

import evenhand
from evenhand.proofs import tallies
from tests.proofs import brute

_IN_SINGLE_PRECISION = 1e-4  # XGBoost's probabilities, from which the true gap is worked out


def assert_sound(proof, truth):
    assert proof["rate"]["lower"] <= truth.rate <= proof["rate"]["upper"]
    assert proof["gap"]["found"] - _IN_SINGLE_PRECISION <= truth.gap <= proof["gap"]["bound"] + _IN_SINGLE_PRECISION
    assert proof["verdict"] != ("none" if truth.has_flip else "exists")


def assert_settled(proof, truth):
    assert proof["ending"] == "finished"
    assert proof["verdict"] == ("exists" if truth.has_flip else "none")
    if not truth.is_curved:
        assert proof["rate"]["upper"] - proof["rate"]["lower"] < 1e-9
        assert proof["gap"]["exact"]


def check(kind, twins, seed):
    world = brute.world(kind, twins, seed)
    truth = brute.truth(world)
    for seconds in (1e-6, np.random.default_rng(seed).uniform(0.001, 0.03), 600):
        proof = evenhand.prove(world.model, world.data, time=seconds, jobs=1 + seed % 2, **world.options).proof
        assert_sound(proof, truth)
    assert_settled(proof, truth)
    return truth


@pytest.mark.parametrize(("kind", "twins", "seed"), [("forest", "linked", 0), ("lightgbm", "window", 2)])
def test_brute_force_lies_within_a_forest_s_bounds(kind, twins, seed):
    check(kind, twins, seed)


@pytest.mark.full
@pytest.mark.parametrize("kind", brute.KINDS)
def test_brute_force_lies_within_the_bounds(kind):
    first_seed = 7 * brute.KINDS.index(kind)
    truths = [check(kind, twins, seed) for seed, twins in enumerate(brute.TWINS, first_seed)]
    assert any(truth.has_flip for truth in truths)


@pytest.mark.full
@pytest.mark.parametrize("kind", ["deep", "boosting"])
def test_the_bounds_still_meet_once_memory_is_full(kind, monkeypatch):
    monkeypatch.setattr(tallies, "MOST_BYTES", 3000)
    assert check(kind, "together", seed=4).has_flip
