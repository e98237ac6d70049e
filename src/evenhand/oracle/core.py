"""All that a search method can see of the model. It records the findings; a method cannot declare one."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from evenhand.domain.space import Space
from evenhand.domain.twins import Grid
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.hashing import KeyTable
from evenhand.oracle.findings import Findings
from evenhand.oracle.gradients import Gradients
from evenhand.oracle.meter import Limits, Meter, Stop
from evenhand.study.decisions import NO_ANSWER, Answers
from evenhand.study.subject import Subject, joined
from evenhand.study.verdicts import Verdicts, differs


class Oracle:
    """Every method that asks raises Stop once the limits are reached, after recording what the answers showed."""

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
        self.meter = Meter(subject, space, limits, ask or subject.ask)
        self.gradients = Gradients(subject, space, self.ask, labels_only=labels_only)
        self._in_rounds = limits.queries is not None
        self._probabilities = subject.rule.kind == "probabilities"
        self._keys = KeyTable(min((limits.queries or 0) // 2, 250_000))
        self._next_origin = seeds
        self._recorded_at = 0
        self.cut = subject.rule.cut  # the score at which the decision changes
        self._found = [Findings.none(len(space.schema), len(space.twins.columns))]

    @property
    def found(self) -> int:
        return len(self._keys)

    def findings(self) -> Findings:
        return Findings.joined(self._found)

    def is_finding(self, rows: Rows, among_first: float = np.inf) -> Array:
        numbers = self._keys.find(self.space.keys(rows))
        return (numbers >= 0) & (numbers < among_first)

    def new_origins(self, count: int) -> Array:
        """Numbers for seeds that a method draws by itself."""
        self._next_origin += count
        return np.arange(self._next_origin - count, self._next_origin)

    def pause(self) -> None:
        """For long work between queries: stops the method if its time is up."""
        self.meter.look_at_clock()
        self._stop_if_spent()

    def ask(self, rows: Rows) -> Answers:
        answers = self.meter.answer(rows)
        self._stop_if_spent()
        return self._visible(answers)

    def survey(
        self, rows: Rows, origins: Array | None = None, *, constraint: Callable[[Rows], Array] | None = None
    ) -> Verdicts:
        """Asks every twin of each row, but for those that break a method's own further `constraint`."""
        grid, changes = self._grid(rows)
        if constraint is not None:
            _drop_broken(grid, constraint)
        return self._judge(Verdicts(grid, changes, self.meter.answer_all(grid)), origins)

    def check(
        self, rows: Rows, origins: Array | None = None, hints: Rows | None = None, only: list[int] | None = None
    ) -> Verdicts:
        """Whether each row flips, under all attributes or `only` some.

        Under a budget it stops at the first disagreement, trying the protected values of the row's hint first.
        """
        if not self._in_rounds and only is None:
            return self.survey(rows, origins)
        grid, changes = self._grid(rows)
        if only is not None:
            grid.index[:, np.delete(changes, only, axis=1).any(axis=1)] = -1
        first = None if hints is None else grid.slots_like(hints, self.space.twins.protected)
        return self._judge(Verdicts(grid, changes, self.meter.answer_until_differing(grid, first)), origins)

    def compare(
        self, rows: Rows, values: Array, origins: Array | None = None, expected: Array | None = None
    ) -> tuple[Answers, Answers]:
        """Asks each row and one twin: the one with the given protected values.

        The twin is left unasked where the row's decision is not the `expected` one.
        """
        # Near the end of a budget, the rows must leave enough of it for their twins.
        parts: list[tuple[Answers, Answers]] = []
        done = 0
        while done < len(rows) or not parts:
            at = slice(done, done + int(max(1, min(len(rows), self.meter.remaining // 2))))
            parts.append(
                self._compare(
                    rows[at], values[at], *(None if each is None else each[at] for each in (origins, expected))
                )
            )
            done = at.stop
        return joined([own for own, _ in parts]), joined([other for _, other in parts])

    def _compare(
        self, rows: Rows, values: Array, origins: Array | None, expected: Array | None
    ) -> tuple[Answers, Answers]:
        twins = self.space.twins.assign(rows, values)
        own = self.meter.answer(rows)
        wanted = own.decisions != NO_ANSWER if expected is None else own.decisions == expected
        if self.space.constraint is not None:
            wanted &= self.space.constraint(twins)
        other = self.meter.answer_some(twins, np.flatnonzero(wanted))
        hits = np.flatnonzero(differs(own.decisions, other.decisions))
        hits = hits[self.space.allows(rows.take(hits, axis=0))] if self.space.restricted else hits
        hits, keys = self._fresh(rows, hits)
        self._keep(
            rows,
            twins[:, self.space.twins.columns].take(hits, axis=0),
            hits,
            keys,
            own.take(hits),
            other.take(hits),
            origins,
        )
        self._stop_if_spent()
        return self._visible(own), self._visible(other)

    def _grid(self, rows: Rows) -> tuple[Grid, Array]:
        grid, changes = self.space.twins.grid(rows)
        if self.space.restricted:
            grid.index[~self.space.allows(rows)] = -1
        if self.space.constraint is not None:
            _drop_broken(grid, self.space.constraint)
        return grid, changes

    def _judge(self, verdicts: Verdicts, origins: Array | None) -> Verdicts:
        hits, keys = self._fresh(verdicts.grid.rows, np.flatnonzero(verdicts.flipped))
        if len(hits):
            found = verdicts.part(hits)
            twins, other = found.twins(found.clearest())
            own = found.answers.take((slice(None), 0))
            severity = found.severity() if self._probabilities else None
            self._keep(
                verdicts.grid.rows, twins[:, self.space.twins.columns], hits, keys, own, other, origins, severity
            )
        self._stop_if_spent()
        verdicts.answers = self._visible(verdicts.answers)
        verdicts.new = np.zeros(len(verdicts.flipped), dtype=bool)
        verdicts.new[hits] = True
        return verdicts

    def _fresh(self, rows: Rows, hits: Array) -> tuple[Array, Array]:
        keys = self.space.keys(rows)[hits] if 2 * len(hits) > len(rows) else self.space.keys(rows.take(hits, axis=0))
        _, fresh = self._keys.add(keys)
        return hits[fresh], keys[fresh]

    def _keep(
        self,
        rows: Rows,
        twin_values: Array,
        hits: Array,
        keys: Array,
        own: Answers,
        other: Answers,
        origins: Array | None,
        severity: Array | None = None,
    ) -> None:
        unknown = np.full((len(hits), 2), np.nan)
        self._found.append(
            Findings(
                rows=rows.take(hits, axis=0),
                twin_values=twin_values,
                decisions=np.column_stack([own.decisions, other.decisions]),
                scores=unknown
                if own.scores is None or other.scores is None
                else np.column_stack([own.scores, other.scores]),
                severity=unknown if severity is None else severity,
                keys=keys,
                origins=np.full(len(hits), -1) if origins is None else origins[hits],
                spent=self._recorded_at
                + np.arange(1, len(hits) + 1) * (self.meter.queries - self._recorded_at) // max(len(hits), 1),
            )
        )

        self._recorded_at = self.meter.queries

    def _visible(self, answers: Answers) -> Answers:
        return answers if self.has_scores else Answers(answers.decisions)

    def _stop_if_spent(self) -> None:
        if self.meter.exhausted:
            raise Stop


def _drop_broken(grid: Grid, constraint: Callable[[Rows], Array]) -> None:
    at, slots = np.nonzero(grid.index >= 0)
    broken = ~constraint(grid.pick(at, slots))
    grid.index[at[broken], slots[broken]] = -1
