"""The keys that say which decision is deployed. docs/decisions.md describes them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, field_validator, model_validator

from evenhand.config.fields import Number, Section
from evenhand.errors import ConfigError
from evenhand.values import spelling

KINDS = ("threshold", "tolerance", "bands", "top")
"""At most one of these keys is set."""

_MOST_BANDS = 60  # the bands of a row's twins are kept as the bits of one number
_NO_PROBABILITY = 1.0


def _table(given: Any) -> Any:
    """A flag gives a table as "a=1,b=2". In Python, its keys may be a model's labels."""
    if isinstance(given, Mapping):
        return {spelling(key): value for key, value in given.items()}
    if not isinstance(given, str):
        return given
    entries = [part.rpartition("=") for part in given.split(",")]
    if not all(name.strip() for name, _, _ in entries):
        raise ValueError("write each entry as NAME=VALUE, with commas between them")
    table = {name.strip(): value.strip() for name, _, value in entries}
    if len(table) < len(entries):
        raise ValueError("a name occurs twice")
    return table


def is_percentage(given: object) -> bool:
    return isinstance(given, str) and given.strip().endswith("%")


def amount_of(given: object) -> float:
    """250 for "250", and 0.05 for "5%". NaN for anything that is neither."""
    try:
        number = Decimal(str(given).strip().removesuffix("%"))
        return float(number / 100 if is_percentage(given) else number)
    except InvalidOperation:
        return math.nan


class DecisionSpec(Section):
    """How a model's output becomes a decision, and which way is better."""

    favourable: Any = None
    threshold: Number | None = None
    tolerance: float | str | None = None  # an amount, or a percentage as its text
    bands: Annotated[dict[str, float] | None, BeforeValidator(_table)] = None
    top: float | None = None
    lower_is_better: bool | None = None  # False says that higher is better, and None says nothing
    labels: Annotated[dict[str, str], BeforeValidator(_table)] = {}

    @field_validator("favourable")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        if not isinstance(given, list | tuple | set | frozenset):
            return given
        listed = list(given) if isinstance(given, list | tuple) else sorted(given, key=spelling)
        if not listed:
            raise ValueError("name at least one decision")
        return listed[0] if len(listed) == 1 else listed

    @field_validator("tolerance", mode="before")
    @classmethod
    def _amount_or_percentage(cls, given: Any) -> Any:
        if given is None:
            return None
        amount = amount_of(given)
        if not math.isfinite(amount):
            raise ValueError('give a share of the row\'s own output, such as "5%", or an amount, such as 250')
        if amount <= 0:
            raise ValueError("it must be above 0. To count any real change, give an amount that is just above rounding")
        return "".join(given.split()) if is_percentage(given) else amount

    @field_validator("top", mode="before")
    @classmethod
    def _share_of_rows(cls, given: Any) -> Any:
        if given is not None and not 0 < amount_of(given) < 1:
            raise ValueError("give the share of rows that is selected, between 0 and 1, such as 0.1")
        return None if given is None else amount_of(given)

    @field_validator("bands")
    @classmethod
    def _rising_edges(cls, bands: dict[str, float] | None) -> dict[str, float] | None:
        if bands is None:
            return None
        if not 2 <= len(bands) <= _MOST_BANDS:
            raise ValueError(f"give from 2 to {_MOST_BANDS} bands, each with its lower edge")
        if not all(edge < math.inf for edge in bands.values()):
            raise ValueError("each band's lower edge must be a number")
        for (earlier, its_edge), (later, edge) in pairwise(bands.items()):
            if edge <= its_edge:
                raise ValueError(
                    f"the bands are out of order, since {later!r} starts at {edge:g}, which is not above the "
                    f"{its_edge:g} of {earlier!r}. List each band's lower edge, from the lowest to the highest"
                )
        return bands

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        given = [kind for kind in KINDS if getattr(self, kind) is not None]
        if len(given) > 1:
            raise ConfigError(
                f"The options {' and '.join(given)} are each a kind of decision, and a test has only one. Keep the "
                "one that you deploy."
            )
        return self

    @property
    def score_option(self) -> str | None:
        """The key by which the decision follows from the score. None if the model makes the decision itself."""
        return next((kind for kind in KINDS if getattr(self, kind) is not None), None)

    @property
    def by_score(self) -> bool:
        return self.score_option is not None

    @property
    def typical_cut(self) -> float | None:
        """A number on the scale of the decision, by which an adapter can guess what an unexplained output is.

        `tolerance` and `top` have no cut-off to go by, and are best applied to the output as it is.
        """
        if self.bands is not None:
            return max(list(self.bands.values())[1:], key=abs)
        return self.threshold if self.score_option in (None, "threshold") else _NO_PROBABILITY
