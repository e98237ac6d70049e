"""Row hashes and the table that they key."""

import numpy as np

from evenhand.numerics.hashing import hash_cells, hash_rows, rehash_changed
from evenhand.numerics.keys import KeyTable


def test_keys_tell_rows_apart_on_a_domain_beyond_64_bits():
    rows = np.vstack([np.eye(137), np.eye(137) * 2, np.eye(137)[:5], -np.zeros((1, 137)), np.zeros((1, 137))])
    numbers, fresh = KeyTable().add(hash_rows(rows, np.arange(137)))
    assert fresh.sum() == 2 * 137 + 1
    assert numbers[274:279].tolist() == [0, 1, 2, 3, 4]


def test_hashes_are_those_that_release_0_1_0_stored_wherever_a_row_stands_in_its_batch():
    rows = np.tile([[0, 1.5, np.nan], [-0.0, 7, np.inf], [3, -2, 40]], (100, 1))
    columns = np.arange(3)
    quarters = np.array([[0, 0, 0], [4, 8, 100], [np.inf, 3, 3]])
    keys = [6262723046757638611, 18181017653697491946, 9482491757443754588]
    cells = [6249334536029245047, 5867643115817832784, 8460080745680684013]
    assert hash_rows(rows, columns).tolist() == keys * 100
    assert hash_cells(rows, columns, quarters).tolist() == cells * 100


def test_updated_hashes_equal_those_of_the_changed_rows():
    rng = np.random.default_rng(0)
    values = [0.0, -0.0, np.nan, -np.nan, -3, 1.5, 2, 7, 500]
    rows = rng.choice(values, (500, 4))
    hashed = np.array([0, 1, 3])
    quarters = np.array([[0, 0, 0, 1], [4, 8, 8, 100], [np.inf, 3, 3, 3]])
    keys = hash_rows(rows, hashed)
    cells = hash_cells(rows, hashed, quarters)

    columns = rng.choice(hashed, len(rows))
    new = rng.choice(values, len(rows))
    rehash_changed(keys, cells, columns, rows[np.arange(len(rows)), columns], new, quarters)
    rows[np.arange(len(rows)), columns] = new
    assert keys.tolist() == hash_rows(rows, hashed).tolist()
    assert cells.tolist() == hash_cells(rows, hashed, quarters).tolist()
