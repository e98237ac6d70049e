"""A model that does not get the fast path is told why, and one that must not get it does not."""

import category_encoders
import lightgbm
import pytest
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

from tests.models.comparing import assert_as_library, audit, merit, people

ROWS = people()
LABELS = (merit(ROWS) > 0).astype(int)


class Strict(Pipeline):
    def predict(self, rows):
        return (self.predict_proba(rows)[:, 1] > 0.5) * (rows.debts < 4).to_numpy(int)


def with_ratio(rows):
    return rows.assign(ratio=rows.pay / (1 + rows.debts))


def logistic(*steps):
    return make_pipeline(*steps, LogisticRegression())


REFUSED = {
    "The step PCA": lambda: CalibratedClassifierCV(logistic(PCA(3)), cv=2),
    "function with_ratio": lambda: logistic(FunctionTransformer(with_ratio)),
    "The step TargetEncoder": lambda: logistic(category_encoders.TargetEncoder(composite_cols=[("sex", "debts")])),
    "takes the number 3 as missing": lambda: logistic(SimpleImputer(missing_values=ROWS.debts.max() - 1)),
    "GaussianNB is not": GaussianNB,
    "Strict is not": lambda: make_pipeline(Strict([("final", LogisticRegression())])),
    "are labels": LinearSVC,
    "only with the loss log_loss": lambda: SGDClassifier("modified_huber", random_state=0),
    "linear_tree": lambda: lightgbm.LGBMClassifier(n_estimators=3, linear_tree=True, verbose=-1),
    "missing=0": lambda: xgboost.XGBClassifier(n_estimators=3, missing=0, n_jobs=1),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_the_result_says_why(reason):
    model = REFUSED[reason]().fit(ROWS, LABELS)
    record = assert_as_library(model, model.predict, ROWS).to_dict()["model"]
    assert not record["fast_path"]
    assert reason in record["no_fast_path"]


def test_the_reason_is_printed_and_reported(tmp_path):
    result = audit(logistic(PCA(3)).fit(ROWS, LABELS), ROWS, out=tmp_path / "out", redact=True)
    sentence = "The step PCA is not known to treat each column by itself."
    assert f"No fast path: {sentence}" in " ".join(str(result).split())
    assert sentence in (tmp_path / "out" / "report.html").read_text()


def test_a_function_is_not_told_that_scores_would_help():
    record = audit(lambda rows: (merit(rows) > 0).map({True: "yes", False: "no"}), ROWS).to_dict()["model"]
    assert "code of its own" in record["no_fast_path"]


def test_lightgbm_that_was_told_after_training_to_leave_out_trees():
    model = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1).fit(ROWS, LABELS).set_params(pred_early_stop=True)
    assert "pred_early_stop" in audit(model, ROWS).to_dict()["model"]["no_fast_path"]


def test_a_logistic_regression_that_was_fitted_by_sgd_gets_it():
    model = SGDClassifier("log_loss", alpha=0.1, random_state=0).fit(ROWS, LABELS)
    assert assert_as_library(model, model.predict, ROWS).to_dict()["model"]["fast_path"]


def test_switching_it_off_is_a_reason():
    model = logistic().fit(ROWS, LABELS)
    assert "No fast path" not in str(audit(model, ROWS))
    assert audit(model, ROWS, fast_path=False).to_dict()["model"]["no_fast_path"] == "The option fast_path is off."


def test_values_that_are_read_as_logits_are_left_to_the_model():
    booster = lightgbm.LGBMRegressor(n_estimators=5, verbose=-1).fit(ROWS, merit(ROWS)).booster_
    result = assert_as_library(booster, lambda rows: booster.predict(rows) > 0, ROWS, output="logits")
    assert "read as logits" in result.to_dict()["model"]["no_fast_path"]
