"""Asks a model about real rows and their indirect twins."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evenhand.indirect.choice import Choice
from evenhand.indirect.mirrors import MOST_PROBED_COLUMNS, ROWS_PER_PROBE, unread_mirror
from evenhand.indirect.people import DRAWS
from evenhand.indirect.twins import ROWS_PER_DRAW, IndirectTwins, Moves
from evenhand.measure.shares import rows_per_pair, shares
from evenhand.numerics.arrays import Array, Rows, differ
from evenhand.numerics.randomness import stream, subsample
from evenhand.study.close_pairs import settled_pairs
from evenhand.study.decisions import Answers
from evenhand.study.subject import Subject, slices
from evenhand.study.verdicts import differs
from evenhand.summary.rates import Driver

_CELLS_AT_A_TIME = 2_000_000
_ROWS_FOR_DRIVERS = 32_000
_MOST_DRIVER_PAIRS = 2000
_FEWEST_DRIVER_PAIRS = 200


class Outcomes(NamedTuple):
    """One entry for each twin."""

    own: Answers
    twin: Answers
    flips: Array


class Judge:
    """`asked` counts the rows that went to the subject. A twin that the model cannot tell from its row is not asked."""

    def __init__(self, subject: Subject, twins: IndirectTwins) -> None:
        self.subject = subject
        self.twins = twins
        self.asked = 0
        self._own = subject.blank(len(twins.rows))
        tested = np.flatnonzero(twins.is_tested)
        for part in self._parts(len(tested)):
            _put(self._own, tested[part], self._ask(twins.rows[tested[part]]))

    def _parts(self, count: int) -> list[slice]:
        return slices(count, max(1000, _CELLS_AT_A_TIME // len(self.subject.schema)))

    def _ask(self, rows: Rows) -> Answers:
        self.asked += len(rows)
        return self.subject.ask(rows)

    def outcomes(self, moves: Moves) -> Outcomes:
        own = self._own.take(moves.owners)
        twin = self._own.take(moves.owners)
        inputs = self.subject.inputs
        for part in self._parts(len(moves.owners)):
            rows = self.twins.rows[moves.owners[part]]
            twins = self.twins.rows_of(moves.take(part))
            new = np.flatnonzero(differ(rows, twins)[:, inputs].any(axis=1))
            at = part.start + new
            settled = settled_pairs(self.subject, rows[new], twins[new], own.take(at), self._ask(twins[new]))
            _put(own, at, settled[0])
            _put(twin, at, settled[1])
        return Outcomes(own, twin, differs(self.subject.rule, own, twin))

    def drawn_flips(self, flips: Array) -> list[Array]:
        """For each draw, which of its twins flip. `flips` are those of the twins themselves."""
        draws = self.twins.draws
        if not draws:
            return []
        chosen = np.concatenate([draw.twins for draw in draws])
        moves = self.twins.moves.take(chosen)
        shifted = np.concatenate([draw.shifted for draw in draws])
        new = np.flatnonzero(differ(shifted, moves.shifted).any(axis=1))
        drawn = flips[chosen]
        drawn[new] = self.outcomes(moves._replace(shifted=shifted).take(new)).flips
        return np.split(drawn, np.cumsum([len(draw.twins) for draw in draws])[:-1])

    def unread_mirror(self) -> str | None:
        """A held column that the model does not answer to, although it mirrors the model's answers."""
        tested = np.flatnonzero(self.twins.is_tested)
        if not len(tested):
            return None
        rng = stream(self.twins.seed, "indirect mirrors")
        return unread_mirror(self.twins.choice.held, self.twins.rows[tested], self._own.take(tested), self._ask, rng)

    def unread_shifts(self) -> list[str]:
        """Those that the model takes neither themselves nor through a formula."""
        return [variable.name for variable in self.twins.choice.shifted if not self._reaches_model(variable.name)]

    def drivers(self, flipping: Moves) -> list[Driver]:
        """For one flipping twin of each row that has any. The attribute and its links are one more player."""
        choice = self.twins.choice
        rng = stream(self.twins.seed, "indirect drivers")
        moves = flipping.take(subsample(len(flipping.owners), _driver_pairs(choice), rng))
        rows = self.twins.rows[moves.owners]
        own_values = self.twins.own_values(moves.owners)
        names = [choice.attribute.name, *(variable.name for variable in choice.shifted)]
        players = [number for number, name in enumerate(names) if self._reaches_model(name)]

        def mix(changed: Array) -> Rows:
            self.asked += len(rows)
            of_all = np.zeros((len(rows), len(names)), dtype=bool)
            of_all[:, players] = changed
            protected = np.where(of_all[:, 0], moves.protected, rows[:, choice.attribute.position])
            return choice.twins(rows, protected, np.where(of_all[:, 1:], moves.shifted, own_values))

        weights = None if self.twins.weights is None else self.twins.weights[moves.owners]
        found = shares(self.subject, [names[number] for number in players], len(rows), mix, weights)
        if not found:
            return []
        found += [{"column": name, "share": 0.0} for number, name in enumerate(names) if number not in players]
        listed = [driver for driver in found if driver["share"] or driver["column"] != names[0]]
        return sorted(listed, key=lambda driver: -driver["share"])

    def _reaches_model(self, name: str) -> bool:
        choice = self.twins.choice
        changing = set(choice.all_twins.with_followers(choice.positions_of(name)))
        return not changing.isdisjoint(self.subject.inputs)


def planned_rows(choice: Choice, row_count: int, group_count: int) -> int:
    """The most that a Judge asks about: the rows, their real, shuffled and drawn twins, probes, and drivers."""
    if group_count < 2:
        return 0
    twins = (group_count - 1) * (2 * row_count + DRAWS * min(row_count, ROWS_PER_DRAW))
    probes = min(len(choice.held), MOST_PROBED_COLUMNS) * min(row_count, ROWS_PER_PROBE)
    return row_count + twins + probes + min(row_count, _driver_pairs(choice)) * _most_rows_per_pair(choice)


def _most_rows_per_pair(choice: Choice) -> int:
    return max(map(rows_per_pair, range(len(choice.shifted) + 2)))


def _driver_pairs(choice: Choice) -> int:
    return min(max(_ROWS_FOR_DRIVERS // _most_rows_per_pair(choice), _FEWEST_DRIVER_PAIRS), _MOST_DRIVER_PAIRS)


def _put(answers: Answers, at: Array, given: Answers) -> None:
    answers.decisions[at] = given.decisions
    if answers.scores is not None:
        answers.scores[at] = given.scores
