"""Each method works for its paper's reason. Every test also runs a control without that mechanism, which must miss."""

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.cores.layers import Layer
from evenhand.cores.network import Network
from evenhand.cores.onnx_export import to_onnx
from evenhand.oracle import Limits
from evenhand.strategies.bream import Bream
from tests.support import oracle_of

pytestmark = pytest.mark.full


def numbers(names, top=99):
    columns = {name: {"type": "integer", "min": 0, "max": top} for name in names}
    return columns | {"sex": {"type": "integer", "min": 0, "max": 1}}


def findings(model, columns, strategy, parameters=None, **options):
    return evenhand.search(
        model, columns=columns, protected="sex", strategy=strategy, set=parameters, **options
    ).findings


def test_sg_crosses_its_tree_s_thresholds_to_land_on_a_thin_band():
    def model(rows):
        return rows.a + rows.sex > 120

    def flips_per_tested_row(strategy, parameters, **options):
        tested = []

        def watched(rows):
            tested.append(rows.copy())
            return model(rows)

        found = findings(watched, numbers("abc", 249), strategy, parameters, **options)
        rows_with_both_twins = (pd.concat(tested).drop_duplicates().groupby(list("abc")).size() == 2).sum()
        return len(found) / rows_with_both_twins

    assert flips_per_tested_row("sg", {"samples": 50, "limit": 60}, n_seeds=10) > 0.02
    assert flips_per_tested_row("random", None, budget=10_000) < 0.01


def test_sg_changes_only_the_columns_on_its_tree_s_path():
    def model(rows):
        return (rows.a + 30 * rows.sex > 60) & (rows.b > 20)

    def findings_for_each_pair_of_unread_values(strategy, parameters=None, **options):
        found = findings(model, numbers("abcd"), strategy, parameters, **options)
        return len(found) / len(found[["c", "d"]].drop_duplicates())

    assert findings_for_each_pair_of_unread_values("sg", {"samples": 1000, "limit": 60}, n_seeds=10) > 1.5
    assert findings_for_each_pair_of_unread_values("random", budget=200) < 1.1


def needs_six_columns_as_they_are(rows):
    """A step on any of a to f loses the flip, and a step on x, y or z keeps it."""
    all_even = (rows[list("abcdef")] % 2 == 0).all(axis=1)
    return all_even & (rows.sex == 1)


def test_aequitas_learns_which_columns_keep_the_flip():
    def count(strategy, parameters=None):
        return len(findings(needs_six_columns_as_they_are, numbers("abcdefxyz"), strategy, parameters, budget=6000))

    learning = count("aequitas", {"delta": 0.02})
    assert learning > 1.5 * count("aequitas", {"delta": 0})
    assert learning > 10 * count("random")


def test_aequitas_learns_which_way_to_step():
    def model(rows):
        return (rows.sex == 1) & (rows.a >= 100)

    # Steps that keep the flip speak for their own direction, so a walk that learns drifts, where another dithers.
    def distance_covered(delta):
        found = findings(model, numbers("ab", 249), "aequitas", {"delta": delta, "local_steps": 200}, n_seeds=40)
        return found.groupby("_seed").a.agg(np.ptp).median()

    assert distance_covered(0.05) > 2 * distance_covered(0)


def test_expga_starts_from_the_seeds_whose_explanation_names_the_attribute():
    def model(rows):
        """Sex outweighs every other column where a is high, and does not matter where it is low."""
        return 0.5 + np.where(rows.a >= 50, 0.4 * (rows.sex - 0.5), 0.006 * (rows.b - 49.5))

    def flipping_share_of_first_generation(rank_share):
        parameters = {"generations": 1, "population": 100, "rank_share": rank_share}
        return len(findings(model, numbers("ab"), "expga", parameters)) / 100

    assert flipping_share_of_first_generation(1 / 3) > 0.7
    assert flipping_share_of_first_generation(1) < 0.65  # every seed qualifies


def test_expga_breeds_from_its_findings():
    def model(rows):
        return (rows.sex == 1) & (rows.a < 20) & (rows.b < 20)

    def count(strategy, parameters=None):
        return len(findings(model, numbers("abcdef"), strategy, parameters, budget=8000))

    assert count("expga", {"samples": 200}) > 5 * count("random")


def network_with_busy_and_quiet_neurons():
    """Of the two busiest neurons, one reads a and sex and one nothing. The others read b and c, and hardly fire."""
    weights = np.array([[0.1, 0, 0, 0], [0, 0, 0.001, 0], [0, 0, 0, 0.001], [0.1, 0, 0, 0]])
    hidden = Layer(weights, np.array([1.0, 5.0, 0.0, 0.0]), "relu")
    # Class 1 needs a + sex over 120.5, so only a = 120 flips.
    return to_onnx(Network([hidden, Layer(np.array([[1.0], [0], [0.001], [0.001]]), np.array([-13.05]))]))


def test_neuronfair_moves_only_the_columns_that_its_busiest_neurons_read():
    data = pd.DataFrame({"a": 123, "b": 100, "c": 100, "sex": [0, 1] * 5})
    model = network_with_busy_and_quiet_neurons()

    def found(strategy, parameters=None, **options):
        return findings(model, numbers("abc", 249), strategy, parameters, data=data, **options)

    def moved_only_a(table):
        return ((table.b == 100) & (table.c == 100)).any()

    steered = found("neuronfair", {"local_steps": 0}, n_seeds=1)
    assert steered.a.tolist() == [120]
    assert moved_only_a(steered)
    assert not moved_only_a(found("neuronfair", {"local_steps": 0, "share": 1}, n_seeds=1))
    assert not moved_only_a(found("random", budget=2000))


def along_a_plane(rows):
    return rows.a + rows.b + rows.c + rows.d + 3 * rows.sex > 50


def test_bream_s_trained_shadows_lead_its_seeds_to_the_boundary():
    def found_without_walking(training):
        parameters = {"training": training, "local_steps": 0}
        return len(findings(along_a_plane, numbers("abcdxyz", 39), "bream", parameters, budget=8000))

    assert found_without_walking(1) > 2 * found_without_walking(0)


def test_bream_s_subspaces_follow_the_findings_and_learn_their_own_boundaries():
    """There are two distant groups of rows. In one, a decides and sex matters; in the other, b decides alone."""
    rng = np.random.default_rng(0)
    side = rng.integers(2, size=600)
    frame = pd.DataFrame({"a": rng.integers(100, size=600), "b": rng.integers(100, size=600)})
    frame = frame.assign(sex=rng.integers(2, size=600), left=side, near=side, low=side)

    def model(rows):
        return np.where(rows.left == 1, rows.a + 30 * rows.sex > 65, rows.b > 50)

    def subspaces_of(method):
        study, oracle = oracle_of(model, frame, limits=Limits(10_000), labels_only=True)
        oracle.meter.keep_answers()
        oracle.check(study.plan.rows)
        return method._split(oracle, stage=1, rng=rng)

    def weight_of_a_against_b(subspace):
        _, gradient = subspace.shadow.gradient(subspace.rows, np.zeros(len(subspace.rows), dtype=int))
        of_a, of_b = np.abs(gradient[:, :2]).mean(axis=0)
        return of_a / of_b

    left_column = frame.columns.get_loc("left")
    fair, biased = sorted(subspaces_of(Bream()), key=lambda subspace: subspace.rows[:, left_column].mean())
    assert biased.quota > 2 * fair.quota
    assert weight_of_a_against_b(biased) > 4
    assert weight_of_a_against_b(fair) < 1 / 4
    for method in (Bream(subspaces=False), Bream(training=0)):
        assert all(1 / 4 < weight_of_a_against_b(subspace) < 4 for subspace in subspaces_of(method))
