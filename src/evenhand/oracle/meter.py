"""The cache and the budget: every row of a search reaches the model through here."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evenhand.domain.space import Space
from evenhand.domain.twins import Grid
from evenhand.errors import OverBudget
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.keys import KeySet, KeyTable
from evenhand.study.close_pairs import are_close, may_have_close_pairs
from evenhand.study.decisions import NO_ANSWER, Answers
from evenhand.study.subject import Subject
from evenhand.study.verdicts import differs
from evenhand.workers.halt import Halt

# A model may be slow, so calls are kept small enough that a time limit or Ctrl-C loses little.
_ROWS_PER_CALL = 20_000
_ROWS_PER_REMOTE_CALL = 4_000

_MOST_ANSWERS_RESERVED = 500_000
_CACHE_GROWTH = 4  # a full cache is replaced by one this many times its contents
_UNLIMITED = 2**62  # more rows than any search asks, and still a 64-bit integer

# A round of twins covers one slot, or one for every five already tried, so that a long tail takes few calls.
_SLOTS_TRIED_PER_SLOT_ASKED = 5


class Stop(BaseException):
    """Ends a method from outside. It is not an Exception, so that no handler on the way can swallow it."""


@dataclass(frozen=True)
class Limits:
    """What ends a search early: a budget of queries, a deadline, or a signal from another process."""

    queries: int | None = None
    deadline: float | None = None  # in seconds since the epoch, so that it means the same on every worker
    halt: Halt | None = None

    def expired(self) -> bool:
        """Whether the deadline has passed or the signal has come. The meter watches the budget."""
        if self.deadline is not None and time.time() >= self.deadline:
            return True
        return self.halt is not None and self.halt.path.exists()


class Meter:
    """Asks the model each distinct row once, counts the queries, and asks nothing beyond the limits.

    It never raises. A row that could not be asked gets NO_ANSWER, and `exhausted` is set. That lets the oracle
    record the findings in a part-answered batch before it stops the method.
    """

    def __init__(self, subject: Subject, space: Space, limits: Limits, ask: Callable[[Rows], Answers]) -> None:
        self.queries = 0
        self.exhausted = False
        self.interruption: BaseException | None = None  # the model's error or the Ctrl-C that ended the asking
        self.watch: Callable[[int], None] = lambda queries: None  # is told the count of queries, to show progress
        self._subject = subject
        self._space = space
        self._limits = limits
        self._ask = ask
        # The last batch may pass the budget, and its unasked rows take places too.
        reserved = min(limits.queries or 0, _MOST_ANSWERS_RESERVED) + _ROWS_PER_CALL
        self._cache_places = KeyTable(reserved)  # where each row's answer is in `_cache`
        self._cache = subject.blank(reserved)
        self._counted_families = KeySet()
        self._kept_rows: list[Rows] | None = None

    @property
    def remaining(self) -> int:
        """How many more rows the budget pays for."""
        if self._limits.queries is None:
            return _UNLIMITED
        return (self._limits.queries - self.queries) // self._subject.cost

    def look_at_clock(self) -> None:
        """Reports progress, and sets `exhausted` if the time is up."""
        self.watch(self.queries)
        self.exhausted |= self._limits.expired()

    def keep_answers(self) -> None:
        """Keeps the rows as well as their answers, for a method that learns from them. Call it before any query."""
        self._kept_rows = []

    def kept_answers(self) -> tuple[Rows, Array]:
        """Every row asked so far (rows, columns), and its decision (rows,)."""
        rows = np.vstack(self._kept_rows or [])
        return rows, self._cache.decisions[: len(rows)]

    def answer(self, rows: Rows, identities: Array | None = None) -> Answers:
        """(rows,): answers from the cache, or else from the model. Pass the rows' `identities` if they are known."""
        if identities is None:
            identities = self._space.identities(rows)
        return self._answer_at(rows, np.arange(len(rows)), identities)

    def answer_some(self, rows: Rows, identities: Array, positions: Array) -> Answers:
        """(rows,): answers for the rows at these ascending positions, and NO_ANSWER for the others."""
        answers = self._subject.blank(len(rows))
        _copy_into(answers, positions, self._answer_at(rows, positions, identities.take(positions)))
        return answers

    def _answer_at(self, rows: Rows, positions: Array, identities: Array) -> Answers:
        """(positions,): the answers for the rows at these positions, which have these identities."""
        places, is_new = self._cache_places.add(identities)
        self._grow_cache()
        waiting = positions[is_new]
        # New rows get the next places of the cache, in order.
        next_place = len(self._cache_places) - len(waiting)
        rows_per_call = _ROWS_PER_REMOTE_CALL if self._subject.model.remote else _ROWS_PER_CALL
        while len(waiting) and not self.exhausted:
            count = min(rows_per_call, self.remaining, len(waiting))
            if count <= 0:
                self.exhausted = True
                break
            batch_rows = rows if count == len(rows) else rows.take(waiting[:count], axis=0)
            self._fetch(batch_rows, slice(next_place, next_place + count))
            waiting = waiting[count:]
            next_place += count
            if len(waiting):
                self.exhausted |= self._limits.expired()
        self.look_at_clock()
        return self._cache.take(places)

    def answer_all(self, grid: Grid) -> Answers:
        """(rows, slots): answers for every twin in the grid."""
        cache_is_empty = len(self._cache_places) == 0
        if self._subject.fast and self._limits.queries is None and cache_is_empty:
            return self._answer_all_uncached(grid)
        answers = self._subject.blank(grid.index.shape)
        row_numbers, slots = np.nonzero(grid.index >= 0)
        self._answer_slots(grid, row_numbers, slots, answers)
        return answers

    def answer_until_differing(self, grid: Grid, first_slots: Array | None) -> Answers:
        """(rows, slots): asks each row, then its twins in rounds until one disagrees. The rest have NO_ANSWER.

        `first_slots` (rows,) names the twin of each row to try before the others.
        """
        answers = self._subject.blank(grid.index.shape)
        open_rows = np.flatnonzero(grid.index[:, 0] >= 0)
        self._answer_slots(grid, open_rows, np.zeros_like(open_rows), answers)
        if first_slots is not None and len(open_rows):
            open_rows = self._ask_round(grid, open_rows, first_slots[open_rows, None], answers)
        width = grid.index.shape[1]
        start = 1
        while start < width and len(open_rows):
            stop = min(width, start + max(1, start // _SLOTS_TRIED_PER_SLOT_ASKED))
            open_rows = self._ask_round(grid, open_rows, np.arange(start, stop)[None, :], answers)
            start = stop
        return answers

    def _ask_round(self, grid: Grid, open_rows: Array, slots: Array, answers: Answers) -> Array:
        """Asks these slots of the open rows, and returns the rows that no twin has yet disagreed with.

        `slots` is (open rows, 1) for a slot of each row's own, or (1, slots) for the same ones in every row.
        """
        row_numbers, slots = np.broadcast_arrays(open_rows[:, None], slots)
        exists = grid.index[row_numbers, slots] >= 0
        wanted = exists & (answers.decisions[row_numbers, slots] == NO_ANSWER)
        self._answer_slots(grid, row_numbers[wanted], slots[wanted], answers)
        own = answers.take(np.s_[open_rows, :1])
        of_twins = answers.take((row_numbers, slots))
        disagrees = differs(self._subject.rule, own, of_twins)
        if may_have_close_pairs(self._subject):  # the model may yet overrule such a pair
            disagrees &= ~are_close(self._subject, own, of_twins)
        still_open: Array = open_rows[~disagrees.any(axis=1)]
        return still_open

    def _answer_slots(self, grid: Grid, row_numbers: Array, slots: Array, answers: Answers) -> None:
        _copy_into(answers, (row_numbers, slots), self.answer(grid.pick(row_numbers, slots)))

    def _answer_all_uncached(self, grid: Grid) -> Answers:
        """On the fast path, running twins again is cheaper than looking them up. A repeat still counts as free."""
        is_new = self._counted_families.add(self._space.families(grid.rows))
        self.queries += int((grid.index[is_new] >= 0).sum())
        self.look_at_clock()
        return self._subject.ask_twins(grid)

    def _grow_cache(self) -> None:
        size = len(self._cache.decisions)
        if len(self._cache_places) > size:
            grown = self._subject.blank(_CACHE_GROWTH * len(self._cache_places))
            _copy_into(grown, slice(size), self._cache)
            self._cache = grown

    def _fetch(self, rows: Rows, places: slice) -> None:
        """Pays for the rows, asks the model, and puts its answers in these places of the cache.

        A model may send a row more than once, as a remote one does after a failed request. Such rows are queries
        too. The model counts them in `resent`, and raises OverBudget once they pass what `allow_resending` granted.
        """
        model = self._subject.model
        self.queries += len(rows) * self._subject.cost
        resent_before = model.resent
        model.allow_resending(None if self._limits.queries is None else self.remaining)
        try:
            answers = self._ask(rows)
        except OverBudget:
            # The rows were paid for above and never answered, so that payment stands for the failed sending.
            self.exhausted = True
            return
        except (Exception, KeyboardInterrupt) as error:
            # The error is kept for later, because the answers so far may still hold findings.
            self.interruption = error
            self.exhausted = True
            self._pay_for_resent(model.resent - resent_before)
            return
        self._pay_for_resent(model.resent - resent_before)
        if self._kept_rows is not None:
            self._kept_rows.append(rows)
        _copy_into(self._cache, places, answers)

    def _pay_for_resent(self, count: int) -> None:
        self.queries += min(count, max(0, self.remaining))


def _copy_into(target: Answers, places: slice | Array | tuple[Array, Array], source: Answers) -> None:
    target.decisions[places] = source.decisions
    if target.scores is not None:
        target.scores[places] = source.scores
