"""The values that category_encoders and optbinning know."""

import category_encoders
import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from evenhand.errors import DataError
from evenhand.models.loading import LoadOptions, adapt
from tests import support
from tests.models.comparing import assert_as_library, audit

pytestmark = pytest.mark.filterwarnings("ignore")
LOANS = support.loans(300)
ROWS = LOANS.drop(columns="outcome")
APPROVED = (LOANS.outcome == "approved") * 1
TEXT = ["job", "race", "sex"]
ENCODERS = [name for name in category_encoders.__all__ if name.endswith("Encoder") and name != "HashingEncoder"]


def known(model, rows=ROWS):
    return {name: set(values) for name, values in adapt(model, LoadOptions()).known_values(rows).items()}


@pytest.mark.parametrize("name", sorted(set(ENCODERS) - {"GLMMEncoder"}))  # which takes long to fit
def test_each_of_category_encoders(name):
    model = make_pipeline(getattr(category_encoders, name)(), LogisticRegression()).fit(ROWS, APPROVED)
    assert known(model) == {column: set(ROWS[column]) for column in TEXT}


@pytest.mark.parametrize("library", ["category_encoders", pytest.param("optbinning", marks=pytest.mark.full)])
@pytest.mark.parametrize("in_a_branch", [False, True])
def test_other_codes_are_refused(library, in_a_branch):
    if library == "optbinning":
        from optbinning import BinningProcess

        encoder = BinningProcess(TEXT if in_a_branch else list(ROWS), categorical_variables=TEXT)
    else:
        encoder = category_encoders.TargetEncoder()
    step = make_column_transformer((encoder, TEXT), remainder="passthrough") if in_a_branch else encoder
    model = make_pipeline(step, LogisticRegression(max_iter=300)).fit(ROWS, APPROVED)
    assert len(assert_as_library(model, model.predict, ROWS).flips)
    with pytest.raises(DataError, match="never saw 'F', 'M'"):
        audit(model, ROWS.assign(sex=ROWS.sex.str[0]))


@pytest.mark.parametrize("options", [{"min_group_size": 90}, {"composite_cols": [("job", "sex")]}], ids=str)
def test_merged_values_and_columns_are_still_known(options):
    model = make_pipeline(category_encoders.TargetEncoder(**options), LogisticRegression()).fit(ROWS, APPROVED)
    assert known(model) == {column: set(ROWS[column]) for column in TEXT}


def test_a_gap_is_known_only_where_training_had_one():
    rows = ROWS.assign(job=ROWS.job.mask(ROWS.index < 30))
    model = make_pipeline(category_encoders.WOEEncoder(), LogisticRegression()).fit(rows, APPROVED)
    assert {name: len(values) for name, values in known(model).items()} == {"job": 5, "race": 3, "sex": 2}


@pytest.mark.full
def test_a_scorecard_knows_its_rare_and_special_values():
    from optbinning import BinningProcess, Scorecard

    rows = ROWS.assign(job=np.where(ROWS.index < 4, "pilot", np.where(ROWS.index < 30, "withheld", ROWS.job)))
    settings = {"job": {"cat_cutoff": 0.05, "special_codes": ["withheld"]}}
    binning = BinningProcess(list(rows), categorical_variables=TEXT, binning_fit_params=settings)
    card = Scorecard(binning, LogisticRegression()).fit(rows, APPROVED)
    assert known(card, rows) == {column: set(rows[column]) for column in TEXT}
    assert len(assert_as_library(card, card.predict, rows).flips)
