"""All that the protected and the linked columns can hold, grouped into families of twins.

A *member* is one way to fill those columns. A family's *owners* are the members that a row of the domain can hold, and
each owner has all other members as its twins. So a row flips exactly if its family's decisions are not all the same.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from evenhand.domain.attribute import Attribute
from evenhand.domain.links import Bins, Link, ValueMap
from evenhand.domain.row_links.group import GroupLink
from evenhand.numerics.arrays import Array, Rows, distinct_rows
from evenhand.proofs.axes import Axis, column_axis, group_axis, require_domain, value_count
from evenhand.proofs.refusal import refusal
from evenhand.study.plan import Plan

_MOST_MEMBERS = 300_000
_MOST_CELLS = 20_000_000  # of the twins that are written out to find the families


class Families(NamedTuple):
    """On the axis, the families lie end to end, each with its owners first. Only owners have any weight."""

    axis: Axis
    starts: Array  # (families + 1,)
    owner_counts: Array  # (families,)

    @property
    def members(self) -> Array:
        """Each family's first and last, shape (families, 2)."""
        return np.column_stack([self.starts[:-1], self.starts[1:] - 1])

    def is_owner(self, member: int) -> bool:
        family = np.searchsorted(self.starts, member, side="right") - 1
        return bool(member - self.starts[family] < self.owner_counts[family])


class _Rows(NamedTuple):
    """Whole rows that differ only in the twins' columns, each with its share of the domain."""

    rows: Rows
    weights: Array


def families_of(plan: Plan, template: Array, real_rows: Rows, *, ends_suffice: bool) -> Families:
    """`ends_suffice` says that the model is a line in each protected number, so that a grid hides no flip."""
    twins = plan.twins
    for attribute in twins.attributes:
        _require_whole_comparison(attribute, ends_suffice)
    columns = _columns_of_twins(plan)
    owners = _owners(plan, template, real_rows, columns)
    family_of, members_by_family = _grouped(plan, owners.rows, columns)
    owners_by_family = np.split(np.argsort(family_of, kind="stable"), np.cumsum(np.bincount(family_of))[:-1])
    values = []
    weights = []
    for own, members in zip(owners_by_family, members_by_family, strict=True):
        held = owners.rows[own][:, columns]
        _, numbers = distinct_rows(np.vstack([held, members]))
        others = members[~np.isin(numbers[len(held) :], numbers[: len(held)])]
        values.append(np.vstack([held, others]))
        weights.append(np.append(owners.weights[own], np.zeros(len(others))))
    starts = np.cumsum([0, *map(len, values)])
    axis = Axis(columns, np.vstack(values), np.concatenate(weights), is_ordered=True)
    return Families(axis, starts, np.array([len(own) for own in owners_by_family]))


def _owners(plan: Plan, template: Array, real_rows: Rows, columns: list[int]) -> _Rows:
    """An audit also tests real rows whose protected value is missing or not listed, or that contradict a link."""
    uniform = _uniform_rows(plan, template)
    held, held_by = distinct_rows(np.vstack([uniform.rows[:, columns], _on_grids(plan, real_rows)[:, columns]]))
    rows = np.tile(template, (len(held), 1))
    rows[:, columns] = held
    return _Rows(rows, np.bincount(held_by[: len(uniform.weights)], uniform.weights, len(held)))


def _grouped(plan: Plan, rows: Rows, columns: list[int]) -> tuple[Array, list[Array]]:
    """Each row's family, and what each family's members hold in the columns."""
    samples, sample_of = distinct_rows(_with_first_values(plan, rows))
    if len(samples) * plan.twins.size > _MOST_CELLS:
        raise _too_many()
    grid, _ = plan.twins.grid(samples)
    # A grid's table may repeat an entry, and it lacks the indicators of a group that no link names.
    _, entry_of = distinct_rows(grid.table)
    entries = np.sort(np.where(grid.index < 0, -1, entry_of[grid.index]), axis=1)
    unvaried = [column for column in columns if column not in grid.columns]
    _, family_of = distinct_rows(np.column_stack([entries, samples[:, unvaried]]))
    _, first_samples = np.unique(family_of, return_index=True)
    if np.count_nonzero(grid.index[first_samples] >= 0) > _MOST_MEMBERS:
        raise _too_many()
    members = []
    for sample in first_samples:
        slots = np.flatnonzero(grid.index[sample] >= 0)
        members.append(grid.pick(np.full(len(slots), sample), slots)[:, columns])
    return family_of[sample_of], members


def _with_first_values(plan: Plan, rows: Rows) -> Rows:
    """Each row, or a twin that is sure to be of its family. Then far fewer rows need all their twins written out."""
    rows = rows.copy()
    for attribute in plan.twins.attributes:
        if not attribute.window and _has_only_bands(attribute):
            is_usual = np.isin(rows[:, attribute.position], attribute.values) & _agrees_with_links(attribute, rows)
            held = (np.flatnonzero(is_usual)[:, None], attribute.positions)
            rows[held] = attribute.assign(rows[held], np.full(is_usual.sum(), attribute.values[0]))
    return rows


def _has_only_bands(attribute: Attribute) -> bool:
    return all(isinstance(link, Bins) for link in attribute.all_links)


def _agrees_with_links(attribute: Attribute, rows: Rows) -> Array:
    agrees = np.ones(len(rows), dtype=bool)
    for link in attribute.links:
        agrees &= link.follow(rows[:, attribute.position], rows[:, link.column]) == rows[:, link.column]
    return agrees


def _too_many() -> Exception:
    return refusal(
        "The protected and linked columns can hold too many combinations of values. Prove one attribute at a time, or "
        "declare their values under [columns]."
    )


def _require_whole_comparison(attribute: Attribute, ends_suffice: bool) -> None:
    """A proof about some of the twins would be taken for one about all of them."""
    name = attribute.name
    column = attribute.column
    require_domain(column)
    for link in attribute.row_links:
        if not isinstance(link, GroupLink):
            raise refusal(f"The link twins.{name}.links.{link.name} is a formula or rewrites words.")
    if attribute.window and (column.kind == "real" or (np.diff(attribute.values) > 1).any()):
        raise refusal(f"The window twins.{name}.within holds too many values to compare them all.")
    is_complete = "intervals" in attribute.definition or (ends_suffice and not attribute.all_links)
    if attribute.definition["compare"] == "grid" and not is_complete and not _is_read_by_band(attribute):
        raise refusal(
            f"{name!r} has too many values to compare them all, and a flip could hide between those of a grid. List "
            f"the ones that matter as values under [twins.{name}]."
        )


def _is_read_by_band(attribute: Attribute) -> bool:
    """Whether the model gets only the number's bands, and the grid has a value in every one."""
    column = attribute.column
    if column.read or not _has_only_bands(attribute):
        return False
    edges = np.unique([edge for link in attribute.links if isinstance(link, Bins) for edge in link.edges])
    first, last = np.searchsorted(edges, [column.low, column.high], side="right")
    return bool(len(np.unique(np.searchsorted(edges, attribute.values, side="right"))) > last - first)


def _group_links(plan: Plan) -> list[GroupLink]:
    return [link for link in plan.twins.row_links if isinstance(link, GroupLink)]


def _columns_of_twins(plan: Plan) -> list[int]:
    of_groups = [column for link in _group_links(plan) for column in link.group.columns.tolist()]
    return list(dict.fromkeys([*plan.twins.columns.tolist(), *of_groups]))


def _uniform_rows(plan: Plan, template: Array) -> _Rows:
    """All that `Space.sample` can put in the twins' columns, worked out in the order in which it draws them."""
    drawn = _Rows(template[None, :], np.ones(1))
    for attribute in plan.twins.attributes:
        if attribute.window:
            own = _listed_axis(plan, attribute.position)
        else:
            own = Axis([attribute.position], attribute.values[:, None], np.ones(len(attribute.values)), is_ordered=True)
        drawn = _times(drawn, own)
        for link in attribute.links:
            drawn = _after(_following(attribute, link), _times(drawn, _before_link(plan, link)))
    for group_link in _group_links(plan):
        is_drawn_as_group = any(group.name == group_link.name for group in plan.groups)
        columns = group_link.group.columns.tolist()
        for axis in [group_axis(group_link.group)] if is_drawn_as_group else [_listed_axis(plan, at) for at in columns]:
            drawn = _times(drawn, axis)
        drawn = _after(_fitting(group_link), drawn)
    return drawn


def _before_link(plan: Plan, link: Link) -> Axis:
    """A link that gives bands overwrites whatever was drawn."""
    if isinstance(link, ValueMap):
        return _listed_axis(plan, link.column)
    return Axis([link.column], link.targets[:1, None], np.ones(1), is_ordered=True)


def _listed_axis(plan: Plan, position: int) -> Axis:
    column = plan.schema.columns[position]
    require_domain(column)
    if value_count(column) > _MOST_MEMBERS:
        raise refusal(f"{column.name!r} changes in a twin, and has too many values. Declare it as a category.")
    axis = column_axis(plan.schema, position)
    is_drawn = axis.weights > 0
    return Axis([position], axis.values[is_drawn], axis.weights[is_drawn], axis.is_ordered)


def _following(attribute: Attribute, link: Link) -> Callable[[Rows], None]:
    def follow(rows: Rows) -> None:
        rows[:, link.column] = link.follow(rows[:, attribute.position], rows[:, link.column])

    return follow


def _fitting(link: GroupLink) -> Callable[[Rows], None]:
    def fit(rows: Rows) -> None:
        for position, values in link.fitted(link.codes_in(rows)).items():
            rows[:, position] = values

    return fit


def _times(drawn: _Rows, axis: Axis) -> _Rows:
    """Each row at each place of the axis."""
    if len(drawn.rows) * axis.count > _MOST_MEMBERS:
        raise _too_many()
    rows = np.repeat(drawn.rows, axis.count, axis=0)
    rows[:, axis.columns] = np.tile(axis.values, (len(drawn.rows), 1))
    return _Rows(rows, np.outer(drawn.weights, axis.weights / axis.weights.sum()).ravel())


def _after(change: Callable[[Rows], None], drawn: _Rows) -> _Rows:
    """Rows that the change makes equal become one."""
    change(drawn.rows)
    rows, row_of = distinct_rows(drawn.rows)
    return _Rows(rows, np.bincount(row_of, drawn.weights))


def _on_grids(plan: Plan, rows: Rows) -> Rows:
    """Where a grid's values stand for all others, an ordinary row's own value adds nothing, and takes the nearest."""
    rows = rows.copy()
    for attribute in plan.twins.attributes:
        if attribute.definition["compare"] == "grid":
            own = rows[:, attribute.position]
            is_ordinary = (attribute.column.low <= own) & (own <= attribute.column.high)
            is_ordinary &= _agrees_with_links(attribute, rows)
            conformed = plan.twins.conform(rows[is_ordinary])
            rows[np.flatnonzero(is_ordinary)[:, None], attribute.positions] = conformed[:, attribute.positions]
    return rows
