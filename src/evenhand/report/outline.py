"""Cuts the rendered report into its sections, so that any template's heading gets a link and its glosses."""

from __future__ import annotations

import re
from typing import NamedTuple

from markupsafe import Markup

from evenhand.report.terms import Term, first_uses

# Users' text is escaped by now, so every tag here is a template's own.
_HEADING = re.compile("<h2>(.*?)</h2>", re.DOTALL)
_TAG = re.compile("<[^>]*>")


class Section(NamedTuple):
    anchor: str
    heading: Markup
    body: Markup
    terms: list[Term]

    @property
    def label(self) -> Markup:
        """The heading up to its colon."""
        return self.heading.partition(": ")[0]


class Outline(NamedTuple):
    opening: Markup  # all before the first heading
    opening_terms: list[Term]
    sections: list[Section]


def outline(content: str) -> Outline:
    opening, *rest = _HEADING.split(content)
    headed = list(zip(rest[::2], rest[1::2], strict=True))
    texts = [_TAG.sub(" ", text) for text in (opening, *(f"{heading} {body}" for heading, body in headed))]
    opening_terms, *terms = first_uses(texts)
    sections = [
        Section(f"section-{number}", Markup(heading), Markup(body), its_terms)
        for number, ((heading, body), its_terms) in enumerate(zip(headed, terms, strict=True), 1)
    ]
    return Outline(Markup(opening), opening_terms, sections)
