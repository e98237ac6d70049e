"""Logged traffic as batches: a table of rows, or JSON Lines with one request's body on each line."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from evenhand.errors import DataError
from evenhand.monitor.guard import Guard
from evenhand.monitor.http.bodies import holds_table, parse
from evenhand.monitor.http.exchange import Exchange
from evenhand.monitor.verdict import Verdict
from evenhand.summary.basics import Row
from evenhand.tables import alignment
from evenhand.tables.files.table import TableFile

_BATCH_ROWS = 10_000
_LONGEST_FIRST_LINE = 64 << 20


class Batch(NamedTuple):
    places: pd.Index[Any]  # each row's position in the table, or its request's line number
    verdicts: list[Verdict]


def holds_requests(path: Path, request_key: str | None) -> bool:
    """Whether the first line is a request's body, and not a table's header or row."""
    try:
        with path.open("rb") as stream:
            return holds_table(parse(stream.readline(_LONGEST_FIRST_LINE)), request_key)
    except (OSError, DataError):
        return False


def replay(guard: Guard, path: Path) -> Iterator[Batch]:
    if holds_requests(path, guard.study.plan.setup.http.request_key):
        batches = _replay_requests(guard, path)
    else:
        batches = _replay_table(guard, path)
    for batch in batches:
        guard.flush()  # a batch job can wait for the log, so it loses no event
        yield batch


def _replay_table(guard: Guard, path: Path) -> Iterator[Batch]:
    traffic = guard.checker.traffic
    reference = guard.study.plan.dataset
    numbers = [column.name for column in traffic.columns if column.numeric and column.name in traffic.required]
    file = TableFile(path, reference.read, reference.tidied_names(traffic.names), reference.tidied_names(numbers))
    tested = {column.label: column.values for column in traffic.columns if column.kind == "category"}
    size = min(_BATCH_ROWS, guard.spec.queue)
    done = 0
    for partition in range(file.partitions):
        frame = traffic.select(file.read(partition).rename(columns=reference.renamed))
        frame = alignment.respell(alignment.respellings(frame, tested), frame)
        for start in range(0, len(frame), size):
            rows = frame.iloc[start : start + size]
            yield Batch(pd.RangeIndex(done, done + len(rows), name="row"), guard.check_batch(rows))
            done += len(rows)


def _replay_requests(guard: Guard, path: Path) -> Iterator[Batch]:
    line_numbers: list[int] = []  # one for each record
    records: list[Row] = []

    def check_gathered() -> Iterator[Batch]:
        if records:
            rows = guard.checker.traffic.from_records(records)
            yield Batch(pd.Index(line_numbers, name="line"), guard.check_batch(rows))
        line_numbers.clear()
        records.clear()

    with path.open("rb") as stream:
        for number, line in enumerate(stream, 1):
            if not line.strip():
                continue
            body = Exchange(guard, line).body
            if body is None:
                yield from check_gathered()  # first, to keep the file's order
                yield Batch(pd.Index([number], name="line"), guard.skip(1, "unreadable").verdicts)
                continue
            line_numbers += [number] * len(body.records)
            records += body.records
            if len(records) >= _BATCH_ROWS:
                yield from check_gathered()
    yield from check_gathered()
