"""Each headline sentence's claim, worked out by brute force over random models."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import evenhand
from evenhand.report.conclusion import conclusion
from tests.support import ROWS_ONLY, fitted

pytestmark = pytest.mark.full

JOBS = list("abcdef")


def said(result):
    return " ".join(str(result).split())


def whole(text):
    return int(text.replace(",", ""))


def world(seed, values, count=None):
    """People in groups of unequal size, and a score in which each group counts differently in each job."""
    rng = np.random.default_rng(seed)
    count = count or int(rng.choice([150, 600, 2000]))
    group = rng.choice(values, count, p=rng.dirichlet(np.full(len(values), 6)))
    frame = pd.DataFrame({"group": group, "skill": rng.normal(size=count), "job": rng.choice(JOBS, count)})
    frame["lot"] = rng.integers(0, 100, count)
    effects = rng.normal(size=(len(values), 1)) * rng.choice([0, 0.4]) + rng.normal(size=(len(values), 6)) * 0.2

    def score(rows):
        own = effects[pd.Index(values).get_indexer(rows.group), pd.Index(JOBS).get_indexer(rows.job)]
        return 1 / (1 + np.exp(-rows.skill.to_numpy() - own))

    return frame, score, rng


def with_role(rows):
    return rows.assign(role=rows.role.where(rows.role == "single", rows.group.map({"F": "wife", "M": "husband"})))


def as_each(values, predict, frame):
    return pd.DataFrame({value: np.asarray(predict(frame.assign(group=value))) for value in values})


def chance_that_it_is_no_worse(merits, worst, other):
    worse = int((merits[worst] < merits[other]).sum())
    better = int((merits[worst] > merits[other]).sum())
    return binomtest(worse, worse + better, alternative="greater").pvalue if worse else 1


# For each kind of decision: its options, and how good a score is for the person.
DECISIONS = [
    ({"favourable": 1}, lambda score: (score > 0.5) * 1),
    ({"favourable": 0}, lambda score: (score <= 0.5) * 1),
    ({"threshold": 0.4, "lower_is_better": True}, lambda score: (score < 0.4) * 1),
    (
        {"bands": {"low": 0, "mid": 0.3, "high": 0.6}, "lower_is_better": True},
        lambda score: -np.digitize(score, [0.3, 0.6]),
    ),
]


def test_the_harmed_value_is_the_one_with_which_the_same_people_fare_worst():
    named = []
    for seed in range(48):
        values = list("ABCD")[: 2 + seed % 3]
        frame, score, _ = world(seed, values)
        options, merit = DECISIONS[seed % 4]
        result = evenhand.audit(score, frame, protected="group", **options, **ROWS_ONLY)
        merits = as_each(values, lambda rows: merit(score(rows)), frame)  # noqa: B023
        worst = merits.mean().idxmin()
        chance = max(chance_that_it_is_no_worse(merits, worst, other) for other in values if other != worst)
        harmed = result.to_dict()["attributes"][0]["harmed"]
        named.append(harmed)
        assert harmed in ([worst] if chance < 1e-4 else [None] if chance > 0.01 else [worst, None]), seed
        assert re.findall(r"It goes against (\w)", said(result)) == ([harmed] if harmed else [])
        for agreeing, better, worse, opposing in re.findall(
            r"([\d,]+) fare better as (\w) than as (\w), and ([\d,]+) worse", said(result)
        ):
            assert worse == worst
            assert whole(agreeing) == (merits[better] > merits[worse]).sum()
            assert whole(opposing) == (merits[better] < merits[worse]).sum()
    assert 10 < named.count(None) < 38


def test_weights_decide_who_is_harmed():
    for seed in range(6):
        frame, _, rng = world(seed, ["A", "B"], 2000)
        is_rare = frame.job == "a"
        frame["weight"] = np.where(is_rare, 30, 1) * rng.uniform(0.5, 1.5, len(frame))

        def model(rows):
            return (rows.skill + ((rows.group == "A") != (rows.job == "a")) > 0.5) * 1

        merits = as_each(["A", "B"], model, frame)
        options = {"protected": "group", "favourable": 1, **ROWS_ONLY}
        weighted = evenhand.audit(model, frame, weight="weight", **options).to_dict()["attributes"][0]
        assert weighted["harmed"] == merits.mul(frame.weight, axis=0).sum().idxmin() == "A"
        assert evenhand.audit(model, frame, **options).to_dict()["attributes"][0]["harmed"] == "B"
        differing = merits.A != merits.B
        share = np.average((merits.B > merits.A)[differing], weights=frame.weight[differing])
        assert weighted["contrast"]["weighted_shares"] == pytest.approx([share, 1 - share])


def test_direct_and_linked_twins_are_said_to_point_opposite_ways_only_if_they_do():
    seen = set()
    for seed in range(16):
        frame, _, rng = world(seed, ["F", "M"], 1500)
        is_married = rng.random(len(frame)) < 0.7
        frame["role"] = np.where(is_married, frame.group.map({"F": "wife", "M": "husband"}), "single")
        of_sex, of_role = rng.choice([-0.4, 0.4]), rng.choice([-1.2, 0, 1.2])

        def model(rows, of_sex=of_sex, of_role=of_role):
            return (rows.skill + of_sex * (rows.group == "M") + of_role * (rows.role == "husband") > 0) * 1

        def linked(rows):
            return model(with_role(rows))

        twins = {"group": {"links": {"role": {"F": "wife", "M": "husband"}}}} if seed % 2 else None
        result = evenhand.audit(model, frame, protected="group", favourable=1, twins=twins, **ROWS_ONLY)
        direct, with_link = (as_each(["F", "M"], predict, frame) for predict in (model, linked))
        are_opposite = direct.mean().idxmin() != with_link.mean().idxmin()
        seen.add(are_opposite)
        assert ("point opposite ways" in said(result)) == are_opposite, seed
        assert result.to_dict()["attributes"][0]["harmed"] == (with_link if twins else direct).mean().idxmin()
        if are_opposite:
            votes = [sorted([(each.F > each.M).sum(), (each.F < each.M).sum()]) for each in (direct, with_link)]
            assert re.findall(r"\((\d+) to (\d+)\)", said(result)) == [(str(most), str(few)) for few, most in votes]
    assert seen == {False, True}


def meets(frame, condition):
    cells = frame[condition["column"]]
    if "in" in condition or "not_in" in condition:
        return cells.isin(condition["in"]) if "in" in condition else ~cells.isin(condition["not_in"])
    return (cells >= condition.get("at_least", -np.inf)) & (cells < condition.get("below", np.inf))


def overlapping_regions(rng):
    regions = [
        (rng.choice(JOBS, rng.integers(1, 7), replace=False), low, low + rng.integers(8, 60), rng.uniform(0.1, 0.9))
        for low in rng.integers(0, 80, 3)
    ]

    def chances(rows):
        inside = [rows.job.isin(jobs) & rows.lot.between(low, high) for jobs, low, high, _ in regions]
        return np.select(inside, [rate for *_, rate in regions], 0.01)

    return chances


def hot_only_outside_the_first_spot(rng):
    """A small region that is hot among the rows that a large spot leaves, and cold within that spot."""
    edge, rate = rng.uniform(0.74, 0.8), rng.uniform(0.3, 0.4)

    def chances(rows):
        return rate * ((rows[["x", "y", "z"]] < edge).all(axis=1) != (rows.lot < 8))

    return chances


def test_every_hot_spot_is_hotter_than_the_rest_of_the_rows():
    later_spots = 0
    for seed in range(20):
        frame, _, rng = world(seed, ["A", "B"], 8000)
        frame[["x", "y", "z", "luck"]] = rng.random((len(frame), 4))
        chances = (overlapping_regions if seed % 2 else hot_only_outside_the_first_spot)(rng)

        def flips(rows, chances=chances):
            return (rows.luck * 1e6) % 1 < chances(rows)

        def model(rows, flips=flips):
            return (flips(rows) & (rows.group == "A")) * 1

        spots = evenhand.audit(model, frame, protected="group", favourable=1, **ROWS_ONLY).hot_spots
        later_spots += len(spots[1:])
        for spot in spots:
            inside = np.logical_and.reduce([meets(frame, condition) for condition in spot["conditions"]])
            assert spot["share_of_rows"] == pytest.approx(inside.mean())
            assert flips(frame)[inside].mean() > flips(frame)[~inside].mean(), seed
            assert spot["confirmed"]["interval"][0] > spot["elsewhere"]["rate"]
            assert spot["contrast"]["agreeing"] == spot["confirmed"]["flipped"]
    assert later_spots > 5


@pytest.mark.parametrize("seed", range(12))
def test_what_a_repair_is_said_to_do(seed, monkeypatch):
    monkeypatch.setattr("evenhand.repairs.judging.SEARCH_BUDGET", 200)
    frame, _, rng = world(seed, ["F", "M"], 1600)
    has_link = seed % 3 > 0
    frame = with_role(frame.assign(role=np.where(rng.random(len(frame)) < 0.7 * has_link, "married", "single")))
    frame["skill"] += rng.normal() * (frame.group == "M")
    merit = frame.skill + rng.choice([-1, 1]) * (frame.group == "M") + (frame.role == "wife")
    frame["outcome"] = (merit + rng.normal(size=len(frame)) > 0.3) * 1
    training, held = frame[:900], frame[900:]
    estimator = LogisticRegression() if seed % 2 else DecisionTreeClassifier(max_depth=5, random_state=0)
    original = fitted(estimator, training, "outcome", scale=True)
    favourable = [None, 0, 1, 0][seed % 4]
    twins = {"group": {"links": {"role": {"F": "wife", "M": "husband"}}}} if seed % 3 == 2 else None
    options = {"protected": "group", "target": "outcome", "samples": 100, "max_accuracy_loss": 50}
    method = ["blind", "average"][seed // 6]
    result = evenhand.repair(
        original, training, holdout=held, method=method, favourable=favourable, twins=twins, **options
    )
    text = said(result)
    inputs = held.drop(columns="outcome")
    repaired = result.model()

    def flips(model, prepare):
        return int((as_each(["F", "M"], lambda rows: model.predict(prepare(rows)), inputs).nunique(axis=1) > 1).sum())

    direct, linked = (partial(flips, prepare=prepare) for prepare in (pd.DataFrame.copy, with_role))
    are_gone = direct(repaired) == linked(repaired) == 0
    assert ("gone" in text) == (are_gone and seed % 3 != 1)
    if seed % 3 == 1 and linked(repaired):
        way = {1: "up", 0: "as many", -1: "down"}[np.sign(linked(repaired) - linked(original))]
        assert re.search(rf"change too, {linked(repaired)} rows? flips?, {way}", text)

    before, after = (pd.Series(model.predict(inputs), held.index) for model in (original, repaired))
    old_gap, new_gap = (f"{100 * np.ptp(decided.groupby(held.group).mean()):.1f}" for decided in (before, after))
    widens = float(new_gap) > max(float(old_gap), 2)
    assert (f"widens from the original's {old_gap} points to {new_gap} points" in text) == widens
    assert ("narrows" in text) == (float(old_gap) > float(new_gap) > 2)
    assert (conclusion(result.to_dict()).tone == "good") == ("gone" in text and not widens)

    counted = 1 if favourable is None else favourable
    for group in held.group[before != after].unique():
        own = held.group == group
        gains = ((before != counted) & (after == counted))[own].sum()
        losses = ((before == counted) & (after != counted))[own].sum()
        words = ("now gets? 1", "no longer") if favourable is None else ("gains?", "loses?")
        assert re.search(rf"{group} \(group\): {gains} {words[0]}, {losses} {words[1]}", text)
    if favourable is None:
        assert not re.search(r"\b(gains?|loses?|[Aa]pproval)\b", text)
        assert "name the good outcome with --favourable" in text
