"""Settles the options from a config file, flags and keywords, and words their errors."""

from __future__ import annotations

import os
import tomllib
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from evenhand.config.settings import Settings
from evenhand.errors import ConfigError, did_you_mean

FORMAT = 1
DEFAULT_FILE = "evenhand.toml"
_PATH_KEYS = ("data", "out", "baseline", "junit", "markdown", "holdout", "cache")


def settle(config: str | os.PathLike[str] | None = None, /, **given: Any) -> Settings:
    """The config file's options, overridden by every given one that is not None."""
    options = _read(Path(config)) if config is not None else {}
    for key, value in given.items():
        if isinstance(value, Mapping) and isinstance(options.get(key), dict) and key != "data":
            options[key] = {**options[key], **value}
        elif value is not None:
            options[key] = value
    try:
        return Settings(**options)
    except ValidationError as error:
        raise ConfigError(_explain(error)) from None


def _read(path: Path) -> dict[str, Any]:
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise ConfigError(f"Cannot read the config {path}: {error.strerror}. `evenhand init` writes one.") from None
    try:
        text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError(f"The config {path} is not UTF-8 text. Save it as UTF-8.") from None
    try:
        options = tomllib.loads("\n".join(text.rstrip("\x1a").splitlines()))
    except tomllib.TOMLDecodeError as error:
        hint = " Use straight quotes, not curly ones." if {"\u201c", "\u201d", "\u2018"} & set(text) else ""
        hint += " Replace its no-break spaces." if "\u00a0" in text else ""
        raise ConfigError(f"The config {path} is not valid TOML: {error}.{hint}") from None
    if isinstance(options.get("format"), int) and options["format"] > FORMAT:
        raise ConfigError(f"The config {path} has format {options['format']}, from a newer evenhand. Upgrade.")
    for table in (
        options,
        *(value for key, value in options.items() if key in ("monitor", "http") and isinstance(value, dict)),
    ):
        for key in (*_PATH_KEYS, "log", "ca_file"):
            if isinstance(table.get(key), str) and "://" not in table[key]:
                table[key] = str(path.parent / Path(table[key]).expanduser())
    model = options.get("model")
    if isinstance(model, str) and "://" not in model:
        options["model"] = str(path.parent / Path(model).expanduser())
    return options


def _explain(error: ValidationError) -> str:
    problem = error.errors()[0]
    place = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        key = problem["loc"][-1]
        if len(problem["loc"]) > 1 and key in Settings.model_fields:
            return f"Unknown option {place!r}. Move {key!r} above the config's first [section]."
        return f"Unknown option {place!r}. {did_you_mean(key, _keys_beside(problem['loc']))}"
    if problem["type"] == "missing":
        return f"Option {place!r} is required."
    reason = problem["msg"].removeprefix("Value error, ")
    return f"Option {place!r} cannot be {problem['input']!r}: {reason[0].lower()}{reason[1:]}."


def _keys_beside(place: tuple[int | str, ...]) -> list[str]:
    section: Any = Settings
    if len(place) > 1:
        annotation = Settings.model_fields[str(place[0])].annotation
        section = (typing.get_args(annotation) or (annotation,))[-1]
    return list(section.model_fields)


ConfigPath = str | os.PathLike[str] | None
