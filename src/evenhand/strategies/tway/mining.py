"""Association rules among the bins, as WEKA's Apriori finds them with its default settings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evenhand.numerics.arrays import Array, Rows
from evenhand.strategies.tway.parameters import Parameter

RULES = 10
CONFIDENCE = 0.9
# Many nearly constant columns make all their subsets frequent, so itemsets stop growing at this many.
_MAX_ITEMSETS = 5_000

Item = tuple[int, int]  # a parameter and one of its bins


class Mined(NamedTuple):
    text: str
    confidence: float
    support: float
    excluded: int  # real rows that meet the premise and not the conclusion


def mine_rules(parameters: Sequence[Parameter], data: Rows) -> list[Mined]:
    """Lowers the support from 0.95 to 0.1 until ten rules are confident enough, and takes the most confident."""
    from efficient_apriori.rules import generate_rules_apriori

    items: dict[Item, int] = {}
    for at, parameter in enumerate(parameters):
        bins = parameter.of(data[:, parameter.position])
        counts = np.bincount(bins)
        # A bin that every row is in would follow from anything.
        for number in np.flatnonzero((10 * counts >= len(data)) & (counts < len(data))).tolist():
            items[at, number] = _bits(bins == number)
    rules = []
    for twentieths in range(19, 1, -1):
        itemsets = _frequent(items, max(1, (twentieths * len(data) + 10) // 20))
        rules = list(generate_rules_apriori(itemsets, CONFIDENCE, len(data)))
        if len(rules) >= RULES:
            break
    rules.sort(key=lambda rule: (-rule.confidence, -rule.count_full, rule.lhs, rule.rhs))

    def text(side: tuple[Item, ...]) -> str:
        return " and ".join(parameters[at].condition(number) for at, number in side)

    return [
        Mined(f"{text(rule.lhs)} => {text(rule.rhs)}", rule.confidence, rule.support, rule.count_lhs - rule.count_full)
        for rule in rules[:RULES]
    ]


def _frequent(items: dict[Item, int], least: int) -> dict[int, dict[tuple[Item, ...], int]]:
    """Frequent itemsets by length. Rows are the bits of an integer, which is much faster than the library's sets."""
    common = {item: rows for item, rows in items.items() if rows.bit_count() >= least}
    level: dict[tuple[Item, ...], int] = {(item,): rows for item, rows in common.items()}
    itemsets: dict[int, dict[tuple[Item, ...], int]] = {}
    while level:
        itemsets[len(itemsets) + 1] = {itemset: rows.bit_count() for itemset, rows in level.items()}
        room = _MAX_ITEMSETS - sum(map(len, itemsets.values())) if len(itemsets) > 1 else 4 * _MAX_ITEMSETS
        longer = {}
        for itemset, rows in level.items():
            for item, others in common.items():
                if item[0] > itemset[-1][0] and (both := rows & others).bit_count() >= least:
                    longer[*itemset, item] = both
            if len(longer) > room:
                if len(itemsets) > 1:
                    return itemsets
                break
        level = longer
    return itemsets


def _bits(marks: Array) -> int:
    return int.from_bytes(np.packbits(marks).tobytes(), "little")
