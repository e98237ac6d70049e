"""The result of a run, and its folder."""

from __future__ import annotations

import copy
import hashlib
import json
import os
import pickle
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import pyarrow as pa

from evenhand.config.writing import toml_text
from evenhand.errors import ConfigError, DataError
from evenhand.hashes import file_hash
from evenhand.report import gating, html
from evenhand.report.terminal import summary_text
from evenhand.results.folder import RESULT_FILE, replacing
from evenhand.results.parquet import _write_parquet
from evenhand.tables.spreadsheet import write_table

FORMAT = 1
_TABLES = ("flips", "findings", "rows")


class Result:
    """What `audit`, `search` and `repair` return. docs/results.md describes every field."""

    def __init__(
        self,
        summary: dict[str, Any],
        tables: dict[str, Iterable[pd.DataFrame]] | None = None,
        files: dict[str, bytes] | None = None,
    ) -> None:
        self._summary = {"format": FORMAT, **summary}
        self._tables = tables or {}
        self._files = files or {}

    @cached_property
    def flips(self) -> pd.DataFrame:
        """Each real row that flips, beside the twin that shows it most clearly."""
        return self._table("flips")

    @cached_property
    def findings(self) -> pd.DataFrame:
        """Each generated row that flips, beside its twin."""
        return self._table("findings")

    def _table(self, name: str) -> pd.DataFrame:
        parts = list(self._tables.get(name, []))
        return pd.concat(parts) if parts else pd.DataFrame()

    def model(self, method: str | None = None) -> Any:
        """A repaired model, by default the recommended one: an estimator, or an ONNX file's bytes.

        An estimator is unpickled, so call this only on a result that you trust.
        """
        files = {repair["method"]: repair["model"] for repair in self._summary.get("repairs", []) if repair["model"]}
        name = files.get(method or self._summary.get("recommended"))
        if name is None:
            raise DataError(
                f"This result has no {method or 'recommended'} model. It has: {', '.join(files) or 'none'}."
            )
        return self._files[name] if name.endswith(".onnx") else pickle.loads(self._files[name])

    def to_dict(self) -> dict[str, Any]:
        """The contents of result.json."""
        return copy.deepcopy(self._summary)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the result folder, replacing an earlier result there in one step."""
        owned = {RESULT_FILE, *(f"{name}.parquet" for name in _TABLES), *_files_of(Path(folder))}
        with replacing(Path(folder), owned) as scratch:
            for name, parts in {} if self._summary["redacted"] else self._tables.items():
                _write_parquet(parts, scratch / f"{name}.parquet")
            for name, content in (self._documents() | self._files).items():
                (scratch / name).write_bytes(content)
            self._summary["files"] = {file.name: file_hash(file) for file in sorted(scratch.iterdir())}
            self._summary["sha256"] = summary_hash(self._summary)
            (scratch / RESULT_FILE).write_text(as_json(self._summary), encoding="utf-8")

    def _documents(self) -> dict[str, bytes]:
        texts = {"report.html": html.render(self._summary), "evenhand.toml": toml_text(self._summary["settings"])}
        if "attributes" in self._summary:
            texts["summary.md"] = gating.markdown(self._summary)
        return {name: text.encode(errors="backslashreplace") for name, text in texts.items()}

    def export(self, path: str | os.PathLike[str], table: Literal["flips", "findings"] = "flips") -> None:
        """Write a table as CSV, in which no cell is a live spreadsheet formula."""
        if table not in self._tables or self._summary["redacted"]:
            raise DataError(f"This result has no {table} to export. It is redacted, or from a job that makes none.")
        write_table(self._tables[table], Path(path), replace=True)

    def assert_passed(self) -> None:
        """For a test: raises AssertionError unless the audit's gate passed."""
        __tracebackhide__ = True
        gate = self._summary.get("gate")
        if gate is None:
            raise ConfigError("This result has no gate. Audit with max_rate, max_flips or baseline.")
        if gate["verdict"] != "passed":
            raise AssertionError("\n".join([f"evenhand's gate is {gate['verdict']}.", *gating.sentences(gate)]))

    def _repr_html_(self) -> str:
        return html.render(self._summary, whole_page=False)

    def __str__(self) -> str:
        return summary_text(self._summary)

    __repr__ = __str__


def as_json(summary: dict[str, Any]) -> str:
    return json.dumps(summary, indent=1, allow_nan=False) + "\n"


def summary_hash(summary: dict[str, Any]) -> str:
    """Of everything but itself and the search's time, so that the same run always has the same hash."""
    content = {**summary, "sha256": None, "search": {**summary.get("search", {}), "seconds": None}}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def read_summary(folder: Path) -> dict[str, Any]:
    path = folder if folder.suffix == ".json" else folder / RESULT_FILE
    try:
        summary: dict[str, Any] = json.loads(path.read_text(encoding="utf-8-sig"))
        version = int(summary["format"])
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Name a folder that evenhand wrote.") from None
    except (ValueError, KeyError, TypeError):
        raise DataError(f"{path} is not an evenhand result, or is damaged. Run the test again.") from None
    if version > FORMAT:
        raise DataError(f"{path} has format {version}, from a newer evenhand. Upgrade to open it.")
    return summary


def load(folder: str | os.PathLike[str]) -> Result:
    """Open a result folder."""
    summary = read_summary(Path(folder))
    root = Path(folder) if Path(folder).is_dir() else Path(folder).parent
    tables: dict[str, Iterable[pd.DataFrame]] = {}
    files = {}
    for name in (Path(name).name for name in summary.get("files", {})):
        try:
            if name.endswith(".parquet"):
                tables[name.removesuffix(".parquet")] = [pd.read_parquet(root / name)]
            else:
                files[name] = (root / name).read_bytes()
        except (OSError, pa.ArrowException) as error:
            raise DataError(f"The result's file {root / name} is missing or damaged ({error}). Restore it.") from None
    return Result(summary, tables, files)


def _files_of(folder: Path) -> list[str]:
    try:
        return list(read_summary(folder).get("files", {}))
    except DataError:
        return []
