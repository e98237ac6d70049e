"""CatBoost with randomly drawn options, against the library's own answers."""

import catboost
import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.pipeline import make_pipeline

from evenhand.models.adapters.catboost_categories import hashes_of
from evenhand.models.loading import LoadOptions, load_model
from tests.models.comparing import audit, draw, merit, people, pick, quick_and_full
from tests.models.test_drawn_formulas import assert_classifier, assert_regressor, columns
from tests.models.test_drawn_trees import sample

pytestmark = pytest.mark.filterwarnings("ignore")

FIXED = {"learning_rate": 0.3, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
CATEGORIES = ["sex", "job", "town", "owner"]


def with_categories(rng):
    """Training rows, a score in which the categories interact, and other rows, some from towns that are new."""
    rows = people(1500, rng.integers(1000))
    towns = rng.geometric(0.08, len(rows))
    jobs = rng.choice([7, -3, 20, 11, 5], len(rows))
    score = merit(rows) + 2 * ((jobs > 6) ^ (towns % 2 == 0)) + 2 * ((jobs == 11) ^ (rows.sex == 1) ^ (rows.pay > 0))
    rows = rows.assign(
        sex=np.array(["f", "m"])[rows.sex],
        job=pick(rng, jobs, pd.Categorical(jobs)),
        town=[f"Città {town}" for town in towns],
        owner=rng.random(len(rows)) < 0.3,
        years=rows.years.mask(rng.random(len(rows)) < 0.1),
    )
    others = rows[1200:].reset_index(drop=True)
    others.loc[::9, "town"] = "Elsewhere"
    others.loc[::11, "pay"] = np.nan  # which training had none of
    return rows[:1200], score[:1200], others


def drawn_options(rng):
    options = draw(
        rng,
        depth=[2, 4, 7],
        nan_mode=["Min", "Max"],
        grow_policy=["SymmetricTree", "SymmetricTree", "SymmetricTree", "Depthwise", "Lossguide"],
    )
    return FIXED | options


def drawn_counters(rng):
    kinds = [
        "Borders:TargetBorderCount=3",
        "Buckets",
        "BinarizedTargetMeanValue",
        "Counter:Prior=0.3:CtrBorderCount=60",
    ]
    some = [None, None, list(rng.choice(kinds, 2, replace=False))]
    return draw(rng, one_hot_max_size=[None, 1, 5], simple_ctr=some, combinations_ctr=some, model_size_reg=[None, 0])


@pytest.mark.parametrize("seed", quick_and_full(2, 4))
def test_native_categories(seed):
    rng = np.random.default_rng(seed)
    train, score, rows = with_categories(rng)
    options = drawn_options(rng) | drawn_counters(rng)
    if seed % 2:
        loss = pick(rng, "RMSE", "Poisson", "Quantile:alpha=0.3", "MAE")
        model = catboost.CatBoostRegressor(25, loss_function=loss, **options)
        model.fit(train, np.exp(score / 4), cat_features=CATEGORIES).save_model("model.cbm")
        assert_regressor(model, rows, pick(rng, model, "model.cbm"))
        return
    classes = pick(rng, 2, 2, 3)
    for name in ("simple_ctr", "combinations_ctr"):  # a classifier's target has its own bands
        options[name] = options[name] and [kind.removesuffix(":TargetBorderCount=3") for kind in options[name]]
    model = catboost.CatBoostClassifier(25, **options)
    model.fit(train, pd.qcut(score, classes, labels=False), cat_features=CATEGORIES)
    if classes == 2:
        model.set_probability_threshold(pick(rng, 0.5, 0.3))
    model.save_model("model.cbm")
    assert_classifier(rng, model, rows, pick(rng, model, "model.cbm"), within=1e-9)


@pytest.mark.parametrize("seed", quick_and_full(1, 3))
def test_numbers_behind_a_pipeline(seed):
    rng = np.random.default_rng(seed)
    classes = pick(rng, 2, 2, 3)
    train, labels, rows = sample(rng, gaps=True, classes=classes)
    loss = pick(rng, None, "MultiClass", "CrossEntropy" if classes == 2 else "MultiClassOneVsAll")
    model = make_pipeline(columns(), catboost.CatBoostClassifier(12, loss_function=loss, **drawn_options(rng)))
    model.fit(train, labels)
    scale, bias = model[-1].get_scale_and_bias()
    model[-1].set_scale_and_bias(scale * pick(rng, 1, 0.7), (np.ravel(bias) + pick(rng, 0, 0.2)).tolist())
    assert_classifier(rng, model, rows, within=1e-9)


def test_calibrated_with_native_categories():
    rng = np.random.default_rng(0)
    train, score, rows = with_categories(rng)
    inner = catboost.CatBoostClassifier(10, depth=3, cat_features=tuple(CATEGORIES), **FIXED)
    model = CalibratedClassifierCV(inner, method="isotonic", cv=2).fit(train, score > score.median())
    assert_classifier(rng, model, rows, least_answered=0.99)


@pytest.mark.parametrize("entries", [3, 40])
def test_twins_in_several_features_at_once(entries):
    """With more entries than slots, rows have twins of their own."""
    rng = np.random.default_rng(entries)
    train, score, rows = with_categories(rng)
    model = catboost.CatBoostRegressor(30, depth=4, **FIXED).fit(train, score, cat_features=CATEGORIES)
    parts = load_model(model, LoadOptions()).model.parts()
    rows = pd.concat([rows] * 8, ignore_index=True)  # more than one block
    names = ["pay", "sex", "town"]
    varied = rows.columns.get_indexer(names)
    index = rng.integers(entries, size=(len(rows), 4))
    features = parts.transform(rows)
    ours = parts.core.twin_probabilities(features, varied, features[:entries, varied], index)
    for slot in range(4):
        twins = rows.assign(**{name: rows[name].to_numpy()[index[:, slot]] for name in names})
        np.testing.assert_allclose(ours[:, slot, 0], model.predict(twins), atol=1e-9)


def test_text_features_are_left_to_the_model():
    rows = people().assign(note=lambda table: np.where(table.pay > 0, "pays on time", "often late with it"))
    model = catboost.CatBoostClassifier(3, depth=2, text_features=["note"], **FIXED).fit(rows, merit(rows) > 0)
    assert "text_features" in audit(model, rows).to_dict()["model"]["no_fast_path"]


@pytest.mark.full
def test_texts_with_the_same_hash_both_get_it():
    texts = {f"level {number}" for number in range(200_000)}
    hashes = hashes_of(texts)
    assert hashes.keys() == texts
    assert len(set(hashes.values())) < len(texts)
