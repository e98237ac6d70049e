"""The warnings that a result can carry, and the one table of what each means. docs/checks.md gives the remedies."""

from __future__ import annotations

from enum import IntEnum, auto
from typing import Literal, NamedTuple

Code = Literal[
    "assumed",
    "baseline",
    "baseline-cut-off",
    "cache",
    "codes",
    "constant-decision",
    "constraints",
    "demographics",
    "extra-columns",
    "fast-path",
    "file",
    "grid",
    "incomplete",
    "link-mismatch",
    "log-output",
    "looser-limit",
    "missing-protected",
    "narrowed-domain",
    "no-effect",
    "one-hot",
    "outside-domain",
    "probabilities",
    "redacted",
    "repeated-ids",
    "scale",
    "target",
    "unchecked-limit",
    "undeclared-link",
    "unmatched-ids",
    "unproved",
    "unseen-values",
    "version",
]


class Notice(NamedTuple):
    code: Code
    message: str


class Weight(IntEnum):
    """How much a warning matters, lightest first. Each weight has the effects of the lighter ones too."""

    ROUTINE = auto()  # printed as a note
    NOTE = auto()  # a Monitor raises it as a Python warning
    MINOR = auto()  # printed as a warning
    MAJOR = auto()  # stands at the top of the report
    INCONCLUSIVE = auto()  # a result without flips is not called good


class Meaning(NamedTuple):
    weight: Weight
    quotes_no_row: bool = False  # only then does a redacted result keep the message


MEANINGS: dict[Code, Meaning] = {
    # The model does not use some of the data's columns.
    "extra-columns": Meaning(Weight.ROUTINE, quotes_no_row=True),
    # A redacted result leaves out very small groups.
    "redacted": Meaning(Weight.ROUTINE, quotes_no_row=True),
    # The reader decided something about a file, such as its encoding.
    "file": Meaning(Weight.NOTE),
    # The second table holds other people too, or its ids were matched without their leading zeros.
    "demographics": Meaning(Weight.NOTE, quotes_no_row=True),
    # How an attribute's probabilities were read, such as for percentages.
    "probabilities": Meaning(Weight.NOTE, quotes_no_row=True),
    # The model does not say how its output is to be read, so one reading was chosen.
    "assumed": Meaning(Weight.NOTE, quotes_no_row=True),
    # The model contradicted the fast path, and so answered every row itself.
    "fast-path": Meaning(Weight.NOTE, quotes_no_row=True),
    # The baseline was judged at another cut-off.
    "baseline-cut-off": Meaning(Weight.NOTE, quotes_no_row=True),
    # The target's values match none of the model's classes, so no accuracy is given.
    "target": Meaning(Weight.MINOR),
    # A protected number skips values, so it may name categories.
    "codes": Meaning(Weight.MINOR, quotes_no_row=True),
    # A column holds some values that the model never saw.
    "unseen-values": Meaning(Weight.MINOR),
    # Some real rows lie outside the declared domain.
    "outside-domain": Meaning(Weight.MINOR, quotes_no_row=True),
    # Some real rows' outputs lie below the lowest band, or are too low for a relative tolerance.
    "scale": Meaning(Weight.MINOR, quotes_no_row=True),
    # Some real rows have no protected value.
    "missing-protected": Meaning(Weight.MINOR, quotes_no_row=True),
    # Some real rows have no match in the second table.
    "unmatched-ids": Meaning(Weight.MINOR, quotes_no_row=True),
    # Either table has an id more than once.
    "repeated-ids": Meaning(Weight.MINOR, quotes_no_row=True),
    # The config has a limit that only an audit checks, or only a proof.
    "unchecked-limit": Meaning(Weight.MINOR, quotes_no_row=True),
    # A tree model's splits cut a protected number too finely for each interval to be compared.
    "grid": Meaning(Weight.MAJOR, quotes_no_row=True),
    # A proof leaves out values or combinations that the data never holds, though the columns' bounds allow them.
    "narrowed-domain": Meaning(Weight.MAJOR, quotes_no_row=True),
    # A repair was asked for a proof, and has none.
    "unproved": Meaning(Weight.MAJOR, quotes_no_row=True),
    # Another version of its library saved the model.
    "version": Meaning(Weight.MAJOR, quotes_no_row=True),
    # A repaired regressor seems to give the logarithm of the target.
    "log-output": Meaning(Weight.MAJOR, quotes_no_row=True),
    # The constraints leave few rows a valid twin.
    "constraints": Meaning(Weight.MAJOR, quotes_no_row=True),
    # The baseline's data held other protected values.
    "baseline": Meaning(Weight.MAJOR, quotes_no_row=True),
    # An attribute's own limit is looser than the general one.
    "looser-limit": Meaning(Weight.MAJOR, quotes_no_row=True),
    # Some answers came from the query cache.
    "cache": Meaning(Weight.MAJOR, quotes_no_row=True),
    # Changing a protected column changes no answer.
    "no-effect": Meaning(Weight.MAJOR, quotes_no_row=True),
    # Real rows contradict a declared link.
    "link-mismatch": Meaning(Weight.INCONCLUSIVE),
    # The run was interrupted, or the model failed midway.
    "incomplete": Meaning(Weight.INCONCLUSIVE, quotes_no_row=True),
    # The model never decides otherwise, so it cannot flip.
    "constant-decision": Meaning(Weight.INCONCLUSIVE, quotes_no_row=True),
    # A column restates a protected one, and stays the same in each twin.
    "undeclared-link": Meaning(Weight.INCONCLUSIVE, quotes_no_row=True),
    # A protected column is one indicator of a group, and changes without the others.
    "one-hot": Meaning(Weight.INCONCLUSIVE, quotes_no_row=True),
}


def meaning_of(code: str) -> Meaning:
    """A stored result may hold a code from a later release. That is treated as a major warning."""
    return next((meaning for known, meaning in MEANINGS.items() if known == code), Meaning(Weight.MAJOR))


def counted(number: int, one: str, several: str | None = None) -> str:
    """A number with the words that agree with it: "1 row flips", "2 rows flip"."""
    return f"{number:,} {one if number == 1 else several or one + 's'}"
