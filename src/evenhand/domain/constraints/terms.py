"""Gives a rule's names and values their meaning under a schema."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from evenhand.domain.column import Column
from evenhand.domain.constraints.formula import COMPARISONS, Among, Bound, Formula, Not, Pair
from evenhand.domain.constraints.tokens import Token
from evenhand.domain.schema import Schema
from evenhand.errors import ConfigError, did_you_mean
from evenhand.values import locate, spelling

MISSING_WORDS = {"missing", "null", "none", "nan", "na"}
_MIRRORED = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


@dataclass(frozen=True)
class Terms:
    schema: Schema
    place: str

    def compare(self, left: Token, operator: str, right: Token) -> Formula:
        if operator == "!=":
            return Not(self.compare(left, "=", right))
        mirrored = left.kind != "name" and left.text not in self.schema.names and right.text in self.schema.names
        if mirrored and self._is_value(left, self.schema.columns[self._position(right)]):
            left, operator, right = right, _MIRRORED[operator], left
        at = self._position(left)
        column = self.schema.columns[at]
        if right.kind == "name" or (right.text in self.schema.names and not self._is_value(right, column)):
            return self._pair(at, operator, self._position(right))
        if operator == "=":
            return self.among(left, [right])
        if column.numeric:
            return Bound(at, operator, self._number(right, column))
        scale = self._scale(column)
        limit = scale[int(self._code(right, column))] if _ordered(column) else self._number(right, column)
        return Among(at, tuple(np.flatnonzero(COMPARISONS[operator](scale, limit)).astype(float).tolist()))

    def among(self, name: Token, values: list[Token]) -> Formula:
        at = self._position(name)
        return Among(at, tuple(self._code(value, self.schema.columns[at]) for value in values))

    def missing(self, name: Token) -> Formula:
        at = self._position(name)
        levels = self.schema.columns[at].levels
        return Among(at, (np.nan,) if levels is None else tuple(np.flatnonzero(levels.isna()).astype(float).tolist()))

    def _position(self, name: Token) -> int:
        if name.text not in self.schema.names:
            hint = self._hint(name, self.schema.names)
            raise ConfigError(f"{self.place}: there is no input column {name.text!r}. {hint}")
        at = self.schema.names.index(name.text)
        if self.schema.is_carried[at]:
            raise ConfigError(
                f"{self.place}: column {name.text!r} is only carried along, like an id or a date. Give it a type under "
                "[columns], or drop the rule."
            )
        return at

    def _hint(self, token: Token, known: list[str]) -> str:
        parts = [part.strip() for part in re.split(r"[+*/]|\s-|-\s|-(?=\d)", token.text)]
        if token.kind == "word" and len(parts) > 1 and set(parts) & set(self.schema.names):
            return "Rules have no arithmetic: compare a column with a value or with another column."
        return did_you_mean(token.text, known)

    def _is_value(self, token: Token, column: Column) -> bool:
        return _level(token.text, column) is not None or (
            not np.isnan(_as_number(token.text)) and (column.numeric or token.text not in self.schema.names)
        )

    def _code(self, token: Token, column: Column) -> float:
        if column.numeric:
            return self._number(token, column)
        code = _level(token.text, column)
        if code is None:
            known = [spelling(value) for value in column.values if not pd.isna(value)]
            hint = self._missing_hint(token, column) or self._hint(token, known)
            raise ConfigError(f"{self.place}: column {column.name!r} has no value {token.text!r}. {hint}")
        return float(code)

    def _number(self, token: Token, column: Column) -> float:
        number = _as_number(token.text)
        if not np.isfinite(number):
            raise ConfigError(
                f"{self.place}: column {column.name!r} holds numbers, and {token.text!r} is neither a number nor a "
                f"column. {self._missing_hint(token, column) or self._hint(token, self.schema.names)}"
            )
        # A float32 column holds 0.1 as another number than Python does.
        return float(np.float32(number)) if is_single(column) and abs(number) < 1e38 else number

    def _missing_hint(self, token: Token, column: Column) -> str | None:
        return f"Write: {column.name} is missing." if token.text.lower() in MISSING_WORDS else None

    def _pair(self, left: int, operator: str, right: int) -> Formula:
        both = [self.schema.columns[left], self.schema.columns[right]]
        if operator == "=" and not any(column.numeric for column in both):
            shared: dict[str, int] = {}
            first, second = (
                tuple(np.nan if pd.isna(v) else shared.setdefault(spelling(v), len(shared)) for v in column.values)
                for column in both
            )
            return Pair((left, right), operator, (first, second))
        if any(map(_ordered, both)) and not (all(map(_ordered, both)) and both[0].dtype == both[1].dtype):
            raise ConfigError(
                f"{self.place}: {both[0].name!r} and {both[1].name!r} are not on one scale. Compare each with values."
            )
        scales = [None if column.numeric else self._scale(column) for column in both]
        return Pair((left, right), operator, (scales[0], scales[1]))

    def _scale(self, column: Column) -> tuple[float, ...]:
        if _ordered(column):
            ranks = column.dtype.categories.get_indexer(column.values)
            return tuple(np.where(ranks < 0, np.nan, ranks).tolist())
        numbers = tuple(_as_number(spelling(value)) for value in column.values)
        if (np.isnan(numbers) != pd.isna(column.values)).any():
            raise ConfigError(
                f"{self.place}: the values of {column.name!r} are not numbers and have no order. Use =, != or "
                "in [...], and put a value such as '<=50K' in quotes."
            )
        return numbers


def is_single(column: Column) -> bool:
    return str(column.dtype).lower().startswith(("float32", "float["))


def _ordered(column: Column) -> bool:
    dtype = column.dtype
    return isinstance(dtype, pd.CategoricalDtype) and bool(dtype.ordered) and dtype.categories.dtype.kind not in "iuf"


def _level(text: str, column: Column) -> int | None:
    present = [code for code, value in enumerate(column.values) if not pd.isna(value)]
    values = column.values
    for form in (text, _as_number(text)):
        if form == form and (at := locate(form, [values[code] for code in present])) is not None:
            return present[at]
    return None


def _as_number(text: str) -> float:
    try:
        return float({"true": "1", "false": "0"}.get(text.lower(), text))
    except ValueError:
        return np.nan
