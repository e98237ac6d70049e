"""Options as TOML. evenhand writes it itself, because `init` puts comments between the lines."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping

from evenhand.values import spelling


def toml_key(name: object) -> str:
    text = name if isinstance(name, str) else spelling(name)
    needs_quotes = not re.fullmatch(r"[A-Za-z0-9_-]+", text)
    return toml(text) if needs_quotes else text


def toml(value: object) -> str:
    """One value, on one line."""
    if isinstance(value, dict):
        return "{ " + ", ".join(_assignment(key, item) for key, item in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(toml(item) for item in value if item is not None) + "]"
    # JSON's texts and numbers are valid TOML, except that TOML also wants the delete character escaped.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def toml_text(options: Mapping[str, object]) -> str:
    """A config file, with a section for each table."""
    tables = {name: value for name, value in options.items() if isinstance(value, dict)}
    lines = [_assignment(name, value) for name, value in options.items() if name not in tables]
    for name, table in tables.items():
        lines += ["", f"[{name}]"]
        lines += [_assignment(key, value) for key, value in table.items()]
    return "\n".join(lines) + "\n"


def _assignment(key: object, value: object) -> str:
    return f"{toml_key(key)} = {toml(value)}"
