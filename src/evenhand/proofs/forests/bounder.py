"""Prepares a forest and its domain for a proof."""

from __future__ import annotations

import numpy as np

from evenhand.cores.forest import Forest
from evenhand.cores.splits import LEAF
from evenhand.numerics.arrays import Array
from evenhand.proofs.axes import FreeColumns, stretch_axis
from evenhand.proofs.bounding import BOUNDS
from evenhand.proofs.boxes import Domain
from evenhand.proofs.families import Families
from evenhand.proofs.forests.flips import bound_flips
from evenhand.proofs.forests.gaps import bound_gaps
from evenhand.proofs.forests.questions import TELLS_TWINS, grove_of
from evenhand.proofs.reading import Reading
from evenhand.proofs.responses import require_answerable, response_of
from evenhand.study.asking import guarded
from evenhand.study.features.stretches import stretches_of


class ForestBounder:
    """A wide number is cut at the forest's own splits, so every row at one place takes the same paths."""

    time_for_gap = 0.75
    settles_close_calls = True

    def __init__(self, reading: Reading, forest: Forest, template: Array, free: FreeColumns, families: Families):
        schema = reading.transformers.schema
        read = forest.as_library_reads
        stretches = guarded(stretches_of, reading.transformers, template, free.wide, forest.thresholds(), read)
        axes = [*free.listed, *(stretch_axis(schema, position, own) for position, own in stretches.items())]
        self.domain = Domain(schema, template, axes, families)

        template_features = reading.features(template[None, :])[0]
        responses = []
        for axis in self.domain.axes:
            response = response_of(reading, axis, axis.rows(template), template_features)
            responses.append(response._replace(values=read(response.values)))
            require_answerable(reading, axis, forest.is_refused(responses[-1].values))
        self._grove = grove_of(forest, self.domain, responses, read(template_features))
        self.reads_members = bool(self._grove.nodes[self._grove.roots, TELLS_TWINS].any())
        self._rounding = _rounding_of_sum(forest, reading.rounding_unit)
        self._cut_offs = reading.cut_offs + np.array([-self._rounding, self._rounding])

    def first_boxes(self) -> Array:
        return self.domain.whole(self.domain.families.members, self.domain.families.members)

    def flips(self, boxes: Array) -> Array:
        bounds = np.zeros(len(boxes), dtype=BOUNDS)
        bound_flips(self._grove, self.domain.layout, self._cut_offs, boxes, bounds)
        return bounds

    def gaps(self, boxes: Array) -> Array:
        bounds = np.zeros(len(boxes), dtype=BOUNDS)
        bound_gaps(self._grove, self.domain.layout, boxes, bounds)
        bounds["rounding"] = 2 * self._rounding
        return bounds


def _rounding_of_sum(forest: Forest, unit: float) -> float:
    """Each tree's addition, and the base's, may be off by one unit of the largest sum that there can be."""
    nodes = forest.nodes
    leaf_sizes = np.where(nodes.feature == LEAF, np.abs(forest.values[:, 0]), 0)
    largest_sum = np.maximum.reduceat(leaf_sizes, nodes.roots[:-1]).sum() + abs(forest.base[0])
    return float(unit * (len(nodes.roots) + 4) * largest_sum)
