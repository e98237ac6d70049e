"""How a model's raw output becomes a decision and a score."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from evenhand.errors import ConfigError, ModelError, listing
from evenhand.models.adapters.booster_model import BoosterModel
from evenhand.models.base import Model
from evenhand.numerics.arrays import Array
from evenhand.values import locate, plain, spelling

NO_ANSWER = -1
_SLACK = 1e-3


class Answers(NamedTuple):
    """Decisions as codes, and one score each: the favourable (or second, or else the decided) class's probability."""

    decisions: Array
    scores: Array | None = None

    def take(self, at: Any) -> Answers:
        return Answers(self.decisions[at], None if self.scores is None else self.scores[at])


def as_output(raw: Any, count: int) -> Array:
    """A model's answer as one label or value per row, or a matrix of probabilities."""
    try:
        output = np.asarray(raw)
    except ValueError:
        output = np.empty(())
    if output.ndim == 2 and output.shape[1] == 1:
        output = output[:, 0]
    if output.dtype == object and output.ndim and output.size and pd.api.types.is_list_like(output.flat[0]):
        raise ModelError(
            f"The model answered each row with a {type(output.flat[0]).__name__}. It must return one label, one "
            "score or one row of class probabilities for each row."
        )
    if output.ndim not in (1, 2) or len(output) != count or not output.size:
        raise ModelError(
            f"The model answered {count:,} rows with {f'shape {output.shape}' if output.ndim else type(raw).__name__}. "
            "It must return one label, one score or one row of class probabilities for each row."
        )
    if output.dtype == object and pd.api.types.infer_dtype(output.ravel()) in ("floating", "mixed-integer-float"):
        output = output.astype(float)
    broken = ~np.isfinite(output) if output.dtype.kind == "f" else pd.isna(output)
    if broken.any():
        raise ModelError(
            f"The model returned NaN or no answer for {broken.reshape(count, -1).any(axis=1).sum():,} of "
            f"{count:,} rows. Check the data for missing values and categories that it cannot handle."
        )
    return output


@dataclass
class DecisionRule:
    """`labels` maps codes to labels. A model that does not list its classes gets a code from each label's text, so
    that separate workers agree on it."""

    kind: Literal["labels", "probabilities", "values"]
    classes: list[Any] | None
    favourable: Any = None
    threshold: float | None = None
    labels: dict[int, Any] = field(default_factory=dict)
    assumed: bool = False  # the classes are the target's values, not the model's own word
    sums_to_one: bool = True  # a one-against-all classifier's probabilities need not

    def __post_init__(self) -> None:
        self.labels.update(enumerate(self.classes or []))
        self.favoured = None if self.favourable is None else self.code_of(self.favourable)
        self.cut = 0.5 if self.threshold is None else self.threshold

    @property
    def positive(self) -> int | None:
        """The decision that counts as approval: the favourable one, or else the later of two."""
        if self.favoured is not None or len(self.labels) != 2:
            return self.favoured
        return 1 if self.classes is not None else max(self.labels, key=lambda code: spelling(self.labels[code]))

    def code_of(self, label: Any) -> int | None:
        if self.classes is not None:
            return locate(label, self.classes)
        text = {"true": "1", "false": "0"}.get(spelling(label), spelling(label))
        return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest(), "big")

    def codes(self, output: Array) -> Array:
        if output.ndim != 1:
            raise ModelError(f"The model returned labels of shape {output.shape}. It must return one for each row.")
        positions, distinct = pd.factorize(output)
        codes = []
        for label in map(plain, distinct):
            code = self.code_of(label)
            if code is None or (isinstance(label, float) and not label.is_integer() and self.classes is None):
                raise ModelError(f"The model returned {label!r}, which is not a class. For a score, give a threshold.")
            self.labels.setdefault(code, label)
            codes.append(code)
        found: Array = np.array(codes, dtype=np.int64)[positions]
        return found

    def names(self, decisions: Array) -> pd.Series[Any]:
        positions, distinct = pd.factorize(decisions)
        labels = [self.labels[code] for code in distinct.tolist()] or list(self.labels.values())
        return pd.Series(labels).take(positions).reset_index(drop=True)

    def from_scores(self, output: Array) -> Answers:
        if output.dtype.kind not in "fiub" or (self.kind == "values" and output.ndim != 1):
            raise ModelError("The model's answers changed form between batches. It must always return the same kind.")
        output = output.astype(float)
        if self.kind == "values":
            return Answers((output >= self.cut).astype(np.int8), output)
        width = 2 if output.ndim == 1 else output.shape[1]
        unnormalised = (
            self.sums_to_one and output.ndim == 2 and np.abs(output.sum(axis=1) - 1).max() > 10 * _SLACK * width
        )
        if width != len(self.labels) or output.min() < -_SLACK or output.max() > 1 + _SLACK or unnormalised:
            raise ModelError(
                f"The model's output (shape {output.shape}, from {output.min():g} to {output.max():g}) is not the "
                f"probabilities of {len(self.labels)} classes. Return probabilities or labels, or give a threshold."
            )
        if width == 2 and output.ndim == 2:
            # Both columns count: in a forest's tie, each can round to just over a half.
            scores = output[:, 0 if self.favoured == 0 else 1]
            second = (
                output[:, 1] > output[:, 0] if self.threshold is None else (scores >= self.cut) ^ (self.favoured == 0)
            )
            return Answers(second.astype(np.int8), scores)
        return self.decide(output.reshape(len(output), -1)[:, -1:] if width == 2 else output)

    def decide(self, chances: Array) -> Answers:
        """From probabilities on the last axis, which has one entry (class 1) for two classes."""
        if chances.shape[-1] == 1:
            scores = 1 - chances[..., 0] if self.favoured == 0 else chances[..., 0]
            chosen = chances[..., 0] > 0.5 if self.threshold is None else (scores >= self.cut) ^ (self.favoured == 0)
            return Answers(chosen.view(np.int8), scores)
        if self.favoured is None:
            return Answers(chances.argmax(axis=-1), chances.max(axis=-1))
        scores = chances[..., self.favoured]
        if self.threshold is not None:
            chances = chances.copy()
            chances[..., self.favoured] = np.where(scores >= self.cut, 2, -1)
        return Answers(chances.argmax(axis=-1), scores)

    def unsure(self, chances: Array, tolerance: float) -> Array:
        """Where an error of this size could change the decision, or the probability is NaN."""
        if chances.shape[-1] == 1:
            gap = np.abs(chances[..., 0] - (1 - self.cut if self.favoured == 0 else self.cut))
        elif self.threshold is None or self.favoured is None:
            gap = np.diff(np.sort(chances, axis=-1)[..., -2:])[..., 0] / 2
        else:
            others = np.sort(np.delete(chances, self.favoured, axis=-1), axis=-1)
            margin = chances[..., self.favoured] - self.cut
            gap = np.where(margin > 0, margin, np.minimum(-margin, (others[..., -1] - others[..., -2]) / 2))
        unsure: Array = ~(gap > tolerance)
        return unsure


def build_rule(
    model: Model, raw: Any, count: int, favourable: Any, threshold: float | None, outcomes: list[Any]
) -> DecisionRule:
    """Reads the kind of output from a first answer. `outcomes` are the target's values, if there is one."""
    output = as_output(raw, count)
    kind = _kind_of(model, output, threshold)
    classes = model.classes
    assumed = False
    if kind == "values" and threshold is None:
        raise ConfigError(
            f"The model returns numbers (from {output.min():g} to {output.max():g}), not decisions. "
            "Give the cut-off that you deploy, with --threshold."
        )
    if kind != "labels" and classes is None:
        classes = list(range(2 if output.ndim == 1 else output.shape[1]))
        if isinstance(raw, pd.DataFrame) and output.ndim == 2:
            classes = [plain(label) for label in raw.columns]
        elif favourable is not None and locate(favourable, classes) is None and len(outcomes) == len(classes):
            classes = outcomes
            assumed = True
    if favourable is not None and classes is not None:
        position = locate(favourable, classes)
        if position is None:
            raise ConfigError(f"The favourable label {favourable!r} is not one of the model's: {listing(classes)}.")
        favourable = classes[position]
    if threshold is not None and kind == "labels":
        raise ConfigError("A threshold needs probabilities, and this model returns only labels. Drop the threshold.")
    if threshold is not None and kind == "probabilities":
        if not 0 < threshold < 1:
            raise ConfigError(f"The threshold {threshold:g} is not between 0 and 1, but the model gives probabilities.")
        if favourable is None and len(classes or []) > 2:
            raise ConfigError(f"A threshold applies to one class. Name it with --favourable: {listing(classes or [])}.")
    classifier = model.separate_scores or isinstance(model, BoosterModel)
    return DecisionRule(kind, classes, plain(favourable), threshold, assumed=assumed, sums_to_one=not classifier)


def _kind_of(model: Model, output: Array, threshold: float | None) -> Literal["labels", "probabilities", "values"]:
    if model.regression:
        return "values"
    if model.separate_scores or output.ndim == 2:
        return "probabilities"
    if model.classes is not None or output.dtype.kind not in "fiu":
        return "labels"
    if output.dtype.kind == "f" and output.min() >= 0 and output.max() <= 1:
        return "probabilities"
    whole = (output == np.rint(output)).all()
    return "labels" if whole and (threshold is None or output.max() - output.min() <= 1) else "values"
