"""Regressors, wrappers and encoders with randomly drawn options. Each must get the fast path, and be right on it."""

import pickle

import category_encoders
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from imblearn import pipeline as imblearn_pipeline
from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.over_sampling import SMOTE, RandomOverSampler
from sklearn import ensemble, linear_model, model_selection, neural_network, preprocessing, svm, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

import evenhand
from evenhand.models.loading import LoadOptions, load_model
from tests.models.comparing import assert_as_library, decision_of, draw, merit, pick, quick_and_full
from tests.models.test_drawn_trees import drawn_xgboost, preparation, sample
from tests.support import twins_of

pytestmark = pytest.mark.filterwarnings("ignore")

LIGHT = {"n_estimators": 8, "learning_rate": 0.4, "verbose": -1, "n_jobs": 1, "min_data_per_group": 5}


def assert_fast_and_right(model, answers, decide, rows, *, within=1e-5, least_answered=1.0, **options):
    """`answers` are the library's probabilities or values for the rows, and `decide` gives its decisions."""
    parts = pickle.loads(pickle.dumps(load_model(model, LoadOptions()).model.parts()))
    ours = parts.core.probabilities(parts.transform(rows))
    theirs = answers.reshape(len(rows), -1)[:, -ours.shape[1] :]
    answered = ~np.isnan(ours).any(axis=1)
    assert answered.mean() >= least_answered
    np.testing.assert_allclose(ours[answered], theirs[answered], atol=within, rtol=within)
    record = assert_as_library(model, decide, rows, **options).to_dict()["model"]
    assert (record["fast_path"], record.get("no_fast_path")) == (True, None)


def assert_classifier(rng, model, rows, given=None, **tolerances):
    options, decide = decision_of(rng, model.predict_proba, model.predict, model.classes_)
    given = model if given is None else given
    assert_fast_and_right(given, model.predict_proba(rows), decide, rows, **tolerances, **options)


def assert_regressor(model, rows, given=None):
    """The threshold is one row's own value, so only the library's own rounding decides that row as it does."""
    values = model.predict(rows)
    threshold = float(np.sort(values)[len(values) // 2])
    if not hasattr(model, "save_model") and not hasattr(model, "booster_"):
        threshold *= 1 + 1e-9  # a matrix product's last digit depends on the batch

    def decide(table):
        return model.predict(table).astype(float) >= threshold

    assert_fast_and_right(model if given is None else given, values, decide, rows, threshold=threshold)


def amounts(rng, rows):
    return np.exp(merit(rows.fillna({"years": 0})) / 2 + (rows.job == 7)) * pick(rng, 0.01, 1, 30_000)


def columns():
    encoder = preprocessing.OneHotEncoder(handle_unknown="ignore")
    return make_column_transformer((encoder, ["sex", "job"]), remainder=preprocessing.StandardScaler())


def drawn_classifier(rng, *, margins=False):
    """One with a `decision_function`, if `margins` are wanted."""
    with_margins = [
        linear_model.LogisticRegression(),
        ensemble.GradientBoostingClassifier(n_estimators=8, learning_rate=0.4, random_state=0),
        ensemble.HistGradientBoostingClassifier(max_iter=8, learning_rate=0.4),
    ]
    others = [
        lightgbm.LGBMClassifier(**LIGHT, sigmoid=pick(rng, 1, 0.6)),
        xgboost.XGBClassifier(n_estimators=8, max_depth=3, n_jobs=1),
        ensemble.RandomForestClassifier(5, min_samples_leaf=pick(rng, 1, 7), random_state=0),
        neural_network.MLPClassifier(5, max_iter=15, learning_rate_init=0.05, random_state=0),
    ]
    return pick(rng, *with_margins, *others * (not margins))


@pytest.mark.parametrize("seed", quick_and_full(4, 6))
def test_boosted_regressors(seed):
    rng = np.random.default_rng(seed)
    train, _, rows = sample(rng, gaps=True, classes=2)
    if seed % 2:
        objectives = ["regression", "regression_l1", "poisson", "gamma", "tweedie", "huber", "quantile", "mape"]
        options = draw(rng, objective=objectives, reg_sqrt=[False, True], boosting_type=["gbdt", "dart", "rf"])
        model = lightgbm.LGBMRegressor(**LIGHT, **options, subsample=0.8, subsample_freq=1)
    else:
        objectives = ["reg:squarederror", "count:poisson", "reg:gamma", "reg:tweedie", "reg:absoluteerror"]
        options = draw(rng, objective=objectives, booster=["gbtree", "dart"], max_cat_to_onehot=[1, 8])
        model = xgboost.XGBRegressor(n_estimators=20, max_depth=3, n_jobs=1, enable_categorical=True, **options)
    model.fit(train, amounts(rng, train))
    getattr(model, "booster_", model).save_model("model.json")
    assert_regressor(model, rows, pick(rng, model, "model.json"))


@pytest.mark.parametrize("seed", quick_and_full(3, 12))
def test_sklearn_regressors(seed):
    rng = np.random.default_rng(seed)
    train, _, rows = sample(rng, gaps=False, classes=2)
    boosting = draw(rng, loss=["squared_error", "huber", "quantile"], init=[None, "zero"])
    network = draw(rng, activation=["relu", "tanh"], loss=["squared_error", "poisson"])
    models = [
        tree.DecisionTreeRegressor(max_depth=6),
        pick(rng, ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor)(5, random_state=0),
        ensemble.GradientBoostingRegressor(n_estimators=8, **boosting),
        ensemble.HistGradientBoostingRegressor(pick(rng, "squared_error", "poisson", "gamma"), max_iter=8),
        linear_model.LinearRegression(),
        pick(rng, linear_model.Ridge(), linear_model.Lasso(1e-4), linear_model.BayesianRidge()),
        pick(rng, linear_model.HuberRegressor(), linear_model.SGDRegressor(random_state=0), svm.LinearSVR()),
        pick(rng, linear_model.PoissonRegressor(), linear_model.GammaRegressor()),
        linear_model.TweedieRegressor(power=pick(rng, 0, 1.5)),
        neural_network.MLPRegressor(hidden_layer_sizes=(6, 3), max_iter=15, random_state=0, **network),
        TransformedTargetRegressor(linear_model.Ridge(), func=np.log1p, inverse_func=np.expm1),
        TransformedTargetRegressor(lightgbm.LGBMRegressor(**LIGHT), func=np.log, inverse_func=np.exp),
    ]
    assert_regressor(make_pipeline(preparation(rng), models[seed % 12]).fit(train, amounts(rng, train)), rows)


@pytest.mark.parametrize("seed", quick_and_full(1, 4))
def test_xgboost_categories(seed):
    rng = np.random.default_rng(seed)
    train, labels, rows = sample(rng, gaps=True, classes=pick(rng, 2, 3))
    train, rows = (table.assign(job=table.job.mask(rng.random(len(table)) < 0.1)) for table in (train, rows))
    model = drawn_xgboost(rng).set_params(max_cat_to_onehot=pick(rng, 1, 8)).fit(train, labels)
    model.save_model("model.ubj")
    rows["job"] = rows.job.cat.reorder_categories(rng.permutation(rows.job.cat.categories))
    assert_classifier(rng, model, rows, pick(rng, model, "model.ubj"))


@pytest.mark.parametrize("seed", quick_and_full(3, 12))
def test_calibrated(seed):
    rng = np.random.default_rng(seed)
    train, labels, rows = sample(rng, gaps=False, classes=pick(rng, 2, 2, 3))
    inner = pick(rng, *[drawn_classifier(rng)] * 4, pick(rng, svm.LinearSVC(), linear_model.RidgeClassifier()))
    options = {"method": ["sigmoid", "isotonic", "temperature"][seed % 3], "cv": 2}
    ensemble_or_not = {**options, "ensemble": pick(rng, True, False)}
    arrangement = pick(rng, "round", "inside", "frozen")
    if arrangement == "round":
        model = CalibratedClassifierCV(make_pipeline(columns(), inner), **ensemble_or_not)
    elif arrangement == "inside":
        model = make_pipeline(columns(), CalibratedClassifierCV(inner, **ensemble_or_not))
    else:
        fitted = make_pipeline(columns(), inner).fit(train[:300], labels[:300])
        model = CalibratedClassifierCV(FrozenEstimator(fitted), **options)
    assert_classifier(rng, model.fit(train, labels), rows, within=1e-4, least_answered=0.75)


@pytest.mark.parametrize("seed", quick_and_full(2, 8))
def test_cut_offs(seed):
    rng = np.random.default_rng(seed)
    train, labels, rows = sample(rng, gaps=False, classes=2)
    method = pick(rng, "auto", "predict_proba", "decision_function")
    inner = drawn_classifier(rng, margins=method == "decision_function")
    if method != "decision_function" and rng.random() < 0.3:
        inner = CalibratedClassifierCV(inner, cv=2)
    inner = make_pipeline(columns(), inner)
    if seed % 2:
        model = model_selection.TunedThresholdClassifierCV(inner, response_method=method, cv=2, thresholds=10)
    else:
        options = draw(rng, threshold=["auto", 0.2, 0.6], pos_label=[None, "no", "yes"])
        model = model_selection.FixedThresholdClassifier(inner, response_method=method, **options)
    model.fit(train, np.array(["no", "yes"])[labels])
    assert_classifier(rng, model, rows, least_answered=0.9)


def test_a_search_finds_the_same_flips_at_a_models_own_cut_off():
    """A search asks such a model for no scores."""
    train, labels, rows = sample(np.random.default_rng(0), gaps=False, classes=2)
    inner = make_pipeline(columns(), ensemble.RandomForestClassifier(5, random_state=0))
    model = model_selection.FixedThresholdClassifier(inner, threshold=0.8).fit(train, labels)
    fast, slow = (
        evenhand.search(model, rows, protected="sex", strategy="random", budget=2000, fast_path=on)
        for on in (True, False)
    )
    assert fast.to_dict()["model"]["fast_path"]
    assert len(fast.findings) > 10
    pd.testing.assert_frame_equal(fast.findings, slow.findings)
    twins = twins_of(fast.findings, rows.columns).astype(rows.dtypes)
    assert (model.predict(fast.findings[list(rows)]) != model.predict(twins)).all()


@pytest.mark.parametrize("seed", quick_and_full(1, 3))
def test_searches_over_imbalanced_pipelines(seed):
    rng = np.random.default_rng(seed)
    train, labels, rows = sample(rng, gaps=False, classes=2)
    steps = pick(rng, [RandomOverSampler(), columns()], [columns(), SMOTE()])
    final = pick(rng, drawn_classifier(rng), drawn_classifier(rng), BalancedRandomForestClassifier(5))
    pipeline = imblearn_pipeline.make_pipeline(*steps, final)
    search = [model_selection.GridSearchCV, model_selection.RandomizedSearchCV, model_selection.HalvingGridSearchCV]
    model = search[seed % 3](pipeline, {"columntransformer__remainder__with_mean": [True]}, cv=2).fit(train, labels)
    assert_classifier(rng, model, rows, pick(rng, model, FrozenEstimator(model)))


ENCODERS = [
    *(
        getattr(category_encoders, f"{name}Encoder")
        for name in (
            *("Target", "WOE", "CatBoost", "Binary", "OneHot", "Ordinal", "Count", "LeaveOneOut", "MEstimate"),
            *("JamesStein", "BaseN", "Gray", "Helmert", "Sum", "Polynomial", "BackwardDifference", "Quantile"),
            *("Summary", "RankHot", "GLMM", "MultiHot", "CountTarget"),
        )
    ),
    preprocessing.TargetEncoder,
]


@pytest.mark.parametrize("encoder", [*ENCODERS[:2], *(pytest.param(e, marks=pytest.mark.full) for e in ENCODERS[2:])])
def test_encoders(encoder):
    rng = np.random.default_rng(ENCODERS.index(encoder))
    train, labels, rows = sample(rng, gaps=False, classes=2)
    train, rows = (table.astype({"job": str, "sex": str}) for table in (train, rows))
    step = make_column_transformer((encoder(), ["sex", "job"]), remainder="passthrough")
    if encoder is not preprocessing.TargetEncoder:
        step = pick(rng, step, encoder(cols=["sex", "job"]))
    assert_classifier(rng, make_pipeline(step, drawn_classifier(rng)).fit(train, labels), rows)
