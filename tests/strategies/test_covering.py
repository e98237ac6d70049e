"""Covering arrays against brute force, the parameter model and rule mining."""

import itertools
import time

import numpy as np
import pytest

from evenhand.config import TwinSpec
from evenhand.domain.attribute import build_attribute
from evenhand.domain.column import Column
from evenhand.domain.constraints import parse_constraints
from evenhand.domain.schema import Schema
from evenhand.domain.space import Space
from evenhand.domain.twins import Twins
from evenhand.errors import ConfigError
from evenhand.strategies.tway.coverage import check_coverage
from evenhand.strategies.tway.covering import covering_array
from evenhand.strategies.tway.mining import mine_rules
from evenhand.strategies.tway.parameters import parameter_model
from evenhand.strategies.tway.suite import build_suite
from tests.schemas import PEOPLE, category, integer, random_rule, random_schema, whole_domain

ADULT_SIZES = [8, 8, 16, 8, 7, 14, 6, 5, 2, 8, 8, 8, 41]


def space_of(schema, protected, rules=()):
    twins = Twins([build_attribute(schema, name, TwinSpec(**spec)) for name, spec in protected.items()])
    return Space(schema, twins, parse_constraints(list(rules), schema) if rules else None)


def tuples_in(bins, strength):
    groups = itertools.combinations(range(bins.shape[1]), strength)
    return {(group, values) for group in groups for values in map(tuple, np.unique(bins[:, group], axis=0))}


def binned(rows, parameters):
    return np.column_stack([each.bins_of(rows[:, each.position]) for each in parameters])


def test_every_feasible_tuple_is_covered_by_valid_rows():
    built = constrained = 0
    for seed in range(120):
        rng = np.random.default_rng(seed)
        schema = random_schema(rng, widest=14)
        strength = 2 + seed % 3
        texts, meanings = zip(*(random_rule(schema, rng) for _ in range(rng.integers(1, 5))), strict=True)
        domain = whole_domain(schema)
        valid = domain[np.all([meaning(schema.decode(domain)) for meaning in meanings], axis=0)]
        if not len(valid) or len(domain) > 8000:
            continue
        suite = build_suite(space_of(schema, {"c0": {}}, texts), None, None, rng, strength, max_values=3)
        assert set(map(tuple, suite.rows)) <= set(map(tuple, valid))
        feasible = tuples_in(binned(valid, suite.parameters), strength)
        assert tuples_in(binned(suite.rows, suite.parameters), strength) == feasible
        half = suite.rows[::2]
        coverage = check_coverage(half, suite.parameters, strength, suite.diagram)
        assert coverage.covered == len(tuples_in(binned(half, suite.parameters), strength))
        assert coverage.feasible == len(feasible)
        built = built + 1
        constrained = constrained + bool(coverage.infeasible)
    assert built > 80
    assert constrained > 50


def test_the_checker_gives_no_credit_for_invalid_rows():
    schema = Schema(integer(name, 0, 1) for name in "abc")
    space = space_of(schema, {"a": {}}, ["a = 1 => b = 1", "b = 1 => c = 1"])
    suite = build_suite(space, None, None, np.random.default_rng(0))
    assert check_coverage(suite.rows, suite.parameters, 2, suite.diagram) == (9, 9, 3, 0)
    assert check_coverage(np.array([[1.0, 1, 1], [1, 0, 0]]), suite.parameters, 2, suite.diagram) == (3, 9, 3, 1)


@pytest.mark.parametrize(("strength", "most"), [(2, 676), (3, 10_100)])
def test_arrays_for_adult_are_small_and_complete(strength, most):
    rows = covering_array(ADULT_SIZES, strength, np.random.default_rng(0))
    assert len(rows) <= most
    for group in itertools.combinations(range(len(ADULT_SIZES)), strength):
        seen = np.zeros([ADULT_SIZES[at] for at in group], dtype=bool)
        seen[tuple(np.maximum(rows[:, group], 0).T)] = True
        assert seen.all()


@pytest.mark.parametrize("strength", [1, 5, 6, 9])
def test_any_strength_that_fits_is_built(strength):
    rows = covering_array([2] * 7, strength, np.random.default_rng(0))
    assert tuples_in(np.maximum(rows, 0), min(strength, 7)) == tuples_in(
        np.indices([2] * 7).reshape(7, -1).T, min(strength, 7)
    )


def test_a_size_that_does_not_fit_is_refused_at_once():
    began = time.perf_counter()
    with pytest.raises(ConfigError, match=r"about 4,702,208 rows.*Use t=4"):
        covering_array(ADULT_SIZES, 6, np.random.default_rng(0))
    assert time.perf_counter() - began < 1


def test_links_listed_values_and_missing_numbers_hold():
    protected = {
        "sex": {"links": {"role": {"Male": "Husband", "Female": "Wife"}}},
        "age": {"values": [20, 35, 70], "links": {"band": {"edges": [30, 60], "labels": [1, 2, 10]}}},
    }
    space = space_of(PEOPLE, protected, ["rate > years worked or rate is missing", "role = Wife => owner = true"])
    suite = build_suite(space, None, None, np.random.default_rng(0), 3)
    np.testing.assert_array_equal(space.twins.conform(suite.rows), suite.rows)
    assert space.allows(suite.rows).all()
    assert not PEOPLE.outside(suite.rows).any()
    assert np.isnan(suite.rows[:, 2]).any()
    assert check_coverage(suite.rows, suite.parameters, 3, suite.diagram).share == 1


def test_rules_that_contradict_a_link_are_named():
    protected = {"sex": {"links": {"role": {"Male": "Husband", "Female": "Wife"}}}}
    space = space_of(PEOPLE, protected, ["role = Wife", "sex = Male"])
    with pytest.raises(ConfigError, match=r"\[twins\].*'role = Wife' and 'sex = Male'"):
        build_suite(space, None, None, np.random.default_rng(0))


def test_numbers_are_cut_where_the_target_changes_or_else_evenly():
    space = space_of(PEOPLE, {"sex": {}})
    rng = np.random.default_rng(0)
    data = PEOPLE.sample(4000, rng)
    data[:, 1] = rng.choice([0, 5, 40], len(data))
    data[:3000, 2] = 0
    data[-100:, 2] = np.nan
    age, years, rate, *_ = parameter_model(space, data, ((data[:, 0] >= 30) & (data[:, 0] < 61)).astype(int))
    assert list(map(age.condition, range(age.size))) == ["age < 30", "30 <= age < 61", "age >= 61"]
    assert years.points.tolist() == [0, 5, 40]
    assert rate.size <= 8
    age, _, rate, *_ = parameter_model(space, data, None)
    assert np.bincount(age.bins_of(data[:, 0])).tolist() == pytest.approx([500] * 8, rel=0.15)
    assert rate.size == 8


def test_each_bin_reads_back_as_a_rule_and_rare_values_are_grouped():
    odd = category("odd `name`", ["in", "age", "it's", "1.50", " a, b", None, "x"])
    single = Column("single", "real", 0.0, 1.0, np.dtype("float32"))
    schema = Schema([*PEOPLE.columns, odd, single])
    rng = np.random.default_rng(0)
    data = schema.sample(1000, rng)
    data[:500, -2] = 1
    data[::9, 2] = np.nan
    parameters = parameter_model(space_of(schema, {"sex": {}}), data, rng.integers(2, size=1000), max_values=2)
    assert parameters[-2].bins.tolist() == [1, 0, 1, 1, 1, 1, 1]
    for each in parameters:
        for number in range(each.size):
            rule = parse_constraints([each.condition(number)], schema)
            assert (rule(data) == (each.bins_of(data[:, each.position]) == number)).all()


def test_mining_agrees_with_the_plain_apriori():
    from efficient_apriori import apriori

    schema = Schema(category(name, ["x", "y"]) for name in "abcdef")
    rng = np.random.default_rng(1)
    data = (rng.random((400, 6)) < [0.03, 0.08, 0.2, 0.3, 0.12, 0.5]).astype(float)
    baskets = [tuple(f"{name} = {value}" for name, value in row.items()) for _, row in schema.decode(data).iterrows()]
    levels = (apriori(baskets, twentieths / 20, 0.9)[1] for twentieths in range(19, 1, -1))
    expected = sorted(next(rules for rules in levels if len(rules) >= 10), key=lambda rule: -rule.confidence)[:10]
    mined = mine_rules(parameter_model(space_of(schema, {"f": {}}), data, None), data)
    assert {rule.text for rule in mined} == {f"{' and '.join(r.lhs)} => {' and '.join(r.rhs)}" for r in expected}
    for rule in mined:
        assert rule.excluded == (~parse_constraints([rule.text], schema)(data)).sum()


def test_many_nearly_constant_columns_do_not_explode():
    schema = Schema(integer(f"c{at}", 0, 1) for at in range(60))
    rng = np.random.default_rng(0)
    data = (rng.random((2000, 60)) < 0.002).astype(float)
    assert len(build_suite(space_of(schema, {"c0": {}}), data, None, rng).mined) == 10
