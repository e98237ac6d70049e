"""The yes-or-no questions that trees ask about a row: first those about one feature, and then those about counters."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evenhand.cores.kernels import counted as kernel
from evenhand.numerics.arrays import Array

MOST_QUESTIONS = 32
"""About one counter, so that their answers fit in a word."""

KEY_RANGE = 2**64
KEY_MULTIPLIER = 0x4906BA494954CB65
"""CatBoost's CalcHash takes a key and the next term to KEY_MULTIPLIER * (key + KEY_MULTIPLIER * term)."""

_SPARE_HOME_BITS = 3  # a directory has 8 to 16 homes for each key, so that few keys share one


class Comparison(NamedTuple):
    """The question whether a feature is above a value or, for a category, equal to it."""

    feature: int
    value: float
    is_category: bool


class Counter(NamedTuple):
    """Questions that a table answers. A row's key is a hash of some categories and some comparisons' answers."""

    categories: list[int]  # features, each of which holds the hash of a category's value
    comparisons: list[int]
    keys: Array  # (keys,), as uint64
    answers: Array  # (keys + 1, questions). The last row is for any other key.


class Chosen(NamedTuple):
    """The features whose comparisons are to be made, and the numbers of some counters."""

    features: list[int]
    counters: Array


class Questions:
    """First come the comparisons, feature by feature, and then the questions of each counter in turn."""

    def __init__(self, comparisons: list[Comparison], counters: list[Counter]) -> None:
        self.comparisons = comparisons
        self._counters = counters
        self._feature_of = np.array([each.feature for each in comparisons], dtype=np.int64)
        self._borders = np.array([each.value for each in comparisons], dtype=np.float32)[:, None]  # as in CatBoost
        self._hashes = np.array([int(each.value) if each.is_category else 0 for each in comparisons])[:, None]
        self._categories = {each.feature for each in comparisons if each.is_category}
        features, firsts, counts = np.unique(self._feature_of, return_index=True, return_counts=True)
        self._about = dict(zip(features.tolist(), map(slice, firsts, firsts + counts), strict=True))  # by feature
        self._counter_arrays = _packed(counters, first_question=len(comparisons)) if counters else None
        self._comparison_count = len(comparisons)
        widths = [counter.answers.shape[1] for counter in counters]
        self._counter_of = np.repeat(np.arange(len(counters)), widths)  # by question, from the first counter's on

        self.reads = [frozenset({each.feature}) for each in comparisons]
        """For each question, the features that its answer depends on."""
        for counter, width in zip(counters, widths, strict=True):
            read = frozenset(counter.categories).union(*(self.reads[number] for number in counter.comparisons))
            self.reads += [read] * width

    def needed_for(self, questions: Array) -> Chosen:
        """What must be asked to answer these questions."""
        is_comparison = questions < self._comparison_count
        counters = np.unique(self._counter_of[questions[~is_comparison] - self._comparison_count])
        within = [number for counter in counters for number in self._counters[counter].comparisons]
        comparisons = np.union1d(questions[is_comparison], within).astype(np.int64)
        return Chosen(np.unique(self._feature_of[comparisons]).tolist(), counters.astype(np.int64))

    def ask(self, chosen: Chosen, numbers: Array, hashes: Array, bits: Array) -> None:
        """Fills in `bits`, shape (questions, rows). `numbers` and `hashes` are features by rows."""
        for feature in chosen.features:
            own = self._about[feature]
            if feature in self._categories:
                np.equal(hashes[feature], self._hashes[own], out=bits[own].view(bool))
            else:
                np.greater(numbers[feature], self._borders[own], out=bits[own].view(bool))
        if self._counter_arrays is not None:
            rows = bits.shape[1]
            room = (np.empty(rows, dtype=np.uint64), np.empty(rows, dtype=np.uint32))
            kernel.ask_counters(*self._counter_arrays, chosen.counters, hashes, bits, *room)


def _packed(counters: list[Counter], first_question: int) -> tuple[Array, Array, Array, Array, Array, Array]:
    """The first arguments of `kernel.ask_counters`, with the arrays of all counters end to end.

    A counter's keys are sorted, and end in the largest there is, which stands for any unknown one. A key's *home* is
    its leading bits, and the directory holds, for each home, the first entry that is not below it.
    """
    spans = []
    sources: list[int] = []
    factors = []
    directories = []
    keys = []
    outcomes = []
    first_home = first_entry = 0
    for counter in counters:
        terms = [*counter.categories, *counter.comparisons]
        # CalcHash is linear, so a key is a sum of its terms, each times a power of the multiplier.
        factors += [pow(KEY_MULTIPLIER, len(terms) - place + 1, KEY_RANGE) for place in range(len(terms))]
        of_sources = (len(sources), len(sources) + len(counter.categories), len(sources) + len(terms))
        sources += terms

        order = np.argsort(counter.keys)
        own_keys = counter.keys[order]
        home_bits = len(order).bit_length() + _SPARE_HOME_BITS
        shift = 64 - home_bits
        per_home = np.bincount((own_keys >> np.uint64(shift)).astype(np.int64), minlength=2**home_bits)
        directories.append((first_entry + np.cumsum(per_home) - per_home).astype(np.uint32))
        keys.append(np.append(own_keys, np.uint64(KEY_RANGE - 1)))
        questions = counter.answers.shape[1]
        words = counter.answers @ (1 << np.arange(questions))
        outcomes.append(np.append(words[order], words[-1]).astype(np.uint32))

        unseen = first_entry + len(order)
        spans.append((*of_sources, first_home, shift, unseen, first_question, questions))
        first_home += 2**home_bits
        first_entry = unseen + 1
        first_question += questions
    return (
        np.array(spans, dtype=np.int64),
        np.array(sources, dtype=np.int64),
        np.array(factors, dtype=np.uint64),
        np.concatenate(directories),
        np.concatenate(keys),
        np.concatenate(outcomes),
    )
