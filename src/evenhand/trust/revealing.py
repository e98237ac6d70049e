"""Finds inputs that all but give a protected column away, each by itself: a year of birth, a noisy copy, a name."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from evenhand.domain.attribute import Attribute
from evenhand.domain.column import Column
from evenhand.domain.discovery.maps import may_be_clustered
from evenhand.domain.inference import MAX_CODES
from evenhand.measure.figures.quality import auc
from evenhand.numerics.arrays import Array
from evenhand.numerics.randomness import stream
from evenhand.study.plan import Plan

REVEALING = 0.93
"""From this AUC for a group, or this correlation with a protected number, a column counts as giving it away."""

_MAX_ROWS = 3000
_FEWEST_ROWS = 20
_FEWEST_MEMBERS = 10  # a smaller group can be picked out by luck
_MOST_GROUPS = 12
_FEWEST_FILLED = 0.05
_MOSTLY_FILLED = 0.97
_SURE_END = 0.15  # a column may give away only some people, as a name does that has a title in it
_SURE = 0.985
_SMALLEST_DATE_OR_ID = 100_000  # as an integer, such as 31121980
_FOLDS = 4
_BIN_COUNTS = (8, 40)
_PRIOR_ROWS = 0.5  # a bin's mean is pulled towards the overall one, as by this many more rows
_FEW_TEXTS = 50  # with more distinct texts than these, their parts may tell more than the whole
_LONGEST_TEXT = 300
_CUTS = np.linspace(0.1, 0.9, 17)  # shares of the youngest, whom a column may tell from the rest
_ALL_BUT_CERTAIN = 0.98
_WORTH_AN_AUC = 0.15  # a correlation; below it, the slower AUC would be far too low as well


@dataclass(frozen=True)
class _Secrets:
    """What a column might give away about one attribute: membership of a group, or the rank of a number."""

    table: Array  # rows by secrets
    needed: list[float]  # for each secret, the score from which it counts as given away

    @cached_property
    def means(self) -> Array:
        return np.asarray(self.table.mean(axis=0))

    @cached_property
    def lengths(self) -> Array:
        return np.asarray(np.linalg.norm(self.table - self.means, axis=0))


@dataclass(frozen=True)
class _Prediction:
    """The secrets as one column predicts them. Rows in the same cell share their guesses, which keeps this small."""

    guesses: Array  # cells by secrets
    cell_of_row: Array
    sizes: Array  # each cell's rows
    totals: Array  # cells by secrets: the sums of the true values


def revealing_columns(plan: Plan, attribute: Attribute, candidates: list[int]) -> list[int]:
    """Those of the schema's `candidates` that predict the attribute for rows that the prediction did not learn on."""
    usable = np.flatnonzero(attribute.column.is_filled(plan.rows[:, attribute.position]))
    chosen = stream(0, "revealing").permutation(usable)[:_MAX_ROWS]
    rows = np.asfortranarray(plan.rows[chosen])  # it is read a column at a time
    own_codes = rows[:, attribute.position]
    secrets = _secrets(attribute.column, own_codes)
    found = []
    for position in candidates:
        column = plan.schema.columns[position]
        codes = rows[:, position]
        is_filled = column.is_filled(codes)
        # Blanks tell nothing, but must not hide that the other cells tell all.
        has_many_blanks = _FEWEST_FILLED <= is_filled.mean() < _MOSTLY_FILLED
        if _reveals(column, codes, secrets) or (
            has_many_blanks and _reveals(column, codes[is_filled], _secrets(attribute.column, own_codes[is_filled]))
        ):
            found.append(position)
    return found


def _reveals(column: Column, codes: Array, secrets: _Secrets | None) -> bool:
    if secrets is None:
        return False
    return any(_gives_away(predicted, secrets) for predicted in _predictions(column, codes, secrets))


def _secrets(column: Column, codes: Array) -> _Secrets | None:
    if len(codes) < _FEWEST_ROWS:
        return None
    values, counts = np.unique(codes, return_counts=True)
    if column.numeric and len(values) > MAX_CODES:
        # Any close correlate picks out the ends of a range fairly well, so more is asked of those. A pension that is
        # paid from one age on does reach it.
        cuts = np.quantile(codes, _CUTS, method="lower")
        sides = [codes > cut for cut in np.unique(cuts)]
        sides = [side for side in sides if _FEWEST_MEMBERS <= side.sum() <= len(codes) - _FEWEST_MEMBERS]
        ranks = pd.Series(codes).rank(pct=True).to_numpy()
        return _Secrets(np.array([ranks, *sides]).T, [REVEALING] + [_ALL_BUT_CERTAIN] * len(sides))
    largest = np.argsort(-counts, kind="stable")[: 1 if len(values) == 2 else _MOST_GROUPS]
    large_enough = [group for group in largest if _FEWEST_MEMBERS <= counts[group] <= len(codes) - _FEWEST_MEMBERS]
    if not large_enough:
        return None
    memberships = [codes == values[group] for group in large_enough]
    return _Secrets(np.array(memberships, dtype=float).T, [REVEALING] * len(memberships))


def _gives_away(prediction: _Prediction, secrets: _Secrets) -> bool:
    sizes = prediction.sizes
    guesses = prediction.guesses - sizes @ prediction.guesses / sizes.sum()
    truths = prediction.totals - sizes[:, None] * secrets.means
    lengths = np.sqrt(sizes @ guesses**2) * secrets.lengths
    correlations = (guesses * truths).sum(axis=0) / np.where(lengths > 0, lengths, 1)
    for secret in np.flatnonzero(correlations > _WORTH_AN_AUC):
        truth = secrets.table[:, secret]
        predicted = prediction.guesses[prediction.cell_of_row, secret]
        is_membership = np.isin(truth, (0, 1)).all()
        score = auc(predicted, truth == 1) if is_membership else correlations[secret]
        if score is not None and score >= secrets.needed[secret]:
            return True
        if is_membership and secrets.needed[secret] == REVEALING and _is_sure_at_both_ends(predicted, truth):
            return True
    return False


def _is_sure_at_both_ends(guesses: Array, is_member: Array) -> bool:
    count = int(_SURE_END * len(guesses))
    ordered = is_member[np.argsort(guesses, kind="stable")]
    return count >= _FEWEST_ROWS and ordered[-count:].mean() >= _SURE and ordered[:count].mean() <= 1 - _SURE


def _predictions(column: Column, codes: Array, secrets: _Secrets) -> Iterator[_Prediction]:
    """The secrets as predicted from one column, by each method that suits its cells."""
    cells = pd.Series(codes, copy=False) if column.numeric and column.dates is None else column.decode(codes)
    folds = np.arange(len(codes)) % _FOLDS  # the rows are in random order already
    if may_be_clustered(column, codes):
        # Rows with one value stay in one fold, so that only a trend across the values counts.
        folds = np.unique(codes, return_inverse=True)[1] % _FOLDS
    if column.numeric or cells.dtype.kind in "mMiuf":
        ranks = cells.rank(pct=True).to_numpy(dtype=float, na_value=np.nan)
        for count in _BIN_COUNTS:
            yield _by_bin(
                np.nan_to_num(np.ceil(ranks * count)).astype(np.intp), folds, secrets
            )  # missing cells get bin 0
    value_of_row, values = pd.factorize(codes, use_na_sentinel=False)
    if len(values) < len(codes) / 2:
        yield _by_bin(value_of_row, folds, secrets)
    has_telling_digits = column.kind == "integer" and column.low >= _SMALLEST_DATE_OR_ID
    if column.kind == "carried" or has_telling_digits or (not column.numeric and len(column.values) > _FEW_TEXTS):
        guesses = _by_pieces_of_text(column.decode(codes), folds, secrets.table)
        yield _Prediction(guesses, np.arange(len(codes)), np.ones(len(codes)), secrets.table)


def _by_bin(bins: Array, folds: Array, secrets: _Secrets) -> _Prediction:
    """Predicts each secret by its mean among the other folds' rows in the same bin. A cell is one fold of one bin."""
    cell_of_row = bins * _FOLDS + folds
    count = (bins.max() + 1) * _FOLDS
    sizes = np.bincount(cell_of_row, minlength=count).astype(float)
    totals = np.column_stack([np.bincount(cell_of_row, secret, count) for secret in secrets.table.T])
    guesses = (_in_other_folds(totals) + _PRIOR_ROWS * secrets.means) / (_in_other_folds(sizes[:, None]) + _PRIOR_ROWS)
    return _Prediction(guesses, cell_of_row, sizes, totals)


def _in_other_folds(by_cell: Array) -> Array:
    """For each cell of a table of cells by anything, the sum over the other cells of its bin."""
    by_fold = by_cell.reshape(-1, _FOLDS, by_cell.shape[1])
    others: Array = (by_fold.sum(axis=1, keepdims=True) - by_fold).reshape(by_cell.shape)
    return others


def _by_pieces_of_text(cells: pd.Series[Any], folds: Array, secrets: Array) -> Array:
    """A linear model over short runs of characters, which finds a title in a name as well as the year in a date."""
    from sklearn.feature_extraction.text import HashingVectorizer
    from sklearn.linear_model import Ridge

    texts = [f" {str(cell)[:_LONGEST_TEXT]} " for cell in cells]
    pieces = HashingVectorizer(analyzer="char", ngram_range=(2, 4), n_features=2**15).transform(texts)
    predicted = np.empty(secrets.shape)
    for held_out in (folds % 2 == 0, folds % 2 == 1):  # halves, since each fit is slow
        fitted = Ridge(alpha=0.3, tol=0.01).fit(pieces[~held_out], secrets[~held_out])
        predicted[held_out] = fitted.predict(pieces[held_out]).reshape(-1, secrets.shape[1])
    return predicted
