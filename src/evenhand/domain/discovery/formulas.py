"""Finds the numbers that are computed from a protected one, alone or with one other column."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evenhand.domain.discovery.shapes import ROWS_PER_ANGLE, are_alike, likeliest, shapes
from evenhand.domain.formulas import quoted
from evenhand.domain.inference import MAX_CODES
from evenhand.domain.links import STRAYS
from evenhand.domain.schema import Schema
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import stream

_SHAPE_ROWS = 96 * ROWS_PER_ANGLE
_FITTED_ROWS = 1000
_FEWEST_ROWS = 20
_MOST_DECIMALS = 6
_MOST_DIGITS = 12
_FLOAT_NOISE = 3e-7  # relative; that of single precision
# These compare a formula's errors with how far another protected value moves it.
_CLOSE_FIT = 0.05
_ROUNDED_FIT = 0.3
_WORDS_OF_A_RESULT = ("per", "ratio", "times", "x", "by", "minus", "diff", "since", "over")

# In these, {p} is the protected column and {x} the other one.
_OF_ONE: dict[str, Callable[[Array], Array]] = {
    "{p}": np.positive,
    "{p} ** 2": np.square,
    "{p} ** 3": lambda p: p**3,
    "log({p})": np.log,
    "log1p({p})": np.log1p,
    "log10({p})": np.log10,
    "log2({p})": np.log2,
    "sqrt({p})": np.sqrt,
    "1 / {p}": np.reciprocal,
}
_OF_TWO: dict[str, Callable[[Array, Array], Array]] = {
    "{x} / {p}": lambda p, x: x / p,
    "{p} / {x}": np.divide,
    "{p} * {x}": np.multiply,
    "{p} - {x}": np.subtract,
    "{p} + {x}": np.add,
}


class Found(NamedTuple):
    column: int
    source: int | None  # the other column that the formula reads
    formula: str
    is_close: bool  # false if the column is rounded so coarsely that bands may describe it better
    rank: tuple[float, ...]  # of two that exclude each other, the lower one is believed


@np.errstate(all="ignore")
def discover_formulas(schema: Schema, rows: Rows, protected: int) -> list[Found]:
    """At most one for each column. Of `ratio = pay / age` and `pay = ratio * age`, only the likelier one is listed."""
    numbers = np.flatnonzero([column.numeric for column in schema.columns])
    numbers = numbers[numbers != protected]
    if not schema.columns[protected].numeric or not len(numbers) or len(rows) < _FEWEST_ROWS:
        return []
    rng = stream(0, "formulas")
    sample = rows[rng.choice(len(rows), min(len(rows), _FITTED_ROWS), replace=False)]
    fitter = _Fitter(schema, sample, protected)
    found = [fit for candidate in _candidates(sample, protected, numbers) if (fit := fitter.fit(*candidate))]
    chosen: dict[int, Found] = {}
    sources = set()
    for fit in sorted(found, key=lambda each: each.rank):
        if fit.column not in chosen and fit.column not in sources and fit.source not in chosen:
            chosen[fit.column] = fit
            sources.add(fit.source)
    return [chosen[column] for column in sorted(chosen)]


def _candidates(sample: Rows, protected: int, numbers: Array) -> Iterator[tuple[int, int | None, str]]:
    """The column, the source and the form of each formula that is worth fitting."""
    count = min(_SHAPE_ROWS, len(sample) - len(sample) % ROWS_PER_ANGLE)
    own = sample[:count, protected]
    columns = np.ascontiguousarray(sample[:count, numbers].T)
    wanted = shapes(columns)
    # With a few protected values, any function of them is a map of values.
    if len(np.unique(own)) > MAX_CODES:
        for form, compute in _OF_ONE.items():
            yield from ((column, None, form) for column in numbers[are_alike(wanted, shapes(compute(own)[None]))])
        yield from ((column, None, "({p} - {m}) ** 2") for column in numbers[_are_parabolas(columns, own)])
    for form, combine in _OF_TWO.items():
        offered = shapes(combine(own, columns))
        best = likeliest(wanted, offered)
        for place in np.flatnonzero((best >= 0) & are_alike(wanted, offered[best])):
            yield numbers[place], numbers[best[place]], form


def _are_parabolas(columns: Array, own: Array) -> Array:
    is_known = np.isfinite(own)
    basis, _ = np.linalg.qr(np.vander(own[is_known] - own[is_known].mean(), 3))
    values = columns[:, is_known]
    errors = values - values @ basis @ basis.T
    is_close: Array = errors.std(axis=1) < _CLOSE_FIT * values.std(axis=1)
    return is_close


@dataclass(frozen=True)
class _Fitter:
    schema: Schema
    sample: Rows
    protected: int

    def fit(self, column: int, source: int | None, form: str) -> Found | None:
        """The formula `scale * form + offset`, if it gives all but a few stray rows."""
        involved = self.sample[:, [self.protected, column, column if source is None else source]]
        own, held, other = involved[np.isfinite(involved).all(axis=1)].T
        if len(np.unique(held)) <= (MAX_CODES if source is None else 2):
            return None
        centre = _vertex(own, held) if "{m}" in form else 0
        computed = _computed(form, own - centre, other)
        moved = _computed(form, np.roll(own, 1) - centre, other) - computed
        usable = np.isfinite(computed) & np.isfinite(moved)
        if usable.sum() < max(_FEWEST_ROWS, len(held) / 2) or not computed[usable].std():
            return None
        held, computed = held[usable], computed[usable]
        scale, offset = _line(computed, held)
        effect = abs(scale) * np.abs(moved[usable]).mean()
        error = _error(held, scale * computed + offset)
        decimals = _decimals(held)
        rounding = 10.0**-decimals * (decimals <= _MOST_DECIMALS) + _FLOAT_NOISE * np.abs(held).max()
        is_exact = error <= rounding
        if not effect or not error <= effect * (_ROUNDED_FIT if is_exact else _CLOSE_FIT):
            return None
        scale, offset = _roundest_line(computed, held, (scale, offset), max(1.1 * error, min(rounding, 2.1 * error)))
        names = {"p": self.schema.names[self.protected], "x": "" if source is None else self.schema.names[source]}
        body = form.format(m=f"{centre:.6g}", **{key: quoted(name) for key, name in names.items()})
        formula = _written(body.replace("- -", "+ "), scale, offset)
        signs_of_a_result = (_looks_derived(self.schema.names[column], names), decimals, len(np.unique(held)), column)
        rank = (not is_exact, source is not None, *(-sign for sign in signs_of_a_result))
        misfit = 0 if is_exact else error / effect
        return Found(column, source, formula, bool(error <= _CLOSE_FIT * effect), (*rank, misfit, len(formula)))


def _computed(form: str, own: Array, other: Array) -> Array:
    return _OF_TWO[form](own, other) if form in _OF_TWO else _OF_ONE.get(form, np.square)(own)


def _vertex(own: Array, held: Array) -> float:
    (square, linear, _), *_ = np.linalg.lstsq(np.vander(own - own.mean(), 3), held, rcond=None)
    return float(f"{own.mean() - linear / (2 * square):.6g}")


def _line(computed: Array, held: Array) -> tuple[float, float]:
    """Scale and offset by least squares, fitted again without the rows that stray furthest."""
    scale, offset = 0.0, 0.0
    kept = np.ones(len(held), dtype=bool)
    for _ in range(3):
        centred = computed[kept] - computed[kept].mean()
        scale = centred @ held[kept] / (centred @ centred) if centred.any() else scale
        offset = float(np.mean(held[kept] - scale * computed[kept]))
        errors = np.abs(held - scale * computed - offset)
        kept = errors <= np.quantile(errors, 1 - STRAYS, method="lower")
    return float(scale), float(offset)


def _error(held: Array, computed: Array) -> float:
    return float(np.quantile(np.abs(held - computed), 1 - STRAYS, method="lower"))


def _decimals(values: Array) -> int:
    """To how many places the values were rounded. One more than the most, if they were not."""
    for decimals in range(_MOST_DECIMALS + 1):
        if (values.round(decimals) == values).mean() >= 1 - STRAYS:
            return decimals
    return _MOST_DECIMALS + 1


def _roundest_line(computed: Array, held: Array, line: tuple[float, float], allowed: float) -> tuple[float, float]:
    """The scale and offset with the fewest digits whose error is still `allowed`."""
    allowed = max(allowed, _FLOAT_NOISE * np.abs(held).mean())
    for digits in range(1, _MOST_DIGITS):
        for scale in (_rounded(line[0], digits), 1 / _rounded(1 / line[0], digits)):
            middle = float(np.median(held - scale * computed))
            if _error(held, scale * computed + middle) <= allowed:
                offsets = [0.0, *(_rounded(middle, each) for each in range(1, _MOST_DIGITS)), middle]
                return scale, next(each for each in offsets if _error(held, scale * computed + each) <= allowed)
    return line


def _rounded(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")


def _written(body: str, scale: float, offset: float) -> str:
    is_sum = body[0] not in "(" and (" - " in body or " + " in body)
    if is_sum and (abs(scale) != 1 or scale < 0):
        body = f"({body})"
    factor = f"{abs(scale):.12g}"
    divisor = f"{1 / abs(scale):.12g}"
    if body.startswith("1 / "):
        body = factor + body.removeprefix("1")
    elif abs(scale) != 1:
        body = f"{body} / {divisor}" if len(divisor) <= len(factor) else f"{factor} * {body}"
    if scale < 0:
        return f"{offset:.12g} - {body}" if offset else f"-{body}"
    return f"{body} {'+' if offset > 0 else '-'} {abs(offset):.12g}" if offset else body


def _looks_derived(name: str, operands: dict[str, str]) -> int:
    """How many signs the name gives that it is the result, as `pay_per_age` does."""
    name = name.lower()
    holds_operands = sum(bool(operand) and operand.lower() in name for operand in operands.values())
    return holds_operands + any(word in _WORDS_OF_A_RESULT for word in name.replace(" ", "_").split("_"))
