"""DICE's debugging: which layer and neurons spread the scores of a finding's twins, and what clamping them does."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evenhand.cores.layers import Layer
from evenhand.cores.network import Network
from evenhand.domain.twins import Twins
from evenhand.errors import ModelError
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import subsample
from evenhand.study.subject import Subject
from evenhand.study.verdicts import Verdicts

_FINDINGS = 1000
_MOST_SEVERE = 0.2
_MAX_ACCURACY_LOSS = 0.05
_REPORTED = 3
_TWINS_AT_ONCE = 20_000


def clamped(network: Network, layer: int, neuron: int, value: float) -> Network:
    """The network with one hidden neuron's output fixed."""
    layers = list(network.layers)
    following = layers[layer + 1]
    weights = following.weights.copy()
    weights[neuron] = 0
    layers[layer + 1] = Layer(
        weights, following.bias + value * following.weights[neuron], following.activation, following.alpha
    )
    return Network(layers)


@dataclass(frozen=True)
class _Bench:
    subject: Subject
    twins: Twins
    rows: Rows
    truth: Array

    def severity(self, network: Network, findings: Rows) -> tuple[Array, Array]:
        """For each finding, the number of score bins that its twins occupy, and whether it flips."""
        subject = replace(self.subject, core=network, tolerance=-1.0)
        parts = []
        for at in np.array_split(findings, 1 + len(findings) * self.twins.size // _TWINS_AT_ONCE):
            grid, changes = self.twins.grid(at if len(at) else findings[:1])
            verdicts = Verdicts(grid, changes, subject.ask_twins(grid))
            parts.append(np.column_stack([(verdicts.bin_counts() > 0).sum(axis=1), verdicts.flipped])[: len(at)])
        bins, flipped = np.vstack(parts).T
        return bins, flipped

    def accuracy(self, network: Network) -> float:
        return float(
            (replace(self.subject, core=network, tolerance=-1.0).ask(self.rows).decisions == self.truth).mean()
        )

    def activations(self, network: Network, rows: Rows) -> list[Array]:
        assert self.subject.features is not None
        return network.trace(self.subject.features(rows)).activated[:-1]


def localise(
    subject: Subject, twins: Twins, findings: Rows, rows: Rows, truth: Array, rng: np.random.Generator
) -> dict[str, Any]:
    """Chooses on one half of the findings, and reports on the other. Layers and neurons are counted from 1."""
    network = subject.network
    bench = _Bench(subject, twins, rows, truth)
    assert network is not None
    if len(findings) < 4:
        raise ModelError(f"The search made {len(findings)} findings, too few to trace to neurons. Raise --budget.")
    halves = np.array_split(findings[rng.permutation(len(findings))[: 20 * _FINDINGS]], 2)
    chosen, held_out = (_select(half, bench.severity(network, half)[0], rng) for half in halves)
    layer, votes, sensitivity = _responsible_layer(bench, network, chosen)
    values = bench.activations(network, rows)[layer]
    accuracy = bench.accuracy(network)
    bins = [bench.severity(network, half)[0].mean() for half in (chosen, held_out)]
    effects = []
    for neuron, (off, on) in enumerate(zip(values.min(axis=0), values.mean(axis=0), strict=True)):
        clamps = {"off": clamped(network, layer, neuron, off), "on": clamped(network, layer, neuron, on)}
        if min(map(bench.accuracy, clamps.values())) >= accuracy - _MAX_ACCURACY_LOSS:
            acd = [
                float(bench.severity(clamps["on"], half)[0].mean() - bench.severity(clamps["off"], half)[0].mean())
                / base
                for half, base in zip((chosen, held_out), bins, strict=True)
            ]
            clamp = {"clamp": "off", "value": float(off)} if acd[0] > 0 else {"clamp": "on", "value": float(on)}
            effects.append({"neuron": neuron + 1, "acd": acd[0], "held_out_acd": acd[1], **clamp})
    effects.sort(key=lambda effect: -effect["acd"])
    raising = [effect for effect in effects if effect["acd"] > 0][:_REPORTED]
    lowering = [effect for effect in effects[::-1] if effect["acd"] < 0][:_REPORTED]
    mitigations = []
    for effect in raising[:1] + lowering[:1]:
        changed = clamped(network, layer, effect["neuron"] - 1, effect["value"])
        after, flipped = bench.severity(changed, held_out)
        figures = {
            "accuracy": bench.accuracy(changed),
            "mean_bins": float(after.mean()),
            "still_flip": float(flipped.mean()),
        }
        mitigations.append(effect | figures | {"chosen_bins": float(bench.severity(changed, chosen)[0].mean())})
    return {
        "layer": layer + 1,
        "votes": votes.tolist(),
        "sensitivity": sensitivity,
        "chosen_on": len(chosen),
        "judged_on": len(held_out),
        "accuracy": accuracy,
        "mean_bins": float(bins[1]),
        "raising": raising,
        "lowering": lowering,
        "mitigations": mitigations,
    }


def _select(findings: Rows, bins: Array, rng: np.random.Generator) -> Rows:
    ranked = np.argsort(-bins, kind="stable")
    severe = int(_MOST_SEVERE * min(_FINDINGS, len(findings)))
    others = ranked[severe:][subsample(len(ranked) - severe, _FINDINGS - severe, rng)]
    return findings.take(np.concatenate([ranked[:severe], others]), axis=0)


def _responsible_layer(bench: _Bench, network: Network, findings: Rows) -> tuple[int, Array, float]:
    """Each finding votes for the layer, after the first, where its twins part most beyond the earlier layers."""
    grid, _ = bench.twins.grid(findings)
    slots = np.unique(np.linspace(0, grid.index.shape[1] - 1, 32).astype(int))
    slots = np.where(grid.index[:, slots] >= 0, slots, 0)
    rows = grid.pick(np.repeat(np.arange(len(findings)), slots.shape[1]), slots.ravel())
    distances = []
    for values in bench.activations(network, rows):
        values = values.reshape(*slots.shape, -1)
        distances.append(
            np.max([np.abs(values - values[:, [at]]).mean(axis=2).max(axis=1) for at in range(slots.shape[1])], 0)
        )
    if len(distances) == 1:
        return 0, np.array([len(findings)]), 0.0
    earlier = np.maximum.accumulate(distances)[:-1]
    growth = (np.array(distances[1:]) - earlier) / (earlier + 1e-7)
    votes = np.bincount(growth.argmax(axis=0) + 1, minlength=len(distances))
    return int(votes.argmax()), votes, float(growth.max(axis=0).mean())
