"""What a column's name says about how it was made, as `pay_per_age` does."""

from __future__ import annotations

import re
from collections.abc import Iterable

_WORD = re.compile(r"[A-Z][A-Z\d]*(?![a-z])|[A-Z]?[^\W_A-Z]+|[*/^]")
_JOINING_WORDS = {"per", "to", "times", "x", "by", "div", "minus", "plus", "over", "*", "/", "^"}
_RESULT_WORDS = {"ratio", "diff", "since", "product", "interaction", "sq", "squared", "log"}
_ARITHMETIC = _JOINING_WORDS | _RESULT_WORDS


def signs_of_a_result(name: str, operands: Iterable[str]) -> int:
    """How many signs the name gives that the column is computed from these others."""
    holds_operands = sum(operand.lower() in name.lower() for operand in operands)
    words = _words(name)
    return holds_operands + bool(_RESULT_WORDS.intersection(words) or _JOINING_WORDS.intersection(words[1:-1]))


def is_named_as_derived(name: str, protected: str, others: Iterable[str]) -> bool:
    """Whether the name is the protected column's with arithmetic or other columns, as `bmi_age` is.

    `log_vehicle_age` is not: there, "age" is part of the name of something else.
    """
    if not _holds(_words(name), _words(protected)):
        return False
    spelt = f" {' '.join(_words(name))} "
    # Longer names go first, so that a column vehicle_age takes its word "age" with it.
    for other in sorted({*others, protected} - {name}, key=lambda each: (-len(each), each)):
        if words := _words(other):
            spelt = spelt.replace(f" {' '.join(words)} ", " @ " if other == protected else " x ")
    words = spelt.split()
    if "@" not in words:
        return False
    place = words.index("@")
    neighbours = [*words[max(place - 1, 0) : place], *words[place + 1 : place + 2]]
    is_all_arithmetic = bool(neighbours) and _ARITHMETIC.issuperset(neighbours)
    return is_all_arithmetic or (place == len(words) - 2 and words[-1] == "ratio")


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _holds(words: list[str], part: list[str]) -> bool:
    return bool(part) and f" {' '.join(part)} " in f" {' '.join(words)} "
