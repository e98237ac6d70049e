"""Finds columns that restate a protected one, and proposes each as a link in the config's form."""

from __future__ import annotations

from typing import Any

import numpy as np

from evenhand.domain.column import Column
from evenhand.domain.inference import MAX_CODES
from evenhand.domain.schema import Schema
from evenhand.numerics.arrays import Array, Rows

STRAYS = 0.02
_MAX_LEVELS = 128
_MIN_ROWS_PER_LEVEL = 5
_MIN_COVERAGE = 0.05
_BY_CHANCE = 1e-4


def discover_links(schema: Schema, rows: Rows, position: int, taken: set[int]) -> dict[str, dict[Any, Any]]:
    """Links for the protected column at `position`, among the columns that are not `taken`."""
    protected = schema.columns[position]
    found = {}
    for at, other in enumerate(schema.columns):
        if at in taken or at == position or other.kind == "carried" or not other.read:
            continue
        both = _present(protected, rows[:, position]) & _present(other, rows[:, at])
        own, own_codes = np.unique(rows[both, position], return_inverse=True)
        linked, linked_codes = np.unique(rows[both, at], return_inverse=True)
        if not 2 <= len(linked) <= min(_MAX_LEVELS, both.sum() / _MIN_ROWS_PER_LEVEL) or len(own) < 2:
            continue
        counts = np.bincount(own_codes * len(linked) + linked_codes, minlength=len(own) * len(linked))
        counts = counts.reshape(len(own), len(linked))
        values = [protected.value_of(code) for code in own]
        labels = [other.value_of(code) for code in linked]
        if protected.numeric and len(own) > MAX_CODES:
            link = _bands(counts, values, labels)
        else:
            link = _determined(counts, values, labels) or _exclusive(counts, values, labels)
        if link:
            found[other.name] = link
    return found


def _present(column: Column, codes: Array) -> Array:
    return ~np.isnan(codes) if column.levels is None else column.levels.notna().to_numpy()[codes.astype(int)]


def _explains(counts: Array, predicted: Array) -> bool:
    """Whether a guess of the linked value from the protected one is right but for a few stray rows."""
    wrong = counts.sum() - counts[np.arange(len(counts)), predicted].sum()
    wrong_without = counts.sum() - counts.sum(axis=0).max()
    return bool(
        wrong <= STRAYS * counts.sum() and wrong <= 0.25 * wrong_without and wrong_without >= _MIN_ROWS_PER_LEVEL
    )


def _determined(counts: Array, values: list[Any], labels: list[Any]) -> dict[Any, Any] | None:
    """The protected value fixes the linked one: a title, a copy under another name, an indicator."""
    usual = counts.argmax(axis=1)
    if counts.sum() < _MIN_ROWS_PER_LEVEL * len(values) or not _explains(counts, usual):
        return None
    return {value: labels[at] for value, at in zip(values, usual, strict=True)}


def _exclusive(counts: Array, values: list[Any], labels: list[Any]) -> dict[Any, Any] | None:
    """Some linked values belong to one group each, as Husband and Wife do."""
    sizes = counts.sum(axis=0)
    group_sizes = counts.sum(axis=1, keepdims=True)
    pure = counts >= (1 - STRAYS) * sizes
    surprising = counts * np.log(group_sizes / counts.sum()) < np.log(_BY_CHANCE)
    owned = counts * (pure & surprising & (counts >= _MIN_COVERAGE * group_sizes))
    link = {}
    for group in np.flatnonzero(owned.any(axis=1)):
        members = [labels[at] for at in np.argsort(-owned[group], kind="stable") if owned[group, at]]
        link[values[group]] = members if len(members) > 1 else members[0]
    return link if len(link) > 1 else None


def _bands(counts: Array, values: list[Any], labels: list[Any]) -> dict[Any, Any] | None:
    """The linked values are consecutive ranges of a protected number."""
    below = np.vstack([np.zeros(counts.shape[1]), counts.cumsum(axis=0)])
    order = np.argsort((below >= below[-1] / 2).argmax(axis=0), kind="stable")
    starts = np.maximum.accumulate((below[:, order[:-1]] - below[:, order[1:]]).argmax(axis=0))
    predicted = order[np.searchsorted(starts, np.arange(len(values)), "right")]
    edges = np.flatnonzero(np.diff(predicted)) + 1
    if not len(edges) or not _explains(counts, predicted):
        return None
    return {"edges": [values[at] for at in edges], "labels": [labels[predicted[at]] for at in [0, *edges]]}


def indicator_siblings(schema: Schema, rows: Rows, position: int) -> list[str]:
    """The one-hot group that a 0/1 column belongs to, judged by a shared prefix and by never being set together."""
    name = schema.names[position]
    cuts = [at + 1 for at, letter in enumerate(name) if letter in "_=.:"]
    binary = [
        at
        for at, column in enumerate(schema.columns)
        if column.kind != "carried" and column.high == 1 and column.low == 0 and set(column.values) <= {0, 1}
    ]
    for cut in cuts:
        group = [at for at in binary if schema.names[at].startswith(name[:cut])]
        if position in group and len(group) > 1 and rows[:, group].sum(axis=1).max() == 1:
            return [schema.names[at] for at in group]
    return []
