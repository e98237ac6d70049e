"""What every wire format offers, and the checks that every reply must pass."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from evenhand.config.http import HttpSpec, Layout
from evenhand.errors import ConfigError, ModelError, listing
from evenhand.numerics.arrays import Array
from evenhand.values import locate


class BadReply(ModelError):
    """A reply that is short or garbled, which a second try may cure."""


class Protocol(ABC):
    name: ClassVar[str]
    layouts: ClassVar[tuple[Layout, ...]]
    infers_types: ClassVar[bool] = False  # its usual server guesses each column's type from the batch

    def __init__(self, spec: HttpSpec) -> None:
        if spec.layout not in (None, *self.layouts):
            raise ConfigError(f"http.layout: {self.name} has no {spec.layout!r} layout. Use {listing(self.layouts)}.")
        self.spec = spec

    @abstractmethod
    def encode(self, frame: pd.DataFrame) -> dict[str, Any]:
        """The body of a request for these rows."""

    @abstractmethod
    def decode(self, body: dict[str, Any], columns: list[str]) -> pd.DataFrame:
        """These columns of the rows in a client's request. Raises DataError if it is malformed."""

    @abstractmethod
    def answers(self, reply: dict[str, Any], count: int) -> Array:
        """One label, number or row of probabilities for each of `count` rows. Raises ModelError otherwise."""

    def _chosen(self, outputs: dict[str, Any]) -> Any:
        """The one among named outputs that holds the answer."""
        if self.spec.output is None and len(outputs) == 1:
            return next(iter(outputs.values()))
        if self.spec.output is not None and self.spec.output in outputs:
            return outputs[self.spec.output]
        raise ModelError(
            f"The model's outputs are {listing(name[:40] for name in outputs)}. Name the decision or the "
            "probabilities with output under [http] or, if they are the classes, list them as classes."
        )

    def _listed(self, found: Any, count: int) -> Array:
        """From a list of answers, a list of objects, or an object of lists."""
        if isinstance(found, dict) and found and all(isinstance(one, list) for one in found.values()):
            found = self._chosen(found)
        elif isinstance(found, list) and found and all(isinstance(one, dict) and one for one in found):
            found = [self._from_object(one) for one in found]
        elif self.spec.output is not None and isinstance(found, list) and len(found) == count:
            raise ModelError(f"The model's answers have no names, so none is {self.spec.output!r}. Drop http.output.")
        return answer_array(found, count)

    def _from_object(self, answer: dict[str, Any]) -> Any:
        if self.spec.output is not None or not self._by_class(answer):
            answer = self._chosen(answer)
        return (self._by_class(answer) or answer) if isinstance(answer, dict) else answer

    def _by_class(self, answer: dict[str, Any]) -> list[Any] | None:
        names = list(answer)
        values = list(answer.values())
        places = [locate(label, names) for label in self.spec.classes or []]
        return [values[at] for at in places if at is not None] if places and None not in places else None


def answer_array(found: Any, count: int) -> Array:
    """Checks by type, because NumPy would turn a mix of numbers and text into text."""
    if not isinstance(found, list):
        raise BadReply("The reply holds no list of answers. Say where it is with reply_key under [http].")
    if len(found) != count:
        raise BadReply(f"The reply holds {len(found):,} answers for {count:,} rows. Try a lower http.batch_size.")
    kinds = set(map(type, found))
    width = 1
    if kinds == {list} and len(set(map(len, found))) == 1:
        width = len(found[0])
        found = [value for row in found for value in row]
        kinds = set(map(type, found))
    if not width or not (kinds <= {int, float} or (width == 1 and kinds in ({str}, {bool}))):
        raise BadReply("The reply's answers are not all labels, all numbers or all rows of probabilities.")
    array = np.array(found, dtype=object if kinds == {str} else None)
    if float in kinds and not np.isfinite(array.astype(float)).all():
        raise BadReply("The reply holds NaN or infinity in place of an answer.")
    return array if width == 1 else array.reshape(count, width)
