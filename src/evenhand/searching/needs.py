"""Whether a search method suits its options, and whether a model offers what it needs."""

from __future__ import annotations

from evenhand.config import SearchSpec
from evenhand.errors import ConfigError
from evenhand.strategies import STRATEGIES, build_method
from evenhand.strategies.method import Method
from evenhand.study.score_rules import ToleranceRule
from evenhand.study.subject import Subject


def method_of(spec: SearchSpec) -> Method:
    """The method that the options name. Raises ConfigError if they do not fit it."""
    method = build_method(spec.strategy, spec.set)
    if not method.takes_seeds and (spec.seeds or spec.n_seeds):
        raise ConfigError(f"Strategy {spec.strategy!r} draws its own rows. Drop --seeds and --n-seeds.")
    return method


def check_needs(spec: SearchSpec, subject: Subject) -> None:
    if spec.seeds == "fipser" and (spec.labels_only or subject.network is None):
        raise ConfigError(
            "FIPSER ranks seeds by a dense network's weights, which are not available here. Use --seeds cluster or "
            "random."
        )
    if spec.labels_only and isinstance(subject.rule, ToleranceRule):
        raise ConfigError("A tolerance compares the very outputs that --labels-only hides. Drop one of the two.")
    offered = {"labels"} if spec.labels_only else _offered_by(subject)
    needed = STRATEGIES[spec.strategy].needs
    if needed not in offered:
        reason = "--labels-only hides them" if spec.labels_only else "this model does not give them"
        usable = ", ".join(name for name, method in STRATEGIES.items() if method.needs in offered)
        raise ConfigError(f"Strategy {spec.strategy!r} needs {needed}, and {reason}. These can run: {usable}.")


def _offered_by(subject: Subject) -> set[str]:
    if not subject.gives_scores:
        return {"labels"}
    # Where the model has no gradients of its own, the oracle estimates them from scores.
    offered = {"labels", "scores", "gradients"}
    if subject.network is not None and len(subject.network.layers) > 1:
        offered.add("activations")
    return offered
