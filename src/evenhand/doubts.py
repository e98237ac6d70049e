"""The one list of reasons why a test may have missed something. While one stands, no check that it concerns passes.

docs/doubts.md explains each to users.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Literal, NamedTuple

DoubtCode = Literal[
    "incomplete",  # the run was interrupted, or the model failed midway
    "constant-decision",  # the model never decides otherwise, so it cannot flip
    "log-output",  # a relative tolerance is applied to the logarithm of an amount
    "ties",  # more rows tie at the cut-off of `top` than there are places, and twins leave the tie for a sure place
    "no-effect",  # the model reads a protected column, but answers to none of the compared values
    "reading",  # a file's cells can be read in two ways, and the model's answers depend on which
    "unconfirmed",  # `max_queries` left no room for the checks that a pass needs
    "undeclared-link",  # a column restates a protected one, and stays the same in each twin
    "link-mismatch",  # real rows contradict a declared link
    "one-hot",  # a protected column is one indicator of a group, and changes without the others
    "revealing-input",  # a column all but gives a protected one away, and stays the same in each twin
    "left-out-group",  # the model knows a group that no twin holds
    "unmatched-ids",  # so many rows have no match in the demographics that the rest cannot speak for them
    "without-group",  # so many rows lack a protected value that an impact ratio cannot speak for them
    "window-edge",  # twins stop at the data's lowest or highest value, and decisions change just beyond it
    "outside-domain",  # real rows flip, but lie outside the domain that a proof covers
]
NEVER_ACCEPTED: DoubtCode = "incomplete"


class Doubt(NamedTuple):
    code: DoubtCode
    column: str | None  # the column that it is about
    reason: str  # completes "No check can pass, because ..."
    mend: str | None = None  # a config line that removes the cause
    section: str | None = None  # the config's section in which that line belongs
    redacted_reason: str | None = None  # needed where `reason` quotes the data; `mend` is then left out too

    @property
    def name(self) -> str:
        """What the user lists under `accept`."""
        return self.code if self.column is None else f"{self.code}:{self.column}"

    def is_accepted(self, accept: Collection[str]) -> bool:
        """A code alone accepts that doubt for every column."""
        return self.code != NEVER_ACCEPTED and (self.name in accept or self.code in accept)
