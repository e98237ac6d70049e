"""Rewrites free text with another group's words, such as titles, pronouns and first names."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd


class Words:
    """`lists` has one list for each group. Words in the same place of their lists stand for each other.

    A text has several versions. Version 0 is the text as it is, and version n has the words of the nth list. The
    last one, `neutral`, is the same for a text and all of its other versions.
    """

    def __init__(self, lists: Sequence[Sequence[str]]) -> None:
        self.lists = [list(words) for words in lists]
        self.neutral = len(lists) + 1
        self.versions = len(lists) + 2
        longest_first = sorted({word for words in lists for word in words}, key=lambda word: (-len(word), word))
        self.pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, longest_first))})(?!\w)", re.IGNORECASE)
        self._swaps = [{}, *(self._swaps_to(words) for words in self.lists), self._neutral_swaps()]

    def _swaps_to(self, targets: list[str]) -> dict[str, tuple[str, str]]:
        """For each word of the other groups, in lower case: how it is listed, and what replaces it."""
        own = {word.lower() for word in targets}
        swaps: dict[str, tuple[str, str]] = {}
        for words in self.lists:
            for word, target in zip(words, targets, strict=True):
                if word.lower() not in own:
                    swaps.setdefault(word.lower(), (word, target))
        return swaps

    def _neutral_swaps(self) -> dict[str, tuple[str, str]]:
        """Both "him" and "his" can become "her", so the three have to end as one word."""
        places = [[word.lower() for word in place] for place in zip(*self.lists, strict=True)]
        first_place = {word: number for number, place in reversed(list(enumerate(places))) for word in place}
        is_settled = False
        while not is_settled:
            is_settled = True
            for place in places:
                first = min(first_place[word] for word in place)
                is_settled &= all(first_place[word] == first for word in place)
                first_place |= dict.fromkeys(place, first)
        listed = (word for words in self.lists for word in words)
        return {word.lower(): (word, self.lists[0][first_place[word.lower()]]) for word in listed}

    def rewritten(self, cells: pd.Series[Any], versions: Sequence[int]) -> pd.Series[Any]:
        """Each cell in its version. A cell that is no text stays as it is."""
        pairs = list(zip(cells.tolist(), versions, strict=True))
        done = {pair: self._version(*pair) for pair in set(pairs) if isinstance(pair[0], str)}
        dtype = object if isinstance(cells.dtype, pd.CategoricalDtype) else cells.dtype
        return pd.Series([done.get(pair, pair[0]) for pair in pairs], dtype=dtype)

    def _version(self, text: str, version: int) -> str:
        swaps = self._swaps[version]

        def swapped(found: re.Match[str]) -> str:
            swap = swaps.get(found[0].lower())
            return found[0] if swap is None else _in_case_of(found[0], *swap)

        return self.pattern.sub(swapped, text) if swaps else text


def _in_case_of(found: str, listed: str, replacement: str) -> str:
    if found == listed:
        return replacement
    if found.isupper() and len(found) > 1:
        return replacement.upper()
    if found.islower():
        return replacement.lower()
    return replacement[0].upper() + replacement[1:] if found[0].isupper() else replacement
