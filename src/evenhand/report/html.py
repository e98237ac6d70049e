"""report.html: one offline file. Its one script searches the table of people, and nothing else needs it."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from evenhand.config.writing import toml_text
from evenhand.measure.figures.proxies import STRONG
from evenhand.measure.gaps import behind_gaps
from evenhand.notices import Weight, counted, meaning_of
from evenhand.report import (
    answers,
    cautions,
    charts,
    combinatorial,
    deciding,
    doubting,
    explanations,
    formats,
    gating,
    harm,
    impact,
    indirect,
    opening,
    proofs,
    recommending,
    record,
    repairs,
    shortening,
    terms,
    wording,
)
from evenhand.report.conclusion import conclusion
from evenhand.report.outline import outline
from evenhand.report.people import people
from evenhand.summary.figures import AuditFigures, EntryFigures
from evenhand.summary.whole import Summary

_MAX_TEXT = 700
_MOST_BYTES = 1_900_000  # with room to spare under 2 MB for the table's filters
_PLACE_OF_PEOPLE = "<!-- people -->"


def render(summary: Summary, *, whole_page: bool = True, flips: Iterable[pd.DataFrame] | None = None) -> str:
    """With an audit's `flips`, a whole page lists the people in them."""
    environment = _environment()
    warnings = cautions.shown(summary)
    major = [warning for warning in warnings if meaning_of(warning["code"]).weight >= Weight.MAJOR]
    content = environment.get_template("report.html").render(
        s=summary,
        conclusion=conclusion(summary),
        major_warnings=major,
        minor_warnings=[warning for warning in warnings if warning not in major],
        figures=_figures_in(summary),
        config=toml_text(summary["settings"]).splitlines(),
        place_of_people=Markup(_PLACE_OF_PEOPLE),
    )
    page = environment.get_template("page.html").render(
        whole_page=whole_page, conclusion=conclusion(summary), outline=outline(content), script_hash=_script_hash()
    )
    if _PLACE_OF_PEOPLE not in page:
        return page
    # The people come last, since they get the room that the rest leaves.
    room = _MOST_BYTES - len(page.encode(errors="backslashreplace"))
    listed = None if flips is None else people(summary, flips, room)
    table = environment.get_template("people.html").render(s=summary, people=listed, script=Markup(_script()))
    return page.replace(_PLACE_OF_PEOPLE, table)


@cache
def _script() -> str:
    return files("evenhand.report").joinpath("templates/people.js").read_text(encoding="utf-8")


def _script_hash() -> Markup:
    """By this, the page forbids the browser every other script."""
    return Markup(base64.b64encode(hashlib.sha256(_script().encode()).digest()).decode())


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
        extensions=["jinja2.ext.do"],
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": formats.percent,
        "amount": formats.amount,
        "points": formats.points,
        "gap_in_points": formats.gap_in_points,
        "counted": counted,
        "between": formats.between,
        "k_of_n": formats.count,
        "whole": "{:,}".format,
        "text": formats.printable,
    }
    environment.tests["a"] = isinstance
    environment.globals |= {
        "answers": answers,
        "charts": charts,
        "combinatorial": combinatorial,
        "deciding": deciding,
        "doubting": doubting,
        "explanations": explanations,
        "gating": gating,
        "harm": harm,
        "impact": impact,
        "indirect": indirect,
        "opening": opening,
        "proofs": proofs,
        "recommending": recommending,
        "record": record,
        "repairs": repairs,
        "shortening": shortening,
        "terms": terms,
        "wording": wording,
        "behind_gaps": behind_gaps,
        "STRONG": STRONG,
    }
    return environment
