"""The one way in which a proof is declined."""

from __future__ import annotations

from evenhand.errors import ConfigError


def refusal(reason: str) -> ConfigError:
    """`reason` is one or more sentences that name the model, step, column or option at fault."""
    return ConfigError(f"Cannot prove this. {reason} `evenhand audit` can still test it, by sampling and search.")


def contradiction() -> ConfigError:
    """For the proof's checks on itself."""
    return refusal(
        "The model's own answers contradict evenhand's reading of it, by more than rounding explains. Unless the model "
        "works in half precision, that is a fault in evenhand: please report it."
    )
