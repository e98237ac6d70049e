"""The comparison of repairs, in words and as a table."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from evenhand.measure.proxies import STRONG
from evenhand.report.layout import table, wrapped
from evenhand.report.wording import joined, percent

_NOTABLE_GAP = 0.02


def _number(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def comparison(summary: dict[str, Any]) -> list[list[str]]:
    """One column per model, with the header first."""
    models = {"original": summary["original"], **({"plain refit": summary["refit"]} if summary["refit"] else {})}
    models |= {repair["method"]: repair for repair in summary["repairs"] if repair["applies"]}

    def verdict(model: dict[str, Any]) -> str:
        if "accepted" not in model:
            return ""
        return (
            "recommended"
            if model["method"] == summary["recommended"]
            else "accepted"
            if model["accepted"]
            else "rejected"
        )

    rows = {
        "Flips, direct": lambda model: f"{model['direct']['flipped']:,}",
        "Flips, linked": lambda model: f"{model['linked']['flipped']:,}",
        "Domain rate": lambda model: percent((model["domain"] or {}).get("rate")),
        "Fresh findings": lambda model: f"{model['search']['findings']:,}",
        "Accuracy": lambda model: percent(model["accuracy"]),
        "Balanced accuracy": lambda model: percent(model["balanced_accuracy"]),
        "F1": lambda model: _number(model["f1"]),
        "AUC": lambda model: _number(model["auc"]),
        "Approval rate": lambda model: percent(model["approval"]),
    }
    lines = [["", *models], *([title, *map(cell, models.values())] for title, cell in rows.items())]
    for at, name in enumerate(summary["definition"]):
        for key, title in (("approval", "Approval gap"), ("true_positive_rate", "True-positive gap")):
            lines.append([f"{title}, {name}", *(percent(model["gaps"][at].get(key)) for model in models.values())])
    return [
        *lines,
        [
            "Decisions changed",
            *(f"{model['changed']['rows']:,}" if "changed" in model else "" for model in models.values()),
        ],
        [
            "Needs protected value",
            *("yes" if model.get("needs_protected", True) else "no" for model in models.values()),
        ],
        ["Verdict", *map(verdict, models.values())],
    ]


def recommendation(summary: dict[str, Any]) -> Iterator[str]:
    before = summary["original"]["flips"]
    chosen = next((repair for repair in summary["repairs"] if repair["method"] == summary["recommended"]), None)
    if chosen is None:
        cause = (
            "none both cuts the flips and keeps its accuracy" if before["flipped"] else "no held-out row flips as it is"
        )
        yield f"No repair is recommended: {cause}."
        return
    left = chosen["flips"]["flipped"]
    loss = chosen["accuracy_loss"]
    yield (
        f"Recommended: {chosen['method']} ({chosen['model']}). Flips on {before['tested']:,} held-out rows go from "
        f"{before['flipped']:,} to {left:,}, and it {'loses' if loss > 0 else 'gains'} {abs(loss):.2f} points of "
        "accuracy."
    )
    gaps = [
        f"{percent(after['approval'])} between {after['protected'][0]} groups (it was {percent(earlier['approval'])})"
        for after, earlier in zip(chosen["gaps"], summary["original"]["gaps"], strict=True)
        if after.get("approval", 0) > _NOTABLE_GAP
    ]
    if gaps:
        state = "fewer" if left else "gone"
        yield f"The flips are {state}, but a group gap remains: approval rates differ by {joined(gaps)}."
    for proxy in (proxy for proxy in summary["proxies"] if proxy["auc"] >= STRONG):
        columns = [column["column"] for column in proxy["columns"][:3]] or ["several together"]
        strength = f"with an AUC of {proxy['auc']:.2f}, above all {joined(columns)}"
        yield f"A proxy remains: other columns predict {proxy['protected']} {strength}."
    moved = sorted(chosen["changed"]["groups"], key=lambda group: -group["changed"])[:4]
    if chosen["changed"]["rows"]:
        whom = [
            f"{group['group']} ({group['protected']}): {group['gained']:,} gain, {group['lost']:,} lose"
            for group in moved
        ]
        yield f"It changes {chosen['changed']['rows']:,} decisions. {'; '.join(whom)}."


def remarks(summary: dict[str, Any]) -> Iterator[str]:
    for repair in summary["repairs"]:
        if repair["reason"]:
            yield f"{repair['method']} {'is rejected' if repair['applies'] else 'does not apply'}. {repair['reason']}"
        elif repair["note"]:
            yield f"{repair['method']}: {repair['note']}"
    if summary["holdout"]["split"]:
        yield (
            "Without --holdout, the data was split here, and the original may have seen the held-out rows. "
            "A refitted repair is therefore judged against a plain, unrepaired refit on the same split."
        )


def lines(summary: dict[str, Any]) -> Iterator[str]:
    if "repairs" in summary:
        yield from map(wrapped, recommendation(summary))
        yield ""
        yield from table(comparison(summary))
        yield ""
        yield from map(wrapped, remarks(summary))
