"""What a PyTorch module's output is, as far as a sample and the operations that made it show."""

from __future__ import annotations

from evenhand.models.adapters.libraries import Tensor
from evenhand.models.adapters.readings import Reading

_SUM_TOLERANCE = 1e-3  # how far from 1 a row's probabilities may add up to

# How autograd's names for its operations begin, as in "ViewBackward0".
_REARRANGING = ("View", "UnsafeView", "Reshape", "Squeeze", "Select", "Slice", "Cat", "Unsq", "ToCopy", "Clone")
_LINEAR = ("Addmm", "Mm", "Linear")
_SQUASHING = ("Sigmoid", "Softmax")
_LOGARITHMS = ("LogSigmoid", "LogSoftmax")


def holds_logarithms(output: Tensor) -> bool:
    """Whether a sample, shape (rows, outputs), holds the logarithms of probabilities."""
    values = output.detach()
    return _last_operation(output).startswith(_LOGARITHMS) or _are_distributions(values.exp())


def usual_reading(output: Tensor, threshold: float | None) -> Reading:
    """For a sample of shape (rows, outputs). Logarithms count as probabilities, since the adapter undoes them."""
    if not output.is_floating_point():
        return Reading(None)
    values = output.detach()
    operation = _last_operation(output)
    is_in_range = bool(values.min() >= 0 and values.max() <= 1)
    if (operation.startswith(_SQUASHING) and is_in_range) or _are_distributions(values) or holds_logarithms(output):
        return Reading("probabilities")
    cuts_no_probability = threshold is not None and not 0 < threshold < 1
    if values.shape[1] == 1 and cuts_no_probability:
        return Reading("values", is_a_guess=True)
    # A sample of logits may happen to lie between 0 and 1, so the last operation counts too.
    looks_like_logits = not is_in_range or operation.startswith(_LINEAR)
    return Reading("logits" if looks_like_logits else "probabilities", is_a_guess=True)


def _are_distributions(values: Tensor) -> bool:
    adds_up = (values.sum(dim=1) - 1).abs() < _SUM_TOLERANCE
    return bool(values.shape[1] > 1 and (values >= 0).all() and adds_up.all())


def _last_operation(output: Tensor) -> str:
    """Follows the autograd graph backwards, past the operations that only move values about."""
    operation = output.grad_fn
    while operation is not None and operation.name().startswith(_REARRANGING):
        operation, _ = operation.next_functions[0]
    return "" if operation is None else str(operation.name())
