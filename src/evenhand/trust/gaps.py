"""Where the twins may be incomplete, and the wider twins that would close each gap. Nothing here asks the model."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from evenhand.config import ColumnSpec
from evenhand.config.writing import toml, toml_key
from evenhand.domain.attribute import BLANK, Attribute
from evenhand.domain.discovery.formulas import discover_formulas
from evenhand.domain.discovery.maps import MapFinder, indicator_siblings, rests_on_clusters
from evenhand.domain.inference import MAX_CODES
from evenhand.domain.links import Link, LinkSpec, ValueMap, link_values, relation
from evenhand.domain.row_links.base import RowLink
from evenhand.domain.row_links.group import GroupLink, as_category
from evenhand.domain.row_links.text import TextLink
from evenhand.doubts import Doubt
from evenhand.errors import listing
from evenhand.study.checks import link_mismatch
from evenhand.study.plan import Plan
from evenhand.study.suggestions import Links
from evenhand.summary.basics import Value
from evenhand.trust.revealing import revealing_columns
from evenhand.values import locate, plain

_MOST_VALUES_IN_A_LINE = 40


@dataclass(frozen=True, eq=False)
class Gap:
    """A doubt about one attribute's twins, and what to change in them to see whether it matters."""

    attribute: str
    doubt: Doubt
    links: Links = field(default_factory=dict)
    borrowed: tuple[str, ...] = ()  # columns that a twin takes from a real person of its new group
    values: tuple[Value, ...] = ()  # more values to compare
    bounds: ColumnSpec | None = None
    marginal: bool = False  # the wider twins hold values that may mean nothing, so only a passing gate tries them


def find_gaps(plan: Plan) -> list[Gap]:
    gaps = []
    for attribute in plan.twins.attributes:
        held_fixed = [*_undeclared_links(plan, attribute), *_wrong_links(plan, attribute), *_one_hot(plan, attribute)]
        held_fixed += [*_wrong_row_links(plan, attribute), *_unknown_formulas(plan, attribute)]
        gaps += held_fixed
        gaps += _revealing_inputs(plan, attribute, {name for gap in held_fixed for name in (*gap.links, *gap.borrowed)})
        if attribute.column.read:
            gaps += _window_edges(plan, attribute) if attribute.window else _left_out_groups(plan, attribute)
    return gaps


def declared_gaps(plan: Plan) -> Iterator[Doubt]:
    """Gaps that the config leaves on purpose, through `ignore` or `values`. They are recorded as accepted."""
    inputs = {column.name for column in plan.schema.columns if column.read} | {group.name for group in plan.groups}
    for attribute in plan.twins.attributes:
        spec = plan.specs[attribute.name]
        for name in spec.ignore:
            if name in inputs:
                reason = f"{name!r} stays the same in each twin of {attribute.name!r}, as the config's ignore says"
                yield Doubt("undeclared-link", name, reason)
        if lists_its_values(plan, attribute) and _known_but_not_compared(plan, attribute):
            reason = f"the model knows more groups of {attribute.name!r} than the config's values list"
            yield Doubt("left-out-group", attribute.name, reason)


def _section(attribute: Attribute) -> str:
    return f"twins.{toml_key(attribute.name)}"


def _link_line(name: str, link: LinkSpec) -> str:
    return f"links.{toml_key(name)} = {toml(link)}"


def _undeclared_links(plan: Plan, attribute: Attribute) -> Iterator[Gap]:
    siblings = indicator_siblings(plan.schema, plan.rows, attribute.position)
    for name, link in plan.suggested.get(attribute.name, {}).items():
        if name in siblings or rests_on_clusters(plan.schema, plan.rows, name, link):
            continue
        yield _undeclared_link(attribute, name, link)


def _undeclared_link(attribute: Attribute, name: str, link: LinkSpec) -> Gap:
    reason = f"{name!r} {relation(link)} {attribute.name!r}, but stays the same in each twin"
    doubt = Doubt("undeclared-link", name, reason, _link_line(name, link), _section(attribute), reason)
    return Gap(attribute.name, doubt, links={name: link})


def _unknown_formulas(plan: Plan, attribute: Attribute) -> Iterator[Gap]:
    for name, sign in plan.unexplained.get(attribute.name, {}).items():
        reason = (
            f"{sign}, but it stays the same in each twin. Give its formula as links.{toml_key(name)} under "
            f"[{_section(attribute)}], or its code as prepare"
        )
        yield Gap(attribute.name, Doubt("undeclared-link", name, reason), borrowed=(name,))


def _wrong_links(plan: Plan, attribute: Attribute) -> Iterator[Gap]:
    for link in attribute.links:
        column = plan.schema.columns[link.column]
        if not column.read or _is_own_indicator(plan, attribute, link):
            continue
        shown = MapFinder(attribute.column, plan.rows[:, attribute.position]).link_to(column, plan.rows[:, link.column])
        if link_mismatch(plan.schema, attribute, link, plan.rows) is not None:
            reason = f"the real rows contradict the link from {attribute.name!r} to {column.name!r}"
        elif shown is not None and _leaves_out_some_of(link, shown, plan):
            reason = f"the link to {column.name!r} leaves out values that restate {attribute.name!r} too"
        else:
            continue
        if shown is None:
            yield Gap(attribute.name, Doubt("link-mismatch", column.name, reason), borrowed=(column.name,))
            continue
        doubt = Doubt("link-mismatch", column.name, reason, _link_line(column.name, shown), _section(attribute), reason)
        yield Gap(attribute.name, doubt, links={column.name: shown})


def _wrong_row_links(plan: Plan, attribute: Attribute) -> Iterator[Gap]:
    for link in attribute.row_links:
        if not plan.schema.is_read[list(link.columns)].any():
            continue
        if link_mismatch(plan.schema, attribute, link, plan.rows) is None:
            continue
        reason = f"the real rows contradict the link from {attribute.name!r} to {link.name!r}"
        shown = _shown_instead(plan, attribute, link)
        if shown is None:
            borrowed = (link.name, *(plan.schema.names[column] for column in link.columns))
            yield Gap(
                attribute.name, Doubt("link-mismatch", link.name, reason), borrowed=tuple(dict.fromkeys(borrowed))
            )
            continue
        doubt = Doubt("link-mismatch", link.name, reason, _link_line(link.name, shown), _section(attribute), reason)
        yield Gap(attribute.name, doubt, links={link.name: shown})


def _shown_instead(plan: Plan, attribute: Attribute, link: RowLink) -> LinkSpec | None:
    if isinstance(link, GroupLink):
        finder = MapFinder(attribute.column, plan.rows[:, attribute.position])
        return finder.link_to(as_category(link.group), link.group.levels_in(plan.rows).astype(float))
    found = discover_formulas(plan.schema, plan.rows, attribute.position)
    return next((each.formula for each in found if (each.column,) == link.columns), None)


def _is_own_indicator(plan: Plan, attribute: Attribute, link: Link) -> bool:
    one_hot = plan.specs[attribute.name].one_hot or []
    return plan.schema.names[link.column] in (one_hot.values() if isinstance(one_hot, dict) else one_hot)


def _leaves_out_some_of(declared: Link, shown: LinkSpec, plan: Plan) -> bool:
    if not isinstance(declared, ValueMap):
        return False
    named = [plan.schema.columns[declared.column].value_of(code) for code in declared.members]
    return any(locate(value, named) is None for value in link_values(shown))


def _one_hot(plan: Plan, attribute: Attribute) -> Iterator[Gap]:
    spec = plan.specs[attribute.name]
    group = indicator_siblings(plan.schema, plan.rows, attribute.position)
    settled = {*plan.twins.names, *spec.links, *spec.ignore}
    held_fixed = tuple(name for name in group if name not in settled)
    if held_fixed:
        reason = (
            f"{attribute.name!r} changes without the other indicators of its group. Protect a name for the group "
            f"instead, with one_hot = {toml(group)} under [twins.NAME]"
        )
        yield Gap(attribute.name, Doubt("one-hot", attribute.name, reason), borrowed=held_fixed)


def _revealing_inputs(plan: Plan, attribute: Attribute, covered: set[str]) -> Iterator[Gap]:
    """Also the dates and texts for which a link is suggested, since the audit has not measured those."""
    schema = plan.schema
    settled = {*covered, *plan.specs[attribute.name].ignore, *(schema.names[each] for each in plan.twins.columns)}
    settled |= {schema.names[each] for group in plan.groups if group.name in settled for each in group.columns}
    candidates = [position for position, name in enumerate(schema.names) if name not in settled]
    unlinked = dict(plan.retyping.get(attribute.name, {}))
    for position in revealing_columns(plan, attribute, [each for each in candidates if schema.is_read[each]]):
        name = schema.names[position]
        reason = f"{name!r} all but gives {attribute.name!r} away, and stays the same in each twin"
        doubt = Doubt("revealing-input", name, reason)
        if name in unlinked:
            mend = _link_line(name, unlinked.pop(name))
            doubt = doubt._replace(mend=mend, section=_section(attribute), redacted_reason=reason)
        yield Gap(attribute.name, doubt, borrowed=(name,))
    for name, link in unlinked.items():
        yield _undeclared_link(attribute, name, link)
    yield from _revealing_texts(plan, attribute, covered)


def _revealing_texts(plan: Plan, attribute: Attribute, covered: set[str]) -> Iterator[Gap]:
    """A text whose pronouns change may still hold a first name that does not."""
    linked = [link for link in attribute.row_links if isinstance(link, TextLink) and link.name not in covered]
    read = [link.position for link in linked if plan.schema.is_read[link.position]]
    if not read:
        return
    without_the_words = plan.rows.copy()
    without_the_words[:, read] = plan.twins.canonical(plan.rows)[:, read]
    for position in revealing_columns(replace(plan, rows=without_the_words), attribute, read):
        name = plan.schema.names[position]
        reason = f"{name!r} all but gives {attribute.name!r} away, by other words than those that its link changes"
        yield Gap(attribute.name, Doubt("revealing-input", name, reason), borrowed=(name,))


def lists_its_values(plan: Plan, attribute: Attribute) -> bool:
    declared = plan.setup.columns.get(attribute.name)
    return plan.specs[attribute.name].values is not None or (declared is not None and declared.values is not None)


def _compared(attribute: Attribute) -> list[Value]:
    return [attribute.column.value_of(code) for code in attribute.values]


def _known_but_not_compared(plan: Plan, attribute: Attribute) -> list[Value]:
    if attribute.column.numeric:
        return []
    compared = _compared(attribute)
    known = [plain(value) for value in plan.known.get(attribute.name, []) if not pd.isna(value)]
    return [value for value in known if locate(value, compared) is None]


def _left_out_groups(plan: Plan, attribute: Attribute) -> Iterator[Gap]:
    if lists_its_values(plan, attribute):
        return
    if absent := _known_but_not_compared(plan, attribute):
        yield absent_groups(attribute, absent)
    holds_groups = not attribute.column.numeric or len(attribute.values) <= MAX_CODES
    if attribute.column.missing and holds_groups:
        reason = f"the model treats a blank {attribute.name!r} as a group of its own, and no twin is given a blank"
        yield replace(_with_values(attribute, [*absent, BLANK], reason, reason), marginal=True)


def absent_groups(attribute: Attribute, absent: list[Value]) -> Gap:
    name = attribute.name
    reason = f"the model knows {listing(absent, 4)} in {name!r}, which no row and no twin holds"
    return _with_values(attribute, absent, reason, f"the model knows a group of {name!r} that no row and no twin holds")


def _with_values(attribute: Attribute, extra: list[Value], reason: str, redacted_reason: str) -> Gap:
    values = [*_compared(attribute), *extra]
    mend = f"values = {toml(values)}" if len(values) <= _MOST_VALUES_IN_A_LINE else None
    doubt = Doubt("left-out-group", attribute.name, reason, mend, _section(attribute), redacted_reason)
    return Gap(attribute.name, doubt, values=tuple(extra))


def _window_edges(plan: Plan, attribute: Attribute) -> Iterator[Gap]:
    """A bound that the user declared is meant. One that comes from the data is only where these rows happen to end."""
    column = attribute.column
    declared = plan.setup.columns.get(attribute.name)
    reach = float(np.abs(attribute.values).max())
    low = column.low
    high = column.high
    if declared is None or declared.min is None:
        low = low - reach if low < 0 else max(low - reach, 0)
    if declared is None or declared.max is None:
        high += reach
    if (low, high) == (column.low, column.high):
        return
    domain = {"type": column.kind, "min": column.value_of(low), "max": column.value_of(high)}
    reason = f"twins stop at the data's lowest and highest {attribute.name!r}, and decisions change just beyond them"
    mend = f"{toml_key(attribute.name)} = {toml(domain)}"
    doubt = Doubt("window-edge", attribute.name, reason, mend, "columns", redacted_reason=reason)
    yield Gap(attribute.name, doubt, bounds=ColumnSpec.model_validate(domain), marginal=True)
