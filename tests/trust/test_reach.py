"""A column without effect: a blind model passes, and a test that missed the model does not."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from evenhand.errors import ModelError
from tests.http_server import Server
from tests.trust.people import assert_clean_pass, assert_undecided, gated, people, rule

ROWS = people()
CODED = ROWS.assign(sex=(ROWS.sex == "M") * 1)


def through_json(rows):
    return np.array([record["sex"] == "Hombre" for record in json.loads(rows.to_json(orient="records"))])


MISSED = {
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


def test_one_group_of_several_in_another_spelling():
    rows = ROWS.assign(race=np.resize(["Asian", "black", "White"], len(ROWS)))
    bonuses = {"White": 0.02, "Black": -1}
    assert_undecided(gated(rule(lambda rows: rows.race.map(bonuses).fillna(0)), rows, "race"), "no-effect:race")
    assert_clean_pass(gated(rule(lambda rows: 0.02 * (rows.race.str.lower() == "white")), rows, "race"))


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
