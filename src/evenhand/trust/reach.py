"""Where a column has no effect, tells a blind model from a test that never reached it."""

from __future__ import annotations

import numpy as np

from evenhand.domain.attribute import Attribute
from evenhand.domain.column import Column
from evenhand.domain.inference import MAX_CODES
from evenhand.doubts import Doubt
from evenhand.errors import listing
from evenhand.numerics.arrays import Array
from evenhand.study.asking import guarded
from evenhand.study.plan import Plan
from evenhand.summary.basics import Value
from evenhand.trust import spellings
from evenhand.trust.checker import Checker
from evenhand.trust.probes import MOST_PROBES, Probes, are_alike, most_rows
from evenhand.trust.watchers import Usage

_OTHER_PROBES = 7  # our values in two orders, two of nonsense, the declared bounds, the watchers, and no column
_MOST_CONSTANTS = 5
_MOST_WORDS = 20
_REMEDY = "If it was trained on other codes or units, write the column in those"


def needs_probing(plan: Plan, column: Column) -> bool:
    """Not if the model declares that it takes no such input, or if its encoder lists the compared values."""
    return column.read and column.name not in plan.known


def compared_codes(plan: Plan, attribute: Attribute) -> Array:
    """What twins hold in the protected column. Under a window, the real rows' own values stand for those."""
    own = plan.rows[:, attribute.position]
    return np.unique(own[np.isfinite(own)]) if attribute.window else attribute.values


def doubt_without_effect(checker: Checker, column: Column, codes: Array) -> Doubt | None:
    """None if the evidence shows that the model ignores the column, or knows our values and treats them alike."""
    plan = checker.study.plan
    name = column.name
    if plan.inputs.index(plan.schema.names.index(name)) in guarded(plan.model.unused_inputs):
        return None
    if not checker.affords(most_rows(plan)):
        reason = f"changing {name!r} has no effect, and max_queries leaves no room to find out why"
        return Doubt("no-effect", name, reason)
    probes = Probes(checker, column, codes)
    rotated = probes.ask([*probes.values[1:], probes.values[0]])
    if rotated is not None and not are_alike(probes.usual, rotated):
        return None  # the audit changes linked columns together, so only this shows one column's own effect
    if _acts_just_outside_declared_bounds(plan, probes):
        return None

    to_nonsense = [probes.ask(values) for values in spellings.nonsense(probes.values)]
    tells_ours_from_nonsense = not any(are_alike(probes.usual, answers) for answers in to_nonsense)
    # Such a model answers otherwise to anything strange, so a spelling counts only if it is no stranger to it.
    strange = [answers for answers in to_nonsense if answers is not None and tells_ours_from_nonsense]
    usage = probes.watch()
    if answered := probes.first_answered(_other_spellings(probes, usage), unlike=[probes.usual, *strange]):
        reason = (
            f"the model answers to {listing(answered, 3)} in {name!r}, but to none of the compared values, "
            f"{listing(probes.values, 4)}. {_REMEDY}"
        )
        redacted_reason = f"the model answers to some values of {name!r}, but to none of the compared ones. {_REMEDY}"
        return Doubt("no-effect", name, reason, redacted_reason=redacted_reason)

    if tells_ours_from_nonsense or _is_explained(probes, usage) or probes.does_without_column():
        return None
    reason = (
        f"the model needs {name!r}, but answers to none of the compared values. It may ignore the column, or expect "
        "other codes in it"
    )
    return Doubt("no-effect", name, reason)


def _acts_just_outside_declared_bounds(plan: Plan, probes: Probes) -> bool:
    """A lowest age of 18, where the user declares ages from 18, shows that the model counts in the same unit."""
    declared = plan.setup.columns.get(probes.column.name)
    if declared is None or not probes.column.numeric or len(probes.values) <= MAX_CODES:
        return False
    outside = [bound + step for bound, step in ((declared.min, -1), (declared.max, 1)) if bound is not None]
    answers = probes.ask(outside) if outside else None
    return answers is not None and not are_alike(probes.usual, answers)


def _other_spellings(probes: Probes, usage: Usage | None) -> list[list[Value]]:
    """The likeliest come first: those from the model itself."""
    constants = [] if usage is None else usage.compared_with[:_MOST_CONSTANTS]
    levels, literals = probes.vocabulary()
    guesses = [
        *spellings.around(constants),
        *spellings.in_groups(levels[:_MOST_WORDS]),
        *spellings.in_other_case_or_padding(probes.values),
        *spellings.in_other_codes(probes.column.name, probes.values),
        *spellings.in_groups(literals[:_MOST_WORDS]),
    ]
    return guesses[: MOST_PROBES - _OTHER_PROBES]


def _is_explained(probes: Probes, usage: Usage | None) -> bool:
    """Whether what the model does with the cells accounts for the lack of an effect."""
    if usage is not None and (usage.matched or (usage.only_compared and len(usage.compared_with) <= _MOST_CONSTANTS)):
        return True
    # A model that computes with a number would have answered to the far ones. One that looks it up need not.
    treats_it_as_a_code = usage is not None and (usage.looked_up or usage.as_text)
    return not probes.holds_text and not treats_it_as_a_code
