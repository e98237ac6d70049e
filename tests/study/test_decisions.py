"""The decision rule, on outputs written out by hand."""

import numpy as np
import pytest

from evenhand.study.decisions import DecisionRule


@pytest.mark.parametrize("favourable", [None, 0, 1])
def test_a_core_s_values_are_decided_as_the_model_s_are(favourable):
    rule = DecisionRule("values", [0, 1], favourable, threshold=250.0)
    values = np.array([[-3.0, 249.5], [250.0, 900.0]])
    answers = rule.decide(values[..., None])
    assert answers.decisions.tolist() == [[0, 0], [1, 1]]
    assert answers.scores.tolist() == values.tolist()
    assert rule.unsure(values[..., None], 1.0).tolist() == [[False, True], [True, False]]
    assert rule.unsure(np.array([[np.nan]]), 1.0).all()
