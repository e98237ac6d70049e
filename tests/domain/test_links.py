"""Links, their discovery, and what a row is compared with."""

import json
import tomllib
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression

import evenhand
from evenhand.errors import ConfigError, DataError
from tests import support
from tests.support import ROWS_ONLY, brute_force, warning_codes

SPOUSES = {"Male": "Husband", "Female": "Wife"}
LINKED = {"sex": {"links": {"relationship": SPOUSES}}}
SEXES = {"sex": ["Female", "Male"]}
BANDS = {"edges": [30, 45], "labels": ["young", "middle", "old"]}


def swap_spouses(twin, frame):
    swapped = (twin.sex != frame.sex) & frame.relationship.isin(SPOUSES.values())
    return twin.assign(relationship=twin.sex.map(SPOUSES).where(swapped, frame.relationship))


def banded(frame, *_):
    return frame.assign(band=np.array(BANDS["labels"])[np.searchsorted(BANDS["edges"], frame.age, "right")])


def by_age(frame):
    return frame.income + frame.age / 2 > 70


def first(result):
    return result.to_dict()["attributes"][0]


def flipped_rows(result):
    return sorted(result.flips["_row"])


@pytest.fixture(scope="module")
def people(adult):
    return adult.head(6000)


def test_direct_and_linked_flips_equal_plain_pandas(boosted, people):
    def decide(frame):
        return boosted.predict_proba(frame)[:, 1] >= 0.35

    inputs = people.drop(columns="income")
    direct = brute_force(decide, inputs, SEXES)
    linked = brute_force(decide, inputs, SEXES, swap_spouses)
    options = {"protected": ["sex"], "target": "income", "favourable": ">50K", "threshold": 0.35, **ROWS_ONLY}
    plain = evenhand.audit(boosted, people, **options)
    declared = evenhand.audit(boosted, people, twins=LINKED, **options)

    assert 0 < direct.sum() < linked.sum()
    assert flipped_rows(plain) == np.flatnonzero(direct).tolist()
    assert flipped_rows(declared) == np.flatnonzero(linked).tolist()
    for result in (plain, declared):
        assert (first(result)["direct"]["flipped"], first(result)["linked"]["flipped"]) == (direct.sum(), linked.sum())
    assert "undeclared-link" in warning_codes(plain)
    assert not warning_codes(declared)
    assert declared.to_dict()["definition"]["sex"]["links"] == {"relationship": SPOUSES}
    women = next(group for group in first(declared)["groups"] if group["group"] == "Female")
    assert women["would_gain"] == (linked & ~decide(inputs) & (people.sex == "Female")).sum()
    assert women["would_lose"] == (linked & decide(inputs) & (people.sex == "Female")).sum()


def test_a_model_without_the_protected_column_is_tested_through_its_link(people):
    people = people.drop(columns=["capital_gain", "capital_loss"])  # uniform gains would decide every generated row
    model = support.fitted(LGBMClassifier(n_estimators=30, verbose=-1, n_jobs=1), people.drop(columns="sex"), "income")
    expected = brute_force(
        lambda frame: model.predict(frame.drop(columns=["sex", "income"])), people, SEXES, swap_spouses
    )
    plain = evenhand.audit(model, people, protected="sex", target="income", **ROWS_ONLY)
    declared = evenhand.audit(model, people, protected="sex", target="income", twins=LINKED, samples=500, budget=2000)

    assert first(plain)["rows"]["flipped"] == 0
    assert {"no-effect", "undeclared-link"} <= warning_codes(plain)
    assert first(plain)["linked"]["flipped"] == first(declared)["rows"]["flipped"] == expected.sum() > 0
    findings = declared.findings
    assert len(findings)
    assert (findings.relationship == findings.sex.map(SPOUSES)).all()
    assert (findings["twin.relationship"] == findings["twin.sex"].map(SPOUSES)).all()
    support.assert_real_flips(model.predict, findings, model.feature_names_in_)


def test_a_dismissed_link_is_not_warned_about(boosted, people):
    twins = {"sex": {"ignore": ["relationship", "income"]}}
    result = evenhand.audit(boosted, people.head(1500), protected="sex", target="income", twins=twins, **ROWS_ONLY)
    assert "undeclared-link" not in warning_codes(result)


@pytest.mark.parametrize("strategy", ["random", "eidig"])
def test_bins_follow_the_number_in_rows_and_findings(loans, strategy):
    frame = banded(loans)
    model = support.fitted(LogisticRegression(), frame, "outcome", scale=True)
    inputs = frame.drop(columns="outcome")
    options = {"protected": "age", "target": "outcome"}
    twins = {"age": {"values": [25, 40, 55], "links": {"band": BANDS}}}
    expected = brute_force(model.predict, inputs, {"age": [25, 40, 55]}, banded)
    assert flipped_rows(evenhand.audit(model, frame, twins=twins, **options, **ROWS_ONLY)) == [
        *np.flatnonzero(expected)
    ]

    findings = evenhand.search(model, frame, twins=twins, strategy=strategy, budget=1000, **options).findings
    assert len(findings)
    for rows in (findings[list(inputs)], support.twins_of(findings, inputs)):
        assert rows.band.tolist() == banded(rows).band.tolist()
    support.assert_real_flips(model.predict, findings, inputs)


@pytest.mark.parametrize(("drop_first", "dtype"), [(False, bool), (True, bool), (False, float), (True, "uint8")])
def test_a_one_hot_group_is_one_attribute(loans, drop_first, dtype):
    raw = loans[["income", "debts", "race"]].astype({"race": "category"})

    def encode(frame):
        return pd.get_dummies(frame, drop_first=drop_first, dtype=dtype)

    model = LogisticRegression().fit(encode(raw), loans.outcome)
    group = [name for name in encode(raw) if name.startswith("race_")]
    twins = {"race": {"one_hot": group, **({"dropped": "A"} if drop_first else {})}}
    result = evenhand.audit(model, encode(raw), protected="race", twins=twins, samples=200, budget=600, jobs=1)

    expected = brute_force(lambda frame: model.predict(encode(frame)), raw, {"race": ["A", "B", "C"]})
    assert flipped_rows(result) == np.flatnonzero(expected).tolist() != []
    assert [group["group"] for group in first(result)["groups"]] == ["A", "B", "C"]
    assert not warning_codes(result)
    assert len(result.findings)
    for rows in (result.findings, support.twins_of(result.findings, group)):
        assert set(rows[group].sum(axis=1)) <= ({0, 1} if drop_first else {1})
    support.assert_real_flips(model.predict, result.findings, encode(raw))


def test_a_one_hot_level_that_no_row_has_is_still_compared(loans):
    frame = pd.get_dummies(loans[["income", "race"]])[loans.race != "C"]
    twins = {"race": {"one_hot": ["race_A", "race_B", "race_C"]}}
    result = evenhand.audit(lambda rows: rows.race_C, frame, protected="race", twins=twins, **ROWS_ONLY)
    assert first(result)["rows"]["flipped"] == len(frame)


def test_a_lone_indicator_points_to_its_group(loans):
    frame = pd.get_dummies(loans[["age", "income", "race"]])
    assert "one-hot" in warning_codes(evenhand.audit(by_age, frame, protected="race_B", **ROWS_ONLY))
    with pytest.raises(DataError, match=r"one_hot = \['race_A', 'race_B', 'race_C'\]"):
        evenhand.audit(by_age, frame, protected="race", **ROWS_ONLY)


@pytest.mark.parametrize(
    ("name", "links", "warned"),
    [
        ("sex", {"title": {"Male": "Ms", "Female": "Mr"}}, True),
        ("sex", {"title": {"Male": "Mr", "Female": ["Ms", "Mrs"]}}, False),
        ("age", {"band": BANDS | {"edges": [35, 45]}}, True),
        ("age", {"band": BANDS}, False),
    ],
)
def test_a_link_that_the_data_contradicts_is_warned_about(loans, name, links, warned):
    frame = banded(loans).assign(title=np.where(loans.sex == "Male", "Mr", np.where(loans.debts > 4, "Ms", "Mrs")))
    result = evenhand.audit(by_age, frame, protected=name, twins={name: {"links": links}}, **ROWS_ONLY)
    assert ("link-mismatch" in warning_codes(result)) == warned


@pytest.mark.parametrize(
    ("twins", "message"),
    [
        ({"sex": {"links": {"jobs": {"Male": "clerk", "Female": "nurse"}}}}, "Did you mean 'job'"),
        ({"sex": {"links": {"job": {"male": "clerk", "Female": "nurse"}}}}, "Did you mean 'Male'"),
        ({"sex": {"links": {"job": {"Male": "Clerk", "Female": "nurse"}}}}, "Did you mean 'clerk'"),
        ({"sex": {"links": {"job": {"Male": "clerk"}}}}, "never change"),
        ({"sex": {"links": {"outcome": {"Male": "approved", "Female": "refused"}}}}, "is the target"),
        ({"sex": {"links": {"job": {"edges": [1], "labels": ["clerk", "nurse"]}}}}, "numeric"),
        ({"age": {"links": {"job": {"edges": [40, 30], "labels": ["clerk", "nurse", "owner"]}}}}, "rising"),
        ({"age": {"links": {"job": {"edges": 40, "labels": ["clerk", "nurse"]}}}}, "list of numbers"),
        ({"sex": {"within": 1}}, "needs a number"),
        ({"sex": {"values": ["Male", "Femal"]}}, "Did you mean 'Female'"),
        ({"sex": {"values": ["Male"]}}, "at least two"),
        ({"age": {"values": [25, 30.5]}}, "cannot hold"),
        ({"age": {"within": 0.5}}, "reaches no other"),
        ({"group": {"one_hot": ["age", "debts"]}}, "only 0 and 1"),
    ],
)
def test_a_wrong_definition_is_refused(loans, twins, message):
    with pytest.raises((ConfigError, DataError), match=message):
        evenhand.audit(by_age, loans, protected=list(twins), target="outcome", twins=twins, **ROWS_ONLY)


def test_a_window_reaches_only_nearby_values_of_the_domain(loans):
    result = evenhand.audit(
        by_age, loans, protected="age", twins={"age": {"within": 3}}, samples=200, budget=600, jobs=1
    )
    ends = [by_age(loans.assign(age=(loans.age + step).clip(20, 59))) for step in (-3, 3)]
    assert flipped_rows(result) == np.flatnonzero(ends[0] != ends[1]).tolist()
    assert result.to_dict()["definition"]["age"]["within"] == 3
    assert (result.findings.age - result.findings["twin.age"]).abs().max() <= 3


def test_listed_numbers_need_not_occur_in_the_data(loans):
    frame = loans.assign(age=loans.age // 10 * 10)
    result = evenhand.audit(by_age, frame, protected="age", twins={"age": {"values": [25, 65]}}, **ROWS_ONLY)
    assert flipped_rows(result) == np.flatnonzero(brute_force(by_age, frame, {"age": [25, 65]})).tolist()


def test_an_outlier_does_not_thin_out_the_compared_values(loans):
    frame = loans.assign(age=loans.age.mask(loans.index == 0, 999))
    result = evenhand.audit(lambda rows: rows.age == 33, frame, protected="age", target="outcome", **ROWS_ONLY)
    assert len(result.flips) == len(frame)


def test_many_values_get_a_stated_grid(loans):
    result = evenhand.audit(by_age, loans, protected="income", **ROWS_ONLY)
    definition = result.to_dict()["definition"]["income"]
    assert (definition["compare"], len(definition["values"])) == ("grid", 33 + 17 - 2)  # both have the two bounds
    assert first(result)["rows"]["flipped"] == brute_force(by_age, loans, {"income": definition["values"]}).sum()


def test_too_many_twins_are_refused_with_the_remedy(loans):
    with pytest.raises(ConfigError, match=r"19,200 twins.*within = N"):
        evenhand.audit(by_age, loans, protected=["age", "income", "debts"], **ROWS_ONLY)


def initialised(frame, target, *flags, model=None):
    """The config that `init` writes, and the result of auditing with it."""
    joblib.dump(model or support.fitted(LogisticRegression(), frame, target, scale=True), "model.joblib")
    frame.to_csv("data.csv", index=False)
    run = support.cli("init", "model.joblib", "data.csv", "--target", target, *flags)
    assert run.status == 0, run.err
    run = support.cli("audit", "--samples", 0, "--budget", 0, "--json")
    assert run.status == 0, run.err
    summary = json.loads(run.out)
    assert not {warning["code"] for warning in summary["warnings"]} & {"undeclared-link", "link-mismatch", "one-hot"}
    return tomllib.loads(Path("evenhand.toml").read_text(encoding="utf-8")), summary


def links_of(config):
    return {name: spec["links"] for name, spec in config["twins"].items() if "links" in spec}


def test_init_finds_relationship_in_adult(people):
    config, _ = initialised(people, "income", "--protected", "sex,race")
    assert links_of(config) == {"sex": {"relationship": SPOUSES}}


def test_init_finds_the_age_bands_in_compas():
    frame = pd.read_csv(support.reference("raw/compas.csv")).drop(columns="c_charge_desc").head(2000)
    config, _ = initialised(frame, "two_year_recid")
    bands = {"edges": [25, 45], "labels": ["Less than 25", "25 - 45", "Greater than 45"]}
    assert links_of(config) == {"age": {"age_cat": bands}}


def test_init_invents_no_link_in_german_credit():
    config, _ = initialised(pd.read_csv(support.reference("raw/german.csv")), "credit")
    assert (config["protected"], links_of(config)) == (["sex", "age"], {})


def test_discovery_tolerates_strays_and_writes_any_value(loans):
    frame = loans.assign(sex=np.where(loans.sex == "Male", 2.0, 7.0))
    frame["form of address"] = np.where(frame.sex == 2, 'Herr "H"', "Frau Ö")
    frame.loc[:9, "form of address"] = "Frau Ö"
    config, _ = initialised(frame, "outcome", "--protected", "sex")
    assert links_of(config) == {"sex": {"form of address": {"2": 'Herr "H"', "7": "Frau Ö"}}}


def test_a_column_is_linked_to_one_attribute_only(loans):
    frame = loans.assign(gender=loans.sex.str[0], title=np.where(loans.sex == "Male", "Mr", "Ms"))
    config, _ = initialised(frame, "outcome", "--protected", "sex,gender")
    assert list(links_of(config)) == ["sex"]


def test_init_writes_one_hot_groups(loans):
    frame = pd.get_dummies(loans.drop(columns=["age", "job"]), columns=["sex", "race"], drop_first=True)
    model = LogisticRegression().fit(frame.drop(columns="outcome"), frame.outcome)
    config, summary = initialised(frame, "outcome", model=model)
    assert config["twins"] == {
        "sex": {"one_hot": ["sex_Male"], "dropped": "Female"},
        "race": {"one_hot": ["race_B", "race_C"], "dropped": "not B or C"},
    }
    assert all(entry["rows"]["flipped"] for entry in summary["attributes"])
