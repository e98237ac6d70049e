"""Models with randomly drawn options, against their own libraries."""

from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import sklearn
import xgboost
from sklearn import ensemble, linear_model, neural_network, preprocessing, tree
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from tests.models.comparing import (
    assert_as_library,
    assert_core_as_library,
    decision_of,
    draw,
    merit,
    people,
    pick,
    seeds,
)

pytestmark = pytest.mark.filterwarnings("ignore")


def sample(rng, *, gaps, classes):
    """Training rows, their classes, and other rows. `job` is a category whose values are not its codes."""
    rows = people(800, rng.integers(1000))
    jobs = rng.choice([7, 3, 20, 11, 5], len(rows))
    score = merit(rows) + (jobs == 7) - (jobs == 11) + rng.normal(0, 0.4, len(rows))
    rows = rows.assign(job=pd.Categorical(jobs), owner=rng.random(len(rows)) < 0.3)
    if gaps:
        rows["years"] = rows.years.mask(rng.random(len(rows)) < pick(rng, 0.1, 0.002))
    labels = pd.qcut(score, classes, labels=False).to_numpy()
    return rows[:550], labels[:550], rows[550:].reset_index(drop=True)


def preparation(rng):
    encoder = pick(
        rng,
        preprocessing.OneHotEncoder(sparse_output=False, **draw(rng, drop=[None, "first"], max_categories=[None, 4])),
        preprocessing.OrdinalEncoder(),
        "passthrough",
    )
    scaler = pick(
        rng,
        "passthrough",
        preprocessing.StandardScaler(),
        preprocessing.MinMaxScaler(clip=True),
        preprocessing.QuantileTransformer(n_quantiles=20),
        make_pipeline(SimpleImputer(add_indicator=True), preprocessing.RobustScaler()),
    )
    columns = (encoder, ["sex", "job"]), (scaler, ["pay", "years"])
    return make_column_transformer(*columns, remainder="passthrough")


def compare(rng, model, rows, given=None):
    options, decide = decision_of(rng, model.predict_proba, model.predict, model.classes_)
    given = model if given is None else given
    assert_core_as_library(given, model.predict_proba(rows), rows)
    assert_as_library(given, decide, rows, **options)


def drawn_lightgbm(rng, classes):
    options = draw(
        rng,
        objective=[None, "multiclass", "multiclassova", *["cross_entropy"] * (classes == 2)],
        boosting_type=["gbdt", "gbdt", "dart", "rf"],
        sigmoid=[1, 0.6],
        zero_as_missing=[False, False, False, True],
        use_missing=[True, True, False],
        linear_tree=[False, False, False, True],
        max_cat_to_onehot=[1, 8],
        boost_from_average=[True, False],
        max_bin=[15, 255],
        class_weight=[None, "balanced"],
    )
    options["zero_as_missing"] &= not options["linear_tree"]
    if str(options["objective"]).startswith("multi"):
        options["num_class"] = classes
    fixed = {"subsample": 0.8, "subsample_freq": 1, "min_data_per_group": 5, "verbose": -1, "n_jobs": 1}
    return lightgbm.LGBMClassifier(n_estimators=8, learning_rate=0.4, **fixed, **options)


def drawn_xgboost(rng):
    options = draw(
        rng,
        booster=["gbtree", "gbtree", "dart"],
        tree_method=["hist", "approx"],
        num_parallel_tree=[1, 2],
        base_score=[None, 0.3],
        grow_policy=["depthwise", "lossguide"],
        max_delta_step=[0, 1],
        gamma=[0, 2],
    )
    return xgboost.XGBClassifier(n_estimators=8, max_depth=3, n_jobs=1, enable_categorical=True, **options)


def drawn_sklearn(rng):
    shared = {"random_state": 0, **draw(rng, class_weight=[None, "balanced"])}
    depth = draw(rng, max_depth=[3, None], min_samples_leaf=[1, 7])
    boosting = draw(rng, init=[None, "zero"], subsample=[1.0, 0.7], n_iter_no_change=[None, 2])
    histogram = draw(rng, early_stopping=[False, True], max_bins=[16, 255])
    network = draw(rng, hidden_layer_sizes=[(), (5,), (6, 3)], activation=["relu", "tanh", "logistic", "identity"])
    return pick(
        rng,
        tree.DecisionTreeClassifier(**shared, **depth, **draw(rng, ccp_alpha=[0, 0.005])),
        ensemble.RandomForestClassifier(5, **shared, **depth, **draw(rng, bootstrap=[True, False])),
        ensemble.ExtraTreesClassifier(5, **shared, **depth),
        ensemble.GradientBoostingClassifier(n_estimators=8, learning_rate=0.4, random_state=0, **boosting),
        ensemble.HistGradientBoostingClassifier(max_iter=8, learning_rate=0.4, **shared, **histogram),
        linear_model.LogisticRegression(**shared, **draw(rng, fit_intercept=[True, False])),
        neural_network.MLPClassifier(max_iter=15, learning_rate_init=0.05, random_state=0, **network),
    )


@pytest.mark.parametrize("seed", seeds(10))
def test_lightgbm(seed):
    rng = np.random.default_rng(seed)
    classes = pick(rng, 2, 2, 3)
    train, labels, rows = sample(rng, gaps=True, classes=classes)
    model = drawn_lightgbm(rng, classes).fit(train, labels)
    model.booster_.save_model("model.txt")
    compare(rng, model, rows, pick(rng, model, model.booster_, "model.txt"))


@pytest.mark.parametrize("seed", seeds(8))
def test_xgboost(seed):
    rng = np.random.default_rng(seed)
    train, labels, rows = sample(rng, gaps=True, classes=pick(rng, 2, 2, 3))
    if rng.random() < 0.7:
        train, rows = (table.astype({"job": int}) for table in (train, rows))
    model = drawn_xgboost(rng).set_params(**draw(rng, early_stopping_rounds=[None, 2], learning_rate=[0.3, 1.5]))
    model.fit(train[:450], labels[:450], eval_set=[(train[450:], labels[450:])], verbose=False)
    file = pick(rng, "model.json", "model.ubj")
    model.save_model(file)
    compare(rng, model, rows, pick(rng, model, file))


@pytest.mark.parametrize("seed", seeds(6))
def test_catboost(seed):
    rng = np.random.default_rng(seed)
    two_classes = ["Logloss", "Logloss", "Focal:focal_alpha=0.4;focal_gamma=2"]
    options = draw(rng, loss_function=[*two_classes, "MultiClass", "MultiClassOneVsAll"], nan_mode=["Min", "Max"])
    names = ["refuse", "approve", "refer"][: 2 if options["loss_function"] in two_classes else pick(rng, 2, 3)]
    train, labels, rows = sample(rng, gaps=True, classes=len(names))
    fixed = {"depth": 3, "learning_rate": 0.5, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
    model = catboost.CatBoostClassifier(12, class_names=pick(rng, None, names), **fixed, **options)
    model.fit(train, np.array(names)[labels], cat_features=["job"])
    if options["loss_function"] in two_classes:
        model.set_probability_threshold(pick(rng, 0.5, 0.3, 0.7))
    model.save_model("model.cbm")
    compare(rng, model, rows, pick(rng, model, "model.cbm", "model.cbm"))


@pytest.mark.parametrize("seed", seeds(6))
def test_regressors_files(seed):
    rng = np.random.default_rng(seed)
    train = people(400, seed)
    amounts = np.exp(merit(train) / 2)
    light = draw(rng, objective=["regression", "poisson", "gamma", "huber", "quantile"], reg_sqrt=[False, True])
    objective = pick(rng, "reg:squarederror", "count:poisson", "reg:gamma", "reg:absoluteerror")
    loss = pick(rng, "RMSE", "Poisson", "Tweedie:variance_power=1.5", "Quantile:alpha=0.3")
    model = [
        lightgbm.LGBMRegressor(n_estimators=12, learning_rate=0.5, verbose=-1, n_jobs=1, **light),
        xgboost.XGBRegressor(n_estimators=8, n_jobs=1, objective=objective, booster=pick(rng, "gbtree", "gblinear")),
        catboost.CatBoostRegressor(12, 0.3, loss_function=loss, verbose=0, thread_count=1, allow_writing_files=False),
    ][seed % 3].fit(train, amounts)
    getattr(model, "booster_", model).save_model("model.json")
    threshold = round(float(np.median(model.predict(train))), 3) + 1e-4
    result = assert_as_library("model.json", lambda rows: model.predict(rows) >= threshold, train, threshold=threshold)
    assert len(result.flips)


@pytest.mark.parametrize("seed", seeds(20))
def test_pipelines(seed):
    rng = np.random.default_rng(seed)
    classes = pick(rng, 2, 2, 3)
    final = pick(rng, drawn_sklearn(rng), drawn_sklearn(rng), drawn_lightgbm(rng, classes), drawn_xgboost(rng))
    train, labels, rows = sample(rng, gaps=sklearn.utils.get_tags(final).input_tags.allow_nan, classes=classes)
    with sklearn.config_context(transform_output=pick(rng, "default", "pandas")):
        compare(rng, make_pipeline(preparation(rng), final).fit(train, labels), rows)


@pytest.mark.parametrize("seed", seeds(8))
def test_onnx_exports(seed):
    import onnxruntime
    from skl2onnx import to_onnx

    rng = np.random.default_rng(seed)
    rows = people(seed=seed).astype("float32")
    names = pick(rng, ["refuse", "approve"], ["refuse", "approve", "refer"], [4, 2], [9, 2, 5])
    labels = np.array(names)[pd.qcut(merit(rows) + rng.normal(0, 0.4, len(rows)), len(names), labels=False)]
    if seed % 4 == 0:
        model = catboost.CatBoostClassifier(12, 0.5, class_names=names, verbose=0, allow_writing_files=False)
        model.fit(rows, labels).save_model("model.onnx", format="onnx")
        options, decide = decision_of(rng, model.predict_proba, model.predict, model.classes_)
        assert len(assert_as_library("model.onnx", decide, rows, **options).flips)
        return
    committee = [("a", linear_model.LogisticRegression()), ("b", tree.DecisionTreeClassifier(max_depth=3))]
    model = pick(
        rng,
        linear_model.LogisticRegression(),
        ensemble.RandomForestClassifier(5, min_samples_leaf=9, random_state=0),
        ensemble.GradientBoostingClassifier(n_estimators=8, learning_rate=0.4),
        ensemble.VotingClassifier(committee, voting="soft", flatten_transform=False),
        neural_network.MLPClassifier(5, pick(rng, "relu", "tanh"), learning_rate_init=0.05, random_state=0),
    ).fit(rows.to_numpy(), labels)
    graph = to_onnx(model, rows.to_numpy()[:1], options=pick(rng, None, {"zipmap": False}))
    Path("model.onnx").write_bytes(graph.SerializeToString())
    session = onnxruntime.InferenceSession("model.onnx")

    def predict(table):
        return session.run(None, {"X": table.to_numpy("float32")})[0]

    options, decide = decision_of(rng, model.predict_proba, predict, model.classes_)
    assert len(assert_as_library("model.onnx", decide, rows, **options).flips)


def test_lightgbm_that_leaves_out_trees_for_clear_rows():
    rows = people()
    early = {"pred_early_stop": True, "pred_early_stop_freq": 1, "pred_early_stop_margin": 0.5}
    model = lightgbm.LGBMClassifier(n_estimators=10, verbose=-1, **early).fit(rows, merit(rows) > 0)
    assert_core_as_library(model, model.predict_proba(rows), rows)


def test_lightgbm_gets_a_matrix_of_objects_in_full_precision():
    """A split halfway between 0.1 and 0.2 has 0.15 on one side, and its nearest float32 on the other."""
    rng = np.random.default_rng(0)
    train = people(400).assign(share=rng.choice([0.1, 0.2], 400), owner=rng.random(400) < 0.5)
    columns = make_column_transformer((preprocessing.OneHotEncoder(), ["sex"]), remainder="passthrough")
    model = make_pipeline(columns, lightgbm.LGBMClassifier(n_estimators=5, verbose=-1)).fit(train, train.share > 0.15)
    rows = train.assign(share=0.15)
    assert_core_as_library(model, model.predict_proba(rows), rows)
