"""What makes two monitors measure the same thing, so that their counts and alarms may be joined."""

from __future__ import annotations

import hashlib
import json

from evenhand.study.plan import Plan
from evenhand.summary.provenance import Decision

_KEY_CHARACTERS = 12
_FROM_THE_DATA = ("values", "hidden_values", "offsets")
_DECIDING = ("favourable", "threshold", "tolerance", "bands", "top", "lower_is_better", "favourable_class")


def definition_key(plan: Plan, decision: Decision) -> str:
    """From the protected columns, their twins and links, and the decision. Other rows are no other definition."""
    twins = {
        name: {key: value for key, value in own.items() if own["compare"] == "listed" or key not in _FROM_THE_DATA}
        for name, own in plan.twins.definition().items()
    }
    text = json.dumps([twins, chosen_rule(decision)], sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:_KEY_CHARACTERS]


def chosen_rule(decision: Decision) -> dict[str, object]:
    """The part of a decision rule that the user chose. The cut-off of `top` comes from the data."""
    chosen = {key: value for key, value in decision.items() if key in _DECIDING and value is not None}
    if "top" in chosen:
        chosen.pop("threshold", None)
    return chosen


def linked_columns(plan: Plan) -> list[str]:
    return [name for own in plan.twins.definition().values() for name in own.get("links", {})]
