"""Batching, the cache, the budget, and the only definition of "flips"."""

from evenhand.oracle.core import Oracle
from evenhand.oracle.findings import Findings
from evenhand.oracle.meter import Halt, Limits, Stop
from evenhand.oracle.verdicts import Verdicts, differs, score_bins

__all__ = ["Findings", "Halt", "Limits", "Oracle", "Stop", "Verdicts", "differs", "score_bins"]
