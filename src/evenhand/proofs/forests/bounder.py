"""Prepares a forest and its domain for a proof."""

from __future__ import annotations

import numpy as np

from evenhand.cores.forest import Forest
from evenhand.cores.splits import LEAF
from evenhand.domain.stretches import Stretches
from evenhand.numerics.arrays import Array
from evenhand.proofs.axes import FreeColumns, stretch_axis
from evenhand.proofs.bounding import BOUNDS
from evenhand.proofs.boxes import Domain
from evenhand.proofs.families import Families
from evenhand.proofs.forests.flips import bound_flips
from evenhand.proofs.forests.gaps import bound_gaps
from evenhand.proofs.forests.questions import TELLS_TWINS, grove_of
from evenhand.proofs.reading import Reading
from evenhand.proofs.refusal import contradiction
from evenhand.proofs.responses import require_answerable, response_of
from evenhand.study.asking import guarded
from evenhand.study.features.stretches import stretches_of
from evenhand.study.subject import slices

_ROWS_AT_ONCE = 10_000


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
        for position, own in stretches.items():
            _check_stretches(reading, forest, template, position, own, free.wide[position].features)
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


def _check_stretches(
    reading: Reading, forest: Forest, template: Array, position: int, stretches: Stretches, features: Array
) -> None:
    """Each split must treat both ends of a stretch, and any zero in it, as it treats the value that stands for it."""
    examples = stretches.examples(reading.transformers.schema.columns[position])
    tried = [examples, stretches.first, stretches.last, np.clip(0.0, stretches.first, stretches.last)]
    rows = np.tile(template, (len(tried) * len(examples), 1))
    rows[:, position] = np.concatenate(tried)
    parts = slices(len(rows), _ROWS_AT_ONCE)
    values = forest.as_library_reads(np.vstack([reading.features(rows[part])[:, features] for part in parts]))
    thresholds = forest.thresholds()
    for feature, own in zip(features.tolist(), values.T, strict=True):
        if feature in thresholds:
            bins = np.where(np.isnan(own), -1, np.searchsorted(thresholds[feature], own)).reshape(len(tried), -1)
            if (bins != bins[0]).any():
                raise contradiction()


def _rounding_of_sum(forest: Forest, unit: float) -> float:
    """Each tree's addition, and the base's, may be off by one unit of the largest sum that there can be."""
    nodes = forest.nodes
    leaf_sizes = np.where(nodes.feature == LEAF, np.abs(forest.values[:, 0]), 0)
    largest_sum = np.maximum.reduceat(leaf_sizes, nodes.roots[:-1]).sum() + abs(forest.base[0])
    return float(unit * (len(nodes.roots) + 4) * largest_sum)
