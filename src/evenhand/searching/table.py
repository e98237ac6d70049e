"""A search's findings as an evidence table."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from evenhand.domain.realism.neighbours import Neighbours
from evenhand.measure.evidence import Pairs, evidence
from evenhand.numerics.arrays import Array, Rows
from evenhand.oracle import Findings
from evenhand.study.study import Study
from evenhand.workers.spool import Spool

EXACT_DISTANCES = 50_000
"""So many findings get their exact distance to the nearest real row. Later ones get a quick upper bound."""
_QUICK_EFFORT = 2
_PREVIEW_ROWS = 2000
_CELLS_PER_PART = 10_000_000
_CELLS_BESIDE_ROW = 10  # about how many numbers a finding holds besides its row


class FindingTable:
    """Holds findings as arrays, and decodes and rates them only when somebody reads them."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._spool: Spool[Findings] = Spool(Findings.joined)
        self.append(Findings.blank(0, len(study.plan.schema), len(study.plan.twins.columns)))

    def append(self, part: Findings) -> None:
        self._spool.append(part, len(part.rows), part.rows.shape[1] + _CELLS_BESIDE_ROW)

    @property
    def count(self) -> int:
        return self._spool.count

    def pairs(self, positions: Array) -> Pairs:
        located = self._spool.locate(positions, lambda part: len(part.rows))
        return self._as_pairs(Findings.joined([part.take(within) for part, within in located]))

    def _as_pairs(self, findings: Findings) -> Pairs:
        twin_rows = findings.rows.copy()
        twin_rows[:, self._study.plan.twins.columns] = findings.twin_values
        return Pairs(findings.rows, twin_rows, findings.decisions, findings.scores)

    def encoded_rows(self) -> Rows:
        return np.vstack([part.rows for part in self._spool])

    def __iter__(self) -> Iterator[pd.DataFrame]:
        done = 0
        for part in self._parts():
            table = self._decoded(part)
            if self._study.can_judge_realism:
                table["_realism"] = self._study.realism.score(part.rows) if len(table) else 0.0
                table["_distance"] = self._distances(part.rows, exact=max(0, EXACT_DISTANCES - done))
            yield table.set_axis(range(done, done + len(table)))
            done += len(table)

    def _parts(self) -> Iterator[Findings]:
        """Decoding and writing a part takes several copies of it, so a wide table goes a few rows at a time."""
        size = max(1, _CELLS_PER_PART // len(self._study.plan.schema))
        for stored in self._spool:
            for start in range(0, max(1, len(stored.rows)), size):
                yield stored.part(start, start + size)

    def preview(self) -> pd.DataFrame:
        first = self._spool.first()
        step = 1 + len(first.rows) // _PREVIEW_ROWS
        return self._decoded(first.take(np.arange(0, len(first.rows), step)))

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self._study.plan.schema, self._study.plan.rows)

    def _distances(self, rows: Rows, exact: int) -> Array:
        careful = self._neighbours.distances(rows[:exact])
        quick = self._neighbours.distances(rows[exact:], _QUICK_EFFORT)
        return np.concatenate([careful, quick])

    def _decoded(self, findings: Findings) -> pd.DataFrame:
        plan = self._study.plan
        schema = plan.schema
        # An id would pin a generated row on a real person.
        shown = [column for column, name in enumerate(schema.names) if name != plan.setup.id or schema.is_read[column]]
        table = evidence(self._study, schema.decode(findings.rows, shown), self._as_pairs(findings))
        if "_score" in table:
            table = table.assign(_qid=findings.severity[:, 0], _qid_entropy=findings.severity[:, 1])
        return table.assign(_seed=findings.origins)
