"""Looks for groups that a model knows and the data lacks or spells otherwise, where no encoder lists them.

A small effect of some groups would otherwise vouch for the whole column.
"""

from __future__ import annotations

from evenhand.domain.attribute import Attribute
from evenhand.domain.inference import MAX_CODES
from evenhand.study.plan import Plan
from evenhand.summary.basics import Value
from evenhand.trust import spellings
from evenhand.trust.checker import Checker
from evenhand.trust.probes import MOST_PROBES, Probes, are_alike

_OTHER_PROBES = 4  # our values, two of nonsense, and the watchers
_WELL_BEYOND = 4  # codes


def may_have_other_groups(plan: Plan, attribute: Attribute) -> bool:
    """A server is not sent guesses for two groups that it has shown it can tell apart."""
    holds_groups = not attribute.window and (not attribute.column.numeric or len(attribute.values) <= MAX_CODES)
    return holds_groups and (len(attribute.values) > 2 or not plan.model.remote)


def other_groups(checker: Checker, attribute: Attribute) -> list[Value]:
    probes = Probes(checker, attribute.column, attribute.values)
    if probes.holds_text:
        return _other_words(probes)
    is_whole = all(isinstance(value, int | float) and value == int(value) for value in probes.values)
    return _neighbouring_codes(probes) if is_whole and not isinstance(probes.values[0], bool) else []


def _other_words(probes: Probes) -> list[Value]:
    """The guesses that the model takes, and answers otherwise than it answers nonsense."""
    long_nonsense, short_nonsense = (probes.ask(values) for values in spellings.nonsense(probes.values))
    if long_nonsense is not None and short_nonsense is not None and not are_alike(long_nonsense, short_nonsense):
        return []  # it makes something of any text, so an answer would show nothing
    usage = probes.watch()
    constants = [] if usage is None else [each for each in usage.compared_with if isinstance(each, str) and each]
    levels, literals = probes.vocabulary()
    # A word that the model takes for one of ours does no harm: wider twins that hold it flip no more rows.
    guesses = [[word] for word in dict.fromkeys([*constants, *levels]) if word not in probes.values]
    guesses += spellings.in_other_case_or_padding(probes.values)
    guesses += [[word] for word in spellings.usual_words(probes.column.name, probes.values)[0]]
    guesses += spellings.in_groups(literals)
    strange = [answers for answers in (long_nonsense, short_nonsense) if answers is not None]
    found: list[Value] = []
    for values in guesses[: MOST_PROBES - _OTHER_PROBES]:
        if not set(values) <= {*probes.values, *found}:
            found += probes.first_answered([values], unlike=[probes.usual, *strange])
    return [word for word in dict.fromkeys(found) if word not in probes.values]


def _neighbouring_codes(probes: Probes) -> list[Value]:
    """The next code on either side, where the model has a step or a spike at it. A slope shows no group."""
    far_below, far_above = (probes.ask(values) for values in spellings.nonsense(probes.values))
    tells_the_sides_apart = not are_alike(far_below, far_above)
    found = []
    for last, step, far in ((min(probes.values), -1, far_below), (max(probes.values), 1, far_above)):
        neighbour = int(last) + step
        to_neighbour = probes.ask([neighbour])
        if to_neighbour is None or are_alike(to_neighbour, probes.ask([last])):
            continue
        is_flat_beyond = are_alike(probes.ask([neighbour + _WELL_BEYOND * step]), far)
        if is_flat_beyond and (tells_the_sides_apart or not are_alike(to_neighbour, far)):
            found.append(neighbour)
    return found
