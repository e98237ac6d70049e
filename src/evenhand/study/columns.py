"""Each column's type and domain, given its part in the test and what the model knows of it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import pandas as pd

from evenhand.config import Settings, TwinSpec
from evenhand.domain.column import Column
from evenhand.domain.inference import Role, infer_column
from evenhand.domain.links import link_values
from evenhand.errors import suggestion
from evenhand.values import locate


def _column(
    cells: pd.Series[Any], settings: Settings, specs: dict[str, TwinSpec], read: set[str], known: dict[str, list[Any]]
) -> Column:
    name = str(cells.name)
    links = [spec.links[name] for spec in specs.values() if name in spec.links]
    own = specs.get(name)
    as_number = own is not None and (own.within is not None or any("edges" in link for link in own.links.values()))
    role = Role(
        read=name in read,
        protected=own is not None,
        linked=bool(links),
        encoded=name in known and not as_number,
        measured=as_number or (own is not None and own.values is not None),
    )
    column = infer_column(cells, settings.columns.get(name), role)
    if column.kind != "category":
        return column
    # A twin may hold a value that these rows happen to lack, where the model or the user vouches for it.
    wanted = [value for link in links for value in link_values(link)]
    trained = [value for value in known.get(name, []) if not pd.isna(value)]
    extra = [value for value in [*trained, *_dtype_values(cells)] if locate(value, wanted) is not None]
    if own is not None and own.values is not None:
        overlaps = any(locate(value, column.values) is not None for value in own.values)
        listed = [value for value in own.values if overlaps and not _misspelt(value, column)]
        extra += [value for value in trained if locate(value, own.values) is not None] or listed
    if own is not None and own.one_hot is not None:
        extra += list(next(iter(own.links.values())))
    extra = [value for value in dict.fromkeys(extra) if locate(value, column.values) is None]
    column = column.with_levels(extra) if extra else column
    return replace(column, high=len(column.values) - 1) if extra and name not in settings.columns else column


def _dtype_values(cells: pd.Series[Any]) -> list[Any]:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return list(cells.dtype.categories)
    return [False, True] if pd.api.types.is_bool_dtype(cells.dtype) else []


def _misspelt(value: Any, column: Column) -> bool:
    return column.high > 0 and suggestion(value, column.values) is not None
