"""Prepares a linear model or a ReLU network, and its domain, for a proof."""

from __future__ import annotations

import numpy as np

from evenhand.cores.dense import Dense
from evenhand.numerics.arrays import Array
from evenhand.proofs.axes import FreeColumns
from evenhand.proofs.bounding import BOUNDS
from evenhand.proofs.boxes import Domain
from evenhand.proofs.families import Families
from evenhand.proofs.networks.flips import bound_flips
from evenhand.proofs.networks.gaps import bound_gaps
from evenhand.proofs.networks.inputs import inputs_of
from evenhand.proofs.networks.net import net_of
from evenhand.proofs.reading import Reading


class NetworkBounder:
    time_for_gap = 0.25

    def __init__(self, reading: Reading, dense: Dense, template: Array, free: FreeColumns, families: Families):
        inputs = inputs_of(reading, template, free, families.axis)
        self.domain = Domain(reading.transformers.schema, template, [own.axis for own in inputs[:-1]], families)
        self._net = net_of(dense.layers, inputs, reading.features(template[None, :])[0], reading.rounding_unit)
        self.reads_members = bool(self._net.reads_members.any())
        self.settles_close_calls = all(axis.stands_for_all for axis in self.domain.axes)
        self._cut_offs = reading.cut_offs

    def first_boxes(self) -> Array:
        return self.domain.whole(self.domain.families.members, self.domain.families.members)

    def flips(self, boxes: Array) -> Array:
        bounds = np.zeros(len(boxes), dtype=BOUNDS)
        bound_flips(self._net, self.domain.layout, self._cut_offs, boxes, bounds)
        return bounds

    def gaps(self, boxes: Array) -> Array:
        bounds = np.zeros(len(boxes), dtype=BOUNDS)
        bound_gaps(self._net, self.domain.layout, boxes, bounds)
        return bounds
