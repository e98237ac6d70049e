"""Groups of dummy columns that were made outside the model, such as job_clerk and job_nurse."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from evenhand.domain.column import Column
from evenhand.domain.schema import Schema
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.hashing import hash_rows

PREFIX_ENDINGS = "_=.:"  # what ends the shared part of the names in a group


@dataclass(frozen=True, eq=False)
class IndicatorGroup:
    """0/1 columns of which a row has at most one set.

    A row's level is the place of that column among them. The level after the last, `dropped`, is that of a row with
    none set.
    """

    name: str  # what the columns' names start with
    columns: Array  # their positions
    levels: list[str]  # the rest of each name
    has_dropped: bool  # whether a row may have none set

    @property
    def dropped(self) -> int:
        return len(self.columns)

    def levels_in(self, rows: Rows) -> Array:
        """Shape (rows,)."""
        is_set = rows[:, self.columns] == 1
        return np.where(is_set.any(axis=1), is_set.argmax(axis=1), self.dropped)

    def draw(self, rows: Rows, rng: np.random.Generator) -> None:
        """Gives each row a uniform level, in place."""
        levels = rng.integers(len(self.columns) + self.has_dropped, size=len(rows))
        rows[:, self.columns] = levels[:, None] == np.arange(len(self.columns))


def with_one_set(groups: tuple[IndicatorGroup, ...], rows: Rows) -> Rows:
    """The rows with one level in each group. Of several indicators that a move has left set, one stays; of none, any.

    The choice follows from the row's hash, so it favours no level and takes nothing from a method's random stream.
    """
    rows = rows.copy()
    hashes = hash_rows(rows, np.arange(rows.shape[1]))
    for number, group in enumerate(groups):
        is_set = rows[:, group.columns] == 1
        counts = is_set.sum(axis=1)
        broken = np.flatnonzero(counts > 1 if group.has_dropped else counts != 1)
        if not len(broken):
            continue
        candidates = is_set[broken] | (counts[broken, None] == 0)
        of_this_group = hashes[broken] * np.uint64(2 * number + 1) >> np.uint64(32)
        chosen = of_this_group.astype(np.int64) % candidates.sum(axis=1)
        rows[np.ix_(broken, group.columns)] = candidates & (candidates.cumsum(axis=1) == chosen[:, None] + 1)
    return rows


def is_indicator(column: Column) -> bool:
    """Whether the column's codes are its values, 0 and 1."""
    spans_0_and_1 = column.kind in ("integer", "category") and column.low == 0 and column.high == 1
    return spans_0_and_1 and (column.numeric or column.values == [0, 1])


def find_groups(schema: Schema, rows: Rows) -> tuple[IndicatorGroup, ...]:
    """The indicators that share the start of their names, and of which no real row has two set."""
    by_prefix = defaultdict(list)
    for position, column in enumerate(schema.columns):
        if is_indicator(column) and not column.missing:
            for end, letter in enumerate(column.name):
                if letter in PREFIX_ENDINGS and end:
                    by_prefix[column.name[: end + 1]].append(position)
    groups = []
    grouped: set[int] = set()
    for prefix in sorted(by_prefix, key=len):
        members = by_prefix[prefix]
        if len(members) < 2 or members[0] in grouped or not _exclude_each_other(rows, members):
            continue
        grouped.update(members)
        # For marital_status_single and marital_status_married, the name is more than "marital".
        names = [schema.names[member] for member in members]
        prefixes = (names[0][: end + 1] for end, letter in enumerate(names[0]) if letter in PREFIX_ENDINGS)
        longest = max((each for each in prefixes if by_prefix.get(each) == members), key=len)
        groups.append(group_of(schema, rows, longest[:-1], members))
    return tuple(groups)


def _exclude_each_other(rows: Rows, columns: list[int]) -> bool:
    is_taken = np.zeros(len(rows), dtype=bool)
    for column in columns:
        is_set = rows[:, column] == 1
        if (is_taken & is_set).any():
            return False
        is_taken |= is_set
    return True


def group_of(schema: Schema, rows: Rows | None, name: str, columns: list[int]) -> IndicatorGroup:
    levels = [schema.names[column][len(name) + 1 :] for column in columns]
    has_dropped = rows is None or not (rows[:, columns] == 1).any(axis=1).all()
    return IndicatorGroup(name, np.array(columns), levels, has_dropped)


def group_named(schema: Schema, rows: Rows | None, name: str) -> IndicatorGroup | None:
    """The group that stands for a column which the data no longer has. It may have a single indicator."""
    prefixes = tuple(name + ending for ending in PREFIX_ENDINGS)
    named = (position for position, other in enumerate(schema.names) if other.startswith(prefixes))
    members = [position for position in named if is_indicator(schema.columns[position])]
    if not members or (rows is not None and not _exclude_each_other(rows, members)):
        return None
    return group_of(schema, rows, name, members)
