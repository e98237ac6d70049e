"""Reading users' table files: CSV and its relatives, Parquet, Excel and JSON Lines."""
