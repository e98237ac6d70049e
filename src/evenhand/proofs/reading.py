"""Reads a model as one sum of its features, and refuses by name whatever is not exactly that."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from evenhand.cores.counted.ensemble import CountedEnsemble
from evenhand.cores.dense import Dense
from evenhand.cores.forest import Forest, Link
from evenhand.cores.joined import Joined
from evenhand.cores.layers import Layer
from evenhand.cores.network import Network
from evenhand.models.adapters.estimator import EstimatorModel
from evenhand.models.base import NOT_A_DENSE_CLASSIFIER, ModelParts, NoFastPath
from evenhand.numerics.arrays import Array, Rows
from evenhand.proofs.refusal import refusal
from evenhand.proofs.scale import Scale, cut_off_scores, scale_of, without_factor
from evenhand.study.asking import guarded
from evenhand.study.fast_path import parts_of
from evenhand.study.features import Transformers
from evenhand.study.study import Study

# The most that one operation can be off, as a share of its result.
SINGLE_UNIT = 2.0**-24
DOUBLE_UNIT = 2.0**-44  # 500 times float64's own, which leaves room for the rounding in the proof's own arithmetic

_NOT_DENSE = (
    "Among networks and graphs, only a classifier that lists its dense layers in order is read, such as a Sequential. "
    "For a PyTorch module with a forward of its own, try its ONNX export."
)


@dataclass(frozen=True)
class Reading:
    """A row's sum is `core(transformers(row))`, in exact arithmetic. The model's own is off by rounding alone."""

    core: Forest | Dense
    transformers: Transformers
    scale: Scale
    cut_off_scores: Array  # (cut-offs,)
    rounding_unit: float

    @property
    def cut_offs(self) -> Array:
        """For each cut-off, the sums between which rounding decides. Shape (cut-offs, 2)."""
        return self.scale.sums_around(self.cut_off_scores)

    def features(self, rows: Rows) -> Array:
        return guarded(self.transformers, rows)

    def sums(self, rows: Rows) -> Array:
        return self.core.probabilities(self.features(rows))[:, 0]


def read_model(study: Study) -> Reading:
    plan = study.plan
    try:
        parts = parts_of(study.subject)
    except NoFastPath as reason:
        raise refusal(_NOT_DENSE if str(reason) == NOT_A_DENSE_CLASSIFIER else str(reason)) from None
    core, link = _core_and_link(parts)
    factor, link = without_factor(link)
    unit = DOUBLE_UNIT if _works_in_double(study, parts, core) else SINGLE_UNIT
    scale = scale_of(link, study.rule, unit)
    core = _with_one_sum(core, factor, link)
    transformers = Transformers(plan.schema, plan.inputs, parts.transform)
    return Reading(core, transformers, scale, cut_off_scores(study.rule, scale, parts.cut), unit)


def _core_and_link(parts: ModelParts) -> tuple[Forest | Dense, Link]:
    core = parts.core
    if isinstance(core, Forest):
        return core, core.link
    if isinstance(core, Network):
        return Dense(core.unrounded_layers), "logits"
    if not isinstance(core, Joined):
        raise refusal(_NOT_DENSE)
    member = core.members[0]
    while isinstance(member, Joined):  # the folds of a calibrated model, whose link is refused later
        member = member.members[0]
    forest = member.as_forest() if isinstance(member, CountedEnsemble) else member
    if forest is None:
        raise refusal("The CatBoost model has cat_features, whose counters can each read several columns.")
    return forest, core.link


def _works_in_double(study: Study, parts: ModelParts, core: Forest | Dense) -> bool:
    if isinstance(core, Forest):
        return parts.in_double_precision or isinstance(parts.core, Joined)  # the latter is CatBoost
    plan = study.plan
    has_single_input = any(plan.schema.columns[position].is_float32 for position in plan.inputs)
    has_single_weights = any(layer.weights.dtype != np.float64 for layer in core.layers)
    return isinstance(plan.model, EstimatorModel) and not has_single_input and not has_single_weights


def _with_one_sum(core: Forest | Dense, factor: float, link: Link) -> Forest | Dense:
    """The core without its link."""
    if isinstance(core, Forest):
        _require_one(len(core.base))
        return replace(core, values=core.values * factor, base=core.base * factor, link="sum")
    *hidden, last = [_in_double(layer) for layer in core.layers]
    for layer in hidden:
        if layer.activation not in ("relu", "linear"):
            raise refusal(f"The network has the activation {layer.activation}, and only ReLU is bounded.")
    if link == "logits" and last.weights.shape[1] == 2:
        # The log-odds are the difference of the two logits. As a layer of its own, it keeps their rounding in view.
        return Dense([*hidden, last, Layer(np.array([[-factor], [factor]]), np.zeros(1))])
    _require_one(last.weights.shape[1])
    return Dense([*hidden, Layer(last.weights * factor, last.bias * factor)])


def _in_double(layer: Layer) -> Layer:
    weights = np.asarray(layer.weights, dtype=float)
    return replace(layer, weights=weights, bias=np.broadcast_to(layer.bias, weights.shape[1]).astype(float))


def _require_one(sums: int) -> None:
    if sums > 1:
        raise refusal(f"The model has {sums} classes, and a proof needs a single score, as two classes have.")
