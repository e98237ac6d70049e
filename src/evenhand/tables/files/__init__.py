"""Reading users' table files: CSV and its relatives, Parquet, Excel and JSON Lines."""

from evenhand.tables.files.table import TableFile

__all__ = ["TableFile"]
