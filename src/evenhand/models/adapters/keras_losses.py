"""What a Keras model's loss says about its output."""

from __future__ import annotations

import json
import re

from evenhand.models.adapters.readings import Reading

# As a name, a function or a class: mse, mean_squared_error, MeanSquaredError and so on.
_REGRESSION_LOSS = re.compile(r'"(mean_?(squared|absolute)\w*|mse|mae|mape|msle|huber\w*|log_?cosh|poisson)"')


def compile_config_of(model: object) -> object:
    """The part that names the loss. Keras's own `get_compile_config` fails on a loss that it cannot save."""
    loss = getattr(model, "loss", None)
    if isinstance(loss, list | tuple | dict) and len(loss) == 1:
        (loss,) = loss.values() if isinstance(loss, dict) else loss
    name = loss if isinstance(loss, str) else getattr(loss, "__name__", type(loss).__name__)
    return {"loss": {"name": name, "from_logits": bool(getattr(loss, "from_logits", False))}}


def linear_reading(compile_config: object, outputs: int) -> Reading:
    """For a last layer without an activation. `compile_config` is as Keras saves it, or None."""
    loss = compile_config.get("loss") if isinstance(compile_config, dict) else None
    text = json.dumps(loss, default=str).lower()
    if '"from_logits": true' in text:
        return Reading("logits")
    if _REGRESSION_LOSS.search(text) and outputs == 1:
        return Reading("values")
    return Reading("logits" if outputs > 1 or "crossentropy" in text else "values", is_a_guess=True)
