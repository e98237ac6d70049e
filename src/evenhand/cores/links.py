"""Functions that turn a model's sums, with the outputs on the last axis, into its answers. Each keeps NaN."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from evenhand.cores.forest import Link
from evenhand.cores.layers import sigmoid, softmax
from evenhand.numerics.arrays import Array


def apply_link(link: Link, sums: Array) -> Array:
    """For two classes, the answer has one column, that of the second."""
    if callable(link):
        return link(sums)
    if link == "sum":
        return sums
    if sums.shape[-1] == 2:
        return sigmoid(np.diff(sums))
    return sigmoid(sums) if sums.shape[-1] == 1 else softmax(sums)


def exponential(sums: Array) -> Array:
    """NaN in place of a value that float32 cannot hold, since a library may then answer with infinity."""
    with np.errstate(over="ignore"):
        values = np.exp(sums)
    return np.where(values < np.finfo(np.float32).max, values, np.nan)


def signed_square(sums: Array) -> Array:
    squares: Array = sums * np.abs(sums)
    return squares


@dataclass(frozen=True)
class Scaled:
    """A link that is applied to a multiple of the sums."""

    factor: float
    link: Link

    def __call__(self, sums: Array) -> Array:
        return apply_link(self.link, sums * self.factor)


def scaled(factor: float, link: Link) -> Link:
    return link if factor == 1 else Scaled(factor, link)
