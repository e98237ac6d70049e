"""The models that the repair `drop` tried, as a DataFrame."""

from __future__ import annotations

import pandas as pd

from evenhand.report.trade_off import lines_of
from evenhand.summary.whole import Summary

_COLUMNS = [
    *("model", "dropped", "protected", "accuracy", "rmse", "approval"),
    *("indirect_rate", "floor", "impact_ratio", "mean_output_gap", "accepted", "chosen"),
]


def trade_off_frame(summary: Summary) -> pd.DataFrame:
    """A row for each model and attribute. It is empty unless `drop` has run."""
    rows = []
    for line in lines_of(summary):
        model = line.figures
        for disparity, gaps in zip(model["disparities"], model["gaps"], strict=True):
            indirect = disparity.get("indirect")
            rows.append(
                {
                    "model": line.name,
                    "dropped": line.dropped,
                    "protected": disparity["protected"],
                    "accuracy": model["accuracy"],
                    "rmse": model["error"]["rmse"] if "error" in model else None,
                    "approval": model["approval"],
                    "indirect_rate": None if indirect is None else indirect["rate"],
                    "floor": None if indirect is None else indirect["floor"],
                    "impact_ratio": disparity["impact_ratio"],
                    "mean_output_gap": gaps.get("mean_output"),
                    "accepted": line.is_accepted,
                    "chosen": line.is_chosen,
                }
            )
    numbers = ["accuracy", "rmse", "approval", "indirect_rate", "floor", "impact_ratio", "mean_output_gap"]
    return pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys(numbers, float))
