"""The two phases that ADF, EIDIG, NeuronFair, DICE and BREAM share, batched over all seeds at once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.hashing import first_of_each
from evenhand.numerics.randomness import choose
from evenhand.oracle import Oracle
from evenhand.strategies.slopes import Mover
from evenhand.study.verdicts import Verdicts

WalkRule = Literal["reset", "stay", "metropolis"]


class Pairs(NamedTuple):
    """Rows, one twin of each, their decisions, and the seeds that they came from."""

    rows: Rows
    decisions: Array
    partners: Rows
    partner_decisions: Array
    origins: Array

    @classmethod
    def of(cls, verdicts: Verdicts, slots: Array, origins: Array) -> Pairs:
        partners, answers = verdicts.twins(slots)
        return cls(
            verdicts.grid.rows,
            verdicts.decisions.astype(np.int64),
            partners,
            answers.decisions.astype(np.int64),
            origins,
        )

    @classmethod
    def joined(cls, parts: list[Pairs]) -> Pairs:
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def take(self, at: Array) -> Pairs:
        return Pairs(*(array[at] for array in self))

    def put(self, at: Array, source: Pairs) -> None:
        """Overwrite the marked pairs with those of `source` in the same places."""
        for mine, theirs in zip(self, source, strict=True):
            mine[at] = theirs[at]


Guide = Callable[[Pairs], tuple[Array, Array]]
"""Gradients at the rows and at their partners. Uphill leads towards the decision boundary."""


Slope = Callable[[Rows, Array], tuple[Array, Array]]
"""For rows and their decisions: each decision's probability, and its gradient."""


def output_guide(slope: Slope) -> Guide:
    """EIDIG's: against the gradient of the decided class's probability."""
    return lambda pairs: _both(slope, pairs, lambda chances, gradient: -gradient)


def loss_guide(slope: Slope) -> Guide:
    """ADF's: the gradient of the cross-entropy against each row's own decision."""
    return lambda pairs: _both(slope, pairs, lambda chances, gradient: gradient / -np.clip(chances, 1e-7, 1)[:, None])


def _both(slope: Slope, pairs: Pairs, form: Callable[[Array, Array], Array]) -> tuple[Array, Array]:
    decisions = np.concatenate([pairs.decisions, pairs.partner_decisions])
    gradient = form(*slope(np.vstack([pairs.rows, pairs.partners]), decisions))
    return gradient[: len(pairs.rows)], gradient[len(pairs.rows) :]


def approach(
    oracle: Oracle, seeds: Rows, origins: Array, checks: int, move: Callable[[Pairs, Array], Rows], *, until_new: bool
) -> Pairs:
    """The global phase: check each seed and move it, until it flips. Returns the flipping rows with far partners.

    `move` gets the open pairs and their positions among the seeds. With `until_new`, a seed moves on past a known
    finding; otherwise it stops there, and identical rows are returned once.
    """
    found = []
    rows = seeds
    at = np.arange(len(seeds))
    for remaining in reversed(range(checks)):
        verdicts = oracle.check(rows, origins[at])
        pairs = Pairs.of(verdicts, verdicts.farthest(), origins[at])
        done = verdicts.new if until_new else verdicts.flipped
        found.append(pairs.take(done))
        at = at[~done]
        if not remaining or not len(at) or not len(oracle.space.free):
            break
        rows = move(pairs.take(~done), at)
    starts = Pairs.joined(found)
    return starts.take(first_of_each(oracle.space.identities(starts.rows)))


def agreed_move(mover: Mover, guide: Guide, pairs: Pairs, rng: np.random.Generator) -> Rows:
    """ADF's global move. A vanished gradient borrows the other's signs; with no agreed column, a random one moves."""
    own, partner = guide(pairs)
    own, partner = (
        np.where(one.any(axis=1, keepdims=True), one, other) for one, other in ((own, partner), (partner, own))
    )
    moved, steps = mover.uphill(pairs.rows, own, partner)
    stuck = ~steps.any(axis=1)
    moved[stuck] = mover.step_one(pairs.rows[stuck], rng.integers(len(mover.free), size=stuck.sum()))
    return moved


def walk(
    oracle: Oracle,
    starts: Pairs,
    guide: Guide,
    rng: np.random.Generator,
    *,
    steps: int,
    rule: WalkRule,
    refresh: float = 1,
    smoothing: float = 1e-30,
    failure_limit: float = np.inf,
    energy: Callable[[Verdicts], Array] | None = None,
) -> None:
    """The local phase: from each start, step on columns that matter little, so as to keep the flip.

    Gradients are refreshed after `refresh` accepted steps, and `smoothing` is added to their sizes. Only EIDIG's code
    has a real one; the default, like the other papers' code, lets the tiny gradients of a saturated network count.
    Under `metropolis` the partner keeps its protected
    values; under the other rules it is a twin that disagrees. An `energy` of the scores of all twins may take
    the place of Metropolis's usual one, which is 0 for a flip and 1 otherwise.
    """
    if not len(starts.rows) or not len(oracle.space.free) or not steps:
        return
    mover = Mover(oracle.space, rng)
    twins = oracle.space.twins
    first_weights = mover.inverse_weights(*guide(starts), starts.rows, smoothing)
    here = starts.take(np.arange(len(starts.rows)))
    weights = first_weights.copy()

    def ask(rows: Rows, near: Pairs) -> tuple[Verdicts, Array]:
        verdicts = oracle.survey(rows, near.origins) if energy else oracle.check(rows, near.origins, near.partners)
        return verdicts, energy(verdicts) if energy else 1.0 - verdicts.flipped

    level = ask(starts.rows, starts)[1] if rule == "metropolis" else None
    streak, failures = np.zeros((2, len(starts.rows)))
    for _ in range(steps):
        verdicts, proposed = ask(mover.step_one(here.rows, choose(weights, rng)), here)
        if level is None:
            accepted = verdicts.flipped
            slots = verdicts.any_differing(rng)
        else:
            accepted = (rng.random(len(level)) < np.exp(np.minimum(level - proposed, 0))) & (verdicts.decisions >= 0)
            level = np.where(accepted, proposed, level)
            slots = verdicts.grid.slots_like(here.partners, twins.protected)
        here.put(accepted, Pairs.of(verdicts, slots, here.origins))
        streak += accepted
        if rule == "reset":
            here.put(~accepted, starts)
            weights[~accepted] = first_weights[~accepted]
            streak[~accepted] = 0
        if (due := streak >= refresh).any():
            weights[due] = mover.inverse_weights(*guide(here.take(due)), here.rows[due], smoothing)
            streak[due] = 0
        failures += ~verdicts.flipped
        if not (alive := failures < failure_limit).all():
            here = here.take(alive)
            starts = starts.take(alive)
            level = None if level is None else level[alive]
            weights = weights[alive]
            first_weights = first_weights[alive]
            streak = streak[alive]
            failures = failures[alive]
            if not alive.any():
                return
