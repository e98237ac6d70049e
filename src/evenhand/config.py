"""The options of a run, from a config file, flags or keywords."""

from __future__ import annotations

import os
import tomllib
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from evenhand.errors import ConfigError, did_you_mean

FORMAT = 1
DEFAULT_FILE = "evenhand.toml"


def _name(value: Any) -> Any:
    return str(value) if hasattr(value, "__index__") and not isinstance(value, bool) else value


def _names(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return [value] if isinstance(value, int) else value


Name = Annotated[str, BeforeValidator(_name)]
Names = Annotated[list[Name], BeforeValidator(_names)]
Number = Annotated[float, Field(allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0)]
Positive = Annotated[int, Field(ge=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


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
    separator: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    header_row: Positive | None = None
    sheet: str | None = None
    missing: tuple[str, ...] = ()
    text: tuple[str, ...] = ()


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

    seed: Count = 0
    jobs: Positive | None = None
    out: Path | None = None
    fast_path: bool = True
    device: str = "cpu"

    samples: Count = 100_000
    budget: Count | None = None
    max_queries: Positive | None = None

    strategy: str = "eidig"
    seeds: Literal["cluster", "random", "uniform", "fipser"] | None = None
    n_seeds: Positive | None = None
    time: Annotated[Number, Field(gt=0)] | None = None
    set: dict[str, Any] = {}
    labels_only: bool = False

    row: Any = None
    neurons: bool = False


_PATH_KEYS = ("data", "out", "baseline", "junit", "holdout", "cache")


def settle(config: str | os.PathLike[str] | None = None, /, **given: Any) -> Settings:
    """The config file's options, overridden by every given one that is not None."""
    options = _read(Path(config)) if config is not None else {}
    for key, value in given.items():
        if isinstance(value, Mapping) and isinstance(options.get(key), dict) and key != "data":
            options[key] = {**options[key], **value}
        elif value is not None:
            options[key] = value
    try:
        return Settings(**options)
    except ValidationError as error:
        raise ConfigError(_explain(error)) from None


def _read(path: Path) -> dict[str, Any]:
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise ConfigError(f"Cannot read the config {path}: {error.strerror}. `evenhand init` writes one.") from None
    try:
        text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError(f"The config {path} is not UTF-8 text. Save it as UTF-8.") from None
    try:
        options = tomllib.loads("\n".join(text.rstrip("\x1a").splitlines()))
    except tomllib.TOMLDecodeError as error:
        hint = " Use straight quotes, not curly ones." if {"\u201c", "\u201d", "\u2018"} & set(text) else ""
        raise ConfigError(f"The config {path} is not valid TOML: {error}.{hint}") from None
    if isinstance(options.get("format"), int) and options["format"] > FORMAT:
        raise ConfigError(f"The config {path} has format {options['format']}, from a newer evenhand. Upgrade.")
    for table in (options, *(value for key, value in options.items() if key == "monitor" and isinstance(value, dict))):
        for key in (*_PATH_KEYS, "log"):
            if isinstance(table.get(key), str) and "://" not in table[key]:
                table[key] = str(path.parent / Path(table[key]).expanduser())
    model = options.get("model")
    if isinstance(model, str) and "://" not in model:
        options["model"] = str(path.parent / Path(model).expanduser())
    return options


def _explain(error: ValidationError) -> str:
    problem = error.errors()[0]
    place = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        key = problem["loc"][-1]
        if len(problem["loc"]) > 1 and key in Settings.model_fields:
            return f"Unknown option {place!r}. Move {key!r} above the config's first [section]."
        return f"Unknown option {place!r}. {did_you_mean(key, _keys_beside(problem['loc']))}"
    if problem["type"] == "missing":
        return f"Option {place!r} is required."
    reason = problem["msg"].removeprefix("Value error, ")
    return f"Option {place!r} cannot be {problem['input']!r}: {reason[0].lower()}{reason[1:]}."


def _keys_beside(place: tuple[int | str, ...]) -> list[str]:
    section: Any = Settings
    if len(place) > 1:
        annotation = Settings.model_fields[str(place[0])].annotation
        section = (typing.get_args(annotation) or (annotation,))[-1]
    return list(section.model_fields)
