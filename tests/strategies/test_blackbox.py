"""The power of the black-box methods, on models whose bias is known."""

import numpy as np
import pandas as pd
import pytest

import evenhand
from tests.support import Counted, published

COLUMNS = {name: {"type": "integer", "min": 0, "max": 99} for name in "abcde"}
COLUMNS["group"] = {"type": "category", "values": ["p", "q", "r"]}


def near_the_boundary(rows):
    return (rows.a + rows.b + 4 * (rows.group == "p") > 100).astype(int)


def search(model, **options):
    return evenhand.search(model, columns=COLUMNS, protected="group", labels_only=True, **options)


def test_frontier_spends_about_two_queries_a_finding_and_never_asks_twice():
    asked = []

    def model(rows):
        asked.append(rows.copy())
        return near_the_boundary(rows)

    found = search(model, budget=10_000).to_dict()["search"]
    assert found["findings"] > 3500
    assert found["cells"] > 150
    after_the_checks = pd.concat(asked[3:])
    assert not after_the_checks.duplicated().any()


@pytest.mark.full
def test_frontier_finds_a_second_pocket_between_other_groups():
    def model(rows):
        return near_the_boundary(rows) ^ ((rows.a < 20) & (rows.b < 20) & (rows.c > 79) & (rows.group == "r"))

    for seed in range(3):
        findings = search(model, budget=20_000, seed=seed, set={"exploration": 0.3}).findings
        assert (findings.a + findings.b < 40).sum() > 20 < (findings.a + findings.b > 90).sum()


def test_frontier_ends_when_a_small_domain_is_exhausted():
    columns = {name: {"type": "integer", "min": 0, "max": 9} for name in "ab"} | {"group": COLUMNS["group"]}
    model = Counted(lambda rows: (rows.a + rows.b + 2 * (rows.group == "p") > 10).astype(int))
    result = evenhand.search(model, columns=columns, protected="group", budget=1_000_000)
    assert len(result.findings) == sum(a + b in (9, 10) for a in range(10) for b in range(10))
    assert model.rows < 2000


def test_frontier_on_a_published_network():
    found = evenhand.search(config=published("bream-census"), protected="race", labels_only=True).to_dict()["search"]
    assert found["findings"] > 19_000
    assert found["cells"] > 3203


def test_redraw_asks_only_the_pair_that_flipped_and_changes_one_column():
    result = search(near_the_boundary, strategy="redraw", budget=3000)
    rows = result.findings[list("abcde")].to_numpy()
    founders = result.to_dict()["search"]["productive_seeds"]
    has_a_parent = [((rows[:at] != row).sum(axis=1) == 1).any() for at, row in enumerate(rows)]
    assert len(rows) - sum(has_a_parent) == founders < 10
    assert len(rows) > 800  # a check of all three twins would leave at most 600, as two redraws in five lose the flip


def test_bream_beats_random_sampling_with_labels_alone():
    counts = [len(search(near_the_boundary, strategy=name, budget=8000).findings) for name in ("bream", "random")]
    assert counts[0] > 5 * counts[1]


def test_themis_scores_equal_the_exact_ones():
    columns = {"x": COLUMNS["a"], "sex": {"type": "category", "values": ["f", "m"]}, "group": COLUMNS["group"]}

    def model(rows):
        return (rows.x + 30 * (rows.sex == "m") + 5 * (rows.group == "p") >= 70).astype(int)

    result = evenhand.search(model, columns=columns, protected=["sex", "group"], strategy="themis")
    scores = result.to_dict()["search"]["themis"]
    assert scores["causal"]["interval"][0] < 0.35 < scores["causal"]["interval"][1]
    assert scores["group"]["score"] == pytest.approx(0.35, abs=0.03)
    assert [subset["protected"] for subset in scores["subsets"]] == [["sex"]]
    assert scores["subsets"][0]["rate"] == pytest.approx(0.30, abs=0.02)


def test_a_time_limit_ends_an_endless_method():
    found = search(near_the_boundary, time=0.3).to_dict()["search"]
    assert (found["budget"], found["stopped_by"]) == (None, "limit")


def test_labels_only_hides_the_scores_from_the_method():
    def scored(rows):
        return 1 / (1 + np.exp(100.5 - rows.a - rows.b - 4 * (rows.group == "p")))

    with_scores, without = (search(model, budget=3000).findings[list("abcde")] for model in (scored, near_the_boundary))
    pd.testing.assert_frame_equal(with_scores, without)
