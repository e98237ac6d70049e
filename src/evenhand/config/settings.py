"""Every option of a run."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from evenhand.config.fields import Count, Name, Names, Number, Positive, Section, Share
from evenhand.config.http import HttpSpec
from evenhand.config.monitor import MonitorSpec
from evenhand.errors import ConfigError

# TOML's single quotes keep the backslash of '\t', so users arrive with both characters.
_SPELLINGS_OF_TAB = ("\\t", "tab")


class ColumnSpec(Section):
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
    values: list[Any] | None = Field(default=None, min_length=1)
    within: Annotated[Number, Field(gt=0)] | None = None
    links: dict[Name, dict[Any, Any]] = {}
    ignore: Names = []
    one_hot: list[Name] | dict[Any, Name] | None = None
    dropped: Any = None

    @model_validator(mode="after")
    def _one_comparison(self) -> TwinSpec:
        if self.values is not None and self.within is not None:
            raise ValueError("give values or within, not both")
        return self


class ReadSpec(Section):
    """What the user says about a table file. Whatever is left out is worked out from its content."""

    separator: str | None = None  # as the user spelt it; a reader takes `separator_character`
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    header_row: Positive | None = None  # a line number, from 1
    sheet: str | None = None
    missing: tuple[str, ...] = ()  # more cell texts that mean missing, in any column
    text: tuple[str, ...] = ()  # columns that stay text whatever they look like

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
    def _has_a_known_encoding(self) -> ReadSpec:
        try:
            "a".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, ValueError):
            raise ConfigError(
                f'encoding under [read] is {self.encoding!r}, which is unknown. Give one such as "cp1252".'
            ) from None
        return self


class AttributeLimits(Section):
    max_rate: Share | None = None
    max_flips: Count | None = None
    max_increase: Share | None = None


class Settings(Section):
    """Every option. docs/reference.md describes each."""

    format: Literal[1] = 1
    model: Any = None
    data: Any = None
    target: Name | None = None
    id: Name | None = None
    protected: Names = []
    favourable: Any = None
    threshold: Number | None = None
    inputs: Names | None = None
    columns: dict[Name, ColumnSpec] = {}
    twins: dict[Name, TwinSpec] = {}
    read: ReadSpec = ReadSpec()
    http: HttpSpec = HttpSpec()
    cache: Path | None = None
    monitor: MonitorSpec = MonitorSpec()

    seed: Count = 0
    jobs: Positive | None = None
    cluster: str | None = None
    out: Path | None = None
    resume: bool = False
    fast_path: bool = True
    device: str = "cpu"

    samples: Count = 100_000
    budget: Count | None = None
    max_queries: Positive | None = None

    max_rate: Share | None = None
    max_flips: Count | None = None
    max_increase: Share | None = None
    limits: dict[Name, AttributeLimits] = {}
    baseline: Path | None = None
    junit: Path | None = None
    markdown: Path | None = None
    redact: bool = False

    strategy: str = "frontier"
    seeds: Literal["cluster", "random", "uniform", "fipser", "tway", "synthetic"] | None = None
    n_seeds: Positive | None = None
    time: Annotated[Number, Field(gt=0)] | None = None
    set: dict[str, Any] = {}
    labels_only: bool = False
    realistic: bool | None = None
    synthesiser: Any = "trees"
    constraints: list[str] = []

    method: Names = []
    holdout: Any = None
    train: Any = None
    rounds: Positive = 1
    max_accuracy_loss: Annotated[Number, Field(ge=0)] = 2

    row: Any = None
    neurons: bool = False

    @field_validator("synthesiser")
    @classmethod
    def _can_synthesise(cls, given: Any) -> Any:
        if not hasattr(given, "sample") and given not in ("trees", "ctgan"):
            raise ValueError('give "trees", "ctgan", or a fitted object with sample(rows)')
        return given
