"""The changes that frontier's breeder can make to a row, and its record of which ones work.

A *move* is a free column and a kind of change. Its number is the column's place in `Space.free` times the number of
kinds, plus the kind.
"""

from __future__ import annotations

import numpy as np

from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.jit import compiled
from evenhand.strategies.frontier.parents import MAX_FAMILIES

_STEP = 0  # one step up or down
_REDRAW = 1  # a uniform value from the column's domain
_BORROW = 2  # the value that another row has
_KINDS = 3

# A family drifts as it breeds, so each round keeps only this share of the earlier counts.
_MEMORY = 0.9

# Every rate starts from imagined trials, so that a few real ones cannot swing it to 0 or 1.
_IMAGINED_TRIALS = 2  # of a move, in all families together
_IMAGINED_FLIPS = 1.5  # among those: hopeful, so that an untried move gets tried
_IMAGINED_FAMILY_TRIALS = 3.0  # of a move in one family, at its rate in all families
_IMAGINED_PROPOSALS = 1
_IMAGINED_NEW_CELLS = 0.5
_TRIALS_PER_GUESS = 2  # what a guess from the gradient counts for

# A move is drawn by the fourth power of its chance of keeping the flip, which favours the safest strongly.
_LEAST_WEIGHT = 0.002  # lets a move that has failed so far be tried again
_NEW_CELL_PULL = 10  # times `novelty`: the extra weight of a move that always reaches a new cell


def moved_columns(space: Space, moves: Array) -> Array:
    """The position of the column that each move changes."""
    return np.repeat(space.free, _KINDS).take(moves)


def moved_values(
    space: Space, values: Array, moves: Array, donors: Rows, rng: np.random.Generator, *, borrow_categories: bool
) -> Array:
    """What each of `values` becomes by its own entry of `moves`. All three are (children,).

    Borrowed values come from `donors`. With `borrow_categories`, every move on a category borrows.
    """
    schema = space.schema
    columns = moved_columns(space, moves)
    kinds = np.tile(np.arange(_KINDS, dtype=np.int8), len(space.free)).take(moves)  # much faster than a remainder
    values = values.copy()

    stepping = np.flatnonzero(kinds == _STEP)
    directions = rng.integers(2, size=len(stepping)) * 2 - 1
    values[stepping] = schema.moved(values[stepping], columns[stepping], directions, rng)

    redrawing = np.flatnonzero(kinds == _REDRAW)
    values[redrawing] = schema.draw(columns[redrawing], rng)

    borrows = kinds == _BORROW
    if borrow_categories:
        borrows |= schema.is_category[columns]
    borrowing = np.flatnonzero(borrows)
    donor_numbers = rng.integers(len(donors), size=len(borrowing))
    values[borrowing] = values_at(donors, donor_numbers, columns[borrowing])
    return values


def values_at(rows: Rows, numbers: Array, columns: Array) -> Array:
    """`rows[numbers, columns]`, which is faster to take from the flattened array."""
    values: Array = rows.take(numbers * rows.shape[1] + columns)
    return values


class MoveRecord:
    """How often each move has kept the flip, in each family, and how often it has reached a new cell."""

    def __init__(self, space: Space) -> None:
        self._move_count = len(space.free) * _KINDS
        self._trials = np.zeros((MAX_FAMILIES, self._move_count))
        self._flips = np.zeros((MAX_FAMILIES, self._move_count))
        self._proposals = np.zeros(self._move_count)
        self._new_cells = np.zeros(self._move_count)

    def forget(self, families: Array) -> None:
        """Clears the record of these families, whose numbers now belong to new ones."""
        self._trials[families] = 0
        self._flips[families] = 0

    def guess_steps(self, families: Array, gaps: Array, step_sizes: Array) -> None:
        """Starts new families with a guess: a step is safe if it moves the score less than the twins differ.

        `gaps` (families, 1) is the difference between the twins' scores. `step_sizes` (families, free columns) is
        how far a step on each column moves the score.
        """
        steps = slice(_STEP, None, _KINDS)
        self._trials[families, steps] = _TRIALS_PER_GUESS
        self._flips[families, steps] = _TRIALS_PER_GUESS * gaps / (gaps + step_sizes)

    def flip_chances(self, family_count: int) -> Array:
        """(families, moves): the chance that each move keeps the flip."""
        trials = self._trials[:family_count]
        flips = self._flips[:family_count]
        in_all_families = (flips.sum(axis=0) + _IMAGINED_FLIPS) / (trials.sum(axis=0) + _IMAGINED_TRIALS)
        chances: Array = (flips + _IMAGINED_FAMILY_TRIALS * in_all_families) / (trials + _IMAGINED_FAMILY_TRIALS)
        return chances

    def choose(self, families: Array, flip_chances: Array, novelty: float, rng: np.random.Generator) -> Array:
        """(children,): a move for a child of each of these families. Safe moves that reach new cells are likeliest."""
        new_cell_chances = (self._new_cells + _IMAGINED_NEW_CELLS) / (self._proposals + _IMAGINED_PROPOSALS)
        safety = np.square(np.square(flip_chances)) + _LEAST_WEIGHT
        reach = 1 + _NEW_CELL_PULL * novelty * new_cell_chances
        running_totals = np.cumsum(safety * reach, axis=1)
        lots = rng.random(len(families)) * running_totals[families, -1]
        moves = np.empty(len(families), dtype=np.int64)
        _find_moves(running_totals, families, lots, moves)
        return moves

    def learn_cells(self, proposed: Array, into_new_cells: Array) -> None:
        """Takes in the moves of all of a round's candidates, and the moves of those that lay in a new cell."""
        self._proposals = _MEMORY * self._proposals + np.bincount(proposed, minlength=self._move_count)
        self._new_cells = _MEMORY * self._new_cells + np.bincount(into_new_cells, minlength=self._move_count)

    def learn_flips(self, families: Array, moves: Array, flipped: Array) -> None:
        """Takes in a round's results, all (children,)."""
        self._trials *= _MEMORY
        self._flips *= _MEMORY
        places = self.places(families, moves)
        np.add.at(self._trials.ravel(), places, 1.0)
        np.add.at(self._flips.ravel(), places, flipped.astype(float))

    def places(self, families: Array, moves: Array) -> Array:
        """Where these pairs lie in a flattened table of (families, moves). One index is much faster than two."""
        places: Array = families * self._move_count + moves
        return places


@compiled
def _find_moves(running_totals: Array, families: Array, lots: Array, moves: Array) -> None:
    """Fills `moves`: for each lot, the first move whose running total, in that lot's family, is above it."""
    for child in range(len(families)):
        totals = running_totals[families[child]]
        lot = lots[child]
        passed = 0
        for move in range(len(totals) - 1):
            passed += totals[move] <= lot
        moves[child] = passed
