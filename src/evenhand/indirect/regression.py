"""One quantity of a column's distribution (a mean, a spread or a chance) as a function of its inputs and the group."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.linalg import solve_triangular
from scipy.sparse import csr_array
from scipy.special import chdtrc, expit

from evenhand.indirect.design import Design, Sparse
from evenhand.indirect.people import DRAWS, FOLDS, Sample, Trip
from evenhand.indirect.selection import Chosen, Equations, chosen_terms, plain_terms
from evenhand.numerics.arrays import Array

Kind = Literal["mean", "log spread", "log odds"]

EFFECT_LEVEL = 0.001  # the p-value from which two groups count as different in a column

_OWN_TERM_LEVEL = 1e-5  # lower, since such a term is the best of many
_MOST_STEPS = 8
_SETTLED = 0.01  # the weighted mean square of a step; the next is about the square of that
_LARGEST_STEP = 2.5
_LEAST_RIDGE = 1e-4


@dataclass
class Regression:
    coefficients: Array  # (versions, groups, slots)
    contrasts: Array  # (groups, groups): the mean difference between two groups, in standard errors, squared
    surprise: Array  # (groups,): see `Chosen`
    kept: Array  # (groups, groups): how much of the difference between two groups moves people; see `keep_effects`

    def at(self, rows: Sparse, version: Array, group: Array) -> Array:
        return rows.times(version * len(self.kept) + group, self.coefficients)

    def at_target(self, rows: Sparse, trip: Trip) -> Array:
        """The drawn versions keep every difference, so that the interval covers one too small to be sure of."""
        kept = np.where(trip.version < FOLDS, self.kept[trip.group, trip.target], 1)
        own = self.at(rows, trip.version, trip.group)
        return np.asarray(own + kept * (self.at(rows, trip.version, trip.target) - own))


def keep_effects(regressions: Sequence[Regression]) -> bool:
    """For all regressions of one column: lets only groups that clearly differ in it move. Returns whether any do."""
    if not regressions:
        return False
    contrasts = np.array([each.contrasts for each in regressions])
    surprise = np.array([np.minimum.outer(each.surprise, each.surprise) for each in regressions])
    count, groups, _ = contrasts.shape
    level = EFFECT_LEVEL / max(groups - 1, 1)
    differ = chdtrc(count, contrasts.sum(axis=0)) < level
    differ |= chdtrc(1, contrasts.max(axis=0)) < level / count
    differ |= surprise.min(axis=0) < _OWN_TERM_LEVEL / count
    for regression, contrast, least_p in zip(regressions, contrasts, surprise, strict=True):
        beyond_noise = 1 - 1 / np.maximum(contrast, 1)
        regression.kept = differ * np.where(least_p < 1, 1, beyond_noise)
    return bool(differ.any())


def fit(
    kind: Kind,
    response: Array,
    design: Design,
    rows: Sparse,
    sample: Sample,
    rng: np.random.Generator,
    precision: Array | float = 1.0,
) -> Regression:
    """By reweighted least squares. The terms are chosen on all rows, and each fold's coefficients on the others."""
    problem = _Problem(kind, response, design, rows, sample, sample.weight * precision)
    if kind != "mean":
        problem.settle(plain_terms(design, sample.group_count))
    chosen = chosen_terms(design, problem.equations())
    if kind != "mean":
        problem.settle(chosen)
    return problem.versions(chosen, rng)


class _Problem:
    """The least-squares problem that stands in for the regression near its current `_fitted` values."""

    def __init__(
        self, kind: Kind, response: Array, design: Design, rows: Sparse, sample: Sample, weight: Array
    ) -> None:
        self._kind = kind
        self._response = response
        self._design = design
        self._rows = rows
        self._sample = sample
        self._weight = weight
        self._cell = sample.cell
        self._sizes = np.bincount(sample.group, sample.weight, sample.group_count)
        self._by_fold: Array | None = None
        if kind == "log odds":
            self._fitted = np.where(response, 1.0, -1.0)
        elif kind == "log spread":
            self._fitted = np.full(len(response), np.log(response.mean()))
        else:
            self._fitted = np.zeros(len(response))
        self._update()

    def _update(self) -> None:
        groups = self._sample.group_count
        self._squares = None
        if self._kind == "log odds":
            chance = expit(self._fitted)
            self._curvature = self._weight * chance * (1 - chance)
            weighted = self._curvature * self._fitted + self._weight * (self._response - chance)
        else:
            working = self._response
            if self._kind == "log spread":
                working = self._fitted + self._response * np.exp(-self._fitted) - 1
            self._curvature = self._weight
            weighted = self._weight * working
            self._squares = float(weighted @ working)
        if self._by_fold is None or self._kind == "log odds":
            products = self._rows.products(self._cell, FOLDS * groups, self._curvature)
            self._by_fold = products.reshape(FOLDS, groups, *products.shape[1:])
            self._products = self._by_fold.sum(axis=0)
        self._totals_by_fold = self._rows.totals(self._cell, FOLDS * groups, weighted).reshape(FOLDS, groups, -1)

    def equations(self) -> Equations:
        shapes = self._design.shapes
        totals = self._totals_by_fold.sum(axis=0)
        return Equations(shapes.T @ self._products @ shapes, totals @ shapes, self._sizes, self._squares)

    def settle(self, chosen: Chosen) -> None:
        """Newton's steps with these terms."""
        terms = _Terms(self._design, chosen, self._sample.group_count)
        for _ in range(_MOST_STEPS):
            products, totals = terms.system(self._products, self._totals_by_fold.sum(axis=0))
            solution = np.linalg.solve(products + np.diag(chosen.priors), totals)
            step = self._rows.times(self._sample.group, terms.by_slot(solution)) - self._fitted
            self._fitted = self._fitted + step.clip(-_LARGEST_STEP, _LARGEST_STEP)
            self._update()
            if self._curvature @ step**2 <= _SETTLED * self._curvature.sum():
                return

    def versions(self, chosen: Chosen, rng: np.random.Generator) -> Regression:
        assert self._by_fold is not None
        terms = _Terms(self._design, chosen, self._sample.group_count)
        of_folds = [terms.system(*sums) for sums in zip(self._by_fold, self._totals_by_fold, strict=True)]
        products = np.sum([each for each, _ in of_folds], axis=0)
        totals = np.sum([each for _, each in of_folds], axis=0)
        dispersion = self._dispersion(products, totals, chosen)
        products += np.diag(chosen.priors * max(dispersion, _LEAST_RIDGE))
        without_folds = [np.linalg.solve(products - left_out, totals - its_totals) for left_out, its_totals in of_folds]
        solution = np.linalg.solve(products, totals)
        lower = np.linalg.cholesky(products / dispersion)
        drawn = solution + solve_triangular(lower.T, rng.standard_normal((len(solution), DRAWS))).T

        mean_row = self._products[:, -1].sum(axis=0) / max(self._products[:, -1, -1].sum(), np.finfo(float).tiny)
        means = terms.members * (mean_row @ terms.shapes)  # gives each group's prediction for the mean row
        errors = solve_triangular(lower, means.T, lower=True).T
        variances = np.square(errors[:, None] - errors).sum(axis=2)
        differences = np.subtract.outer(means @ solution, means @ solution)
        contrasts = differences**2 / np.where(variances > 0, variances, 1)
        coefficients = terms.by_slot(np.vstack([*without_folds, drawn]))
        return Regression(coefficients, contrasts, chosen.surprise, np.ones_like(contrasts))

    def _dispersion(self, products: Array, totals: Array, chosen: Chosen) -> float:
        if self._squares is None:
            return 1.0
        explained = totals @ np.linalg.solve(products + np.diag(chosen.priors * _LEAST_RIDGE), totals)
        return float(max((self._squares - explained) / max(self._sizes.sum() - len(totals), 1), _LEAST_RIDGE**2))


class _Terms:
    """Goes between the chosen coefficients and each group's slots."""

    def __init__(self, design: Design, chosen: Chosen, group_count: int) -> None:
        self.shapes = design.shapes[:, chosen.shapes]  # (slots, coefficients)
        self._from_slots = csr_array(self.shapes.T)  # most shapes touch only a few slots
        self.members = (chosen.owners == np.arange(group_count)[:, None]) | (chosen.owners == group_count)

    def system(self, products: Array, totals: Array) -> tuple[Array, Array]:
        """The normal equations, from each group's sums by slot."""
        matrix = np.zeros((self.shapes.shape[1],) * 2)
        for of_group, is_member in zip(products, self.members, strict=True):
            matrix += self._from_slots @ (self._from_slots @ of_group).T * np.outer(is_member, is_member)
        return matrix, (totals @ self.shapes * self.members).sum(axis=0)

    def by_slot(self, solutions: Array) -> Array:
        """From the shape (..., coefficients) to (..., groups, slots)."""
        return np.asarray((solutions[..., None, :] * self.members) @ self.shapes.T)
