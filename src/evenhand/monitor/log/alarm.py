"""Alarms on the flip rate and on impact ratios, which may be looked at after every decision."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

_HORIZON = 100_000  # half of the false-alarm risk is spent on changes that start before this many decisions
_ODDS_RATIOS = (1.25, 2, 4)  # the higher rates to bet on, as multiples of the limit's odds
_JUMP = 0.05  # a fourth higher rate, for limits near zero, whose multiples are near zero too
_LOWEST_LIMIT = 1e-12  # stands in for a limit of zero, by which nothing can be divided
_CEILING = 1000  # times the threshold: evidence beyond that would only delay the all-clear
_ALL_CLEAR = 1  # a raised alarm ends when the winnings fall below this
_PAIR_HORIZON = 2000  # in rounds, of which a small group has few
_FRACTIONS = (0.03, 0.1, 0.3, 0.7)  # of the winnings to bet on a shortfall: small ones suit a ratio near the limit

Evidence = dict[str, Any]
"""All that an alarm has learnt, as JSON holds it."""


class AlarmChange(NamedTuple):
    seen: int  # decisions up to the change
    firing: bool


class _Bets:
    """A weighted Shiryaev-Roberts statistic, the sum that CUSUM takes the maximum of.

    In each round it places `count` new bets that a limit is broken from then on, with stakes that sum to one over all
    rounds. While the limit holds, no bet is expected to gain, so the winnings are a supermartingale. By Ville's
    inequality they then ever reach 1 / `false_alarm` with at most that probability, however long the stream is.
    """

    def __init__(self, count: int, false_alarm: float, horizon: int) -> None:
        self.firing = False
        self.seen = 0
        self._winnings = [0.0] * count
        self._threshold = count / false_alarm
        self._horizon = horizon

    def settle(self, rounds: Iterable[Sequence[float]]) -> list[AlarmChange]:
        """Takes, for each round, what each kind of bet pays for a stake of 1."""
        changes = []
        winnings = self._winnings
        horizon = self._horizon
        ceiling = _CEILING * self._threshold
        for gains in rounds:
            self.seen += 1
            stake = horizon / ((horizon + self.seen) * (horizon + self.seen - 1))
            winnings = [(held + stake) * gain for held, gain in zip(winnings, gains, strict=True)]
            total = sum(winnings)
            if total > ceiling:
                winnings = [min(held, ceiling) for held in winnings]
            firing = total >= (_ALL_CLEAR if self.firing else self._threshold)
            if firing != self.firing:
                self.firing = firing
                changes.append(AlarmChange(self.seen, firing))
        self._winnings = winnings
        return changes

    def evidence(self) -> Evidence:
        return {"firing": self.firing, "seen": self.seen, "winnings": self._winnings}

    def restore(self, evidence: Evidence) -> None:
        self.firing = evidence["firing"]
        self.seen = evidence["seen"]
        self._winnings = evidence["winnings"]

    def start_raised(self) -> None:
        """For an alarm of which only that is known: the least evidence that raises it."""
        self.firing = True
        self._winnings = [self._threshold / len(self._winnings)] * len(self._winnings)


class RateAlarm(_Bets):
    """Each decision is a round, with bets that the chance of a flip is one of some rates above the limit."""

    def __init__(self, limit: float, false_alarm: float = 0.05) -> None:
        self.limit = limit
        allowed = max(limit, _LOWEST_LIMIT)
        higher_rates = [ratio * allowed / (1 - allowed + ratio * allowed) for ratio in _ODDS_RATIOS]
        higher_rates.append(allowed + _JUMP * (1 - allowed))
        # Each bet pays the likelihood ratio of its rate against the allowed one.
        self._gains_on_flip = [rate / allowed for rate in higher_rates]
        self._gains_otherwise = [(1 - rate) / (1 - allowed) for rate in higher_rates]
        super().__init__(len(higher_rates), false_alarm, _HORIZON)

    def update(self, flips: Iterable[bool]) -> list[AlarmChange]:
        """Takes, for each decision in order, whether it flipped."""
        return self.settle(self._gains_on_flip if flipped else self._gains_otherwise for flipped in flips)


class Pair(NamedTuple):
    """`group` is suspected of getting too little of the `reference` group's approval."""

    attribute: str
    group: str
    reference: str


class ImpactChange(NamedTuple):
    seen: int
    pair: Pair | None  # the one that raised the alarm; None for the all-clear


class _PairBets(_Bets):
    """A round ends once both groups have had a decision in it, so no assumption is made about who applies when.

    Its shortfall is the limit times the reference's approval in the round, less the group's. While the ratio keeps
    the limit, that is not expected to be above 0.
    """

    def __init__(self, limit: float, false_alarm: float) -> None:
        super().__init__(len(_FRACTIONS), false_alarm, _PAIR_HORIZON)
        self._limit = limit
        self._at_start = (0, 0, 0, 0)

    def observe(self, totals: tuple[int, int, int, int]) -> list[AlarmChange]:
        """`totals` are all decisions and approvals so far: the group's, and then the reference's."""
        if totals[0] == self._at_start[0] or totals[2] == self._at_start[2]:
            return []
        decided, approved, decided_there, approved_there = (
            now - then for now, then in zip(totals, self._at_start, strict=True)
        )
        self._at_start = totals
        shortfall = self._limit * approved_there / decided_there - approved / decided
        return self.settle([[1 + fraction * shortfall for fraction in _FRACTIONS]])

    def evidence(self) -> Evidence:
        return {**super().evidence(), "at_start": self._at_start}

    def restore(self, evidence: Evidence) -> None:
        super().restore(evidence)
        self._at_start = evidence["at_start"]


class ImpactAlarm:
    """Watches each pair of groups of `min_group_rows` decisions, since any group may turn out to be the highest.

    The pairs share `false_alarm`: the n-th to be watched gets 1 / (n (n + 1)) of it, and those parts sum to 1.
    `references` holds the named reference group of each attribute that has one, and `own_limits` its limit.
    """

    def __init__(
        self,
        limit: float,
        false_alarm: float,
        min_group_rows: int,
        references: Mapping[str, str],
        own_limits: Mapping[str, float] | None = None,
    ) -> None:
        self.limit = limit
        self._own_limits = own_limits or {}
        self.seen = 0
        self._false_alarm = false_alarm
        self._min_group_rows = min_group_rows
        self._references = references
        self._forget()

    def _forget(self) -> None:
        self._decided: Counter[tuple[str, str]] = Counter()
        self._approved: Counter[tuple[str, str]] = Counter()
        self._bets: dict[Pair, _PairBets] = {}
        self._pairs_of: dict[tuple[str, str], list[Pair]] = {}  # for each group that is large enough
        self._firing: set[Pair] = set()

    @property
    def firing(self) -> bool:
        return bool(self._firing)

    def limit_of(self, attribute: str) -> float:
        return self._own_limits.get(attribute, self.limit)

    def update(self, groups: Mapping[str, Sequence[str | None]], approvals: Sequence[bool]) -> list[ImpactChange]:
        """Takes, for each decision in order, its group under each attribute or None, and whether it approved."""
        changes = []
        for at, is_approved in enumerate(approvals):
            self.seen += 1
            was_firing = self.firing
            for attribute, names in groups.items():
                if (group := names[at]) is not None:
                    self._add(attribute, group, is_approved)
            if self.firing != was_firing:
                changes.append(ImpactChange(self.seen, min(self._firing, default=None)))
        return changes

    def evidence(self) -> Evidence:
        return {
            "seen": self.seen,
            "groups": [[*key, decided, self._approved[key]] for key, decided in self._decided.items()],
            "watched": list(self._pairs_of),
            "bets": [bets.evidence() for bets in self._bets.values()],
        }

    def restore(self, evidence: Evidence) -> None:
        self._forget()
        self.seen = evidence["seen"]
        for attribute, group, decided, approved in evidence["groups"]:
            self._decided[attribute, group] = decided
            self._approved[attribute, group] = approved
        for attribute, group in evidence["watched"]:  # in the same order, so each pair gets the same share again
            self._start_watching(attribute, group)
        for bets, stored in zip(self._bets.values(), evidence["bets"], strict=True):
            bets.restore(stored)
        self._firing = {pair for pair, bets in self._bets.items() if bets.firing}

    def _add(self, attribute: str, group: str, is_approved: bool) -> None:
        key = (attribute, group)
        self._decided[key] += 1
        self._approved[key] += is_approved
        if self._decided[key] == self._min_group_rows:
            self._start_watching(attribute, group)
        for pair in self._pairs_of.get(key, []):
            own = (attribute, pair.group)
            other = (attribute, pair.reference)
            totals = (self._decided[own], self._approved[own], self._decided[other], self._approved[other])
            if self._bets[pair].observe(totals):
                self._firing ^= {pair}

    def _start_watching(self, attribute: str, group: str) -> None:
        others = [name for its_attribute, name in self._pairs_of if its_attribute == attribute]
        self._pairs_of[attribute, group] = []
        for other in others:
            for pair in (Pair(attribute, group, other), Pair(attribute, other, group)):
                if self._references.get(attribute, pair.reference) == pair.reference:
                    number = len(self._bets) + 1
                    self._bets[pair] = _PairBets(self.limit_of(attribute), self._false_alarm / (number * (number + 1)))
                    self._pairs_of[attribute, group].append(pair)
                    self._pairs_of[attribute, other].append(pair)
