"""What every job does around its own work: describe the test, survive an interruption, and save."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from evenhand.config.jobs import JobOptions
from evenhand.errors import ConfigError, EvenhandError, InterruptionWarning
from evenhand.measure.evidence import EvidenceTable
from evenhand.notices import Notice
from evenhand.results.examples import example_pairs
from evenhand.results.provenance import Origin
from evenhand.results.redaction import allowed_files, redacted
from evenhand.results.result import Result
from evenhand.results.small_groups import without_individuals
from evenhand.results.storage import Tables, destination
from evenhand.study.study import Study
from evenhand.summary import FORMAT
from evenhand.summary.basics import Command
from evenhand.summary.whole import Checksums, Sections, Summary
from evenhand.trust.confirmation import Disagreement
from evenhand.workers.checkpoints import Checkpoint
from evenhand.workers.executor import Executor, thread_limit

_USERS_CALL = 4  # stack frames from here: `finish`, the job, the public function, and its caller


class Run:
    """A job adds its own `warnings`, does its work within one of the two contexts, and then calls `finish`."""

    def __init__(self, command: Command, options: JobOptions, study: Study) -> None:
        self._command = command
        self._spec = options.run
        self._study = study
        self._origin = Origin(command, options, study)
        self._checkpoint: Checkpoint | None = None
        self.warnings = list(study.plan.warnings)
        self.interruption: KeyboardInterrupt | EvenhandError | None = None

    @contextmanager
    def keeping_partial_results(self, consequence: str = "These figures cover only what was done.") -> Iterator[None]:
        try:
            yield
        except (KeyboardInterrupt, EvenhandError) as error:
            if isinstance(error, Disagreement):  # then nothing that was measured can be trusted
                raise
            self.interruption = error
            cause = "interrupted" if isinstance(error, KeyboardInterrupt) else "stopped by an error"
            notice = Notice("incomplete", f"The run was {cause}. {consequence}")
            self.warnings.insert(0, notice)

    @contextmanager
    def sharded(self) -> Iterator[Executor]:
        """An executor whose finished shards go to a checkpoint, if there is a result folder to put it beside."""
        spec = self._spec
        jobs = self._study.plan.setup.jobs
        if spec.resume and spec.out is None:
            raise ConfigError("resume needs the folder of the killed run. Name it with out.")
        if spec.out is not None and not spec.redact:  # a checkpoint holds rows
            self._checkpoint = Checkpoint(spec.out, self._origin.identity(), resume=spec.resume)
        try:
            with (
                Executor(self._study, jobs=jobs, cluster=spec.cluster, checkpoint=self._checkpoint) as executor,
                thread_limit(jobs, fast=self._study.subject.fast),
                self.keeping_partial_results(),
            ):
                yield executor
        finally:
            if self._checkpoint is not None and (self._model_is_at_fault or not self._checkpoint.holds_work):
                self._checkpoint.discard()

    @contextmanager
    def confirming(self) -> Iterator[None]:
        """For the checks that follow the shards. If those prove untrustworthy, no later run may resume from them."""
        is_refuted = False
        try:
            with thread_limit(self._study.plan.setup.jobs), self.keeping_partial_results():
                yield
        except Disagreement:
            is_refuted = True
            raise
        finally:
            if self._checkpoint is not None and (is_refuted or self._model_is_at_fault):
                self._checkpoint.discard()

    @property
    def _model_is_at_fault(self) -> bool:
        """A URL's error may be an outage. A local model's puts its earlier answers in doubt, and would come again."""
        return isinstance(self.interruption, EvenhandError) and not self._study.plan.model.remote

    def finish(
        self,
        sections: Sections,
        *,
        evidence: Mapping[str, EvidenceTable] | None = None,
        other_tables: Tables | None = None,
        files: dict[str, bytes] | None = None,
        outlasts_error: bool = False,
    ) -> Result:
        """Makes the result and saves it. With `outlasts_error`, it is kept even if the model is at fault."""
        error = self.interruption
        if error is not None and self._model_is_at_fault and not outlasts_error:
            raise error
        evidence = evidence or {}
        files = files or {}
        summary = self._summary(sections, evidence)
        if self._spec.redact:
            summary = redacted(without_individuals(summary, self._study.plan))
            files = allowed_files(sections, files)
        result = Result(summary, {**evidence, **(other_tables or {})}, files)
        folder = destination(self._spec.out, complete=error is None)
        if folder is not None:
            result.save(folder)

        if isinstance(error, EvenhandError):
            place = f" in {folder}" if folder else ", as .result"
            error.args = (f"{error} What was found so far is kept{place}.",)
            error.result = result
            raise error
        if error is not None:
            warnings.warn(self.warnings[0].message, InterruptionWarning, stacklevel=_USERS_CALL)
        elif self._checkpoint is not None:
            self._checkpoint.discard()
        return result

    def _summary(self, sections: Sections, evidence: Mapping[str, EvidenceTable]) -> Summary:
        plan = self._study.plan
        notices = self.warnings + [Notice("assumed", sentence) for sentence in plan.model.assumptions]
        if reused := plan.model.reused:
            message = f"{reused:,} answers came from the cache, and hold only if the model is unchanged."
            notices.append(Notice("cache", message))
        examples = {
            name: example_pairs(table.preview(), plan.schema.names, plan.setup.id) for name, table in evidence.items()
        }
        return {
            "format": FORMAT,
            "command": self._command,
            "complete": self.interruption is None,
            **sections,
            "warnings": [{"code": notice.code, "message": notice.message} for notice in notices],
            "examples": examples,
            **self._origin.provenance(),
            **Checksums(),
        }
