"""A stretch of a number's values that has no heap: someone's rank in it, and the value at a rank.

On a suitable scale, a value is a mean plus a spread times a residual. The mean and the spread depend on the inputs and
the group. The residuals have any distribution, and a group has its own where that clearly differs.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc, ndtr

from evenhand.indirect.basis import Basis
from evenhand.indirect.design import Design, Sparse
from evenhand.indirect.people import FOLDS, Sample, Trip
from evenhand.indirect.regression import EFFECT_LEVEL, Regression, fit
from evenhand.indirect.scales import Scale, Values, entropy, normal_scores
from evenhand.indirect.screening import QuickFit, design_for, quick_rows
from evenhand.numerics.arrays import Array

FEWEST_ROWS = 50  # for a regression

_SCORES = np.linspace(-2.5, 2.5, 21)  # the normal scores at which residuals are tabulated
_SCORES_WITH_ENDS = np.array([-4.5, *_SCORES, 4.5])
_WORTH_ANOTHER_SCALE = 0.02  # in log-likelihood for each row
_WORTH_WEIGHTING = 0.1  # the standard deviation of the spread's logarithm
_SPREAD_RANGE = 3  # in its logarithm, to either side of the typical one
_OUTLYING = 4  # in spreads; a row with a larger residual gets less weight
_LARGEST_SIZE = 0.995  # the quantile at which residuals are capped when the spread is fitted
_LEAST_RESIDUAL = 1e-6
_SHAPE_BINS = np.array([0.03, 0.1, 0.25, 0.4, 0.6, 0.75, 0.9, 0.97])


class FlatStretch:
    """A heap, or so few rows that all people share one distribution."""

    regressions: Sequence[Regression] = ()
    has_own_shapes = False

    def __init__(self, values: Array) -> None:
        self._values = Values(values)

    def ranks(self, values: Array, trip: Trip) -> Array:
        return self._values.ranks(values, trip.luck[:, 0])

    def at_ranks(self, ranks: Array, trip: Trip) -> Array:
        return self._values.at_ranks(ranks)


class Stretch:
    def __init__(
        self, values: Array, bases: Sequence[Basis], inputs: Sequence[int], sample: Sample, rng: np.random.Generator
    ) -> None:
        self._values = Values(values)
        luck = rng.random(len(values))
        design = design_for(self._values.onto("ranks", values, luck)[None], bases, inputs, sample)
        self._scale = _best_scale(self._values, values, luck, design, sample)
        scaled = self._values.onto(self._scale, values, luck)
        self._centre = scaled.mean()
        self._unit = scaled.std()
        response = (scaled - self._centre) / self._unit
        if self._scale != "ranks":
            design = design_for(response[None], bases, inputs, sample)
        self._design = design
        rows = design.expand(sample.places)
        residuals, spreads = self._fit(response, rows, sample, rng, 1.0)
        sizes = np.abs(residuals) / spreads
        if np.log(spreads).std() > _WORTH_WEIGHTING or sizes.max() > 2 * _OUTLYING:
            # One wild value in a group must not pass for a difference between the groups.
            expected_sizes = spreads * np.maximum(sizes / _OUTLYING, 1)
            residuals, spreads = self._fit(response, rows, sample, rng, (np.median(spreads) / expected_sizes) ** 2)
        self.regressions: Sequence[Regression] = (self._mean, self._log_spread)
        self._quantiles, self.has_own_shapes = _residual_quantiles(residuals / spreads, sample)

    def _fit(
        self, response: Array, rows: Sparse, sample: Sample, rng: np.random.Generator, precision: Array | float
    ) -> tuple[Array, Array]:
        """Returns each row's residual and spread, by the versions that left it out."""
        self._mean = fit("mean", response, self._design, rows, sample, rng, precision)
        residuals = response - self._mean.at(rows, sample.fold, sample.group)
        sizes = np.maximum(np.abs(residuals), _LEAST_RESIDUAL)
        sizes = np.minimum(sizes, np.quantile(sizes, _LARGEST_SIZE))
        self._typical_spread = sizes.mean()
        self._log_spread = fit("log spread", sizes / self._typical_spread, self._design, rows, sample, rng)
        return residuals, self._spread(self._log_spread.at(rows, sample.fold, sample.group))

    def _spread(self, log_spread: Array) -> Array:
        return np.asarray(self._typical_spread * np.exp(log_spread.clip(-_SPREAD_RANGE, _SPREAD_RANGE)))

    def ranks(self, values: Array, trip: Trip) -> Array:
        """Among people of their own group with their own inputs."""
        rows = self._design.expand(trip.before)
        response = (self._values.onto(self._scale, values, trip.luck[:, 0]) - self._centre) / self._unit
        residuals = response - self._mean.at(rows, trip.version, trip.group)
        residuals /= self._spread(self._log_spread.at(rows, trip.version, trip.group))
        scores = np.empty(len(values))
        for people, quantiles in self._tables(trip.version, trip.group):
            scores[people] = np.interp(residuals[people], quantiles, _SCORES_WITH_ENDS)
        return np.asarray(ndtr(scores))

    def at_ranks(self, ranks: Array, trip: Trip) -> Array:
        """Among people of the target group with the moved inputs."""
        rows = self._design.expand(trip.after)
        scores = normal_scores(ranks)
        residuals = np.empty(len(ranks))
        for people, quantiles in self._tables(trip.version, trip.target):
            residuals[people] = np.interp(scores[people], _SCORES_WITH_ENDS, quantiles)
        spreads = self._spread(self._log_spread.at_target(rows, trip))
        response = self._mean.at_target(rows, trip) + spreads * residuals
        return self._values.back_from(self._scale, self._centre + self._unit * response)

    def _tables(self, version: Array, group: Array) -> list[tuple[Array, Array]]:
        """Each table of residuals, with the people whom it serves."""
        table = version % FOLDS * self._quantiles.shape[1] + group
        quantiles = self._quantiles.reshape(-1, len(_SCORES_WITH_ENDS))
        return [(np.flatnonzero(table == number), each) for number, each in enumerate(quantiles)]


def _best_scale(known: Values, values: Array, luck: Array, design: Design, sample: Sample) -> Scale:
    """The scale on which a mean and a spread say most about the value."""
    quick = quick_rows(len(values))
    sample = sample.take(quick)
    quick_fit = QuickFit(design, sample)
    scaled = np.array([known.onto(scale, values[quick], luck[quick]) for scale in known.scales])
    residuals = quick_fit.residuals(scaled)
    log_sizes = np.log(np.abs(residuals) + 0.1 * np.abs(residuals).mean(axis=1, keepdims=True) + np.finfo(float).tiny)
    log_spreads = log_sizes - quick_fit.residuals(log_sizes)
    gains = [
        entropy(on_scale) - entropy(residual * np.exp(-log_spread)) - log_spread.mean()
        for on_scale, residual, log_spread in zip(scaled, residuals, log_spreads, strict=True)
    ]
    return known.scales[int(np.argmax(gains - _WORTH_ANOTHER_SCALE * np.arange(len(gains))))]


def _residual_quantiles(residuals: Array, sample: Sample) -> tuple[Array, bool]:
    """Shape (folds, groups, scores), each from the other folds. And whether any group has its own."""
    order = np.argsort(residuals)
    residuals = residuals[order]
    group = sample.group[order]
    fold = sample.fold[order]
    weight = np.maximum(sample.weight[order], np.finfo(float).eps)
    has_own = _differ_in_shape(group, weight, sample.group_count)
    quantiles = np.empty((FOLDS, sample.group_count, len(_SCORES_WITH_ENDS)))
    sharing = [[number] for number in np.flatnonzero(has_own)] + [np.flatnonzero(~has_own).tolist()]
    for groups in filter(None, sharing):
        is_member = np.isin(group, groups)
        if np.count_nonzero(is_member) < FEWEST_ROWS:
            is_member[:] = True
        lowest, highest = residuals[is_member][[0, -1]]
        for left_out in range(FOLDS):
            used = is_member & (fold != left_out)
            ranks = (np.cumsum(weight[used]) - weight[used] / 2) / weight[used].sum()
            quantiles[left_out, groups] = [lowest, *np.interp(ndtr(_SCORES), ranks, residuals[used]), highest]
    # A table must rise throughout, so that it can be read in both directions.
    return quantiles + _LEAST_RESIDUAL * _SCORES_WITH_ENDS, bool(has_own.any())


def _differ_in_shape(group: Array, weight: Array, group_count: int) -> Array:
    """For rows in the order of their residuals: which groups are spread over that order unlike the rest."""
    bins = np.searchsorted(_SHAPE_BINS, np.cumsum(weight) / weight.sum())
    bin_count = len(_SHAPE_BINS) + 1
    counts = np.bincount(group * bin_count + bins, weight, group_count * bin_count).reshape(group_count, bin_count)
    shares = counts.sum(axis=1, keepdims=True) / counts.sum()
    expected = shares * counts.sum(axis=0)
    statistics = np.sum((counts - expected) ** 2 / np.maximum(expected * (1 - shares), 1), axis=1)
    has_rows = counts.sum(axis=1) >= FEWEST_ROWS
    return np.asarray(has_rows & (chdtrc(len(_SHAPE_BINS), statistics) < EFFECT_LEVEL / group_count))
