"""Small networks that several tests share."""

import itertools

from evenhand.cores.layers import Layer
from evenhand.cores.network import Network


def random_network(rng, activation="relu", outputs=1, width=7, shift=0.0):
    sizes = [width, *rng.integers(1, 23, rng.integers(0, 4)), outputs]
    layers = [
        Layer(
            rng.normal(0, inputs**-0.5, (inputs, neurons)),
            rng.normal(shift, 1, neurons),
            activation,
            float(activation == "elu"),
        )
        for inputs, neurons in itertools.pairwise(sizes)
    ]
    return Network([*layers[:-1], Layer(layers[-1].weights, layers[-1].bias)])


def torch_modules():
    import torch
    from torch import nn

    class Residual(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = nn.Linear(4, 4)
            self.drop = nn.Dropout(0.5)
            self.out = nn.Linear(4, 1)

        def forward(self, x):
            return self.out(x + self.drop(torch.tanh(self.inner(x))))

    torch.manual_seed(1)
    return {
        "stack": nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Linear(8, 3)),
        "residual": Residual(),
    }
