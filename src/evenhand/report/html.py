"""report.html: one offline file with no script."""

from __future__ import annotations

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from evenhand.config.writing import toml_text
from evenhand.measure.proxies import STRONG
from evenhand.report import charts, combinatorial, explanations, gating, repairs, wording

_MAX_TEXT = 700
MINOR_WARNINGS = ("file", "extra-columns", "unseen-values", "outside-domain", "missing-protected")


def _shown(value: Any) -> Any:
    """Applied to all that the template prints. Cutting long texts keeps the file small whatever the data holds."""
    if isinstance(value, Markup):
        return value
    text = wording.printable(value)
    return text if len(text) <= _MAX_TEXT else f"{text[:_MAX_TEXT]}..."


@cache
def _template() -> Template:
    loader = PackageLoader("evenhand.report")
    environment = Environment(
        loader=loader, autoescape=True, finalize=_shown, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "percent": wording.percent,
        "points": wording.points,
        "whole": "{:,}".format,
        "text": wording.printable,
    }
    helpers = {
        "wording": wording,
        "charts": charts,
        "gating": gating,
        "repairs": repairs,
        "combinatorial": combinatorial,
    }
    environment.globals |= helpers | {"explanations": explanations, "STRONG": STRONG, "MINOR": MINOR_WARNINGS}
    return environment.get_template("report.html")


def render(summary: dict[str, Any], *, whole_page: bool = True) -> str:
    return _template().render(s=summary, whole_page=whole_page, config=toml_text(summary["settings"]).splitlines())
