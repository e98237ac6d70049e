"""What the reader of every format offers."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Literal

import pandas as pd

Tidying = Literal["gaps", "codes", "numbers", "padding"]
"""Why a column differs from what pandas reads.

- gaps: both read text, and pandas takes some of it for missing, such as NA.
- codes: pandas reads numbers where the leading zeros were kept.
- numbers: pandas reads text or Decimal objects where numbers or booleans were read.
- padding: both read text, and pandas keeps the spaces around it.
"""


class Table(ABC):
    """A file's rows, in partitions that all have the same columns and dtypes."""

    names: list[str]
    rows: int
    partitions: int

    def __init__(self) -> None:
        self.tidied: dict[str, Tidying] = {}  # the columns that pandas reads otherwise
        self.names_in_pandas: dict[str, str] = {}  # for each column that pandas names otherwise
        self.strays: dict[str, str] = {}  # for each column of numbers that stray words keep as text, the error

    @abstractmethod
    def read(self, partition: int) -> pd.DataFrame:
        """Every column, tidied."""

    def read_as_pandas(self, partition: int, names: Collection[str]) -> pd.DataFrame:
        """These columns, as pandas reads them with its default options."""
        return self.read(partition)[list(names)]
