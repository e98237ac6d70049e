"""The ways in which people write numbers, as patterns over Arrow text arrays."""

import pyarrow as pa
import pyarrow.compute as pc

# Texts that other readers take for missing, even in a column of text.
COMMON_MISSING_TOKENS = frozenset({"NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A", "<NA>", "?"})
# The default `na_values` of pandas.read_csv.
MISSING_IN_PANDAS = COMMON_MISSING_TOKENS - {"?"} | {"#N/A N/A", "#NA", "-NaN", "-nan"}
MISSING_IN_PANDAS |= {"1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"}
# Among numbers, more texts mean missing, and case does not matter.
MISSING_TOKENS = {token.lower() for token in COMMON_MISSING_TOKENS}
MISSING_TOKENS |= {"n.a.", "-nan", "#na", "(null)", "nil", "\\n", "missing", ".", "-", "--", "\u2013", "\u2014"}

OTHER_MARK = {".": ",", ",": "."}
PLAIN = r"^[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|(?i:inf|infinity))$"
AMOUNT = r"^-?(\p{Sc} ?-?\d[\d.,' ]*|\d[\d.,' ]*\pZ?(\p{Sc}|%))$"
_GAPS = "[ '\u00a0\u2009\u202f\u2019]"
_DIGITS_THAT_FIT_INT64 = 18


def pattern(decimal: str) -> str:
    """Any number that has this decimal mark, or none."""
    mark = f"[{decimal}]"
    group = f"[{OTHER_MARK[decimal]}]"
    thousands = rf"[1-9]\d{{0,2}}(({group}\d{{3}})+|({_GAPS}\d{{3}})+)"
    lakhs = rf"[1-9]\d?({group}\d\d)+{group}\d{{3}}"
    size = rf"((\d+|{thousands}|{lakhs})({mark}\d*)?|{mark}\d+)([eE][+-]?\d+)?"
    return f"^([+\u2212-]?({size}|(?i:inf|infinity))|\\({size}\\)|{size}-)$"


def standardise(texts: pa.Array, decimal: str) -> pa.Array:
    """Numbers that match `pattern(decimal)`, written as Arrow parses them."""
    texts = pc.replace_substring_regex(texts, f"{_GAPS}|[{OTHER_MARK[decimal]}]", "")
    texts = pc.replace_substring_regex(texts, r"^\((.*)\)$|^(.*)-$", r"-\1\2")
    return pc.replace_substring(pc.replace_substring(texts, "\u2212", "-"), decimal, ".")


def is_token(texts: pa.Array) -> pa.Array:
    return pc.is_in(pc.ascii_lower(texts), pa.array(sorted(MISSING_TOKENS)))


def overflows(texts: pa.Array) -> bool:
    """Whether any of these whole numbers is beyond int64."""
    long = texts.filter(pc.greater(pc.binary_length(texts), _DIGITS_THAT_FIT_INT64))
    try:
        pc.cast(pc.replace_substring_regex(long, r"[^\d-]|-$", ""), "int64")
    except pa.ArrowInvalid:
        return True
    return False
