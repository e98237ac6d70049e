"""Every error that evenhand raises on purpose. A message names the cause and the remedy."""

from __future__ import annotations

import difflib
import importlib
from collections.abc import Iterable
from typing import Any


class EvenhandError(Exception):
    """Bad input or set-up. The command line prints the message and exits with status 2."""

    result: Any = None  # what was found before a model failed midway


class ConfigError(EvenhandError):
    """An option or a config key is wrong."""


class DataError(EvenhandError):
    """A table cannot be read, or does not fit the test."""


class ModelError(EvenhandError):
    """A model cannot be loaded, or its answers cannot be trusted."""


class OverBudget(ModelError):
    """Sending rows again, after a failed try, would pass the limit on queries."""


class InterruptionWarning(UserWarning):
    """A job was interrupted, and returned what it had done."""


def did_you_mean(name: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known name, or lists the choices."""
    choices = _by_folded_text(known).values()
    return suggestion(name, choices) or f"The choices are {listing(choices, 20)}."


def suggestion(name: object, known: Iterable[object]) -> str | None:
    """A question that offers the nearest known name, or None if no name is near."""
    by_text = _by_folded_text(known)
    nearest = difflib.get_close_matches(str(name).strip().lower(), by_text, n=1)
    return f"Did you mean {by_text[nearest[0]]!r}?" if nearest else None


def _by_folded_text(names: Iterable[object]) -> dict[str, object]:
    return {str(name).strip().lower(): name for name in names}


def listing(values: Iterable[object], most: int = 6) -> str:
    """Values quoted for a message, cut short when there are many."""
    shown = [repr(value.item() if hasattr(value, "item") else value) for value in values]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def require(module: str, purpose: str, extra: str | None = None) -> Any:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        remedy = f'pip install ".[{extra}]" in the evenhand checkout' if extra else f"pip install {package}"
        raise ConfigError(f"{purpose} needs {package}, which is not installed. Run: {remedy}") from error
