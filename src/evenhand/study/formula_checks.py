"""Refuses a formula that has no value for a real row or for one of its twins."""

from __future__ import annotations

import numpy as np

from evenhand.domain.attribute import Attribute
from evenhand.domain.row_links.base import Codes
from evenhand.domain.row_links.formula import FormulaLink
from evenhand.domain.schema import Schema
from evenhand.domain.twins import Twins
from evenhand.errors import ConfigError
from evenhand.numerics.arrays import Array, Rows, distinct_rows

_TWINS_PER_BLOCK = 500_000


def require_defined(schema: Schema, twins: Twins, rows: Rows, *, are_real: bool) -> None:
    """Without real rows, `rows` hold the declared values and bounds."""
    for attribute in twins.attributes:
        links = [link for link in attribute.row_links if isinstance(link, FormulaLink)]
        if not links:
            continue
        alone = Twins([attribute])
        involved = [*alone.columns.tolist(), *alone.sources]
        _, pattern = distinct_rows(rows[:, involved])
        _, first_rows = np.unique(pattern, return_index=True)
        for block in np.array_split(np.sort(first_rows), 1 + len(first_rows) * alone.size // _TWINS_PER_BLOCK):
            grid, _ = alone.grid(rows[block])
            codes = {position: grid.rows[:, position, None] for position in alone.sources}
            codes |= {position: grid.table[:, place][grid.index] for place, position in enumerate(grid.columns)}
            for link in links:
                if len(failures := _failures(link, codes, grid.index >= 0)):
                    row, slot = failures[0]
                    at_fault = {at: np.broadcast_to(codes[at], grid.index.shape)[row, slot] for at in link.sources}
                    whose = f"{'a twin of ' * bool(slot)}row {block[row] + 1:,}" if are_real else "a declared row"
                    raise _error(schema, attribute, link, at_fault, whose)


def _failures(link: FormulaLink, codes: Codes, exists: Array) -> Array:
    """The rows and slots where the formula fails, shape (failures, 2). A missing value in its terms is no failure."""
    fails = exists & np.isnan(link.value(codes))
    for values in link.terms(codes).values():
        fails &= ~np.isnan(values)
    # Where the data has no value for a row either, as with a ratio to no children, the formula is true to the data.
    agrees_with_data = fails[:, :1] & ~np.isfinite(codes[link.position][:, :1])
    return np.argwhere(fails & ~agrees_with_data)


def _error(schema: Schema, attribute: Attribute, link: FormulaLink, codes: Codes, whose: str) -> ConfigError:
    cause = link.formula.why_undefined(link.terms(codes))
    held = " and ".join(f"{schema.names[at]} is {schema.columns[at].value_of(float(codes[at]))!r}" for at in codes)
    return ConfigError(
        f"twins.{attribute.name}.links.{link.name}: the formula {link.formula.text!r} {cause} for {whose}, where "
        f"{held}. Guard it as your own code does, as in x / max(y, 1) or fill(x / y, 0), or compare other values of "
        f"{attribute.name!r}."
    )
