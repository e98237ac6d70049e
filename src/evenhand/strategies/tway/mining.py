"""Association rules among the bins, as WEKA's Apriori finds them with its default settings.

A set of rows is held as the bits of an integer, because those intersect much faster than the library's sets.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evenhand.numerics.arrays import Array, Rows
from evenhand.strategies.tway.parameters import Parameter

RULES = 10
CONFIDENCE = 0.9
_SUPPORT_PERCENTS = range(95, 5, -5)  # tried in this order

# Many nearly constant columns make all their subsets frequent, so the growth of itemsets has limits.
_MAX_ITEMSETS = 5_000
_MAX_PAIRS = 20_000

Item = tuple[int, int]
"""A parameter's number, and one of its bins."""
Itemset = tuple[Item, ...]


class MinedRule(NamedTuple):
    """An implication that nearly all real rows meet."""

    text: str  # in the language of the constraints
    confidence: float  # of the real rows that meet the premise, the share that meet the conclusion
    support: float  # the share of real rows that meet both
    excluded: int  # the real rows that meet the premise and not the conclusion


def mine_rules(parameters: Sequence[Parameter], data: Rows) -> list[MinedRule]:
    """Lowers the support from 0.95 to 0.1 until ten rules are confident enough, and takes the most confident."""
    from efficient_apriori.rules import generate_rules_apriori

    rows_by_item = _rows_by_item(parameters, data)
    rules = []
    for percent in _SUPPORT_PERCENTS:
        least_rows = max(1, (percent * len(data) + 50) // 100)  # to the nearest row
        rules = list(generate_rules_apriori(_frequent_itemsets(rows_by_item, least_rows), CONFIDENCE, len(data)))
        if len(rules) >= RULES:
            break
    rules.sort(key=lambda rule: (-rule.confidence, -rule.count_full, rule.lhs, rule.rhs))
    return [
        MinedRule(
            text=f"{_text(rule.lhs, parameters)} => {_text(rule.rhs, parameters)}",
            confidence=rule.confidence,
            support=rule.support,
            excluded=rule.count_lhs - rule.count_full,
        )
        for rule in rules[:RULES]
    ]


def _text(itemset: Itemset, parameters: Sequence[Parameter]) -> str:
    return " and ".join(parameters[number].condition(bin_number) for number, bin_number in itemset)


def _rows_by_item(parameters: Sequence[Parameter], data: Rows) -> dict[Item, int]:
    """The rows in each bin that reaches the lowest support."""
    rows_by_item = {}
    for number, parameter in enumerate(parameters):
        bins = parameter.bins_of(data[:, parameter.position])
        counts = np.bincount(bins)
        is_common = 100 * counts >= min(_SUPPORT_PERCENTS) * len(data)
        is_universal = counts == len(data)  # such a bin would follow from any premise
        for bin_number in np.flatnonzero(is_common & ~is_universal).tolist():
            rows_by_item[number, bin_number] = _as_bits(bins == bin_number)
    return rows_by_item


def _frequent_itemsets(rows_by_item: dict[Item, int], least_rows: int) -> dict[int, dict[Itemset, int]]:
    """By length, the itemsets that at least `least_rows` rows hold, each with its count of rows."""
    frequent_items = {item: rows for item, rows in rows_by_item.items() if rows.bit_count() >= least_rows}
    counts_by_length: dict[int, dict[Itemset, int]] = {}
    level: dict[Itemset, int] = {(item,): rows for item, rows in frequent_items.items()}
    length = 1
    while level:
        counts_by_length[length] = {itemset: rows.bit_count() for itemset, rows in level.items()}
        if length == 1:
            # Without pairs there is no rule at all, so too many of them are cut short and kept.
            level = _extended(level, frequent_items, least_rows, _MAX_PAIRS)
        else:
            room = _MAX_ITEMSETS - sum(len(counts) for counts in counts_by_length.values())
            level = _extended(level, frequent_items, least_rows, room)
            if len(level) > room:
                break
        length += 1
    return counts_by_length


def _extended(level: dict[Itemset, int], items: dict[Item, int], least_rows: int, room: int) -> dict[Itemset, int]:
    """The frequent itemsets that are one item longer, with their rows. It stops once they are more than `room`."""
    longer: dict[Itemset, int] = {}
    for itemset, rows in level.items():
        last_parameter, _ = itemset[-1]
        for item, item_rows in items.items():
            parameter, _ = item
            if parameter <= last_parameter:
                continue
            shared_rows = rows & item_rows
            if shared_rows.bit_count() >= least_rows:
                longer[*itemset, item] = shared_rows
        if len(longer) > room:
            break
    return longer


def _as_bits(marks: Array) -> int:
    return int.from_bytes(np.packbits(marks).tobytes(), "little")
