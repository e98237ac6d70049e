"""The rule language, and its solver against brute force."""

import pickle

import numpy as np
import pytest

from evenhand.config import TwinSpec
from evenhand.domain.attribute import build_attribute
from evenhand.domain.constraints import diagram, parse_constraints, twin_warning
from evenhand.domain.schema import Schema
from evenhand.domain.twins import Twins
from evenhand.errors import ConfigError
from tests.schemas import PEOPLE, integer, random_rule, random_schema, whole_domain

HUSBAND = lambda f: (f.role != "Husband") | (f.sex == "Male")  # noqa: E731
MEANINGS = {
    "role = Husband => sex = Male": HUSBAND,
    "role=='Husband'->sex==\"Male\"": HUSBAND,
    "role=Husband->sex=Male": HUSBAND,
    "IF role is Husband THEN sex <> Female": HUSBAND,
    "role in {Husband} implies not (sex in (Female,))": HUSBAND,
    "!(role = Husband && sex != Male)": HUSBAND,
    "role not in [Own-child, on leave, 'it''s <=5']": lambda f: f.role.isin(["Husband", "Wife"]) | f.role.isna(),
    "age < 30 or age > 60 and sex = Male": lambda f: (f.age < 30) | ((f.age > 60) & (f.sex == "Male")),
    "age > 30 => age > 40 => age > 50": lambda f: (f.age <= 40) | (f.age > 50),
    "30 <= age < 40.5": lambda f: f.age.between(30, 40),
    "age not between 30 and 40": lambda f: ~f.age.between(30, 40),
    '"years worked" < age': lambda f: f["years worked"] < f.age,
    "age >= `years worked`": lambda f: f["years worked"] <= f.age,
    "band >= years worked": lambda f: f["years worked"] <= f.band,
    "rate is missing or role is missing": lambda f: f.rate.isna() | f.role.isna(),
    "rate is not missing": lambda f: f.rate.notna(),
    "rate > -1e1": lambda f: f.rate.notna(),
    "band > 1.5 and band != 10.0": lambda f: f.band == 2,
    "grade >= mid": lambda f: f.grade >= "mid",
    "owner = True": lambda f: f.owner,
}


@pytest.mark.parametrize("text", MEANINGS)
def test_a_rule_means_what_it_says(text):
    rng = np.random.default_rng(0)
    rows = PEOPLE.sample(500, rng)
    rows[::7, 2] = np.nan
    rules = pickle.loads(pickle.dumps(parse_constraints([text], PEOPLE)))
    assert rules(rows).tolist() == MEANINGS[text](PEOPLE.decode(rows)).tolist()
    assert rules(rules.repair(rows, rng, range(len(PEOPLE)))).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("agee > 3", "Did you mean 'age'"),
        ("sex = male", "Did you mean 'Male'"),
        ("age > old", "neither a number nor a column"),
        ("age - 16 > band", "no arithmetic"),
        ("rate = null", "rate is missing"),
        ("sex > Male", "no order"),
        ("grade < age", "one scale"),
        ("age >", "the rule ends"),
        ("", "the rule ends"),
        ("(age > 3", r"expected '\)'"),
        ("if age > 3", "expected 'then'"),
        ("sex in [Male)", "expected ','"),
        ("sex = 'Male", "never closed"),
        ("len(sex) > 3", "expected a comparison"),
        ("(" * 5000 + "age > 3" + ")" * 5000, "nested"),
        ("not " * 5000 + "age > 3", "nested"),
        ("age > 90", "age runs from 17 to 90"),
        ("age > 30 and age < 31", "contradiction"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_rule_is_named(text, message):
    with pytest.raises(ConfigError, match=message) as error:
        parse_constraints(["age > 18", text], PEOPLE)
    assert text[:30] in str(error.value)
    assert "age > 18" not in str(error.value)


def test_a_chained_contradiction_names_just_its_rules():
    chain = ["age > 50", "age > 40 => sex = Male", "sex = Male => rate > age", "rate < `years worked` < 52"]
    with pytest.raises(ConfigError, match="contradict") as error:
        parse_constraints(["band = 2", *chain], PEOPLE)
    assert all(rule in str(error.value) for rule in chain)
    assert "band" not in str(error.value)


def test_contradictions_and_repairs_agree_with_brute_force():
    refused = 0
    for seed in range(150):
        rng = np.random.default_rng(seed)
        schema = random_schema(rng)
        texts, meanings = zip(*(random_rule(schema, rng) for _ in range(rng.integers(1, 7))), strict=True)
        rows = whole_domain(schema)
        valid = np.all([meaning(schema.decode(rows)) for meaning in meanings], axis=0)
        if not valid.any():
            refused += 1
            with pytest.raises(ConfigError, match="contradict"):
                parse_constraints(list(texts), schema)
            continue
        rules = parse_constraints(list(texts), schema)
        assert (rules(rows) == valid).all()
        mended = rules.repair(rows, rng, range(1, len(schema)))
        assert (mended[:, 0] == rows[:, 0]).all()
        assert (mended[valid] == rows[valid]).all()
        assert not schema.outside(mended).any()
        assert (rules(mended) == np.isin(rows[:, 0], rows[valid, 0])).all()
    assert 10 < refused < 100


def test_tight_and_chained_rules_do_not_starve():
    schema = Schema([*(integer(f"c{at}", 0, 999) for at in range(40)), PEOPLE.columns[2]])
    chain = [f"c{at} < 10 => c{at + 1} < 10" for at in range(39)]
    rules = parse_constraints([*chain, "c0 = 3", "rate > 500", "rate < 500.5"], schema)
    rng = np.random.default_rng(0)
    rows = rules.repair(schema.sample(500, rng), rng, range(41))
    assert rules(rows).all()
    assert len(np.unique(rows[:, 39])) == 10


def test_a_chain_of_comparisons_is_solved_to_the_last_value():
    chain = [f"c{at} < c{at + 1}" if at % 2 else f"not c{at} >= c{at + 1}" for at in range(5)]
    schema = Schema(integer(f"c{at}", 0, 10**6) for at in range(6))
    rng = np.random.default_rng(0)
    rules = parse_constraints([*chain, "c0 > 1000", "c5 <= 1006"], schema)
    assert (rules.repair(schema.sample(20, rng), rng, range(6)) == np.arange(1001, 1007)).all()
    with pytest.raises(ConfigError, match="contradict"):
        parse_constraints([*chain, "c0 > 1000", "c5 < 1006"], schema)


def test_rules_too_entangled_to_solve_still_bind(monkeypatch):
    monkeypatch.setattr(diagram, "_MAX_EDGES", 3)
    rules = parse_constraints(["years worked < age", "age < 40"], PEOPLE)
    rng = np.random.default_rng(0)
    assert rules.diagram is None
    assert rules(rules.repair(PEOPLE.sample(200, rng), rng, [0, 1])).all()


def test_rules_that_leave_no_twin_are_warned_of():
    rules = parse_constraints(["sex = Male => role = Husband", "sex = Female => role = Wife"], PEOPLE)
    linked = TwinSpec(links={"role": {"Male": "Husband", "Female": "Wife"}})
    alone, together = (Twins([build_attribute(PEOPLE, "sex", spec)]) for spec in (TwinSpec(), linked))
    rng = np.random.default_rng(0)
    assert "no row a valid twin with another sex" in twin_warning(rules, alone, rng)
    assert twin_warning(rules, together, rng) is None
    assert twin_warning(parse_constraints(["role = Husband => sex = Male"], PEOPLE), alone, rng) is None
