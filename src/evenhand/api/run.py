"""What every job does around its own work: describe the test, survive an interruption, and save."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from evenhand.engine.checks import Notice
from evenhand.engine.evidence import FindingTable, FlipTable
from evenhand.engine.study import Study
from evenhand.errors import DataError, EvenhandError
from evenhand.models.loading import file_hash
from evenhand.report.examples import example_pairs
from evenhand.report.result import Result, read_summary
from evenhand.version import __version__


class Run:
    def __init__(self, command: str, study: Study) -> None:
        self.command, self.study = command, study
        self.warnings = list(study.plan.warnings)
        self.interruption: BaseException | None = None

    @contextmanager
    def keeping_partial_results(self) -> Iterator[None]:
        try:
            yield
        except (KeyboardInterrupt, EvenhandError) as error:
            self.interruption = error

    def finish(
        self, sections: dict[str, Any], tables: dict[str, Iterable[pd.DataFrame]], files: dict[str, bytes] | None = None
    ) -> Result:
        plan, error = self.study.plan, self.interruption
        previews = {
            name: table.preview() for name, table in tables.items() if isinstance(table, FlipTable | FindingTable)
        }
        examples = {name: example_pairs(table, plan.schema.names, plan.settings.id) for name, table in previews.items()}
        # Only an outage leaves the earlier answers sound. Any other failure puts the whole test in doubt.
        if isinstance(error, EvenhandError) and not (
            plan.model.remote or (self.command == "search" and examples.get("findings"))
        ):
            raise error
        if error is not None:
            cause = "interrupted" if isinstance(error, KeyboardInterrupt) else "stopped by an error"
            self.warnings.insert(
                0, Notice("incomplete", f"The run was {cause}. These figures cover only the part that was done.")
            )
        summary = {"command": self.command, "complete": error is None, **sections, "examples": examples}
        result = Result(
            summary | describe(self.study) | {"warnings": [notice._asdict() for notice in self.warnings]}, tables, files
        )
        folder = destination(plan.settings.out, complete=error is None)
        if folder is not None:
            result.save(folder)
        if isinstance(error, EvenhandError):
            error.args = (f"{error} What was found so far is kept{f' in {folder}' if folder else ', as .result'}.",)
            error.result = result
            raise error
        if error is not None:
            warnings.warn(self.warnings[0].message, stacklevel=4)
        return result


def destination(out: Path | None, *, complete: bool) -> Path | None:
    """A partial result never takes the place of a complete one."""
    if out is None or complete:
        return out
    try:
        return out.with_name(f"{out.name}-partial") if read_summary(out).get("complete") else out
    except DataError:
        return out


def describe(study: Study) -> dict[str, Any]:
    plan, rule, path = study.plan, study.subject.rule, study.plan.dataset.path
    scored = rule.favourable if rule.favourable is not None else rule.labels.get(1) if len(rule.labels) == 2 else None
    return {
        "evenhand": __version__,
        "seed": plan.settings.seed,
        "model": {
            "kind": plan.model.description,
            "source": plan.loaded.source,
            "sha256": plan.loaded.sha256,
            "inputs": [plan.schema.names[at] for at in plan.inputs],
            "fast_path": study.subject.fast,
        },
        "data": {
            "source": None if path is None else str(path),
            "sha256": None if path is None else file_hash(path),
            "rows": plan.dataset.count if plan.has_data else 0,
            "target": plan.settings.target,
            "id": plan.settings.id,
        },
        "decision": {"kind": rule.kind, "favourable": rule.favourable, "threshold": rule.threshold, "scored": scored},
        "definition": plan.twins.definition(),
        "columns": plan.schema.describe(),
    }
