"""DICE's debugging: which layer and neurons spread the scores of a finding's twins, and what clamping them does.

A finding's severity is the number of score bins that it and its twins occupy. A neuron is clamped "on" at its mean
output over the real rows, and "off" at its least.

Deviations from the authors' code: a finding's vote for a layer compares at most 32 of its twins, where theirs compares
all; and the neurons are chosen on one half of the findings and reported on the other.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evenhand.cores.network import Network
from evenhand.domain.twins import Twins
from evenhand.errors import ModelError
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import subsample
from evenhand.study.subject import Subject
from evenhand.study.verdicts import judge
from evenhand.summary.explanations import Mitigation, NeuronEffect, Neurons

_FEWEST_FINDINGS = 4
_FINDINGS_PER_HALF = 1000
_CANDIDATES = 20 * _FINDINGS_PER_HALF
_MOST_SEVERE_SHARE = 0.2
_MAX_ACCURACY_LOSS = 0.05
_REPORTED = 3
_TWINS_AT_ONCE = 20_000
_TWINS_PER_VOTE = 32
_TINY = 1e-7


class TooFewFindings(ModelError):
    """The search left nothing to trace."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"{reason} Raise --budget.")
        self.reason = reason


def clamped(network: Network, layer: int, neuron: int, value: float) -> Network:
    """The network with one hidden neuron's output fixed. Layer and neuron are counted from 0."""
    layers = list(network.layers)
    following = layers[layer + 1]
    weights = following.weights.copy()
    weights[neuron] = 0
    layers[layer + 1] = replace(following, weights=weights, bias=following.bias + value * following.weights[neuron])
    return Network(layers)


@dataclass(frozen=True)
class Bench:
    """Measures altered copies of the subject's network, on findings and on real rows with their right decisions."""

    subject: Subject
    twins: Twins
    rows: Rows
    truth: Array

    def _running(self, network: Network) -> Subject:
        # With a negative tolerance no call is close, so none goes to the unaltered model.
        return replace(self.subject, core=network, tolerance=-1.0)

    def severity(self, network: Network, findings: Rows) -> tuple[Array, Array]:
        """For each finding, its severity, and whether it flips."""
        subject = self._running(network)
        bins = []
        flipped = []
        for block in np.array_split(findings, 1 + len(findings) * self.twins.size // _TWINS_AT_ONCE):
            if len(block):
                verdicts = judge(subject, self.twins, block)
                bins.append((verdicts.bin_counts() > 0).sum(axis=1))
                flipped.append(verdicts.flipped)
        return np.concatenate(bins), np.concatenate(flipped)

    def mean_severity(self, network: Network, findings: Rows) -> float:
        bins, _ = self.severity(network, findings)
        return float(bins.mean())

    def accuracy(self, network: Network) -> float:
        by_class = replace(self._running(network), rule=self.subject.rule.by_class)
        return float((by_class.ask(self.rows).decisions == self.truth).mean())

    def activations(self, network: Network, rows: Rows) -> list[Array]:
        """For each hidden layer, rows by neurons."""
        assert self.subject.features is not None
        return network.trace(self.subject.features(rows)).activated[:-1]


class _Half(NamedTuple):
    findings: Rows
    mean_severity: float  # under the unaltered network


class _Vote(NamedTuple):
    layer: int
    votes: list[int]  # by hidden layer
    sensitivity: float


def localise(bench: Bench, network: Network, findings: Rows, rng: np.random.Generator) -> Neurons:
    """Chooses the neurons on one half of the findings, and reports how they do on the other."""
    if len(findings) < _FEWEST_FINDINGS:
        raise TooFewFindings(f"The search made {len(findings)} findings, too few to trace to neurons.")
    first, second = np.array_split(findings[rng.permutation(len(findings))[:_CANDIDATES]], 2)
    chosen = _select(bench, network, first, rng)
    held_out = _select(bench, network, second, rng)
    vote = _vote_for_layer(bench, network, chosen.findings)
    accuracy = bench.accuracy(network)

    effects = _effects(bench, network, vote.layer, (chosen, held_out), accuracy - _MAX_ACCURACY_LOSS)
    effects.sort(key=lambda effect: -effect["acd"])
    raising = [effect for effect in effects if effect["acd"] > 0][:_REPORTED]
    lowering = [effect for effect in reversed(effects) if effect["acd"] < 0][:_REPORTED]
    strongest = raising[:1] + lowering[:1]
    return {
        "layer": vote.layer + 1,
        "votes": vote.votes,
        "sensitivity": vote.sensitivity,
        "chosen_on": len(chosen.findings),
        "judged_on": len(held_out.findings),
        "accuracy": accuracy,
        "mean_bins": held_out.mean_severity,
        "raising": raising,
        "lowering": lowering,
        "mitigations": [_mitigation(bench, network, vote.layer, effect, chosen, held_out) for effect in strongest],
    }


def _select(bench: Bench, network: Network, findings: Rows, rng: np.random.Generator) -> _Half:
    """The most severe findings, and a random sample of the others."""
    bins, _ = bench.severity(network, findings)
    ranked = np.argsort(-bins, kind="stable")
    severe = int(_MOST_SEVERE_SHARE * min(_FINDINGS_PER_HALF, len(findings)))
    others = ranked[severe:][subsample(len(ranked) - severe, _FINDINGS_PER_HALF - severe, rng)]
    selected = findings.take(np.concatenate([ranked[:severe], others]), axis=0)
    return _Half(selected, bench.mean_severity(network, selected))


def _vote_for_layer(bench: Bench, network: Network, findings: Rows) -> _Vote:
    """Each finding votes for the layer, after the first, in which its twins part most beyond the earlier layers."""
    grid, _ = bench.twins.grid(findings)
    spaced_slots = np.unique(np.linspace(0, grid.index.shape[1] - 1, _TWINS_PER_VOTE).astype(int))
    slots = np.where(grid.index[:, spaced_slots] >= 0, spaced_slots, 0)  # findings by twins
    rows = grid.pick(np.repeat(np.arange(len(findings)), slots.shape[1]), slots.ravel())
    distances = [_widest_distance(outputs.reshape(*slots.shape, -1)) for outputs in bench.activations(network, rows)]
    if len(distances) == 1:
        return _Vote(0, [len(findings)], 0.0)
    widest_earlier = np.maximum.accumulate(distances)[:-1]
    growth = (np.array(distances[1:]) - widest_earlier) / (widest_earlier + _TINY)  # layers by findings
    votes = np.bincount(growth.argmax(axis=0) + 1, minlength=len(distances))
    return _Vote(int(votes.argmax()), votes.tolist(), float(growth.max(axis=0).mean()))


def _widest_distance(outputs: Array) -> Array:
    """From findings by twins by neurons: for each finding, the largest mean difference between two of its twins."""
    from_each_twin = [np.abs(outputs - outputs[:, [twin]]).mean(axis=2).max(axis=1) for twin in range(outputs.shape[1])]
    widest: Array = np.max(from_each_twin, axis=0)
    return widest


def _effects(
    bench: Bench, network: Network, layer: int, halves: tuple[_Half, _Half], least_accuracy: float
) -> list[NeuronEffect]:
    """For each neuron that can be clamped both ways without losing too much accuracy."""
    outputs = bench.activations(network, bench.rows)[layer]
    effects: list[NeuronEffect] = []
    for neuron, (least, mean) in enumerate(zip(outputs.min(axis=0), outputs.mean(axis=0), strict=True)):
        off = clamped(network, layer, neuron, least)
        on = clamped(network, layer, neuron, mean)
        if min(bench.accuracy(off), bench.accuracy(on)) < least_accuracy:
            continue
        acd, held_out_acd = (
            (bench.mean_severity(on, half.findings) - bench.mean_severity(off, half.findings)) / half.mean_severity
            for half in halves
        )
        widens = acd > 0
        effects.append(
            {
                "neuron": neuron + 1,
                "acd": acd,
                "held_out_acd": held_out_acd,
                "clamp": "off" if widens else "on",
                "value": float(least if widens else mean),
            }
        )
    return effects


def _mitigation(
    bench: Bench, network: Network, layer: int, effect: NeuronEffect, chosen: _Half, held_out: _Half
) -> Mitigation:
    changed = clamped(network, layer, effect["neuron"] - 1, effect["value"])
    bins, flipped = bench.severity(changed, held_out.findings)
    return {
        **effect,
        "accuracy": bench.accuracy(changed),
        "mean_bins": float(bins.mean()),
        "still_flip": float(flipped.mean()),
        "chosen_bins": bench.mean_severity(changed, chosen.findings),
    }
