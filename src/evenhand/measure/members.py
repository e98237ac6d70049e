"""Who belongs to which group: for certain, or with a probability."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from evenhand.domain.attribute import Attribute
from evenhand.measure.groups import MISSING, Grouping, combinations, grouping
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.ratios import Counted, Fitted
from evenhand.numerics.weights import weighted_share
from evenhand.study.plan import Plan

Chances = Mapping[str, Array]
"""For each group of one attribute, each row's probability of belonging to it, or NaN."""

_SINGULAR = 1e-12  # of the largest eigenvalue
_NEARLY_ONE = 1 - 1e-6
_MOST_LEVERAGE = 0.99


@dataclass(frozen=True)
class Members:
    """The groups of one attribute, or of several together.

    The attributes that are known put a row into one *class*. Those that are estimated spread it over *kinds*. Each
    class has one group for each kind, and they lie side by side.
    """

    parts: list[tuple[str, ...]]  # for each group, its name under each attribute
    class_of_row: Array
    chances: Array | None  # (rows, kinds); None where every attribute is known, and a class is a group

    @classmethod
    def of(cls, attributes: Sequence[Grouping | Chances]) -> Members:
        known = [one for one in attributes if isinstance(one, Grouping)]
        estimated = [_with_missing(one) for one in attributes if not isinstance(one, Grouping)]
        if not estimated:
            class_of_row, classes = combinations(known)
            return cls(classes, class_of_row, None)
        kinds = list(product(*estimated))
        # Two estimated attributes are taken to be independent within a row.
        columns = [np.prod([one[name] for one, name in zip(estimated, kind, strict=True)], axis=0) for kind in kinds]
        if not known:
            return cls(kinds, np.zeros(len(columns[0]), dtype=np.intp), np.column_stack(columns))
        class_of_row, classes = combinations(known)
        parts = []
        for known_names, estimated_names in product(classes, kinds):
            names = {True: iter(known_names), False: iter(estimated_names)}
            parts.append(tuple(next(names[isinstance(one, Grouping)]) for one in attributes))
        return cls(parts, class_of_row, np.column_stack(columns))

    @cached_property
    def names(self) -> list[str]:
        return [", ".join(part) for part in self.parts]

    @cached_property
    def is_a_group(self) -> Array:
        """False where the rows lack a value for some attribute."""
        return np.array([MISSING not in part for part in self.parts])

    @cached_property
    def sizes(self) -> Array:
        """Each group's rows. Where they are estimated, the number to be expected."""
        if self.chances is None:
            return np.bincount(self.class_of_row, minlength=len(self.parts))
        return self._sums(np.ones(len(self.class_of_row)))

    def means(self, values: Array, among: Array | None, weights: Array | None) -> Array:
        """Each group's mean over the rows in the mask `among`, or over all. NaN for a group with none."""
        if self.chances is None and weights is None and values.dtype == bool:
            sums = self._counts(values if among is None else values & among)
            totals = self.sizes if among is None else self._counts(among)
        else:
            amounts = np.ones(len(values)) if weights is None else weights
            amounts = amounts if among is None else amounts * among
            sums = self._sums(amounts * values)
            totals = self._sums(amounts)
        with np.errstate(invalid="ignore"):
            return np.asarray(sums / totals)

    def shares(self, marked: Array, weights: Array | None) -> Counted:
        """Each group's share of marked rows. A row counts by its weight, times its chance of being in the group."""
        if self.chances is None and weights is None:
            return Counted(self.means(marked, None, None), self.sizes)
        amounts = np.ones(len(marked)) if weights is None else weights
        hits = amounts * marked
        misses = amounts * ~marked
        squares = [self._sums(side, squared=True) for side in (hits, misses)]
        return Counted(*weighted_share(self._sums(hits), self._sums(misses), *squares))

    def fitted_shares(self, marked: Array, weights: Array | None) -> Fitted | None:
        """The same shares by a linear regression on the chances, within each class. None if the groups are known."""
        if self.chances is None:
            return None
        amounts = np.ones(len(marked)) if weights is None else weights
        in_order = np.argsort(self.class_of_row, kind="stable")
        rows_by_class = np.split(in_order, np.cumsum(np.bincount(self.class_of_row))[:-1])
        fits = [_regression(self.chances[rows], marked[rows], amounts[rows]) for rows in rows_by_class]
        shares, errors, correlations = map(np.array, zip(*fits, strict=True))
        return Fitted(np.clip(shares.ravel(), 0, 1), errors.ravel(), correlations)

    def _counts(self, marked: Array) -> Array:
        return np.bincount(self.class_of_row.compress(marked), minlength=len(self.parts))

    def _sums(self, amounts: Array, *, squared: bool = False) -> Array:
        """Each group's sum of the rows' amounts times their chances, or of the squares of those."""
        by_kind = [amounts] if self.chances is None else [amounts * chance for chance in self.chances.T]
        class_count = len(self.parts) // len(by_kind)
        sums = [np.bincount(self.class_of_row, one**2 if squared else one, class_count) for one in by_kind]
        return np.column_stack(sums).ravel()


def known_groups(plan: Plan, attribute: Attribute, rows: Rows) -> Grouping | Chances:
    """All that is known of some real rows' groups: their probabilities if the options name any, or else the column."""
    return plan.memberships_of(attribute.name, rows) or grouping(attribute.column, rows[:, attribute.position])


def members_of_entries(attributes: Sequence[Grouping | Chances]) -> list[Members]:
    """For each attribute alone, and then for all together."""
    alone = [Members.of([one]) for one in attributes]
    return [*alone, Members.of(attributes)] if len(alone) > 1 else alone


def _with_missing(chances: Chances) -> dict[str, Array]:
    """The rows without an estimate get a group of their own."""
    filled = {name: np.nan_to_num(chance) for name, chance in chances.items()}
    is_missing = np.isnan(next(iter(chances.values())))
    return {**filled, MISSING: is_missing.astype(float)} if is_missing.any() else filled


def _regression(chances: Array, marked: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Weighted least squares: the coefficients, their standard errors (HC3) and their correlations."""
    weighted = chances * weights[:, None]
    moments = weighted.T @ chances
    inverse = np.linalg.pinv(moments, _SINGULAR, hermitian=True)
    influences = weighted @ inverse  # rows by kinds: how far each row's outcome moves each coefficient
    coefficients = marked @ influences
    leverages = np.minimum((influences * chances).sum(axis=1), _MOST_LEVERAGE)
    shifts = influences * ((marked - chances @ coefficients) / (1 - leverages))[:, None]
    covariances = shifts.T @ shifts
    errors = np.sqrt(np.diag(covariances))
    # A coefficient is arbitrary if its chance is a mix of the others', as when all rows have the same chances.
    is_determined = np.diag(inverse @ moments) > _NEARLY_ONE
    scale = np.where(is_determined & (errors > 0), errors, np.inf)
    return coefficients, np.where(is_determined, errors, np.inf), covariances / np.outer(scale, scale)
