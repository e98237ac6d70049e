"""A broken test must not look like a pass."""

import json

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder
from sklearn.svm import LinearSVC

import evenhand
from evenhand.errors import ConfigError, DataError, ModelError
from evenhand.study import answer_checks
from evenhand.study.decisions import DecisionRule
from tests import support
from tests.support import ROWS_ONLY, brute_force, warning_codes

SEXES = {"sex": ["Female", "Male"]}


def audit(model, frame, **options):
    return evenhand.audit(model, frame, **{"protected": "sex", "target": "outcome", **ROWS_ONLY, **options})


def flipped(result):
    return result.to_dict()["attributes"][0]["rows"]["flipped"]


def chance(rows):
    return 1 / (1 + np.exp(-(rows.income - 55 + 8 * (rows.sex == "Male")) / 5))


@pytest.fixture
def on_file(boosted):
    joblib.dump(boosted, "model.joblib")

    def run(text, protected="sex"):
        with open("data.csv", "w", encoding="utf-8") as file:
            file.write(text)
        flags = "--target", "income", "--samples", 0, "--budget", 0, "--json"
        return support.cli("audit", "model.joblib", "data.csv", "--protected", protected, *flags)

    return run


def test_a_misspelt_column_exits_2(on_file, adult):
    run = on_file(adult.head(300).to_csv(index=False), protected="Sex")
    assert (run.status, run.out) == (2, "")
    assert "Did you mean 'sex'?" in run.err


@pytest.mark.parametrize("recode", [{"Male": "M", "Female": "F"}, str.lower, {"Male": 1, "Female": 0}])
def test_codes_that_the_encoder_never_saw_exit_2(on_file, adult, recode):
    run = on_file(adult.head(300).assign(sex=adult.sex.map(recode)).to_csv(index=False))
    assert (run.status, run.out) == (2, "")
    assert "It knows 'Female', 'Male'" in run.err


@pytest.mark.parametrize("separator", [", ", ";", " ; ", "\t"])
def test_a_padded_or_semicolon_file_gives_the_right_count(on_file, boosted, adult, separator):
    people = adult.head(800)
    run = on_file(people.to_csv(index=False).replace(",", separator))
    expected = brute_force(boosted.predict, people.drop(columns="income"), SEXES).sum()
    assert json.loads(run.out)["attributes"][0]["rows"]["flipped"] == expected > 0


def test_a_model_trained_on_padded_text_gets_padded_text(loans):
    padded = loans.assign(sex=" " + loans.sex, job=" " + loans.job)
    model = support.fitted(LogisticRegression(), padded, "outcome", scale=True)
    padded.to_csv("data.csv", index=False)
    assert flipped(audit(model, "data.csv")) == flipped(audit(model, padded)) > 0


@pytest.mark.parametrize("values", [["01", "02", "10"], ["NA", "None", "EU"], [np.nan, "x", "y"], [True, False, True]])
def test_a_file_keeps_the_categories_that_the_model_knows(loans, values):
    frame = loans.assign(race=loans.race.map(dict(zip("ABC", values, strict=True))))
    model = support.fitted(LogisticRegression(), frame, "outcome", scale=True)
    frame.to_csv("data.csv", index=False, na_rep="NA")
    from_file, in_memory = (audit(model, data, protected="race") for data in ("data.csv", frame))
    assert from_file.flips["_row"].tolist() == in_memory.flips["_row"].tolist() != []


def test_stray_spaces_in_a_frame_are_an_error(lender, loans):
    with pytest.raises(DataError, match="never saw ' Female', ' Male'"):
        audit(lender, loans.assign(sex=" " + loans.sex))
    with pytest.raises(DataError, match="100% of the rows, column 'job'"):
        audit(lender, loans.assign(job=" " + loans.job))


@pytest.mark.parametrize(
    "steps",
    [
        [SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")],
        [OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)],
        [FunctionTransformer(lambda table: table.map(str.upper)), OneHotEncoder(handle_unknown="ignore")],
    ],
)
def test_encoders_are_found_behind_other_steps(loans, steps):
    columns = make_column_transformer((make_pipeline(*steps), ["job", "sex"]), ("passthrough", ["income"]))
    model = make_pipeline(columns, LogisticRegression()).fit(loans.drop(columns="outcome"), loans.outcome)
    assert flipped(audit(model, loans)) > 0
    with pytest.raises(DataError, match="never saw 'F', 'M'"):
        audit(model, loans.assign(sex=loans.sex.str[0]))


def test_an_encoder_is_found_behind_a_column_transformer(loans):
    fill = make_column_transformer(
        (SimpleImputer(strategy="most_frequent"), ["job", "sex"]), ("passthrough", ["income"])
    )
    encode = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), [0, 1]), remainder="passthrough")
    model = make_pipeline(fill, encode, LogisticRegression()).fit(loans.drop(columns="outcome"), loans.outcome)
    assert flipped(audit(model, loans)) > 0
    with pytest.raises(DataError, match="never saw 'F', 'M'"):
        audit(model, loans.assign(sex=loans.sex.str[0]))


def test_a_value_that_only_the_model_knows_can_be_listed(lender, loans):
    men = loans[loans.sex == "Male"]
    result = audit(lender, men, twins={"sex": {"values": ["Male", "Female"]}})
    assert flipped(result) == brute_force(lender.predict, men.drop(columns="outcome"), SEXES).sum() > 0


def test_a_column_that_the_model_wants_is_named(lender, loans):
    with pytest.raises(DataError, match=r"wants 'debts'.*Did you mean 'Debts'"):
        audit(lender, loans.rename(columns={"debts": "Debts"}))
    with pytest.raises(ModelError, match="wants the column 'salary'"):
        audit(lambda rows: rows["salary"] > 1, loans)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda rows: np.random.default_rng().random(len(rows)), "differently"),
        (lambda rows: np.random.default_rng().choice(["yes", "no"], len(rows)), "differently"),
        (lambda rows: rows.income.rank(pct=True), "differently"),
        (lambda rows: chance(rows).where(rows.debts < 8), "NaN"),
        (lambda rows: [None] * len(rows), "NaN or no answer"),
        (lambda rows: chance(rows)[:-1], "shape"),
        (lambda rows: np.zeros((len(rows), 2, 2)), "shape"),
        (lambda rows: None, "NoneType"),
        (lambda rows: [{"score": 1}] * len(rows), "must return"),
        (lambda rows: np.column_stack([rows.income, rows.age]), "not the probabilities"),
    ],
)
def test_answers_that_cannot_be_trusted_are_an_error(loans, model, message):
    with pytest.raises(ModelError, match=message):
        audit(model, loans)


def test_a_label_or_threshold_that_the_model_cannot_have_is_an_error(lender, loans):
    margins = support.fitted(LinearSVC(), loans, "outcome", scale=True)
    amounts = support.fitted(LinearRegression(), loans.assign(outcome=loans.income * 3), "outcome")
    tiers = support.fitted(LogisticRegression(), loans.assign(outcome=loans.debts % 3), "outcome", scale=True)
    for model, options, message in [
        (lender, {"favourable": "Approved"}, "not one of the model's: 'approved', 'refused'"),
        (lambda rows: lender.predict(rows), {"favourable": "yes"}, "not one that the model gives"),
        (lender, {"threshold": 35}, "between 0 and 1"),
        (margins, {"threshold": 0.5}, "only labels"),
        (amounts, {}, "--threshold"),
        (tiers, {"threshold": 0.5}, "--favourable"),
    ]:
        with pytest.raises(ConfigError, match=message):
            audit(model, loans, **options)


def test_an_assumed_class_order_is_checked_against_the_outcomes():
    rule = DecisionRule("probabilities", ["approved", "refused"], "approved", assumed=True)
    scores = np.array([0.9, 0.8, 0.2, 0.1])
    targets = np.array([0, 0, 1, 1])
    answer_checks.class_order(rule, scores, targets)
    with pytest.raises(ConfigError, match="--favourable 1"):
        answer_checks.class_order(rule, 1 - scores, targets)


def test_what_weakens_a_test_is_a_warning_in_the_result(lender, loans):
    rare = loans.assign(job=loans.job.mask(loans.index < 5, "pilot"))
    narrow = {"age": {"type": "integer", "min": 30, "max": 40}}
    for model, frame, options, codes in [
        (lender, loans, {}, set()),
        (lender, loans.assign(branch=1), {}, {"extra-columns"}),
        (lender, rare, {}, {"unseen-values"}),
        (lender, loans, {"columns": narrow}, {"outside-domain"}),
        (chance, loans.assign(sex=loans.sex.str[0]), {}, {"no-effect"}),
        (lambda rows: chance(rows) / 10, loans, {}, {"constant-decision"}),
    ]:
        assert warning_codes(audit(model, frame, **options)) == codes


def test_a_row_without_a_protected_value_is_compared_with_every_value(loans):
    frame = loans.assign(sex=loans.sex.mask(loans.index < 100))
    result = audit(chance, frame)
    assert flipped(result) == brute_force(lambda rows: chance(rows) > 0.5, frame, SEXES).sum()
    assert result.flips["twin.sex"].notna().all()
    assert "100 rows have no 'sex'" in result.to_dict()["warnings"][0]["message"]


def test_a_row_without_a_number_has_no_window(loans):
    frame = loans.assign(age=loans.age.mask(loans.index < 100))
    result = audit(lambda rows: rows.age > 40, frame, protected="age", twins={"age": {"within": 1}})
    rows = result.to_dict()["attributes"][0]["rows"]
    assert (rows["tested"], rows["flipped"]) == (len(frame) - 100, frame.age.isin([40, 41]).sum())
    assert warning_codes(result) == {"missing-protected"}


def test_a_positional_model_is_never_given_a_guess(loans):
    frame = pd.get_dummies(loans[["income", "debts", "sex"]], drop_first=True, dtype=float)
    model = LogisticRegression().fit(frame.to_numpy(), loans.outcome)
    wider = frame.assign(age=loans.age, outcome=loans.outcome)
    with pytest.raises(DataError, match="takes 3 columns, but the data has 4"):
        audit(model, wider, protected="sex_Male")
    expected = flipped(audit(model, frame, protected="sex_Male", target=None))
    assert flipped(audit(model, wider[wider.columns[::-1]], protected="sex_Male", inputs=list(frame))) == expected > 0
