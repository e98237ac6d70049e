"""The search methods, one file each, and the table that names them."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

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
from evenhand.strategies.redraw import Redraw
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
    "redraw": Redraw,
}


def build_method(strategy: str, parameters: Mapping[str, object]) -> Method:
    """The named method, with the parameters that the user set. They may be given as text."""
    if strategy not in STRATEGIES:
        raise ConfigError(f"There is no strategy {strategy!r}. {did_you_mean(strategy, STRATEGIES)}")
    method = STRATEGIES[strategy]
    known = [field.name for field in dataclasses.fields(method)]
    unknown = [name for name in parameters if name not in known]
    if unknown:
        hint = did_you_mean(unknown[0], known) if known else "It takes none."
        raise ConfigError(f"Strategy {strategy!r} has no parameter {unknown[0]!r}. {hint}")
    try:
        return TypeAdapter(method).validate_python(dict(parameters))
    except ValidationError as error:
        problem = error.errors()[0]
        name = problem["loc"][0]
        raise ConfigError(f"Parameter {name!r} cannot be {problem['input']!r}. {problem['msg']}.") from None
