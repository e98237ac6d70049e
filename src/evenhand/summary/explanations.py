"""One person beside their twins, and the neurons behind flips."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from evenhand.summary.basics import Row, Value


class Answer(TypedDict):
    decision: Value
    score: float | None


class PersonsTwin(Answer):
    changed: Row
    differs: bool


class PersonsIndirectTwins(TypedDict):
    """For one attribute: a twin in each other group in which the person has counterparts."""

    protected: str
    shifts: list[str]
    twins: list[PersonsTwin]
    left_out: NotRequired[Literal["no_counterpart", "small_group", "no_group"]]  # why there is none


class Person(Answer):
    id: Value
    row: Row
    flipped: bool
    twins: list[PersonsTwin]
    indirect: NotRequired[list[PersonsIndirectTwins]]


class NeuronEffect(TypedDict):
    """`acd` is DICE's average causal difference: how much the neuron widens the scores of a finding's twins."""

    neuron: int
    acd: float
    held_out_acd: float
    clamp: Literal["on", "off"]
    value: float


class Mitigation(NeuronEffect):
    accuracy: float
    mean_bins: float
    still_flip: float
    chosen_bins: float


class Neurons(TypedDict):
    """Layers and neurons are counted from 1."""

    layer: int
    votes: list[int]
    sensitivity: float
    chosen_on: int
    judged_on: int
    accuracy: float
    mean_bins: float
    raising: list[NeuronEffect]
    lowering: list[NeuronEffect]
    mitigations: list[Mitigation]
