"""Decides whether a model's core, the network or forest that evenhand runs itself, may answer in its place."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from evenhand.cores.autograd import Autograd
from evenhand.cores.forest import Forest
from evenhand.cores.network import Network
from evenhand.models.base import NOT_A_DENSE_CLASSIFIER, Core, ModelParts, NoFastPath
from evenhand.models.repeated_warnings import without_repeated_warnings
from evenhand.numerics.arrays import Array, Rows
from evenhand.study.decisions import Answers
from evenhand.study.features import Features, ForestFeatures, Transformers
from evenhand.study.subject import Subject

_MAX_FEATURES = 50_000
# For a regressor, the next four are shares of the largest value in hand.
_MAX_DEVIATION = 1e-3  # of a probability, beyond what rounding explains
_MOST_ROUNDING = 1e-2  # a core that rounding moves further than this has no useful scores or gradients
_LEAST_TOLERANCE = 2e-6
_LEAST_DOUBLE_TOLERANCE = 1e-9
_SAFETY_FACTOR = 10  # other rows may deviate more than the sample's did

_SWITCHED_OFF = "The option fast_path is off."


@without_repeated_warnings()
def with_core(subject: Subject, sample: Rows, expected: Answers, *, may_decide: bool) -> Subject:
    """The subject with its model's core, if that repeats the model's `expected` answers on the sample.

    Otherwise its `no_fast_path` says why not. Without `may_decide`, the core only gives gradients.
    """
    try:
        subject = _with_verified_core(subject, sample, expected, may_decide)
    except NoFastPath as refusal:
        subject = replace(subject, no_fast_path=str(refusal))
    except Exception as error:  # whatever is not understood is left to the model, which has just answered these rows
        # The error's own text might quote a row, and this sentence goes into redacted results too.
        subject = replace(subject, no_fast_path=f"Reading the model's parts failed ({type(error).__name__}).")
    return subject if may_decide else replace(subject, tolerance=None, no_fast_path=_SWITCHED_OFF)


def _with_verified_core(subject: Subject, sample: Rows, expected: Answers, may_decide: bool) -> Subject:
    parts = parts_of(subject)
    core = parts.core
    if not may_decide and not isinstance(core, Network | Autograd):
        return subject
    one_row = subject.schema.decode(sample[:1], subject.inputs)
    if parts.transform(one_row).shape[1] > _MAX_FEATURES:
        raise NoFastPath(f"The model has more than {_MAX_FEATURES:,} features.")
    transformers = Transformers(subject.schema, subject.inputs, parts.transform, parts.has_narrow_features)
    features: Features
    if isinstance(core, Forest):
        features = ForestFeatures(transformers, sample, core)
        core = features.forest
    else:
        features = Features(transformers, sample, exact=not isinstance(core, Autograd) and core.exact_features)
    if isinstance(core, Autograd):
        core.gradient(features(sample[:1]), expected.decisions[:1])  # a trial, which may fail
        return replace(subject, features=features, autograd=core, no_fast_path=NOT_A_DENSE_CLASSIFIER)

    own_cut = None if subject.rule.by_score else parts.cut
    subject = replace(subject, core=core, features=features, exact_output=parts.exact_output, own_cut=own_cut)
    if expected.scores is None:  # a model with a cut-off of its own was asked only for its decisions
        expected = replace(subject, wants_scores=True).ask_model(sample)
    return _with_tolerance(subject, parts, core, features(sample), expected)


def parts_of(subject: Subject) -> ModelParts:
    """Raises NoFastPath unless the parts give what the decision is made from."""
    model = subject.model
    if model.remote:
        raise NoFastPath("The model is behind a URL.")
    parts = model.parts()
    if parts is None:
        raise NoFastPath("The model is code of its own, which evenhand does not read.")
    if subject.rule.kind == "labels":
        raise NoFastPath("The model's answers are labels, without scores to show which calls are close.")
    if subject.rule.logits or parts.gives_values != (subject.rule.kind == "values"):
        own_kind = "values" if parts.gives_values else "probabilities"
        read_as = model.output or subject.rule.kind
        raise NoFastPath(f"The model was fitted to give {own_kind}, but its answers are read as {read_as}.")
    return parts


def _with_tolerance(subject: Subject, parts: ModelParts, core: Core, features: Array, expected: Answers) -> Subject:
    """Measures how far the core is from the model on the sample, whose `features` have the shape (rows, features)."""
    assert expected.scores is not None
    chances = core.probabilities(features)
    is_answered = ~np.isnan(chances).any(axis=1)  # the core leaves the other rows to the model
    if not is_answered.any():
        raise NoFastPath("evenhand's own reading of the model was sure of none of the set-up's rows.")
    rounding = core.rounding(features)
    deviation = float(np.abs(subject.rule.decide(chances).scores - expected.scores)[is_answered].max())
    unit = max(float(np.abs(expected.scores).max()), abs(subject.rule.cut)) if parts.gives_values else 1.0
    known_error = parts.error + parts.relative_error * unit
    least = _LEAST_DOUBLE_TOLERANCE if parts.in_double_precision else _LEAST_TOLERANCE
    # `rounding` is a worst case, and a quarter of it is nearer to what occurs.
    tolerance = least * unit + known_error + _SAFETY_FACTOR * max(deviation, rounding / 4)
    tolerance = max(tolerance, parts.least_tolerance)

    subject = replace(subject, tolerance=tolerance)
    answers, unsure = subject.judge(chances)
    clearly_wrong = (answers.decisions != expected.decisions) & ~unsure
    close_enough = deviation <= _MAX_DEVIATION * unit + min(rounding, _MOST_ROUNDING * unit)
    if clearly_wrong.any() or not close_enough:
        raise NoFastPath("evenhand's own reading of the model did not repeat its answers on the set-up's rows.")
    return subject
