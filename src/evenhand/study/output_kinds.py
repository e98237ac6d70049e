"""Works out from a model's first output what kind it gives, and so which decision rule fits it."""

from __future__ import annotations

import numpy as np
import pandas as pd

from evenhand.config.deciding import DecisionSpec
from evenhand.errors import ConfigError, ModelError
from evenhand.models.base import NUMBER_KINDS, Model
from evenhand.numerics.arrays import Array
from evenhand.study.decisions import DecisionRule
from evenhand.study.outputs import as_output
from evenhand.study.plan import Plan
from evenhand.study.rules import deployed_rule, wanted_labels
from evenhand.summary.basics import OutputKind, Value
from evenhand.values import locate, plain

_SAY_THE_DECISION = (
    "For a price or a limit, say how far it may move, with --tolerance 5%. For a score, give the cut-off that you "
    "deploy, with --threshold, --bands or --top."
)
_MOST_NUMBERED_CLASSES = 20  # more distinct whole numbers than this are a score, unless the target holds them all


def build_rule(plan: Plan, raw: object, count: int) -> DecisionRule:
    """`raw` is the model's answer to its first `count` rows."""
    model = plan.model
    spec = plan.setup
    target_values = plan.target_values
    output = as_output(raw, count)
    kind = _kind_of(plan, output)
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


def _kind_of(plan: Plan, output: Array) -> OutputKind:
    model = plan.model
    if model.output is not None:
        return "probabilities" if model.output == "logits" else model.output
    if model.separate_scores or output.ndim == 2:
        return "probabilities"
    if model.classes is not None or output.dtype.kind not in "fiu":
        return "labels"
    if output.dtype.kind == "f" and output.min() >= 0 and output.max() <= 1:
        return "values" if _may_be_a_small_amount(plan) else "probabilities"
    # Whole numbers are class labels, unless the options and their range say that they are points on a scale.
    all_whole = (output == np.rint(output)).all()
    on_a_scale = plan.setup.by_score and output.max() - output.min() > 1
    return "labels" if all_whole and not on_a_scale else "values"


def _may_be_a_small_amount(plan: Plan) -> bool:
    """An interest rate or a claim frequency lies between 0 and 1 too, and is the probability of no class."""
    spec = plan.setup
    names_a_class = any(locate(label, list(spec.bands or [])) is None for label in wanted_labels(spec))
    if spec.score_option in (None, "threshold") or names_a_class:
        return False
    if plan.target is None:
        return spec.tolerance is not None
    holds_numbers = plan.dataset.frame[plan.target].dtype.kind in "iuf"
    return holds_numbers and len(plan.target_values) not in (1, 2)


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
