"""Decides whether a model's core, the network or forest that evenhand runs itself, may answer in its place."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from evenhand.cores.autograd import Autograd
from evenhand.cores.forest import Forest
from evenhand.models.repeated_warnings import without_repeated_warnings
from evenhand.numerics.arrays import Rows
from evenhand.study.decisions import Answers
from evenhand.study.features import Features, ForestFeatures, Transformers
from evenhand.study.subject import Subject

_MAX_FEATURES = 50_000
_MAX_DEVIATION = 1e-3  # of a probability, beyond what rounding explains
_MOST_ROUNDING = 1e-2  # a core that rounding moves further than this has no useful scores or gradients
_LEAST_TOLERANCE = 2e-6
_SAFETY_FACTOR = 10  # other rows may deviate more than the sample's did


@without_repeated_warnings()
def with_core(subject: Subject, sample: Rows, expected: Answers, *, may_decide: bool) -> Subject:
    """The subject with its model's core, if that repeats the model's `expected` answers on the sample.

    Without `may_decide`, the core only gives gradients.
    """
    if expected.scores is None or subject.rule.kind != "probabilities":
        return subject
    try:
        parts = subject.model.parts()
        if parts is None:
            return subject
        one_row = subject.schema.decode(sample[:1], subject.inputs)
        if parts.transform(one_row).shape[1] > _MAX_FEATURES:
            return subject
        core = parts.core
        transformers = Transformers(subject.schema, subject.inputs, parts.transform)
        features: Features
        if isinstance(core, Forest):
            features = ForestFeatures(transformers, sample, core)
            core = features.forest
        else:
            features = Features(transformers, sample, exact=not isinstance(core, Autograd) and core.exact_features)
        if isinstance(core, Autograd):
            core.gradient(features(sample[:1]), expected.decisions[:1])  # a trial, which may fail
            return replace(subject, features=features, autograd=core)
        chances = core.probabilities(features(sample))
        rounding = core.rounding(features(sample))
    except Exception:  # whatever is not understood is left to the model, which has just answered these rows
        return subject

    answers = subject.rule.decide(chances)
    deviation = float(np.abs(answers.scores - expected.scores).max())
    # `rounding` is a worst case, and a quarter of it is nearer to what occurs.
    tolerance = _LEAST_TOLERANCE + _SAFETY_FACTOR * max(deviation, rounding / 4)
    clearly_wrong = (answers.decisions != expected.decisions) & ~subject.rule.unsure(chances, tolerance)
    close_enough = deviation <= _MAX_DEVIATION + min(rounding, _MOST_ROUNDING)  # false for NaN too
    if clearly_wrong.any() or not close_enough:
        return subject
    return replace(
        subject,
        core=core,
        features=features,
        exact_output=parts.exact_output,
        tolerance=tolerance if may_decide else None,
    )
