"""An audit's main findings in the order in which every output gives them.

Where the model is *blind* to an attribute, no twin can flip. Its zero is then no finding, and the figures that do say
something, impact and the indirect rate, come first.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from evenhand.report import deciding, driving, harm, impact, indirect, wording
from evenhand.report.formats import count, joined, percent
from evenhand.summary.audit import Entry
from evenhand.summary.provenance import Decision
from evenhand.summary.whole import Summary


class Answer(NamedTuple):
    figure: str  # the one number that the report sets beside the headline
    headline: str
    details: list[str]

    def __str__(self) -> str:
        return " ".join([self.headline, *self.details])


def blind_names(summary: Summary, cause: str | None = None) -> list[str]:
    """The attributes to which the direct test cannot apply, for any cause or for the given one."""
    alone = [entry for entry in summary.get("attributes", []) if len(entry["protected"]) == 1]
    blind = [entry for entry in alone if "blind" in entry and not _domain_flips(entry)]
    if len(blind) == len(alone) and "search" in summary and summary["search"]["findings"]:
        # The model does answer to an attribute that it takes, though not on the real rows.
        blind = [entry for entry in blind if entry["blind"] == "no-input"]
    return [entry["protected"][0] for entry in blind if cause in (None, entry["blind"])]


def blind_entries(summary: Summary) -> list[Entry]:
    """Those attributes' entries, and the one for all attributes together if it holds no other."""
    names = set(blind_names(summary))
    return [entry for entry in summary.get("attributes", []) if names.issuperset(entry["protected"])]


def other_entries(summary: Summary) -> list[Entry]:
    names = set(blind_names(summary))
    return [entry for entry in summary.get("attributes", []) if not names.issuperset(entry["protected"])]


def blindness(summary: Summary) -> list[str]:
    """Why the direct test cannot apply. Empty if it can."""
    said = []
    if names := blind_names(summary, "no-input"):
        it = "it" if len(names) == 1 else "them"
        said.append(f"The direct test cannot apply to {joined(names, 'or')}: the model does not take {it} as input.")
    if names := blind_names(summary, "no-effect"):
        it = "it" if len(names) == 1 else "them"
        said.append(
            f"The direct test cannot apply to {joined(names, 'or')}: changing {it} changed nothing in the model's "
            "answer for any real row."
        )
    if said:
        said.append("Zero flips is then no sign of fairness, since other columns can carry the same information.")
    return said


def leading(summary: Summary) -> list[Answer]:
    """What stands in for the direct test where that cannot apply."""
    decision = summary["decision"]
    answers = []
    for entry in blind_entries(summary):
        answers += [*_impact(entry, decision), *_indirect(entry, decision), *_linked(entry, decision)]
    return answers


def next_step(summary: Summary) -> str | None:
    """How to get an indirect rate for the blind attributes that have none."""
    lacking = [
        entry["protected"][0] for entry in blind_entries(summary) if "blind" in entry and "indirect" not in entry
    ]
    if not lacking:
        return None
    section = lacking[0] if len(lacking) == 1 else "NAME"
    return (
        f"To ask whether the same person would fare differently with another {joined(lacking, 'or')}, list the columns "
        f"that move with it as shifts under [twins.{section}] in the config. `evenhand init` suggests some."
    )


def following(summary: Summary) -> list[Answer]:
    """The flip rates of the attributes that the model answers to."""
    decision = summary["decision"]
    answers = []
    for entry in other_entries(summary):
        answers += [_flips(entry, decision), *_indirect(entry, decision)]
    return answers


def impact_beside_flips(summary: Summary) -> list[str]:
    """The impact figures that `leading` does not give."""
    decision = summary["decision"]
    entries = other_entries(summary)
    figures = [" ".join(said) for entry in entries if (said := impact.sentences(entry, decision))]
    return figures + impact.assumption(entries, decision)


def _domain_flips(entry: Entry) -> int:
    return entry["domain"]["flipped"] if "domain" in entry else 0


def _flips(entry: Entry, decision: Decision) -> Answer:
    details = [
        wording.links(entry) if "linked" in entry else None,
        *harm.sentences(entry, decision),
        deciding.who_pays_more(entry, decision),
        *driving.sentences(entry),
    ]
    return Answer(percent(entry["rows"]["rate"]), wording.headline(entry, decision), list(filter(None, details)))


def _impact(entry: Entry, decision: Decision) -> Iterator[Answer]:
    if said := impact.sentences(entry, decision):
        lowest = entry["impact"]["lowest"]
        yield Answer(
            "" if lowest is None else impact.ratio(lowest["ratio"]),
            said[0],
            said[1:] + impact.assumption([entry], decision),
        )


def _indirect(entry: Entry, decision: Decision) -> Iterator[Answer]:
    if "indirect" in entry:
        figure = percent(entry["indirect"]["rate"])
        yield Answer(figure, indirect.headline(entry, decision), indirect.details(entry, decision))


def _linked(entry: Entry, decision: Decision) -> Iterator[Answer]:
    if "linked" in entry and entry["linked"]["flipped"]:
        linked = entry["linked"]
        figure = percent(linked["rate"])
        share = f"{figure} by weight" if "effective_rows" in linked else figure
        headline = (
            f"Linked: {count(linked)} people ({share}) would get {deciding.other_outcome(decision)} with a different "
            f"{entry['protected'][0]}, if {joined(linked['columns'])} changed with it."
        )
        yield Answer(figure, headline, driving.sentences(entry))
