"""How much frontier does at once. Small rounds learn sooner, and large ones take less time and fewer calls."""

from __future__ import annotations

from evenhand.domain.space import Space

# The size of a round, in queries.
SMALLEST_ROUND = 48
_LARGEST_ROUND = 40_000  # its children fill one call of the model
_LINEAR_GROWTH_DIVISOR = 16
_QUADRATIC_GROWTH_DIVISOR = 2_000_000

# The size of one array of rows. A round holds a few of them.
_MOST_VALUES = 4_000_000
_FEWEST_ROWS = 512
_MOST_ROWS = 100_000


def round_size(spent: int, budget: int) -> int:
    """Rounds grow with the queries spent: small while there is most to learn, and large once speed matters.

    Under a large budget they grow sooner, because the early rounds make few of its findings.
    """
    usual = spent // _LINEAR_GROWTH_DIVISOR + spent**2 // _QUADRATIC_GROWTH_DIVISOR
    hurried = spent * budget // _QUADRATIC_GROWTH_DIVISOR
    return min(max(SMALLEST_ROUND, usual, hurried), _LARGEST_ROUND)


def most_rows(space: Space) -> int:
    """The most rows to make at once, so that the memory of a round does not grow with the table's width."""
    return min(max(_FEWEST_ROWS, _MOST_VALUES // len(space.schema)), _MOST_ROWS)
