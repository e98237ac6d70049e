"""What an auditor files with a result: which model and data, when, and how to repeat it."""

from __future__ import annotations

import re
import shlex
from pathlib import PurePath
from typing import NamedTuple

from evenhand.report.formats import joined
from evenhand.summary.provenance import DataRecord, DemographicsRecord, ModelRecord, PrepareRecord
from evenhand.summary.whole import Summary

_NOT_GIVEN = "not given"
_DEMO = "evenhand demo"
_DEMO_FILES = "example"
_PLACEHOLDERS = re.compile(r"\b(?:MODEL|DATA|FILE|MODULE:FUNCTION)\b")


class Step(NamedTuple):
    purpose: str
    commands: list[str]


def model_as_named(model: ModelRecord) -> str | None:
    """None if the user has said nothing about it."""
    parts = [model["name"]] if "name" in model else []
    if "version" in model:
        parts.append(f"version {model['version']}")
    if "owner" in model:
        parts.append(f"owned by {model['owner']}")
    return ", ".join(parts) or None


def byline(summary: Summary) -> str:
    model = summary["model"]
    named = [model_as_named(model)] if "name" in model else [_file_name(model), model_as_named(model)]
    return " · ".join(filter(None, [*named, summary.get("date")]))


def _file_name(model: ModelRecord) -> str:
    source = model["source"]
    if source is None:
        return model["kind"]
    return source if "://" in source else PurePath(source).name


def facts(summary: Summary) -> list[tuple[str, str]]:
    model = summary["model"]
    return [
        ("Date", f"{summary['date']} (UTC)" if "date" in summary else "not recorded"),
        ("Model's name", model.get("name", _NOT_GIVEN)),
        ("Version", model.get("version", _NOT_GIVEN)),
        ("Owner", model.get("owner", _NOT_GIVEN)),
        ("Model", model["source"] or "passed in memory"),
        ("Data", summary["data"]["source"] or ("passed in memory" if summary["data"]["rows"] else "none")),
        ("Tested with", f"evenhand {summary['evenhand']}"),
    ]


def digests(summary: Summary) -> list[tuple[str, str]]:
    """Each input's SHA-256, or why there is none."""
    model = summary["model"]
    data = summary["data"]
    listed = [_digest("model", model)]
    if "prepare" in model:
        listed.append(_digest("feature code", model["prepare"]))
    if data["rows"]:
        listed.append(_digest("data", data))
    if "demographics" in data:
        listed.append(_digest("demographics", data["demographics"]))
    return listed


def _digest(name: str, record: ModelRecord | PrepareRecord | DataRecord | DemographicsRecord) -> tuple[str, str]:
    if "object_sha256" in record:
        return f"SHA-256 of the {name} in memory", record["object_sha256"]
    return f"SHA-256 of the {name}", record["sha256"] or "none could be taken"


def steps(summary: Summary) -> list[Step]:
    """To be typed in the result's folder."""
    command = summary["reproduce"]
    if command.startswith(_DEMO):
        checking = [f"{_DEMO} --files {_DEMO_FILES}", f"evenhand verify . --model {_DEMO_FILES}/model.joblib"]
        return [Step("To run it again:", [command]), Step("To check this result:", checking)]
    purpose = "To run it again"
    if placeholders := list(dict.fromkeys(_PLACEHOLDERS.findall(command))):
        purpose += f", save what was passed in memory to files, and name those in place of {joined(placeholders)}"
    return [Step(f"{purpose}:", [command]), Step("To check this result:", [_verifying(summary)])]


def _verifying(summary: Summary) -> str:
    source = summary["model"]["source"]
    command = "evenhand verify ."
    if source is None:
        command += " --model MODEL"
    elif "://" in source:  # `verify` asks no address that only a result names
        command += f" --model {shlex.quote(source)}"
    if "prepare" in summary["model"] and "prepare" not in summary["settings"]:
        command += " --prepare MODULE:FUNCTION"
    return command
