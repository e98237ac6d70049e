"""The oracle: all that a search method can see of the model."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from evenhand.domain.space import Space
from evenhand.domain.twins import Grid
from evenhand.numerics.arrays import Array, Rows
from evenhand.oracle.findings import Findings, Recorder
from evenhand.oracle.gradients import Gradients
from evenhand.oracle.meter import Limits, Meter, Stop
from evenhand.study.close_pairs import settled_grid, settled_pairs
from evenhand.study.decisions import NO_ANSWER, Answers
from evenhand.study.subject import Subject
from evenhand.study.verdicts import Verdicts, differs

_NO_TWIN = -1  # in `Grid.index`
_QUERIES_PER_PAIR = 2
_MOST_FINDINGS_RESERVED = 250_000  # the table of findings grows beyond this as it fills


class Oracle:
    """Answers a method's questions about rows, and records every flip that the answers show.

    A method cannot declare a finding. It can only ask, in one of four ways:

    - `ask` for the rows alone, which can show no flip;
    - `compare` each row with one chosen twin;
    - `check` each row's twins until one disagrees;
    - `survey` all twins of each row.

    Each of them raises Stop once a limit is reached, after recording what was answered until then. Their `origins`
    have the shape (rows,), and give the number of the seed that each row came from.

    `seeds` is how many seed numbers are already taken. `ask` replaces `subject.ask` as the way to the model.
    """

    def __init__(
        self,
        subject: Subject,
        space: Space,
        limits: Limits,
        *,
        labels_only: bool = False,
        seeds: int = 0,
        ask: Callable[[Rows], Answers] | None = None,
    ) -> None:
        self.space = space
        self.has_scores = subject.gives_scores and not labels_only
        self.rule = subject.rule
        self.meter = Meter(subject, space, limits, ask or subject.ask)
        self.gradients = Gradients(subject, space, self.ask, labels_only=labels_only)
        self._subject = subject
        self._has_budget = limits.queries is not None
        self._scores_are_probabilities = subject.rule.kind == "probabilities"
        self._next_origin = seeds
        most_findings = (limits.queries or 0) // _QUERIES_PER_PAIR
        self._recorder = Recorder(space, expected=min(most_findings, _MOST_FINDINGS_RESERVED))

    @property
    def found(self) -> int:
        """The number of findings so far."""
        return len(self._recorder)

    def findings(self) -> Findings:
        return self._recorder.findings()

    def is_finding(self, rows: Rows, among_first: int | None = None) -> Array:
        """(rows,): whether each row, or a twin of it, is one of the first `among_first` findings, or by default any."""
        return np.isin(self.space.keys(rows), self.findings().keys[:among_first])

    def new_origins(self, count: int) -> Array:
        """(count,): unused numbers, for seeds that a method draws by itself."""
        first = self._next_origin
        self._next_origin += count
        return np.arange(first, self._next_origin)

    def pause(self) -> None:
        """Stops the method if its time is up. Call it during long work between queries."""
        self.meter.look_at_clock()
        self._stop_if_spent()

    def ask(self, rows: Rows) -> Answers:
        """The answers for the rows themselves."""
        answers = self.meter.answer(rows)
        self._stop_if_spent()
        return self._visible(answers)

    def survey(self, rows: Rows, origins: Array | None = None) -> Verdicts:
        """Asks every twin of each row."""
        grid, changes = self._allowed_twins(rows)
        answers = self.meter.answer_all(grid)
        return self._conclude(grid, changes, answers, origins)

    def check(
        self, rows: Rows, origins: Array | None = None, hints: Rows | None = None, only: list[int] | None = None
    ) -> Verdicts:
        """Whether each row flips. Under a budget, a row's twins are asked only until one disagrees.

        `hints` holds one row for each row. The twin with the hint's protected values is asked first.
        `only` lists the attributes, by number, that a twin may change. By default it may change all.
        """
        if not self._has_budget and only is None:
            # With no queries to save, one large batch is faster than several rounds.
            return self.survey(rows, origins)
        grid, changes = self._allowed_twins(rows)
        if only is not None:
            changes_another = np.delete(changes, only, axis=1).any(axis=1)
            grid.index[:, changes_another] = _NO_TWIN
        first_slots = None if hints is None else grid.slots_like(hints, self.space.twins.protected)
        answers = self.meter.answer_until_differing(grid, first_slots)
        return self._conclude(grid, changes, answers, origins)

    def compare(
        self,
        rows: Rows,
        values: Array,
        origins: Array | None = None,
        expected: Array | None = None,
        keys: Array | None = None,
    ) -> tuple[Answers, Answers]:
        """The answers for the rows, and for the one twin of each that has the protected `values` (rows, attributes).

        With `expected` (rows,), a twin is asked only if its row gets that decision. Pass the rows' `keys` if they are
        known: see `Space.keys`.
        """
        keys = self.space.keys(rows) if keys is None else keys
        own_parts = []
        twin_parts = []
        done = 0
        while True:
            # Rows are asked before their twins, so a part must leave enough of the budget for both.
            affordable = self.meter.remaining // _QUERIES_PER_PAIR
            size = max(1, min(len(rows), affordable))
            part = slice(done, done + size)
            own, of_twins = self._compare_part(
                rows[part],
                keys[part],
                values[part],
                None if origins is None else origins[part],
                None if expected is None else expected[part],
            )
            own_parts.append(own)
            twin_parts.append(of_twins)
            done += size
            if done >= len(rows):
                return Answers.joined(own_parts), Answers.joined(twin_parts)

    def _compare_part(
        self, rows: Rows, keys: Array, values: Array, origins: Array | None, expected: Array | None
    ) -> tuple[Answers, Answers]:
        twins = self.space.twins.assign(rows, values)
        own = self.meter.answer(rows, self.space.identities_from_keys(rows, keys))
        worth_asking = (own.decisions != NO_ANSWER) if expected is None else (own.decisions == expected)
        if self.space.constraint is not None:
            worth_asking &= self.space.constraint(twins)
        twin_identities = self.space.identities_from_keys(twins, keys)
        of_twins = self.meter.answer_some(twins, twin_identities, np.flatnonzero(worth_asking))
        own, of_twins = settled_pairs(self._subject, rows, twins, own, of_twins)

        flipping = np.flatnonzero(differs(self.rule, own, of_twins))
        if self.space.restricted:
            flipping = flipping[self.space.allows(rows.take(flipping, axis=0))]
        claim = self._recorder.claim(flipping, keys.take(flipping))
        self._recorder.record(
            claim,
            rows,
            origins,
            twin_values=twins[:, self.space.twins.columns].take(claim.positions, axis=0),
            own=own.take(claim.positions),
            of_twins=of_twins.take(claim.positions),
            queries=self.meter.queries,
        )
        self._stop_if_spent()
        return self._visible(own), self._visible(of_twins)

    def _allowed_twins(self, rows: Rows) -> tuple[Grid, Array]:
        """Like `Twins.grid`, without the rows that the space forbids and the twins that break a constraint."""
        grid, changes = self.space.twins.grid(rows)
        if self.space.restricted:
            grid.index[~self.space.allows(rows)] = _NO_TWIN
        if self.space.constraint is not None:
            _drop_twins_that_break(self.space.constraint, grid)
        return grid, changes

    def _conclude(self, grid: Grid, changes: Array, answers: Answers, origins: Array | None) -> Verdicts:
        """Records the new findings among the answers, and returns the verdicts as the method may see them."""
        verdicts = Verdicts(grid, changes, settled_grid(self._subject, grid, answers), self.rule)
        rows = grid.rows
        flipping = np.flatnonzero(verdicts.flipped)
        claim = self._recorder.claim(flipping, self.space.keys(rows.take(flipping, axis=0)))
        if len(claim.positions):
            found = verdicts.part(claim.positions)
            twins, of_twins = found.twins(found.clearest())
            self._recorder.record(
                claim,
                rows,
                origins,
                twin_values=twins[:, self.space.twins.columns],
                own=found.answers.take(np.s_[:, 0]),
                of_twins=of_twins,
                queries=self.meter.queries,
                severity=found.severity() if self._scores_are_probabilities else None,
            )
        self._stop_if_spent()
        verdicts.answers = self._visible(verdicts.answers)
        verdicts.new = np.zeros(len(rows), dtype=bool)
        verdicts.new[claim.positions] = True
        return verdicts

    def _visible(self, answers: Answers) -> Answers:
        """A method that may see only labels gets no scores, although its findings keep them."""
        return answers if self.has_scores else Answers(answers.decisions)

    def _stop_if_spent(self) -> None:
        if self.meter.exhausted:
            raise Stop


def _drop_twins_that_break(constraint: Callable[[Rows], Array], grid: Grid) -> None:
    row_numbers, slots = np.nonzero(grid.index >= 0)
    broken = ~constraint(grid.pick(row_numbers, slots))
    grid.index[row_numbers[broken], slots[broken]] = _NO_TWIN
