"""A result folder's files: how they are written, hashed and read back. docs/results.md describes the format."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa

from evenhand.config.writing import toml_text
from evenhand.errors import ConfigError, DataError
from evenhand.hashes import file_hash
from evenhand.report import html, markdown
from evenhand.results.parquet import write_parquet
from evenhand.results.replacing import replacing
from evenhand.summary import FORMAT
from evenhand.summary.whole import Summary

Tables: TypeAlias = Mapping[str, Iterable[pd.DataFrame]]
"""Each table by its name, as its parts."""

RESULT_FILE = "result.json"
MARKDOWN_FILE = "summary.md"
_TABLE_FILES = ("flips.parquet", "findings.parquet", "rows.parquet")


def check_destination(folder: Path) -> None:
    """Raises an error unless a result may be written here: in a new or empty folder, or over an earlier result."""
    if folder.exists() and not folder.is_dir():
        raise ConfigError(f"The output {folder} is a file. Name a folder with --out.")
    if folder.is_dir() and Path.cwd().is_relative_to(folder.resolve()):
        raise ConfigError(f"The output {folder} holds the working folder. Name a folder of its own with --out.")
    if folder.is_dir() and any(folder.iterdir()) and earlier_result(folder) is None:
        raise ConfigError(
            f"The folder {folder} holds other files and no result that this evenhand can read. "
            "Empty it, or name a new folder with --out."
        )
    ancestor = next(parent for parent in folder.resolve().parents if parent.exists())
    if not ancestor.is_dir() or not os.access(ancestor, os.W_OK):
        raise ConfigError(f"Cannot write in {ancestor}. Name another folder with --out.")


def earlier_result(folder: Path) -> Summary | None:
    """None unless evenhand wrote the folder's result.json. Other tools use that name too."""
    try:
        summary = read_summary(folder / RESULT_FILE)
    except DataError:
        return None
    return summary if {"evenhand", "command", "definition"} <= summary.keys() else None


def replaced_names(folder: Path) -> set[str]:
    """The files that go when a new result takes the place of the one in this folder."""
    earlier = earlier_result(folder)
    return set() if earlier is None else {RESULT_FILE, *_TABLE_FILES, *earlier.get("files", {})}


def is_part_of_a_result(file: Path) -> bool:
    real = file.resolve()
    return real.name in replaced_names(real.parent)


def write_folder(folder: Path, summary: Summary, tables: Tables, files: Mapping[str, bytes]) -> Summary:
    """Replaces an earlier result there in one step. Returns the summary as it is stored, with its hashes."""
    check_destination(folder)
    with replacing(folder, replaced_names(folder)) as scratch:
        if not summary["redacted"]:
            for name, parts in tables.items():
                write_parquet(parts, scratch / f"{name}.parquet")
        for name, content in {**_documents(summary, tables), **files}.items():
            (scratch / name).write_bytes(content)
        stored = summary.copy()
        stored["files"] = {file.name: file_hash(file) for file in sorted(scratch.iterdir())}
        stored["sha256"] = summary_hash(stored)
        (scratch / RESULT_FILE).write_text(as_json(stored), encoding="utf-8")
    return stored


def _documents(summary: Summary, tables: Tables) -> dict[str, bytes]:
    page = html.render(summary, flips=tables.get("flips"))
    texts = {"report.html": page, "evenhand.toml": toml_text(summary["settings"])}
    if summary["command"] in ("audit", "prove"):
        texts[MARKDOWN_FILE] = markdown.render(summary)
    return {name: text.encode(errors="backslashreplace") for name, text in texts.items()}


def as_json(summary: Summary) -> str:
    return json.dumps(summary, indent=1, allow_nan=False) + "\n"


def summary_hash(summary: Summary) -> str:
    """Of everything but itself and the search's time, so that the same run on the same day has the same hash."""
    timeless_search = {**summary.get("search", {}), "seconds": None}
    content = {**summary, "sha256": None, "search": timeless_search}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def folder_of(place: Path) -> Path:
    """Users name a result by its folder or by its result.json."""
    return place if place.is_dir() else place.parent


def summary_file(place: Path) -> Path:
    return place if place.suffix == ".json" and not place.is_dir() else place / RESULT_FILE


def read_summary(place: Path) -> Summary:
    path = summary_file(place)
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
    while (earlier := earlier_result(out)) is not None and earlier.get("complete"):
        out = out.with_name(f"{out.name}-partial")
    return out
