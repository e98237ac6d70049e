"""Shares a table's columns out among the inputs of a network that has several."""

from __future__ import annotations

import math
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from evenhand.errors import ModelError, listing
from evenhand.models.base import Model
from evenhand.numerics.arrays import Array


class Feed(NamedTuple):
    """One of a network's inputs."""

    name: str
    row_shape: tuple[int, ...]  # its shape, without the first dimension
    takes_integers: bool

    @property
    def width(self) -> int:
        return math.prod(self.row_shape)


def describe_inputs(model: Model, feeds: list[Feed]) -> None:
    """Inputs of one column each are found by name. Wider ones can only take the columns in turn."""
    model.width = sum(feed.width for feed in feeds)
    if len(feeds) == 1:
        return
    names = [feed.name for feed in feeds]
    if model.width == len(feeds):
        model.inputs = names
        model.names_may_differ = True
        return
    model.assume(
        f"The {model.description} has the inputs {listing(names)}, which were given "
        f"{listing(feed.width for feed in feeds)} of the columns in turn. For another order, list them as inputs."
    )


def column_ranges(feeds: list[Feed]) -> list[slice]:
    ends = accumulate(feed.width for feed in feeds)
    return [slice(end - feed.width, end) for feed, end in zip(feeds, ends, strict=True)]


def require_integers(feed: Feed, values: Array) -> None:
    """A cast would cut a fraction off without a word."""
    if feed.takes_integers and (values != np.rint(values)).any():
        raise ModelError(
            f"The model's input {feed.name!r} takes integers, but the data has fractions or gaps there. Check the "
            "columns and their order."
        )
