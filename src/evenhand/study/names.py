"""The column names that the options use, checked against the data."""

from __future__ import annotations

from collections.abc import Collection, Iterator

import pandas as pd

from evenhand.config import Setup, TwinSpec
from evenhand.config.sections import GroupSpec
from evenhand.domain.one_hot import indicators_of
from evenhand.errors import ConfigError, DataError, did_you_mean, listing
from evenhand.tables.frames import labels_by_name

_RESULT_COLUMNS = {"_decision", "_twin_decision", "_score", "_twin_score", "_changed", "_row"}


def names_by_position(inputs: list[str]) -> dict[str, str]:
    """An array's columns take the model's names, but the options may still give them as "0", "1" and so on."""
    return {str(position): name for position, name in enumerate(inputs) if str(position) not in inputs}


def renamed(setup: Setup, names: dict[str, str]) -> Setup:
    single_columns = {"target": setup.target, "id": setup.id, "weight": setup.weight}
    groups = {names.get(name, name): _renamed_groups(spec, names) for name, spec in setup.groups.items()}
    return setup.changed(
        protected=[names.get(name, name) for name in setup.protected],
        twins={names.get(name, name): _renamed_twins(spec, names) for name, spec in setup.twins.items()},
        columns={names.get(name, name): spec for name, spec in setup.columns.items()},
        **{key: names[name] for key, name in single_columns.items() if name in names},
        **({"groups": groups} if groups else {}),
    )


def _renamed_groups(spec: GroupSpec, names: dict[str, str]) -> GroupSpec:
    if not spec.probabilities:
        return spec
    return spec.changed(probabilities={group: names.get(name, name) for group, name in spec.probabilities.items()})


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


def check_names(
    setup: Setup, frame: pd.DataFrame, one_hot_groups: list[str], in_demographics: Collection[str] = ()
) -> None:
    """Each name must be a column of the frame, or an attribute that one-hot columns or probabilities stand for."""
    for name in setup.groups:
        if name not in setup.protected:
            raise ConfigError(
                f"groups.{name}: that column is not protected here. {did_you_mean(name, setup.protected)}"
            )
    estimated = [name for name, spec in setup.groups.items() if spec.probabilities and setup.data is not None]
    available = dict.fromkeys([*labels_by_name(frame), *one_hot_groups, *estimated])
    source = "[columns]" if setup.data is None else "the data"
    for option, name in [*named_columns(setup), *_ignored_and_shifted(setup, frame)]:
        if name in available:
            continue
        hint = did_you_mean(name, [*available, *in_demographics])
        if option == "protected" and (indicators := indicators_of(name, frame)):
            hint = f"For a one-hot group, put one_hot = {indicators} under [twins.{name}] in the config."
        elif option == "protected" and setup.data is not None and not in_demographics:
            hint += " If a second table holds it, name that with --demographics."
        nor = ", and nor have the demographics" if in_demographics else ""
        raise DataError(f"{option}: {source} has no column {name!r}{nor}. {hint}")

    reserved = _RESULT_COLUMNS | {f"twin.{name}" for name in available}
    if taken := [name for name in available if name in reserved]:
        raise DataError(f"The data has columns {listing(taken)}, names that the result needs. Drop or rename them.")
    for name, spec in setup.twins.items():
        if setup.target in spec.links:
            raise ConfigError(f"twins.{name}.links: {setup.target!r} is the target, which no twin changes. Drop it.")
    if setup.target in setup.protected:
        raise ConfigError(f"Column {setup.target!r} cannot be both the target and protected. Drop one of the two.")
    _check_measuring_columns(setup)


def _check_measuring_columns(setup: Setup) -> None:
    roles = {setup.target: "the target", setup.id: "the id"} | dict.fromkeys(setup.protected, "protected")
    for option, name in measuring_columns(setup):
        if name in roles:
            raise ConfigError(f"{option}: column {name!r} is already {roles[name]}. Name another column.")
        roles[name] = "the weight" if option == "weight" else "a group's probability"


def measuring_columns(setup: Setup) -> Iterator[tuple[str, str]]:
    """The weight and the groups' probabilities, which describe a row to the test. Each with its option."""
    if setup.data is None:
        return
    if setup.weight is not None:
        yield "weight", setup.weight
    for attribute, spec in setup.groups.items():
        yield from ((f"groups.{attribute}.probabilities", name) for name in spec.probabilities.values())


def named_columns(setup: Setup) -> Iterator[tuple[str, str]]:
    """Each option that names a column, with that name."""
    yield from (("protected", name) for name in setup.protected)
    yield from (("columns", name) for name in setup.columns)
    yield from (("twins", name) for name, spec in setup.twins.items() if spec.one_hot is None)
    yield from measuring_columns(setup)
    if setup.data is not None and setup.target is not None:
        yield "target", setup.target
    if setup.data is not None and setup.id is not None:
        yield "id", setup.id


def _ignored_and_shifted(setup: Setup, frame: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """These options may also name a group of indicators."""
    for attribute, spec in setup.twins.items():
        for key, names in (("ignore", spec.ignore), ("shifts", spec.shifts)):
            yield from ((f"twins.{attribute}.{key}", name) for name in names if not indicators_of(name, frame))
