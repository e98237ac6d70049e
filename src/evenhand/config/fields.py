"""The kinds of value that options take."""

from __future__ import annotations

from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def _name(value: Any) -> Any:
    """An array's columns have no names, so a position stands for one."""
    is_position = hasattr(value, "__index__") and not isinstance(value, bool)
    return str(value) if is_position else value


def _names(value: Any) -> Any:
    """A list of names may also be written as "a, b", or as one position."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return [value] if isinstance(value, int) else value


Name = Annotated[str, BeforeValidator(_name)]
Names = Annotated[list[Name], BeforeValidator(_names)]
Number = Annotated[float, Field(allow_inf_nan=False)]
AboveZero = Annotated[Number, Field(gt=0)]
NotNegative = Annotated[Number, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0)]
Positive = Annotated[int, Field(ge=1)]


class Section(BaseModel):
    """Some options, checked when they are made and never changed afterwards."""

    model_config = ConfigDict(extra="forbid", frozen=True, protected_namespaces=())

    def given(self) -> dict[str, Any]:
        """The options that were set, as opposed to those left at their defaults."""
        return {key: getattr(self, key) for key in self.model_fields_set}

    def changed(self, **changes: object) -> Self:
        """A copy with other values, which are checked like the user's own."""
        return self.model_validate(self.given() | changes)
