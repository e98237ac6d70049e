"""Where a search may go, and what makes two of its rows the same."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenhand.domain.constraints import Constraints
from evenhand.domain.indicators import IndicatorGroup, with_one_set
from evenhand.domain.links import Link, ValueMap
from evenhand.domain.realism.scoring import Realism
from evenhand.domain.schema import Schema
from evenhand.domain.twins import Twins
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.hashing import hash_cells, hash_rows

_BORROWED_VALUES = 1.5  # how many values, on average, a plausible sample takes from a second real row


@dataclass(frozen=True)
class Space:
    """The domain with its twins, and the user's limits on generated rows.

    `identities`, `keys`, `families` and `cells` each give one 64-bit hash per row, shape (rows,). They differ in
    which rows count as the same.
    """

    schema: Schema
    twins: Twins
    constraint: Constraints | None = None  # a generated row and its twin must both satisfy these
    plausible: Realism | None = None  # a generated row must pass this; its twin need not
    groups: tuple[IndicatorGroup, ...] = ()  # a generated row has one level in each

    @property
    def restricted(self) -> bool:
        """Whether `allows` can reject a row."""
        return self.constraint is not None or self.plausible is not None

    @cached_property
    def free(self) -> Array:
        """The positions of the columns that a search moves: the model reads them, and no protected value fixes them."""
        is_free = self.schema.is_usable & (self.schema.span > 0)
        for attribute in self.twins.attributes:
            is_free[attribute.position] = False
            for link in attribute.links:
                if self._governs_every_value(link):
                    is_free[link.column] = False
        for row_link in self.twins.row_links:
            if row_link.fixes_its_columns:
                is_free[list(row_link.columns)] = False
        return np.flatnonzero(is_free)

    def _governs_every_value(self, link: Link) -> bool:
        """A map of Husband and Wife does not: a search can still move that column to Unmarried."""
        if not isinstance(link, ValueMap):
            return True
        return bool(len(set(link.members)) > self.schema.span[link.column])

    @cached_property
    def _read_columns(self) -> Array:
        return np.flatnonzero(self.schema.is_read)

    @cached_property
    def _unprotected_columns(self) -> Array:
        return np.setdiff1d(self._read_columns, self.twins.protected)

    @cached_property
    def _has_links(self) -> bool:
        return len(self.twins.columns) > len(self.twins.protected)

    @property
    def relinks(self) -> bool:
        """Whether `relink` can change a row."""
        return self._has_links or bool(self.groups)

    def identities(self, rows: Rows) -> Array:
        """Equal for rows that the model cannot tell apart."""
        return hash_rows(rows, self._read_columns)

    def identities_from_keys(self, rows: Rows, keys: Array) -> Array:
        """`identities`, sooner. A hash is a sum over columns, so the keys often lack only the protected ones."""
        protected = self.twins.protected
        if self._has_links or not len(self._unprotected_columns) or not self.schema.is_read[protected].all():
            return self.identities(rows)
        identities: Array = keys + hash_rows(rows, protected)
        return identities

    def keys(self, rows: Rows) -> Array:
        """Equal for rows that are twins of each other."""
        return hash_rows(self._with_links_fixed(rows), self._unprotected_columns)

    def families(self, rows: Rows) -> Array:
        """Equal for rows that have the very same twins.

        This is the key, except under a window: ages 30 and 31 share a key, but each has its own range of twins.
        """
        if not any(attribute.window for attribute in self.twins.attributes):
            return self.keys(rows)
        return hash_rows(self.twins.canonical(rows, keep_windows=True), self._read_columns)

    def cells(self, rows: Rows) -> Array:
        """Equal for rows whose free columns hold the same categories, and numbers in the same quarter of the range."""
        return hash_cells(self._with_links_fixed(rows), self.free, self.schema.quarters())

    def _with_links_fixed(self, rows: Rows) -> Rows:
        """The rows, made equal to their twins outside the protected columns. Without links they already are."""
        return self.twins.canonical(rows) if self._has_links else rows

    def sample(self, count: int, rng: np.random.Generator) -> Rows:
        """Uniform rows of the domain, whose links agree with their protected values."""
        rows = self.schema.sample(count, rng)
        for group in self.groups:
            group.draw(rows, rng)
        return self.twins.randomised(rows, rng)

    def sample_allowed(self, count: int, rng: np.random.Generator, data: Rows | None) -> Rows:
        """Random rows with a good chance of being allowed. The caller still has to ask `allows`."""
        if self.plausible is not None and data is not None:
            return self._sample_near(data, count, rng)
        rows = self.sample(count, rng)
        if self.constraint is None:
            return rows
        return self.relink(self.constraint.repair(rows, rng, self.free))

    def _sample_near(self, data: Rows, count: int, rng: np.random.Generator) -> Rows:
        """Real rows with a few values from other real rows, because hardly any uniform row is plausible."""
        picks = rng.integers(len(data), size=(2, count))
        rows: Rows = data[picks[0]]
        donors = data[picks[1]]
        free = self.free
        is_borrowed = rng.random((count, len(free))) * len(free) < _BORROWED_VALUES
        rows[:, free] = np.where(is_borrowed, donors[:, free], rows[:, free])
        return self.relink(rows)

    def admit(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """Any rows, brought into the domain and made consistent with their links."""
        return self.twins.conform(self._with_one_level(self.schema.clip(rows, rng)))

    def relink(self, rows: Rows) -> Rows:
        """The rows with their indicator groups and their links put right, which a move may have upset."""
        rows = self._with_one_level(rows)
        return self.twins.conform(rows) if self._has_links else rows

    def _with_one_level(self, rows: Rows) -> Rows:
        return with_one_set(self.groups, rows) if self.groups else rows

    def allows(self, rows: Rows) -> Array:
        """Which rows satisfy the constraints and are plausible, shape (rows,)."""
        allowed = np.ones(len(rows), dtype=bool)
        if self.constraint is not None:
            allowed &= self.constraint(rows)
        if self.plausible is not None and allowed.any():
            allowed[allowed] = self.plausible.passes(rows[allowed])
        return allowed
