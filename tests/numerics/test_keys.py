"""The set and the table of hashes, against Python's own."""

import numpy as np
import pytest

from evenhand.numerics.keys import KeySet, KeyTable, first_of_each


def batches(step):
    """With many repeats, and enough keys to make a table grow twice. A large step makes them collide."""
    rng = np.random.default_rng(0)
    return [rng.integers(1, 6000, size).astype(np.uint64) * np.uint64(step) for size in (0, 1, 600, 30, 900, 9000)]


@pytest.mark.parametrize("step", [1, 2**9])
def test_a_table_numbers_keys_in_order_of_arrival(step):
    table = KeyTable()
    expected = {}
    for keys in batches(step):
        numbers, is_new = table.add(keys)
        for key, number, new in zip(keys.tolist(), numbers, is_new, strict=True):
            assert new == (key not in expected)
            assert number == expected.setdefault(key, len(expected))
        assert len(table) == len(expected)


@pytest.mark.parametrize("step", [1, 2**9])
def test_a_set_knows_what_was_added_and_nothing_else(step):
    known = KeySet()
    expected = set()
    for keys in batches(step):
        assert known.lacks(keys).tolist() == [key not in expected for key in keys.tolist()]
        assert sorted(keys[known.add(keys)].tolist()) == sorted(set(keys.tolist()) - expected)
        expected.update(keys.tolist())
        assert len(known) == len(expected)


def test_the_first_of_each_key_is_marked():
    keys = batches(1)[-1]
    _, first_places = np.unique(keys, return_index=True)
    assert np.flatnonzero(first_of_each(keys)).tolist() == sorted(first_places)
