"""Sizes beyond real use, where a quick refusal is kinder than a full disk or memory."""

from evenhand.errors import DataError

COLUMNS = 10_000
LINE_BYTES = 16 << 20
HEADER_SEARCH_ROWS = 200
EXCEL_UNPACKED_BYTES = 1 << 30
EXCEL_CELLS = 50_000_000
UNPACKED_BYTES = 100 << 30
# Real tables shrink 5 to 50 times. The ratio applies only to what unpacks to more than the free allowance.
UNPACK_RATIO = 500
UNPACK_FREE_BYTES = 256 << 20

PARTITION_BYTES = 16 << 20
PARTITION_ROWS = 150_000


def check_width(name: str, columns: int) -> None:
    if columns > COLUMNS:
        raise DataError(f"{name} has {columns:,} columns, and the limit is {COLUMNS:,}. Keep those the model uses.")
