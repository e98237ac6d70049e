"""DICE's repair, which fixes the output of one hidden neuron."""

from __future__ import annotations

import copy

from evenhand.cores.onnx_export import to_onnx
from evenhand.models.adapters.estimator import EstimatorModel
from evenhand.progress import silent
from evenhand.repairs.training import Unsuitable
from evenhand.repairs.training_set import Repaired, TrainingSet
from evenhand.searching.neurons import TooFewFindings, clamped
from evenhand.searching.tracing import trace_neurons, traceable_network, why_untraceable


def clamp_neuron(training: TrainingSet) -> Repaired:
    study = training.study
    network = traceable_network(study)
    if network is None:
        raise Unsuitable(why_untraceable(study))
    try:
        traced = trace_neurons(study, training.search, silent)
    except TooFewFindings as error:
        raise Unsuitable(error.reason) from error
    if not traced["mitigations"]:
        raise Unsuitable("No neuron's clamp narrows the spread of scores at a cost of under 5 points of accuracy.")
    best = min(traced["mitigations"], key=lambda mitigation: mitigation["chosen_bins"])
    hidden_layer = traced["layer"] - 1
    network = clamped(network, hidden_layer, best["neuron"] - 1, best["value"])
    note = f"Neuron {best['neuron']} of hidden layer {traced['layer']} is clamped {best['clamp']}."

    if not isinstance(study.plan.model, EstimatorModel):
        return Repaired(model=to_onnx(network), refitted=False, needs_protected=True, note=note)
    # A clamp changes only the layer that reads the neuron.
    following = hidden_layer + 1
    changed = EstimatorModel(copy.deepcopy(study.plan.model.estimator))
    changed.final.coefs_[following][:] = network.layers[following].weights
    changed.final.intercepts_[following][:] = network.layers[following].bias
    return Repaired(model=changed.estimator, refitted=False, needs_protected=True, note=note)
