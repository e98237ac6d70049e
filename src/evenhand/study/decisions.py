"""The decision rule: how a model's raw output becomes a decision and a score."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evenhand.cores.layers import logits_to_probabilities
from evenhand.errors import ModelError
from evenhand.numerics.arrays import Array
from evenhand.summary.basics import OutputKind, Value
from evenhand.values import locate, plain, spelling

NO_ANSWER = -1
"""In place of a decision, where a row was not asked."""

_ROUNDING = 1e-3  # how far a probability may stray outside 0 to 1
_SUM_ROUNDING = 1e-2  # how far, for each class, a row of probabilities may be from adding up to 1


class Answers(NamedTuple):
    """A decision code and a score for each row, or for each row and twin slot.

    The score is a regressor's output, or the probability of the favourable classes; where lower is better, of the
    others. Without any, it is that of the second of two classes, or of the decided one among more. A model that gives
    only labels has no scores.
    """

    decisions: Array
    scores: Array | None = None

    def take(self, positions: Any) -> Answers:
        return Answers(self.decisions[positions], None if self.scores is None else self.scores[positions])

    @classmethod
    def joined(cls, parts: list[Answers]) -> Answers:
        if len(parts) == 1:
            return parts[0]
        decisions = np.concatenate([part.decisions for part in parts])
        scores = [part.scores for part in parts if part.scores is not None]
        return cls(decisions, np.concatenate(scores) if scores else None)


@dataclass
class DecisionRule:
    """Turns outputs into decisions, which are whole-number codes. `labels` gives each code's label.

    Where the model lists its classes, a code is a position in that list. Otherwise the labels are learnt as they
    occur, and a code is a hash of the label's text, so that separate workers agree on it. `score_rules.py` has the
    rules for bands and for a tolerance.
    """

    kind: OutputKind
    classes: list[Value] | None
    favourable: Value = None  # one label, or a list of several
    threshold: float | None = None
    labels: dict[int, Value] = field(default_factory=dict)
    assumed: bool = False  # the classes were taken from the target's values, since the model does not name them
    sums_to_one: bool = True  # a one-against-all classifier's probabilities need not
    logits: bool = False  # the model answers with logits, and the threshold applies to their probabilities
    lower_is_better: bool = False  # the score belongs to the classes that are not favourable
    top: float | None = None  # the share of the real rows from which the threshold was fixed
    noise: float = 0.0  # under `top`, a score this close to the threshold ties with it
    readable: dict[str, str] = field(default_factory=dict)  # the user's names for labels

    def __post_init__(self) -> None:
        self.labels.update(enumerate(self.classes or []))
        self.favoured = [code for code in map(self.code_of, as_list(self.favourable)) if code is not None]
        self.scored = self._scored_classes()
        self.cut = 0.5 if self.threshold is None else self.threshold  # the least score that counts as high
        if self.top is not None:  # the row at the cut-off is selected, whichever way is better
            self.cut = math.nextafter(self.cut + self.noise, math.inf) if self.prefers_low else self.cut - self.noise
        self.keep_exact([self.cut] if self.top is None else [])

    def _scored_classes(self) -> list[int]:
        """The decisions that a high score stands for. None does, where a score is that of the row's own class."""
        if self.kind == "values":
            return [0] if self.lower_is_better and self.favoured == [1] else [1]
        if not self.favoured:
            return [1] if len(self.labels) == 2 else []
        return [code for code in self.labels if (code in self.favoured) != self.lower_is_better]

    def keep_exact(self, cuts: list[float]) -> None:
        """A score that is one of these cut-offs, but for rounding, is made exactly that."""
        # Worked out in decimals, as the user wrote it. In floats, 1 - 0.9 is less than 0.1.
        self._from_above = {cut: float(1 - Fraction(str(cut))) if self.kind == "probabilities" else cut for cut in cuts}

    @property
    def by_class(self) -> DecisionRule:
        """The rule whose decisions are the model's classes, as training and the true outcomes need."""
        return self

    @property
    def by_score(self) -> bool:
        """Whether the decision follows from the score, whatever the model's own `predict` says."""
        return self.threshold is not None or self.top is not None

    @property
    def has_direction(self) -> bool:
        """Whether the user has said which way is better."""
        return bool(self.favoured)

    @property
    def prefers_low(self) -> bool:
        return self.lower_is_better or (self.kind == "values" and self.favoured == [0])

    @property
    def approved(self) -> list[int]:
        """The decisions that count as approval: the favourable ones, or else the later of two."""
        if self.favoured or len(self.labels) != 2:
            return self.favoured
        if self.classes is not None:
            return [1]
        return [max(self.labels, key=lambda code: spelling(self.labels[code]))]

    def approves(self, decisions: Array) -> Array:
        approved = self.approved
        found: Array = decisions == approved[0] if len(approved) == 1 else np.isin(decisions, approved)
        return found

    @property
    def positive_label(self) -> Value:
        """The label that counts as approval, or a list of several."""
        if self.favourable is not None:
            return self.favourable
        labels = [self.labels[code] for code in self.approved]
        return labels if len(labels) > 1 else next(iter(labels), None)

    def outcomes(self, answers: Answers) -> Array:
        """Each decision as a user is given it: its label, in an array of objects."""
        codes = np.array(sorted(self.labels))
        labels: Array = np.array([self.labels[code] for code in codes.tolist()], dtype=object)
        return labels[np.searchsorted(codes, answers.decisions)]

    def heights(self, answers: Answers) -> Array:
        """Where each answer stands on its scale: here, 1 for approval and 0 for any other decision."""
        return self.approves(answers.decisions)

    def classes_behind(self, decisions: Array) -> Array:
        """For a gradient: the class whose probability holds each decision in place."""
        return decisions

    def depth(self, own: Array, twins: Array) -> Array:
        """For the scores of pairs that flip: how far either would have to move to undo that."""
        depth: Array = np.minimum(self._distance(own), self._distance(twins))
        return depth

    def _distance(self, scores: Array) -> Array:
        """From the nearest score at which the decision changes."""
        distance: Array = np.abs(scores - self.cut)
        return distance

    def learn(self, labels: Mapping[int, Value]) -> None:
        """Adds the labels that a copy of this rule met in a worker, or in a run that is being resumed."""
        self.labels.update(labels)

    def code_of(self, label: Value) -> int | None:
        """None if the model lists its classes, and this is not one of them."""
        if self.classes is not None:
            return locate(label, self.classes)
        text = spelling(label)
        text = {"true": "1", "false": "0"}.get(text, text)
        return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest(), "big")

    def codes(self, output: Array) -> Array:
        """The decision codes of a model's labels."""
        if output.ndim != 1:
            raise ModelError(f"The model returned labels of shape {output.shape}. It must return one for each row.")
        positions, distinct = pd.factorize(output)
        codes = []
        for label in map(plain, distinct):
            code = self.code_of(label)
            looks_like_a_score = self.classes is None and isinstance(label, float) and not label.is_integer()
            if code is None or looks_like_a_score:
                raise ModelError(f"The model returned {label!r}, which is not a class. For a score, give a threshold.")
            self.labels.setdefault(code, label)
            codes.append(code)
        return np.array(codes, dtype=np.int64).take(positions)

    def names(self, decisions: Array) -> pd.Series[Any]:
        """The labels of some decision codes."""
        positions, distinct = pd.factorize(decisions)
        # With no decision at all, the known labels still give the empty series its dtype.
        labels = [self.labels[code] for code in distinct.tolist()] or list(self.labels.values())
        return pd.Series(labels).take(positions).reset_index(drop=True)

    def named(self, answers: Answers) -> pd.Series[Any]:
        """The `outcomes`, as a column in their own dtype."""
        return self.names(answers.decisions)

    def from_scores(self, output: Array) -> Answers:
        """From the model's own values (rows), or its probabilities (rows, or rows by classes)."""
        if output.dtype.kind not in "fiub" or (self.kind == "values" and output.ndim != 1):
            raise ModelError("The model's answers changed form between batches. It must always return the same kind.")
        output = logits_to_probabilities(output.astype(float)) if self.logits else self._widened(output)
        if self.kind == "values":
            return self.decide(output[:, None])
        self._require_probabilities(output)
        if output.ndim == 1:
            return self.decide(output[:, None])
        if output.shape[1] != 2:
            return self.decide(output)
        scores = output[:, 0 if self.scored == [0] else 1]
        # The two columns are compared, because in a forest's tie each can round to just over a half.
        second_wins = self._second_by_threshold(scores) if self.by_score else output[:, 1] > output[:, 0]
        return Answers(second_wins.astype(np.int8), scores)

    def _widened(self, output: Array) -> Array:
        """As float64. A float32 score of 0.7 reaches a threshold of 0.7, though widening alone would put it below."""
        wide = output.astype(float)
        if output.dtype.kind == "f" and output.dtype != wide.dtype:
            for cut in (*self._from_above.values(), *self._from_above):
                wide[output == output.dtype.type(cut)] = cut
        return wide

    def _require_probabilities(self, output: Array) -> None:
        width = 2 if output.ndim == 1 else output.shape[1]
        must_add_up = self.sums_to_one and output.ndim == 2
        wrong_sum = must_add_up and np.abs(output.sum(axis=1) - 1).max() > _SUM_ROUNDING * width
        out_of_range = output.min() < -_ROUNDING or output.max() > 1 + _ROUNDING
        if width != len(self.labels) or out_of_range or wrong_sum:
            raise ModelError(
                f"The model's output (shape {output.shape}, from {output.min():g} to {output.max():g}) is not the "
                f"probabilities of {len(self.labels)} classes. Say what it is with --output logits, values or labels."
            )

    def _second_by_threshold(self, scores: Array) -> Array:
        """Where the second of two classes is chosen. The scores may belong to the first."""
        reached = scores >= self.cut
        return ~reached if self.scored == [0] else reached

    def _of_first_class(self, second: Array) -> Array:
        """The first class's probability from the second's, without letting rounding take it below the threshold."""
        first: Array = 1 - second
        for cut, from_above in self._from_above.items():
            first[second == from_above] = cut
        return first

    def decide(self, chances: Array) -> Answers:
        """From probabilities with the classes on the last axis. For two classes, that holds only the second's, and for
        a regressor its one value.
        """
        if self.kind == "values":
            values = chances[..., 0]
            return Answers(self._second_by_threshold(values).view(np.int8), values)
        if chances.shape[-1] == 1:
            second = chances[..., 0]
            scores = self._of_first_class(second) if self.scored == [0] else second
            second_wins = self._second_by_threshold(scores) if self.by_score else second > 0.5
            return Answers(second_wins.view(np.int8), scores)
        if not self.scored:
            return Answers(chances.argmax(axis=-1), chances.max(axis=-1))
        scores = self._summed(chances)
        if self.by_score:
            chances = self._on_deciding_side(chances, scores)
        return Answers(chances.argmax(axis=-1), scores)

    def _summed(self, chances: Array) -> Array:
        return chances[..., self.scored[0]] if len(self.scored) == 1 else chances[..., self.scored].sum(axis=-1)

    def _on_deciding_side(self, chances: Array, scores: Array) -> Array:
        """At the threshold, the likeliest of the scored classes wins. Below it, the likeliest of the others does."""
        is_scored = np.isin(np.arange(chances.shape[-1]), self.scored)
        return np.where((scores >= self.cut)[..., None] == is_scored, chances, -np.inf)

    def unsure(self, chances: Array, tolerance: float) -> Array:
        """Where an error of this size, in a probability or a value, could change the decision; or the output is NaN."""
        return np.logical_not(self._margin(chances) > tolerance)

    def _margin(self, chances: Array) -> Array:
        """The smallest error that would change each decision."""
        margin: Array
        if self.kind == "values":
            margin = self._distance(chances[..., 0])
        elif chances.shape[-1] == 1:
            cut_on_second = 1 - self.cut if self.scored == [0] else self.cut
            margin = np.abs(chances[..., 0] - cut_on_second)
        elif not self.by_score or not self.scored:
            margin = _half_the_lead(chances)
        else:
            scores = self._summed(chances)
            from_cut = self._distance(scores) / len(self.scored)  # each class in the sum may be in error
            margin = np.minimum(from_cut, _half_the_lead(self._on_deciding_side(chances, scores)))
        return margin


def as_list(labels: Value) -> list[Value]:
    """An option such as `favourable`, which holds no label, one, or a list."""
    if labels is None:
        return []
    return labels if isinstance(labels, list) else [labels]


def _half_the_lead(chances: Array) -> Array:
    """The likeliest class is overtaken once it and the next have each moved by half of its lead."""
    ordered = np.sort(chances, axis=-1)
    half: Array = (ordered[..., -1] - ordered[..., -2]) / 2
    return half
