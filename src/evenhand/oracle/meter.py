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
from evenhand.numerics.hashing import KeyTable
from evenhand.study.decisions import NO_ANSWER, Answers
from evenhand.study.subject import Subject
from evenhand.study.verdicts import differs
from evenhand.workers.halt import Halt

# Rows per call to a model that may be slow, so that a time limit or Ctrl-C loses little.
_CALL_ROWS = 20_000
_REMOTE_CALL_ROWS = 4_000
_EXPECTED_AT_MOST = 500_000


class Stop(BaseException):
    """Ends a method from outside. Not an Exception, so that no handler on the way can swallow it."""


@dataclass(frozen=True)
class Limits:
    queries: int | None = None
    deadline: float | None = None  # in seconds since the epoch, so that it means the same on every worker
    halt: Halt | None = None

    def expired(self) -> bool:
        return (self.deadline is not None and time.time() >= self.deadline) or bool(
            self.halt and self.halt.path.exists()
        )


class Meter:
    def __init__(self, subject: Subject, space: Space, limits: Limits, ask: Callable[[Rows], Answers]) -> None:
        self._subject = subject
        self._space = space
        self._limits = limits
        self._ask = ask
        self.queries = 0
        self.exhausted = False
        self.interruption: BaseException | None = None
        expected = min(limits.queries or 0, _EXPECTED_AT_MOST)
        self._asked = KeyTable(expected)
        self._families = KeyTable()
        self._cache = subject.blank(expected)
        self._kept: list[Rows] | None = None
        self.watch: Callable[[int], None] = lambda queries: None

    def keep_answers(self) -> None:
        """From the first query on, keep the rows as well, for a method that learns from them."""
        self._kept = []

    def kept_answers(self) -> tuple[Rows, Array]:
        rows = np.vstack(self._kept or [])
        return rows, self._cache.decisions[: len(rows)]

    def look_at_clock(self) -> None:
        self.watch(self.queries)
        self.exhausted |= self._limits.expired()

    @property
    def remaining(self) -> int:
        """How many more rows the budget pays for."""
        return 2**62 if self._limits.queries is None else (self._limits.queries - self.queries) // self._subject.cost

    def answer(self, rows: Rows) -> Answers:
        """Answers from the cache or the model. Rows beyond the limits get NO_ANSWER, and set `exhausted`."""
        numbers, fresh = self._asked.add(self._space.identities(rows))
        if len(self._asked) > len(self._cache.decisions):
            grown = self._subject.blank(4 * len(self._asked))
            _copy_into(grown, slice(len(self._cache.decisions)), self._cache)
            self._cache = grown
        wanted = np.flatnonzero(fresh)
        most = _REMOTE_CALL_ROWS if self._subject.model.remote else _CALL_ROWS
        while len(wanted) and not self.exhausted:
            count = max(0, min(most, self.remaining))
            batch = wanted[:count]
            wanted = wanted[count:]
            self.exhausted = not count or not self._fetch(
                rows if len(batch) == len(rows) else rows.take(batch, axis=0), numbers[batch]
            )
        self.look_at_clock()
        return self._cache.take(numbers)

    def _fetch(self, rows: Rows, numbers: Array) -> bool:
        model = self._subject.model
        self.queries += len(rows) * self._subject.cost
        resent = model.resent
        model.allow_resending(None if self._limits.queries is None else self.remaining)
        try:
            answers = self._ask(rows)
        except OverBudget:
            resent = model.resent  # the failed try took the place of the one that was paid for
            return False
        except (Exception, KeyboardInterrupt) as error:  # the answers so far may still hold findings
            self.interruption = error
            return False
        finally:
            self.queries += min(model.resent - resent, max(0, self.remaining))
        if self._kept is not None:
            self._kept.append(rows)
        _copy_into(self._cache, numbers, answers)
        return not self._limits.expired()

    def answer_some(self, rows: Rows, at: Array) -> Answers:
        answers = self._subject.blank(len(rows))
        _copy_into(answers, at, self.answer(rows.take(at, axis=0)))
        return answers

    def answer_slots(self, grid: Grid, at: Array, slots: Array, into: Answers) -> None:
        _copy_into(into, (at, slots), self.answer(grid.pick(at, slots)))

    def answer_all(self, grid: Grid) -> Answers:
        if self._subject.fast and self._limits.queries is None and not self._asked:
            # Running the twins again is cheaper than looking each up, so the cache only keeps the count.
            _, fresh = self._families.add(self._space.families(grid.rows))
            self.queries += int((grid.index[fresh] >= 0).sum())
            self.look_at_clock()
            return self._subject.ask_twins(grid)
        answers = self._subject.blank(grid.index.shape)
        at, slots = np.nonzero(grid.index >= 0)
        self.answer_slots(grid, at, slots, answers)
        return answers

    def answer_until_differing(self, grid: Grid, first: Array | None) -> Answers:
        """Asks twins in rounds, each row's `first` slot before the others, and drops a row once one disagrees."""
        answers = self._subject.blank(grid.index.shape)
        open_rows = np.flatnonzero(grid.index[:, 0] >= 0)
        self.answer_slots(grid, open_rows, np.zeros_like(open_rows), answers)
        start = 0 if first is not None else 1
        width = grid.index.shape[1]
        while start < width and len(open_rows):
            stop = min(width, start + max(1, start // 5))  # one at a time at first; a long tail in growing steps
            slots = first[open_rows, None] if first is not None and start == 0 else np.arange(start, stop)[None, :]
            at, slots = np.broadcast_arrays(open_rows[:, None], slots)
            wanted = (grid.index[at, slots] >= 0) & (answers.decisions[at, slots] == NO_ANSWER)
            self.answer_slots(grid, at[wanted], slots[wanted], answers)
            open_rows = open_rows[~differs(answers.decisions[open_rows, :1], answers.decisions[at, slots]).any(axis=1)]
            start = stop
        return answers


def _copy_into(target: Answers, at: slice | Array | tuple[Array, Array], source: Answers) -> None:
    target.decisions[at] = source.decisions
    if target.scores is not None:
        target.scores[at] = source.scores
