"""Dates of birth, dummy columns and words in free text."""

import tomllib
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import evenhand
from evenhand.domain.dates import DateForm
from evenhand.domain.words import Words
from evenhand.errors import ConfigError
from evenhand.strategies import STRATEGIES
from tests import support
from tests.linked import (
    AGES,
    WORDS,
    flipped_rows,
    notes_as,
    repaired,
    says,
    where,
    with_birthdays,
    with_dummies,
    with_notes,
    workers,
    years_later,
)
from tests.support import ROWS_ONLY, assert_real_flips, brute_force, plan_for, warning_codes

PEOPLE = workers(300).drop(columns="pay_per_year")
INPUTS = PEOPLE.drop(columns="outcome")
SEXES = {"sex": ["Female", "Male"]}
SPOUSES = {"sex": {"links": {"relation": {"Male": "Husband", "Female": "Wife"}}}}
NOTES = {"sex": {"links": {"note": {"words": WORDS}}}}


def written_twins(model, frame, *flags):
    joblib.dump(model, "model.joblib")
    frame.to_csv("people.csv", index=False)
    done = support.cli("init", "model.joblib", "people.csv", *flags)
    assert done.status == 0, done.err
    return tomllib.loads(Path("evenhand.toml").read_text())["twins"]


# Dates


def by_birthday(frame):
    days = (pd.Timestamp("2024-06-30") - pd.to_datetime(frame.born.astype(str), format="ISO8601")).dt.days
    return frame.pay / 1000 + days / 2000 > 45


FORMS = {
    "datetime": lambda dates: dates,
    "zoned": lambda dates: (dates + pd.Timedelta("9h")).dt.tz_localize("Europe/Berlin"),
    "date": lambda dates: dates.dt.date,
    "iso": lambda dates: dates.dt.strftime("%Y-%m-%d"),
    "american": lambda dates: dates.map(lambda date: f"{date.month}/{date.day}/{date.year}", na_action="ignore"),
    "german": lambda dates: dates.dt.strftime("%d.%m.%Y"),
    "sas": lambda dates: dates.dt.strftime("%d%b%Y").str.upper(),
    "utc": lambda dates: dates.dt.strftime("%Y-%m-%dT08:30:00+00:00"),
    "number": lambda dates: dates.dt.year * 10_000 + dates.dt.month * 100 + dates.dt.day,
}


@given(form=st.sampled_from(list(FORMS)), years=st.integers(-30, 30))
def test_whole_years_keep_the_birthday_and_the_form(form, years):
    dates = with_birthdays(INPUTS[:45]).born
    cells = FORMS[form](dates.mask(dates.index == 3))
    expected = FORMS[form](years_later(dates, [years] * len(dates)).mask(dates.index == 3))
    read = DateForm.of(cells)
    moved = read.cells(read.years(cells) + years)
    assert moved.dtype == cells.dtype
    assert moved.dropna().tolist() == expected.dropna().tolist()


@pytest.mark.parametrize(("form", "within"), [("datetime", None), ("iso", 3), ("date", 3), ("number", 3)])
def test_a_protected_date_is_compared_in_years(form, within):
    frame = with_birthdays(INPUTS[:120]).drop(columns="age")
    born = frame.born
    expected = np.zeros(len(frame), dtype=bool)
    for steps in [[step] * len(frame) for step in range(-3, 4)] if within else [y - born.dt.year for y in (1964, 2004)]:
        moved = years_later(born, steps)
        is_compared = moved.between(born.min(), born.max()) | (within is None)
        expected |= (by_birthday(frame.assign(born=moved)) != by_birthday(frame)) & is_compared
    frame["born"] = FORMS[form](born)
    twins = {"born": {"within": within}}
    result = evenhand.audit(by_birthday, frame, protected="born", twins=twins, samples=100, budget=800, out="audit")
    assert flipped_rows(result) == where(expected) != []
    for group, size in zip(result.groups.group, result.groups.rows, strict=True):
        assert born.dt.year.between(*map(int, group.split(" to "))).sum() == size
    assert_real_flips(by_birthday, result.findings, frame.columns)
    assert evenhand.verify("audit", by_birthday) == []
    with evenhand.Monitor(by_birthday, frame, protected="born", twins=twins) as monitor:
        assert monitor.check(frame).flipped.tolist() == expected.tolist()


@pytest.mark.parametrize("form", ["iso", "number"])
def test_a_date_of_birth_follows_age(form):
    frame = with_birthdays(INPUTS[:150])
    written = frame.assign(born=FORMS[form](frame.born))
    twins = written_twins(by_birthday, written, "--protected", "age")
    assert twins["age"]["links"] == {"born": "2024 - age"} or twins["age"]["links"] == {"born": "2025 - age"}

    def reborn(twin, rows):
        return twin.assign(born=years_later(rows.born, rows.age - twin.age))

    result = evenhand.audit(config="evenhand.toml", **ROWS_ONLY)
    assert flipped_rows(result) == where(brute_force(by_birthday, frame, {"age": [AGES[0], AGES[-1]]}, reborn)) != []
    assert "link-mismatch" not in warning_codes(result)
    unlinked = evenhand.audit(by_birthday, written, protected="age", max_flips=0, **ROWS_ONLY)
    assert "undeclared-link" in warning_codes(unlinked)
    (doubt,) = unlinked.doubts
    assert doubt["mend"].startswith("links.born = ")


# Dummy columns


def swap_spouses(twin, frame):
    if "relation_Husband" in frame:
        is_married = frame.relation_Husband | frame.relation_Wife
        twin = twin.assign(relation_Husband=is_married & (twin.sex == "Male"))
    else:
        is_married = ~(frame.relation_Child | frame.relation_Single)
    return twin.assign(relation_Wife=is_married & (twin.sex == "Female"))


def married_trees(drop=()):
    frame = with_dummies(PEOPLE, drop=drop)
    frame["outcome"] = frame.outcome & ~frame.relation_Wife | (frame.relation_Single & frame.job_nurse)
    return support.fitted(LGBMClassifier(n_estimators=15, verbose=-1, n_jobs=1), frame, "outcome"), frame


@pytest.mark.parametrize("fast_path", [True, False])
@pytest.mark.parametrize("drop", [(), ("relation_Husband",)])
def test_a_link_across_indicators_equals_pandas(drop, fast_path):
    model, frame = married_trees(drop)
    frame = frame.drop(columns="outcome")
    result = evenhand.audit(model, frame, protected="sex", twins=SPOUSES, fast_path=fast_path, **ROWS_ONLY)
    assert result.to_dict()["model"]["fast_path"] == fast_path
    assert flipped_rows(result) == where(brute_force(model.predict, frame, SEXES, swap_spouses))
    assert result.to_dict()["attributes"][0]["direct"]["flipped"] == brute_force(model.predict, frame, SEXES).sum()


def test_init_links_indicator_groups_and_names_the_dropped_level():
    frame = pd.get_dummies(with_dummies(PEOPLE), columns=["sex"], drop_first=True)
    model = LogisticRegression().fit(frame.drop(columns=["outcome", "pay"]), frame.outcome)
    twins = written_twins(model, frame, "--protected", "sex", "--target", "outcome")
    assert twins["sex"] == {"one_hot": ["sex_Male"], "dropped": "Female", **SPOUSES["sex"]}
    (entry,) = evenhand.audit(config="evenhand.toml", **ROWS_ONLY).to_dict()["attributes"]
    assert [group["group"] for group in entry["groups"]] == ["Female", "Male"]
    direct = brute_force(model.predict, frame[model.feature_names_in_], {"sex_Male": [False, True]})
    assert (entry["direct"]["flipped"], entry["linked"]["columns"]) == (direct.sum(), ["relation"])


def test_a_misspelt_level_is_not_taken_for_the_dropped_one():
    twins = {"sex": {"links": {"relation": {"Male": "Husbend", "Female": "Wife"}}}}
    with pytest.raises(ConfigError, match="Did you mean 'Husband'"):
        plan_for(model=len, data=with_dummies(INPUTS, drop=["relation_Child"]), protected="sex", twins=twins)


@pytest.mark.parametrize(
    "strategy", [name for name in STRATEGIES if name not in ("adf", "eidig", "neuronfair", "dice")]
)
def test_the_model_is_sent_only_consistent_rows(strategy):
    frame = with_dummies(workers(200), drop=["job_clerk", "outcome"])
    sent = []

    def model(rows):
        sent.append(rows)
        return 1 / (1 + np.exp(3 + 2 * rows.relation_Wife - rows.job_nurse - rows.pay_per_year / 400))

    twins = {**SPOUSES, "age": {"values": [30, 50], "links": {"pay_per_year": "pay / age"}}}
    result = evenhand.search(model, frame, protected=["sex", "age"], twins=twins, strategy=strategy, budget=600)
    rows = pd.concat(sent)
    assert len(result.findings)
    assert (rows.filter(like="relation_").sum(axis=1) == 1).all()
    assert set(rows.filter(like="job_").sum(axis=1)) == {0, 1}
    assert not (rows.relation_Wife & (rows.sex == "Male")).any()
    assert np.allclose(rows.pay_per_year, rows.pay / rows.age)


def test_uniform_rows_are_uniform_over_each_groups_levels():
    from evenhand.study.study import open_study

    plan = plan_for(model=lambda rows: rows.pay > 3e4, data=with_dummies(INPUTS, drop=["job_clerk"]), protected="sex")
    rows = plan.schema.decode(open_study(plan).space.sample(4000, np.random.default_rng(0)))
    assert np.allclose(rows.filter(like="relation_").mean(), 1 / 4, atol=0.03)
    assert np.allclose(rows.filter(like="job_").mean(), 1 / 3, atol=0.03)


def test_declared_indicators_vary_freely():
    from evenhand.study.study import open_study

    frame = with_dummies(INPUTS)
    declared = {name: {"type": "integer", "min": 0, "max": 1} for name in frame.filter(like="job_")}
    plan = plan_for(model=lambda rows: rows.pay > 3e4, data=frame, protected="sex", columns=declared)
    rows = plan.schema.decode(open_study(plan).space.sample(4000, np.random.default_rng(0)))
    assert np.allclose(rows.filter(like="job_").mean(), 1 / 2, atol=0.03)
    assert (rows.filter(like="relation_").sum(axis=1) == 1).all()


@pytest.mark.parametrize("drop", [(), ("relation_Husband",)])
def test_blind_leaves_no_flip_across_indicators(drop):
    model, frame = married_trees(drop)
    blind = repaired(model, frame, protected="sex", twins=SPOUSES)
    assert not brute_force(blind.predict, frame.drop(columns="outcome"), SEXES, swap_spouses).any()


# Words


def by_note(frame):
    return frame.pay / 1000 + 5 * says(frame, r"^Mr John.* He says THE shed is his\. HE ") > 40


def test_words_are_whole_and_keep_their_case():
    words = Words([["he", "his", "him", "Mr"], ["she", "her", "her", "Ms"]])
    texts = pd.Series(["He, MR. Hess, gave him his hen; he's here.", None])
    female = words.rewritten(texts, [2, 2])
    assert female[0] == "She, MS. Hess, gave her her hen; she's here."
    assert pd.isna(female[1])
    assert words.rewritten(female, [words.neutral] * 2).equals(words.rewritten(texts, [words.neutral] * 2))


def test_word_flips_equal_pandas_in_every_command(monkeypatch):
    frame = with_notes(INPUTS)
    frame["note"] = frame.note.mask(frame.index % 7 == 0)
    expected = brute_force(by_note, frame, SEXES, notes_as)
    options = {"protected": "sex", "twins": NOTES}
    result = evenhand.audit(by_note, frame, samples=200, budget=1500, out="audit", **options)
    assert flipped_rows(result) == where(expected) != []
    for table in (result.flips, result.findings):
        assert_real_flips(by_note, table, frame.columns)
        assert (table["twin.note"].str.startswith("Mr John") == (table["twin.sex"] == "Male")).all()
    assert evenhand.verify("audit", by_note) == []
    (twin,) = evenhand.explain(by_note, frame, row=1, **options).to_dict()["person"]["twins"]
    assert twin["changed"]["note"] == with_notes(frame.assign(sex=twin["changed"]["sex"])).note[1]
    with evenhand.Monitor(by_note, frame[:100], **options) as monitor:
        assert monitor.check(frame[100:]).flipped.tolist() == expected[100:].tolist()


def test_init_suggests_titles_and_pronouns_and_a_name_left_behind_is_a_doubt():
    frame = with_notes(PEOPLE)
    features = make_column_transformer((CountVectorizer(), "note"), ("passthrough", ["debts"]))
    model = make_pipeline(features, LogisticRegression()).fit(frame.drop(columns="outcome"), frame.outcome)
    words = written_twins(model, frame, "--protected", "sex", "--target", "outcome")["sex"]["links"]["note"]["words"]
    assert {("he", "she"), ("his", "her"), ("Mr", "Ms")} <= set(zip(words["Male"], words["Female"], strict=True))

    def by_name(rows):
        return rows.pay / 1000 + 5 * says(rows, "John") > 40

    options = {"protected": "sex", "target": "outcome", "max_flips": 0, **ROWS_ONLY}
    result = evenhand.audit(by_name, frame, twins={"sex": {"links": {"note": {"words": words}}}}, **options)
    assert "revealing-input:note" in [doubt["name"] for doubt in result.to_dict()["doubts"]]

    blind = repaired(model, frame, protected="sex", twins=NOTES)
    assert not brute_force(blind.predict, frame.drop(columns="outcome"), SEXES, notes_as).any()


@pytest.mark.parametrize(
    ("column", "words", "cause"),
    [
        ("note", {"Male": ["he", "Mr"], "Female": ["she"]}, "2 for Male and 1 for Female"),
        ("note", {"Male": ["he"]}, "two or more groups"),
        ("note", {"Male": [""], "Female": ["she"]}, "no word"),
        ("note", {"Mael": ["he"], "Female": ["she"]}, "Did you mean 'Male'"),
        ("pay", WORDS, "need a column of text"),
    ],
)
def test_bad_words_are_refused(column, words, cause):
    with pytest.raises(ConfigError, match=cause):
        plan_for(
            model=len, data=with_notes(INPUTS), protected="sex", twins={"sex": {"links": {column: {"words": words}}}}
        )
