"""Flips that hide at the edges of the domain: at a zero, at a bound, or in a row that contradicts its link."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import evenhand
from evenhand.proofs import tallies
from evenhand.study.features import stretches
from tests.proofs import brute
from tests.proofs.test_soundness import assert_settled, assert_sound
from tests.support import warning_codes

pytestmark = pytest.mark.full

BANDS = {"age": {"links": {"band": {"edges": [40], "labels": [0, 1]}}}}


def by_zero_debt(numbers):
    """Only a man without any debt is approved, and the audited rows have no such person."""
    rng = np.random.default_rng(0)
    debts = rng.uniform(0.001, 900, 2000) * rng.integers(2, size=2000)
    frame = pd.DataFrame({"sex": rng.choice(["F", "M"], 2000), "debt": debts})
    steps = make_column_transformer((OneHotEncoder(), ["sex"]), remainder=numbers, sparse_threshold=1)
    model = make_pipeline(steps, XGBClassifier(n_estimators=5, max_depth=2))
    model.fit(frame, (frame.debt == 0) & (frame.sex == "M"))
    options = {"protected": "sex", "columns": {"debt": {"type": "real", "min": 0}}}
    return evenhand.prove(model, frame[frame.debt > 0], **options).proof


@pytest.mark.parametrize("numbers", ["passthrough", MaxAbsScaler(), FunctionTransformer(np.log1p)])
def test_a_zero_that_a_sparse_matrix_leaves_out_is_covered(numbers):
    proof = by_zero_debt(numbers)
    assert proof["verdict"] == "exists"
    assert proof["witness"]["row"]["debt"] == 0


def test_a_stretch_that_a_split_divides_is_noticed(monkeypatch):
    monkeypatch.setattr(stretches, "_AROUND_ZERO", np.zeros(0))
    with pytest.raises(evenhand.ConfigError, match="contradict evenhand's reading"):
        by_zero_debt("passthrough")


def test_a_line_is_followed_to_the_declared_bound():
    frame = pd.DataFrame({"age": np.linspace(18, 80, 300), "kids": np.arange(300) % 3})
    model = LogisticRegression().fit(frame, frame.age > 50)
    model.coef_ = np.array([[100.0, 0.0]])
    model.intercept_ = np.array([-8000.02])
    columns = {"age": {"type": "real", "min": 17.9996, "max": 80.0004}}
    assert evenhand.prove(model, frame, protected="age", columns=columns).proof["verdict"] == "exists"


def test_a_real_row_that_contradicts_its_band_is_covered():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.uniform(20, 60, 3000), "band": rng.integers(2, size=3000)})
    frame["kids"] = rng.integers(4, size=3000)
    is_stale = (frame.age >= 40) != frame.band
    model = DecisionTreeClassifier(random_state=0).fit(frame, (frame.age > 50) & (frame.band == 0) & (frame.kids == 3))
    usual = frame[~is_stale]
    assert evenhand.prove(model, usual, protected="age", twins=BANDS).proof["verdict"] == "none"
    with_a_stray = pd.concat([usual, pd.DataFrame({"age": [55.5], "band": [0], "kids": [0]})], ignore_index=True)
    assert evenhand.prove(model, with_a_stray, protected="age", twins=BANDS).proof["verdict"] == "exists"


def test_a_model_that_gets_only_the_band_of_a_number_is_proved():
    frame = pd.DataFrame({"age": np.linspace(20, 60, 400), "kids": np.arange(400) % 4})
    frame["band"] = (frame.age >= 40).astype(int)
    model = LogisticRegression(C=100).fit(frame[["band", "kids"]], frame.band + frame.kids > 2)
    rate = evenhand.prove(model, frame, protected="age", twins=BANDS).proof["rate"]
    assert rate == pytest.approx({"lower": 0.25, "upper": 0.25})


def test_a_domain_that_the_data_narrows_is_named():
    count = 900
    flags = {"has_default": np.arange(count) % 9 == 0, "has_guarantor": np.arange(count) % 9 == 1}
    frame = pd.DataFrame(flags).astype(int).assign(age=20 + 2 * (np.arange(count) // 45))
    model = DecisionTreeClassifier().fit(frame, frame.has_default)
    messages = " ".join(warning["message"] for warning in evenhand.prove(model, frame, protected="age").warnings)
    assert "begin with 'has'" in messages
    assert "skips many values of 'age'" in messages
    declared = {name: {"type": "integer"} for name in frame}
    assert "narrowed-domain" not in warning_codes(evenhand.prove(model, frame, protected="age", columns=declared))


@pytest.mark.parametrize("kind", ["network", "forest"])
def test_families_that_the_set_up_has_no_time_for_are_bounded_later(kind, monkeypatch):
    monkeypatch.setattr(tallies, "_FIRST_SECONDS", 0)
    world = brute.world(kind, "window", seed=2)
    truth = brute.truth(world)
    for seconds in (1e-6, 600):
        proof = evenhand.prove(world.model, world.data, time=seconds, **world.options).proof
        assert_sound(proof, truth)
    assert_settled(proof, truth)
