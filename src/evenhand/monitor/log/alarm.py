"""An alarm on the flip rate that may be looked at after every decision."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

_HORIZON = 100_000  # half of the false-alarm risk is spent on changes that start before this many decisions
_ODDS_RATIOS = (1.25, 2, 4)  # the higher rates to bet on, as multiples of the limit's odds
_JUMP = 0.05  # a fourth higher rate, for limits near zero, whose multiples are near zero too
_LOWEST_LIMIT = 1e-12  # stands in for a limit of zero, by which nothing can be divided
_CEILING = 1000  # times the threshold: evidence beyond that would only delay the all-clear
_ALL_CLEAR = 1  # a raised alarm ends when the winnings fall below this


class AlarmChange(NamedTuple):
    seen: int  # decisions up to the change
    firing: bool


class RateAlarm:
    """A weighted Shiryaev-Roberts statistic, the sum that CUSUM takes the maximum of.

    For each decision k and higher rate q it bets that the rate rose to q at k, with stakes that sum to one. While
    the chance of a flip stays at or below the limit, the winnings are a supermartingale, so by Ville's inequality
    they ever reach 1 / `false_alarm` with at most that probability, however long the stream is.
    """

    def __init__(self, limit: float, false_alarm: float = 0.05) -> None:
        self.limit = limit
        self.firing = False
        self.seen = 0
        allowed = max(limit, _LOWEST_LIMIT)
        higher_rates = [ratio * allowed / (1 - allowed + ratio * allowed) for ratio in _ODDS_RATIOS]
        higher_rates.append(allowed + _JUMP * (1 - allowed))
        # Each bet pays the likelihood ratio of its rate against the allowed one.
        self._gains_on_flip = [rate / allowed for rate in higher_rates]
        self._gains_otherwise = [(1 - rate) / (1 - allowed) for rate in higher_rates]
        self._winnings = [0.0] * len(higher_rates)
        self._threshold = len(higher_rates) / false_alarm

    def update(self, flips: Iterable[bool]) -> list[AlarmChange]:
        """Takes, for each decision in order, whether it flipped."""
        changes = []
        winnings = self._winnings
        ceiling = _CEILING * self._threshold
        for flipped in flips:
            self.seen += 1
            stake = _HORIZON / ((_HORIZON + self.seen) * (_HORIZON + self.seen - 1))
            gains = self._gains_on_flip if flipped else self._gains_otherwise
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
