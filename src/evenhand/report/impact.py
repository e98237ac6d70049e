"""The impact figures in words, and as a table."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from evenhand.report import deciding
from evenhand.report.formats import joined, percent
from evenhand.report.shortening import MOST_GROUPS
from evenhand.summary.audit import Entry
from evenhand.summary.impact import GroupImpact, Impact, LowestRatio
from evenhand.summary.provenance import Decision

_ROUNDING = 1e-9


def ratio(value: float | None) -> str:
    """Limits have two decimals, and 0.7996 is never shown as the 0.800 that it falls short of."""
    if value is None:
        return "n/a"
    thousandths = round(1000 * value)
    if thousandths % 10 == 0 and 1000 * value < thousandths - _ROUNDING:
        thousandths -= 1
    return f"{thousandths / 1000:.3f}"


def ratio_between(interval: Sequence[float | None] | None) -> str:
    if interval is None:
        return "n/a"
    low, high = interval
    return f"{ratio(low)} or more" if high is None else f"{ratio(low)} to {ratio(high)}"


def group_name(protected: list[str], group: str) -> str:
    return deciding.group_name(protected[0], group) if len(protected) == 1 else f"({group})"


def sentences(entry: Entry, decision: Decision) -> list[str]:
    """Empty for a result from before these figures, and where there is neither an approval nor a score."""
    return in_words(entry["protected"], entry["impact"], decision) if "impact" in entry else []


def in_words(protected: list[str], impact: Impact, decision: Decision) -> list[str]:
    """The headline, and then what qualifies it."""
    first = _headline(protected, impact, decision)
    if first is None:
        return []
    listed = [first]
    lowest = impact["lowest"]
    if lowest is not None and "against_highest" in lowest:
        listed.append(against_highest(lowest["against_highest"]))
    if left_out := uncounted(impact["small_groups"], impact["without_group"]):
        listed.append(left_out)
    return listed


def assumption(entries: list[Entry], decision: Decision) -> list[str]:
    """What these entries' ratios count as approval, where no option says so."""
    judged = [entry["impact"] for entry in entries if "impact" in entry and entry["impact"]["lowest"] is not None]
    if not judged or "assumed" not in judged[0] or deciding.knows_approval(decision):
        return []
    return [f"No favourable decision is named, so impact ratios count {judged[0]['assumed']} as approval."]


def against_highest(lowest_ratio: float) -> str:
    return (
        "The named reference is not the group with the highest approval. Against that one, the lowest ratio is "
        f"{ratio(lowest_ratio)}."
    )


def uncounted(small_groups: int, without_group: int) -> str | None:
    parts = []
    if small_groups:
        parts.append(f"{small_groups:,} {'group is' if small_groups == 1 else 'groups are'} too small to count")
    if without_group:
        parts.append(f"{without_group:,} {'row has' if without_group == 1 else 'rows have'} no group")
    return f"{', and '.join(parts)}." if parts else None


def _headline(protected: list[str], impact: Impact, decision: Decision) -> str | None:
    by = f"By {joined(protected)}"
    if not _has_approvals(impact):
        return _on_scores(by, protected, impact)
    lowest = impact["lowest"]
    if lowest is None:
        return f"{by}, no impact ratio can be judged, because {impact['unsettled']}."
    reference = impact["reference"]
    assert reference is not None
    text = f"{by}, the lowest impact ratio is {ratio(lowest['ratio'])} ({ratio_between(lowest['interval'])})"
    approvals = {group["group"]: group["approval"] for group in impact["groups"]}
    if lowest["group"] in approvals and reference in approvals:  # a redacted result may lack them
        text += (
            f": {_qualified(impact)}{percent(approvals[lowest['group']])} of {group_name(protected, lowest['group'])} "
            f"get {deciding.approval_name(decision)}, against {percent(approvals[reference])} of "
            f"{group_name(protected, reference)}"
        )
    return " ".join([f"{text}.", *_on_linear(lowest)])


def _has_approvals(impact: Impact) -> bool:
    return impact["lowest"] is not None or any(group["approval"] is not None for group in impact["groups"])


def _qualified(impact: Impact) -> str:
    return ("with weights, " if "weighted" in impact else "") + ("an estimated " if "estimated" in impact else "")


def _on_linear(lowest: LowestRatio) -> Iterator[str]:
    if "linear" not in lowest:
        return
    yield "The groups are known only by probabilities, which tends to understate a gap."
    if lowest["linear"]["ratio"] is None:
        yield "They give no linear estimate, so the interval is wide."
    else:
        yield f"The linear estimate is {ratio(lowest['linear']['ratio'])}, and the interval spans both."


def _on_scores(by: str, protected: list[str], impact: Impact) -> str | None:
    large = [group for group in impact["groups"] if group["decides"]]
    shares = {group["group"]: share for group in large if (share := group.get("beats_median")) is not None}
    if len(shares) < 2:
        return None
    fewest, *_, most = sorted(shares, key=shares.__getitem__)
    return (
        f"{by}, {_qualified(impact)}{percent(shares[fewest])} of {group_name(protected, fewest)} have a score "
        f"{impact['median_side']} the median of all rows, against {percent(shares[most])} of "
        f"{group_name(protected, most)}."
    )


def table(entry: Entry, decision: Decision) -> list[list[str]]:
    """With the header first. Empty where there is nothing to show."""
    return lines(entry["protected"], entry["impact"], decision) if "impact" in entry else []


def lines(protected: list[str], impact: Impact, decision: Decision) -> list[list[str]]:
    columns: dict[str, Callable[[GroupImpact], str]] = {}
    if _has_approvals(impact):
        columns[f"Get {deciding.approval_name(decision, quoted=False)}"] = lambda group: percent(group["approval"])
        columns["Impact ratio"] = lambda group: ratio(group["ratio"])
        if "estimated" in impact:
            columns["Linear estimate"] = lambda group: ratio(group["linear_ratio"])
        columns["95% interval"] = lambda group: _interval(group, impact)
    if "median_side" in impact:
        columns[f"{impact['median_side'].title()} the median"] = lambda group: percent(group["beats_median"])
    if not columns or not impact["groups"]:
        return []
    title = " + ".join(protected) + (", weighted" if "weighted" in impact else "")
    header = [title, "Expected rows" if "estimated" in impact else "Rows", *columns]
    shown = _shown(impact)
    body = [[_marked(group), f"{group['rows']:,}", *(cell(group) for cell in columns.values())] for group in shown]
    return [header, *body]


def notes(impact: Impact) -> list[str]:
    """The sentences that belong under the table."""
    listed = []
    shown = _shown(impact)
    if not all(group["decides"] for group in shown):
        listed.append(
            f"* Decides nothing: a group needs {impact['min_group_rows']:,} rows, and a value for each attribute."
        )
    if len(shown) < len(impact["groups"]):
        listed.append(f"These are {len(shown)} of {len(impact['groups']):,} groups. The JSON has all.")
    if impact["lowest"] is not None and sum(group["decides"] for group in impact["groups"]) > 2:
        listed.append(
            "The interval on the lowest ratio allows for all these groups, so it may differ from its group's."
        )
    return listed


def _shown(impact: Impact) -> list[GroupImpact]:
    """In their own order: the two groups behind the lowest ratio, and the largest of the others."""
    groups = impact["groups"]
    named = {impact["reference"], None if impact["lowest"] is None else impact["lowest"]["group"]}
    by_claim = sorted(range(len(groups)), key=lambda at: (groups[at]["group"] not in named, -groups[at]["rows"]))
    return [groups[at] for at in sorted(by_claim[:MOST_GROUPS])]


def _marked(group: GroupImpact) -> str:
    return group["group"] if group["decides"] else f"{group['group']} *"


def _interval(group: GroupImpact, impact: Impact) -> str:
    return "reference" if group["group"] == impact["reference"] else ratio_between(group["interval"])
