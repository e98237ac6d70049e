"""The options of a run, from a config file, flags or keywords."""

from evenhand.config.reading import DEFAULT_FILE, FORMAT, settle
from evenhand.config.settings import ColumnSpec, ReadSpec, Settings, TwinSpec

__all__ = ["DEFAULT_FILE", "FORMAT", "ColumnSpec", "ReadSpec", "Settings", "TwinSpec", "settle"]
