"""The ways in which people write numbers, as patterns over Arrow text arrays."""

from __future__ import annotations

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

MISSING_TOKENS = frozenset(
    {"na", "n/a", "n.a.", "nan", "-nan", "<na>", "#n/a", "#na", "null", "(null)", "none", "nil", "\\n", "missing"}
    | {"?", ".", "-", "--", "\u2013", "\u2014"}
)

_GAPS = "[ '\u00a0\u2009\u202f\u2019]"
_OTHER = {".": ",", ",": "."}

PLAIN = r"^[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|(?i:inf|infinity))$"
AMOUNT = r"^-?(\p{Sc} ?-?\d[\d.,' ]*|\d[\d.,' ]*\pZ?(\p{Sc}|%))$"


def matches(texts: Any, pattern: str) -> Any:
    return pc.match_substring_regex(texts, pattern)


def pattern(decimal: str) -> str:
    """Any number that has this decimal mark, or none."""
    mark = f"[{decimal}]"
    group = f"[{_OTHER[decimal]}]"
    grouped = rf"[1-9]\d{{0,2}}(({group}\d{{3}})+|({_GAPS}\d{{3}})+)|[1-9]\d?({group}\d\d)+{group}\d{{3}}"
    size = rf"((\d+|{grouped})({mark}\d*)?|{mark}\d+)([eE][+-]?\d+)?"
    return f"^([+\u2212-]?({size}|(?i:inf|infinity))|\\({size}\\)|{size}-)$"


def fraction(decimal: str) -> str:
    """What makes a number a float."""
    return f"[{decimal}eEiI]"


def standardise(texts: Any, decimal: str) -> Any:
    """Numbers that match `pattern(decimal)`, written as Arrow parses them."""
    texts = pc.replace_substring_regex(texts, f"{_GAPS}|[{_OTHER[decimal]}]", "")
    texts = pc.replace_substring_regex(texts, r"^\((.*)\)$|^(.*)-$", r"-\1\2")
    return pc.replace_substring(pc.replace_substring(texts, "\u2212", "-"), decimal, ".")


def parse(texts: Any, whole: bool) -> Any:
    return pc.cast(pc.ascii_ltrim(texts, "+"), pa.int64() if whole else pa.float64())


def is_token(texts: Any) -> Any:
    return pc.is_in(pc.ascii_lower(texts), pa.array(sorted(MISSING_TOKENS)))


def overflows(texts: Any) -> bool:
    """Whether any of these whole numbers is beyond int64."""
    long = texts.filter(pc.greater(pc.binary_length(texts), 18))
    try:
        parse(pc.replace_substring_regex(long, r"[^\d-]|-$", ""), whole=True)
    except pa.ArrowInvalid:
        return True
    return False
