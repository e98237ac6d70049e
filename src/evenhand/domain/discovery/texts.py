"""Finds links in columns that a test would otherwise carry unchanged: gendered words, and dates of birth."""

from __future__ import annotations

import re
from collections import Counter, defaultdict

import numpy as np

from evenhand.domain.column import Column
from evenhand.domain.dates import DateForm
from evenhand.domain.formulas import quoted
from evenhand.domain.inference import MAX_CODES
from evenhand.domain.links import LinkSpec
from evenhand.numerics.arrays import Array

_FEWEST_ROWS = 5  # of a group, with words that are its own
_MOSTLY = 0.7  # of a group's gendered words; a note speaks of other people too
_CLOSE_TO_BIRTH = 0.25  # of the ages' standard deviation; people apply in different years

# "her" becomes the first word that it is paired with, and stands for "his" more often than for "him".
_PRONOUNS = [("he", "she"), ("his", "her"), ("him", "her"), ("his", "hers"), ("himself", "herself")]
_TITLES = [("Mr", "Ms"), ("Mr", "Mrs"), ("Mr", "Miss"), ("Sir", "Madam")]
_MALE, _FEMALE = ({word.lower() for word in words} for words in zip(*_PRONOUNS, *_TITLES, strict=True))
# In lower case, "miss" is a verb.
_GENDERED = re.compile(rf"\b(?:Miss|MISS|(?i:{'|'.join(sorted((_MALE | _FEMALE) - {'miss'}))}))\b")


def discover_words(protected: Column, own: Array, column: Column, codes: Array) -> LinkSpec | None:
    """English titles and pronouns, if some groups mostly have the male ones and others the female ones."""
    groups = np.unique(own[~np.isnan(own)])
    if len(groups) > MAX_CODES:
        return None
    distinct, places = np.unique(codes, return_inverse=True)
    texts = [text if isinstance(text, str) else "" for text in column.decode(distinct).tolist()]
    # A column of single words is a category, which takes a map of values.
    if not any(" " in text.strip() for text in texts):
        return None
    words_by_text = [{word.lower() for word in _GENDERED.findall(text)} for text in texts]
    counts: dict[float, Counter[str]] = defaultdict(Counter)
    for group, place in zip(own.tolist(), places.tolist(), strict=True):
        counts[group].update(words_by_text[place])
    sides = {protected.value_of(group): _side_of(counts[group]) for group in groups.tolist()}
    if not {0, 1} <= set(sides.values()):
        return None
    seen = sum(counts.values(), Counter[str]())
    pairs = _PRONOUNS if any(seen[word] for pair in _PRONOUNS for word in pair) else []
    titles = [(male, female) for male, female in _TITLES if seen[female.lower()]]
    titles.sort(key=lambda pair: -seen[pair[1].lower()])
    pairs = [*pairs, *(titles or _TITLES[: seen["mr"] > 0])]
    named = {group: side for group, side in sides.items() if side is not None and group is not None}
    return {"words": {group: [pair[side] for pair in pairs] for group, side in named.items()}}


def _side_of(counts: Counter[str]) -> int | None:
    """0 if the words are mostly male, 1 if mostly female."""
    for side, words in enumerate((_MALE, _FEMALE)):
        if sum(counts[word] for word in words) >= max(_FEWEST_ROWS, _MOSTLY * counts.total()):
            return side
    return None


def discover_birth_date(protected: Column, ages: Array, column: Column, codes: Array) -> LinkSpec | None:
    """A formula in years, if the column's dates lie a year earlier for each year of age."""
    if not protected.numeric or protected.dates is not None or len(np.unique(ages)) <= MAX_CODES:
        return None
    cells = column.decode(codes)
    dates = DateForm.of(cells)
    if dates is None:
        return None
    today = dates.years(cells) + ages
    today = today[~np.isnan(today)]
    if len(today) <= MAX_CODES or today.std() > _CLOSE_TO_BIRTH * np.nanstd(ages):
        return None
    return f"{round(np.median(today))} - {quoted(protected.name)}"
