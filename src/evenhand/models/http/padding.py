"""Keeps a missing value's meaning from depending on its batch."""

from __future__ import annotations

import pandas as pd


class Padding:
    """A server that builds a DataFrame reads nulls as NaN, but as None where a whole column is null.

    An encoder takes those for different categories, so such a batch gets one more row that has a value.
    """

    def __init__(self) -> None:
        self._usual: dict[object, pd.Series] = {}  # by column, one cell with its commonest value

    def learn(self, frame: pd.DataFrame) -> None:
        """Notes a value to pad each column with."""
        for name, column in frame.items():
            if name not in self._usual and column.notna().any():
                present = column.dropna()
                commonest = present.value_counts().index[0]
                self._usual[name] = present[present == commonest][:1].reset_index(drop=True)

    def padded(self, frame: pd.DataFrame) -> pd.DataFrame:
        empty = [name for name, column in frame.items() if name in self._usual and column.isna().all()]
        if not empty:
            return frame
        first = frame.iloc[:1].reset_index(drop=True)
        extra = pd.DataFrame({name: self._usual[name] if name in empty else column for name, column in first.items()})
        return pd.concat([frame, extra], ignore_index=True)
