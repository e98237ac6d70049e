"""Constraints say which rows can exist: a small language, and a solver that is exact over the domain.

Text becomes a formula through `tokens`, `parser` and `terms`. To solve formulas, `pieces` cuts each column into a few
ranges, and `diagram` lists the valid combinations of ranges, with the help of `residue`.
"""

from evenhand.domain.constraints.lost_twins import twin_warning
from evenhand.domain.constraints.rules import Constraints, parse_constraints

__all__ = ["Constraints", "parse_constraints", "twin_warning"]
