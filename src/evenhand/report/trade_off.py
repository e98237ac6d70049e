"""What the repair `drop` gains and costs at each step, in words and as a table."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from evenhand.report import deciding
from evenhand.report.formats import amount, between, percent
from evenhand.report.impact import ratio, ratio_between
from evenhand.summary.provenance import Decision
from evenhand.summary.repairs import AppliedRepair, Disparity, Performance
from evenhand.summary.whole import Summary
from evenhand.values import readable

_SAME_APPROVAL = 0.005
_FOUR_FIFTHS = 0.8


class Line(NamedTuple):
    """One model in the table."""

    name: str
    dropped: list[str]
    figures: Performance
    is_accepted: bool = True
    is_chosen: bool = False


def drop_in(summary: Summary) -> AppliedRepair | None:
    return next((repair for repair in summary.get("repairs", []) if repair["applies"] and "steps" in repair), None)


def lines_of(summary: Summary) -> list[Line]:
    drop = drop_in(summary)
    if drop is None:
        return []
    lines = [Line("original", [], summary["original"])]
    if summary["refit"] is not None:
        lines.append(Line("plain refit", [], summary["refit"]))
    for number, step in enumerate(drop["steps"], 1):
        lines.append(Line(f"step {number}", step["dropped"], step, step["accepted"], step["chosen"]))
    return lines


def title(summary: Summary) -> str:
    return f"What drop gains and costs, on {summary['holdout']['rows']:,} held-out rows"


def table(summary: Summary) -> list[list[str]]:
    """One line for each model, with the header first. Empty unless `drop` has run."""
    rows = []
    gone = 0
    for line in lines_of(summary):
        newly_dropped = ", ".join(line.dropped[gone:])
        name = f"{'and' if gone else 'without'} {newly_dropped}" if line.dropped else line.name
        gone = len(line.dropped)
        verdicts = ["saved"] * line.is_chosen + ["rejected"] * (not line.is_accepted)
        rows.append({"Model": name, **_cells(line.figures, summary["decision"]), "": ", ".join(verdicts)})
    return [list(rows[0]), *(list(row.values()) for row in rows)] if rows else []


def approval_title(decision: Decision, usual: str) -> str:
    if deciding.knows_approval(decision) or decision["positive"] is None:
        return usual
    return f"Get {deciding.approval_name(decision, quoted=False)}"


def _cells(model: Performance, decision: Decision) -> dict[str, str]:
    cells = {}
    if model["accuracy"] is not None:
        cells["Accuracy"] = percent(model["accuracy"])
    if "error" in model:
        cells["Error (RMSE)"] = amount(model["error"]["rmse"])
    if model["approval"] is not None:
        cells[approval_title(decision, "Approval")] = percent(model["approval"])
    cells |= disparity_cells(model)
    for gaps in model["gaps"]:
        if "mean_output" in gaps:
            cells[f"Gap in mean output, {gaps['protected'][0]}"] = amount(gaps["mean_output"])
    return cells


def disparity_cells(model: Performance) -> dict[str, str]:
    """By their titles. Empty for a run without `drop`."""
    cells = {}
    for disparity in model.get("disparities", []):
        name = disparity["protected"]
        if "indirect" in disparity:
            cells[f"Indirect rate, {name}"] = percent(disparity["indirect"]["rate"])
        if model["approval"] is not None:
            cells[f"Impact ratio, {name}"] = ratio(disparity["impact_ratio"])
    return cells


def changes(repair: AppliedRepair, summary: Summary) -> Iterator[str]:
    """What a repair does to each attribute's indirect rate and impact ratio."""
    refit = summary["refit"] if repair["judged_against"] == "refit" else None
    unrepaired = refit or summary["original"]
    against = "" if refit is None else ", against a plain refit"
    for before, after in zip(unrepaired.get("disparities", []), repair.get("disparities", []), strict=True):
        parts = []
        if "indirect" in before and before["indirect"]["rate"] is not None:
            parts.append(f"the indirect rate {_moves(before['indirect']['rate'], after['indirect']['rate'], percent)}")
        if before["impact_ratio"] is not None and after["impact_ratio"] is not None:
            is_low = after["impact_ratio"] < _FOUR_FIFTHS
            moves = _moves(before["impact_ratio"], after["impact_ratio"], ratio)
            parts.append(f"the impact ratio {moves}{', which is below four fifths' if is_low else ''}")
        if parts:
            yield f"For {before['protected']}{against}, {', and '.join(parts)}."


def _moves(before: float, after: float | None, shown: Callable[[float | None], str]) -> str:
    if shown(before) == shown(after):
        return f"stays at {shown(before)}"
    return f"{'rises' if (after or 0) > before else 'falls'} from {shown(before)} to {shown(after)}"


def notes(summary: Summary) -> Iterator[str]:
    """What a reader of the table needs to know."""
    drop = drop_in(summary)
    if drop is None:
        return
    original = summary["original"]
    yield from _on_approval(drop, summary)
    for disparity in original["disparities"]:
        yield from _on_certainty(disparity)
    if drop["ranked_by"] == "gap":
        yield (
            "Without shifts there is no indirect rate, and any column may go: first the one that most widens the gap "
            "between the groups' mean scores. To hold legitimate grounds, list the others as shifts under [twins.NAME]."
        )
    elif any(each["indirect"]["rate"] == 0 for each in drop["steps"][-1]["disparities"] if "indirect" in each):
        yield (
            "An indirect rate counts only what the shifted columns carry, so it is 0 once they are all gone. What the "
            "held columns carry shows in the gap between the groups."
        )


def _on_approval(drop: AppliedRepair, summary: Summary) -> Iterator[str]:
    wanted = summary["original"]["approval"]
    decision = summary["decision"]
    if wanted is None:
        return
    if decision["favourable"] is None and decision["kind"] != "values":
        approval = readable(decision["positive"], decision.get("labels", {}))
        yield f"{approval!r} counts as approval. If it is not, name the favourable decision with --favourable."
    if all(abs((step["approval"] or 0) - wanted) <= _SAME_APPROVAL for step in drop["steps"]):
        yield "Each step approves as many of these rows as the original, to within half a point."
    elif decision["kind"] == "labels":
        yield "The model gives only labels, so the steps could not be held to the original's approval rate."
    else:
        yield "Some steps miss the original's approval rate by over half a point: their scores allow no closer match."


def _on_certainty(disparity: Disparity) -> Iterator[str]:
    name = disparity["protected"]
    indirect = disparity.get("indirect")
    if indirect is not None and indirect["rate"] is not None:
        yield (
            f"The original's indirect rate for {name} has a 95% interval of {between(indirect['interval'])}, and is "
            f"{'within' if indirect['within_floor'] else 'above'} its floor of {percent(indirect['floor'])}."
        )
    if "impact_interval" in disparity:
        interval = ratio_between(disparity["impact_interval"])
        yield f"The original's impact ratio for {name}{_whose(disparity)} has a 95% interval of {interval}."
    if indirect is not None and "unsettled" in indirect:
        yield f"The indirect rate for {name} is in doubt, because among the held-out rows {indirect['unsettled']}."
    if "unsettled" in disparity:
        yield f"There is no impact ratio for {name}, because among the held-out rows {disparity['unsettled']}."


def _whose(disparity: Disparity) -> str:
    """A redacted result names no group."""
    reference = disparity.get("reference")
    if reference is None:
        return ""
    name = disparity["protected"]
    return f" ({deciding.group_name(name, disparity['group'])} against {deciding.group_name(name, reference)})"
