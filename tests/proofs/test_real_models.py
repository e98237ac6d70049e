"""Domains too large for brute force. The answers come from samples, from the model itself and from a solver."""

import numpy as np
import pandas as pd
import pytest
from category_encoders import TargetEncoder
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.optimize import LinearConstraint, milp
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import GammaRegressor, LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import evenhand
from tests import support
from tests.support import published, reference

pytestmark = pytest.mark.full

TEXTS = ["sex", "race", "job"]


def behind(estimator, frame, numbers, *, sparse=False):
    steps = make_column_transformer((OneHotEncoder(), TEXTS), remainder=numbers, sparse_threshold=float(sparse))
    return make_pipeline(steps, estimator).fit(frame.drop(columns="outcome"), frame.outcome == "approved")


def assert_holds_for_an_audit(model, frame, **options):
    """The audit samples the same domain, and asks the model itself."""
    proof = evenhand.prove(model, frame, time=2, **options).proof
    audit = evenhand.audit(model, frame, samples=40_000, budget=0, fast_path=False, **options)
    sampled = audit.to_dict()["attributes"][-1]["domain"]
    noise = 4 * np.sqrt(sampled["rate"] / sampled["tested"])
    assert proof["rate"]["lower"] - noise <= sampled["rate"] <= proof["rate"]["upper"] + noise
    assert proof["verdict"] == "exists"
    return proof, sampled["rate"]


@pytest.mark.parametrize(
    ("estimator", "numbers", "sparse"),
    [
        (LogisticRegression(), StandardScaler(), False),
        (LogisticRegression(), QuantileTransformer(n_quantiles=50), False),
        (FixedThresholdClassifier(LogisticRegression(), threshold=0.8), StandardScaler(), False),
        (MLPClassifier((12, 6), max_iter=60, random_state=0), StandardScaler(), False),
        (XGBClassifier(n_estimators=8, max_depth=3), "passthrough", True),
        (LGBMClassifier(n_estimators=8, num_leaves=8, verbose=-1), QuantileTransformer(n_quantiles=50), False),
    ],
)
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_the_bounds_close_in_on_the_sampled_rate_with_real_numbers(loans, estimator, numbers, sparse, dtype):
    # Some incomes are negative and some are zero, which XGBoost reads as missing in a sparse matrix.
    frame = loans.assign(income=(loans.income - 40).where(loans.debts > 0, 0).astype(dtype))
    model = behind(estimator, frame, numbers, sparse=sparse)
    proof, rate = assert_holds_for_an_audit(model, frame, protected="sex", target="outcome")
    assert proof["rate"]["upper"] - proof["rate"]["lower"] < rate / 2


@pytest.mark.parametrize(
    "estimator", [LGBMClassifier(n_estimators=8, verbose=-1), HistGradientBoostingClassifier(max_iter=8)]
)
def test_native_categories_are_honoured(loans, estimator):
    frame = loans.astype(dict.fromkeys(TEXTS, "category"))
    model = estimator.fit(frame.drop(columns="outcome"), frame.outcome)
    proof, _ = assert_holds_for_an_audit(model, frame, protected=["sex", "race"], target="outcome")
    assert proof["ending"] == "finished"


def test_an_encoder_that_passes_numbers_on_is_read(loans):
    model = make_pipeline(TargetEncoder(cols=TEXTS), LogisticRegression(max_iter=500))
    model.fit(loans.drop(columns="outcome"), loans.outcome == "approved")
    assert_holds_for_an_audit(model, loans, protected="sex", target="outcome")


def test_a_line_is_proved_across_a_whole_protected_number(loans):
    model = behind(LogisticRegression(), loans.assign(outcome=np.roll(loans.outcome, 1)), StandardScaler())
    proof, _ = assert_holds_for_an_audit(model, loans, protected="income", target="outcome")
    ends = loans.loc[[0, 0]].assign(income=[loans.income.min(), loans.income.max()])
    assert proof["gap"]["found"] == pytest.approx(np.ptp(model.decision_function(ends)))


def test_groups_of_indicators_keep_one_level(loans):
    frame = pd.get_dummies(loans, columns=["job", "race"], dtype=int).assign(sex=(loans.sex == "Male").astype(int))
    model = DecisionTreeClassifier(max_depth=9, random_state=0).fit(frame.drop(columns="outcome"), frame.outcome)
    twins = {"race": {"one_hot": ["race_A", "race_B", "race_C"]}}
    proof, _ = assert_holds_for_an_audit(model, frame, protected="race", twins=twins, target="outcome")
    assert proof["ending"] == "finished"
    assert sum(value for name, value in proof["witness"]["row"].items() if name.startswith("job_")) == 1


@pytest.mark.parametrize("estimator", [LogisticRegression(C=100), DecisionTreeClassifier(random_state=0)])
def test_a_flip_that_needs_a_missing_number_is_found(estimator):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"sex": rng.integers(2, size=400), "pay": rng.uniform(0, 9, 400)})
    frame.loc[:99, "pay"] = np.nan
    outcome = frame.pay.isna() & (frame.sex == 1)
    model = make_pipeline(SimpleImputer(add_indicator=True), estimator).fit(frame, outcome)
    result = evenhand.prove(model, frame, protected="sex", columns={"pay": {"type": "real"}})
    assert result.proof["verdict"] == "exists"
    assert result.proof["rate"]["upper"] == 0
    assert result.proof["witness"]["row"]["pay"] is None
    assert evenhand.prove(model, frame.dropna(), protected="sex").proof["verdict"] == "none"


@pytest.mark.parametrize(
    ("estimator", "tolerance"),
    [
        (GammaRegressor(alpha=0), "1%"),
        (LGBMRegressor(objective="tweedie", n_estimators=30, num_leaves=12, verbose=-1), "1%"),
        (RandomForestRegressor(3, max_depth=6, random_state=0), 300),
        (LinearRegression(), 50),
    ],
)
def test_a_tolerance_is_honoured(estimator, tolerance):
    frame = pd.read_csv(reference("raw/insurance.csv"))
    model = support.fitted(estimator, frame, "charges", scale=True)
    proof, _ = assert_holds_for_an_audit(model, frame, protected="sex", target="charges", tolerance=tolerance)
    assert proof["rate"]["upper"] - proof["rate"]["lower"] < 1e-6


@pytest.mark.parametrize("name", ["ac-1", "ac-11", "bm-2", "gc-1"])
def test_a_published_network_s_sampled_rate_lies_within_the_bounds(name):
    sampled = {"ac-1": 0.00663, "ac-11": 0.00384, "bm-2": 0.01042, "gc-1": 0.08847}[name]
    proof = evenhand.prove(config=published(f"fairify-{name}"), time=2).proof
    assert proof["rate"]["lower"] <= sampled <= proof["rate"]["upper"] < 1
    assert proof["verdict"] == "exists"


def largest_gap_by_solver(booster, sex, high):
    """One variable for each value of each feature, and one for each leaf that the row or its twin may reach."""
    starts = np.cumsum([0, *(high + 1)])
    leaves = []

    def collect(node, allowed, own_sex):
        if "leaf_value" in node:
            return [(node["leaf_value"], allowed)]
        feature = node["split_feature"]
        if feature == sex:
            return collect(node["left_child" if own_sex <= node["threshold"] else "right_child"], allowed, own_sex)
        values = allowed.get(feature, np.arange(high[feature] + 1))
        left = collect(node["left_child"], allowed | {feature: values[values <= node["threshold"]]}, own_sex)
        return left + collect(node["right_child"], allowed | {feature: values[values > node["threshold"]]}, own_sex)

    rules = [(dict.fromkeys(range(starts[at], starts[at + 1]), 1), 1, 1) for at in range(len(high))]
    for tree in booster.dump_model()["tree_info"]:
        for own_sex, sign in ((1, 1), (0, -1)):
            numbers = []
            for value, allowed in collect(tree["tree_structure"], {}, own_sex):
                numbers.append(starts[-1] + len(leaves))
                leaves.append(sign * value)
                for feature, values in allowed.items():
                    rules.append(({numbers[-1]: 1} | dict.fromkeys(starts[feature] + values, -1), -1, 0))
            rules.append((dict.fromkeys(numbers, 1), 1, 1))
    matrix = np.zeros((len(rules), starts[-1] + len(leaves)))
    for line, (factors, _, _) in zip(matrix, rules, strict=True):
        line[list(factors)] = list(factors.values())
    limits = LinearConstraint(matrix, [rule[1] for rule in rules], [rule[2] for rule in rules])
    gains = np.concatenate([np.zeros(starts[-1]), leaves])
    solved = (milp(way * gains, constraints=limits, integrality=1, options={"mip_rel_gap": 0}) for way in (1, -1))
    return max(-each.fun for each in solved)


def test_the_largest_gap_equals_a_mixed_integer_program_s():
    adult = pd.read_csv(reference("raw/adult.csv")).head(8000)
    kept = ["sex", "age", "education_num", "marital_status", "occupation", "relationship", "hours_per_week"]
    codes = adult[kept].apply(lambda cells: pd.factorize(cells, sort=True, use_na_sentinel=False)[0])
    model = LGBMClassifier(n_estimators=25, num_leaves=15, learning_rate=0.3, verbose=-1).fit(codes, adult.income)
    columns = {name: {"type": "integer"} for name in kept}
    gap = evenhand.prove(model, codes, protected="sex", columns=columns, time=3).proof["gap"]
    assert gap["exact"]
    assert gap["found"] == pytest.approx(largest_gap_by_solver(model.booster_, 0, codes.max().to_numpy()), abs=1e-6)
    assert gap["found"] > gap["real"]["largest"]
