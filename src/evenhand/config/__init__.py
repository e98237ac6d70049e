"""The options of a run, from a config file, flags or keywords."""

from evenhand.config.keys import FORMAT, Config, GateSpec, RepairSpec, RunSpec, SearchLimits, SearchSpec, Setup
from evenhand.config.reading import DEFAULT_FILE, load_config
from evenhand.config.sections import ColumnSpec, ReadSpec, TwinSpec

__all__ = [
    "DEFAULT_FILE",
    "FORMAT",
    "ColumnSpec",
    "Config",
    "GateSpec",
    "ReadSpec",
    "RepairSpec",
    "RunSpec",
    "SearchLimits",
    "SearchSpec",
    "Setup",
    "TwinSpec",
    "load_config",
]
