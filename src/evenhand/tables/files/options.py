"""What a user can say about a file, for the cases that its content does not settle."""

from __future__ import annotations

from dataclasses import dataclass

from evenhand.errors import ConfigError


@dataclass(frozen=True)
class ReadOptions:
    """The `[read]` table of the config. Whatever is left out is worked out from the file."""

    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    header_row: int | None = None  # a line number, from 1
    sheet: str | None = None
    missing: tuple[str, ...] = ()  # more cell texts that mean missing, in any column
    text: tuple[str, ...] = ()  # columns that stay text whatever they look like

    def __post_init__(self) -> None:
        if self.separator in ("\\t", "tab"):  # TOML's single quotes keep the backslash
            object.__setattr__(self, "separator", "\t")
        mark = self.separator
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise ConfigError(f'separator under [read] is {mark!r}. Give one ASCII character, such as ";" or "\\t".')
        if self.decimal not in (None, ".", ","):
            raise ConfigError(f'decimal under [read] is {self.decimal!r}. Give "." or ",".')
        if self.header_row is not None and self.header_row < 1:
            raise ConfigError(f"header_row under [read] is {self.header_row}. Lines count from 1.")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, ValueError):
                raise ConfigError(
                    f'encoding under [read] is {self.encoding!r}, which is unknown. Give one such as "cp1252".'
                ) from None


def setting(assignment: str) -> str:
    """The remedy that most messages end with."""
    return f"set {assignment} under [read] in the config"
