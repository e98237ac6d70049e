"""Both ways of running a forest, against a walk of one row at a time, on drawn trees."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import evenhand
from evenhand.cores.forest import LEAF, Forest, Tree
from evenhand.cores.leaf_masks import LeafMasks
from tests.support import ROWS_ONLY, brute_force

FEATURES = 6
VALUES = [np.nan, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0, 2.5, 3.0, 7.0]


def drawn_tree(rng, leaves, outputs):
    left = [LEAF]
    for _ in range(leaves - 1):
        left[rng.choice(np.flatnonzero(np.array(left) == LEAF))] = len(left)
        left += [LEAF, LEAF]
    left = np.array(left)
    feature = np.where(left == LEAF, LEAF, rng.integers(FEATURES, size=len(left)))
    on_sets = np.flatnonzero((feature >= 3) & (rng.random(len(left)) < 0.7))
    adds_to = np.eye(outputs)[rng.integers(outputs)] if rng.random() < 0.7 else 1
    return Tree(
        feature=feature,
        threshold=rng.choice([*VALUES[1:], np.inf], len(left)),
        left=left,
        right=np.where(left == LEAF, LEAF, left + 1),
        missing_left=rng.random(len(left)) < 0.5,
        value=rng.normal(size=(len(left), outputs)) * adds_to,
        categories={int(node): np.flatnonzero(rng.random(4) < 0.5) for node in on_sets},
    )


def leaf_value(tree, row):
    node = 0
    while tree.feature[node] != LEAF:
        value = row[tree.feature[node]]
        if np.isnan(value):
            goes_left = tree.missing_left[node]
        elif node in tree.categories:
            goes_left = value >= 0 and int(value) in tree.categories[node]
        else:
            goes_left = value <= tree.threshold[node]
        node = tree.left[node] if goes_left else tree.right[node]
    return tree.value[node]


@pytest.mark.parametrize("with_masks", [True, False])
@pytest.mark.parametrize("seed", range(12))
def test_rows_and_twins_reach_the_leaves_that_a_plain_walk_does(seed, with_masks, monkeypatch):
    monkeypatch.setattr(LeafMasks, "suits", lambda *_: with_masks)
    monkeypatch.setattr("evenhand.cores.forest._MOST_VARIANTS", 40)
    rng = np.random.default_rng(seed)
    outputs = 1 + seed % 3
    most_leaves = [1, 32, 64, 150][seed % 4]
    trees = [drawn_tree(rng, leaves, outputs) for leaves in [most_leaves, *rng.integers(1, most_leaves + 1, 4)]]
    forest = Forest.of(trees, np.ones(outputs), "sum", single_precision=False)
    rows = rng.choice(VALUES, (25, FEATURES))
    varied = rng.permutation(FEATURES)[: rng.integers(1, FEATURES + 1)]
    table = rng.choice(VALUES, (rng.choice([3, 30, 300]), len(varied)))
    index = rng.integers(-1, len(table), (len(rows), rng.choice([2, 9]))).astype(np.int32)

    def expected(some_rows):
        return [1 + sum(leaf_value(tree, row) for tree in trees) for row in some_rows]

    at, slots = np.nonzero(index >= 0)
    twins = rows[at]
    twins[:, varied] = table[index[at, slots]]
    np.testing.assert_allclose(forest.probabilities(rows), expected(rows), atol=1e-12)
    answers = forest.twin_probabilities(rows, varied, table, index)
    np.testing.assert_allclose(answers[at, slots], expected(twins), atol=1e-12)


def test_a_twin_that_the_library_might_refuse_has_no_answer():
    tree = drawn_tree(np.random.default_rng(0), 8, 1)
    forest = Forest.of([tree], np.zeros(1), "sum", single_precision=True, takes_missing=False)
    index = np.array([[0, 1]], dtype=np.int32)
    answers = forest.twin_probabilities(np.ones((1, FEATURES)), np.array([0]), np.array([[1], [np.nan]]), index)
    assert np.isnan(answers).ravel().tolist() == [False, True]


@pytest.mark.parametrize(
    "estimator",
    [LGBMClassifier(n_estimators=20, min_child_samples=2, verbose=-1, n_jobs=1), LogisticRegression()],
    ids=["trees", "linear"],
)
def test_a_category_with_thousands_of_levels(estimator):
    rng = np.random.default_rng(0)
    towns = np.concatenate([np.arange(4200), rng.integers(30, size=4800)])
    frame = pd.DataFrame({"town": [f"t{town}" for town in towns], "sex": rng.choice(["f", "m"], len(towns))})
    frame["pay"] = rng.normal(size=len(frame))
    labels = frame.pay + (frame.sex == "m") * (towns % 2) > 0.3
    columns = make_column_transformer((OneHotEncoder(), ["town", "sex"]), remainder=StandardScaler())
    model = make_pipeline(columns, estimator).fit(frame, labels)
    result = evenhand.audit(model, frame, protected="sex", **ROWS_ONLY)
    assert result.to_dict()["model"]["fast_path"]
    expected = np.flatnonzero(brute_force(model.predict, frame, {"sex": ["f", "m"]}))
    assert len(expected) > 100
    assert result.flips.index.tolist() == expected.tolist()
