"""The repairs by name. Each sees only the training rows."""

from __future__ import annotations

from collections.abc import Callable

from evenhand.errors import ConfigError, did_you_mean
from evenhand.measure.checks import is_an_input
from evenhand.repairs.augmenting import add_twins, retrain
from evenhand.repairs.clamping import clamp_neuron
from evenhand.repairs.neutralising import as_delivered, average, blind
from evenhand.repairs.training_set import Repaired, TrainingSet
from evenhand.study.plan import Plan

RETRAIN = "retrain"

REPAIRS: dict[str, Callable[[TrainingSet], Repaired]] = {
    RETRAIN: retrain,
    "twins": add_twins,
    "blind": blind,
    "average": average,
    "neurons": clamp_neuron,
}


DROP = "drop"  # it makes several models, among which the comparison chooses


def named_methods(names: list[str]) -> list[str]:
    """Empty where the user has left the choice open."""
    if names == ["all"]:
        return []
    known = [*REPAIRS, DROP]
    for name in names:
        if name not in known:
            raise ConfigError(f"There is no repair method {name!r}. {did_you_mean(name, known)}")
    return list(dict.fromkeys(names))


def usual_methods(plan: Plan) -> list[str]:
    """`shifts` brings in `drop`. The others remove flips, of which a model that reads no attribute has none."""
    if not any(spec.shifts for spec in plan.specs.values()):
        return list(REPAIRS)
    return [DROP] if unread_attributes(plan) == plan.twins.names else [*REPAIRS, DROP]


def unread_attributes(plan: Plan) -> list[str]:
    return [attribute.name for attribute in plan.twins.attributes if not is_an_input(plan, attribute)]


def unrepaired(training: TrainingSet) -> object:
    """The model trained anew on the training rows alone, as a fair match for the repairs that are."""
    return as_delivered(training.study, training.fit(training.study.plan.rows, training.outcomes))
