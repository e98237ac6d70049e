"""How a model's answers are read: the option `output`, whole numbers, and scores at the threshold."""

import json
from pathlib import Path

import joblib
import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LinearRegression, LogisticRegression

import evenhand
from evenhand.errors import ConfigError, ModelError
from tests.models.comparing import assert_as_library, assumptions, audit, merit, people
from tests.support import cli

ROWS = people()


def logit(rows):
    return merit(rows).to_numpy() + 0.0013


def three_logits(rows):
    return np.column_stack([logit(rows), -logit(rows), rows.debts / 4.01])


def points(rows):
    return (600 + 40 * merit(rows)).round().astype(int)


@pytest.mark.parametrize(
    ("model", "options", "decide"),
    [
        (logit, {"output": "logits"}, lambda rows: logit(rows) > 0),
        (logit, {"output": "logits", "threshold": 0.7}, lambda rows: expit(logit(rows)) >= 0.7),
        (logit, {"output": "values", "threshold": 0.7}, lambda rows: logit(rows) >= 0.7),
        (three_logits, {"output": "logits"}, lambda rows: softmax(three_logits(rows), axis=1).argmax(axis=1)),
        (points, {"output": "labels"}, points),
        (points, {"threshold": 620}, lambda rows: points(rows) >= 620),
        (lambda rows: (logit(rows) > 0) * 1, {"output": "values", "threshold": 1}, lambda rows: logit(rows) > 0),
    ],
)
def test_a_function_is_read_as_told(model, options, decide):
    result = assert_as_library(model, decide, ROWS, **options)
    assert len(result.flips)
    assert not assumptions(result)


def test_a_regressor_can_be_said_to_give_logits():
    model = LinearRegression().fit(ROWS, logit(ROWS))
    assert_as_library(model, lambda rows: expit(model.predict(rows)) >= 0.3, ROWS, output="logits", threshold=0.3)


def test_a_reading_that_cannot_be_is_refused():
    classifier = LogisticRegression().fit(ROWS, logit(ROWS) > 0)
    for model, options, message in [
        (classifier, {"output": "logits"}, "not logits"),
        (classifier, {"output": "labels", "threshold": 0.4}, "only labels"),
        (logit, {"output": "probabilities"}, "not the probabilities"),
        (logit, {"output": "labels"}, "not a class"),
        (logit, {"output": "values"}, "--threshold"),
        (three_logits, {"output": "values", "threshold": 1}, "3 outputs for each row"),
        (lambda rows: np.where(logit(rows) > 0, "yes", "no"), {"output": "logits"}, "not numbers"),
    ]:
        with pytest.raises((ConfigError, ModelError), match=message):
            audit(model, ROWS, **options)


@pytest.mark.full
def test_the_reading_is_kept_by_init_verify_and_repair():
    joblib.dump(LinearRegression().fit(ROWS, logit(ROWS)), "model.joblib")
    ROWS.assign(y=(logit(ROWS) > 1) * 1).to_csv("rows.csv", index=False)
    told = ["--protected", "sex", "--target", "y", "--output", "logits", "--threshold", 0.7]
    assert cli("init", "model.joblib", "rows.csv", *told).status == 0
    assert cli("audit", "--samples", 0, "--budget", 0).status == 0
    flipped = json.loads(Path("evenhand-audit/result.json").read_text())["attributes"][0]["rows"]["flipped"]
    women, men = (expit(logit(ROWS.assign(sex=sex))) for sex in (0, 1))
    assert flipped == ((women >= 0.7) != (men >= 0.7)).sum()
    assert cli("verify", "evenhand-audit").status == 0

    repaired = evenhand.repair(config="evenhand.toml", method="average", samples=100, budget=100).model("average")
    np.testing.assert_allclose(repaired.predict_proba(ROWS)[:, 1], (women + men) / 2, atol=0.02)


@pytest.mark.parametrize("dtype", [int, float, object, "Int64"])
def test_many_whole_numbers_are_a_score(dtype):
    with pytest.raises(ConfigError, match=r"looks like a score.*--threshold.*--output labels"):
        audit(lambda rows: points(rows).astype(dtype), ROWS)


def test_a_few_whole_numbers_are_classes_and_that_is_said():
    def grade(rows):
        return merit(rows).round().clip(-2, 2).astype(int)

    assert "read as classes" in assumptions(assert_as_library(grade, grade, ROWS))
    assert not assumptions(audit(grade, ROWS.assign(y=grade(ROWS)), target="y"))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("favourable", [0, 1])
@pytest.mark.parametrize("percent", [7, 10, 20, 45, 70, 90])
def test_a_score_at_the_threshold_reaches_it(percent, favourable, dtype):
    def model(rows):
        """Men are exactly at the threshold, and women a point below."""
        favoured = percent - 1 + rows.sex.to_numpy()
        return ((favoured if favourable else 100 - favoured) / 100).astype(dtype)

    flips = audit(model, ROWS[:30], favourable=favourable, threshold=percent / 100).flips
    men = flips[flips.sex == 1]
    assert len(flips) == 30
    assert (men["_decision"] == favourable).all()
