"""The comparison of repairs, in words and as a table."""

from __future__ import annotations

from collections.abc import Iterator

from evenhand.report import deciding, recommending, terms, trade_off
from evenhand.report.formats import amount, gap_in_points, percent, printable
from evenhand.report.layout import table, wrapped
from evenhand.summary.provenance import Decision
from evenhand.summary.repairs import Assessment
from evenhand.summary.whole import Summary


def lines(summary: Summary) -> Iterator[str]:
    yield from map(wrapped, recommending.sentences(summary))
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


def comparison(summary: Summary) -> list[list[str]]:
    """One column for each model, with the header first."""
    decision = summary["decision"]
    reads = "no" if _takes_no_attribute(summary) else "yes"
    is_ignored = summary["original"].get("blind") == "no-effect"
    columns = {"original": _cells(summary["original"], decision, "no effect seen" if is_ignored else reads)}
    if summary["refit"] is not None:
        columns["plain refit"] = _cells(summary["refit"], decision, reads)
    for repair in recommending.applied(summary):
        verdict = "accepted" if repair["accepted"] else "rejected"
        if repair["method"] == summary["recommended"]:
            verdict = "recommended"
        # A repair has the original's columns, so it cannot need a value that the original does not take.
        columns[repair["method"]] = _cells(repair, decision, reads if repair["needs_protected"] else "no", verdict)
    body = [[title, *(cells[title] for cells in columns.values())] for title in columns["original"]]
    return [["", *columns], *body]


def _cells(model: Assessment, common: Decision, needs_protected: str, verdict: str = "") -> dict[str, str]:
    """One model's column, by the title of each line."""
    cells = trade_off.disparity_cells(model) | {
        "Flips, direct": f"{model['direct']['flipped']:,}",
        "Flips, linked": f"{model['linked']['flipped']:,}",
        "Domain rate": percent(None if model["domain"] is None else model["domain"]["rate"]),
        "Fresh findings": f"{model['search']['findings']:,}",
    }
    if "effective_rows" in model["flips"]:
        cells["Flip rate, weighted"] = percent(model["flips"]["rate"])
    decision = model.get("decision", common)
    is_priced = "tolerance" in decision
    if "error" in model:
        cells["Error (RMSE)"] = amount(model["error"]["rmse"])
        cells["Mean absolute error"] = amount(model["error"]["mae"])
    if model["accuracy"] is not None:
        cells["Accuracy"] = percent(model["accuracy"])
        cells["Balanced accuracy"] = percent(model["balanced_accuracy"])
        cells["F1"] = f"{model['f1']:.3f}"
        cells["AUC"] = "n/a" if model["auc"] is None else f"{model['auc']:.3f}"
    if "top" in decision:
        cells["Its own cut-off"] = printable(decision["threshold"])
    if not is_priced:
        cells[trade_off.approval_title(decision, "Approval rate")] = percent(model["approval"])
    for gaps in model["gaps"]:
        (attribute,) = gaps["protected"]
        if is_priced:
            cells[f"Gap in mean output, {attribute}"] = amount(gaps["mean_output"])
        else:
            gap = deciding.gap_name(decision)
            cells[f"{gap[0].upper()}{gap[1:]}, {attribute}"] = gap_in_points(gaps.get("approval"))
        if model["accuracy"] is not None:
            cells[f"True-positive gap, {attribute}"] = gap_in_points(gaps.get("true_positive_rate"))
    cells["Outputs changed" if is_priced else "Decisions changed"] = (
        f"{model['changed']['rows']:,}" if "changed" in model else ""
    )
    cells["Needs protected value"] = needs_protected
    cells["Verdict"] = verdict
    return cells


def _takes_no_attribute(summary: Summary) -> bool:
    if "date" in summary:
        return summary["original"].get("blind") == "no-input"
    # Release 0.1.0 did not record it. A one-hot group reaches the model through its links.
    columns = [
        name for attribute, each in summary["definition"].items() for name in (attribute, *each.get("links", {}))
    ]
    return set(columns).isdisjoint(map(str, summary["model"]["inputs"]))


def methods(summary: Summary) -> list[tuple[str, str]]:
    """Each model in the comparison, with what it is."""
    names = ["plain refit"] * (summary["refit"] is not None) + [repair["method"] for repair in summary["repairs"]]
    return [(name, terms.REPAIRS[name]) for name in names if name in terms.REPAIRS]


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
