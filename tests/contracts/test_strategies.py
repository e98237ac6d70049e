"""One contract for every strategy, and properties over random schemas and models."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

import evenhand
from evenhand.strategies import STRATEGIES
from tests.support import Counted, assert_real_flips, brute_force, fitted, twins_of

every_strategy = pytest.mark.parametrize("strategy", STRATEGIES)
SEX = {"protected": "sex", "target": "outcome"}


def assert_sound(findings, predict, inputs, protected):
    assert_real_flips(predict, findings, inputs.columns)
    assert [name for name in findings if name.startswith("twin.")] == [f"twin.{name}" for name in protected]
    assert not findings[inputs.columns].drop(columns=protected).duplicated().any()
    for rows in (findings, twins_of(findings, inputs.columns)):
        for name, real in inputs.items():
            assert rows[name].dtype == real.dtype
            assert real.isna().any() or rows[name].notna().all()
            if real.dtype.kind in "iuf":
                assert rows[name].dropna().between(real.min(), real.max()).all()
            else:
                assert rows[name].dropna().isin(real).all()


@every_strategy
def test_a_planted_bias_is_found_with_sound_rows(strategy, loans, lender):
    options = {"protected": ["sex", "race"], "target": "outcome", "strategy": strategy, "budget": 6000}
    evenhand.search(lender, loans, out="out", **options)
    findings = pd.read_parquet("out/findings.parquet")
    assert len(findings) >= 10
    assert_sound(findings, lender.predict, loans.drop(columns="outcome"), ["sex", "race"])
    pd.testing.assert_frame_equal(evenhand.search(lender, loans, **options).findings, findings)


@every_strategy
def test_nothing_is_found_in_a_fair_model(strategy, loans):
    network = MLPClassifier((8, 8, 8), max_iter=20, learning_rate_init=0.01, random_state=0)
    fair = fitted(network, loans.drop(columns="sex"), "outcome", scale=True)
    result = evenhand.search(fair, loans, strategy=strategy, budget=3000, **SEX)
    assert result.findings.empty
    assert result.to_dict()["search"]["findings"] == 0


@pytest.mark.parametrize("strategy", [name for name, method in STRATEGIES.items() if method.needs != "activations"])
@pytest.mark.parametrize("budget", [4, 57, 2500])
def test_the_budget_covers_every_row_that_reaches_the_model(strategy, budget, loans):
    model = Counted(lambda rows: 1 / (1 + np.exp(5 - rows.income / 10 - (rows.sex == "Male"))))
    result = evenhand.search(model, loans, strategy=strategy, budget=budget, **SEX)
    assert model.rows == result.to_dict()["search"]["queries"] <= budget


def random_table(rng, count=150):
    makers = [
        lambda: rng.integers(-3, rng.integers(0, 2000), count).astype(rng.choice(["int64", "int16"])),
        lambda: rng.normal(0, 10.0 ** rng.integers(-3, 6), count).astype(rng.choice(["float64", "float32"])),
        lambda: rng.choice(list("abcde")[: rng.integers(2, 6)], count),
        lambda: pd.Series(rng.choice(["x", "y", None], count), dtype="str"),
        lambda: pd.Categorical(rng.choice(["low", "mid", "high"], count)),
        lambda: rng.random(count) < 0.5,
    ]
    frame = pd.DataFrame({f"c{at}": makers[rng.integers(len(makers))]() for at in range(rng.integers(1, 7))})
    frame.insert(rng.integers(frame.shape[1]), "group", rng.choice(["p", "q", "r"], count))
    frame["band"] = rng.integers(1, 4, count)
    return frame


def biased_labels(groups, rng):
    """Two or three classes. Most follow the group, so that a model has flips to find. The rest are noise."""
    classes = np.array(["no", "yes", "maybe"][: rng.integers(2, 4)])
    by_group = classes[pd.factorize(groups)[0] % len(classes)]
    return np.where(rng.random(len(groups)) < 0.6, by_group, rng.choice(classes, len(groups)))


@every_strategy
@settings(max_examples=10)
@given(seed=st.integers(0, 10**6), tree=st.booleans())
@pytest.mark.full
def test_findings_are_sound_for_any_schema_and_model(tmp_path_factory, strategy, seed, tree):
    rng = np.random.default_rng(seed)
    inputs = random_table(rng)
    protected = ["group", "band"][: rng.integers(1, 3)]
    labels = biased_labels(inputs.group, rng)
    estimator = MLPClassifier((6, 6, 6), max_iter=30, learning_rate_init=0.03, random_state=seed)
    if tree and STRATEGIES[strategy].needs != "activations":
        estimator = DecisionTreeClassifier(random_state=seed)
    model = fitted(estimator, inputs.assign(y=labels), "y", scale=True)
    # A network that has learnt nothing has nothing to find.
    assume(brute_force(model.predict, inputs, {"group": inputs.group.unique()}).mean() > 0.05)
    out = tmp_path_factory.mktemp("property")
    short = {"local_steps": 8} if hasattr(STRATEGIES[strategy], "local_steps") else {}
    evenhand.search(model, inputs, protected=protected, strategy=strategy, budget=800, seed=seed, out=out, set=short)
    findings = pd.read_parquet(out / "findings.parquet")
    assert len(findings) == evenhand.load(out).to_dict()["search"]["findings"] > 0
    assert_sound(findings, model.predict, inputs, protected)


def test_a_wrong_parameter_is_named(loans, lender):
    with pytest.raises(evenhand.ConfigError, match="Did you mean 'update_interval'"):
        evenhand.search(lender, loans, strategy="eidig", set={"update_intervall": 5}, **SEX)
    with pytest.raises(evenhand.ConfigError, match="'decay' cannot be"):
        evenhand.search(lender, loans, strategy="eidig", set={"decay": "fast"}, **SEX)


def test_a_method_that_cannot_run_names_those_that_can(loans, lender):
    with pytest.raises(evenhand.ConfigError, match=r"needs gradients.*These can run: .*random"):
        evenhand.search(lender.predict, loans, strategy="eidig", **SEX)
