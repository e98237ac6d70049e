"""Merges a config file with flags or keywords, and words their errors."""

from __future__ import annotations

import os
import tomllib
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from evenhand.config.deciding import KINDS
from evenhand.config.keys import FORMAT, Config
from evenhand.decoding import encoding_of
from evenhand.errors import ConfigError, did_you_mean

DEFAULT_FILE = "evenhand.toml"

_PATH_KEYS = ("model", "data", "demographics", "out", "baseline", "junit", "markdown", "holdout", "cache", "prepare")
_INNER_PATH_KEYS = ("baseline", "log", "ca_file", "token_file")
_MAY_BE_SECRET = (
    *("http.headers", "http.header_env", "http.extra", "http.token_env", "http.token_file", "http.proxy_env"),
    *("http.auth", "monitor.log", "monitor.webhook", "monitor.webhook_env", "monitor.token_env", "cluster"),
)
_TABLES_WITH_PATHS = ("monitor", "http")
_CURLY_QUOTES = "\u201c\u201d\u2018"
_NO_BREAK_SPACE = "\u00a0"
_DOS_END_OF_FILE = "\x1a"


def load_config(path: str | os.PathLike[str] | None = None, /, **given: object) -> Config:
    """The file's options, overridden by every given one that is not None. A given table adds to the file's."""
    options = unchecked_options(path)
    out_is_from_file = "out" in options and given.get("out") is None
    if any(given.get(kind) is not None for kind in KINDS):  # a given kind of decision takes the place of the file's
        options = {key: value for key, value in options.items() if key not in KINDS}
    for key, value in given.items():
        if isinstance(value, Mapping) and isinstance(options.get(key), dict) and key != "data":
            options[key] = {**options[key], **value}
        elif value is not None:
            options[key] = value
    try:
        config = Config(**options)
    except ValidationError as error:
        raise ConfigError(_explain(error)) from None
    return config if path is None else config.read_from(Path(path), gives_out=out_is_from_file)


def unchecked_options(path: str | os.PathLike[str] | None) -> dict[str, Any]:
    """The file's options as they are written, but for their paths."""
    return {} if path is None else _read(Path(path))


def _read(path: Path) -> dict[str, Any]:
    options = _parse(path, _text_of(path))
    if isinstance(options.get("format"), int) and options["format"] > FORMAT:
        raise ConfigError(f"The config {path} has format {options['format']}, from a newer evenhand. Upgrade.")
    inner_tables = [options[name] for name in _TABLES_WITH_PATHS if isinstance(options.get(name), dict)]
    for table in (options, *inner_tables):
        for key in _PATH_KEYS if table is options else _INNER_PATH_KEYS:
            if isinstance(table.get(key), str) and "://" not in table[key]:
                table[key] = str(path.parent / Path(table[key]).expanduser())
    return options


def _text_of(path: Path) -> str:
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise ConfigError(f"Cannot read the config {path}: {error.strerror}. `evenhand init` writes one.") from None
    # Old editors end a file with a control character, which would make a short one look binary.
    encoding = encoding_of(raw.rstrip(_DOS_END_OF_FILE.encode()))
    if encoding is None:
        raise ConfigError(f"The config {path} is not text. Save it as UTF-8.")
    return raw.decode(encoding, errors="replace")


def _parse(path: Path, text: str) -> dict[str, Any]:
    lines = text.rstrip(_DOS_END_OF_FILE).splitlines()
    try:
        return tomllib.loads("\n".join(lines))
    except tomllib.TOMLDecodeError as error:
        message = f"The config {path} is not valid TOML: {error}."
        if any(quote in text for quote in _CURLY_QUOTES):
            message += " Use straight quotes, not curly ones."
        if _NO_BREAK_SPACE in text:
            message += " Replace its no-break spaces."
        raise ConfigError(message) from None


def _explain(error: ValidationError) -> str:
    problem = error.errors()[0]
    place = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        *tables, key = problem["loc"]
        if tables and key in Config.model_fields:
            return f"Unknown option {place!r}. Move {key!r} above the config's first [section]."
        known = _keys_of_table(str(tables[0])) if tables else list(Config.model_fields)
        return f"Unknown option {place!r}. {did_you_mean(key, known)}"
    if problem["type"] == "missing":
        return f"Option {place!r} is required."
    reason = problem["msg"].removeprefix("Value error, ")
    reason = reason[0].lower() + reason[1:]
    # A secret may have been typed as a key, or in place of the whole table.
    option = ".".join(str(part) for part in problem["loc"][:2])
    if option in (*_MAY_BE_SECRET, "http", "monitor"):
        return f"Option {option!r} is not valid: {reason}."
    return f"Option {place!r} cannot be {problem['input']!r}: {reason}."


def _keys_of_table(name: str) -> list[str]:
    section: Any = Config.model_fields[name].annotation
    if typing.get_origin(section) is dict:  # one table for each column, as in [twins.NAME]
        _, section = typing.get_args(section)
    return list(section.model_fields)
