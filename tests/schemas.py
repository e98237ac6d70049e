"""Small schemas and random constraints, with the whole domain for brute force."""

import itertools

import numpy as np
import pandas as pd

from evenhand.domain.column import Column
from evenhand.domain.schema import Schema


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
