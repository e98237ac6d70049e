"""Small models of each kind, on applications that have missing values."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from tests import support

_SMALL = {"n_estimators": 15, "num_leaves": 8, "min_child_samples": 5, "verbose": -1, "n_jobs": 1}


@pytest.fixture(scope="session")
def people():
    """With the outcomes `default` (0 or 1), `grade` (A to D) and `premium`."""
    frame = support.loans(400, seed=3)
    rng = np.random.default_rng(0)
    risk = (frame.pop("outcome") == "refused").astype(int)
    merit = frame.income - 3 * frame.debts + 12 * (frame.sex == "Male") + frame.age / 2
    premium = 300 + 9 * frame.age + 40 * frame.debts + (frame.sex == "Male") * frame.income + rng.normal(0, 30, 400)
    frame = frame.astype({"age": float})
    for name in ("income", "age", "sex"):
        frame[name] = frame[name].mask(rng.random(len(frame)) < 0.04)
    grade = np.array(list("DCBA"))[(merit.rank(pct=True) * 3.999).astype(int)]
    return frame.assign(default=risk, grade=grade, premium=premium)


@pytest.fixture(scope="session")
def rows(people):
    return people.drop(columns=["default", "grade", "premium"])


@pytest.fixture(scope="session")
def models(people, rows):
    def fitted(estimator, target):
        numbers = make_pipeline(SimpleImputer(), StandardScaler())
        text = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        columns = make_column_transformer((text, ["sex", "race", "job"]), (numbers, ["age", "income", "debts"]))
        return make_pipeline(columns, estimator).fit(rows, people[target])

    network = MLPClassifier((8, 6), solver="lbfgs", alpha=3, max_iter=300, tol=1e-2, random_state=0)
    return {
        "boosted": fitted(LGBMClassifier(**_SMALL), "default"),
        "tree": fitted(DecisionTreeClassifier(max_depth=5, min_samples_leaf=10, random_state=0), "default"),
        "network": fitted(network, "default"),
        "grades": fitted(LogisticRegression(), "grade"),
        "boosted price": fitted(LGBMRegressor(objective="tweedie", learning_rate=0.3, **_SMALL), "premium"),
        "linear price": fitted(LinearRegression(), "premium"),
    }
