"""Other ways to write a protected column, which a model may expect in place of the data's.

Each function returns lists of values. One list makes one probe, whose rows take its values in turn.
"""

from __future__ import annotations

from collections.abc import Callable

from evenhand.summary.basics import Value

_SAME_MEANING: list[Callable[[str], str]] = [str.strip, str.lower, str.upper, str.title, " {}".format]
_SEXES = [["Male", "Female"], ["M", "F"], ["Man", "Woman"]]
_RACES = [["White", "Black", "Asian", "Hispanic"], ["Caucasian", "African-American"]]
_TRUTHS = [["Yes", "No"], ["Y", "N"]]
_CODES: list[list[Value]] = [[0, 1], [2, 3], ["0", "1", "2"]]
_MOST_CODES = 12
_FAR_AWAY = 987_654
_MONTHS_AND_DAYS = (12, 365)


def nonsense(values: list[Value]) -> list[list[Value]]:
    """Two values that no model knows. For a number they are far below and far above the data."""
    if not _are_numbers(values):
        return [["evenhand-probe"], ["Qx"]]  # a model may refuse a text for its length or its hyphen alone
    far = int(max(abs(float(value)) for value in values) + 1) * _FAR_AWAY
    return [[str(number) if isinstance(values[0], str) else number] for number in (-far, far)]


def in_other_case_or_padding(values: list[Value]) -> list[list[Value]]:
    """Each list holds the same values in the same order, written differently."""
    if not all(isinstance(value, str) for value in values):
        return []
    texts = [value.strip() for value in values]
    return _distinct([[respell(text) for text in texts] for respell in _SAME_MEANING], values)


def in_other_codes(name: str, values: list[Value]) -> list[list[Value]]:
    if not _are_numbers(values):
        initials = [str(value).strip()[:1].upper() for value in values]
        return _distinct([*usual_words(name, values), initials, *_CODES], values)
    numbers = [float(value) for value in values]
    low = min(numbers)
    high = max(numbers)
    if len(values) <= _MOST_CODES:
        neighbours = [[int(low) - 1], [int(high) + 1], [int(high) + 2, int(high) + 3]]
        return _distinct([*neighbours, *_CODES, *usual_words(name, values)], values)
    # A quantity may have been standardised for training, or counted in another unit.
    standardised = [-1.0, 0.0, 0.5, 1.0]
    other_units = [[number * factor for number in numbers] for factor in _MONTHS_AND_DAYS]
    return [standardised, *other_units, [low - (high - low)], [high + (high - low)]]


def in_groups(words: list[str], size: int = 4) -> list[list[Value]]:
    """A few guesses to a probe, so that each still gets many rows."""
    return [list(words[start : start + size]) for start in range(0, len(words), size)]


def around(constants: list[Value]) -> list[list[Value]]:
    """The constants that a model's code compares the column with, and for a number both of its sides."""
    probes = []
    for constant in constants:
        is_number = isinstance(constant, int | float)
        probes.append([constant, constant - 1, constant + 1] if is_number else [constant])
    return probes


def usual_words(name: str, values: list[Value]) -> list[list[Value]]:
    if any(word in name.lower() for word in ("race", "ethnic")):
        families = _RACES
    elif any(word in name.lower() for word in ("sex", "gender")):
        families = _SEXES
    else:
        families = _SEXES + _TRUTHS if len(values) <= 3 else _RACES
    return [[respell(word) for words in families for word in words] for respell in (str, str.lower, str.upper)]


def _are_numbers(values: list[Value]) -> bool:
    return all(not isinstance(value, str) or value.strip().isdecimal() for value in values)


def _distinct(probes: list[list[Value]], values: list[Value]) -> list[list[Value]]:
    """Without repeats, and without those that hold only the data's own values."""
    unique = dict.fromkeys(tuple(probe) for probe in probes)
    return [list(probe) for probe in unique if not set(probe) <= set(values)]
