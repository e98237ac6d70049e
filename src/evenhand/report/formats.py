"""How numbers, lists and users' values are written in every output."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from decimal import Decimal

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
    """A small share gets more digits, so that it is never shown as zero. Nor is a large one shown as all."""
    if share is None:
        return "n/a"
    if 0 < share < 0.0001:
        return "<0.01%"
    if 0.9999 < share < 1:
        return ">99.99%"
    return f"{share:.{_decimals_of_percent(share)}%}"


def _decimals_of_percent(share: float) -> int:
    if 0 < share < 0.01:
        return max(2, math.ceil(-math.log10(100 * share)))
    return 2 if 0.999 < share < 1 else 1


def beside_limit(value: float, limit: float, *, decimals: int, scale: int = 1) -> str:
    """`value` times `scale`, with as many more decimals as it takes to show on which side of the limit it lies."""
    exact, bound = (Decimal(as_given(number)) * scale for number in (value, limit))
    while round(exact, decimals).compare(bound) != exact.compare(bound):
        decimals += 1
    return f"{exact:.{decimals}f}"


def percent_beside(share: float | None, limit: float) -> str:
    """As `beside_limit`. So a limit that stands beside itself has every digit that the user wrote."""
    if share is None:
        return percent(None)
    return f"{beside_limit(share, limit, decimals=_decimals_of_percent(share), scale=100)}%"


def limit_in_percent(limit: float, *, decimals: int) -> str:
    """With at least these decimals, and at most four digits, since a limit from a baseline has sixteen."""
    rounded = float(f"{limit:.4g}")
    return f"{beside_limit(rounded, rounded, decimals=decimals, scale=100)}%"


def amount(value: float) -> str:
    """A price, a limit or a score, with about as many digits as a reader can use."""
    if abs(value) >= 10_000:
        return f"{value:,.0f}"
    return f"{value + 0.0:,.{5 if abs(value) >= 100 else 4}g}"  # adding 0 turns -0.0 into 0.0


def points(change: float) -> str:
    return f"{100 * change:+.2f} points"


def gap_in_points(gap: float | None) -> str:
    """The difference between two shares."""
    return "n/a" if gap is None else f"{100 * gap:.1f} points"


def between(interval: Interval) -> str:
    low, high = interval
    return f"{percent(low)} to {percent(high)}"


def count(rate: Rate) -> str:
    return f"{rate['flipped']:,} of {rate['tested']:,}"


def joined(names: Sequence[str], word: str = "and") -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} {word} {names[-1]}"
