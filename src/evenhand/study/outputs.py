"""Checks the form of a model's output, and works out from a first one which decision rule fits it."""

from __future__ import annotations

import numpy as np
import pandas as pd

from evenhand.config.deciding import DecisionSpec
from evenhand.errors import ConfigError, ModelError
from evenhand.models.base import NUMBER_KINDS, Model
from evenhand.numerics.arrays import Array
from evenhand.study.decisions import DecisionRule
from evenhand.study.rules import deployed_rule, wanted_labels
from evenhand.summary import OutputKind, Value
from evenhand.values import locate, plain

_EXPECTED_FORM = "It must return one label, one score or one row of class probabilities for each row."
_SAY_THE_DECISION = (
    "For a price or a limit, say how far it may move, with --tolerance 5%. For a score, give the cut-off that you "
    "deploy, with --threshold, --bands or --top."
)
_MOST_NUMBERED_CLASSES = 20  # more distinct whole numbers than this are a score, unless the target holds them all


def as_output(raw: object, count: int) -> Array:
    """A model's answer to `count` rows, as one label or value for each, or as probabilities (rows by classes)."""
    try:
        output = np.asarray(raw)
    except ValueError:  # rows of unequal length
        output = np.empty(())
    if output.ndim == 2 and output.shape[1] == 1:
        output = output[:, 0]
    if output.dtype == object and output.ndim and output.size and pd.api.types.is_list_like(output.flat[0]):
        raise ModelError(f"The model answered each row with a {type(output.flat[0]).__name__}. {_EXPECTED_FORM}")
    if output.ndim not in (1, 2) or len(output) != count or not output.size:
        form = f"shape {output.shape}" if output.ndim else type(raw).__name__
        raise ModelError(f"The model answered {count:,} rows with {form}. {_EXPECTED_FORM}")
    if output.dtype == object and pd.api.types.infer_dtype(output.ravel()) in ("floating", "mixed-integer-float"):
        output = output.astype(float)
    missing = ~np.isfinite(output) if output.dtype.kind == "f" else pd.isna(output)
    if missing.any():
        unanswered = missing.reshape(count, -1).any(axis=1).sum()
        raise ModelError(
            f"The model returned NaN or no answer for {unanswered:,} of {count:,} rows. "
            "Check the data for missing values and categories that it cannot handle."
        )
    return output


def build_rule(model: Model, raw: object, count: int, spec: DecisionSpec, target_values: list[Value]) -> DecisionRule:
    """`raw` is the model's answer to its first `count` rows."""
    output = as_output(raw, count)
    kind = _kind_of(model, output, by_score=spec.by_score)
    if not model.separate_scores:  # where this answer may be its labels
        _require_fitting_form(kind, output)
    if kind == "values" and not spec.by_score:
        raise ConfigError(
            f"The model returns numbers (from {output.min():g} to {output.max():g}), not decisions. "
            f"{_SAY_THE_DECISION} If they are logits, say so with --output logits."
        )
    if kind == "labels" and model.output is None and model.classes is None:
        _question_numbered_labels(model, output, target_values)
    classes = model.classes
    assumed = False
    if kind != "labels" and classes is None:
        classes = list(range(2 if output.ndim == 1 else output.shape[1]))
        if isinstance(raw, pd.DataFrame) and output.ndim == 2:
            classes = [plain(label) for label in raw.columns]
        elif _names_no_number(spec, classes) and len(target_values) == len(classes):
            classes = target_values
            assumed = True
    sums_to_one = not (model.separate_scores or model.one_against_all)
    bare = DecisionRule(kind, classes, assumed=assumed, sums_to_one=sums_to_one, logits=model.output == "logits")
    return deployed_rule(bare, spec)


def _names_no_number(spec: DecisionSpec, numbers: list[Value]) -> bool:
    """Whether a favourable label is neither a class's number, nor a name for one, nor a band."""
    names = [name for label, name in spec.labels.items() if locate(label, numbers) is not None]
    known = [*numbers, *names, *(spec.bands or [])]
    return any(locate(label, known) is None for label in wanted_labels(spec))


def _kind_of(model: Model, output: Array, *, by_score: bool) -> OutputKind:
    if model.output is not None:
        return "probabilities" if model.output == "logits" else model.output
    if model.separate_scores or output.ndim == 2:
        return "probabilities"
    if model.classes is not None or output.dtype.kind not in "fiu":
        return "labels"
    if output.dtype.kind == "f" and output.min() >= 0 and output.max() <= 1:
        return "probabilities"
    # Whole numbers are class labels, unless the options and their range say that they are points on a scale.
    all_whole = (output == np.rint(output)).all()
    on_a_scale = by_score and output.max() - output.min() > 1
    return "labels" if all_whole and not on_a_scale else "values"


def _require_fitting_form(kind: OutputKind, output: Array) -> None:
    if kind != "labels" and output.dtype.kind not in NUMBER_KINDS:
        raise ConfigError(f"The model's answers are not numbers, so they cannot be {kind}. Use --output labels.")
    if kind != "probabilities" and output.ndim != 1:
        raise ModelError(
            f"The model gives {output.shape[1]} outputs for each row, but {kind} must come one to a row. Wrap it in a "
            "function that returns one, or say that they are class scores with --output probabilities or logits."
        )


def _question_numbered_labels(model: Model, output: Array, target_values: list[Value]) -> None:
    """Whole numbers may be classes, or the points of a score. Read as classes, each change of a point is a flip."""
    if output.dtype.kind == "b" or not pd.api.types.is_numeric_dtype(pd.Series(output).infer_objects()):
        return
    labels = set(output.tolist())
    if len(labels) <= 2 or labels.issubset(target_values):
        return
    if len(labels) > _MOST_NUMBERED_CLASSES:
        raise ConfigError(
            f"The model returns {len(labels):,} different whole numbers (from {min(labels):g} to {max(labels):g}), "
            f"which looks like a score. {_SAY_THE_DECISION} If each is a class of its own, say so with --output labels."
        )
    model.assume(
        "The model's whole numbers were read as classes, so any change in one is a flip. If they are a score, give "
        'its threshold. To confirm them as classes, set output = "labels".'
    )
