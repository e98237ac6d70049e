"""report.html: one offline file with no script."""

from __future__ import annotations

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from evenhand.config.writing import toml_text
from evenhand.measure.figures.proxies import STRONG
from evenhand.notices import Weight, meaning_of
from evenhand.report import (
    answers,
    charts,
    combinatorial,
    deciding,
    doubting,
    explanations,
    formats,
    gating,
    impact,
    indirect,
    repairs,
    wording,
)
from evenhand.report.conclusion import conclusion
from evenhand.summary.figures import AuditFigures, EntryFigures
from evenhand.summary.whole import Summary

_MAX_TEXT = 700


def render(summary: Summary, *, whole_page: bool = True) -> str:
    major = [warning for warning in summary["warnings"] if meaning_of(warning["code"]).weight >= Weight.MAJOR]
    return (
        _environment()
        .get_template("report.html")
        .render(
            s=summary,
            whole_page=whole_page,
            conclusion=conclusion(summary),
            major_warnings=major,
            minor_warnings=[warning for warning in summary["warnings"] if warning not in major],
            figures=_figures_in(summary),
            config=toml_text(summary["settings"]).splitlines(),
        )
    )


def _figures_in(summary: Summary) -> list[str]:
    """The keys of the figures that this result holds. Each is shown by `templates/figures/KEY.html`, if that exists."""
    held = set(summary).union(*summary.get("attributes", []))
    declared = AuditFigures.__annotations__ | EntryFigures.__annotations__
    return [key for key in declared if key in held]


def _shown(value: object) -> str:
    """Applied to all that a template prints. Cutting long texts keeps the file small whatever the data holds."""
    if isinstance(value, Markup):
        return value
    text = formats.printable(value)
    return text if len(text) <= _MAX_TEXT else f"{text[:_MAX_TEXT]}..."


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("evenhand.report"),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": formats.percent,
        "amount": formats.amount,
        "points": formats.points,
        "between": formats.between,
        "k_of_n": formats.count,
        "whole": "{:,}".format,
        "text": formats.printable,
    }
    environment.globals |= {
        "answers": answers,
        "charts": charts,
        "combinatorial": combinatorial,
        "deciding": deciding,
        "doubting": doubting,
        "explanations": explanations,
        "gating": gating,
        "impact": impact,
        "indirect": indirect,
        "repairs": repairs,
        "wording": wording,
        "STRONG": STRONG,
    }
    return environment
