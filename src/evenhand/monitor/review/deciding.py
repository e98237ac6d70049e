"""Records a reviewer's final decision, once."""

from __future__ import annotations

import json
import math
import time

from evenhand.errors import ConfigError, DataError, listing
from evenhand.monitor.formats import Hold, Review, Terms, clock, searchable
from evenhand.monitor.log.store import Store
from evenhand.monitor.review.queue import find_hold
from evenhand.summary.basics import Value
from evenhand.values import locate, plain, readable

_LONGEST_NAME = 200
_LONGEST_NOTE = 10_000


class NotHeld(DataError):
    """The log holds no such decision."""


class AlreadyDecided(DataError):
    """Another review came first, and stands."""


def decide(store: Store, event: str, decision: object, by: str, note: str, own: Terms | None = None) -> Hold:
    """Returns the hold with its review. `own` are the terms of the monitor that asks, if one does."""
    _check_texts(by, note)
    with store.transaction(writing=True) as log:
        hold = find_hold(log, str(event).strip())
        if hold is None:
            raise NotHeld(f"No held decision has the event {event!r}. Take it from the list of held decisions.")
        hold = with_known_terms(hold, own)
        review: Review = {
            "decision": _label(decision, hold["terms"]),
            "by": by.strip(),
            "note": note,
            "time": time.time(),
        }
        is_first = log.change(
            "UPDATE evenhand_holds SET review = ?, reviewed = ?, announce = ?, words = words || ? "
            "WHERE event = ? AND reviewed IS NULL",
            json.dumps(review),
            review["time"],
            0,  # due at once
            " " + searchable({"by": review["by"], "note": note}),
            hold["event"]["id"],
        )
        if not is_first:
            raise _already_decided(find_hold(log, hold["event"]["id"]) or hold)
    return {**hold, "review": review}


def with_known_terms(hold: Hold, own: Terms | None) -> Hold:
    """A hold of format 1 has no terms of its own. It takes the monitor's if those fit its decisions."""
    choices = hold["terms"]["choices"]
    if own is None or hold["row"] is not None or choices is None or own["choices"] is None:
        return hold
    if any(locate(label, own["choices"]) is None for label in choices):
        return hold
    return {**hold, "terms": own, "person": hold["event"].get("row", {}).get(str(own["id_column"]))}


def name_of(label: Value, terms: Terms) -> Value:
    return label if terms["decision"] is None else readable(label, terms["decision"].get("labels", {}))


def _check_texts(by: object, note: object) -> None:
    if not isinstance(by, str) or not by.strip():
        raise ConfigError("A decision needs the name of whoever made it. Give that as `by`.")
    if not isinstance(note, str):
        raise ConfigError("The note must be text.")
    for what, text, longest in (("name", by, _LONGEST_NAME), ("note", note, _LONGEST_NOTE)):
        if len(text) > longest:
            raise ConfigError(f"The {what} is too long. Shorten it to {longest:,} characters.")


def _label(given: object, terms: Terms) -> Value:
    """The model's own label, from any spelling of it or from its name."""
    choices = terms["choices"]
    if choices is None:
        return _number(given)
    names = [name_of(label, terms) for label in choices]
    for spellings in (choices, names):
        if given is not None and (position := locate(given, spellings)) is not None:
            return choices[position]
    raise ConfigError(f"{plain(given)!r} is not one of the model's decisions. Choose among {listing(names, 20)}.")


def _number(given: object) -> float:
    try:
        number = float(str(given))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ConfigError(f"This model's decision is an amount, and {plain(given)!r} is not one. Give a number.")
    return number


def _already_decided(hold: Hold) -> AlreadyDecided:
    review = hold["review"]
    assert review is not None
    return AlreadyDecided(
        f"Event {hold['event']['id']} was already decided as {name_of(review['decision'], hold['terms'])!r} by "
        f"{review['by']!r} at {clock(review['time'])} UTC. That decision stands, and yours was not recorded."
    )
