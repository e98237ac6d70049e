"""Frontier's scout, which finds flips in new regions, and the pair of protected values that flips most readily."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.keys import KeySet
from evenhand.oracle import Oracle
from evenhand.oracle.findings import NO_ORIGIN, paired_scores
from evenhand.strategies.frontier.boundary import BISECTIONS, Bisector
from evenhand.strategies.frontier.climbing import Climber
from evenhand.strategies.frontier.pairing import PairRecord, draw_twin_values
from evenhand.strategies.frontier.sizes import most_rows
from evenhand.strategies.method import Start
from evenhand.study.decisions import NO_ANSWER
from evenhand.study.score_rules import ToleranceRule
from evenhand.study.verdicts import differs

# Bisection's share of the scout's queries. A pocket of flips far from the boundary shows only to random rows, so
# the share falls as bisection goes on, and falls further if it has found nothing.
_FIRST_BISECTION_SHARE = 0.7
_QUERIES_TO_HALVE_SHARE = 300
_LEAST_SHARE_WITH_FINDINGS = 0.25
_LEAST_SHARE_WITHOUT_FINDINGS = 0.04

# While nothing flips there is nothing to learn between rounds, so the scout asks many rows in each call of the model.
# A climber does learn from every round, so under a tolerance the rounds stay small.
_DRY_SPELL = 200  # queries since the last finding
_QUERIES_IN_DRY_ROUND = 1024
_LINES_IN_DRY_ROUND = 128  # each bisection is one call, with a row for each line

_QUERIES_PER_LINE = BISECTIONS + 3  # the bisections, and about three more to compare both ends with a twin
_QUERIES_PER_RANDOM_ROW = 2
_CLIMBING_SHARE = 0.5  # of the random rows, under a tolerance
_REAL_SHARE = 0.25  # of the random rows, where there is data

# The search for a founder's best pair of protected values.
_TWINS_TRIED = 9
_SCOUTING_QUERIES_PER_FOUNDER = 4 * _TWINS_TRIED
_FOUNDERS_ALWAYS_ALLOWED = 4


class Founders(NamedTuple):
    """Findings of the scout, each of which starts a family."""

    rows: Rows  # (founders, columns)
    twin_values: Array  # (founders, attributes): the protected values of the twin that disagrees
    decisions: Array  # (founders,)
    origins: Array  # (founders,)
    scores: Array | None  # (founders, 2): the row's and that twin's

    def take(self, positions: Array | slice) -> Founders:
        return Founders(
            rows=self.rows[positions],
            twin_values=self.twin_values[positions],
            decisions=self.decisions[positions],
            origins=self.origins[positions],
            scores=None if self.scores is None else self.scores[positions],
        )


class Scout:
    """Compares rows with one random twin each. Some rows lie at the decision boundary, and the rest are random."""

    def __init__(self, oracle: Oracle, start: Start) -> None:
        self._oracle = oracle
        self._space = oracle.space
        self._start = start
        self._rng = start.rng
        self._bisector = Bisector(oracle, start.rng)
        self._climber = Climber(oracle.space, start.rng) if isinstance(oracle.rule, ToleranceRule) else None
        self._pairs = PairRecord(oracle.space.twins)
        self._founder_keys = KeySet()
        self._seeds_used = 0
        self._spent_bisecting = 0
        self._lines_ahead = 0.0  # bisected in a dry spell, beyond bisection's share so far
        self._findings_seen = 0
        self._queries_at_last_finding = 0

    def explore(self, queries: int) -> Iterator[Founders]:
        """Spends about this many queries, or more in a dry spell, and gives the new founders in batches."""
        is_dry = self._climber is None and self._queries_since_last_finding() >= _DRY_SPELL
        if is_dry:
            queries = max(queries, _QUERIES_IN_DRY_ROUND)
        most_queries = most_rows(self._space) * _QUERIES_PER_RANDOM_ROW
        for done in range(0, queries, most_queries):
            batch = min(most_queries, queries - done)
            lines = self._dry_line_count(batch) if is_dry else self._line_count(batch)
            yield self._explore_batch(batch, lines)

    def _queries_since_last_finding(self) -> int:
        queries = self._oracle.meter.queries
        if self._oracle.found > self._findings_seen:
            self._findings_seen = self._oracle.found
            self._queries_at_last_finding = queries
        return queries - self._queries_at_last_finding

    def _explore_batch(self, queries: int, lines: int) -> Founders:
        rows, origins = self._rows_to_try(queries, lines)
        founders = self._compare_with_a_twin(rows, origins)
        has_other_pairs = self._space.twins.size > 2
        if not has_other_pairs or not len(founders.rows):
            return founders
        # Trying other pairs costs many queries, so where flips are common only some become founders.
        most = max(_FOUNDERS_ALWAYS_ALLOWED, queries // _SCOUTING_QUERIES_PER_FOUNDER)
        founders = founders.take(slice(most))
        # Each pass improves one side of the pair and swaps the sides, so two passes improve both.
        founders = self._swap_with_best_twin(founders)
        return self._swap_with_best_twin(founders)

    def _rows_to_try(self, queries: int, lines: int) -> tuple[Rows, Array]:
        """Allowed rows at the boundary and elsewhere, and their origins (rows,)."""
        meter = self._oracle.meter
        before = meter.queries
        boundary_rows = self._bisector.boundary_rows(lines)
        spent = meter.queries - before
        self._spent_bisecting += spent

        count = max(1, (queries - spent) // _QUERIES_PER_RANDOM_ROW - len(boundary_rows))
        seeds, seed_origins = self._unused_seeds(count)
        random_rows = self._random_rows(count - len(seeds))
        if self._climber is not None:
            nearby = self._climber.rows_nearby(random_rows[: int(_CLIMBING_SHARE * len(random_rows))])
            random_rows[: len(nearby)] = nearby
        rows = np.vstack([boundary_rows, seeds, random_rows])
        origins = np.full(len(rows), NO_ORIGIN)
        origins[len(boundary_rows) : len(boundary_rows) + len(seeds)] = seed_origins

        allowed = self._space.allows(rows)
        rows = rows[allowed]
        origins = origins[allowed]
        unnumbered = origins == NO_ORIGIN
        origins[unnumbered] = self._oracle.new_origins(unnumbered.sum())
        return rows, origins

    def _lines_due(self, queries: int) -> float:
        """The lines that bisection's share of these queries pays for."""
        spent_in_turn = max(0, self._spent_bisecting - self._lines_ahead * BISECTIONS)
        share = _FIRST_BISECTION_SHARE / (1 + spent_in_turn / _QUERIES_TO_HALVE_SHARE)
        least_share = _LEAST_SHARE_WITH_FINDINGS if self._oracle.found else _LEAST_SHARE_WITHOUT_FINDINGS
        return max(share, least_share) * queries / _QUERIES_PER_LINE

    def _line_count(self, queries: int) -> int:
        """How many lines to bisect. It is rounded at random, so that a small share still buys a line now and then."""
        return int(self._lines_due(queries) + self._rng.random())

    def _dry_line_count(self, queries: int) -> int:
        """Many lines at once, and then none until bisection's share has caught up."""
        if not self._bisector.has_lines():
            return 0
        due = self._lines_due(queries)
        lines = 0
        if self._lines_ahead < due:
            affordable = int(_FIRST_BISECTION_SHARE * self._oracle.meter.remaining / _QUERIES_PER_LINE)
            lines = min(max(_LINES_IN_DRY_ROUND, int(due)), affordable)
        self._lines_ahead += lines - due
        return lines

    def _unused_seeds(self, most: int) -> tuple[Rows, Array]:
        unused = slice(self._seeds_used, self._seeds_used + most)
        seeds = self._start.seeds[unused]
        self._seeds_used += len(seeds)
        return seeds, self._start.origins[unused]

    def _random_rows(self, count: int) -> Rows:
        """Sampled rows, of which some are replaced by real ones."""
        data = self._start.data
        rows = self._space.sample_allowed(count, self._rng, data)
        if data is not None:
            replaced = np.flatnonzero(self._rng.random(len(rows)) < _REAL_SHARE)
            rows[replaced] = data[self._rng.integers(len(data), size=len(replaced))]
        return rows

    def _compare_with_a_twin(self, rows: Rows, origins: Array) -> Founders:
        """The rows that flip and have not founded a family. Those that do not flip become ends for bisection."""
        twin_values = draw_twin_values(self._space.twins, rows, 1, self._rng)[:, 0]
        own, of_twins = self._oracle.compare(rows, twin_values, origins)
        flipped = differs(self._oracle.rule, own, of_twins)
        self._bisector.remember(rows[~flipped], own.decisions[~flipped])
        if self._climber is not None and own.scores is not None and of_twins.scores is not None:
            missed = ~flipped & (of_twins.decisions != NO_ANSWER)
            self._climber.remember(rows[missed], self._oracle.rule.depth(own.scores[missed], of_twins.scores[missed]))
        flipping = np.flatnonzero(flipped)
        is_new = self._founder_keys.add(self._space.keys(rows[flipping]))
        compared = Founders(rows, twin_values, own.decisions, origins, paired_scores(own, of_twins))
        return compared.take(flipping[is_new])

    def _swap_with_best_twin(self, founders: Founders) -> Founders:
        """Replaces each founder by the disagreeing twin that is likeliest to disagree on nearby rows too.

        The founder's old protected values become those of its twin.
        """
        twins = self._space.twins
        other_values = draw_twin_values(twins, founders.rows, _TWINS_TRIED, self._rng)
        options = np.hstack([founders.twin_values[:, None], other_values])
        founder_count, option_count, attribute_count = options.shape

        rows = np.repeat(founders.rows, option_count, axis=0)
        values = options.reshape(-1, attribute_count)
        own, of_twins = self._oracle.compare(rows, values)
        flipped = differs(self._oracle.rule, own, of_twins)
        if own.scores is not None and of_twins.scores is not None:
            merits = np.abs(own.scores - of_twins.scores)
        else:
            merits = self._pairs.learn_and_rate(rows[:, twins.protected], values, flipped)

        merits = np.where(flipped, merits, -1).reshape(founder_count, option_count)
        best = np.arange(founder_count) * option_count + merits.argmax(axis=1)
        return Founders(
            rows=twins.assign(founders.rows, values[best]),
            twin_values=founders.rows[:, twins.protected],
            decisions=of_twins.decisions[best],
            origins=founders.origins,
            scores=paired_scores(of_twins.take(best), own.take(best)),
        )
