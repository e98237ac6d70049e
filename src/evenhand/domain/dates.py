"""Dates as years, so that a date of birth can be compared and computed with like any number.

The whole part of such a number is the year. Its fraction is the day's place in a leap year, so adding whole years
keeps the birthday. In a year without a 29 February, that day becomes the 28th.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evenhand.numerics.arrays import Array

LAST_YEAR = 9999

_DAYS = 366
_SECONDS_PER_DAY = 86_400
_LAST_OF_FEBRUARY = 59  # of a leap year, counted from 0
_YEARS_THAT_PANDAS_HOLDS = (1678, 2261)
_HAS_A_YEAR = re.compile(r"\d{4}[-/.]\d.*|.*\D\d{4}|\d{8}")
_DIGITS_ONLY = "%Y%m%d"
_EIGHT_DIGITS = (1000_01_01, 9999_12_31)
# In these, %-d and %-m stand for a number without a leading zero.
_LAYOUTS = (
    *("%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d", "%Y.%m.%d"),
    *("%d/%m/%Y", "%m/%d/%Y", "%-d/%-m/%Y", "%-m/%-d/%Y", "%d.%m.%Y", "%-d.%-m.%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d-%b-%Y", "%d %b %Y", "%-d %b %Y", "%d %B %Y", "%-d %B %Y", "%B %d, %Y", "%B %-d, %Y", "%b %d, %Y"),
    *("%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S+00:00", "%Y-%m-%dT%H:%M:%S+00:00", "%Y-%m-%dT%H:%M:%S.000Z"),
    *("%Y-%m-%d %H:%M:%S.000", "%Y-%m", "%d%b%Y", _DIGITS_ONLY),
)


@dataclass(frozen=True)
class DateForm:
    """How a column holds its dates. Repaired models store these fields."""

    dtype: Any
    layout: str | None = None  # of a date that is text, or a number such as 19800131
    as_days: bool = False  # the cells are `datetime.date` objects
    has_times: bool = False
    in_capitals: bool = False  # as in 31JAN1980

    @classmethod
    def of(cls, cells: pd.Series[Any]) -> DateForm | None:
        """None unless every filled cell is a date, and all are written alike."""
        present = cells.dropna()
        if not len(present):
            return None
        if pd.api.types.is_numeric_dtype(cells.dtype):
            if not may_be_dates(present.min(), present.max()) or (present % 1).any():
                return None
            present = _digits(present)
        kind = "datetime" if cells.dtype.kind == "M" else pd.api.types.infer_dtype(present.astype(object))
        if kind in ("date", "datetime"):
            form = cls(cells.dtype, as_days=kind == "date")
        elif kind == "string" and (layout := _layout_of(present)):
            form = cls(cells.dtype, layout)
        else:
            return None
        moments = form._moments(cells.dropna())
        first_year, last_year = _YEARS_THAT_PANDAS_HOLDS
        if not first_year <= moments.year.min() <= moments.year.max() <= last_year:
            return None
        dtype = np.dtype(object) if isinstance(cells.dtype, pd.CategoricalDtype) else cells.dtype
        has_times = bool((moments != moments.normalize()).any())
        return cls(
            dtype, form.layout, form.as_days, has_times, in_capitals=kind == "string" and present.iloc[0].isupper()
        )

    def years(self, cells: pd.Series[Any]) -> Array:
        """Shape (cells,), with NaN for a missing date. Raises ValueError for a cell that is no date."""
        moments = self._moments(cells)
        day = moments.day_of_year.to_numpy(dtype=float) - 1
        day += ~np.asarray(moments.is_leap_year) & (day >= _LAST_OF_FEBRUARY)
        day += np.asarray((moments - moments.normalize()).total_seconds()) / _SECONDS_PER_DAY
        years: Array = moments.year.to_numpy(dtype=float) + day / _DAYS
        return years

    def cells(self, years: Array) -> pd.Series[Any]:
        """The dates in the column's own form."""
        places, distinct = pd.factorize(years)
        moments = self._moments_at(np.clip(distinct, *_YEARS_THAT_PANDAS_HOLDS))
        written: Any
        if self.layout is not None:
            written = _as_text(moments, self.layout, in_capitals=self.in_capitals)
            if pd.api.types.is_numeric_dtype(self.dtype):
                written = [int(text) for text in written]
        elif self.as_days:
            written = moments.date
        else:
            zone = getattr(self.dtype, "tz", None)
            written = moments.tz_localize(zone, ambiguous=np.ones(len(moments), bool), nonexistent="shift_forward")
        # A missing date has the place -1, which no label of the series matches.
        return pd.Series(written).astype(self.dtype).reindex(places).reset_index(drop=True)

    def _moments(self, cells: pd.Series[Any]) -> pd.DatetimeIndex:
        if pd.api.types.is_numeric_dtype(cells.dtype):
            cells = _digits(cells)
        given = cells if cells.dtype.kind == "M" else cells.astype(object)
        layout = None if self.layout is None else self.layout.replace("%-", "%")
        return pd.DatetimeIndex(pd.to_datetime(given, format=layout)).tz_localize(None)

    def _moments_at(self, years: Array) -> pd.DatetimeIndex:
        step = 1 if self.has_times else _SECONDS_PER_DAY
        seconds = np.rint(years * (_DAYS * _SECONDS_PER_DAY / step)).astype(np.int64) * step
        year, seconds = np.divmod(seconds, _DAYS * _SECONDS_PER_DAY)
        is_leap = (year % 4 == 0) & ((year % 100 != 0) | (year % 400 == 0))
        seconds -= _SECONDS_PER_DAY * (~is_leap & (seconds >= _LAST_OF_FEBRUARY * _SECONDS_PER_DAY))
        new_year = (year - 1970).astype("datetime64[Y]").astype("datetime64[s]")
        return pd.DatetimeIndex(new_year + seconds.astype("timedelta64[s]"))


def may_be_dates(low: float, high: float) -> bool:
    """Whether numbers in this range have eight digits, as 19800131 does."""
    return bool(_EIGHT_DIGITS[0] <= low and high <= _EIGHT_DIGITS[1])


def _digits(numbers: pd.Series[Any]) -> pd.Series[Any]:
    return numbers.astype(object).map(lambda number: f"{number:.0f}", na_action="ignore")


def _layout_of(texts: pd.Series[Any]) -> str | None:
    """The layout that writes every text back exactly as it is."""
    if not _HAS_A_YEAR.fullmatch(texts.iloc[0]):
        return None
    distinct = np.asarray(texts.unique(), dtype=object)
    return next((layout for layout in _LAYOUTS if _fits(layout, distinct[:1]) and _fits(layout, distinct)), None)


def _fits(layout: str, texts: Array) -> bool:
    moments = pd.to_datetime(texts, format=layout.replace("%-", "%"), errors="coerce")
    return not moments.hasnans and _as_text(moments, layout, in_capitals=texts[0].isupper()) == texts.tolist()


def _as_text(moments: pd.DatetimeIndex, layout: str, *, in_capitals: bool) -> list[str]:
    written = moments.strftime(layout.replace("%-", "%"))
    texts: list[str] = (written.str.upper() if in_capitals else written).tolist()
    # Not every system's strftime knows %-d.
    return [re.sub(r"\b0(\d)\b", r"\1", text) for text in texts] if "%-" in layout else texts
