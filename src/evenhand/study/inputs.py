"""Which of the data's columns the model takes, in what order, and spelt how."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from evenhand.config import Setup
from evenhand.doubts import Doubt
from evenhand.errors import ConfigError, DataError, ModelError, listing, suggestion
from evenhand.models.base import Model
from evenhand.notices import Notice
from evenhand.study.reading import wording
from evenhand.study.reading.settling import Settled, as_pandas, respellings, settle
from evenhand.tables import alignment
from evenhand.tables.dataset import Dataset
from evenhand.tables.frames import labels_by_name

_MOST_QUERIES = 400
_SHARE_OF_BUDGET = 0.25  # a small budget is of no use if it goes on cells that the model does not know
_LIST_THE_INPUTS = "List the model's columns in its order, as inputs = [...] in the config."


def model_inputs(model: Model, setup: Setup, dataset: Dataset, withheld: Collection[str] = ()) -> list[Any]:
    """The labels of the data's columns that the model takes, in its order. It gets `withheld` ones only by name."""
    labels = labels_by_name(dataset.frame)
    wanted = setup.inputs or model.inputs
    if wanted is not None and dataset.choices is not None:
        wanted = _tidied(wanted, dataset.choices.names_in_pandas, labels)
    if not setup.inputs and model.names_may_differ and labels.keys().isdisjoint(wanted or []):
        wanted = None
        model.assume("No column has the name of one of the model's inputs, so it was given them in the data's order.")
    if wanted is None:
        names = _by_position(model, setup, list(labels), withheld)
    else:
        names = _by_name(model, setup, wanted, list(labels))
    return [labels[name] for name in names]


def _tidied(wanted: list[str], names_in_pandas: dict[str, str], available: Collection[str]) -> list[str]:
    """For a model that was trained on padded names, the tidied ones."""
    tidied = {_without_punctuation(other): name for name, other in names_in_pandas.items()}
    tidied |= {other: name for name, other in names_in_pandas.items()}
    is_padded = any(name in tidied and name not in available for name in wanted)
    return [tidied.get(name, name) for name in wanted] if is_padded else wanted


def _by_name(model: Model, setup: Setup, wanted: list[str], available: list[str]) -> list[str]:
    by_plain_name = {_without_punctuation(name): name for name in available}
    exact = set(available)
    matches = {
        name: name if name in exact else by_plain_name.get(_without_punctuation(name.strip())) for name in wanted
    }
    absent = [name for name, match in matches.items() if match is None and name not in model.ignored]
    if absent:
        hint = suggestion(absent[0], exact.difference(matches.values()))
        remedy = f"{hint} Then rename it in the data." if hint else "Use the data it was built for."
        raise DataError(f"The model wants {listing(absent)}, which the data lacks. {remedy}")
    if setup.target is not None and setup.target in matches.values() and setup.target not in model.ignored:
        raise ConfigError(f"The target {setup.target!r} is one of the model's inputs. Name the outcome column instead.")
    if model.inputs is None and model.width not in (None, len(wanted)):
        raise ConfigError(f"inputs lists {len(wanted)} columns, but the model takes {model.width}.")
    return [match for match in matches.values() if match is not None]


def _without_punctuation(name: str) -> str:
    """LightGBM and the ONNX exporters write an underscore for each space or punctuation mark in a name."""
    return re.sub(r"\W", "_", name)


def _by_position(model: Model, setup: Setup, available: list[str], withheld: Collection[str]) -> list[str]:
    usable = [name for name in available if name not in (setup.target, setup.id, *withheld)]
    if model.width is None:
        return usable
    declared = [name for name in setup.columns if name in usable]
    if len(declared) == model.width:
        if declared != [name for name in usable if name in declared]:
            raise ConfigError(
                "The model takes its columns by position, and [columns] orders them unlike the data. "
                + _LIST_THE_INPUTS
            )
        return declared
    if len(usable) != model.width:
        may_hold_target = len(usable) > model.width and not setup.target
        hint = "If one is the outcome, name it with --target. " if may_hold_target else ""
        if withheld and len(usable) < model.width:
            hint = f"That leaves out {listing(withheld)}, which a model gets only by name. "
        raise DataError(
            f"The model takes {model.width} columns, but the data has {len(usable)}. {hint}{_LIST_THE_INPUTS}"
        )
    return usable


@contextmanager
def explaining_withheld(withheld: Collection[str]) -> Iterator[None]:
    """Where the user's code fails for want of a column that it was not given, the error says how to pass it on."""
    try:
        yield
    except ModelError as error:
        cause = error.__cause__
        wanted = [name for name in withheld if repr(name) in str(cause)]
        if not wanted or not isinstance(cause, KeyError | AttributeError):
            raise
        raise ModelError(
            f"The model wants {listing(wanted)}. It gets the demographics, the weight and the probabilities only by "
            f"name. {_LIST_THE_INPUTS}"
        ) from cause


class Reading(NamedTuple):
    """The data as the model is to receive it, and what it took to settle that."""

    dataset: Dataset
    notices: list[Notice]
    doubts: list[Doubt]
    queries: int


def as_in_training(
    dataset: Dataset, model: Model, inputs: list[Any], setup: Setup, budget: int | None = None
) -> Reading:
    """A file cannot say whether 01 is a number or NA a category. This reads such cells as the model expects them.

    Where the model knows a column by an untidied name, such as " sex", the dataset takes that name.
    """
    notices = []
    doubts = []
    settled = Settled([], {}, {}, 0)
    if dataset.choices is not None:
        most_queries = _MOST_QUERIES if budget is None else min(_MOST_QUERIES, int(budget * _SHARE_OF_BUDGET))
        settled = settle(dataset.frame[inputs], dataset.choices, model, setup, most_queries)
        notices += wording.notices_of(settled.differences, settled.findings)
        if unread := [name for name in dataset.choices.strays if name not in settled.findings]:
            notices.append(Notice("file", f"Some cells of {listing(unread)} are no clear numbers, so all stay text."))
        if settled.names and None not in settled.findings:
            notices.append(Notice("file", f"The model knows the names {listing(settled.names.values())} untidied."))
        for difference in settled.differences:
            if settled.findings[difference.name].ground == "unclear":
                doubts.append(wording.doubt_about(difference, settled.findings[difference.name]))
        dataset = dataset.settled(as_pandas(settled.findings))
    changes = respellings(model, dataset.frame[inputs], settled.names, setup.read.cells)
    if dataset.path is not None:
        notices += wording.respelling_notices(changes)
    changes = {settled.names.get(name, name): change for name, change in changes.items()}
    inputs = [settled.names.get(label, label) for label in inputs]
    dataset = dataset.with_names(settled.names).adjusted(partial(alignment.respell, changes))
    return Reading(dataset.adjusted(partial(_in_the_models_dtypes, model, inputs)), notices, doubts, settled.queries)


def _in_the_models_dtypes(model: Model, inputs: list[Any], frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    frame[inputs] = model.prepare(frame[inputs])
    return frame
