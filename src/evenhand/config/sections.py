"""The config's small tables: `[columns]`, `[twins.NAME]`, `[groups.NAME]`, `[read]` and `[limits.NAME]`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from evenhand.config.fields import AboveZero, Count, Name, Names, Number, Positive, Section, Share
from evenhand.errors import ConfigError

# TOML's single quotes keep the backslash of '\t', so users arrive with both characters.
_SPELLINGS_OF_TAB = ("\\t", "tab")


class ColumnSpec(Section):
    """One column's type and domain, in place of those that the data suggests."""

    type: Literal["integer", "real", "category"]
    min: Number | None = None
    max: Number | None = None
    values: list[Any] | None = Field(default=None, min_length=1)

    @model_validator(mode="after")
    def _fits_its_type(self) -> ColumnSpec:
        if self.type == "category" and (self.min, self.max) != (None, None):
            raise ValueError("a category takes values, not min and max")
        if self.type != "category" and self.values is not None:
            raise ValueError('values needs type = "category"; a number takes min and max')
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min {self.min:g} lies above max {self.max:g}")
        return self


class TwinSpec(Section):
    """How one protected attribute is changed. docs/twins.md describes each key."""

    values: list[Any] | None = Field(default=None, min_length=1)
    within: AboveZero | None = None
    links: dict[Name, Any] = {}  # each a table, or a formula as text
    ignore: Names = []
    one_hot: list[Name] | dict[Any, Name] | None = None
    dropped: Any = None
    shifts: Names = []

    @model_validator(mode="after")
    def _one_comparison(self) -> TwinSpec:
        if self.values is not None and self.within is not None:
            raise ValueError("give values or within, not both")
        return self

    @field_validator("links")
    @classmethod
    def _tables_or_formulas(cls, links: dict[str, Any]) -> dict[str, Any]:
        for name, link in links.items():
            if not isinstance(link, str | Mapping):
                raise ValueError(f"the link of {name!r} must be a table, or a formula in quotes")
        return {name: link if isinstance(link, str) else dict(link) for name, link in links.items()}


class GroupSpec(Section):
    """How one protected attribute's groups are known and compared. docs/impact.md describes each key."""

    reference: Any = None
    probabilities: dict[Any, Name] = {}  # for each group, the column that holds the chance of belonging to it


class ReadSpec(Section):
    """What the user says about a table file. Whatever is left out is worked out from its content."""

    separator: str | None = None  # as the user spelt it; a reader takes `separator_character`
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    header_row: Positive | None = None  # a line number, from 1
    sheet: str | None = None
    missing: tuple[str, ...] = ()  # more cell texts that mean missing, in any column
    text: tuple[str, ...] = ()  # columns that stay text whatever they look like
    names: tuple[Name, ...] = ()  # of the columns, for a file without a header
    cells: dict[Name, Literal["pandas", "tidied"]] = {}  # how a column is read; default: as the model shows

    @property
    def separator_character(self) -> str | None:
        return "\t" if self.separator in _SPELLINGS_OF_TAB else self.separator

    @model_validator(mode="after")
    def _has_a_usable_separator(self) -> ReadSpec:
        mark = self.separator_character
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise ConfigError(f'separator under [read] is {mark!r}. Give one ASCII character, such as ";" or "\\t".')
        return self

    @model_validator(mode="after")
    def _has_distinct_names(self) -> ReadSpec:
        trimmed = [name.strip() for name in self.names]
        if not all(trimmed) or len(set(trimmed)) < len(trimmed):
            raise ConfigError("names under [read] has an empty or a repeated name. Give each column its own.")
        return self

    @model_validator(mode="after")
    def _has_a_known_encoding(self) -> ReadSpec:
        try:
            "a".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, ValueError):
            raise ConfigError(
                f'encoding under [read] is {self.encoding!r}, which is unknown. Give one such as "cp1252".'
            ) from None
        return self


class AttributeLimits(Section):
    """The gate's limits. Under `[limits.NAME]`, each replaces the general limit of its own kind for that attribute."""

    max_rate: Share | None = None
    max_flips: Count | None = None
    max_increase: Share | None = None
    min_impact_ratio: Share | None = None
    max_indirect_rate: Share | None = None
