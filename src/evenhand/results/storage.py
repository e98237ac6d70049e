"""A result folder's files: how they are written, hashed and read back. docs/results.md describes the format."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa

from evenhand.config.writing import toml_text
from evenhand.errors import DataError
from evenhand.hashes import file_hash
from evenhand.report import html, markdown
from evenhand.results.parquet import write_parquet
from evenhand.results.replacing import RESULT_FILE, replacing
from evenhand.summary import FORMAT, Summary

Tables: TypeAlias = Mapping[str, Iterable[pd.DataFrame]]
"""Each table by its name, as its parts."""

_TABLE_FILES = ("flips.parquet", "findings.parquet", "rows.parquet")


def write_folder(folder: Path, summary: Summary, tables: Tables, files: Mapping[str, bytes]) -> Summary:
    """Replaces an earlier result there in one step. Returns the summary as it is stored, with its hashes."""
    owned = {RESULT_FILE, *_TABLE_FILES, *_files_of_earlier_result(folder)}
    with replacing(folder, owned) as scratch:
        if not summary["redacted"]:
            for name, parts in tables.items():
                write_parquet(parts, scratch / f"{name}.parquet")
        for name, content in {**_documents(summary), **files}.items():
            (scratch / name).write_bytes(content)
        stored = summary.copy()
        stored["files"] = {file.name: file_hash(file) for file in sorted(scratch.iterdir())}
        stored["sha256"] = summary_hash(stored)
        (scratch / RESULT_FILE).write_text(as_json(stored), encoding="utf-8")
    return stored


def _documents(summary: Summary) -> dict[str, bytes]:
    texts = {"report.html": html.render(summary), "evenhand.toml": toml_text(summary["settings"])}
    if summary["command"] == "audit":
        texts["summary.md"] = markdown.render(summary)
    return {name: text.encode(errors="backslashreplace") for name, text in texts.items()}


def _files_of_earlier_result(folder: Path) -> list[str]:
    try:
        return list(read_summary(folder).get("files", {}))
    except DataError:
        return []


def as_json(summary: Summary) -> str:
    return json.dumps(summary, indent=1, allow_nan=False) + "\n"


def summary_hash(summary: Summary) -> str:
    """Of everything but itself and the search's time, so that the same run always has the same hash."""
    timeless_search = {**summary.get("search", {}), "seconds": None}
    content = {**summary, "sha256": None, "search": timeless_search}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def folder_of(place: Path) -> Path:
    """Users name a result by its folder or by its result.json."""
    return place if place.is_dir() else place.parent


def read_summary(place: Path) -> Summary:
    path = place if place.suffix == ".json" else place / RESULT_FILE
    try:
        summary: Summary = json.loads(path.read_text(encoding="utf-8-sig"))
        version = int(summary["format"])
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Name a folder that evenhand wrote.") from None
    except (ValueError, KeyError, TypeError):
        raise DataError(f"{path} is not an evenhand result, or is damaged. Run the test again.") from None
    if version > FORMAT:
        raise DataError(f"{path} has format {version}, from a newer evenhand. Upgrade to open it.")
    return summary


def read_folder(place: Path) -> tuple[Summary, Tables, dict[str, bytes]]:
    """The summary, the tables, and every other file that the summary lists."""
    summary = read_summary(place)
    tables = {}
    files = {}
    for listed in summary.get("files", {}):
        file = folder_of(place) / Path(listed).name  # a listed name must not lead out of the folder
        try:
            if file.suffix == ".parquet":
                tables[file.stem] = [pd.read_parquet(file)]
            else:
                files[file.name] = file.read_bytes()
        except (OSError, pa.ArrowException) as error:
            raise DataError(f"The result's file {file} is missing or damaged ({error}). Restore it.") from None
    return summary, tables, files


def destination(out: Path | None, *, complete: bool) -> Path | None:
    """Where a result goes. A partial one never takes the place of a complete one."""
    if out is None or complete:
        return out
    try:
        earlier_is_complete = read_summary(out).get("complete")
    except DataError:
        return out
    return out.with_name(f"{out.name}-partial") if earlier_is_complete else out
