"""All that a search method sees of the model: batching, the cache, the budget and the findings."""

from evenhand.oracle.core import Oracle
from evenhand.oracle.findings import Findings
from evenhand.oracle.meter import Limits, Stop

__all__ = ["Findings", "Limits", "Oracle", "Stop"]
