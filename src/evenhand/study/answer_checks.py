"""Set-up checks on the model's answers. Each raises an error if the answers cannot be trusted."""

from __future__ import annotations

import numpy as np
import pandas as pd

from evenhand.errors import ConfigError, ModelError, listing
from evenhand.numerics.arrays import Array
from evenhand.study.decisions import Answers, DecisionRule, as_list
from evenhand.summary.basics import Value
from evenhand.values import locate

# A batch's size changes the order of a sum, and so the last digits of a score.
RELATIVE_NOISE = 1e-4
ABSOLUTE_NOISE = 1e-5


def differing(first: Answers, second: Answers, tolerance: float = 0) -> Array:
    """Where two sets of answers to the same rows differ by more than rounding, and `tolerance` in a score."""
    changed: Array = first.decisions != second.decisions
    if first.scores is not None and second.scores is not None:
        # Noise in a score may tip a close decision, so a changed decision counts only where the score is identical.
        changed &= first.scores == second.scores
        changed |= ~np.isclose(first.scores, second.scores, RELATIVE_NOISE, ABSOLUTE_NOISE + tolerance)
    return changed


def same_answers(first: Answers, second: Answers) -> float:
    """Two sets of answers to the same rows must agree. Returns the largest difference that rounding made in a score."""
    changed = differing(first, second)
    if changed.any():
        raise ModelError(
            f"The model answered differently on {changed.sum()} of {len(changed)} identical rows, so a flip would mean "
            "nothing. Switch off its randomness (dropout, sampling), and let no answer depend on the batch."
        )
    return 0.0 if first.scores is None or second.scores is None else float(np.abs(first.scores - second.scores).max())


def favourable_occurs(rule: DecisionRule, target_values: list[Value]) -> None:
    """For a model that does not list its classes, the favourable label must be one that it gave, or could give."""
    unseen = [label for label in as_list(rule.favourable) if rule.code_of(label) not in rule.labels]
    if not unseen:
        return
    given = list(rule.labels.values())
    all_in_target = all(locate(label, target_values) is not None for label in [*given, *unseen])
    enough_evidence = len(given) > 1 or bool(target_values)
    if enough_evidence and not all_in_target:
        raise ConfigError(f"The favourable label {unseen[0]!r} is not one that the model gives: {listing(given)}.")


def class_order(rule: DecisionRule, scores: Array, targets: Array) -> None:
    """Unnamed outputs were given the target's values in sorted order. The true outcomes can refute that.

    `targets` holds each row's position among those values, or -1.
    """
    rule = rule.by_class
    if not rule.assumed or not rule.favoured:
        return
    if rule.prefers_low:
        scores = -scores
    known = targets >= 0
    ranks = pd.Series(scores[known]).rank(pct=True).to_numpy()
    deserving = rule.approves(targets[known])
    if deserving.any() and not deserving.all() and ranks[deserving].mean() < ranks[~deserving].mean():
        raise ConfigError(
            f"The model does not name its classes, and its scores run against {rule.favourable!r} when they are read "
            f"in the order {listing(rule.classes or [])}. Give the favourable class by its number, such as "
            f"--favourable {0 if rule.favoured[0] else 1}."
        )
