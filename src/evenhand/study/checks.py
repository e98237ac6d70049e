"""Set-up checks on the columns and twins.

A broken test finds no flips, which looks like a pass. So what would break it is an error, and what weakens it is a
warning. The checks on the model's answers are in `answer_checks`.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from evenhand.config import TwinSpec
from evenhand.domain.attribute import HOLES_OF_CODES, Attribute
from evenhand.domain.column import Column
from evenhand.domain.discovery.maps import indicator_siblings
from evenhand.domain.links import Link, LinkSpec, map_mismatch, relation
from evenhand.domain.row_links.base import RowLink
from evenhand.domain.schema import Schema
from evenhand.domain.twins import Twins
from evenhand.errors import DataError, listing
from evenhand.notices import Notice
from evenhand.numerics.arrays import Array, Rows, ranked
from evenhand.summary.basics import Value

_MOST_ROWS = 0.5


def known_values(schema: Schema, twins: Twins, rows: Rows | None, known: dict[str, list[Value]]) -> list[Notice]:
    """Compares the twins and the data with the values that the model's encoders saw in training."""
    codes_in_twins = {attribute.position: attribute.values for attribute in twins.attributes if not attribute.window}
    codes_in_twins |= {link.column: link.targets for attribute in twins.attributes for link in attribute.links}
    notices = []
    for position, column in enumerate(schema.columns):
        if column.name not in known or column.kind == "carried":
            continue
        trained = known[column.name]
        it_knows = f"It knows {listing(trained)}. " if trained else ""
        unseen, _ = _unseen(column, codes_in_twins.get(position, np.empty(0)), trained)
        if unseen:
            raise DataError(
                f"The model never saw {listing(unseen)} in column {column.name!r}, so changing it would test nothing. "
                f"{it_knows}Spell the data as in training, or list the values to compare under [twins.NAME]."
            )
        unseen, share = _unseen(column, np.empty(0) if rows is None else rows[:, position], trained)
        if share > _MOST_ROWS:
            raise DataError(
                f"In {share:.0%} of the rows, column {column.name!r} holds values that the model never saw, such as "
                f"{listing(unseen, 3)}. {it_knows}Spell the data as in training."
            )
        if unseen:
            how_many = f"{share:.2%}" if share >= 0.0001 else "under 0.01%"
            message = f"The model never saw {listing(unseen)} in {column.name!r} ({how_many} of the rows)."
            notices.append(Notice("unseen-values", message))
    return notices


def _unseen(column: Column, codes: Array, trained: list[Value]) -> tuple[list[Value], float]:
    """The values among these codes that were not seen in training, and the share of the codes that hold one."""
    distinct, of_row = ranked(codes[~np.isnan(codes)])
    counts = np.bincount(of_row, minlength=len(distinct))
    values = column.decode(distinct)
    seen = {value for value in trained if not pd.isna(value)}
    is_unseen = np.array([not pd.isna(value) and value not in seen for value in values.tolist()], dtype=bool)
    return values[is_unseen].tolist(), counts[is_unseen].sum() / max(len(codes), 1)


def unread_columns(schema: Schema, twins: Twins, expected: set[str | None]) -> list[Notice]:
    """`expected` names the columns that no model should read, such as the id."""
    unremarkable = {*expected, *twins.names}
    unread = [column.name for column in schema.columns if not column.read and column.name not in unremarkable]
    if not unread:
        return []
    return [Notice("extra-columns", f"The model does not use {listing(unread)}.")]


def real_rows(schema: Schema, twins: Twins, rows: Rows, specs: dict[str, TwinSpec]) -> list[Notice]:
    """Looks for signs in the real rows that twins would be people who cannot exist."""
    notices: list[Notice] = []
    for attribute in twins.attributes:
        mismatches = (link_mismatch(schema, attribute, link, rows) for link in attribute.all_links)
        notices += [Notice("link-mismatch", message) for message in mismatches if message is not None]
        if attribute.column.holes:
            notices.append(Notice("codes", _about_holes(attribute)))
        spec = specs[attribute.name]
        group = indicator_siblings(schema, rows, attribute.position)
        if set(group) - {attribute.name, *spec.links, *spec.ignore}:
            message = (
                f"{attribute.name!r} is one of the indicators {listing(group)}. Changed alone, it makes people "
                f"who are in no group or two. Protect a group name, with one_hot = {group} under [twins.NAME]."
            )
            notices.append(Notice("one-hot", message))
    return notices


def _about_holes(attribute: Attribute) -> str:
    if attribute.column.holes >= HOLES_OF_CODES:
        return (
            f"The numbers in {attribute.name!r} skip many values, as codes do, so twins hold only those that occur. "
            'For a quantity, declare type = "integer" under [columns].'
        )
    return (
        f"The numbers in {attribute.name!r} skip some values, and twins hold those too. If they are codes, declare "
        'type = "category" under [columns].'
    )


def link_mismatch(schema: Schema, attribute: Attribute, link: Link | RowLink, rows: Rows) -> str | None:
    """A sentence on how the real rows contradict the link, if they do."""
    section = f"twins.{attribute.name}.links"
    if isinstance(link, RowLink):
        return link.mismatch(schema, rows, f"{section}.{link.name}")
    column = schema.columns[link.column]
    codes = (rows[:, attribute.position], rows[:, link.column])
    return map_mismatch(link, (attribute.column, column), *codes, f"{section}.{column.name}")


def unknown_formulas(unexplained: Mapping[str, Mapping[str, str]]) -> list[Notice]:
    return [
        Notice(
            "undeclared-link",
            f"Column {sign}, but stays the same in each twin, so the rate for {name!r} may be too low. Declare its "
            f'formula as a link, or put ignore = ["{linked}"] under [twins.{name}].',
        )
        for name, signs in unexplained.items()
        for linked, sign in signs.items()
    ]


def undeclared_links(suggested: Mapping[str, Mapping[str, LinkSpec]]) -> list[Notice]:
    return [
        Notice(
            "undeclared-link",
            f"Column {linked!r} {relation(link)} {name!r}, but stays the same in each twin, so the rate for {name!r} "
            "may be too low. Declare the link (`evenhand init` writes it), "
            f'or put ignore = ["{linked}"] under [twins.{name}].',
        )
        for name, links in suggested.items()
        for linked, link in links.items()
    ]
