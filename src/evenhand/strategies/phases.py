"""The two phases that ADF, EIDIG, NeuronFair, DICE and BREAM share, batched over all seeds at once.

The global phase, `approach`, moves each seed towards the decision boundary until it flips. The local phase, `walk`,
takes small steps from each row that flipped, to find more nearby.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

import numpy as np

from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.keys import first_of_each
from evenhand.numerics.randomness import choose
from evenhand.oracle import Oracle
from evenhand.strategies.pairs import Guide, Pairs
from evenhand.strategies.slopes import Mover
from evenhand.study.verdicts import Verdicts

WalkKind = Literal["reset", "stay", "metropolis"]
"""What follows a step that loses the flip: go back to the walk's start, undo the step, or keep it by chance."""

Energy = Callable[[Verdicts], Array]
"""From the verdicts on all twins of some rows to a number (rows,) that a Metropolis walk tries to lower."""

# Added to the size of a gradient before it is inverted. Of the papers' code, only EIDIG's has a noticeable amount.
EIDIG_SMOOTHING = 1e-6
_NO_SMOOTHING = 1e-30  # only avoids a division by zero, so the tiny gradients of a saturated network still count


def global_step_cost(space: Space, gradient_cost: int) -> int:
    """The most queries that one seed takes in one global step: its twins, and a gradient at both rows of a pair."""
    return space.twins.size + 2 * gradient_cost


def approach(
    oracle: Oracle, seeds: Rows, origins: Array, checks: int, move: Callable[[Pairs, Array], Rows], *, until_new: bool
) -> Pairs:
    """Checks each seed and moves it until it flips, with at most `checks` checks.

    It returns the distinct rows that flipped, each paired with the twin whose output differs most. `move` gets the
    pairs that are still going and their positions among the seeds, and returns their next rows. With `until_new`, a
    seed moves on past a finding that is already known.
    """
    found = []
    rows = seeds
    going = np.arange(len(seeds))
    for checks_left in reversed(range(checks)):
        verdicts = oracle.check(rows, origins[going])
        pairs = Pairs.of(verdicts, verdicts.farthest(), origins[going])
        arrived = verdicts.new if until_new else verdicts.flipped
        found.append(pairs.take(arrived))
        going = going[~arrived]
        if not checks_left or not len(going) or not len(oracle.space.free):
            break
        rows = move(pairs.take(~arrived), going)
    arrivals = Pairs.joined(found)
    return arrivals.take(first_of_each(oracle.space.identities(arrivals.rows)))


def agreed_move(mover: Mover, guide: Guide, pairs: Pairs, rng: np.random.Generator) -> Rows:
    """ADF's global move: a step on every column where the gradients at the row and at its partner agree.

    A gradient that has vanished is replaced by the other. If they agree on no column, a random one moves.
    """
    own, partner = guide(pairs)
    moved, steps = mover.uphill(pairs.rows, _unless_vanished(own, partner), _unless_vanished(partner, own))
    stuck = ~steps.any(axis=1)
    picks = rng.integers(len(mover.free), size=stuck.sum())
    moved[stuck] = mover.step_one(pairs.rows[stuck], picks)
    return moved


def _unless_vanished(gradient: Array, fallback: Array) -> Array:
    return np.where(gradient.any(axis=1, keepdims=True), gradient, fallback)


def walk(
    oracle: Oracle,
    starts: Pairs,
    guide: Guide,
    rng: np.random.Generator,
    *,
    steps: int,
    kind: WalkKind,
    refresh: float = 1,
    smoothing: float = _NO_SMOOTHING,
    failure_limit: float = np.inf,
    energy: Energy | None = None,
) -> None:
    """From each start, takes `steps` steps, mostly on columns that matter little, so as to keep the flip.

    A walk's gradients are computed again after `refresh` accepted steps, and `smoothing` is added to their sizes.
    A walk ends early after `failure_limit` steps without a flip.

    In a Metropolis walk the partner keeps its protected values, and the energy is 0 for a flip and 1 otherwise,
    unless `energy` replaces it. In the other kinds, the partner is any twin that disagrees.
    """
    if not len(starts.rows) or not len(oracle.space.free) or not steps:
        return
    walks = _Walks(oracle, starts, guide, rng, kind=kind, smoothing=smoothing, energy=energy)
    for _ in range(steps):
        walks.step()
        walks.refresh_weights(after=refresh)
        walks.drop_failed(failure_limit)
        if not len(walks):
            return


class _Walks:
    """Walks that advance together. Every array has one entry for each walk that is still going."""

    def __init__(
        self,
        oracle: Oracle,
        starts: Pairs,
        guide: Guide,
        rng: np.random.Generator,
        *,
        kind: WalkKind,
        smoothing: float,
        energy: Energy | None,
    ) -> None:
        self._oracle = oracle
        self._guide = guide
        self._rng = rng
        self._kind = kind
        self._smoothing = smoothing
        self._energy = energy
        self._mover = Mover(oracle.space, rng)

        count = len(starts.rows)
        self._starts = starts
        self._start_weights = self._weights_at(starts)
        self._here = starts.copy()
        self._weights = self._start_weights.copy()  # (walks, free): how likely each column is to move next
        self._steps_since_refresh = np.zeros(count)
        self._failures = np.zeros(count)
        self._energies = np.zeros(count)
        if kind == "metropolis":
            self._energies = self._energies_of(self._ask(starts.rows))

    def __len__(self) -> int:
        return len(self._failures)

    def step(self) -> None:
        """Proposes one step for each walk, and takes those that are accepted."""
        picks = choose(self._weights, self._rng)
        verdicts = self._ask(self._mover.step_one(self._here.rows, picks))
        if self._kind == "metropolis":
            accepted = self._accept_by_energy(verdicts)
            partner_slots = verdicts.grid.slots_like(self._here.partners, self._oracle.space.twins.protected)
        else:
            accepted = verdicts.flipped
            partner_slots = verdicts.any_differing(self._rng)
        self._here.put(accepted, Pairs.of(verdicts, partner_slots, self._here.origins))
        self._steps_since_refresh += accepted
        self._failures += ~verdicts.flipped
        if self._kind == "reset":
            self._return_to_start(~accepted)

    def refresh_weights(self, after: float) -> None:
        """Computes new weights for the walks that have taken this many steps on their old ones."""
        due = self._steps_since_refresh >= after
        if due.any():
            self._weights[due] = self._weights_at(self._here.take(due))
            self._steps_since_refresh[due] = 0

    def drop_failed(self, failure_limit: float) -> None:
        going = self._failures < failure_limit
        if going.all():
            return
        self._starts = self._starts.take(going)
        self._start_weights = self._start_weights[going]
        self._here = self._here.take(going)
        self._weights = self._weights[going]
        self._steps_since_refresh = self._steps_since_refresh[going]
        self._failures = self._failures[going]
        self._energies = self._energies[going]

    def _ask(self, rows: Rows) -> Verdicts:
        if self._energy is not None:
            return self._oracle.survey(rows, self._here.origins)
        return self._oracle.check(rows, self._here.origins, hints=self._here.partners)

    def _weights_at(self, pairs: Pairs) -> Array:
        own, partner = self._guide(pairs)
        return self._mover.inverse_weights(own, partner, pairs.rows, self._smoothing)

    def _energies_of(self, verdicts: Verdicts) -> Array:
        if self._energy is not None:
            return self._energy(verdicts)
        return 1.0 - verdicts.flipped

    def _accept_by_energy(self, verdicts: Verdicts) -> Array:
        """(walks,): accepts a step that does not raise the energy, and one that does with the chance exp(-rise)."""
        proposed = self._energies_of(verdicts)
        chances = np.exp(np.minimum(self._energies - proposed, 0))
        answered = verdicts.decisions >= 0
        accepted: Array = (self._rng.random(len(self)) < chances) & answered
        self._energies = np.where(accepted, proposed, self._energies)
        return accepted

    def _return_to_start(self, marked: Array) -> None:
        self._here.put(marked, self._starts)
        self._weights[marked] = self._start_weights[marked]
        self._steps_since_refresh[marked] = 0
