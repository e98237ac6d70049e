"""A bias in one tiny corner of a huge domain, which no sample or search would meet."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

import evenhand

pytestmark = pytest.mark.full

NUMBERS = list("abcdef")
COLUMNS = {name: {"type": "integer", "min": 0, "max": 99} for name in NUMBERS} | {
    "sex": {"type": "category", "values": [0, 1]}
}
REFUSED = np.array([20, 31, 77, 50, 8, 64])  # the middle of a pocket in which everybody else is refused
APPROVED = np.array([90, 81, 77, 50, 8, 64])
POCKET_SHARE = 3**6 / 100**6


def is_approved(rows):
    return rows[:, 0] + rows[:, 1] > 100


def network(middle, unit):
    """Its first layer measures the distance from the pocket, and a later neuron fires only for a man inside it."""
    walls = np.hstack([np.eye(7, 6), -np.eye(7, 6)])
    first = np.column_stack([walls, [1, 1, 0, 0, 0, 0, 0], np.eye(7)[6]])
    first_bias = np.concatenate([-middle - 1, middle - 1, [0, 0]])
    second = np.zeros((14, 3))
    second[:12, 0] = -1
    second[12, 1] = second[13, 2] = 1
    third = np.array([[1.0, 0], [0, 1], [1, 0]])
    model = MLPClassifier((14, 3, 2), max_iter=1)
    with warnings.catch_warnings(action="ignore"):
        model.fit(pd.DataFrame(np.eye(7), columns=[*NUMBERS, "sex"]), np.arange(7) % 2)
    model.coefs_ = [first, second, third, np.array([[100 * unit], [unit]])]
    model.intercepts_ = [
        first_bias.astype(float),
        np.array([1.0, 0, 0]),
        np.array([-1.0, 0]),
        np.array([-100.5 * unit]),
    ]
    return model


def forest(middle, _):
    """Ordinary trees that never see sex, and as many that give men in the pocket a probability of 1."""
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.integers(100, size=(2000, 6)), np.zeros(2000)])
    model = RandomForestClassifier(5, max_depth=4, random_state=0)
    model.fit(pd.DataFrame(rows, columns=[*NUMBERS, "sex"]), is_approved(rows).astype(int))
    steps = np.vstack([np.zeros((1, 6)), np.eye(6), -np.eye(6)])
    near = np.vstack([middle + steps, middle + 2 * steps[1:]])
    around = np.column_stack([np.tile(near, (2, 1)), np.repeat([0, 1], len(near))])
    is_inside = (np.abs(around[:, :6] - middle) <= 1).all(axis=1) & (around[:, 6] == 1)
    pocket = DecisionTreeClassifier(random_state=0).fit(around, is_inside.astype(int))
    model.estimators_ += [pocket] * 3
    return model


@pytest.mark.parametrize(("build", "unit"), [(network, 1.0), (network, 0.037), (forest, None)])
def test_a_pocket_of_under_one_row_in_a_billion_is_found(build, unit):
    model = build(REFUSED, unit)
    threshold = 0.5 if build is network else 0.35
    result = evenhand.prove(model, protected="sex", columns=COLUMNS, threshold=threshold, max_flips=0)
    proof = result.proof
    assert (proof["verdict"], proof["ending"], result.gate["verdict"]) == ("exists", "finished", "failed")
    assert proof["rate"]["lower"] <= POCKET_SHARE <= proof["rate"]["upper"] < 1e-9

    (witness,) = result.witnesses.query("_shows == 'flip'").to_dict("records")
    pair = pd.DataFrame([witness | {"sex": sex} for sex in (0, 1)])[[*NUMBERS, "sex"]]
    assert (model.predict_proba(pair)[:, 1] >= threshold).tolist() == [False, True]
    assert np.abs(pair[NUMBERS].to_numpy() - REFUSED).max() <= 1


@pytest.mark.parametrize(("build", "unit"), [(network, 1.0), (network, 0.037), (forest, None)])
def test_a_pocket_that_changes_no_decision_gives_none(build, unit):
    threshold = 0.5 if build is network else 0.35
    result = evenhand.prove(build(APPROVED, unit), protected="sex", columns=COLUMNS, threshold=threshold, max_flips=0)
    proof = result.proof
    assert (proof["verdict"], proof["rate"], result.passed) == ("none", {"lower": 0, "upper": 0}, True)
    # The model still reads the attribute.
    assert proof["gap"]["exact"]
    assert proof["gap"]["found"] == pytest.approx(3 / 8 if build is forest else 100 * unit)
