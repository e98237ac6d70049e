"""The columns that can be read in two ways, and what the model's encoders say about them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from evenhand.numerics.arrays import Array
from evenhand.summary.basics import Value
from evenhand.tables.dataset import Choices
from evenhand.tables.files.base import Tidying

Side = Literal["tidied", "pandas"]
Kind = Tidying | Literal["stray", "names"]
Ground = Literal["knows", "responds", "fails", "follows", "alike", "unclear"]


class Finding(NamedTuple):
    """Which reading a column gets, and why."""

    side: Side
    ground: Ground
    error: str | None = None  # the model's own, where it failed on a reading


@dataclass(frozen=True, eq=False)
class Difference:
    """One column in both readings. Without a `name`, it stands for the names of all columns."""

    name: str | None
    kind: Kind
    tidied: pd.Series[Any]
    untidied: pd.Series[Any]

    @cached_property
    def examples(self) -> Array:
        """The position of one row for each distinct cell that differs. Those with a gap on one side come first."""
        gaps = self.tidied.isna().to_numpy()
        untidied_gaps = self.untidied.isna().to_numpy()
        differs = ~(gaps & untidied_gaps)
        if self.kind in ("gaps", "padding"):
            differs &= (self.tidied != self.untidied).to_numpy()
        is_first = ~pd.concat([self.tidied, self.untidied], axis=1, ignore_index=True).duplicated().to_numpy()
        positions = np.flatnonzero(differs & is_first)
        return positions[np.argsort((gaps == untidied_gaps)[positions], kind="stable")]

    def pairs(self) -> list[tuple[Value, Value]]:
        """Each distinct cell that differs: tidied, and as pandas reads it."""
        tidied = self.tidied.iloc[self.examples].tolist()
        return list(zip(tidied, self.untidied.iloc[self.examples].tolist(), strict=True))


def differences_in(frame: pd.DataFrame, choices: Choices, names: list[str]) -> list[Difference]:
    """For a column with stray words, the choice is between its numbers and its text."""
    found = []
    for name in names:
        untidied = choices.untidied[name] if name in choices.tidied else frame[name]
        if name in choices.strays:
            found.append(Difference(name, "stray", pd.to_numeric(frame[name], errors="coerce"), untidied))
        elif name in choices.tidied:
            found.append(Difference(name, choices.tidied[name], frame[name], untidied))
    return [difference for difference in found if len(difference.examples)]


def difference_in_names(names_in_pandas: dict[str, str]) -> Difference:
    return Difference(None, "names", pd.Series(list(names_in_pandas)), pd.Series(list(names_in_pandas.values())))


def known_side(difference: Difference, if_tidied: list[Value] | None, if_untidied: list[Value] | None) -> Side | None:
    """The reading whose values an encoder saw in training, if that settles it.

    The encoder's values are given for each reading, since a step before it may rewrite the cells.
    """
    tidied_known = {value for value in if_tidied or [] if not pd.isna(value)}
    untidied_known = {value for value in if_untidied or [] if not pd.isna(value)}
    votes: set[Side | None] = set()
    for tidied, untidied in difference.pairs():
        # Tidying never gives " M", so an encoder that saw it was trained without, even if it saw "M" too.
        if untidied in tidied_known or (untidied in untidied_known and tidied not in tidied_known):
            votes.add("pandas")
        elif tidied in tidied_known or (pd.isna(tidied) and _has_gap(if_tidied)):
            votes.add("tidied")
        else:
            votes.add("pandas" if pd.isna(untidied) and _has_gap(if_untidied) else None)
    if None in votes and if_untidied is None:
        return None  # the encoder may know more of pandas' values than can be seen from here
    if "tidied" in votes:
        return "tidied"  # and a single value that the model knows otherwise is respelt later
    return "pandas" if "pandas" in votes else None


def _has_gap(values: list[Value] | None) -> bool:
    return any(pd.isna(value) for value in values or [])
