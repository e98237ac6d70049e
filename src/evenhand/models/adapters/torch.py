"""PyTorch modules that take one matrix of numbers and return logits or probabilities."""

from __future__ import annotations

import copy
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeAlias

import pandas as pd

from evenhand.cores.autograd import Autograd
from evenhand.cores.network import NotDense
from evenhand.errors import ConfigError, require
from evenhand.models.adapters.libraries import Tensor, TorchModule
from evenhand.models.adapters.torch_layers import as_array, read_network
from evenhand.models.base import Model, ModelParts, as_matrix
from evenhand.numerics.arrays import Array

_OutputForm: TypeAlias = Literal["logits", "probabilities", "log probabilities"]

_SUM_TOLERANCE = 1e-3  # how far from 1 a row's probabilities may add up to

# How autograd's names for its operations begin, as in "ViewBackward0".
_REARRANGING = ("View", "Reshape", "Squeeze", "Select", "Slice", "Cat", "Unsq")
_LINEAR = ("Addmm", "Mm", "Linear")


class TorchModel(Model):
    """A `torch.nn.Module`. Works on a copy in evaluation mode, so the user's module keeps its mode and device.

    `batch_size` is for an exported program that takes only one number of rows.
    """

    description = "PyTorch module"

    def __init__(self, module: TorchModule, device: str = "cpu", batch_size: int | None = None) -> None:
        torch = require("torch", "A PyTorch model", "torch")
        try:
            self.device = torch.empty(0, device=device).device
        except (AssertionError, RuntimeError) as error:
            raise ConfigError(f"PyTorch cannot use the device {device!r} here ({error}). Try --device cpu.") from None
        self.module = copy.deepcopy(module).to(self.device)
        if not isinstance(module, torch.fx.GraphModule):  # an exported program keeps the mode that it was saved in
            self.module.eval()
        self._batch_size = batch_size
        float_dtypes = (parameter.dtype for parameter in self.module.parameters() if parameter.is_floating_point())
        self._dtype = next(float_dtypes, torch.float32)
        self._output_form: _OutputForm | None = None  # known after the first prediction

    def predict(self, frame: pd.DataFrame) -> Array:
        return self._forward(as_matrix(frame))

    def parts(self) -> ModelParts | None:
        if self.device.type == "cpu":
            with suppress(NotDense):
                return ModelParts(read_network(self.module))
        return ModelParts(Autograd(self._forward, self._backward))

    def limit_threads(self, threads: int) -> None:
        require("torch", "A PyTorch model").set_num_threads(threads)

    def tensor(self, values: Array) -> Tensor:
        """The array, in the module's dtype and on its device."""
        import torch

        return torch.tensor(values, dtype=self._dtype, device=self.device)

    def chances(self, inputs: Tensor) -> Tensor:
        """Probabilities, whichever form the module answers in: (rows, features) to (rows, outputs)."""
        output = self._output(inputs)
        if self._output_form == "logits":
            return output.sigmoid() if output.shape[1] == 1 else output.softmax(dim=1)
        if self._output_form == "log probabilities":
            return output.exp()
        return output

    def _forward(self, features: Array) -> Array:
        import torch

        inputs = self.tensor(features)
        if self._output_form is None:
            with torch.enable_grad():  # so that the output records the operations that made it
                self._output_form = _form_of(self._output(inputs.clone().requires_grad_()))
        with torch.no_grad():
            return as_array(self.chances(inputs))

    def _backward(self, features: Array, weights: Array) -> Array:
        """The gradient, shape (rows, features), of the probabilities' sum under weights of shape (rows, outputs)."""
        import torch

        with torch.enable_grad():
            inputs = self.tensor(features).requires_grad_()
            weighted_sum = (self.chances(inputs) * self.tensor(weights)).sum()
            (gradient,) = torch.autograd.grad(weighted_sum, inputs)
        return as_array(gradient)

    def _output(self, inputs: Tensor) -> Tensor:
        """What the module returns, or the first of several things that it returns, with shape (rows, outputs)."""
        output = self.module(inputs) if self._batch_size is None else self._in_batches(inputs, self._batch_size)
        if isinstance(output, tuple | list):
            output = output[0]
        return output.reshape(inputs.shape[0], -1)

    def _in_batches(self, inputs: Tensor, batch_size: int) -> Tensor:
        """The last batch is filled up with rows from the start, and their answers are dropped."""
        import torch

        count = len(inputs)
        padding = -count % batch_size
        padded = inputs[torch.arange(count + padding) % count]
        outputs = [self.module(batch) for batch in padded.split(batch_size)]
        return torch.cat(outputs)[:count]


def _form_of(output: Tensor) -> _OutputForm:
    """Judges from a sample of the module's output, shape (rows, outputs)."""
    values = output.detach()
    if values.shape[1] == 1:
        # A sample of logits may happen to lie between 0 and 1, so the last operation counts too.
        is_out_of_range = values.min() < 0 or values.max() > 1
        return "logits" if is_out_of_range or _comes_from_linear_layer(output) else "probabilities"
    if _are_distributions(values):
        return "probabilities"
    return "log probabilities" if _are_distributions(values.exp()) else "logits"


def _are_distributions(values: Tensor) -> bool:
    adds_up = (values.sum(dim=1) - 1).abs() < _SUM_TOLERANCE
    return bool((values >= 0).all() and adds_up.all())


def _comes_from_linear_layer(output: Tensor) -> bool:
    """Follows the autograd graph backwards, past the operations that only move values about."""
    operation = output.grad_fn
    while operation is not None and operation.name().startswith(_REARRANGING):
        operation, _ = operation.next_functions[0]
    return operation is not None and operation.name().startswith(_LINEAR)


def load_torch(path: Path, device: str) -> TorchModel:
    """Opens an exported program (`.pt2`), or else TorchScript."""
    torch = require("torch", f"The model {path}", "torch")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if path.suffix == ".pt2":
            program = torch.export.load(str(path))
            if program.range_constraints:  # exported for any number of rows
                return TorchModel(program.module(), device)
            example_arguments, _ = program.example_inputs
            return TorchModel(program.module(), device, batch_size=len(example_arguments[0]))
        try:
            return TorchModel(torch.jit.load(str(path), map_location="cpu"), device)
        except RuntimeError:
            raise ConfigError(
                f"{path} is not TorchScript, and may hold only weights. Save it with torch.export.save() as .pt2, "
                "or name the module as module:attribute."
            ) from None
