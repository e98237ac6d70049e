"""Any table of text cells, typed over the whole file and then read one partition at a time."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import pandas as pd

from evenhand.tables.files.cells import clean_rows
from evenhand.tables.files.columns import Typing, to_frame
from evenhand.tables.files.delimited import Delimited
from evenhand.tables.files.jsonl import JsonLines
from evenhand.tables.files.options import ReadOptions
from evenhand.tables.files.survey import Survey, Tally


class TextTable:
    def __init__(self, source: Delimited | JsonLines, options: ReadOptions, notes: list[str]) -> None:
        self._source = source
        self._missing = options.missing
        self._only: dict[str, Any] | None = None
        self._filled: list[int] = []
        self.rows = repeats = 0
        surveys: dict[str, Survey] = defaultdict(Survey)
        for partition in range(len(source.ranges)):
            columns, repeated = self._clean(partition)
            for name, column in columns.items():
                surveys[name].add(column, partition)
            if rows := len(next(iter(columns.values()), ())):
                self._filled.append(partition)
            self.rows = self.rows + rows
            repeats = repeats + repeated
            if len(source.ranges) == 1:  # a small file need not be parsed twice
                self._only = columns
        if repeats:
            notes.append(f"Rows that repeat the header were dropped ({repeats:,}).")
        self.partitions = len(self._filled)
        self.names = [name for name, seen in surveys.items() if seen["filled"] or name not in source.unnamed]
        typing = Typing(surveys, self.rows, source.separator, options, self._place, notes)
        self._types = {name: typing.settle(name) for name in self.names}

    def read(self, partition: int) -> pd.DataFrame:
        return to_frame(self._only or self._clean(self._filled[partition])[0], self._types)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_only": None}

    def _clean(self, partition: int) -> tuple[dict[str, Any], int]:
        return clean_rows(self._source.cells(partition), self._source.header, self._missing)

    def _place(self, name: str, tally: Tally) -> str:
        return self._source.place(tally.partition, name, tally.example)
