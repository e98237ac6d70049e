"""Whom a request is about, and how a repeat of it is known."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from evenhand.summary.basics import Row, Value
from evenhand.tables.frames import as_frame, labels_by_name
from evenhand.values import plain

RETRY_HEADER = "idempotency-key"
# Two clients may send the same body about two people, whom only their credentials tell apart.
CLIENT_HEADERS = ("authorization", "cookie", "x-api-key")


class Origin(NamedTuple):
    digest: str  # the same for a retry
    people: list[Value] | None  # each row's cell in the id column


def of_http(
    target: str, headers: Mapping[str, str], document: Any, records: list[Row], people: list[Value] | None
) -> Origin:
    """`target` is the path with its query, and the headers' names are in lower case."""
    if key := headers.get(RETRY_HEADER):
        return Origin(digest_of(key, records, people), people)
    return Origin(digest_of(target, [headers.get(name) for name in CLIENT_HEADERS], document), people)


def of_rows(rows: Any, selected: pd.DataFrame, id_column: str | None) -> Origin:
    """For a caller in this process. Every column counts, and so does the index."""
    frame = as_frame(rows)
    if len(frame) != len(selected):
        frame = selected
    labels = labels_by_name(frame)
    people = None
    if id_column in labels:
        people = list(map(plain, frame[labels[id_column]].tolist()))
    elif id_column is not None and id_column in frame.index.names:
        people = list(map(plain, frame.index.get_level_values(id_column).tolist()))
    cells = {name: frame[label].to_numpy(dtype=object).tolist() for name, label in labels.items()}
    return Origin(digest_of(cells, frame.index.tolist()), people)


def digest_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()
