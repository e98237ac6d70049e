"""Writes a first config for a model and its data, with the links that the data shows."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from evenhand.config import FORMAT, Settings, TwinSpec
from evenhand.config.writing import toml, toml_key
from evenhand.domain.links import DROPPED_LEVEL, indicators_of
from evenhand.errors import ConfigError
from evenhand.report.wording import printable
from evenhand.study.plan import Plan, make_plan
from evenhand.tables.dataset import open_dataset
from evenhand.tables.frames import labels_by_name

_USUALLY_PROTECTED = {"sex", "gender", "race", "ethnicity", "age", "religion", "disability"}


def write_config(settings: Settings, path: Path, *, force: bool = False) -> Plan:
    if path.exists() and not force:
        raise ConfigError(f"{path} exists. Name another file with --config, or replace it with --force.")
    plan = make_plan(settings if settings.data is None else _with_guesses(settings))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(_lines(plan, path.parent)) + "\n", encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}. Name another file with --config.") from None
    return plan


def _with_guesses(settings: Settings) -> Settings:
    """Fills in the protected columns if none is named, and the one-hot groups among them."""
    frame = open_dataset(settings.data, settings.read, settings.protected).frame
    names = list(labels_by_name(frame))
    usual = [name for name in names if name.lower() in _USUALLY_PROTECTED and name != settings.target]
    stems = dict.fromkeys(re.split("[_=]", name)[0] for name in names)
    usual += [stem for stem in stems if stem.lower() in _USUALLY_PROTECTED and stem not in names]
    groups = {name: indicators_of(name, frame) for name in settings.protected or usual if name not in names}
    twins = {name: TwinSpec(one_hot=columns) for name, columns in groups.items() if columns}
    protected = settings.protected or [name for name in usual if name in names or name in twins]
    return settings.model_copy(update={"protected": protected, "twins": twins | settings.twins})


def _lines(plan: Plan, folder: Path) -> list[str]:
    settings = plan.settings
    model, data = (
        str(place) if "://" in str(place) else os.path.relpath(str(place), folder)
        for place in (plan.loaded.source, settings.data)
    )
    classes = plan.model.classes or plan.target_values or ["approved"]
    lines = [
        "# Run `evenhand audit` in this folder. Flags override this file, and its paths are relative to it.",
        f"format = {FORMAT}",
        f"model = {toml(model)}",
        f"data = {toml(data)}",
        f"protected = {toml(plan.twins.names)}",
        _optional("target", settings.target, "outcome", "the true outcome; never a model input"),
        _optional("id", settings.id, "application_id", "names rows in the output"),
        _optional(
            "favourable", settings.favourable, classes[-1], "the decision that people want; gives flips a direction"
        ),
        _optional("threshold", settings.threshold, 0.5, "the deployed cut-off on its probability"),
    ]
    for attribute in plan.twins.attributes:
        lines += ["", f"[twins.{toml_key(attribute.name)}]"]
        if group := plan.specs[attribute.name].one_hot:
            lines.append(f"one_hot = {toml(group)}")
            if DROPPED_LEVEL in attribute.column.values:
                lines.append('# dropped = "Other"  # names the level of rows in which none of them is set')
        elif attribute.column.numeric:
            lines.append("# within = 5  # compare only nearby values, or list some: values = [...]; default: all")
        else:
            lines.append(printable(f"# values = {toml(attribute.definition['values'][:12])}  # default: all"))
        for linked, link in plan.suggested.get(attribute.name, {}).items():
            lines += [
                printable(f"# In the data, {linked} restates {attribute.name}, so it changes with it in each twin."),
                printable(f"# To hold it fixed instead, replace the next line by: ignore = {toml([linked])}"),
                f"links.{toml_key(linked)} = {toml(link)}",
            ]
    lines += [
        "",
        "# The domain, as inferred from the data. Uncomment the header and a line to change it.",
        "# [columns]",
    ]
    for name, spec in plan.schema.describe().items():
        if spec["type"] != "carried" and len(spec.get("values", [])) <= 20:
            lines.append(printable(f"# {toml_key(name)} = {toml(spec)}"))
    return lines


def _optional(key: str, value: Any, example: Any, meaning: str) -> str:
    return f"{'# ' if value is None else ''}{key} = {toml(example if value is None else value)}  # {meaning}"
