"""What a redacted result may hold."""

from __future__ import annotations

from typing import Any

_QUOTING_ROWS = ("unseen-values", "file", "link-mismatch")


def redacted(summary: dict[str, Any]) -> dict[str, Any]:
    """Without single rows, or the rare values and extremes that could be one person's."""
    warnings = [
        warning | {"message": f"A note of the kind {warning['code']!r} is left out, since it may quote a row."}
        if warning["code"] in _QUOTING_ROWS
        else warning
        for warning in summary["warnings"]
    ]
    columns = {name: {"type": column["type"]} for name, column in summary["columns"].items()}
    return summary | {"examples": {}, "warnings": warnings, "columns": columns}
