"""Protected columns in a second table, held against a merge by pandas."""

import json
import tomllib
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

import evenhand
from tests.support import ROWS_ONLY, cli, fitted, plan_for, warning_codes


def by_income(rows):
    assert list(rows) == ["income", "debts"]
    return rows.income - rows.debts > 45


@pytest.fixture
def data(loans):
    return loans[["income", "debts"]][:400].assign(person=np.arange(400) + 1)


@pytest.fixture
def who(loans):
    people = loans[["sex", "race"]][:400].assign(person=np.arange(400) + 1, surname="Smith")
    return people.sample(frac=1, random_state=0)


def joined(data, who, **options):
    return plan_for(**{"model": by_income, "protected": "sex", "id": "person"} | options, data=data, demographics=who)


def audited(data, who, **options):
    return evenhand.audit(by_income, data, demographics=who, id="person", protected="sex", **ROWS_ONLY, **options)


def messages(plan, code):
    return " ".join(notice.message for notice in plan.warnings if notice.code == code)


def in_parts(monkeypatch, frame, name="data.parquet"):
    """A file that is streamed, and of which the plan holds only a few rows."""
    monkeypatch.setattr("evenhand.tables.dataset.SAMPLE_ROWS", 40)
    monkeypatch.setattr("evenhand.tables.files.limits.PARTITION_ROWS", 300)
    frame.to_parquet(name, row_group_size=300)
    return name


@given(st.lists(st.integers(1, 30), min_size=20, max_size=60), st.integers(0, 10**6))
def test_each_row_gets_its_persons_one_value_or_none(listed, seed):
    rng = np.random.default_rng(seed)
    who = pd.DataFrame({"person": [*listed, 31, 32, 33, 34], "sex": [*rng.choice(["f", "m"], len(listed)), *"fmfm"]})
    data = pd.DataFrame({"income": 50.0, "debts": 1, "person": [*rng.integers(1, 40, 50), 31, 32, 33, 34]})
    versions = who.groupby("person").sex.unique()
    clear = versions[versions.map(len) == 1].str[0]
    expected = data.person.map(clear)

    plan = joined(data, who)
    assert plan.dataset.frame.sex.fillna("none").tolist() == expected.fillna("none").tolist()
    assert plan.demographics.counts == {
        "matched": expected.notna().sum(),
        "unmatched": (~data.person.isin(who.person)).sum(),
        "contradicted": (data.person.isin(who.person) & expected.isna()).sum(),
        "repeated_in_data": (data.person.value_counts() > 1).sum(),
        "rows": len(who),
        "unused": (~who.person.isin(data.person)).sum(),
        "repeated": (who.person.value_counts() > 1).sum(),
        "contradictory": len(versions) - len(clear),
    }


FORMS = {
    "int": lambda ids: ids,
    "float": lambda ids: ids.astype(float),
    "text": lambda ids: ids.astype(str),
    "float as text": lambda ids: ids.astype(float).astype(str),
    "padded": lambda ids: ids.map(" {:<6}".format),
    "zeros": lambda ids: ids.map("{:06}".format),
    "category": lambda ids: ids.astype("category"),
    "mixed": lambda ids: ids.map(lambda each: str(each) if each % 2 else each),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("other", ["int", "zeros"])
def test_ids_match_across_types(data, who, loans, form, other):
    for first, second in ((form, other), (other, form)):
        plan = joined(data.assign(person=FORMS[first](data.person)), who.assign(person=FORMS[second](who.person)))
        assert plan.dataset.frame.sex.tolist() == loans.sex[:400].tolist()
        assert ("Leading zeros" in messages(plan, "demographics")) == ((first == "zeros") != (second == "zeros"))


def test_zeros_tell_people_apart_only_if_both_tables_keep_them(data):
    who = pd.DataFrame({"person": ["7", "07", "007"], "sex": ["f", "m", "x"]})
    assert joined(data[:3].assign(person=["007", "7", "07"]), who).dataset.frame.sex.tolist() == ["x", "f", "m"]
    with pytest.raises(evenhand.DataError, match="'7', '07', '007' in the demographics differ only in leading zeros"):
        joined(data[:3].assign(person=[7, 8, 9]), who)


def test_large_ids_keep_every_digit_or_are_refused(data, who, loans):
    data = data.assign(person=data.person + 2**60)
    who = who.assign(person=who.person + 2**60)
    Path("who.csv").write_text(who.to_csv(index=False) + "Male,A,,Nobody\n")
    assert joined(data, "who.csv").dataset.frame.sex.tolist() == loans.sex[:400].tolist()
    with pytest.raises(evenhand.DataError, match="too large to keep their last digits"):
        joined(data.astype({"person": float}), who)
    with pytest.raises(evenhand.DataError, match="0 after the 15th digit"):
        joined(data, who.assign(person=who.person // 10**4 * 10**4))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda who: who.assign(person=who.person.map("AB{}".format)), "upper and lower case"),
        (lambda who: who.assign(person=who.person), "prefix"),
        (lambda who: who.assign(key=who.person.map("ab{}".format), person=who.person + 900), "column 'key'"),
        (lambda who: who.assign(person=(who.person + 398).map("ab{}".format)), "Only 2 of the 400 .* other people"),
        (lambda who: who.rename(columns={"person": "Person"}), "Did you mean 'Person'"),
    ],
)
def test_hardly_any_match_is_an_error_that_names_the_cause(data, who, change, cause):
    with pytest.raises(evenhand.DataError, match=cause):
        joined(data.assign(person=data.person.map("ab{}".format)), change(who))


def test_many_unmatched_rows_keep_a_gate_from_passing(data, who):
    few = audited(data, who[:380], max_rate=0.5)
    assert few.passed
    assert "no id to match 20 of the 400 rows" in str(few.warnings)
    many = audited(data, who[:200], max_rate=0.5)
    assert many.gate["verdict"] == "undecided"
    assert many["sex"].tested == 400
    assert audited(data, who[:200], max_rate=0.5, accept="unmatched-ids").passed


def test_a_column_in_both_tables_must_agree(data, who, loans):
    both = data.assign(sex=loans.sex)
    assert joined(both, who, protected=["sex", "race"]).demographics.columns == ["race"]
    with pytest.raises(evenhand.DataError, match="column 'sex', and they differ in 1 rows"):
        joined(both.assign(sex=both.sex.mask(both.index == 3, "other")), who)


def test_a_model_gets_a_joined_column_only_by_name(loans, data, who):
    model = fitted(LogisticRegression(), loans[["income", "debts", "sex", "outcome"]], "outcome", scale=True)
    options = {"protected": "sex", "id": "person", **ROWS_ONLY}
    merged = evenhand.audit(model, data.assign(sex=loans.sex), **options)
    assert evenhand.audit(model, data, demographics=who, **options)["sex"].flipped == merged["sex"].flipped > 0

    def by_sex(rows):
        return rows["sex"] == "Male"

    with pytest.raises(evenhand.ModelError, match=r"wants 'sex'.*only by name"):
        evenhand.audit(by_sex, data, demographics=who, **options)
    assert evenhand.audit(by_sex, data, demographics=who, inputs=["income", "sex"], **options)["sex"].rate == 1


def test_an_array_and_its_demographics_are_joined_by_position(data, who, loans):
    model = LogisticRegression().fit(data[["income", "debts"]].to_numpy(), data.income > 50)
    table = np.column_stack([data.to_numpy(), np.arange(400) % 3])
    plan = joined(table, who.rename(columns={"person": 2}), model=model, id=2, weight=3)
    assert plan.inputs == [0, 1]
    assert plan.dataset.frame["sex"].tolist() == loans.sex[:400].tolist()


def test_indicators_in_the_second_table_may_lack_people(data, who):
    dummies = pd.get_dummies(who[:390], columns=["race"], dtype=int)
    plan = joined(data, dummies, protected="race", twins={"race": {"one_hot": ["race_A", "race_B", "race_C"]}})
    expected = data.merge(who[:390], on="person", how="left").race
    assert plan.dataset.frame.race.fillna("none").tolist() == expected.fillna("none").tolist()


def test_a_streamed_file_is_joined_in_every_part(loans, monkeypatch):
    people = loans[:900].assign(person=np.arange(900))
    data = people[["income", "debts", "person"]]
    who = people[["person"]].assign(sex=people.sex.mask(people.person == 444, "Rare"))[10:]
    whole = audited(data, who)
    file = in_parts(monkeypatch, data)
    assert len(joined(file, who).rows) < 200
    streamed = audited(file, who)
    pd.testing.assert_frame_equal(streamed.groups, whole.groups)
    assert streamed.to_dict()["definition"]["sex"]["values"] == ["Female", "Male", "Rare"]
    assert streamed.warnings == whole.warnings


@pytest.fixture
def project(loans, data, who):
    folder = Path("project")
    folder.mkdir()
    model = fitted(LogisticRegression(), loans[["income", "debts", "outcome"]], "outcome", scale=True)
    joblib.dump(model, folder / "model.joblib")
    data.assign(person=data.person + 987_000).to_csv(folder / "data.csv", index=False)
    who.assign(person=who.person + 987_000)[:390].to_csv(folder / "who.csv", index=False, sep=";", encoding="utf-16")
    config = 'model = "model.joblib"\ndata = "data.csv"\ndemographics = "who.csv"\nid = "person"\nprotected = "sex"\n'
    (folder / "evenhand.toml").write_text(config + 'samples = 0\nbudget = 0\n[read]\nseparator = ","\n')
    return "--config", folder / "evenhand.toml"


def test_the_file_is_recorded_verified_and_kept(project):
    assert cli("audit", *project, "--out", "first").status == 0
    assert cli("audit", "--config", "first/evenhand.toml", "--out", "again").status == 0
    first, again = (json.loads(Path(name, "result.json").read_text()) for name in ("first", "again"))
    assert first["data"] == again["data"]
    assert first["data"]["demographics"]["unmatched"] == 10
    assert Path(tomllib.loads(Path("first/evenhand.toml").read_text())["demographics"]).is_absolute()
    assert "overwrite the demographics" in cli("audit", *project, "--markdown", "project/who.csv").err
    assert "overwrite the demographics" in cli("export", "first", "project/who.csv").err
    assert evenhand.verify("first") == []
    Path("project/who.csv").write_text("person,sex\n")
    assert "who.csv" in evenhand.verify("first")[0]


def test_a_redacted_result_counts_ids_and_quotes_none(project):
    assert cli("audit", *project, "--redact", "--out", "out").status == 0
    written = "".join(file.read_text(errors="replace") for file in Path("out").iterdir() if file.suffix != ".parquet")
    assert "no id to match 10 of the 400" in written
    assert not [person for person in range(987_001, 987_401) if f" {person}" in written or f'"{person}' in written]
    assert "Smith" not in written


def test_the_other_jobs_join_too(project):
    assert "Male" in cli("explain", *project, "--row", 987_005).out
    assert cli("search", *project, "--budget", 1500).status == 0


def test_other_demographics_make_another_checkpoint(data, who):
    from evenhand.config import load_config
    from evenhand.config.jobs import AuditOptions
    from evenhand.results.provenance import Origin
    from evenhand.study.study import open_study

    data.to_csv("data.csv", index=False)
    options = AuditOptions.of(load_config())
    tables = (who, who.copy(), who.assign(sex=who.sex.to_numpy()[::-1]))
    first, same, other = (Origin("audit", options, open_study(joined("data.csv", each))).identity() for each in tables)
    assert first == same != other


# Weights


def test_the_weight_reaches_no_nameless_model_and_no_note(data, who):
    result = audited(data.assign(w=np.arange(400) % 4), who, weight="w")
    assert "extra-columns" not in warning_codes(result)
    plan = joined(data, who.assign(w=who.person.astype(str)), weight="w")
    assert plan.weights_of(plan.rows).tolist() == data.person.tolist()


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("cell", "message"),
    [(np.nan, "row 351 has no weight"), (-1, "row 351 has a negative"), (np.inf, "row 351 has an infinite")],
)
def test_a_wrong_weight_is_refused_wherever_it_is(data, who, monkeypatch, streamed, cell, message):
    data = data.assign(w=np.where(data.index == 350, cell, data.income))
    with pytest.raises(evenhand.DataError, match=message):
        joined(in_parts(monkeypatch, data) if streamed else data, who, weight="w")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight": "zero"}, "0 in every row"),
        ({"weight": "word"}, "'heavy' is not one"),
        ({"weight": "person"}, "already the id"),
        ({"weight": "partial"}, "without a match in the demographics"),
        ({"weight": "debts", "columns": {"debts": {"type": "category"}}}, "must be a number"),
        ({"groups": {"Sex": {"reference": "Male"}}}, "not protected here. Did you mean 'sex'"),
    ],
)
def test_options_that_cannot_work_are_refused(data, who, options, message):
    with pytest.raises(evenhand.EvenhandError, match=message):
        joined(data.assign(zero=0, word="heavy"), who[:390].assign(partial=1), **options)


# Probabilities


@pytest.fixture
def chances():
    return pd.DataFrame(np.random.default_rng(0).dirichlet([4, 2, 1], 400), columns=["pa", "pb", "pc"])


def estimated(data, chances, **columns):
    groups = {"race": {"probabilities": columns or {"A": "pa", "B": "pb", "C": "pc"}}}
    table = pd.concat([data, chances], axis=1)
    plan = plan_for(model=by_income, data=table, id="person", protected="race", groups=groups)
    return plan, pd.DataFrame(plan.memberships_of("race", plan.rows))


@pytest.mark.parametrize(
    "form", [lambda p: p, lambda p: p.round(2), lambda p: p * 100, lambda p: p.map("{:.2%}".format)]
)
def test_probabilities_are_read_in_any_form(data, chances, form):
    plan, memberships = estimated(data, form(chances))
    assert list(memberships) == ["A", "B", "C"]
    np.testing.assert_allclose(memberships, chances, atol=0.006)
    assert plan.dataset.frame.race.tolist() == memberships.idxmax(axis=1).tolist()
    assert [plan.schema.names[at] for at in plan.inputs] == ["income", "debts"]


def test_what_is_left_over_is_one_more_group(data, chances):
    _, memberships = estimated(data, chances[["pa", "pb"]], A="pa", B="pb")
    np.testing.assert_allclose(memberships["(other)"], chances.pc, atol=1e-9)
    plan, memberships = estimated(data, chances[["pc"]] / 3, Female="pc")
    np.testing.assert_allclose(memberships["Male"], 1 - chances.pc / 3)
    assert plan.twins.definition()["race"]["values"] == ["Male", "Female"]  # though Female is nobody's likeliest


def test_a_row_without_an_estimate_has_no_group(data, chances):
    chances.loc[3, "pb"] = np.nan
    chances.loc[5] = 0
    plan, memberships = estimated(data, chances)
    assert memberships.isna().sum().tolist() == [2, 2, 2]
    assert np.flatnonzero(plan.dataset.frame.race.isna()).tolist() == [3, 5]


@pytest.mark.parametrize(
    ("cell", "message"), [(37, "row 8 has 37 in column 'pb'"), (-0.2, "row 8 has -0.2"), (0.99, "row 8 they add up")]
)
def test_impossible_probabilities_are_refused(data, chances, cell, message):
    chances.loc[7, "pb"] = cell
    with pytest.raises(evenhand.DataError, match=message):
        estimated(data, chances)


def test_the_real_column_stays_beside_its_probabilities(data, chances, loans):
    plan, _ = estimated(data.assign(race=loans.race), chances)
    assert plan.dataset.frame.race.tolist() == loans.race[:400].tolist()
    assert "both a column and probabilities" in messages(plan, "probabilities")
