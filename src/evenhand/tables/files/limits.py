"""The reader's limits on size, and the checks and wording that its formats share."""

from evenhand.errors import DataError

MB = 1 << 20
COLUMNS = 10_000
HEADER_SEARCH_ROWS = 200
EXCEL_UNPACKED_BYTES = 1024 * MB
EXCEL_CELLS = 50_000_000
UNPACKED_BYTES = 100 * 1024 * MB
# Real tables shrink 5 to 50 times. The ratio applies only to what unpacks to more than the free allowance.
UNPACK_RATIO = 500
UNPACK_FREE_BYTES = 256 * MB

PARTITION_BYTES = 16 * MB
PARTITION_ROWS = 150_000
LINE_BYTES = PARTITION_BYTES  # a row must fit in a partition
ENCODING_BLOCK_BYTES = 1024
ENCODING_SAMPLE_BYTES = 32 * 1024


def check_width(file: str, columns: int) -> None:
    if columns > COLUMNS:
        raise DataError(f"{file} has {columns:,} columns, and the limit is {COLUMNS:,}. Keep those the model uses.")


def check_columns(file: str, names: list[str]) -> None:
    check_width(file, len(names))
    first_seen: dict[str, int] = {}
    for column, name in enumerate(names, 1):
        first = first_seen.setdefault(name, column)
        if first != column:
            raise DataError(f"{file} has two columns named {name!r} (columns {first} and {column}). Rename one.")


def setting(assignment: str) -> str:
    """The remedy that most messages end with."""
    return f"set {assignment} under [read] in the config"
