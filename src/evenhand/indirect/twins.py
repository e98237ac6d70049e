"""Makes the indirect twins of some real rows. That takes no query, so the same twins can judge any model."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from evenhand.indirect import basis, overlap
from evenhand.indirect.choice import Choice, Variable
from evenhand.indirect.groups import Groups, groups_of
from evenhand.indirect.hindrances import hindrances
from evenhand.indirect.people import DRAWS, FOLDS, Sample
from evenhand.indirect.transport import Route, Transport
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import stream, subsample
from evenhand.study.plan import Plan

ROWS_PER_DRAW = 2000

_MOST_ROWS = 250_000
_CHANCES_VARY = 0.02  # by this much, in units of the most that they could


class Moves(NamedTuple):
    """Twins, as what they change. They are in the order of their rows."""

    owners: Array  # each twin's row
    protected: Array  # its protected code
    shifted: Array  # (twins, shifted)

    def take(self, twins: Array | slice) -> Moves:
        return Moves(*(array[twins] for array in self))


class Draw(NamedTuple):
    """Some of the twins, as another plausible fit would have made them."""

    twins: Array  # their positions among the moves
    shifted: Array


@dataclass(frozen=True)
class IndirectTwins:
    choice: Choice
    rows: Rows
    weights: Array | None
    seed: int
    groups: Groups
    moves: Moves  # a twin in each other group in which the row has counterparts
    draws: list[Draw]
    shuffled: Moves  # by the same method with the groups shuffled. These keep the row's protected value.
    given_away_by: list[str]  # the held columns that leave people without a counterpart
    hindrance: str | None = None  # why these twins may move too little; see `hindrances`

    @property
    def is_tested(self) -> Array:
        return np.bincount(self.moves.owners, minlength=len(self.rows)) > 0

    def rows_of(self, moves: Moves) -> Rows:
        return self.choice.twins(self.rows[moves.owners], moves.protected, moves.shifted)

    def own_values(self, owners: Array) -> Array:
        """The rows' shifted columns, shape (owners, shifted)."""
        return _values(self.choice.shifted, self.rows)[owners]


def rows_to_use(plan: Plan) -> Array:
    """The positions of the plan's rows that an audit works on: all, unless there are very many."""
    return subsample(len(plan.rows), _MOST_ROWS, stream(plan.setup.seed, "indirect rows"))


def groups_in(plan: Plan, choice: Choice, rows: Rows) -> Groups:
    attribute = choice.attribute
    return groups_of(attribute, rows[:, attribute.position], plan.weights_of(rows), plan.setup.min_group_rows)


def make_twins(plan: Plan, choice: Choice, rows: Rows, *, only: int | None = None) -> IndirectTwins:
    """With `only`, just that row gets its twins, and there are no draws and no shuffled ones."""
    groups = groups_in(plan, choice, rows)
    nobody = Moves(np.empty(0, dtype=np.intp), np.empty(0), np.empty((0, len(choice.shifted))))
    twins = IndirectTwins(choice, rows, plan.weights_of(rows), plan.setup.seed, groups, nobody, [], nobody, [])
    if len(groups.names) < 2:
        return twins
    with threadpool_limits(1):  # the matrices are small, and no sum may depend on the number of threads
        return _Maker(twins).made(only)


class _Maker:
    """Works on the members of the groups, which it numbers anew."""

    def __init__(self, twins: IndirectTwins) -> None:
        self._twins = twins
        choice = twins.choice
        self._members = np.flatnonzero(twins.groups.of_row >= 0)
        variables = [*choice.held, *choice.shifted]
        values = _values(variables, twins.rows)[self._members]
        self._shifted = values[:, len(choice.held) :]
        self._bases = [
            (basis.of_category if variable.is_category else basis.of_number)(own)
            for variable, own in zip(variables, values.T, strict=True)
        ]
        self._places = np.column_stack([each.places(own) for each, own in zip(self._bases, values.T, strict=True)])
        self._fold = self._random("folds").permutation(len(values)) % FOLDS

    def _random(self, purpose: str) -> np.random.Generator:
        return stream(self._twins.seed, f"indirect {purpose}")

    def made(self, only: int | None) -> IndirectTwins:
        twins = self._twins
        held = twins.choice.held
        is_target = twins.groups.is_target
        sample = self._sample(twins.groups.of_row[self._members])
        chances = overlap.group_chances(self._bases[: len(held)], sample, self._random("overlap"))
        can_go = overlap.has_counterparts(chances, sample.group) & is_target
        is_tested = np.asarray(can_go.any(axis=1))
        blamed = overlap.giveaways(self._places[:, : len(held)], sample, is_target, ~is_tested)
        twins = replace(twins, given_away_by=[held[number].name for number in blamed])
        if only is not None:
            can_go &= (self._members == only)[:, None]
        if not can_go.any():
            return twins

        transport = self._transport(replace(sample, chances=chances))
        route = self._route(can_go)
        moves = Moves(self._members[route.rows], twins.groups.codes[route.target], transport.move(route))
        if only is not None:
            return replace(twins, moves=moves)
        shuffled = self._shuffled(chances, is_tested)
        hindrance = next(hindrances(twins.choice, self._shifted, self._bases, sample), None)
        return replace(twins, moves=moves, draws=self._draws(transport, route), shuffled=shuffled, hindrance=hindrance)

    def _sample(self, group: Array) -> Sample:
        count = len(self._twins.groups.names)
        weight = np.ones(len(group))
        if self._twins.weights is not None:
            weight = self._twins.weights[self._members]
            squares = np.bincount(group, weight**2)
            weight = weight * (np.bincount(group, weight) / np.where(squares > 0, squares, 1))[group]
        shares = np.broadcast_to(np.bincount(group) / len(group), (len(group), count))
        return Sample(self._places, group, count, self._fold, weight, shares)

    def _transport(self, sample: Sample) -> Transport:
        shares = sample.chances.mean(axis=0)
        varying = sample.chances.std(axis=0) > _CHANCES_VARY * np.sqrt(shares * (1 - shares))
        chances = sample.chances[:, 1:][:, varying[1:]]  # the first follows from the others
        bases = [basis.of_chance()] * chances.shape[1] + self._bases
        sample = replace(sample, places=np.hstack([chances, sample.places]))
        return Transport(self._shifted, bases, sample, self._random("transport"))

    def _route(self, can_go: Array) -> Route:
        rows, targets = np.nonzero(can_go)
        return Route(rows, targets, self._fold[rows])

    def _draws(self, transport: Transport, route: Route) -> list[Draw]:
        rng = self._random("draws")
        tested = np.unique(route.rows)
        chosen = []
        for _ in range(DRAWS):
            is_drawn = np.zeros(len(self._members), dtype=bool)
            is_drawn[tested[subsample(len(tested), ROWS_PER_DRAW, rng)]] = True
            chosen.append(np.flatnonzero(is_drawn[route.rows]))
        sizes = [len(each) for each in chosen]
        joined = np.concatenate(chosen)
        shifted = transport.move(
            Route(route.rows[joined], route.target[joined], FOLDS + np.arange(DRAWS).repeat(sizes))
        )
        return list(map(Draw, chosen, np.split(shifted, np.cumsum(sizes)[:-1])))

    def _shuffled(self, chances: Array, is_tested: Array) -> Moves:
        """Each person draws a group by the `chances` that their held columns give.

        The groups then differ in the held columns as the real ones do, so a fit that mistakes that for a difference
        in the shifted columns makes the same mistake here. A shuffle across all rows would hide it.
        """
        twins = self._twins
        luck = self._random("floor").random((len(chances), 1))
        group = (chances.cumsum(axis=1)[:, :-1] < luck).sum(axis=1)
        sample = replace(self._sample(group), chances=chances)
        route = self._route(overlap.has_counterparts(chances, group) & twins.groups.is_target & is_tested[:, None])
        owners = self._members[route.rows]
        return Moves(owners, twins.rows[owners, twins.choice.attribute.position], self._transport(sample).move(route))


def _values(variables: list[Variable], rows: Rows) -> Array:
    return np.column_stack([variable.values_in(rows) for variable in variables])
