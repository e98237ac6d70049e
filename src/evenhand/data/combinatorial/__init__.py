"""Combinatorial test sets: a parameter model, mined rules, covering arrays and their checker."""

from evenhand.data.combinatorial.suite import Suite, build_suite, tway_rows

__all__ = ["Suite", "build_suite", "tway_rows"]
