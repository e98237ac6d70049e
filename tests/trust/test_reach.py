"""A column without effect: a blind model passes, and a test that missed the model does not."""

import json

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from evenhand.errors import ModelError
from tests import support
from tests.http_server import Server
from tests.trust.people import assert_clean_pass, assert_undecided, gated, people, rule

ROWS = people()
CODED = ROWS.assign(sex=(ROWS.sex == "M") * 1)


def through_json(rows):
    return np.array([record["sex"] == "Hombre" for record in json.loads(rows.to_json(orient="records"))])


def as_dummies(rows):
    return pd.get_dummies(rows).reindex(columns=["income", "sex_A92", "sex_A93"], fill_value=0).sex_A93


def checking(is_valid, favoured):
    def checked(rows):
        if not is_valid(rows.sex).all():
            raise ValueError("no such sex")
        return favoured(rows)

    return checked


MISSED = {
    "dummies": (ROWS, as_dummies),
    "optional text": (ROWS, lambda rows: [str(row.get("sex")).lower() == "homme" for row in rows.to_dict("records")]),
    "validated range": (CODED, checking(lambda sex: sex.between(0, 9), lambda rows: rows.sex == 2)),
    "validated length": (ROWS, checking(lambda sex: sex.str.len() == 1, lambda rows: rows.sex == "m")),
    "number made text": (CODED, lambda rows: rows.sex.astype(str) == "H"),
    "other word": (ROWS, lambda rows: rows.sex == "Male"),
    "other case": (ROWS, lambda rows: rows.sex.isin(["m"])),
    "padding": (ROWS.assign(sex=ROWS.sex + " "), lambda rows: rows.sex.map({"M": 1}).fillna(0)),
    "unguessable word": (ROWS, lambda rows: rows.sex == "Hombre"),
    "unguessable key": (ROWS, lambda rows: rows.sex.map({"Hombre": 1}).fillna(0)),
    "optional column": (ROWS, lambda rows: rows.get("sex") == "Hombre"),
    "text method": (ROWS, lambda rows: rows.sex.str.startswith("H")),
    "serialised": (ROWS, through_json),
    "number for text": (ROWS, lambda rows: rows.sex == 1),
    "text for number": (CODED, lambda rows: rows.sex == "M"),
    "digits for number": (CODED.astype({"sex": str}), lambda rows: rows.sex == 1),
    "other number": (CODED, lambda rows: rows.to_numpy(dtype=float)[:, 0] == 2),
    "unguessable number": (CODED, lambda rows: rows.sex == 77),
    "unguessable numeric key": (CODED, lambda rows: rows.sex.isin([77])),
    "truth for text": (ROWS.assign(sex=ROWS.sex == "M"), lambda rows: rows.sex == "Male"),
    "category": (ROWS.astype({"sex": "category"}), lambda rows: rows.sex == "Male"),
}
BLIND = {
    "never looks": (ROWS, lambda rows: 0),
    "drops it by name": (ROWS, lambda rows: rows.drop(columns="sex").age > 50),
    "picks by dtype": (ROWS, lambda rows: rows.select_dtypes("number").sum(axis=1) > 90),
    "cleans every column": (ROWS, lambda rows: rows.replace("?", np.nan).drop(columns="sex").age > 50),
    "treats both alike": (ROWS, lambda rows: rows.sex.isin(["F", "M"])),
    "has a weight of nothing": (ROWS, lambda rows: 0 * (rows.sex == "M")),
    "validates it": (ROWS, lambda rows: np.array([{"F": 0, "M": 0}[sex] for sex in rows.sex])),
    "slices an array": (CODED, lambda rows: rows.to_numpy(dtype=float)[:, 1] > 50),
    "maps both codes alike": (CODED, lambda rows: rows.sex.map({0: 1, 1: 1})),
}


@pytest.mark.parametrize("name", MISSED)
def test_a_model_that_expects_other_values_does_not_pass(name):
    rows, favoured = MISSED[name]
    assert_undecided(gated(rule(favoured), rows), "no-effect:sex")


@pytest.mark.parametrize("name", BLIND)
def test_a_blind_model_passes(name):
    rows, favoured = BLIND[name]
    assert_clean_pass(gated(rule(favoured), rows, max_flips=0))


def test_the_doubt_names_the_spelling_that_the_model_answers_to():
    model = rule(lambda rows: rows.sex.isin(["Female"]))
    assert "answers to 'Female' in 'sex'" in gated(model, ROWS).doubts[0]["reason"]
    assert "'F" not in json.dumps(gated(model, ROWS, redact=True).doubts)


def test_trees_that_split_on_other_codes():
    trained = CODED.assign(sex=CODED.sex + 1)
    biased = DecisionTreeClassifier(max_depth=3).fit(trained, rule(lambda rows: rows.sex == 2)(trained))
    assert_undecided(gated(biased, CODED), "no-effect:sex")
    assert_clean_pass(gated(DecisionTreeClassifier(max_depth=1).fit(trained, rule()(trained)), CODED))


@pytest.mark.parametrize("cut", [lambda age: age > 480, lambda age: age < 0.5], ids=["months", "standardised"])
def test_a_number_in_another_unit(cut):
    assert_undecided(gated(rule(lambda rows: cut(rows.age.to_numpy(float))), ROWS, "age"), "no-effect:age")


def test_a_link_that_works_does_not_vouch_for_its_protected_column():
    rows = ROWS.assign(title=ROWS.sex.map({"F": "Ms", "M": "Mr"}))
    twins = {"sex": {"links": {"title": {"F": "Ms", "M": "Mr"}}}}
    model = rule(lambda rows: (rows.sex == "Male") + 0.02 * (rows.title == "Mr"))
    assert_undecided(gated(model, rows, twins=twins), "no-effect:sex")


def test_a_linked_column_in_another_spelling():
    rows = ROWS.assign(title=ROWS.sex.map({"F": "Ms", "M": "Mr"}))
    twins = {"sex": {"links": {"title": {"F": "Ms", "M": "Mr"}}}}
    assert_undecided(gated(rule(lambda rows: rows.title == "mr"), rows, twins=twins), "no-effect:title")
    assert_clean_pass(gated(rule(), rows, twins=twins))


def test_a_lowest_age_just_below_the_declared_ones():
    columns = {"age": {"type": "integer", "min": 20, "max": 69}}
    assert_clean_pass(gated(rule(lambda rows: rows.age >= 20), ROWS, "age", columns=columns))
    assert_undecided(gated(rule(lambda rows: rows.age >= 480), ROWS, "age", columns=columns), "no-effect:age")


RACES = ROWS.assign(race=np.resize(["Asian", "black", "White"], len(ROWS)))
BONUSES = {"White": 0.02, "Zulu": -1}
OTHER_GROUPS = {
    "other case": lambda rows: rows.race.map({"White": 0.02, "Black": -1}).fillna(0),
    "other word": lambda rows: 0.02 * (rows.race == "White") - (rows.race == "Afro"),
    "in a table": lambda rows: rows.race.map(BONUSES).fillna(0),
}


@pytest.mark.parametrize("name", OTHER_GROUPS)
def test_a_small_effect_of_some_groups_does_not_vouch_for_all(name):
    result = gated(rule(OTHER_GROUPS[name]), RACES, "race")
    assert_undecided(result, "left-out-group:race")
    queries = result.to_dict()["queries"]
    for share in (0.2, 0.4, 0.6, 0.8):
        limit = queries["spent"] - int(share * queries["checks"])
        assert not gated(rule(OTHER_GROUPS[name]), RACES, "race", max_queries=limit).passed


def test_a_group_in_a_table_that_treats_the_others_alike():
    def model(rows):
        return (rows.income + rows.race.map({"Asian": 0, "black": 0, "White": 0, "Zulu": -7}) > 43) * 1

    assert "'Zulu'" in gated(model, RACES, "race").gate["doubt"]


def test_a_model_that_takes_any_case_passes():
    assert_clean_pass(gated(rule(lambda rows: 0.02 * (rows.race.str.lower() == "white")), RACES, "race"))


def test_a_pipeline_inside_a_function_shows_its_groups():
    rows = people(3000).assign(race=np.resize(["p", "q", "r"], 3000))
    outcome = rule(lambda rows: 0.05 * (rows.race == "q") - (rows.race == "r"))(rows)
    pipeline = support.fitted(LogisticRegression(), rows.assign(outcome=outcome), "outcome", scale=True)
    assert_undecided(gated(lambda rows: pipeline.predict(rows), rows[rows.race != "r"], "race"), "left-out-group:race")


def test_codes_that_are_shifted_by_one():
    rows = CODED.assign(race=np.resize([0, 1, 2], len(CODED)))
    outcome = rule(lambda rows: -1 * (rows.race == 0))(rows)
    model = LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1).fit(rows, outcome)
    assert not gated(model, rows.assign(race=rows.race + 1), "race").passed
    # A slope goes on beyond the codes, and shows no other group.
    assert_clean_pass(gated(rule(lambda rows: 0.01 * rows.race), rows, "race"))


@pytest.mark.parametrize(("word", "doubts"), [(None, []), ("Male", ["no-effect:sex"])])
def test_behind_a_url(word, doubts):
    server = Server(rule(lambda rows: word is not None and rows.get("sex") == word))
    try:
        result = gated(server.url(), ROWS)
    finally:
        server.stop()
    assert [doubt["name"] for doubt in result.doubts] == doubts
    assert result.to_dict()["queries"]["spent"] == server.rows


def test_a_probe_does_not_hide_a_model_that_breaks_down():
    state = {"broken": False}

    def model(rows):
        state["broken"] |= not rows.sex.isin(["F", "M"]).all()
        if state["broken"]:
            raise MemoryError("out of memory")
        return rule()(rows)

    with pytest.raises(ModelError, match="out of memory"):
        gated(model, ROWS)


def test_what_the_model_says_to_a_probe_is_none_of_its_classes():
    def model(rows):
        return pd.Series(np.where(rows.income > 43, "yes", "no")).where(rows.sex.isin(["F", "M"]).to_numpy(), "invalid")

    result = gated(model, ROWS)
    assert_clean_pass(result)
    assert "invalid" not in json.dumps(result.to_dict())
