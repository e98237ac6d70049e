"""The user's choice for one attribute: which columns shift, and so which are held. A wrong choice is refused."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from evenhand.domain.attribute import Attribute
from evenhand.domain.indicators import IndicatorGroup, find_groups, group_named
from evenhand.domain.twins import Twins
from evenhand.errors import ConfigError, listing
from evenhand.measure.groups import grouping
from evenhand.numerics.arrays import Array, Rows, differ
from evenhand.study.plan import Plan


@dataclass(frozen=True, eq=False)
class Variable:
    """A column, or a group of indicators that stands for one."""

    name: str
    positions: list[int]
    is_category: bool
    indicators: IndicatorGroup | None = None

    def values_in(self, rows: Rows) -> Array:
        if self.indicators is None:
            return rows[:, self.positions[0]]
        return self.indicators.levels_in(rows).astype(float)

    def put(self, rows: Rows, values: Array) -> None:
        if self.indicators is None:
            rows[:, self.positions[0]] = values
        else:
            rows[:, self.positions] = values[:, None] == np.arange(len(self.positions))


@dataclass(frozen=True)
class Choice:
    attribute: Attribute
    shifted: list[Variable]
    held: list[Variable]
    all_twins: Twins  # of every attribute, since another one's formula may read a shifted column

    def positions_of(self, name: str) -> list[int]:
        """The columns behind a driver's name."""
        if name == self.attribute.name:
            return [self.attribute.position, *self.attribute.linked_columns]
        return next(variable.positions for variable in self.shifted if variable.name == name)

    def twins(self, rows: Rows, protected: Array, shifted: Array) -> Rows:
        """The rows with other `protected` codes, shape (rows,), and `shifted` values, shape (rows, shifted).

        Linked columns follow.
        """
        twins = rows.copy()
        positions = self.attribute.positions
        changed = np.flatnonzero(differ(rows[:, positions[0]], protected))
        twins[changed[:, None], positions] = self.attribute.assign(
            rows[changed[:, None], positions], protected[changed]
        )
        for variable, values in zip(self.shifted, shifted.T, strict=True):
            variable.put(twins, values)
        for link in self.all_twins.row_links:
            for position, codes in link.follow(link.codes_in(rows), link.codes_in(twins)).items():
                twins[:, position] = codes
        return twins


def choices(plan: Plan) -> dict[str, Choice]:
    """For each attribute that has `shifts`."""
    attributes = [attribute for attribute in plan.twins.attributes if plan.specs[attribute.name].shifts]
    return {attribute.name: _choice_for(plan, attribute) for attribute in attributes}


def _choice_for(plan: Plan, attribute: Attribute) -> Choice:
    place = f"twins.{attribute.name}.shifts"
    _require_groups(plan, attribute, place)
    groups = find_groups(plan.schema, plan.rows)
    names = plan.specs[attribute.name].shifts
    if repeated := [name for name in dict.fromkeys(names) if names.count(name) > 1]:
        raise ConfigError(f"{place} lists {listing(repeated)} more than once. List each column once.")
    shifted: dict[int, Variable] = {}
    for name in names:
        variable = _named(plan, name, groups, names, place)
        shifted.setdefault(variable.positions[0], variable)
    moving = {position for variable in shifted.values() for position in variable.positions}
    return Choice(attribute, list(shifted.values()), _held(plan, attribute, moving, groups), plan.twins)


def _require_groups(plan: Plan, attribute: Attribute, place: str) -> None:
    name = attribute.name
    if not plan.has_data:
        raise ConfigError(f"{place}: indirect twins are learnt from real rows. Give the data, or drop shifts.")
    if name in plan.probabilities:
        raise ConfigError(
            f"{place}: indirect twins need each person's group, and [groups.{name}] gives only probabilities. "
            "Drop shifts, or drop the probabilities and give the groups themselves."
        )
    codes = plan.rows[:, attribute.position]
    narrowed_by = "within" if attribute.window else "values"
    if attribute.window or (plan.specs[name].values is not None and is_banded(attribute, codes)):
        raise ConfigError(
            f"{place}: indirect twins compare whole bands of {name!r}, which {narrowed_by} rules out. Drop "
            f"{narrowed_by}, or add a column with your own bands and protect that."
        )


def is_banded(attribute: Attribute, codes: Array) -> bool:
    """Whether one of its groups holds several values."""
    return attribute.column.numeric and len(grouping(attribute.column, codes).names) < len(np.unique(codes))


def _named(plan: Plan, name: str, groups: tuple[IndicatorGroup, ...], names: list[str], place: str) -> Variable:
    schema = plan.schema
    if name == plan.setup.target:
        raise ConfigError(f"{place}: {name!r} is the target, which no twin changes. Drop it.")
    group = None if name in schema.positions else group_named(schema, plan.rows, name)
    if group is None:
        position = schema.index(name, place)
        _require_free(plan, position, place)
        group = next((each for each in groups if position in each.columns), None)
        if group is None:
            return _of_column(plan, position)
        if others := [schema.names[member] for member in group.columns if schema.names[member] not in names]:
            raise ConfigError(
                f"{place}: {name!r} is one indicator of a group, and cannot move without {listing(others)}. "
                f"List {group.name!r}, which stands for all of them."
            )
    for member in group.columns:
        _require_free(plan, member, place)
    return _of_group(group)


def _require_free(plan: Plan, position: int, place: str) -> None:
    name = plan.schema.names[position]
    if position in plan.twins.protected:
        raise ConfigError(f"{place}: {name!r} is protected. List only the columns that may stand in for it.")
    if position in plan.twins.columns:
        raise ConfigError(f"{place}: {name!r} is linked, so it changes already. Drop it here, or drop its link.")
    if (role := roles_of(plan).get(name)) is not None:
        raise ConfigError(f"{place}: {name!r} is {role}, which no twin changes. Drop it.")
    if plan.schema.is_carried[position]:
        raise ConfigError(
            f"{place}: {name!r} is empty, or holds free text, dates or ids, which have no rank to move to. Drop it, "
            'or declare it under [columns] with type = "category".'
        )


def roles_of(plan: Plan) -> dict[str | None, str]:
    """The columns that describe the rows to evenhand, and not the people to the model."""
    setup = plan.setup
    chances = [name for spec in setup.groups.values() for name in spec.probabilities.values()]
    roles: dict[str | None, str] = dict.fromkeys(chances, "a group's probability")
    return roles | {setup.target: "the target", setup.id: "the id", setup.weight: "the sample weight"}


def _held(plan: Plan, attribute: Attribute, moving: set[int], groups: tuple[IndicatorGroup, ...]) -> list[Variable]:
    """What the model reads and a twin keeps. Another protected attribute is among that."""
    changing = set(plan.twins.with_followers([*moving, attribute.position, *attribute.linked_columns]))
    roles = roles_of(plan)
    usable = np.flatnonzero(plan.schema.is_usable).tolist()
    kept = {position for position in usable if position not in changing and plan.schema.names[position] not in roles}
    whole_groups = [group for group in groups if kept.issuperset(group.columns.tolist())]
    kept.difference_update(*(group.columns.tolist() for group in whole_groups))
    variables = [*(_of_column(plan, position) for position in kept), *map(_of_group, whole_groups)]
    return sorted(variables, key=lambda variable: variable.positions)


def _of_column(plan: Plan, position: int) -> Variable:
    return Variable(plan.schema.names[position], [position], bool(plan.schema.is_category[position]))


def _of_group(group: IndicatorGroup) -> Variable:
    return Variable(group.name, group.columns.tolist(), True, group)
