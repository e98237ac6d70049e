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
    """Asks like `Subject.ask`. Each call is one JSON line: a digest of the rows, the decisions, scores and labels."""

    def __init__(self, path: Path, subject: Subject) -> None:
        self._subject = subject
        self._path = path
        self._replaying = True
        self._offset = 0  # of the next line to replay

    def __call__(self, rows: Rows) -> Answers:
        digest = hashlib.blake2b(rows.tobytes(), digest_size=12).hexdigest()
        if self._replaying and (replayed := self._replay(digest)) is not None:
            return replayed
        answers = self._subject.ask(rows)
        scores = None if answers.scores is None else answers.scores.tolist()
        line = json.dumps([digest, answers.decisions.tolist(), scores, list(self._subject.rule.labels.items())])
        with self._path.open("a", encoding="utf-8") as file:
            file.write(line + "\n")
        return answers

    def _replay(self, digest: str) -> Answers | None:
        """The next line's answers. If it is torn or about other rows, it and all later lines are deleted."""
        with self._path.open("a+b") as file:
            file.seek(self._offset)
            line = file.readline()
            if not line.endswith(b"\n") or not line.startswith(f'["{digest}"'.encode()):
                file.truncate(self._offset)
                self._replaying = False
                return None
            self._offset = file.tell()
        _, decisions, scores, labels = json.loads(line)
        self._subject.rule.learn(dict(labels))
        return Answers(np.array(decisions), None if scores is None else np.array(scores))
