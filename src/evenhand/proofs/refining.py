"""A worker's task: split some boxes for a while, the most doubtful first, and look for an example on the way."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.proofs.bounding import Bounder
from evenhand.proofs.goals import Goal
from evenhand.proofs.pile import Pile

_BATCHES_IN_TASK = 20
_MOST_DIVES = 16
_TIME_FOR_DIVES = 0.1


@dataclass(frozen=True)
class Workshop:
    """What each worker is sent once: see `workers.pools.Context`. It holds arrays, and nothing of the user's."""

    bounder: Bounder

    runs_on_threads = True
    must_stay_here = False
    own_module = None

    def limit_threads(self, threads: int) -> None:
        """The bounds are worked out on one thread anyway."""


class Task(NamedTuple):
    goal: Goal
    records: Array
    seconds: float
    seconds_a_box: float  # as measured so far
    seed: int


class Refined(NamedTuple):
    """The `parts` make up the task's boxes exactly, apart from those in which nothing at all can happen."""

    parts: Array
    is_open: Array  # (parts,)
    examples: Array  # records of boxes in which a row may be a flip, or may have a large gap
    bounded: int
    seconds: float


def refine(workshop: Workshop, task: Task) -> Refined:
    began_at = time.monotonic()
    bounder = workshop.bounder
    goal = task.goal
    records = task.records.copy()
    records["root"] = np.arange(len(records))
    records["effort"] = 1
    examples = records[:0]
    bounded = 0
    if goal.wants_examples:
        examples, bounded = _dives(bounder, task, records, until=began_at + task.seconds)
        goal = goal.learning(examples)

    pile = Pile(records)
    closed = [records[:0]]
    largest_batch = max(1, int(task.seconds / task.seconds_a_box / (2 * _BATCHES_IN_TASK)))
    has_begun = False
    while pile.available and (not has_begun or time.monotonic() < began_at + task.seconds):
        has_begun = True
        slots, chosen = pile.lend(min(largest_batch, 1 + pile.available // 2))
        pile.remove(slots)
        is_split = goal.is_worth_splitting(chosen)
        parts = _halves(bounder, goal, chosen.compress(is_split))
        bounded += len(parts)
        goal = goal.learning(parts)
        is_open = goal.is_worth_splitting(parts)
        pile.add(parts.compress(is_open))
        closed += [chosen.compress(~is_split), parts.compress(~is_open & (parts["high"] + parts["rounding"] > 0))]
    parts = np.concatenate([pile.records(), *closed])
    examples = np.concatenate([examples, parts.take(np.argsort(-parts["low"])[:1])])
    return Refined(parts, goal.is_worth_splitting(parts), examples, bounded, time.monotonic() - began_at)


def _halves(bounder: Bounder, goal: Goal, records: Array) -> Array:
    """First one half of each box, then the other."""
    boxes = bounder.domain.halves(records["box"], records["axis"], records["cut"])
    halves = goal.records(bounder.domain, boxes, goal.bounds(bounder, boxes))
    halves["root"] = np.tile(records["root"], 2)
    return halves


def _dives(bounder: Bounder, task: Task, records: Array, until: float) -> tuple[Array, int]:
    """Follows the more promising half of a few boxes, down to where no split is left. Also counts the boxes bounded.

    Splitting by doubt shrinks all boxes alike, and would take for ever to reach a single row.
    """
    goal = task.goal
    rng = np.random.default_rng(task.seed)
    depth = 4 * len(bounder.domain.axes)  # roughly
    affordable = int(_TIME_FOR_DIVES * task.seconds / task.seconds_a_box / (2 * depth))
    count = min(max(affordable, 1), _MOST_DIVES, len(records))
    diving = records.take(rng.choice(len(records), count, replace=False))
    ended = []
    bounded = 0
    while len(diving) and time.monotonic() < until + task.seconds:
        goes_on = (diving["doubt"] > 0) & (diving["low"] < diving["high"])
        ended.append(diving.compress(~goes_on))
        halves = _halves(bounder, goal, diving.compress(goes_on))
        bounded += len(halves)
        first, second = np.split(goal.promise(halves), 2)
        takes_second = np.where(first == second, rng.random(len(first)) < 0.5, second > first)
        diving = halves.take(np.arange(len(first)) + len(first) * takes_second)
    examples = np.concatenate([*ended, diving])
    return examples.compress(examples["high"] > 0), bounded
