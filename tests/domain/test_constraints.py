"""The rule language, and its solver against brute force."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest

from evenhand.config import TwinSpec
from evenhand.domain.attribute import build_attribute
from evenhand.domain.column import Column
from evenhand.domain.constraints import diagram, parse_constraints, twin_warning
from evenhand.domain.schema import Schema
from evenhand.domain.twins import Twins
from evenhand.errors import ConfigError


def category(name, values, dtype=object):
    return Column(name, "category", 0, len(values) - 1, dtype, pd.Series(values, dtype=dtype))


def integer(name, low, high):
    return Column(name, "integer", low, high, np.dtype("int64"))


GRADES = pd.CategoricalDtype(["low", "mid", "high"], ordered=True)
PEOPLE = Schema(
    [
        integer("age", 17, 90),
        integer("years worked", 0, 70),
        Column("rate", "real", 0.0, 1000.0, np.dtype("float64"), missing=True),
        category("sex", ["Female", "Male"]),
        category("role", ["Husband", "Wife", "Own-child", "it's <=5", "on leave", None]),
        category("band", [1, 2, 10]),
        category("grade", ["high", "low", "mid"], GRADES),
        category("owner", [False, True], np.dtype(bool)),
    ]
)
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


def random_schema(rng, widest=7):
    makers = [
        lambda name: category(name, list("pqrs")[: rng.integers(2, 5)]),
        lambda name: integer(name, low := int(rng.integers(-2, 3)), low + int(rng.integers(1, widest))),
    ]
    return Schema(makers[rng.integers(2)](f"c{at}") for at in range(rng.integers(4, 6)))


def random_rule(schema, rng, depth=2):
    """A rule's text, and its meaning as a function of a DataFrame."""
    if depth and rng.random() < 0.8:
        (first, one), (second, two) = (random_rule(schema, rng, depth - 1) for _ in range(2))
        return [
            (f"({first}) => ({second})", lambda f: ~one(f) | two(f)),
            (f"({first}) or ({second})", lambda f: one(f) | two(f)),
            (f"({first}) and not ({second})", lambda f: one(f) & ~two(f)),
        ][rng.choice(3, p=[0.5, 0.3, 0.2])]
    column, other = (schema.columns[at] for at in rng.integers(len(schema), size=2))
    sign = rng.choice(["==", "!=", "<", "<=", ">", ">="][: 6 if column.numeric else 2])
    test = {"==": np.equal, "!=": np.not_equal, "<": np.less, "<=": np.less_equal, ">": np.greater}
    test = test.get(sign, np.greater_equal)
    if column.kind == other.kind and rng.random() < 0.6:
        return f"{column.name} {sign} {other.name}", lambda f: test(f[column.name].values, f[other.name].values)
    value = column.value_of(rng.integers(column.low, column.high + 1))
    return f"{column.name} {sign} {value}", lambda f: test(f[column.name].values, value)


def whole_domain(schema):
    return np.array(list(itertools.product(*map(np.arange, schema.low, schema.high + 1))))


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
    schema, rng = Schema(integer(f"c{at}", 0, 10**6) for at in range(6)), np.random.default_rng(0)
    rules = parse_constraints([*chain, "c0 > 1000", "c5 <= 1006"], schema)
    assert (rules.repair(schema.sample(20, rng), rng, range(6)) == np.arange(1001, 1007)).all()
    with pytest.raises(ConfigError, match="contradict"):
        parse_constraints([*chain, "c0 > 1000", "c5 < 1006"], schema)


def test_rules_too_entangled_to_solve_still_bind(monkeypatch):
    monkeypatch.setattr(diagram, "_MAX_EDGES", 3)
    rules, rng = parse_constraints(["years worked < age", "age < 40"], PEOPLE), np.random.default_rng(0)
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
