"""FIPSER's phases, each on an example small enough to work by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import evenhand
from evenhand.cores.layers import Layer
from evenhand.cores.network import Network
from evenhand.domain.space import Space
from evenhand.strategies import STRATEGIES
from evenhand.strategies.seeds import fipser
from tests.support import plan_for, published


def test_importance_passes_backwards_through_the_layers():
    # One hidden unit, relu(2a - b), feeds the logit. The third input is constant.
    network = Network([Layer(np.array([[2.0], [-1], [5]]), np.zeros(1), "relu"), Layer(np.ones((1, 1)), np.zeros(1))])
    table = np.array([[0, 0, 0, 0], [1, 1, 0, 1]], dtype=np.float32)
    hidden = 1 / (1 + np.exp(-1)) - 0.5  # the output's change over the unit's range, 0 to 1
    first = (2 + 1) / 2 * hidden  # a from 0 to 1 moves the unit by 2 when b is 0, and by 1 when b is 1
    second = (0 + 1) / 2 * hidden
    expected = np.array([first, second, 0, hidden])
    np.testing.assert_allclose(fipser.importance(network, table, table), expected / expected.mean(), rtol=1e-5)


def test_potential_is_the_slope_where_there_is_room_to_go_downhill():
    frame = pd.DataFrame({"age": [1, 2, 3, 3], "sex": ["f", "m", "f", "m"]})
    gradient = np.array([[0.5, 0.1, 0.4], [0.5, 0.1, 0.4], [-0.2, 0, 0], [0.2, 0, 0]])
    for protected, expected in (("age", [0, 0.5, 0, 0.2]), ("age,sex", [0, 0.8, 0, 0.2])):
        plan = plan_for(model=len, data=frame, protected=protected)
        np.testing.assert_allclose(fipser.potential(Space(plan.schema, plan.twins), plan.rows, gradient), expected)


def test_processing_drops_merges_and_selects():
    ramp = np.linspace(0, 1, 200)
    rng = np.random.default_rng(0)
    rare = np.arange(200) == 0  # 0.045 bits
    noise = rng.integers(2, size=(200, 9))
    table = np.column_stack([rare, 5 + 10 * ramp, ramp, noise]).astype(np.float32)
    kept = fipser.process(table, np.array([50, 1, 1, 3, *[1.5] * 8]))
    # Of the remaining 17, the heaviest noise column has 3, the two ramps merge into 2, and 1.5 more passes 30%.
    np.testing.assert_allclose(kept, np.column_stack([3 * noise[:, 0], ramp, 1.5 * noise[:, 1]]), atol=1e-6)


def test_merging_backs_off_from_a_heavy_group():
    distances = np.array([[0, 0.95, 9], [0.95, 0, 9], [9, 9, 0]])
    assert fipser.merge_groups(distances, np.array([1, 1, 18]), 1).tolist() == [0, 0, 1]
    assert fipser.merge_groups(distances, np.array([2, 2, 16]), 1).tolist() == [0, 1, 2]


def test_outlier_scores_are_mean_distances_also_when_sampled():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(fipser.EXACT_OUTLIER_ROWS + 3000, 3))
    np.testing.assert_allclose(
        fipser.outlier_scores(points[:300], rng), cdist(points[:300], points[:300]).mean(1), 1e-4
    )
    np.testing.assert_allclose(fipser.outlier_scores(points, rng)[:50], cdist(points[:50], points).mean(1), 0.02)


def test_ranking_is_by_level_then_by_outlier_score():
    potentials = np.array([0, 0.001, 0.04, 20, 0.0009])  # levels: lowest, -1, 0, 0, -2
    assert fipser.order(potentials, np.array([9, 8, 2, 1, 7])).tolist() == [2, 3, 1, 4, 0]


@pytest.mark.parametrize("strategy", [name for name, method in STRATEGIES.items() if method.seeding])
@pytest.mark.full
def test_every_seeded_strategy_takes_fipser_seeds(strategy, loans, lender):
    options = {"protected": ["sex", "race"], "target": "outcome", "strategy": strategy, "seeds": "fipser"}
    result = evenhand.search(lender, loans, n_seeds=8, budget=3000, **options)
    search = result.to_dict()["search"]
    assert search["seeding"] == "fipser"
    assert sum(search["findings_per_seed"]) == (result.findings["_seed"] >= 0).sum() > 0


def test_fipser_seeds_reach_findings_more_often_than_cluster_seeds():
    options = {"config": published("fipser-census"), "protected": "sex", "strategy": "adf", "n_seeds": 100}
    searches = [evenhand.search(seeds=kind, set={"local_steps": 0}, **options) for kind in ("cluster", "fipser")]
    by_cluster, by_fipser = (search.to_dict()["search"]["productive_seeds"] for search in searches)
    assert by_fipser > 1.2 * by_cluster
