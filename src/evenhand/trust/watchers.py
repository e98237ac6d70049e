"""Cells that note what Python code does with them, and so show whether a function really looks at a column."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NoReturn

from evenhand.summary.basics import Value
from evenhand.values import plain


@dataclass
class Usage:
    """What a model did with the cells of one column."""

    compared_with: list[Value] = field(default_factory=list)  # constants in its code, in the order of first use
    matched: bool = False  # a cell equalled one of those
    looked_up: bool = False  # a cell served as a key, as in `map` and `isin`
    converted: bool = False  # a cell became text or a number, after which its use cannot be followed
    as_text: bool = False

    @property
    def only_compared(self) -> bool:
        """Whether `compared_with` tells all. That holds too for a column that was never touched."""
        return not self.looked_up and not self.converted


class Watcher:
    """Stands in for one cell. It compares and hashes like the cell's value."""

    __slots__ = ("_usage", "_value")

    def __init__(self, value: Value, usage: Usage) -> None:
        self._value = value
        self._usage = usage

    def _compare(self, comparison: Callable[[Any, Any], bool], other: object) -> bool:
        if isinstance(other, Watcher):
            return comparison(self._value, other._value)
        constant = plain(other)
        if constant is not None and constant not in self._usage.compared_with:
            self._usage.compared_with.append(constant)
        self._usage.matched |= constant == self._value
        return comparison(self._value, other)

    def __eq__(self, other: object) -> bool:
        return self._compare(operator.eq, other)

    def __ne__(self, other: object) -> bool:
        return self._compare(operator.ne, other)

    def __lt__(self, other: object) -> bool:
        return self._compare(operator.lt, other)

    def __le__(self, other: object) -> bool:
        return self._compare(operator.le, other)

    def __gt__(self, other: object) -> bool:
        return self._compare(operator.gt, other)

    def __ge__(self, other: object) -> bool:
        return self._compare(operator.ge, other)

    def __hash__(self) -> int:
        self._usage.looked_up = True
        return hash(self._value)

    def _given_away(self) -> Any:
        self._usage.converted = True
        return self._value

    def __repr__(self) -> str:
        self._usage.as_text = True
        return str(self._given_away())

    def __float__(self) -> float:
        return float(self._given_away())

    def __int__(self) -> int:
        return int(self._given_away())

    def __bool__(self) -> bool:
        return bool(self._given_away())

    def __dir__(self) -> list[str]:
        """pandas lists an unknown object's attributes in order to write it as JSON."""
        self._given_away()
        return []

    def __getattr__(self, name: str) -> NoReturn:
        # NumPy asks every object for names such as __array__, whatever the model then does with it.
        if not name.startswith("_"):
            self._given_away()
        raise AttributeError(name)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a copy would note nothing")
