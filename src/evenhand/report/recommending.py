"""Which repair is recommended, what it does, and what it leaves. Each sentence has one baseline."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from evenhand.measure.figures.proxies import STRONG
from evenhand.notices import Weight, counted, meaning_of
from evenhand.report import deciding, trade_off, wording
from evenhand.report.formats import amount, gap_in_points, joined
from evenhand.summary.figures import Proxy
from evenhand.summary.provenance import Decision
from evenhand.summary.repairs import AppliedRepair, Assessment, ChangedDecisions, GroupChanges
from evenhand.summary.whole import Summary

_NOTABLE_GAP = 0.02
_LEAST_COST = 0.005  # less would be printed as 0.00
_PROXY_COLUMNS_NAMED = 3
_GROUPS_NAMED = 4


class _Gap(NamedTuple):
    attribute: str
    before: str
    after: str
    has_grown: bool

    @property
    def widens(self) -> bool:
        return self.has_grown and self.before != self.after


def flips_generated_rows(model: Assessment) -> bool:
    return model["search"]["findings"] > 0 or (model["domain"] is not None and model["domain"]["flipped"] > 0)


def applied(summary: Summary) -> list[AppliedRepair]:
    return [repair for repair in summary["repairs"] if repair["applies"]]


def recommended(summary: Summary) -> AppliedRepair | None:
    return next((repair for repair in applied(summary) if repair["method"] == summary["recommended"]), None)


def reservation(chosen: AppliedRepair, summary: Summary) -> str | None:
    """The weightiest reason not to show the repair as good news. It follows the word "but"."""
    if left := chosen["flips"]["flipped"]:
        return counted(left, "held-out row still flips", "held-out rows still flip")
    if left := chosen["linked"]["flipped"]:
        return f"{counted(left, 'row flips', 'rows flip')} once undeclared links change too"
    if left := chosen["direct"]["flipped"]:
        return f"{counted(left, 'row flips', 'rows flip')} if the links stay as they are"
    if flips_generated_rows(chosen):
        return "generated rows still flip"
    if _is_proved_to_flip(summary):
        return "its proof finds a row that flips"
    if _is_inconclusive(summary):
        return "this test is not conclusive"
    if widened := [gap.attribute for gap in _gaps(chosen, summary["original"]) if gap.widens]:
        return f"the gap between {joined(widened)} groups widens"
    return None


def sentences(summary: Summary) -> Iterator[str]:
    if unread := summary["holdout"].get("unread"):
        yield (
            f"The model does not read {joined(unread, 'or')}, so the direct test cannot apply there, and a lack of "
            "flips says nothing about how those groups fare."
        )
    chosen = recommended(summary)
    yield from _why_none(summary) if chosen is None else _why_this(chosen, summary)


def _why_none(summary: Summary) -> Iterator[str]:
    original = summary["original"]
    if not applied(summary):
        yield f"No repair is recommended: none {'could be applied' if summary['complete'] else 'was finished'}."
    elif original["flips"]["flipped"]:
        yield "No repair is recommended: none of those tried both cuts the flips and keeps its accuracy."
    elif trade_off.drop_in(summary) is None:
        yield "No repair is recommended: no held-out row flips as it is."
    else:
        yield (
            "No repair is recommended: no held-out row flips as it is, and no step of drop both keeps its accuracy "
            "and is clearly less discriminatory."
        )
    if not original["flips"]["flipped"] and (linked := original["linked"]["flipped"]):
        yield (
            f"But {counted(linked, 'flips', 'flip')} when the undeclared links in the warnings change too. Declare "
            "those, and repair again."
        )
    was_tried = any(repair["method"] == "drop" for repair in summary["repairs"])
    if summary["holdout"].get("unread") == list(summary["definition"]) and not was_tried:
        yield "To look for a less discriminatory model, refitted without its proxies, run --method drop."


def _why_this(chosen: AppliedRepair, summary: Summary) -> Iterator[str]:
    before = summary["original"]["flips"]
    name = f"{chosen['method']} ({chosen['model']})"
    if "steps" in chosen:
        (dropped,) = [step["dropped"] for step in chosen["steps"] if step["chosen"]]
        name += f", refitted without {joined(dropped)}"
    said = [f"Recommended: {name}."]
    if before["flipped"]:
        said.append(
            f"Flips on {before['tested']:,} held-out rows go from the original's {before['flipped']:,} to "
            f"{chosen['flips']['flipped']:,}."
        )
    if cost := _cost(chosen, summary):
        said.append(f"Against {'a plain refit' if chosen['judged_against'] == 'refit' else 'the original'}, {cost}.")
    yield " ".join(said)
    yield from trade_off.changes(chosen, summary)
    yield from _flips_that_remain(chosen, summary)
    yield from (_on_gap(gap, summary["decision"]) for gap in _gaps(chosen, summary["original"]))
    if "steps" not in chosen:  # the proxies are those of the original's columns, some of which `drop` has taken away
        yield from (_remaining_proxy(proxy) for proxy in summary["proxies"] if proxy["auc"] >= STRONG)
    if chosen["changed"]["rows"]:
        yield _whose_decisions_change(chosen["changed"], summary["decision"])


def _cost(chosen: AppliedRepair, summary: Summary) -> str:
    costs = []
    loss = chosen["accuracy_loss"]
    if loss == 0:
        costs.append("its accuracy stays the same")
    elif loss is not None:
        costs.append(f"its accuracy {'falls' if loss > 0 else 'rises'} by {_size(loss)} points")
    if (rise := chosen.get("error_rise")) == 0:
        costs.append("its error (RMSE) stays the same")
    elif rise is not None:
        reference = summary["refit"] if chosen["judged_against"] == "refit" else summary["original"]
        assert reference is not None
        costs.append(
            f"its error (RMSE) {'rises' if rise > 0 else 'falls'} by {_size(rise)}%, from "
            f"{amount(reference['error']['rmse'])} to {amount(chosen['error']['rmse'])}"
        )
    return "; ".join(costs)


def _size(change: float) -> str:
    return "under 0.01" if abs(change) < _LEAST_COST else f"{abs(change):.2f}"


def _flips_that_remain(chosen: AppliedRepair, summary: Summary) -> Iterator[str]:
    original = summary["original"]
    if chosen["linked"]["flipped"] and any(model["linked"] != model["flips"] for model in (original, chosen)):
        left = _left(original["linked"]["flipped"], chosen["linked"]["flipped"])
        yield f"But when the undeclared links in the warnings change too, {left}. Declare those, and repair again."
    if chosen["direct"]["flipped"] > chosen["flips"]["flipped"]:
        left = _left(original["direct"]["flipped"], chosen["direct"]["flipped"])
        yield f"If the linked columns stay as they are, {left}."
    if any(rate["flipped"] for rate in (chosen["flips"], chosen["direct"], chosen["linked"])):
        return
    if flips_generated_rows(chosen):
        yield "No held-out row flips, but some generated rows still do."
    elif original["flips"]["flipped"] and not _is_inconclusive(summary) and not _is_proved_to_flip(summary):
        yield "The flips are gone: no held-out row flips, and a fresh search finds none. That alone is not fairness."


def _left(before: int, after: int) -> str:
    flipping = counted(after, "row flips", "rows flip")
    if before == after:
        return f"{flipping}, as many as with the original"
    return f"{flipping}, {'up' if after > before else 'down'} from the original's {before:,}"


def _is_proved_to_flip(summary: Summary) -> bool:
    return "proof" in summary and summary["proof"]["verdict"] == "exists"


def _is_inconclusive(summary: Summary) -> bool:
    return any(meaning_of(warning["code"]).weight >= Weight.INCONCLUSIVE for warning in summary["warnings"])


def _gaps(chosen: AppliedRepair, original: Assessment) -> Iterator[_Gap]:
    """Those that are worth a sentence after the repair."""
    for before, after in zip(original["gaps"], chosen["gaps"], strict=True):
        (attribute,) = after["protected"]
        if after.get("approval", 0) > _NOTABLE_GAP and "approval" in before:
            old, new = before["approval"], after["approval"]
            yield _Gap(attribute, gap_in_points(old), gap_in_points(new), new > old)
        if after.get("mean_output"):
            old, new = before["mean_output"], after["mean_output"]
            yield _Gap(attribute, amount(old), amount(new), new > old)


def _on_gap(gap: _Gap, decision: Decision) -> str:
    name = "gap in mean output" if "tolerance" in decision else deciding.gap_name(decision)
    subject = f"Between {gap.attribute} groups, the {name}"
    if gap.before == gap.after:
        return f"{subject} stays at the original's {gap.before}."
    return f"{subject} {'widens' if gap.widens else 'narrows'} from the original's {gap.before} to {gap.after}."


def _remaining_proxy(proxy: Proxy) -> str:
    columns = [column["column"] for column in proxy["columns"][:_PROXY_COLUMNS_NAMED]]
    strongest = f"above all {joined(columns)}" if columns else "though none does alone"
    return (
        f"A proxy remains: other columns predict {proxy['protected']} with an AUC of {proxy['auc']:.2f}, "
        f"{strongest}{wording.unmeasured(proxy)}."
    )


def _whose_decisions_change(changed: ChangedDecisions, decision: Decision) -> str:
    what = f"outputs by more than {deciding.tolerance(decision)}" if "tolerance" in decision else "decisions"
    affected = sorted((group for group in changed["groups"] if group["changed"]), key=lambda group: -group["changed"])
    counts = [
        f"{group['group']} ({group['protected']}): {_which_way(group, decision)}" for group in affected[:_GROUPS_NAMED]
    ]
    if unnamed := len(affected) - len(counts):
        counts.append(f"result.json has {counted(unnamed, 'more group')}")
    said = [f"It changes {changed['rows']:,} of the original's {what}."]
    if counts:
        said.append(f"{'; '.join(counts)}.")
    if not deciding.has_direction(decision):
        said.append(f"To see who is better off, {deciding.how_to_give_direction(decision)}.")
    return " ".join(said)


def _which_way(group: GroupChanges, decision: Decision) -> str:
    gained = group["gained"]
    lost = group["lost"]
    if deciding.has_direction(decision):
        return f"{counted(gained, 'gains', 'gain')}, {counted(lost, 'loses', 'lose')}"
    if "tolerance" in decision or "bands" in decision:
        return f"{counted(gained, 'goes', 'go')} up, {counted(lost, 'goes', 'go')} down"
    if decision["positive"] is None:
        return counted(group["changed"], "changes", "change")
    newly = f"{counted(gained, 'now gets', 'now get')} {deciding.approval_name(decision)}"
    return f"{newly}, {counted(lost, 'no longer does', 'no longer do')}"
