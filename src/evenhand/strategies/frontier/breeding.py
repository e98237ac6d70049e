"""Frontier's breeder, which makes new findings from known ones.

A *child* is a known finding, its *parent*, with one column changed. All descendants of one finding of the scout are
a *family*. A child is compared only with the twin that disagreed for its parent, so it costs at most two queries.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.hashing import rehash_changed
from evenhand.numerics.keys import KeySet, first_of_each
from evenhand.oracle import Oracle
from evenhand.strategies.frontier.moves import MoveRecord, moved_columns, moved_values, values_at
from evenhand.strategies.frontier.parents import MAX_FAMILIES, Parents
from evenhand.strategies.frontier.scouting import Founders
from evenhand.strategies.frontier.sizes import most_rows
from evenhand.strategies.method import Start
from evenhand.strategies.slopes import Mover
from evenhand.study.decisions import Answers
from evenhand.study.subject import slices
from evenhand.study.verdicts import differs

# Candidates cost no queries, so a round makes several for each child that it asks.
_CANDIDATES_PER_CHILD = 4
_CANDIDATES_IN_LARGE_ROUND = 1.5  # fewer, because making them is what takes the time
_CANDIDATES_WHEN_RESTRICTED = 10  # more, because many break a constraint or are implausible
_LARGE_ROUND = 2000
_TOO_MANY_TO_SORT = 2500  # children; for so many, putting them in order takes too long
_WORTH_NOISE = 0.1  # added at random to the worths, so that near equals take turns

# A finding in a known cell seldom becomes a parent, or else one roomy cell would soon hold all the parents.
_KNOWN_CELL_CHANCE = 0.1
_FEW_PARENTS = 50  # until there are this many, every finding becomes a parent

# The first guess at a new parent's quality.
_INHERITED_SHARE = 0.7  # without scores, this much of its own parent's
_DEPTH_WEIGHT = 0.4  # with scores, from -0.2 for a row at the cut-off to 0.2 for one far from it

# These apply where rows must be plausible.
_NEW_CELL_SCARCITY = 4  # new cells are far rarer among plausible rows, so they are worth this many times more
_ORDINARY_REALISM = 0.25  # a row has no penalty if it is more plausible than this share of the real rows
_PENALTY_WEIGHT = 0.6
_LEAST_REALISM_RATIO = 1e-3  # keeps the penalty's logarithm finite

_MOST_CHILDREN_RESERVED = 250_000  # the sets of keys and cells grow beyond this as they fill


class Children(NamedTuple):
    """Rows that the breeder may ask. Most never are, so each is held as its change. All arrays are (children,)."""

    parents: Array  # by their numbers in `Parents`
    families: Array
    moves: Array
    values: Array  # what the move puts in its column
    keys: Array
    cells: Array
    promise: Array  # the chance that the move keeps the flip, in this family
    penalties: Array  # 0 or less, for an implausible row

    def take(self, positions: Array) -> Children:
        return Children(*(array.take(positions) for array in self))


class Breeder:
    """Breeds in rounds, and learns from each which moves and which parents keep the flip."""

    def __init__(self, oracle: Oracle, start: Start, novelty: float) -> None:
        self._oracle = oracle
        self._space = oracle.space
        self._rng = start.rng
        self._novelty = novelty
        self._known_cell_chance = _KNOWN_CELL_CHANCE
        self._real_donors: Rows | None = None
        if self._space.plausible is not None and start.data is not None:
            self._real_donors = start.data
            self._novelty *= _NEW_CELL_SCARCITY
            self._known_cell_chance /= _NEW_CELL_SCARCITY**2

        expected_children = min(oracle.meter.remaining // 2, _MOST_CHILDREN_RESERVED)
        self._parents = Parents(self._space)
        self._moves = MoveRecord(self._space)
        self._tried_keys = KeySet(expected_children)
        self._known_cells = KeySet(expected_children // 2)
        self._families_founded = 0

    def adopt(self, founders: Founders) -> None:
        """Starts a family from each of the scout's findings."""
        count = len(founders.rows)
        families = (self._families_founded + np.arange(count)) % MAX_FAMILIES
        self._families_founded += count
        self._moves.forget(families)
        if count and founders.scores is not None and self._oracle.gradients.exact:
            _, gradient = self._oracle.gradients.of_decision(founders.rows, founders.decisions)
            step_sizes = Mover(self._space, self._rng).sizes(gradient, founders.rows)
            gaps = np.abs(np.diff(founders.scores)) + 1e-9  # never zero, since it is divided by
            self._moves.guess_steps(families, gaps, step_sizes)
        keys = self._space.keys(founders.rows)
        cells = self._space.cells(founders.rows)
        self._tried_keys.add(keys)
        self._known_cells.add(cells)
        self._parents.add(
            founders.rows,
            twin_values=founders.twin_values,
            keys=keys,
            cells=cells,
            families=families,
            decisions=founders.decisions,
            origins=founders.origins,
        )

    def breed(self, count: int) -> None:
        """One round, which asks up to `count` children."""
        if not self._parents.count or not len(self._space.free):
            return
        candidates = self._propose(self._candidate_count(count))
        children = self._select(candidates, count)
        rows = self._rows_of(children.parents, children.moves, children.values)
        own, of_twins = self._ask(children, rows)
        flipped = differs(self._oracle.rule, own, of_twins)
        self._moves.learn_flips(children.families, children.moves, flipped)
        self._parents.learn(children.parents, flipped, children.promise)
        kept = self._choose_new_parents(children, flipped)
        self._add_parents(children.take(kept), rows.take(kept, axis=0), own.take(kept), of_twins.take(kept))

    def _candidate_count(self, children: int) -> int:
        if self._space.restricted:
            return children * _CANDIDATES_WHEN_RESTRICTED
        if children >= _LARGE_ROUND:
            return int(children * _CANDIDATES_IN_LARGE_ROUND)
        return children * _CANDIDATES_PER_CHILD

    def _propose(self, count: int) -> Children:
        """Makes one move from each of `count` parents. The candidates have no penalties yet."""
        family_count = min(self._families_founded, MAX_FAMILIES)
        flip_chances = self._moves.flip_chances(family_count)
        parents = self._parents.choose(count, family_count, self._rng)
        families = self._parents.families.take(parents)
        moves = self._moves.choose(families, flip_chances, self._novelty, self._rng)
        old_values = values_at(self._parents.rows, parents, moved_columns(self._space, moves))
        values = self._moved(old_values, moves)
        keys, cells = self._hashes(parents, moves, old_values, values)
        return Children(
            parents=parents,
            families=families,
            moves=moves,
            values=values,
            keys=keys,
            cells=cells,
            promise=flip_chances.take(self._moves.places(families, moves)),
            penalties=np.zeros(count),
        )

    def _moved(self, values: Array, moves: Array) -> Array:
        if self._real_donors is None:
            donors = self._parents.rows[: self._parents.count]
            return moved_values(self._space, values, moves, donors, self._rng, borrow_categories=False)
        # A level that is drawn evenly is usually a rare one, which would make the row implausible.
        return moved_values(self._space, values, moves, self._real_donors, self._rng, borrow_categories=True)

    def _rows_of(self, parents: Array, moves: Array, values: Array) -> Rows:
        """(children, columns): the children written out."""
        rows = self._parents.rows.take(parents, axis=0)
        row_starts = np.arange(0, rows.size, rows.shape[1])
        rows.ravel()[row_starts + moved_columns(self._space, moves)] = values
        return self._space.relink(rows)

    def _blocks_of_rows(self, parents: Array, moves: Array, values: Array) -> Iterator[Rows]:
        """A round's candidates outnumber its children, so they are written out a block at a time."""
        for block in slices(len(parents), most_rows(self._space)):
            yield self._rows_of(parents[block], moves[block], values[block])

    def _hashes(self, parents: Array, moves: Array, old_values: Array, values: Array) -> tuple[Array, Array]:
        """The children's keys and cells. Where a move changes only one column, they follow from the parents'."""
        space = self._space
        if space.relinks:
            blocks = self._blocks_of_rows(parents, moves, values)
            keys, cells = np.hstack([[space.keys(rows), space.cells(rows)] for rows in blocks])
            return keys, cells
        keys = self._parents.keys.take(parents)
        cells = self._parents.cells.take(parents)
        rehash_changed(keys, cells, moved_columns(space, moves), old_values, values, space.schema.quarters())
        return keys, cells

    def _select(self, candidates: Children, count: int) -> Children:
        """The `count` worthiest untried candidates: those that are likely to flip, above all in a new cell."""
        never_asked = self._tried_keys.lacks(candidates.keys)
        untried = np.flatnonzero(never_asked & first_of_each(candidates.keys))
        in_new_cell = self._known_cells.lacks(candidates.cells[untried])
        self._moves.learn_cells(candidates.moves, candidates.moves[untried[in_new_cell]])

        flip_chance = candidates.promise[untried] + self._parents.quality(candidates.parents[untried])
        worth = flip_chance * (1 + self._novelty * in_new_cell)
        if self._space.restricted and len(untried):
            changes = candidates.take(untried)
            blocks = self._blocks_of_rows(changes.parents, changes.moves, changes.values)
            candidates.penalties[untried] = np.concatenate([self._penalties(rows) for rows in blocks])
            worth += candidates.penalties[untried]

        noise = _WORTH_NOISE * self._rng.random(len(untried))
        best = _highest(worth + noise, count)
        allowed = best[np.isfinite(worth[best])]
        return candidates.take(untried[allowed])

    def _penalties(self, rows: Rows) -> Array:
        """(rows,): 0 for an ordinary row, less for an odd one, and minus infinity for one that is not allowed.

        Most rows that pass as plausible only just do. Without a penalty, the findings would drift to that edge.
        """
        penalties = np.zeros(len(rows))
        if (realism := self._space.plausible) is not None:
            scores = realism.score(rows)
            penalties = _PENALTY_WEIGHT * np.log(np.clip(scores / _ORDINARY_REALISM, _LEAST_REALISM_RATIO, 1))
            penalties[scores <= realism.pass_mark] = -np.inf
        if self._space.constraint is not None:
            penalties[~self._space.constraint(rows)] = -np.inf
        return penalties

    def _ask(self, children: Children, rows: Rows) -> tuple[Answers, Answers]:
        """Asks each child. Its twin is asked only if the child has its parent's decision, as a flip is then likely."""
        self._tried_keys.add(children.keys)
        return self._oracle.compare(
            rows,
            self._parents.twin_values.take(children.parents, axis=0),
            self._parents.origins.take(children.parents),
            expected=self._parents.decisions.take(children.parents),
            keys=children.keys,
        )

    def _choose_new_parents(self, children: Children, flipped: Array) -> Array:
        """The positions of the children to breed from: every finding that opens a cell, and a few of the others."""
        findings = np.flatnonzero(flipped)
        opens_cell = self._known_cells.add(children.cells[findings])
        chance = max(self._known_cell_chance, _FEW_PARENTS / self._parents.count)
        is_lucky = self._rng.random(len(findings)) < chance
        chosen: Array = findings[opens_cell | is_lucky]
        return chosen

    def _add_parents(self, children: Children, rows: Rows, own: Answers, of_twins: Answers) -> None:
        self._parents.add(
            rows,
            twin_values=self._parents.twin_values.take(children.parents, axis=0),
            keys=children.keys,
            cells=children.cells,
            families=children.families,
            decisions=own.decisions,
            origins=self._parents.origins.take(children.parents),
            quality=self._guess_quality(children, own, of_twins),
            penalties=children.penalties,
        )

    def _guess_quality(self, children: Children, own: Answers, of_twins: Answers) -> Array:
        """(children,): a flip is likelier to survive a move if both scores are far from the cut-off."""
        if own.scores is None or of_twins.scores is None or not len(children.keys):
            return _INHERITED_SHARE * self._parents.quality(children.parents)
        depth = self._oracle.rule.depth(own.scores, of_twins.scores)
        relative_depth = depth / (depth + np.median(depth) + 1e-12)  # from 0 to 1, and a half at the median
        quality: Array = _DEPTH_WEIGHT * (relative_depth - 0.5)
        return quality


def _highest(worths: Array, count: int) -> Array:
    """The positions of the `count` highest worths. A few come best first, since the budget may not pay for all."""
    if count < _TOO_MANY_TO_SORT:
        return np.argsort(-worths)[:count]
    dropped = len(worths) - count
    if dropped <= 0:
        return np.arange(len(worths))
    highest_dropped = np.partition(worths, dropped - 1)[dropped - 1]
    return np.flatnonzero(worths > highest_dropped)
