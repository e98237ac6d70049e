"""The features of a CatBoost model: its numbers as they are, and for each category the hash of its value."""

from __future__ import annotations

import numpy as np
import pandas as pd

from evenhand.models.adapters import catboost_categories
from evenhand.models.adapters.libraries import Table
from evenhand.numerics.arrays import Array


class CatBoostFeatures:
    """Makes a matrix of shape (rows, features). A category's value that CatBoost would refuse becomes NaN."""

    def __init__(self, categories: list[int]) -> None:
        self._categories = categories
        self._hash_by_text: dict[str, int] = {}

    def __call__(self, table: Table) -> Array:
        frame = pd.DataFrame(table.toarray() if hasattr(table, "toarray") else table)
        if not self._categories:
            return frame.to_numpy(dtype=float, na_value=np.nan)
        features = np.empty(frame.shape)
        is_number = np.ones(frame.shape[1], dtype=bool)
        is_number[self._categories] = False
        features[:, is_number] = frame.iloc[:, is_number].to_numpy(dtype=float, na_value=np.nan)

        coded = [pd.factorize(frame.iloc[:, position], use_na_sentinel=False) for position in self._categories]
        texts_by_column = [[catboost_categories.text_of(value) for value in values] for _, values in coded]
        new_texts = {
            text for texts in texts_by_column for text in texts if text is not None
        } - self._hash_by_text.keys()
        self._hash_by_text |= catboost_categories.hashes_of(new_texts)
        for position, (codes, _), texts in zip(self._categories, coded, texts_by_column, strict=True):
            hashes = np.array([np.nan if text is None else self._hash_by_text[text] for text in texts])
            features[:, position] = hashes[codes]
        return features
