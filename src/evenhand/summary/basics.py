"""Names for the plain values in a summary, and a row beside its twin."""

from typing import Any, Literal, TypeAlias

from typing_extensions import TypedDict

Value: TypeAlias = Any
"""One of the user's cells or labels: text, a number, a boolean, or None where it is missing."""
Row: TypeAlias = dict[str, Value]
"""Cells by their column's name."""
Interval: TypeAlias = list[float]
"""The lower and the upper end. It has 95% confidence, unless a `confidence` stands beside it."""
Curve: TypeAlias = list[list[float]]
"""Points as [x, y], in order of x."""

Command: TypeAlias = Literal["audit", "search", "repair", "explain", "prove"]
GateVerdict: TypeAlias = Literal["passed", "undecided", "failed"]
LimitKind: TypeAlias = Literal[
    "max_rate", "max_flips", "max_increase", "min_impact_ratio", "max_indirect_rate", "max_gap"
]
OutputKind: TypeAlias = Literal["labels", "probabilities", "values"]
GroupMeasure: TypeAlias = Literal["approval", "accuracy", "true_positive_rate", "false_positive_rate", "mean_output"]
Direction: TypeAlias = Literal["better", "worse", "up", "down"]
"""Up or down the scale, where the options do not say which is better."""


class Example(TypedDict):
    id: Value  # None for a generated row
    row: Row
    twin: Row  # only the cells that differ
    decision: Value
    twin_decision: Value
    score: float | None
    twin_score: float | None
