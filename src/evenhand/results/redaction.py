"""What a redacted result may hold. A key that is not listed here is left out, so a new figure is private at first.

A key belongs here only if it can quote no single row, and no rare value or extreme that could be one person's, once
`small_groups.py` has been through it.
"""

from __future__ import annotations

from typing import TypeAlias, cast

from evenhand.notices import meaning_of
from evenhand.summary.provenance import WarningRecord
from evenhand.summary.whole import Sections, Summary

Allowed: TypeAlias = dict[str, "Allowed"]
"""The keys that an object may keep, each with what its value may keep in turn. It applies to each item of a list."""

_ANY_KEY = "*"
_EVERYTHING: Allowed = {}
_EVERYTHING[_ANY_KEY] = _EVERYTHING


def _keys(plain: str = "", **nested: Allowed) -> Allowed:
    """The `plain` keys hold numbers or texts. If one holds an object, that is emptied."""
    return {key: {} for key in plain.split()} | nested


_RATE = _keys("tested flipped rate interval effective_rows")
_GROUP_FLIPS = _RATE | _keys("group would_gain would_lose gain_rate")
_CONTRAST = _keys("worse better agreeing opposing weighted_shares")
_HARM = _keys("harmed maybe_harmed", contrast=_CONTRAST)
_GROUP_MEASURES = _keys("approval accuracy true_positive_rate false_positive_rate mean_output")
_QUALITY = _keys("accuracy balanced_accuracy f1 auc approval")
_MODEL = _keys(
    "kind name version owner source sha256 object_sha256 inputs fast_path no_fast_path",
    prepare=_keys("name sha256 object_sha256"),
)
_ERROR = _keys("rows rmse mae")
_SPREAD = _keys("mean p5 p25 median p75 p95")
_DECISION = _keys(
    "kind classes favourable threshold positive tolerance top noise lower_is_better scored favourable_class",
    bands=_keys("name edge"),
    labels=_EVERYTHING,  # the user wrote these
)

_RATIO = _keys("ratio interval")
_IMPACT = _keys(
    "reference named_reference min_group_rows small_groups without_group unsettled assumed median_side weighted "
    "estimated",
    groups=_RATIO | _keys("group rows decides approval effective_rows beats_median linear_approval linear_ratio"),
    lowest=_RATIO | _keys("group against_highest", linear=_RATIO),
    other_way=_RATIO,
    by_lot=_RATIO,
)
_DRIVER = _keys("column share")
_INDIRECT_RATE = _RATE | _keys("floor within_floor unsettled")
_INDIRECT = _INDIRECT_RATE | _keys(
    "shifts held unread sampled harmed",
    drivers=_DRIVER,
    moved=_DRIVER,
    left_out=_keys("no_counterpart small_group no_group given_away_by"),
    groups=_GROUP_FLIPS,
)
_CHECK = _keys(
    "protected check limit value interval verdict rows_needed weighted reason group reference linear against_highest "
    "small_groups without_group assumed proof"
)

_AUDIT = _keys(
    attributes=_HARM
    | _keys(
        "protected cutoffs blind",
        rows=_RATE,
        domain=_RATE,
        direct=_RATE,
        linked=_RATE | _keys("columns", drivers=_DRIVER),
        reversal=_keys(direct=_CONTRAST, linked=_CONTRAST),
        indirect=_INDIRECT,
        interactions=_keys("scale", drivers=_DRIVER),
        change=_keys("difference began ceased interval", baseline=_RATE),
        groups=_GROUP_FLIPS,
        combinations=_GROUP_FLIPS,
        impact=_IMPACT,
        score_gaps=_keys("mean p95 max large large_without_flip"),
        moves=_keys("band twin_band direction rows of weighted_share"),
        changes=_keys("group rows higher lower standard_error", amount=_SPREAD, share=_SPREAD),
    ),
    queries=_keys("planned spent checks drivers"),
    doubts=_keys("name code reason mend section accepted"),  # `doubt_records` has worded them without the data
    confirmed=_keys("flips findings rows"),
    baseline=_keys("paired sha256", model=_MODEL),
    gate=_keys("verdict doubt", checks=_CHECK),
    hot_spots=_HARM
    | _keys(
        "protected share_of_rows share_of_flips",
        conditions=_keys("column in not_in at_least below"),  # a hot spot describes many rows
        confirmed=_RATE,
        elsewhere=_RATE,
        groups=_GROUP_FLIPS,
    ),
    groups=_keys("protected", groups=_keys("group rows decides") | _GROUP_MEASURES, gaps=_GROUP_MEASURES),
    quality=_QUALITY,
    approval=_keys("rows sampled rate weighted approved mean_output", decisions=_keys("decision rows weighted_share")),
    error=_ERROR,
    proxies=_keys("protected auc left_out", columns=_keys("column auc")),
)

_ESTIMATE = _keys("rate tested interval confidence")
_SEARCH = _keys(
    "strategy findings cells queries productive_seeds seconds gradients budget stopped_by labels_only realistic "
    "constraints seeding seeds curve findings_per_seed lorenz gini",
    parameters=_EVERYTHING,
    themis=_keys(causal=_ESTIMATE, group=_keys("score groups least_tested"), subsets=_ESTIMATE | _keys("protected")),
    # The bins and the text of a mined rule are left out, because they hold the data's categories and extremes.
    tway=_keys(
        "strength tests coverage invalid_rows bins mined_from run implausible without_twin violations",
        tuples=_keys("covered feasible infeasible"),
        mined=_keys("confidence support excluded applied"),
        by_attributes=_keys("protected violations"),
        alone=_keys(_ANY_KEY),
    ),
)

_DISPARITIES = _keys("protected impact_ratio impact_interval unsettled", indirect=_INDIRECT_RATE)
_ASSESSMENT = _QUALITY | _keys(
    "blind",
    disparities=_DISPARITIES,
    flips=_RATE,
    direct=_RATE,
    linked=_RATE,
    domain=_RATE,
    search=_keys("findings budget"),
    error=_ERROR,
    decision=_DECISION,
    gaps=_keys("protected") | _GROUP_MEASURES,
    changed=_keys("rows", groups=_keys("protected group rows changed gained lost")),
)
_STEP = _ASSESSMENT | _keys("dropped offset accuracy_loss error_rise accepted chosen")
_REPAIR = _keys(
    "recommended",
    repairs=_ASSESSMENT
    | _keys("method model accepted applies reason note judged_against accuracy_loss error_rise needs_protected")
    | _keys("ranked_by", steps=_STEP),
    original=_ASSESSMENT,
    refit=_ASSESSMENT,
    holdout=_keys("rows training_rows split weighted unread"),
)

_PROOF = _keys(
    "protected verdict method ending seconds boxes",
    gap=_keys("found bound unit exact at_risk", real=_keys("rows largest protected")),
    rate=_keys("lower upper"),
    milestones=_keys("seconds lower upper found bound"),
)

_NEURON = _keys("neuron acd held_out_acd clamp value")
_EXPLANATION = _keys(
    person=_EVERYTHING,  # the user asked for this row by name, and `explain` refuses to save it redacted
    neurons=_keys(
        "layer votes sensitivity chosen_on judged_on accuracy mean_bins",
        raising=_NEURON,
        lowering=_NEURON,
        mitigations=_NEURON | _keys("accuracy mean_bins still_flip chosen_bins"),
    ),
)

_DEMOGRAPHICS = _keys(
    "source sha256 object_sha256 columns matched unmatched contradicted repeated_in_data rows unused "
    "repeated contradictory"
)
_EVERY_RESULT = _keys(
    "format command complete examples redacted reproduce evenhand date",
    warnings=_keys("code message"),
    definition=_EVERYTHING,
    decision=_DECISION,
    model=_MODEL,
    data=_keys("source sha256 object_sha256 rows array", demographics=_DEMOGRAPHICS),
    columns={_ANY_KEY: _keys("type")},
    settings=_EVERYTHING,  # the user wrote these
)

_MAY_BE_WRITTEN = _EVERY_RESULT | _AUDIT | _keys(search=_SEARCH, proof=_PROOF) | _REPAIR | _EXPLANATION


def redacted(summary: Summary) -> Summary:
    kept = cast(Summary, _only(_MAY_BE_WRITTEN, summary))
    kept["warnings"] = [_without_quotes(warning) for warning in kept["warnings"]]
    return kept


def allowed_files(sections: Sections, files: dict[str, bytes]) -> dict[str, bytes]:
    """Of a job's own files, only repaired models are written."""
    models = {repair["model"] for repair in sections.get("repairs", [])}
    return {name: content for name, content in files.items() if name in models}


def _only(allowed: Allowed, value: object) -> object:
    if isinstance(value, list):
        return [_only(allowed, item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for key, item in value.items():
        allowed_inside = allowed.get(key, allowed.get(_ANY_KEY))
        if allowed_inside is not None:
            kept[key] = _only(allowed_inside, item)
    return kept


def _without_quotes(warning: WarningRecord) -> WarningRecord:
    code = warning["code"]
    if meaning_of(code).quotes_no_row:
        return warning
    return {"code": code, "message": f"A note of the kind {code!r} is left out, since it may quote a row."}
