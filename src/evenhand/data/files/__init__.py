"""Reading users' table files: CSV and its relatives, Parquet, Excel and JSON Lines."""

from evenhand.data.files.options import ReadOptions
from evenhand.data.files.table import TableFile, read_table

__all__ = ["ReadOptions", "TableFile", "read_table"]
