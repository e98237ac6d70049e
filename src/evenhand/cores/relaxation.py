"""The two straight lines between which a ReLU lies, while its input stays within a range."""

from __future__ import annotations

from typing import Any

import numpy as np

_TINY = 1e-300  # guards a division by zero


def lines_around_relu(lower: Any, upper: Any) -> tuple[Any, Any, Any]:
    """The slope and the intercept of the line above, and the slope of the one below, which passes through zero.

    The line above joins the ReLU's two ends. The line below is y = x or y = 0, whichever stays closer. This takes
    arrays, and also single numbers when it is compiled.
    """
    negative_end = np.minimum(lower, 0.0)
    positive_end = np.maximum(upper, 0.0)
    slope_above = positive_end / np.maximum(positive_end - negative_end, _TINY)
    return slope_above, -slope_above * negative_end, 1.0 * (upper > -lower)
