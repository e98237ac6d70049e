"""Links: columns that restate a protected one, and so change with it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias, TypeGuard

import numpy as np

from evenhand.domain.column import Column
from evenhand.errors import ConfigError, did_you_mean
from evenhand.numerics.arrays import Array
from evenhand.summary.basics import Value

Table: TypeAlias = dict[Value, Value]
LinkSpec: TypeAlias = Table | str
"""A link as the config writes it: protected values mapped to linked ones, `edges` and `labels`, `words`, or a formula.

This file has the first two kinds, which need nothing of a row but its protected value. `row_links` has the others.
"""

STRAYS = 0.02  # the share of rows that may contradict a link

_BIN_OPTIONS = ["edges", "labels"]


@dataclass(frozen=True, eq=False)
class ValueMap:
    """A link that maps each protected value to a linked one. A linked value that it does not name stays as it is.

    The arrays hold codes. For `{Male = "Mr", Female = ["Ms", "Mrs"]}` they stand for:

        keys     Female, Male        members  Mr,   Ms,     Mrs
        targets  Ms,     Mr          owners   Male, Female, Female
    """

    column: int  # the position of the linked column
    keys: Array  # the protected values, sorted
    targets: Array  # for each key, the linked value that a twin gets
    members: Array  # every linked value that the map names
    owners: Array  # for each member, the protected value that it is named under

    def allows(self, protected: Array, linked: Array) -> Array:
        """Which rows hold a pair of values that the map names. All three arrays have the shape (rows,)."""
        is_named = np.zeros(len(protected), dtype=bool)
        for key in self.keys:
            in_group = protected == key
            is_named[in_group] = np.isin(linked[in_group], self.members[self.owners == key])
        return is_named

    def follow(self, protected: Array, linked: Array) -> Array:
        """What the linked values become beside the given protected ones. The two broadcast against each other."""
        key = np.minimum(np.searchsorted(self.keys, protected), len(self.keys) - 1)
        is_mapped = (self.keys[key] == protected) & np.isin(linked, self.members)
        return np.where(is_mapped, self.targets[key], linked)


@dataclass(frozen=True, eq=False)
class Bins:
    """A link that names the band in which a protected number lies, such as an age group."""

    column: int  # the position of the linked column
    edges: Array  # (bands - 1,): the first value of each band but the lowest
    targets: Array  # (bands,): the code of each band's label

    def follow(self, protected: Array, linked: Array) -> Array:
        """The band of each protected value. Where that value is missing, the linked one stays as it is."""
        band = np.searchsorted(self.edges, protected, side="right")
        return np.where(np.isnan(protected), linked, self.targets[band])


Link = ValueMap | Bins


def has_words(spec: LinkSpec) -> TypeGuard[Table]:
    return not isinstance(spec, str) and isinstance(spec.get("words"), Mapping)


def has_edges(spec: LinkSpec) -> bool:
    return not isinstance(spec, str) and "edges" in spec


def relation(spec: LinkSpec) -> str:
    """Completes "the column ... the protected one"."""
    if isinstance(spec, str):
        return "is computed from"
    return "has words that go with" if has_words(spec) else "restates"


def build_link(protected: Column, linked: Column, position: int, spec: Table) -> Link:
    """The link that `spec` describes. `position` is that of the linked column."""
    place = f"twins.{protected.name}.links.{linked.name}"
    if not spec:
        raise ConfigError(f"{place} is empty. Map protected values to linked ones, or give edges and labels.")
    if "edges" in spec or "labels" in spec:
        return _build_bins(protected, linked, position, spec, place)
    return _build_map(protected, linked, position, spec, place)


def _build_map(protected: Column, linked: Column, position: int, spec: Table, place: str) -> ValueMap:
    target_by_key = {}
    members = []
    owners = []
    for protected_value, named in spec.items():
        # An empty list counts as one value, so that `code_of` refuses it.
        linked_values = named if named and isinstance(named, list) else [named]
        codes = [linked.code_of(value, place) for value in linked_values]
        key = protected.code_of(protected_value, place)
        target_by_key[key] = codes[0]
        members += codes
        owners += [key] * len(codes)
    if len(set(target_by_key.values())) < 2:
        raise ConfigError(f"{place} would never change anything. Map at least two values, each to its own.")
    keys = sorted(target_by_key)
    targets = [target_by_key[key] for key in keys]
    return ValueMap(position, np.array(keys), np.array(targets), np.array(members), np.array(owners))


def _build_bins(protected: Column, linked: Column, position: int, spec: Table, place: str) -> Bins:
    unknown = [key for key in spec if key not in _BIN_OPTIONS]
    if unknown:
        raise ConfigError(f"Unknown option '{place}.{unknown[0]}'. {did_you_mean(unknown[0], _BIN_OPTIONS)}")
    if not protected.numeric:
        raise ConfigError(f'{place}: edges need a numeric column. Declare {protected.name!r} with type = "integer".')
    try:
        edges = np.array(list(spec["edges"]), dtype=float)
        labels = list(spec["labels"])
    except (KeyError, TypeError, ValueError):
        raise ConfigError(f"{place} needs edges (a list of numbers) and labels (a list).") from None
    edges_rise = len(edges) > 0 and (np.diff(edges) > 0).all()
    if not edges_rise or len(labels) != len(edges) + 1:
        raise ConfigError(f"{place} needs rising edges and one more label than edges.")
    targets = [linked.code_of(label, place) for label in labels]
    return Bins(position, edges, np.array(targets))


def link_values(spec: LinkSpec) -> list[Value]:
    """Every linked value that a link names."""
    if isinstance(spec, str) or has_words(spec):
        return []
    entries = [spec.get("labels", [])] if "edges" in spec else list(spec.values())
    values = []
    for entry in entries:
        values += entry if isinstance(entry, list) else [entry]
    return values


def map_mismatch(
    link: Link, columns: tuple[Column, Column], protected: Array, linked: Array, option: str
) -> str | None:
    """A map that is the wrong way round changes nothing, and a wrong edge changes the wrong people.

    `protected` and `linked` are the real rows' codes in the two `columns`, each of shape (rows,).
    """
    governed = np.isin(linked, link.members if isinstance(link, ValueMap) else link.targets)
    contradicting = governed & (link.follow(protected, linked) != linked)
    if isinstance(link, ValueMap):
        contradicting &= ~link.allows(protected, linked)
    remedy = "Check the link against the data."
    if not governed.any():
        return f"No real row holds a value that {option} names. {remedy}"
    if contradicting.sum() <= STRAYS * governed.sum():
        return None
    first = contradicting.argmax()
    example = f"{columns[0].value_of(protected[first])!r} with {columns[1].value_of(linked[first])!r}"
    return f"{contradicting.sum():,} real rows contradict {option}, such as {example}. {remedy}"
