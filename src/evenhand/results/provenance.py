"""What a result records about the test itself, so that it can be read, repeated and verified later."""

from __future__ import annotations

import hashlib
import json
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from evenhand.config import FORMAT
from evenhand.config.jobs import JobOptions, RepairOptions
from evenhand.config.recording import RecordedOptions, as_json_table, recorded
from evenhand.config.secrets import may_hold_secrets
from evenhand.hashes import file_hash
from evenhand.models.prepared import PreparedModel
from evenhand.results.object_hashes import frame_hash, object_hash
from evenhand.study.stored_rule import record_of
from evenhand.study.study import Study
from evenhand.summary.basics import Command
from evenhand.summary.provenance import DataRecord, ModelRecord, PrepareRecord, Provenance
from evenhand.values import plain
from evenhand.version import __version__

_HASH_ROUNDS = 50_000


class Origin:
    """The command, options, model and data from which a result comes."""

    def __init__(self, command: Command, options: JobOptions, study: Study) -> None:
        self._command = command
        self._options = options
        self._study = study
        self._plan = study.plan

    def provenance(self) -> Provenance:
        plan = self._plan
        model_source = _absolute(plan.loaded.source)
        data_source = _absolute(plan.dataset.path)
        sources = as_json_table({"format": FORMAT, "model": model_source, "data": data_source})
        return {
            "definition": plan.twins.definition(),
            "decision": record_of(self._study.rule),
            "model": self._model_record(model_source),
            "data": self._data_record(data_source),
            "columns": plan.schema.describe(),
            "redacted": self._options.run.redact,
            "settings": sources | self._settings(),
            "reproduce": self._options.typed or f"evenhand {self._command}{self._to_fill_in()} --config evenhand.toml",
            "evenhand": __version__,
            "date": datetime.now(UTC).date().isoformat(),
        }

    def _to_fill_in(self) -> str:
        """Arguments for what was passed in memory, which no config can name."""
        plan = self._plan
        settings = self._settings()
        arguments = ""
        if plan.loaded.source is None or (plan.has_data and plan.dataset.path is None):
            arguments = " MODEL DATA" if plan.has_data else " MODEL"
        if self._feature_code() and "prepare" not in settings:
            arguments += " --prepare MODULE:FUNCTION"
        if plan.demographics is not None and plan.demographics.path is None:
            arguments += " --demographics FILE"
        if isinstance(self._options, RepairOptions):
            if self._options.repair.holdout is not None and "holdout" not in settings:
                arguments += " --holdout FILE"
            if self._options.repair.train is not None and "train" not in settings:
                arguments += " --train MODULE:FUNCTION"
        return arguments

    def identity(self) -> dict[str, object]:
        """What must be the same for a checkpoint to be resumed.

        Checkpoints store these keys, and the error shows the one that differs: "... a run with another data set".
        """
        plan = self._plan
        return {
            "command": self._command,
            "config": {"format": FORMAT} | self._settings(),
            "data set": self._data_file_hash or hashlib.sha256(plan.rows.tobytes()).hexdigest(),
            "model": [plan.loaded.sha256 or plan.loaded.source, self._study.fingerprint],
            **({"prepare": code} if (code := self._feature_code()) else {}),
            **({"demographics table": digest} if (digest := self._demographics_hash) else {}),
            **self._unrecorded(),
        }

    def _data_record(self, source: str | None) -> DataRecord:
        plan = self._plan
        record: DataRecord = {
            "source": source,
            "sha256": self._data_file_hash,
            "rows": plan.dataset.count if plan.has_data else 0,
            "array": isinstance(plan.setup.data, np.ndarray),
        }
        if plan.has_data and source is None:
            given = self._options.setup.data
            record["object_sha256"] = frame_hash(given if isinstance(given, pd.DataFrame) else plan.dataset.frame)
        if (joined := plan.demographics) is not None:
            record["demographics"] = {
                "source": _absolute(joined.path),
                "sha256": None if joined.path is None else self._demographics_hash,
                "columns": joined.columns,
                **joined.counts,  # type: ignore[typeddict-item]  # the optional hash is added below
            }
            if joined.path is None:
                record["demographics"]["object_sha256"] = joined.join.digest()
        return record

    def _feature_code(self) -> PrepareRecord | None:
        model = self._plan.model
        if not isinstance(model, PreparedModel):
            return None
        return {"name": model.name, "sha256": model.sha256, "padded": model.is_padded}

    def _unrecorded(self) -> dict[str, str]:
        """What the settings leave out may still choose the model. The hash is slow, because it may be of a secret."""
        extra = self._plan.setup.http.extra
        if not may_hold_secrets(extra):
            return {}
        text = json.dumps(extra, sort_keys=True, default=str)
        return {"http.extra": hashlib.pbkdf2_hmac("sha256", text.encode(), b"evenhand", _HASH_ROUNDS).hex()}

    def _model_record(self, source: str | None) -> ModelRecord:
        plan = self._study.plan
        subject = self._study.subject
        record: ModelRecord = {
            "kind": plan.model.description,
            "source": source,
            "sha256": plan.loaded.sha256,
            "inputs": [plain(plan.schema.columns[column].label) for column in plan.inputs],
            "fast_path": subject.fast,
        }
        if code := self._feature_code():
            record["prepare"] = code
            if code["sha256"] is None and (digest := object_hash(self._options.setup.prepare)):
                code["object_sha256"] = digest
        if source is None and (digest := object_hash(self._options.setup.model)):
            record["object_sha256"] = digest
        run = self._options.run
        if run.model_name:
            record["name"] = run.model_name
        if run.model_version:
            record["version"] = run.model_version
        if run.model_owner:
            record["owner"] = run.model_owner
        if any(warning.code == "fast-path" for warning in plan.warnings):  # the audit itself has switched it off
            record["no_fast_path"] = "The model contradicted it."
        elif subject.no_fast_path is not None:
            record["no_fast_path"] = subject.no_fast_path
        return record

    def _settings(self) -> RecordedOptions:
        """The user's options. The plan's version of them wins, since it calls an array's columns by their names."""
        return self._options.recorded | recorded(self._plan.setup)

    @cached_property
    def _data_file_hash(self) -> str | None:
        path = self._plan.dataset.path
        return None if path is None else file_hash(path)

    @cached_property
    def _demographics_hash(self) -> str | None:
        joined = self._plan.demographics
        if joined is None:
            return None
        return joined.join.digest() if joined.path is None else file_hash(joined.path)


def _absolute(source: str | Path | None) -> str | None:
    if source is None:
        return None
    is_url = isinstance(source, str) and "://" in source
    return str(source) if is_url else str(Path(source).absolute())
