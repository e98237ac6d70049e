"""The search methods, one file each, and the table that names them."""

from __future__ import annotations

import dataclasses
from typing import Any

from pydantic import TypeAdapter, ValidationError

from evenhand.errors import ConfigError, did_you_mean
from evenhand.strategies.adf import Adf
from evenhand.strategies.aequitas import Aequitas
from evenhand.strategies.bream import Bream
from evenhand.strategies.dice import Dice
from evenhand.strategies.eidig import Eidig
from evenhand.strategies.expga import ExpGa
from evenhand.strategies.frontier import Frontier
from evenhand.strategies.method import Method
from evenhand.strategies.neuronfair import NeuronFair
from evenhand.strategies.sampling import RandomSampling
from evenhand.strategies.sg import SymbolicGeneration
from evenhand.strategies.themis import Themis
from evenhand.strategies.tway import TWay

STRATEGIES: dict[str, type[Method]] = {
    "frontier": Frontier,
    "eidig": Eidig,
    "adf": Adf,
    "neuronfair": NeuronFair,
    "dice": Dice,
    "bream": Bream,
    "aequitas": Aequitas,
    "themis": Themis,
    "sg": SymbolicGeneration,
    "expga": ExpGa,
    "tway": TWay,
    "random": RandomSampling,
}


def build_method(strategy: str, parameters: dict[str, Any]) -> Method:
    if strategy not in STRATEGIES:
        raise ConfigError(f"There is no strategy {strategy!r}. {did_you_mean(strategy, STRATEGIES)}")
    names = [field.name for field in dataclasses.fields(STRATEGIES[strategy])]
    for key in parameters.keys() - set(names):
        hint = did_you_mean(key, names) if names else "It takes none."
        raise ConfigError(f"Strategy {strategy!r} has no parameter {key!r}. {hint}")
    try:
        return TypeAdapter(STRATEGIES[strategy]).validate_python(parameters)
    except ValidationError as error:
        problem = error.errors()[0]
        raise ConfigError(
            f"Parameter {problem['loc'][0]!r} cannot be {problem['input']!r}. {problem['msg']}."
        ) from None
