"""PyTorch modules that take one matrix of numbers and return logits or probabilities."""

from __future__ import annotations

import copy
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evenhand.cores.autograd import Autograd
from evenhand.cores.network import Network, NetworkBuilder, NotDense
from evenhand.errors import ConfigError, require
from evenhand.models.base import Model, ModelParts, as_matrix
from evenhand.numerics.arrays import Array

_CURVES = {"ReLU", "Tanh", "Sigmoid", "Softplus", "Softsign", "SELU", "SiLU", "GELU", "Softmax"}


class TorchModel(Model):
    """Works on a copy in evaluation mode, so the user's module keeps its mode and device."""

    description = "PyTorch module"

    def __init__(self, module: Any, device: str = "cpu", batch: int | None = None) -> None:
        torch = require("torch", "A PyTorch model", "torch")
        try:
            self.device = torch.empty(0, device=device).device
        except (AssertionError, RuntimeError) as error:
            raise ConfigError(f"PyTorch cannot use the device {device!r} here ({error}). Try --device cpu.") from None
        self.module = copy.deepcopy(module).to(self.device)
        self._batch = batch
        if not isinstance(module, torch.fx.GraphModule):  # an exported program keeps the mode that it was saved in
            self.module.eval()
        self._dtype = next((p.dtype for p in self.module.parameters() if p.is_floating_point()), torch.float32)
        self._form: str | None = None

    def _raw(self, inputs: Any) -> Any:
        import torch

        if self._batch is None:
            output = self.module(inputs)
        else:
            padded = inputs[torch.arange(len(inputs) + -len(inputs) % self._batch) % len(inputs)]
            output = torch.cat([self.module(part) for part in padded.split(self._batch)])[: len(inputs)]
        return (output[0] if isinstance(output, tuple | list) else output).reshape(inputs.shape[0], -1)

    def chances(self, inputs: Any) -> Any:
        """Probabilities. The last operation in the graph says whether the module has already made them."""
        output = self._raw(inputs)
        if self._form == "logits":
            return output.sigmoid() if output.shape[1] == 1 else output.softmax(dim=1)
        return output.exp() if self._form == "log" else output

    def _read_form(self, inputs: Any) -> str:
        import torch

        with torch.enable_grad():
            output = self._raw(inputs.clone().requires_grad_())
        values = output.detach()
        step = output.grad_fn
        if values.shape[1] > 1:
            for form, shares in (("probabilities", values), ("log", values.exp())):
                if (shares >= 0).all() and ((shares.sum(dim=1) - 1).abs() < 1e-3).all():
                    return form
            return "logits"
        while step is not None and step.name().startswith(
            ("View", "Reshape", "Squeeze", "Select", "Slice", "Cat", "Unsq")
        ):
            step = step.next_functions[0][0]
        linear = step is not None and step.name().startswith(("Addmm", "Mm", "Linear"))
        return "logits" if linear or values.min() < 0 or values.max() > 1 else "probabilities"

    def tensor(self, features: Array) -> Any:
        import torch

        return torch.tensor(features, dtype=self._dtype, device=self.device)

    def predict(self, frame: pd.DataFrame) -> Array:
        import torch

        inputs = self.tensor(as_matrix(frame))
        self._form = self._form or self._read_form(inputs)
        with torch.no_grad():
            return np.asarray(self.chances(inputs).double().cpu().numpy())

    def _gradient(self, features: Array, weights: Array) -> Array:
        import torch

        with torch.enable_grad():
            inputs = self.tensor(features).requires_grad_()
            total = (self.chances(inputs) * self.tensor(weights)).sum()
            return np.asarray(torch.autograd.grad(total, inputs)[0].double().cpu().numpy())

    def parts(self) -> ModelParts | None:
        try:
            if self.device.type == "cpu":
                return ModelParts(dense_stack(self.module))
        except NotDense:
            pass
        return ModelParts(Autograd(lambda features: self.predict(pd.DataFrame(features)), self._gradient))

    def limit_threads(self, threads: int) -> None:
        require("torch", "A PyTorch model").set_num_threads(threads)


def dense_stack(module: Any) -> Network:
    """A Sequential of the usual layers, as a network with activations to inspect."""
    builder = NetworkBuilder()

    def numbers(tensor: Any) -> Any:
        return None if tensor is None else tensor.detach().double().cpu().numpy()

    def add(layer: Any) -> None:
        kind = getattr(layer, "original_name", None) or type(layer).__name__
        if getattr(layer, "_forward_hooks", None) or getattr(layer, "_forward_pre_hooks", None):
            raise NotDense("a hook")
        if kind == "Sequential":
            for inner in layer._modules.values():
                add(inner)
        elif kind == "Linear":
            builder.dense(numbers(layer.weight).T, numbers(layer.bias))
        elif kind == "BatchNorm1d" and layer.running_mean is not None and layer.weight is not None:
            mean, variance, gain, offset = map(
                numbers, (layer.running_mean, layer.running_var, layer.weight, layer.bias)
            )
            builder.normalise(mean, variance + layer.eps, gain, offset)
        elif kind in ("LeakyReLU", "ELU"):
            builder.activation(*(("elu", layer.alpha) if kind == "ELU" else ("relu", layer.negative_slope)))
        elif kind in _CURVES or kind == "LogSoftmax":
            builder.activation(kind.lower().removeprefix("log"))
        elif kind not in ("Dropout", "Identity", "Flatten"):
            raise NotDense(f"a {kind} layer")

    add(module)
    return builder.finish()


def load_torch(path: Path, device: str) -> TorchModel:
    torch = require("torch", f"The model {path}", "torch")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if path.suffix != ".pt2":
            try:
                return TorchModel(torch.jit.load(str(path), map_location="cpu"), device)
            except RuntimeError:
                raise ConfigError(
                    f"{path} is not TorchScript, and may hold only weights. Save it with torch.export.save() as .pt2, "
                    "or name the module as module:attribute."
                ) from None
        program = torch.export.load(str(path))
        fixed = None if program.range_constraints else len(program.example_inputs[0][0])
        return TorchModel(program.module(), device, fixed)
