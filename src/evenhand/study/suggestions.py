"""The links that the data shows and the options lack."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evenhand.config import TwinSpec
from evenhand.domain.attribute import Attribute
from evenhand.domain.dates import may_be_dates
from evenhand.domain.discovery.formulas import discover_formulas
from evenhand.domain.discovery.maps import MapFinder
from evenhand.domain.discovery.names import is_named_as_derived
from evenhand.domain.discovery.surfaces import discover_surfaces
from evenhand.domain.discovery.texts import discover_birth_date, discover_words
from evenhand.domain.indicators import IndicatorGroup
from evenhand.domain.links import LinkSpec, link_values
from evenhand.domain.one_hot import DROPPED_LEVEL
from evenhand.domain.row_links.group import as_category
from evenhand.domain.schema import Schema
from evenhand.domain.twins import Twins
from evenhand.numerics.arrays import Rows

Links = dict[str, LinkSpec]
"""One attribute's links, by linked column, in the config's form."""

_TEXT_ROWS = 1000


class Suggestions(NamedTuple):
    """Each is by attribute."""

    links: dict[str, Links]
    retyping: dict[str, Links]  # these would make a date or a text another kind of column than it now is
    unexplained: dict[str, dict[str, str]]  # derived columns for which no link was found, each with what shows that


@dataclass(frozen=True)
class Suggester:
    schema: Schema
    rows: Rows
    groups: tuple[IndicatorGroup, ...]
    encoded: set[str]  # the columns whose values the model knows one by one
    is_recomputed: Callable[[str], bool]  # whether `prepare` writes over a column
    left_out: list[int]  # columns that only describe a row to the test, such as its weight

    def suggest(self, twins: Twins, specs: dict[str, TwinSpec]) -> Suggestions:
        taken = set(twins.columns.tolist())  # a column can follow only one attribute
        sources = set(twins.sources)
        found = Suggestions({}, {}, {})
        for attribute in twins.attributes:
            ignore = set(specs[attribute.name].ignore)
            named = self.schema.positions.items()
            is_read = self.schema.is_read
            open_columns = {at for name, at in named if is_read[at] and at not in taken and name not in ignore}
            retyping = self._retyping(attribute, open_columns)
            open_columns -= {self.schema.positions[name] for name in retyping}
            links = self._of_single_columns(attribute, open_columns, sources)
            for group in self.groups:
                members = set(group.columns.tolist())
                if group.name not in ignore and group.name not in self.schema.positions and members <= open_columns:
                    taken |= self._add_group(attribute, group, links)
            taken |= {self.schema.positions[name] for name in (*links, *retyping) if name in self.schema.positions}
            for kept, suggested in ((found.links, links), (found.retyping, retyping)):
                if needed := {name: link for name, link in suggested.items() if not self.is_recomputed(name)}:
                    kept[attribute.name] = needed
        for attribute in twins.attributes:
            if unexplained := self._unexplained(attribute, taken, specs[attribute.name].ignore):
                found.unexplained[attribute.name] = unexplained
        return found

    def _unexplained(self, attribute: Attribute, taken: set[int], ignore: Sequence[str]) -> dict[str, str]:
        names = self.schema.names
        settled = taken.union(self.left_out, *(group.columns.tolist() for group in self.groups))
        is_open = [column.numeric and column.name not in ignore for column in self.schema.columns]
        fixed = [position for position in range(len(names)) if is_open[position] and position not in settled]
        surfaces = discover_surfaces(self.schema, self.rows, attribute.position, fixed)
        signs = {}
        for position in fixed:
            name = names[position]
            if not self.schema.is_read[position]:
                continue
            if position in surfaces:
                signs[name] = f"{name!r} seems to be computed from {attribute.name!r} and {names[surfaces[position]]!r}"
            elif is_named_as_derived(name, attribute.name, names):
                signs[name] = f"{name!r} is named as if it were computed from {attribute.name!r}"
        return {name: sign for name, sign in signs.items() if not self.is_recomputed(name)}

    def _of_single_columns(self, attribute: Attribute, open_columns: set[int], sources: set[int]) -> Links:
        """Adds to `sources`, the columns that some formula reads and that no other formula may therefore set."""
        finder = MapFinder(attribute.column, self.rows[:, attribute.position])
        discovered = discover_formulas(self.schema, self.rows, attribute.position, self.left_out)
        formulas = {found.column: found for found in discovered}
        links: Links = {}
        for position in sorted(open_columns):
            column = self.schema.columns[position]
            formula = None if position in sources else formulas.get(position)
            is_exact = formula is not None and formula.is_close
            if not is_exact and (link := finder.link_to(column, self.rows[:, position])):
                links[column.name] = link
            elif formula is not None:
                links[column.name] = formula.formula
                sources.update([] if formula.source is None else [formula.source])
        return links

    def _add_group(self, attribute: Attribute, group: IndicatorGroup, links: Links) -> set[int]:
        """Links the group as a whole, unless its indicators' own links say as much. Returns the columns so taken."""
        finder = MapFinder(attribute.column, self.rows[:, attribute.position])
        link = finder.link_to(as_category(group), group.levels_in(self.rows).astype(float))
        names = dict(zip(group.levels, (self.schema.names[column] for column in group.columns), strict=True))
        if link is None or all(names[level] in links for level in link_values(link) if level != DROPPED_LEVEL):
            return set()
        for name in names.values():
            links.pop(name, None)
        links[group.name] = link
        return set(group.columns.tolist())

    def _retyping(self, attribute: Attribute, open_columns: set[int]) -> Links:
        sample = self.rows[:: 1 + len(self.rows) // _TEXT_ROWS]
        links = {}
        for position in sorted(open_columns):
            column = self.schema.columns[position]
            is_number = column.numeric or column.dtype.kind in "biuf"
            if column.name in self.encoded or (is_number and not may_be_dates(column.low, column.high)):
                continue
            cells = (attribute.column, sample[:, attribute.position], column, sample[:, position])
            if link := discover_words(*cells) or discover_birth_date(*cells):
                links[column.name] = link
        return links
