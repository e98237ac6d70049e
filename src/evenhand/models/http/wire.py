"""What every protocol offers, and the checks that every reply must pass."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import JsonValue

from evenhand.config.http import HttpSpec, Layout
from evenhand.errors import ConfigError, ModelError, listing
from evenhand.models.http.json_values import JsonObject, is_list_of_objects, is_object_of_lists
from evenhand.numerics.arrays import Array
from evenhand.summary.basics import Value
from evenhand.values import locate

_LONGEST_NAME = 40  # of an output, in a message


class BadReply(ModelError):
    """A reply that is short or garbled, which a second try may cure."""


class WireProtocol(ABC):
    """How one kind of server wants its rows, and where it puts its answers."""

    name: ClassVar[str]
    layouts: ClassVar[tuple[Layout, ...]]
    trial_rows: ClassVar[int] = 1  # sent to find out whether a server takes a dialect
    infers_types = False  # its usual server guesses each column's type from the batch

    def __init__(self, spec: HttpSpec) -> None:
        if spec.layout not in (None, *self.layouts):
            raise ConfigError(f"http.layout: {self.name} has no {spec.layout!r} layout. Use {listing(self.layouts)}.")
        self.spec = spec

    def dialects(self, metadata: Callable[[], bytes]) -> list[WireProtocol]:
        """The ways in which its servers want their rows, within the user's options. The likeliest comes first."""
        return [self]

    def notes(self, frame: pd.DataFrame) -> tuple[str, ...]:
        """Sentences for the user, on what this dialect chose for rows like these."""
        return ()

    @abstractmethod
    def encode(self, frame: pd.DataFrame) -> JsonValue:
        """The body of a request for these rows."""

    @abstractmethod
    def answers(self, reply: JsonValue, count: int) -> Array:
        """One label, number or row of probabilities for each of `count` rows. Raises ModelError otherwise."""

    def _chosen_output(self, outputs: Mapping[str, JsonValue]) -> JsonValue:
        """The one among named outputs that holds the answer."""
        if self.spec.output is None and len(outputs) == 1:
            return next(iter(outputs.values()))
        if self.spec.output is not None and self.spec.output in outputs:
            return outputs[self.spec.output]
        raise ModelError(
            f"The model's outputs are {listing(name[:_LONGEST_NAME] for name in outputs)}. Name the decision or the "
            "probabilities with output under [http] or, if they are the classes, list them as classes."
        )

    def _read_predictions(self, predictions: JsonValue, count: int) -> Array:
        """From a list of answers, a list of objects, or an object of lists."""
        if predictions and is_object_of_lists(predictions):
            return answer_array(self._chosen_output(predictions), count)
        if predictions and is_list_of_objects(predictions) and all(predictions):
            return answer_array([self._answer_in(outputs) for outputs in predictions], count)
        if self.spec.output is not None and isinstance(predictions, list) and len(predictions) == count:
            raise ModelError(f"The model's answers have no names, so none is {self.spec.output!r}. Drop http.output.")
        return answer_array(predictions, count)

    def _answer_in(self, outputs: JsonObject) -> JsonValue:
        """One row's answer. Probabilities may be keyed by their class, in the object itself or in its chosen output."""
        if self.spec.output is None and (probabilities := self._in_class_order(outputs)):
            return probabilities
        answer = self._chosen_output(outputs)
        if isinstance(answer, dict) and (probabilities := self._in_class_order(answer)):
            return probabilities
        return answer

    def _in_class_order(self, by_class: JsonObject) -> list[JsonValue]:
        """Empty unless `classes` is set and each of them is a key."""
        names = list(by_class)
        ordered = []
        for label in self.spec.classes or []:
            place = locate(label, names)
            if place is None:
                return []
            ordered.append(by_class[names[place]])
        return ordered


def answer_array(answers: JsonValue, count: int) -> Array:
    """Shape (rows,) or (rows, classes). Types are checked first, as NumPy would turn a mix of them into text."""
    if not isinstance(answers, list):
        raise BadReply("The reply holds no list of answers. Say where it is with reply_key under [http].")
    if len(answers) != count:
        raise BadReply(f"The reply holds {len(answers):,} answers for {count:,} rows. Try a lower http.batch_size.")
    values: list[Value] = answers
    kinds = set(map(type, values))
    width = 1
    if kinds == {list} and len(set(map(len, values))) == 1:
        width = len(values[0])
        values = [value for row in values for value in row]
        kinds = set(map(type, values))
    are_numbers = width > 0 and kinds <= {int, float}
    are_labels = width == 1 and kinds in ({str}, {bool})
    if not are_numbers and not are_labels:
        raise BadReply("The reply's answers are not all labels, all numbers or all rows of probabilities.")
    array = np.array(values, dtype=object if kinds == {str} else None)
    if float in kinds and not np.isfinite(array.astype(float)).all():
        raise BadReply("The reply holds NaN or infinity in place of an answer.")
    return array if width == 1 else array.reshape(count, width)
