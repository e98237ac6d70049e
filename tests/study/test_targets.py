"""The target column is matched to the model's labels, or else the result says that it is not."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import evenhand
from evenhand.study.study import open_study
from evenhand.study.targets import true_decisions
from tests import support

LOANS = support.loans(300)


def decide(rows):
    return np.where(rows.income > 50, "approved", "refused")


def target_warnings(model, data, **options):
    result = evenhand.audit(model, data, protected="sex", target="outcome", **support.ROWS_ONLY, **options)
    return [warning["message"] for warning in result.to_dict()["warnings"] if warning["code"] == "target"]


@pytest.mark.parametrize("lists_classes", [True, False])
@pytest.mark.parametrize(
    "outcome",
    [LOANS.outcome + ".", LOANS.outcome.replace("refused", "declined"), np.nan, LOANS.income],
    ids=["both", "one", "empty", "numbers"],
)
def test_a_target_that_matches_no_class_is_reported(outcome, lists_classes):
    model = support.fitted(LogisticRegression(), LOANS, "outcome", scale=True) if lists_classes else decide
    [message] = target_warnings(model, LOANS.assign(outcome=outcome))
    assert "'outcome'" in message
    assert "'refused'" in message


def test_a_matching_target_or_a_regressor_s_is_not_reported():
    assert target_warnings(decide, LOANS) == []
    assert target_warnings(decide, LOANS.assign(outcome="approved")) == []
    assert target_warnings(lambda rows: rows.income * 2, LOANS.assign(outcome=LOANS.income), threshold=100) == []


@pytest.mark.parametrize("spellings", [{"approved": " yes", "refused": " no"}, {"approved": "01", "refused": "02"}])
def test_a_tidied_target_matches_the_classes_that_pandas_read(spellings):
    LOANS.replace(spellings).to_csv("d.csv", index=False)
    table = pd.read_csv("d.csv")
    model = support.fitted(LogisticRegression(), table, "outcome", scale=True)
    study = open_study(support.plan_for(model=model, data="d.csv", protected="sex", target="outcome"))
    assert study.rule.names(true_decisions(study)).tolist() == table.outcome.tolist()
    assert target_warnings(model, "d.csv") == []
