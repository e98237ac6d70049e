"""What a write must not destroy: the files that a run reads, and those of a result."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias

from evenhand.errors import ConfigError
from evenhand.hashes import file_hash
from evenhand.models.adapters.user_code import names_an_attribute
from evenhand.results.storage import earlier_result, is_part_of_a_result, replaced_names
from evenhand.summary.whole import Summary

Inputs: TypeAlias = Mapping[str, object]
"""Each input as the user gave it, by the word that an error calls it. Objects and URLs are passed over."""


def inputs_of(summary: Summary) -> Inputs:
    """Those of a finished run."""
    settings = summary["settings"]
    return {
        "model": summary["model"]["source"],
        "data": summary["data"]["source"],
        "demographics": settings.get("demographics"),
        "holdout": settings.get("holdout"),
        "training function": settings.get("train"),
        "feature code": settings.get("prepare"),
        "baseline": settings.get("baseline"),
    }


def check_file(file: Path, inputs: Inputs) -> None:
    """Raises an error if writing this file would destroy an input."""
    if (role := _role_of(file, inputs)) is not None:
        raise ConfigError(f"Writing {file} would overwrite the {role}. Name another file.")


def check_outside_results(file: Path) -> None:
    if is_part_of_a_result(file):
        raise ConfigError(f"Writing {file} would overwrite a part of the result in its folder. Name another file.")


def check_export(file: Path, summary: Summary) -> None:
    check_file(file, inputs_of(summary))
    check_outside_results(file)
    # The result may have come from another machine, where its inputs had other paths.
    if file.is_file():
        roles = {summary["model"]["sha256"]: "model", summary["data"]["sha256"]: "data"}
        if "demographics" in summary["data"]:
            roles[summary["data"]["demographics"]["sha256"]] = "demographics"
        if (role := roles.get(file_hash(file))) is not None:
            raise ConfigError(f"Writing {file} would overwrite the {role}. Name another file.")


def check_folder(folder: Path, inputs: Inputs) -> None:
    """Raises an error if replacing the result in this folder would destroy an input."""
    for name in sorted(replaced_names(folder)):
        file = folder / name
        role = _role_of(file, inputs)
        # A result's own config is there to repeat it, and is written again.
        is_repeated = role == "config" and _is_as_written(file)
        if role is not None and file.exists() and not is_repeated:
            raise ConfigError(f"A result in {folder} would replace the {role}, {file}. Name another folder with --out.")


def same_file(first: Path, second: Path) -> bool:
    """Also through a link, and on a disk that ignores case."""
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()


def _is_as_written(file: Path) -> bool:
    summary = earlier_result(file.parent)
    return summary is not None and file.is_file() and summary.get("files", {}).get(file.name) == file_hash(file)


def _role_of(file: Path, inputs: Inputs) -> str | None:
    for role, given in inputs.items():
        for place in _places(given):
            # A model may be a folder of files. A baseline's folder may hold the user's files too.
            is_inside = role == "model" and file.exists() and file.resolve().is_relative_to(place.resolve())
            if is_inside or same_file(file, place):
                return role
    return None


def _places(given: object) -> list[Path]:
    """Where an input may lie. That of `folder/rules:decide` is the module's file, there or in the working folder."""
    if not isinstance(given, str | os.PathLike) or "://" in str(given):
        return []
    path = Path(given)
    if path.exists() or not names_an_attribute(path):
        return [path]
    module = path.name.partition(":")[0].removesuffix(".py")
    file = Path(*module.split(".")).with_suffix(".py")
    return [path.parent / file, file]
