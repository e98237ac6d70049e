"""What cannot be read exactly is refused by name, and what needs no reading is proved at once."""

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    PolynomialFeatures,
    SplineTransformer,
    StandardScaler,
)
from sklearn.tree import DecisionTreeClassifier

import evenhand
from tests.support import fitted, loans

FRAME = loans(200)


def behind(numbers, estimator=None):
    steps = make_column_transformer((OneHotEncoder(), ["sex", "race", "job"]), remainder=numbers)
    return make_pipeline(steps, estimator or DecisionTreeClassifier()).fit(FRAME.drop(columns="outcome"), FRAME.outcome)


def network():
    return fitted(MLPClassifier((3,), max_iter=2, random_state=0), FRAME, "outcome", scale=True)


@pytest.mark.parametrize(
    ("build", "options", "named"),
    [
        (lambda: lambda rows: rows.income > 50, {}, "code of its own"),
        (lambda: fitted(KNeighborsClassifier(), FRAME, "outcome"), {}, "KNeighborsClassifier"),
        (lambda: fitted(MLPClassifier((3,), "tanh", max_iter=2), FRAME, "outcome"), {}, "activation tanh"),
        (lambda: fitted(CalibratedClassifierCV(LogisticRegression(), cv=2), FRAME, "outcome"), {}, "Calibrated"),
        (lambda: behind(PolynomialFeatures()), {}, "PolynomialFeatures"),
        (lambda: behind(SplineTransformer()), {}, "SplineTransformer may do anything between two values of 'income'"),
        (lambda: behind(FunctionTransformer(np.sin)), {}, "FunctionTransformer may do anything"),
        (lambda: behind(make_pipeline(StandardScaler(), FunctionTransformer(np.sqrt))), {}, "FunctionTransformer may"),
        (lambda: fitted(DecisionTreeClassifier(), FRAME, "job"), {"target": "job"}, "4 classes"),
        (network, {"protected": "income"}, "'income' has too many values"),
        (network, {"protected": "income", "twins": {"income": {"within": 2}}}, "twins.income.within"),
        (network, {"protected": "age", "twins": {"age": {"links": {"debts": "age"}}}}, "twins.age.links.debts"),
        (lambda: fitted(LinearRegression(), FRAME, "income"), {"target": "income", "tolerance": "5%"}, "tolerance 5%"),
    ],
)
def test_a_refusal_names_its_cause_and_points_to_audit(build, options, named):
    with pytest.raises(evenhand.ConfigError, match=f"Cannot prove this.*{named}.*`evenhand audit`"):
        evenhand.prove(build(), FRAME, **{"protected": "sex", "target": "outcome"} | options)


def test_a_limit_that_counts_rows_is_refused():
    with pytest.raises(evenhand.ConfigError, match="max_flips can only be 0"):
        evenhand.prove(network(), FRAME, protected="sex", target="outcome", max_flips=5)


def test_any_model_that_is_not_given_the_attribute_has_no_flip():
    model = fitted(KNeighborsClassifier(), FRAME.drop(columns="sex"), "outcome")
    result = evenhand.prove(model, FRAME, protected="sex", target="outcome", max_gap=0)
    assert (result.proof["verdict"], result.proof["method"], result.passed) == ("none", "not-given", True)
    assert "Gate passed, but the direct test cannot apply to sex" in str(result)
