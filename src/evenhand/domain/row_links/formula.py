"""A column that is computed from a protected one, such as pay for each year of age."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from evenhand.domain.column import Column
from evenhand.domain.formulas import Formula, Term, parse_formula, quoted
from evenhand.domain.row_links.base import Codes, RowLink
from evenhand.domain.schema import Schema
from evenhand.errors import ConfigError, did_you_mean
from evenhand.numerics.arrays import Array, Rows, differ
from evenhand.numerics.randomness import stream
from evenhand.values import locate, spelling

_SAMPLE_ROWS = 5000
_STRAY_SHARE = 0.01  # at each end of the remainders
_SMALL_REMAINDER = 0.1  # of the column's standard deviation
_SLOPE_WITHIN = 0.05
_STANDARD_ERRORS = 4
_FEWEST_ROWS = 10
# Relative errors. A CSV reader's last digits are often wrong.
_DOUBLE_NOISE = 1e-12
_SINGLE_NOISE = 2e-7


class FormulaLink(RowLink):
    """A twin's value is the row's, plus the change in the formula.

    What a row holds beyond the formula's value is its remainder, which its twins share. In most columns that is only
    rounding, or a constant. With `experience = "age"`, it is the age at which the person began to work.
    """

    def __init__(self, schema: Schema, rows: Rows | None, protected: int, name: str, text: str, place: str) -> None:
        self._protected = protected
        self.name = name
        self.spec = text
        self.formula = parse_formula(text, place)
        self.position = schema.positions[name]
        self.column = schema.columns[self.position]
        if not self.column.numeric:
            raise ConfigError(f"{place}: a formula needs a column of numbers or dates. Give this one a map of values.")
        self._positions = {name: _source(schema, name, self.formula, place) for name in self.formula.columns}
        self._by_level = {
            term: _values_of_levels(schema.columns[self._positions[term.column]], term, place)
            for term in self.formula.terms
        }
        self.columns = (self.position,)
        self.sources = tuple(self._positions.values())
        self.lowest_remainder, self.highest_remainder = self._usual_remainders(rows)
        self.fixes_its_columns = self.lowest_remainder == self.highest_remainder

    def _usual_remainders(self, rows: Rows | None) -> tuple[float, float]:
        """Their range in the real rows, or twice the typical one if they hardly differ."""
        held, computed = (np.empty(0), np.empty(0)) if rows is None else self._held_and_computed(rows)
        if not len(held):
            return 0.0, 0.0
        remainders = held - computed
        low, middle, high = np.quantile(remainders, [_STRAY_SHARE, 0.5, 1 - _STRAY_SHARE], method="nearest")
        if np.clip(remainders, low, high).std() > _SMALL_REMAINDER * held.std():
            return float(low), float(high)
        typical = 0.0 if low <= 0 <= high else float(middle)
        return typical, typical

    def _held_and_computed(self, rows: Rows) -> tuple[Array, Array]:
        """The column and the formula, in a sample of the rows that have both."""
        codes = self.codes_in(rows[:: 1 + len(rows) // _SAMPLE_ROWS])
        held = codes[self.position]
        computed = np.broadcast_to(self.value(codes), held.shape)
        has_both = np.isfinite(held) & np.isfinite(computed)
        return held[has_both], computed[has_both]

    def terms(self, codes: Codes) -> dict[Term, Array]:
        values = {}
        for term, by_level in self._by_level.items():
            held = codes[self._positions[term.column]]
            values[term] = held if by_level is None else by_level.take(held.astype(np.intp), mode="clip")
        return values

    def value(self, codes: Codes) -> Array:
        return self.formula.evaluate(self.terms(codes))

    def follow(self, row: Codes, twin: Codes) -> Codes:
        held = row[self.position]
        before = self.value(row)
        after = self.value(twin)
        remainder = held - before
        # Noise that is carried over would put a twin of exactly 800 on either side of a rule's limit of 800.
        noise = _SINGLE_NOISE if self.column.is_float32 else _DOUBLE_NOISE
        remainder = np.where(np.abs(remainder) <= noise * np.abs(before), 0, remainder)
        # A row for which the formula has no value, as one without an age, shows no remainder of its own.
        remainder = np.where(np.isnan(before), (self.lowest_remainder + self.highest_remainder) / 2, remainder)
        changes = differ(before, after) & ~np.isnan(after)
        return {self.position: np.where(changes, self._storable(after + remainder), held)}

    def fitted(self, row: Codes) -> Codes:
        held = row[self.position]
        computed = self.value(row)
        remainder = np.clip(np.nan_to_num(held - computed), self.lowest_remainder, self.highest_remainder)
        without_value = np.nan if self.column.missing else held
        return {self.position: np.where(np.isnan(computed), without_value, self._storable(computed + remainder))}

    def canonical(self, row: Codes) -> Codes:
        held = row[self.position]
        if self.fixes_its_columns:
            return {self.position: np.zeros_like(held)}
        return {self.position: np.round(held - self.value(row), self.column.decimals)}

    def _storable(self, values: Array) -> Array:
        """As the column's dtype holds them, so that a fast path sees what the model would."""
        if self.column.kind == "integer":
            return np.rint(values)
        return values.astype(np.float32).astype(float) if self.column.is_float32 else values

    def mismatch(self, schema: Schema, rows: Rows, option: str) -> str | None:
        """Under the right formula, the column rises by one where the formula does, whatever makes it rise.

        The protected value's part is checked by itself too, since that is all that twins change. In the whole of
        `pay / age`, pay may vary so much as to hide that age belongs under a root.
        """
        codes = self.codes_in(rows[:: 1 + len(rows) // _SAMPLE_ROWS])
        held = codes[self.position]
        computed = np.broadcast_to(self.value(codes), held.shape)
        rises = {f"{self.formula.text} is": computed}
        if self._protected in self.sources and len(self.sources) > 1:
            of_others = stream(0, "mismatch").permutation(codes[self._protected])
            its_part = computed - self.value(codes | {self._protected: of_others})
            rises[f"{schema.names[self._protected]!r} makes {self.formula.text}"] = its_part
        for what, rise in rises.items():
            if (slope := _wrong_slope(held, computed, rise)) is not None:
                return (
                    f"The real rows contradict {option}: where {what} higher by 1, {self.name!r} differs by "
                    f"{slope:.3g} on average. Check the formula against the data."
                )
        return None


def _wrong_slope(held: Array, computed: Array, rise: Array) -> float | None:
    """How far `held` moves for each unit that `computed` does, both along `rise`. None if that may well be 1."""
    is_known = np.isfinite(held) & np.isfinite(rise)
    if is_known.sum() < _FEWEST_ROWS:
        return None
    held, computed, rise = (values[is_known] - values[is_known].mean() for values in (held, computed, rise))
    if not computed @ rise:
        return None
    slope = float(held @ rise / (computed @ rise))
    scatter = min((held - slope * computed).std(), (held - computed).std())
    standard_error = scatter * np.linalg.norm(rise) / abs(computed @ rise)
    is_unrelated = abs(slope) < _STANDARD_ERRORS * standard_error and computed.std() < _SLOPE_WITHIN * held.std()
    may_be_one = abs(slope - 1) <= _SLOPE_WITHIN + _STANDARD_ERRORS * standard_error
    return None if may_be_one and not is_unrelated else slope


def _source(schema: Schema, name: str, formula: Formula, place: str) -> int:
    if name in schema.positions:
        return schema.positions[name]
    unquoted = [other for other in schema.names if name in other and other in formula.text and quoted(other) != other]
    hint = f"Write {quoted(unquoted[0])}, in backticks." if unquoted else did_you_mean(name, schema.names)
    raise ConfigError(
        f"{place}: the formula {formula.text!r} names {name!r}, which is no column that it can use. {hint}"
    )


def _values_of_levels(column: Column, term: Term, place: str) -> Array | None:
    """The term's value for each of a category's codes, and then for an unseen one. None for a number."""
    if column.numeric and term.equals is None:
        return None
    if column.levels is None or column.kind == "carried":
        raise ConfigError(f"{place}: a formula cannot use {column.name!r} like this. It takes numbers and categories.")
    if term.equals is not None and locate(term.equals, column.values) is None:
        hint = did_you_mean(term.equals, column.levels.dropna())
        raise ConfigError(f"{place}: column {column.name!r} has no value {term.equals!r}. {hint}")
    try:
        return np.append(term_values(term, column.levels), np.nan if term.equals is None else 0)
    except (TypeError, ValueError):
        example = f"({quoted(column.name)} == {column.value_of(0)!r})"
        raise ConfigError(
            f"{place}: {column.name!r} holds text, which a formula cannot compute with. Compare it, as in {example}."
        ) from None


def term_values(term: Term, cells: pd.Series[Any]) -> Array:
    """Shape (cells,)."""
    if term.equals is None:
        return cells.astype(object).where(cells.notna(), np.nan).to_numpy(dtype=float)
    return np.array([spelling(cell) == spelling(term.equals) for cell in cells.tolist()], dtype=float)
