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


def test_tests_and_twins_keep_to_the_mined_rules(couples):
    result, found, words = search(sexist, couples, protected="sex")
    rule = next(each for each in found["mined"] if each["rule"] == "role = Husband => sex = Male")
    assert (rule["confidence"], rule["excluded"], rule["applied"]) == (1, 0, True)
    assert set(result.findings.role) == {"Single"}
    assert found["without_twin"] + found["violations"] == found["tests"]
    assert "no twin that the rules allow" in words
    assert "100.0% 0 role = Husband => sex = Male" in words
    assert len(set(search(sexist, couples, protected="sex", set={"mine": False})[0].findings.role)) == 3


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
