"""Finds the numbers that are computed from a protected one, alone or with one other column."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evenhand.domain.column import Column
from evenhand.domain.discovery.names import signs_of_a_result
from evenhand.domain.discovery.shapes import FEW_COLUMNS, ROWS_PER_ANGLE, alike_pairs, are_alike, shapes
from evenhand.domain.formulas import quoted
from evenhand.domain.inference import MAX_CODES
from evenhand.domain.links import STRAYS
from evenhand.domain.row_links.formula import FormulaLink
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
_NOTICEABLE_ROUNDING = 0.001
_NEARLY_ALL = 0.85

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
# Each form takes a pass over all columns, so a wide table is spared these.
_RARER_OF_TWO: dict[str, Callable[[Array, Array], Array]] = {
    "{x} / ({p} + 1)": lambda p, x: x / (p + 1),
    "{p} / ({x} + 1)": lambda p, x: p / (x + 1),
    "log({x} / {p})": lambda p, x: np.log(x / p),
    "log1p({x} / {p})": lambda p, x: np.log1p(x / p),
    "log({x}) / {p}": lambda p, x: np.log(x) / p,
    "{p} * log({x})": lambda p, x: p * np.log(x),
    "{x} * log({p})": lambda p, x: x * np.log(p),
    "{x} * {p} ** 2": lambda p, x: x * p**2,
}
_FORMS_OF_TWO = _OF_TWO | _RARER_OF_TWO
_PRODUCT = "{p} * {x}"


class _Candidate(NamedTuple):
    column: int
    form: str
    source: int | None = None
    level: int | None = None  # of a source that is a category: {x} is 1 at this code, and else 0


class Found(NamedTuple):
    column: int
    source: int | None  # the other column that the formula reads
    formula: str
    is_close: bool  # false if the column is rounded so coarsely that bands may describe it better
    rank: tuple[float, ...]  # of two that exclude each other, the lower one is believed


@np.errstate(all="ignore")
def discover_formulas(schema: Schema, rows: Rows, protected: int, left_out: Collection[int] = ()) -> list[Found]:
    """At most one for each column. Of `ratio = pay / age` and `pay = ratio * age`, only the likelier one is listed."""
    numbers = np.flatnonzero([column.numeric for column in schema.columns])
    numbers = np.setdiff1d(numbers, [protected, *left_out])
    if not schema.columns[protected].numeric or not len(numbers) or len(rows) < _FEWEST_ROWS:
        return []
    rng = stream(0, "formulas")
    sample = rows[rng.choice(len(rows), min(len(rows), _FITTED_ROWS), replace=False)]
    fitter = _Fitter(schema, sample, protected)
    candidates = [*_candidates(sample, protected, numbers), *_products_with_a_level(schema, sample, numbers)]
    found = [fit for candidate in candidates if (fit := fitter.fit(candidate))]
    chosen: dict[int, Found] = {}
    sources = set()
    for fit in sorted(found, key=lambda each: each.rank):
        if fit.column not in chosen and fit.column not in sources and fit.source not in chosen:
            chosen[fit.column] = fit
            sources.add(fit.source)
    return [_with_filler(schema, rows, protected, chosen[column]) for column in sorted(chosen)]


def _with_filler(schema: Schema, rows: Rows, protected: int, found: Found) -> Found:
    """Where the formula has no value, as at a division by zero, the data may hold a number such as 0 instead."""
    link = FormulaLink(schema, None, protected, schema.names[found.column], found.formula, "A discovered formula")
    codes = link.codes_in(rows)
    is_undefined = np.isnan(link.value(codes)) & np.isfinite(rows[:, link.sources]).all(axis=1)
    fillers = rows[is_undefined & np.isfinite(rows[:, found.column]), found.column]
    return found._replace(formula=f"fill({found.formula}, {np.median(fillers):.12g})") if len(fillers) else found


def _candidates(sample: Rows, protected: int, numbers: Array) -> Iterator[_Candidate]:
    """The formulas that are worth fitting."""
    count = min(_SHAPE_ROWS, len(sample) - len(sample) % ROWS_PER_ANGLE)
    own = sample[:count, protected]
    columns = np.ascontiguousarray(sample[:count, numbers].T)
    wanted = shapes(columns)
    # With a few protected values, any function of them is a map of values.
    if len(np.unique(own)) > MAX_CODES:
        for form, compute in _OF_ONE.items():
            yield from (_Candidate(column, form) for column in numbers[are_alike(wanted, shapes(compute(own)[None]))])
        yield from (_Candidate(column, "({p} - {m}) ** 2") for column in numbers[_are_parabolas(columns, own)])
    for form, combine in (_FORMS_OF_TWO if len(numbers) <= FEW_COLUMNS else _OF_TWO).items():
        for column, source in numbers[alike_pairs(wanted, shapes(combine(own, columns)))]:
            yield _Candidate(column, form, source)


def _products_with_a_level(schema: Schema, sample: Rows, numbers: Array) -> Iterator[_Candidate]:
    """A column such as `age * (smoker == 'yes')` is zero except where one category has one level."""
    categories = np.flatnonzero(schema.is_category & (schema.span < MAX_CODES))
    if not len(categories) or len(numbers) > FEW_COLUMNS:
        return
    sizes = np.abs(sample[:, numbers])
    are_often_zero = ((sizes == 0).sum(axis=0) >= _FEWEST_ROWS) & ((sizes > 0).sum(axis=0) >= _FEWEST_ROWS)
    for column in numbers[are_often_zero]:
        where_set = sample[np.abs(sample[:, column]) > 0][:_FEWEST_ROWS, categories]
        levels = np.quantile(where_set, 0.5, axis=0, method="lower")
        for place in np.flatnonzero((where_set == levels).mean(axis=0) >= _NEARLY_ALL):
            yield _Candidate(column, _PRODUCT, categories[place], int(levels[place]))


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

    def fit(self, candidate: _Candidate) -> Found | None:
        """The formula `scale * form + offset`, if it gives all but a few stray rows."""
        column, form, source, level = candidate
        operand = "" if source is None else _operand(self.schema.columns[source], level)
        if operand is None:
            return None
        involved = self.sample[:, [self.protected, column, column if source is None else source]]
        own, held, other = involved[np.isfinite(involved).all(axis=1)].T
        other = other if level is None else (other == level).astype(float)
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
        names = self.schema.names
        body = form.replace("- {m}", f"{'+' if centre < 0 else '-'} {abs(centre):.6g}")
        body = body.format(p=quoted(names[self.protected]), x=operand)
        is_sum = form in ("{p} - {x}", "{p} + {x}")
        formula = _written(body, scale, offset, is_sum=is_sum)
        is_noticeably_rounded = error > (_NOTICEABLE_ROUNDING * effect if decimals else _NOTICEABLE_ROUNDING)
        if is_exact and is_noticeably_rounded:
            formula = _with_rounding(body, computed, held, (scale, offset), decimals, is_sum=is_sum) or formula
        operands = [names[position] for position in (self.protected, source) if position is not None]
        signs = (signs_of_a_result(names[column], operands), decimals, len(np.unique(held)), column)
        rank = (not is_exact, source is not None, *(-sign for sign in signs))
        misfit = 0 if is_exact else error / effect
        return Found(column, source, formula, bool(error <= _CLOSE_FIT * effect), (*rank, misfit, len(formula)))


def _operand(column: Column, level: int | None) -> str | None:
    """How a formula names the column, or its holding that level. None where it has no way to."""
    if level is None:
        return quoted(column.name)
    value = column.value_of(level)
    if value is None:
        return None
    return quoted(column.name) if value is True else f"({quoted(column.name)} == {value!r})"


def _computed(form: str, own: Array, other: Array) -> Array:
    return _FORMS_OF_TWO[form](own, other) if form in _FORMS_OF_TWO else _OF_ONE.get(form, np.square)(own)


def _with_rounding(
    body: str, computed: Array, held: Array, line: tuple[float, float], decimals: int, *, is_sum: bool
) -> str | None:
    """The formula with the rounding that gives the very cells. Without it, a twin may be one last digit off."""
    scale, fitted_offset = line
    ways: dict[str, Callable[[Array], Array]] = {f"round({{}}, {decimals})": lambda values: values.round(decimals)}
    if not decimals:
        ways = {"round({})": np.rint, "floor({})": np.floor, "ceil({})": np.ceil}
    for offset in (0.0, fitted_offset):
        for text, rounded in ways.items():
            if np.isclose(rounded(scale * computed + offset), held, rtol=_FLOAT_NOISE).mean() >= 1 - STRAYS:
                return text.format(_written(body, scale, offset, is_sum=is_sum))
    return None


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


def _written(body: str, scale: float, offset: float, *, is_sum: bool) -> str:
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
