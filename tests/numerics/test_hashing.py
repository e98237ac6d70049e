"""Row hashes and the table that they key."""

import numpy as np

from evenhand.numerics.hashing import KeyTable, hash_rows


def test_keys_tell_rows_apart_on_a_domain_beyond_64_bits():
    rows = np.vstack([np.eye(137), np.eye(137) * 2, np.eye(137)[:5], -np.zeros((1, 137)), np.zeros((1, 137))])
    numbers, fresh = KeyTable().add(hash_rows(rows, np.arange(137)))
    assert fresh.sum() == 2 * 137 + 1
    assert numbers[274:279].tolist() == [0, 1, 2, 3, 4]
