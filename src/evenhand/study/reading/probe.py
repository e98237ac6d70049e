"""Finds the reading that a model responds to, where it does not say which values it knows.

The model is asked about the same rows in both readings. Where the answers differ, it is asked once more with a
stranger in the column. The reading that is answered like the stranger is the one that the model does not know.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from evenhand.errors import EvenhandError
from evenhand.numerics.arrays import Array
from evenhand.study.reading import batches
from evenhand.study.reading.asking import Asker, AsPandas, Batch, OutOfQueries, Stranger, differing
from evenhand.study.reading.differences import Difference, Finding, Side

_FIRST_ROWS = 12
_MIXED_ROWS = 24
_MIXED_BATCHES = 3
_QUERIES_PER_FIRST_ROW = 8  # a small limit must still pay for both readings, the strangers and a second try
_ENOUGH_VOTES = 4
_FEW_COLUMNS = 3
_ENOUGH_PADDED_COLUMNS = 2
_STRANGE_TEXTS = ("zqxj", "Kvw-q")  # a model that hashes its text, or sorts it, answers the two differently
_STRANGE_NUMBER = 7919.0

Findings = dict[str | None, Finding]


class Probe:
    """`findings` starts with what is known without a query. `run` adds one for each of the other `differences`."""

    def __init__(self, asker: Asker, differences: list[Difference], findings: Findings) -> None:
        self._asker = asker
        self._differences = differences
        self.findings = dict(findings)
        self._given = set(findings)  # the table holds these in their own reading already
        self._votes: dict[str | None, list[Side | None]] = defaultdict(list)
        self._errors: dict[str | None, str] = {}  # failures that the other reading does not explain
        self._in_question = {one.name for one in self._open}  # not yet shown to leave the answers alone
        self._working: AsPandas = frozenset()  # a reading on which the model last answered

    def run(self, table: Batch, rng: np.random.Generator) -> None:
        with suppress(OutOfQueries):
            for batch in self._batches(table, rng):
                if not self._compare(batch) or not self._open:
                    break
        for difference in self._open:
            if votes := self._votes[difference.name]:
                self.findings[difference.name] = _counted(votes)
        self.findings |= {difference.name: self._without_evidence(difference) for difference in self._open}

    @property
    def _open(self) -> list[Difference]:
        return [one for one in self._differences if one.name not in self.findings]

    def _batches(self, table: Batch, rng: np.random.Generator) -> Iterator[Batch]:
        count = max(1, min(_FIRST_ROWS, self._asker.limit // _QUERIES_PER_FIRST_ROW))
        yield batches.real_rows(table, self._open, count)
        for number in range(_MIXED_BATCHES):
            mixed = batches.mixed_rows(table, self._open, _MIXED_ROWS, rng)
            yield mixed
            if number == 0:
                close = batches.close_calls(table, mixed, lambda new: self._asker.ask(new, new.rows, self._working))
                yield from [] if close is None else [close]

    def _compare(self, batch: Batch) -> bool:
        """Settles what this batch can. False if the model fails on it in every reading."""
        has_voted: set[str | None] = set()
        while self._open:
            working, telling = self._screen(batch)
            if not working:
                return False
            self._working = working[0]
            if not len(telling):
                self._in_question = set()
                break
            unjudged = [one for one in self._open if one.name not in has_voted]
            self._in_question = {one.name for one in unjudged}
            for difference in unjudged:
                # An effect may need another column to be read rightly too, so both ends are tried.
                bases = dict.fromkeys([working[0], working[-1]])
                if any(self._judge(difference, batch, telling, base) for base in bases):
                    has_voted.add(difference.name)
                if difference.name in self.findings:
                    self._spread_padding()
                    break  # the others are compared afresh, with this one read rightly
            else:
                if has_voted.intersection(one.name for one in self._open):
                    self._in_question = set()
                break
        return True

    def _screen(self, batch: Batch) -> tuple[list[AsPandas], Array]:
        """The readings on which the model answers, and the rows on which it matters which it gets."""
        found = self.findings.items()
        settled = frozenset(name for name, finding in found if finding.side == "pandas" and name not in self._given)
        names = frozenset(one.name for one in self._open)
        singles = [frozenset({one.name}) for one in self._open] if len(names) <= _FEW_COLUMNS else []
        readings = list(dict.fromkeys(settled | some for some in [frozenset(), *singles, names]))
        replies = {reading: self._asker.ask(batch, batch.rows, reading) for reading in readings}
        for kind in dict.fromkeys(one.kind for one in self._open):
            of_kind = frozenset(one.name for one in self._open if one.kind == kind)
            for reading in (settled | of_kind, settled | (names - of_kind)):
                if all(isinstance(reply, EvenhandError) for reply in replies.values()):
                    replies[reading] = self._asker.ask(batch, batch.rows, reading)
        answers = {reading: reply for reading, reply in replies.items() if not isinstance(reply, EvenhandError)}
        if not answers:
            self._errors |= dict.fromkeys(self._in_question, str(replies[settled]))
        if len(answers) < len(replies):
            return list(answers), batch.rows
        first, *others = answers.values()
        return list(answers), np.flatnonzero(np.any([differing(first, other) for other in others], axis=0))

    def _judge(self, difference: Difference, batch: Batch, rows: Array, base: AsPandas) -> bool:
        """Compares one column's readings, with the others as in `base`. True if they are answered differently."""
        name = difference.name
        tidied = self._asker.ask(batch, rows, base - {name})
        untidied = self._asker.ask(batch, rows, base | {name})
        if isinstance(tidied, EvenhandError) and isinstance(untidied, EvenhandError):
            return False
        if isinstance(tidied, EvenhandError) or isinstance(untidied, EvenhandError):
            self._judge_failure(difference, batch, rows, base)
            return True
        disputed = differing(tidied, untidied)
        if not disputed.any():
            return False
        like_tidied = np.ones(disputed.sum(), dtype=bool)
        like_untidied = like_tidied.copy()
        for text in _STRANGE_TEXTS:
            strange = self._asker.ask(batch, rows[disputed], base - {name}, Stranger(name, text))
            if isinstance(strange, EvenhandError):  # the model checks its input, and takes both readings for valid
                self.findings[name] = Finding("tidied", "unclear")
                return True
            like_tidied &= ~differing(strange, tidied[disputed])
            like_untidied &= ~differing(strange, untidied[disputed])
        votes = self._votes[name]
        for is_like_tidied, is_like_untidied in zip(like_tidied, like_untidied, strict=True):
            votes.append("pandas" if is_like_tidied else "tidied" if is_like_untidied else None)
        if len(votes) >= _ENOUGH_VOTES:
            self.findings[name] = _counted(votes)
        return True

    def _judge_failure(self, difference: Difference, batch: Batch, rows: Array, base: AsPandas) -> None:
        """The model fails on one reading. That must not be a fault in the very code that knows the values."""
        name = difference.name
        tidied = self._asker.ask(batch, rows, base - {name})
        untidied = self._asker.ask(batch, rows, base | {name})
        side: Side = "pandas" if isinstance(tidied, EvenhandError) else "tidied"
        error, answers = (tidied, untidied) if side == "pandas" else (untidied, tidied)
        assert not isinstance(answers, EvenhandError)
        refused = difference.tidied if side == "pandas" else difference.untidied
        stranger = Stranger(name, _STRANGE_NUMBER if pd.api.types.is_numeric_dtype(refused) else _STRANGE_TEXTS[0])

        cannot_take_gaps = side == "tidied" and difference.kind == "gaps"
        if cannot_take_gaps or isinstance(self._asker.ask(batch, rows, base - {name}, stranger), EvenhandError):
            self.findings[name] = Finding(side, "fails", str(error))
            return
        # It takes other values of that type, so the reading that works must be more than a stranger to it.
        strange = self._asker.ask(batch, rows, base - {name}, Stranger(name, _STRANGE_TEXTS[0]))
        if isinstance(strange, EvenhandError) or differing(strange, answers).any():
            self.findings[name] = Finding(side, "fails", str(error))
        else:
            self._errors[name] = str(error)

    def _spread_padding(self) -> None:
        """A reader trims every column or none, so the rest of a wide file needs no queries."""
        padded = [one for one in self._differences if one.kind == "padding"]
        side = self._side_of_others(padded[0]) if padded else None
        if side and sum(one.name in self.findings for one in padded) >= _ENOUGH_PADDED_COLUMNS:
            rest = [one.name for one in padded if one.name not in self.findings]
            if len(rest) > _FEW_COLUMNS:
                self.findings |= dict.fromkeys(rest, Finding(side, "follows"))

    def _side_of_others(self, difference: Difference) -> Side | None:
        """The reading of all settled columns that differ in the same way, if they agree."""
        alike = [one.name for one in self._differences if one.kind == difference.kind]
        findings = [self.findings[name] for name in alike if name in self.findings]
        sides = {None if finding.ground == "unclear" else finding.side for finding in findings}
        return sides.pop() if len(sides) == 1 else None

    def _without_evidence(self, difference: Difference) -> Finding:
        if difference.name in self._errors:
            return Finding("tidied", "unclear", self._errors[difference.name])
        side = self._side_of_others(difference)
        if {finding.side for finding in self.findings.values()} == {"pandas"}:
            side = "pandas"  # all evidence says that pandas read the training data
        if side is not None and difference.kind in ("padding", "gaps"):
            return Finding(side, "follows")
        return Finding("tidied", "unclear" if difference.name in self._in_question else "alike")


def _counted(votes: list[Side | None]) -> Finding:
    side = votes[0]
    return Finding(side, "responds") if side is not None and len(set(votes)) == 1 else Finding("tidied", "unclear")
