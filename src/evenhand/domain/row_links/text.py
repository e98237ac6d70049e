"""Free text whose titles, pronouns or names change with a protected value."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from evenhand.domain.links import LinkSpec, has_words
from evenhand.domain.row_links.base import Codes, RowLink
from evenhand.domain.schema import Schema
from evenhand.domain.words import Words
from evenhand.errors import ConfigError
from evenhand.numerics.arrays import Array, Rows, differ

_SAMPLE_ROWS = 2000
_EXAMPLE = 'words = { Male = ["he", "Mr"], Female = ["she", "Ms"] }'


def words_of(spec: LinkSpec, place: str) -> Words:
    """The words of a link for which `has_words` holds, checked."""
    assert isinstance(spec, Mapping)
    lists = [[words] if isinstance(words, str) else words for words in spec["words"].values()]
    are_lists = all(isinstance(words, list | tuple) and len(words) for words in lists)
    if len(spec) > 1 or len(lists) < 2 or not are_lists:
        raise ConfigError(f"{place} takes a list of words for each of two or more groups, and no more: {_EXAMPLE}.")
    if not all(isinstance(word, str) and word.strip() for words in lists for word in words):
        raise ConfigError(f"{place}.words holds something that is no word. Write them as in {_EXAMPLE}.")
    if len({len(words) for words in lists}) > 1:
        lengths = " and ".join(f"{len(words)} for {group}" for group, words in zip(spec["words"], lists, strict=True))
        raise ConfigError(f"{place}.words lists {lengths}. Words pair up by position, so give each group as many.")
    return Words(lists)


class TextLink(RowLink):
    """Chooses the version of a text. `Column` describes how a code stands for a text and its version."""

    def __init__(self, schema: Schema, protected: int, name: str, spec: LinkSpec, place: str) -> None:
        assert has_words(spec)
        self.name = name
        self.spec = spec
        self.position = schema.positions[name]
        words = schema.columns[self.position].words
        if words is None:
            raise ConfigError(f"{place}: words need a column of text. Give this one a map of values, or a formula.")
        self.words = words
        self.groups = [schema.columns[protected].code_of(group, f"{place}.words") for group in spec["words"]]
        self.columns = (self.position,)
        self.sources = (protected,)

    def version_for(self, protected: Array) -> Array:
        """The version for each protected value, or 0 for a value that has no words."""
        return np.select([protected == group for group in self.groups], list(range(1, len(self.groups) + 1)))

    def follow(self, row: Codes, twin: Codes) -> Codes:
        (source,) = self.sources
        rewritten = self.fitted({**row, source: twin[source]})[self.position]
        return {self.position: np.where(differ(row[source], twin[source]), rewritten, row[self.position])}

    def fitted(self, row: Codes) -> Codes:
        return {self.position: self._as_written(row) + self.version_for(row[self.sources[0]])}

    def canonical(self, row: Codes) -> Codes:
        return {self.position: self._as_written(row) + self.words.neutral}

    def _as_written(self, row: Codes) -> Array:
        codes: Array = row[self.position] - row[self.position] % self.words.versions
        return codes

    def mismatch(self, schema: Schema, rows: Rows, option: str) -> str | None:
        """A text may well speak of other people too, so only lists that are the wrong way round are caught."""
        codes = self.codes_in(rows[:: 1 + len(rows) // _SAMPLE_ROWS])
        texts = schema.columns[self.position].decode(codes[self.position]).tolist()
        own_words = [{word.lower() for word in words} for words in self.words.lists]
        own = 0
        others = 0
        for text, version in zip(texts, self.version_for(codes[self.sources[0]]), strict=True):
            found = self.words.pattern.findall(text) if isinstance(text, str) and version else []
            own_count = sum(word.lower() in own_words[version - 1] for word in found)
            own += own_count
            others += len(found) - own_count
        if not own + others:
            return f"No real row holds a word that {option} names. Check the link against the data."
        if own >= others / (len(own_words) - 1) / 2:
            return None
        return f"The real rows contradict {option}: most of the words in them are listed for another group. Check that."
