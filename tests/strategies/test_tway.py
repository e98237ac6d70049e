"""The t-way strategy: attribution, mined rules, budgets and its words."""

import json

import numpy as np
import pandas as pd
import pytest

import evenhand
from tests.support import Counted, twins_of

COLUMNS = {
    "sex": {"type": "category", "values": ["Female", "Male"]},
    "race": {"type": "category", "values": ["A", "B", "C"]},
    "job": {"type": "category", "values": ["clerk", "driver", "nurse"]},
    "income": {"type": "real", "min": 0, "max": 100},
}


def search(model, data=None, **options):
    result = evenhand.search(model, data, strategy="tway", **options)
    return result, result.to_dict()["search"]["tway"], " ".join(str(result).split())


def test_a_violation_goes_to_the_smallest_set_of_attributes():
    def model(rows):
        both = (rows.job == "driver") & (rows.sex == "Male") & (rows.race == "A")
        return (both | ((rows.job == "clerk") & (rows.sex == "Male"))).astype(int)

    _, found, words = search(model, protected=["sex", "race"], columns=COLUMNS, set={"t": 4})
    assert (found["tests"], found["run"], found["coverage"], found["mined"]) == (2 * 3 * 3 * 8, 144, 1, [])
    causes = {tuple(each["protected"]): each["violations"] for each in found["by_attributes"]}
    # A male driver of race A flips with either attribute alone.
    assert causes[("sex", "race")] == 2 * 8
    assert causes[("sex",)] + causes[("race",)] == (6 + 4) * 8
    assert found["alone"] == {"sex": (6 + 2) * 8, "race": 3 * 8}
    assert found["violations"] == 12 * 8
    assert "144 tests cover" in words
    assert "sex and race 16" in words
    json.dumps(found)


@pytest.fixture
def couples():
    rng = np.random.default_rng(0)
    sex = rng.choice(["Female", "Male"], 600)
    married = rng.random(600) < 0.6
    role = np.where(married, np.where(sex == "Male", "Husband", "Wife"), "Single")
    return pd.DataFrame({"sex": sex, "role": role, "hours": rng.integers(10, 60, 600)})


def sexist(rows):
    return (rows.sex == "Male").astype(int)


def test_tests_keep_to_the_mined_rules_and_their_twins_need_not(couples):
    result, found, words = search(sexist, couples, protected="sex", out="out")
    rule = next(each for each in found["mined"] if each["rule"] == "role = Husband => sex = Male")
    assert (rule["confidence"], rule["excluded"], rule["applied"]) == (1, 0, True)
    tests = pd.read_csv("out/tests.csv")
    assert set(tests.sex[tests.role == "Husband"]) == {"Male"}
    assert set(result.findings.role) == {"Single", "Husband", "Wife"}
    assert (found["violations"], found["without_twin"]) == (found["tests"], 0)
    assert "100.0% 0 role = Husband => sex = Male" in words


def test_the_user_s_own_rules_bind_the_twins(couples):
    rules = ["role = Husband => sex = Male", "role = Wife => sex = Female"]
    result, found, words = search(sexist, couples, protected="sex", constraints=rules)
    assert set(result.findings.role) == {"Single"}
    assert found["without_twin"] + found["violations"] == found["tests"]
    assert "no twin that the rules allow" in words


PLANTED = {
    "years of education": lambda rows: rows.education_num + 3 * (rows.race == "White") >= 13,
    "born abroad": lambda rows: (rows.race == "White") & (rows.native_country != "United-States"),
}


@pytest.mark.parametrize("bias", PLANTED)
@pytest.mark.full
def test_mined_rules_do_not_hide_a_race_bias_in_adult(adult, bias):
    adult = adult.dropna().drop(columns="fnlwgt")
    options = {"protected": "race", "target": "income"}
    _, mined, _ = search(PLANTED[bias], adult, **options)
    _, unmined, _ = search(PLANTED[bias], adult, **options, set={"mine": False})
    applied = [each["rule"] for each in mined["mined"] if each["applied"]]
    assert "race = White => native_country = United-States" in applied
    assert mined["violations"] >= 0.6 * unmined["violations"] > 0


def test_mined_rules_never_add_up_to_a_ban_on_a_value():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"sex": rng.choice(["Female", "Male"], 600), "owner": rng.choice(["no", "yes"], 600)})
    people["born"] = np.where(rng.random(600) < 0.04, "abroad", "here")
    _, found, _ = search(lambda rows: (rows.born == "abroad") & (rows.sex == "Male"), people, protected="sex")
    assert {each["applied"] for each in found["mined"]} == {True, False}
    assert found["violations"] > 0


def test_a_mined_rule_does_not_confine_an_attribute_with_a_window():
    rng = np.random.default_rng(0)
    job = rng.choice(["student", "clerk"], 600)
    people = pd.DataFrame({"job": job, "age": np.where(job == "student", 20, rng.choice([20, 40, 60], 600))})

    def model(rows):
        return (rows.job == "student") & (rows.age > 58)

    _, found, _ = search(model, people, protected="age", twins={"age": {"within": 5}})
    assert [(each["rule"], each["applied"]) for each in found["mined"] if "student =>" in each["rule"]] == [
        ("job = student => age = 20", False)
    ]
    assert found["violations"] > 0


def test_a_link_gives_the_twins_back(couples):
    twins = {"sex": {"links": {"role": {"Male": "Husband", "Female": "Wife"}}}}
    result, found, _ = search(sexist, couples, protected="sex", twins=twins, set={"strength": 3})
    assert found["violations"] == found["tests"] == 4 * 8
    for rows in (result.findings, twins_of(result.findings, couples.columns)):
        assert not set(rows.sex + rows.role) & {"FemaleHusband", "MaleWife"}


def test_a_budget_that_cuts_the_tests_short_is_reported(loans):
    model = Counted(sexist)
    _, found, words = search(model, loans, protected="sex", target="outcome", budget=60)
    assert model.rows <= 60
    assert 0 < found["violations"] == found["run"] < found["tests"]
    assert "coverage was not reached" in words


def test_too_high_a_strength_is_refused(adult):
    with pytest.raises(evenhand.ConfigError, match=r"needs about [\d,]+ rows"):
        evenhand.search(sexist, adult[:2000], protected="sex", target="income", strategy="tway", set={"t": 6})
