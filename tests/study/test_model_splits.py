"""An audit compares a real-valued attribute on every interval between a tree model's own splits."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import evenhand
from evenhand.study import model_splits
from tests.support import ROWS_ONLY

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"age": RNG.uniform(18, 80, 3000), "pay": RNG.integers(0, 4, 3000)})
FRAME.loc[:199, "age"] = RNG.uniform(42.1, 42.4, 200)
OUTCOME = (FRAME.pay >= 2) & ~FRAME.age.between(42.1, 42.4)
# Nobody here is in the narrow band, so no usual value of the data leads a twin there.
AUDITED = FRAME[~FRAME.age.between(41.5, 43)].head(300)


def tree():
    return make_pipeline(StandardScaler(), DecisionTreeClassifier(random_state=0)).fit(FRAME, OUTCOME)


def flips_on_a_fine_grid(model):
    ages = np.linspace(AUDITED.age.min(), AUDITED.age.max(), 5000)
    varies = {pay: len(set(model.predict(pd.DataFrame({"age": ages, "pay": pay})))) > 1 for pay in range(4)}
    return AUDITED.pay.map(varies).sum()


@pytest.mark.parametrize(
    "build",
    [
        tree,
        lambda: LGBMClassifier(n_estimators=20, verbose=-1).fit(FRAME, OUTCOME),
        lambda: CatBoostClassifier(20, 0.5, verbose=0, allow_writing_files=False).fit(FRAME, OUTCOME.astype(int)),
        lambda: CalibratedClassifierCV(tree(), cv=2).fit(FRAME, OUTCOME),
    ],
)
@pytest.mark.parametrize("fast_path", [True, pytest.param(False, marks=pytest.mark.full)])
def test_a_narrow_band_is_not_stepped_over(build, fast_path):
    model = build()
    result = evenhand.audit(model, AUDITED, protected="age", fast_path=fast_path, **ROWS_ONLY)
    assert result["age"].flipped == flips_on_a_fine_grid(model) > 100
    assert "intervals between the model's own splits" in " ".join(str(result).split())


def test_too_many_intervals_leave_the_grid_and_a_warning(monkeypatch):
    monkeypatch.setattr(model_splits, "MAX_TWINS", 2)
    result = evenhand.audit(tree(), AUDITED, protected="age", **ROWS_ONLY)
    assert result["age"].flipped == 0
    assert "grid" in [warning["code"] for warning in result.warnings]


def test_a_baseline_on_a_grid_can_still_be_compared(tmp_path):
    evenhand.audit(
        LogisticRegression().fit(FRAME, OUTCOME), AUDITED, protected="age", out=tmp_path / "old", **ROWS_ONLY
    )
    result = evenhand.audit(tree(), AUDITED, protected="age", baseline=tmp_path / "old", **ROWS_ONLY)
    assert result.gate["verdict"] == "failed"
    assert any("Only one of the two runs" in warning["message"] for warning in result.warnings)


@pytest.mark.full
def test_a_proof_covers_every_real_value():
    assert evenhand.prove(tree(), AUDITED, protected="age").proof["rate"] == pytest.approx({"lower": 0.5, "upper": 0.5})
