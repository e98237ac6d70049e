"""Logged traffic as batches: a table of rows, or JSON Lines with one request's body on each line."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from evenhand.errors import DataError
from evenhand.monitor.guard import Guard, Records
from evenhand.monitor.http.bodies import holds_table, parse
from evenhand.monitor.http.exchange import Exchange
from evenhand.monitor.verdict import Verdict
from evenhand.tables.files import TableFile

_BATCH_ROWS = 10_000
_FIRST_LINE = 64 << 20

Batch = tuple[pd.Index, list[Verdict]]
"""The rows' positions in a table, or their requests' line numbers, and their verdicts."""


def holds_requests(path: Path, request_key: str | None) -> bool:
    try:
        with path.open("rb") as stream:
            return holds_table(parse(stream.readline(_FIRST_LINE)), request_key)
    except (OSError, DataError):
        return False


def replay(guard: Guard, path: Path) -> Iterator[Batch]:
    requests = holds_requests(path, guard.study.plan.setup.http.request_key)
    for batch in _of_requests(guard, path) if requests else _of_table(guard, path):
        guard.flush()  # a batch job can wait for the log, so it loses no event
        yield batch


def _of_table(guard: Guard, path: Path) -> Iterator[Batch]:
    traffic = guard.checker.traffic
    first = 0
    file = TableFile(path, guard.study.plan.setup.read, traffic.names)
    size = min(_BATCH_ROWS, guard.spec.queue)
    for number in range(file.partitions):
        frame = traffic.select(file.read(number))
        for start in range(0, len(frame), size):
            rows = frame.iloc[start : start + size]
            yield pd.RangeIndex(first + start, first + start + len(rows), name="row"), guard.check(rows)
        first += len(frame)


def _of_requests(guard: Guard, path: Path) -> Iterator[Batch]:
    lines: list[int] = []
    records: Records = []

    def gathered() -> Iterator[Batch]:
        if records:
            yield pd.Index(lines, name="line"), guard.check(guard.frame_of(records))
        del lines[:], records[:]

    with path.open("rb") as stream:
        for number, line in enumerate(stream, 1):
            if not line.strip():
                continue
            if (body := Exchange(guard, line).body) is not None:
                lines += [number] * len(body.records)
                records += body.records
            if body is None or len(records) >= _BATCH_ROWS:
                yield from gathered()
            if body is None:
                yield pd.Index([number], name="line"), guard.skip(1, "unreadable").verdicts
    yield from gathered()
