"""The repairs by name. Each sees only the training rows."""

from __future__ import annotations

from collections.abc import Callable

from evenhand.errors import ConfigError, did_you_mean
from evenhand.repairs.augmenting import add_twins, retrain
from evenhand.repairs.clamping import clamp_neuron
from evenhand.repairs.neutralising import as_delivered, average, blind
from evenhand.repairs.training_set import Repaired, TrainingSet

REPAIRS: dict[str, Callable[[TrainingSet], Repaired]] = {
    "retrain": retrain,
    "twins": add_twins,
    "blind": blind,
    "average": average,
    "neurons": clamp_neuron,
}


def chosen_methods(names: list[str]) -> list[str]:
    if names in ([], ["all"]):
        return list(REPAIRS)
    for name in names:
        if name not in REPAIRS:
            raise ConfigError(f"There is no repair method {name!r}. {did_you_mean(name, REPAIRS)}")
    return list(dict.fromkeys(names))


def unrepaired(training: TrainingSet) -> object:
    """The model trained anew on the training rows alone, as a fair match for the repairs that are."""
    return as_delivered(training.study, training.fit(training.study.plan.rows, training.outcomes))
