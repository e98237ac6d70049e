"""The features at every listed place of an axis, as the model's own transformers give them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evenhand.errors import listing
from evenhand.numerics.arrays import Array, Rows, differ
from evenhand.proofs.axes import Axis
from evenhand.proofs.reading import Reading
from evenhand.proofs.refusal import refusal
from evenhand.study.subject import slices

_FEATURES_PER_CALL = 4_000_000
_MOST_CELLS = 60_000_000  # of one axis's table


class Response(NamedTuple):
    features: Array  # those that differ anywhere from the template's
    values: Array  # (places, features)

    def by_feature(self) -> Iterator[tuple[int, Array]]:
        return zip(self.features.tolist(), self.values.T, strict=True)


def response_of(reading: Reading, axis: Axis, rows: Rows, template_features: Array) -> Response:
    """`rows` differ from the template only in the axis's columns."""
    parts = []
    moved = np.zeros(0, dtype=np.int64)
    for part in slices(len(rows), max(1, _FEATURES_PER_CALL // len(template_features))):
        features = reading.features(rows[part])
        own = np.flatnonzero(differ(features, template_features).any(axis=0))
        parts.append((part, own, features[:, own]))
        moved = np.union1d(moved, own)
        if len(rows) * len(moved) > _MOST_CELLS:
            raise refusal(f"{names_of(reading, axis)} has too many values, each with a feature of its own.")
    values = np.tile(template_features[moved], (len(rows), 1))
    for part, own, features in parts:
        values[part, np.searchsorted(moved, own)] = features
    return Response(moved, values)


def require_answerable(reading: Reading, axis: Axis, is_refused: Array) -> None:
    """`is_refused` marks the features of a response that the model has no answer to."""
    if is_refused.any():
        raise refusal(
            f"Some value of {names_of(reading, axis)} gives the model a missing or infinite feature. Narrow the "
            "column under [columns]."
        )


def names_of(reading: Reading, axis: Axis) -> str:
    return listing(reading.transformers.schema.names[position] for position in axis.columns)
