"""How a network's output is read, where it may not say so itself."""

from __future__ import annotations

from typing import NamedTuple

from evenhand.config.keys import OutputReading
from evenhand.errors import ConfigError
from evenhand.models.base import Model

_MEANINGS: dict[OutputReading, str] = {
    "logits": "logits, so a threshold applies to the probabilities made of them",
    "probabilities": "probabilities",
    "values": "plain values, which are tested as they are",
}


class Reading(NamedTuple):
    """What a network's own make-up suggests. With no `kind`, its first answers must show it."""

    kind: OutputReading | None
    is_a_guess: bool = False


def choose(model: Model, given: OutputReading | None, usual: Reading) -> OutputReading | None:
    """The user's reading, or else the usual one. The model must then turn logits into probabilities itself."""
    if given == "logits" and usual == Reading("probabilities"):
        raise ConfigError(f"The {model.description} gives probabilities, not logits. Drop the option output.")
    if given is None and usual.kind is not None and usual.is_a_guess:
        other = "logits" if usual.kind == "values" else "values"
        model.assume(
            f"The {model.description} does not say what its output is. It was read as {_MEANINGS[usual.kind]}. "
            f'Set output = "{usual.kind}" to confirm that, or choose another reading, such as output = "{other}".'
        )
    reading = given or usual.kind
    model.output = "probabilities" if reading == "logits" else reading
    return reading
