"""Sample weights: every figure on real rows is that of the rows repeated, and the counts stay counts."""

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.measure.rates import rate_among
from evenhand.numerics.weights import quantiles
from tests.contracts.test_release import differences
from tests.support import ROWS_ONLY

WEIGHTED = {"rate", "approval", "accuracy", "balanced_accuracy", "f1", "auc", "true_positive_rate", "mean_output"}
WEIGHTED |= {"false_positive_rate", "ratio", "beats_median", "cutoffs", "mean", "median", "p5", "p95", "rmse", "mae"}
DECISIONS = [
    {"threshold": 0.5, "favourable": 1, "target": "y"},
    {"bands": {"no": 0, "refer": 0.4, "yes": 0.6}, "lower_is_better": False, "target": "y"},
    {"tolerance": 0.1, "target": "y"},
]


def people(count=1200, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"sex": rng.choice(["f", "m"], count), "race": rng.choice(["a", "b"], count)})
    frame["title"] = frame.sex.map({"f": "Ms", "m": "Mr"})
    frame["x"] = rng.normal(size=count).round(2)
    frame["y"] = (frame.x + rng.normal(size=count) > 0).astype(int)
    return frame.assign(w=rng.integers(0, 3, count) + 3 * (abs(frame.x) < 0.3))


def chance(rows):
    return 1 / (1 + np.exp(-rows.x - 0.4 * (rows.sex == "m") - 0.3 * (rows.title == "Mr") - 0.2 * (rows.race == "a")))


def audit(frame, model=chance, **options):
    defaults = {"protected": ["sex", "race"], "inputs": ["sex", "race", "title", "x"], **ROWS_ONLY}
    return evenhand.audit(model, frame, **defaults | options)


def figures(result, keys=("attributes", "groups", "quality", "approval", "error")):
    return {key: value for key, value in result.to_dict().items() if key in keys}


def only(wanted, value):
    if isinstance(value, list):
        return [only(wanted, item) for item in value]
    nested = {key: only(wanted, item) for key, item in value.items() if _holds_objects(item)}
    return nested | {key: item for key, item in value.items() if key in wanted and key not in nested}


def _holds_objects(item):
    return isinstance(item, dict) or (isinstance(item, list) and bool(item) and isinstance(item[0], dict))


@pytest.mark.parametrize("decision", DECISIONS, ids=lambda decision: next(iter(decision)))
def test_weights_are_repeated_rows(decision):
    frame = people()
    weighted = figures(audit(frame, weight="w", **decision))
    repeated = figures(audit(frame.loc[frame.index.repeat(frame.w)].reset_index(drop=True), **decision))
    assert "linked" in repeated["attributes"][0]
    assert list(differences(only(WEIGHTED, repeated), weighted)) == []
    for entry, same in zip(weighted["attributes"], repeated["attributes"], strict=True):
        shares = [move["rows"] / move["of"] for move in same.get("moves", [])]
        assert [move["weighted_share"] for move in entry.get("moves", [])] == pytest.approx(shares)
    counts = {"tested", "flipped", "would_gain", "would_lose", "approved", "of", "higher", "lower"}
    assert list(differences(only(counts, figures(audit(frame, **decision))), weighted)) == []


@pytest.mark.parametrize("decision", DECISIONS, ids=lambda decision: next(iter(decision)))
@pytest.mark.full
def test_equal_weights_change_nothing(decision):
    frame = people().assign(w=0.1)
    keys = ("attributes", "groups", "quality", "approval", "error", "hot_spots", "gate")
    plain = audit(frame, max_rate=0.1, **decision)
    weighted = audit(frame, max_rate=0.1, weight="w", **decision)
    assert plain.hot_spots or "tolerance" in decision
    assert list(differences(figures(plain, keys), figures(weighted, keys))) == []


def test_a_hot_spot_s_share_is_weighted_and_uniform_rows_are_not():
    frame = people()
    result = audit(frame, protected="sex", weight="w", threshold=0.5, samples=500)
    spot = result.hot_spots[0]
    bounds = next(condition for condition in spot["conditions"] if condition["column"] == "x")
    assert spot["confirmed"]["effective_rows"] < spot["confirmed"]["tested"]
    if len(spot["conditions"]) == 1:
        inside = (frame.x >= bounds["at_least"]) & (frame.x < bounds["below"])
        assert spot["share_of_rows"] == pytest.approx(np.average(inside, weights=frame.w))
    uniform = result.to_dict()["attributes"][0]["domain"]
    assert uniform["rate"] == uniform["flipped"] / 500


def test_the_interval_covers_where_the_heavy_rows_flip():
    """Kish's number alone covers the truth less than eight times in ten here."""
    rng = np.random.default_rng(0)
    truth = (0.2 * 5 * 0.1) / (0.2 * 5 + 0.8)
    covered = []
    for _ in range(500):
        is_heavy = rng.random(2000) < 0.2
        flipped = is_heavy & (rng.random(2000) < 0.1)
        low, high = rate_among(flipped, np.ones(2000, dtype=bool), np.where(is_heavy, 5.0, 1.0))["interval"]
        covered.append(low <= truth <= high)
    assert np.mean(covered) > 0.93


def test_quantiles_are_those_of_repeated_rows():
    rng = np.random.default_rng(0)
    levels = [0, 0.05, 0.5, 0.77, 1]
    for count in (1, 2, 7, 100):
        values = rng.integers(0, 9, count).astype(float)
        repeats = np.append(1, rng.integers(0, 5, count - 1))
        np.testing.assert_allclose(quantiles(values, levels, repeats / 4), np.quantile(values.repeat(repeats), levels))


def test_no_sentence_passes_a_weighted_rate_off_as_k_of_n():
    result = audit(people(), protected="sex", weight="w", threshold=0.5, favourable=1, max_rate=0.5)
    text = " ".join(str(result).split())
    rate = result["sex"]
    assert f"{rate.flipped} of 1,200 people would get" in text
    assert f"with their weights, that is {rate.rate:.1%}" in text
    assert "Weighted approval rate" in text and "the weighted rate is" in text


@pytest.mark.full
def test_wider_twins_are_held_to_the_limit_by_weight():
    frame = people(3000)
    flips = (chance(frame) >= 0.5) != (chance(frame.replace({"f": "m", "m": "f", "Ms": "Mr", "Mr": "Ms"})) >= 0.5)
    frame.loc[:, "w"] = np.where(
        flips & ((chance(frame) >= 0.5) == (chance(frame.replace({"f": "m", "m": "f"})) >= 0.5)), 6, 1
    )
    options = {"threshold": 0.5, "limits": {"sex": {"max_rate": flips.mean() + 0.05}}}
    assert audit(frame, **options).passed
    weighted = audit(frame, weight="w", **options)
    assert weighted["sex"].interval[1] < flips.mean() + 0.05
    assert (weighted.gate["verdict"], "title" in weighted.gate["doubt"]) == ("undecided", True)


def blunt(step):
    return lambda rows: (rows.x + step * (rows.sex == "m") > 0).astype(int)


@pytest.mark.full
def test_a_baseline_s_change_is_weighted():
    frame = people(4000).drop(columns="title")
    options = {"protected": "sex", "inputs": ["sex", "x"], "weight": "w"}
    audit(frame, blunt(0.1), out="before", **options)
    began = np.average((frame.x > -0.15) & (frame.x <= -0.1), weights=frame.w)
    paired = audit(frame.sample(frac=1, random_state=0), blunt(0.15), baseline="before", **options).to_dict()
    change = paired["attributes"][0]["change"]
    assert paired["baseline"]["paired"]
    assert (change["difference"], np.mean(change["interval"])) == pytest.approx((began, began), rel=0.01)
    other = audit(frame[1:], blunt(0.15), baseline="before", **options).to_dict()["attributes"][0]["change"]
    assert np.mean(other["interval"]) == pytest.approx(began, rel=0.05)
    assert np.ptp(other["interval"]) > np.ptp(change["interval"])
    with pytest.raises(evenhand.ConfigError, match="its weight is 'w'"):
        audit(frame, blunt(0.1), baseline="before", **options | {"weight": None})


@pytest.mark.full
def test_the_stated_number_of_weighted_rows_settles_it():
    frame = people(500).drop(columns="title")
    # Once rows are repeated, x tells whose copy each is.
    options = {"protected": "sex", "inputs": ["sex", "x"], "weight": "w", "accept": "revealing-input"}
    limit = audit(frame, blunt(0.1), **options)["sex"].rate + 0.015
    copies = audit(frame, blunt(0.1), max_rate=limit, **options).gate["checks"][0]["rows_needed"] // 500
    for count, verdict in ((copies, "undecided"), (copies + 1, "passed")):
        more = pd.concat([frame] * count, ignore_index=True)
        assert audit(more, blunt(0.1), max_rate=limit, **options).gate["verdict"] == verdict
