"""The column names that the options use, checked against the data."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from evenhand.config import Setup, TwinSpec
from evenhand.domain.one_hot import indicators_of
from evenhand.errors import ConfigError, DataError, did_you_mean, listing
from evenhand.tables.frames import labels_by_name

_RESULT_COLUMNS = {"_decision", "_twin_decision", "_score", "_twin_score", "_changed", "_row"}


def names_by_position(inputs: list[str]) -> dict[str, str]:
    """An array's columns take the model's names, but the options may still give them as "0", "1" and so on."""
    return {str(position): name for position, name in enumerate(inputs) if str(position) not in inputs}


def renamed(setup: Setup, names: dict[str, str]) -> Setup:
    return setup.changed(
        protected=[names.get(name, name) for name in setup.protected],
        twins={names.get(name, name): _renamed_twins(spec, names) for name, spec in setup.twins.items()},
        columns={names.get(name, name): spec for name, spec in setup.columns.items()},
        **{key: names[name] for key, name in (("target", setup.target), ("id", setup.id)) if name in names},
    )


def _renamed_twins(spec: TwinSpec, names: dict[str, str]) -> TwinSpec:
    one_hot = spec.one_hot
    if isinstance(one_hot, dict):
        one_hot = {level: names.get(name, name) for level, name in one_hot.items()}
    elif one_hot is not None:
        one_hot = [names.get(name, name) for name in one_hot]
    return spec.changed(
        links={names.get(name, name): link for name, link in spec.links.items()},
        ignore=[names.get(name, name) for name in spec.ignore],
        one_hot=one_hot,
        **({"shifts": [names.get(name, name) for name in spec.shifts]} if spec.shifts else {}),
    )


def check_names(setup: Setup, frame: pd.DataFrame, one_hot_groups: list[str]) -> None:
    """Each name must be a column of the frame, or a one-hot group that stands for several."""
    available = dict.fromkeys([*labels_by_name(frame), *one_hot_groups])
    source = "[columns]" if setup.data is None else "the data"
    for option, name in _named_columns(setup, frame):
        if name in available:
            continue
        hint = did_you_mean(name, available)
        if option == "protected" and (indicators := indicators_of(name, frame)):
            hint = f"For a one-hot group, put one_hot = {indicators} under [twins.{name}] in the config."
        raise DataError(f"{option}: {source} has no column {name!r}. {hint}")

    reserved = _RESULT_COLUMNS | {f"twin.{name}" for name in available}
    if taken := [name for name in available if name in reserved]:
        raise DataError(f"The data has columns {listing(taken)}, names that the result needs. Drop or rename them.")
    for name, spec in setup.twins.items():
        if setup.target in spec.links:
            raise ConfigError(f"twins.{name}.links: {setup.target!r} is the target, which no twin changes. Drop it.")
    if setup.target in setup.protected:
        raise ConfigError(f"Column {setup.target!r} cannot be both the target and protected. Drop one of the two.")


def _named_columns(setup: Setup, frame: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """Each option that names a column, with that name."""
    yield from (("protected", name) for name in setup.protected)
    yield from (("columns", name) for name in setup.columns)
    yield from (("twins", name) for name, spec in setup.twins.items() if spec.one_hot is None)
    for attribute, spec in setup.twins.items():
        yield from ((f"twins.{attribute}.ignore", name) for name in spec.ignore if not indicators_of(name, frame))
        yield from ((f"twins.{attribute}.shifts", name) for name in spec.shifts)
    if setup.data is not None and setup.weight is not None:
        yield "weight", setup.weight
    if setup.data is not None and setup.target is not None:
        yield "target", setup.target
    if setup.data is not None and setup.id is not None:
        yield "id", setup.id
