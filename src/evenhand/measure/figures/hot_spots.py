"""Hot spots: regions where flips concentrate, found on one half of the rows and confirmed on the other."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evenhand.measure.figures import Measured
from evenhand.measure.flips import RowResults
from evenhand.measure.groups import flips_by_group, tested_groups
from evenhand.measure.harm import harm
from evenhand.measure.rates import effective_counts, rate_among
from evenhand.measure.regions import Bins, best_region, rows_inside
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import stream
from evenhand.numerics.weights import share, total
from evenhand.summary.figures import AuditFigures, HotSpot
from evenhand.summary.harm import Harm

_MAX_SPOTS = 3  # for each attribute
_MIN_FLIPS = 3  # in each half
_FALSE_ALARM = 1e-3
_MIN_LIFT = 1.5  # over the overall rate


class _Tally(NamedTuple):
    """With weights, the effective numbers."""

    flips: float
    rows: float


def measure(audit: Measured) -> AuditFigures:
    rows, results = audit.sample()
    spots: list[HotSpot] = []
    bins_of_all_rows: dict[int, Bins] = {}  # by column; as a rule, every row is tested for every attribute
    for entry in range(len(audit.plan.twins.attributes)):
        tested = results.tested[:, entry]
        if tested.all():
            spots += _spots_of(audit, entry, rows, results, bins_of_all_rows)
        else:
            spots += _spots_of(audit, entry, rows[tested], results.take(tested), {})
    spots.sort(key=lambda spot: spot["share_of_flips"] * spot["confirmed"]["flipped"], reverse=True)
    return {"hot_spots": spots}


def _spots_of(
    audit: Measured, entry: int, rows: Rows, results: RowResults, known_bins: dict[int, Bins]
) -> Iterator[HotSpot]:
    """One attribute's spots. Each further one is sought among the rows that the earlier ones leave."""
    attribute = audit.plan.twins.attributes[entry]
    flipped = np.ascontiguousarray(results.flipped[:, entry])
    weights = results.weights
    for_finding = stream(0, "hot spots").random(len(rows)) < 0.5
    for_confirming = ~for_finding

    def among(marked: Array) -> _Tally:
        return _Tally(*effective_counts(rate_among(flipped, marked, weights)))

    if min(np.count_nonzero(flipped & half) for half in (for_finding, for_confirming)) < _MIN_FLIPS:
        return
    columns = np.setdiff1d(np.union1d(audit.study.space.free, audit.plan.twins.protected), attribute.position)
    for column in set(columns) - set(known_bins):
        known_bins[column] = Bins.of(audit.plan.schema.columns[column], rows[:, column])
    bins = [known_bins[column] for column in columns]
    remaining = np.ones(len(rows), dtype=bool)
    for _ in range(_MAX_SPOTS):
        region = best_region(bins, np.flatnonzero(for_finding & remaining), flipped)
        if not region:
            return
        inside = rows_inside(region, bins)
        confirming = inside & for_confirming
        elsewhere = ~inside & for_confirming
        if not _is_confirmed(among(confirming & remaining), among(elsewhere & remaining), among(for_confirming)):
            return
        remaining &= ~inside
        # A spot is shown against all other rows, and those include the earlier spots.
        if not _is_confirmed(among(confirming), among(elsewhere), among(for_confirming)):
            continue
        confirmed = results.take(np.flatnonzero(confirming))
        groups = tested_groups(audit.plan, attribute, confirmed.protected[:, entry])
        yield {
            "protected": attribute.name,
            "conditions": [bins[column].describe(choice.bins) for column, choice in region.items()],
            "share_of_rows": share(inside, weights),
            "share_of_flips": total(flipped & inside, weights) / total(flipped, weights),
            "confirmed": rate_among(flipped, confirming, weights),
            "elsewhere": rate_among(flipped, elsewhere, weights),
            "groups": flips_by_group(groups, confirmed, entry, audit.rule),
            **_harm_among(audit, entry, confirming),
        }


def _harm_among(audit: Measured, entry: int, marked: Array) -> Harm:
    """`marked` is a mask over those of the sample's rows that were tested for the attribute."""
    if not audit.merits:
        return {"harmed": None}
    sampled = audit.sample_positions
    positions = sampled[audit.results.tested[sampled, entry]][marked]
    merits = audit.merits[entry]
    return harm(audit.standings(entry, merits.take(np.isin(merits.positions, positions))))


def _is_confirmed(inside: _Tally, outside: _Tally, overall: _Tally) -> bool:
    from scipy.special import fdtr

    hits = inside.flips
    others = outside.flips
    if not hits or hits / inside.rows < _MIN_LIFT * (overall.flips / overall.rows):
        return False
    # If flips fell at random, the number inside would be binomial. Its tail equals this one of the F distribution.
    odds = inside.rows / max(outside.rows, 1)
    chance = fdtr(2 * hits, 2 * (others + 1), (others + 1) / hits * odds)
    return bool(chance < _FALSE_ALARM)
