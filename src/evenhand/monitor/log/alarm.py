"""An alarm on the flip rate that may be looked at after every decision."""

from __future__ import annotations

from collections.abc import Iterable

_HORIZON = 100_000  # half of the false-alarm risk is spent on changes that start before this many decisions
_ODDS = (1.25, 2, 4)
_JUMP = 0.05  # a fourth alternative, for limits near zero, whose multiples are near zero too
_CEILING = 1000  # times the threshold: evidence beyond that would only delay the all-clear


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
        low = max(limit, 1e-12)
        higher = [odds * low / (1 - low + odds * low) for odds in _ODDS] + [low + _JUMP * (1 - low)]
        self._gains = ([(1 - rate) / (1 - low) for rate in higher], [rate / low for rate in higher])
        self._winnings = [0.0] * len(higher)
        self._threshold = len(higher) / false_alarm

    def update(self, flips: Iterable[bool]) -> list[tuple[int, bool]]:
        """Takes decisions in order. Returns each change, as (decisions seen, firing)."""
        changes = []
        winnings = self._winnings
        for flipped in flips:
            self.seen += 1
            stake = _HORIZON / ((_HORIZON + self.seen) * (_HORIZON + self.seen - 1))
            winnings = [(held + stake) * gain for held, gain in zip(winnings, self._gains[flipped], strict=True)]
            total = sum(winnings)
            if total > _CEILING * self._threshold:
                winnings = [min(held, _CEILING * self._threshold) for held in winnings]
            if total < 1 if self.firing else total >= self._threshold:
                self.firing = not self.firing
                changes.append((self.seen, self.firing))
        self._winnings = winnings
        return changes
