"""Gives a constraint's names and values their meaning under a schema."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from evenhand.domain.column import Column
from evenhand.domain.constraints.formula import COMPARISONS, Among, Bound, Formula, Not, Pair, Scale
from evenhand.domain.constraints.tokens import Token
from evenhand.domain.schema import Schema
from evenhand.errors import ConfigError, did_you_mean
from evenhand.numerics.arrays import Array
from evenhand.values import locate, spelling

# What may follow `is` to test for a missing value: our own word, and those of SQL, Python, NumPy and R. These are
# words of the constraint language. They do not decide which cells of a file are missing, and in quotes they are
# ordinary values.
_KEYWORDS_FOR_MISSING = {"missing", "null", "none", "nan", "na"}

_WITH_SIDES_SWAPPED = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_TRUTH_VALUES = {"true": "1", "false": "0"}
_FLOAT32_LIMIT = 1e38
# A hyphen counts as a minus only beside a space or before a digit, because names such as Own-child hold one.
_ARITHMETIC_SIGN = re.compile(r"[+*/]|\s-|-\s|-(?=\d)")


def means_missing(token: Token) -> bool:
    return token.text.lower() in _KEYWORDS_FOR_MISSING


@dataclass(frozen=True)
class Terms:
    """Builds the tests of one constraint from tokens. `place` names that constraint, for error messages."""

    schema: Schema
    place: str

    def compare(self, left: Token, operator: str, right: Token) -> Formula:
        """A column compared with a value or with another column. The value may stand on either side."""
        if operator == "!=":
            return Not(self.compare(left, "=", right))
        if self._is_value_before_column(left, right):
            return self._compare_column(right, _WITH_SIDES_SWAPPED[operator], left)
        return self._compare_column(left, operator, right)

    def among(self, name: Token, values: list[Token]) -> Formula:
        position = self._position(name)
        column = self.schema.columns[position]
        return Among(position, tuple(self._code(value, column) for value in values))

    def missing(self, name: Token) -> Formula:
        position = self._position(name)
        levels = self.schema.columns[position].levels
        if levels is None:
            return Among(position, (np.nan,))
        return Among(position, _codes_where(levels.isna().to_numpy()))

    def _is_value_before_column(self, left: Token, right: Token) -> bool:
        """As in `18 <= age`."""
        names = self.schema.names
        if left.kind == "name" or left.text in names or right.text not in names:
            return False
        return self._is_value(left, self.schema.columns[self._position(right)])

    def _compare_column(self, name: Token, operator: str, other: Token) -> Formula:
        position = self._position(name)
        column = self.schema.columns[position]
        if self._is_column(other, compared_with=column):
            return self._compare_columns(position, operator, self._position(other))
        if operator == "=":
            return self.among(name, [other])
        if column.numeric:
            return Bound(position, operator, self._number(other, column))
        # A category has few levels, so the comparison becomes the set of those that pass it.
        scale = self._scale(column)
        limit = scale[int(self._code(other, column))] if _is_ordered_text(column) else self._number(other, column)
        return Among(position, _codes_where(COMPARISONS[operator](scale, limit)))

    def _compare_columns(self, left: int, operator: str, right: int) -> Formula:
        first = self.schema.columns[left]
        second = self.schema.columns[right]
        if operator == "=" and not first.numeric and not second.numeric:
            return Pair((left, right), operator, _scales_by_spelling(first, second))
        if not _can_share_a_scale(first, second):
            raise ConfigError(
                f"{self.place}: {first.name!r} and {second.name!r} are not on one scale. Compare each with values."
            )
        first_scale = None if first.numeric else self._scale(first)
        second_scale = None if second.numeric else self._scale(second)
        return Pair((left, right), operator, (first_scale, second_scale))

    def _is_column(self, token: Token, compared_with: Column) -> bool:
        """A token that could be a column or a value is the value, unless it stands in backticks."""
        if token.kind == "name":
            return True
        return token.text in self.schema.names and not self._is_value(token, compared_with)

    def _is_value(self, token: Token, column: Column) -> bool:
        if _level_code(token.text, column) is not None:
            return True
        if np.isnan(_as_number(token.text)):
            return False
        return column.numeric or token.text not in self.schema.names

    def _position(self, name: Token) -> int:
        if name.text not in self.schema.names:
            hint = self._spelling_hint(name, self.schema.names)
            raise ConfigError(f"{self.place}: there is no input column {name.text!r}. {hint}")
        position = self.schema.names.index(name.text)
        if self.schema.is_carried[position]:
            raise ConfigError(
                f"{self.place}: column {name.text!r} is only carried along, like an id or a date. Give it a type under "
                "[columns], or drop the rule."
            )
        return position

    def _code(self, token: Token, column: Column) -> float:
        if column.numeric:
            return self._number(token, column)
        code = _level_code(token.text, column)
        if code is None:
            known = [spelling(value) for value in column.values if not pd.isna(value)]
            hint = self._value_hint(token, column, known)
            raise ConfigError(f"{self.place}: column {column.name!r} has no value {token.text!r}. {hint}")
        return float(code)

    def _number(self, token: Token, column: Column) -> float:
        number = _as_number(token.text)
        if not np.isfinite(number):
            raise ConfigError(
                f"{self.place}: column {column.name!r} holds numbers, and {token.text!r} is neither a number nor a "
                f"column. {self._value_hint(token, column, self.schema.names)}"
            )
        if column.is_float32 and abs(number) < _FLOAT32_LIMIT:
            # The 0.1 in a float32 column is not Python's 0.1, and `rate = 0.1` has to match it.
            return float(np.float32(number))
        return number

    def _scale(self, column: Column) -> Scale:
        """A category's order: the declared one of a pandas categorical, or else that of its values as numbers."""
        if _is_ordered_text(column):
            ranks = column.dtype.categories.get_indexer(column.values)
            return tuple(np.where(ranks < 0, np.nan, ranks).tolist())
        numbers = tuple(_as_number(spelling(value)) for value in column.values)
        if (np.isnan(numbers) != pd.isna(column.values)).any():
            raise ConfigError(
                f"{self.place}: the values of {column.name!r} are not numbers and have no order. Use =, != or "
                "in [...], and put a value such as '<=50K' in quotes."
            )
        return numbers

    def _value_hint(self, token: Token, column: Column, known: list[str]) -> str:
        if means_missing(token):
            return f"Write: {column.name} is missing."
        return self._spelling_hint(token, known)

    def _spelling_hint(self, token: Token, known: list[str]) -> str:
        operands = [part.strip() for part in _ARITHMETIC_SIGN.split(token.text)]
        names_a_column = any(operand in self.schema.names for operand in operands)
        if token.kind == "word" and len(operands) > 1 and names_a_column:
            return "Rules have no arithmetic: compare a column with a value or with another column."
        return did_you_mean(token.text, known)


def _codes_where(is_wanted: Array) -> tuple[float, ...]:
    return tuple(float(code) for code in np.flatnonzero(is_wanted))


def _scales_by_spelling(first: Column, second: Column) -> tuple[Scale, Scale]:
    """Scales for two categories, on which levels that are spelt alike get the same number."""
    number_by_spelling: dict[str, int] = {}

    def number_of(value: object) -> float:
        return number_by_spelling.setdefault(spelling(value), len(number_by_spelling))

    first_scale = tuple(np.nan if pd.isna(value) else number_of(value) for value in first.values)
    second_scale = tuple(np.nan if pd.isna(value) else number_of(value) for value in second.values)
    return first_scale, second_scale


def _can_share_a_scale(first: Column, second: Column) -> bool:
    """Ranks such as low < mid < high can be compared only with the very same ranks."""
    if _is_ordered_text(first) and _is_ordered_text(second):
        return bool(first.dtype == second.dtype)
    return not _is_ordered_text(first) and not _is_ordered_text(second)


def _is_ordered_text(column: Column) -> bool:
    """Whether the column is an ordered pandas categorical whose levels are not numbers."""
    dtype = column.dtype
    return isinstance(dtype, pd.CategoricalDtype) and bool(dtype.ordered) and dtype.categories.dtype.kind not in "iuf"


def _level_code(text: str, column: Column) -> int | None:
    """The code of the level that the text names, either as it is written or as a number: 1.50 names 1.5."""
    levels = column.values
    codes = [code for code, level in enumerate(levels) if not pd.isna(level)]
    present = [levels[code] for code in codes]
    found = locate(text, present)
    number = _as_number(text)
    if found is None and not np.isnan(number):
        found = locate(number, present)
    return None if found is None else codes[found]


def _as_number(text: str) -> float:
    """The number that the text spells, or NaN."""
    try:
        return float(_TRUTH_VALUES.get(text.lower(), text))
    except ValueError:
        return np.nan
