"""Features for a forest, in which a category stays one code however many features its encoder makes of it."""

from __future__ import annotations

from dataclasses import replace
from typing import Self

import numpy as np

from evenhand.cores.forest import Forest
from evenhand.cores.splits import LEAF, NO_SET
from evenhand.domain.schema import Schema
from evenhand.numerics.arrays import Array, Rows
from evenhand.study.features.dense import Features
from evenhand.study.features.probing import Lookup, Transformers

_FEATURES_AT_ONCE = 256  # of one category, at every level


class ForestFeatures(Features):
    """`forest` is the model's forest, rewritten to read these features: first the categories' codes, then the rest.

    A split on a category's feature becomes a split on the set of its levels that go left. So the work for a row grows
    with the columns of the table, and not with their levels.
    """

    def __init__(self, transformers: Transformers, sample: Rows, original: Forest) -> None:
        super().__init__(transformers, sample, exact=True)
        self._original = original
        lookups = self._effects.lookups
        is_kept = np.ones(self.width, dtype=bool)
        for lookup in lookups.values():
            is_kept[lookup.features] = False
        self._kept = np.flatnonzero(is_kept)
        self._place_of_kept = len(lookups) + np.cumsum(is_kept) - 1  # by feature of the original
        self.width = len(lookups) + len(self._kept)
        self.has_slopes = False

        # Most features are a code or a copy, and so are taken from the row in one step.
        self._columns = np.full(self.width, -1)
        self._columns[: len(lookups)] = self._categories
        self._columns[self._place_of_kept[self._copied_features]] = self._copied_columns
        self._constants = np.flatnonzero(self._columns < 0)
        self._constant_values = self._effects.template_features[self._kept[self._constants - len(lookups)]]
        refused = (self._refused_levels(lookup) for lookup in lookups.values())
        self._refused = {place: is_refused for place, is_refused in enumerate(refused) if is_refused.any()}
        self.forest = self._rewritten()

    def for_schema(self, schema: Schema, sample: Rows) -> Self:
        return type(self)(replace(self._transformers, schema=schema), sample, self._original)

    def __call__(self, rows: Rows) -> Array:
        if self._needs_transformers(rows):
            features = np.hstack([rows[:, self._categories], self._transformed(rows, self._kept)])
        else:
            features = rows.take(self._columns, axis=1)
            features[:, self._constants] = self._constant_values
            features[:, self._place_of_kept[self._line.features]] = self._on_lines(rows)
        for place, is_refused in self._refused.items():
            # A forest hands a row with an infinite feature to the model.
            features[is_refused[features[:, place].astype(np.intp)], place] = np.inf
        return features

    def _refused_levels(self, lookup: Lookup) -> Array:
        """Which levels of a category give a feature that the library might refuse."""
        forest = self._original
        template_features = self._effects.template_features
        moved = np.unique(lookup.features)

        def refusals(values: Array) -> Array:
            return forest.is_refused(forest.as_library_reads(values)).astype(int)

        gained = refusals(lookup.values) - refusals(template_features[lookup.features])
        counts = refusals(template_features[moved]).sum() + np.bincount(lookup.levels, gained, lookup.level_count)
        return np.asarray(counts > 0)

    def _rewritten(self) -> Forest:
        nodes = self._original.nodes
        splits_by_feature = nodes.splits_by_feature()
        feature = np.where(nodes.feature == LEAF, LEAF, self._place_of_kept[nodes.feature])
        set_number = nodes.set_number.copy()
        sets = list(nodes.sets)
        is_tested = np.isin(np.arange(len(self._place_of_kept)), list(splits_by_feature))
        for place, lookup in enumerate(self._effects.lookups.values()):
            tested = np.unique(lookup.features[is_tested[lookup.features]])
            for start in range(0, len(tested), _FEATURES_AT_ONCE):
                some = tested[start : start + _FEATURES_AT_ONCE]
                by_feature = self._original.as_library_reads(lookup.by_level(some, self._effects.template_features).T)
                for number, values in zip(some.tolist(), by_feature, strict=True):
                    splits = splits_by_feature[number]
                    kinds, kind_of_split = self._kinds_of(splits)
                    feature[splits] = place
                    set_number[splits] = len(sets) + kind_of_split
                    sets += [nodes.goes_left(split, values) for split in kinds]
        return replace(self._original, nodes=nodes._replace(feature=feature, set_number=set_number, sets=sets))

    def _kinds_of(self, splits: Array) -> tuple[Array, Array]:
        """Among splits on one feature, the first of each that asks another question, and which each split asks."""
        nodes = self._original.nodes
        set_numbers = nodes.set_number[splits]
        _, ranks = np.unique(np.where(set_numbers == NO_SET, nodes.threshold[splits], 0), return_inverse=True)
        questions = np.where(set_numbers == NO_SET, ranks, -1 - set_numbers) * 2 + nodes.missing_left[splits]
        _, firsts, kind_of_split = np.unique(questions, return_index=True, return_inverse=True)
        return splits[firsts], kind_of_split
