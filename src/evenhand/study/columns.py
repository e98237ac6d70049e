"""Each column's type and domain, given its part in the test and what the model knows of it."""

from __future__ import annotations

import difflib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd

from evenhand.config import ColumnSpec, TwinSpec
from evenhand.domain.attribute import BLANK
from evenhand.domain.column import Column
from evenhand.domain.dates import LAST_YEAR
from evenhand.domain.formulas import parse_formula
from evenhand.domain.inference import Role, infer_column
from evenhand.domain.links import has_edges, has_words, link_values
from evenhand.domain.row_links.text import words_of
from evenhand.domain.words import Words
from evenhand.numerics.arrays import Array
from evenhand.summary.basics import Value
from evenhand.tables.frames import MAX_LEVELS, Distinct
from evenhand.values import locate


def formula_sources(specs: dict[str, TwinSpec]) -> dict[str, list[str]]:
    """For each column that a formula sets, the columns that it reads."""
    return {
        name: parse_formula(link, f"twins.{attribute}.links.{name}").columns
        for attribute, spec in specs.items()
        for name, link in spec.links.items()
        if isinstance(link, str)
    }


def column_and_codes(
    cells: pd.Series[Any], distinct: Distinct | None, build: Callable[[pd.Series[Any]], Column]
) -> tuple[Column, Array]:
    """The column that `build` makes of the cells, and each cell's code.

    `distinct` is given for a column of texts. If that is a category, one cell of each value says all about it.
    """
    if distinct is not None:
        few_cells = cells.take(distinct.first_rows)
        if len(few_cells) <= MAX_LEVELS and (column := build(few_cells)).kind == "category":
            return column, column.encode(few_cells)[distinct.of_row]
    column = build(cells)
    return column, column.encode(cells)


def build_column(
    cells: pd.Series[Any],
    declared: ColumnSpec | None,
    specs: dict[str, TwinSpec],
    *,
    read: bool,
    known: list[Value] | None,
    in_formula: bool = False,
    is_estimated: bool = False,
) -> Column:
    """`read` says whether the model reads the column, and `known` lists the values that its encoder saw, if any.

    `in_formula` says whether a formula reads it, and `is_estimated` whether it holds each row's likeliest group.
    """
    name = str(cells.name)
    own_spec = specs.get(name)
    links_to_it = [spec.links[name] for spec in specs.values() if name in spec.links]
    must_be_number = own_spec is not None and _treats_as_number(own_spec)
    compares_a_blank = own_spec is not None and BLANK in (own_spec.values or [])
    computed = any(isinstance(link, str) for link in links_to_it)
    role = Role(
        read=read,
        protected=own_spec is not None,
        linked=bool(links_to_it),
        encoded=(known is not None or compares_a_blank) and not must_be_number and not computed,
        measured=must_be_number or (own_spec is not None and own_spec.values is not None),
        computed=computed,
        in_years=computed or in_formula if own_spec is None else _may_compare_years(own_spec),
        words=_words_in(name, specs),
    )
    column = infer_column(cells, declared, role)
    if column.kind != "category":
        return column

    # A twin may hold a value that these rows happen to lack, where the model or the user vouches for it.
    trained = [value for value in known or [] if not pd.isna(value)]
    linked_values = [value for link in links_to_it for value in link_values(link)]
    vouched = [value for value in [*trained, *_values_of_dtype(cells)] if locate(value, linked_values) is not None]
    if own_spec is not None:
        vouched += _compared_values(own_spec, column, trained)
    if is_estimated:  # a small group may be nobody's likeliest
        vouched += _values_of_dtype(cells)
    absent = [value for value in dict.fromkeys(vouched) if locate(value, column.values) is None]
    if not absent:
        return column
    column = column.with_levels(absent)
    # A declared domain stays as it is. An inferred one grows to hold the new values.
    return column if declared is not None else replace(column, high=len(column.values) - 1)


def _treats_as_number(spec: TwinSpec) -> bool:
    return spec.within is not None or any(map(has_edges, spec.links.values()))


def _may_compare_years(spec: TwinSpec) -> bool:
    """Where `values` lists whole dates, twins hold exactly those."""
    are_years = all(isinstance(value, int) and value <= LAST_YEAR for value in spec.values or [])
    return are_years and (spec.within or 0) <= LAST_YEAR


def _words_in(name: str, specs: dict[str, TwinSpec]) -> Words | None:
    for attribute, spec in specs.items():
        if name in spec.links and has_words(spec.links[name]):
            return words_of(spec.links[name], f"twins.{attribute}.links.{name}")
    return None


def _values_of_dtype(cells: pd.Series[Any]) -> list[Value]:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return list(cells.dtype.categories)
    return [False, True] if pd.api.types.is_bool_dtype(cells.dtype) else []


def _compared_values(spec: TwinSpec, column: Column, trained: list[Value]) -> list[Value]:
    """The values of a protected column that the user asks to compare, as far as they can be believed."""
    values = []
    if spec.values is not None:
        values = [value for value in trained if locate(value, spec.values) is not None]
        # If no listed value is in the data either, the list is in other codes, and the user gets an error later.
        if not values and any(locate(value, column.values) is not None for value in spec.values):
            values = [value for value in spec.values if value != BLANK and not _looks_misspelt(value, column.values)]
    if spec.one_hot is not None:
        link_to_first_indicator = next(iter(spec.links.values()))
        values += list(link_to_first_indicator)  # its keys are all of the group's levels
    return values


def _looks_misspelt(value: Value, in_data: list[Value]) -> bool:
    """A typo such as "Femal" is nearer to "Female" than any real value is. "Group C" beside A and B is not."""
    texts = [str(each).strip().lower() for each in in_data]
    typed = str(value).strip().lower()
    nearest = difflib.get_close_matches(typed, texts, n=1)
    if len(texts) < 2 or not nearest:
        return False
    others = [text for text in texts if text != nearest[0]]
    return _likeness(typed, nearest[0]) > max((_likeness(other, nearest[0]) for other in others), default=0)


def _likeness(first: str, second: str) -> float:
    return difflib.SequenceMatcher(None, first, second).ratio()
