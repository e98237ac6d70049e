"""A search's findings as an evidence table."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from evenhand.domain.realism.neighbours import Neighbours
from evenhand.measure.evidence import evidence
from evenhand.oracle import Findings
from evenhand.study.study import Study
from evenhand.workers.spool import Spool

EXACT_DISTANCES = 50_000
_QUICK_EFFORT = 4
_PREVIEW_ROWS = 2000


class FindingTable:
    """Holds findings as arrays, and decodes and rates them only when somebody reads them."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self.spool: Spool[Findings] = Spool(Findings.joined)
        self.append(Findings.none(len(study.plan.schema), len(study.plan.twins.columns)))

    def append(self, part: Findings) -> None:
        self.spool.append(part, len(part.rows), part.rows.shape[1] + 10)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        done = 0
        for part in self.spool:
            table = self._decoded(part)
            if self._study.can_judge_realism:
                exact = max(0, EXACT_DISTANCES - done)
                table["_realism"] = self._study.realism.score(part.rows) if len(table) else 0.0
                table["_distance"] = np.concatenate(
                    [
                        self._neighbours.distances(part.rows[:exact]),
                        self._neighbours.distances(part.rows[exact:], _QUICK_EFFORT),
                    ]
                )
            yield table.set_axis(range(done, done + len(table)))
            done += len(table)

    def preview(self) -> pd.DataFrame:
        first = self.spool.first()
        return self._decoded(first.take(np.arange(0, len(first.rows), 1 + len(first.rows) // _PREVIEW_ROWS)))

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self._study.plan.schema, self._study.plan.rows)

    def _decoded(self, findings: Findings) -> pd.DataFrame:
        plan = self._study.plan
        schema = self._study.plan.schema
        partners = findings.rows.copy()
        partners[:, plan.twins.columns] = findings.twin_values
        # An id would pin a generated row on a real person.
        shown = [at for at, name in enumerate(schema.names) if name != plan.settings.id or schema.is_read[at]]
        own = schema.decode(findings.rows, shown)
        answers = (findings.decisions, findings.scores)
        table = evidence(own, (findings.rows, partners), *answers, schema, plan.twins, self._study.subject.rule)
        severity = dict(zip(("_qid", "_qid_entropy"), findings.severity.T, strict=True)) if "_score" in table else {}
        return table.assign(**severity, _seed=findings.origins)
