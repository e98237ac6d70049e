"""Chooses a regression's terms. Those that all groups share come first, so a group gets only what they cannot explain.

A coefficient is a shape of the design together with an *owner*: one group, or all of them.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from evenhand.indirect.design import Design
from evenhand.numerics.arrays import Array

WEAK_PRIOR = 1 / 3**2  # as a precision. Responses are log-odds, logarithms, or have a standard deviation of 1.

_SHARED_LEVEL = 0.01  # the p-value below which a term is taken
_GROUP_LEVEL = 0.001
_FEWEST_ROWS_FOR_OWN_TERMS = 100
_MOST_GROUPS_WITH_OWN_TERMS = 6
_WORTH_ANOTHER_PASS = 0.8  # the unexplained variance has fallen to this share, so weaker terms can show now
_LEAST_DISPERSION = 1e-8


class Equations(NamedTuple):
    """A weighted least-squares problem, as sums over each group's rows."""

    products: Array  # (groups, shapes, shapes)
    totals: Array  # (groups, shapes): of each shape times the response
    rows: Array  # (groups,): their effective number
    squares: float | None  # of the response; None where its variance is known to be 1


@dataclass(frozen=True)
class Chosen:
    """The first three have one entry for each coefficient. The owner that stands for all groups is their count."""

    owners: Array
    shapes: Array
    priors: Array  # precisions
    surprise: Array  # (groups,): the least p-value among a group's own terms besides its constant, or 1


class _Test(NamedTuple):
    p_value: float
    excess: float  # of the statistic over its degrees of freedom
    information: float


def plain_terms(design: Design, group_count: int) -> Chosen:
    """Every input's plainest term, and a constant for each group."""
    shared = np.unique(np.concatenate([design.forced, *(term.shapes for term in design.terms if not term.step)]))
    owners = np.append(np.full(len(shared), group_count), np.arange(group_count))
    shapes = np.append(shared, np.full(group_count, design.constant))
    return Chosen(owners, shapes, np.full(len(shapes), WEAK_PRIOR), np.ones(group_count))


def chosen_terms(design: Design, equations: Equations) -> Chosen:
    group_count = len(equations.rows)
    largest_first = np.argsort(-equations.rows, kind="stable")[:_MOST_GROUPS_WITH_OWN_TERMS]
    # Of two groups, the larger one is described by the shared terms.
    with_own_terms = largest_first if group_count > 2 else largest_first[1:]
    with_own_terms = with_own_terms[equations.rows[with_own_terms] >= _FEWEST_ROWS_FOR_OWN_TERMS]
    growth = _Growth(design, equations, with_own_terms)
    steps = sorted({term.step for term in design.terms})
    while True:
        dispersion = growth.dispersion
        for blocks in ([0], range(1, 1 + len(with_own_terms))):
            for step in steps:
                terms = [term.shapes for term in design.terms if term.step == step]
                growth.try_all([block * growth.block_size + shapes for block in blocks for shapes in terms])
        if growth.dispersion > _WORTH_ANOTHER_PASS * dispersion:
            return growth.chosen()


class _Growth:
    """Forward selection by score tests, on a Cholesky factor that grows with each term.

    The candidates are numbered in blocks: all shapes for all groups together, then all shapes for each group that may
    have terms of its own, and last each group's constant.
    """

    def __init__(self, design: Design, equations: Equations, with_own_terms: Array) -> None:
        products, totals, rows, self._unexplained = equations
        self._everyone = len(rows)
        self._rows = rows.sum()
        self.block_size = totals.shape[1]
        groups = np.arange(self._everyone)
        blocks = np.append(self._everyone, with_own_terms)
        self._owners = np.append(np.repeat(blocks, self.block_size), groups)
        self._shapes = np.append(
            np.tile(np.arange(self.block_size), len(blocks)), np.full(len(groups), design.constant)
        )
        self._products = np.concatenate([products, products.sum(axis=0, keepdims=True)])
        self._scores = np.vstack([totals, totals.sum(axis=0)])[self._owners, self._shapes]
        self._factor = np.empty((0, len(self._owners)))
        self._priors = np.zeros(len(self._owners))  # 0 for a candidate that is not taken
        self._surprise = np.ones(len(groups))
        self._take(design.forced, WEAK_PRIOR)
        for constant in len(blocks) * self.block_size + groups:
            self._take(np.array([constant]), WEAK_PRIOR)

    @property
    def dispersion(self) -> float:
        if self._unexplained is None:
            return 1.0
        return max(float(self._unexplained / max(self._rows - len(self._factor), 1)), _LEAST_DISPERSION)

    def try_all(self, terms: list[Array]) -> None:
        """The strongest goes first, since it may explain what the others only echo."""
        tested = [(self._test(term), term) for term in map(self._untaken, terms) if len(term)]
        passing = [(test, term) for test, term in tested if test.p_value < self._level(term)]
        for _, term in sorted(passing, key=lambda each: -each[0].excess):
            test = self._test(term)
            if test.p_value >= self._level(term):
                continue
            owner = self._owners[term[0]]
            if owner == self._everyone:
                self._take(term, WEAK_PRIOR)
                continue
            self._surprise[owner] = min(self._surprise[owner], test.p_value)
            self._take(self._untaken(self._shapes[term]), WEAK_PRIOR)
            # A group's own term is shrunk by as much as its size, beside its noise, calls for.
            self._take(term, max(WEAK_PRIOR, test.information / test.excess / 2))

    def _untaken(self, term: Array) -> Array:
        untaken: Array = term[self._priors[term] == 0]
        return untaken

    def _level(self, term: Array) -> float:
        return _SHARED_LEVEL if self._owners[term[0]] == self._everyone else _GROUP_LEVEL

    def _test(self, term: Array) -> _Test:
        dispersion = self.dispersion
        explained = self._factor[:, term]
        shapes = self._shapes[term]
        information = (
            self._products[self._owners[term[0]]][shapes[:, None], shapes] - explained.T @ explained
        ) / dispersion
        inverse = np.linalg.inv(information + WEAK_PRIOR * np.eye(len(term)))
        scores = self._scores[term] / dispersion
        statistic = max(float(scores @ inverse @ scores), 0)
        freedom = max(len(term) - WEAK_PRIOR * inverse.trace(), 1)
        return _Test(chdtrc(freedom, statistic), statistic - freedom, information.trace())

    def _take(self, term: Array, prior: float) -> None:
        if not len(term):
            return
        owner = self._owners[term[0]]
        shapes = self._shapes[term, None]
        if owner == self._everyone:
            products = self._products[self._owners, shapes, self._shapes]
        else:
            products = self._products[owner][shapes, self._shapes] * np.isin(self._owners, [owner, self._everyone])
        remaining = products - self._factor[:, term].T @ self._factor
        lower = np.linalg.cholesky(remaining[:, term] + prior * max(self.dispersion, 1e-4) * np.eye(len(term)))
        inverse = np.linalg.inv(lower)
        factor = inverse @ remaining
        gain = inverse @ self._scores[term]
        self._scores = self._scores - gain @ factor
        self._factor = np.vstack([self._factor, factor])
        self._priors[term] = prior
        if self._unexplained is not None:
            self._unexplained -= float(gain @ gain)

    def chosen(self) -> Chosen:
        taken = np.flatnonzero(self._priors)
        return Chosen(self._owners[taken], self._shapes[taken], self._priors[taken], self._surprise)
