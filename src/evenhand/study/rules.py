"""Joins the user's options for the decision to what the model gives, and refuses those that do not fit it."""

from __future__ import annotations

from dataclasses import replace

from evenhand.config.deciding import DecisionSpec, amount_of, is_percentage
from evenhand.errors import ConfigError, listing
from evenhand.study.decisions import DecisionRule, as_list
from evenhand.study.score_rules import BandRule, ToleranceRule
from evenhand.summary.basics import Value
from evenhand.values import locate, plain

_AS_VALUES = "To take its output as it is, add --output values."


def wanted_labels(spec: DecisionSpec) -> list[Value]:
    """The favourable decisions, as the user wrote them."""
    return [plain(label) for label in as_list(spec.favourable)]


def deployed_rule(bare: DecisionRule, spec: DecisionSpec) -> DecisionRule:
    """`bare` knows the model's kind of output and its classes, and none of the options."""
    if spec.by_score and bare.kind == "labels":
        remedy = "if they are points on a scale, add --output values"
        if bare.classes is not None:  # such a model refuses that option
            remedy = "test a function that returns its score, such as its decision_function"
        raise ConfigError(
            f"The option {spec.score_option} needs probabilities or numbers, and this model returns only labels. Drop "
            f"it, or {remedy}."
        )
    band_names = list(spec.bands or [])
    known = None if bare.classes is None else [*bare.classes, *band_names]
    _check_labels(spec.labels, known)
    wanted = _favourable_labels(spec, known)
    bands = [band_names[at] for label in wanted if (at := locate(label, band_names)) is not None]
    classes = _favourable_classes(wanted, bare.classes, named_bands=bool(bands))
    lower_is_better = spec.lower_is_better
    if bands and not classes and lower_is_better is None:
        lower_is_better = band_names[0] in bands
    if not classes and lower_is_better is not None:
        classes = [_implied_favourable(bare, lower_is_better)]
    by_class = replace(
        bare,
        favourable=classes if len(classes) > 1 else next(iter(classes), None),
        lower_is_better=bool(lower_is_better),
        threshold=spec.threshold,
        top=spec.top,
        readable=spec.labels,
    )
    if by_class.prefers_low and spec.lower_is_better is False:
        raise ConfigError(
            f"The favourable decision {by_class.favourable!r} stands for a low output, but the options also say that "
            "higher is better. Drop one of the two."
        )
    if by_class.kind == "probabilities" and spec.by_score:
        _check_against_probabilities(spec, by_class)
    if spec.bands is not None:
        _check_favourable_bands(bands, band_names, by_class)
        return BandRule(by_class, spec.bands, bands)
    return by_class if spec.tolerance is None else ToleranceRule(by_class, spec.tolerance)


def _check_labels(labels: dict[str, str], known: list[Value] | None) -> None:
    for label in labels:
        if known is not None and locate(label, known) is None:
            raise ConfigError(
                f"The option labels names {label!r}, which is not one of the decisions: {listing(known)}."
            )
    if len(set(labels.values())) < len(labels):
        raise ConfigError("The option labels gives two decisions the same name. Give each its own.")


def _favourable_labels(spec: DecisionSpec, known: list[Value] | None) -> list[Value]:
    """A favourable decision may be given by its name under `labels`."""
    by_name = {name: label for label, name in spec.labels.items()}
    found = []
    for given in wanted_labels(spec):
        label = given if known is not None and locate(given, known) is not None else by_name.get(given, given)
        if known is not None and locate(label, known) is None:
            several = " To name several, repeat --favourable, or give a list." if "," in str(label) else ""
            raise ConfigError(f"The favourable label {given!r} is not one of the model's: {listing(known)}.{several}")
        found.append(label)
    return found


def _favourable_classes(wanted: list[Value], classes: list[Value] | None, *, named_bands: bool) -> list[Value]:
    """As the model spells them."""
    if classes is None:
        return wanted
    positions = dict.fromkeys(at for label in wanted if (at := locate(label, classes)) is not None)
    if len(positions) == len(classes) > 1 and not named_bands:
        raise ConfigError(
            f"Every one of the model's classes is named as favourable: {listing(classes)}. Leave one out."
        )
    return [classes[at] for at in positions]


def _implied_favourable(bare: DecisionRule, lower_is_better: bool) -> Value:
    """Where no class is named, the score is class 1's."""
    if bare.classes is None or len(bare.classes) != 2:
        among = "" if bare.classes is None else f": {listing(bare.classes)}"
        raise ConfigError(
            f"The options do not say which of the model's classes people want. Name it with --favourable{among}."
        )
    return bare.classes[0 if lower_is_better else 1]


def _check_against_probabilities(spec: DecisionSpec, rule: DecisionRule) -> None:
    if spec.threshold is not None and not 0 < spec.threshold < 1:
        raise ConfigError(
            f"The threshold {spec.threshold:g} is not between 0 and 1, but the model gives probabilities. "
            "To cut its output as it is, add --output values."
        )
    if spec.tolerance is not None and not is_percentage(spec.tolerance) and amount_of(spec.tolerance) >= 1:
        raise ConfigError(
            f"No probability can change by more than the tolerance of {spec.tolerance:g}. Give an amount below 1, or a "
            f'share such as "5%". {_AS_VALUES}'
        )
    for number, (name, edge) in enumerate((spec.bands or {}).items()):
        if number == 0 and edge > 0:
            raise ConfigError(f"No band holds the probabilities below {edge:g}. Add one that starts at 0.")
        if number > 0 and not 0 < edge < 1:
            raise ConfigError(
                f"The band {name!r} starts at {edge:g}, which is not between 0 and 1, but the model gives "
                f"probabilities. {_AS_VALUES}"
            )
    if not rule.scored:
        raise ConfigError(
            f"The option {spec.score_option} needs to know whose probability is the score. Name it with --favourable: "
            f"{listing(rule.classes or [])}."
        )


def _check_favourable_bands(favourable: list[str], names: list[str], by_class: DecisionRule) -> None:
    from_best = names if by_class.prefers_low else names[::-1]
    if len(set(favourable)) == len(names):
        raise ConfigError(f"Every band is named as favourable: {listing(names)}. Leave one out.")
    if set(favourable) != set(from_best[: len(set(favourable))]):
        raise ConfigError(
            f"{'Lower' if by_class.prefers_low else 'Higher'} scores are better here, so the bands from best to worst "
            f"are {listing(from_best)}, and the favourable ones cannot be {listing(favourable)}. Check the edges, "
            "favourable and lower_is_better."
        )
