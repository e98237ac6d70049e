"""How numbers, lists and users' values are written in every output."""

from __future__ import annotations

import re
from collections.abc import Sequence

from evenhand.summary.basics import Interval
from evenhand.summary.rates import Rate

# Control characters, marks that reverse the direction of text, lone surrogates, and what XML forbids.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(value: object) -> str:
    """Users' text with control characters spelt out, so that it cannot steer a terminal or break a document."""
    if value is None:
        return "(missing)"
    text = _rounded(value) if isinstance(value, float) else str(value)
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def _rounded(number: float) -> str:
    """To six digits. But a house's price of 1025000 is not written as 1.025e+06."""
    return f"{number:.0f}" if 1e5 <= abs(number) < 1e15 else f"{number:.6g}"


def as_given(number: float | None) -> str:
    """A cut-off or a tolerance, with every digit that the user wrote."""
    return printable(None) if number is None else f"{number:.15g}"


def percent(share: float | None) -> str:
    """A small share gets more digits, so that it is never shown as zero."""
    if share is None:
        return "n/a"
    if 0 < share < 0.0001:
        return "<0.01%"
    return f"{share:.2%}" if 0 < share < 0.01 else f"{share:.1%}"


def amount(value: float) -> str:
    """A price, a limit or a score, with about as many digits as a reader can use."""
    if abs(value) >= 10_000:
        return f"{value:,.0f}"
    return f"{value + 0.0:,.{5 if abs(value) >= 100 else 4}g}"  # adding 0 turns -0.0 into 0.0


def points(change: float) -> str:
    return f"{100 * change:+.2f} points"


def between(interval: Interval) -> str:
    low, high = interval
    return f"{percent(low)} to {percent(high)}"


def count(rate: Rate) -> str:
    return f"{rate['flipped']:,} of {rate['tested']:,}"


def joined(names: Sequence[str], word: str = "and") -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} {word} {names[-1]}"
