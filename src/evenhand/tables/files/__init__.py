"""Reading users' table files: CSV and its relatives, Parquet, Excel and JSON Lines."""

from evenhand.tables.files.options import ReadOptions
from evenhand.tables.files.table import TableFile, read_table

__all__ = ["ReadOptions", "TableFile", "read_table"]
