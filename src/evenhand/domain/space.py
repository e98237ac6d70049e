"""Where a search may go, and what makes two of its rows the same."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenhand.domain.constraints import Constraints
from evenhand.domain.links import ValueMap
from evenhand.domain.realism.scoring import Realism
from evenhand.domain.schema import Schema
from evenhand.domain.twins import Twins
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.hashing import hash_cells, hash_rows


@dataclass(frozen=True)
class Space:
    schema: Schema
    twins: Twins
    constraint: Constraints | None = None  # binds both rows of a finding
    plausible: Realism | None = None  # binds the generated row

    @property
    def restricted(self) -> bool:
        return self.constraint is not None or self.plausible is not None

    @cached_property
    def free(self) -> Array:
        """The columns that a search moves: those that the model reads and no protected value fixes."""
        schema = self.schema
        free = schema.is_usable & (schema.span > 0)
        for attribute in self.twins.attributes:
            free[attribute.position] = False
            for link in attribute.links:
                partial = isinstance(link, ValueMap) and len(set(link.members)) <= schema.span[link.column]
                free[link.column] &= partial
        return np.flatnonzero(free)

    @cached_property
    def _read(self) -> Array:
        return np.flatnonzero(self.schema.is_read)

    @cached_property
    def _unprotected(self) -> Array:
        return np.setdiff1d(self._read, self.twins.protected)

    @cached_property
    def _linked(self) -> bool:
        return len(self.twins.columns) > len(self.twins.protected)

    def identities(self, rows: Rows) -> Array:
        """Equal for rows that the model cannot tell apart."""
        return hash_rows(rows, self._read)

    def keys(self, rows: Rows) -> Array:
        """Equal for rows that are twins of each other."""
        return hash_rows(self.twins.canonical(rows) if self._linked else rows, self._unprotected)

    def families(self, rows: Rows) -> Array:
        """Equal for rows that have the very same twins. A window makes this finer than the key."""
        if not any(attribute.window for attribute in self.twins.attributes):
            return self.keys(rows)
        return hash_rows(self.twins.canonical(rows, keep_windows=True), self._read)

    def cells(self, rows: Rows) -> Array:
        return hash_cells(self.twins.canonical(rows) if self._linked else rows, self.free, self.schema.quarters())

    def sample(self, count: int, rng: np.random.Generator) -> Rows:
        """Uniform rows of the domain, whose links agree with their protected values."""
        return self.twins.randomised(self.schema.sample(count, rng), rng)

    def sample_allowed(self, count: int, rng: np.random.Generator, data: Rows | None) -> Rows:
        """Like `sample`, but with a fair chance of being allowed."""
        if self.plausible is not None and data is not None:
            # Hardly any uniform row is plausible, so these are real rows with a few values from others.
            rows, lenders = data[rng.integers(len(data), size=(2, count))]
            borrowed = rng.random((count, len(self.free))) * len(self.free) < 1.5
            rows[:, self.free] = np.where(borrowed, lenders[:, self.free], rows[:, self.free])
            return self.relink(rows)
        rows = self.sample(count, rng)
        return rows if self.constraint is None else self.relink(self.constraint.repair(rows, rng, self.free))

    def admit(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """Any rows, brought into the domain."""
        return self.twins.conform(self.schema.clip(rows, rng))

    def relink(self, rows: Rows) -> Rows:
        """After a move on a linked column, the value that fits the row's protected one."""
        return self.twins.conform(rows) if self._linked else rows

    def allows(self, rows: Rows) -> Array:
        allowed = np.ones(len(rows), dtype=bool) if self.constraint is None else self.constraint(rows).copy()
        if self.plausible is not None and allowed.any():
            allowed[allowed] = self.plausible.passes(rows[allowed])
        return allowed
