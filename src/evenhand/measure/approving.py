"""Which decisions count as approval for an impact ratio, and how sure that is."""

from __future__ import annotations

from evenhand.errors import ConfigError, listing
from evenhand.study.decisions import DecisionRule
from evenhand.study.plan import Plan
from evenhand.study.score_rules import BandRule
from evenhand.values import readable, spelling

_ZERO_AND_ONE = ({"0", "1"}, {"false", "true"})


def require_approval(plan: Plan) -> None:
    """For `min_impact_ratio`: refuses, before the first query, a decision that is known to approve nobody."""
    setup = plan.setup
    if setup.tolerance is not None:
        raise ConfigError(
            "min_impact_ratio compares approval rates, and under a tolerance nothing counts as approval. Drop it, or "
            "give a threshold, bands or top in place of the tolerance."
        )
    classes = plan.model.classes or []
    if len(classes) > 2 and setup.favourable is None and not setup.by_score:
        raise ConfigError(
            "min_impact_ratio needs to know which decisions count as approval. Name them with --favourable: "
            f"{listing(classes)}."
        )


def assumed_approval(rule: DecisionRule) -> str | None:
    """Completes "... counts as approval". None if the options say which decision is favourable, or none counts."""
    if rule.has_direction or not rule.approved:
        return None
    name = repr(readable(rule.positive_label, rule.readable))
    if isinstance(rule, BandRule):
        return f"the highest band, {name},"
    return "an output that reaches the cut-off" if rule.kind == "values" else name


def approval_is_a_guess(rule: DecisionRule) -> bool:
    """Custom makes 1 the positive one of 0 and 1, and `top` selects.

    The order of words or of bands says nothing, and a number above a threshold may as well be a risk or a price.
    """
    if assumed_approval(rule) is None or rule.top is not None:
        return False
    if isinstance(rule, BandRule) or rule.kind == "values":
        return True
    return {spelling(readable(label, rule.readable)) for label in rule.labels.values()} not in _ZERO_AND_ONE
