"""How unevenly findings are shared among seeds."""

import numpy as np
import pytest

from evenhand.searching.inequality import inequality


def test_gini_equals_the_mean_difference():
    counts = np.array([0, 0, 3, 10, 1, 6])
    assert inequality(counts)["gini"] == pytest.approx(np.abs(counts[:, None] - counts).mean() / (2 * counts.mean()))
    assert inequality(counts)["lorenz"][-2] == pytest.approx([5 / 6, 0.5])
