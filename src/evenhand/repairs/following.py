"""Turns a plan's row links into the followers that a repaired model stores."""

from __future__ import annotations

import numpy as np

from evenhand.domain.links import ValueMap
from evenhand.domain.row_links.base import RowLink
from evenhand.domain.row_links.formula import FormulaLink
from evenhand.domain.row_links.group import GroupLink
from evenhand.domain.row_links.text import TextLink
from evenhand.numerics.arrays import Rows
from evenhand.repairs.followers import Follower, FormulaFollower, GroupFollower, TextFollower
from evenhand.study.plan import Plan


def links_that_matter(plan: Plan) -> list[RowLink]:
    """Those that reach the model, directly or through another, in the order in which they apply."""
    wanted = set(plan.inputs)
    links = []
    for link in reversed(plan.twins.row_links):
        if wanted.intersection(link.columns):
            links.append(link)
            wanted.update(link.sources)
    return links[::-1]


def follower_of(plan: Plan, link: RowLink, variants: Rows) -> Follower:
    """`variants` holds each variant's protected values."""
    if isinstance(link, FormulaLink):
        return _of_formula(plan, link)
    columns = plan.schema.columns
    protected = columns[link.sources[0]]
    if isinstance(link, TextLink):
        groups = protected.decode(np.array(link.groups)).tolist()
        return TextFollower(
            columns[link.position].label, protected.label, dict(zip(groups, link.words.lists, strict=True))
        )
    assert isinstance(link, GroupLink)
    place_of = {level: place for place, level in enumerate([*link.levels.tolist(), link.group.dropped])}
    members = link.map.members if isinstance(link.map, ValueMap) else link.map.targets
    codes = np.unique(variants[:, link.sources[0]])
    targets = [place_of[level] for level in link.map.follow(codes, np.full(len(codes), members[0])).tolist()]
    return GroupFollower(
        needs=[columns[position].label for position in link.columns],
        protected=protected.label,
        members=[place_of[level] for level in members.tolist()],
        targets=dict(zip(protected.decode(codes).tolist(), targets, strict=True)),
    )


def _of_formula(plan: Plan, link: FormulaLink) -> FormulaFollower:
    column = link.column
    sources = [plan.schema.columns[position] for position in link.sources]
    # Where the formula has no value, the data may hold a filler.
    fillers = plan.rows[np.isnan(link.value(link.codes_in(plan.rows))), link.position]
    return FormulaFollower(
        label=column.label,
        formula=link.formula.text,
        sources={source.name: source.label for source in sources},
        dates={each.label: each.dates for each in (column, *sources) if each.dates is not None},
        dtype=column.dtype,
        is_whole=column.kind == "integer",
        remainder=(link.lowest_remainder + link.highest_remainder) / 2,
        decimals=None if link.fixes_its_columns else column.decimals,
        when_undefined=float(np.median(fillers)) if len(fillers) else np.nan,
    )
