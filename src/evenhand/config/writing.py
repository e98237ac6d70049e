"""Options as TOML."""

from __future__ import annotations

import json
import re
from typing import Any

from evenhand.values import spelling


def toml_key(name: Any) -> str:
    text = name if isinstance(name, str) else spelling(name)
    return text if re.fullmatch(r"[A-Za-z0-9_-]+", text) else toml(text)


def toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{toml_key(key)} = {toml(each)}" for key, each in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(toml(each) for each in value if each is not None) + "]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def toml_text(options: dict[str, Any]) -> str:
    """A config file, with a section for each table."""
    tables = {name: value for name, value in options.items() if isinstance(value, dict)}
    lines = [f"{name} = {toml(value)}" for name, value in options.items() if name not in tables]
    for name, table in tables.items():
        lines += ["", f"[{name}]", *(f"{toml_key(key)} = {toml(value)}" for key, value in table.items())]
    return "\n".join(lines) + "\n"
