"""Twins: a row with other values in the protected columns and their links, all else identical."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.domain.attribute import NO_TWIN, Attribute, Variants
from evenhand.domain.links import ValueMap
from evenhand.domain.row_links.base import Codes, RowLink, in_order
from evenhand.errors import ConfigError
from evenhand.numerics.arrays import Array, Rows, differ, distinct_rows
from evenhand.summary.provenance import Definition

MAX_TWINS = 10_000

_SMALL_TABLE = 256  # entries; a table this short costs less to keep whole than to trim
_ABSENT_OFFSET = -(2**56)  # so far below zero that any sum of table offsets that includes it is negative


@dataclass(frozen=True)
class Grid:
    """Rows and their twins, stored without copying each row for each twin.

    Each row has the same number of slots. The twin in slot j of row i is that row with `table[index[i, j]]` put into
    `columns`. Slot 0 is the row itself, unless `part` has left that slot out.
    """

    rows: Rows
    columns: Array  # (varied,): the positions of the protected and the linked columns
    table: Array  # (entries, varied): what those columns hold in the rows and in their twins
    index: Array  # (rows, slots): an entry of the table, or -1 where the row has no twin in that slot

    def pick(self, at: Array, slots: Array) -> Rows:
        """Twins as whole rows: one for each row number in `at`, from the matching entry of `slots`."""
        picked = self.rows[at]
        picked[:, self.columns] = self.table[self.index[at, slots]]
        return picked

    def random_twin_slots(self, rng: np.random.Generator) -> Array:
        """For each row, the slot of one of its twins, or 0 if it has none. Shape (rows,)."""
        priority = (self.index >= 0) * (1 + rng.random(self.index.shape, dtype=np.float32))
        priority[:, 0] = 0.5
        slots: Array = priority.argmax(axis=1)
        return slots

    def slots_like(self, others: Rows, positions: Array) -> Array:
        """For each row, the slot that equals its row of `others` in the given columns, or else 0. Shape (rows,)."""
        varied = list(self.columns)
        matches = self.index >= 0
        for position in positions:
            held = self.table[:, varied.index(position)].take(self.index)
            matches &= held == others[:, position, None]
        slots: Array = matches.argmax(axis=1)
        return slots

    def part(self, at: Array | slice, slots: Array | slice = slice(None)) -> Grid:
        """Some of the rows, with some of their slots."""
        return Grid(self.rows[at], self.columns, self.table, self.index[at][:, slots])


class Twins:
    """The protected attributes of a test. A row's twins are all combinations of their compared values.

    `protected` holds the positions of the protected columns, and `columns` those of the linked ones too. `sources`
    are the further columns that a link reads. `size` is the number of combinations.
    """

    def __init__(self, attributes: Sequence[Attribute]) -> None:
        self.attributes = tuple(attributes)
        self.names = [attribute.name for attribute in attributes]
        self.protected = np.array([attribute.position for attribute in attributes])
        self.row_links = in_order(link for attribute in attributes for link in attribute.row_links)
        self._own_columns = [position for attribute in attributes for position in attribute.positions]
        varied = [*self._own_columns, *(column for link in self.row_links for column in link.columns)]
        self.columns = np.array(varied)
        self.sources = sorted({source for link in self.row_links for source in link.sources}.difference(varied))
        self.size = math.prod(len(attribute.values) for attribute in attributes)
        if len(set(self.columns)) < len(self.columns):
            raise ConfigError(
                "A linked column is also protected, or linked twice. Let each column follow one attribute."
            )
        if self.size > MAX_TWINS:
            sizes = " x ".join(f"{len(attribute.values)} ({attribute.name})" for attribute in attributes)
            raise ConfigError(
                f"Each row would have {self.size:,} twins: {sizes}. The limit is {MAX_TWINS:,}. Test fewer attributes "
                "together, or narrow one under [twins.NAME] with values = [...] or within = N."
            )

    def definition(self) -> dict[str, Definition]:
        """What each attribute is compared across, as a result records it."""
        return {attribute.name: attribute.definition for attribute in self.attributes}

    def with_followers(self, positions: Iterable[int]) -> list[int]:
        """These columns, and after them each one that a link computes from them, directly or through another link."""
        reached = list(positions)
        for link in self.row_links:
            if not set(reached).isdisjoint(link.sources):
                reached += link.columns
        return list(dict.fromkeys(reached))

    def grid(self, rows: Rows) -> tuple[Grid, Array]:
        """All twins of the rows, and a mask of the attributes that each slot changes, shape (slots, attributes)."""
        if not self.row_links:
            table, index, changes = self._without_row_links(rows)
            return Grid(rows, self.columns, table, index), changes
        # Rows that agree in all that the links read share their entries. At worst, each twin has its own.
        involved = [*self.columns.tolist(), *self.sources]
        patterns, pattern = distinct_rows(rows[:, involved])
        table, index, changes = self._without_row_links(patterns, {at: place for place, at in enumerate(involved)})
        owners, slots = np.nonzero(index >= 0)
        row = {position: patterns[:, place].take(owners) for place, position in enumerate(involved)}
        twin = row | dict(zip(self._own_columns, table.T.take(index[owners, slots], axis=1), strict=True))
        for link in self.row_links:
            twin |= link.follow(row, twin)
        index[owners, slots] = np.arange(len(owners))
        table = np.column_stack([twin[position] for position in self.columns])
        return Grid(rows, self.columns, table, index.take(pattern, axis=0)), changes

    def _without_row_links(self, rows: Array, places: Mapping[int, int] | None = None) -> tuple[Array, Array, Array]:
        """A grid's table and index, and its mask. `places` locates each column, if `rows` has only some of them."""
        variants = []
        for attribute in self.attributes:
            held = attribute.positions if places is None else [places[position] for position in attribute.positions]
            variants.append(attribute.variants(rows[:, held]))
        strides = _strides(variants)
        entries, index = _index_twins(variants, strides, len(rows))
        table = _combined_table(variants, strides, entries)
        slot_counts = [each.slots.shape[1] for each in variants]
        # An attribute's slot 0 is the row's own value, so any other slot is a change.
        changes = _all_combinations(slot_counts).T > 0
        return table, index, changes

    def assign(self, rows: Rows, values: Array) -> Rows:
        """The twins of the rows that hold the given protected values, shape (rows, attributes)."""
        twins = rows.copy()
        for number, attribute in enumerate(self.attributes):
            if attribute.links or attribute.column.dates:
                twins[:, attribute.positions] = attribute.assign(rows[:, attribute.positions], values[:, number])
            else:
                twins[:, attribute.position] = values[:, number]
        for link in self.row_links:
            _put(twins, link.follow(link.codes_in(rows), link.codes_in(twins)))
        return twins

    def conform(self, rows: Rows) -> Rows:
        """Generated rows made consistent: each holds the nearest compared value, and its links agree with it."""
        rows = rows.copy()
        for attribute in self.attributes:
            own = rows[:, attribute.position]  # a view, so writing to it changes the rows
            if attribute.window:
                own[np.isnan(own)] = attribute.column.low
            else:
                midpoints = (attribute.values[1:] + attribute.values[:-1]) / 2
                compared = np.floor(own) if attribute.column.dates else own
                own[:] = attribute.with_own_day(attribute.values[np.searchsorted(midpoints, compared)], own)
            _update_links(rows, attribute)
        return _fitted_to(self.row_links, rows)

    def randomised(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """Uniform rows, changed in place so that each compared protected value is equally likely."""
        for attribute in self.attributes:
            if not attribute.window:
                picks = rng.integers(len(attribute.values), size=len(rows))
                own = rows[:, attribute.position]
                own[:] = attribute.with_own_day(attribute.values.take(picks), own)
            _update_links(rows, attribute)
        return _fitted_to(self.row_links, rows)

    def canonical(self, rows: Rows, *, keep_windows: bool = False) -> Rows:
        """The rows with their attributes set to fixed values, so that rows that are twins become equal.

        With `keep_windows`, an attribute that is compared within a window keeps its values.
        """
        given = rows
        rows = rows.copy()
        for row_link in self.row_links:
            _put(rows, row_link.canonical(row_link.codes_in(given)))
        for attribute in self.attributes:
            if attribute.window and keep_windows:
                continue
            rows[:, attribute.position] = 0
            for link in attribute.links:
                # A map moves the linked value only for a protected value that it names.
                anchor = link.keys[0] if isinstance(link, ValueMap) else attribute.values[0]
                rows[:, link.column] = link.follow(np.full(len(rows), anchor), rows[:, link.column])
        return rows

    def extremes(self) -> tuple[Array, Array]:
        """The lowest and the highest value of each attribute, each of shape (attributes,)."""
        lowest = []
        highest = []
        for attribute in self.attributes:
            lowest.append(attribute.column.low if attribute.window else attribute.values[0])
            highest.append(attribute.column.high if attribute.window else attribute.values[-1])
        return np.array(lowest), np.array(highest)

    def changed(self, rows: Rows, twins: Rows) -> Array:
        """Which attributes differ between each row and its twin, shape (rows, attributes)."""
        return differ(rows[:, self.protected], twins[:, self.protected])


def _put(rows: Rows, codes: Codes) -> None:
    for position, values in codes.items():
        rows[:, position] = values


def _fitted_to(links: tuple[RowLink, ...], rows: Rows) -> Rows:
    """Changes the rows in place."""
    for link in links:
        _put(rows, link.fitted(link.codes_in(rows)))
    return rows


def _update_links(rows: Rows, attribute: Attribute) -> None:
    """Sets the attribute's linked columns, in place, to agree with its protected one."""
    for link in attribute.links:
        rows[:, link.column] = link.follow(rows[:, attribute.position], rows[:, link.column])


# A grid's table combines one entry from each attribute's own table. The combinations are numbered like the cells of
# a multi-dimensional array: the number is the sum, over the attributes, of the entry times the attribute's stride.


def _strides(variants: list[Variants]) -> list[int]:
    """Each attribute's stride. The longest table varies fastest."""
    shortest_first = sorted(range(len(variants)), key=lambda number: len(variants[number].table))
    strides = [0] * len(variants)
    stride = 1
    for number in reversed(shortest_first):
        strides[number] = stride
        stride *= len(variants[number].table)
    return strides


def _index_twins(variants: list[Variants], strides: list[int], row_count: int) -> tuple[Array, Array]:
    """The numbers of the combinations that make up the table, shape (entries,), and the grid's index into them."""
    offsets = [
        np.where(each.slots == NO_TWIN, _ABSENT_OFFSET, each.slots * stride)
        for each, stride in zip(variants, strides, strict=True)
    ]
    combinations = math.prod(len(each.table) for each in variants)
    patterns = [each.pattern for each in variants]
    pattern_counts = [len(each.slots) for each in variants]
    if math.prod(pattern_counts) >= row_count:
        return _trim(_combination_numbers(offsets, patterns), combinations)
    # With fewer mixes of patterns than rows, it is faster to index each mix once and copy that to its rows.
    every_mix = list(_all_combinations(pattern_counts))
    entries, index_by_mix = _trim(_combination_numbers(offsets, every_mix), combinations)
    mix_of_row = np.ravel_multi_index(patterns, pattern_counts)
    return entries, index_by_mix.take(mix_of_row, axis=0)


def _combination_numbers(offsets: list[Array], patterns: list[Array]) -> Array:
    """The number of each twin's combination, shape (rows, slots). It is negative where there is no twin."""
    numbers: Array = offsets[0][patterns[0]]
    for by_pattern, pattern in zip(offsets[1:], patterns[1:], strict=True):
        every_pair = numbers[:, :, None] + by_pattern[pattern][:, None, :]
        numbers = every_pair.reshape(len(numbers), -1)
    return numbers


def _trim(numbers: Array, combinations: int) -> tuple[Array, Array]:
    """The combinations to keep, and `numbers` as positions among them.

    Rows whose own values are not among the compared ones each add entries, and most combinations of those are
    never used. So a table that would be longer than its index keeps only the combinations that occur.
    """
    if combinations <= max(numbers.size, _SMALL_TABLE):
        return np.arange(combinations), np.maximum(numbers, NO_TWIN).astype(np.int32)
    used = np.unique(numbers[numbers >= 0])
    index = np.where(numbers < 0, NO_TWIN, np.searchsorted(used, numbers))
    return used, index.astype(np.int32)


def _combined_table(variants: list[Variants], strides: list[int], entries: Array) -> Array:
    """The values that the numbered combinations stand for, shape (entries, varied columns)."""
    blocks = []
    for each, stride in zip(variants, strides, strict=True):
        own_entries = (entries // stride) % len(each.table)
        blocks.append(each.table[own_entries])
    return np.hstack(blocks)


def _all_combinations(counts: list[int]) -> Array:
    """Every way to pick one number below each count, shape (counts, ways). The last number varies fastest."""
    return np.indices(counts).reshape(len(counts), -1)
