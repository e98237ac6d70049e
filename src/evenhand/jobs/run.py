"""What every job does around its own work: describe the test, survive an interruption, and save."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from evenhand.errors import ConfigError, DataError, EvenhandError
from evenhand.measure.evidence import FlipTable
from evenhand.notices import Notice
from evenhand.results.examples import example_pairs
from evenhand.results.provenance import describe, identity
from evenhand.results.redaction import redacted
from evenhand.results.result import Result, read_summary
from evenhand.searching.search import Search
from evenhand.searching.table import FindingTable
from evenhand.study.study import Study
from evenhand.tables.spreadsheet import as_csv
from evenhand.workers.checkpoints import Checkpoint
from evenhand.workers.executor import Executor, thread_limit


class Run:
    def __init__(self, command: str, study: Study) -> None:
        self.command = command
        self.study = study
        self.warnings = list(study.plan.warnings)
        self.interruption: BaseException | None = None
        self._checkpoint: Checkpoint | None = None

    @contextmanager
    def keeping_partial_results(self) -> Iterator[None]:
        try:
            yield
        except (KeyboardInterrupt, EvenhandError) as error:
            self.interruption = error

    @contextmanager
    def sharded(self) -> Iterator[Executor]:
        """An executor whose finished shards go to a checkpoint, if there is a result folder to put it beside."""
        plan = self.study.plan
        settings = self.study.plan.settings
        if settings.resume and settings.out is None:
            raise ConfigError("resume needs the folder of the killed run. Name it with out.")
        if settings.out is not None and not settings.redact:  # a checkpoint holds rows
            self._checkpoint = Checkpoint(settings.out, identity(self.command, self.study), resume=settings.resume)
        try:
            with (
                Executor(self.study, self._checkpoint) as executor,
                thread_limit(settings.jobs, fast=self.study.subject.fast),
                self.keeping_partial_results(),
            ):
                yield executor
        finally:
            # Only an interruption or an outage is worth resuming.
            resumable = not isinstance(self.interruption, EvenhandError) or plan.model.remote
            if self._checkpoint is not None and not (resumable and self._checkpoint.holds_work):
                self._checkpoint.discard()

    def finish(
        self,
        sections: dict[str, Any],
        tables: dict[str, Iterable[pd.DataFrame]] | None = None,
        files: dict[str, bytes] | None = None,
        search: Search | None = None,
    ) -> Result:
        plan = self.study.plan
        error = self.interruption
        tables = dict(tables or {})
        files = dict(files or {})
        # Only an outage leaves an audit's earlier answers sound. Any other failure puts the whole test in doubt.
        if isinstance(error, EvenhandError) and not (
            plan.model.remote or (self.command == "search" and search and search.found)
        ):
            raise error
        if search is not None:
            sections = sections | {"search": search.summary()}
            tables["findings"] = search.table
            if search.test_rows is not None and not plan.settings.redact:
                files["tests.csv"] = as_csv([plan.schema.decode(search.test_rows, plan.inputs)])
        if error is not None:
            cause = "interrupted" if isinstance(error, KeyboardInterrupt) else "stopped by an error"
            self.warnings.insert(
                0, Notice("incomplete", f"The run was {cause}. These figures cover only what was done.")
            )
        if reused := getattr(plan.model, "reused", 0):
            self.warnings.append(
                Notice("cache", f"{reused:,} answers came from the cache, and hold only if the model is unchanged.")
            )
        previews = {
            name: table.preview() for name, table in tables.items() if isinstance(table, FlipTable | FindingTable)
        }
        summary = {
            "command": self.command,
            "complete": error is None,
            **sections,
            "warnings": [notice._asdict() for notice in self.warnings],
            "examples": {
                name: example_pairs(table, plan.schema.names, plan.settings.id) for name, table in previews.items()
            },
            **describe(self.command, self.study),
        }
        result = Result(redacted(summary) if plan.settings.redact else summary, tables, files)
        folder = destination(plan.settings.out, complete=error is None)
        if folder is not None:
            result.save(folder)
        if self._checkpoint is not None and error is None:
            self._checkpoint.discard()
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
