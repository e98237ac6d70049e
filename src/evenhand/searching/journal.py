"""A slow model's answers within one search shard. A shard is deterministic, so replaying them resumes it for free."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path

import numpy as np

from evenhand.numerics.arrays import Rows
from evenhand.study.decisions import Answers
from evenhand.study.subject import Subject


class Journal:
    """One JSON line per call: a digest of the rows, the decisions, the scores and the labels."""

    def __init__(self, path: Path, subject: Subject) -> None:
        self._subject = subject
        self._path = path
        self._replayed: int | None = 0  # bytes, until the journal has no more to give

    def __call__(self, rows: Rows) -> Answers:
        digest = hashlib.blake2b(rows.tobytes(), digest_size=12).hexdigest()
        if self._replayed is not None and (answers := self._replay(digest, self._replayed)) is not None:
            return answers
        decisions, scores = answers = self._subject.ask(rows)
        labels = list(self._subject.rule.labels.items())
        with self._path.open("a", encoding="utf-8") as file:
            file.write(
                json.dumps([digest, decisions.tolist(), None if scores is None else scores.tolist(), labels]) + "\n"
            )
        return answers

    def _replay(self, digest: str, position: int) -> Answers | None:
        with self._path.open("a+b") as file:
            file.seek(position)
            line = file.readline()
            if line.endswith(b"\n") and line.startswith(f'["{digest}"'.encode()):
                _, decisions, scores, labels = json.loads(line)
                self._subject.rule.labels.update(labels)
                self._replayed = file.tell()
                return Answers(np.array(decisions), None if scores is None else np.array(scores))
            file.truncate(position)
        self._replayed = None
        return None
