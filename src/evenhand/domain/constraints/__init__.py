"""Rules that say which rows can exist: a small language, and a solver that is exact over the domain."""

from evenhand.domain.constraints.rules import Constraints, parse_constraints, twin_warning

__all__ = ["Constraints", "parse_constraints", "twin_warning"]
