"""Asks the model itself, never its fast path, on behalf of the checks, and counts what that costs."""

from __future__ import annotations

import copy
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd

from evenhand.errors import ModelError
from evenhand.numerics.arrays import Rows
from evenhand.numerics.randomness import stream
from evenhand.study.decisions import Answers
from evenhand.study.study import Study

CONTROL_ROWS = 5


class Checker:
    """`allowance` is how many queries the checks may spend, or None for no limit. Each check asks `affords` first."""

    def __init__(self, study: Study, allowance: int | None) -> None:
        self.study = study
        self._asked = 0
        self._resent_before = study.plan.model.resent
        self._allowance = math.inf if allowance is None else allowance
        # An odd row may draw an odd label, which must not enter the result as one of the model's classes.
        self._subject = replace(study.subject, rule=copy.deepcopy(study.rule))

    @property
    def spent(self) -> int:
        return self._asked + self.study.plan.model.resent - self._resent_before

    def keep_within(self, rows: int) -> None:
        """The checks ask about no more rows than were planned. What a limit leaves beyond those may go on retries."""
        planned = rows * self._subject.cost
        # Without a limit, this lifts the one that the search has left on the model.
        left_over = max(0, int(self._allowance) - planned) if math.isfinite(self._allowance) else None
        self.study.plan.model.allow_resending(left_over)
        self._allowance = min(self._allowance, planned)

    def affords(self, rows: int) -> bool:
        return self._asked + (rows + CONTROL_ROWS) * self._subject.cost <= self._allowance

    @contextmanager
    def reserving(self, rows: int) -> Iterator[None]:
        """Within this, the queries for so many rows are kept back, if there are that many."""
        whole = self._allowance
        if self.affords(rows):
            self._allowance -= (rows + CONTROL_ROWS) * self._subject.cost
        try:
            yield
        finally:
            self._allowance = whole

    def random(self, purpose: str) -> np.random.Generator:
        return stream(self.study.plan.setup.seed, purpose)

    def frame_of(self, rows: Rows) -> pd.DataFrame:
        """Encoded rows as the model receives them."""
        return self.study.plan.schema.decode(rows, self.study.plan.inputs)

    def ask(self, frame: pd.DataFrame) -> Answers:
        if not len(frame):
            return self._subject.blank(0)
        self._asked += len(frame) * self._subject.cost
        return self._subject.ask_frame(frame)

    def try_odd(self, frame: pd.DataFrame) -> Answers | None:
        """The answers to rows that a sound model may well refuse, or None if it does."""
        with self.expecting_refusal():
            return self.ask(frame)
        return None

    @contextmanager
    def expecting_refusal(self) -> Iterator[None]:
        """An error of the model ends the block quietly, provided that the model still answers ordinary rows."""
        try:
            with self._subject.model.probing(), warnings.catch_warnings():
                warnings.simplefilter("ignore")  # the model's complaints would be about rows that the user never gave
                yield
        except ModelError:
            self.require_working()

    def require_working(self) -> None:
        """After a refusal: a model that has broken down fails on ordinary rows too, and that error is raised."""
        with self._subject.model.asking_live():
            self.ask(self.frame_of(self.study.probe.rows[:CONTROL_ROWS]))
