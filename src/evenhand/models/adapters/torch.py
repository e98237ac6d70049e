"""PyTorch modules that take numbers and return logits, probabilities or values."""

from __future__ import annotations

import copy
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evenhand.config.keys import OutputReading
from evenhand.cores.autograd import Autograd
from evenhand.cores.building import NotDense
from evenhand.errors import ConfigError, ModelError, require
from evenhand.models.adapters import feeds, readings, torch_outputs
from evenhand.models.adapters.feeds import Feed
from evenhand.models.adapters.libraries import Tensor, TorchModule
from evenhand.models.adapters.torch_calls import Signature, has_embedding, require_one_input
from evenhand.models.adapters.torch_layers import as_array, read_network
from evenhand.models.base import NOT_A_DENSE_CLASSIFIER, Model, ModelParts, NoFastPath, as_matrix
from evenhand.numerics.arrays import Array


class TorchModel(Model):
    """A `torch.nn.Module`. Works on a copy in evaluation mode, so the user's module keeps its mode and device."""

    description = "PyTorch module"
    one_against_all = True  # two sigmoids side by side need not add up to 1

    def __init__(self, module: TorchModule, device: str = "cpu") -> None:
        torch = require("torch", "A PyTorch model", "torch")
        try:
            self.device = torch.empty(0, device=device).device
        except (AssertionError, RuntimeError) as error:
            raise ConfigError(f"PyTorch cannot use the device {device!r} here ({error}). Try --device cpu.") from None
        self._signature = Signature.of(module)
        self.module = copy.deepcopy(module).to(self.device)
        float_dtypes = (parameter.dtype for parameter in self.module.parameters() if parameter.is_floating_point())
        self._dtype = next(float_dtypes, torch.float32)
        if self._signature is None:
            require_one_input(module)
            self.module.eval()  # not for an exported program, which keeps the mode that it was saved in
        else:
            feeds.describe_inputs(self, self._signature.feeds)
            dtypes = set(self._signature.dtypes)
            self._dtype = dtypes.pop() if len(dtypes) == 1 else torch.float64  # which holds any of them
        self._given: OutputReading | None = None
        self._threshold: float | None = None
        # A module records nothing about its output, so these are known only after the first prediction.
        self._has_answered = False
        self._gives_logits = False
        self._gives_logarithms = False

    def settle_output(self, given: OutputReading | None, threshold: float | None) -> None:
        self._given = given
        self._threshold = threshold

    def predict(self, frame: pd.DataFrame) -> Array:
        return self._forward(as_matrix(frame))

    def parts(self) -> ModelParts | None:
        takes_integers = any(feed.takes_integers for feed in self._feeds())
        if self.regression or takes_integers:
            raise NoFastPath(NOT_A_DENSE_CLASSIFIER)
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
        """Probabilities, in whichever form they come, or the module's values: (rows, features) to (rows, outputs)."""
        output = self._output(inputs)
        if self._gives_logits:
            return output.sigmoid() if output.shape[1] == 1 else output.softmax(dim=1)
        return output.exp() if self._gives_logarithms else output

    def _feeds(self) -> list[Feed]:
        """Empty for a module that takes one matrix of floats, of a width that it does not state."""
        if self._signature is not None:
            return self._signature.feeds
        return [] if self._dtype.is_floating_point else [Feed("input", (self.width or 0,), takes_integers=True)]

    def _forward(self, features: Array) -> Array:
        import torch

        for feed, columns in zip(self._feeds(), feeds.column_ranges(self._feeds()), strict=True):
            feeds.require_integers(feed, features[:, columns])
        if not self._has_answered:
            self._judge_output(self._first_output(features))
        with torch.no_grad():
            return as_array(self.chances(self.tensor(features)))

    def _first_output(self, features: Array) -> Tensor:
        """With a record of the operations that made it."""
        import torch

        try:
            with torch.enable_grad():
                return self._output(self.tensor(features).requires_grad_(self._dtype.is_floating_point).clone())
        except RuntimeError:
            # An embedding looks up integers, but the module may or may not make them of its input itself.
            may_take_floats = self._signature is None and self._dtype.is_floating_point
            if not (may_take_floats and has_embedding(self.module) and (features == np.rint(features)).all()):
                raise
        self._dtype = torch.int64
        self.width = features.shape[1]
        return self._first_output(features)

    def _judge_output(self, sample: Tensor) -> None:
        reading = readings.choose(self, self._given, torch_outputs.usual_reading(sample, self._threshold))
        self._gives_logits = reading == "logits"
        self._gives_logarithms = reading == "probabilities" and torch_outputs.holds_logarithms(sample)
        self._has_answered = True

    def _backward(self, features: Array, weights: Array) -> Array:
        """The gradient, shape (rows, features), of the probabilities' sum under weights of shape (rows, outputs)."""
        import torch

        with torch.enable_grad():
            inputs = self.tensor(features).requires_grad_()
            weighted_sum = (self.chances(inputs) * self.tensor(weights)).sum()
            (gradient,) = torch.autograd.grad(weighted_sum, inputs)
        return as_array(gradient)

    def _output(self, inputs: Tensor) -> Tensor:
        """What the module returns, with shape (rows, outputs)."""
        import torch

        if self._signature is None:
            return self._tensor_in(self.module(inputs)).reshape(inputs.shape[0], -1)
        batches = [self._tensor_in(returned) for returned in self._signature.call(self.module, inputs)]
        output = torch.cat([torch.atleast_1d(batch) for batch in batches])[: inputs.shape[0]]
        return output.reshape(inputs.shape[0], -1)

    def _tensor_in(self, returned: Any) -> Tensor:
        if isinstance(returned, dict):
            if len(returned) > 1:
                raise ModelError("The PyTorch module returns several named outputs. Wrap it so that it returns one.")
            returned = list(returned.values())
        if not isinstance(returned, tuple | list):
            return returned
        if len(returned) > 1:
            self.assume("Of the PyTorch module's outputs, the first was read. For another, wrap it in a function.")
        return returned[0]


def load_torch(path: Path, device: str) -> TorchModel:
    """Opens an exported program (`.pt2`), or else TorchScript."""
    torch = require("torch", f"The model {path}", "torch")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if path.suffix == ".pt2":
            return TorchModel(torch.export.load(str(path)).module(), device)
        try:
            return TorchModel(torch.jit.load(str(path), map_location="cpu"), device)
        except RuntimeError:
            raise ConfigError(
                f"{path} is not TorchScript, and may hold only weights. Save it with torch.export.save() as .pt2, "
                "or name the module as module:attribute."
            ) from None
