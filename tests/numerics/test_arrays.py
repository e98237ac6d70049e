"""The quick stand-ins for NumPy's and pandas's functions, against those functions."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from evenhand.numerics.arrays import ranked
from evenhand.numerics.threads import on_threads
from evenhand.tables.frames import MAX_LEVELS, one_of_each, row_hashes

NUMBERS = st.lists(st.sampled_from([0.0, 1.0, 2.0, 5.0]), max_size=30) | st.lists(st.floats(), max_size=30)
TEXTS = st.lists(st.sampled_from(["a", "b", "", "é", "1", None]), min_size=1, max_size=20)


@given(NUMBERS)
def test_ranked_is_unique_with_its_inverse(numbers):
    values = np.array(numbers, dtype=float)
    for ours, numpys in zip(ranked(values), np.unique(values, return_inverse=True), strict=True):
        np.testing.assert_array_equal(ours, numpys)


@given(TEXTS, st.sampled_from(["str", object, "category"]))
def test_row_hashes_are_those_of_pandas(texts, dtype):
    frame = pd.DataFrame({"text": pd.Series(texts, dtype=dtype), "age": range(len(texts)), "gap": np.nan})
    as_stored = frame.astype({"age": float}).assign(text=[text or "" for text in texts]).sort_index(axis=1)
    expected = pd.util.hash_pandas_object(as_stored, index=False).tolist()
    positions, values = pd.factorize(frame.text, use_na_sentinel=False)
    assert row_hashes(frame).tolist() == expected
    assert row_hashes(frame, {"text": (positions, values.tolist())}).tolist() == expected


def test_one_of_each_keeps_a_value_that_only_the_last_row_holds():
    count = 3 * MAX_LEVELS
    frame = pd.DataFrame({"id": np.arange(count, dtype=float), "job": "clerk", "code": 1})
    frame.loc[count - 3, "id"] = np.nan
    frame.loc[count - 2, "job"] = "judge"
    frame.loc[count - 1, "code"] = 9
    assert one_of_each(frame).index.tolist() == [0, count - 3, count - 2, count - 1]


def test_threads_keep_the_order():
    assert on_threads(str, range(50), threads=4) == [str(number) for number in range(50)]
