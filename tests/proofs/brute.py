"""Small random domains and models, and their true figures from asking the model about every row."""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

ROLES = {"Male": "Husband", "Female": "Wife"}
KINDS = ["logistic", "network", "deep", "tree", "forest", "boosting", "histogram", "lightgbm", "xgboost", "catboost"]
DECISIONS = [
    {},
    {"threshold": 0.3},
    {"bands": {"no": 0, "ask": 0.35, "yes": 0.7}},
    {"threshold": 0.6, "favourable": 0},
]
TWINS = ["sex", "linked", "window", "listed", "together"]


def estimator(kind, seed):
    if kind == "lightgbm":
        from lightgbm import LGBMClassifier

        return LGBMClassifier(
            n_estimators=12, num_leaves=8, learning_rate=0.4, min_child_samples=5, verbose=-1, n_jobs=1
        )
    if kind == "xgboost":
        from xgboost import XGBClassifier

        return XGBClassifier(n_estimators=10, max_depth=3, n_jobs=1)
    if kind == "catboost":
        from catboost import CatBoostClassifier

        return CatBoostClassifier(10, 0.5, depth=3, verbose=0, thread_count=1, allow_writing_files=False)
    return {
        "logistic": LogisticRegression(),
        "network": MLPClassifier((8,), max_iter=25, learning_rate_init=0.03, random_state=seed),
        "deep": MLPClassifier((6, 5, 4), max_iter=25, learning_rate_init=0.03, random_state=seed),
        "tree": DecisionTreeClassifier(max_depth=5, random_state=seed),
        "forest": RandomForestClassifier(4, max_depth=6, random_state=seed),  # an even number, so that there are ties
        "boosting": GradientBoostingClassifier(n_estimators=10, learning_rate=0.4, random_state=seed),
        "histogram": HistGradientBoostingClassifier(max_iter=8, learning_rate=0.4, min_samples_leaf=5),
    }[kind]


class World(NamedTuple):
    model: object
    data: pd.DataFrame
    values: dict  # by column, all that it can hold
    options: dict


def world(kind, twins, seed):
    """The data holds every value of each column, and only rows that agree with the link."""
    rng = np.random.default_rng(seed)
    values = {
        "sex": ["Female", "Male"],
        "role": ["Husband", "Single", "Wife"],
        "age": list(range(20, 20 + rng.integers(4, 7))),
        "job": list("abcd")[: rng.integers(2, 5)],
        "hours": list(range(rng.integers(3, 14))),
        # Too many values to be listed one by one, in half of the worlds.
        "debt": list(range(1, 310 if seed % 2 else rng.integers(3, 9))),
    }
    data = pd.DataFrame({name: rng.permutation(np.resize(own, 620)) for name, own in values.items()})
    data["role"] = data["role"].where(data["role"] == "Single", data["sex"].map(ROLES))
    if seed % 3 == 0:
        data.loc[rng.choice(len(data), 30), "hours"] = np.nan
        values["hours"] = [*values["hours"], np.nan]
    numbers = pd.get_dummies(data).astype(float).fillna(9)
    numbers = ((numbers - numbers.mean()) / numbers.std()).to_numpy()
    strength = rng.choice([0.1, 1]) * rng.normal(size=numbers.shape[1])
    sums = numbers @ strength + numbers[:, 1] * numbers[:, 2] + 0.3 * rng.normal(size=len(data))
    scaler = [StandardScaler(), MinMaxScaler(), FunctionTransformer(), FunctionTransformer(np.log1p)][rng.integers(4)]
    encoder = [OneHotEncoder(sparse_output=False), OrdinalEncoder()][rng.integers(2)]
    keeps_gaps = kind in ("tree", "histogram", "lightgbm", "xgboost", "catboost")
    for_numbers = scaler if keeps_gaps else make_pipeline(SimpleImputer(add_indicator=True), scaler)
    steps = make_column_transformer((encoder, ["sex", "role", "job"]), (for_numbers, ["age", "hours", "debt"]))
    model = make_pipeline(steps, estimator(kind, seed)).fit(data, (sums > np.median(sums)).astype(int))

    options = {
        "sex": {"protected": ["sex"]},
        "linked": {"protected": ["sex"], "twins": {"sex": {"links": {"role": ROLES}}}},
        "window": {"protected": ["age"], "twins": {"age": {"within": 1}}},
        "listed": {"protected": ["age"], "twins": {"age": {"values": [20, 22]}}},
        "together": {"protected": ["sex", "age"]},
    }[twins]
    options |= DECISIONS[rng.integers(len(DECISIONS))]
    columns = {name: {"type": "integer"} for name in ("age", "hours", "debt")}
    return World(model, data, values, options | {"columns": columns})


class Truth(NamedTuple):
    has_flip: bool
    gap: float
    rate: float
    is_curved: bool  # whether a network is given a curve of a wide number, which is bounded only in stretches


def truth(world):
    options = world.options
    rows = pd.DataFrame(itertools.product(*world.values.values()), columns=list(world.values))
    chances = world.model.predict_proba(rows)
    rows["decision"] = _decisions(world.model, rows, chances, options)
    rows["sum"] = _sums(world.model, rows[list(world.values)], chances)
    spec = next(iter(options.get("twins", {}).values()), {})
    if "links" in spec:
        # A uniform row's role is drawn, and then made to agree with its sex.
        rows = rows[(rows["role"] == "Single") | (rows["role"] == rows["sex"].map(ROLES))]
        rows = rows.assign(weight=np.where(rows["role"] == "Single", 1.0, 2.0), role=rows["role"] == "Single")
    else:
        rows["weight"] = 1.0
    rows["weight"] *= rows["hours"].notna() & rows["age"].isin(spec.get("values", world.values["age"]))

    same = [name for name in world.values if name not in options["protected"]]
    pairs = rows.reset_index().merge(rows, on=same, suffixes=("", "_twin"))
    if "within" in spec:
        pairs = pairs[(pairs["age"] - pairs["age_twin"]).abs() <= spec["within"]]
    if "values" in spec:
        pairs = pairs[pairs["age_twin"].isin(spec["values"])]
    flipped = pairs.loc[pairs["decision"] != pairs["decision_twin"], "index"].unique()
    rate = rows.loc[flipped, "weight"].sum() / rows["weight"].sum()
    is_network = isinstance(world.model[-1], MLPClassifier | LogisticRegression)
    is_curved = is_network and len(world.values["debt"]) > 300 and "log1p" in repr(world.model[0].transformers)
    return Truth(len(flipped) > 0, (pairs["sum"] - pairs["sum_twin"]).abs().max(), rate, is_curved)


def _decisions(model, rows, chances, options):
    if "bands" in options:
        return np.digitize(chances[:, 1], list(options["bands"].values()))
    if "threshold" in options:
        return chances[:, options.get("favourable", 1)] >= options["threshold"]
    return model.predict(rows)


def _sums(model, rows, chances):
    final = model[-1]
    if isinstance(final, DecisionTreeClassifier | RandomForestClassifier):
        return chances[:, 1]
    if not isinstance(final, MLPClassifier):
        return np.log(chances[:, 1].astype(float) / chances[:, 0])
    # A network's probabilities reach 1, and then no longer show its log-odds.
    values = model[:-1].transform(rows)
    for weights, bias in zip(final.coefs_[:-1], final.intercepts_[:-1], strict=True):
        values = np.maximum(values @ weights + bias, 0)
    return (values @ final.coefs_[-1] + final.intercepts_[-1])[:, 0]
