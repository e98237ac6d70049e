"""What one verdict adds to the counts and to the alarms."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from evenhand.monitor.families import NO_GROUPS
from evenhand.monitor.log.counts import CountKey
from evenhand.monitor.log.watch import Observed
from evenhand.monitor.verdict import Verdict

Addition = tuple[CountKey, int]


def tally(verdict: Verdict, approved: frozenset[int]) -> tuple[list[Addition], Observed]:
    """`approved` holds the codes of the decisions that count as approval."""
    checked = verdict.checked
    flips = (verdict.differing_twins > 0)[checked].tolist()
    additions = [
        (CountKey("skipped", label=verdict.skip_reason), verdict.count - len(flips)),
        (CountKey("checked"), len(flips)),
        (CountKey("flipped"), sum(flips)),
    ]
    family = verdict.family
    if family is None:
        return additions, Observed(flips, {}, [])
    additions.append((CountKey("twin_queries"), family.twin_count))
    for attribute, names in family.groups.items():
        additions += _by_group(attribute, names[checked].tolist(), flips, "group_checked", "group_flipped")
    if verdict.decisions is None or not approved:
        return additions, Observed(flips, {}, [])

    # An approval needs no twin, so a row that has none counts too.
    approvals = [code in approved for code in verdict.decisions.tolist()]
    groups = {}
    for attribute, names in family.groups.items():
        additions += _by_group(attribute, names.tolist(), approvals, "group_decided", "group_approved")
        groups[attribute] = [None if name in NO_GROUPS else name for name in names.tolist()]
    return additions, Observed(flips, groups, approvals)


def _by_group(attribute: str, groups: Sequence[str], hits: list[bool], of_all: str, of_hits: str) -> Iterator[Addition]:
    """The last two name the counters."""
    for (group, is_a_hit), amount in Counter(zip(groups, hits, strict=True)).items():
        yield CountKey(of_all, attribute, group), amount
        if is_a_hit:
            yield CountKey(of_hits, attribute, group), amount
