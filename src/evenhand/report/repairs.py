"""The comparison of repairs, in words and as a table."""

from __future__ import annotations

from collections.abc import Iterator

from evenhand.measure.figures.proxies import STRONG
from evenhand.report import deciding, trade_off
from evenhand.report.formats import amount, joined, percent, printable
from evenhand.report.layout import table, wrapped
from evenhand.summary.figures import Proxy
from evenhand.summary.provenance import Decision
from evenhand.summary.repairs import AppliedRepair, Assessment, ChangedDecisions
from evenhand.summary.whole import Summary

_NOTABLE_GAP = 0.02
_PROXY_COLUMNS_NAMED = 3
_GROUPS_NAMED = 4


def lines(summary: Summary) -> Iterator[str]:
    yield from map(wrapped, recommendation(summary))
    yield ""
    if trade_off.drop_in(summary) is not None:
        yield f"{trade_off.title(summary)}:"
        yield from table(trade_off.table(summary))
        yield ""
        yield from map(wrapped, trade_off.notes(summary))
        yield ""
    yield from table(comparison(summary))
    yield ""
    yield from map(wrapped, remarks(summary))


def _applied(summary: Summary) -> list[AppliedRepair]:
    return [repair for repair in summary["repairs"] if repair["applies"]]


def comparison(summary: Summary) -> list[list[str]]:
    """One column for each model, with the header first."""
    unrepaired = {"original": summary["original"]}
    if summary["refit"] is not None:
        unrepaired["plain refit"] = summary["refit"]
    is_read = not _reads_no_attribute(summary)
    columns = {name: _cells(model, needs_protected=is_read, verdict="") for name, model in unrepaired.items()}
    for repair in _applied(summary):
        verdict = "accepted" if repair["accepted"] else "rejected"
        if repair["method"] == summary["recommended"]:
            verdict = "recommended"
        columns[repair["method"]] = _cells(
            repair, needs_protected=is_read and repair["needs_protected"], verdict=verdict
        )
    body = [[title, *(cells[title] for cells in columns.values())] for title in columns["original"]]
    return [["", *columns], *body]


def _cells(model: Assessment, *, needs_protected: bool, verdict: str) -> dict[str, str]:
    """One model's column, by the title of each line."""
    cells = trade_off.disparity_cells(model) | {
        "Flips, direct": f"{model['direct']['flipped']:,}",
        "Flips, linked": f"{model['linked']['flipped']:,}",
        "Domain rate": percent(None if model["domain"] is None else model["domain"]["rate"]),
        "Fresh findings": f"{model['search']['findings']:,}",
    }
    if "effective_rows" in model["flips"]:
        cells["Flip rate, weighted"] = percent(model["flips"]["rate"])
    decision = model.get("decision")
    is_priced = decision is not None and "tolerance" in decision
    if "error" in model:
        cells["Error (RMSE)"] = amount(model["error"]["rmse"])
        cells["Mean absolute error"] = amount(model["error"]["mae"])
    if model["accuracy"] is not None:
        cells["Accuracy"] = percent(model["accuracy"])
        cells["Balanced accuracy"] = percent(model["balanced_accuracy"])
        cells["F1"] = f"{model['f1']:.3f}"
        cells["AUC"] = "n/a" if model["auc"] is None else f"{model['auc']:.3f}"
    if decision is not None and "top" in decision:
        cells["Its own cut-off"] = printable(decision["threshold"])
    if not is_priced:
        cells["Approval rate"] = percent(model["approval"])
    for gaps in model["gaps"]:
        (attribute,) = gaps["protected"]
        if is_priced:
            cells[f"Gap in mean output, {attribute}"] = amount(gaps["mean_output"])
        else:
            cells[f"Approval gap, {attribute}"] = percent(gaps.get("approval"))
        if model["accuracy"] is not None:
            cells[f"True-positive gap, {attribute}"] = percent(gaps.get("true_positive_rate"))
    cells["Outputs changed" if is_priced else "Decisions changed"] = (
        f"{model['changed']['rows']:,}" if "changed" in model else ""
    )
    cells["Needs protected value"] = "yes" if needs_protected else "no"
    cells["Verdict"] = verdict
    return cells


def _reads_no_attribute(summary: Summary) -> bool:
    return summary["holdout"].get("unread") == list(summary["definition"])


def recommendation(summary: Summary) -> Iterator[str]:
    if unread := summary["holdout"].get("unread"):
        yield (
            f"The model does not read {joined(unread, 'or')}, so the direct test cannot apply there, and a lack of "
            "flips says nothing about how those groups fare."
        )
    chosen = next((repair for repair in _applied(summary) if repair["method"] == summary["recommended"]), None)
    yield from _why_none(summary) if chosen is None else _why_this(chosen, summary)


def _why_none(summary: Summary) -> Iterator[str]:
    has_flips = summary["original"]["flips"]["flipped"] > 0
    drop = trade_off.drop_in(summary)
    if has_flips:
        yield "No repair is recommended: none both cuts the flips and keeps its accuracy."
    elif drop is None:
        yield "No repair is recommended: no held-out row flips as it is."
    else:
        yield (
            "No repair is recommended: no held-out row flips as it is, and no step of drop both keeps its accuracy "
            "and is clearly less discriminatory."
        )
    was_tried = any(repair["method"] == "drop" for repair in summary["repairs"])
    if _reads_no_attribute(summary) and not was_tried:
        yield "To look for a less discriminatory model, refitted without its proxies, run --method drop."


def _why_this(chosen: AppliedRepair, summary: Summary) -> Iterator[str]:
    before = summary["original"]["flips"]
    name = f"{chosen['method']} ({chosen['model']})"
    if "steps" in chosen:
        (dropped,) = [step["dropped"] for step in chosen["steps"] if step["chosen"]]
        name += f", refitted without {joined(dropped)}"
    if before["flipped"]:
        yield (
            f"Recommended: {name}. Flips on {before['tested']:,} held-out rows go from {before['flipped']:,} to "
            f"{chosen['flips']['flipped']:,}, and {_cost(chosen, summary)}."
        )
    else:
        yield f"Recommended: {name}. On {before['tested']:,} held-out rows, {_cost(chosen, summary)}."
    yield from trade_off.changes(chosen, summary)
    if chosen["linked"]["flipped"] > chosen["flips"]["flipped"]:
        yield (
            f"But {chosen['linked']['flipped']:,} still flip (it was {summary['original']['linked']['flipped']:,}) "
            "when the undeclared links in the warnings change too. Declare those, and repair again."
        )
    yield from _remaining_gaps(chosen, summary["original"])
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
        costs.append(f"it {'loses' if loss > 0 else 'gains'} {abs(loss):.2f} points of accuracy")
    if (rise := chosen.get("error_rise")) is not None:
        reference = summary["refit"] if chosen["judged_against"] == "refit" else summary["original"]
        assert reference is not None
        whose = "a plain refit's " if chosen["judged_against"] == "refit" else ""
        costs.append(
            f"its error (RMSE) {'rises' if rise > 0 else 'falls'} by {abs(rise):.2f}%, from "
            f"{whose}{amount(reference['error']['rmse'])} to {amount(chosen['error']['rmse'])}"
        )
    return "; ".join(costs)


def _remaining_gaps(chosen: AppliedRepair, original: Assessment) -> Iterator[str]:
    gaps = [
        f"{percent(after['approval'])} between {after['protected'][0]} groups (it was {percent(before['approval'])})"
        for after, before in zip(chosen["gaps"], original["gaps"], strict=True)
        if after.get("approval", 0) > _NOTABLE_GAP
    ]
    state = "fewer" if chosen["flips"]["flipped"] else "gone"
    if chosen["linked"]["flipped"] > chosen["flips"]["flipped"]:
        state += " without those links"
    cuts_flips = chosen["flips"]["flipped"] < original["flips"]["flipped"]
    if gaps:
        start = f"The flips are {state}, but a" if cuts_flips else "A"
        yield f"{start} group gap remains: approval rates differ by {joined(gaps)}."
    output_gaps = [
        f"{amount(after['mean_output'])} between {after['protected'][0]} groups "
        f"(it was {amount(before['mean_output'])})"
        for after, before in zip(chosen["gaps"], original["gaps"], strict=True)
        if after.get("mean_output")
    ]
    if output_gaps:
        start = f"The flips are {state}, and mean" if cuts_flips else "Mean"
        yield f"{start} outputs differ by {joined(output_gaps)}."


def _remaining_proxy(proxy: Proxy) -> str:
    columns = [column["column"] for column in proxy["columns"][:_PROXY_COLUMNS_NAMED]] or ["several together"]
    return (
        f"A proxy remains: other columns predict {proxy['protected']} with an AUC of {proxy['auc']:.2f}, "
        f"above all {joined(columns)}."
    )


def _whose_decisions_change(changed: ChangedDecisions, decision: Decision) -> str:
    is_on_a_scale = "tolerance" in decision or "bands" in decision
    gain, lose = ("go up", "go down") if is_on_a_scale and "lower_is_better" not in decision else ("gain", "lose")
    what = f"outputs by more than {deciding.tolerance(decision)}" if "tolerance" in decision else "decisions"
    most_affected = sorted(changed["groups"], key=lambda group: -group["changed"])[:_GROUPS_NAMED]
    counts = [
        f"{group['group']} ({group['protected']}): {group['gained']:,} {gain}, {group['lost']:,} {lose}"
        for group in most_affected
    ]
    return f"It changes {changed['rows']:,} {what}. {'; '.join(counts)}."


def remarks(summary: Summary) -> Iterator[str]:
    for repair in summary["repairs"]:
        if not repair["applies"]:
            yield f"{repair['method']} does not apply. {repair['reason']}"
        elif repair["reason"]:
            yield f"{repair['method']} is rejected. {repair['reason']}"
        elif repair["note"]:
            yield f"{repair['method']}: {repair['note']}"
    if summary["holdout"].get("weighted"):
        yield (
            "Rates, accuracy and errors on the held-out rows are weighted, and counts are of rows. No refit is "
            "trained with the weights."
        )
    if summary["holdout"]["split"]:
        yield (
            "Without --holdout, the data was split here, and the original may have seen the held-out rows. "
            "A refitted repair is therefore judged against a plain, unrepaired refit on the same split."
        )
