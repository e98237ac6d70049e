"""The contents of `result.json`, as types that mypy checks. This package alone defines that stored format.

A release may add keys. It may not remove one or change its meaning, because saved results must keep opening.
"""

FORMAT = 1
