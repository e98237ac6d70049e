"""The planted pockets, on the page that compares all strategies."""

from benchmarks import planted
from benchmarks.pages.formats import percent, table, whole

PAGE = "papers/comparison.md"


def blocks(results):
    return {
        "pockets": _by_strategy(planted.BY_STRATEGY.results(results)),
        "exploration": _by_exploration(planted.BY_EXPLORATION.results(results)),
    }


def _runs_that_find(findings):
    """A run in a world without that pocket has no count."""
    return f"{(findings > 0).sum()} of {findings.count()}"


def _by_strategy(runs):
    rows = []
    for strategy, own in runs.groupby("strategy", sort=False):
        pockets = [_runs_that_find(own[pocket]) for pocket in ("rare", "band", "small")]
        rows.append((strategy, *pockets, own.findings[own.world == "fair"].sum()))
    return table(["Strategy", "Lone rare pocket", "Pair: band", "Pair: small pocket", "Findings, fair model"], rows)


def _by_exploration(runs):
    rows = [
        (percent(share, 0), _runs_that_find(own.band), _runs_that_find(own.small), whole(own.findings.mean()))
        for share, own in runs.groupby("exploration")
    ]
    return table(["Exploration", "Band", "Small pocket", "Findings"], rows)
