"""Makes a `Network` of a PyTorch Sequential of the usual layers, so that its neurons can be inspected."""

from __future__ import annotations

import numpy as np

from evenhand.cores.building import NetworkBuilder, NotDense
from evenhand.cores.network import Network
from evenhand.models.adapters.libraries import Tensor, TorchModule
from evenhand.numerics.arrays import Array

# Activations whose name, in lower case, is also ours.
_ACTIVATIONS = {"ReLU", "Tanh", "Sigmoid", "Softplus", "Softsign", "SELU", "SiLU", "GELU", "Softmax"}
_USUAL_SETTINGS: dict[str, dict[str, tuple[object, ...]]] = {
    "GELU": {"approximate": ("none",)},
    "LogSoftmax": {"dim": (1, -1, None)},
    "Softmax": {"dim": (1, -1, None)},
    "Softplus": {"beta": (1,), "threshold": (20,)},
}
# Layers that leave a matrix of rows as it is, once training is over.
_NO_EFFECT = {"Dropout", "Identity", "Flatten"}


def as_array(tensor: Tensor) -> Array:
    """A float64 array of the same shape, from a tensor on any device."""
    return np.asarray(tensor.detach().double().cpu().numpy())


def read_network(module: TorchModule) -> Network:
    """Raises NotDense at the first layer that a `Network` cannot express."""
    builder = NetworkBuilder()
    _add_layer(builder, module)
    return builder.finish()


def _add_layer(builder: NetworkBuilder, layer: TorchModule) -> None:
    if getattr(layer, "_forward_hooks", None) or getattr(layer, "_forward_pre_hooks", None):
        raise NotDense("a hook")
    # In TorchScript every layer has the same class, and keeps only the name of its original one.
    class_name = getattr(layer, "original_name", None) or type(layer).__name__
    if not type(layer).__module__.startswith("torch."):
        raise NotDense(f"the custom layer {class_name}")
    for name, usual in _USUAL_SETTINGS.get(class_name, {}).items():
        if getattr(layer, name, None) not in usual:
            raise NotDense(f"a {class_name} layer with another {name}")
    match class_name:
        case "Sequential":
            for inner in layer._modules.values():  # `children()` would skip a layer that is used twice
                _add_layer(builder, inner)
        case "Linear":
            bias = None if layer.bias is None else as_array(layer.bias)
            builder.dense(as_array(layer.weight).T, bias)
        case "BatchNorm1d" if layer.running_mean is not None and layer.weight is not None:
            builder.normalise(
                mean=as_array(layer.running_mean),
                variance=as_array(layer.running_var) + layer.eps,
                gain=as_array(layer.weight),
                offset=as_array(layer.bias),
            )
        case "LeakyReLU":
            builder.activation("relu", layer.negative_slope)
        case "ELU":
            builder.activation("elu", layer.alpha)
        case "LogSoftmax":  # the adapter undoes the logarithm
            builder.activation("softmax")
        case _ if class_name in _ACTIVATIONS:
            builder.activation(class_name.lower())
        case _ if class_name not in _NO_EFFECT:
            raise NotDense(f"a {class_name} layer")
