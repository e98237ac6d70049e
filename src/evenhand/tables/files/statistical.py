"""The files of statistics packages. Each is loaded whole, by its own library, and keeps its own types."""

import re
from collections.abc import Callable
from typing import NamedTuple

import arff
import pandas as pd

from evenhand.config import ReadSpec
from evenhand.errors import DataError, EvenhandError, require
from evenhand.tables.files import limits
from evenhand.tables.files.base import Table
from evenhand.tables.files.storage import Stored
from evenhand.values import spelling


class Format(NamedTuple):
    name: str
    load: Callable[[Stored, str | None], pd.DataFrame]  # takes the file, and the encoding that the user named


def _stata(file: Stored, encoding: str | None) -> pd.DataFrame:
    return pd.read_stata(file.path())


def _sas(file: Stored, encoding: str | None) -> pd.DataFrame:
    return pd.read_sas(file.path(), format="sas7bdat", encoding=encoding or "infer")


def _sas_transport(file: Stored, encoding: str | None) -> pd.DataFrame:
    """pandas' own reader turns 0 into 5e-79, and can lose the last row."""
    library = require("pyreadstat", "A SAS transport file", "stats")
    frame: pd.DataFrame = library.read_xport(str(file.path()), encoding=encoding)[0]
    return frame


def _spss(file: Stored, encoding: str | None) -> pd.DataFrame:
    library = require("pyreadstat", "An SPSS file", "stats")
    # Labels replace their codes, as in pandas.read_spss.
    frame: pd.DataFrame = library.read_sav(str(file.path()), apply_value_formats=True, encoding=encoding)[0]
    return frame


def _arff(file: Stored, encoding: str | None) -> pd.DataFrame:
    """The file is UTF-8 by now."""
    with file.path().open(encoding="utf-8-sig") as text:
        content = arff.load(text)
    return pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]])


ARFF = Format("ARFF", _arff)
ARFF_START = re.compile(rb"(?i)(\xef\xbb\xbf)?(\s|%[^\r\n]*+)*+@relation\s")  # a licence often stands above it

_BINARY_FORMATS = {
    rb"<stata_dta>|[\x66-\x73][\x00-\x02]\x01\x00": Format("Stata", _stata),  # since Stata 13, and before it
    rb"\0{12}\xc2\xea\x81\x60": Format("SAS", _sas),
    rb"HEADER RECORD\*{7}LIB": Format("SAS transport", _sas_transport),
    rb"\$FL[23]@": Format("SPSS", _spss),
}


def binary_format(head: bytes) -> Format | None:
    return next((found for start, found in _BINARY_FORMATS.items() if re.match(start, head)), None)


class Statistical(Table):
    """A loaded file, as one partition."""

    def __init__(self, file: Stored, kind: Format, options: ReadSpec) -> None:
        super().__init__()
        try:
            frame = kind.load(file, options.encoding)
        except EvenhandError:
            raise
        except Exception as error:  # these libraries report a damaged file with errors of every class
            reason = " ".join(str(error).split())[:200]
            raise DataError(
                f"{file.name} cannot be read as {kind.name} ({reason}). Export it again, or save it as CSV."
            ) from None
        self.names = list(frame.columns)
        limits.check_columns(file.name, self.names)
        for name in self.names:
            if name in options.text:
                frame[name] = frame[name].astype(object).map(spelling, na_action="ignore")
            if options.missing and not pd.api.types.is_numeric_dtype(frame[name]):
                frame[name] = frame[name].mask(frame[name].isin(options.missing))
        self._frame = frame
        self.rows = len(frame)
        self.partitions = 1

    def read(self, partition: int) -> pd.DataFrame:
        return self._frame.copy(deep=False)
